//! Marginals of a Bayesian network, a group of variables at a time.
//!
//! Unobserved descendants tie their parents together, and so can make the whole network far too
//! wide. Each group needs only its own ancestors and those of the evidence.

use std::sync::Arc;

use super::{
    Context, Cost, Method, Offer, Plan, Request, Strategy, choose, plan::outlasts,
    refusal::all_parts,
};
use crate::{
    base::{Error, Result, Threshold, Var, try_filled},
    optimise::is_hopeless,
    query::{Answer, Ask, CheckedQuery, Key, Task},
};

/// Looking for groups takes a greedy tree for each, which pays only if the whole takes this long.
const SLOW_SECONDS: Threshold = Threshold::new(10.0, 1e-12);
/// Search gains most on the widest trees, so groups must be this much cheaper by their greedy ones.
const MARGIN: Threshold = Threshold::new(100.0, 1e-3);
/// Search has made the greedy trees of large pedigrees this many times faster.
const SEARCH_SPEEDUP: f64 = 1e12;
/// Looking for groups may take so many seconds, and this share of the time limit.
const MOST_SECONDS: f64 = 10.0;
const SHARE_OF_LIMIT: f64 = 0.2;
/// A group is halved while it costs this many times what the evidence alone and its planning do.
const WORTH_HALVING: Threshold = Threshold::new(4.0, 1e-4);
/// Groups whose greedy trees would take this long share the planning time. The others need little.
const DEAR_SECONDS: f64 = 1.0;

#[derive(Clone, Debug)]
pub struct Groups {
    /// Their variables, end to end, are the query's.
    pub parts: Vec<Arc<Plan>>,
}

struct Group<'a> {
    variables: &'a [Var],
    seconds: f64,
    stored: Option<&'a Plan>,
}

/// A group's query runs while the whole answer is held.
fn key_of(request: &Request, variables: &[Var]) -> Key {
    Key {
        ask: Ask::Task(Task::Marginals(variables.to_vec())),
        observed: request.key.observed.clone(),
        rows: None,
        reserved: (8.0 * request.problem.values) as u64
            + request.key.targets().map_or(0, size_of_val) as u64,
    }
}

/// Halves the variables until each group costs little more than the evidence alone.
fn halve<'a>(
    request: &Request,
    variables: &'a [Var],
    to_beat: f64,
) -> Result<Option<Vec<Group<'a>>>> {
    let predict = |group: &[Var]| -> Result<(f64, f64)> {
        request.cx.control.check()?;
        let key = key_of(request, group);
        let part = request.part(&key, None)?;
        Ok((part.greedy_seconds()?, part.greedy_effort()?))
    };
    let most = MOST_SECONDS.min(SHARE_OF_LIMIT * request.cx.options.time_limit);
    let (first, second) = variables.split_at(variables.len() / 2);
    let (mut groups, mut pending) = (Vec::new(), vec![second, first]);
    let floor = predict(&[])?.0;
    let (mut running, mut planning) = (floor, 0.0);
    while let Some(variables) = pending.pop() {
        if running * MARGIN.get() > to_beat
            || is_hopeless(running, SEARCH_SPEEDUP)
            || planning > most
        {
            return Ok(None);
        }
        let (seconds, plan) = predict(variables)?;
        planning += plan;
        if variables.len() == 1 || seconds <= WORTH_HALVING.get() * (floor + plan) {
            running += seconds;
            groups.push(Group {
                variables,
                seconds,
                stored: None,
            });
        } else {
            let (first, second) = variables.split_at(variables.len() / 2);
            pending.extend([second, first]);
        }
    }
    Ok(Some(groups))
}

fn stored_groups<'a>(parts: &'a [Arc<Plan>], variables: &[Var]) -> Result<Vec<Group<'a>>> {
    let group = |part: &'a Arc<Plan>| Group {
        variables: part.key.targets().unwrap_or(&[]),
        seconds: part.cost.seconds,
        stored: Some(part),
    };
    let groups = Vec::from_iter(parts.iter().map(group));
    let covered = groups.iter().flat_map(|group| group.variables);
    if groups.is_empty() || covered.ne(variables) {
        return Err(Error::unsuited_plan(
            "its groups are not the query's variables",
        ));
    }
    Ok(groups)
}

fn plan(request: &Request, groups: &[Group]) -> Result<Arc<Plan>> {
    let options = request.cx.options;
    let is_sharer = |group: &&Group| group.seconds > DEAR_SECONDS || options.plan_time.is_some();
    let share = 1.0 / groups.iter().filter(is_sharer).count().max(1) as f64;
    let mut seconds = 0.0;
    let parts = all_parts(groups.iter().map(|group| {
        let key = key_of(request, group.variables);
        let mut part = request.part(&key, group.stored)?;
        // No search can save a query whose first parts already outlast the limit.
        let is_lost = outlasts(seconds, options.time_limit);
        part.cx.share = if is_lost { 0.0 } else { share };
        choose(&part).inspect(|plan| seconds += plan.cost.seconds)
    }))?;
    let cost = Cost::of_all(parts.iter().map(|part| &part.cost));
    Ok(request.plan(cost, Method::Groups(Groups { parts })))
}

impl Strategy for Groups {
    fn offer<'a>(request: &'a Request, to_beat: f64) -> Result<Option<Offer<'a>>> {
        let key = request.key;
        // Memory is reserved only for a part of another query, which is not split again.
        let (Ask::Task(Task::Marginals(variables)), None, 0) = (&key.ask, key.rows, key.reserved)
        else {
            return Ok(None);
        };
        // With a checkpoint the offer would be turned down, after seconds of looking.
        let (model, options) = (&request.cx.network.model, request.cx.options);
        let may_gain = model.is_bayesian() && variables.len() > 1 && options.checkpoint.is_none();
        let groups = match request.stored.map(|plan| &plan.method) {
            Some(Method::Groups(stored)) => Some(stored_groups(&stored.parts, variables)?),
            _ if may_gain && to_beat >= SLOW_SECONDS.get() => halve(request, variables, to_beat)?,
            _ => None,
        };
        Ok(groups.map(|groups| Offer {
            run: Some(groups.iter().map(|group| group.seconds).sum()),
            planning: 0.0,
            margin: MARGIN.get(),
            is_general: true,
            can_resume: false,
            plan: Box::new(move |_| plan(request, &groups).map(Some)),
        }))
    }

    fn run(&self, plan: &Plan, query: &CheckedQuery, cx: Context) -> Result<Answer> {
        let mut all = Answer {
            values: try_filled(plan.key.values(&cx.network.model) as usize, 0.0)?,
            ..Answer::default()
        };
        let mut filled = 0;
        for part in &self.parts {
            let Ask::Task(task) = &part.key.ask else {
                continue;
            };
            let mut own = query.clone();
            own.task = task;
            let answer = part.run(&own, cx)?;
            all.values[filled..][..answer.values.len()].copy_from_slice(&answer.values);
            filled += answer.values.len();
            all.log_evidence = answer.log_evidence;
            cx.control.check()?;
        }
        Ok(all)
    }

    fn parts(&self) -> &[Arc<Plan>] {
        &self.parts
    }
}
