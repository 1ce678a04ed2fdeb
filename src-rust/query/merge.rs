//! Joins the answers to one query under cases that exclude each other.

use fastrand::Rng;

use super::{Answer, Task};
use crate::base::{Error, Result, log_sum};

/// Adds one log weight to another, and returns their shares of the sum.
fn add_weight(total: &mut f64, log_weight: f64) -> [f64; 2] {
    // From the gap, the shares sum to 1 however large the logs are.
    let gap = log_weight - *total;
    *total = log_sum(*total, log_weight);
    [gap, -gap].map(|gap| 1.0 / (1.0 + gap.exp()))
}

impl Answer {
    /// The answer in one case, or `None` if that case has no weight.
    pub(crate) fn if_possible(outcome: Result<Self>) -> Result<Option<Self>> {
        match outcome {
            Err(Error::Impossible { .. }) => Ok(None),
            answer => Ok(Some(answer?).filter(|one| one.log_evidence != [f64::NEG_INFINITY])),
        }
    }

    /// Of the evidence, or of the best assignment, in an answer without rows.
    pub(crate) fn log_weight(&self) -> f64 {
        self.log_evidence.iter().chain(&self.log_weights).sum()
    }

    /// Both cases must be possible, and differ in one of the task's [`Task::split_variables`].
    /// `seed` decides which case each sample comes from.
    pub(crate) fn merged(mut self, other: Self, task: &Task, seed: u64) -> Self {
        let total = match task {
            Task::TopK(k) => return self.best(other, *k),
            Task::Map(variables) if !variables.is_empty() => return self.best(other, 1),
            Task::Map(_) => &mut self.log_weights[0],
            _ => &mut self.log_evidence[0],
        };
        let [own_share, their_share] = add_weight(total, other.log_weight());
        for (value, theirs) in self.values.iter_mut().zip(other.values) {
            *value = *value * own_share + theirs * their_share;
        }
        if let Task::Sample { count, .. } = *task {
            let mut rng = Rng::with_seed(seed);
            for row in (0..count).filter(|_| rng.f64() < their_share) {
                for at in (row..self.states.len()).step_by(count) {
                    self.states[at] = other.states[at];
                }
            }
        }
        self
    }

    /// The `k` best assignments of two lists. A tie goes to the first.
    fn best(self, other: Self, k: usize) -> Self {
        let lists = [&self, &other].into_iter();
        let mut ranked: Vec<_> = lists
            .flat_map(|list| (0..list.log_weights.len()).map(move |rank| (list, rank)))
            .collect();
        let log_weight = |&(list, rank): &(&Self, usize)| list.log_weights[rank];
        ranked.sort_by(|a, b| log_weight(b).total_cmp(&log_weight(a)));
        ranked.truncate(k);
        let states = (0..self.states.len() / self.log_weights.len().max(1)).flat_map(|variable| {
            let ranked = ranked.iter();
            ranked.map(move |(list, rank)| list.states[variable * list.log_weights.len() + rank])
        });
        Self {
            states: states.collect(),
            log_weights: ranked.iter().map(log_weight).collect(),
            ..Self::default()
        }
    }
}
