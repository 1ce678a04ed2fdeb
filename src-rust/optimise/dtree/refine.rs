//! Rounds of restarts and annealing, for as long as they can save more than they cost.

use fastrand::Rng;

use super::{
    Annealer, Forest, dtree_from_order,
    forest::admissible,
    rounds::{FIRST_SWEEPS, MOST_SECONDS, Rounds, Start},
};
use crate::{
    base::{Result, Threshold, Var},
    optimise::{
        cooling::Cooling,
        effort::Meter,
        greedy::{Elimination, Graph, Greedy, Heuristic, Pool, approximate_min_fill},
    },
    runtime::{Control, Progress, Stage, Workers},
    structure::{Dtree, Hypergraph},
};

/// After this much work, exact fill counts are given up for approximate ones.
const GREEDY_WORK: Threshold = Threshold::new(1e9, 1.0);
/// Work is an estimate of time, so a slow machine needs a limit by the clock too: this many times
/// the most work.
const CLOCK_MARGIN: f64 = 1.5;
/// The first trial is too short to recover from heat, so it only polishes the greedy tree.
const FIRST_BETA: f64 = 4.0;

/// Returns the best tree found and its cost. `known_cost` is that of a tree already in hand.
/// `start` is [`Effort::start`](crate::optimise::Effort::start), by the numbers of this graph.
pub(super) fn refine(
    graph: &Hypergraph,
    start: Option<&[Var]>,
    known_cost: f64,
    mut meter: Meter,
    workers: &Workers,
    control: &Control,
) -> Result<(Dtree, f64)> {
    let (effort, leaves) = (meter.effort, graph.scopes.len() as u64);
    let uneliminated = Elimination::new(&Graph::primal(graph), control)?;
    let restart = |rng: &mut Rng| {
        let (forest, work) = run_greedy(graph, uneliminated.clone(), rng, control)?;
        let mut tree = Annealer::new(graph, &forest.into_dtree());
        tree.work += 2 * work + 150 * leaves;
        Result::Ok(tree)
    };
    let mut rng = Rng::with_seed(!effort.seed);
    let mut best = match start {
        Some(order) => Annealer::new(graph, &dtree_from_order(graph, order, control)?),
        None => restart(&mut rng)?,
    };
    let cooling = Cooling::starting_at(FIRST_BETA, FIRST_SWEEPS);
    best.anneal(&cooling, &mut rng.fork(), control)?;
    let mut log2_cost = best.log2_cost();
    meter.counted = best.work as f64 * 1e-9;
    let mut rounds = Rounds::new(graph, meter.counted);
    loop {
        let (spent, cost) = (meter.spent(), log2_cost.exp2().min(known_cost));
        control.report(Progress {
            stage: Stage::Planning,
            fraction: effort.seconds.map(|all| (spent / all).min(1.0)),
            best: Some(log2_cost),
            gap: None,
        });
        let is_late =
            meter.began.elapsed().as_secs_f64() > CLOCK_MARGIN * meter.capped(MOST_SECONDS[0]);
        let gives_up =
            |asked: &dyn Fn(f64, f64) -> bool| asked(spent, cost * effort.seconds_per_operation);
        let stops = effort.seconds.is_none() && (is_late || effort.gives_up.is_some_and(gives_up));
        let Some(count) = rounds.next(&meter, cost, workers).filter(|_| !stops) else {
            return Ok((best.dtree(), log2_cost.exp2()));
        };
        let seeds: Vec<Rng> = (0..count).map(|_| rng.fork()).collect();
        let trials = workers.lanes(count, control, |trial| {
            let (start, rng) = (rounds.start(trial), &mut seeds[trial].clone());
            let mut tree = match start {
                Start::Fresh => restart(rng)?,
                _ => best.clone(),
            };
            if start != Start::Fresh {
                tree.work = 100 * leaves;
            }
            let cooling = Cooling::starting_at(start.beta(rng), rounds.sweeps);
            tree.anneal(&cooling, rng, control)?;
            Result::Ok((tree.log2_cost(), tree))
        });
        let before = log2_cost;
        for trial in trials {
            let (reached, tree) = trial?;
            meter.counted += tree.work as f64 * 1e-9;
            if reached < log2_cost {
                (log2_cost, best) = (reached, tree);
            }
        }
        // By the clock, a round's trials ran side by side.
        let overlap = effort.seconds.map_or(1.0, |_| count as f64);
        rounds.record(count, (meter.spent() - spent) * overlap, before - log2_cost);
    }
}

/// Returns the tree of a min-fill order from `start`, and the work that it took.
pub(super) fn run_greedy(
    graph: &Hypergraph,
    start: Elimination,
    rng: &mut Rng,
    control: &Control,
) -> Result<(Forest, u64)> {
    let before = start.work;
    let mut greedy = Greedy::new(start, &graph.cards, Heuristic::MinFill, Pool::GREEDY);
    let proceed = |left: &Elimination, _| left.work < GREEDY_WORK.get() as u64;
    if !greedy.run(|v| graph.role(v), rng, control, proceed)? {
        let stages: Vec<u32> = graph.roles.iter().map(|&role| role as u32).collect();
        let order = approximate_min_fill(&Graph::primal(graph), &stages, rng, control)?;
        greedy.order = admissible(graph, &order);
    }
    let forest = Forest::eliminating(graph, &greedy.order, true, control)?;
    Ok((forest, greedy.graph.work - before))
}
