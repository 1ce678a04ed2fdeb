//! Weights that are held as their natural logs.

/// The log of the sum of two weights, either of which may be zero.
#[inline]
pub fn log_sum(a: f64, b: f64) -> f64 {
    match (a.min(b), a.max(b)) {
        (f64::NEG_INFINITY, more) => more,
        (less, more) => more + (less - more).exp().ln_1p(),
    }
}
