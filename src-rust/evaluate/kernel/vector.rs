//! The vector kernel: a step as sums of products of short strips.
//!
//! It works a patch at a time: some strips of the left operand, some terms, and a fan of results for
//! each. A block that is not contiguous along the strip goes through a panel. So every pattern of axes
//! runs the same few loops in [`super::tiles`].

use super::{
    Call, Offsets, Outcome, Tick,
    panels::{ADD, PACK, PUT, Strips},
    semiring::Semiring,
    simd::{Portable, Simd},
    tiles::Patch,
    walk::{
        Buffer, FAN, Grid, Grids, LONGEST_GRID, OuterList, RESULTS, TERMS, Turn, outer_loops, share,
    },
    weights::Weights,
};
#[cfg(target_arch = "x86_64")]
use crate::base::Threshold;
use crate::program::kernel::{
    Access, Form, LONGEST_FAN, LONGEST_PACKED_STRIP, MOST_STRIPS, MOST_TERMS, PANELS, Shape, Sizes,
    padded, points, run_along,
};

/// Entries of a vector. Tests lower it, to run the code for other processors.
#[cfg(target_arch = "x86_64")]
const WIDEST_VECTOR: Threshold = Threshold::new(8.0, 2.0);
/// Small steps take less of the stack, each page of which is touched when it is taken.
const SMALL_PANELS: usize = 1024;

/// # Safety
/// The call's addresses must be as [`Call`] describes, and `access` must be its kernel's.
pub(super) unsafe fn run<S: Semiring>(
    call: &Call,
    strip_axes: usize,
    access: [Access; 3],
    tick: Tick,
) -> Outcome {
    // SAFETY: the caller's promise, and the grids are the call's.
    let run = |grids: &Grids| unsafe { run_on::<S>(call, strip_axes, access, grids, tick) };
    with_grids(call, strip_axes, access, run)
}

#[inline(always)]
pub(super) fn with_grids<T>(
    call: &Call,
    strip_axes: usize,
    access: [Access; 3],
    then: impl FnOnce(&Grids) -> T,
) -> T {
    let (strip, others) = call.axes.split_at(strip_axes);
    let (len, is_packed) = (points(strip), access.map(|a| a == Access::Scattered));
    let shape = Shape::new(len, access, Sizes::of(others));
    let with = |wanted: fn(Offsets) -> bool| {
        let axes = others.iter().copied();
        axes.filter(move |axis| wanted(axis.strides))
    };
    let (mut columns, mut terms) = (
        Grid::<LONGEST_PACKED_STRIP>::new(),
        Grid::<MOST_TERMS>::new(),
    );
    let (mut fan, mut strips) = (Grid::<LONGEST_FAN>::new(), Grid::<MOST_STRIPS>::new());
    let (mut outer, mut outer_fan, share) =
        (OuterList::new(), OuterList::new(), share(call, others));
    let most = shape.terms.min(LONGEST_GRID.count());
    let terms = terms.fill(TERMS, with(|s| s[2] == 0), most, &mut outer);
    let most = shape.fan.min(share);
    let fan = fan.fill(FAN, with(|s| s[2] != 0 && s[0] == 0), most, &mut outer_fan);
    let most = shape.strips(terms.len(), fan.len()).min(share / fan.len());
    let shared = with(|s| !s.contains(&0));
    // The loops that a staged operand lacks go first, so that it is staged seldom.
    let strips = if shape.stages_right() {
        let alone = with(|s| s[2] != 0 && s[0] != 0 && s[1] == 0);
        let strips = strips.fill(RESULTS, alone, most, &mut outer);
        outer.extend_from_slice(&outer_fan);
        outer.extend(shared.map(Into::into));
        strips
    } else {
        outer.extend_from_slice(&outer_fan);
        strips.fill(RESULTS, with(|s| s[2] != 0 && s[0] != 0), most, &mut outer)
    };
    let lists = [terms, fan, strips];
    let mut grids = Grids {
        lists,
        staged: lists,
        columns: &[],
        outer: &outer,
        form: shape.form,
    };
    let mut staged = Grid::<{ MOST_TERMS + LONGEST_FAN + MOST_STRIPS }>::new();
    if is_packed.contains(&true) {
        grids.columns = columns.fill(0, strip.iter().copied(), len, &mut outer_fan);
        let (strides, mut next) = (panel_strides(len, &grids), staged.start());
        for grid in [TERMS, FAN, RESULTS] {
            for (index, at) in lists[grid].iter().enumerate() {
                let place = |side: usize| match is_packed[side] {
                    true => index * strides[grid][side],
                    false => at[side],
                };
                // SAFETY: there is room for the three grids at their longest.
                unsafe { next.add(index).write(std::array::from_fn(place)) };
            }
            // SAFETY: it has just been written.
            grids.staged[grid] = unsafe { std::slice::from_raw_parts(next, lists[grid].len()) };
            next = next.wrapping_add(lists[grid].len());
        }
    }
    then(&grids)
}

/// For each grid: its strides in the panels of the three blocks.
#[inline(always)]
fn panel_strides(len: usize, grids: &Grids) -> [Offsets; 3] {
    let (strip, [terms, fan, _]) = (padded(len), grids.lists.map(<[_]>::len));
    [
        [strip, strip, 0],
        [0, terms * strip, strip],
        [terms * strip, 0, fan * strip],
    ]
}

/// # Safety
/// As for [`run`], and the grids must be what [`with_grids`] gives for the call's axes and part.
pub(super) unsafe fn run_on<S: Semiring>(
    call: &Call,
    strip_axes: usize,
    access: [Access; 3],
    grids: &Grids,
    tick: Tick,
) -> Outcome {
    let len = points(&call.axes[..strip_axes]);
    let [terms, fan, strips] = grids.lists.map(<[_]>::len);
    let mut sizes = [terms * strips, terms * fan, fan * strips];
    for (size, access) in sizes.iter_mut().zip(access) {
        *size *= usize::from(access == Access::Scattered) * padded(len);
    }
    if grids.form == Form::Listed {
        sizes[1] = padded(2 * terms * fan);
    }
    let mut run = |start: *mut f64| {
        let panels = [0, sizes[0], sizes[0] + sizes[1]].map(|at| start.wrapping_add(at));
        let step = Step {
            call,
            strip_axes,
            len,
            access,
            grids,
            panels,
        };
        // SAFETY: the caller's promise, each panel has its size, and the processor has the vectors.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            match (pulp::Arch::new(), WIDEST_VECTOR.count()) {
                (pulp::Arch::V4(_), 8..) if len > 4 => {
                    return step.run::<S, std::arch::x86_64::__m512d>(tick);
                }
                (pulp::Arch::V4(_) | pulp::Arch::V3(_), 3..) => {
                    return step.run::<S, std::arch::x86_64::__m256d>(tick);
                }
                _ => {}
            }
            step.run::<S, Portable>(tick)
        }
    };
    match sizes.iter().sum() {
        size @ ..=SMALL_PANELS => on_stack::<SMALL_PANELS>(size, &mut run),
        size => on_stack::<PANELS>(size, &mut run),
    }
}

#[inline(never)]
fn on_stack<const LEN: usize>(len: usize, with: &mut dyn FnMut(*mut f64) -> Outcome) -> Outcome {
    assert!(len <= LEN, "a patch's shape keeps it within the panels");
    with(Buffer::<f64, LEN>::new().start())
}

struct Step<'a> {
    call: &'a Call<'a>,
    strip_axes: usize,
    len: usize,
    access: [Access; 3],
    grids: &'a Grids<'a>,
    panels: [*mut f64; 3],
}

impl Step<'_> {
    unsafe fn run<S: Semiring, V: Simd>(&self, tick: Tick) -> Outcome {
        let Self {
            call,
            grids,
            len,
            panels,
            ..
        } = *self;
        let is_packed = self.access.map(|access| access == Access::Scattered);
        let folds = call.axes[..self.strip_axes]
            .iter()
            .any(|axis| axis.strides[2] == 0);
        let (factor, mut weights) = (S::factor(call.power), Weights::new(panels[1]));
        // What the operands' panels hold: an offset, and the lengths of the side's two grids.
        let mut held = [[usize::MAX; 3]; 2];
        let body = |turn: Turn| {
            let Turn { at, lens, .. } = turn;
            let [terms, fan, strips] =
                [TERMS, FAN, RESULTS].map(|grid| &grids.staged[grid][..lens[grid]]);
            let blocks = [call.left, call.right, call.result];
            let blocks: [*mut f64; 3] =
                std::array::from_fn(|side| blocks[side].wrapping_add(at[side]) as _);
            let mut is_stale = |side: usize, other: usize| {
                let wanted = [at[side], lens[TERMS], lens[other]];
                std::mem::replace(&mut held[side], wanted) != wanted
            };
            // SAFETY: the grids and the outer loops together form the axes' own offsets.
            unsafe {
                for (side, other) in [(0, RESULTS), (1, FAN)] {
                    if is_packed[side] && is_stale(side, other) {
                        self.strips(side, blocks[side], [other, TERMS], lens)
                            .transfer::<S, V, PACK>();
                    }
                }
                if grids.form == Form::Listed && is_stale(1, FAN) {
                    weights.list::<S>(blocks[1], terms, fan);
                }
                let [left, right, result] = std::array::from_fn(|side| {
                    if is_packed[side] {
                        panels[side]
                    } else {
                        blocks[side]
                    }
                });
                let accumulate = !turn.is_first || call.accumulate && !is_packed[2];
                let weights = &weights;
                let patch = Patch {
                    left,
                    right,
                    result,
                    terms,
                    fan,
                    strips,
                    len,
                    weights,
                    factor,
                    accumulate,
                };
                patch.compute::<S, V>(grids.form);
                if is_packed[2] && turn.is_last {
                    let strips = self.strips(2, blocks[2], [RESULTS, FAN], lens);
                    if folds && !call.accumulate {
                        strips.clear::<S>();
                    }
                    match folds || call.accumulate {
                        true => strips.transfer::<S, V, ADD>(),
                        false => strips.transfer::<S, V, PUT>(),
                    }
                }
            }
        };
        outer_loops(call, grids, len, tick, body)
    }

    /// A block's strips in one patch.
    #[inline(always)]
    fn strips(
        &self,
        side: usize,
        block: *mut f64,
        grids: [usize; 2],
        lens: [usize; 3],
    ) -> Strips<'_> {
        let strides = panel_strides(self.len, self.grids);
        Strips {
            block,
            panel: self.panels[side],
            side,
            grids: grids.map(|grid| (&self.grids.lists[grid][..lens[grid]], strides[grid][side])),
            columns: self.grids.columns,
            run: run_along(&self.call.axes[..self.strip_axes], side),
        }
    }
}
