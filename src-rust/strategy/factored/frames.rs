//! Frames on noisy families, a row at a time.
//!
//! One factoring for all rows must keep every finding's family whole. In a row's own, a negative
//! finding falls apart and an empty cell is dropped, so only the positive ones add to the width.

use std::sync::Arc;

use super::{Factored, SLOW_SECONDS, choice::Chooser, planning_bytes};
use crate::{
    base::{Error, Result, Threshold},
    factoring::Draft,
    query::{Ask, CheckedQuery, Task},
    strategy::{
        Cost, Method, Plan, Request, RowByRow,
        plan::outlasts,
        race::{Companion, Milestone},
        rows::{all_rows, in_row, sampled_rows, typical_row},
        search::Allowance,
    },
};

/// The rows whose cost stands for all.
const SAMPLED: usize = 3;
/// Planning a row takes about so long for each factor of the model, and each parent that it needs.
const SECONDS_PER_PART: f64 = 3e-6;
/// A plan for all rows is this much faster than its greedy tree: rows fill the vectors, and it is
/// searched.
const MARGIN: Threshold = Threshold::new(16.0, 1e-9);
/// There are as many lanes as can each have this many times the sampled rows' peak.
const HEADROOM: f64 = 64.0;
/// In a draft.
const BYTES_PER_PARENT: f64 = 400.0;

/// `Families` is not served: the families that it leaves out could differ from row to row.
pub(super) fn may_serve(whole: &Chooser) -> bool {
    whole.key.rows.is_some_and(|count| count > 0)
        && whole.key.ask != Ask::Task(Task::Families)
        && whole.cx.options.order.is_none()
        && whole.draft.has_noise()
}

/// `None` unless the rows' own plans beat one of so many seconds for them all.
pub(super) fn plan(whole: &Chooser, to_beat: f64) -> Result<Option<Arc<Plan>>> {
    let (cx, key, count) = (whole.cx, whole.key, whole.key.count());
    let model = &cx.network.model;
    let least = SECONDS_PER_PART * (count * model.factors().len()) as f64;
    if !may_serve(whole) || to_beat < SLOW_SECONDS.get().max(MARGIN.get() * least) {
        return Ok(None);
    }
    cx.memo.inspect(|memo| memo.note_values());
    // A row's result, and the whole answer with its states and weights.
    let own = 8.0 * key.values(model) + 16.0 * model.cards().len() as f64;
    let states = key.targets().map_or(0, size_of_val) as f64;
    let answer = count as f64 * (8.0 * (key.values(model) + 1.0) + states);
    let spare = cx.budget.bytes() as f64 - answer - own;
    let rows = sampled_rows(count, SAMPLED);
    // The parents of all of a row's findings, and those that are left once negative ones fall apart.
    let (mut parents, mut tied) = (0, 0);
    for row in rows.clone() {
        in_row(whole.query, row, |row| -> Result<()> {
            let key = row.key();
            let mut draft = Draft::new(model, &key, cx.budget, cx.control)?;
            parents = parents.max(draft.size());
            draft.apply(&row.findings);
            tied = tied.max(draft.size());
            Ok(())
        })?;
    }
    let planning = planning_bytes(model, tied) + BYTES_PER_PARENT * parents as f64;
    if spare < 2.0 * planning {
        return Ok(None);
    }
    let costs = cx.in_lane((spare - planning) as u64, |mut cx| {
        (cx.memo, cx.share) = (None, cx.share / rows.clone().count() as f64);
        let plan = |row: &CheckedQuery| Factored::plan(cx, &row.key(), row, None, &mut None);
        let cost_of = |row| Ok(in_row(whole.query, row, plan)?.cost.clone());
        rows.map(cost_of).collect::<Result<Vec<_>>>()
    });
    let mut sample = match costs {
        Err(Error::Budget { .. }) => return Ok(None),
        costs => typical_row(&costs?),
    };
    sample.seconds += SECONDS_PER_PART * (model.factors().len() + parents) as f64;
    // A search may end long before its estimate. That is left to `rows`, on the factored model.
    let all = sample.seconds * count as f64;
    let is_searched =
        matches!(key.ask, Ask::Task(Task::Map(_))) && outlasts(all, cx.options.time_limit);
    if is_searched || MARGIN.get() * all > to_beat {
        return Ok(None);
    }
    let wanted = planning + HEADROOM * sample.peak_bytes as f64;
    let lanes =
        (((spare + own) / (wanted + own)) as usize).clamp(1, cx.workers.threads().min(count));
    // Each positive finding doubles a row's tables, so one that was not sampled may need far more.
    let room = spare + own - lanes as f64 * own;
    let scratch = Allowance::bytes(room, lanes as f64 * wanted);
    let cost = Cost {
        peak_bytes: (answer + lanes as f64 * own + scratch) as u64,
        scratch_bytes: scratch as u64,
        ..all_rows(sample, count, lanes)
    };
    let method = Method::RowByRow(RowByRow);
    Ok(Some(Plan::new(key, cx.network, cost, method)))
}

/// Takes over a row that `rows` asks the policy about, before another strategy looks for its tables.
pub(super) struct WideRow<'a>(pub &'a Request<'a>);

impl Companion for WideRow<'_> {
    fn at(&self, _: Milestone) -> Result<Option<Arc<Plan>>> {
        let Request { cx, key, .. } = *self.0;
        let plan = |query| Factored::plan(cx, key, query, None, &mut None);
        self.0.values().map(plan).transpose()
    }

    fn after(&self, outcome: Result<Arc<Plan>>) -> Result<Arc<Plan>> {
        outcome
    }
}
