//! Queries on a model with gates, sums, clauses or noisy families.
//!
//! The other strategies see only dense tables. So such a query starts here: `choice` factors its
//! families, and the policy plans the query that results. Some queries have no good single
//! factoring, and are taken apart first: into `batches` of marginals, the rows of `frames`, or the
//! `regions` of the k best.

mod batches;
mod choice;
mod frames;
mod regions;

use std::sync::Arc;

pub use batches::Batches;
use choice::{Choice, Chooser};
pub use regions::Regions;

use super::{Context, Cost, Method, Network, Plan, Request, Strategy, choose, race::Companion};
use crate::{
    base::{Error, Result, Threshold, Var},
    factoring::{Draft, Factoring, Shapes, WayBack, is_always_held},
    model::Model,
    query::{Answer, Ask, CheckedQuery, Key, Task, check_distinct},
    runtime::{Budget, Control},
};

/// What a factor of a form takes besides its entries, with its variable.
const FACTOR_BYTES: usize = 160;
/// A table whose family is asked for is held in the form, in the result, and twice in the run.
const COPIES_IF_READ: u64 = 4;
/// Roughly what choosing the factoring of a wide query takes.
const SECONDS_PER_PARENT: f64 = 1e-4;
/// Batches and rows are looked at if the whole would take this long.
const SLOW_SECONDS: Threshold = Threshold::new(1.0, 1e-12);

/// A query on dense tables that stands for one on wide families.
#[derive(Debug)]
pub struct Form {
    pub network: Network,
    pub key: Key,
    pub way_back: WayBack,
    /// What its links take of the budget: nothing, unless they are far larger than the model.
    pub link_bytes: u64,
}

#[derive(Clone, Debug)]
pub struct Factored {
    /// Missing from a loaded plan.
    pub form: Option<Arc<Form>>,
    pub part: Arc<Plan>,
}

/// No less than the memory that factoring and planning a query on the model takes.
fn planning_bytes(model: &Model, parents: usize) -> f64 {
    4e6 + 1024.0 * model.factors().len() as f64 + 4096.0 * parents as f64
}

/// For `map_err`: makes the refusal of a part of the budget that of the `whole`.
fn if_short(cx: Context, whole: impl FnOnce(u64) -> u64) -> impl FnOnce(Error) -> Error {
    move |error| match error {
        Error::Budget { needed, .. } => Error::Budget {
            given: cx.budget.bytes(),
            needed: whole(needed),
        },
        error => error,
    }
}

impl Form {
    pub fn new(factoring: Factoring, key: &Key) -> Self {
        let (mut key, way_back) = (key.clone(), factoring.way_back);
        if let Ask::Task(Task::Map(asked)) = &mut key.ask {
            asked.extend(&way_back.also_maximised);
        }
        Self {
            network: Network::with_auxiliaries(factoring.model.into(), way_back.variables),
            key,
            way_back,
            link_bytes: 0,
        }
    }

    /// With the order that it was made for.
    fn of(
        draft: Draft,
        shapes: &Shapes,
        key: &Key,
        cx: Context,
    ) -> Result<(Self, Option<Vec<Var>>)> {
        // Large links must leave room for planning and for the result.
        let model = &cx.network.model;
        let (copies, values) = match draft.reads_tables() {
            true => (COPIES_IF_READ, 0.0),
            false => (1, key.values(model)),
        };
        let beside = (planning_bytes(model, draft.size()) + 16.0 * values) as u64;
        let given = cx.budget.bytes();
        let room = given.saturating_sub(beside) / copies;
        let (mut factoring, link_bytes) =
            draft
                .factored_within(shapes, room, cx.control)
                .map_err(if_short(cx, |links| {
                    links.saturating_mul(copies).saturating_add(beside)
                }))?;
        let order = factoring.order.take();
        Ok((
            Self {
                link_bytes,
                ..Self::new(factoring, key)
            },
            order,
        ))
    }

    /// Every family as a chain, in the model's own order. `None` if that cannot serve the query.
    pub fn plain(key: &Key, cx: Context) -> Result<Option<Self>> {
        Self::plain_in(key, cx.budget, cx)
    }

    /// The best if that can be chosen in so many `seconds`, and else the plain one.
    pub fn within(seconds: f64, query: &CheckedQuery, cx: Context) -> Result<Arc<Self>> {
        let (key, control) = (
            &query.key(),
            &Control::default().within(cx.control, seconds),
        );
        let best = Chooser::new(Context { control, ..cx }, query, key, cx.budget);
        match cx
            .control
            .unless_stopped(best.and_then(|chooser| chooser.best()))?
        {
            Some(Some(choice)) => Ok(choice.form),
            _ => Self::plain(key, cx)?
                .map(Arc::new)
                .ok_or_else(|| Error::TooExpensive {
                    cause: "no factoring serves this query".into(),
                    plan: None,
                }),
        }
    }

    fn plain_in(key: &Key, room: &Budget, cx: Context) -> Result<Option<Self>> {
        let draft = Draft::plain(&cx.network.model, key, room, cx.control)?;
        if !draft.serves_the_task() {
            return Ok(None);
        }
        let shapes = Shapes::listed(&draft);
        Ok(Some(Self::of(draft, &shapes, key, cx)?.0))
    }

    /// The task to run on it. One form serves every seed and number of samples.
    pub fn task<'a>(&'a self, task: &'a Task) -> &'a Task {
        match &self.key.ask {
            Ask::Task(own @ Task::Map(_)) => own,
            _ => task,
        }
    }
}

impl Factored {
    /// The plan of a whole query on a model that is not dense. If it is interrupted, it leaves
    /// the `estimate` that it has so far.
    pub fn plan(
        cx: Context,
        key: &Key,
        query: &CheckedQuery,
        stored: Option<&Plan>,
        estimate: &mut Option<Arc<Plan>>,
    ) -> Result<Arc<Plan>> {
        let asked = key.targets().unwrap_or(&[]);
        check_distinct(&cx.network.model, asked.iter().copied(), "the query")?;
        let mut within =
            |room: &Budget| Self::plan_with(Chooser::new(cx, query, key, room)?, stored, estimate);
        let reads_tables = matches!(key.ask, Ask::Task(Task::Families | Task::Gradients));
        if reads_tables && !is_always_held(&cx.network.model) {
            // At best, a family that is written out takes only its entries in the result.
            let generous = cx.budget.bytes().saturating_mul(COPIES_IF_READ);
            match within(&Budget::new(Some(generous))) {
                Err(Error::Budget { .. } | Error::OutOfMemory { .. }) => {}
                plan => return plan,
            }
        }
        match within(cx.budget) {
            // A larger budget writes more families out, and then may not do. The least that will do
            // is the one with the fewest written out.
            Err(Error::Budget { .. }) if !is_always_held(&cx.network.model) => {
                within(&Budget::new(Some(0)))
            }
            plan => plan,
        }
    }

    fn plan_with(
        chooser: Chooser,
        stored: Option<&Plan>,
        estimate: &mut Option<Arc<Plan>>,
    ) -> Result<Arc<Plan>> {
        let (cx, key, query) = (chooser.cx, chooser.key, chooser.query);
        if let Some(stored) = stored
            && let Some(choice) = chooser.recall(stored)?
        {
            let part = Self::part_of(stored);
            return choice.plan(cx, key, query, Some(part), estimate);
        }
        let mut whole = None;
        if batches::is_whole_worth_a_look(&chooser) {
            whole = Some(chooser.best()?);
        }
        let seconds_of = |whole: &Option<Choice>| whole.as_ref().map_or(0.0, Choice::seconds);
        let seconds = whole.as_ref().map_or(f64::INFINITY, seconds_of);
        let by_row = frames::plan(&chooser, seconds)?;
        let by_row_seconds = by_row
            .as_ref()
            .map_or(f64::INFINITY, |plan| plan.cost.seconds);
        // Looking for another way may take longer than that run.
        let is_quick = by_row_seconds < SECONDS_PER_PARENT * chooser.draft.size() as f64;
        if !is_quick && let Some(plan) = batches::plan(cx, key, query, seconds)? {
            return Ok(by_row
                .filter(|_| by_row_seconds < plan.cost.seconds)
                .unwrap_or(plan));
        }
        if let Some(plan) = by_row {
            if is_quick || whole.is_some() {
                return Ok(plan);
            }
            if by_row_seconds < seconds_of(whole.insert(chooser.best()?)) {
                return Ok(plan);
            }
        }
        match whole.map_or_else(|| chooser.best(), Ok)? {
            Some(choice) => choice.plan(cx, key, query, None, estimate),
            None => regions::plan(cx, key, query),
        }
    }

    /// The plan that a stored one has for its dense tables. In version 1 that is the plan itself.
    pub fn part_of(stored: &Plan) -> &Plan {
        match &stored.method {
            Method::Factored(factored) => &factored.part,
            _ => stored,
        }
    }

    /// The plan that runs `part` on `form`.
    pub fn around(part: Arc<Plan>, form: Arc<Form>, key: &Key, network: &Network) -> Arc<Plan> {
        let mut cost = Cost::clone(&part.cost);
        (cost.conditioned).retain(|&v| (v as usize) < network.model.cards().len());
        cost.peak_bytes = cost.peak_bytes.saturating_add(form.link_bytes);
        let form = Some(form);
        Plan::new(key, network, cost, Method::Factored(Self { form, part }))
    }
}

impl Choice {
    fn plan(
        self,
        cx: Context,
        key: &Key,
        query: &CheckedQuery,
        stored: Option<&Plan>,
        estimate: &mut Option<Arc<Plan>>,
    ) -> Result<Arc<Plan>> {
        let (form, network) = (&self.form, &self.form.network);
        let mut query = query.clone();
        query.task = form.task(query.task);
        let stored = stored.filter(|part| part.key == form.key || part.serves(&form.key));
        let links = form.link_bytes;
        let rest = (links > 0).then(|| Budget::new(Some(cx.budget.bytes().saturating_sub(links))));
        let budget = rest.as_ref().unwrap_or(cx.budget);
        let mut request = Request::new(
            Context {
                network,
                budget,
                ..cx
            },
            &form.key,
            Some(&query),
            stored,
        )?;
        self.tree
            .into_iter()
            .for_each(|tree| request.start_from(tree));
        let around = |part| Factored::around(part, form.clone(), key, cx.network);
        let part = choose(&request).map_err(if_short(cx, |run| run.saturating_add(links)));
        if matches!(part, Err(Error::Interrupted)) {
            *estimate = request.estimate_so_far().map(around);
        }
        part.map(around)
    }
}

impl Strategy for Factored {
    fn companion<'a>(request: &'a Request, _: f64) -> Option<Box<dyn Companion + 'a>> {
        (!request.cx.network.is_dense).then(|| Box::new(frames::WideRow(request)) as _)
    }

    fn run(&self, _: &Plan, query: &CheckedQuery, cx: Context) -> Result<Answer> {
        let form = self.form.as_ref();
        let form = form.ok_or_else(|| Error::unsuited_plan("its families were not factored"))?;
        let (mut own, network) = (query.clone(), &form.network);
        own.task = form.task(query.task);
        let answer = self.part.run(&own, Context { network, ..cx })?;
        let models = [&*cx.network.model, &*network.model];
        form.way_back
            .restore(answer, query.task, models, cx.control)
    }

    fn parts(&self) -> &[Arc<Plan>] {
        std::slice::from_ref(&self.part)
    }

    fn is_ready(&self) -> bool {
        self.form.is_some()
    }

    fn bytes(&self) -> usize {
        self.form.as_ref().map_or(0, |form| {
            let factors = form.network.model.factors().len();
            FACTOR_BYTES * factors
                + form.key.bytes()
                + form.way_back.bytes()
                + form.link_bytes as usize
        })
    }
}
