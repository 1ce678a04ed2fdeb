//! One thread's part of a count: some of its cases, with a cache of its own.

use super::{
    Prepared,
    cases::Cases,
    narrow::Lookout,
    walk::{Counter, Status},
};
use crate::{
    base::{Count, Result, Threshold},
    runtime::Control,
    search::HandOver,
};

/// The work between two looks at the control and at the open components.
const TICK: Threshold = Threshold::new(5e5, 10.0);

pub struct Lane {
    pub counter: Counter,
    pub lookout: Lookout,
    number: usize,
    /// The choices of the case in hand, and the one that it tries next.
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
            weights: vec![Count::ZERO; cases.entries()],
            total: Count::ZERO,
        }
    }

    /// Starts again, for another batch of samples.
    pub fn rewind(&mut self) {
        (self.next, self.is_done, self.total) = (0, false, Count::ZERO);
        self.details.clear();
        self.counter.forget();
    }

    /// Roughly the work of all its cases, if it has done so much since it started on them.
    pub fn whole_work(&self, cases: &Cases, done: u64) -> f64 {
        let cases = cases.count() as f64 / (cases.number(&self.chosen) + cases.lanes) as f64;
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
        let trail = &mut self.counter.trail;
        trail.undo_to(self.chosen.len());
        trail.work += 20;
        let owner = cases.owner(&self.chosen, self.next);
        match cases.choice(&self.chosen, self.next) {
            Some(lits) if owner.is_none_or(|own| own == self.number) && trail.decide_all(lits) => {
                self.chosen.push(std::mem::take(&mut self.next));
                if owner.is_some() {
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
            let (entry, counter) = (cases.entry(&self.chosen), &mut self.counter);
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
