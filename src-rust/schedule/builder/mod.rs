//! Turns steps on named variables into instructions on addresses and strides.

mod blocks;
mod forks;
mod loops;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{
    Side,
    heap::{Heap, Placed},
};
use crate::{
    base::{Jagged, Threshold, Var},
    program::{
        Axis, BlockId, Contraction, Instruction, Op, Operand, Program, Space, Span, Step, Term,
        Write,
        kernel::{Chooser, parts},
        timing::*,
    },
};

/// The spare room of such a program is a few kilobytes at most.
const SHORT_PROGRAM: usize = 256;
/// Above this many multiply-adds, a result is summed by the kernels before it is emitted.
const DIRECT_EMIT: Threshold = Threshold::new(64.0, 1.0);
/// A step that is split among n threads runs n to this power times faster: they share one memory.
const SPLIT_GAIN: f64 = 0.7;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    Free,
    Fixed,
    /// Fixed, at a state of its own in each row.
    PerRow,
}

#[derive(Clone, Copy)]
struct Placement {
    at: Placed,
    /// How many loops were open when the block was made.
    depth: u32,
}

struct OpenLoop {
    /// `None` where all its variables were fixed already.
    index: Option<usize>,
    executions_outside: f64,
    operations_before: f64,
}

/// The parallel loop that is open.
#[derive(Default)]
struct Lanes {
    depth: usize,
    speedup: f64,
    heap: Heap,
    first_block: usize,
    /// Blocks with a copy for each lane, and where each goes when the loop ends.
    partials: Vec<(BlockId, BlockId, Op)>,
}

/// Each block must be written by one step. The builder works out from the loops around that step
/// whether it fills, slices or accumulates.
#[derive(Default)]
pub struct Builder {
    program: Program,
    /// Block sizes are rounded up to this, which keeps vectors aligned.
    granule: usize,
    /// Whether instructions are only counted. The program then has its figures, and cannot run.
    pub is_sketch: bool,
    instructions: usize,
    /// In a sketch: the freed blocks, by their number of axes.
    spare: FxHashMap<usize, Vec<BlockId>>,
    bindings: Vec<Binding>,
    /// For each block: its variables, innermost first.
    layouts: Jagged<Var>,
    placements: Vec<Placement>,
    chooser: Chooser,
    heap: Heap,
    free_slots: Vec<u32>,
    open: Vec<OpenLoop>,
    lanes: Option<Lanes>,
    fork: Option<forks::OpenFork>,
    /// For each loop that has lanes: where their region lies.
    regions: Vec<(usize, Placed)>,
    /// How often the next instruction will run.
    executions: f64,
    /// Scratch for `contraction`: each variable's place in `spanned`, plus 1. Between calls
    /// the marks and the strides are 0.
    marks: Vec<u32>,
    spanned: Vec<(Var, Axis)>,
}

impl Builder {
    /// The constant 1, for steps with one operand.
    pub const ONE: BlockId = 0;

    /// `cards` ends with the row axis, which has one state where there are no rows.
    pub fn new(cards: &[u32], threads: usize, granule: usize, blocks: usize) -> Self {
        let cards: Vec<u32> = cards.iter().copied().chain([threads as u32]).collect();
        let mut builder = Self {
            granule,
            bindings: vec![Binding::Free; cards.len()],
            marks: vec![0; cards.len()],
            spanned: vec![Default::default(); cards.len()],
            layouts: Jagged::with_capacity(blocks, 3 * blocks),
            placements: Vec::with_capacity(blocks),
            program: Program {
                instructions: Vec::with_capacity(blocks),
                blocks: Vec::with_capacity(blocks),
                axes: Vec::with_capacity(3 * blocks),
                cards,
                lanes: 1,
                threads,
                ..Program::default()
            },
            executions: 1.0,
            ..Self::default()
        };
        builder.ones(&[]);
        builder
    }

    pub fn bind(&mut self, variable: Var, binding: Binding) {
        self.bindings[variable as usize] = binding;
    }

    pub fn is_free(&self, variable: Var) -> bool {
        self.bindings[variable as usize] == Binding::Free
    }

    pub fn row(&self) -> Var {
        self.program.row_variable() as Var
    }

    pub fn rows(&self) -> usize {
        self.program.rows()
    }

    pub fn instructions(&self) -> usize {
        self.instructions
    }

    /// The entries of the arena so far.
    pub fn peak(&self) -> usize {
        self.heap.peak
    }

    /// `result = Σ left × right`, over the free variables that `result` lacks. Returns the
    /// instruction's position.
    pub fn step(&mut self, left: BlockId, right: BlockId, mut result: BlockId, op: Op) -> usize {
        if let Some(lanes) = &self.lanes
            && self.program.blocks[result as usize].space == Space::Arena
            && !self.is_partial(result)
            && !self.is_sliced_by(result, &self.open[lanes.depth])
        {
            result = self.partial(result, op);
        }
        let since = &self.open[self.placements[result as usize].depth as usize..];
        let mut write = Write::Whole;
        if let Some(outermost) = since.iter().find_map(|open| open.index) {
            let sliced = since.iter().all(|open| self.is_sliced_by(result, open));
            write = if sliced && !self.is_partial(result) {
                Write::Slice
            } else {
                Write::Accumulate
            };
            self.program.loops[outermost].results.push((result, write));
        }
        let mut contraction = self.contraction([left, right, result], true);
        let work = work(self.program.axes_of(&contraction));
        let choice = self
            .chooser
            .choose(&mut self.program.axes, contraction.axes.0 as usize);
        contraction.axes.1 = self.program.axes.len() as u32;
        if choice.swapped {
            contraction.operands.swap(0, 1);
        }
        let innermost = self.open.last().and_then(|open| open.index);
        let seconds = match parts(work as usize, self.program.threads) {
            parts @ 2.. if !self.is_on_one_lane() => {
                choice.seconds / (parts as f64).powf(SPLIT_GAIN)
            }
            _ => choice.seconds,
        };
        let step = Step {
            contraction,
            kernel: choice.kernel,
            op,
            write,
            within: innermost.map(|index| index as u32),
        };
        self.push(Instruction::Step(step), work, seconds);
        self.instructions() - 1
    }

    /// Adds `Σ left × right` to a part of the output.
    pub fn emit(&mut self, left: BlockId, right: BlockId, output: BlockId, op: Op) {
        if self.lanes.is_some() {
            let partial = self.partial(output, op);
            self.step(left, right, partial, op);
            return;
        }
        let per_row = self.is_scattered(output);
        let undo = (self.program.axes.len(), self.program.terms.len());
        let contraction = match per_row {
            true => self.by_row([left, right, output], true),
            false => self.contraction([left, right, output], true),
        };
        let axes = self.program.axes_of(&contraction);
        let visits = work(axes) * if per_row { self.rows() as f64 } else { 1.0 };
        if visits > DIRECT_EMIT.get()
            && axes.iter().any(|axis| axis.strides[2] == 0)
            && !self.is_partial(left)
        {
            self.program.axes.truncate(undo.0);
            self.program.terms.truncate(undo.1);
            let staged = self.stage(output, Side::High);
            self.step(left, right, staged, op);
            self.emit(staged, Self::ONE, output, op);
            return self.free(staged);
        }
        let instruction = Instruction::Emit {
            contraction,
            op,
            per_row,
        };
        self.push(instruction, visits, visits * SECONDS_PER_VISIT);
    }

    pub fn gather(&mut self, input: BlockId, result: BlockId) {
        let contraction = self.by_row([input, Self::ONE, result], true);
        self.fill(Instruction::Gather(contraction), result, SECONDS_PER_VISIT);
    }

    pub fn indicator(&mut self, variable: Var, result: BlockId) {
        self.program.has_row_states = true;
        let indicator = Instruction::Indicator(variable, result);
        self.fill(indicator, result, SECONDS_PER_OPERATION);
    }

    pub fn total(&mut self, weight: BlockId, inverse: Option<BlockId>) {
        let total = Instruction::Total { weight, inverse };
        self.fill(total, weight, 4.0 * SECONDS_PER_VISIT);
    }

    /// Fixes the free variables of both operands for the rest of the program.
    pub fn choose(&mut self, left: BlockId, right: BlockId, op: Op) {
        let contraction = self.by_row([left, right, Self::ONE], false);
        let axes = &mut self.program.axes[contraction.axes.range()];
        for (axis, &(variable, _)) in axes.iter_mut().zip(&self.spanned) {
            axis.strides[2] = variable as usize;
            self.bindings[variable as usize] = Binding::PerRow;
        }
        if !axes.is_empty() {
            let (points, rows) = (work(axes), self.rows());
            let visits = points
                * match op {
                    Op::Sum => scans(rows, points, self.slices(&contraction)),
                    Op::Max => rows as f64,
                };
            let seconds = (visits + 8.0 * self.rows() as f64) * SECONDS_PER_VISIT;
            self.push(Instruction::Choose(contraction, op), visits, seconds);
        }
    }

    /// The most pairs of slices that rows can select in a contraction's operands.
    fn slices(&self, contraction: &Contraction) -> f64 {
        let [left, right, _] = contraction
            .operands
            .map(|operand| &self.program.terms[operand.terms.range()]);
        let is_new = |term: &&Term| left.iter().all(|other| other.variable != term.variable);
        let varying = left
            .iter()
            .chain(right.iter().filter(is_new))
            .filter(|term| term.per_row);
        varying
            .map(|term| f64::from(self.program.cards[term.variable as usize]))
            .product()
    }

    /// Moves a block to the spill file, and returns where it lies there.
    pub fn store(&mut self, block: BlockId) -> usize {
        let offset = self.program.disk;
        // One more entry holds the scale.
        self.program.disk = offset.saturating_add(self.len(block).saturating_add(1));
        let store = Instruction::Store(block, offset);
        self.fill(store, block, SECONDS_PER_DISK_ENTRY);
        self.free(block);
        offset
    }

    pub fn fetch(&mut self, stored: BlockId, offset: usize) -> BlockId {
        let block = self.allocate(&self.variables(stored), Side::Low, false);
        let fetch = Instruction::Fetch(block, offset);
        self.fill(fetch, block, SECONDS_PER_DISK_ENTRY);
        block
    }

    pub fn finish(mut self) -> Program {
        self.resolve(0, Space::Arena, None);
        for &(index, at) in &self.regions {
            self.program.loops[index].region.0 = self.heap.address(at);
        }
        // An engine keeps many programs, but a short one is not worth the time.
        if self.instructions > SHORT_PROGRAM {
            self.program.instructions.shrink_to_fit();
            self.program.blocks.shrink_to_fit();
            self.program.axes.shrink_to_fit();
            self.program.terms.shrink_to_fit();
        }
        self.program.arena = self.heap.peak;
        self.program.seconds += arena_seconds(self.heap.peak as f64);
        self.program
    }

    fn push(&mut self, instruction: Instruction, operations: f64, seconds: f64) {
        let speedup = self.lanes.as_ref().map_or(1.0, |lanes| lanes.speedup);
        self.program.operations += operations * self.executions;
        self.program.seconds += (seconds + SECONDS_PER_STEP) * self.executions / speedup;
        self.instructions += 1;
        if self.is_sketch {
            self.program.axes.clear();
            self.program.terms.clear();
        } else {
            self.program.instructions.push(instruction);
        }
    }

    /// An instruction that passes once over `block`.
    fn fill(&mut self, instruction: Instruction, block: BlockId, seconds_per_entry: f64) {
        self.push(instruction, 0.0, self.len(block) as f64 * seconds_per_entry);
    }

    /// Whether each row goes to a different slice of an output.
    fn is_scattered(&self, output: BlockId) -> bool {
        let layout = &self.layouts[output as usize];
        layout
            .iter()
            .any(|&v| self.bindings[v as usize] == Binding::PerRow)
    }

    /// The axes of a block that holds what is on its way to `target`.
    fn staging_layout(&self, target: BlockId) -> SmallVec<[Var; 32]> {
        let mut layout = self.variables(target);
        if self.is_scattered(target) && !layout.contains(&self.row()) {
            layout.insert(0, self.row());
        }
        layout
    }

    /// A contraction with the row axis fixed, for instructions that take one row at a time.
    fn by_row(&mut self, blocks: [BlockId; 3], merge: bool) -> Contraction {
        self.program.has_row_states = true;
        self.bind(self.row(), Binding::PerRow);
        let contraction = self.contraction(blocks, merge);
        self.bind(self.row(), Binding::Free);
        contraction
    }

    /// With `merge`, variables that are adjacent in all three blocks make one axis.
    fn contraction(&mut self, blocks: [BlockId; 3], merge: bool) -> Contraction {
        let (terms, axes) = (&mut self.program.terms, &mut self.program.axes);
        // One length for all lets the compiler check one bound.
        let (cards, count) = (&self.program.cards[..], self.program.cards.len());
        let (bindings, marks) = (&self.bindings[..count], &mut self.marks[..count]);
        let (spanned, mut met) = (&mut self.spanned[..], 0);
        let [left, right, result] = blocks;
        let block = |id: BlockId| &self.program.blocks[id as usize];
        let mut operands = [Operand::default(); 3];
        // The result orders the kept axes, and the larger operand the eliminated ones.
        let larger = usize::from(block(right).len > block(left).len);
        for (at, id) in [
            (2, result),
            (larger, blocks[larger]),
            (1 - larger, blocks[1 - larger]),
        ] {
            let first_term = terms.len() as u32;
            // A block of ones has a single entry, whatever its variables.
            let mut next = usize::from(block(id).space != Space::One);
            for &variable in &self.layouts[id as usize] {
                let (v, stride) = (variable as usize, next);
                let len = cards[v] as usize;
                next = next.saturating_mul(len);
                if bindings[v] != Binding::Free {
                    let per_row = bindings[v] == Binding::PerRow;
                    terms.push(Term {
                        variable,
                        per_row,
                        stride,
                    });
                    continue;
                }
                // Whether a variable is new cannot be guessed, so this does not branch on it.
                let is_new = marks[v] == 0;
                met += u32::from(is_new);
                marks[v] |= met * u32::from(is_new);
                let place = &mut spanned[marks[v] as usize - 1];
                (place.0, place.1.len, place.1.strides[at]) = (variable, len, stride);
            }
            operands[at] = Operand {
                block: id,
                terms: Span(first_term, terms.len() as u32),
            };
        }
        let first = axes.len();
        for (variable, place) in &mut spanned[..met as usize] {
            marks[*variable as usize] = 0;
            let axis = *place;
            place.strides = [0; 3];
            let follows = |last: &Axis| {
                (0..3).all(|at| last.strides[at].saturating_mul(last.len) == axis.strides[at])
            };
            match axes[first..].last_mut() {
                Some(last) if merge && follows(last) => {
                    last.len = last.len.saturating_mul(axis.len)
                }
                _ => axes.push(axis),
            }
        }
        Contraction {
            operands,
            axes: Span(first as u32, axes.len() as u32),
        }
    }
}

fn work(axes: &[Axis]) -> f64 {
    axes.iter().map(|axis| axis.len as f64).product()
}
