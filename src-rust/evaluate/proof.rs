//! Decides whether what a guarded run has lost to underflow could show in its results.
//!
//! No number is negative, so a run that flushes small ones to zero gives lower bounds. It also
//! carries a bound on what each block has lost, which is enough if it stays far below every result.
//! That bound assumes the worst at each step, and grows loose over long chains. A second run then
//! adds all that a step may have lost to each of its entries, which gives upper bounds. Where the two
//! agree, they are exact.

use std::{
    f64::consts::LN_2,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use super::number::{Number, Wide};
use crate::{base::Threshold, program::BlockId};

/// A loss is negligible if it lies this many powers of two below a result. At the extreme hardly
/// any is, which sends tests to the upper run.
const MARGIN: Threshold = Threshold::new(56.0, 5000.0);
/// Less than half of the smallest float64 above zero.
const UNSEEN_POWER: i64 = -1076;
/// Two runs agree if they differ by at most so many units in the last place, as the wide type may.
const ROUNDING: u128 = 256;
const SUMS: usize = 256;
const KNOWN_PEAKS: usize = 512;

/// What one guarded run finds out. It has a fixed size, so the plan counts no memory for it.
pub struct Proof {
    pub is_upper: bool,
    is_doubted: AtomicBool,
    notes: Mutex<Notes>,
    /// The block numbers of some of the caller's tables, over the leading bits of their peaks.
    peaks: [AtomicU64; KNOWN_PEAKS],
}

/// Results, as integers that count units in the last place, each added to one of a few sums. Two
/// differences can cancel only if one result is smaller in the upper run.
struct Sums([i128; SUMS]);

impl Sums {
    fn add(&mut self, place: usize, key: Option<i128>) {
        // A zero is far from all other numbers.
        let sum = &mut self.0[place % SUMS];
        *sum = sum.wrapping_add(key.unwrap_or(-1 << 96));
    }

    fn agree_with(&self, other: &Self) -> bool {
        let mut pairs = self.0.iter().zip(&other.0);
        pairs.all(|(a, b)| a.wrapping_sub(*b).unsigned_abs() <= ROUNDING)
    }
}

pub struct Notes {
    weights: Sums,
    /// Apart from the weights, since it is divided by them: it falls where they rise.
    output: Sums,
    /// The largest loss of any one addition to the output, and the number of those.
    emitted: (Wide, f64),
    is_doubted: bool,
}

impl Notes {
    /// Notes a weight that a row's results are divided by, or its states are chosen by.
    pub fn weigh(&mut self, row: usize, weight: Wide, loss: Wide) {
        self.weights.add(row, weight.ordinal());
        self.is_doubted |= loss.scaled(MARGIN.count() as i64) > weight;
    }

    /// Notes a hash of the point, since later weights compare only after the same choices.
    pub fn choose(&mut self, row: usize, point: usize) {
        let hash = fastrand::Rng::with_seed(point as u64).u64(..);
        self.weights.add(row, Some(hash.into()));
    }

    pub fn emit(&mut self, loss: Wide) {
        let (most, count) = self.emitted;
        self.emitted = (if loss > most { loss } else { most }, count + 1.0);
    }
}

impl Proof {
    pub fn new(is_upper: bool) -> Self {
        Self {
            is_upper,
            is_doubted: false.into(),
            notes: Mutex::new(Notes {
                weights: Sums([0; SUMS]),
                output: Sums([0; SUMS]),
                emitted: (Wide::ZERO, 0.0),
                is_doubted: false,
            }),
            peaks: [const { AtomicU64::new(0) }; KNOWN_PEAKS],
        }
    }

    pub fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives up the bounds on the losses.
    pub fn doubt(&self) {
        self.is_doubted.store(true, Relaxed);
    }

    /// A bound on the entries of one of the caller's tables, which it will seldom `measure` twice.
    pub fn peak(&self, block: BlockId, measure: impl FnOnce() -> f64) -> f64 {
        let (known, name) = (&self.peaks[block as usize % KNOWN_PEAKS], !block);
        let mut word = known.load(Relaxed);
        if word >> 32 != u64::from(name) {
            word = u64::from(name) << 32 | measure().to_bits().div_ceil(1 << 32);
            known.store(word, Relaxed);
        }
        f64::from_bits(word << 32)
    }

    /// Notes the output of a finished run.
    pub fn close(&self, output: &[f64], are_logs: bool) {
        let mut notes = self.notes();
        let mut least = f64::INFINITY;
        for (place, &value) in output.iter().enumerate() {
            least = least.min(value);
            let key = match are_logs {
                true => value.is_finite().then(|| (value / f64::EPSILON) as i128),
                false => (value > 0.0).then(|| value.to_bits().into()),
            };
            notes.output.add(place, key);
        }
        let loss = notes.emitted.0 * Wide::from_f64(notes.emitted.1);
        let is_seen = loss > Wide::ZERO && (are_logs || loss.power >= UNSEEN_POWER);
        let least = if are_logs { least } else { least.ln() };
        notes.is_doubted |= is_seen && loss.ln_scaled(0) + MARGIN.get() * LN_2 > least;
    }

    /// Whether the bounds of a lower run prove its results.
    pub fn holds(&self) -> bool {
        !self.is_doubted.load(Relaxed) && !self.notes().is_doubted
    }

    pub fn agrees_with(&self, other: &Self) -> bool {
        let (own, other) = (self.notes(), other.notes());
        own.weights.agree_with(&other.weights) && own.output.agree_with(&other.output)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_larger_weight_does_not_make_up_for_a_smaller_result() {
        let run = |weight: f64| {
            let proof = Proof::new(false);
            proof.notes().weigh(0, Wide::from_f64(weight), Wide::ZERO);
            proof.close(&[0.25 / weight], false);
            proof
        };
        assert!(run(1.0).agrees_with(&run(1.0 + f64::EPSILON)));
        assert!(!run(1.0).agrees_with(&run(2.0)));
    }
}
