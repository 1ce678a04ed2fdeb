//! Marginals of many wide families, a few at a time.
//!
//! A family that is not seen adds to the width only when it is asked for. So each batch is factored
//! and planned for itself. That happens during the run, since thousands of plans would fill the memory.

use std::sync::{Arc, Mutex, PoisonError};

use super::{
    SLOW_SECONDS,
    choice::{Choice, Chooser},
    frames, if_short, planning_bytes,
};
use crate::{
    base::{Error, Result, Threshold, Var, try_filled},
    factoring::FREE_ENTRIES,
    model::{MAX_ENTRIES, Model, Values},
    optimise::is_hopeless,
    query::{Answer, Ask, CheckedQuery, Key, Task, relevant_factors},
    runtime::{Progress, Stage},
    strategy::{Context, Cost, Method, Plan, Strategy},
};

/// A tree for a wide query with more parents than this takes so long that batches are tried first.
const MANY_PARENTS: Threshold = Threshold::new(20_000.0, 1.0);
/// Search gains most on the widest trees, so batches must seem this many times faster.
const MARGIN: Threshold = Threshold::new(100.0, 1e-3);
/// Batches grow until each variable in them costs this many times the least so far.
const PAST_THE_BEST: Threshold = Threshold::new(2.0, 1e-3);
/// A batch that costs this many times the sampled one is halved.
const WORTH_HALVING: Threshold = Threshold::new(4.0, 1e-3);
/// A lane gets this many times the sampled batch's largest table, if the budget has that.
const HEADROOM: f64 = 64.0;
/// Kernels and search may make a batch this many times faster than it seems.
const SPEEDUP: f64 = 1e6;

#[derive(Clone, Debug)]
pub struct Batches {
    /// The variables that need no family but those that the evidence needs, and the others.
    near: Vec<Var>,
    far: Vec<Var>,
    /// The variables in a batch of far ones, and the seconds that it should take.
    size: usize,
    seconds: f64,
    /// The budget of each lane.
    memory: u64,
}

/// Whether the links of its sums may count against the budget. No partial sum has more values than
/// the whole.
fn may_have_large_links(model: &Model) -> bool {
    let card = |v: &Var| f64::from(model.cards()[*v as usize]);
    let sums = model
        .factors()
        .iter()
        .filter(|factor| matches!(factor.values, Values::Sum));
    let links = sums.map(|sum| {
        sum.scope.last().map_or(0.0, card).powi(2) * sum.parents().iter().map(card).sum::<f64>()
    });
    links.sum::<f64>() > FREE_ENTRIES as f64
}

fn may_serve(cx: Context, key: &Key) -> bool {
    let asks_many = matches!(&key.ask, Ask::Task(Task::Marginals(asked)) if asked.len() > 1);
    asks_many && key.count() > 0 && cx.options.order.is_none() && cx.network.model.is_bayesian()
}

pub(super) fn is_whole_worth_a_look(whole: &Chooser) -> bool {
    let may_split = may_serve(whole.cx, whole.key) || frames::may_serve(whole);
    !may_split
        || whole.cx.options.checkpoint.is_some()
        || whole.draft.size() <= MANY_PARENTS.count()
}

/// Does `work` with the best factoring of one batch.
fn in_batch<T>(
    cx: Context,
    query: &CheckedQuery,
    variables: &[Var],
    work: impl FnOnce(Choice, &Key, &CheckedQuery) -> Result<T>,
) -> Result<T> {
    let (task, mut own) = (Task::Marginals(variables.to_vec()), query.clone());
    own.task = &task;
    let key = own.key();
    let choice = Chooser::new(cx, &own, &key, cx.budget)?.best()?;
    work(choice.expect("marginals may sum the noise"), &key, &own)
}

/// `None` unless batches beat a plan of so many seconds for the whole.
pub(super) fn plan(
    cx: Context,
    key: &Key,
    query: &CheckedQuery,
    to_beat: f64,
) -> Result<Option<Arc<Plan>>> {
    // A checkpoint cannot resume batches. Where the whole would never end, their refusal says so.
    let is_barred = cx.options.checkpoint.is_some() && !is_hopeless(to_beat, 1.0);
    if !may_serve(cx, key) || is_barred || to_beat < SLOW_SECONDS.get() {
        return Ok(None);
    }
    let (model, asked) = (&cx.network.model, key.targets().unwrap_or(&[]));
    let needed = relevant_factors(model, key.observed.iter().map(|seen| seen.0));
    let mut is_far = vec![false; needed.len()];
    for variable in model
        .parents_first()?
        .into_iter()
        .filter(|&v| !needed[v as usize])
    {
        let factor = &model.factors()[variable as usize];
        is_far[variable as usize] =
            factor.table().is_none() || factor.parents().iter().any(|&v| is_far[v as usize]);
    }
    let (far, near): (Vec<Var>, Vec<Var>) = asked.iter().partition(|&&v| is_far[v as usize]);
    let sample = |variables: &[Var]| {
        in_batch(cx, query, variables, |choice, _, _| {
            let (seconds, size) = (choice.seconds(), choice.form.network.model.factors().len());
            Ok((
                Cost {
                    seconds,
                    ..choice.cost
                },
                size,
            ))
        })
    };
    let (mut best, mut size) = (None::<(usize, Cost, usize)>, 1);
    loop {
        if size >= far.len() {
            // Nothing speaks against the whole.
            return Ok(None);
        }
        let (cost, links) = sample(&far[far.len() - size..])?;
        let each = cost.seconds / size as f64;
        let least = best
            .as_ref()
            .map_or(each, |best| best.1.seconds / best.0 as f64);
        if each <= least {
            best = Some((size, cost, links));
        }
        if each > PAST_THE_BEST.get() * least || is_hopeless(each, SPEEDUP) {
            break;
        }
        size += size.div_ceil(2);
    }
    let Some((size, each, links)) = best else {
        return Ok(None);
    };
    let (first, count) = (sample(&near)?, far.len().div_ceil(size));
    let mut cost = Cost::of_all([&first.0, &each]);
    cost.operations += (count - 1) as f64 * each.operations;
    cost.seconds += (count - 1) as f64 * each.seconds;
    let results =
        16.0 * (key.values(model) + 1.0) * key.count() as f64 + 16.0 * model.cards().len() as f64;
    let planning = planning_bytes(model, links.max(first.1)) + results;
    let spare = cx.budget.bytes() as f64 - results;
    let mut wanted = 2.0 * planning + HEADROOM * cost.peak_bytes as f64;
    if may_have_large_links(model) {
        // The sample says nothing of the other batches' links. None makes more than the limit.
        wanted += 8.0 * MAX_ENTRIES as f64;
    }
    if spare < 2.0 * planning || MARGIN.get() * cost.seconds > to_beat {
        return Ok(None);
    }
    let lanes = ((spare / wanted) as usize).clamp(1, cx.workers.threads().min(count));
    let share = wanted.min(spare);
    cost.seconds /= lanes as f64;
    cost.peak_bytes = (results + lanes as f64 * share) as u64;
    (cost.scratch_bytes, cost.runs, cost.lanes) =
        ((lanes as f64 * planning) as u64, count + 1, lanes);
    let (seconds, memory) = (each.seconds, (share - planning) as u64);
    let batches = Batches {
        near,
        far,
        size,
        seconds,
        memory,
    };
    Ok(Some(Plan::new(
        key,
        cx.network,
        cost,
        Method::Batches(batches),
    )))
}

impl Batches {
    /// Shows `put` the answer for these variables, in one piece or several.
    fn answer(
        &self,
        variables: &[Var],
        may_halve: bool,
        query: &CheckedQuery,
        cx: Context,
        put: &impl Fn(&[Var], Answer),
    ) -> Result<()> {
        let may_halve = may_halve && variables.len() > 1;
        let answer = in_batch(cx, query, variables, |choice, key, query| {
            if may_halve && choice.seconds() > WORTH_HALVING.get() * self.seconds {
                return Ok(None);
            }
            choice
                .plan(cx, key, query, None, &mut None)?
                .answer(query, cx)
                .map(Some)
        })?;
        if let Some(answer) = answer {
            put(variables, answer);
            return Ok(());
        }
        let mut halves = variables.chunks(variables.len().div_ceil(2));
        halves.try_for_each(|half| self.answer(half, true, query, cx, put))
    }
}

impl Strategy for Batches {
    fn run(&self, plan: &Plan, query: &CheckedQuery, cx: Context) -> Result<Answer> {
        let (cards, rows) = (cx.network.model.cards(), plan.key.count());
        let (mut starts, mut end) = (vec![0; cards.len()], 0);
        for &variable in plan.key.targets().unwrap_or(&[]) {
            starts[variable as usize] = end;
            end += cards[variable as usize] as usize * rows;
        }
        let values = try_filled(end, 0.0)?;
        let all = Mutex::new(Answer {
            values,
            ..Answer::default()
        });
        let put = |variables: &[Var], answer: Answer| {
            let (all, mut rest) = (
                &mut *all.lock().unwrap_or_else(PoisonError::into_inner),
                &answer.values[..],
            );
            for variable in variables.iter().map(|&v| v as usize) {
                let own = rest
                    .split_off(..cards[variable] as usize * rows)
                    .unwrap_or(&[]);
                all.values[starts[variable]..][..own.len()].copy_from_slice(own);
            }
            if all.log_evidence.is_empty() {
                all.log_evidence = answer.log_evidence;
            }
        };
        let whole = |lane: u64| lane.saturating_add(cx.budget.bytes().saturating_sub(self.memory));
        cx.in_lane(self.memory, |cx| {
            self.answer(&self.near, false, query, cx, &put)
        })
        .map_err(if_short(cx, whole))?;
        let lanes = cx.workers.lanes(plan.cost.lanes, cx.control, |lane| {
            cx.in_lane(self.memory, |cx| {
                for (at, batch) in self
                    .far
                    .chunks(self.size)
                    .enumerate()
                    .skip(lane)
                    .step_by(plan.cost.lanes)
                {
                    cx.control.report(Progress {
                        stage: Stage::Running,
                        fraction: Some(at as f64 / plan.cost.runs as f64),
                        best: None,
                        gap: None,
                    });
                    self.answer(batch, true, query, cx, &put)?;
                }
                Ok::<_, Error>(())
            })
        });
        lanes
            .into_iter()
            .collect::<Result<()>>()
            .map_err(if_short(cx, whole))?;
        Ok(all.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    fn is_general(&self) -> bool {
        false
    }

    fn is_sampled(&self) -> bool {
        true
    }

    fn bytes(&self) -> usize {
        size_of::<Var>() * (self.near.len() + self.far.len())
    }
}
