//! Chooses the order of every block's axes, so that steps run on long contiguous runs of entries.
//!
//! A step is fastest when its large operand and its result share their inner axes. So a result
//! keeps its operand's order until an inner axis is eliminated. Then the axes that will last for the
//! most steps move inside, from among those that the other operand lacks.
//!
//! Where both operands are large, neither is cheap to pack. That result has all its axes in the order
//! of how long they last, which other such results share.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::Leaf;
use crate::{
    base::{Jagged, Threshold, Var},
    structure::{Dtree, Hypergraph, Nest},
};

/// Below this many entries the order makes no difference.
const SMALL_BLOCK: Threshold = Threshold::new(32.0, 2.0);
/// A run this long is worth keeping, and a new one is made at least that long.
const KEPT_RUN: Threshold = Threshold::new(16.0, 2.0);
const NEW_RUN: Threshold = Threshold::new(64.0, 4.0);

/// Operands are alike unless one has this many times the entries of the other.
const UNLIKE: Threshold = Threshold::new(8.0, 1.0);

type AxisOrder = SmallVec<[Var; 32]>;

/// Each node's context, innermost axis first.
pub fn layouts(
    graph: &Hypergraph,
    leaves: &[Leaf],
    dtree: &Dtree,
    contexts: &Jagged<Var>,
    nest: &Nest,
) -> Jagged<Var> {
    let has = |node: usize, v: &Var| contexts[node].binary_search(v).is_ok();
    // The row axis is the last variable, and is long enough by itself.
    let row = (graph.cards.len() - 1) as Var;
    let plain =
        |context: &[Var]| context.last() == Some(&row) || graph.size(context) < SMALL_BLOCK.get();
    let plain: Vec<bool> = contexts.iter().map(plain).collect();
    let is_plain = |node: usize| plain[node];

    // Beside each context variable: how many steps up it is eliminated or looped.
    let mut lifetimes = vec![0u32; contexts.items().len()];
    let mut parents = vec![usize::MAX; dtree.nodes()];
    for node in (dtree.leaves..dtree.nodes()).rev() {
        for child in dtree.pair(node) {
            parents[child] = node;
            if is_plain(child) {
                continue;
            }
            let looped: AxisOrder = nest.looped(node).collect();
            for (at, v) in contexts.range(child).zip(&contexts[child]) {
                if let Ok(above) = contexts[node].binary_search(v)
                    && !looped.contains(v)
                {
                    lifetimes[at] = 1 + lifetimes[contexts.range(node).start + above];
                }
            }
        }
    }

    let mut layouts: Jagged<Var> = Jagged::with_capacity(dtree.nodes(), contexts.items().len());
    for node in 0..dtree.nodes() {
        let context = &contexts[node];
        if let Some(Leaf::Input { scope, .. }) = leaves.get(node) {
            let is_axis = |v: &Var| context.len() == scope.len() || has(node, v);
            layouts.push(scope.iter().rev().copied().filter(is_axis));
            continue;
        }
        if node < dtree.leaves || is_plain(node) {
            layouts.push(context.iter().rev().copied());
            continue;
        }
        let mut looped: AxisOrder = nest.looped(node).collect();
        let free_size =
            |child: usize| graph.size(contexts[child].iter().filter(|v| !looped.contains(v)));
        let [mut large, mut small] = dtree.pair(node);
        let sizes = [large, small].map(free_size);
        if sizes[0] < sizes[1] {
            (large, small) = (small, large);
        }
        if parents[node] != usize::MAX {
            looped.extend(nest.looped(parents[node]));
        }
        let rest = &lifetimes[contexts.range(node)];
        if UNLIKE.get() * sizes[0].min(sizes[1]) > sizes[0].max(sizes[1]) {
            let key = |(v, &life): (&Var, &u32)| (looped.contains(v), Reverse(life), *v);
            let mut keys: SmallVec<[_; 32]> = context.iter().zip(rest).map(key).collect();
            keys.sort_unstable();
            layouts.push(keys.iter().map(|key| key.2));
            continue;
        }
        let is_own = |v: &Var, other: usize| has(node, v) && !has(other, v) && !looped.contains(v);
        let around = nest.stacks.outward(nest.around_result[large]);
        let absent: AxisOrder = around.map(|(_, v)| v).collect();
        let present = layouts[large].iter().filter(|v| !absent.contains(v));
        let mut layout = AxisOrder::new();
        if graph.size(present.take_while(|v| has(node, v) && !looped.contains(v))) < KEPT_RUN.get()
        {
            let own = |child: usize, other: usize| -> AxisOrder {
                let axes = layouts[child].iter().copied();
                axes.filter(|v| is_own(v, other)).collect()
            };
            let (mut candidates, others) = (own(large, small), own(small, large));
            if graph.size(&candidates) < KEPT_RUN.get().min(graph.size(&others)) {
                candidates = others;
            }
            candidates.sort_by_key(|v| Reverse(context.binary_search(v).map_or(0, |at| rest[at])));
            for v in candidates {
                if graph.size(&layout) >= NEW_RUN.get() {
                    break;
                }
                layout.push(v);
            }
        }
        for v in layouts[large].iter().chain(&layouts[small]) {
            if has(node, v) && !layout.contains(v) {
                layout.push(*v);
            }
        }
        layout.sort_by_key(|v| looped.contains(v));
        layouts.push(layout);
    }
    layouts
}
