//! Splits a query into cases that other processes can answer.
//!
//! Fixing some variables as further evidence gives independent queries, whose answers are merged by
//! their weights. The cases of a single program keep its dtree and its caches, so they need no search.

use std::sync::Arc;

use super::{Engine, cache::CallMemo, plan_anew};
use crate::{
    base::{Error, Result, Threshold, Var},
    factoring::is_always_held,
    query::{Answer, CheckedQuery, Finding, Query, Task},
    runtime::Control,
    strategy::{Context, Direct, Method, Plan, Recipe, Reduced, Request, Search, Smaller},
};

/// Several cases for each slot even out the load, and little is lost with a worker.
pub const CASES_PER_SLOT: usize = 8;
/// A variable of many states may give this many times the cases that are wanted.
const MOST_SURPLUS: usize = 64;
/// The share of a case's time for which the other slots are taken to wait, at the end of a run.
const STRAGGLING: f64 = 0.05;
/// A program is split only if the slots then take at most this share of its time.
const MOST_TIME: f64 = 0.9;
/// A split that repeats no more than this share of the work is taken without trying another.
const GOOD_OVERHEAD: f64 = 0.15;
/// A program without loops and of fewer multiply-adds ends before its cases would all be sent.
const WORTH_SPLITTING: Threshold = Threshold::new(3e8, 1.0);

/// How to plan a split.
#[derive(Clone, Copy)]
pub struct Splitting {
    /// How many cases run at once.
    pub slots: usize,
    /// The share of the planner's longest searches that it may take.
    pub share: f64,
    /// Whether it only tries to better an earlier split. It is then a program, for this very model.
    pub is_rival: bool,
}

pub struct Split {
    /// Set if the rest is about the query that simplifying has left, which has no evidence.
    pub smaller: Option<Arc<Smaller>>,
    pub variables: Vec<Var>,
    pub cases: usize,
    /// For one case.
    pub plan: Arc<Plan>,
}

impl Engine {
    /// The split that keeps the slots busy for the shortest time.
    pub(crate) fn split(&self, query: &Query, how: Splitting, control: &Control) -> Result<Split> {
        let plan = |query: &Query, may_search| {
            self.call(query, control, |query, cx| {
                let stored = self.cache.stored_for(&query.key());
                self.plan_aside(query, stored.as_deref(), how, Context { may_search, ..cx })
            })
        };
        let mut whole = plan(query, !how.is_rival)?;
        // A search cannot be split. It gives way to a program that the slots would run sooner.
        let is_open = whole.any(&|method| matches!(method, Method::Search(Search::Open(..))));
        if is_open {
            let slots = how.slots as f64;
            let is_sooner = |program: &Plan| {
                program.can_run_in_assumed(slots * whole.cost.seconds)
                    && program.can_run_in(slots * self.options.time_limit)
            };
            match if_it_fits(plan(query, false))? {
                Some(program) if is_sooner(&program) => whole = program,
                _ => return Ok(Split::none(whole)),
            }
        }
        // Of a search or count that falls back on a program, only the program reaches the workers.
        if let Some(program) = whole.fallback().filter(|_| !whole.is_estimate()) {
            whole = program.clone();
        }
        if let Method::Reduced(Reduced {
            smaller: Some(smaller),
            part: Some(part),
        }) = &whole.method
            && let Method::Direct(direct) = &part.method
            && !how.is_rival
            && !matches!(query.task, Task::Sample { .. })
        {
            let engine = self.with_model(smaller.reduction.model.clone())?;
            let query = Query::new(&smaller.reduction.task, &[]);
            let split = engine.split_program(&query, part, &direct.recipe, how, control)?;
            let smaller = Some(smaller.clone());
            return Ok(Split { smaller, ..split });
        }
        if let Method::Direct(direct) = &whole.method {
            return self.split_program(query, &whole, &direct.recipe, how, control);
        }
        let may_search = !is_open && !how.is_rival;
        self.split_by_loops(query, &whole, how.slots, &|case| plan(case, may_search))
    }

    /// A plan that the engine's own queries never get, since they search for longer.
    fn plan_aside(
        &self,
        query: &CheckedQuery,
        stored: Option<&Plan>,
        how: Splitting,
        cx: Context,
    ) -> Result<Arc<Plan>> {
        // The memo then keeps the direct plans, each for its share.
        let memo = CallMemo {
            cache: &self.cache,
            has_read_values: true.into(),
            is_factored: !self.network.is_dense,
        };
        let cx = Context {
            share: how.share,
            memo: Some(&memo),
            ..cx
        };
        plan_anew(query, &query.key(), stored, cx)
    }

    /// Fixes the variables that the dear steps have in common.
    fn split_program(
        &self,
        query: &Query,
        whole: &Arc<Plan>,
        recipe: &Recipe,
        how: Splitting,
        control: &Control,
    ) -> Result<Split> {
        let is_brief = whole.cost.operations < WORTH_SPLITTING.get();
        if is_brief && whole.cost.conditioned.is_empty() {
            return Ok(Split::none(whole.clone()));
        }
        let turns = |variables: &[Var]| self.cases_of(variables).div_ceil(how.slots.max(2)) as f64;
        let (variables, recipe) = self.call(query, control, |_, cx| {
            let request = Request::new(cx, &whole.key, None, None)?;
            let wanted = wanted_cases(how.slots);
            let bounds = [wanted, MOST_SURPLUS * wanted].map(|cases| cases as f64);
            let found = request.variables_to_fix(recipe, self.may_fix(query), bounds)?;
            let (mut variables, shares): (Vec<_>, Vec<_>) = found.into_iter().unzip();
            let time = |count: usize| {
                let share = count.checked_sub(1).map_or(1.0, |at| shares[at]);
                (turns(&variables[..count]) + STRAGGLING) * share
            };
            let best = (0..=variables.len()).min_by(|&a, &b| time(a).total_cmp(&time(b)));
            variables.truncate(best.unwrap_or(0));
            let recipe = request.recipe_in_a_case(recipe, &variables);
            Ok((variables, recipe))
        })?;
        if variables.is_empty() {
            return Ok(Split::none(whole.clone()));
        }
        let mut hint = Plan::clone(whole);
        hint.cost.conditioned.retain(|v| !variables.contains(v));
        hint.method = Method::Direct(Direct::stored(recipe));
        let plan = self.in_case(query, &variables, 0, |case| {
            self.call(case, control, |case, cx| {
                hint.key = case.key();
                self.plan_aside(case, Some(&hint), how, cx)
            })
        });
        let most = MOST_TIME * whole.cost.operations / turns(&variables);
        Ok(match if_it_fits(plan)? {
            Some(plan) if plan.cost.operations <= most => self.split_of(variables, plan),
            _ => Split::none(whole.clone()),
        })
    }

    /// For a plan of several programs: fixes its outermost loops, and has `plan` plan a case anew.
    fn split_by_loops(
        &self,
        query: &Query,
        whole: &Arc<Plan>,
        slots: usize,
        plan: &dyn Fn(&Query) -> Result<Arc<Plan>>,
    ) -> Result<Split> {
        let loops = whole.cost.conditioned.iter().copied();
        let loops = Vec::from_iter(loops.filter(self.may_fix(query)));
        let acceptable = whole.cost.operations * (1.0 + GOOD_OVERHEAD);
        let (mut best, mut shortest) = (Split::none(whole.clone()), acceptable);
        for wanted in [wanted_cases(slots), slots.max(2)] {
            let enough = (1..loops.len()).find(|&count| self.cases_of(&loops[..count]) >= wanted);
            let variables = &loops[..enough.unwrap_or(loops.len())];
            if variables.is_empty() {
                break;
            }
            let cases = self.cases_of(variables);
            // A case that is plainly impossible has an empty plan, which says nothing of the others.
            let plan_of = |case| self.in_case(query, variables, case, plan);
            let is_telling =
                |plan: &Result<Arc<Plan>>| !plan.as_ref().is_ok_and(|p| p.cost.operations == 0.0);
            let plan = (0..cases).map(plan_of).find(is_telling);
            let Some(plan) = if_it_fits(plan.unwrap_or(Ok(whole.clone())))? else {
                continue;
            };
            let (one, turns) = (plan.cost.operations, cases.div_ceil(slots) as f64);
            if one * turns <= shortest {
                (best, shortest) = (self.split_of(variables.to_vec(), plan), one * turns);
            }
            if one * cases as f64 <= acceptable {
                break;
            }
        }
        Ok(best)
    }

    /// Whether the answers in a variable's cases can be merged.
    fn may_fix<'a>(&self, query: &'a Query) -> impl Fn(&Var) -> bool + use<'a> {
        // Samples would depend on the split, and a fixed variable's other states have gradients too.
        let allowed = match query.task {
            Task::Sample { .. } | Task::Gradients => Some(&[][..]),
            // Which families fit could differ from case to case.
            Task::Families if !is_always_held(&self.network.model) => Some(&[][..]),
            Task::Map(variables) => Some(&variables[..]),
            task => task.split_variables(),
        };
        let evidence: &'a [(Var, Finding)] = query.evidence;
        move |v| {
            allowed.is_none_or(|allowed| allowed.contains(v))
                && evidence.iter().all(|seen| seen.0 != *v)
        }
    }

    fn cases_of(&self, variables: &[Var]) -> usize {
        let card = |&v: &Var| self.network.model.cards()[v as usize] as usize;
        variables.iter().map(card).product()
    }

    fn split_of(&self, variables: Vec<Var>, plan: Arc<Plan>) -> Split {
        Split {
            cases: self.cases_of(&variables),
            variables,
            ..Split::none(plan)
        }
    }

    /// The answer in one case of a split, unless that has no weight.
    pub(crate) fn run_case(
        &self,
        query: &Query,
        variables: &[Var],
        case: usize,
        control: &Control,
    ) -> Result<Option<Answer>> {
        Answer::if_possible(self.in_case(query, variables, case, |one| self.run(one, control)))
    }

    /// The last variable changes fastest from case to case.
    fn in_case<T>(
        &self,
        query: &Query,
        variables: &[Var],
        mut case: usize,
        work: impl FnOnce(&Query) -> Result<T>,
    ) -> Result<T> {
        let mut evidence = query.evidence.to_vec();
        for &variable in variables.iter().rev() {
            let card = self.network.model.cards().get(variable as usize);
            let card =
                *card.ok_or_else(|| Error::Argument("the split is for another model".into()))?;
            evidence.push((variable, Finding::State((case % card as usize) as u32)));
            case /= card as usize;
        }
        work(&Query::new(query.task, &evidence))
    }
}

impl Split {
    fn none(plan: Arc<Plan>) -> Self {
        Self {
            smaller: None,
            variables: Vec::new(),
            cases: 1,
            plan,
        }
    }
}

/// A lone slot gets the split of two, so that a worker that joins it has cases to take.
fn wanted_cases(slots: usize) -> usize {
    slots.max(2) * CASES_PER_SLOT
}

/// A case has more evidence than its query, and may need a few bytes more.
fn if_it_fits(plan: Result<Arc<Plan>>) -> Result<Option<Arc<Plan>>> {
    match plan {
        Err(Error::Budget { .. }) => Ok(None),
        plan => plan.map(Some),
    }
}
