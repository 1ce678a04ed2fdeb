//! Engines, queries and measured runs for all the tests.

use std::sync::Arc;

use fastrand::Rng;
use rcinfer::{
    Answer, Control, Engine, Error, Finding, MISSING, Model, Options, Plan, Query, Rows, Task, Var,
};

use crate::counting;

pub const AMPLE: u64 = 1 << 32;
/// The strategies for dense tables.
pub const STRATEGIES: [&str; 7] = [
    "direct",
    "reduced",
    "top_k",
    "groups",
    "rows",
    "branching",
    "search",
];

pub fn engine(model: &Arc<Model>, memory: u64, threads: usize) -> Engine {
    let options = Options {
        memory: Some(memory),
        threads: Some(threads),
        ..Options::default()
    };
    Engine::new(model.clone(), options).unwrap()
}

/// Runs a query, and holds it to its plan's peak and to the budget.
pub fn measured(engine: &Engine, query: &Query) -> (Arc<Plan>, rcinfer::Result<Answer>) {
    let control = Control::default();
    let plan = engine.plan(query, &control).unwrap();
    if plan.cost.peak_bytes == 0 {
        // Planning has found the evidence impossible, and nothing runs.
        return (plan, engine.run(query, &control));
    }
    let has_threads = plan.paths().contains("threads");
    let (peak, answer) = counting::peak_of(has_threads, || engine.run(query, &control));
    assert!(
        peak <= plan.cost.peak_bytes,
        "{peak} bytes, planned {} for {}: {:?}",
        plan.cost.peak_bytes,
        plan.method(),
        query.task
    );
    assert!(plan.cost.peak_bytes <= engine.memory());
    (plan, answer)
}

pub fn least_budget(model: &Arc<Model>, query: &Query, threads: usize) -> u64 {
    match engine(model, 1, threads).plan(query, &Control::default()) {
        Err(Error::Budget { needed, .. }) => needed,
        // Simplifying has found the evidence impossible, and there is nothing to run.
        Ok(plan) if plan.cost.peak_bytes == 0 => 1,
        other => panic!("one byte was not refused: {other:?}"),
    }
}

pub fn tasks(model: &Model, rng: &mut Rng) -> Vec<Task> {
    let all: Vec<Var> = (0..model.cards().len() as Var).collect();
    let mut some = |most: usize| {
        let mut variables = all.clone();
        rng.shuffle(&mut variables);
        variables.truncate(rng.usize(1..=most));
        variables
    };
    let partial = [
        Task::Marginals(some(2)),
        Task::Joint(some(3)),
        Task::Map(some(5)),
    ];
    let whole = [
        Task::Marginals(all.clone()),
        Task::Map(all.clone()),
        Task::TopK(4),
    ];
    let others = [
        Task::Evidence,
        Task::Families,
        Task::Gradients,
        Task::Sample { count: 3, seed: 1 },
    ];
    partial.into_iter().chain(whole).chain(others).collect()
}

pub fn takes_rows(task: &Task) -> bool {
    matches!(
        task,
        Task::Evidence | Task::Marginals(_) | Task::Families | Task::Map(_)
    )
}

pub fn borrowed(cells: &[(Var, Vec<u32>)]) -> Vec<(Var, &[u32])> {
    cells.iter().map(|(v, cells)| (*v, &cells[..])).collect()
}

pub fn unweighted<'a>(count: usize, columns: &'a [(Var, &'a [u32])]) -> Rows<'a> {
    let weights = None;
    Rows {
        count,
        columns,
        weights,
    }
}

/// The findings of one row, and then the `evidence` that holds in all.
pub fn in_row(
    cells: &[(Var, Vec<u32>)],
    row: usize,
    evidence: &[(Var, Finding)],
) -> Vec<(Var, Finding)> {
    let seen = cells.iter().filter(|column| column.1[row] != MISSING);
    let seen = seen.map(|column| (column.0, Finding::State(column.1[row])));
    seen.chain(evidence.iter().cloned()).collect()
}
