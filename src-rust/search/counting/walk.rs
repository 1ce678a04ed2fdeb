//! The search itself: branch on a variable, propagate, and count each component that is left once.

use super::{
    Prepared,
    cache::{Ledger, grow},
    components::{Component, Splitter},
    details::{Detail, Details},
    formula::Lit,
    trail::{Reason, Trail},
};
use crate::base::Count;

/// A conflict counts for so many clauses of a variable, and for half as many after so many branchings.
const BUMP: f32 = 10.0;
const HALF_LIFE: u64 = 128;
/// The shares of the spare bytes for learnt clauses, and for the details of first branches.
const LEARNT_SHARE: f64 = 0.15;
const SAVED_SHARE: f64 = 0.35;
/// A word of a learnt clause, with its watches and its copies while lists grow or are thinned.
const BYTES_PER_LEARNT: f64 = 48.0;

/// A component that is being counted.
pub struct Branch {
    pub component: Component,
    /// The literal of the branch in hand.
    lit: Lit,
    /// The first branch's weight, once that is known.
    first: Option<Count>,
    /// Of the branch in hand, so far.
    weight: Count,
    /// The lengths that `pending` and `saved` had before it.
    pending: usize,
    saved: usize,
    /// The cache's serial number at the start of the branch in hand.
    serial: u64,
    /// The walk's work at the start of both branches.
    pub began: [u64; 2],
    /// The work that the evaluator is predicted to take, once it has been asked.
    pub predicted: Option<u64>,
}

pub enum Status {
    Going,
    Counted(Count),
    /// The details of the open branches do not fit.
    OutOfRoom,
}

pub struct Counter {
    pub trail: Trail,
    pub splitter: Splitter,
    pub details: Details,
    /// From the root, which has one branch only.
    pub stack: Vec<Branch>,
    pending: Vec<Component>,
    saved: Vec<u64>,
    most_saved: usize,
    cache: Ledger,
    /// Literals that conflicts have shown to hold always.
    facts: Vec<Lit>,
    /// For each group: its part in recent conflicts, and a count of its members that is 0 between uses.
    activities: Vec<f32>,
    members: Vec<u32>,
    bump: f32,
    branchings: u64,
    /// Beside that of the trail and the splitter.
    pub other_work: u64,
    /// The work of all first and second branches, each over the sum of both.
    balance: [f64; 2],
}

impl Counter {
    /// `None` if propagation refutes the formula. It takes `spare` bytes beyond those that any does.
    pub fn new(prepared: &Prepared, kind: Detail, spare: f64, seed: u64) -> Option<Self> {
        let (formula, has_details) = (&prepared.formula, kind != Detail::Nothing);
        let saved = if has_details { SAVED_SHARE } else { 0.0 };
        Some(Self {
            trail: Trail::new(formula, (LEARNT_SHARE * spare / BYTES_PER_LEARNT) as usize)?,
            splitter: Splitter::new(formula, &prepared.joints),
            details: Details::new(kind, formula.variables(), seed),
            stack: Vec::new(),
            pending: Vec::new(),
            saved: Vec::new(),
            most_saved: (saved * spare / 16.0) as usize,
            cache: Ledger::new((1.0 - LEARNT_SHARE - saved) * spare, has_details),
            facts: Vec::new(),
            activities: vec![0.0; formula.variables()],
            members: vec![0; formula.variables()],
            bump: BUMP,
            branchings: 0,
            other_work: 0,
            balance: [1.0; 2],
        })
    }

    /// The spare bytes in which the details of so many variables can wait.
    pub fn spare_for(kind: Detail, variables: f64) -> f64 {
        16.0 * variables * (kind.words() + 1) as f64 / SAVED_SHARE
    }

    pub fn work(&self) -> u64 {
        self.trail.work + self.splitter.work + self.other_work
    }

    /// Forgets the samples that it has drawn.
    pub fn forget(&mut self) {
        self.cache.take_back(0);
    }

    /// Starts to count the whole formula under the trail's assignment.
    pub fn start(&mut self, prepared: &Prepared) {
        let whole = Component::whole(prepared.formula.variables());
        self.open(prepared, whole, Lit::TRUE);
    }

    /// Goes on until the count is known, or its work has reached `until`.
    pub fn advance(&mut self, prepared: &Prepared, until: u64) -> Status {
        while self.work() < until {
            let top = self.stack.last_mut().expect("a count has been started");
            if top.weight != Count::ZERO && self.pending.len() > top.pending {
                let component = self.pending.pop().expect("it is not empty");
                self.other_work += 60;
                if let Some((weight, details)) = self.cache.get(component.key) {
                    top.weight = top.weight * weight;
                    self.details.restore(details);
                    self.other_work += details.len() as u64;
                } else {
                    let lit = self.choose(prepared, component);
                    self.open(prepared, component, lit);
                }
            } else if let Some(status) = self.end_branch(prepared) {
                return status;
            }
        }
        Status::Going
    }

    fn choose(&mut self, prepared: &Prepared, component: Component) -> Lit {
        self.branchings += 1;
        if self.branchings.is_multiple_of(HALF_LIFE) {
            self.bump *= 2.0;
            if self.bump > 1e20 {
                (self.activities.iter_mut()).for_each(|a| *a = (*a * (BUMP / self.bump)).max(1e-9));
                self.bump = BUMP;
            }
        }
        let (own, groups) = (
            &self.splitter.order[component.range()],
            &prepared.formula.groups,
        );
        let group = |var: u32| groups[var as usize] as usize;
        (own.iter()).for_each(|&var| self.members[group(var)] += 1);
        let (mut best, decay) = (0, BUMP / self.bump);
        for &var in own {
            let clauses =
                self.splitter.degrees[var as usize] as f32 + decay * self.activities[group(var)];
            // A variable of the model that has few states left fails sooner.
            let states = self.members[group(var)].max(2) as f32;
            let score = prepared.scores[var as usize] + 2.0 * clauses / states;
            // Ties go by number, so that like components are split alike.
            best = best.max(u64::from(score.to_bits()) << 32 | u64::from(!var));
        }
        (own.iter()).for_each(|&var| self.members[group(var)] = 0);
        self.other_work += 3 * own.len() as u64;
        Lit::of(!(best as u32) as usize)
    }

    fn open(&mut self, prepared: &Prepared, component: Component, lit: Lit) {
        self.stack.push(Branch {
            component,
            lit,
            first: None,
            weight: Count::ZERO,
            pending: self.pending.len(),
            saved: self.saved.len(),
            serial: self.cache.serial,
            began: [self.work(); 2],
            predicted: None,
        });
        self.trail.lesson.clear();
        self.start_branch(prepared, None);
    }

    /// `taught` is the reason for the first literal of the trail's lesson, which the other branch has left.
    fn start_branch(&mut self, prepared: &Prepared, taught: Option<Reason>) {
        let (trail, top) = (&mut self.trail, self.stack.last_mut().expect("one is open"));
        trail.open_level();
        trail.work += self.facts.len() as u64;
        let is_consistent = trail.assume(top.lit, Reason::Decided)
            && self.facts.iter().all(|&fact| trail.assume_fact(fact))
            && taught.is_none_or(|reason| trail.assume(trail.lesson[0], reason));
        trail.lesson.clear();
        if !is_consistent {
            return;
        }
        if let Err(clash) = trail.propagate() {
            if trail.analyse(clash).is_none() {
                trail.lesson.clear();
            }
            let groups = trail
                .lesson
                .iter()
                .map(|lit| prepared.formula.groups[lit.var()]);
            groups.for_each(|group| self.activities[group as usize] += self.bump);
            return;
        }
        let (formula, values) = (&prepared.formula, &trail.values);
        let settled = |var| self.details.settle(var, values[2 * var], &formula.weights);
        let (both, found) = ((formula, &prepared.joints), &mut self.pending);
        top.weight = (self.splitter).split(both, values, top.component, found, settled);
        // The smallest is counted first, since it is the quickest to show that the branch fails.
        found[top.pending..].sort_unstable_by_key(|component| !component.range().len());
        self.other_work += 2 * self.details.saved_words(top.component.range().len()) as u64;
    }

    fn end_branch(&mut self, prepared: &Prepared) -> Option<Status> {
        let (work, is_root) = (self.work(), self.stack.len() == 1);
        let top = self.stack.last_mut().expect("one is open");
        let mut taught = None;
        if top.weight == Count::ZERO {
            self.cache.take_back(top.serial);
            self.pending.truncate(top.pending);
            match self.trail.lesson[..] {
                [] => {}
                [fact] if self.facts.contains(&fact) => {}
                [fact] => self.facts.push(fact),
                _ => taught = self.trail.learn(),
            }
        }
        self.trail.undo_to(self.trail.level() - 1);
        if is_root {
            self.trail.lesson.clear();
            return self.stack.pop().map(|root| Status::Counted(root.weight));
        }
        let Some(first) = top.first else {
            if top.weight != Count::ZERO {
                let variables = &self.splitter.order[top.component.range()];
                let words = self.details.saved_words(variables.len());
                if !grow(&mut self.saved, words, self.most_saved) {
                    return Some(Status::OutOfRoom);
                }
                self.details.save(variables, &mut self.saved);
            }
            (top.first, top.weight, top.lit) = (Some(top.weight), Count::ZERO, !top.lit);
            (top.serial, top.began[1]) = (self.cache.serial, work);
            self.start_branch(prepared, taught);
            return None;
        };
        self.details
            .mix(&self.saved[top.saved..], [first, top.weight]);
        let share = (top.began[1] - top.began[0]) as f64 / (work - top.began[0]) as f64;
        self.balance = [self.balance[0] + share, self.balance[1] + 1.0 - share];
        let weight = first + top.weight;
        self.close(weight);
        None
    }

    /// Ends the last component, whose details are in place.
    fn close(&mut self, weight: Count) {
        let top = self.stack.pop().expect("one is open");
        self.saved.truncate(top.saved);
        self.trail.lesson.clear();
        if weight != Count::ZERO {
            let variables = &self.splitter.order[top.component.range()];
            let words = self.details.saved_words(variables.len());
            let write = |to: &mut Vec<u64>| self.details.save(variables, to);
            self.cache.put(top.component.key, weight, words, write);
            self.other_work += 150 + 2 * words as u64;
        }
        let parent = self.stack.last_mut().expect("the root is not closed");
        parent.weight = parent.weight * weight;
    }

    /// Abandons the search of the component at a depth above 0, for a weight and details found otherwise.
    pub fn overrule(&mut self, depth: usize, weight: Count) {
        self.abandon(depth);
        self.close(weight);
    }

    /// Starts the component at a depth above 0 again, with a branching on one of its literals.
    pub fn branch_again(&mut self, prepared: &Prepared, depth: usize, lit: Lit) {
        self.abandon(depth);
        let top = self.stack.pop().expect("one is open");
        self.saved.truncate(top.saved);
        self.open(prepared, top.component, lit);
    }

    fn abandon(&mut self, depth: usize) {
        self.trail.undo_to(self.level_before(depth));
        // Its open branches have not been shown to have solutions.
        self.cache.take_back(self.stack[depth].serial);
        self.pending.truncate(self.stack[depth].pending);
        self.stack.truncate(depth + 1);
    }

    /// Roughly the work that the open components still take, if second branches go as they have so far.
    pub fn work_left(&self) -> f64 {
        let ratio = self.balance[1] / self.balance[0];
        let unfinished = self
            .stack
            .iter()
            .skip(1)
            .filter(|open| open.first.is_none());
        let with_second =
            |left: f64, open: &Branch| left + ratio * (left + (self.work() - open.began[0]) as f64);
        unfinished.rev().fold(0.0, with_second)
    }

    /// The trail's level when the component at this depth was found.
    fn level_before(&self, depth: usize) -> usize {
        self.trail.level() - (self.stack.len() - depth)
    }
}
