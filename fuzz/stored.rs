//! The targets for plans, checkpoints and the models in pickles.
//!
//! An input is a whole file. Its checksum is mended before it is read, so its last byte is free to
//! choose the small query that it is used for. Each target adds those queries' files to its corpus.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use fastrand::Rng;
use libfuzzer_sys::fuzzer_mutate;
use rcinfer::{
    Control, Engine, Options, Plan, Query, Task,
    testing::{decode_model, decode_run, encode_model, parse_header},
};

use crate::{
    edits::{changed_checkpoint, changed_plan, mutate, sealed},
    mutants::Trial,
    networks,
};

/// The queries of each target. More would take long to plan under a sanitizer.
const TRIALS: usize = 64;
/// A few bytes can stand for this many states, and a query on more would only slow the search.
const MOST_STATES: u64 = 10_000;

pub static PLANS: LazyLock<Vec<(Trial, Arc<Plan>)>> = LazyLock::new(|| {
    let trial = |number: usize| {
        let trial = Trial::new(number as u64 + 1, &folder("target/runs"));
        let plan = trial.plan();
        add_seed("plan", number, numbered(plan.to_bytes(), number));
        (trial, plan)
    };
    (0..TRIALS).map(trial).collect()
});

pub static CHECKPOINTS: LazyLock<Vec<Trial>> = LazyLock::new(|| {
    let runs = folder("target/runs");
    let path = runs.join(std::process::id().to_string());
    let interrupted = (1..).filter_map(|seed| {
        let mut trial = Trial::new(seed, &runs);
        trial.interrupt(&path).map(|(_, file)| (trial, file))
    });
    let trials = (0..TRIALS).zip(interrupted).map(|(number, (trial, file))| {
        add_seed("checkpoint", number, numbered(file, number));
        trial
    });
    trials.collect()
});

pub fn add_model_seeds() {
    for number in 0..TRIALS {
        let model = networks::any(&mut Rng::with_seed(number as u64));
        add_seed("model", number, encode_model(&model));
    }
}

fn folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
    fs::create_dir_all(&folder).unwrap();
    folder
}

fn add_seed(target: &str, number: usize, file: Vec<u8>) {
    let corpus = folder("corpus").join(target);
    fs::create_dir_all(&corpus).unwrap();
    fs::write(corpus.join(format!("seed-{number}")), file).unwrap();
}

fn numbered(mut file: Vec<u8>, number: usize) -> Vec<u8> {
    *file.last_mut().unwrap() = number as u8;
    file
}

fn number_of(file: &[u8]) -> usize {
    file.last().map_or(0, |&last| usize::from(last) % TRIALS)
}

/// A plan is refused, or gives the brute-force answer.
pub fn plan(bytes: &[u8]) {
    let ((trial, original), file) = (&PLANS[number_of(bytes)], sealed(bytes.into()));
    if let Ok(plan) = Plan::from_bytes(&file, "fuzz") {
        let again = Plan::from_bytes(&plan.to_bytes(), "fuzz").expect("a saved plan loads");
        assert_eq!(again.method(), plan.method());
        trial.use_plan(&file, original);
    }
}

/// A checkpoint is refused and left as it was, or runs within bounds.
pub fn checkpoint(bytes: &[u8]) {
    let (trial, file) = (&CHECKPOINTS[number_of(bytes)], sealed(bytes.into()));
    // An engine would not look at the run in another model's file.
    if let Ok(header) = parse_header(&file)
        && decode_run(&header.run, trial.model.cards(), &trial.task).is_some()
    {
        trial.resume(&file);
    }
}

/// A model is refused, or comes back the same and can be asked a query.
pub fn model(bytes: &[u8]) {
    let Ok(model) = decode_model(bytes) else {
        return;
    };
    assert!(decode_model(&encode_model(&model)).expect("a stored model loads") == model);
    if model.cards().iter().copied().map(u64::from).sum::<u64>() <= MOST_STATES {
        let options = Options {
            memory: Some(1 << 20),
            threads: Some(1),
            time_limit: 0.25,
            ..Options::default()
        };
        let task = Task::Marginals((0..model.cards().len() as u32).collect());
        let engine = Engine::new(model.into(), options).unwrap();
        if let Ok(answer) = engine.run(&Query::new(&task, &[]), &Control::default()) {
            assert!(answer.values.iter().all(|p| (0.0..=1.0 + 1e-9).contains(p)));
        }
    }
}

pub fn mutate_plan(data: &mut [u8], size: usize, most: usize, seed: u32) -> usize {
    let rng = &mut Rng::with_seed(seed.into());
    let file = changed_plan(&data[..size], |body| either_way(body, rng));
    replace(data, size, most, file.filter(|_| rng.u8(..10) > 0))
}

pub fn mutate_checkpoint(data: &mut [u8], size: usize, most: usize, seed: u32) -> usize {
    let rng = &mut Rng::with_seed(seed.into());
    let file = changed_checkpoint(&data[..size], rng, either_way);
    replace(data, size, most, file.filter(|_| rng.u8(..10) > 0))
}

/// Changes a part of a file as the tests do, or as libFuzzer does.
fn either_way(part: &mut Vec<u8>, rng: &mut Rng) {
    let size = part.len();
    if size == 0 || rng.bool() {
        return mutate(part, rng);
    }
    part.resize(size + 16, 0);
    let size = fuzzer_mutate(part, size, size + 16);
    part.truncate(size);
}

/// Without a `file` that fits, libFuzzer changes the whole input.
fn replace(data: &mut [u8], size: usize, most: usize, file: Option<Vec<u8>>) -> usize {
    let Some(file) = file.filter(|file| file.len() <= most) else {
        return fuzzer_mutate(data, size, most);
    };
    data[..file.len()].copy_from_slice(&file);
    file.len()
}
