//! The planner's search for a cheap dtree: one greedy order, refined only where that pays.

use fastrand::Rng;

use super::{
    Forest, absorb,
    forest::admissible,
    refine::{refine, run_greedy},
};
use crate::{
    base::{Result, Threshold},
    optimise::{
        effort::{Effort, Meter},
        greedy::{Elimination, Graph},
    },
    runtime::{Control, Workers},
    structure::{Dtree, Hypergraph, affordable_threads, check_contexts, is_small},
};

/// Refinement starts once the run is predicted to take this many seconds for each factor.
const WORTH_REFINING: Threshold = Threshold::new(4e-6, 1e-12);

/// A tree of few [`Measure::operations`](crate::structure::Measure::operations).
///
/// Without `effort.seconds`, the result depends on the seed alone, and not on the threads.
pub fn find_dtree(
    graph: &Hypergraph,
    effort: &Effort,
    workers: &Workers,
    control: &Control,
) -> Result<Dtree> {
    let meter = Meter::start(effort);
    let mut rng = Rng::with_seed(effort.seed);
    if let Some(order) = effort.order {
        let given = Forest::eliminating(graph, &admissible(graph, order), false, control)?;
        let rest = greedy_forest(&given.remainder(graph), &mut rng, control)?;
        return Ok(given.under(&rest.into_dtree()));
    }
    let first = match effort.start {
        Some(order) => Forest::eliminating(graph, &admissible(graph, order), true, control)?,
        None => greedy_forest(graph, &mut rng, control)?,
    };
    let better = improve(graph, first.cost, meter, workers, control)?;
    Ok(better.unwrap_or_else(|| first.into_dtree()))
}

/// The rest of [`find_dtree`], for a caller whose first tree has so many `operations`. `None` if that
/// tree stays the best.
pub fn better_dtree(
    graph: &Hypergraph,
    operations: f64,
    effort: &Effort,
    workers: &Workers,
    control: &Control,
) -> Result<Option<Dtree>> {
    improve(graph, operations, Meter::start(effort), workers, control)
}

fn improve(
    graph: &Hypergraph,
    operations: f64,
    meter: Meter,
    workers: &Workers,
    control: &Control,
) -> Result<Option<Dtree>> {
    let (effort, leaves) = (meter.effort, graph.scopes.len());
    let worthwhile =
        operations * effort.seconds_per_operation > WORTH_REFINING.get() * leaves as f64;
    if leaves < 3 || !effort.seconds.map_or(worthwhile, |seconds| seconds > 0.0) {
        return Ok(None);
    }
    let absorbed = absorb(graph);
    let core = absorbed.remainder(graph);
    let start = effort.start.map(|order| absorbed.renamed(order));
    let (top, cost) = refine(&core, start.as_deref(), operations, meter, workers, control)?;
    Ok((absorbed.cost + cost <= operations).then(|| absorbed.under(&top)))
}

/// [`find_dtree`], for a graph that no planner has cut down. The tree passes [`check_contexts`].
pub fn bounded_dtree(
    graph: &Hypergraph,
    effort: &Effort,
    threads: Option<usize>,
    control: &Control,
) -> Result<Dtree> {
    let threads = affordable_threads(graph, Workers::new(threads).threads())?;
    let checked = |seconds| {
        let mut effort = effort.clone();
        effort.seconds = seconds;
        let dtree = find_dtree(graph, &effort, &Workers::new(Some(threads)), control)?;
        check_contexts(graph, &dtree, control).map(|()| dtree)
    };
    // Annealing lists the contexts of trees about as wide as the greedy one.
    if effort.order.is_none() && !is_small(graph) {
        checked(Some(0.0))?;
    }
    checked(effort.seconds)
}

fn greedy_forest(graph: &Hypergraph, rng: &mut Rng, control: &Control) -> Result<Forest> {
    let start = Elimination::new(&Graph::primal(graph), control)?;
    run_greedy(graph, start, rng, control).map(|(forest, _)| forest)
}
