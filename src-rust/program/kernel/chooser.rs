//! Remembers kernels that were chosen, since the steps of a long model repeat their axes.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Choice, choose, points};
use crate::{base::Threshold, program::Axis};

/// A step with fewer multiply-adds is sooner chosen for than remembered.
const WORTH_REMEMBERING: Threshold = Threshold::new(400.0, 1.0);
/// With so many axes it starts afresh.
const MOST_AXES: usize = 4096;

#[derive(Default)]
pub struct Chooser {
    /// For each step: the axes that were given, then those that the kernel needs.
    axes: Vec<Axis>,
    /// By a hash of the given axes: where those two lists start and end.
    known: FxHashMap<u64, ([usize; 3], Choice)>,
}

impl Chooser {
    /// The same as [`choose`].
    #[inline]
    pub fn choose(&mut self, pool: &mut Vec<Axis>, first: usize) -> Choice {
        let given = &pool[first..];
        if points(given) < WORTH_REMEMBERING.count() {
            return choose(pool, first);
        }
        let hash = FxBuildHasher.hash_one(given);
        if let Some(&([start, middle, end], choice)) = self.known.get(&hash)
            && self.axes[start..middle] == *given
        {
            pool.truncate(first);
            pool.extend_from_slice(&self.axes[middle..end]);
            return choice;
        }
        if self.axes.len() > MOST_AXES {
            self.axes.clear();
            self.known.clear();
        }
        let start = self.axes.len();
        self.axes.extend_from_slice(given);
        let (middle, choice) = (self.axes.len(), choose(pool, first));
        self.axes.extend_from_slice(&pool[first..]);
        self.known
            .insert(hash, ([start, middle, self.axes.len()], choice));
        choice
    }
}
