//! Simplifies the query by its zeros and repetitions, and plans what is left of it.
//!
//! Such a plan holds only for the very numbers of the query. So the query is simplified only if it
//! would otherwise take several times as long as that.

use std::sync::Arc;

use super::{Context, Cost, Method, Network, Offer, Plan, Request, Strategy, choose, search};
use crate::{
    base::{Result, Threshold},
    model::Model,
    optimise::is_hopeless,
    query::{Answer, Ask, CheckedQuery, Key, Task},
    simplify::{self, Reduction, simplify},
};

/// The run must be predicted to take this many times as long as simplifying.
const WORTH_TRYING: Threshold = Threshold::new(4.0, 1e-9);
/// With evidence, every new set of values is simplified again. That is worth it only for a run so
/// slow that a person waits for it.
const SLOW_SECONDS: Threshold = Threshold::new(0.25, 1e-12);
/// Restoring a joint holds it twice, which must stay small beside any budget.
const MOST_JOINT_ENTRIES: Threshold = Threshold::new(1e5, 20.0);
/// A greedy tree's cost is off by several bits, so a small gain means nothing. But a query that has
/// lost a tenth of its variables is quicker to search, and is preferred unless it seems far worse.
const MARGIN: Threshold = Threshold::new(2.0, 1e-3);
const MARGIN_IF_SHRUNK: f64 = 1.0 / 16.0;
const SHRUNK: f64 = 0.9;
/// Lost states make the very same tree cheaper, which is no accident of a greedy order. Such a gain
/// needs only to pay for the odd lengths that it may leave to the vector kernel.
const SURE_MARGIN: f64 = 1.3;

#[derive(Clone, Debug, Default)]
pub struct Reduced {
    /// Missing from a loaded plan.
    pub smaller: Option<Arc<Smaller>>,
    /// The plan for the smaller query. There is none if the evidence is impossible.
    pub part: Option<Arc<Plan>>,
}

/// A query that simplifying has left, and the way back from it.
#[derive(Debug)]
pub struct Smaller {
    pub reduction: Reduction,
    pub network: Network,
    pub key: Key,
}

pub struct Simplification {
    /// `None` if the evidence is impossible.
    pub smaller: Option<Arc<Smaller>>,
    /// Whether it has found anything that the planner would not.
    gained: bool,
}

impl Smaller {
    /// `reserved` is the bytes that restoring its answer takes.
    pub fn new(reduction: Reduction, reserved: u64) -> Arc<Self> {
        let key = CheckedQuery::plain(&reduction.task).key();
        Arc::new(Self {
            key: Key { reserved, ..key },
            network: Network::new(reduction.model.clone()),
            reduction,
        })
    }

    /// `outer` is a stored plan for the query that it came from.
    pub(super) fn request<'a>(
        self: &'a Arc<Self>,
        cx: Context<'a>,
        outer: Option<&'a Plan>,
    ) -> Result<Request<'a>> {
        let cx = Context {
            network: &self.network,
            ..cx
        };
        let mut request = Request::new(cx, &self.key, None, self.part_of(outer))?;
        request.origin = Some(self);
        Ok(request)
    }

    /// The part of a stored plan, if the values that it was made for left a query of this shape.
    pub(super) fn part_of<'a>(&self, outer: Option<&'a Plan>) -> Option<&'a Plan> {
        let part = outer?.parts().first()?;
        (part.key == self.key && part.structure == self.network.structure()).then_some(part)
    }
}

impl Request<'_> {
    /// The simplified query, if a run of so many seconds is worth that. It is worked out once.
    pub(super) fn simplified(&self, seconds: f64) -> Result<Option<&Simplification>> {
        let (key, model) = (self.key, &self.cx.network.model);
        let Ask::Task(task) = &key.ask else {
            return Ok(None);
        };
        if key.has_findings() && seconds < SLOW_SECONDS.get()
            || key.rows.is_some()
            || self.origin.is_some()
            || self.cx.options.order.is_some()
            || matches!(task, Task::Families | Task::Gradients | Task::TopK(_))
            || matches!(task, Task::Joint(_)) && self.problem.values > MOST_JOINT_ENTRIES.get()
            || seconds < WORTH_TRYING.get() * simplify::seconds(model)
        {
            return Ok(None);
        }
        if self.simplified.get().is_none() {
            let findings = self.values().map_or(&[][..], |query| &query.findings);
            let found = simplify(model, findings, task, self.cx.control)?.map(|found| {
                let smaller = |reduction| Smaller::new(reduction, restoring_bytes(model, key));
                Simplification {
                    smaller: found.reduction.map(smaller),
                    gained: found.gained,
                }
            });
            drop(self.simplified.set(found));
        }
        Ok(self.simplified.get().and_then(Option::as_ref))
    }

    /// The seconds of the greedy tree, with only the states that the `smaller` query has kept.
    fn greedy_seconds_on_states_of(&self, smaller: &Smaller) -> Result<f64> {
        let (tree, mut graph) = (self.greedy()?, self.problem.graph.clone());
        let (origins, kept) = (&smaller.reduction.origins, smaller.network.model.cards());
        for (&origin, &card) in origins.iter().zip(kept) {
            graph.cards[origin as usize] = card;
        }
        let operations = tree.dtree.measure(&graph, &tree.contexts).operations;
        Ok(self.greedy_seconds()? * (operations / tree.measure.operations).min(1.0))
    }

    /// The plan that runs `part` on the `smaller` query, and restores its answer.
    pub(super) fn reduced_plan(&self, smaller: &Arc<Smaller>, part: Arc<Plan>) -> Arc<Plan> {
        let variables = self.cx.network.model.cards().len();
        let origins = part.cost.conditioned.iter();
        let origins = origins.filter_map(|&v| smaller.reduction.origins.get(v as usize).copied());
        let cost = Cost {
            conditioned: origins.filter(|&v| (v as usize) < variables).collect(),
            ..part.cost.clone()
        };
        let (smaller, part) = (Some(smaller.clone()), Some(part));
        self.plan(cost, Method::Reduced(Reduced { smaller, part }))
    }
}

fn restoring_bytes(model: &Model, key: &Key) -> u64 {
    if key.ask == Ask::Task(Task::Evidence) {
        return key.reserved;
    }
    let states: f64 = model.cards().iter().map(|&card| f64::from(card)).sum();
    let by_variable = model.cards().len() as f64 * (64.0 + 4.0 * key.count() as f64);
    (key.reserved as f64 + 40.0 * key.values(model) + by_variable + 8.0 * states) as u64
}

impl Strategy for Reduced {
    fn offer<'a>(request: &'a Request, to_beat: f64) -> Result<Option<Offer<'a>>> {
        let Some(found) = request.simplified(to_beat)?.filter(|found| found.gained) else {
            return Ok(None);
        };
        // Impossible evidence leaves nothing to run. As a part, it still needs the caller's memory,
        // and lists of the variables that take less than restoring would.
        let mut cost = Cost::default();
        if request.key.reserved > 0 {
            cost.peak_bytes = restoring_bytes(&request.cx.network.model, request.key);
        }
        let nothing = request.plan(cost, Method::Reduced(Self::default()));
        let fits = request.cx.budget.admits(nothing.cost.peak_bytes as f64);
        let mut offer = Offer {
            run: Some(0.0),
            planning: 0.0,
            margin: MARGIN.get(),
            is_general: false,
            can_resume: true,
            plan: Box::new(move |_| Ok(fits.then(|| nothing.clone()))),
        };
        if let Some(smaller) = &found.smaller {
            let part = smaller.request(request.cx, request.stored)?;
            let open = request.problem.graph.cards.iter().filter(|&&card| card > 1);
            if (smaller.network.model.cards().len() as f64) < SHRUNK * open.count() as f64 {
                offer.margin = offer.margin.min(MARGIN_IF_SHRUNK);
            }
            // What is left for a search is better for being smaller, whatever its greedy tree says.
            if is_hopeless(to_beat, 1.0) && search::may_gain(request, to_beat) {
                offer.margin = 0.0;
            }
            let (mut run, sure) = (
                part.greedy_seconds()?,
                request.greedy_seconds_on_states_of(smaller)?,
            );
            if SURE_MARGIN * sure < offer.margin * run {
                (run, offer.margin) = (sure, offer.margin.min(SURE_MARGIN));
            }
            offer.run = Some(run);
            offer.plan = Box::new(move |_| Ok(Some(request.reduced_plan(smaller, choose(&part)?))));
        }
        Ok(Some(offer))
    }

    fn run(&self, _: &Plan, query: &CheckedQuery, cx: Context) -> Result<Answer> {
        let (Some(smaller), Some(part)) = (&self.smaller, &self.part) else {
            return Answer::impossible(query.task);
        };
        // One reduction serves every seed.
        let (task, samples, seed) = match *query.task {
            Task::Sample { count, seed } => (query.task, Some(count), seed),
            _ => (&smaller.reduction.task, None, 0),
        };
        let network = &smaller.network;
        let answer = part.run(&CheckedQuery::plain(task), Context { network, ..cx })?;
        let mut answer = smaller.reduction.restore(answer, seed, cx.control)?;
        if let Some(count) = samples {
            // Auxiliary variables follow the user's own.
            let variables = cx.network.model.cards().len();
            answer.states.truncate(variables * count);
        }
        Ok(answer)
    }

    fn parts(&self) -> &[Arc<Plan>] {
        self.part.as_slice()
    }

    fn is_general(&self) -> bool {
        false
    }

    fn is_ready(&self) -> bool {
        self.smaller.is_some() == self.part.is_some()
    }

    fn bytes(&self) -> usize {
        self.smaller
            .as_ref()
            .map_or(0, |smaller| smaller.reduction.bytes())
    }
}
