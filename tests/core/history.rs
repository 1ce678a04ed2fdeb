//! What an engine remembers changes no outcome, and neither that nor its planning outgrows the budget.

use std::sync::Arc;

use fastrand::Rng;
use rcinfer::{Control, Engine, Finding, Options, Query, Task, Var, testing::draw_thresholds};

use crate::{
    counting::peak_of,
    drawn::seeds,
    networks,
    support::{AMPLE, engine, tasks, unweighted},
};

/// To the last bit, with the same samples, the same ties and the same errors.
pub fn earlier_queries_change_no_outcome() {
    for seed in seeds(1..120) {
        draw_thresholds(seed);
        let mut rng = Rng::with_seed(seed);
        let model = Arc::new(networks::any(&mut rng));
        let options = Options {
            memory: Some([AMPLE, AMPLE, 4000, 1500][rng.usize(..4)]),
            threads: Some(rng.usize(1..=2)),
            ..Options::default()
        };
        let fresh = || Engine::new(model.clone(), options.clone()).unwrap();
        let (used, tasks) = (fresh(), tasks(&model, &mut rng));
        for turn in 0..40 {
            let task = &match &tasks[(seed as usize + turn % 3) % tasks.len()] {
                Task::Sample { .. } => Task::Sample {
                    count: rng.usize(4..6),
                    seed: rng.u64(..2),
                },
                task => task.clone(),
            };
            let evidence = &[(0, Finding::State(rng.u32(..model.cards()[0])))];
            let count = rng.usize(2..5);
            let cell = |_| rng.u32(..=model.cards()[1]).wrapping_sub(1);
            let columns = &[(1, &Vec::from_iter((0..count).map(cell))[..])];
            let rows = (turn % 4 == 0).then_some(unweighted(count, columns));
            let query = Query {
                task,
                evidence,
                rows,
            };
            let outcome =
                |engine: &Engine| format!("{:?}", engine.run(&query, &Control::default()));
            assert_eq!(outcome(&used), outcome(&fresh()), "seed {seed}, {query:?}");
        }
    }
}

pub fn remembered_plans_keep_to_a_share_of_the_budget() {
    let model = Arc::new(networks::grid(3, 200, &mut Rng::with_seed(0)));
    let (engine, task) = (
        engine(&model, 20_000_000, 1),
        &Task::Marginals(Vec::from_iter(0..600)),
    );
    let (peak, ()) = peak_of(false, || {
        for observed in 0..100 {
            let evidence = [(observed, Finding::State(0))];
            engine
                .run(&Query::new(task, &evidence), &Control::default())
                .unwrap();
        }
    });
    assert!(peak < 9_000_000, "{peak} bytes");
    assert!((5..100).contains(&engine.plans(false).len()));
}

pub fn planning_for_less_memory_takes_little_more() {
    let model = Arc::new(networks::grid(7, 1500, &mut Rng::with_seed(0)));
    let task = &Task::Marginals(Vec::from_iter(0..model.cards().len() as Var));
    let query = Query::new(task, &[]);
    let peak_under = |memory: u64| {
        let plan = || engine(&model, memory, 1).plan(&query, &Control::default());
        peak_of(false, plan).0
    };
    let ample = peak_under(AMPLE);
    for memory in [3_000_000, 700_000, 350_000, 1] {
        let peak = peak_under(memory);
        assert!(
            peak < 4 * ample,
            "{peak} bytes under {memory}, and {ample} with ample memory"
        );
    }
}
