//! Rounds in which several threads search their own nodes, and then share what they have learnt.
//!
//! A round ends by counted work, and the lanes are merged in order. So timing changes no result.

use super::Dynamic;
use crate::{
    base::{Result, Threshold},
    runtime::Workers,
    search::Tools,
};

/// A search starts its threads after so many seconds.
const WORTH_THREADS: Threshold = Threshold::new(0.02, 1e-9);
/// A round takes this share of the time so far, but at most so many seconds. Short ones share
/// assignments and nodes sooner, and long ones wait less for their slowest lane.
const ROUND_SHARE: f64 = 0.1;
const LONGEST_ROUND: f64 = 0.1;

impl Dynamic {
    pub(super) fn lanes(&self, tools: &Tools) -> usize {
        match self.spent >= WORTH_THREADS.get() && self.root.is_some() {
            true => tools.lanes.min(self.frontier.len()).max(1),
            false => 1,
        }
    }

    pub(super) fn round(&mut self, lanes: usize, tools: &Tools) -> Result<()> {
        let until = self.spent + LONGEST_ROUND.min(ROUND_SHARE * self.spent);
        let hands = self.frontier.deal(lanes);
        let copy = |frontier| Self {
            frontier,
            leaders: self.leaders.clone(),
            root: self.root.clone(),
            gains: self.gains.clone(),
            experience: self.experience.clone(),
            best: None,
            trend: Default::default(),
            ..*self
        };
        let mut copies = Vec::from_iter(hands.into_iter().map(copy));
        let outcomes = tools.workers.with_each(&mut copies, tools.control, |own| {
            let tools = Tools {
                workers: &Workers::new(Some(1)),
                lanes: 1,
                node_bytes: tools.node_bytes / lanes as f64,
                evaluator_bytes: tools.evaluator_bytes / lanes as f64,
                ..*tools
            };
            while own.spent < until && !own.is_done() {
                own.next_node(&tools)?;
            }
            Ok(())
        });
        outcomes.into_iter().collect::<Result<()>>()?;
        let (gains, experience, forks) = (self.gains.clone(), self.experience.clone(), self.forks);
        for mut copy in copies {
            add_news(&mut self.gains.0, &gains.0, &copy.gains.0);
            add_news(&mut self.experience.0, &experience.0, &copy.experience.0);
            (self.spent, self.forks) =
                (self.spent.max(copy.spent), self.forks + copy.forks - forks);
            self.asked_in_vain = self.asked_in_vain.max(copy.asked_in_vain);
            self.frontier.gather(copy.frontier);
            copy.leaders
                .take_best_first()
                .into_iter()
                .for_each(|found| self.leaders.offer(found));
        }
        Ok(())
    }
}

/// Adds what a lane has added to its copy of some sums.
fn add_news(sums: &mut [[f64; 4]], before: &[[f64; 4]], after: &[[f64; 4]]) {
    let news = after.as_flattened().iter().zip(before.as_flattened());
    (sums.as_flattened_mut().iter_mut().zip(news)).for_each(|(sum, (new, old))| *sum += new - old);
}
