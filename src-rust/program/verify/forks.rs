//! The rules for forks. A strand holds whole loops, and where two strands use the same entry or the
//! same scale, one waits for the other.

use super::*;
use crate::base::bits::{assign, contains, unite};

type Strands = [[u64; 1]; Fork::MOST_STRANDS / 64];

/// Marks a block or a slot that no strand has used.
const UNUSED: u32 = u32::MAX;

/// What the strands of one fork use, as far as they have been gone through.
struct Claims<'a> {
    program: &'a Program,
    strand: u32,
    /// For each strand: itself, and all that have ended before it begins.
    before: Vec<Strands>,
    /// The last strand to use each block, and each slot.
    blocks: Vec<u32>,
    slots: Vec<u32>,
    /// The start, the end and the strand of what is used of the arena, and of the output.
    ranges: [Vec<(usize, usize, u32)>; 2],
}

/// `program` must have passed all other rules.
pub(super) fn check(program: &Program) -> Verdict {
    let mut position = 0;
    for fork in &program.forks {
        require((1..=program.threads).contains(&fork.lanes), SIZES)?;
        require(
            (1..=Fork::MOST_STRANDS).contains(&fork.strands.len()),
            SIZES,
        )?;
        has_whole_loops(program.instructions.get(position..fork.span().start))?;
        position = fork.span().start;
        let mut claims = Claims::new(program, fork)?;
        for strand in &fork.strands {
            require(strand.span.0 as usize == position, NESTING)?;
            for instruction in has_whole_loops(program.instructions.get(strand.span.range()))? {
                claims.instruction(instruction)?;
            }
            (position, claims.strand) = (strand.span.1 as usize, claims.strand + 1);
        }
        claims.compare_ranges()?;
    }
    Ok(())
}

/// For a stretch that starts outside all loops.
fn has_whole_loops(stretch: Option<&[Instruction]>) -> Verdict<&[Instruction]> {
    let opened = |instruction: &Instruction| match instruction {
        Instruction::Begin(_) => 1,
        Instruction::End(_) => -1,
        _ => 0,
    };
    let is_whole = |stretch: &&[Instruction]| stretch.iter().map(opened).sum::<isize>() == 0;
    stretch.filter(is_whole).ok_or(NESTING)
}

impl<'a> Claims<'a> {
    fn new(program: &'a Program, fork: &Fork) -> Verdict<Self> {
        let mut before = vec![Strands::default(); fork.strands.len()];
        for (at, strand) in (0..).zip(&fork.strands) {
            assign(&mut before[at as usize], at, true);
            let earlier = before[at as usize];
            for &follower in &strand.followers {
                require(follower > at, NESTING)?;
                unite(before.get_mut(follower as usize).ok_or(BOUNDS)?, &earlier);
            }
        }
        Ok(Self {
            program,
            strand: 0,
            before,
            blocks: vec![UNUSED; program.blocks.len()],
            slots: vec![UNUSED; program.slots],
            ranges: Default::default(),
        })
    }

    fn are_in_order(&self, one: u32, other: u32) -> bool {
        contains(&self.before[one.max(other) as usize], one.min(other))
    }

    fn instruction(&mut self, instruction: &Instruction) -> Verdict {
        match *instruction {
            Instruction::Step(Step {
                ref contraction, ..
            })
            | Instruction::Emit {
                ref contraction, ..
            }
            | Instruction::Gather(ref contraction) => {
                (contraction.operands.iter()).try_for_each(|operand| self.claim(operand.block))
            }
            Instruction::Indicator(_, block) => self.claim(block),
            // A loop's results are claimed by the steps that write them.
            Instruction::Begin(index) | Instruction::End(index) => {
                require(self.program.loops[index as usize].lanes == 1, NESTING)
            }
            Instruction::Total { .. }
            | Instruction::Choose(..)
            | Instruction::Store(..)
            | Instruction::Fetch(..) => Err(RACE),
        }
    }

    fn claim(&mut self, id: BlockId) -> Verdict {
        let block = &self.program.blocks[id as usize];
        if matches!(block.space, Space::One | Space::Input)
            || std::mem::replace(&mut self.blocks[id as usize], self.strand) == self.strand
        {
            return Ok(());
        }
        let is_output = block.space == Space::Output;
        if !is_output {
            let last = std::mem::replace(&mut self.slots[block.slot as usize], self.strand);
            require(last == UNUSED || self.are_in_order(last, self.strand), RACE)?;
        }
        let range = (block.offset, block.offset + block.len, self.strand);
        self.ranges[usize::from(is_output)].push(range);
        Ok(())
    }

    fn compare_ranges(mut self) -> Verdict {
        for mut ranges in std::mem::take(&mut self.ranges) {
            ranges.sort_unstable_by_key(|range| range.0);
            // The strands that reach past the start, and how far. These are all in order.
            let mut open: Vec<(usize, u32)> = Vec::new();
            for (start, end, strand) in ranges {
                open.retain(|open| open.0 > start);
                match open.iter_mut().find(|open| open.1 == strand) {
                    Some(own) => own.0 = own.0.max(end),
                    None => {
                        require(
                            open.iter().all(|open| self.are_in_order(open.1, strand)),
                            RACE,
                        )?;
                        open.push((end, strand));
                    }
                }
            }
        }
        Ok(())
    }
}
