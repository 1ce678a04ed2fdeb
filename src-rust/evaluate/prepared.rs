//! Steps whose kernels are chosen once, for callers that run the same few a million times.

use std::ptr::{null, null_mut};

use super::kernel::{Call, Listed, join_adjacent};
use crate::program::{
    Axis, Op,
    kernel::{AxisList, Kernel, choose, parts, points},
};

/// A variable's number of states, and its strides in the two operands.
pub type Along = (usize, [usize; 2]);

/// `result = Σ left × right`, or the maximum.
pub struct Prepared {
    axes: Vec<Axis>,
    kernel: Kernel,
    /// Unless the step is large enough for threads to share.
    pub(super) listed: Option<Listed>,
    op: Op,
    pub(super) is_swapped: bool,
    /// The entries that it reaches in the operands and in the result.
    pub(super) spans: [usize; 3],
    pub(super) work: usize,
    pub seconds: f64,
}

impl Prepared {
    /// The result is a dense table over `kept`, with the last fastest. Each axis is in an operand.
    pub fn new(kept: &[Along], eliminated: &[Along], op: Op) -> Self {
        let axis = |&(len, [left, right]): &Along, result| {
            assert!(len > 0 && left + right > 0, "no operand has this axis");
            let strides = [left, right, result];
            Axis { len, strides }
        };
        let mut axes = AxisList::from_iter(eliminated.iter().map(|along| axis(along, 0)));
        let mut stride = 1;
        for along in kept.iter().rev() {
            axes.push(axis(along, stride));
            stride = along.0.checked_mul(stride).expect("a result fits memory");
        }
        axes.sort_by_key(|axis| axis.strides.map(|stride| stride.wrapping_sub(1)));
        join_adjacent(&mut axes);
        let reach = |side: usize| {
            let ends = (axes.iter()).map(|axis| axis.strides[side].saturating_mul(axis.len - 1));
            ends.fold(1, usize::saturating_add)
        };
        let (spans, work) = ([0, 1, 2].map(reach), points(&axes));
        let mut axes = axes.to_vec();
        let choice = choose(&mut axes, 0);
        let mut step = Self {
            axes,
            kernel: choice.kernel,
            listed: None,
            op,
            is_swapped: choice.swapped,
            spans,
            work,
            seconds: choice.seconds,
        };
        step.listed = (parts(work, 2) == 1).then(|| Listed::new(&step.call()));
        step
    }

    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.axes[..]) + self.listed.as_ref().map_or(0, Listed::bytes)
    }

    /// With no tables yet.
    #[inline]
    pub(super) fn call(&self) -> Call<'_> {
        Call {
            axes: &self.axes,
            kernel: self.kernel,
            left: null(),
            right: null(),
            result: null_mut(),
            plain: [false; 2],
            power: 0,
            op: self.op,
            accumulate: false,
            part: (0, 1),
        }
    }
}
