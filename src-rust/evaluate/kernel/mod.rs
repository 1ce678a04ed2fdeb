//! Kernels for one step: `result = factor × Σ left × right` over strided axes.
//!
//! They allocate nothing. Vector code is compiled for each instruction set and chosen at run time.

mod listed;
mod pace;
mod panels;
mod scalar;
mod semiring;
mod simd;
mod slices;
#[cfg(test)]
mod tests;
mod tiles;
mod vector;
mod walk;
mod weights;

pub use listed::Listed;
pub use pace::{FARTHEST_PACE, pace};
use semiring::MaxProduct;
pub use semiring::{MinPlus, Semiring, SumProduct};
pub use simd::vectorised;
pub use slices::{View, contract_slices, join_adjacent};
pub use walk::{Offsets, offsets_at, plus};

use super::{Outcome, number::Number};
use crate::program::{Axis, Op, kernel::Kernel};

/// One step, on real addresses.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub axes: &'a [Axis],
    /// It suits the axes.
    pub kernel: Kernel,
    /// Every offset that the axes form is in bounds, and both operands are initialised. The
    /// result overlaps neither, and its own axes never reach one entry twice.
    pub left: *const u64,
    pub right: *const u64,
    pub result: *mut u64,
    /// Which operands are float64 whatever the run's number type.
    pub plain: [bool; 2],
    /// The factor is 2 to this power.
    pub power: i64,
    pub op: Op,
    pub accumulate: bool,
    /// This thread's share of the result: its number, and how many there are.
    pub part: (usize, usize),
}

// SAFETY: threads that share a call only read its operands, and write different parts of the result.
unsafe impl Sync for Call<'_> {}

/// Told of the multiply-adds done, now and then. An error stops the step.
type Tick<'a> = &'a mut dyn FnMut(usize) -> Outcome;

/// Runs a step, or this thread's part of it.
///
/// # Safety
/// The call's addresses must be as [`Call`] describes.
pub(super) unsafe fn contract<N: Number>(call: &Call, tick: Tick) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe {
        match (call.kernel, call.op) {
            (Kernel::Tiles { axes, access }, Op::Sum) if !N::IS_WIDE => {
                vector::run::<SumProduct>(call, axes.into(), access, tick)
            }
            (Kernel::Tiles { axes, access }, Op::Max) if !N::IS_WIDE => {
                vector::run::<MaxProduct>(call, axes.into(), access, tick)
            }
            (_, Op::Sum) => scalar::run::<N, false>(call, tick),
            (_, Op::Max) => scalar::run::<N, true>(call, tick),
        }
    }
}

#[inline(always)]
fn combine<N: Number, const MAX: bool>(a: N, b: N) -> N {
    a.combine(b, if MAX { Op::Max } else { Op::Sum })
}
