//! A dtree under construction, and the dtree of an elimination order.

use crate::{
    base::{Error, Jagged, Result, Threshold, Var, bits::bits},
    runtime::{Control, ensure_memory},
    structure::{Dtree, Hypergraph, MOST_ENTRIES, Node, Role},
};

/// How many of a bucket's next subtrees are tried as the partner of its smallest.
const PARTNERS: Threshold = Threshold::new(12.0, 1.0);
const NONE: u32 = u32::MAX;

/// Subtrees that hold every factor once between them.
#[derive(Clone, Debug, Default)]
pub struct Forest {
    leaves: usize,
    children: Vec<[Node; 2]>,
    pub roots: Vec<Node>,
    /// For each root, ascending: the variables that have not been eliminated.
    pub scopes: Jagged<Var>,
    /// The multiply-adds of the subtrees, or a little more.
    pub cost: f64,
}

/// A subtree in a bucket, and the size of its result. `mask` has a bit for each of its variables,
/// shared past the 64th.
#[derive(Clone, Copy)]
struct Piece {
    size: f64,
    mask: u64,
    node: Node,
}

impl Forest {
    pub(super) fn new(leaves: usize) -> Self {
        Self {
            leaves,
            children: Vec::with_capacity(leaves),
            ..Self::default()
        }
    }

    pub(super) fn join(&mut self, left: Node, right: Node, cost: f64) -> Node {
        self.children.push([left, right]);
        self.cost += cost;
        (self.leaves + self.children.len() - 1) as Node
    }

    /// Bucket elimination along `order`, which names each variable at most once. With `close`,
    /// the subtrees that remain are joined into one.
    pub fn eliminating(
        graph: &Hypergraph,
        order: &[Var],
        close: bool,
        control: &Control,
    ) -> Result<Self> {
        let (leaves, last) = (graph.scopes.len(), order.len());
        let mut forest = Self::new(leaves);
        // Each variable's bucket, and then its bit in the bucket at hand.
        let mut places = vec![(last as u32, NONE); graph.cards.len()];
        (order.iter().zip(0..)).for_each(|(&v, rank)| places[v as usize].0 = rank);
        let mut messages = Jagged::with_capacity(last, graph.scopes.items().len());
        // The factors and then the messages: each one's node, and the next of its bucket.
        let mut links: Vec<(Node, u32)> = Vec::with_capacity(leaves + last);
        let mut heads = vec![NONE; last + 1];
        let first_bucket = |scope: &[Var], places: &[(u32, u32)]| {
            let ranks = scope.iter().map(|&v| places[v as usize].0 as usize);
            ranks.min().unwrap_or(last)
        };
        for (scope, leaf) in graph.scopes.iter().zip(0..) {
            let head = &mut heads[first_bucket(scope, &places)];
            links.push((leaf, std::mem::replace(head, leaf)));
        }
        let (mut subtrees, mut cluster) = (Vec::with_capacity(16), Vec::with_capacity(32));
        for bucket in 0..=last {
            let mut link = heads[bucket];
            while let Some(&(node, next)) = links.get(link as usize) {
                let scope = match (link as usize).checked_sub(leaves) {
                    Some(message) => &messages[message],
                    None => &graph.scopes[link as usize],
                };
                link = next;
                if bucket == last && !close {
                    forest.push_root(node, scope);
                    continue;
                }
                let mut mask = 0;
                for &v in scope {
                    let bit = &mut places[v as usize].1;
                    if *bit == NONE {
                        *bit = cluster.len() as u32;
                        cluster.push(v);
                    }
                    mask |= 1 << (*bit % 64);
                }
                let size = graph.size(scope);
                subtrees.push(Piece { size, mask, node });
            }
            let Some(node) = forest.join_all(&mut subtrees, |bit| graph.states(cluster[bit]))
            else {
                continue;
            };
            cluster.iter().for_each(|&v| places[v as usize].1 = NONE);
            if bucket == last {
                forest.push_root(node, &cluster);
                break;
            }
            if let Some(at) = cluster.iter().position(|&v| v == order[bucket]) {
                cluster.remove(at);
            }
            let head = &mut heads[first_bucket(&cluster, &places)];
            links.push((node, std::mem::replace(head, links.len() as u32)));
            if messages.items().len() > MOST_ENTRIES {
                return Err(Error::Argument(format!(
                    "the elimination order is too wide to plan: it joins {} variables in one table",
                    cluster.len()
                )));
            }
            let entries = messages.items().len();
            if entries.leading_zeros() > (entries + cluster.len()).leading_zeros() {
                // The list is about to double, and a tree's contexts take several times as much.
                ensure_memory(32.0 * entries as f64)?;
                control.check()?;
            }
            messages.push(cluster.iter().copied());
            cluster.clear();
            if bucket % 1024 == 1023 {
                control.check()?;
            }
        }
        Ok(forest)
    }

    pub(super) fn push_root(&mut self, node: Node, scope: &[Var]) {
        self.roots.push(node);
        self.scopes.push(scope.iter().copied());
        self.scopes[self.roots.len() - 1].sort_unstable();
    }

    /// Empties `subtrees`, joining the smallest each time with the partner that makes the least union.
    fn join_all(
        &mut self,
        subtrees: &mut Vec<Piece>,
        states: impl Fn(usize) -> f64,
    ) -> Option<Node> {
        let partners = PARTNERS.count();
        subtrees.sort_unstable_by_key(|subtree| (subtree.size.to_bits(), subtree.mask));
        for next in 1..subtrees.len() {
            let small = subtrees[next - 1];
            let (mut partner, mut least) = (next, f64::INFINITY);
            let tried = next..subtrees.len().min(next + partners);
            for (index, other) in tried.map(|index| (index, &subtrees[index])) {
                let added = bits(small.mask & !other.mask).map(&states);
                let size = other.size * added.product::<f64>();
                if size < least {
                    (partner, least) = (index, size);
                }
                if size == small.size {
                    break;
                }
            }
            subtrees[partner] = Piece {
                size: least,
                mask: small.mask | subtrees[partner].mask,
                node: self.join(small.node, subtrees[partner].node, least),
            };
        }
        let whole = subtrees.last().map(|subtree| subtree.node);
        subtrees.clear();
        whole
    }

    /// Those that remain, ascending.
    pub fn variables(&self) -> Vec<Var> {
        let items = self.scopes.items();
        let mut remains = vec![false; items.iter().max().map_or(0, |&last| last as usize + 1)];
        items.iter().for_each(|&v| remains[v as usize] = true);
        let variables = 0..remains.len() as Var;
        variables.filter(|&v| remains[v as usize]).collect()
    }

    /// What is left of `order` in [`Self::remainder`], by the numbers there.
    pub(super) fn renamed(&self, order: &[Var]) -> Vec<Var> {
        let variables = self.variables();
        let names = order.iter().filter_map(|v| variables.binary_search(v).ok());
        names.map(|name| name as Var).collect()
    }

    /// The problem that remains, with a factor for each root, and its variables numbered afresh.
    pub fn remainder(&self, graph: &Hypergraph) -> Hypergraph {
        let mut names = vec![NONE; graph.cards.len()];
        let mut remainder = Hypergraph::default();
        for (v, name) in self.variables().into_iter().zip(0..) {
            names[v as usize] = name;
            remainder.cards.push(graph.cards[v as usize]);
            remainder.roles.push(graph.roles[v as usize]);
        }
        let renamed = |v: &Var| names[*v as usize];
        remainder.scopes = (self.scopes.iter())
            .map(|scope| scope.iter().map(renamed))
            .collect();
        remainder
    }

    /// Joins the roots as `top`, a dtree of [`Self::remainder`], joins its leaves.
    pub fn under(mut self, top: &Dtree) -> Dtree {
        let first = (self.leaves + self.children.len()) as Node;
        let rename = |node: Node| match node.checked_sub(top.leaves as Node) {
            Some(inner) => first + inner,
            None => self.roots[node as usize],
        };
        (self.children).extend(top.children.iter().map(|pair| pair.map(rename)));
        self.into_dtree()
    }

    /// For a forest with one root.
    pub(super) fn into_dtree(self) -> Dtree {
        Dtree {
            leaves: self.leaves,
            children: self.children,
        }
    }
}

/// The part of `order` that can be followed: sums before maximisations, and nothing kept or twice.
pub(super) fn admissible(graph: &Hypergraph, order: &[Var]) -> Vec<Var> {
    let mut open: Vec<bool> = graph.roles.iter().map(|&role| role != Role::Keep).collect();
    let mut order = order.to_vec();
    order.retain(|&v| open.get_mut(v as usize).is_some_and(std::mem::take));
    order.sort_by_key(|&v| graph.roles[v as usize]);
    order
}

/// The dtree of bucket elimination along `order`. Variables that it leaves out meet at the top.
pub fn dtree_from_order(graph: &Hypergraph, order: &[Var], control: &Control) -> Result<Dtree> {
    Forest::eliminating(graph, &admissible(graph, order), true, control).map(Forest::into_dtree)
}

/// Each variable goes once all its factors have met, so no cluster exceeds one of the tree's.
pub fn order_from_dtree(graph: &Hypergraph, tree: &Dtree) -> Vec<Var> {
    let mut last_held = vec![0; graph.cards.len()];
    // A variable in a node's context is eliminated at its parent, if not later.
    let contexts = tree.contexts(graph);
    for (pair, parent) in tree.children.iter().zip(1..) {
        for &v in pair.iter().flat_map(|&child| &contexts[child as usize]) {
            last_held[v as usize] = parent;
        }
    }
    let mut order: Vec<Var> = (0..graph.cards.len() as Var).collect();
    order.sort_by_key(|&v| last_held[v as usize]);
    order
}
