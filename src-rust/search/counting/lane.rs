//! One thread's share of a count: some of the cases of a few variables, with a cache of its own.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{
    Prepared,
    formula::Lit,
    narrow::Lookout,
    walk::{Counter, Status},
};
use crate::{
    base::{Count, Result, Threshold},
    query::Task,
    runtime::Control,
    search::HandOver,
};

/// The work between two looks at the control and at the open components.
const TICK: Threshold = Threshold::new(5e5, 10.0);
/// Many more cases than lanes even out their loads.
const CASES_PER_LANE: usize = 16;

/// What all lanes go through.
pub struct Cases {
    /// The literals of each variable's states. The first variable has one only.
    pub splits: Vec<Vec<Lit>>,
    /// So many of them index the weights of a joint.
    pub kept: usize,
    pub lanes: usize,
}

impl Cases {
    /// Those of a joint's variables, and of as many of the `others` as the lanes need.
    pub fn new(
        prepared: &Prepared,
        task: &Task,
        others: impl Iterator<Item = Lit>,
        lanes: usize,
    ) -> Self {
        let mut splits = vec![vec![Lit::TRUE]];
        if let Task::Joint(variables) = task {
            let states = &prepared.formula.states;
            splits.extend(variables.iter().map(|&var| states[var as usize].to_vec()));
        }
        let kept = splits.len();
        if lanes > 1 {
            let more = (CASES_PER_LANE * lanes).div_ceil(prepared.entries(task).0 as usize);
            splits.extend(
                others
                    .take(more.ilog2() as usize)
                    .map(|lit| vec![lit, !lit]),
            );
        }
        Self {
            splits,
            kept,
            lanes,
        }
    }

    /// The number of cases of the first variables.
    pub fn count(&self, variables: usize) -> usize {
        self.splits[..variables].iter().map(Vec::len).product()
    }
}

pub struct Lane {
    pub counter: Counter,
    pub lookout: Lookout,
    number: usize,
    /// The states of the case in hand, and the one that the next variable tries.
    chosen: Vec<usize>,
    next: usize,
    pub is_done: bool,
    /// Of the cases so far: the weight of each entry of the joint, their sum, and their details.
    pub weights: Vec<Count>,
    pub total: Count,
    pub details: Vec<u64>,
}

impl Lane {
    pub fn new(counter: Counter, lookout: Lookout, number: usize, cases: &Cases) -> Self {
        Self {
            details: Vec::with_capacity(counter.details.saved_words(counter.splitter.order.len())),
            counter,
            lookout,
            number,
            chosen: Vec::new(),
            next: 0,
            is_done: false,
            weights: vec![Count::ZERO; cases.count(cases.kept)],
            total: Count::ZERO,
        }
    }

    /// Starts again, for another batch of samples.
    pub fn rewind(&mut self) {
        (self.next, self.is_done, self.total) = (0, false, Count::ZERO);
        self.details.clear();
        self.counter.forget();
    }

    /// The number of the case in hand among those of the first variables.
    fn index(&self, cases: &Cases, variables: usize) -> usize {
        let state = |at: usize| self.chosen.get(at).copied().unwrap_or(0);
        (0..variables).fold(0, |index, at| index * cases.splits[at].len() + state(at))
    }

    /// Roughly the work of all its cases, if it has done so much since it started on them.
    pub fn whole_work(&self, cases: &Cases, done: u64) -> f64 {
        let all = cases.splits.len();
        let cases = cases.count(all) as f64 / (self.index(cases, all) + cases.lanes) as f64;
        match self.is_done {
            true => done as f64,
            false => (done as f64 + self.counter.work_left()) * cases.max(1.0),
        }
    }

    /// Goes on until it is done, or its work has reached `until`. False if it has run out of room.
    pub fn advance(
        &mut self,
        (prepared, cases): (&Prepared, &Cases),
        until: u64,
        control: &Control,
        hand: HandOver,
    ) -> Result<bool> {
        while !self.is_done && self.counter.work() < until {
            control.check()?;
            let tick = self.counter.work() + TICK.get() as u64;
            while !self.is_done && self.counter.work() < tick {
                if self.counter.stack.is_empty() {
                    self.next_case(prepared, cases);
                    continue;
                }
                match self.counter.advance(prepared, tick) {
                    Status::Going => {
                        self.lookout
                            .look(prepared, &mut self.counter, hand, control)?
                    }
                    Status::Counted(weight) => self.add(cases, weight),
                    Status::OutOfRoom => return Ok(false),
                }
            }
        }
        Ok(true)
    }

    /// Takes one step through the tree of cases, and starts to count if it has come to one of its own.
    fn next_case(&mut self, prepared: &Prepared, cases: &Cases) {
        let (trail, depth) = (&mut self.counter.trail, self.chosen.len());
        trail.undo_to(depth);
        trail.work += 20;
        match (cases.splits.get(depth)).and_then(|states| states.get(self.next)) {
            Some(&lit) if trail.decide(lit) => {
                self.chosen.push(std::mem::take(&mut self.next));
                // Lanes rule out different cases, so they cannot deal them by counting.
                let owner = || FxBuildHasher.hash_one(&self.chosen) % cases.lanes as u64;
                if depth + 1 == cases.splits.len() && owner() == self.number as u64 {
                    self.counter.start(prepared);
                }
            }
            Some(_) => self.next += 1,
            None => match self.chosen.pop() {
                Some(last) => self.next = last + 1,
                None => self.is_done = true,
            },
        }
    }

    fn add(&mut self, cases: &Cases, weight: Count) {
        if weight != Count::ZERO {
            let (entry, counter) = (self.index(cases, cases.kept), &mut self.counter);
            counter.details.mix(&self.details, [self.total, weight]);
            self.details.clear();
            counter
                .details
                .save(&counter.splitter.order, &mut self.details);
            self.weights[entry] += weight;
            self.total += weight;
        }
    }
}
