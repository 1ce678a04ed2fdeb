//! Simulated annealing of a dtree.
//!
//! A pass cuts the tree into windows: connected parts with few enough variables for short bitsets.
//! So a move costs the width and not the size of the model. The cuts fall anew in every pass.

use std::ops::Range;

use fastrand::Rng;
use smallvec::SmallVec;

use super::window::Window;
use crate::{
    base::{
        Count, Result, Threshold, Var,
        bits::{assign, members},
    },
    optimise::cooling::{Cooling, fixed},
    optimise::effort::check_if_due,
    runtime::Control,
    structure::{Dtree, Hypergraph, Node},
};

/// Enough sweeps in a pass to pay for cutting the windows.
const SWEEPS_PER_PASS: usize = 24;
/// With more nodes, a window would leave the first-level cache.
const WINDOW_NODES: Threshold = Threshold::new(1024.0, 5.0);
/// The numbers of variables that a window may have room for.
const ROOMS: [usize; 6] = [128, 192, 256, 512, 1024, 2048];
/// A window has room for this many of the widest context.
const CONTEXTS_PER_WINDOW: usize = 4;
const NONE: u32 = u32::MAX;

/// Most are short, and every trial copies them all.
type Context = SmallVec<[Var; 6]>;

/// A dtree with its contexts, open to change. Leaves and the root keep their numbers.
#[derive(Clone)]
pub struct Annealer<'a> {
    graph: &'a Hypergraph,
    /// log2 of each variable's number of states.
    weights: Vec<f64>,
    /// Unlike in a [`Dtree`], a child may follow its parent.
    children: Vec<[Node; 2]>,
    contexts: Vec<Context>,
    /// The work done so far, in nanoseconds of a typical core.
    pub work: u64,
}

/// A connected part of the tree, breadth first: what a window's nodes and bits stand for.
#[derive(Default)]
struct Patch {
    nodes: Vec<Node>,
    /// The positions of the nodes whose children follow.
    inner: Vec<u16>,
    variables: Vec<Var>,
    /// Each variable's bit in the window, or `NONE` if it is not in the patch.
    slots: Vec<u32>,
    /// The tops of the subtrees that this pass has yet to cut.
    roots: Vec<Node>,
}

impl Patch {
    fn forget(&mut self, kept: usize) {
        (self.variables.drain(kept..)).for_each(|v| self.slots[v as usize] = NONE);
    }
}

impl<'a> Annealer<'a> {
    pub fn new(graph: &'a Hypergraph, tree: &Dtree) -> Self {
        let contexts = tree.contexts(graph);
        let weight = |&card: &u32| f64::from(card.max(1)).log2();
        Self {
            graph,
            weights: graph.cards.iter().map(weight).collect(),
            children: tree.children.clone(),
            work: 60 * tree.nodes() as u64 + 8 * contexts.items().len() as u64,
            contexts: contexts.iter().map(Context::from_slice).collect(),
        }
    }

    pub(super) fn root(&self) -> Node {
        self.contexts.len() as Node - 1
    }

    fn children(&self, node: Node) -> Option<[Node; 2]> {
        let inner = (node as usize).checked_sub(self.graph.scopes.len())?;
        Some(self.children[inner])
    }

    /// As in [`Dtree::contexts`], but not sorted.
    pub(super) fn context(&self, node: Node) -> &[Var] {
        &self.contexts[node as usize]
    }

    /// Of [`Measure::operations`](crate::structure::Measure::operations).
    pub fn log2_cost(&self) -> f64 {
        let mut seen_at = vec![NONE; self.weights.len()];
        let size = |(&[left, right], node): (&[Node; 2], Node)| {
            let both = self.context(left).iter().chain(self.context(right));
            let cluster =
                both.filter(|&&v| std::mem::replace(&mut seen_at[v as usize], node) != node);
            Count::exp2(cluster.map(|&v| self.weights[v as usize]).sum())
        };
        let sizes = self.children.iter().zip(0..).map(size);
        sizes.sum::<Count>().log2()
    }

    pub fn dtree(&self) -> Dtree {
        let leaves = self.graph.scopes.len();
        let pair = |node: usize| self.children[node - leaves].map(|child| child as usize);
        Dtree::from_links(leaves, pair).0
    }

    /// Ends with the last tree of the walk, which can be worse than the first: keep a clone.
    pub fn anneal(&mut self, cooling: &Cooling, rng: &mut Rng, control: &Control) -> Result<()> {
        let (mut patch, mut done, mut checked) = (Patch::default(), 0, self.work);
        patch.slots.resize(self.weights.len(), NONE);
        while done < cooling.sweeps {
            let widest = self.contexts.iter().map(Context::len).max().unwrap_or(0);
            let wanted = self.weights.len().min(CONTEXTS_PER_WINDOW * widest);
            let room = ROOMS[ROOMS[..ROOMS.len() - 1].partition_point(|&room| room < wanted)];
            let whole = self.weights.len() <= room && self.contexts.len() <= WINDOW_NODES.count();
            let (count, mut share) = match whole {
                true => (8 * SWEEPS_PER_PASS, 1.0),
                false => ((cooling.sweeps / 4).clamp(4, SWEEPS_PER_PASS), rng.f64()),
            };
            let sweeps = done..cooling.sweeps.min(done + count);
            patch.roots.push(self.root());
            while let Some(root) = patch.roots.pop() {
                self.cut(&mut patch, root, room, share);
                share = 0.75 + rng.f64() / 4.0;
                let sweep = match patch.variables.len().div_ceil(64) {
                    ..=1 => Self::sweep::<1>,
                    2 => Self::sweep::<2>,
                    3 => Self::sweep::<3>,
                    4 => Self::sweep::<4>,
                    5..=8 => Self::sweep::<8>,
                    9..=16 => Self::sweep::<16>,
                    _ => Self::sweep::<32>,
                };
                if patch.inner.len() > 1 {
                    sweep(self, &mut patch, cooling, sweeps.clone(), rng);
                }
                patch.forget(0);
                check_if_due(control, self.work, &mut checked)?;
            }
            control.check()?;
            done = sweeps.end;
        }
        Ok(())
    }

    /// Grows a patch down from `root` to a share of its room. Inner nodes that it leaves out become
    /// roots.
    fn cut(&mut self, patch: &mut Patch, root: Node, room: usize, share: f64) {
        patch.nodes.clear();
        patch.inner.clear();
        patch.nodes.push(root);
        self.name(root, patch);
        let (mut variable_room, mut node_room, mut next) = (room, WINDOW_NODES.count(), 0);
        while let Some(&node) = patch.nodes.get(next) {
            if let Some(children) = self.children(node) {
                let before = patch.variables.len();
                for child in children {
                    self.name(child, patch);
                }
                if patch.variables.len() <= variable_room && patch.nodes.len() + 2 <= node_room {
                    patch.inner.push(next as u16);
                    patch.nodes.extend(children);
                } else if next == 0 {
                    return patch.roots.extend(children);
                } else {
                    patch.forget(before);
                    patch.roots.push(node);
                }
            }
            if next == 0 {
                let used = patch.variables.len();
                variable_room = used + (room.saturating_sub(used) as f64 * share) as usize;
                node_room = (node_room as f64 * share) as usize;
            }
            next += 1;
        }
    }

    /// Adds the context of `node` to the patch's variables.
    fn name(&mut self, node: Node, patch: &mut Patch) {
        self.work += 30 + 4 * self.context(node).len() as u64;
        for &v in self.context(node) {
            // Whether it is new cannot be guessed, so this does not branch on it.
            let is_new = std::mem::replace(&mut patch.slots[v as usize], 0) == NONE;
            let len = patch.variables.len() + usize::from(is_new);
            patch.variables.push(v);
            patch.variables.truncate(len);
        }
    }

    /// Anneals a patch in a window of `W` words.
    fn sweep<const W: usize>(
        &mut self,
        patch: &mut Patch,
        cooling: &Cooling,
        sweeps: Range<usize>,
        rng: &mut Rng,
    ) {
        let graph = self.graph;
        let cards = |&v: &Var| graph.cards[v as usize];
        patch.variables.sort_unstable_by_key(cards);
        (patch.variables.iter().zip(0..)).for_each(|(&v, bit)| patch.slots[v as usize] = bit);
        let contexts = patch.nodes.iter().map(|&node| {
            let mut set = [[0; W]];
            (self.context(node).iter())
                .for_each(|&v| assign(&mut set, patch.slots[v as usize], true));
            set[0]
        });
        let describe = |&v: &Var| (fixed(self.weights[v as usize]), graph.roles[v as usize]);
        let mut window = Window::new(contexts, &patch.inner, patch.variables.iter().map(describe));
        self.work += (patch.inner.len() * sweeps.len()) as u64 * window.move_work();
        window.sweep(cooling.temperatures(sweeps), rng);
        for &index in &patch.inner {
            let (local, node) = (&window.nodes[index as usize], patch.nodes[index as usize]);
            self.children[node as usize - graph.scopes.len()] =
                local.children.map(|child| patch.nodes[child as usize]);
            let context = &mut self.contexts[node as usize];
            context.clear();
            members(&[local.context]).for_each(|bit| context.push(patch.variables[bit]));
        }
    }
}
