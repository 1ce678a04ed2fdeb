//! The refusals of queries that would outlast the time limit or the budget, and what they advise.

use std::sync::Arc;

use super::{Method, Plan};
use crate::{
    base::{Error, Result, duration, size},
    evaluate::pace,
};

/// Seconds. Nobody would set a time limit of more than a month.
const LONGEST_ADVISED: f64 = 2.6e6;
const ANYTIME: &str = "For bounds and an estimate of P(e), marginals or a best assignment in a time of your \
                       choice, use anytime (--anytime SECONDS)";

impl Error {
    /// The best plan of a query that was refused as too expensive.
    pub fn plan(&self) -> Option<Arc<Plan>> {
        match self {
            Self::TooExpensive { plan, .. } => plan.clone()?.downcast().ok(),
            _ => None,
        }
    }

    pub(super) fn unsuited_plan(cause: impl std::fmt::Display) -> Self {
        let cause = format!("it is damaged: {cause}");
        Self::format("the stored plan for this query", cause)
    }
}

impl Plan {
    /// The refusal of a query that this plan predicts to take `seconds`.
    pub(crate) fn too_slow(self: &Arc<Self>, seconds: f64, limit: f64) -> Error {
        let (seconds, given, width) = (duration(seconds), duration(limit), self.cost.width);
        let cause = format!(
            "this query is predicted to take {seconds} at width {width}, over the time limit of {given}"
        );
        refusal(Some(self.clone()), &cause, limit)
    }

    /// The refusal of a query that is too wide for a program, and whose search is in this `state`.
    pub(super) fn given_up(&self, state: &str, limit: f64) -> Error {
        let (limit, width) = (duration(limit), self.cost.width);
        let cause = format!(
            "this query seems far beyond the time limit of {limit}: its width is about {width}, and \
             {state}. Try time_limit=None, which never gives up, more memory, or more evidence. {ANYTIME}"
        );
        Error::TooExpensive { cause, plan: None }
    }
}

/// The refusal of a call that was stopped at its limit. `plan` is the best one that it had.
pub fn out_of_time(plan: Option<Arc<Plan>>, stage: &str, limit: f64) -> Error {
    let given = duration(limit);
    let mut cause = format!("this query was still {stage} at the time limit of {given}");
    if let Some(seconds) = plan.as_ref().map(|plan| duration(plan.seconds())) {
        cause += &format!(", and its best plan was predicted to take {seconds}");
    }
    refusal(plan, &cause, limit)
}

fn refusal(plan: Option<Arc<Plan>>, cause: &str, limit: f64) -> Error {
    let seconds = plan.as_ref().map_or(f64::INFINITY, |plan| plan.seconds());
    // A part's figures stand for the whole only if it is the one run.
    let single = plan.as_ref().filter(|plan| plan.cost.runs <= 1);
    let ample = single.and_then(|plan| {
        plan.find(&|method| match method {
            Method::Direct(direct) => direct
                .ample
                .filter(|ample| ample.1 * pace() < seconds / 2.0),
            _ => None,
        })
    });
    let memory = ample.map_or(String::new(), |(bytes, seconds)| {
        let (bytes, seconds) = (size(bytes), duration(seconds * pace()));
        format!("more memory (about {seconds} with {bytes}), ")
    });
    let enough = 2.0 * seconds.max(limit);
    let unit = 10f64.powf(enough.log10().floor().max(0.0));
    let time = match enough <= LONGEST_ADVISED {
        true => format!("time_limit={}", (enough / unit).ceil() * unit),
        false => "a longer time_limit".into(),
    };
    let cause = format!(
        "{cause}. Try {memory}{time} (the planner then searches longer too), more evidence, or fewer \
         query variables. {ANYTIME}"
    );
    let plan = plan.map(|plan| plan as _);
    Error::TooExpensive { cause, plan }
}

/// The plans of a query's parts. A refusal of the budget names one that will do for all of them.
pub fn all_parts(plans: impl IntoIterator<Item = Result<Arc<Plan>>>) -> Result<Vec<Arc<Plan>>> {
    let (mut parts, mut worst) = (Vec::new(), None);
    for plan in plans {
        match plan {
            Err(Error::Budget { given, needed }) => worst = worst.max(Some((needed, given))),
            plan => parts.push(plan?),
        }
    }
    worst.map_or(Ok(parts), |(needed, given)| {
        Err(Error::Budget { given, needed })
    })
}
