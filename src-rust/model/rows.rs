//! Makes the rows of a CPT sum to 1.

use std::sync::Arc;

use super::{Factor, MAX_STATES, NoisyMax, Values};

/// How far from 1 a row may sum and still be renormalised. The excess admits 0.33 three times.
const ROW_TOLERANCE: f64 = 0.01 + 1e-12;

pub(super) fn first_invalid(values: &[f64]) -> Option<usize> {
    values.iter().position(|v| !(0.0..=f64::MAX).contains(v))
}

/// Whether a row's sum is 1 up to rounding. Such a row is left alone, so saving and loading a
/// model changes no bit of it.
pub(super) fn sums_to_one(row: &[f64]) -> bool {
    (row.iter().sum::<f64>() - 1.0).abs() <= (row.len() + 1) as f64 * f64::EPSILON
}

/// Fails with the number and the sum of the first row that is too far from 1.
pub(super) fn normalise(table: &mut [f64], width: usize) -> Result<(), (usize, f64)> {
    for (number, row) in table.chunks_exact_mut(width).enumerate() {
        if !sums_to_one(row) {
            let sum: f64 = row.iter().sum();
            if (sum - 1.0).abs() > ROW_TOLERANCE {
                return Err((number, sum));
            }
            row.iter_mut().for_each(|entry| *entry /= sum);
        }
    }
    Ok(())
}

/// Divides a row of weights by its sum. A row that cannot be is left for the checks to refuse.
fn normalise_weights(row: &mut [f64]) {
    if first_invalid(row).is_some() || sums_to_one(row) {
        return;
    }
    // A power of two keeps the sum finite and changes no ratio.
    const SHRINK: f64 = 0.5 / MAX_STATES as f64;
    let overflows = row.iter().sum::<f64>().is_infinite();
    let scale = if overflows { SHRINK } else { 1.0 };
    let sum: f64 = row.iter().map(|weight| weight * scale).sum();
    let share = |weight: f64| weight * scale / sum;
    let underflows = |&weight: &f64| weight > 0.0 && share(weight) == 0.0;
    if sum > 0.0 && !row.iter().any(underflows) {
        row.iter_mut().for_each(|weight| *weight = share(*weight));
    }
}

impl Factor {
    /// Takes the rows over the last variable as weights, and makes them distributions.
    pub(crate) fn normalise(&mut self, cards: &[u32]) {
        let width = self.width(cards);
        let rows = |table: &mut [f64]| table.chunks_exact_mut(width).for_each(normalise_weights);
        match &mut self.values {
            Values::Dense(table) => rows(Arc::make_mut(table)),
            Values::NoisyMax(noisy) => {
                let NoisyMax { causes, leak, .. } = Arc::make_mut(noisy);
                causes.iter_mut().for_each(|cause| rows(cause));
                rows(leak);
            }
            Values::Gate(_) | Values::Sum | Values::Clause(_) => {}
        }
    }
}
