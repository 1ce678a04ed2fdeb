//! `anytime`: the exact answer if it fits in the time, and otherwise bounds and an estimate.
//!
//! The query is planned as usual, but in a hurry. A plan that may end in time is run, after a short
//! estimate if that is in doubt. Whatever time is left goes to `estimate/`, by way of `turns`,
//! `rewriting` and `costs`.

mod costs;
mod crude;
mod hurry;
mod pace;
mod rewriting;
mod turns;

use std::sync::Arc;

pub use hurry::Hurry;
use pace::Pace;
use turns::estimate;

use super::{Context, Method, Plan, Search};
use crate::{
    base::{Error, Result},
    estimate::{Estimate, Record},
    query::{Answer, CheckedQuery, Finding, Options, Task, check_distinct},
    runtime::{Control, Progress, Stage},
};

/// What is kept back for freeing memory and for naming the result: a share of the time, and seconds
/// for each variable.
const CLOSING_SHARE: f64 = 0.01;
const CLOSING_PER_VARIABLE: f64 = 5e-7;
/// The shares of the time for planning, and for the planner's searches beside their usual ones.
const PLANNING_SHARE: f64 = 0.5;
const SEARCHING_SHARE: f64 = 0.5;
/// A run is tried if it is predicted to take up to this many times the time that is left. It is sure
/// to end if that is this many times its prediction.
const MARGIN: f64 = 4.0;
/// With no estimate yet, a run that overruns its prediction is stopped at this share of the time.
const BLIND_SHARE: f64 = 0.85;
/// An estimate goes before a run that is in doubt or takes so many seconds, and takes up to these
/// shares of the run and of the time.
const LONG_RUN: f64 = 2.0;
const FIRST_SHARES: [f64; 2] = [0.1, 0.04];
/// The share of the time for a count: usually, and if it seems set to take so many times too long.
const COUNT_SHARES: [f64; 2] = [0.85, 0.25];
const FAR_OFF: f64 = 1e6;
/// A search's allowance is a few percent of the least that elimination could take. So elimination is
/// hopeless if that allowance is over this share of the time.
const SEARCH_SHARE: f64 = 0.1;
/// An interrupted call gets so many seconds to estimate anything, and to weigh its assignment.
const LAST_SECONDS: f64 = 0.1;
/// Weighing an assignment at the end may overrun the time by this share of it, and so many seconds.
const WEIGHING_OVERTIME: [f64; 2] = [0.05, 0.02];

/// Plans a query within a context.
pub type PlanExactly<'a> = &'a dyn Fn(&CheckedQuery, Context) -> Result<Arc<Plan>>;

struct Attempt<'a> {
    query: &'a CheckedQuery<'a>,
    plan_exactly: PlanExactly<'a>,
    cx: Context<'a>,
    /// The age of the control at which the time is up.
    end: f64,
    record: Record<'a>,
    /// The latest, even if it cannot run.
    plan: Option<Arc<Plan>>,
    has_estimated: bool,
}

/// Ends when its control is so many `seconds` old or is stopped.
pub fn anytime(
    query: &CheckedQuery,
    seconds: f64,
    plan_exactly: PlanExactly,
    tries_exact: bool,
    cx: Context,
) -> Result<Estimate> {
    let model = &cx.network.model;
    let (Task::Evidence | Task::Marginals(_) | Task::Map(_), None) = (query.task, query.rows)
    else {
        let cause = "anytime serves only log_evidence, marginals, mpe and marginal_map";
        return Err(Error::Argument(cause.into()));
    };
    if seconds.is_nan() || seconds < 0.0 || seconds == f64::INFINITY {
        return Err(Error::Argument(format!(
            "time must be a finite number of seconds, not {seconds}"
        )));
    }
    check_distinct(
        model,
        query.key().targets().into_iter().flatten().copied(),
        "the query",
    )?;
    let seconds = seconds.min(cx.options.time_limit);
    let closing = CLOSING_SHARE * seconds + CLOSING_PER_VARIABLE * model.cards().len() as f64;
    let unstopped = Control::default();
    let mut attempt = Attempt {
        query,
        plan_exactly,
        cx,
        end: seconds - closing.min(seconds / 2.0),
        record: Record::new(
            crude::answer(model, query),
            crude::upper(model, query),
            cx.control,
        ),
        plan: None,
        has_estimated: false,
    };
    match attempt.pursue(tries_exact) {
        Err(Error::Interrupted) if !attempt.has_estimated && attempt.left() > LAST_SECONDS => {
            attempt.cx.control = &unstopped;
            attempt.estimate(LAST_SECONDS)?;
        }
        Err(Error::Interrupted) => {}
        outcome => outcome?,
    }
    let [share, more] = WEIGHING_OVERTIME;
    let overtime = attempt.end + share * seconds + more - cx.control.elapsed();
    attempt.cx.control = &unstopped;
    attempt.weigh(overtime.min(share * cx.control.elapsed() + LAST_SECONDS))?;
    Ok(attempt.record.finish())
}

impl Attempt<'_> {
    fn left(&self) -> f64 {
        (self.end - self.cx.control.elapsed()).max(0.0)
    }

    fn is_done(&self) -> bool {
        self.record.estimate().is_exact
    }

    fn pursue(&mut self, tries_exact: bool) -> Result<()> {
        if self.record.estimate().upper == f64::NEG_INFINITY {
            self.record.settle(Answer::impossible(self.query.task)?);
        }
        for may_search in [true, false].into_iter().filter(|_| tries_exact) {
            let Some(plan) = self.plan(may_search)? else {
                break;
            };
            let Some(allowance) = plan.find(&|method| match method {
                Method::Search(Search::Open(_, allowance)) => Some(allowance.sure),
                _ => None,
            }) else {
                self.run(&plan)?;
                break;
            };
            // The estimate does the search. If that does not end, elimination is planned after all.
            if allowance > SEARCH_SHARE * self.left() {
                break;
            }
            self.estimate(allowance)?;
        }
        self.estimate(self.left())
    }

    fn options(&self, time_limit: f64) -> Options {
        Options {
            time_limit,
            checkpoint: None,
            ..self.cx.options.clone()
        }
    }

    /// `None` if the query has been answered, or no plan was found in time.
    fn plan(&mut self, may_search: bool) -> Result<Option<Arc<Plan>>> {
        if self.is_done() {
            return Ok(None);
        }
        let outcome = (self.plan_exactly)(
            self.query,
            Context {
                options: &self.options(self.left()),
                control: &Control::default().within(self.cx.control, PLANNING_SHARE * self.left()),
                share: SEARCHING_SHARE,
                may_search,
                is_hurried: true,
                ..self.cx
            },
        );
        let plan = unless_refused(self.cx.control, outcome)?;
        self.plan = plan.clone().or(self.plan.take());
        Ok(plan)
    }

    fn run(&mut self, plan: &Arc<Plan>) -> Result<()> {
        let (predicted, left) = (plan.seconds(), self.left());
        if !plan.can_run_in(MARGIN * left) {
            return Ok(());
        }
        let is_in_doubt = MARGIN * predicted > left;
        if is_in_doubt || predicted > LONG_RUN {
            self.estimate((FIRST_SHARES[0] * predicted).min(FIRST_SHARES[1] * left))?;
        }
        if self.is_done() {
            return Ok(());
        }
        let share = match plan.is_too_uncertain() {
            true => COUNT_SHARES[usize::from(predicted > FAR_OFF * left)],
            false if self.has_estimated => 1.0,
            false => BLIND_SHARE,
        };
        let (left, pace) = (self.left(), Pace::new(self.cx.control, self.end));
        let keeps_pace = |progress: Progress| match progress.fraction {
            Some(done) if done > 0.0 && progress.stage == Stage::Running => pace.holds(done),
            _ => true,
        };
        let outcome = plan.answer(
            self.query,
            Context {
                options: &self.options(left.max(predicted)),
                control: &Control::polling(&keeps_pace).within(self.cx.control, share * left),
                ..self.cx
            },
        );
        if let Some(answer) = unless_refused(self.cx.control, outcome)? {
            self.record.settle(answer);
        }
        Ok(())
    }

    fn estimate(&mut self, seconds: f64) -> Result<()> {
        if self.is_done() {
            return Ok(());
        }
        self.has_estimated = true;
        let cx = Context {
            options: &Options {
                order: None,
                ..self.options(seconds)
            },
            control: &Control::default().within(self.cx.control, seconds),
            ..self.cx
        };
        let outcome = estimate(
            self.query,
            self.plan.as_deref(),
            seconds,
            cx,
            &mut self.record,
        );
        unless_refused(self.cx.control, outcome).map(drop)
    }

    /// Gives an assignment its true weight if it has only a bound on that, and so many `seconds` do.
    fn weigh(&mut self, seconds: f64) -> Result<()> {
        let Estimate {
            answer, is_founded, ..
        } = self.record.estimate();
        let (Task::Map(asked), false) = (self.query.task, *is_founded || seconds <= 0.0) else {
            return Ok(());
        };
        let control = &Control::default().within(self.cx.control, seconds);
        let chosen = Vec::from_iter(answer.states.iter().map(|&state| Finding::State(state)));
        let mut whole = CheckedQuery::plain(&Task::Evidence);
        // The sort is stable, so a chosen state takes the place of a finding on its variable.
        whole.findings = asked.iter().copied().zip(&chosen).collect();
        whole.findings.extend(&self.query.findings);
        whole.findings.sort_by_key(|finding| finding.0);
        whole.findings.dedup_by_key(|finding| finding.0);
        let likelihood = |(&v, &state): (_, &u32)| Some(self.query.finding(v)?.weight(state).ln());
        let log_likelihood: f64 = asked
            .iter()
            .zip(&answer.states)
            .filter_map(likelihood)
            .sum();
        let options = &self.options(seconds);
        let cx = Context {
            options,
            control,
            is_hurried: true,
            ..self.cx
        };
        let plan = control
            .check()
            .and_then(|()| (self.plan_exactly)(&whole, cx));
        let outcome = plan.and_then(|plan| plan.answer(&whole, cx));
        if let Some(found) = unless_refused(self.cx.control, outcome)? {
            let log_weights = vec![found.log_weight() + log_likelihood];
            self.record.choose(
                Answer {
                    log_weights,
                    ..answer.clone()
                },
                true,
            );
        }
        Ok(())
    }
}

/// `None` if a part of the work was out of reach, while the `whole` goes on.
fn unless_refused<T>(whole: &Control, outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(
            Error::Budget { .. }
            | Error::OutOfMemory { .. }
            | Error::TooExpensive { .. }
            | Error::Range(_),
        ) => Ok(None),
        outcome => whole.unless_stopped(outcome),
    }
}
