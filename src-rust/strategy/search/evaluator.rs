//! Hands a narrow part of a search to the evaluator, as a query of its own.

use crate::{
    base::{Error, Result, Var},
    bounds::Costs,
    model::Model,
    query::{Answer, CheckedQuery, Task},
    runtime::Control,
    search::{Evaluated, Handed, Leaders, Tools},
    simplify,
    strategy::{Context, Network, Request, choose, top_k::greedy_seconds},
};

/// Planning is worth it if the greedy tree is at most this many times too slow.
const PLANNING_GAIN: f64 = 4.0;
/// Making the model and the program takes this many times as long as planning alone.
const OVERHEAD: f64 = 2.0;

/// Answers a task on a part of a search, if that is predicted to take no more than so many `seconds`.
pub fn hand_over(
    cx: Context,
    model: Model,
    task: &Task,
    seconds: f64,
    bytes: f64,
) -> Result<Handed> {
    let mut result = Handed::default();
    let (bytes, query) = (
        bytes - 2.0 * simplify::bytes(&model),
        CheckedQuery::plain(task),
    );
    // Its own progress would hide the search's.
    let quiet = Context {
        network: &Network::new(model.into()),
        control: &Control::default().within(cx.control, f64::INFINITY),
        may_search: false,
        memo: None,
        ..cx
    };
    result.answer = quiet.in_lane(bytes as u64, |cx| -> Result<_> {
        let key = query.key();
        let request = Request::new(cx, &key, Some(&query), None)?;
        result.spent = request.greedy_effort()?;
        result.predicted = result.spent + greedy_seconds(&request)?;
        if bytes <= 0.0 || result.predicted > PLANNING_GAIN * seconds {
            return Ok(None);
        }
        let plan = match choose(&request) {
            Err(Error::Budget { .. }) => return Ok(None),
            plan => plan?,
        };
        result.spent +=
            OVERHEAD * request.planning_seconds() + plan.cost.seconds.min(seconds) / 2.0;
        result.predicted = result.spent + plan.cost.seconds;
        if !plan.can_run_in_assumed(seconds) {
            return Ok(None);
        }
        result.spent = result.predicted;
        Ok(Some(
            Answer::if_possible(plan.run(&query, cx))?.unwrap_or_default(),
        ))
    })?;
    Ok(result)
}

pub fn evaluate(
    cx: Context,
    part: &Costs,
    leaders: &Leaders,
    seconds: f64,
    tools: &Tools,
) -> Result<Evaluated> {
    let mut result = Evaluated {
        predicted: f64::INFINITY,
        spent: 0.0,
        assignments: None,
    };
    let Some(model) = part.tempered(leaders.cutoff() - part.constant.get()) else {
        return Ok(result);
    };
    let task = match leaders.wanted() {
        1 => Task::Map((0..part.variables() as Var).collect()),
        k => Task::TopK(k),
    };
    let control = tools.control;
    let handed = hand_over(
        Context { control, ..cx },
        model,
        &task,
        seconds,
        tools.evaluator_bytes,
    )?;
    (result.predicted, result.spent) = (handed.predicted, handed.spent);
    result.assignments = handed.answer.map(
        |Answer {
             states,
             log_weights,
             ..
         }| {
            let of_rank = |rank| {
                states
                    .iter()
                    .skip(rank)
                    .step_by(log_weights.len())
                    .copied()
                    .collect()
            };
            (0..log_weights.len()).map(of_rank).collect()
        },
    );
    Ok(result)
}
