//! Small models on the paths of large ones: each seed draws all the thresholds anew.
//!
//! `RCINFER_SEEDS=FIRST..END` tries other seeds than the usual ones.

use std::{
    collections::BTreeSet,
    ops::Range,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use fastrand::Rng;
use rcinfer::{
    Answer, Control, Engine, Error, MISSING, Model, Options, Query, Task, testing::draw_thresholds,
};

use crate::{
    brute_force::{Truth, assert_close},
    networks,
    support::{
        AMPLE, STRATEGIES, borrowed, engine, in_row, least_budget, measured, takes_rows, tasks,
        unweighted,
    },
};

/// Besides [`STRATEGIES`]: those for wide families, and every kind of instruction.
const PATHS: [&str; 22] = [
    "factored",
    "batches",
    "regions",
    "threads",
    "scalar step",
    "vector step",
    "dot product",
    "whole result",
    "sliced result",
    "accumulated result",
    "loop",
    "parallel loop",
    "fork",
    "gather",
    "indicator",
    "total",
    "emit",
    "emit by row",
    "choose the best",
    "choose at random",
    "store",
    "fetch",
];

pub fn seeds(usual: Range<u64>) -> Range<u64> {
    std::env::var("RCINFER_SEEDS").map_or(usual, |range| {
        let (first, end) = range.split_once("..").expect("FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    })
}

/// With 1 to 4 threads, and any budget from the least to an ample one.
fn any_options(model: &Arc<Model>, query: &Query, folder: &Path, rng: &mut Rng) -> Options {
    let threads = rng.usize(1..=4);
    let mut memory = AMPLE;
    if rng.u8(..5) < 3 {
        let ample = engine(model, AMPLE, threads).plan(query, &Control::default());
        let least = least_budget(model, query, threads);
        let ratio = ample.unwrap().cost.peak_bytes as f64 / least as f64;
        memory = least.max((least as f64 * ratio.powf(1.2 * rng.f64() - 0.1)) as u64);
    }
    Options {
        memory: Some(memory),
        threads: Some(threads),
        spill: rng.bool().then(|| (folder.into(), 1 << 20)),
        time_limit: f64::INFINITY,
        ..Options::default()
    }
}

pub fn every_path_matches_brute_force() {
    let (folder, mut reached) = (tempfile::tempdir().unwrap(), BTreeSet::new());
    for seed in seeds(1..640) {
        draw_thresholds(seed);
        let mut rng = Rng::with_seed(seed);
        let model = Arc::new(networks::any(&mut rng));
        let evidence = networks::evidence(&model, &mut rng);
        let mut ask = |query: &Query, rng: &mut Rng| {
            let options = any_options(&model, query, folder.path(), rng);
            let label = format!("seed {seed}, {:?}, {options:?}", query.task);
            let (plan, answer) = measured(&Engine::new(model.clone(), options).unwrap(), query);
            reached.extend(plan.paths());
            (answer, label)
        };
        let (truth, mut tasks) = (Truth::new(&model, &evidence), tasks(&model, &mut rng));
        tasks.push(Task::Sample { count: 300, seed });
        for task in &tasks {
            let (answer, label) = ask(&Query::new(task, &evidence), &mut rng);
            truth.expected(task).check(answer, &label);
        }

        let count = rng.usize(1..12);
        let mut cells = networks::columns(&model, count, &mut rng);
        cells.retain(|column| evidence.iter().all(|seen| seen.0 != column.0));
        let columns = borrowed(&cells);
        let truth = |row| Truth::new(&model, &in_row(&cells, row, &evidence));
        let (truths, rows) = (
            Vec::from_iter((0..count).map(truth)),
            Some(unweighted(count, &columns)),
        );
        for task in tasks.iter().filter(|task| takes_rows(task)) {
            let query = Query {
                rows,
                ..Query::new(task, &evidence)
            };
            let (answer, label) = ask(&query, &mut rng);
            check_rows(task, answer, &truths, &format!("rows, {label}"));
        }
    }
    assert_eq!(reached, PATHS.into_iter().chain(STRATEGIES).collect());
}

fn check_rows(task: &Task, answer: rcinfer::Result<Answer>, truths: &[Truth], label: &str) {
    let impossible = truths.iter().position(|truth| !truth.is_possible());
    if *task == Task::Families && impossible.is_some() {
        let is_named = matches!(answer, Err(Error::Impossible { row }) if row == impossible);
        return assert!(is_named, "{label}: {answer:?}");
    }
    let answer = answer.unwrap_or_else(|error| panic!("{label}: {error}"));
    if *task == Task::Families {
        let rows = Vec::from_iter(truths.iter().map(|truth| truth.expected(task).values));
        let sums = (0..rows[0].len()).map(|at| rows.iter().map(|row| row[at]).sum());
        let sums = (truths[0].expected(task)).held(&Vec::from_iter(sums), &answer.omitted);
        return assert_close(&answer.values, &sums, label);
    }
    for (row, truth) in truths.iter().enumerate() {
        fn pick<T: Copy>(table: &[T], row: usize, rows: usize) -> Vec<T> {
            table.iter().skip(row).step_by(rows).copied().collect()
        }
        let one = Answer {
            log_evidence: pick(&answer.log_evidence, row, truths.len()),
            values: pick(&answer.values, row, truths.len()),
            states: pick(&answer.states, row, truths.len()),
            log_weights: pick(&answer.log_weights, row, truths.len()),
            ..Answer::default()
        };
        if truth.is_possible() {
            truth.expected(task).check(Ok(one), label);
        } else {
            assert_eq!(
                [one.log_evidence, one.log_weights].concat(),
                [f64::NEG_INFINITY],
                "{label}"
            );
            assert!(one.values.iter().all(|value| value.is_nan()), "{label}");
            assert!(one.states.iter().all(|&state| state == MISSING), "{label}");
        }
    }
}

pub fn an_interrupted_run_resumes() {
    let (folder, mut resumed) = (tempfile::tempdir().unwrap(), 0);
    let path = folder.path().join("run");
    for seed in seeds(1..80) {
        let mut rng = Rng::with_seed(seed);
        let model = Arc::new(networks::any(&mut rng));
        let evidence = networks::evidence(&model, &mut rng);
        let truth = Truth::new(&model, &evidence);
        for task in &tasks(&model, &mut rng) {
            draw_thresholds(rng.u64(1..));
            let query = Query::new(task, &evidence);
            let mut options = any_options(&model, &query, folder.path(), &mut rng);
            options.checkpoint = Some(path.clone());
            let fresh = |options: &Options| Engine::new(model.clone(), options.clone()).unwrap();
            if let Err(Error::Budget { needed, .. }) =
                fresh(&options).plan(&query, &Control::default())
            {
                options.memory = Some(needed);
            }
            let (polls, last) = (AtomicUsize::new(0), rng.usize(..60));
            let poll = |_| !path.exists() || polls.fetch_add(1, Relaxed) < last;
            let mut answer = fresh(&options).run(&query, &Control::polling(&poll));
            if let Err(Error::Interrupted) = answer {
                resumed += 1;
                draw_thresholds(0);
                answer = fresh(&options).run(&query, &Control::default());
            }
            let takes_many_runs = matches!(task, Task::TopK(_) | Task::Sample { .. });
            if !(takes_many_runs && matches!(answer, Err(Error::Argument(_)))) {
                truth
                    .expected(task)
                    .check(answer, &format!("seed {seed}, {task:?}"));
            }
            assert!(!path.exists());
        }
    }
    assert!(resumed > 20, "only {resumed} runs were interrupted");
}
