//! Chooses how a query is answered, and follows that choice.

use std::sync::Arc;

use super::{
    Answer, Engine, Plan, Task,
    key::{Ask, Case, Key},
    plan::Method,
    planner::Planner,
    special::Special,
};
use crate::{
    Error, Result,
    evaluate::Checkpoint,
    runtime::{Budget, Control},
    simplify::Reduction,
};

pub struct Route {
    pub plan: Arc<Plan>,
    /// For a special plan whose evidence is not plainly impossible: the engine of its one part.
    pub reduced: Option<(Arc<Reduction>, Arc<Engine>)>,
}

/// What one greedy tree says about a query.
pub enum Look<'a> {
    Special(Arc<Special>),
    /// It is better taken apart, into groups of variables or into rows.
    Planned(Arc<Plan>),
    /// Plan it as it is. Simplified, it may still be worth branching.
    Whole(Box<Planner<'a>>, Option<Box<Special>>),
    /// There was no need to look.
    Settled,
}

impl Engine {
    pub(super) fn first_look<'a>(
        &'a self,
        case: &Case,
        key: &'a Key,
        control: &'a Control,
    ) -> Result<Look<'a>> {
        if let Some(special) = self.specials.get(key, case) {
            return Ok(Look::Special(special));
        }
        if matches!(case.task, Task::TopK(_)) || self.cache.hint(key).is_some() {
            return Ok(Look::Settled);
        }
        let planner = Planner::new(self, key, &self.budget, control)?;
        if case.rows.is_some() {
            if let Some(plan) = self.plan_row_by_row(case, key, &planner, control)? {
                return Ok(Look::Planned(plan.into()));
            }
            return Ok(Look::Whole(planner.into(), None));
        }
        if let Some(groups) = self.find_groups(key, &planner, control)? {
            let groups = groups.into_iter().map(|group| (group, None));
            let plan = self.plan_groups(key, groups, &self.budget, control)?;
            return Ok(Look::Planned(plan.into()));
        }
        Ok(match self.specialise(case, key, &planner, control)? {
            Some(special) if special.pays => Look::Special(self.adopt(special)),
            special => Look::Whole(planner.into(), special.map(Box::new)),
        })
    }

    pub(super) fn route(&self, case: &Case, control: &Control) -> Result<Route> {
        let key = case.key();
        let plain = |plan| {
            Ok(Route {
                plan,
                reduced: None,
            })
        };
        if let Some(plan) = self.cache.get(&key) {
            return plain(plan);
        }
        let special = match self.first_look(case, &key, control)? {
            Look::Settled => {
                let hint = self.cache.hint(&key);
                let plan = self.make_plan(&key, &self.budget, hint.as_deref(), control)?;
                return plain(self.cache.insert(plan.into()));
            }
            Look::Planned(plan) if plan.is_general() => return plain(self.cache.insert(plan)),
            Look::Planned(plan) => return plain(plan),
            Look::Whole(planner, special) => {
                let smaller = special.as_ref().and_then(|special| special.smaller.clone());
                let plan = Arc::new(planner.plan_or_branch(smaller.as_ref())?);
                let Some((special, smaller)) = special.zip(smaller).filter(|_| !plan.is_general())
                else {
                    return plain(self.cache.insert(plan));
                };
                smaller.engine.cache.insert(plan);
                self.adopt(*special)
            }
            Look::Special(special) => special,
        };
        let Some(smaller) = &special.smaller else {
            return plain(Arc::new(self.describe(&key, None)));
        };
        let part = smaller.plan(control)?;
        Ok(Route {
            plan: Arc::new(self.describe(&key, Some((&smaller.reduction, &part)))),
            reduced: Some((smaller.reduction.clone(), smaller.engine.clone())),
        })
    }

    /// `hint` is a plan for the same structure, which spares the search.
    pub(super) fn make_plan(
        &self,
        key: &Key,
        budget: &Budget,
        hint: Option<&Plan>,
        control: &Control,
    ) -> Result<Plan> {
        match (&key.ask, hint) {
            (&Ask::Task(Task::TopK(k)), _) => self.plan_top_k(key, k, budget, hint, control),
            (_, Some(hint)) if hint.method == Method::Groups => {
                let groups = hint
                    .parts
                    .iter()
                    .map(|part| (part.key.targets().unwrap_or(&[]).to_vec(), Some(part)));
                self.plan_groups(key, groups, budget, control)
            }
            _ => Planner::new(self, key, budget, control)?.plan(hint),
        }
    }

    /// Refuses a plan that is too slow; otherwise waits for its share of the budget, and runs it.
    pub(super) fn follow(
        &self,
        route: &Route,
        case: &Case,
        checkpoint: Option<&Checkpoint>,
        control: &Control,
    ) -> Result<Answer> {
        let (plan, limit) = (&route.plan, self.options.time_limit);
        if plan.seconds > limit {
            return Err(Error::TooExpensive {
                plan: plan.clone(),
                limit,
            });
        }
        let _lease = self.budget.lease(plan.peak_bytes, control)?;
        match (plan.method, &route.reduced) {
            (Method::Program | Method::Branching(_), _) => {
                self.execute(plan, case, checkpoint, control)
            }
            (Method::TopK, _) => self.top_k(plan, case, control),
            (Method::Groups, _) => self.in_groups(plan, case, control),
            (Method::RowByRow, _) => self.row_by_row(plan, case, control),
            (Method::Special, Some((reduction, engine))) => {
                let reduced = Case::plain(&reduction.task);
                let answer = engine.execute(&plan.parts[0], &reduced, checkpoint, control)?;
                let mut answer = reduction.restore(answer, control)?;
                if let Task::Sample { count, .. } = case.task {
                    // Auxiliary variables follow the user's own.
                    answer.states.truncate(self.model.cards().len() * count);
                }
                Ok(answer)
            }
            (Method::Special, None) => Answer::impossible(case.task),
        }
    }
}
