//! Factors and simplifies a query for an estimate, as far as its time allows.

use super::costs::{Restore, as_costs};
use crate::{
    base::{Result, Var},
    estimate::Record,
    model::Model,
    query::{Answer, CheckedQuery, needed_variables},
    runtime::Control,
    simplify::{self, Reduction, simplify},
    strategy::{Context, Form, Method, Network, Plan},
};

/// The share of the time for choosing how wide families are factored.
const FACTORING_SHARE: f64 = 0.25;
/// A model is simplified if that is predicted to take up to this share of the time, and given up at
/// that one.
const SIMPLIFYING_SHARES: [f64; 2] = [0.1, 0.25];

/// Takes so many `seconds`, after which the control stops. A `plan` spares some of the rewriting.
pub fn factored(
    query: &CheckedQuery,
    plan: Option<&Plan>,
    seconds: f64,
    cx: Context,
    record: &mut Record,
) -> Result<()> {
    cx.control.check()?;
    if cx.network.is_dense {
        return simplified(query, seconds, &Ok, cx, record);
    }
    let planned = plan.and_then(|plan| match &plan.method {
        Method::Factored(factored) => factored.form.clone(),
        _ => None,
    });
    let form = match planned {
        Some(form) => form,
        None => Form::within(FACTORING_SHARE * seconds, query, cx)?,
    };
    let (network, own) = (
        &form.network,
        CheckedQuery {
            task: form.task(query.task),
            ..query.clone()
        },
    );
    let models = [&*cx.network.model, &*network.model];
    let restore = |answer| {
        form.way_back
            .restore(answer, query.task, models, &Control::default())
    };
    simplified(&own, seconds, &restore, Context { network, ..cx }, record)
}

/// The variables that marginals need and P(e) does not, parents first.
fn barren_variables(model: &Model, query: &CheckedQuery) -> Vec<Var> {
    if query.task.marginals().is_empty() || !model.is_bayesian() {
        return Vec::new();
    }
    let needed = needed_variables(model, query).into_iter();
    needed
        .filter_map(|(v, is_weighed)| (!is_weighed).then_some(v))
        .collect()
}

fn simplified(
    query: &CheckedQuery,
    seconds: f64,
    restore: Restore,
    cx: Context,
    record: &mut Record,
) -> Result<()> {
    let (model, mut found) = (&cx.network.model, None);
    // What simplifying leaves is a Markov network, in which barren variables would loosen the bounds.
    let barren = barren_variables(model, query);
    if barren.is_empty() && simplify::seconds(model) <= SIMPLIFYING_SHARES[0] * seconds {
        let control = &Control::default().within(cx.control, SIMPLIFYING_SHARES[1] * seconds);
        found = cx
            .control
            .unless_stopped(simplify(model, &query.findings, query.task, control))?
            .flatten();
    }
    let Some(found) = found.filter(|found| found.gained) else {
        return as_costs(query, barren, 0.0, seconds, restore, cx, record);
    };
    let Some(reduction) = found.reduction else {
        record.settle(Answer::impossible(query.task)?);
        return Ok(());
    };
    let (network, log_constant) = (
        &Network::new(reduction.model.clone()),
        reduction.log_constant,
    );
    let reduction = Reduction {
        log_constant: 0.0,
        ..reduction
    };
    let restore = |answer| restore(reduction.restore(answer, 0, &Control::default())?);
    let own = CheckedQuery::plain(&reduction.task);
    let cx = Context { network, ..cx };
    as_costs(
        &own,
        Vec::new(),
        log_constant,
        seconds,
        &restore,
        cx,
        record,
    )
}
