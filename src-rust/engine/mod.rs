//! The engine, which checks each query, has the policy plan it, and remembers the plans.
//!
//! It also has the calls that ask the policy several times or in a special way: the curve of time
//! against memory, the split for a cluster, and runs that resume.

mod anytime;
mod cache;
mod files;
mod orders;
mod resume;
mod split;
mod tradeoff;

use std::sync::{Arc, atomic::Ordering::Relaxed};

use cache::{CallMemo, PlanCache, Validity};
pub use files::{load, load_as, load_with, parse};
pub use orders::find_order;
pub use split::{CASES_PER_SLOT, Splitting};

use crate::{
    base::{Error, Result},
    evaluate::Environment,
    model::Model,
    query::{Answer, CheckedQuery, Key, Options, Query},
    runtime::{Budget, Control, Workers},
    strategy::{Context, Factored, Network, Plan, Request, Started, choose, out_of_time},
};

/// Answers exact queries on a model, within one memory budget.
///
/// It holds no evidence, and any number of threads may share it. A plan mostly depends on which
/// variables are observed and not on their states, so a repeated query costs only its run.
///
/// ```
/// use rcinfer::{Control, Engine, Finding, Options, Query, Task};
///
/// let model = rcinfer::load("examples/espresso.bif".as_ref(), None)?;
/// let taste = model.var(&"Taste".into())?;
/// let sour = model.variables()[taste as usize].state(&"sour".into())?;
/// let task = Task::Marginals(vec![model.var(&"Limescale".into())?]);
/// let evidence = [(taste, Finding::State(sour))];
/// let query = Query::new(&task, &evidence);
///
/// let options = Options { memory: Some(1 << 20), ..Options::default() };
/// let engine = Engine::new(model.into(), options)?;
/// assert!(engine.plan(&query, &Control::default())?.cost.peak_bytes <= 1 << 20);
/// let posterior = engine.run(&query, &Control::default())?.values;
/// assert!((posterior.iter().sum::<f64>() - 1.0).abs() < 1e-12);
/// # Ok::<(), rcinfer::Error>(())
/// ```
pub struct Engine {
    network: Network,
    options: Options,
    workers: Arc<Workers>,
    budget: Arc<Budget>,
    cache: PlanCache,
}

impl Engine {
    pub fn new(model: Arc<Model>, options: Options) -> Result<Self> {
        options.check(&model)?;
        Ok(Self {
            network: Network::new(model),
            workers: Workers::new(options.threads).into(),
            budget: Budget::new(options.memory).into(),
            options,
            cache: PlanCache::default(),
        })
    }

    /// An engine with the same options, threads and budget, for a model with other numbers. It keeps
    /// this one's plans where they still apply.
    pub fn with_model(&self, model: Arc<Model>) -> Result<Self> {
        let mut engine = Self::new(model, self.options.clone())?;
        (engine.workers, engine.budget) = (self.workers.clone(), self.budget.clone());
        if engine.network.structure() == self.network.structure() {
            engine.cache = self.cache.for_other_tables(self.network.is_dense);
        }
        Ok(engine)
    }

    /// The budget in force, in bytes.
    pub fn memory(&self) -> u64 {
        self.budget.bytes()
    }

    /// Spares the search for that query. Refuses a plan made for another structure, and fits one
    /// made for more memory to this budget.
    pub fn add_plan(&self, plan: Arc<Plan>) -> Result<()> {
        self.store(plan, true)
    }

    /// A plan that `is_given` by the user also serves other numbers of rows or samples.
    pub(crate) fn store(&self, plan: Arc<Plan>, is_given: bool) -> Result<()> {
        if !self.network.suits(&plan)? {
            let cause = "this plan was made for a model with other variables, states or scopes";
            return Err(Error::Model(cause.into()));
        }
        self.cache
            .store(plan.fallback().unwrap_or(&plan).clone(), is_given);
        Ok(())
    }

    /// The plans that the user has `given`, or else those that a copy of the engine would make too.
    pub fn plans(&self, given: bool) -> Vec<Arc<Plan>> {
        self.cache.all(given)
    }

    /// Each call needs a `control` of its own, whose age the time limit bounds.
    pub fn plan(&self, query: &Query, control: &Control) -> Result<Arc<Plan>> {
        self.call(query, control, |query, cx| self.plan_checked(query, cx))
    }

    pub fn run(&self, query: &Query, control: &Control) -> Result<Answer> {
        self.call(query, control, |query, cx| match &self.options.checkpoint {
            Some(path) => self.run_resumably(query, path, cx),
            None => answer(&self.plan_checked(query, cx)?, query, cx),
        })
    }

    /// Checks a query, and holds the work on it to the time limit.
    fn call<T>(
        &self,
        query: &Query,
        control: &Control,
        work: impl FnOnce(&CheckedQuery, Context) -> Result<T>,
    ) -> Result<T> {
        control.limit_to(self.options.time_limit);
        self.checked(query, control, |query, cx| {
            work(query, cx).map_err(if_late(cx, "planning", || None))
        })
    }

    fn checked<T>(
        &self,
        query: &Query,
        control: &Control,
        work: impl FnOnce(&CheckedQuery, Context) -> Result<T>,
    ) -> Result<T> {
        // Simplifying does arithmetic too, and lanes that branch must agree on its results.
        let _environment = Environment::enter();
        let cx = Context {
            network: &self.network,
            options: &self.options,
            workers: &self.workers,
            budget: &self.budget,
            control,
            share: 1.0,
            may_search: true,
            is_hurried: false,
            started: &Started::default(),
            memo: None,
            checkpoint: None,
        };
        work(&CheckedQuery::new(&self.network.model, query)?, cx)
    }

    fn plan_checked(&self, query: &CheckedQuery, cx: Context) -> Result<Arc<Plan>> {
        let key = query.key();
        match self.plan_for(query, &key, cx) {
            // Which columns have gaps differs from row to row, and so does the least budget. A plan
            // that expects gaps in all of them serves any rows, so the budget that it needs will do.
            Err(Error::Budget { .. }) if query.rows.is_some() => {
                let plan = self.plan_for(query, &query.key_for_any_cells(), cx)?;
                self.cache
                    .keep(&key, Validity::Values(query.digest()), &plan, cx);
                Ok(plan)
            }
            plan => plan,
        }
    }

    fn remembered(&self, query: &CheckedQuery, key: &Key) -> Option<Arc<Plan>> {
        let known = self.cache.get(key, Validity::Settled);
        known.or_else(|| self.cache.get(key, Validity::Values(query.digest())))
    }

    fn plan_for(&self, query: &CheckedQuery, key: &Key, cx: Context) -> Result<Arc<Plan>> {
        if let Some(plan) = self.remembered(query, key) {
            return Ok(plan);
        }
        let stored = self.cache.stored_for(key);
        let memo = CallMemo {
            cache: &self.cache,
            has_read_values: false.into(),
            is_factored: !self.network.is_dense,
        };
        let cx = Context {
            memo: Some(&memo),
            ..cx
        };
        let plan = plan_anew(query, key, stored.as_deref(), cx)?;
        let validity = match memo.has_read_values.load(Relaxed) {
            true => Validity::Values(query.digest()),
            false => Validity::Settled,
        };
        self.cache.keep(key, validity, &plan, cx);
        Ok(plan)
    }
}

fn plan_anew(
    query: &CheckedQuery,
    key: &Key,
    stored: Option<&Plan>,
    cx: Context,
) -> Result<Arc<Plan>> {
    if !cx.network.is_dense {
        let mut estimate = None;
        let plan = Factored::plan(cx, key, query, stored, &mut estimate);
        return plan.map_err(if_late(cx, "planning", || estimate));
    }
    let request = Request::new(cx, key, Some(query), stored)?;
    choose(&request).map_err(if_late(cx, "planning", || request.estimate_so_far()))
}

fn answer(plan: &Arc<Plan>, query: &CheckedQuery, cx: Context) -> Result<Answer> {
    let answer = plan.answer(query, cx);
    answer.map_err(if_late(cx, "running", || Some(plan.clone())))
}

/// For `map_err`: turns the interruption of a late call into its refusal, which names its best plan.
fn if_late(
    cx: Context,
    stage: &str,
    plan: impl FnOnce() -> Option<Arc<Plan>>,
) -> impl FnOnce(Error) -> Error {
    move |error| match error {
        Error::Interrupted if cx.control.is_late() => {
            out_of_time(plan(), stage, cx.options.time_limit)
        }
        error => error,
    }
}
