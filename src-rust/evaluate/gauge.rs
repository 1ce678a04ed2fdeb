//! What a guarded run knows of a block, packed into the word that is its scale in other runs.

use super::{
    flags,
    number::{Number, Wide},
    scale::EMPTY,
};

/// A bound is stored as the leading bits of a float64, rounded up. The scale takes the other 28.
const BOUND_BITS: u32 = 18;
const DROPPED_BITS: u32 = 63 - BOUND_BITS;
const BOUND_MASK: u64 = (1 << BOUND_BITS) - 1;
const LARGEST_SCALE: u64 = (1 << (63 - 2 * BOUND_BITS)) - 1;

/// The entries times `2^scale` are at most `peak`, and lie at most `loss` below their true values.
#[derive(Clone, Copy)]
pub struct Gauge {
    pub scale: i64,
    pub peak: Wide,
    pub loss: Wide,
}

impl Gauge {
    /// Of entries that have lost nothing, and have no scale.
    pub fn exact(peak: f64) -> Self {
        Self {
            scale: 0,
            peak: Wide::from_f64(peak),
            loss: Wide::ZERO,
        }
    }

    /// Of a block of zeros, which are proved only if the loss is zero too.
    pub fn zeros(loss: Wide) -> Self {
        let scale = if loss == Wide::ZERO { 0 } else { loss.power };
        let peak = Wide::ZERO;
        Self { scale, peak, loss }
    }

    /// The power of two of the largest stored entry, if any is above zero.
    pub fn level(self) -> Option<i64> {
        (self.peak > Wide::ZERO).then(|| self.peak.power - self.scale)
    }

    /// Of a sum of so many products, before any of them underflows.
    pub fn times(self, other: Self, terms: Wide) -> Self {
        let loss = self.loss * (other.peak + other.loss) + self.peak * other.loss;
        Self {
            scale: self.scale + other.scale,
            peak: self.peak * other.peak * terms,
            loss: loss * terms,
        }
    }

    /// Proved zeros are [`EMPTY`], as in any run.
    pub fn pack(self) -> i64 {
        if self.peak == Wide::ZERO && self.loss == Wide::ZERO {
            return EMPTY;
        }
        let [peak, loss] = [self.peak, self.loss].map(|bound| stored(bound, self.scale));
        word(self.scale, peak, loss)
    }

    pub fn unpack(word: i64) -> Self {
        let (scale, peak, loss) = fields(word);
        let [peak, loss] = [peak, loss].map(|bits| restored(bits, scale));
        Self { scale, peak, loss }
    }
}

/// What stands in for a gauge while a loop's cases arrive. Their order does not change it.
#[derive(Clone, Copy)]
pub struct Tally {
    pub scale: i64,
    /// The largest loss, and how many have added up in one entry.
    loss: Wide,
    count: u64,
}

impl Tally {
    pub fn new(scale: i64) -> Self {
        let (loss, count) = (Wide::ZERO, 0);
        Self { scale, loss, count }
    }

    /// A loss that does not `add` is in entries of its own, or under a maximum.
    pub fn with_loss(self, loss: Wide, adds: bool) -> Self {
        Self {
            loss: if loss > self.loss { loss } else { self.loss },
            count: (self.count + u64::from(adds)).min(BOUND_MASK),
            ..self
        }
    }

    pub fn loss(self) -> Wide {
        let count = match self.count {
            BOUND_MASK => u64::MAX,
            count => count + 1,
        };
        self.loss * Wide::from_f64(count as f64)
    }

    pub fn pack(self) -> i64 {
        word(self.scale, self.count, stored(self.loss, self.scale))
    }

    /// `None` until the first case has set a scale.
    pub fn unpack(word: i64) -> Option<Self> {
        let (scale, count, loss) = fields(word);
        let loss = restored(loss, scale);
        (word != EMPTY).then_some(Self { scale, loss, count })
    }
}

/// Whether a loss is too large for the word of a block with this scale, which then understates it.
pub fn is_unbounded(loss: Wide, scale: i64) -> bool {
    stored(loss, scale) >= f64::INFINITY.to_bits() >> DROPPED_BITS
}

fn stored(bound: Wide, scale: i64) -> u64 {
    if bound == Wide::ZERO {
        return 0;
    }
    let value = match bound.power - scale {
        ..-1022 => f64::MIN_POSITIVE,
        1024.. => f64::INFINITY,
        _ => bound.scaled(-scale).to_f64(),
    };
    value.to_bits().div_ceil(1 << DROPPED_BITS)
}

fn restored(bits: u64, scale: i64) -> Wide {
    Wide::from_f64(f64::from_bits(bits << DROPPED_BITS)).scaled(scale)
}

fn word(scale: i64, first: u64, second: u64) -> i64 {
    if scale.unsigned_abs() > LARGEST_SCALE {
        flags::raise();
    }
    scale << (2 * BOUND_BITS) | (first << BOUND_BITS | second) as i64
}

fn fields(word: i64) -> (i64, u64, u64) {
    let field = |shift: u32| (word >> shift) as u64 & BOUND_MASK;
    (word >> (2 * BOUND_BITS), field(BOUND_BITS), field(0))
}
