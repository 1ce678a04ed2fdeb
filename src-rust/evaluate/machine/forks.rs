//! Runs the strands of a fork side by side.

use super::{Lane, Machine, Outcome, WorkSinceCheck};
use crate::{
    evaluate::number::Number,
    program::{Fork, Strand},
    runtime::Agenda,
};

impl<N: Number> Machine<'_, '_, N> {
    /// Returns the position after the fork.
    pub(super) fn fork(&self, lane: &Lane, fork: &Fork) -> Outcome<usize> {
        let agenda = Agenda::new(&fork.strands);
        self.on_threads(fork.lanes, |index, meter| {
            // A strand has no blocks in a lane's space, so the number only keeps its steps whole.
            let mut lane = Lane {
                states: lane.states.clone(),
                number: Some(index),
                meter: WorkSinceCheck::default(),
                random: lane.random.clone(),
                ..*lane
            };
            let run = |strand: &Strand| {
                let mut position = strand.span.0 as usize;
                while position < strand.span.1 as usize {
                    position = self.execute(&mut lane, position)?;
                }
                Ok(())
            };
            agenda.work(run, || self.check_in(0))?;
            *meter = lane.meter;
            Ok(())
        })?;
        Ok(fork.span().end)
    }
}
