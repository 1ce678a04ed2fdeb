//! The strips that a step could use, and the order of axes that each needs.

use smallvec::SmallVec;

use super::{Access, AxisList, LONGEST_PACKED_STRIP, Sizes, needs_packing};
use crate::{base::Threshold, program::Axis};

/// A strip takes no further axis once it is this long.
const GOOD_STRIP: Threshold = Threshold::new(48.0, 2.0);
/// An axis is cut to keep a strip this short, which leaves loops for threads to share.
const LONGEST_STRIP: usize = 1024;
/// The lengths at which a packed strip cuts an axis.
const PACKED_CUTS: [usize; 3] = [8, 64, LONGEST_PACKED_STRIP];

/// A strip as the kernel sees it.
#[derive(Clone, Copy)]
pub struct Strip {
    pub len: usize,
    pub access: [Access; 3],
    /// As [`super::run_along`] gives them.
    pub runs: [(usize, usize); 3],
    /// Whether it has a summed axis.
    pub folds: bool,
    pub rest: Sizes,
    /// Whether the operands have changed places.
    pub swapped: bool,
}

/// The positions of a strip's axes, each with the length of the inner part that it takes.
pub type Picks = SmallVec<[(usize, usize); 8]>;

impl Strip {
    pub fn empty(axes: &[Axis]) -> Self {
        Self {
            len: 1,
            access: [Access::Constant; 3],
            runs: [(1, 0); 3],
            folds: false,
            rest: Sizes::of(axes),
            swapped: false,
        }
    }

    /// Visits longer and longer strips, of the `usable` axes that are innermost on `side`.
    #[inline(always)]
    pub fn grow(
        mut self,
        axes: &[Axis],
        side: usize,
        usable: impl Fn(&Axis) -> bool,
        mut visit: impl FnMut(&Self, &Picks),
    ) {
        let (mut picks, mut inside) = (Picks::new(), 0);
        while self.len < GOOD_STRIP.count() {
            let is_next = |axis: &Axis| axis.len > 1 && axis.strides[side] > inside && usable(axis);
            let next = (0..axes.len()).filter(|&at| is_next(&axes[at]));
            let Some(at) = next.min_by_key(|&at| axes[at].strides[side]) else {
                return;
            };
            let (axis, mut taken) = (axes[at], 1);
            let (mut longer, before) = (self.with(axis, axis.len), self);
            if longer.is_packed() {
                for most in PACKED_CUTS {
                    let part = divisor(axis.len, most / before.len);
                    if part > taken && (most < LONGEST_PACKED_STRIP || !taken.is_multiple_of(8)) {
                        (taken, longer) = (part, before.with(axis, part));
                        picks.push((at, taken));
                        visit(&longer, &picks);
                        picks.pop();
                    }
                }
                picks.push((at, taken));
            } else {
                taken = divisor(axis.len, LONGEST_STRIP / before.len);
                if 8 * taken * before.len <= LONGEST_STRIP {
                    taken = axis.len;
                }
                longer = before.with(axis, taken);
                picks.push((at, taken));
                visit(&longer, &picks);
            }
            if taken < axis.len {
                return;
            }
            (self, inside) = (longer, axis.strides[side]);
        }
    }

    /// With `taken` points of one more axis.
    #[inline(always)]
    fn with(mut self, axis: Axis, taken: usize) -> Self {
        let len = self.len.saturating_mul(taken);
        for side in 0..3 {
            let (run, stride) = &mut self.runs[side];
            if self.len == 1 {
                *stride = axis.strides[side];
            }
            if *run == self.len && axis.strides[side] == stride.saturating_mul(self.len) {
                *run = len;
            }
            self.access[side] = match *stride {
                0 if *run == len => Access::Constant,
                1 if *run == len => Access::Contiguous,
                _ => Access::Scattered,
            };
        }
        *self.rest.of_kind(&axis) /= taken;
        (self.len, self.folds) = (len, self.folds || axis.strides[2] == 0);
        self
    }

    #[inline(always)]
    fn is_packed(&self) -> bool {
        let constants = self.access.iter().filter(|&&a| a == Access::Constant);
        self.access.contains(&Access::Scattered) || constants.count() > 1
    }

    /// In a form that the kernel can run.
    #[inline(always)]
    pub fn ordered(mut self, swapped: bool) -> Self {
        if swapped {
            self.access.swap(0, 1);
            self.runs.swap(0, 1);
            std::mem::swap(&mut self.rest.fan, &mut self.rest.alone);
        }
        for side in 0..2 {
            if needs_packing(self.access, side) {
                self.access[side] = Access::Scattered;
            }
        }
        Self { swapped, ..self }
    }

    /// The strip's axes, then the others, with the innermost of any block first. The inner axis of a
    /// packed block leads, so that its cache lines are used up at once.
    pub fn arranged(&self, axes: &[Axis], picks: &Picks, mut sizes: [f64; 3]) -> AxisList {
        let (mut all, mut rest) = (AxisList::new(), AxisList::from_slice(axes));
        if self.swapped {
            sizes.swap(0, 1);
            rest.iter_mut().for_each(|axis| axis.strides.swap(0, 1));
        }
        for &(at, len) in picks {
            let axis = &mut rest[at];
            all.push(Axis { len, ..*axis });
            axis.len /= len;
            axis.strides = axis.strides.map(|stride| stride.saturating_mul(len));
        }
        let (mut keys, shares) = (SmallVec::<[u64; 16]>::new(), sizes.map(f64::recip));
        for axis in rest.into_iter().filter(|axis| axis.len > 1) {
            let depth = |side: usize| match axis.strides[side] {
                0 => u64::MAX,
                1 if self.access[side] == Access::Scattered => 0,
                stride => (stride as f64 * shares[side]).to_bits(),
            };
            let key = depth(0).min(depth(1)).min(depth(2));
            let place = keys.iter().filter(|&&other| other <= key).count();
            keys.push(key);
            all.insert(picks.len() + place, axis);
        }
        all
    }
}

/// The largest divisor of `len` up to `most`, or a power of two that comes near it.
fn divisor(len: usize, most: usize) -> usize {
    if len <= most {
        return len;
    }
    let by_twos = 1 << len.trailing_zeros().min(most.max(1).ilog2());
    if 2 * by_twos > most {
        return by_twos;
    }
    let mut parts = (2..=most.min(len / 2)).rev();
    parts.find(|&part| len.is_multiple_of(part)).unwrap_or(1)
}
