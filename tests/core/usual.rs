//! The engine at its usual thresholds, on models large enough to pass some of them.

use std::sync::Arc;

use fastrand::Rng;
use rcinfer::{Answer, Control, Engine, Error, Options, Query, Task, Var};

use crate::{
    brute_force::{Truth, assert_close},
    networks::{self, Shape},
    support::{
        AMPLE, borrowed, engine, in_row, least_budget, measured, takes_rows, tasks, unweighted,
    },
};

/// `budgets` places each budget between the least, at 0, and what an ample plan takes, at 1.
fn check_every_task(seed: u64, shape: Shape, budgets: &[f64]) {
    let mut rng = Rng::with_seed(seed);
    let model = Arc::new(networks::random(shape, &mut rng));
    let evidence = networks::evidence(&model, &mut rng);
    let truth = Truth::new(&model, &evidence);
    for task in tasks(&model, &mut rng) {
        let query = Query::new(&task, &evidence);
        let (expected, threads) = (truth.expected(&task), rng.usize(1..=2));
        let (ample, answer) = measured(&engine(&model, AMPLE, threads), &query);
        expected.check(answer, &format!("seed {seed}, {task:?}"));
        let least = least_budget(&model, &query, threads) as f64;
        for &place in budgets {
            let memory =
                (least * (ample.cost.peak_bytes as f64 / least).max(1.0).powf(place)) as u64;
            let (_, answer) = measured(&engine(&model, memory, threads), &query);
            expected.check(answer, &format!("seed {seed}, {task:?}, {memory} bytes"));
        }
    }
}

pub fn small_networks_match_brute_force_from_the_least_budget_up() {
    for seed in 0..120 {
        let spread = if seed % 3 == 0 { 250.0 } else { 1.0 };
        let shape = Shape {
            bits: 11.0,
            most_states: 5,
            factors: 14,
            arity: 3,
            spread,
        };
        check_every_task(seed, shape, &[0.0, 0.5, 0.9]);
    }
}

pub fn dense_networks_match_brute_force_through_fused_and_parallel_loops() {
    let shapes = [
        (2, 170, 3, 1.0),
        (3, 120, 3, 1.0),
        (7, 50, 3, 1.0),
        (48, 12, 2, 1.0),
        (2, 170, 3, 60.0),
        (2, 16, 11, 1.0),
        (4, 12, 6, 1.0),
    ];
    for (seed, (most_states, factors, arity, spread)) in (0..).zip(shapes) {
        let shape = Shape {
            bits: 21.0,
            most_states,
            factors,
            arity,
            spread,
        };
        check_every_task(seed, shape, &[0.6, 0.9]);
    }
}

pub fn rows_agree_with_one_case_at_a_time() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let spread = if seed % 4 == 0 { 250.0 } else { 1.0 };
        let shape = Shape {
            bits: 10.0,
            most_states: 4,
            factors: 14,
            arity: 3,
            spread,
        };
        let model = Arc::new(networks::random(shape, &mut rng));
        let count = [1, 7, 600][seed as usize % 3];
        let cells = networks::columns(&model, count, &mut rng);
        let (columns, single) = (borrowed(&cells), engine(&model, AMPLE, 1));
        for task in tasks(&model, &mut rng).into_iter().filter(takes_rows) {
            let case = |row| {
                let evidence = in_row(&cells, row, &[]);
                single
                    .run(&Query::new(&task, &evidence), &Control::default())
                    .ok()
            };
            let cases = Vec::from_iter((0..count).map(case));
            let query = Query {
                rows: Some(unweighted(count, &columns)),
                ..Query::new(&task, &[])
            };
            for memory in [AMPLE, least_budget(&model, &query, 2)] {
                let (_, answer) = measured(&engine(&model, memory, 2), &query);
                check_rows(
                    &task,
                    answer,
                    &cases,
                    &format!("seed {seed}, {task:?}, {memory} bytes"),
                );
            }
        }
    }
}

fn check_rows(task: &Task, answer: rcinfer::Result<Answer>, cases: &[Option<Answer>], label: &str) {
    if *task == Task::Families {
        match (answer, cases.iter().position(Option::is_none)) {
            (Err(Error::Impossible { row }), first @ Some(_)) => assert_eq!(row, first, "{label}"),
            (Ok(answer), None) => {
                let sum = |at: usize| cases.iter().flatten().map(|case| case.values[at]).sum();
                let sums: Vec<f64> = (0..answer.values.len()).map(sum).collect();
                assert_close(&answer.values, &sums, label);
            }
            (answer, first) => panic!("{label}: {answer:?} with impossible row {first:?}"),
        }
        return;
    }
    let answer = answer.unwrap();
    let logs = |answer: &Answer| [&answer.log_evidence[..], &answer.log_weights].concat();
    for (row, (case, log)) in cases.iter().zip(logs(&answer)).enumerate() {
        let values: Vec<f64> = answer
            .values
            .iter()
            .skip(row)
            .step_by(cases.len())
            .copied()
            .collect();
        match case {
            Some(case) => {
                assert_close(&[log], &logs(case), label);
                assert_close(&values, &case.values, label);
            }
            None => assert!(
                log == f64::NEG_INFINITY && values.iter().all(|value| value.is_nan()),
                "{label}"
            ),
        }
    }
}

pub fn a_long_model_is_checkpointed_in_memory_or_on_disk() {
    let model = Arc::new(networks::grid(13, 100, &mut Rng::with_seed(0)));
    let all: Vec<Var> = (0..model.cards().len() as Var).collect();
    let folder = tempfile::tempdir().unwrap();
    // Column by column, so that the tree is one long path whatever the search would find.
    let along = |memory, spill| {
        let options = Options {
            memory: Some(memory),
            spill,
            order: Some(all.clone()),
            ..Options::default()
        };
        Engine::new(model.clone(), options).unwrap()
    };
    for task in [Task::Marginals(all.clone()), Task::Map(all.clone())] {
        let query = Query::new(&task, &[]);
        let (ample, expected) = measured(&along(AMPLE, None), &query);
        // Room for 48 of the 1,300 messages.
        let (expected, memory) = (expected.unwrap(), 3 << 20);
        let (tight, answer) = measured(&along(memory, None), &query);
        assert!(tight.cost.operations < 3.0 * ample.cost.operations);
        // With room for only a few messages, reading them back beats computing them again.
        let spill = Some((folder.path().to_owned(), 1 << 30));
        let (on_disk, spilled) = measured(&along(memory / 6, spill), &query);
        assert!(on_disk.cost.disk_bytes > 0);
        for answer in [answer.unwrap(), spilled.unwrap()] {
            assert_close(&answer.values, &expected.values, "long model");
            assert_eq!(answer.states, expected.states);
        }
    }
}

pub fn branching_keeps_to_its_planned_peak() {
    // With ample memory, a program would answer for the smaller board as soon as a count does.
    for (size, solutions, memory, threads) in [(11, 2680f64, AMPLE, 2), (10, 724.0, 24 << 20, 1)] {
        let (model, all) = (Arc::new(networks::queens(size)), Vec::from_iter(0..size));
        let tasks = [
            Task::Evidence,
            Task::Marginals(all.clone()),
            Task::Joint(all[..4].to_vec()),
            Task::Map(all),
            Task::Sample {
                count: 5000,
                seed: 0,
            },
        ];
        for task in tasks {
            let query = Query::new(&task, &[]);
            let (plan, answer) = measured(&engine(&model, memory, threads), &query);
            match task {
                Task::Map(_) => assert!(plan.paths().contains("search")),
                _ => assert!(plan.paths().contains("branching"), "{task:?} in {memory}"),
            }
            for log in answer.unwrap().log_evidence {
                assert_close(&[log], &[solutions.ln()], "the solutions for the queens");
            }
        }
    }
}
