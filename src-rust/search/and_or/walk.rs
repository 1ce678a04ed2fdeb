//! Depth-first branch and bound on the AND/OR graph. It has a stack of its own, so it can pause.
//!
//! Each subproblem comes with a limit. Its excess is exact if that is below the limit, and may
//! otherwise be a lower bound that reaches the limit. This holds for sums too: one is given up as
//! soon as its states so far, with the bounds of the others, cannot weigh enough.

use super::{
    cache::{ContextCache, Known},
    space::SearchSpace,
};
use crate::base::{Var, log_sum};

/// A state that costs this much more than a sum so far adds under 1e-16 of it, which rounds away.
const NEGLIGIBLE: f64 = 38.0;
/// The predicted time of a subproblem that the cache settles.
const RECALL_NANOSECONDS: u64 = 70;
/// What all the nodes of an assignment together may overlook. Ties then end a branch, whichever
/// way they were rounded.
pub const SLACK: f64 = 2e-10;

/// A node whose states are being tried.
struct Visit {
    node: Var,
    context: u128,
    limit: f64,
    /// Its states lie in `untried` from here on.
    first: usize,
    began: u64,
    /// Over the states that are done: the least excess, or that of their sum.
    done: f64,
    best: Option<u32>,
    /// For the current state: the children that are done, the excess so far, and its limit.
    children: usize,
    excess: f64,
    cutoff: f64,
    /// The `rest` of the current state.
    rest: f64,
}

#[derive(Clone, Copy)]
struct Untried {
    state: u32,
    excess: f64,
    /// For a summed variable: the own excess of the sum of the states that are tried later.
    rest: f64,
}

pub struct GraphWalk {
    pub states: Vec<u32>,
    marks: Vec<u128>,
    starts: Vec<usize>,
    visits: Vec<Visit>,
    /// Each visit's best state is last.
    untried: Vec<Untried>,
    excesses: Vec<f64>,
    cache: ContextCache,
    /// Predicted nanoseconds so far.
    pub work: u64,
}

/// The excess of the sum of two weights.
fn either(a: f64, b: f64) -> f64 {
    -log_sum(-a, -b)
}

impl GraphWalk {
    pub fn new(space: &SearchSpace, cache_bytes: f64) -> Self {
        let nodes = space.facts.len();
        Self {
            states: vec![0; nodes],
            marks: vec![0; nodes],
            starts: vec![0; space.buckets.layout.minis.len()],
            visits: Vec::with_capacity(nodes),
            untried: Vec::with_capacity(space.costs.unary.items().len() + 1),
            excesses: Vec::new(),
            cache: ContextCache::new(cache_bytes),
            work: 0,
        }
    }

    pub fn assign(&mut self, space: &SearchSpace, node: Var, state: u32) {
        self.states[node as usize] = state;
        self.marks[node as usize] = space.mark(node, Some(state));
    }

    /// Of `node`, from that of its parent.
    pub fn context(&self, space: &SearchSpace, node: Var, parent: Var, above: u128) -> u128 {
        let inherited = above ^ self.marks[parent as usize];
        let start = if space.tree.inherits[node as usize] {
            inherited
        } else {
            0
        };
        let listed = space.tree.listed[node as usize].iter();
        listed.fold(start, |context, &v| context ^ self.marks[v as usize])
    }

    /// The own excess of each state. The ancestors must have been assigned after their own calls.
    pub fn excesses(&mut self, space: &SearchSpace, node: Var) -> &[f64] {
        self.work += space.facts[node as usize].nanoseconds;
        space.excesses(node, &self.states, &mut self.starts, &mut self.excesses);
        &self.excesses
    }

    /// What is known of a subproblem, if that is enough for this limit.
    pub fn recall(
        &self,
        space: &SearchSpace,
        node: Var,
        context: u128,
        limit: f64,
    ) -> Option<Known> {
        let known = self.cache.get(context ^ space.mark(node, None));
        known.filter(|known| known.is_exact || known.excess >= limit)
    }

    /// Starts on a subproblem.
    pub fn open(&mut self, space: &SearchSpace, node: Var, context: u128, limit: f64) {
        let (first, began, mut done) = (self.untried.len(), self.work, f64::INFINITY);
        let is_summed = space.facts[node as usize].is_summed;
        self.excesses(space, node);
        for (&excess, state) in self.excesses.iter().zip(0..) {
            if excess < if is_summed { f64::INFINITY } else { limit } {
                self.untried.push(Untried {
                    state,
                    excess,
                    rest: f64::INFINITY,
                });
            } else {
                done = done.min(excess);
            }
        }
        let untried = &mut self.untried[first..];
        untried.sort_unstable_by(|a, b| b.excess.total_cmp(&a.excess));
        for at in (1..untried.len()).filter(|_| is_summed) {
            untried[at].rest = either(untried[at - 1].rest, untried[at - 1].excess);
        }
        // It begins as if after an impossible state.
        let (excess, cutoff, rest) = (f64::INFINITY, f64::INFINITY, f64::INFINITY);
        self.visits.push(Visit {
            node,
            context,
            limit,
            first,
            began,
            done,
            best: None,
            children: 0,
            excess,
            cutoff,
            rest,
        });
    }

    /// Goes on until the subproblem that was opened first is done, or the work has reached `until`.
    pub fn run(&mut self, space: &SearchSpace, until: u64) -> Option<Known> {
        while self.work < until {
            let visit = self.visits.last()?;
            let child = space.loose[visit.node as usize].get(visit.children);
            let known = match child.filter(|_| visit.excess < visit.cutoff) {
                Some(&child) => {
                    let context = self.context(space, child, visit.node, visit.context);
                    let (limit, recurs) = (
                        visit.cutoff - visit.excess,
                        space.facts[child as usize].recurs,
                    );
                    let known = recurs
                        .then(|| self.recall(space, child, context, limit))
                        .flatten();
                    match known {
                        Some(_) => self.work += RECALL_NANOSECONDS,
                        None => self.open(space, child, context, limit),
                    }
                    known
                }
                None => self.next_state(space),
            };
            if let Some(known) = known {
                let Some(visit) = self.visits.last_mut() else {
                    return Some(known);
                };
                visit.children += 1;
                visit.excess += known.excess;
                if !known.is_exact {
                    // Rounding must not let a mere bound pass for an excess.
                    visit.excess = visit.excess.max(visit.cutoff);
                }
            }
        }
        None
    }

    /// Books the current state and takes the next. Returns the node's result if there is none.
    fn next_state(&mut self, space: &SearchSpace) -> Option<Known> {
        let visit = self.visits.last_mut()?;
        let (node, facts) = (visit.node, &space.facts[visit.node as usize]);
        let next = self.untried[visit.first..].last().copied();
        let (next, is_exact) = if facts.is_summed {
            visit.add(next)
        } else {
            visit.choose(
                self.states[node as usize],
                next,
                SLACK / self.states.len() as f64,
            )
        };
        if let Some(next) = next {
            (visit.children, visit.excess, visit.rest) = (0, next.excess, next.rest);
            self.untried.pop();
            self.assign(space, node, next.state);
            return None;
        }
        let known = Known {
            excess: visit.done,
            is_exact,
            state: visit.best.unwrap_or(0),
        };
        // A best state is kept in any case, to read the assignment off afterwards.
        if facts.recurs || visit.best.is_some() {
            (self.cache).put(
                visit.context ^ space.mark(node, None),
                known,
                self.work - visit.began,
            );
        }
        self.untried.truncate(visit.first);
        self.visits.pop();
        Some(known)
    }
}

/// Both methods book the current state and set the cutoff of the `next`. They return that if it is
/// worth trying, and whether `done` is exact so far.
impl Visit {
    fn choose(&mut self, state: u32, next: Option<Untried>, slack: f64) -> (Option<Untried>, bool) {
        if self.excess < self.cutoff {
            (self.best, self.limit) = (Some(state), self.excess - slack);
            self.done = self.excess;
        } else if self.best.is_none() {
            self.done = self.done.min(self.excess);
        }
        self.cutoff = self.limit;
        (
            next.filter(|next| next.excess < self.limit),
            self.best.is_some(),
        )
    }

    fn add(&mut self, next: Option<Untried>) -> (Option<Untried>, bool) {
        if self.excess < self.cutoff {
            self.done = either(self.done, self.excess);
        } else if self.cutoff < self.done + NEGLIGIBLE {
            self.done = either(either(self.done, self.excess), self.rest);
            return (None, false);
        }
        if let Some(next) = next {
            let others = either(self.done, next.rest);
            self.cutoff = self.done + NEGLIGIBLE;
            // If the others cannot reach the limit alone, this state must bring what they lack.
            if others > self.limit {
                let lacking = self.limit - (-(self.limit - others).exp_m1()).ln();
                self.cutoff = self.cutoff.min(lacking);
            }
        }
        (next, true)
    }
}
