//! The number types. Each takes eight bytes an entry, so one program and one budget serve all.

use std::{
    f64::consts::LN_2,
    ops::{Add, Mul},
};

use super::flags;
use crate::program::Op;

const FRACTION_BITS: u32 = 52;
const FRACTION: u64 = (1 << FRACTION_BITS) - 1;
const BIAS: i64 = 1023;

/// A number that is not negative. Stored entries order as their bits do, and zero has no bit set.
pub trait Number:
    Copy + PartialOrd + Add<Output = Self> + Mul<Output = Self> + Send + Sync
{
    const IS_WIDE: bool;
    const IS_GUARDED: bool = false;
    const ZERO: Self;
    const ONE: Self;
    /// How many entries of a block are looked at together to see whether it needs a new scale.
    const SAMPLED: usize = 8;

    fn from_f64(value: f64) -> Self;
    /// Raises a flag if the value is too large; the float64 type also if it is too small.
    fn to_f64(self) -> f64;
    fn unpack(bits: u64) -> Self;
    fn pack(self) -> u64;
    /// Times `2^power`.
    fn scaled(self, power: i64) -> Self;
    fn reciprocal(self) -> Self;
    fn widened(self) -> Wide;

    /// The log of `self × 2^power`.
    fn ln_scaled(self, power: i64) -> f64 {
        let wide = self.widened();
        if wide.fraction == 0.0 {
            return f64::NEG_INFINITY;
        }
        wide.fraction.ln() + (wide.power + power) as f64 * LN_2
    }

    /// `plain` marks the caller's tables, which are float64 in any run.
    ///
    /// # Safety
    /// `entry` must be readable.
    #[inline(always)]
    unsafe fn load(entry: *const u64, plain: bool) -> Self {
        // SAFETY: the caller's promise.
        let bits = unsafe { *entry };
        if plain {
            Self::from_f64(f64::from_bits(bits))
        } else {
            Self::unpack(bits)
        }
    }

    #[inline(always)]
    fn combine(self, other: Self, op: Op) -> Self {
        match op {
            Op::Sum => self + other,
            Op::Max if self > other => self,
            Op::Max => other,
        }
    }
}

/// For a power between -1022 and 1023.
fn two_to(power: i64) -> f64 {
    f64::from_bits(((power + BIAS) as u64) << FRACTION_BITS)
}

impl Number for f64 {
    const IS_WIDE: bool = false;
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn to_f64(self) -> f64 {
        self
    }

    #[inline(always)]
    fn unpack(bits: u64) -> Self {
        Self::from_bits(bits)
    }

    #[inline(always)]
    fn pack(self) -> u64 {
        self.to_bits()
    }

    #[inline(always)]
    fn scaled(self, power: i64) -> Self {
        if power.abs() < BIAS {
            return self * two_to(power);
        }
        // Three factors take any number above zero out of range, so clamping hides nothing.
        let power = power.clamp(-3000, 3000);
        self * two_to(power / 3) * two_to(power / 3) * two_to(power - 2 * (power / 3))
    }

    fn reciprocal(self) -> Self {
        1.0 / self
    }

    fn widened(self) -> Wide {
        Wide::from_f64(self)
    }
}

/// `fraction × 2^power`, with the fraction in [1, 2). It is stored with a 21-bit power and a
/// 43-bit fraction, so each stored entry is good to 6e-14.
///
/// One that `TAPERS` has no floor. Below 2^-524288 it is stored as a logarithm would be, which gives
/// up a bit of the fraction whenever the power doubles. The odds in a long sequence need that.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Wide<const TAPERS: bool = false, const GUARDED: bool = false> {
    pub power: i64,
    fraction: f64,
}

/// Wide in arithmetic, but stored as float64, so that most steps can use the vector kernels.
pub type Guarded = Wide<false, true>;

const STORED_BITS: u32 = 43;
const STORED_BIAS: i64 = 1 << 20;
/// Tapering starts below this power, whose stored form is `TAPER_BITS`.
const TAPER_POWER: i64 = -STORED_BIAS / 2;
const TAPER_BITS: u64 = ((TAPER_POWER + STORED_BIAS) as u64) << STORED_BITS;
/// A tapered entry and the float64 of its depth, `1 - power - fraction`, have bits that add up to this.
const TAPER_SUM: u64 = TAPER_BITS + (-TAPER_POWER as f64).to_bits();

impl<const TAPERS: bool, const GUARDED: bool> Wide<TAPERS, GUARDED> {
    /// For a normal `value`.
    #[inline(always)]
    fn normalised(value: f64, power: i64) -> Self {
        let bits = value.to_bits();
        let fraction = f64::from_bits(bits & FRACTION | 1f64.to_bits());
        Self {
            power: power + (bits >> FRACTION_BITS) as i64 - BIAS,
            fraction,
        }
    }

    /// Grows by one for each unit in the last place. Zero has none.
    pub fn ordinal(self) -> Option<i128> {
        let fraction = i128::from(self.fraction.to_bits() & FRACTION);
        (self.fraction != 0.0).then(|| (i128::from(self.power) << FRACTION_BITS) + fraction)
    }
}

impl<const TAPERS: bool, const GUARDED: bool> Mul for Wide<TAPERS, GUARDED> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let product = self.fraction * other.fraction;
        if product == 0.0 {
            Self::ZERO
        } else {
            Self::normalised(product, self.power + other.power)
        }
    }
}

impl<const TAPERS: bool, const GUARDED: bool> Add for Wide<TAPERS, GUARDED> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let (high, low) = if self.power >= other.power {
            (self, other)
        } else {
            (other, self)
        };
        if low.fraction == 0.0 || high.power - low.power > 64 {
            return high;
        }
        Self::normalised(
            high.fraction + low.fraction * two_to(low.power - high.power),
            high.power,
        )
    }
}

impl<const TAPERS: bool, const GUARDED: bool> Number for Wide<TAPERS, GUARDED> {
    const IS_WIDE: bool = true;
    const IS_GUARDED: bool = GUARDED;
    const ZERO: Self = Self {
        power: i64::MIN / 4,
        fraction: 0.0,
    };
    const ONE: Self = Self {
        power: 0,
        fraction: 1.0,
    };
    // All of them, since any may go on growing for a million steps.
    const SAMPLED: usize = if TAPERS { usize::MAX } else { 8 };

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        if value == 0.0 {
            Self::ZERO
        } else if value < f64::MIN_POSITIVE {
            Self::normalised(value * two_to(64), -64)
        } else {
            Self::normalised(value, 0)
        }
    }

    fn to_f64(self) -> f64 {
        if self.power > BIAS {
            flags::raise();
            f64::MAX
        } else if self.power > -BIAS {
            self.fraction * two_to(self.power)
        } else {
            // Shifted by hand, since arithmetic would flag the rounding.
            let significand = self.fraction.to_bits() & FRACTION | 1 << FRACTION_BITS;
            f64::from_bits(significand >> (1 - BIAS - self.power).min(63))
        }
    }

    #[inline(always)]
    fn unpack(bits: u64) -> Self {
        if GUARDED {
            return Self::from_f64(f64::from_bits(bits));
        }
        if bits == 0 {
            return Self::ZERO;
        }
        if TAPERS && bits < TAPER_BITS {
            let depth = f64::from_bits(TAPER_SUM - bits);
            return Self {
                power: -depth.ceil() as i64,
                fraction: 1.0 + (depth.ceil() - depth),
            };
        }
        let fraction = bits << (FRACTION_BITS - STORED_BITS) & FRACTION | 1f64.to_bits();
        Self {
            power: (bits >> STORED_BITS) as i64 - STORED_BIAS,
            fraction: f64::from_bits(fraction),
        }
    }

    #[inline(always)]
    fn pack(self) -> u64 {
        if self.fraction == 0.0 {
            return 0;
        }
        if GUARDED {
            return self.fraction.scaled(self.power).to_bits();
        }
        if TAPERS && self.power < TAPER_POWER {
            return TAPER_SUM - (-self.power as f64 - (self.fraction - 1.0)).to_bits();
        }
        if self.power.abs() >= STORED_BIAS - 1 {
            flags::raise();
            return 0;
        }
        // A fraction that rounds up to 2 carries into the power.
        let halves = (self.fraction.to_bits() & FRACTION) >> (FRACTION_BITS - STORED_BITS - 1);
        (((self.power + STORED_BIAS) as u64) << STORED_BITS) + halves.div_ceil(2)
    }

    #[inline(always)]
    fn scaled(mut self, power: i64) -> Self {
        if self.fraction != 0.0 {
            self.power += power;
        }
        self
    }

    fn reciprocal(self) -> Self {
        Self::normalised(1.0 / self.fraction, -self.power)
    }

    fn widened(self) -> Wide {
        let Self { power, fraction } = self;
        Wide { power, fraction }
    }
}
