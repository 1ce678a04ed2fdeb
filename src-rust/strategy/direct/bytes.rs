//! Accounts for every byte that a query allocates.

use super::planner::Planner;
use crate::{
    base::Var,
    evaluate::{SAVER_BYTES, Workspace},
    program::{Program, timing::SECONDS_PER_STEP},
    query::{Ask, Task},
    strategy::{Cost, request::Tree},
};

/// A thread's queues, when the pool starts.
const POOL_BYTES: usize = 16_384;
/// Starting a run takes about as long as this many small steps.
const STEPS_TO_START: f64 = 20.0;

impl Planner<'_, '_> {
    pub(super) fn fits(&self, cost: &Cost) -> bool {
        self.cx.budget.admits(cost.peak_bytes as f64)
    }

    /// The cost of running a program in so many `lanes` at once, each with rows of its own.
    pub(super) fn judge(&self, program: &Program, lanes: usize, tree: &Tree) -> Cost {
        let (count, rows, threads) = (self.key.count(), program.rows(), program.threads.max(lanes));
        // All samples of one run are the workspace's own row states.
        let is_whole_sample =
            matches!(self.key.ask, Ask::Task(Task::Sample { .. })) && rows == count;
        let answer = if is_whole_sample {
            self.key.reserved as f64
        } else {
            self.answer_bytes()
        };
        // Each lane keeps its own sum over rows.
        let partial_sums = f64::from(self.key.is_summed()) * 8.0 * self.problem.values;
        let tables = lanes as f64 * (Workspace::table_bytes(program) + partial_sums) + answer;
        let scratch =
            lanes as f64 * Workspace::scratch_bytes(program) + self.scratch_bytes(threads);
        // Even no rows or samples take a run, which tells whether the evidence is possible.
        let runs = count.div_ceil(rows).max(1);
        Cost {
            width: tree.measure.width,
            operations: program.operations * runs as f64,
            peak_bytes: (tables + scratch) as u64,
            scratch_bytes: scratch as u64,
            disk_bytes: (program.disk as u64).saturating_mul(8),
            seconds: (program.seconds + STEPS_TO_START * SECONDS_PER_STEP)
                * runs.div_ceil(lanes) as f64,
            runs,
            lanes,
            conditioned: Vec::new(),
        }
    }

    /// Roughly the entries that the budget leaves for the arena.
    pub(super) fn spare_entries(&self, threads: usize) -> f64 {
        let scratch = self.scratch_bytes(threads)
            + (4 * self.problem.graph.cards.len() * (threads + 1) + 1024 * threads) as f64;
        ((self.cx.budget.bytes() as f64 - self.answer_bytes() - scratch) / 8.0
            - self.problem.values)
            .max(1.0)
    }

    /// Bytes of results that lie outside the workspace.
    pub fn answer_bytes(&self) -> f64 {
        self.problem
            .answer_bytes(self.cx.network.model.cards().len())
    }

    /// Bytes that a query allocates whatever its program: its key, its evidence, its threads.
    fn scratch_bytes(&self, threads: usize) -> f64 {
        let asked = self.key.targets().map_or(0, <[Var]>::len);
        let query =
            256 + 64 * self.key.observed.len() + 4 * asked + self.cx.network.model.cards().len();
        let pool = (threads > 1).then(|| POOL_BYTES * self.cx.workers.threads());
        let saving = usize::from(self.cx.options.checkpoint.is_some()) * SAVER_BYTES;
        (query + pool.unwrap_or(0) + saving) as f64
    }
}
