//! Finds the fastest program for a query that fits a budget.
//!
//! Every candidate is judged by its compiled program, whose peak is exact. In order: many rows at
//! once, the unconditioned tree, the same with some results computed twice, a search over
//! conditioning, and last the scalar recursion that needs the least memory of all.

use std::{cell::RefCell, sync::Arc, time::Instant};

use super::{Direct, Recipe, recipe_of};
use crate::{
    base::{Error, Result, Threshold},
    optimise::{Effort, fit, is_hopeless},
    program::{Program, Verified},
    query::Key,
    schedule::Goal,
    strategy::{
        Context, Cost, Method, Plan, Request,
        problem::Problem,
        race::{Milestone, Race},
        request::Tree,
    },
    structure::check_contexts,
};

/// Below this many multiply-adds, about a millisecond, waking threads gains nothing.
const THREADED_WORK: Threshold = Threshold::new(3e6, 1.0);
/// Kernels and threads may make a run this many times faster than its tree suggests. One that is
/// hopeless even then is described and not compiled.
pub const MOST_SPEEDUP: f64 = 100.0;
/// The greedy tree is searched further if its run takes this many times as long as planning it.
const WORTH_SEARCHING: Threshold = Threshold::new(3.0, 1e-6);
/// Computing results twice is weighed against conditioning once it multiplies the work by the
/// first of these, and adds more than the second.
const HEAVY_RECOMPUTATION: Threshold = Threshold::new(2.5, 0.1);
const NEGLIGIBLE_WORK: Threshold = Threshold::new(1e6, 1.0);
/// The shares of the time limit for the search for a tree, and for each search over conditioning.
/// They leave about half for the run.
const TREE_SHARE: f64 = 0.4;
const FIT_SHARE: f64 = 0.1;
/// The seconds of search that the parts of one query share, so that even a hopeless one of many
/// parts is refused within a minute.
const ALL_SEARCHES: f64 = 25.0;
/// The search over conditioning counts only the inward pass. Where its program is too large after
/// all, it is asked for these shares of the entries in turn.
const FIT_ATTEMPTS: [f64; 4] = [1.0, 0.8, 0.4, 0.2];
/// Under a budget, the user's planning time starts with this share for the tree. The rest goes to
/// conditioning, if two of that tree's largest results do not fit.
const FIRST_LOOK: f64 = 0.2;
/// Each attempt at conditioning gets this share of that time even if none is left.
const LEAST_LEFT: f64 = 0.05;
/// A run with no loops holds about so many times its largest result.
const HELD_AT_ONCE: f64 = 3.0;

pub struct Planner<'a, 'r> {
    pub request: &'a Request<'r>,
    pub cx: Context<'a>,
    pub key: &'a Key,
    pub problem: &'a Problem<'a>,
    race: &'a Race<'a>,
    milestones: RefCell<Vec<Milestone>>,
}

/// A way to run the query that fits the budget. A sketch has no program.
pub struct Candidate {
    pub cost: Cost,
    pub recipe: Recipe,
    pub program: Option<Program>,
}

pub fn faster(held: Option<Candidate>, found: Candidate) -> Candidate {
    let held = held.filter(|held| held.cost.seconds <= found.cost.seconds);
    held.unwrap_or(found)
}

impl<'a, 'r> Planner<'a, 'r> {
    pub fn new(request: &'a Request<'r>, race: &'a Race<'a>) -> Self {
        Self {
            request,
            cx: request.cx,
            key: request.key,
            problem: &request.problem,
            race,
            milestones: RefCell::default(),
        }
    }

    /// `hint` spares the searches. The race changes nothing in the plan, but ends the planning once
    /// a rival wins: the plan is then only an estimate.
    pub fn plan(self, hint: Option<&Plan>) -> Result<Arc<Plan>> {
        let start = Instant::now();
        let (request, options) = (self.request, self.cx.options);
        let results = self.answer_bytes().max(8.0 * self.problem.values);
        let has_room = self.cx.budget.admits(results);
        let tree = match hint.and_then(recipe_of) {
            Some(recipe) => &self.checked(recipe)?,
            None if has_room && self.is_worth_searching()? => &self.search()?,
            None => request.greedy()?,
        };
        let seconds = request.cost_on(tree).seconds;
        let is_endless =
            has_room && seconds > options.time_limit && is_hopeless(seconds, MOST_SPEEDUP);
        let (cost, mut direct) = if self.is_beaten(Milestone::BeforeARun(seconds)) || is_endless {
            request.estimate(tree)
        } else {
            let found = has_room.then(|| self.best(tree, hint, start)).transpose()?;
            let found = found.flatten().map_or_else(|| self.floor(), Ok)?;
            let mut direct = Direct::stored(found.recipe);
            direct.program = match found.program.map(Verified::new) {
                // A step may have more terms than can be counted. It would never end anyway.
                Some(Err(_)) if found.cost.operations >= usize::MAX as f64 => None,
                program => program.transpose()?.map(Arc::new),
            };
            (found.cost, direct)
        };
        let ample = HELD_AT_ONCE * 8.0 * tree.measure.largest / self.inward_share();
        direct.ample = direct.has_loops().then_some((ample, seconds));
        direct.milestones = self.milestones.into_inner();
        direct.milestones.push(Milestone::BeforeARun(cost.seconds));
        Ok(request.plan(cost, Method::Direct(direct)))
    }

    /// A recipe may come from a file, so it must be shown to suit the query.
    fn checked(&self, Recipe { dtree, nesting }: &Recipe) -> Result<Tree> {
        if dtree.leaves != self.problem.leaves.len() {
            return Err(Error::unsuited_plan("its dtree has other leaves"));
        }
        match nesting {
            Some(nesting) => nesting
                .check(&self.problem.graph, dtree)
                .map_err(Error::unsuited_plan)?,
            None => check_contexts(&self.problem.graph, dtree, self.cx.control)?,
        }
        Ok(self.request.tree(dtree.clone()))
    }

    fn best(&self, tree: &Tree, hint: Option<&Plan>, start: Instant) -> Result<Option<Candidate>> {
        let work = self.request.cost_on(tree).operations;
        let (cx, graph) = (self.cx, &self.problem.graph);
        let is_large = work >= THREADED_WORK.get();
        let threads = if is_large { cx.workers.threads() } else { 1 };
        if let Some(found) = self.in_chunks(tree, threads)? {
            return Ok(Some(found));
        }
        let mut best = self.scheduled(tree, None, threads)?;
        let light = HEAVY_RECOMPUTATION.get() * (work + self.problem.values);
        let is_light =
            |cost: &Cost| cost.operations <= light * cost.runs as f64 + NEGLIGIBLE_WORK.get();
        if best.as_ref().is_some_and(|found| is_light(&found.cost)) {
            return Ok(best);
        }
        if let Some(hint) = hint
            && let Some(nesting) = recipe_of(hint).and_then(|recipe| recipe.nesting.as_ref())
            && let Some(found) = self.scheduled(tree, Some(nesting), threads)?
        {
            best = Some(faster(best, found));
            if hint.key == *self.key && !hint.cost.conditioned.is_empty() {
                return Ok(best);
            }
        }
        let entries = self.spare_entries(threads) * self.inward_share();
        for (attempt, share) in (0..).zip(FIT_ATTEMPTS) {
            let left = |all: f64| (all - start.elapsed().as_secs_f64()).max(LEAST_LEFT * all);
            let effort = Effort {
                seed: self.cx.options.seed.wrapping_add(attempt),
                ..self.effort(self.plan_time().map(left), FIT_SHARE)
            };
            let entries = share * entries;
            let fitted = fit(graph, &tree.dtree, entries, &effort, cx.workers, cx.control)?;
            let Some((dtree, nesting)) = fitted else {
                break;
            };
            if let Some(found) =
                self.scheduled(&self.request.tree(dtree), Some(&nesting), threads)?
            {
                return Ok(Some(faster(best, found)));
            }
        }
        Ok(best)
    }

    fn is_worth_searching(&self) -> Result<bool> {
        let least = WORTH_SEARCHING.get() * self.request.planning_seconds();
        let is_slow = self.request.greedy_seconds()? >= least;
        Ok(self.cx.options.order.is_none() && self.plan_time().map_or(is_slow, |time| time > 0.0))
    }

    fn search(&self) -> Result<Tree> {
        let gives_up = |spent, run| self.is_beaten(Milestone::InASearch { spent, run });
        let search = |share: f64| {
            self.request.improved(&Effort {
                gives_up: Some(&gives_up),
                ..self.effort(self.plan_time().map(|time| share * time), TREE_SHARE)
            })
        };
        if self.plan_time().is_none() || self.cx.options.memory.is_none() {
            return search(1.0);
        }
        let first = search(FIRST_LOOK)?;
        if !self.cx.budget.admits(2.0 * 8.0 * first.measure.largest) {
            return Ok(first);
        }
        let second = search(1.0 - FIRST_LOOK)?;
        let is_better = second.measure.operations < first.measure.operations;
        Ok(if is_better { second } else { first })
    }

    /// Notes a milestone, and says whether a rival has won by then.
    fn is_beaten(&self, milestone: Milestone) -> bool {
        let mut reached = self.milestones.borrow_mut();
        reached.push(milestone);
        // A rival's error ends the planning too, and shows when the milestones are gone through.
        reached
            .iter()
            .any(|&at| !matches!(self.race.winner(at), Ok(None)))
    }

    /// This plan's share of the user's planning time, which may not use up the time limit.
    fn plan_time(&self) -> Option<f64> {
        let options = self.cx.options;
        let most = 2.0 * TREE_SHARE * options.time_limit;
        options
            .plan_time
            .map(|seconds| self.cx.share * seconds.min(most))
    }

    fn effort(&self, seconds: Option<f64>, share_of_limit: f64) -> Effort<'_> {
        let most = ALL_SEARCHES.min(share_of_limit * self.cx.options.time_limit);
        Effort {
            most_seconds: Some(self.cx.share * most),
            ..self.request.effort(seconds)
        }
    }

    /// The share of the memory that the inward pass may take. The way down needs the rest: most of
    /// all where it sends messages, which are as large as the results that they meet.
    pub fn inward_share(&self) -> f64 {
        match self.problem.goal(1) {
            Goal::Readings(..) => 0.36,
            Goal::Assignment(_) => 0.7,
            Goal::Weight | Goal::Joint(_) => 1.0,
        }
    }
}
