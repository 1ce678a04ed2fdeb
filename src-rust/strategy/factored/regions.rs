//! The k best assignments where noise must be summed, by Lawler's method.
//!
//! The best assignment of a region is a marginal MAP. Once it is listed, the rest of its region is
//! cut into one region for each variable: the assignments that first differ from it there.

use std::sync::Arc;

use super::{Factored, if_short, planning_bytes};
use crate::{
    base::{Error, Result, Var, try_filled},
    query::{Answer, Ask, CheckedQuery, Finding, Key, Task},
    runtime::Budget,
    strategy::{Context, Cost, Method, Plan, Strategy, top_k::most_assignments},
};

/// Each region gets this many times the memory of the first, if the budget has that.
const HEADROOM: f64 = 16.0;
/// A finding, in a region and in its query.
const FINDING_BYTES: f64 = 128.0;

#[derive(Clone, Debug)]
pub struct Regions {
    /// The budget of each region.
    memory: u64,
}

/// The assignments that agree with the best before the variable `open`, and lack some states there.
struct Region {
    best: Answer,
    open: usize,
    barred: Vec<u32>,
}

pub(super) fn plan(cx: Context, key: &Key, query: &CheckedQuery) -> Result<Arc<Plan>> {
    let (Ask::Task(Task::TopK(k)), model) = (&key.ask, &cx.network.model) else {
        unreachable!("every other task has a factoring")
    };
    let (k, variables) = (
        most_assignments(model.cards(), *k) as f64,
        model.cards().len(),
    );
    let parents = model.factors().iter().map(|factor| factor.parents().len());
    let states: f64 = model.cards().iter().map(|&card| f64::from(card)).sum();
    let planning = planning_bytes(model, parents.sum()) + FINDING_BYTES * variables as f64;
    let held = 2.0 * planning + (k + 1.0) * (12.0 * states + 512.0);
    let budget = &Budget::new(Some(cx.budget.bytes().saturating_sub(held as u64)));
    let task = Task::Map((0..variables as Var).collect());
    let mut whole = query.clone();
    whole.task = &task;
    let first = Factored::plan(
        Context { budget, ..cx },
        &whole.key(),
        &whole,
        None,
        &mut None,
    );
    let first = &first
        .map_err(if_short(cx, |run| run.saturating_add(held as u64)))?
        .cost;
    let memory = (HEADROOM * first.peak_bytes as f64).min(budget.bytes() as f64) as u64;
    // The later a region opens, the fewer variables are left to choose.
    let runs = 1.0 + (k - 1.0).max(0.0) * variables as f64 / 2.0;
    let cost = Cost {
        width: first.width,
        operations: runs * first.operations,
        seconds: runs * first.seconds,
        peak_bytes: memory.saturating_add(held as u64),
        runs: 2 + runs as usize,
        lanes: 1,
        ..Cost::default()
    };
    if !cx.budget.admits(cost.peak_bytes as f64) {
        let (given, needed) = (cx.budget.bytes(), cost.peak_bytes);
        return Err(Error::Budget { given, needed });
    }
    let memory = memory + planning as u64;
    Ok(Plan::new(
        key,
        cx.network,
        cost,
        Method::Regions(Regions { memory }),
    ))
}

impl Regions {
    /// The best of the assignments that start with `agreed`, and then lack the `barred` states.
    fn best(
        &self,
        agreed: &[u32],
        barred: &[u32],
        query: &CheckedQuery,
        cx: Context,
    ) -> Result<Option<Answer>> {
        cx.control.check()?;
        let cards = cx.network.model.cards();
        let mut all = vec![None; cards.len()];
        (query.findings.iter()).for_each(|&(v, finding)| all[v as usize] = Some(finding.clone()));
        // A fixed variable takes nothing from its likelihood but a weight.
        let mut log_weight = 0.0;
        for (finding, &state) in all.iter_mut().zip(agreed) {
            if let Some(Finding::Weights(weights)) = finding.replace(Finding::State(state)) {
                log_weight += weights[state as usize].ln();
            }
        }
        if !barred.is_empty() {
            let mut weights = match all[agreed.len()].take() {
                Some(Finding::State(_)) => return Ok(None),
                Some(Finding::Weights(weights)) => weights,
                None => vec![1.0; cards[agreed.len()] as usize],
            };
            barred
                .iter()
                .for_each(|&state| weights[state as usize] = 0.0);
            if weights.iter().all(|&weight| weight == 0.0) {
                return Ok(None);
            }
            all[agreed.len()] = Some(Finding::Weights(weights));
        }
        let findings = (0..)
            .zip(&all)
            .filter_map(|(v, finding)| Some((v, finding.as_ref()?)));
        let task = Task::Map((0..cards.len() as Var).collect());
        let own = CheckedQuery {
            findings: findings.collect(),
            ..CheckedQuery::plain(&task)
        };
        let answer = cx.in_lane(self.memory, |cx| {
            Factored::plan(cx, &own.key(), &own, None, &mut None)?.answer(&own, cx)
        });
        Ok(Answer::if_possible(answer)?.map(|mut best| {
            best.states.shrink_to_fit();
            best.log_weights[0] += log_weight;
            best
        }))
    }
}

impl Strategy for Regions {
    fn run(&self, _: &Plan, query: &CheckedQuery, cx: Context) -> Result<Answer> {
        let (&Task::TopK(k), variables) = (query.task, cx.network.model.cards().len()) else {
            unreachable!("the plan is for this task")
        };
        let best = self
            .best(&[], &[], query, cx)?
            .ok_or(Error::Impossible { row: None })?;
        // Best first. The first `listed` have been cut up, and those past the k-th are dropped.
        let (mut regions, mut listed) = (
            vec![Region {
                best,
                open: 0,
                barred: Vec::new(),
            }],
            0,
        );
        while listed < regions.len() && listed + 1 < k {
            let (states, first) = (regions[listed].best.states.clone(), regions[listed].open);
            let mut barred = std::mem::take(&mut regions[listed].barred);
            listed += 1;
            for open in first..variables {
                let mut barred = std::mem::take(&mut barred);
                barred.push(states[open]);
                if let Some(best) = self.best(&states[..open], &barred, query, cx)? {
                    let is_better = |other: &Region| other.best.log_weight() >= best.log_weight();
                    let rank = listed + regions[listed..].partition_point(is_better);
                    regions.insert(rank, Region { best, open, barred });
                    regions.truncate(k);
                }
            }
        }
        regions.truncate(k);
        // Rounding may have swapped assignments of equal weight.
        regions.sort_by(|a, b| b.best.log_weight().total_cmp(&a.best.log_weight()));
        let mut states = try_filled(regions.len() * variables, 0)?;
        for (at, state) in states.iter_mut().enumerate() {
            *state = regions[at % regions.len()].best.states[at / regions.len()];
        }
        let log_weights = regions
            .iter()
            .map(|region| region.best.log_weight())
            .collect();
        Ok(Answer {
            states,
            log_weights,
            ..Answer::default()
        })
    }

    fn is_general(&self) -> bool {
        false
    }

    fn is_sampled(&self) -> bool {
        true
    }
}
