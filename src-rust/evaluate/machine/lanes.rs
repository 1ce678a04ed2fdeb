//! Threads: the lanes of a parallel loop, and those of a large step.

use std::{
    cmp::Reverse,
    ops::Range,
    sync::{Mutex, PoisonError, atomic::Ordering::Relaxed},
};

use super::{INSTRUCTION_WORK, Lane, Machine, Outcome, WorkSinceCheck, in_range};
use crate::{
    base::Threshold,
    evaluate::{Halt, flags, number::Number},
    program::Loop,
};

/// With a checkpoint, lanes come together after about this many multiply-adds each.
const ROUND_WORK: Threshold = Threshold::new(5e8, 1.0);

/// Which case a lane takes, of those from `first` on. With the same one every time, a lane would
/// get one state of the last variable, whose cases may all be zero and skipped.
fn place_in_turn(first: u64, lane: usize, lanes: usize) -> u64 {
    const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
    ((first.wrapping_mul(GOLDEN) >> 48) + lane as u64) % lanes as u64
}

/// A lane, and how far it is through its share of a loop's cases.
struct Hand {
    lane: Lane,
    /// The first case of the next turn, in which each lane takes one.
    turn: u64,
    position: usize,
}

impl<N: Number> Machine<'_, '_, N> {
    /// Each thread has its own flags, which must be read before it does anything else.
    pub(super) fn on_threads(
        &self,
        threads: usize,
        job: impl Fn(usize, &mut WorkSinceCheck) -> Outcome + Sync,
    ) -> Outcome {
        in_range()?;
        let outcomes = self.job.workers.lanes(threads, self.job.control, |thread| {
            flags::clear();
            let mut meter = WorkSinceCheck::default();
            let outcome = job(thread, &mut meter).and_then(|()| in_range());
            self.done.fetch_add(meter.operations as u64, Relaxed);
            if matches!(outcome, Err(Halt::OutOfRange)) {
                self.is_out_of_range.store(true, Relaxed);
            }
            outcome
        });
        outcomes.into_iter().collect::<Outcome>()?;
        flags::clear();
        // Threads that end before their first check would never make one.
        self.check_in(0)
    }

    /// Deals a parallel loop's cases, from `next` on, to the lanes. Returns the position after it.
    pub(super) fn deal(&self, lane: &mut Lane, looped: &Loop, mut next: u64) -> Outcome<usize> {
        let cases = self.program.cases(looped);
        let (begin, end) = (looped.span.0 as usize, looped.span.1 as usize);
        let per_case = looped.operations_per_case + ((end - begin) * INSTRUCTION_WORK) as f64;
        let per_lane = (ROUND_WORK.get() / per_case).ceil() as u64;
        let round = match self.job.checkpoint {
            Some(_) => per_lane.max(1).saturating_mul(looped.lanes as u64),
            None => cases,
        };
        while next < cases {
            if next > 0 {
                self.save_if_due(lane, begin, next)?;
            }
            let round_end = next.saturating_add(round).min(cases);
            self.deal_round(lane, looped, next..round_end)?;
            next = round_end;
        }
        self.close(lane, looped);
        Ok(end + 1)
    }

    /// A lane that waits for a new scale ends its thread's job, and goes on once all have ended. So
    /// no scale changes under a running lane, and timing decides nothing.
    fn deal_round(&self, lane: &Lane, looped: &Loop, cases: Range<u64>) -> Outcome {
        let mut waiting: Option<Vec<Mutex<Option<Hand>>>> = None;
        loop {
            let stopped = Mutex::new(Vec::new());
            self.on_threads(looped.lanes, |index, meter| {
                let hand = match &waiting {
                    None => Some(self.hand(lane, looped, index, cases.start)),
                    Some(hands) => hands[index].lock().ok().and_then(|mut hand| hand.take()),
                };
                let Some(mut hand) = hand else { return Ok(()) };
                let outcome = self.play(&mut hand, looped, cases.end);
                *meter = std::mem::take(&mut hand.lane.meter);
                let Err(Halt::Waits(block, power)) = outcome else {
                    return outcome;
                };
                let mut stopped = stopped.lock().unwrap_or_else(PoisonError::into_inner);
                stopped.push((power, index, block, hand));
                Ok(())
            })?;
            let mut stopped = stopped.into_inner().unwrap_or_else(PoisonError::into_inner);
            if stopped.is_empty() {
                return Ok(());
            }
            stopped.sort_unstable_by_key(|&(power, ..)| Reverse(power));
            let hands = waiting.insert(Vec::from_iter((0..looped.lanes).map(|_| None.into())));
            for (power, index, block, hand) in stopped {
                self.make_room(lane, block, power);
                hands[index] = Some(hand).into();
            }
        }
    }

    fn hand(&self, lane: &Lane, looped: &Loop, index: usize, turn: u64) -> Hand {
        let mut lane = Lane {
            states: lane.states.clone(),
            number: Some(index),
            region: looped.region.0 + index * looped.region.1,
            is_dealt: true,
            meter: WorkSinceCheck::default(),
            random: lane.random.clone(),
        };
        lane.states[self.program.lane_variable()] = index as u32;
        let position = looped.span.1 as usize;
        Hand {
            lane,
            turn,
            position,
        }
    }

    /// Runs the rest of a lane's case, and then its others below `end`.
    fn play(&self, hand: &mut Hand, looped: &Loop, end: u64) -> Outcome {
        let card = |variable: u32| u64::from(self.program.cards[variable as usize]);
        let index = hand.lane.number.unwrap_or(0);
        loop {
            while hand.position < looped.span.1 as usize {
                hand.position = self.execute(&mut hand.lane, hand.position)?;
            }
            let place = place_in_turn(hand.turn, index, looped.lanes);
            let mut case = hand.turn.saturating_add(place);
            if case >= end {
                return Ok(());
            }
            for &variable in looped.variables.iter().rev() {
                hand.lane.states[variable as usize] = (case % card(variable)) as u32;
                case /= card(variable);
            }
            hand.turn = hand.turn.saturating_add(looped.lanes as u64);
            hand.position = looped.span.0 as usize + 1;
        }
    }
}
