//! The shape of a dtree, and the contexts that follow from it.

use super::{Hypergraph, Role, Roles};
use crate::base::{Jagged, Var};

pub type Node = u32;

/// Nodes below `leaves` are the hypergraph's factors, of which there is at least one. Node
/// `leaves + i` has `children[i]`. Children come before their parent, so the root is last.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dtree {
    pub leaves: usize,
    pub children: Vec<[Node; 2]>,
}

impl Dtree {
    pub fn nodes(&self) -> usize {
        self.leaves + self.children.len()
    }

    /// Numbers a tree whose root is last, but whose other nodes may come before their children.
    /// Also returns each node's old number.
    pub fn from_links(leaves: usize, pair: impl Fn(usize) -> [usize; 2]) -> (Self, Vec<usize>) {
        let (mut old, mut pending): (Vec<usize>, _) = ((0..leaves).collect(), vec![2 * leaves - 2]);
        while let Some(node) = pending.pop() {
            if node >= leaves {
                old.push(node);
                pending.extend(pair(node));
            }
        }
        old[leaves..].reverse();
        let mut new = vec![0; old.len()];
        (0..old.len()).for_each(|node| new[old[node]] = node as Node);
        let renamed = |&node: &usize| pair(node).map(|child| new[child]);
        let children = old[leaves..].iter().map(renamed).collect();
        (Self { leaves, children }, old)
    }

    /// The children of an inner node.
    pub fn pair(&self, node: usize) -> [usize; 2] {
        self.children[node - self.leaves].map(|child| child as usize)
    }

    /// None for a leaf.
    pub fn children_of(&self, node: usize) -> impl Iterator<Item = usize> + use<> {
        let pair = (node >= self.leaves).then(|| self.pair(node));
        pair.into_iter().flatten()
    }

    /// For each node, ascending: the variables that its result still depends on.
    ///
    /// A variable leaves at the first node that holds all its factors. A maximised one also waits
    /// until the context has no summed variable, which makes every tree right for marginal MAP.
    pub fn contexts(&self, graph: &Hypergraph) -> Jagged<Var> {
        let totals = graph.factor_counts();
        let room = 3 * graph.scopes.items().len();
        let mut contexts = Jagged::with_capacity(self.nodes(), room);
        // Beside each context variable: how many of its factors lie under the node.
        let mut counts: Vec<u32> = Vec::with_capacity(room);
        let mut cluster: Vec<(Var, u32)> = Vec::with_capacity(32);
        let has_max = graph.roles.contains(&Role::Max);
        for node in 0..self.nodes() {
            cluster.clear();
            if node < self.leaves {
                cluster.extend(graph.scopes[node].iter().map(|&v| (v, 1)));
            } else {
                let side = |child: usize| (&contexts[child], &counts[contexts.range(child)]);
                let [left, right] = self.pair(node);
                merge(side(left), side(right), &mut cluster);
            }
            let open = |&(v, count): &(Var, u32)| count < totals[v as usize];
            let mut pending = Roles::default();
            if has_max {
                let waiting = cluster.iter().filter(|entry| open(entry));
                pending = waiting.map(|entry| graph.role(entry.0)).collect();
            }
            let mut kept = 0;
            for at in 0..cluster.len() {
                let entry = cluster[at];
                cluster[kept] = entry;
                kept += usize::from(open(&entry) | pending.detain(graph.role(entry.0)));
            }
            contexts.push(cluster[..kept].iter().map(|entry| entry.0));
            counts.extend(cluster[..kept].iter().map(|entry| entry.1));
        }
        contexts
    }
}

/// The union of two ascending lists of variables, with their counts added. It does not branch on
/// the variables, whose turns cannot be guessed.
#[inline(always)]
fn merge(left: (&[Var], &[u32]), right: (&[Var], &[u32]), union: &mut Vec<(Var, u32)>) {
    let entry = |(variables, counts): (&[Var], &[u32]), at: usize| match variables.get(at) {
        Some(&v) => (v, counts[at]),
        None => (Var::MAX, 0),
    };
    let (mut l, mut r) = (0, 0);
    while l < left.0.len() || r < right.0.len() {
        let ((a, a_count), (b, b_count)) = (entry(left, l), entry(right, r));
        let count = u32::from(a <= b) * a_count + u32::from(b <= a) * b_count;
        union.push((a.min(b), count));
        (l, r) = (l + usize::from(a <= b), r + usize::from(b <= a));
    }
}
