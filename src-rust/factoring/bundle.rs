//! Best assignments to the causes that only one noisy-OR has.
//!
//! An assignment to such causes matters to the rest of the model through two weights: that with
//! which they all fail, and that with which one fires. Every weight of the whole model grows with
//! both. So an assignment that k others beat in both is not among the k best, and few are left
//! (Nemhauser and Ullmann's method for the knapsack). Those become the states of one new parent.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{
    draft::{Draft, Law, Literal, entries},
    noisy::{SAFE, SMALL_FAMILY},
};
use crate::{
    base::{Result, Var, in_order, log_sum},
    model::NoisyMax,
    query::{Answer, Ask, MISSING, Observation, Task},
    runtime::Control,
    simplify::add_weights,
};

/// The most partial assignments that one bundle keeps: 32 MB, and about half a second.
const MOST_STEPS: usize = 1 << 22;
const MOST_STATES: usize = 1 << 17;
/// The log of a ratio beside which float64 cannot see 1.
const UNSEEN: f64 = 40.0;

#[derive(Clone, Debug)]
pub struct Bundle {
    pub variable: Var,
    /// For each cause: its line in the answer, and for each assignment that ends with it, the state
    /// that it has there and the number of the assignment to the causes before it.
    pub steps: Vec<(usize, Vec<(u32, u32)>)>,
    /// What has been taken out of the new parent's log weights.
    pub log_scale: f64,
}

#[derive(Clone, Copy)]
struct Point {
    /// The log weights with which all causes fail, and with which one fires.
    logs: [f64; 2],
    step: (u32, u32),
}

impl Point {
    fn total(&self) -> f64 {
        log_sum(self.logs[0], self.logs[1])
    }
}

/// Keeps the points that fewer than `k` others equal or beat in both weights.
fn keep_unbeaten(points: &mut Vec<Point>, k: usize) {
    points.sort_by_key(|point| Reverse(point.logs.map(in_order)));
    let mut highest = BinaryHeap::new();
    points.retain(|point| {
        let fires = Reverse(in_order(point.logs[1]));
        let is_kept = highest.len() < k || highest.peek().is_some_and(|least| fires < *least);
        highest.extend(is_kept.then_some(fires));
        if highest.len() > k {
            highest.pop();
        }
        is_kept
    });
}

/// The new parent's cause: for each point, the chances that all fail and that one fires. `None` if
/// one that matters is too small for a table.
///
/// The model weighs a point by a sum of its two weights, each times some number. A tiny chance counts
/// only where its number is huge. So it may be 0 if k points are then far better, or if it is that of
/// failing and the child `has_fired`, which makes its number the smaller one.
fn chances(points: &[Point], k: usize, has_fired: bool) -> Option<Vec<[f64; 2]>> {
    let kth_best = [0, 1].map(|side| {
        let mut logs = Vec::from_iter(points.iter().map(|point| point.logs[side]));
        logs.sort_unstable_by(|a, b| b.total_cmp(a));
        logs.get(k - 1).copied().unwrap_or(f64::NEG_INFINITY)
    });
    let row = |point: &Point| {
        let chance = |side: usize| {
            let (log, total) = (point.logs[side], point.total());
            let is_idle = log + UNSEEN <= kth_best[side] || side == 0 && has_fired;
            match log - total >= 2.0 * SAFE.ln() {
                true => Some((log - total).exp()),
                false => is_idle.then_some(0.0),
            }
        };
        Some([chance(0)?, chance(1)?])
    };
    points.iter().map(row).collect()
}

/// A parent: its line in the answer, its own weights, and its cause.
type Cause<'a> = (usize, &'a [f64], &'a [f64]);

impl Bundle {
    /// With the point of each of the new parent's states. `None` if too many assignments are left.
    fn new(
        variable: Var,
        noisy: &NoisyMax,
        causes: &[Cause],
        k: usize,
        control: &Control,
    ) -> Result<Option<(Self, Vec<Point>)>> {
        let [low, high] = [0, 1].map(|level| noisy.levels[level] as usize);
        let (logs, step) = ([0.0, f64::NEG_INFINITY], (0, 0));
        let (mut points, mut steps, mut kept) = (vec![Point { logs, step }], Vec::new(), 0);
        for &(line, weights, cause) in causes {
            let mut next = Vec::new();
            let states = (0..).zip(weights.iter().zip(cause.chunks_exact(2)));
            for (state, (weight, row)) in states.filter(|(_, (weight, _))| **weight > 0.0) {
                control.check()?;
                let [own, fails, fires] = [*weight, row[low], row[high]].map(f64::ln);
                next.extend(
                    (0..)
                        .zip(&points)
                        .map(|(before, Point { logs, .. })| Point {
                            logs: [
                                logs[0] + fails + own,
                                log_sum(logs[1], logs[0] + fires) + own,
                            ],
                            step: (state, before),
                        }),
                );
                keep_unbeaten(&mut next, k);
            }
            kept += next.len();
            if next.is_empty() || next.len() > MOST_STATES || kept > MOST_STEPS {
                return Ok(None);
            }
            steps.push((line, next.iter().map(|point| point.step).collect()));
            points = next;
        }
        let bundle = Self {
            variable,
            steps,
            log_scale: 0.0,
        };
        Ok(Some((bundle, points)))
    }

    /// Gives the causes the states that the new parent, on this `line` of the answer, stands for.
    pub fn unpack(&self, answer: &mut Answer, line: usize) {
        let ranks = answer.log_weights.len();
        for rank in 0..ranks {
            let mut point = answer.states[line * ranks + rank];
            if point == MISSING {
                continue;
            }
            answer.log_weights[rank] += self.log_scale;
            for (line, steps) in self.steps.iter().rev() {
                (answer.states[line * ranks + rank], point) = steps[point as usize];
            }
        }
    }

    /// Whether each of the new parent's `states` unpacks into an answer of so many `lines`.
    pub fn suits(&self, lines: usize, states: u32) -> bool {
        let mut before = 1;
        let is_linked = self.steps.iter().all(|(line, steps)| {
            let before = std::mem::replace(&mut before, steps.len());
            *line < lines && steps.iter().all(|step| (step.1 as usize) < before)
        });
        is_linked && before == states as usize
    }

    pub fn bytes(&self) -> usize {
        self.steps.iter().map(|step| 32 + 8 * step.1.len()).sum()
    }
}

impl Draft<'_> {
    /// For a best assignment, bundles the causes that nothing else has in each wide noisy-OR. It
    /// follows [`Self::apply`].
    pub fn bundle(&mut self, control: &Control) -> Result<()> {
        let mut lines = vec![None; self.cards.len()];
        let k = match &self.key.ask {
            Ask::Task(Task::TopK(k)) => {
                (0..self.way_back.variables).for_each(|v| lines[v] = Some(v));
                (*k).max(1)
            }
            Ask::Task(Task::Map(asked)) => {
                (asked.iter().enumerate()).for_each(|(line, &v)| lines[v as usize] = Some(line));
                1
            }
            _ => return Ok(()),
        };
        let mut states_seen = vec![false; self.cards.len()];
        for &(v, how) in &self.key.observed {
            (lines[v as usize], states_seen[v as usize]) = (None, how == Observation::State);
        }
        let mut uses = vec![0usize; self.cards.len()];
        let in_tables = self
            .tables
            .iter()
            .flatten()
            .flat_map(|t| t.scope.iter().copied());
        let in_families = self.families.iter().flat_map(|family| family.variables());
        in_tables
            .chain(in_families)
            .for_each(|v| uses[v as usize] += 1);
        for at in 0..self.families.len() {
            let family = &self.families[at];
            let is_wide = entries(&self.cards, family.variables()) > SMALL_FAMILY.get();
            let Some(noisy) = family.noise().filter(|n| n.levels.len() == 2 && is_wide) else {
                continue;
            };
            let as_cause = |input: &Literal| {
                let v = input.var as usize;
                let prior = self.tables[v]
                    .as_ref()
                    .filter(|t| t.scope.len() == 1 && uses[v] == 2)?;
                Some((
                    lines[v]?,
                    prior.table()?,
                    &noisy.causes[input.off as usize][..],
                ))
            };
            let (own, mut inputs): (Vec<Literal>, Vec<_>) = family
                .inputs
                .iter()
                .partition(|input| as_cause(input).is_some());
            if own.len() < 2 {
                continue;
            }
            let (causes, var) = (
                Vec::from_iter(own.iter().filter_map(as_cause)),
                self.cards.len() as Var,
            );
            let Some((mut bundle, points)) = Bundle::new(var, noisy, &causes, k, control)? else {
                continue;
            };
            // `apply` has taken apart the families whose child is seen not to fire.
            let has_fired = states_seen[family.position];
            let Some(rows) = chances(&points, k, has_fired) else {
                continue;
            };
            let in_states = |row: &[f64; 2]| [0, 1].map(|at| row[noisy.levels[at] as usize]);
            let cause = rows.iter().flat_map(in_states).collect();
            let off = noisy.causes.len() as u32;
            inputs.push(Literal { var, off });
            self.families[at].inputs = inputs;
            if let Law::Noisy(noisy) = &mut self.families[at].law {
                noisy.to_mut().causes.push(cause);
            }
            own.iter()
                .for_each(|input| self.tables[input.var as usize] = None);
            own.iter()
                .for_each(|input| self.cards[input.var as usize] = 1);
            self.auxiliary(points.len());
            let (totals, mut weights) =
                (Vec::from_iter(points.iter().map(Point::total)), Vec::new());
            bundle.log_scale = add_weights(&mut weights, var, &totals);
            self.tables.extend(weights.into_iter().map(Some));
            self.is_bayesian = false;
            self.way_back.also_maximised.push(var);
            self.way_back.bundles.push(bundle);
        }
        Ok(())
    }
}
