//! Forks, whose strands reuse memory only where they wait for each other.

use super::Builder;
use crate::{
    base::Threshold,
    program::{Fork, Span, Strand},
};

/// Handing out a strand.
const SECONDS_PER_STRAND: f64 = 1e-6;
/// The seconds of a fork that are worth a lane, whose thread may have to be started first.
const LANE_SECONDS: Threshold = Threshold::new(1e-4, 1e-9);
/// A fork gets this many times the lanes that its strands keep busy on average.
const SPARE_LANES: f64 = 1.5;
/// A fork takes as long as its lanes' share of the work or its longest line of followers, and this
/// share of the lesser of the two.
const UNEVEN: f64 = 0.1;

/// The fork that is open.
#[derive(Default)]
pub(super) struct OpenFork {
    strands: Vec<Strand>,
    /// The program's seconds at the start of each strand.
    starts: Vec<f64>,
    /// Slots that are free, but that no further strand may take.
    slots: Vec<u32>,
}

impl Builder {
    /// Ends the strand before, or else opens a fork. The new strand waits for those `after` which it
    /// comes, and may use no block of any that it does not wait for. No loop may be open.
    pub fn begin_strand(&mut self, after: &[u32]) {
        let (fork, position) = (self.fork.get_or_insert_default(), self.instructions as u32);
        for &earlier in after {
            let number = fork.strands.len() as u32;
            fork.strands[earlier as usize].followers.push(number);
        }
        fork.strands.push(Strand {
            span: Span(position, position),
            ..Strand::default()
        });
        fork.starts.push(self.program.seconds);
        fork.slots.append(&mut self.free_slots);
        self.heap.begin_strand(after);
    }

    pub fn end_fork(&mut self) {
        let Some(mut fork) = self.fork.take() else {
            return;
        };
        self.free_slots.append(&mut fork.slots);
        self.heap.end_fork();
        let (mut end, mut lines) = (self.instructions as u32, vec![0.0; fork.strands.len()]);
        fork.starts.push(self.program.seconds);
        for (at, strand) in fork.strands.iter_mut().enumerate().rev() {
            let followers = strand.followers.iter().map(|&at| lines[at as usize]);
            let own = SECONDS_PER_STRAND + fork.starts[at + 1] - fork.starts[at];
            lines[at] = own + followers.fold(0.0, f64::max);
            (strand.urgency, strand.span.1, end) = ((1e6 * lines[at]) as u32, end, strand.span.0);
        }
        let work = self.program.seconds - fork.starts[0];
        let all = work + SECONDS_PER_STRAND * lines.len() as f64;
        let longest = lines.into_iter().fold(0.0, f64::max);
        let busy = (SPARE_LANES * all / longest)
            .round()
            .min(work / LANE_SECONDS.get());
        let lanes = (busy as usize)
            .min(self.program.threads)
            .min(fork.strands.len());
        if lanes > 1 {
            let share = all / lanes as f64;
            self.program.seconds =
                fork.starts[0] + share.max(longest) + UNEVEN * share.min(longest);
            // The plan counts no spare room.
            let mut strands = fork.strands;
            strands.iter_mut().for_each(|s| s.followers.shrink_to_fit());
            strands.shrink_to_fit();
            self.program.forks.push(Fork { strands, lanes });
        }
    }

    /// Whether the next instruction has only one thread, since the others are at work beside it.
    pub fn is_on_one_lane(&self) -> bool {
        self.lanes.is_some() || self.fork.is_some()
    }
}
