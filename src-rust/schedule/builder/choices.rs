//! Remembers the kernels of a program's steps. Models repeat their parts, so many steps have the very
//! axes of an earlier one, and choosing takes longer than all the rest of compiling a step.

use std::{hash::Hasher, ops::Range};

use rustc_hash::{FxHashMap, FxHasher};

use crate::{
    base::Threshold,
    program::{
        Axis,
        kernel::{Choice, choose},
    },
};

/// A step with fewer multiply-adds is quicker to choose for than to look up.
const LEAST_WORK: Threshold = Threshold::new(400.0, 1.0);
/// It starts afresh once it holds this many axes, so that a sketch's memory stays small.
const MOST_AXES: Threshold = Threshold::new(8192.0, 8.0);

#[derive(Default)]
pub(super) struct Choices {
    /// By a hash of the given axes: where those lie, where the arranged ones do, and the choice.
    known: FxHashMap<u64, (Range<usize>, Range<usize>, Choice)>,
    axes: Vec<Axis>,
}

impl Choices {
    /// What [`choose`] does, for a step of so much `work`.
    #[inline]
    pub fn choose(&mut self, pool: &mut Vec<Axis>, first: usize, work: f64) -> Choice {
        if work < LEAST_WORK.get() {
            return choose(pool, first);
        }
        let mut hasher = FxHasher::default();
        for axis in &pool[first..] {
            hasher.write_usize(axis.len);
            (axis.strides.iter()).for_each(|&stride| hasher.write_usize(stride));
        }
        if let Some((given, arranged, choice)) = self.known.get(&hasher.finish())
            && self.axes[given.clone()] == pool[first..]
        {
            pool.truncate(first);
            pool.extend_from_slice(&self.axes[arranged.clone()]);
            return *choice;
        }
        if self.axes.len() > MOST_AXES.count() {
            self.known.clear();
            self.axes.clear();
        }
        let given = self.keep(&pool[first..]);
        let choice = choose(pool, first);
        let arranged = self.keep(&pool[first..]);
        self.known
            .insert(hasher.finish(), (given, arranged, choice));
        choice
    }

    fn keep(&mut self, axes: &[Axis]) -> Range<usize> {
        self.axes.extend_from_slice(axes);
        self.axes.len() - axes.len()..self.axes.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::program::kernel::points;

    #[test]
    fn a_remembered_choice_is_the_one_that_choosing_makes() {
        let (mut choices, mut rng) = (Choices::default(), fastrand::Rng::with_seed(0));
        // So few kinds of step come again often, and yet fill the memory several times.
        for _ in 0..20_000 {
            let mut next = [1; 3];
            let axis = |_| {
                let (len, lacking) = ([3, 16, 40][rng.usize(..3)], rng.usize(..4));
                let mut strides = [0; 3];
                for side in (0..3).filter(|&side| side != lacking) {
                    strides[side] = next[side];
                    next[side] *= len;
                }
                Axis { len, strides }
            };
            let mut pool = Vec::from_iter((0..4).map(axis));
            let (mut fresh, work) = (pool.clone(), points(&pool[1..]) as f64);
            let (kept, made) = (choices.choose(&mut pool, 1, work), choose(&mut fresh, 1));
            assert_eq!(pool, fresh);
            assert_eq!(
                (kept.kernel, kept.swapped, kept.seconds),
                (made.kernel, made.swapped, made.seconds)
            );
        }
    }
}
