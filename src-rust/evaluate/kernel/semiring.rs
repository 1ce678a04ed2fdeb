//! The pairs of operations that the vector kernel can run on float64.

use super::{Number, combine, simd::Simd};

/// The methods on vectors need the processor to have their instruction set.
pub trait Semiring {
    /// Changes no sum, and absorbs every product.
    const ZERO: f64;

    fn plus(a: f64, b: f64) -> f64;

    #[inline(always)]
    fn times(a: f64, b: f64) -> f64 {
        a * b
    }

    /// What stands for a weight of 2 to this power.
    #[inline(always)]
    fn factor(power: i64) -> f64 {
        1f64.scaled(power)
    }

    unsafe fn sums<V: Simd>(a: V, b: V) -> V;

    #[inline(always)]
    unsafe fn products<V: Simd>(a: V, b: V) -> V {
        // SAFETY: the caller's promise.
        unsafe { a.mul(b) }
    }

    #[inline(always)]
    unsafe fn add_products<V: Simd>(total: V, a: V, b: V) -> V {
        // SAFETY: the caller's promise.
        unsafe { Self::sums(total, Self::products(a, b)) }
    }
}

pub struct SumProduct;
pub struct MaxProduct;
/// On costs, which are minus the logs of weights.
pub struct MinPlus;

impl Semiring for SumProduct {
    const ZERO: f64 = 0.0;

    #[inline(always)]
    fn plus(a: f64, b: f64) -> f64 {
        combine::<f64, false>(a, b)
    }

    #[inline(always)]
    unsafe fn sums<V: Simd>(a: V, b: V) -> V {
        // SAFETY: the caller's promise.
        unsafe { a.add(b) }
    }

    #[inline(always)]
    unsafe fn add_products<V: Simd>(total: V, a: V, b: V) -> V {
        // SAFETY: the caller's promise.
        unsafe { a.mul_add(b, total) }
    }
}

impl Semiring for MaxProduct {
    const ZERO: f64 = 0.0;

    #[inline(always)]
    fn plus(a: f64, b: f64) -> f64 {
        combine::<f64, true>(a, b)
    }

    #[inline(always)]
    unsafe fn sums<V: Simd>(a: V, b: V) -> V {
        // SAFETY: the caller's promise.
        unsafe { a.max(b) }
    }
}

impl Semiring for MinPlus {
    const ZERO: f64 = f64::INFINITY;

    #[inline(always)]
    fn plus(a: f64, b: f64) -> f64 {
        if a < b { a } else { b }
    }

    #[inline(always)]
    fn times(a: f64, b: f64) -> f64 {
        a + b
    }

    #[inline(always)]
    fn factor(power: i64) -> f64 {
        -power as f64 * std::f64::consts::LN_2
    }

    #[inline(always)]
    unsafe fn sums<V: Simd>(a: V, b: V) -> V {
        // SAFETY: the caller's promise.
        unsafe { a.min(b) }
    }

    #[inline(always)]
    unsafe fn products<V: Simd>(a: V, b: V) -> V {
        // SAFETY: the caller's promise.
        unsafe { a.add(b) }
    }
}
