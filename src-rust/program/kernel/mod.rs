//! The kernels that can run a step, and what each requires of the step's axes.
//!
//! A strip is the run of entries along which the vector kernel works.

mod choice;
mod chooser;
mod cycles;
mod shape;
mod strip;
#[cfg(test)]
mod tests;

pub use choice::{Choice, choose};
pub use chooser::Chooser;
pub use shape::{Form, LONGEST_FAN, MOST_STRIPS, MOST_TERMS, PANELS, Shape, Sizes, padded};
use smallvec::SmallVec;

use super::Axis;
use crate::base::Threshold;

/// The fewest multiply-adds that are worth waking a thread for.
const PART_WORK: Threshold = Threshold::new(131_072.0, 16.0);
/// The most entries in a strip that goes through a panel.
pub const LONGEST_PACKED_STRIP: usize = 128;

pub type AxisList = SmallVec<[Axis; 16]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    /// One entry at a time, on any axes.
    Scalar,
    /// Vectors run along a strip, which the step's first `axes` axes make up.
    Tiles { axes: u8, access: [Access; 3] },
}

/// How the left operand, the right operand or the result lies along a strip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Contiguous,
    /// One entry for the whole strip: a weight, or for the result a dot product.
    Constant,
    /// Copied through a panel.
    Scattered,
}

impl Access {
    fn along(strip: &[Axis], side: usize) -> Self {
        let mut stride = 1;
        let follows = |axis: &Axis| {
            let next = stride * axis.len;
            axis.strides[side] == std::mem::replace(&mut stride, next)
        };
        if strip.iter().all(|axis| axis.strides[side] == 0) {
            Self::Constant
        } else if strip.iter().all(follows) {
            Self::Contiguous
        } else {
            Self::Scattered
        }
    }
}

impl Kernel {
    /// Whether the kernel forms exactly the offsets of `axes`, and stays within its panels.
    pub fn suits(self, axes: &[Axis]) -> bool {
        match self {
            Self::Scalar => true,
            Self::Tiles {
                axes: count,
                access,
            } => axes.get(..count.into()).is_some_and(|strip| {
                let is_packed = |side: usize| access[side] == Access::Scattered;
                (0..3).all(|side| is_packed(side) || access[side] == Access::along(strip, side))
                    && (0..2).all(|side| !needs_packing(access, side))
                    && (points(strip) <= LONGEST_PACKED_STRIP || !(0..3).any(is_packed))
            }),
        }
    }
}

/// Only the right operand can be read as a constant, and not in a dot product.
fn needs_packing(access: [Access; 3], side: usize) -> bool {
    access[side] == Access::Constant && (side == 0 || access[2] == Access::Constant)
}

/// How many entries at the start of a strip lie evenly apart in a block, and how far.
#[inline]
pub fn run_along(strip: &[Axis], side: usize) -> (usize, usize) {
    let (mut len, stride) = (1, strip.first().map_or(0, |axis| axis.strides[side]));
    for axis in strip {
        if axis.strides[side] != stride * len {
            break;
        }
        len *= axis.len;
    }
    (len, stride)
}

/// The number of ways to pick a place on each axis, or `usize::MAX` if there are more.
#[inline]
pub fn points(axes: &[Axis]) -> usize {
    axes.iter()
        .fold(1, |all, axis| axis.len.saturating_mul(all))
}

/// How many threads share a step of `work` multiply-adds.
#[inline]
pub fn parts(work: usize, threads: usize) -> usize {
    (work / PART_WORK.count()).min(threads).max(1)
}
