//! Splits a step's axes into short lists of offsets, and the loops that remain outside them.

use std::mem::MaybeUninit;

use smallvec::SmallVec;

use super::{Call, Outcome, Tick};
use crate::{
    base::Threshold,
    program::{Axis, kernel::Form},
};

/// The most points that a kernel lists in one grid. The axes that are left become outer loops.
pub const LONGEST_GRID: Threshold = Threshold::new(1e9, 1.0);

/// In the left operand, the right operand and the result.
pub type Offsets = [usize; 3];

#[inline(always)]
pub fn plus(a: Offsets, b: Offsets) -> Offsets {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
}

/// The offsets of point number `index`, with the first axis fastest.
#[inline]
pub fn offsets_at(axes: &[Axis], mut index: usize) -> Offsets {
    let mut offsets = [0; 3];
    for axis in axes {
        if index == 0 {
            break;
        }
        let place = index % axis.len;
        offsets = plus(offsets, axis.strides.map(|stride| stride * place));
        index /= axis.len;
    }
    offsets
}

/// Room on the stack, which is not initialised.
#[repr(align(64))]
pub struct Buffer<T, const LEN: usize>(pub [MaybeUninit<T>; LEN]);

impl<T, const LEN: usize> Buffer<T, LEN> {
    #[inline(always)]
    pub fn new() -> Self {
        Self([const { MaybeUninit::uninit() }; LEN])
    }

    /// Each call ends the life of the pointer that the last one gave.
    #[inline(always)]
    pub fn start(&mut self) -> *mut T {
        self.0.as_mut_ptr().cast()
    }
}

/// The places of a kernel's grids in [`Grids::lists`].
pub const TERMS: usize = 0;
pub const FAN: usize = 1;
pub const RESULTS: usize = 2;

/// An axis, or what is left of one, outside the grids.
#[derive(Clone, Copy)]
pub struct Outer {
    pub axis: Axis,
    /// If a grid has the axis's inner part: which, and its length at this part's last point.
    last: Option<(u8, u32)>,
}

impl From<Axis> for Outer {
    fn from(axis: Axis) -> Self {
        Self { axis, last: None }
    }
}

pub type OuterList = SmallVec<[Outer; 12]>;

/// Room for the offsets of up to `MOST` points.
pub type Grid<const MOST: usize> = Buffer<Offsets, MOST>;

impl<const MOST: usize> Grid<MOST> {
    /// Lists the points of as many `axes` as fit in `most`, and adds the others to `rest`. The last
    /// may be cut, and then a start of the list serves for its last piece.
    #[inline(always)]
    pub fn fill(
        &mut self,
        place: usize,
        axes: impl IntoIterator<Item = Axis>,
        most: usize,
        rest: &mut OuterList,
    ) -> &[Offsets] {
        let (mut most, mut len) = (most.clamp(1, MOST), 1);
        self.0[0].write([0; 3]);
        let start = self.start();
        for axis in axes {
            let mut taken = axis.len;
            if taken.saturating_mul(len) > most {
                taken = cut(axis, place, len, most, rest);
                most = 0;
            }
            let (mut step, mut at) = ([0; 3], len);
            for _ in 1..taken {
                step = plus(step, axis.strides);
                for earlier in 0..len {
                    // SAFETY: the first `len` entries are written, and `len * taken` fit.
                    unsafe { start.add(at).write(plus(*start.add(earlier), step)) };
                    at += 1;
                }
            }
            len = at;
        }
        // SAFETY: the first `len` entries are written.
        unsafe { std::slice::from_raw_parts(start, len) }
    }
}

/// Gives the points of `axis` that a grid of `len` takes, and leaves its pieces to an outer loop.
fn cut(axis: Axis, place: usize, len: usize, most: usize, rest: &mut OuterList) -> usize {
    if 2 * len > most {
        rest.push(axis.into());
        return 1;
    }
    let pieces = axis.len.div_ceil(most / len);
    let taken = axis.len.div_ceil(pieces);
    let last = len * (axis.len - (pieces - 1) * taken);
    rest.push(Outer {
        axis: Axis {
            len: pieces,
            strides: axis.strides.map(|stride| stride * taken),
        },
        last: Some((place as u8, last as u32)),
    });
    taken
}

/// The offsets that a kernel lists before any arithmetic, and the loops that are left around them.
#[derive(Clone, Copy, Default)]
pub struct Grids<'a> {
    /// What is added up; results that share their left operand; and where each such fan starts.
    pub lists: [&'a [Offsets]; 3],
    /// For the vector kernel: the same, with packed blocks at their places in the panels.
    pub staged: [&'a [Offsets]; 3],
    /// For the vector kernel, if a block is packed: the points of a strip.
    pub columns: &'a [Offsets],
    pub form: Form,
    /// Innermost first. The summed ones come before the kept ones.
    pub outer: &'a [Outer],
}

/// The most result points that the grids should take, so that each thread still gets several.
#[inline]
pub fn share(call: &Call, axes: &[Axis]) -> usize {
    if call.part.1 == 1 {
        return LONGEST_GRID.count();
    }
    (kept(axes).map(|axis| axis.len).product::<usize>() / (4 * call.part.1)).max(1)
}

#[inline]
pub fn kept(axes: &[Axis]) -> impl Iterator<Item = Axis> {
    axes.iter().copied().filter(|axis| axis.strides[2] != 0)
}

#[inline]
pub fn summed(axes: &[Axis]) -> impl Iterator<Item = Axis> {
    axes.iter().copied().filter(|axis| axis.strides[2] == 0)
}

/// One point of the outer loops.
#[derive(Clone, Copy)]
pub struct Turn {
    pub at: Offsets,
    /// How much of each grid it takes.
    pub lens: [usize; 3],
    /// Whether it is the first, or the last, to add to its results.
    pub is_first: bool,
    pub is_last: bool,
}

/// Calls `body` with each point of the outer loops in this thread's part. A point of the grids stands
/// for `each` multiply-adds.
#[inline(always)]
pub(super) fn outer_loops(
    call: &Call,
    grids: &Grids,
    each: usize,
    tick: Tick,
    mut body: impl FnMut(Turn),
) -> Outcome {
    let (outer, whole, (part, parts)) = (grids.outer, grids.lists.map(<[_]>::len), call.part);
    let (mut terms, mut results) = (1, 1);
    for Outer { axis, .. } in outer {
        *(if axis.strides[2] == 0 {
            &mut terms
        } else {
            &mut results
        }) *= axis.len;
    }
    let (mut at, mut places) = ([0; 3], SmallVec::<[usize; 12]>::from_elem(0, outer.len()));
    if parts > 1 {
        let first = results * part / parts;
        results = results * (part + 1) / parts - first;
        let mut index = first * terms;
        for (Outer { axis, .. }, place) in outer.iter().zip(&mut places) {
            (*place, index) = (index % axis.len, index / axis.len);
            at = plus(at, axis.strides.map(|stride| stride * *place));
        }
    }
    let places = &mut places[..];
    for _ in 0..results {
        for term in 0..terms {
            let mut lens = whole;
            for (outer, place) in outer.iter().zip(&*places) {
                if let Some((grid, len)) = outer.last.filter(|_| place + 1 == outer.axis.len) {
                    lens[usize::from(grid)] = len as usize;
                }
            }
            let (is_first, is_last) = (term == 0, term + 1 == terms);
            body(Turn {
                at,
                lens,
                is_first,
                is_last,
            });
            tick(each * lens[0] * lens[1] * lens[2])?;
            for (Outer { axis, .. }, place) in outer.iter().zip(&mut *places) {
                if *place + 1 < axis.len {
                    (*place, at) = (*place + 1, plus(at, axis.strides));
                    break;
                }
                at = std::array::from_fn(|side| at[side] - *place * axis.strides[side]);
                *place = 0;
            }
        }
    }
    Ok(())
}
