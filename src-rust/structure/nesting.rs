//! The loops and caches of recursive conditioning over blocks.

use super::{Dtree, EMPTY, Hypergraph, StackId, Stacks};
use crate::base::{Jagged, Var};

/// A node runs inside a stack of loops: the outermost `depth` of those around its parent's step,
/// then its own `loops`. Its result is a block over its context less the first group, and its work
/// is `#(cluster ∪ stack)`.
///
/// A `depth` below the height of the parent's stack is a cache: it lifts the node out of the inner
/// loops, and holds its result while they run. Depth 0 is the paper's full cache.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Nesting {
    /// For each node, outermost first, none already on its stack. A loop's variable is in the
    /// node's cluster, or is summed out below it: then no node on the way down to there, that one
    /// included, may be lifted out of the loop, or maximise.
    pub loops: Jagged<Var>,
    /// For each node. The root has 0.
    pub depth: Vec<u32>,
}

/// The stacks of a [`Nesting`], by node.
pub struct Nest<'a> {
    pub stacks: Stacks<'a>,
    pub around_result: Vec<StackId>,
    pub around_step: Vec<StackId>,
}

impl<'a> Nest<'a> {
    pub fn new(graph: &'a Hypergraph, dtree: &Dtree, nesting: &Nesting) -> Self {
        let mut stacks = Stacks::new(&graph.cards);
        let (mut around_result, mut around_step) =
            (vec![EMPTY; dtree.nodes()], vec![EMPTY; dtree.nodes()]);
        let is_flat = nesting.loops.items().is_empty();
        for node in (0..if is_flat { 0 } else { dtree.nodes() }).rev() {
            let own = nesting.loops[node].iter();
            around_step[node] = own.fold(around_result[node], |outer, &v| stacks.open(outer, v));
            for child in dtree.children_of(node) {
                around_result[child] = stacks.prefix(around_step[node], nesting.depth[child]);
            }
        }
        Self {
            stacks,
            around_result,
            around_step,
        }
    }

    /// The variables of the loops around a node's step.
    pub fn looped(&self, node: usize) -> impl Iterator<Item = Var> {
        self.stacks.outward(self.around_step[node]).map(|(_, v)| v)
    }
}

impl Nesting {
    /// Nothing conditioned: jointree or bucket elimination.
    pub fn flat(nodes: usize) -> Self {
        Self {
            loops: Jagged::grouped(nodes, std::iter::empty()),
            depth: vec![0; nodes],
        }
    }
}
