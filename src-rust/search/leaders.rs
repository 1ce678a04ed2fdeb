//! The best assignments found so far.

use std::{cmp::Ordering, collections::BinaryHeap, sync::Arc};

use rustc_hash::FxHashSet;

/// An assignment counts as better only by this much, so ties end a branch whichever way their costs
/// were rounded. Merging threads can lose it twice and components half again, which is under 1e-9.
pub const TOLERANCE: f64 = 3e-10;
/// A cost in the millions is itself rounded by more than that: by about this share of it.
const ROUNDING: f64 = 1e-15;

#[derive(Clone, Debug)]
pub struct Found {
    pub cost: f64,
    pub states: Arc<[u32]>,
}

#[derive(Clone)]
pub struct Leaders {
    wanted: usize,
    tolerance: f64,
    /// The cost of the best.
    pub lowest: f64,
    /// Nothing that costs as much is of use.
    limit: f64,
    worst_first: BinaryHeap<Found>,
    held: FxHashSet<Arc<[u32]>>,
}

impl Found {
    /// Stands for no assignment.
    pub fn none() -> Self {
        Self {
            cost: f64::INFINITY,
            states: [].into(),
        }
    }

    /// What one takes, with its places in a heap and a set.
    pub fn bytes(variables: usize) -> f64 {
        (128 + 4 * variables) as f64
    }
}

impl Leaders {
    /// At least one is wanted.
    pub fn new(wanted: usize) -> Self {
        Self {
            wanted,
            tolerance: TOLERANCE,
            lowest: f64::INFINITY,
            limit: f64::INFINITY,
            worst_first: BinaryHeap::new(),
            held: FxHashSet::default(),
        }
    }

    /// For a component with this share of the variables. The errors of all components add up, and so
    /// do those of theirs, but to no more than half of the tolerance.
    pub fn for_component(&self, share: f64) -> Self {
        Self {
            tolerance: self.tolerance * share / 3.0,
            ..Self::new(self.wanted)
        }
    }

    pub fn limit_to(&mut self, cost: f64) {
        self.limit = self.limit.min(cost);
    }

    pub fn bytes(&self) -> f64 {
        let each = self
            .worst_first
            .peek()
            .map(|found| Found::bytes(found.states.len()));
        self.held.len() as f64 * each.unwrap_or(0.0)
    }

    pub fn wanted(&self) -> usize {
        self.wanted
    }

    /// What an assignment must cost less than, to be kept.
    pub fn cutoff(&self) -> f64 {
        let worst = self
            .worst_first
            .peek()
            .filter(|_| self.held.len() == self.wanted);
        let beaten = |worst: &Found| worst.cost - self.tolerance.max(ROUNDING * worst.cost.abs());
        self.limit.min(worst.map_or(f64::INFINITY, beaten))
    }

    pub fn offer(&mut self, found: Found) {
        if found.cost < self.cutoff() && self.held.insert(found.states.clone()) {
            self.lowest = self.lowest.min(found.cost);
            self.worst_first.push(found);
        }
        if self.held.len() > self.wanted
            && let Some(worst) = self.worst_first.pop()
        {
            self.held.remove(&worst.states);
        }
    }

    /// The worst that is held, which is the best where one is wanted.
    pub fn last(&self) -> Option<&Found> {
        self.worst_first.peek()
    }

    pub fn take_best_first(&mut self) -> Vec<Found> {
        self.held.clear();
        std::mem::take(&mut self.worst_first).into_sorted_vec()
    }
}

impl Ord for Found {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.cost.total_cmp(&other.cost)).then_with(|| self.states.cmp(&other.states))
    }
}

impl PartialOrd for Found {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Found {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Found {}
