//! Vectors of float64 in each instruction set.

/// Runs `body` compiled for the best instruction set of this processor, which needs it inlined. The
/// bound matters: a closure that is not declared `FnOnce` is called through a shim that is not.
#[inline(always)]
pub fn vectorised(body: impl FnOnce()) {
    pulp::Arch::new().dispatch(body);
}

/// Every method needs the processor to have the set. Those with an address touch only the entries
/// of their mask, which must be in bounds.
pub trait Simd: Copy {
    const WIDTH: usize;
    /// The registers hold four times so many sums, and their operands.
    const WIDEST_TILE: usize;
    type Mask: Copy;

    /// Runs `body` compiled for this set, which needs it inlined.
    unsafe fn enabled<T>(body: impl FnOnce() -> T) -> T;
    /// The first `len` entries, from one to all.
    unsafe fn mask(len: usize) -> Self::Mask;
    unsafe fn is_whole(mask: Self::Mask) -> bool;
    unsafe fn splat(value: f64) -> Self;
    /// With zeros outside the mask.
    unsafe fn load(from: *const f64, mask: Self::Mask) -> Self;
    unsafe fn store(self, to: *mut f64, mask: Self::Mask);
    /// With the entries of `other` outside the mask.
    unsafe fn or(self, other: Self, mask: Self::Mask) -> Self;
    unsafe fn add(self, other: Self) -> Self;
    unsafe fn mul(self, other: Self) -> Self;
    unsafe fn mul_add(self, other: Self, total: Self) -> Self;
    unsafe fn max(self, other: Self) -> Self;
    unsafe fn min(self, other: Self) -> Self;
    /// Each entry changes places with the one `distance` away, a power of two below the width.
    unsafe fn crossed(self, distance: usize) -> Self;
    unsafe fn first(self) -> f64;
}

/// It always has 32 registers and a fused multiply-add.
const IS_ARM: bool = cfg!(target_arch = "aarch64");

/// Two entries, which the compiler can keep in a register of any processor.
#[derive(Clone, Copy)]
pub struct Portable([f64; 2]);

impl Portable {
    #[inline(always)]
    fn zip(self, other: Self, with: impl Fn(f64, f64) -> f64) -> Self {
        Self([with(self.0[0], other.0[0]), with(self.0[1], other.0[1])])
    }
}

/// The methods of a [`Simd`], each as one expression that relies on the caller's promise.
macro_rules! inlined {
    ($(fn $name:ident($($parameter:tt)*) $(-> $result:ty)? { $body:expr })*) => {$(
        #[inline(always)]
        #[allow(unused_unsafe)]
        unsafe fn $name($($parameter)*) $(-> $result)? {
            // SAFETY: the caller's promise.
            unsafe { $body }
        }
    )*};
}

impl Simd for Portable {
    const WIDTH: usize = 2;
    const WIDEST_TILE: usize = if IS_ARM { 4 } else { 2 };
    /// Whether it has both entries.
    type Mask = bool;

    #[inline(never)]
    unsafe fn enabled<T>(body: impl FnOnce() -> T) -> T {
        body()
    }

    inlined! {
        fn mask(len: usize) -> bool { len == 2 }
        fn is_whole(both: bool) -> bool { both }
        fn splat(value: f64) -> Self { Self([value; 2]) }
        fn load(from: *const f64, both: bool) -> Self {
            Self(if both { *from.cast() } else { [*from, 0.0] })
        }
        fn store(self, to: *mut f64, both: bool) {
            if both { *to.cast() = self.0 } else { *to = self.0[0] }
        }
        fn or(self, other: Self, both: bool) -> Self {
            if both { self } else { Self([self.0[0], other.0[1]]) }
        }
        fn add(self, other: Self) -> Self { self.zip(other, |a, b| a + b) }
        fn mul(self, other: Self) -> Self { self.zip(other, |a, b| a * b) }
        fn mul_add(self, other: Self, total: Self) -> Self {
            match IS_ARM {
                true => Self([0, 1].map(|at| self.0[at].mul_add(other.0[at], total.0[at]))),
                false => self.mul(other).add(total),
            }
        }
        fn max(self, other: Self) -> Self { self.zip(other, |a, b| if a > b { a } else { b }) }
        fn min(self, other: Self) -> Self { self.zip(other, |a, b| if a < b { a } else { b }) }
        fn crossed(self, _distance: usize) -> Self { Self([self.0[1], self.0[0]]) }
        fn first(self) -> f64 { self.0[0] }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::Simd;

    impl Simd for __m512d {
        const WIDTH: usize = 8;
        const WIDEST_TILE: usize = 4;
        type Mask = __mmask8;

        #[target_feature(enable = "avx512f,avx512dq,avx512vl")]
        #[inline(never)]
        unsafe fn enabled<T>(body: impl FnOnce() -> T) -> T {
            body()
        }

        inlined! {
            fn mask(len: usize) -> __mmask8 { ((1u32 << len) - 1) as __mmask8 }
            fn is_whole(mask: __mmask8) -> bool { mask == u8::MAX }
            fn splat(value: f64) -> Self { _mm512_set1_pd(value) }
            fn load(from: *const f64, mask: __mmask8) -> Self { _mm512_maskz_loadu_pd(mask, from) }
            fn store(self, to: *mut f64, mask: __mmask8) { _mm512_mask_storeu_pd(to, mask, self) }
            fn or(self, other: Self, mask: __mmask8) -> Self { _mm512_mask_blend_pd(mask, other, self) }
            fn add(self, other: Self) -> Self { _mm512_add_pd(self, other) }
            fn mul(self, other: Self) -> Self { _mm512_mul_pd(self, other) }
            fn mul_add(self, other: Self, total: Self) -> Self { _mm512_fmadd_pd(self, other, total) }
            fn max(self, other: Self) -> Self { _mm512_max_pd(self, other) }
            fn min(self, other: Self) -> Self { _mm512_min_pd(self, other) }
            fn crossed(self, distance: usize) -> Self {
                match distance {
                    1 => _mm512_permute_pd::<0x55>(self),
                    2 => _mm512_permutex_pd::<0x4e>(self),
                    _ => _mm512_shuffle_f64x2::<0x4e>(self, self),
                }
            }
            fn first(self) -> f64 { _mm512_cvtsd_f64(self) }
        }
    }

    impl Simd for __m256d {
        const WIDTH: usize = 4;
        const WIDEST_TILE: usize = 2;
        /// With its length, since some processors take long over a masked store.
        type Mask = (__m256i, usize);

        #[target_feature(enable = "avx2,fma")]
        #[inline(never)]
        unsafe fn enabled<T>(body: impl FnOnce() -> T) -> T {
            body()
        }

        inlined! {
            fn mask(len: usize) -> Self::Mask {
                (_mm256_cmpgt_epi64(_mm256_set1_epi64x(len as i64), _mm256_set_epi64x(3, 2, 1, 0)), len)
            }
            fn is_whole(mask: Self::Mask) -> bool { mask.1 == 4 }
            fn splat(value: f64) -> Self { _mm256_set1_pd(value) }
            fn load(from: *const f64, mask: Self::Mask) -> Self { _mm256_maskload_pd(from, mask.0) }
            fn store(self, to: *mut f64, mask: Self::Mask) {
                match mask.1 {
                    4 => _mm256_storeu_pd(to, self),
                    1 => *to = self.first(),
                    len => {
                        _mm_storeu_pd(to, _mm256_castpd256_pd128(self));
                        if len == 3 {
                            *to.add(2) = self.crossed(2).first();
                        }
                    }
                }
            }
            fn or(self, other: Self, mask: Self::Mask) -> Self {
                _mm256_blendv_pd(other, self, _mm256_castsi256_pd(mask.0))
            }
            fn add(self, other: Self) -> Self { _mm256_add_pd(self, other) }
            fn mul(self, other: Self) -> Self { _mm256_mul_pd(self, other) }
            fn mul_add(self, other: Self, total: Self) -> Self { _mm256_fmadd_pd(self, other, total) }
            fn max(self, other: Self) -> Self { _mm256_max_pd(self, other) }
            fn min(self, other: Self) -> Self { _mm256_min_pd(self, other) }
            fn crossed(self, distance: usize) -> Self {
                match distance {
                    1 => _mm256_permute_pd::<0b0101>(self),
                    _ => _mm256_permute2f128_pd::<1>(self, self),
                }
            }
            fn first(self) -> f64 { _mm256_cvtsd_f64(self) }
        }
    }
}
