//! Compiles a tree in the ways that might fit the budget, fastest first.

use super::{
    Recipe,
    planner::{Candidate, MOST_SPEEDUP, Planner, faster},
};
use crate::{
    base::{Error, Result, Threshold, Var},
    optimise::{centre, fuse, is_hopeless, pivots, slice, turned},
    program::{
        Program,
        timing::{SECONDS_PER_COLD_BYTE, step_seconds},
    },
    query::Ask,
    schedule::{Goal, Items, Limits, Unfit, compile},
    strategy::request::Tree,
    structure::Nesting,
};

/// Rows are taken in chunks whose tables stay in cache, but that fill the vectors.
const CHUNK_ENTRIES: Threshold = Threshold::new(8192.0, 4.0);
const CHUNK_ROWS: [Threshold; 2] = [Threshold::new(32.0, 2.0), Threshold::new(256.0, 2.0)];
/// Where less of one row's largest table fits there, fusing its steps gains more than vectors do.
const FEWEST_IN_CACHE: f64 = 1.0 / 32.0;
/// With this many bytes a thread, padding is a small share.
const ROOMY: Threshold = Threshold::new(8e6, 1.0);
/// A result may be held twice if the budget is this many times its size.
const SMALL_SHARE: Threshold = Threshold::new(32.0, 0.01);
/// Another form of a program is compiled only if the run takes this many times as long as that.
const RUN_PER_COMPILE: Threshold = Threshold::new(25.0, 1e-6);
/// The small blocks that threads share run slower than predicted, so they must promise this gain.
const SMALL_BLOCKS_MARGIN: f64 = 1.1;
/// A sweep that computes nothing again has up to 4 instructions for each item. Recomputation may
/// add to that only so far, since the program takes memory too.
const INSTRUCTIONS_PER_ITEM: usize = 6;
const SPARE_INSTRUCTIONS: Threshold = Threshold::new(65_536.0, 1.0);
/// A large budget pays for more: this is about what an instruction takes while it is compiled.
const BYTES_PER_INSTRUCTION: f64 = 400.0;
const MOST_PAID: Threshold = Threshold::new(8e6, 1.0);
/// The allowance for inward results is seldom used in full, so the first try may have this many
/// times what the budget leaves. Each further one gets a share of the last, and after so many, none.
const FIRST_RETENTION: f64 = 1.5;
const RETENTION_SHARE: f64 = 0.7;
const RETENTION_TRIES: usize = 10;

type Attempt<T> = std::result::Result<T, Unfit>;

/// The most instructions that a program may have under any budget. One that computes nothing twice
/// has no limit.
pub(super) fn longest(items: &Items, retained: f64) -> usize {
    if retained.is_infinite() && items.live().all(|(_, item)| item.depth == 0) {
        return usize::MAX;
    }
    let parts = items.items.len() + items.leaves.len() / 2;
    INSTRUCTIONS_PER_ITEM * parts + SPARE_INSTRUCTIONS.count()
}

impl Planner<'_, '_> {
    fn limits(&self, threads: usize) -> Limits {
        let is_roomy = self.cx.budget.admits(ROOMY.get() * threads as f64);
        let twice = SMALL_SHARE.get() * 8.0 * self.problem.values;
        Limits {
            threads,
            lanes: threads > 1,
            postpones: self.cx.budget.admits(twice),
            granule: if is_roomy { 8 } else { 1 },
            ..Limits::PLAIN
        }
    }

    /// Many rows or samples in each run, with every inward result kept.
    pub(super) fn in_chunks(&self, tree: &Tree, threads: usize) -> Result<Option<Candidate>> {
        let count = self.key.count();
        let (mut rows, mut most_lanes) = (count.min(1 << 30), 1);
        if self.key.rows.is_some() {
            let in_cache = CHUNK_ENTRIES.get() / tree.measure.largest;
            if in_cache < FEWEST_IN_CACHE {
                return Ok(None);
            }
            let [fewest, most] = CHUNK_ROWS.each_ref().map(Threshold::count);
            let chunk = 1 << (in_cache as usize).max(fewest).min(most).ilog2();
            (rows, most_lanes) = (count.min(chunk), threads);
        }
        while rows > 1 {
            let graph = self.problem.graph_with_rows(rows);
            let flat = Nesting::flat(tree.dtree.nodes());
            let shape = (&*tree.dtree, &tree.dtree.contexts(&graph), &flat);
            let items = Items::new(&graph, &self.problem.leaves, shape, self.problem.plain);
            let lanes = most_lanes.min(count / rows);
            let limits = self.limits(if lanes > 1 { 1 } else { threads });
            if let Ok(program) = self.within_budget(&items, rows, limits)?
                && let Ok(found) = self.candidate(program, &[lanes, 1], tree)
            {
                return Ok(Some(found));
            }
            rows /= 4;
        }
        Ok(None)
    }

    /// The program in the first number of `lanes` that fits the budget.
    fn candidate(&self, program: Program, lanes: &[usize], tree: &Tree) -> Attempt<Candidate> {
        let mut costs = lanes.iter().map(|&lanes| self.judge(&program, lanes, tree));
        Ok(Candidate {
            cost: costs.find(|cost| self.fits(cost)).ok_or(Unfit::TooLarge)?,
            recipe: Recipe::flat(tree),
            program: Some(program),
        })
    }

    /// The best program for one row of a nested tree, if any fits.
    pub(super) fn scheduled(
        &self,
        tree: &Tree,
        nesting: Option<&Nesting>,
        threads: usize,
    ) -> Result<Option<Candidate>> {
        let flat = Nesting::flat(tree.dtree.nodes());
        let given = nesting.unwrap_or(&flat);
        let mut found = match nesting {
            Some(_) => None,
            None => self.forked(tree, threads)?,
        };
        if self.is_worth_another(&found)
            && let Some(plan) = self.fused(tree, given, threads, threads)?
        {
            found = Some(faster(found, plan));
        }
        // A sweep computes twice what is fused, which may outweigh what few threads gain by it.
        if threads > 1
            && self.sweeps()
            && self.is_worth_another(&found)
            && let Some(plan) = self.fused(tree, given, 1, threads)?
        {
            let is_clearly_faster =
                |held: &Candidate| SMALL_BLOCKS_MARGIN * held.cost.seconds < plan.cost.seconds;
            found = found.filter(is_clearly_faster).or(Some(plan));
        }
        if self.is_worth_another(&found)
            && let Some(plan) = self.sliced(tree, given, threads)?
        {
            let at_worst = |plan: &Candidate| {
                plan.cost.seconds + SECONDS_PER_COLD_BYTE * plan.cost.peak_bytes as f64
            };
            found = (found.filter(|held| at_worst(held) <= at_worst(&plan))).or(Some(plan));
        }
        // A fused loop holds all its side operands at once, which can be just too much.
        if found.is_none() {
            found = self.fitting(tree, given, threads)?;
        }
        Ok(match nesting {
            Some(nesting) => found.map(|plan| self.nested(plan, nesting)),
            None => found,
        })
    }

    /// Notes in a candidate the loops that it was compiled with.
    pub(super) fn nested(&self, mut found: Candidate, nesting: &Nesting) -> Candidate {
        let mut listed = vec![false; self.cx.network.model.cards().len()];
        let is_new = |v: &Var| {
            listed
                .get_mut(*v as usize)
                .is_some_and(|seen| !std::mem::replace(seen, true))
        };
        let outermost_first = nesting.loops.iter().rev().flatten().copied();
        found.cost.conditioned = outermost_first.filter(is_new).collect();
        found.recipe.nesting = Some(nesting.clone());
        found
    }

    /// A program whose subtrees run side by side, if that promises more than sharing the large steps,
    /// and if it fits with every inward result kept.
    fn forked(&self, tree: &Tree, threads: usize) -> Result<Option<Candidate>> {
        if threads == 1 || self.cx.options.checkpoint.is_some() {
            return Ok(None);
        }
        let (graph, sweeps) = (&self.problem.graph, self.sweeps());
        let Some(node) = centre(
            graph,
            &tree.dtree,
            &tree.contexts,
            threads,
            sweeps,
            step_seconds,
        ) else {
            return Ok(None);
        };
        let dtree = tree.dtree.rooted_above(node);
        let (contexts, flat) = (dtree.contexts(graph), Nesting::flat(dtree.nodes()));
        let fused = fuse(graph, &dtree, &contexts, &flat, 1).unwrap_or(flat);
        let shape = (&dtree, &contexts, &fused);
        let items = Items::new(graph, &self.problem.leaves, shape, self.problem.plain);
        let limits = Limits {
            forks: true,
            ..self.limits(threads)
        };
        let program = self.within_budget(&items, 1, limits)?;
        Ok((program.and_then(|program| self.candidate(program, &[1], tree))).ok())
    }

    /// The best program with loops that are fused for `sharers` threads.
    fn fused(
        &self,
        tree: &Tree,
        given: &Nesting,
        sharers: usize,
        threads: usize,
    ) -> Result<Option<Candidate>> {
        let (graph, dtree, contexts) = (&self.problem.graph, &tree.dtree, &tree.contexts);
        let Some(fused) = fuse(graph, dtree, contexts, given, sharers) else {
            return Ok(None);
        };
        let mut found = self.fitting(tree, &fused, threads)?;
        if !self.sweeps() || !given.loops.items().is_empty() {
            return Ok(found);
        }
        for pivot in pivots(graph, dtree, contexts, &fused) {
            if self.is_worth_another(&found)
                && let Some((moved, fused)) = turned(graph, dtree, pivot, sharers)
                && let Some(mut plan) = self.fitting(&self.request.tree(moved), &fused, threads)?
            {
                plan.recipe = Recipe::flat(tree);
                found = Some(faster(found, plan));
            }
        }
        Ok(found)
    }

    /// The best program with loops that keep all huge results small.
    fn sliced(&self, tree: &Tree, given: &Nesting, threads: usize) -> Result<Option<Candidate>> {
        let (graph, dtree, contexts) = (&self.problem.graph, &tree.dtree, &tree.contexts);
        let may_end = !is_hopeless(self.request.cost_on(tree).seconds, MOST_SPEEDUP);
        let Some(sliced) = may_end
            .then(|| slice(graph, dtree, contexts, given))
            .flatten()
        else {
            return Ok(None);
        };
        let fused = fuse(graph, dtree, contexts, &sliced, threads).unwrap_or(sliced);
        self.fitting(tree, &fused, threads)
    }

    fn sweeps(&self) -> bool {
        self.problem.passes() > 1.0
    }

    fn is_worth_another(&self, found: &Option<Candidate>) -> bool {
        let least = RUN_PER_COMPILE.get() * self.request.planning_seconds();
        found.as_ref().is_none_or(|plan| plan.cost.seconds > least)
    }

    /// Gives up lanes, and then threads, until the program fits.
    fn fitting(&self, tree: &Tree, nesting: &Nesting, threads: usize) -> Result<Option<Candidate>> {
        let items = self.items(tree, nesting);
        let attempt = |limits: Limits| {
            let program = self.within_budget(&items, 1, limits)?;
            Ok(program.and_then(|program| self.candidate(program, &[1], tree)))
        };
        let ample = self.limits(threads);
        let modest = Limits {
            lanes: false,
            ..ample
        };
        let mut settings = vec![ample, modest, Limits::PLAIN];
        settings.dedup();
        let mut plans = settings
            .into_iter()
            .map(|limits| self.retaining(items.items.len(), limits, attempt));
        plans.find_map(Result::transpose).transpose()
    }

    /// Keeps as many inward results as fit.
    fn retaining(
        &self,
        items: usize,
        limits: Limits,
        attempt: impl Fn(Limits) -> Result<Attempt<Candidate>>,
    ) -> Result<Option<Candidate>> {
        match attempt(limits)? {
            Err(Unfit::TooLarge) if self.inward_share() < 1.0 => {}
            plan => return Ok(plan.ok()),
        }
        let sketch = |retained: f64, disk: f64, longest: usize| {
            let limits = Limits {
                retained,
                disk,
                longest,
                is_sketch: true,
                ..limits
            };
            Ok::<_, Error>(attempt(limits)?.map(|plan| (plan.cost.seconds, limits)))
        };
        // The start of a run that keeps nothing shows whether there is any hope.
        if sketch(0.0, 0.0, 2 * items)?.is_err_and(|unfit| unfit == Unfit::TooLarge) {
            return Ok(None);
        }
        let mut found = Vec::new();
        let spill = self.cx.options.spill.as_ref();
        for disk in [0.0].into_iter().chain(spill.map(|s| s.1 as f64 / 8.0)) {
            let mut retained = FIRST_RETENTION * self.spare_entries(limits.threads);
            for last in (0..=RETENTION_TRIES).map(|tries| tries == RETENTION_TRIES) {
                match sketch(if last { 0.0 } else { retained }, disk, usize::MAX)? {
                    Err(Unfit::TooLarge) => retained *= RETENTION_SHARE,
                    fitting => {
                        found.extend(fitting);
                        break;
                    }
                }
            }
        }
        let Some((_, best)) = found.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)) else {
            return Ok(None);
        };
        let is_sketch = false;
        attempt(Limits { is_sketch, ..best }).map(|plan| plan.ok())
    }

    pub(super) fn items<'a>(&'a self, tree: &Tree, nesting: &Nesting) -> Items<'a> {
        let (problem, shape) = (&self.problem, (&*tree.dtree, &tree.contexts, nesting));
        Items::new(&problem.graph, &problem.leaves, shape, problem.plain)
    }

    /// Gives up as soon as the arena or the program is too much for the budget.
    fn within_budget(
        &self,
        items: &Items,
        rows: usize,
        limits: Limits,
    ) -> Result<Attempt<Program>> {
        let (budget, longest) = (self.cx.budget, longest(items, limits.retained));
        let within = |bytes: u64| {
            let mut limits = limits;
            if longest < usize::MAX {
                let paid = (bytes as f64 / BYTES_PER_INSTRUCTION).min(MOST_PAID.get()) as usize;
                limits.room = bytes as f64 / 8.0;
                limits.longest = limits.longest.min(longest + paid);
            }
            Ok(self.compile(items, rows, limits)?.map(|found| found.0))
        };
        // A small program is quicker to compile than the default budget is to ask of the system.
        let assured = budget.assured_bytes();
        match within(assured) {
            Ok(Err(_)) if budget.bytes() > assured => within(budget.bytes()),
            outcome => outcome,
        }
    }

    pub(super) fn compile(
        &self,
        items: &Items,
        rows: usize,
        limits: Limits,
    ) -> Result<Attempt<(Program, usize)>> {
        let mut cards = self.problem.graph.cards.clone();
        *cards.last_mut().expect("the row axis") = rows as u32;
        let (goal, bindings) = (self.problem.goal(rows), &self.problem.bindings);
        let (mut program, length) =
            match compile(items, &goal, &cards, bindings, limits, self.cx.control)? {
                Ok(found) => found,
                unfit => return Ok(unfit),
            };
        program.output = (self.problem.values * self.key.results_in(rows)) as usize;
        program.emits_logs = self.key.ask == Ask::MaxMarginals;
        program.has_row_states |= matches!(goal, Goal::Assignment(_));
        Ok(Ok((program, length)))
    }
}
