//! Finds the root from which a dtree's subtrees can best run side by side.
//!
//! However many threads there are, a run takes as long as the dearest path from a leaf to the root.
//! That is shortest with the root at the tree's centre, where a chain has two halves.

use super::fuse::{SHARED, SMALLEST_BLOCK};
use crate::{
    base::{Jagged, Threshold, Var},
    structure::{Dtree, Hypergraph, Role},
};

/// Subtrees must promise to be this many times as fast as loops that are fused for threads.
const WORTH_FORKING: Threshold = Threshold::new(1.1, 0.01);
/// Such loops add a fourth pass to the three of a query that sweeps.
const REDONE: f64 = 4.0 / 3.0;

/// The node above which the root should be. `None` if threads would gain more by sharing the large
/// steps, or if a variable is not summed: the clusters then depend on the root.
/// `step_seconds` takes a step's multiply-adds.
pub fn centre(
    graph: &Hypergraph,
    dtree: &Dtree,
    contexts: &Jagged<Var>,
    threads: usize,
    sweeps: bool,
    step_seconds: impl Fn(f64) -> f64,
) -> Option<usize> {
    if dtree.leaves < 4 || graph.has(Role::Max) || graph.has(Role::Keep) {
        return None;
    }
    let threads = threads as f64;
    // For each node: its seconds, and those of the dearest path from a leaf up to its result.
    let (mut own, mut heights) = (vec![0.0; dtree.nodes()], vec![0.0f64; dtree.nodes()]);
    let (mut total, mut in_lanes) = (0.0, 0.0);
    for node in dtree.leaves..dtree.nodes() {
        let cluster = dtree.cluster(graph, contexts, node);
        own[node] = step_seconds(cluster.map(|v| graph.states(v)).product());
        let ([left, right], size) = (dtree.pair(node), |at| graph.size(&contexts[at]));
        heights[node] = own[node] + heights[left].max(heights[right]);
        let largest = size(node).max(size(left)).max(size(right));
        let mut gain = 1.0;
        if largest > SHARED.get() {
            gain = threads.min(largest / SMALLEST_BLOCK.get()) / if sweeps { REDONE } else { 1.0 };
        }
        total += own[node];
        in_lanes += own[node] / gain;
    }
    let (mut node, mut above, mut best) = (dtree.nodes() - 1, 0.0f64, (f64::INFINITY, None));
    while node >= dtree.leaves {
        let [mut high, mut low] = dtree.pair(node);
        if heights[high] < heights[low] {
            (high, low) = (low, high);
        }
        (node, above) = (high, own[node] + above.max(heights[low]));
        let path = above.max(heights[node]) + step_seconds(graph.size(&contexts[node]));
        if path < best.0 {
            best = (path, Some(node));
        }
    }
    let in_strands = best.0.max(total / threads);
    (best.1).filter(|_| WORTH_FORKING.get() * in_strands < in_lanes)
}
