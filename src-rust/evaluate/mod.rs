//! The one evaluator: runs a [`Verified`] program over one arena.
//!
//! The answer is exact to rounding. A run starts in float64 with a scale for each block. If the
//! processor flags any underflow or overflow, it starts again, and goes through the [`Tier`]s.
//! Results depend on the program, but never on the timing of threads. A job that does not
//! suit its program is refused before any instruction runs.

mod arena;
mod arithmetic;
mod checks;
mod flags;
mod gauge;
mod kernel;
mod machine;
mod number;
mod prepared;
mod proof;
mod saver;
mod scale;
#[cfg(test)]
pub mod tests;

use std::{fs::File, sync::atomic::AtomicU64};

pub use arithmetic::{Arithmetic, Entries};
pub use flags::Environment;
pub use kernel::{FARTHEST_PACE, MinPlus, SumProduct, View, contract_slices, pace, vectorised};
use machine::Machine;
use number::{Guarded, Wide};
pub use prepared::{Along, Prepared};
use proof::Proof;
pub use saver::{Cursor, SAVER_BYTES, Saver};

use crate::{
    base::{Error, Result, Threshold, Var, try_filled},
    program::{BlockId, Program, Verified, timing::arena_seconds},
    runtime::{Control, Workers},
};

/// A program that takes more seconds than this for each multiply-add has only small steps. Guarding
/// those costs more than the wide type does.
const GUARDED_PACE: Threshold = Threshold::new(1.5e-9, 1.0);

/// A program with the numbers and the evidence that it runs on.
pub struct Job<'a> {
    pub program: &'a Verified,
    /// The table behind each `Space::Input` block, or an empty one for an unknown index.
    pub inputs: &'a (dyn Fn(usize) -> &'a [f64] + Sync),
    /// The states of the variables that are fixed from the start.
    pub states: &'a [(Var, u32)],
    /// The cells of this run's rows. Rows from `rows` on are padding, and report nothing.
    pub columns: &'a [(Var, &'a [u32])],
    pub rows: usize,
    /// What each row's results are multiplied by. A row that has none here gets 1.
    pub weights: &'a [f64],
    pub seed: u64,
    pub spill: Option<&'a Spill>,
    pub checkpoint: Option<&'a dyn Saver>,
    /// For each instruction: how often it has run.
    pub counts: Option<&'a [AtomicU64]>,
    /// This run's place among the query's runs, and their number, for progress.
    pub turn: (usize, usize),
    pub workers: &'a Workers,
    pub control: &'a Control<'a>,
}

/// The ways to run a program, in the order in which they are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Tier {
    /// Float64, and nothing left its range.
    Plain,
    /// A guarded run, whose losses are too small to show.
    Bounded,
    /// Two guarded runs, from below and from above, which agree.
    Bracketed,
    /// A wider type of the same size, which has no vector kernels.
    Wide,
}

/// Why a run ended early.
enum Halt {
    OutOfRange,
    /// A lane cannot go on until a block that it shares has room for a case of 2 to this power.
    Waits(BlockId, i64),
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<Halt> for Error {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Failed(error) => error,
            Halt::OutOfRange | Halt::Waits(..) => Self::Range(
                "the exact answer is out of range: a result is too large for float64, or the \
                 entries of one table lie more than 10^300000 apart"
                    .into(),
            ),
        }
    }
}

fn in_range() -> Outcome {
    if flags::out_of_range() {
        Err(Halt::OutOfRange)
    } else {
        Ok(())
    }
}

type Outcome<T = ()> = std::result::Result<T, Halt>;

/// A file with no name, so that it goes away even if the process is killed.
pub struct Spill {
    pub file: File,
    pub directory: std::path::PathBuf,
}

impl Spill {
    pub fn create(directory: &std::path::Path) -> Result<Self> {
        let file = tempfile::tempfile_in(directory).map_err(Error::io(directory))?;
        Ok(Self {
            file,
            directory: directory.into(),
        })
    }
}

/// A run's memory and, afterwards, its results. One workspace serves many runs of a program.
pub struct Workspace {
    arena: arena::Arena,
    pub output: Vec<f64>,
    /// `[variable][row]`, if the program has row states.
    pub row_states: Vec<u32>,
    /// The log of the root's weight in each row.
    pub log_weights: Vec<f64>,
}

impl Workspace {
    pub fn new(program: &Verified) -> Result<Self> {
        Ok(Self {
            arena: arena::Arena::new(program.arena)?,
            output: try_filled(program.output, 0.0)?,
            row_states: try_filled(row_states(program), 0)?,
            log_weights: try_filled(program.rows(), 0.0)?,
        })
    }

    /// The bytes of the arena and the results.
    pub fn table_bytes(program: &Program) -> f64 {
        8.0 * (program.arena as f64 + program.output as f64 + program.rows() as f64)
            + 4.0 * row_states(program) as f64
    }

    /// The bytes that a run allocates besides: states, scales and messages.
    pub fn scratch_bytes(program: &Program) -> f64 {
        let lane = 4 * program.cards.len() + 8 * program.slots;
        let per_thread = if program.threads > 1 { 1024 } else { 64 };
        let forks = program
            .forks
            .iter()
            .map(|fork| fork.scratch_bytes(program.cards.len()));
        ((program.lanes + usize::from(program.lanes > 1)) * lane
            + forks.max().unwrap_or(0)
            + per_thread * program.threads) as f64
    }
}

fn row_states(program: &Program) -> usize {
    if program.has_row_states {
        program.lane_variable().saturating_mul(program.rows())
    } else {
        0
    }
}

impl<'a> Job<'a> {
    /// One run with no evidence, rows, disk or counting.
    pub fn new(
        program: &'a Verified,
        inputs: &'a (dyn Fn(usize) -> &'a [f64] + Sync),
        workers: &'a Workers,
        control: &'a Control<'a>,
    ) -> Self {
        Self {
            program,
            inputs,
            states: &[],
            columns: &[],
            rows: program.rows(),
            weights: &[],
            seed: 0,
            spill: None,
            checkpoint: None,
            counts: None,
            turn: (0, 1),
            workers,
            control,
        }
    }

    /// Stops after the inward pass if every row has weight zero.
    pub fn run(&self, workspace: &mut Workspace) -> Result<()> {
        self.run_in_tiers(workspace).map(drop)
    }

    fn run_in_tiers(&self, workspace: &mut Workspace) -> Result<Tier> {
        self.check(workspace)?;
        let mut resumed = self.restore(workspace)?;
        let _environment = Environment::enter();
        let mut outcome = Err(Halt::OutOfRange);
        if flags::AVAILABLE && !resumed.as_ref().is_some_and(|cursor| cursor.wide) {
            // SAFETY: all is checked above, and `restore` initialises the arena for a saver.
            let run = unsafe { Machine::<f64>::run(self, workspace, resumed.take()) };
            outcome = run.map(|()| Tier::Plain);
            if matches!(outcome, Err(Halt::OutOfRange)) && self.suits_a_guard() {
                // SAFETY: as above.
                outcome = unsafe { self.run_guarded(workspace) };
            }
        }
        if let Err(Halt::OutOfRange) = outcome {
            let resumed = resumed.filter(|cursor| cursor.wide);
            // SAFETY: as above.
            let run = unsafe { Machine::<Wide>::run(self, workspace, resumed) };
            outcome = run.map(|()| Tier::Wide);
        }
        Ok(outcome?)
    }

    /// A checkpoint has no place for a proof.
    fn suits_a_guard(&self) -> bool {
        let program = self.program;
        let steps = program.seconds - arena_seconds(program.arena as f64);
        self.checkpoint.is_none() && steps <= GUARDED_PACE.get() * program.operations
    }

    /// # Safety
    /// The job must have checked itself and the workspace, and have no saver.
    #[inline(never)]
    unsafe fn run_guarded(&self, workspace: &mut Workspace) -> Outcome<Tier> {
        let mut run = |proof| {
            // SAFETY: the caller's promise.
            unsafe { Machine::<Guarded>::run_with(self, workspace, None, Some(proof))? };
            proof.close(&workspace.output, self.program.emits_logs);
            Ok::<_, Halt>(())
        };
        let (lower, upper) = (Proof::new(false), Proof::new(true));
        run(&lower)?;
        if lower.holds() {
            return Ok(Tier::Bounded);
        }
        run(&upper)?;
        match upper.holds() && upper.agrees_with(&lower) {
            true => Ok(Tier::Bracketed),
            false => Err(Halt::OutOfRange),
        }
    }
}
