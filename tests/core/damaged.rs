//! Plans and checkpoints of every kind, changed at random and given a right checksum.
//!
//! `RCINFER_SEEDS=FIRST..END` tries other seeds than the usual ones.

use std::{
    collections::{BTreeMap, BTreeSet},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::mpsc::{self, RecvTimeoutError, Sender},
    time::Duration,
};

use fastrand::Rng;
use rcinfer::Plan;

use crate::{
    drawn::seeds,
    edits::{changed_checkpoint, changed_plan, mutate, sealed},
    mutants::{Fate, Trial},
    support::STRATEGIES,
};

/// Hundreds of times the time limit of a mutant's run.
const HANG: Duration = Duration::from_secs(120);
/// With so many more draws, about five plans in six can be read.
const REDRAWS: usize = 5;

/// Counts what becomes of the mutants, and ends the process if one hangs.
struct Tally {
    fates: Vec<Fate>,
    /// For each strategy and kind of instruction: the mutants that ran, of files that have it.
    ran: BTreeMap<&'static str, usize>,
    faults: Vec<String>,
    watchdog: Sender<String>,
}

impl Tally {
    fn new() -> Self {
        let (watchdog, labels) = mpsc::channel();
        std::thread::spawn(move || {
            let mut last = String::new();
            loop {
                match labels.recv_timeout(HANG) {
                    Ok(label) => last = label,
                    Err(RecvTimeoutError::Disconnected) => return,
                    Err(RecvTimeoutError::Timeout) => {
                        eprintln!("{last} hangs");
                        std::process::exit(1);
                    }
                }
            }
        });
        Self {
            fates: Vec::new(),
            ran: BTreeMap::new(),
            faults: Vec::new(),
            watchdog,
        }
    }

    fn add(&mut self, label: String, paths: &BTreeSet<&'static str>, using: impl FnOnce() -> Fate) {
        self.watchdog.send(label.clone()).unwrap();
        let Ok(fate) = catch_unwind(AssertUnwindSafe(using)) else {
            return self.faults.push(label);
        };
        self.fates.push(fate);
        for path in paths {
            *self.ran.entry(path).or_default() += usize::from(fate == Fate::Ran);
        }
    }

    /// Each fate must have at least its share of the mutants, and each path a mutant that ran.
    fn expect(&self, shares: &[(Fate, f64)], paths: &[&str]) {
        assert!(self.faults.is_empty(), "{:?}", self.faults);
        for &(fate, share) in shares {
            let (count, all) = (
                self.fates.iter().filter(|&&f| f == fate).count(),
                self.fates.len(),
            );
            assert!(
                count as f64 > share * all as f64,
                "{fate:?}: {count} of {all}"
            );
        }
        for path in paths {
            assert!(self.ran.get(path) > Some(&0), "no mutant with {path} ran");
        }
    }
}

pub fn a_plan_is_refused_or_gives_the_right_answer() {
    let (folder, mut tally) = (tempfile::tempdir().unwrap(), Tally::new());
    for seed in seeds(1..500) {
        let (trial, mut rng) = (Trial::new(seed, folder.path()), Rng::with_seed(seed));
        let plan = trial.plan();
        let (file, paths) = (plan.to_bytes(), plan.paths());
        // A tree alone has little to go wrong.
        let is_plain = plan.method() == "direct" && plan.cost.conditioned.is_empty();
        for number in 0..if is_plain { 5 } else { 30 } {
            let mut draw = || sealed(changed_plan(&file, |body| mutate(body, &mut rng)).unwrap());
            // Most changes to a tree leave no tree, which the reader sees at once.
            let is_new_plan =
                |drawn: &Vec<u8>| *drawn != file && Plan::from_bytes(drawn, "").is_ok();
            let readable = (0..REDRAWS).map(|_| draw()).find(is_new_plan);
            let mutant = readable.unwrap_or_else(draw);
            if mutant != file {
                let label = format!("seed {seed}, mutant {number}");
                tally.add(label, &paths, || trial.use_plan(&mutant, &plan));
            }
        }
    }
    tally.expect(
        &[
            (Fate::Ran, 0.4),
            (Fate::Refused, 0.05),
            (Fate::Unreadable, 0.05),
        ],
        &[&STRATEGIES[..], &["loop", "parallel loop"]].concat(),
    );
}

pub fn a_checkpoint_is_refused_or_runs_within_bounds() {
    let (folder, mut tally) = (tempfile::tempdir().unwrap(), Tally::new());
    let path = folder.path().join("run");
    for seed in seeds(1..500) {
        let make = if seed % 10 == 0 {
            Trial::long
        } else {
            Trial::new
        };
        let (mut trial, mut rng) = (make(seed, folder.path()), Rng::with_seed(seed));
        tally.watchdog.send(format!("seed {seed}")).unwrap();
        let Some((plan, file)) = trial.interrupt(&path) else {
            continue;
        };
        let paths = plan.paths();
        for number in 0..100 {
            let mutant = sealed(changed_checkpoint(&file, &mut rng, mutate).unwrap());
            if mutant != file {
                let label = format!("seed {seed}, mutant {number}");
                tally.add(label, &paths, || trial.resume(&mutant));
            }
        }
        if plan.cost.disk_bytes > 0 {
            let modest = with_zero_for(plan.cost.disk_bytes, &file);
            assert_eq!(trial.resume(&modest), Fate::Refused, "seed {seed}");
        }
        drop(std::fs::remove_file(&path));
    }
    tally.expect(
        &[(Fate::Ran, 0.1), (Fate::Refused, 0.1)],
        &[
            "direct",
            "reduced",
            "loop",
            "parallel loop",
            "emit",
            "choose the best",
            "choose at random",
            "store",
        ],
    );
}

/// The file with a zero of the same length where it first has this number.
fn with_zero_for(number: u64, file: &[u8]) -> Vec<u8> {
    let (number, mut file) = (postcard::to_stdvec(&number).unwrap(), file.to_vec());
    let at = file.windows(number.len()).position(|bytes| bytes == number);
    let found = &mut file[at.unwrap()..][..number.len()];
    found.iter_mut().for_each(|byte| *byte &= 128);
    sealed(file)
}
