//! What stored files may do that are wrong under a right checksum.
//!
//! The fuzz targets use this file too.

use std::{
    fs,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Instant,
};

use fastrand::Rng;
use rcinfer::{
    Answer, Control, Engine, Error, Finding, Model, Options, Plan, Query, Result, Task, Var,
    testing::draw_thresholds,
};

use crate::{
    brute_force::Truth,
    counting::peak_of,
    networks,
    support::{borrowed, engine, in_row, least_budget, tasks, unweighted},
};

/// Enough for every strategy on these models.
const ROOMY: u64 = 32 << 20;
/// What reading and planning may take beside the budget.
const SLACK: u64 = 4 << 20;
/// A mutant may describe a run of any length, which must stop at this time limit.
const SECONDS: f64 = 0.25;
/// With the usual thresholds, a run leaves its file alone for this long.
const SECONDS_TO_FIRST_SAVE: f64 = 1.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Unreadable,
    /// It was read, but is for another query.
    Ignored,
    Refused,
    Ran,
}

/// A small query with its engine's options and a draw of the thresholds, all from one seed.
pub struct Trial {
    seed: u64,
    pub model: Arc<Model>,
    pub task: Task,
    evidence: Vec<(Var, Finding)>,
    /// Empty, unless the query is on rows.
    cells: Vec<(Var, Vec<u32>)>,
    options: Options,
}

impl Trial {
    fn plain(seed: u64, model: Arc<Model>, task: Task) -> Self {
        Self {
            seed,
            model,
            task,
            evidence: Vec::new(),
            cells: Vec::new(),
            options: Options::default(),
        }
    }

    pub fn new(seed: u64, folder: &Path) -> Self {
        draw_thresholds(seed);
        let rng = &mut Rng::with_seed(seed);
        let model = Arc::new(networks::any(rng));
        let evidence = networks::evidence(&model, rng);
        let tasks = tasks(&model, rng);
        let (mut task, mut cells) = (rng.choice(tasks).unwrap(), Vec::new());
        if rng.u8(..8) == 0 {
            (task, cells) = (Task::Evidence, networks::columns(&model, 3, rng));
            cells.retain(|column| evidence.iter().all(|seen| seen.0 != column.0));
        }
        let (threads, mut trial) = (rng.usize(1..=3), Self::plain(seed, model, task));
        (trial.evidence, trial.cells) = (evidence, cells);
        let [least, most] = trial.ask(|query| {
            let roomy = engine(&trial.model, ROOMY, threads).plan(query, &Control::default());
            let least = least_budget(&trial.model, query, threads);
            [least, roomy.unwrap().cost.peak_bytes.max(least)]
        });
        let tight = least + (rng.f64().powi(2) * (most - least) as f64) as u64;
        trial.options.memory = Some(if rng.bool() { tight } else { ROOMY });
        trial.options.threads = Some(threads);
        trial.options.spill = rng.bool().then(|| (folder.into(), 1 << 20));
        trial
    }

    /// A chain of results with room for only a few, so that a run is likely to use the disk. It is
    /// too large for brute force, and serves only for checkpoints.
    pub fn long(seed: u64, folder: &Path) -> Self {
        draw_thresholds(seed);
        let model = Arc::new(networks::grid(6, 12, &mut Rng::with_seed(seed)));
        let all = Vec::from_iter(0..model.cards().len() as Var);
        let mut trial = Self::plain(seed, model, Task::Marginals(all.clone()));
        trial.options = Options {
            memory: Some(ROOMY),
            threads: Some(1),
            order: Some(all),
            plan_time: Some(0.0),
            spill: Some((folder.into(), 1 << 20)),
            checkpoint: Some(folder.join("unused")),
            ..Options::default()
        };
        let cost = &trial.plan().cost;
        let tables = cost.peak_bytes - cost.scratch_bytes;
        trial.options.memory = Some(cost.scratch_bytes + tables / (3 + seed % 3));
        trial
    }

    fn ask<T>(&self, work: impl FnOnce(&Query) -> T) -> T {
        let columns = &borrowed(&self.cells);
        let rows = columns
            .first()
            .map(|first| unweighted(first.1.len(), columns));
        work(&Query {
            rows,
            ..Query::new(&self.task, &self.evidence)
        })
    }

    fn engine(&self, change: impl FnOnce(&mut Options)) -> Engine {
        let mut options = self.options.clone();
        change(&mut options);
        Engine::new(self.model.clone(), options).unwrap()
    }

    pub fn plan(&self) -> Arc<Plan> {
        draw_thresholds(self.seed);
        self.ask(|query| {
            self.engine(|_| ())
                .plan(query, &Control::default())
                .unwrap()
        })
    }

    /// The plan and the file of a run that was interrupted, unless it ended before its first save.
    /// The trial keeps a budget that is just enough for that run.
    pub fn interrupt(&mut self, path: &Path) -> Option<(Arc<Plan>, Vec<u8>)> {
        draw_thresholds(self.seed);
        self.options.checkpoint = Some(path.into());
        let plan = |trial: &Self| trial.ask(|q| trial.engine(|_| ()).plan(q, &Control::default()));
        if let Err(Error::Budget { needed, .. }) = plan(self) {
            self.options.memory = Some(needed + self.seed % 4 * 500);
        }
        let (plan, polls) = (plan(self).unwrap(), AtomicUsize::new(0));
        let poll = |_| !path.exists() || polls.fetch_add(1, Relaxed) < self.seed as usize % 12;
        drop(self.ask(|query| self.engine(|_| ()).run(query, &Control::polling(&poll))));
        self.options.memory = Some(plan.cost.peak_bytes);
        let file = fs::read(path).ok()?;
        fs::remove_file(path).unwrap();
        Some((plan, file))
    }

    fn run_within_bounds(&self, engine: &Engine, file: &[u8]) -> Result<Answer> {
        let run = |query: &Query| engine.run(query, &Control::default());
        let (peak, answer) = peak_of(true, || self.ask(run));
        // One byte of a file can stand for a whole element of a list.
        let most = engine.memory() + SLACK + 100 * file.len() as u64;
        assert!(
            peak <= most,
            "{peak} bytes, in a budget of {}",
            engine.memory()
        );
        answer
    }

    /// Panics unless the plan in `file`, a mutant of `original`, is refused or gives the right answer.
    pub fn use_plan(&self, file: &[u8], original: &Arc<Plan>) -> Fate {
        draw_thresholds(self.seed);
        let Ok(plan) = Plan::from_bytes(file, "mutant") else {
            return Fate::Unreadable;
        };
        let engine = self.engine(|options| options.time_limit = SECONDS);
        if engine.add_plan(plan.clone()).is_err() {
            return Fate::Refused;
        }
        match self.run_within_bounds(&engine, file) {
            Err(Error::Format { .. } | Error::Budget { .. } | Error::TooExpensive { .. }) => {
                return Fate::Refused;
            }
            answer => self.check(answer),
        }
        // An engine holds one plan for each query.
        engine.add_plan(original.clone()).unwrap();
        match engine.plans(true).len() {
            1 => Fate::Ran,
            _ => Fate::Ignored,
        }
    }

    fn check(&self, answer: Result<Answer>) {
        let check = |evidence: &[(Var, Finding)], answer| {
            let label = format!("seed {}, {:?}", self.seed, self.task);
            Truth::new(&self.model, evidence)
                .expected(&self.task)
                .check(answer, &label);
        };
        let Some((_, first)) = self.cells.first() else {
            return check(&self.evidence, answer);
        };
        let weights = answer.unwrap().log_evidence;
        assert_eq!(weights.len(), first.len());
        for (row, weight) in weights.into_iter().enumerate() {
            let evidence = in_row(&self.cells, row, &self.evidence);
            let log_evidence = vec![weight];
            check(
                &evidence,
                Ok(Answer {
                    log_evidence,
                    ..Answer::default()
                }),
            );
        }
    }

    /// Panics unless the checkpoint in `file` runs within bounds, or is refused and left as it was.
    /// Nothing can tell whether its numbers are right, so the answer may be any.
    pub fn resume(&self, file: &[u8]) -> Fate {
        draw_thresholds(0);
        let (path, start) = (self.options.checkpoint.as_ref().unwrap(), Instant::now());
        fs::write(path, file).unwrap();
        let engine = self.engine(|options| options.time_limit = SECONDS);
        if let Ok(_) | Err(Error::Impossible { .. }) = self.run_within_bounds(&engine, file) {
            assert!(!path.exists());
            return Fate::Ran;
        }
        let may_have_saved = start.elapsed().as_secs_f64() >= SECONDS_TO_FIRST_SAVE;
        assert!(fs::read(path).unwrap() == file || may_have_saved);
        fs::remove_file(path).unwrap();
        Fate::Refused
    }
}
