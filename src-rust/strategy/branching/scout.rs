//! The tries at counting that go on beside the planning, and the plans that come of them.

use std::{
    cell::{Cell, OnceCell, RefCell},
    sync::Arc,
};

use super::{Branching, Course, Promise, advance, planning_bytes};
use crate::{
    base::{Error, Result, Threshold},
    program::timing::SECONDS_PER_OPERATION,
    query::{Ask, Task},
    search::{Counting, Prepared, Tally},
    strategy::{
        Context, Cost, Method, Plan, Request, Smaller,
        race::{Companion, Milestone},
        search::Allowance,
    },
};

/// Planning counts for so many seconds, or as a multiple of its own, and with few bytes beyond the least.
const FIRST_SECONDS: Threshold = Threshold::new(0.1, 1e-7);
const TIMES_PLANNING: Threshold = Threshold::new(3.0, 1e-6);
const FIRST_BYTES: Threshold = Threshold::new(6.4e7, 1.0);
/// Other queries may take the whole budget between two turns. So a count that takes more than this
/// share of it is forgotten, and starts again when it can go on for so many times as long.
const MOST_PARKED: Threshold = Threshold::new(1.0 / 16.0, 1e-9);
const WORTH_A_RESTART: f64 = 2.0;
/// The most seconds for preparing a count. It starts again when it deserves so many times as long.
const MOST_PREPARING: f64 = 1.0;
const GROWTH: f64 = 4.0;
/// Planning ends once the count deserves this many times its first seconds and the planning so far.
const TAKING_OVER: f64 = 8.0;
/// To draw one state of a sample, and the samples that take as long as a count.
const SECONDS_PER_CELL: f64 = 5e-9;
const SAMPLES_PER_COUNT: f64 = 1000.0;

/// The count that goes on in planning.
struct Try {
    prepared: Arc<Prepared>,
    /// Missing between turns, unless it is small beside the budget.
    counting: Option<Counting>,
    /// The seconds of work in its last turn and those before it, and its estimate of the whole.
    spent: f64,
    expects: f64,
    /// The seconds that its preparation was given, and the bytes that it may take.
    effort: f64,
    bytes: f64,
    has_ended: bool,
}

pub struct Scout<'a> {
    request: &'a Request<'a>,
    root: &'a Arc<Smaller>,
    promise: Promise,
    /// Whether the budget has proved too small.
    has_no_room: Cell<bool>,
    last: RefCell<Option<Try>>,
    won: OnceCell<Arc<Plan>>,
}

impl<'a> Scout<'a> {
    /// `None` if counting does not serve the query, or it has no zeros to propagate.
    pub fn new(request: &'a Request) -> Option<Self> {
        let (cx, simplified) = (request.cx, request.simplified.get());
        let root = (request.origin).or_else(|| simplified?.as_ref()?.smaller.as_ref())?;
        let is_served = matches!(&request.key.ask, Ask::Task(task) if Counting::serves(task));
        // A checkpoint can resume only a program.
        (is_served && cx.may_search && cx.options.checkpoint.is_none()).then_some(())?;
        let promise = Promise::of(&root.network.model);
        promise.is_worth_a_try().then(|| Self {
            request,
            root,
            promise,
            has_no_room: Cell::new(false),
            last: RefCell::new(None),
            won: OnceCell::new(),
        })
    }

    fn task(&self) -> &Task {
        &self.root.reduction.task
    }

    /// The bytes that the budget has for the count.
    fn room(&self) -> f64 {
        (self.request.cx.budget.bytes()).saturating_sub(self.root.key.reserved) as f64
    }

    fn prepare(&self, seconds: f64) -> Result<Arc<Prepared>> {
        let (cx, model) = (self.request.cx, &self.root.network.model);
        Prepared::new(model, self.task(), seconds, cx.options.seed, cx.control).map(Arc::new)
    }

    /// A plan serves every seed, so it cannot hold samples. Planning only weighs their model.
    fn samples(&self) -> Option<f64> {
        match *self.task() {
            Task::Sample { count, .. } => Some(count as f64),
            _ => None,
        }
    }

    /// `None` if the budget has no room for it.
    fn start(&self, effort: f64) -> Result<Option<Try>> {
        if Prepared::literal_bytes(&self.root.network.model) > self.room() {
            self.has_no_room.set(true);
            return Ok(None);
        }
        let prepared = self.prepare(effort)?;
        let least = prepared.least_bytes(self.task(), 1);
        if least > self.room() {
            self.has_no_room.set(true);
            return Ok(None);
        }
        Ok(Some(Try {
            prepared,
            counting: None,
            spent: 0.0,
            expects: 0.0,
            effort,
            bytes: self.room().min(least + FIRST_BYTES.get()),
            has_ended: false,
        }))
    }

    /// Predicted for the run.
    fn seconds(&self, found: &Try) -> f64 {
        let (count, variables) = (
            self.samples().unwrap_or(0.0),
            self.root.network.model.cards().len(),
        );
        found.expects * (1.0 + count / SAMPLES_PER_COUNT)
            + SECONDS_PER_CELL * count * variables as f64
    }

    /// Counts on if it deserves so many seconds, once planning has `spent` those and has a `run` of those.
    fn try_for(&self, deserved: f64, spent: f64, run: f64) -> Result<()> {
        if self.won.get().is_some() || self.has_no_room.get() || deserved < self.promise.least {
            return Ok(());
        }
        let last = &mut *self.last.borrow_mut();
        let effort = self.promise.preparing(deserved, run).min(MOST_PREPARING);
        if last
            .as_ref()
            .is_none_or(|last| effort >= GROWTH * last.effort)
        {
            *last = None;
            *last = self.start(effort)?;
        }
        let Some(found) = last.as_mut().filter(|found| !found.has_ended) else {
            return Ok(());
        };
        let seconds = deserved.min(FIRST_SECONDS.get() + TIMES_PLANNING.get() * spent);
        if found.counting.is_none() && seconds < WORTH_A_RESTART * found.spent {
            return Ok(());
        }
        let tally = self.take_a_turn(found, seconds)?;
        found.has_ended = !matches!(tally, Tally::Going);
        let plan = match tally {
            Tally::Done(answer) if answer.is_none() || self.samples().is_none() => {
                self.plan(found, Course::Counted(answer.map(Arc::new)), 1, found.bytes)?
            }
            Tally::Done(_) if self.seconds(found) < run => {
                self.running(found, Course::Open(f64::INFINITY))?
            }
            _ => return Ok(()),
        };
        drop(self.won.set(plan));
        Ok(())
    }

    fn take_a_turn(&self, found: &mut Try, seconds: f64) -> Result<Tally> {
        let cx = self.request.cx;
        let _lease = cx.budget.lease(found.bytes as u64, cx.control)?;
        let task = self.samples().map_or(self.task(), |_| &Task::Evidence);
        let new = || Counting::new(&found.prepared, task, 1, found.bytes, cx.control);
        let mut counting = found.counting.take().map_or_else(new, Ok)?;
        let tally = advance(&mut counting, seconds, cx)?;
        (found.spent, found.expects) = (counting.spent(), counting.seconds());
        let may_stay = found.bytes <= MOST_PARKED.get() * cx.budget.bytes() as f64;
        found.counting = (may_stay && matches!(tally, Tally::Going)).then_some(counting);
        Ok(tally)
    }

    /// Whether the other strategies could still be planned in its run, beside the count.
    fn has_room_to_plan(&self, found: &Try) -> bool {
        let least = found
            .prepared
            .least_bytes(self.task(), self.request.cx.workers.threads());
        least + planning_bytes(&self.root.network.model) <= self.room()
    }

    /// A plan that counts in its run, on as many lanes as there is memory for.
    fn running(&self, found: &Try, course: Course) -> Result<Arc<Plan>> {
        let least = |lanes| found.prepared.least_bytes(self.task(), lanes);
        let threads = self.request.cx.workers.threads();
        let lanes = (1..=threads).rfind(|&lanes| least(lanes) <= self.room());
        let lanes = lanes.unwrap_or(1);
        let ample = found.prepared.ample_bytes(self.task(), lanes);
        let safe = if ample <= self.room() {
            ample
        } else {
            least(lanes)
        };
        self.plan(found, course, lanes, Allowance::bytes(self.room(), safe))
    }

    fn plan(&self, found: &Try, course: Course, lanes: usize, bytes: f64) -> Result<Arc<Plan>> {
        let peak_bytes = bytes.ceil() as u64 + self.root.key.reserved;
        let cost = match &course {
            Course::Before(other) => Cost {
                peak_bytes: peak_bytes.max(other.cost.peak_bytes),
                lanes,
                ..other.cost.clone()
            },
            _ => {
                let seconds = self.seconds(found).min(self.request.greedy_seconds()?);
                Cost {
                    width: found.prepared.width,
                    operations: seconds / SECONDS_PER_OPERATION,
                    seconds,
                    peak_bytes,
                    conditioned: found.prepared.first_branched(),
                    runs: 1,
                    lanes,
                    ..Cost::default()
                }
            }
        };
        let is_counted = matches!(course, Course::Counted(_));
        let prepared = (!is_counted).then(|| found.prepared.clone());
        Ok(self.whole(cost, Branching { prepared, course }))
    }

    /// The plan for the request, from the decisions for what simplifying has left of it.
    fn whole(&self, cost: Cost, branching: Branching) -> Arc<Plan> {
        let Smaller { key, network, .. } = &**self.root;
        let plan = Plan::new(key, network, cost, Method::Branching(branching));
        match self.request.origin {
            Some(_) => plan,
            None => self.request.reduced_plan(self.root, plan),
        }
    }

    /// The user's own plan, if it counts and keeps to the threads and the budget.
    fn stored(&self) -> Result<Option<Arc<Plan>>> {
        let (
            request,
            Context {
                workers, budget, ..
            },
        ) = (self.request, self.request.cx);
        let stored =
            (request.origin).map_or_else(|| self.root.part_of(request.stored), |_| request.stored);
        let Some(Plan {
            cost,
            method: Method::Branching(Branching { course, .. }),
            ..
        }) = stored
        else {
            return Ok(None);
        };
        if !(1..=workers.threads()).contains(&cost.lanes) || !budget.admits(cost.peak_bytes as f64)
        {
            return Ok(None);
        }
        let prepared = self.prepare(MOST_PREPARING)?;
        let least = prepared.least_bytes(self.task(), cost.lanes) + self.root.key.reserved as f64;
        // A plan that was never saved may hold the answer for other values.
        let course = match course {
            Course::Open(seconds) => Course::Open(*seconds),
            _ => Course::Open(f64::INFINITY),
        };
        let prepared = Some(prepared);
        Ok((least <= cost.peak_bytes as f64)
            .then(|| self.whole(cost.clone(), Branching { prepared, course })))
    }
}

impl Companion for Scout<'_> {
    fn at(&self, milestone: Milestone) -> Result<Option<Arc<Plan>>> {
        match milestone {
            Milestone::AtTheStart(_) => return self.stored(),
            Milestone::InASearch { spent, run } => {
                let first = self.request.planning_seconds();
                let deserved = self.promise.in_planning(first, spent, run);
                self.try_for(deserved, spent, run)?;
                if let (Some(found), None) = (&*self.last.borrow(), self.won.get())
                    && deserved > TAKING_OVER * (FIRST_SECONDS.get() + self.promise.least + spent)
                    && self.has_room_to_plan(found)
                {
                    let patience = deserved.min(self.request.cx.options.time_limit / 4.0);
                    drop(self.won.set(self.running(found, Course::Open(patience))?));
                }
            }
            Milestone::BeforeARun(_) => {}
        }
        Ok(self.won.get().cloned())
    }

    fn after(&self, outcome: Result<Arc<Plan>>) -> Result<Arc<Plan>> {
        let limit = self.request.cx.options.time_limit;
        let has_tried =
            |method: &Method| matches!(method, Method::Reduced(_) | Method::Branching(_));
        let other = match &outcome {
            Ok(plan) if plan.any(&has_tried) => return outcome,
            Ok(plan) => Some(plan).filter(|plan| plan.can_run_in(limit)),
            Err(Error::Budget { .. }) => None,
            Err(_) => return outcome,
        };
        let run = other.map_or(f64::INFINITY, |plan| plan.cost.seconds);
        self.try_for(self.promise.beside(run, f64::INFINITY), 0.0, run)?;
        let expects = self.last.borrow().as_ref().map(|found| self.seconds(found));
        let deserved = self.promise.beside(run, expects.unwrap_or(f64::INFINITY));
        if run < f64::INFINITY && expects.is_some_and(|seconds| seconds <= deserved) {
            self.try_for(deserved, FIRST_SECONDS.get(), run)?;
        }
        match (self.won.get(), &*self.last.borrow(), other) {
            (Some(won), ..) => Ok(won.clone()),
            (None, Some(found), None) => self.running(found, Course::Open(f64::INFINITY)),
            (None, Some(found), Some(other))
                if deserved > GROWTH * FIRST_SECONDS.get().max(found.spent / 2.0)
                    && (self.request.origin.is_some() || self.has_room_to_plan(found)) =>
            {
                // The other plan is for the whole query, unless that is what simplifying has left.
                let course = match self.request.origin {
                    Some(_) => Course::Before(other.clone()),
                    None => Course::Open(deserved),
                };
                self.running(found, course)
            }
            _ => outcome,
        }
    }
}
