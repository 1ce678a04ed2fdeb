//! Queries on many rows, each with a plan of its own.
//!
//! A column with empty cells stays a variable of a plan for all rows, and so takes nothing off its
//! width. On a wide model, each row's own evidence saves far more than planning it costs. And
//! only a single row's best assignment can be searched for.

use super::{
    Context, Cost, Method, Offer, Plan, Request, Strategy, choose, row_answer::answer_rows, search,
};
use crate::{
    base::{Result, Threshold},
    query::{Answer, CheckedQuery, Finding, MISSING, Observation},
    runtime::{Progress, Stage},
};

/// The rows whose cost stands for all.
const SAMPLED: usize = 8;
/// Each lane gets this many times the sampled rows' largest table, and some bytes besides. A row
/// that needs more is conditioned to fit.
const HEADROOM: f64 = 16.0;
/// The same for the bytes of a search.
const SEARCH_HEADROOM: f64 = 2.0;
const LEAST_SHARE: f64 = 4e6;
/// A plan for all rows is this much faster than its greedy tree: rows fill the vectors, and it is
/// searched.
const MARGIN: Threshold = Threshold::new(4.0, 1e-6);

#[derive(Clone, Debug)]
pub struct RowByRow;

/// Does `work` on the query that one row stands for.
pub(super) fn in_row<T>(
    query: &CheckedQuery,
    row: usize,
    work: impl FnOnce(&CheckedQuery) -> T,
) -> T {
    let cells = query
        .columns()
        .iter()
        .filter(|column| column.1[row] != MISSING);
    let cells = Vec::from_iter(cells.map(|column| (column.0, Finding::State(column.1[row]))));
    let mut one = CheckedQuery::plain(query.task);
    let own = cells.iter().map(|(variable, finding)| (*variable, finding));
    one.findings = query.findings.iter().copied().chain(own).collect();
    one.findings.sort_unstable_by_key(|finding| finding.0);
    work(&one)
}

/// Up to `most` of so many rows, evenly spread.
pub(super) fn sampled_rows(count: usize, most: usize) -> impl Iterator<Item = usize> + Clone {
    let sampled = most.min(count);
    (0..sampled).map(move |at| at * count / sampled)
}

/// The cost of one row: the mean work of the sampled ones, and their most memory.
pub(super) fn typical_row(sampled: &[Cost]) -> Cost {
    let (all, count) = (Cost::of_all(sampled), sampled.len() as f64);
    Cost {
        operations: all.operations / count,
        seconds: all.seconds / count,
        ..all
    }
}

/// The work of so many rows like this one. The memory is still that of one.
pub(super) fn all_rows(row: Cost, count: usize, lanes: usize) -> Cost {
    Cost {
        operations: row.operations * count as f64,
        seconds: row.seconds * count.div_ceil(lanes) as f64,
        runs: count,
        lanes,
        ..row
    }
}

fn with_headroom(cost: Cost, times: f64) -> Cost {
    let peak_bytes = (times * cost.peak_bytes as f64) as u64;
    Cost { peak_bytes, ..cost }
}

impl Strategy for RowByRow {
    fn offer<'a>(request: &'a Request, to_beat: f64) -> Result<Option<Offer<'a>>> {
        let (cx, count) = (request.cx, request.key.count());
        let has_gaps = request.key.has(Observation::Column);
        let may_gain = MARGIN.get() * count as f64 * request.planning_seconds() < to_beat;
        if request.key.rows.is_none() || count == 0 || !may_gain {
            return Ok(None);
        }
        let is_searched = search::may_gain(request, to_beat / count as f64);
        let Some(query) = (has_gaps || is_searched)
            .then(|| request.values())
            .flatten()
        else {
            return Ok(None);
        };
        let cost_of = |row: &CheckedQuery| {
            let key = row.key();
            let row = Request::new(cx, &key, Some(row), None)?;
            if is_searched && let Some(cost) = search::cost_of_row(&row)? {
                return Ok(with_headroom(cost, SEARCH_HEADROOM));
            }
            let mut cost = row.cost_on(row.greedy()?);
            cost.seconds += row.planning_seconds();
            Ok(with_headroom(cost, HEADROOM))
        };
        let costs = sampled_rows(count, SAMPLED).map(|row| in_row(query, row, cost_of));
        let sample = typical_row(&costs.collect::<Result<Vec<_>>>()?);
        let seconds = sample.seconds;
        let lanes = cx.workers.threads().min(count);
        let (results, variables) = (8.0 * request.problem.values, cx.network.model.cards().len());
        let share =
            sample.peak_bytes as f64 + LEAST_SHARE + 2.0 * results + 256.0 * variables as f64;
        let peak = request.problem.answer_bytes(variables) + lanes as f64 * (share + results);
        let cost = Cost {
            peak_bytes: peak as u64,
            scratch_bytes: (lanes as f64 * share) as u64,
            ..all_rows(sample, count, lanes)
        };
        Ok(cx.budget.admits(peak).then(|| Offer {
            run: Some(seconds * count as f64),
            planning: 0.0,
            margin: MARGIN.get(),
            is_general: false,
            can_resume: false,
            plan: Box::new(move |_| Ok(Some(request.plan(cost.clone(), Method::RowByRow(Self))))),
        }))
    }

    fn run(&self, plan: &Plan, query: &CheckedQuery, cx: Context) -> Result<Answer> {
        let (count, lanes) = (plan.key.count(), plan.cost.lanes);
        answer_rows(plan, query, cx, |lane, writer| {
            cx.in_lane(plan.cost.scratch_bytes / lanes as u64, |cx| {
                for row in (lane..count).step_by(lanes) {
                    cx.control.report(Progress {
                        stage: Stage::Running,
                        fraction: Some(row as f64 / count as f64),
                        best: None,
                        gap: None,
                    });
                    cx.control.check()?;
                    let one = in_row(query, row, |one| {
                        choose(&Request::new(cx, &one.key(), Some(one), None)?)?.answer(one, cx)
                    });
                    if let Some(mut one) = Answer::if_possible(one)? {
                        let weight = query.weight_of(row);
                        one.values.iter_mut().for_each(|value| *value *= weight);
                        let states = one.states.chunks(1);
                        writer.put(row..row + 1, &[one.log_weight()], &one.values, states);
                    }
                }
                Ok(())
            })
        })
    }

    fn is_general(&self) -> bool {
        false
    }

    fn is_sampled(&self) -> bool {
        true
    }
}
