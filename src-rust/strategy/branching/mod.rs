//! Sums by a search that propagates zeros, on what simplifying has left of a query.
//!
//! Only counting tells how long a count takes. So, like the search for best assignments, it gets a
//! share of the time that the other strategies would take, and that starts during planning.

mod promise;
mod scout;

use std::sync::Arc;

use promise::Promise;
use scout::Scout;

use super::{
    Context, Plan, Request, Strategy, choose,
    patience::Patience,
    race::Companion,
    search::{Allowance, hand_over, if_it_can_run},
};
use crate::{
    base::{Error, Result, Threshold},
    model::Model,
    query::{Answer, CheckedQuery},
    runtime::{Budget, Progress, Stage},
    search::{Counting, Prepared, Tally},
    simplify,
};

/// The seconds between two looks at its estimate.
const TURN: Threshold = Threshold::new(0.1, 1e-6);
/// An open count may go on past its seconds, while it expects to end within this many times those.
const GRACE: f64 = 2.0;

#[derive(Clone, Debug)]
pub struct Branching {
    /// Missing from a loaded plan, and from one that has its answer.
    pub prepared: Option<Arc<Prepared>>,
    pub course: Course,
}

#[derive(Clone, Debug)]
pub enum Course {
    /// Planning has found the answer. There is none if the evidence is impossible.
    Counted(Option<Arc<Answer>>),
    /// The count goes first, and this plan answers if it does not.
    Before(Arc<Plan>),
    /// The other strategies are planned only if the count is late for so many seconds: see [`GRACE`].
    Open(f64),
}

fn advance(counting: &mut Counting, seconds: f64, cx: Context) -> Result<Tally> {
    let hand = |model, task: &_, seconds, bytes| hand_over(cx, model, task, seconds, bytes);
    counting.advance(seconds, cx.workers, cx.control, &hand)
}

impl Strategy for Branching {
    fn companion<'a>(request: &'a Request, _: f64) -> Option<Box<dyn Companion + 'a>> {
        Some(Box::new(Scout::new(request)?))
    }

    fn run(&self, plan: &Plan, query: &CheckedQuery, cx: Context) -> Result<Answer> {
        let impossible = || Answer::impossible(query.task);
        let (mut other, alone) = match &self.course {
            Course::Counted(answer) => {
                return answer.as_deref().cloned().map_or_else(impossible, Ok);
            }
            Course::Before(other) => (Some(other.clone()), f64::INFINITY),
            Course::Open(seconds) => (None, *seconds),
        };
        let unplanned = || Error::unsuited_plan("its search was not planned");
        let prepared = self.prepared.as_ref().ok_or_else(unplanned)?;
        let (peak, limit) = (plan.cost.peak_bytes, cx.options.time_limit);
        let mut bytes = peak.saturating_sub(plan.key.reserved) as f64;
        if alone < f64::INFINITY {
            let least = prepared.least_bytes(query.task, plan.cost.lanes);
            bytes = (bytes - planning_bytes(&cx.network.model)).max(least.min(bytes));
        }
        let promise = Promise::of(&cx.network.model);
        let mut counting = Counting::new(prepared, query.task, plan.cost.lanes, bytes, cx.control)?;
        let (mut patience, mut has_asked) = (Patience::new(limit), other.is_some());
        loop {
            let (turn, bases) = (counting.spent() + TURN.get(), counting.bases());
            let is_out_of_room = match advance(&mut counting, turn, cx)? {
                Tally::Done(answer) => return answer.map_or_else(impossible, Ok),
                tally => matches!(tally, Tally::OutOfRoom),
            };
            let (spent, seconds) = (counting.spent(), counting.seconds());
            cx.control.report(Progress {
                stage: Stage::Running,
                fraction: None,
                best: None,
                gap: None,
            });
            if counting.bases() != bases {
                patience.forget_estimates(spent);
            }
            let is_stuck = is_out_of_room || patience.has_run_out(spent, seconds);
            let is_late = spent >= alone && seconds >= GRACE * alone;
            // If the others were found too slow, only a lack of room is worth asking them again.
            let is_due = is_out_of_room || is_late || is_stuck && alone < f64::INFINITY;
            if is_due && !std::mem::replace(&mut has_asked, true) {
                other = without_counting(plan, query, cx)?;
            }
            match other.as_ref().map(|other| (other, other.cost.seconds)) {
                Some((other, run)) => {
                    let spare = Allowance::spare(limit, run);
                    if is_stuck || spent >= promise.beside(run, seconds).min(spare) {
                        drop(counting);
                        return other.run(query, cx);
                    }
                }
                None if is_out_of_room => {
                    // What the budget holds beside the count has fitted the one that was given.
                    let ample = prepared.ample_bytes(query.task, cx.workers.threads());
                    let given = cx.budget.bytes();
                    let needed = given.saturating_add(ample as u64);
                    return Err(Error::Budget { given, needed });
                }
                None if is_stuck => return Err(plan.given_up("a count has no end in sight", limit)),
                None => {}
            }
        }
    }

    fn parts(&self) -> &[Arc<Plan>] {
        match &self.course {
            Course::Before(other) => std::slice::from_ref(other),
            _ => &[],
        }
    }

    fn is_general(&self) -> bool {
        false
    }

    fn is_sampled(&self) -> bool {
        !matches!(self.course, Course::Before(_))
    }

    fn is_always_tried(&self) -> bool {
        self.is_sampled()
    }

    fn is_ready(&self) -> bool {
        self.prepared.is_some() || matches!(self.course, Course::Counted(_))
    }

    fn bytes(&self) -> usize {
        match (&self.course, &self.prepared) {
            (Course::Counted(Some(answer)), _) => 8 * answer.values.len(),
            (_, prepared) => prepared.as_ref().map_or(0, |prepared| prepared.bytes()),
        }
    }
}

/// No less than [`without_counting`] takes: it simplifies again, and compiles several programs.
fn planning_bytes(model: &Model) -> f64 {
    4.0 * simplify::bytes(model)
}

/// The other strategies' plan within this one's memory, if it can run.
fn without_counting(plan: &Plan, query: &CheckedQuery, cx: Context) -> Result<Option<Arc<Plan>>> {
    let cx = Context {
        budget: &Budget::new(Some(plan.cost.peak_bytes)),
        may_search: false,
        ..cx
    };
    let request = Request::new(cx, &plan.key, Some(query), None)?;
    if_it_can_run(choose(&request), cx.options.time_limit)
}
