//! Sums over a model that its zeros rule, by a search that does not pay for the model's width.
//!
//! The model is `prepared`: it becomes weighted clauses (`formula`, `cubes`), which are shrunk (`shrink`,
//! `solve`, `defined`).
//!
//! The search (`walk`) branches near the centre of a dtree (`guide`), propagates and learns
//! from conflicts (`trail`), splits what is left (`components`), and counts each component once while
//! there is room (`cache`). Components that are narrow go to the evaluator (`narrow`). Posteriors and
//! samples are found in the same pass (`details`). Threads and the entries of a joint are `cases`, each for a `lane`.
//! A long count that is mostly the evaluator's work starts again, and branches to save that (`advice`).
//!
//! No weight overflows or underflows. The cache knows a component by 128 random bits, so among 10^10
//! components two are confused with a chance of 10^-19. Work is counted and the clock is not read, so
//! the same options give the same answer.

mod advice;
mod cache;
mod cases;
mod components;
mod cubes;
mod defined;
mod details;
mod formula;
mod guide;
mod lane;
mod narrow;
mod prepared;
mod shrink;
mod solve;
#[cfg(test)]
mod tests;
mod trail;
mod walk;

use std::{f64::consts::LN_2, sync::Arc};

use cases::Cases;
use details::Detail;
use fastrand::Rng;
use formula::Lit;
use lane::Lane;
use narrow::Lookout;
pub use prepared::Prepared;
use walk::Counter;

use super::HandOver;
use crate::{
    base::{Count, Result, Threshold, try_filled},
    query::{Answer, Task},
    runtime::{Control, Workers},
};

const SECONDS_PER_WORK: f64 = 1e-9;
/// The share of a lane's spare bytes for the evaluator.
const EVALUATOR_SHARE: f64 = 0.4;
/// Samples are drawn in batches of up to so many words. Each batch takes a count.
const MOST_WORDS: Threshold = Threshold::new(128.0, 1.0);
/// Room is sought for the details of a path of so many components, of half the variables each.
const USUAL_DEPTH: usize = 256;
/// A count takes advice after so many seconds, if the evaluator has had this share of them, and it
/// expects to take this many times as long.
const BEFORE_ADVICE: Threshold = Threshold::new(0.2, 1e-6);
const SHARE_HANDED: Threshold = Threshold::new(0.5, 1e-9);
const FAR_FROM_DONE: Threshold = Threshold::new(20.0, 1.0);

fn least_detail(task: &Task) -> Detail {
    match task {
        Task::Marginals(variables) if !variables.is_empty() => Detail::Posteriors,
        Task::Sample { count: 1.., .. } => Detail::Samples(1),
        _ => Detail::Nothing,
    }
}

pub enum Tally {
    Going,
    /// `None` if the model has no weight.
    Done(Option<Answer>),
    /// It needs more bytes than it was given.
    OutOfRoom,
}

/// One count, which goes on in turns.
pub struct Counting {
    pub prepared: Arc<Prepared>,
    task: Task,
    cases: Cases,
    takes_advice: bool,
    /// It seeks no advice until it has spent so many seconds.
    next_advice: f64,
    /// None if propagation refutes the formula.
    lanes: Vec<Lane>,
    bytes: f64,
    rng: Rng,
    /// The samples, of which so many have been drawn, and the work that they have taken.
    states: Vec<u32>,
    drawn: usize,
    work_before: u64,
    /// The work of the last batch, if these lanes have ended one.
    batch_work: Option<u64>,
    /// How often its estimate has had a new basis: new lanes, or their first whole batch.
    bases: usize,
}

impl Counting {
    /// Whether it can answer this task.
    pub fn serves(task: &Task) -> bool {
        match task {
            Task::Evidence | Task::Marginals(_) | Task::Joint(_) | Task::Sample { .. } => true,
            Task::Map(variables) => variables.is_empty(),
            Task::Families | Task::Gradients | Task::TopK(_) => false,
        }
    }

    /// `bytes` are at least [`Prepared::least_bytes`].
    pub fn new(
        prepared: &Arc<Prepared>,
        task: &Task,
        lanes: usize,
        bytes: f64,
        control: &Control,
    ) -> Result<Self> {
        let (formula, mut kind) = (&prepared.formula, least_detail(task));
        let (mut rng, mut states) = (Rng::with_seed(0), Vec::new());
        if let Task::Sample { count, seed } = *task {
            rng.seed(seed);
            states = try_filled(count.saturating_mul(formula.states.len()), 0)?;
            let batches = (1..=count.div_ceil(64).min(MOST_WORDS.count())).map(Detail::Samples);
            let fitting = batches
                .rev()
                .find(|&kind| prepared.bytes_with(kind, USUAL_DEPTH, task, lanes) <= bytes);
            kind = fitting.unwrap_or(kind);
        }
        let mut counting = Self {
            prepared: prepared.clone(),
            task: task.clone(),
            cases: Cases::new(prepared, task, lanes),
            takes_advice: false,
            next_advice: BEFORE_ADVICE.get(),
            lanes: Vec::new(),
            bytes,
            rng,
            states,
            drawn: 0,
            work_before: 0,
            batch_work: None,
            bases: 0,
        };
        if formula.constant != Count::ZERO {
            counting.start_lanes(kind);
        }
        if lanes > 1 {
            let first = Vec::from_iter(prepared.first_variables().map(Lit::of));
            counting.share_out(&first, control)?;
        }
        Ok(counting)
    }

    /// They take the place of any that it has, and carry on their count of the work.
    fn start_lanes(&mut self, kind: Detail) {
        self.work_before = self.work();
        (self.batch_work, self.bases) = (None, self.bases + 1);
        self.lanes.clear();
        let (prepared, lanes) = (&self.prepared, self.cases.lanes);
        let over = self.bytes - prepared.bytes_with(kind, 0, &self.task, lanes);
        let spare = prepared.spare(kind, 0) + over / lanes as f64;
        let lane = |number| {
            let own = (1.0 - EVALUATOR_SHARE) * spare;
            let mut counter = Counter::new(prepared, kind, own, self.rng.u64(..))?;
            counter.other_work = self.work_before;
            let lookout = Lookout::new(EVALUATOR_SHARE * spare, self.takes_advice);
            Some(Lane::new(counter, lookout, number, &self.cases))
        };
        self.lanes = (0..lanes).map_while(lane).collect();
    }

    /// Gives new lanes their cases, by the first of these literals.
    fn share_out(&mut self, lits: &[Lit], control: &Control) -> Result<()> {
        match &mut self.lanes[..] {
            [first, _, ..] => (self.cases).share_out(lits, &mut first.counter.trail, control),
            _ => Ok(()),
        }
    }

    fn work(&self) -> u64 {
        self.busiest().map_or(0, |lane| lane.counter.work())
    }

    /// Seconds of counted work, in the busiest lane.
    pub fn spent(&self) -> f64 {
        SECONDS_PER_WORK * self.work() as f64
    }

    /// Of the whole count. It may be off by orders of magnitude, either way.
    pub fn seconds(&self) -> f64 {
        let of_lane = |lane: &Lane| {
            let done = lane.counter.work().saturating_sub(self.work_before);
            let batches = match (&self.task, lane.counter.details.kind) {
                (Task::Sample { count, .. }, Detail::Samples(words)) => {
                    (count - self.drawn).div_ceil(64 * words)
                }
                _ => 1,
            };
            let known = self.batch_work.map(|work| work.max(done) as f64);
            batches as f64 * known.unwrap_or_else(|| lane.whole_work(&self.cases, done))
        };
        let work = self.lanes.iter().map(of_lane).fold(0.0, f64::max);
        (SECONDS_PER_WORK * (self.work_before as f64 + work)).min(f64::MAX.sqrt())
    }

    /// Goes on until it has spent so many seconds, or has ended a batch of samples.
    pub fn advance(
        &mut self,
        seconds: f64,
        workers: &Workers,
        control: &Control,
        hand: HandOver,
    ) -> Result<Tally> {
        // This comes first, so that the estimate after the turn rests on some work.
        if self.needs_advice() {
            self.seek_advice(control)?;
        }
        let (until, both) = (
            (seconds / SECONDS_PER_WORK) as u64,
            (&*self.prepared, &self.cases),
        );
        let fitted = workers.with_each(&mut self.lanes, control, |lane| {
            lane.advance(both, until, control, hand)
        });
        if fitted
            .into_iter()
            .collect::<Result<Vec<_>>>()?
            .contains(&false)
        {
            // Smaller batches of samples leave room for longer paths.
            let Detail::Samples(words @ 2..) = self.lanes[0].counter.details.kind else {
                return Ok(Tally::OutOfRoom);
            };
            self.start_lanes(Detail::Samples(words.div_ceil(4)));
            return Ok(Tally::Going);
        }
        match self.lanes.iter().all(|lane| lane.is_done) {
            true => self.gather(control),
            false => Ok(Tally::Going),
        }
    }

    /// It grows when `seconds` can no longer be compared with its earlier values.
    pub fn bases(&self) -> usize {
        self.bases
    }

    fn busiest(&self) -> Option<&Lane> {
        self.lanes.iter().max_by_key(|lane| lane.counter.work())
    }

    /// Whether the evaluator does most of the work, and the end is far off.
    fn needs_advice(&self) -> bool {
        let spent = self.spent();
        let handed = self.busiest().map_or(0, |lane| lane.lookout.handed);
        !self.takes_advice
            && spent >= self.next_advice
            && SECONDS_PER_WORK * handed as f64 >= SHARE_HANDED.get() * spent
            && self.seconds() >= FAR_FROM_DONE.get() * spent
    }

    /// Starts again, if there is any advice on where to branch.
    fn seek_advice(&mut self, control: &Control) -> Result<()> {
        self.next_advice = 2.0 * self.spent();
        let Some(lane) = self.busiest() else {
            return Ok(());
        };
        let kind = lane.counter.details.kind;
        let lits = (lane.lookout).advised(&self.prepared, &lane.counter, control)?;
        if !lits.is_empty() {
            self.takes_advice = true;
            self.start_lanes(kind);
            self.share_out(&lits, control)?;
        }
        Ok(())
    }

    /// Joins the lanes' results.
    fn gather(&mut self, control: &Control) -> Result<Tally> {
        let (formula, work) = (&self.prepared.formula, self.work());
        let total: Count = self.lanes.iter().map(|lane| lane.total).sum();
        let Some((first, others)) = self
            .lanes
            .split_first_mut()
            .filter(|_| total != Count::ZERO)
        else {
            return Ok(Tally::Done(None));
        };
        let (details, mut so_far) = (&mut first.counter.details, first.total);
        details.restore(&first.details);
        for lane in others.iter() {
            details.mix(&lane.details, [lane.total, so_far]);
            so_far += lane.total;
            (first.weights.iter_mut().zip(&lane.weights)).for_each(|(sum, &own)| *sum += own);
        }
        let mut answer = Answer {
            log_evidence: vec![LN_2 * (total * formula.constant).log2()],
            ..Answer::default()
        };
        match &self.task {
            Task::Marginals(variables) => {
                let lits = variables
                    .iter()
                    .flat_map(|&var| &formula.states[var as usize]);
                answer.values.reserve_exact(lits.clone().count());
                answer
                    .values
                    .extend(lits.map(|&lit| details.posterior(lit)));
            }
            Task::Joint(_) => answer
                .values
                .extend(first.weights.iter().map(|&w| (w / total).value())),
            Task::Map(_) => answer.log_weights = std::mem::take(&mut answer.log_evidence),
            &Task::Sample { count, .. } if count > 0 => {
                details.define(&formula.definitions);
                let batch = (count - self.drawn).min(64 * details.kind.words());
                for (line, lits) in self.states.chunks_mut(count).zip(formula.states.iter()) {
                    control.check()?;
                    for (sample, state) in line[self.drawn..][..batch].iter_mut().enumerate() {
                        let held = lits.iter().position(|&lit| details.holds(lit, sample));
                        *state = held.expect("a sample has a state of each variable") as u32;
                    }
                }
                self.bases += usize::from(self.batch_work.is_none());
                self.batch_work = Some(work - self.work_before);
                (self.drawn, self.work_before) = (self.drawn + batch, work);
                if self.drawn < count {
                    self.lanes.iter_mut().for_each(Lane::rewind);
                    return Ok(Tally::Going);
                }
                answer.states = std::mem::take(&mut self.states);
            }
            _ => {}
        }
        Ok(Tally::Done(Some(answer)))
    }
}
