//! Notes on a program that say which of its instructions may run side by side.

use std::ops::Range;

use super::Span;
use crate::runtime::{Agenda, Task};

/// A stretch of instructions that one thread runs.
#[derive(Clone, Debug, Default)]
pub struct Strand {
    pub span: Span,
    /// The later strands of its fork that must wait for it.
    pub followers: Vec<u32>,
    /// The predicted microseconds of the longest line of followers that starts with it.
    pub urgency: u32,
}

/// Strands that lie one after another. Those that do not wait for each other may run at once.
#[derive(Clone, Debug)]
pub struct Fork {
    pub strands: Vec<Strand>,
    /// The threads that take them.
    pub lanes: usize,
}

impl Task for Strand {
    fn followers(&self) -> &[u32] {
        &self.followers
    }

    fn urgency(&self) -> u32 {
        self.urgency
    }
}

impl Fork {
    /// The verifier compares strands in pairs.
    pub const MOST_STRANDS: usize = 2048;

    pub fn span(&self) -> Range<usize> {
        let last = &self.strands[self.strands.len() - 1];
        Span(self.strands[0].span.0, last.span.1).range()
    }

    pub fn bytes(&self) -> usize {
        let bytes = |strand: &Strand| size_of::<Strand>() + size_of_val(&strand.followers[..]);
        size_of::<Self>() + self.strands.iter().map(bytes).sum::<usize>()
    }

    /// What running it takes: its agenda, and each lane's states of so many `variables`.
    pub fn scratch_bytes(&self, variables: usize) -> usize {
        Agenda::<Strand>::BYTES_PER_TASK * self.strands.len() + 4 * variables * self.lanes
    }
}
