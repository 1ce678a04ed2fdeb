//! Branch and bound for the best assignments, which does not pay for the model's width.
//!
//! Only searching tells how long a search takes. So it gets a share of the time that the other
//! strategies would take: a small one, or a large one while it is closing its gap. That starts during
//! planning, where it proves most answers that it can prove at all.

mod allowance;
mod evaluator;
mod probe;
mod pursuit;
mod question;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use allowance::Allowance;
pub use evaluator::{evaluate, hand_over};
use probe::Probe;
pub use probe::{cost_of_row, may_gain};
use pursuit::{Grant, Pursuit};
pub use pursuit::{MOST_ENTRIES, Started, brief};
pub use question::Question;

use super::{Context, Plan, Request, Strategy, choose, patience::Patience, race::Companion};
use crate::{
    base::{Error, Result},
    query::{Answer, CheckedQuery},
    runtime::{Budget, Stage},
};

/// The outlook is looked at again once the work has grown by this factor.
const TURN: f64 = 1.25;

#[derive(Clone, Debug)]
pub enum Search {
    /// Planning has found the answer. There is none if the evidence is impossible.
    Proved(Option<Arc<Answer>>),
    /// The search goes first, and this plan answers if it does not.
    Before(Grant, Arc<Plan>),
    /// The other strategies are planned only if the search has not ended within this. It has no end
    /// if they have been found hopeless.
    Open(Grant, Allowance),
    /// A loaded plan keeps only its cost.
    Stored,
}

/// The other strategies' plan, unless it passes the budget or the time `limit`.
pub fn if_it_can_run(outcome: Result<Arc<Plan>>, limit: f64) -> Result<Option<Arc<Plan>>> {
    match outcome {
        Err(Error::Budget { .. }) => Ok(None),
        plan => Ok(Some(plan?).filter(|plan| plan.can_run_in(limit))),
    }
}

impl Strategy for Search {
    fn companion<'a>(request: &'a Request, to_beat: f64) -> Option<Box<dyn Companion + 'a>> {
        Some(Box::new(Probe::new(request, to_beat)?))
    }

    fn run(&self, plan: &Plan, query: &CheckedQuery, cx: Context) -> Result<Answer> {
        let (grant, mut other, mut allowance) = match self {
            Self::Proved(answer) => {
                return answer
                    .as_deref()
                    .cloned()
                    .map_or_else(|| Answer::impossible(query.task), Ok);
            }
            Self::Before(grant, other) => (
                grant,
                Some(other.clone()),
                Allowance::before_a_run(other.cost.seconds),
            ),
            Self::Open(grant, allowance) => (grant, None, *allowance),
            Self::Stored => return Err(Error::unsuited_plan("its search was not planned")),
        };
        let budget = &Budget::new(Some(plan.cost.peak_bytes));
        let (cx, limit) = (
            Context {
                budget,
                may_search: false,
                ..cx
            },
            cx.options.time_limit,
        );
        let request = Request::new(cx, &plan.key, Some(query), None)?;
        let mut pursuit = Pursuit::new(&request, *grant, &query.findings);
        pursuit.take_up(plan);
        let mut patience = Patience::new(limit);
        loop {
            let spare = other.as_ref().map_or(f64::INFINITY, |other| {
                Allowance::spare(limit, other.cost.seconds)
            });
            let turn = spare.min(TURN * pursuit.spent());
            if let Some(found) = pursuit.advance(allowance, turn, Stage::Running)? {
                return found.map_or_else(|| Answer::impossible(query.task), Ok);
            }
            let spent = pursuit.spent();
            let is_hopeless = patience.has_run_out(spent, pursuit.outlook().seconds);
            if !is_hopeless && spent < spare && pursuit.left_of(allowance) > 0.0 {
                continue;
            }
            if let Some(other) = other {
                drop(pursuit);
                return other.run(query, cx);
            }
            // Its allowance is a share of the least that the others could take.
            if is_hopeless && allowance.sure > limit {
                let state = match pursuit.outlook().gap {
                    f64::INFINITY => "a search has found no assignment".into(),
                    gap => format!("a search's best log weight may still be beaten by {gap:.3e}"),
                };
                return Err(plan.given_up(&state, limit));
            }
            other = if_it_can_run(choose(&request), limit)?;
            let seconds = other
                .as_ref()
                .map_or(f64::INFINITY, |other| other.cost.seconds);
            allowance = Allowance::before_a_run(seconds);
        }
    }

    fn parts(&self) -> &[Arc<Plan>] {
        match self {
            Self::Before(_, other) => std::slice::from_ref(other),
            _ => &[],
        }
    }

    fn is_general(&self) -> bool {
        false
    }

    fn is_sampled(&self) -> bool {
        !matches!(self, Self::Before(..))
    }

    fn is_always_tried(&self) -> bool {
        !matches!(self, Self::Before(..))
    }

    fn is_ready(&self) -> bool {
        !matches!(self, Self::Stored)
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Proved(Some(answer)) => 4 * answer.states.len() + 8 * answer.log_weights.len(),
            _ => 0,
        }
    }
}
