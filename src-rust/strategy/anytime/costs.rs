//! Turns a query on dense tables into costs for `estimate/`, and translates what that finds.

use crate::{
    base::{Error, Jagged, Result, Var},
    bounds::{Bulk, Costs},
    estimate::{Barren, Best, Means, Posteriors, Record, estimate_sum, find_best, list_bytes},
    model::{Factor, Model},
    query::{Answer, CheckedQuery, Finding, Task},
    runtime::{Control, ensure_memory},
    search::{Evaluate, Found},
    simplify,
    strategy::{
        Context, Request,
        search::{Allowance, MOST_ENTRIES, Question, brief, evaluate, hand_over},
    },
    structure::Role,
};

/// A part that the evaluator was given is stopped after this many times its seconds, with so many
/// more for each factor and in all. Numbers beyond the range of float64 make a run far slower.
const OVERTIME: f64 = 5.0;
const PLANNING_SECONDS: [f64; 2] = [1e-4, 0.02];

/// Makes an answer to a rewritten query that to the user's.
pub type Restore<'a> = &'a (dyn Fn(Answer) -> Result<Answer> + Sync);

/// The model's weights lack `log_constant`. The `barren` variables come parents first.
pub fn as_costs(
    query: &CheckedQuery,
    barren: Vec<Var>,
    log_constant: f64,
    seconds: f64,
    restore: Restore,
    cx: Context,
    record: &mut Record,
) -> Result<()> {
    let mut weighed = query.clone();
    if let Task::Marginals(_) = query.task {
        weighed.task = &Task::Evidence;
    }
    cx.control.check()?;
    let key = weighed.key();
    let request = &Request::new(cx, &key, Some(&weighed), None)?;
    let bulk = Bulk::of(&request.problem.graph);
    if bulk.entries > MOST_ENTRIES {
        return Ok(());
    }
    ensure_memory(list_bytes(bulk))?;
    let bytes = Allowance::bytes(cx.budget.bytes() as f64, 0.0);
    let _lease = cx.budget.lease(bytes as u64, cx.control)?;
    let question = Question {
        request,
        findings: &query.findings,
    };
    let mut costs = question.costs()?;
    costs.constant += -log_constant;
    let hand_over = |model: Model, task: &Task, seconds: f64, bytes: f64| {
        let limit = OVERTIME * seconds
            + PLANNING_SECONDS[0] * model.factors().len() as f64
            + PLANNING_SECONDS[1];
        let control = &Control::default().within(cx.control, limit);
        // Planning is in proportion to the model, and must not use up a small budget.
        let bytes = bytes.max(3.0 * simplify::bytes(&model));
        let handed = hand_over(Context { control, ..cx }, model, task, seconds, bytes);
        Ok(cx.control.unless_stopped(handed)?.unwrap_or_default())
    };
    let means = Means {
        control: cx.control,
        seconds,
        workers: cx.workers,
        bytes,
        seed: cx.options.seed,
        hand_over: &hand_over,
    };
    let asked = match query.task {
        Task::Map(_) => return best(question, costs, log_constant, restore, means, record),
        Task::Marginals(asked) => Some(asked),
        _ => None,
    };
    let model = &cx.network.model;
    let read = |marginals: &Jagged<f64>| {
        let values = asked.map_or(Vec::new(), |asked| {
            asked_values(model, query, asked, marginals)
        });
        Ok(restore(Answer {
            values,
            ..Answer::default()
        })?
        .values)
    };
    let posteriors = asked.map(|_| Posteriors {
        barren: barren_costs(model, query, barren),
        restore: &read,
    });
    let log_evidence = estimate_sum(costs, posteriors.as_ref(), means, record)?;
    record.settle(match log_evidence {
        f64::NEG_INFINITY => Answer::impossible(query.task)?,
        log => Answer {
            log_evidence: vec![log],
            ..Answer::default()
        },
    });
    Ok(())
}

fn best(
    question: Question,
    costs: Costs,
    log_constant: f64,
    restore: Restore,
    means: Means,
    record: &mut Record,
) -> Result<()> {
    let cx = question.request.cx;
    let mut best = Best {
        found: Found::none(),
        is_weighed: false,
    };
    let evaluate: Evaluate =
        &|part, leaders, seconds, tools| evaluate(cx, part, leaders, seconds, tools);
    let outcome = find_best(
        costs,
        brief(question.request),
        evaluate,
        &mut best,
        means,
        record,
    );
    let Best {
        mut found,
        is_weighed,
    } = best;
    found.cost += log_constant;
    let answer = question.answer(Vec::from_iter(
        (found.cost < f64::INFINITY).then_some(found),
    ))?;
    let Some(mut answer) = answer.map(restore).transpose()? else {
        return outcome.and(Err(Error::Impossible { row: None }));
    };
    answer.log_weights[0] += log_constant;
    match outcome {
        Ok(()) => record.settle(answer),
        Err(_) => record.choose(answer, is_weighed),
    }
    outcome
}

fn barren_costs(model: &Model, query: &CheckedQuery, order: Vec<Var>) -> Barren {
    if order.is_empty() {
        return Barren::default();
    }
    let factors = order
        .iter()
        .map(|&v| -> &Factor { &model.factors()[v as usize] });
    let roles = vec![Role::Sum; model.cards().len()];
    Barren {
        costs: Costs::new(model.cards(), factors, &query.findings, roles),
        order,
    }
}

/// In costs, an observed variable has only the state that it was seen in.
fn asked_values(
    model: &Model,
    query: &CheckedQuery,
    asked: &[Var],
    marginals: &Jagged<f64>,
) -> Vec<f64> {
    let mut values = Vec::new();
    for &v in asked {
        let states = 0..model.cards()[v as usize];
        match query.finding(v) {
            Some(seen @ Finding::State(_)) => values.extend(states.map(|state| seen.weight(state))),
            _ => values.extend(&marginals[v as usize]),
        }
    }
    values
}
