//! The instructions that the evaluator runs.

use std::ops::Range;

use super::{
    Fork,
    kernel::{Access, Kernel},
};
use crate::base::Var;

/// An index into [`Program::blocks`].
pub type BlockId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// The constant 1.
    One,
    /// One of the caller's tables, read in place. The block's `offset` says which.
    Input,
    Arena,
    /// A lane's own part of the arena, inside a parallel loop.
    Lane,
    /// The query's result, in plain float64.
    Output,
}

#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub space: Space,
    /// Where the run keeps the block's power-of-two scale.
    pub slot: u32,
    pub offset: usize,
    pub len: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Span(pub u32, pub u32);

impl Span {
    pub fn range(self) -> Range<usize> {
        self.0 as usize..self.1 as usize
    }
}

/// A variable that evidence, a loop or a choice has fixed: its state selects a slice.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub variable: Var,
    pub per_row: bool,
    pub stride: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Operand {
    pub block: BlockId,
    pub terms: Span,
}

/// One or more adjacent variables, with their strides in the left, right and result operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Axis {
    pub len: usize,
    pub strides: [usize; 3],
}

/// `result = Σ left × right`, over the axes whose stride in the result is 0.
#[derive(Clone, Copy, Debug)]
pub struct Contraction {
    pub operands: [Operand; 3],
    pub axes: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Sum,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    Whole,
    /// Each case of the loops around the step fills its own slice.
    Slice,
    /// Several cases meet in the same entries.
    Accumulate,
}

#[derive(Clone, Debug, Default)]
pub struct Loop {
    /// Outermost first.
    pub variables: Vec<Var>,
    /// The blocks that the body writes and that outlive it.
    pub results: Vec<(BlockId, Write)>,
    /// The positions of the loop's `Begin` and `End`.
    pub span: Span,
    /// Above 1, the cases are dealt to this many lanes.
    pub lanes: usize,
    /// The start of the first lane's part of the arena, and the size of each.
    pub region: (usize, usize),
    pub operations_per_case: f64,
    /// Whether a block of zeros anywhere in the body makes the whole case zero.
    pub is_product: bool,
}

impl Loop {
    /// Whether a case ends at its first block of zeros, since the rest would only add zeros.
    pub fn skips_zero_cases(&self) -> bool {
        let mut writes = self.results.iter().map(|result| result.1);
        self.is_product
            && !self.results.is_empty()
            && writes.all(|write| write == Write::Accumulate)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub contraction: Contraction,
    pub kernel: Kernel,
    pub op: Op,
    pub write: Write,
    /// The innermost loop around the step, if a result of zeros may end that loop's case.
    pub within: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub enum Instruction {
    Step(Step),
    /// The index is into [`Program::loops`].
    Begin(u32),
    End(u32),
    /// Copies each row's slice of an input.
    Gather(Contraction),
    /// Fills a `[state][row]` block with 1 for the states that each row's cell allows.
    Indicator(Var, BlockId),
    /// Records each row's log weight, and writes the weight's reciprocal to `inverse`.
    Total {
        weight: BlockId,
        inverse: Option<BlockId>,
    },
    /// Adds to the output; under `Max`, keeps the largest log.
    Emit {
        contraction: Contraction,
        op: Op,
        per_row: bool,
    },
    /// Fixes the eliminated variables, in each row, at the best instantiation or at a random one. Each
    /// axis has its variable in place of the result's stride.
    Choose(Contraction, Op),
    /// Writes a block to, or reads it from, an entry offset in the spill file.
    Store(BlockId, usize),
    Fetch(BlockId, usize),
}

/// Plain data, which runs only once it is [`Verified`](super::Verified).
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub instructions: Vec<Instruction>,
    pub blocks: Vec<Block>,
    pub axes: Vec<Axis>,
    pub terms: Vec<Term>,
    pub loops: Vec<Loop>,
    /// In order, and outside all loops. They change no result, so a run may ignore them.
    pub forks: Vec<Fork>,
    /// The caller's variables, then the row axis, then the lane axis.
    pub cards: Vec<u32>,
    /// Entries.
    pub arena: usize,
    pub output: usize,
    pub disk: usize,
    pub slots: usize,
    /// The most lanes that any loop uses.
    pub lanes: usize,
    /// The threads that a large step outside parallel loops is split among.
    pub threads: usize,
    /// Whether the output holds logs, and so starts from -inf.
    pub emits_logs: bool,
    /// Whether instructions read or write a state for each variable and row.
    pub has_row_states: bool,
    /// Multiply-adds.
    pub operations: f64,
    pub seconds: f64,
}

impl Program {
    pub fn row_variable(&self) -> usize {
        self.cards.len() - 2
    }

    pub fn lane_variable(&self) -> usize {
        self.cards.len() - 1
    }

    #[inline]
    pub fn axes_of(&self, contraction: &Contraction) -> &[Axis] {
        &self.axes[contraction.axes.range()]
    }

    /// A name for the kind of each instruction, and for each way in which it runs.
    pub fn kinds(&self) -> impl Iterator<Item = &'static str> {
        self.instructions
            .iter()
            .flat_map(|instruction| match *instruction {
                Instruction::Step(step) => [
                    match step.kernel {
                        Kernel::Scalar => "scalar step",
                        Kernel::Tiles {
                            access: [_, _, Access::Constant],
                            ..
                        } => "dot product",
                        Kernel::Tiles { .. } => "vector step",
                    },
                    match step.write {
                        Write::Whole => "whole result",
                        Write::Slice => "sliced result",
                        Write::Accumulate => "accumulated result",
                    },
                ],
                Instruction::Begin(at) if self.loops[at as usize].lanes > 1 => ["parallel loop"; 2],
                Instruction::Begin(_) | Instruction::End(_) => ["loop"; 2],
                Instruction::Gather(_) => ["gather"; 2],
                Instruction::Indicator(..) => ["indicator"; 2],
                Instruction::Total { .. } => ["total"; 2],
                Instruction::Emit { per_row: true, .. } => ["emit by row"; 2],
                Instruction::Emit { .. } => ["emit"; 2],
                Instruction::Choose(_, Op::Max) => ["choose the best"; 2],
                Instruction::Choose(_, Op::Sum) => ["choose at random"; 2],
                Instruction::Store(..) => ["store"; 2],
                Instruction::Fetch(..) => ["fetch"; 2],
            })
            .chain(self.forks.first().map(|_| "fork"))
    }

    /// The memory that the program itself takes.
    pub fn bytes(&self) -> usize {
        let lists = |l: &Loop| size_of_val(&l.variables[..]) + size_of_val(&l.results[..]);
        size_of_val(&self.instructions[..])
            + size_of_val(&self.blocks[..])
            + size_of_val(&self.axes[..])
            + size_of_val(&self.terms[..])
            + size_of_val(&self.loops[..])
            + size_of_val(&self.cards[..])
            + self.loops.iter().map(lists).sum::<usize>()
            + self.forks.iter().map(Fork::bytes).sum::<usize>()
    }

    /// The number of a loop's cases, or `u64::MAX` if it has more.
    pub fn cases(&self, looped: &Loop) -> u64 {
        let card = |&v: &Var| self.cards[v as usize].into();
        let cards = looped.variables.iter().map(card);
        cards.fold(1, u64::saturating_mul)
    }

    pub fn rows(&self) -> usize {
        self.cards[self.row_variable()] as usize
    }
}
