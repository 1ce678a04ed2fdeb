//! Opens a loop, and decides how threads share it.

use smallvec::SmallVec;

use super::{Action, Sweep};
use crate::base::{Threshold, Var};

/// The fewest multiply-adds that are worth a lane.
const LANE_WORK: Threshold = Threshold::new(1e5, 1.0);
/// A checkpoint comes only between dealt cases, so they take no more than this.
const LONGEST_CASE: Threshold = Threshold::new(1e9, 300.0);
/// In a case with this much work for each thread, the inner loops or steps can use them all.
const DIVISIBLE_CASE: Threshold = Threshold::new(1e6, 10.0);
/// The share of the lanes' time that dealing must fill.
const EVEN: f64 = 0.85;
/// With this many multiply-adds for each entry that the lanes might copy, copies cost nothing.
const CHEAP_COPIES: Threshold = Threshold::new(200.0, 1.0);

impl Sweep<'_> {
    /// A block that the body adds to needs a copy for each case of the dealt variables that it
    /// lacks. So only as many are dealt as the lanes need, and the others make an inner loop.
    pub(super) fn begin_loop(&mut self, item: usize, variables: &[Var]) {
        let free = variables.iter().filter(|&&v| self.builder.is_free(v));
        let free: SmallVec<[Var; 8]> = free.copied().collect();
        let (items, threads) = (self.items, self.limits.threads as f64);
        let (cases, per_case) = (items.graph.size(&free), items.items[item].work_per_case);
        let work = cases * per_case;
        let mut lanes = threads.min(cases).min(work / LANE_WORK.get()).floor();
        if !self.limits.lanes
            || self.builder.is_on_one_lane()
            || per_case > LONGEST_CASE.get()
            || 2.0 * cases <= threads && per_case > threads * DIVISIBLE_CASE.get()
        {
            lanes = 1.0;
        }
        let around = self.inputs(item).chain([item]);
        let copied: f64 = around.map(|item| items.items[item].size).sum();
        let suffices = |&count: &usize| {
            let dealt = items.graph.size(&free[..count]);
            dealt >= EVEN * lanes * (dealt / lanes).ceil() && work / dealt <= LONGEST_CASE.get()
        };
        let mut dealt = free.len();
        if lanes > 1.0 && work < CHEAP_COPIES.get() * lanes * copied {
            dealt = (1..free.len()).find(suffices).unwrap_or(dealt);
        }
        self.builder.begin_loop(&free[..dealt], lanes as usize);
        self.actions.push(Action::EndLoop);
        if dealt < free.len() {
            self.builder.begin_loop(&free[dealt..], 1);
            self.actions.push(Action::EndLoop);
        }
    }
}
