//! Shares the time for a sum on a Bayesian network between forward sampling and the mini-buckets.

use super::{rewriting::factored, unless_refused};
use crate::{
    base::Result,
    estimate::{Record, sample_forward},
    query::{CheckedQuery, Task},
    runtime::Control,
    strategy::{Context, Plan},
};

/// A Bayesian network is sampled forward for the first share of the time. If the log of its evidence is
/// within so much of the bound, the mini-buckets get the second, and the better of the two gets the rest.
const TRIAL_SHARES: [f64; 2] = [0.05, 0.3];
const LIKELY_ENOUGH: f64 = 12.0;

/// Takes so many `seconds`, after which the control stops. Any other query has only [`factored`].
pub fn estimate(
    query: &CheckedQuery,
    plan: Option<&Plan>,
    seconds: f64,
    cx: Context,
    record: &mut Record,
) -> Result<()> {
    let model = &cx.network.model;
    if !model.is_bayesian() || matches!(query.task, Task::Map(_)) {
        return factored(query, plan, seconds, cx, record);
    }
    let turn = |seconds: f64, is_forward: bool, record: &mut Record| {
        if record.estimate().is_exact {
            return Ok(());
        }
        let control = &Control::default().within(cx.control, seconds);
        // A second turn must not replay the first.
        let seed = cx.options.seed ^ (u64::from(record.estimate().is_founded) << 32);
        let outcome = match is_forward {
            true => sample_forward(model, query, seed, cx.workers, control, record),
            false => factored(query, plan, seconds, Context { control, ..cx }, record),
        };
        unless_refused(cx.control, outcome).map(drop)
    };
    let [short, long] = TRIAL_SHARES;
    turn(short * seconds, true, record)?;
    let first = record.estimate();
    let mut is_forward =
        first.is_founded && first.answer.log_weight() > first.upper - LIKELY_ENOUGH;
    if is_forward {
        let to_beat = first.error * (short / long).sqrt();
        turn(long * seconds, false, record)?;
        // An error that has become infinite means that the two contradict each other.
        let error = record.estimate().error;
        is_forward = error >= to_beat && error.is_finite() == to_beat.is_finite();
    }
    turn(seconds - cx.control.elapsed(), is_forward, record)?;
    // The mini-buckets end early if they have no room.
    match seconds - cx.control.elapsed() {
        left if left > short * seconds => turn(left, true, record),
        _ => Ok(()),
    }
}
