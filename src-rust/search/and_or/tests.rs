use std::{collections::HashMap, sync::Arc};

use fastrand::Rng;

use super::{AndOr, deepening::Deepening, space::SearchSpace};
use crate::{
    base::{Error, Var},
    bounds::{BucketLayout, Costs, WeightedBuckets},
    runtime::{Control, Workers},
    search::{
        Found,
        samples::{instantiations, random, with_terms},
    },
    structure::Role,
};

const NEVER: f64 = f64::INFINITY;

fn chosen(costs: &Costs, states: &[u32]) -> Vec<u32> {
    let states = states.iter().zip(&costs.graph.roles);
    states
        .filter(|(_, role)| **role == Role::Max)
        .map(|(&state, _)| state)
        .collect()
}

/// The cost of every assignment to the maximised variables, and the least.
fn brute_force(costs: &Costs) -> (HashMap<Vec<u32>, f64>, f64) {
    let mut all = HashMap::new();
    for states in instantiations(costs) {
        let (sum, cost) = (
            all.entry(chosen(costs, &states)).or_insert(NEVER),
            costs.cost_of(&states),
        );
        if cost < NEVER {
            *sum = cost.min(*sum) - (-(cost - *sum).abs()).exp().ln_1p();
        }
    }
    let best = all.values().copied().fold(NEVER, f64::min);
    (all, best)
}

fn assert_scored(costs: &Costs, all: &HashMap<Vec<u32>, f64>, incumbent: &Found, seed: u64) {
    if incumbent.cost < NEVER {
        let cost = all[&chosen(costs, &incumbent.states)];
        assert!(
            (cost - incumbent.cost).abs() < 1e-10,
            "seed {seed}: {cost} {incumbent:?}"
        );
    }
}

/// Returns the lower bound after each turn, and the turns taken.
fn solve(costs: &Costs, bytes: f64, threads: usize, incumbent: &mut Found) -> (Vec<f64>, usize) {
    let (mut search, workers, mut bounds) = (
        AndOr::new(Arc::new(costs.clone()), 7, bytes, 0.0),
        Workers::new(Some(threads)),
        Vec::new(),
    );
    for turn in 0..26 {
        let seconds = 1e-6 * f64::from(1 << turn);
        let standing = search
            .advance(seconds, incumbent, &workers, &Control::default())
            .unwrap();
        assert!(standing.outlook.seconds >= 0.0);
        bounds.push(search.lower.min(incumbent.cost));
        if standing.is_proved {
            return (bounds, turn);
        }
    }
    panic!("no proof");
}

#[test]
fn any_order_size_and_cache_give_true_bounds_and_the_best_assignment() {
    let mut searched = 0;
    for seed in 0..2500 {
        let rng = &mut Rng::with_seed(seed);
        let costs = random(rng);
        let (all, best) = brute_force(&costs);
        let mut order = Vec::from_iter(0..costs.variables() as Var);
        rng.shuffle(&mut order);
        order.sort_by_key(|&v| costs.graph.role(v));
        let layout =
            BucketLayout::new(&costs.graph, &order, 1 << rng.u32(..7), &Control::default())
                .unwrap();
        let (mut buckets, rounds) = (
            WeightedBuckets::new(&costs, layout),
            [1, 1, 2, 5, 30][rng.usize(..5)],
        );
        while buckets.rounds() != Some(rounds) {
            buckets.step(&costs);
            assert!(buckets.bound <= best + 1e-10, "seed {seed}");
        }
        assert!(
            !buckets.layout.is_exact() || buckets.bound >= best - 1e-10,
            "seed {seed}"
        );
        searched += usize::from(buckets.bound < best - 1e-6);
        let space = SearchSpace::new(Arc::new(costs.clone()), &order, buckets, rng);
        let mut search = Deepening::new(space, -NEVER, [0.0, 500.0, 1e6][rng.usize(..3)]);
        let mut incumbent = Found::none();
        search.suggestion = Some(
            costs
                .graph
                .cards
                .iter()
                .map(|&card| rng.u32(..card))
                .collect(),
        );
        while !search.proves(&incumbent) {
            search.advance(1e-6 * rng.f64(), &mut incumbent);
            assert!(search.lower() <= best + 5e-10, "seed {seed}");
            assert_scored(&costs, &all, &incumbent, seed);
        }
        assert!(
            incumbent.cost <= best + 5e-10,
            "seed {seed}: {best} {incumbent:?}"
        );
    }
    assert!(searched > 400, "{searched}");
}

#[test]
fn turns_end_in_a_proof_from_any_incumbent_and_in_the_least_memory() {
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let costs = random(rng);
        let (all, best) = brute_force(&costs);
        let mut incumbent = Found::none();
        if rng.bool() {
            incumbent.states = costs
                .graph
                .cards
                .iter()
                .map(|&card| rng.u32(..card))
                .collect();
            incumbent.cost = all[&chosen(&costs, &incumbent.states)];
        }
        let bytes = [AndOr::least_bytes(costs.bulk()), 1e9][rng.usize(..2)];
        let (bounds, _) = solve(&costs, bytes, 1, &mut incumbent);
        assert!(
            bounds.iter().all(|&bound| bound <= best + 5e-10),
            "seed {seed}"
        );
        assert!(incumbent.cost <= best + 5e-10, "seed {seed}");
        assert_scored(&costs, &all, &incumbent, seed);
    }
}

/// A frustrated grid, with every third variable summed.
fn grid(side: u32) -> Costs {
    let (mut rng, count) = (Rng::with_seed(3), side * side);
    let across = (0..count)
        .filter(|v| (v + 1) % side > 0)
        .map(|v| vec![v, v + 1]);
    let scopes = Vec::from_iter(across.chain((side..count).map(|v| vec![v - side, v])));
    let roles = (0..count)
        .map(|v| if v % 3 == 0 { Role::Sum } else { Role::Max })
        .collect();
    with_terms(vec![3; count as usize], roles, &scopes, || 3.0 * rng.f64())
}

#[test]
fn threads_change_nothing_and_memory_only_the_time() {
    let costs = grid(13);
    let run = |bytes, threads| {
        let mut incumbent = Found::none();
        (solve(&costs, bytes, threads, &mut incumbent), incumbent)
    };
    let (alone, cramped) = (run(1e9, 1), run(AndOr::least_bytes(costs.bulk()), 1));
    assert_eq!(alone, run(1e9, 2));
    assert!((alone.1.cost - cramped.1.cost).abs() < 1e-9);
}

#[test]
fn a_suggestion_brings_the_best_incumbent_sooner() {
    let (costs, mut best, workers) = (Arc::new(grid(20)), Found::none(), Workers::new(Some(1)));
    solve(&costs, 1e9, 1, &mut best);
    let seconds = |suggestion: Option<Arc<[u32]>>| {
        let (mut search, mut incumbent) = (AndOr::new(costs.clone(), 0, 1e9, 0.0), Found::none());
        suggestion
            .into_iter()
            .for_each(|states| search.suggest(states));
        while incumbent.cost > best.cost + 1e-9 {
            search
                .advance(1e-4, &mut incumbent, &workers, &Control::default())
                .unwrap();
        }
        search.spent
    };
    assert!(seconds(Some(best.states.clone())) < seconds(None));
}

#[test]
fn a_stopped_control_ends_a_turn_and_no_memory_gives_no_claim() {
    let (costs, workers, control) = (grid(30), Workers::new(Some(1)), Control::default());
    let (mut search, mut incumbent) = (
        AndOr::new(Arc::new(costs.clone()), 0, 100.0, 0.0),
        Found::none(),
    );
    let standing = search
        .advance(1.0, &mut incumbent, &workers, &control)
        .unwrap();
    assert_eq!(
        (standing.is_proved, search.lower, standing.outlook.seconds),
        (false, -NEVER, NEVER)
    );
    control.stop();
    let stopped =
        AndOr::new(Arc::new(costs), 0, 1e9, 0.0).advance(1e9, &mut incumbent, &workers, &control);
    assert!(matches!(stopped, Err(Error::Interrupted)));
}

#[test]
fn a_long_chain_needs_no_deep_recursion() {
    // Every variable would rather differ from the next two, which one pair in three cannot.
    let count = 60_000;
    let scopes = Vec::from_iter((0..count - 2).flat_map(|v| [vec![v, v + 1], vec![v, v + 2]]));
    let mut costs = with_terms(
        vec![2; count as usize],
        vec![Role::Max; count as usize],
        &scopes,
        || 0.0,
    );
    (0..scopes.len()).for_each(|term| costs.tables[term].copy_from_slice(&[1.0, 0.0, 0.0, 1.0]));
    // Only the far end is split, so the search goes down the whole chain.
    let order = Vec::from_iter([4, 2, 0, 1, 3].into_iter().chain(5..count));
    let mut buckets = WeightedBuckets::new(
        &costs,
        BucketLayout::new(&costs.graph, &order, 8, &Control::default()).unwrap(),
    );
    while buckets.rounds().is_none() {
        buckets.step(&costs);
    }
    assert!(!buckets.layout.is_exact());
    let space = SearchSpace::new(
        Arc::new(costs.clone()),
        &order,
        buckets,
        &mut Rng::with_seed(0),
    );
    let (mut search, mut deep, mut whole) = (
        Deepening::new(space, -NEVER, 1e8),
        Found::none(),
        Found::none(),
    );
    search.advance(10.0, &mut deep);
    solve(&costs, 1e9, 1, &mut whole);
    assert!(search.proves(&deep));
    assert_eq!(
        (deep.cost, costs.cost_of(&deep.states)),
        (whole.cost, whole.cost)
    );
}
