//! The cost of a dtree: a node's step takes one multiply-add for each instantiation of its cluster.
//!
//! The searches keep this sum up to date as they build and change a tree, and fitting extends it to
//! loops. Tests hold them to this definition.

use super::{Dtree, Hypergraph, Roles};
use crate::base::{Jagged, Var};

/// A dtree with nothing conditioned. Counts too large for a float are infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measure {
    /// The variables of the largest cluster, less one.
    pub width: usize,
    /// The multiply-adds of the inner nodes.
    pub operations: f64,
    /// The entries of the largest result of an inner node.
    pub largest: f64,
}

impl Dtree {
    /// The variables that a node's step ranges over, each once, given [`Self::contexts`].
    pub fn cluster<'a>(
        &self,
        graph: &'a Hypergraph,
        contexts: &'a Jagged<Var>,
        node: usize,
    ) -> impl Iterator<Item = Var> + Clone + use<'a> {
        let [left, right] = match node.checked_sub(self.leaves) {
            Some(inner) => self.children[inner].map(|child| &contexts[child as usize]),
            None => [&graph.scopes[node], &[][..]],
        };
        let mut passed = 0;
        let only_right = right.iter().filter(move |v| {
            while left.get(passed).is_some_and(|next| next < v) {
                passed += 1;
            }
            left.get(passed) != Some(v)
        });
        left.iter().chain(only_right).copied()
    }

    /// The roles in a node's cutset: among the variables that it eliminates.
    pub fn cutset_roles(&self, graph: &Hypergraph, contexts: &Jagged<Var>, node: usize) -> Roles {
        let cluster = self.cluster(graph, contexts, node);
        let cutset = cluster.filter(|v| contexts[node].binary_search(v).is_err());
        cutset.map(|v| graph.role(v)).collect()
    }

    /// A leaf that eliminates nothing is read in place: it has no step, block or loops.
    pub fn has_step(&self, graph: &Hypergraph, contexts: &Jagged<Var>, node: usize) -> bool {
        node >= self.leaves || contexts[node].len() < graph.scopes[node].len()
    }

    /// `contexts` are [`Self::contexts`].
    pub fn measure(&self, graph: &Hypergraph, contexts: &Jagged<Var>) -> Measure {
        let mut most = graph.scopes.iter().map(<[Var]>::len).fold(1, usize::max);
        let (mut operations, mut largest) = (0.0, 1.0f64);
        for node in self.leaves..self.nodes() {
            let (mut variables, mut size) = (0, 1.0);
            self.cluster(graph, contexts, node).for_each(|v| {
                variables += 1;
                size *= graph.states(v);
            });
            most = most.max(variables);
            operations += size;
            largest = largest.max(graph.size(&contexts[node]));
        }
        Measure {
            width: most - 1,
            operations,
            largest,
        }
    }
}

/// Puts the inputs of a step or loop in the order that needs the least memory, and returns the peak.
///
/// `entries` gives an input's own peak and the size of its result. The inputs run one after another,
/// by decreasing difference of the two. Their results are then held beside `own` more entries.
pub fn order_inputs(inputs: &mut [u32], entries: impl Fn(usize) -> [f64; 2], own: f64) -> f64 {
    let freed = |input: u32| entries(input as usize)[0] - entries(input as usize)[1];
    inputs.sort_by(|&a, &b| freed(b).total_cmp(&freed(a)));
    let (mut most, mut held) = (0.0f64, 0.0);
    for [peak, result] in inputs.iter().map(|&input| entries(input as usize)) {
        (most, held) = (most.max(held + peak), held + result);
    }
    most.max(held + own)
}
