//! Keeps each block near 1 by a power-of-two scale, which loses no bit.

use super::{flags, number::Number, vectorised};

/// The scale of a block that holds only zeros, or that nothing has been added to yet.
pub const EMPTY: i64 = i64::MIN;

/// A block is left alone if its first entry above `2^LOW` is below `2^HIGH`. That reads a few
/// entries, where finding the largest would read all; the range flags catch what it misses.
const LOW: i64 = -32;
const HIGH: i64 = 256;
const TARGET: i64 = 128;
/// After the first few entries, so many are read at a time.
const SCANNED: usize = 64;

/// Sums of scales up to this cannot overflow. No model that fits in memory comes near it.
pub const LARGEST: u64 = 1 << 56;

/// Passes a scale on, or flags it as out of range.
#[inline]
pub fn bounded(scale: i64) -> i64 {
    if scale == EMPTY || scale.unsigned_abs() <= LARGEST {
        return scale;
    }
    flags::raise();
    0
}

/// Rescales a finished block if it has drifted, and returns its scale.
pub fn settle<N: Number>(entries: &mut [u64], scale: i64) -> i64 {
    // Without its sign, so that -0.0 counts as zero.
    let mask = if N::IS_WIDE { u64::MAX } else { u64::MAX >> 1 };
    let largest_of = |entries: &[u64]| entries.iter().fold(0, |most, bits| most.max(bits & mask));
    let (low, high) = (N::ONE.scaled(LOW).pack(), N::ONE.scaled(HIGH).pack());
    let (first, rest) = entries.split_at(entries.len().min(N::SAMPLED));
    let mut largest = largest_of(first);
    let is_in_range = |largest: u64| (low..high).contains(&largest);
    if !is_in_range(largest) && !rest.is_empty() {
        // Evidence leaves long runs of zeros.
        vectorised(
            #[inline(always)]
            || {
                for chunk in rest.chunks(SCANNED) {
                    largest = largest.max(largest_of(chunk));
                    if is_in_range(largest) {
                        break;
                    }
                }
            },
        );
    }
    if is_in_range(largest) {
        return scale;
    }
    if largest == 0 {
        return EMPTY;
    }
    let shift = TARGET - N::unpack(largest).widened().power;
    entries
        .iter_mut()
        .for_each(|bits| *bits = N::unpack(*bits).scaled(shift).pack());
    scale - shift
}
