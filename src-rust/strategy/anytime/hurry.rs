//! Ends the planning of a query that will not run in time, since that time can go to an estimate.

use std::sync::Arc;

use crate::{
    evaluate::pace,
    strategy::{Plan, Request, race::Milestone},
};

/// Kernels may make a run this many times faster than its tree suggests, on each thread: usually, and
/// where the budget is so many times less than the greedy tree's largest table.
const SPEEDUPS: [f64; 2] = [10.0, 1.5];
const TIGHT: u64 = 16;
/// A search for a tree gains most at first. What it may still gain falls to nothing at this share
/// of the time limit, by this power of its time so far.
const LAST_SHARE: f64 = 0.2;
const GAIN_FALLS: i32 = 5;

#[derive(Clone, Copy)]
pub struct Hurry<'a>(pub &'a Request<'a>);

impl Hurry<'_> {
    /// A plan that cannot run, if planning should end here.
    pub fn gives_up(self, at: Milestone) -> Option<Arc<Plan>> {
        let cx = self.0.cx;
        let limit = cx.options.time_limit;
        let (run, gain) = match at {
            Milestone::AtTheStart(_) => return None,
            Milestone::InASearch { spent, run } => (
                run * pace(),
                (LAST_SHARE * limit / spent.max(cx.control.elapsed())).powi(GAIN_FALLS),
            ),
            Milestone::BeforeARun(run) => {
                // With a tree that runs in time, planning is worth finishing.
                cx.control.extend_to(limit - 2.0 * run * pace());
                (run * pace(), 1.0)
            }
        };
        if run <= limit {
            return None;
        }
        let estimate = self.0.estimate_so_far()?;
        // A budget that forces loops uses up what the kernels gain.
        let is_tight = cx
            .options
            .memory
            .is_some_and(|bytes| bytes < estimate.cost.peak_bytes / TIGHT);
        let speedup = SPEEDUPS[usize::from(is_tight)] * cx.workers.threads() as f64;
        (run > limit * gain.max(speedup)).then_some(estimate)
    }
}
