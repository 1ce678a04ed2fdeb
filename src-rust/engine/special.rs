//! Plans made for the very numbers of a query, where its zeros and repetitions save enough.
//!
//! Such a plan serves no other evidence values, so it is made only when the general plan would
//! cost several times more than simplifying and planning again.

use std::sync::{Arc, Mutex, PoisonError};

use super::{
    Engine, Finding, Plan, Task,
    key::{Ask, Case, Key},
    plan::Method,
    planner::Planner,
    problem::values,
};
use crate::{
    Error, Result, Var,
    model::Model,
    runtime::Control,
    schedule::SECONDS_PER_OPERATION,
    simplify::{self, Reduction, simplify},
};

/// How many times the general plan's greedy cost must exceed that of simplifying.
const WORTH_TRYING: f64 = 4.0;
/// With evidence, reuse is at stake: the general plan must be this slow, and this much slower.
const SLOW_SECONDS: f64 = 0.25;
const GAIN_OVER_REUSE: f64 = 8.0;
/// A joint with more entries is not worth holding twice.
const MOST_JOINT_ENTRIES: f64 = 1e5;
const REMEMBERED: usize = 4;

/// A query after simplification.
pub struct Special {
    pub key: Key,
    /// The key's own task, but with the seed of its samples.
    task: Task,
    findings: Vec<(Var, Finding)>,
    /// `None` if the evidence is impossible.
    pub smaller: Option<Smaller>,
    /// Whether it is worth a plan of its own as it stands, without branching.
    pub pays: bool,
}

#[derive(Clone)]
pub struct Smaller {
    pub reduction: Arc<Reduction>,
    /// An engine on the reduced model, and the key of the query on it.
    pub engine: Arc<Engine>,
    pub key: Key,
}

/// The latest special queries, so that `plan` followed by the query simplifies once.
#[derive(Default)]
pub struct Specials(Mutex<Vec<Arc<Special>>>);

impl Specials {
    pub fn get(&self, key: &Key, case: &Case) -> Option<Arc<Special>> {
        let held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_same = |special: &&Arc<Special>| {
            special.key == *key
                && special.task == *case.task
                && special
                    .findings
                    .iter()
                    .zip(&case.findings)
                    .all(|(a, b)| a.1 == *b.1)
        };
        held.iter().find(is_same).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Special>> {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    fn insert(&self, special: Special) -> Arc<Special> {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        held.truncate(REMEMBERED - 1);
        held.insert(0, Arc::new(special));
        held[0].clone()
    }
}

impl Engine {
    /// The user's view of a plan for the reduced model, or of having nothing to run.
    pub(super) fn describe(&self, key: &Key, reduced: Option<(&Reduction, &Plan)>) -> Plan {
        let parts = reduced.iter().map(|&(_, plan)| plan.clone()).collect();
        let origins = reduced.iter().flat_map(|(reduction, plan)| {
            plan.conditioned
                .iter()
                .map(|&v| reduction.origins[v as usize])
        });
        let conditioned = origins
            .filter(|&v| (v as usize) < self.model.cards().len())
            .collect();
        Plan {
            conditioned,
            ..Plan::around(key.clone(), self.structure(), Method::Special, parts)
        }
    }

    /// `reserved` is the bytes that restoring its answer takes.
    pub(super) fn smaller(&self, reduction: Reduction, reserved: u64) -> Smaller {
        Smaller {
            key: Key {
                reserved,
                ..Case::plain(&reduction.task).key()
            },
            engine: Arc::new(self.sibling(Arc::new(reduction.model.clone()))),
            reduction: Arc::new(reduction),
        }
    }

    /// Simplifies the query if its greedy tree says that this may pay.
    pub(super) fn specialise(
        &self,
        case: &Case,
        key: &Key,
        planner: &Planner,
        control: &Control,
    ) -> Result<Option<Special>> {
        let (model, work) = (self.dense_model(key)?, planner.greedy_work()?);
        let (seconds, has_evidence) = (work * SECONDS_PER_OPERATION, !case.findings.is_empty());
        if has_evidence && seconds < SLOW_SECONDS
            || seconds < WORTH_TRYING * simplify::seconds(model)
            || self.options.order.is_some()
            || matches!(case.task, Task::Joint(_)) && values(model, key) > MOST_JOINT_ENTRIES
        {
            return Ok(None);
        }
        let findings = case.findings.iter();
        let findings: Vec<_> = findings.map(|&(v, found)| (v, found.clone())).collect();
        let Some(simplified) = simplify(model, &findings, case.task, control)? else {
            return Ok(None);
        };
        let reserved = restoring_bytes(model, key);
        let smaller = simplified
            .reduction
            .map(|found| self.smaller(found, reserved));
        let mut pays = simplified.gained;
        if let Some(Smaller { engine, key, .. }) = smaller.as_ref().filter(|_| pays) {
            let gain = || {
                Ok::<_, Error>(
                    work / Planner::new(engine, key, &self.budget, control)?.greedy_work()?,
                )
            };
            // Greedy costs are off by several bits, and fewer variables are quicker to search.
            let open = model.cards().iter().filter(|&&card| card > 1).count();
            let has_shrunk = 10 * engine.model.cards().len() < 9 * open;
            pays = match has_evidence {
                true => gain()? >= GAIN_OVER_REUSE,
                false => has_shrunk || gain()? >= 2.0,
            };
        }
        Ok(Some(Special {
            key: key.clone(),
            task: case.task.clone(),
            findings,
            smaller,
            pays,
        }))
    }

    /// Remembers a special query, and offers its engine the plans that other evidence values or a
    /// stored plan have made for the same reduced structure.
    pub(super) fn adopt(&self, special: Special) -> Arc<Special> {
        if let Some(Smaller { engine, key, .. }) = &special.smaller {
            let earlier = self.specials.all().into_iter();
            let stored = self.cache.offered_for(&special.key);
            let stored = stored.and_then(|plan| plan.parts.first().cloned().map(Arc::new));
            for plan in earlier.filter_map(|held| held.held_plan()).chain(stored) {
                if plan.key == *key && plan.structure == engine.structure() {
                    engine.cache.offer(&plan);
                }
            }
        }
        self.specials.insert(special)
    }
}

fn restoring_bytes(model: &Model, key: &Key) -> u64 {
    if key.ask == Ask::Task(Task::Evidence) {
        return 0;
    }
    let states: f64 = model.cards().iter().map(|&card| f64::from(card)).sum();
    let by_variable = model.cards().len() as f64 * (64.0 + 4.0 * key.count() as f64);
    (40.0 * values(model, key) + by_variable + 8.0 * states) as u64
}

impl Smaller {
    pub fn plan(&self, control: &Control) -> Result<Arc<Plan>> {
        let Self { engine, key, .. } = self;
        if let Some(plan) = engine.cache.get(key) {
            return Ok(plan);
        }
        let planner = Planner::new(engine, key, &engine.budget, control)?;
        let plan = match engine.cache.hint(key) {
            Some(hint) => planner.plan(Some(&hint))?,
            None => planner.plan_or_branch(Some(self))?,
        };
        Ok(engine.cache.insert(plan.into()))
    }
}

impl Special {
    /// The reduced model's plan, if it has been made.
    pub fn held_plan(&self) -> Option<Arc<Plan>> {
        self.smaller
            .as_ref()
            .and_then(|smaller| smaller.engine.cache.get(&smaller.key))
    }
}
