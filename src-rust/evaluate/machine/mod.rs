//! Runs the instructions: steps, loops, and the lanes of parallel loops.

mod choose;
mod disk;
mod forks;
mod guarded;
mod lanes;
mod rowwise;

use std::{
    marker::PhantomData,
    sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed},
};

use super::{
    Cursor, Halt, Job, Outcome, Workspace, flags, in_range,
    kernel::{self, Call},
    number::Number,
    proof::Proof,
    scale::{EMPTY, bounded, settle},
};
use crate::{
    base::{Result, Threshold, try_filled},
    program::{
        BlockId, Instruction, Loop, Operand, Program, Space, Step, Write,
        kernel::{parts, points},
    },
    query::MISSING,
    runtime::{Control, Progress, Stage},
};

/// Multiply-adds between two looks at the flags and the control; each instruction counts as some.
const CHECK_EVERY: Threshold = Threshold::new(1_048_576.0, 256.0);
const INSTRUCTION_WORK: usize = 256;

/// One thread's place in the program.
struct Lane {
    states: Vec<u32>,
    /// Inside a parallel loop or a fork: the lane's number, and where its part of the arena starts.
    number: Option<usize>,
    region: usize,
    /// Whether other lanes write slices of the same results.
    is_dealt: bool,
    meter: WorkSinceCheck,
    random: fastrand::Rng,
}

#[derive(Default)]
struct WorkSinceCheck {
    operations: usize,
    instructions: usize,
}

/// Its methods take only instructions of the verified program, at their own positions.
pub struct Machine<'a, 'job, N> {
    job: &'a Job<'job>,
    program: &'a Program,
    arena: *mut u64,
    output: *mut f64,
    row_states: *mut u32,
    log_weights: *mut f64,
    /// Each lane has a set of slots. The first set also serves the shared blocks.
    scales: Vec<AtomicI64>,
    done: AtomicU64,
    /// Set by a thread that has left the range, so that the others do not finish their shares.
    is_out_of_range: AtomicBool,
    /// Only a guarded run has one. Its scales are packed gauges.
    proof: Option<&'a Proof>,
    number: PhantomData<N>,
}

// SAFETY: the verifier lets lanes write only their own blocks and their own slices of shared ones,
// and keeps every instruction that touches the results outside parallel loops. Strands that may
// run at once share no entry and no scale.
unsafe impl<N> Sync for Machine<'_, '_, N> {}

static ONE: f64 = 1.0;

impl<'a, 'job, N: Number> Machine<'a, 'job, N> {
    /// # Safety
    /// The job must have checked itself, the workspace and the cursor. If it has a saver, the whole
    /// arena must be initialised.
    pub(super) unsafe fn run(
        job: &'a Job<'job>,
        workspace: &mut Workspace,
        resumed: Option<Cursor>,
    ) -> Outcome {
        // SAFETY: the caller's promise.
        unsafe { Self::run_with(job, workspace, resumed, None) }
    }

    /// # Safety
    /// As for [`Self::run`].
    pub(super) unsafe fn run_with(
        job: &'a Job<'job>,
        workspace: &mut Workspace,
        resumed: Option<Cursor>,
        proof: Option<&'a Proof>,
    ) -> Outcome {
        let program = job.program;
        let cursor = resumed.map_or_else(|| Self::start(job, workspace), Ok)?;
        let machine = Self {
            job,
            program,
            arena: workspace.arena.base().cast(),
            output: workspace.output.as_mut_ptr(),
            row_states: workspace.row_states.as_mut_ptr(),
            log_weights: workspace.log_weights.as_mut_ptr(),
            scales: cursor.scales.into_iter().map(AtomicI64::new).collect(),
            done: cursor.done.into(),
            is_out_of_range: false.into(),
            proof,
            number: PhantomData,
        };
        let mut lane = Lane {
            states: cursor.states,
            number: None,
            region: 0,
            is_dealt: false,
            meter: WorkSinceCheck::default(),
            random: fastrand::Rng::with_seed(cursor.random),
        };
        flags::clear();
        let mut position = cursor.position;
        if let Some(&Instruction::Begin(index)) = program.instructions.get(position)
            && cursor.next_case > 0
        {
            position = machine.deal(&mut lane, &program.loops[index as usize], cursor.next_case)?;
        }
        // A checkpoint has one position, so its run takes the strands one after another.
        let forks = program.forks.iter().filter(|_| job.checkpoint.is_none());
        let mut forks = forks.peekable();
        while position < program.instructions.len() {
            if let Some(fork) = forks.next_if(|fork| fork.span().start == position) {
                position = machine.fork(&lane, fork)?;
                continue;
            }
            machine.save_if_due(&lane, position, 0)?;
            position = machine.execute(&mut lane, position)?;
        }
        in_range()
    }

    fn start(job: &Job, workspace: &mut Workspace) -> Result<Cursor> {
        let program = job.program;
        for count in job.counts.unwrap_or_default() {
            count.store(0, Relaxed);
        }
        let mut states = vec![0; program.cards.len()];
        for &(variable, state) in job.states {
            states[variable as usize] = state;
        }
        workspace.output.fill(if program.emits_logs {
            f64::NEG_INFINITY
        } else {
            0.0
        });
        if program.has_row_states {
            let (rows, lines) = (program.rows(), &mut workspace.row_states);
            for (cells, &state) in lines.chunks_mut(rows).zip(&states) {
                cells.fill(state);
            }
            // A variable with one state has it in every row, and nothing chooses it.
            let varies = |variable: u32| program.cards[variable as usize] > 1;
            for &(variable, cells) in job.columns.iter().filter(|column| varies(column.0)) {
                let column = &mut lines[variable as usize * rows..][..rows];
                column[..cells.len()].copy_from_slice(cells);
                // No choice fills an empty cell in the padding, so it must have none.
                let padding = cells.first().filter(|&&cell| cell != MISSING);
                column[cells.len()..].fill(*padding.unwrap_or(&0));
            }
            let numbers = &mut lines[program.row_variable() * rows..];
            for (cell, row) in numbers.iter_mut().zip(0..) {
                *cell = row;
            }
        }
        let scales = try_filled(program.slots.saturating_mul(program.lanes), EMPTY)?;
        Ok(Cursor {
            wide: N::IS_WIDE,
            position: 0,
            next_case: 0,
            states,
            scales,
            random: job.seed,
            done: 0,
        })
    }

    /// Runs one instruction, and returns the position of the next.
    fn execute(&self, lane: &mut Lane, position: usize) -> Outcome<usize> {
        if let Some(counts) = self.job.counts {
            counts[position].fetch_add(1, Relaxed);
        }
        let mut next = position + 1;
        match self.program.instructions[position] {
            Instruction::Step(ref step) => {
                if !self.step(lane, step)?
                    && let Some(looped) = step.within.map(|at| &self.program.loops[at as usize])
                    && looped.skips_zero_cases()
                {
                    next = looped.span.1 as usize;
                }
            }
            Instruction::Begin(index) => {
                let looped = &self.program.loops[index as usize];
                for &variable in &looped.variables {
                    lane.states[variable as usize] = 0;
                }
                for &(block, write) in &looped.results {
                    self.scale(lane, block).store(EMPTY, Relaxed);
                    if write == Write::Accumulate || N::IS_GUARDED {
                        self.zero(lane, block);
                    }
                }
                if looped.lanes > 1 {
                    return self.deal(lane, looped, 0);
                }
            }
            Instruction::End(index) => {
                let looped = &self.program.loops[index as usize];
                for &variable in looped.variables.iter().rev() {
                    let state = &mut lane.states[variable as usize];
                    *state += 1;
                    if *state < self.program.cards[variable as usize] {
                        return Ok(looped.span.0 as usize + 1);
                    }
                    *state = 0;
                }
                self.close(lane, looped);
            }
            Instruction::Gather(ref contraction) => self.gather(lane, contraction),
            Instruction::Indicator(variable, block) => self.indicator(lane, variable, block),
            Instruction::Total { weight, inverse } => {
                if !self.total(lane, weight, inverse) {
                    return Ok(self.program.instructions.len());
                }
            }
            Instruction::Emit {
                ref contraction,
                op,
                per_row,
            } => self.emit(lane, contraction, op, per_row)?,
            Instruction::Choose(ref contraction, op) => self.choose(lane, contraction, op)?,
            Instruction::Store(block, offset) => self.transfer(lane, block, offset, true)?,
            Instruction::Fetch(block, offset) => self.transfer(lane, block, offset, false)?,
        }
        lane.meter.instructions += 1;
        self.tick(&mut lane.meter, 0)?;
        Ok(next)
    }

    #[inline]
    fn tick(&self, meter: &mut WorkSinceCheck, operations: usize) -> Outcome {
        meter.operations += operations;
        if meter.operations + meter.instructions * INSTRUCTION_WORK < CHECK_EVERY.count() {
            return Ok(());
        }
        self.check_in(std::mem::take(meter).operations as u64)
    }

    /// Looks at the flags, reports progress, and fails if the call is to stop.
    fn check_in(&self, operations: u64) -> Outcome {
        in_range()?;
        if self.is_out_of_range.load(Relaxed) {
            return Err(Halt::OutOfRange);
        }
        let done = self.done.fetch_add(operations, Relaxed) as f64 + operations as f64;
        let (turn, turns) = self.job.turn;
        let fraction = (turn as f64 + (done / self.program.operations).min(1.0)) / turns as f64;
        self.job.control.report(Progress {
            stage: Stage::Running,
            fraction: Some(fraction),
            best: None,
            gap: None,
        });
        self.job.control.check()?;
        // The poll may have run the caller's own arithmetic.
        flags::clear();
        Ok(())
    }

    #[inline]
    fn entries(&self, lane: &Lane, block: BlockId) -> *mut u64 {
        let found = &self.program.blocks[block as usize];
        match found.space {
            Space::One => (&raw const ONE).cast_mut().cast(),
            // Sliced again, since the caller's function could answer differently this time.
            Space::Input => (self.job.inputs)(found.offset)[..found.len].as_ptr() as *mut u64,
            Space::Arena => self.arena.wrapping_add(found.offset),
            Space::Lane => self.arena.wrapping_add(lane.region + found.offset),
            Space::Output => self.output.wrapping_add(found.offset).cast(),
        }
    }

    fn len(&self, block: BlockId) -> usize {
        self.program.blocks[block as usize].len
    }

    /// Whether a block is the caller's: float64, with no scale.
    fn is_plain(&self, block: BlockId) -> bool {
        let space = self.program.blocks[block as usize].space;
        matches!(space, Space::One | Space::Input)
    }

    fn scale(&self, lane: &Lane, block: BlockId) -> &AtomicI64 {
        let found = &self.program.blocks[block as usize];
        let set = lane.number.filter(|_| found.space == Space::Lane);
        &self.scales[set.unwrap_or(0) * self.program.slots + found.slot as usize]
    }

    fn is_shared(&self, lane: &Lane, block: BlockId) -> bool {
        lane.is_dealt && self.program.blocks[block as usize].space == Space::Arena
    }

    /// The scale of the product of two blocks; `None` if either holds only zeros.
    #[inline]
    fn product_scale(&self, lane: &Lane, blocks: [BlockId; 2]) -> Option<i64> {
        let [left, right] = blocks.map(|block| self.scale_of(lane, block));
        Some(bounded(left? + right?))
    }

    /// `None` if the block holds only zeros.
    #[inline]
    fn scale_of(&self, lane: &Lane, block: BlockId) -> Option<i64> {
        if self.is_plain(block) {
            return Some(0);
        }
        if N::IS_GUARDED {
            let gauge = self.gauge(lane, block);
            return gauge.level().map(|_| gauge.scale);
        }
        Some(self.scale(lane, block).load(Relaxed)).filter(|&scale| scale != EMPTY)
    }

    /// Records the scale of a block that has just been written in full.
    fn finish(&self, lane: &Lane, block: BlockId, scale: i64) {
        if N::IS_GUARDED {
            self.measure(lane, block, scale, Number::ZERO);
            return;
        }
        let (start, len) = (self.entries(lane, block), self.len(block));
        let scale = match scale {
            EMPTY => EMPTY,
            // SAFETY: the block is written, and no other lane uses it yet.
            _ => settle::<N>(unsafe { std::slice::from_raw_parts_mut(start, len) }, scale),
        };
        self.scale(lane, block).store(scale, Relaxed);
    }

    fn zero(&self, lane: &Lane, block: BlockId) {
        // SAFETY: the block lies in the arena, and no other lane uses this part of it yet.
        let clear = |first: *mut u64, len| unsafe { first.write_bytes(0, len) };
        self.pass_over(lane, block, clear, |(), ()| ());
    }

    /// Has threads share a block. Each is given its first entry, and their number.
    #[inline]
    fn pass_over<T: Send>(
        &self,
        lane: &Lane,
        block: BlockId,
        pass: impl Fn(*mut u64, usize) -> T + Sync,
        join: impl Fn(T, T) -> T,
    ) -> T {
        let len = self.len(block);
        let parts = self.parts(lane, len);
        if parts == 1 {
            return pass(self.entries(lane, block), len);
        }
        let results = self.job.workers.lanes(parts, &Control::default(), |part| {
            let (start, end) = (len * part / parts, len * (part + 1) / parts);
            pass(self.entries(lane, block).wrapping_add(start), end - start)
        });
        results.into_iter().reduce(join).expect("there are parts")
    }

    /// How many threads share so much work.
    fn parts(&self, lane: &Lane, work: usize) -> usize {
        match lane.number {
            Some(_) => 1,
            None => parts(work, self.program.threads),
        }
    }

    /// Where an operand starts. `by_row` leaves out the terms that differ from row to row.
    #[inline(always)]
    fn slice(&self, lane: &Lane, operand: Operand, by_row: bool) -> *mut u64 {
        let terms = self.program.terms[operand.terms.range()].iter();
        let fixed = terms.filter(|term| !(by_row && term.per_row));
        let offset = fixed.map(|term| lane.states[term.variable as usize] as usize * term.stride);
        self.entries(lane, operand.block).wrapping_add(offset.sum())
    }

    /// False if the result is a whole block of zeros.
    fn step(&self, lane: &mut Lane, step: &Step) -> Outcome<bool> {
        if N::IS_GUARDED {
            return self.guarded_step(lane, step);
        }
        let ([left, right, result], write) = (step.contraction.operands, step.write);
        let scale = self.product_scale(lane, [left.block, right.block]);
        let power = match (scale, write) {
            (None, Write::Whole) => {
                self.zero(lane, result.block);
                self.finish(lane, result.block, EMPTY);
                return Ok(false);
            }
            (None, Write::Accumulate) => return Ok(true),
            (None, Write::Slice) | (_, Write::Whole) => 0,
            // The first case to arrive sets the scale. Powers of two are exact, so it does not
            // matter which lane that is.
            (Some(scale), _) => {
                let shared = self.scale(lane, result.block);
                let held = shared.compare_exchange(EMPTY, scale, Relaxed, Relaxed);
                held.err().map_or(0, |held| scale - held)
            }
        };
        self.share(lane, step, power, |call, meter| self.contract(call, meter))?;
        if let (Some(scale), Write::Whole) = (scale, write) {
            self.finish(lane, result.block, scale);
            return Ok(self.scale(lane, result.block).load(Relaxed) != EMPTY);
        }
        Ok(true)
    }

    /// Has one thread, or several, `contract` their parts of a step.
    #[inline(always)]
    fn share(
        &self,
        lane: &mut Lane,
        step: &Step,
        power: i64,
        contract: impl Fn(&Call, &mut WorkSinceCheck) -> Outcome + Sync,
    ) -> Outcome {
        let [left, right, result] = step.contraction.operands;
        let call = &Call {
            axes: self.program.axes_of(&step.contraction),
            kernel: step.kernel,
            left: self.slice(lane, left, false),
            right: self.slice(lane, right, false),
            result: self.slice(lane, result, false),
            plain: [left.block, right.block].map(|block| N::IS_WIDE && self.is_plain(block)),
            power,
            op: step.op,
            accumulate: step.write == Write::Accumulate,
            part: (0, 1),
        };
        match self.parts(lane, points(call.axes)) {
            1 => contract(call, &mut lane.meter),
            parts => self.on_threads(parts, |part, meter| {
                let part = (part, parts);
                contract(&Call { part, ..*call }, meter)
            }),
        }
    }

    fn contract(&self, call: &Call, meter: &mut WorkSinceCheck) -> Outcome {
        // SAFETY: the verifier has checked all that a `Call` requires.
        unsafe { kernel::contract::<N>(call, &mut |operations| self.tick(meter, operations)) }
    }

    fn close(&self, lane: &Lane, looped: &Loop) {
        for &(block, _) in &looped.results {
            match N::IS_GUARDED {
                true => self.close_tally(lane, block),
                false => self.finish(lane, block, self.scale(lane, block).load(Relaxed)),
            }
        }
    }
}
