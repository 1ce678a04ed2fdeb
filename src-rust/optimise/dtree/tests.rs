use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;

use super::*;
use crate::{
    base::Var,
    optimise::{Effort, cooling::Cooling, effort::Meter},
    runtime::{Control, Workers},
    structure::{Dtree, Hypergraph, Node, Role},
};

fn binary(variables: u32, scopes: impl Iterator<Item = Vec<Var>>) -> Hypergraph {
    Hypergraph {
        cards: vec![2; variables as usize],
        roles: vec![Role::Sum; variables as usize],
        scopes: scopes.collect(),
    }
}

/// Mostly local scopes, some of them empty, with every role and up to 12 domain sizes.
fn random(rng: &mut Rng, variables: u32) -> Hypergraph {
    let roles = [Role::Sum, Role::Max, Role::Sum, Role::Sum, Role::Keep];
    let (kinds, most_states) = (rng.usize(1..=5), rng.u32(2..=13));
    let mut graph = Hypergraph {
        cards: (0..variables).map(|_| rng.u32(1..=most_states)).collect(),
        roles: (0..variables).map(|_| roles[rng.usize(..kinds)]).collect(),
        ..Hypergraph::default()
    };
    for _ in 0..rng.u32(1..=2 * variables) {
        let base = rng.u32(..variables);
        let near = (0..rng.u32(..5)).map(|_| (base + rng.u32(..9)) % variables);
        let mut scope: Vec<Var> = near.collect();
        scope.sort_unstable();
        scope.dedup();
        graph.scopes.push(scope);
    }
    graph
}

fn search(graph: &Hypergraph, effort: &Effort, threads: usize) -> Dtree {
    let workers = Workers::new(Some(threads));
    let tree = find_dtree(graph, effort, &workers, &Control::default()).unwrap();
    assert_eq!(tree.leaves, graph.scopes.len());
    for (pair, parent) in tree.children.iter().zip(tree.leaves as Node..) {
        assert!(pair.iter().all(|&child| child < parent));
    }
    let mut children = tree.children.concat();
    children.sort_unstable();
    assert!(children.into_iter().eq(0..tree.nodes() as Node - 1));
    tree
}

fn effort(seconds_per_operation: f64) -> Effort<'static> {
    Effort {
        seconds_per_operation,
        ..Effort::default()
    }
}

fn widest_context(graph: &Hypergraph, tree: &Dtree) -> usize {
    tree.contexts(graph).iter().map(<[Var]>::len).max().unwrap()
}

fn operations(graph: &Hypergraph, tree: &Dtree) -> f64 {
    tree.measure(graph, &tree.contexts(graph)).operations
}

fn grid(side: u32) -> Hypergraph {
    let cells = 0..side * side;
    let across = cells
        .clone()
        .filter(|v| v % side > 0)
        .map(|v| vec![v - 1, v]);
    let down = cells.skip(side as usize).map(|v| vec![v - side, v]);
    binary(side * side, across.chain(down))
}

#[test]
fn annealing_keeps_the_true_contexts_and_cost_under_every_role() {
    let mut rng = Rng::with_seed(1);
    for case in 0..300 {
        let graph = random(&mut rng, [3, 12, 40, 400][case % 4]);
        let mut annealer = Annealer::new(&graph, &search(&graph, &effort(0.0), 1));
        let cooling = Cooling {
            beta: [0.5, 5.0],
            sweeps: 30,
        };
        (annealer.anneal(&cooling, &mut rng, &Control::default())).unwrap();
        let sorted_contexts = |annealer: &Annealer| {
            let mut contexts: Vec<_> = (0..=annealer.root())
                .map(|node| annealer.context(node).to_vec())
                .collect();
            contexts.iter_mut().for_each(|list| list.sort_unstable());
            contexts.sort();
            contexts
        };
        let tree = annealer.dtree();
        let recomputed = Annealer::new(&graph, &tree);
        assert_eq!(sorted_contexts(&annealer), sorted_contexts(&recomputed));
        let (kept, defined) = (annealer.log2_cost().exp2(), operations(&graph, &tree));
        assert!((kept - defined).abs() <= 1e-9 * defined);
    }
}

#[test]
fn every_search_gives_a_full_binary_tree() {
    let mut rng = Rng::with_seed(2);
    for case in 0..300 {
        let graph = random(&mut rng, 1 + case % 14);
        let order: Vec<Var> = (0..rng.u32(..20)).map(|_| rng.u32(..16)).collect();
        let mut effort = effort(1e-3 / graph.size(&Vec::from_iter(0..1 + case % 14)));
        search(&graph, &effort, 1);
        effort.order = Some(&order);
        search(&graph, &effort, 1);
    }
}

#[test]
fn refinement_beats_min_fill_whatever_the_threads() {
    let graph = grid(16);
    let refined = search(&graph, &effort(2e-8), 1);
    assert_eq!(refined, search(&graph, &effort(2e-8), 3));
    let greedy = search(&graph, &effort(0.0), 1);
    assert!(operations(&graph, &refined) < operations(&graph, &greedy) / 2.0);
}

#[test]
fn a_quick_rival_ends_the_search() {
    let graph = grid(16);
    let rounds = AtomicUsize::new(0);
    let rival = |_, _| {
        rounds.fetch_add(1, Relaxed);
        true
    };
    let mut effort = effort(1.0);
    effort.gives_up = Some(&rival);
    search(&graph, &effort, 1);
    assert_eq!(rounds.into_inner(), 1);
}

#[test]
fn a_hopeless_model_gets_a_short_search_unless_annealing_gains_much() {
    let seconds_spent = |run: f64, first_gain: f64| {
        let (mut rounds, mut gain) = (rounds::Rounds::new(&grid(40), 1e-3), first_gain);
        let (effort, workers) = (effort(1.0), Workers::new(Some(1)));
        let mut meter = Meter::start(&effort);
        while let Some(count) = rounds.next(&meter, run, &workers) {
            let seconds = (count * rounds.sweeps) as f64 * 1e-4;
            meter.counted += seconds;
            rounds.record(count, seconds, std::mem::take(&mut gain));
        }
        meter.spent()
    };
    assert!(seconds_spent(1e7, 5.0) < 3.1);
    assert!(seconds_spent(1e7, 30.0) > 15.0);
    assert!(seconds_spent(1e4, 5.0) > 15.0);
}

#[test]
fn a_search_that_has_stalled_ends_long_before_one_that_gains() {
    let share_spent = |gain: f64| {
        let mut rounds = rounds::Rounds::new(&grid(40), 1e-4);
        let (effort, workers) = (effort(1.0), Workers::new(Some(1)));
        let mut meter = Meter::start(&effort);
        while let Some(count) = rounds.next(&meter, 1.0, &workers) {
            let seconds = (count * rounds.sweeps) as f64 * 1e-5;
            meter.counted += seconds;
            rounds.record(count, seconds, gain);
        }
        meter.spent()
    };
    assert!(share_spent(0.0) < 0.05);
    assert!((0.15..=0.25).contains(&share_spent(0.1)));
}

#[test]
fn a_search_from_a_known_tree_finds_what_a_whole_search_does() {
    let (graph, workers) = (grid(12), Workers::new(Some(1)));
    let greedy = operations(&graph, &search(&graph, &effort(0.0), 1));
    let better = |seconds| {
        better_dtree(
            &graph,
            greedy,
            &effort(seconds),
            &workers,
            &Control::default(),
        )
        .unwrap()
    };
    assert_eq!(better(0.0), None);
    assert_eq!(better(2e-8), Some(search(&graph, &effort(2e-8), 1)));
}

#[test]
fn a_start_order_holds_for_the_variables_that_absorbing_leaves() {
    // The tails go first, so the grid's variables all get other numbers.
    let (side, tails) = (12, 77);
    let shifted = |scope: &[Var]| Vec::from_iter(scope.iter().map(|v| v + tails));
    let (grid, hanging) = (grid(side), (0..tails).map(|v| vec![v, v + tails]));
    let scopes = grid.scopes.iter().map(shifted).chain(hanging);
    let graph = binary(side * side + tails, scopes);
    let by_rows = Vec::from_iter(0..side * side + tails);
    let absorbed = absorb(&graph);
    let (core, order) = (absorbed.remainder(&graph), absorbed.renamed(&by_rows));
    assert_eq!(order, Vec::from_iter(0..side * side));
    let tree = dtree_from_order(&core, &order, &Control::default()).unwrap();
    assert!(widest_context(&core, &tree) <= side as usize + 1);
}

#[test]
fn a_forest_never_understates_its_cost() {
    let mut rng = Rng::with_seed(3);
    for case in 0..200 {
        let mut graph = random(&mut rng, 1 + case % 40);
        graph.roles.fill(Role::Sum);
        let order: Vec<Var> = (0..graph.cards.len() as Var).collect();
        let forest = Forest::eliminating(&graph, &order, true, &Control::default()).unwrap();
        assert!(forest.cost * (1.0 + 1e-9) >= operations(&graph, &forest.into_dtree()));
    }
}

#[test]
fn a_move_is_taken_with_the_stated_probability() {
    let cooling = Cooling {
        beta: [2.0, 2.0],
        sweeps: 16,
    };
    let share = |sweep: usize, new: f64| {
        let temperature = cooling.temperatures(sweep..sweep + 1).next().unwrap();
        let taken = (0..4096).filter(|&random| temperature.accepts(1.0, new, random));
        taken.count() as f64 / 4096.0
    };
    assert!((share(0, 2.0) - (-2.0f64).exp()).abs() < 0.005);
    assert_eq!([share(0, 0.5), share(0, f64::INFINITY)], [1.0, 0.0]);
    assert_eq!([share(15, 1.0), share(15, 1.0001)], [1.0, 0.0]);
}

#[test]
fn a_given_order_is_followed_and_completed() {
    let star = binary(9, (1..9).map(|leaf| vec![0, leaf]));
    let priors = (1..9).map(|v| vec![v]);
    let graph = binary(9, star.scopes.iter().map(<[Var]>::to_vec).chain(priors));
    let mut effort = effort(0.0);
    assert_eq!(widest_context(&graph, &search(&graph, &effort, 1)), 2);
    effort.order = Some(&[0]);
    assert_eq!(widest_context(&graph, &search(&graph, &effort, 1)), 8);
}

#[test]
fn long_chains_hubs_and_parallel_factors_stay_narrow() {
    let n = 100_000;
    let cases = [
        (binary(n, (1..n).map(|v| vec![v - 1, v])), 2),
        (binary(n, (1..n).map(|v| vec![0, v])), 1),
        (binary(n, (2..n).flat_map(|v| [vec![0, v], vec![1, v]])), 2),
        (binary(n, (3..n).map(|v| vec![0, 1, v - 1, v])), 4),
        (binary(2, (0..n).map(|_| vec![0, 1])), 2),
    ];
    for (graph, widest) in cases {
        let tree = search(&graph, &effort(3e-10), 1);
        assert!(widest_context(&graph, &tree) <= widest);
        assert_eq!(
            absorb(&graph).roots.len() == 1,
            graph.scopes.len() < 150_000
        );
    }
}
