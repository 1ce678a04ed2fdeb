//! Compiles a tree in the ways that might fit the budget, fastest first.

use std::sync::Arc;

use super::{Planner, Tree, faster};
use crate::{
    Result, Var,
    allocate::{Nesting, fuse, pivots, turned},
    engine::{Plan, Task, key::Ask},
    schedule::{Goal, Items, Limits, Program, compile},
};

/// Rows are taken in chunks whose tables stay in cache, but that fill the vectors.
const CHUNK_ENTRIES: f64 = 32_768.0;
const CHUNK_ROWS: [usize; 2] = [32, 256];
/// With this many bytes a thread, padding and the GEMM crate's buffers are a small share.
const ROOMY: f64 = 8e6;
/// A result may be held twice if the budget is this many times its size.
const SMALL_SHARE: f64 = 32.0;
/// Another form of a program is compiled only if the run takes this many times as long as that.
const RUN_PER_COMPILE: f64 = 25.0;
const TIGHTEST: Limits = Limits {
    threads: 1,
    lanes: false,
    products: false,
    postpones: false,
    granule: 1,
    retained: f64::INFINITY,
    disk: 0.0,
};

impl Planner<'_> {
    fn limits(&self, threads: usize) -> Limits {
        let is_roomy = self.budget.admits(ROOMY * threads as f64);
        let granule = if is_roomy { 4 } else { 1 };
        Limits {
            threads,
            lanes: threads > 1,
            products: is_roomy,
            postpones: self.budget.admits(SMALL_SHARE * 8.0 * self.values),
            granule,
            ..TIGHTEST
        }
    }

    /// Many rows or samples in each run, with every inward result kept.
    pub(super) fn in_chunks(&self, tree: &Tree, threads: usize) -> Result<Option<Plan>> {
        let count = self.key.count();
        let (mut rows, threads_for_rows) = match self.key.rows {
            // Where one row's tables outgrow the caches, fusing its steps gains more than vectors do.
            Some(_) if tree.measure.largest > 8.0 * CHUNK_ENTRIES => return Ok(None),
            Some(_) => {
                let in_cache = (CHUNK_ENTRIES / tree.measure.largest / 4.0) as usize;
                (
                    count.min(1 << in_cache.clamp(CHUNK_ROWS[0], CHUNK_ROWS[1]).ilog2()),
                    threads,
                )
            }
            None => (count.min(1 << 30), 1),
        };
        while rows > 1 {
            let graph = self.problem.graph_with_rows(rows);
            let shape = (
                &*tree.dtree,
                &tree.dtree.contexts(&graph),
                &Nesting::flat(tree.dtree.nodes()),
            );
            let items = Items::new(&graph, &self.problem.leaves, shape, self.problem.plain);
            let copies = threads_for_rows.min(count / rows);
            let limits = self.limits(if copies > 1 { 1 } else { threads });
            let Some(program) = self.compile(&items, rows, limits)?.map(Arc::new) else {
                break;
            };
            if let Ok(plan) = self
                .judge(program.clone(), copies, tree)
                .or_else(|_| self.judge(program, 1, tree))
            {
                return Ok(Some(plan));
            }
            rows /= 4;
        }
        Ok(None)
    }

    /// The best program for one row of a nested tree, if any fits.
    pub(super) fn scheduled(
        &self,
        tree: &Tree,
        nesting: Option<&Nesting>,
        threads: usize,
    ) -> Result<Option<Plan>> {
        let flat = Nesting::flat(tree.dtree.nodes());
        let given = nesting.unwrap_or(&flat);
        let mut found = self.fused(tree, given, threads, threads)?;
        // A sweep computes twice what is fused, which may outweigh what few threads gain by it.
        if threads > 1
            && self.sweeps()
            && self.is_worth_another(&found)
            && let Some(plan) = self.fused(tree, given, 1, threads)?
        {
            found = Some(faster(found, plan));
        }
        // A fused loop holds all its side operands at once, which can be just too much.
        if found.is_none() {
            found = self.fitting(tree, given, threads)?;
        }
        if let (Some(plan), Some(nesting)) = (&mut found, nesting) {
            plan.recipe = Some(tree.recipe(Some(nesting.clone())));
            let mut listed = vec![false; self.engine.model.cards().len()];
            let is_new = |v: &Var| {
                listed
                    .get_mut(*v as usize)
                    .is_some_and(|seen| !std::mem::replace(seen, true))
            };
            plan.conditioned = nesting
                .loops
                .iter()
                .rev()
                .flatten()
                .copied()
                .filter(is_new)
                .collect();
        }
        Ok(found)
    }

    /// The best program with loops that are fused for `sharers` threads.
    fn fused(
        &self,
        tree: &Tree,
        given: &Nesting,
        sharers: usize,
        threads: usize,
    ) -> Result<Option<Plan>> {
        let (
            graph,
            Tree {
                dtree, contexts, ..
            },
        ) = (&self.problem.graph, tree);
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
                && let Some(mut plan) = self.fitting(&self.tree(moved), &fused, threads)?
            {
                plan.recipe = Some(tree.recipe(None));
                found = Some(faster(found, plan));
            }
        }
        Ok(found)
    }

    fn sweeps(&self) -> bool {
        self.problem.passes() > 1.0
    }

    fn is_worth_another(&self, found: &Option<Plan>) -> bool {
        let least = RUN_PER_COMPILE * self.planning_seconds();
        found.as_ref().is_none_or(|plan| plan.seconds > least)
    }

    /// Gives up lanes, and then threads, until the program fits.
    fn fitting(&self, tree: &Tree, nesting: &Nesting, threads: usize) -> Result<Option<Plan>> {
        let shape = (&*tree.dtree, &tree.contexts, nesting);
        let items = Items::new(
            &self.problem.graph,
            &self.problem.leaves,
            shape,
            self.problem.plain,
        );
        let attempt = |limits: Limits| {
            let program = self.compile(&items, 1, limits)?.ok_or(f64::INFINITY);
            Ok(program.and_then(|program| self.judge(Arc::new(program), 1, tree)))
        };
        let ample = self.limits(threads);
        let mut settings = vec![
            ample,
            Limits {
                lanes: false,
                products: false,
                ..ample
            },
            TIGHTEST,
        ];
        settings.dedup();
        let mut plans = settings
            .into_iter()
            .map(|limits| self.retaining(limits, attempt));
        plans.find_map(Result::transpose).transpose()
    }

    /// Keeps as many inward results as fit. `attempt` gives a plan, or the peak that was too high.
    fn retaining(
        &self,
        limits: Limits,
        attempt: impl Fn(Limits) -> Result<std::result::Result<Plan, f64>>,
    ) -> Result<Option<Plan>> {
        let note = |peak: f64| self.needed.set(self.needed.get().min(peak));
        match attempt(limits)? {
            Ok(plan) => return Ok(Some(plan)),
            Err(peak) => note(peak),
        }
        if self.inward_share() == 1.0 {
            return Ok(None);
        }
        let mut best = None;
        match attempt(Limits {
            retained: 0.0,
            ..limits
        })? {
            Ok(plan) => best = Some(plan),
            // Too long a program says nothing about what a few checkpoints would do.
            Err(peak) if peak.is_infinite() => {}
            Err(peak) => {
                note(peak);
                return Ok(None);
            }
        }
        let disk = self
            .engine
            .options
            .spill
            .as_ref()
            .map(|spill| spill.1 as f64 / 8.0);
        for disk in [0.0].into_iter().chain(disk) {
            // The allowance is seldom used in full, so a larger one than the budget may fit.
            let mut retained = 1.5 * self.spare_entries(limits.threads);
            for _ in 0..10 {
                match attempt(Limits {
                    retained,
                    disk,
                    ..limits
                })? {
                    Ok(plan) => {
                        best = Some(faster(best, plan));
                        break;
                    }
                    Err(peak) if peak.is_infinite() => break,
                    Err(_) => retained *= 0.7,
                }
            }
        }
        Ok(best)
    }

    fn compile(&self, items: &Items, rows: usize, limits: Limits) -> Result<Option<Program>> {
        let mut cards = self.problem.graph.cards.clone();
        *cards.last_mut().expect("the row axis") = rows as u32;
        let goal = self.problem.goal(rows);
        let Some(mut program) = compile(
            items,
            &goal,
            &cards,
            &self.problem.bindings,
            limits,
            self.control,
        )?
        else {
            return Ok(None);
        };
        let is_summed = self.key.ask == Ask::Task(Task::Families);
        program.output = (self.values * if is_summed { 1.0 } else { rows as f64 }) as usize;
        program.emits_logs = self.key.ask == Ask::MaxMarginals;
        program.has_row_states |= matches!(goal, Goal::Assignment(_));
        Ok(Some(program))
    }
}
