//! The weights of a patch, listed side by side and without their zeros, for tiles to use many times.

use super::{Offsets, semiring::Semiring, tiles::height, walk::Buffer};
use crate::program::kernel::LONGEST_FAN;

/// With fewer weights above zero than one in so many, tiles one strip high skip the most.
const SPARSE: usize = 8;

/// A term's offset in the left operand, and its weight in each strip of a tile.
#[repr(C)]
pub struct Term<const HIGH: usize>(pub usize, pub [f64; HIGH]);

pub struct Weights {
    /// Room for two entries for each weight.
    panel: *mut f64,
    /// Of the highest tiles.
    pub height: usize,
    /// At the first strip of each tile: where its terms start in the panel, and how many they are.
    tiles: Buffer<(u32, u32), LONGEST_FAN>,
}

impl Weights {
    #[inline(always)]
    pub fn new(panel: *mut f64) -> Self {
        let (height, tiles) = (4, Buffer::new());
        Self {
            panel,
            height,
            tiles,
        }
    }

    /// # Safety
    /// The latest list must have a tile of this height from strip `first` on.
    #[inline(always)]
    pub unsafe fn of<const HIGH: usize>(&self, first: usize) -> &[Term<HIGH>] {
        // SAFETY: the caller's promise.
        unsafe {
            let (start, len) = self.tiles.0.get_unchecked(first).assume_init();
            std::slice::from_raw_parts(self.panel.add(start as usize).cast(), len as usize)
        }
    }

    /// `terms` has the offsets that the tiles use in the left operand.
    ///
    /// # Safety
    /// The offsets of `terms` and `fan` must be in bounds of `right`, and their weights fit the panel.
    #[inline(never)]
    pub unsafe fn list<S: Semiring>(
        &mut self,
        right: *const f64,
        terms: &[Offsets],
        fan: &[Offsets],
    ) {
        loop {
            let (mut first, mut start, mut found) = (0, 0, 0);
            while first < fan.len() {
                let (high, to) = (
                    height(fan.len() - first, self.height),
                    self.panel.wrapping_add(start),
                );
                let tile = (right, terms, &fan[first..]);
                // SAFETY: the caller's promise.
                let len = unsafe {
                    match high {
                        4 => list_tile::<S, 4>(tile, to.cast(), &mut found),
                        3 => list_tile::<S, 3>(tile, to.cast(), &mut found),
                        2 => list_tile::<S, 2>(tile, to.cast(), &mut found),
                        _ => list_tile::<S, 1>(tile, to.cast(), &mut found),
                    }
                };
                self.tiles.0[first].write((start as u32, len as u32));
                (first, start) = (first + high, start + len * (high + 1));
            }
            let best = if SPARSE * found < terms.len() * fan.len() {
                1
            } else {
                4
            };
            if std::mem::replace(&mut self.height, best) == best {
                return;
            }
        }
    }
}

/// Returns the number of terms, and adds that of the weights above zero to `found`.
#[inline(always)]
unsafe fn list_tile<S: Semiring, const HIGH: usize>(
    (right, terms, fan): (*const f64, &[Offsets], &[Offsets]),
    to: *mut Term<HIGH>,
    found: &mut usize,
) -> usize {
    let mut len = 0;
    // SAFETY: the caller's promise.
    unsafe {
        let starts: [*const f64; HIGH] = std::array::from_fn(|at| right.add(fan[at][1]));
        for term in terms {
            let weights = starts.map(|start| *start.add(term[1]));
            let count = weights.iter().filter(|&&weight| weight != S::ZERO).count();
            to.add(len).write(Term(term[0], weights));
            (len, *found) = (len + usize::from(count > 0), *found + count);
        }
    }
    len
}
