//! The arithmetic of the vector kernel, on tiles of results that stay in registers.
//!
//! A tile is some vectors wide and some strips of the fan high. Each vector of the left operand is
//! loaded once for the whole height.

use super::{
    Offsets,
    semiring::Semiring,
    simd::Simd,
    walk::plus,
    weights::{Term, Weights},
};
use crate::program::kernel::Form;

/// What one turn of the outer loops computes. Along a strip, each block is contiguous or, as the
/// [`Form`] says, constant. Every offset that the lists and the strip form is in bounds.
pub struct Patch<'a> {
    pub left: *const f64,
    pub right: *const f64,
    pub result: *mut f64,
    pub terms: &'a [Offsets],
    pub fan: &'a [Offsets],
    pub strips: &'a [Offsets],
    pub len: usize,
    /// They stand for the right operand and the terms, in [`Form::Listed`].
    pub weights: &'a Weights,
    pub factor: f64,
    pub accumulate: bool,
}

const LISTED: u8 = Form::Listed as u8;
const WEIGHTED: u8 = Form::Weighted as u8;
const PAIRED: u8 = Form::Paired as u8;
const DOT: u8 = Form::Dot as u8;

/// The height of the next tile, when so many strips of the fan are left.
#[inline(always)]
pub fn height(left: usize, most: usize) -> usize {
    match left {
        _ if most == 1 => 1,
        5 | 6 => 3,
        8.. => most,
        _ => left.min(4),
    }
}

impl Patch<'_> {
    /// # Safety
    /// The patch must be as described, for this form, and the processor must have `V`.
    #[inline(always)]
    pub unsafe fn compute<S: Semiring, V: Simd>(&self, form: Form) {
        // SAFETY: the caller's promise.
        unsafe {
            match form {
                Form::Listed => V::enabled(
                    #[inline(always)]
                    || self.across::<S, V, LISTED>(),
                ),
                Form::Weighted => V::enabled(
                    #[inline(always)]
                    || self.across::<S, V, WEIGHTED>(),
                ),
                Form::Paired => V::enabled(
                    #[inline(always)]
                    || self.across::<S, V, PAIRED>(),
                ),
                Form::Dot => V::enabled(
                    #[inline(always)]
                    || self.across::<S, V, DOT>(),
                ),
            }
        }
    }

    /// A tile's vectors lie along one strip while that lasts, and then at one place in several.
    #[inline(always)]
    unsafe fn across<S: Semiring, V: Simd, const FORM: u8>(&self) {
        let mut strips = self.strips;
        // SAFETY: the caller's promise.
        unsafe {
            let done = match V::WIDEST_TILE {
                _ if FORM == DOT => 0,
                4 => self.along::<S, V, FORM, 4>(),
                _ => self.along::<S, V, FORM, 2>(),
            };
            if done == self.len {
                return;
            }
            if V::WIDEST_TILE == 4 {
                strips = self.ends::<S, V, FORM, 4>(strips, done);
            }
            strips = self.ends::<S, V, FORM, 2>(strips, done);
            self.ends::<S, V, FORM, 1>(strips, done);
        }
    }

    /// Returns how much of each strip it has done.
    #[inline(always)]
    unsafe fn along<S: Semiring, V: Simd, const FORM: u8, const WIDE: usize>(&self) -> usize {
        let tiles = self.len / (WIDE * V::WIDTH);
        for &strip in if tiles > 0 { self.strips } else { &[] } {
            for tile in 0..tiles {
                let place = |at: usize| onward::<FORM>(strip, (tile * WIDE + at) * V::WIDTH);
                // SAFETY: the vectors lie within the strip.
                unsafe {
                    self.down::<S, V, FORM, WIDE>(std::array::from_fn(place), V::mask(V::WIDTH))
                };
            }
        }
        tiles * WIDE * V::WIDTH
    }

    /// Does strips from entry `done` on, and returns those too few for a tile.
    #[inline(always)]
    unsafe fn ends<'s, S: Semiring, V: Simd, const FORM: u8, const WIDE: usize>(
        &self,
        strips: &'s [Offsets],
        done: usize,
    ) -> &'s [Offsets] {
        let (groups, others) = strips.as_chunks::<WIDE>();
        for group in groups {
            // A dot product's tile runs along the strips by itself, and its mask is for their ends.
            let mut start = if FORM == DOT {
                (self.len - 1) / V::WIDTH * V::WIDTH
            } else {
                done
            };
            while start < self.len {
                let places = std::array::from_fn(|at| onward::<FORM>(group[at], start));
                // SAFETY: the mask ends where the strips do.
                unsafe {
                    let mask = V::mask(V::WIDTH.min(self.len - start));
                    self.down::<S, V, FORM, WIDE>(places, mask);
                }
                start += V::WIDTH;
            }
        }
        others
    }

    /// The vectors at `places`, in every strip of the fan.
    #[inline(always)]
    unsafe fn down<S: Semiring, V: Simd, const FORM: u8, const WIDE: usize>(
        &self,
        places: [Offsets; WIDE],
        mask: V::Mask,
    ) {
        // With one vector, four sums are too few to hide the time of an addition.
        let is_tall = WIDE == 1 && FORM != LISTED && V::WIDTH > 2;
        let most = match FORM {
            LISTED => self.weights.height,
            _ => 4 << usize::from(is_tall),
        };
        let mut first = 0;
        while first < self.fan.len() {
            let high = height(self.fan.len() - first, most);
            // SAFETY: the fan has so many strips left.
            unsafe {
                match high {
                    8 if is_tall => self.tile::<S, V, FORM, WIDE, 8>(places, mask, first),
                    4 => self.tile::<S, V, FORM, WIDE, 4>(places, mask, first),
                    3 => self.tile::<S, V, FORM, WIDE, 3>(places, mask, first),
                    2 => self.tile::<S, V, FORM, WIDE, 2>(places, mask, first),
                    _ => self.tile::<S, V, FORM, WIDE, 1>(places, mask, first),
                }
            }
            first += high;
        }
    }

    #[inline(always)]
    #[allow(clippy::needless_range_loop)] // Counted loops are the ones that surely unroll.
    unsafe fn tile<S: Semiring, V: Simd, const FORM: u8, const WIDE: usize, const HIGH: usize>(
        &self,
        places: [Offsets; WIDE],
        mask: V::Mask,
        first: usize,
    ) {
        // SAFETY: these are the patch's own offsets.
        unsafe {
            let fan = &*self.fan.as_ptr().add(first).cast::<[Offsets; HIGH]>();
            let mut totals = [[V::splat(S::ZERO); WIDE]; HIGH];
            if FORM == LISTED {
                for Term(offset, weights) in self.weights.of::<HIGH>(first) {
                    for x in 0..WIDE {
                        let left = V::load(self.left.add(places[x][0]).add(*offset), mask);
                        for y in 0..HIGH {
                            totals[y][x] =
                                S::add_products(totals[y][x], left, V::splat(weights[y]));
                        }
                    }
                }
            } else if FORM == DOT {
                let whole = (self.len - 1) / V::WIDTH;
                for &term in self.terms {
                    let mut at = term;
                    for _ in 0..whole {
                        self.add::<S, V, PAIRED, _, _>(
                            &mut totals,
                            &places,
                            fan,
                            at,
                            V::mask(V::WIDTH),
                        );
                        at = onward::<PAIRED>(at, V::WIDTH);
                    }
                    self.add::<S, V, DOT, _, _>(&mut totals, &places, fan, at, mask);
                }
            } else {
                for &term in self.terms {
                    self.add::<S, V, FORM, _, _>(&mut totals, &places, fan, term, mask);
                }
            }
            let factor = self.factor;
            let starts: [*mut f64; HIGH] = std::array::from_fn(|y| self.result.add(fan[y][2]));
            if FORM == DOT {
                for y in 0..HIGH {
                    for x in 0..WIDE {
                        let entry = starts[y].add(places[x][2]);
                        let total = S::times(folded::<S, V>(totals[y][x]).first(), factor);
                        *entry = if self.accumulate {
                            S::plus(*entry, total)
                        } else {
                            total
                        };
                    }
                }
                return;
            }
            for y in 0..HIGH {
                for x in 0..WIDE {
                    totals[y][x] = S::products(totals[y][x], V::splat(factor));
                }
            }
            if self.accumulate {
                for y in 0..HIGH {
                    for x in 0..WIDE {
                        let held = V::load(starts[y].add(places[x][2]), mask);
                        totals[y][x] = S::sums(totals[y][x], held);
                    }
                }
            }
            // A load that soon follows a masked store waits for it, so whole vectors go plainly.
            if V::is_whole(mask) {
                store(&totals, &starts, &places, V::mask(V::WIDTH));
            } else {
                store(&totals, &starts, &places, mask);
            }
        }
    }

    /// Adds one term to a tile.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    unsafe fn add<S: Semiring, V: Simd, const FORM: u8, const WIDE: usize, const HIGH: usize>(
        &self,
        totals: &mut [[V; WIDE]; HIGH],
        places: &[Offsets; WIDE],
        fan: &[Offsets; HIGH],
        term: Offsets,
        mask: V::Mask,
    ) {
        // SAFETY: these are the patch's own offsets.
        unsafe {
            for x in 0..WIDE {
                let mut left = V::load(self.left.add(places[x][0]).add(term[0]), mask);
                if FORM == DOT && S::ZERO != 0.0 {
                    left = left.or(V::splat(S::ZERO), mask);
                }
                for y in 0..HIGH {
                    let right = self.right.add(fan[y][1]).add(places[x][1] + term[1]);
                    let right = match FORM {
                        WEIGHTED => V::splat(*right),
                        _ => V::load(right, mask),
                    };
                    totals[y][x] = S::add_products(totals[y][x], left, right);
                }
            }
        }
    }
}

#[inline(always)]
#[allow(clippy::needless_range_loop)]
unsafe fn store<V: Simd, const WIDE: usize, const HIGH: usize>(
    totals: &[[V; WIDE]; HIGH],
    starts: &[*mut f64; HIGH],
    places: &[Offsets; WIDE],
    mask: V::Mask,
) {
    for y in 0..HIGH {
        for x in 0..WIDE {
            // SAFETY: these are the patch's own offsets.
            unsafe { totals[y][x].store(starts[y].add(places[x][2]), mask) };
        }
    }
}

/// The offsets so many entries along a strip.
#[inline(always)]
fn onward<const FORM: u8>(start: Offsets, entries: usize) -> Offsets {
    match FORM {
        DOT => start,
        PAIRED => plus(start, [entries; 3]),
        _ => plus(start, [entries, 0, entries]),
    }
}

/// With the sum of all its entries in each.
#[inline(always)]
unsafe fn folded<S: Semiring, V: Simd>(mut vector: V) -> V {
    for distance in [4, 2, 1] {
        if distance < V::WIDTH {
            // SAFETY: the caller's promise.
            vector = unsafe { S::sums(vector, vector.crossed(distance)) };
        }
    }
    vector
}
