//! How many annealing trials the next round has, of what kind and how long, and when to stop.

use fastrand::Rng;

use crate::{
    base::Threshold,
    optimise::effort::{Meter, Worth},
    runtime::Workers,
    structure::Hypergraph,
};

pub(super) const FIRST_SWEEPS: usize = 8;
/// The share of the predicted running time that planning may take, while it gains and after.
const SHARE: [Threshold; 2] = [Threshold::new(0.25, 300.0), Threshold::new(0.04, 100.0)];
/// The most seconds of work for a plan, and for a hopeless one.
pub(super) const MOST_SECONDS: [f64; 2] = [20.0, 3.0];
/// The most that annealing gains on a sparse model and on a dense one. It takes 50 bits and more off
/// a large pedigree, but few off a model with over [`DENSE`] factors to a variable.
const SPEEDUP: [f64; 2] = [1e39, 1e4];
const DENSE: usize = 3;
/// A model that has not gained [`LARGE_GAIN`] in this many sweeps has only a few bits left to give.
const SETTLED_SWEEPS: f64 = 4000.0;
/// A trial this long is worth a thread.
const PARALLEL_SECONDS: Threshold = Threshold::new(4e-3, 1e-9);
/// Longer annealing runs gain less than more runs do.
const SWEEPS_PER_LEAF: usize = 4;
/// After this many trials of full length with no gain, the tree is as good as it gets.
const PATIENCE: usize = 64;
/// Gains of a round, in bits: one that counts, and one that shows a tree still far from good.
const GAIN: f64 = 0.05;
const LEAP: f64 = 3.0;

/// Where a trial starts. The search keeps to one kind for as long as it gains.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    /// From the best tree, hot enough to undo what the greedy order got wrong in a pedigree.
    Hot,
    /// Hotter still: less heat cannot mend a tree that crosses a long model twice.
    Hottest,
    /// Cool enough to keep the tree's outline, as suits grids.
    Warm,
    /// From a new greedy order.
    Fresh,
}
use Start::{Fresh, Hot, Hottest, Warm};

impl Start {
    /// The first inverse temperature.
    pub fn beta(self, rng: &mut Rng) -> f64 {
        match self {
            Hot => 1.0 + 0.6 * rng.f64(),
            Hottest => 0.55 + 0.25 * rng.f64(),
            Warm => 3.0 + 3.0 * rng.f64(),
            Fresh => 1.2 + 3.0 * rng.f64(),
        }
    }
}

const STARTS: [Start; 5] = [Hot, Warm, Hot, Warm, Fresh];
/// For a model on which annealing has gained [`LARGE_GAIN`] bits, so that its outline is worth little.
const HOTTER_STARTS: [Start; 7] = [Hot, Warm, Hottest, Hottest, Warm, Hottest, Fresh];
const LARGE_GAIN: f64 = 12.0;

#[derive(Default)]
pub(super) struct Rounds {
    pub sweeps: usize,
    most_sweeps: usize,
    dense: bool,
    sweep_seconds: f64,
    last_gain: f64,
    total_gain: f64,
    idle_rounds: usize,
    idle_trials: usize,
    /// The trials of all rounds that gained nothing.
    failures: usize,
}

impl Rounds {
    /// After one trial of [`FIRST_SWEEPS`] that took `seconds`.
    pub fn new(graph: &Hypergraph, seconds: f64) -> Self {
        Self {
            sweeps: FIRST_SWEEPS,
            most_sweeps: (SWEEPS_PER_LEAF * graph.scopes.len()).clamp(256, 1 << 14),
            dense: graph.scopes.len() > DENSE * graph.cards.len(),
            sweep_seconds: seconds / FIRST_SWEEPS as f64,
            ..Self::default()
        }
    }

    pub fn start(&self, trial: usize) -> Start {
        let starts: &[Start] = match self.total_gain > LARGE_GAIN {
            _ if self.last_gain > LEAP => &[Hot],
            true => &HOTTER_STARTS,
            false => &STARTS,
        };
        starts[(self.failures + trial) % starts.len()]
    }

    /// The number of trials in the next round on a tree of this many operations, or `None` to stop.
    pub fn next(&mut self, meter: &Meter, operations: f64, workers: &Workers) -> Option<usize> {
        let is_settled =
            self.total_gain < LARGE_GAIN && meter.spent() > SETTLED_SWEEPS * self.sweep_seconds;
        let most_speedup = SPEEDUP[usize::from(self.dense)];
        // Where the gains have been large, one round without any means little.
        let has_stalled = self.idle_rounds > usize::from(self.total_gain > LARGE_GAIN);
        let worth = Worth {
            share: SHARE[usize::from(has_stalled)].get(),
            speedup: if is_settled { 1.0 } else { most_speedup },
            most_seconds: MOST_SECONDS,
        };
        let left = meter.allowance(&worth, operations) - meter.spent();
        let at_full_length = self.sweeps == self.most_sweeps;
        self.lengthen(left);
        let is_long = self.trial_seconds() > PARALLEL_SECONDS.get();
        if is_long && meter.effort.seconds.is_some() {
            return self.shorten(left).then_some(workers.threads());
        }
        // Counted work may not follow the threads, so a long round has two trials, and more once
        // they are cheap beside the run.
        let count = match is_long {
            true if at_full_length && left > 40.0 * self.trial_seconds() => 16,
            true => 2,
            false => 1,
        };
        self.shorten(left / count as f64).then_some(count)
    }

    fn trial_seconds(&self) -> f64 {
        self.sweeps as f64 * self.sweep_seconds
    }

    /// Gains come at a length that cannot be foreseen, so trials grow until they come.
    fn lengthen(&mut self, left: f64) {
        let factor = match self.sweeps {
            ..128 if left > 40.0 * self.trial_seconds() => 4,
            256.. if self.last_gain > LEAP => 1,
            _ => 2,
        };
        self.sweeps = (factor * self.sweeps).min(self.most_sweeps);
    }

    /// Shortens the trials to `seconds`. Returns whether they are still worth running.
    fn shorten(&mut self, seconds: f64) -> bool {
        let wanted = self.sweeps;
        self.sweeps = wanted.min((seconds / self.sweep_seconds) as usize);
        self.sweeps >= (wanted / 4).max(4) && self.idle_trials < PATIENCE
    }

    /// `count` trials took `seconds` between them, and lowered the cost by `gain` bits.
    pub fn record(&mut self, count: usize, seconds: f64, gain: f64) {
        self.sweep_seconds = seconds / (count * self.sweeps) as f64;
        self.last_gain = gain;
        self.total_gain += gain;
        if gain > GAIN {
            (self.idle_rounds, self.idle_trials) = (0, 0);
        } else {
            self.idle_rounds += 1;
            self.idle_trials += count * usize::from(self.sweeps == self.most_sweeps);
            self.failures += count;
        }
    }
}
