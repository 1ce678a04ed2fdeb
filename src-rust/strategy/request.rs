//! A query as the strategies see it, with one greedy tree that tells them what it would cost.

use std::{cell::OnceCell, sync::Arc};

use super::{
    Context, Cost, Direct, Method, Plan, Recipe, Smaller, problem::Problem, reduced::Simplification,
};
use crate::{
    base::{Jagged, Result, Var},
    optimise::{Effort, better_dtree, find_dtree, order_from_dtree},
    program::timing::SECONDS_PER_OPERATION,
    query::{CheckedQuery, Key, check_distinct},
    runtime::ensure_memory,
    structure::{Dtree, Measure},
};

/// Seconds for each factor to find a greedy tree and compile it, as measured on everyday networks.
const PLANNING_PER_LEAF: f64 = 2e-6;
/// On a wide model it also takes this long for each variable of a context, times the width.
const SECONDS_PER_FILL: f64 = 2e-9;
/// What it takes to list a factor, and to plan one pass over one of a few variables.
const LISTING_BYTES: f64 = 120.0;
const BYTES_PER_LEAF: f64 = 600.0;

pub struct Request<'a> {
    pub cx: Context<'a>,
    pub key: &'a Key,
    /// The user's plan for this query, or for one of the same shape.
    pub stored: Option<&'a Plan>,
    /// Set if the query is what simplifying has left of another.
    pub(super) origin: Option<&'a Arc<Smaller>>,
    pub(super) problem: Problem<'a>,
    pub(super) simplified: OnceCell<Option<Simplification>>,
    query: Option<&'a CheckedQuery<'a>>,
    order: Option<Vec<Var>>,
    /// An order that searches start from, in place of a greedy one.
    start: Option<Vec<Var>>,
    greedy: OnceCell<Tree>,
}

/// A dtree with what is derived from it.
#[derive(Clone)]
pub struct Tree {
    pub dtree: Arc<Dtree>,
    pub contexts: Jagged<Var>,
    pub measure: Measure,
}

impl<'a> Request<'a> {
    /// Without a `query`, the key's evidence has no values, and only general plans can be made.
    pub fn new(
        cx: Context<'a>,
        key: &'a Key,
        query: Option<&'a CheckedQuery<'a>>,
        stored: Option<&'a Plan>,
    ) -> Result<Self> {
        let model = &cx.network.model;
        ensure_memory(LISTING_BYTES * model.factors().len() as f64)?;
        let asked = key.targets().unwrap_or(&[]);
        check_distinct(model, asked.iter().copied(), "the query")?;
        let problem = Problem::new(model, key);
        let size = problem.leaves.len() + problem.graph.scopes.items().len() / 4;
        ensure_memory(BYTES_PER_LEAF * problem.passes().sqrt() * size as f64)?;
        let order = cx.options.order.as_ref();
        Ok(Self {
            order: order.map(|order| problem.completed(order, cx.network.named)),
            cx,
            key,
            stored,
            origin: None,
            problem,
            simplified: OnceCell::new(),
            query,
            start: None,
            greedy: OnceCell::new(),
        })
    }

    /// Has a tree that is already known stand for the greedy one.
    pub(super) fn start_from(&mut self, tree: Tree) {
        self.start = Some(order_from_dtree(&self.problem.graph, &tree.dtree));
        self.greedy = tree.into();
    }

    /// A request for a part of this query, under the same evidence.
    pub(super) fn part(&'a self, key: &'a Key, stored: Option<&'a Plan>) -> Result<Self> {
        Self::new(self.cx, key, self.query, stored)
    }

    /// The evidence values. Once they or the tables have been read, the plan is kept only for them.
    pub(super) fn values(&self) -> Option<&'a CheckedQuery<'a>> {
        self.cx.memo.inspect(|memo| memo.note_values());
        self.query
    }

    /// A search by the clock cannot be repeated anyway, so it may serve other queries of its shape.
    pub(super) fn earlier_search(&self) -> Option<Arc<Plan>> {
        let is_timed = self.cx.options.plan_time.is_some_and(|time| time > 0.0);
        self.cx.memo.filter(|_| is_timed)?.similar(self)
    }

    pub(super) fn plan(&self, cost: Cost, method: Method) -> Arc<Plan> {
        Plan::new(self.key, self.cx.network, cost, method)
    }

    pub(super) fn greedy(&self) -> Result<&Tree> {
        if let Some(tree) = self.greedy.get() {
            return Ok(tree);
        }
        let tree = self.search(&self.effort(Some(0.0)))?;
        Ok(self.greedy.get_or_init(|| tree))
    }

    /// The seconds that the greedy tree would run for.
    pub(super) fn greedy_seconds(&self) -> Result<f64> {
        Ok(self.cost_on(self.greedy()?).seconds)
    }

    /// Roughly the seconds that planning a query of this size takes, if it needs no search.
    pub(super) fn planning_seconds(&self) -> f64 {
        PLANNING_PER_LEAF * self.problem.leaves.len() as f64
    }

    /// The same, once the greedy tree has shown how wide the query is.
    pub(super) fn greedy_effort(&self) -> Result<f64> {
        self.greedy().map(|_| self.greedy_effort_so_far())
    }

    /// The same, without looking for that tree.
    pub(super) fn greedy_effort_so_far(&self) -> f64 {
        let fill = |tree: &Tree| (tree.contexts.items().len() * tree.measure.width) as f64;
        self.planning_seconds() + SECONDS_PER_FILL * self.greedy.get().map_or(0.0, fill)
    }

    /// The cost of the whole query on a tree, as if memory were no object.
    pub(super) fn cost_on(&self, tree: &Tree) -> Cost {
        let repeats = self.problem.passes() * self.key.rows.unwrap_or(1) as f64;
        let operations = (tree.measure.operations * repeats).min(f64::MAX);
        Cost {
            width: tree.measure.width,
            operations,
            peak_bytes: (8.0 * tree.measure.largest) as u64,
            seconds: operations * SECONDS_PER_OPERATION,
            ..Cost::default()
        }
    }

    /// A plan that only describes the query on a tree, and cannot run.
    pub(super) fn estimate(&self, tree: &Tree) -> (Cost, Direct) {
        (self.cost_on(tree), Direct::stored(Recipe::flat(tree)))
    }

    /// The greedy tree's estimate, if that tree has been found.
    pub fn estimate_so_far(&self) -> Option<Arc<Plan>> {
        let (cost, direct) = self.estimate(self.greedy.get()?);
        Some(self.plan(cost, Method::Direct(direct)))
    }

    /// `seconds` is a time to search for. Without it, the effort follows the predicted cost.
    pub(super) fn effort(&self, seconds: Option<f64>) -> Effort<'_> {
        let passes = self.problem.passes() * self.key.rows.unwrap_or(1).max(1) as f64;
        Effort {
            seed: self.cx.options.seed,
            seconds,
            seconds_per_operation: passes * SECONDS_PER_OPERATION,
            order: self.order.as_deref(),
            start: self.start.as_deref(),
            ..Effort::default()
        }
    }

    pub(super) fn search(&self, effort: &Effort) -> Result<Tree> {
        let (graph, cx) = (&self.problem.graph, self.cx);
        Ok(self.tree(find_dtree(graph, effort, cx.workers, cx.control)?))
    }

    /// The best tree that a search finds, which may be the greedy one.
    pub(super) fn improved(&self, effort: &Effort) -> Result<Tree> {
        let (graph, cx, greedy) = (&self.problem.graph, self.cx, self.greedy()?);
        let operations = greedy.measure.operations;
        let better = better_dtree(graph, operations, effort, cx.workers, cx.control)?;
        Ok(better.map_or_else(|| greedy.clone(), |dtree| self.tree(dtree)))
    }

    pub(super) fn tree(&self, dtree: impl Into<Arc<Dtree>>) -> Tree {
        let dtree = dtree.into();
        let contexts = dtree.contexts(&self.problem.graph);
        Tree {
            measure: dtree.measure(&self.problem.graph, &contexts),
            dtree,
            contexts,
        }
    }
}
