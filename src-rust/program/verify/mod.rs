//! Checks, in one pass over a program, all that the evaluator's unsafe code assumes of it.

mod forks;
mod loops;

use std::ops::Deref;

use loops::{OpenScope, Parallel};
use smallvec::SmallVec;

use super::{kernel::points, *};
use crate::base::{Error, Result, Var};

pub const SIZES: &str = "its counts of states, slots, lanes or threads do not agree";
pub const BOUNDS: &str = "it reaches outside a block, a list or its memory";
pub const SPACE: &str = "it uses a block of the wrong kind";
pub const OVERLAP: &str = "a result overlaps an operand or itself";
pub const KERNEL: &str = "a kernel does not suit its step";
pub const UNWRITTEN: &str = "it could read entries that it has not written";
pub const NESTING: &str = "its loops or forks are not properly nested";
pub const RACE: &str = "its lanes could race";
pub const ROWS: &str = "an instruction does not match the rows or their states";

/// No block has more variables with two states or more. The limit keeps verifying linear.
const MOST_AXES: usize = 64;

/// Fails with the rule that is broken.
type Verdict<T = ()> = std::result::Result<T, &'static str>;

fn require(holds: bool, rule: &'static str) -> Verdict {
    holds.then_some(()).ok_or(rule)
}

fn ends_within(start: usize, len: usize, room: usize) -> bool {
    start.checked_add(len).is_some_and(|end| end <= room)
}

/// A program that is safe to run. That does not make its answer right for any given query.
#[derive(Clone, Debug)]
pub struct Verified {
    program: Program,
    /// The variables whose cells become offsets before any choice has filled them, ascending.
    followed: Vec<Var>,
}

impl Verified {
    pub fn new(program: Program) -> Result<Self> {
        let refusal = |rule| Error::Argument(format!("this program cannot run: {rule}"));
        let uses = (0..).zip(Verifier::run(&program).map_err(refusal)?);
        let uses = uses.filter(|(_, used)| used.is_followed);
        Ok(Self {
            followed: uses.map(|(variable, _)| variable).collect(),
            program,
        })
    }

    /// Whether a column may have empty cells: nothing but an indicator reads it before it is chosen.
    pub fn allows_missing(&self, variable: Var) -> bool {
        self.followed.binary_search(&variable).is_err()
    }
}

impl Deref for Verified {
    type Target = Program;

    fn deref(&self) -> &Program {
        &self.program
    }
}

#[derive(Clone, Copy, Default)]
struct VariableUse {
    /// The depth of the open loop over it, counted from 1, or 0.
    depth: u32,
    is_chosen: bool,
    is_followed: bool,
}

#[derive(Clone, Copy, Default)]
struct BlockUse {
    /// Before this position, all its entries are known to be written.
    written_until: usize,
    /// The depth of the open loop whose result it is, until the step that writes it.
    awaited: Option<(u32, Write)>,
}

struct Verifier<'a> {
    program: &'a Program,
    position: usize,
    variables: Vec<VariableUse>,
    blocks: Vec<BlockUse>,
    open: Vec<OpenScope>,
    /// The depths of the open loops that may cut a case short.
    skipping: Vec<u32>,
    parallel: Option<Parallel>,
}

impl<'a> Verifier<'a> {
    fn run(program: &'a Program) -> Verdict<Vec<VariableUse>> {
        let Program { cards, blocks, .. } = program;
        require(cards.len() >= 2 && !cards.contains(&0), SIZES)?;
        let threads = cards[program.lane_variable()] as usize;
        require(program.threads == threads, SIZES)?;
        require((1..=threads).contains(&program.lanes), SIZES)?;
        require(program.slots <= blocks.len(), SIZES)?;
        require(program.disk <= usize::MAX / 8, SIZES)?;
        for block in blocks {
            let (offset, room) = match block.space {
                Space::One => (0, 1),
                Space::Input => (0, isize::MAX as usize / 8),
                Space::Output => (block.offset, program.output),
                _ if block.slot as usize >= program.slots => return Err(BOUNDS),
                Space::Arena | Space::Lane => (block.offset, program.arena),
            };
            require(block.len > 0, BOUNDS)?;
            require(ends_within(offset, block.len, room), BOUNDS)?;
        }
        let mut verifier = Self {
            program,
            position: 0,
            variables: vec![VariableUse::default(); cards.len()],
            blocks: vec![BlockUse::default(); blocks.len()],
            open: Vec::new(),
            skipping: Vec::new(),
            parallel: None,
        };
        for instruction in &program.instructions {
            verifier.instruction(instruction)?;
            verifier.position += 1;
        }
        require(verifier.open.is_empty(), NESTING)?;
        forks::check(program).map(|()| verifier.variables)
    }

    fn instruction(&mut self, instruction: &Instruction) -> Verdict {
        let (program, rows) = (self.program, self.program.rows());
        let has_cells = |v: usize| program.has_row_states && v < program.row_variable();
        match *instruction {
            Instruction::Step(ref step) => return self.step(step),
            Instruction::Begin(index) => return self.begin(index),
            Instruction::End(index) => return self.end(index),
            _ if self.parallel.is_some() => return Err(RACE),
            Instruction::Gather(ref contraction) => {
                let (axes, [left, right, _]) = self.contraction(contraction, 3, true)?;
                require(!is_in_arena(left) && !is_in_arena(right), SPACE)?;
                require(axes.iter().all(|axis| axis.strides[2] != 0), OVERLAP)?;
                let result = contraction.operands[2];
                let is_row = |t: &Term| t.per_row && t.variable as usize == program.row_variable();
                let reached = self.reached(axes, result, is_row)?;
                require(reached == self.write(result.block)?.len, UNWRITTEN)?;
            }
            Instruction::Indicator(variable, block) => {
                require(has_cells(variable as usize), ROWS)?;
                let (len, card) = (self.write(block)?.len, program.cards[variable as usize]);
                require(len == rows || len == rows * card as usize, ROWS)?;
            }
            Instruction::Total { weight, inverse } => {
                self.own(weight)?;
                let weight = self.read(weight)?;
                require(weight.len == 1 || weight.len == rows, ROWS)?;
                if let Some(inverse) = inverse.map(|block| self.write(block)).transpose()? {
                    require(inverse.len == weight.len, ROWS)?;
                    require(!overlap(weight, inverse), OVERLAP)?;
                }
            }
            Instruction::Emit {
                ref contraction,
                per_row,
                ..
            } => {
                let (axes, blocks) = self.contraction(contraction, 3, per_row)?;
                require(blocks[2].space == Space::Output, SPACE)?;
                require(is_brief(axes, blocks), BOUNDS)?;
            }
            Instruction::Choose(ref contraction, _) => {
                // Inside a loop, it could change the loop's own variables, or be skipped.
                require(self.open.is_empty(), NESTING)?;
                let (axes, blocks) = self.contraction(contraction, 2, true)?;
                require(is_brief(axes, blocks), BOUNDS)?;
                for axis in axes {
                    let v = axis.strides[2];
                    require(has_cells(v) && program.cards[v] as usize == axis.len, ROWS)?;
                    self.variables[v].is_chosen = true;
                }
            }
            Instruction::Store(block, offset) | Instruction::Fetch(block, offset) => {
                // One more entry holds the scale.
                let len = self.own(block)?.len.saturating_add(1);
                require(ends_within(offset, len, program.disk), BOUNDS)?;
                match instruction {
                    Instruction::Store(..) => self.read(block)?,
                    _ => self.write(block)?,
                };
            }
        }
        Ok(())
    }

    fn step(&mut self, step: &Step) -> Verdict {
        let (axes, [left, right, block]) = self.contraction(&step.contraction, 3, false)?;
        let result = step.contraction.operands[2];
        self.own(result.block)?;
        require(!overlap(left, block) && !overlap(right, block), OVERLAP)?;
        require(step.kernel.suits(axes), KERNEL)?;
        let innermost = self.open.last().map(|open| open.index);
        require(step.within.is_none() || step.within == innermost, NESTING)?;
        if step.write != Write::Whole {
            return self.loop_result(axes, result, step.write);
        }
        require(self.parallel.is_none() || block.space == Space::Lane, RACE)?;
        let reached = self.reached(axes, result, |_| false)?;
        require(reached == self.write(result.block)?.len, UNWRITTEN)
    }

    /// Reads both operands, and checks that the axes keep the first `sides` blocks in bounds.
    #[inline(always)]
    fn contraction(
        &mut self,
        contraction: &Contraction,
        sides: usize,
        by_row: bool,
    ) -> Verdict<(&'a [Axis], [&'a Block; 3])> {
        let (program, [left, right, result]) = (self.program, contraction.operands);
        let last = program.blocks.get(result.block as usize).ok_or(BOUNDS)?;
        let blocks = [self.read(left.block)?, self.read(right.block)?, last];
        let axes = listed(&program.axes, contraction.axes)?;
        // Kernels add a stride once even where its axis has one place.
        let extent = |len: usize, stride: usize| (len.max(2) - 1).saturating_mul(stride);
        let (mut count, mut lasts) = (1usize, [0usize; 3]);
        for axis in axes {
            count = count.saturating_mul(axis.len);
            for (last, stride) in lasts[..sides].iter_mut().zip(axis.strides) {
                *last = last.saturating_add(extent(axis.len, stride));
            }
        }
        require((1..usize::MAX).contains(&count), BOUNDS)?;
        for (side, operand) in contraction.operands.iter().enumerate() {
            let mut last = lasts[side];
            for term in listed(&program.terms, operand.terms)? {
                let variable = term.variable as usize;
                let card = *program.cards.get(variable).ok_or(BOUNDS)?;
                last = last.saturating_add(extent(card as usize, term.stride));
                if term.per_row {
                    let has_cells = program.has_row_states && variable < program.lane_variable();
                    require(has_cells && (by_row || program.rows() == 1), ROWS)?;
                    self.variables[variable].is_followed |= !self.variables[variable].is_chosen;
                }
            }
            require(last < blocks[side].len, BOUNDS)?;
        }
        Ok((axes, blocks))
    }

    /// Checks that the result's axes and terms never lead to one entry in two ways. Returns the
    /// entries that are reached as the axes and the `varying` terms take all their values.
    fn reached(
        &self,
        axes: &[Axis],
        result: Operand,
        varying: impl Fn(&Term) -> bool,
    ) -> Verdict<usize> {
        // Most results have no terms, and their axes in order and without gaps.
        let mut kept = axes.iter().filter(|axis| axis.strides[2] != 0);
        let next = |end: usize, axis: &Axis| (axis.strides[2] == end).then(|| end * axis.len);
        if result.terms.range().is_empty()
            && let Some(count) = kept.try_fold(1, next)
        {
            return Ok(count);
        }
        let mut digits = SmallVec::<[(usize, usize, bool); 16]>::new();
        for axis in axes.iter().filter(|axis| axis.strides[2] != 0) {
            digits.push((axis.strides[2], axis.len, true));
        }
        let terms = &self.program.terms[result.terms.range()];
        for (at, term) in terms.iter().enumerate() {
            let is_new = terms[..at].iter().all(|t| t.variable != term.variable);
            require(is_new, OVERLAP)?;
            let card = self.program.cards[term.variable as usize];
            digits.push((term.stride, card as usize, varying(term)));
        }
        digits.sort_unstable_by_key(|digit| digit.0);
        let (mut last, mut count) = (0, 1);
        for &(stride, len, varies) in &digits {
            require(stride > last, OVERLAP)?;
            last += (len - 1) * stride;
            count *= if varies { len } else { 1 };
        }
        Ok(count)
    }

    /// A block that instructions at this position may write.
    #[inline(always)]
    fn own(&self, id: BlockId) -> Verdict<&'a Block> {
        let block = self.program.blocks.get(id as usize).ok_or(BOUNDS)?;
        require(is_in_arena(block), SPACE)?;
        if block.space == Space::Lane {
            let room = self.parallel.as_ref().ok_or(SPACE)?.lane_len;
            require(ends_within(block.offset, block.len, room), BOUNDS)?;
        }
        Ok(block)
    }

    #[inline(always)]
    fn read(&mut self, id: BlockId) -> Verdict<&'a Block> {
        let block = self.program.blocks.get(id as usize).ok_or(BOUNDS)?;
        if !matches!(block.space, Space::One | Space::Input) {
            let until = self.blocks[id as usize].written_until;
            require(self.position < until, UNWRITTEN)?;
            self.share(block, false);
        }
        Ok(block)
    }

    /// A write in a loop counts only until the loop's end, since cases may be cut short.
    #[inline(always)]
    fn write(&mut self, id: BlockId) -> Verdict<&'a Block> {
        let block = self.own(id)?;
        self.blocks[id as usize].written_until =
            self.open.last().map_or(usize::MAX, |open| open.end);
        Ok(block)
    }
}

fn listed<T>(pool: &[T], span: Span) -> Verdict<&[T]> {
    let list = pool.get(span.range());
    list.filter(|list| list.len() <= MOST_AXES).ok_or(BOUNDS)
}

/// Some instructions cannot be stopped midway, so their work may not outgrow their blocks. A table
/// of ones has one entry, but may stand for any variable's states.
fn is_brief(axes: &[Axis], blocks: [&Block; 3]) -> bool {
    let entries = || blocks.iter().map(|block| block.len as f64).product();
    points(axes) <= u32::MAX as usize || points(axes) as f64 <= entries()
}

fn is_in_arena(block: &Block) -> bool {
    matches!(block.space, Space::Arena | Space::Lane)
}

/// For a `result` in the arena. Lanes' blocks are compared with shared ones when their loop ends.
fn overlap(operand: &Block, result: &Block) -> bool {
    operand.space == result.space
        && operand.offset < result.offset + result.len
        && result.offset < operand.offset + operand.len
}
