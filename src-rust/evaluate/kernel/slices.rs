//! One step on slices, for callers that have no program.

use super::{Call, Semiring, vector};
use crate::{
    base::{Threshold, Var},
    program::{
        Axis, Op,
        kernel::{AxisList, Kernel, choose, points},
    },
};

/// Below this many operations, choosing a kernel costs more than it saves.
const WORTH_CHOOSING: Threshold = Threshold::new(2000.0, 1.0);

/// A scope in any order, and its table. The last variable varies fastest.
pub type View<'a> = (&'a [Var], &'a [f64]);

/// `result = Σ left × right`, over the variables that its `scope` lacks.
///
/// Panics if a table's length is not that of its scope.
pub fn contract_slices<S: Semiring>(
    cards: &[u32],
    [left, right]: [View; 2],
    scope: &[Var],
    result: &mut [f64],
) {
    let lens = [left.1.len(), right.1.len(), result.len()];
    let mut axes = axes_of(cards, [left.0, right.0, scope], lens);
    let mut operands = [left.1, right.1];
    // The kernels take no axis that both operands lack.
    let is_covered = axes.iter().all(|axis| axis.strides[..2] != [0, 0]);
    if is_covered && points(&axes) >= WORTH_CHOOSING.count() {
        let mut arranged = axes.to_vec();
        let choice = choose(&mut arranged, 0);
        if let Kernel::Tiles { axes, access } = choice.kernel {
            operands.rotate_left(choice.swapped.into());
            let call = Call {
                axes: &arranged,
                kernel: choice.kernel,
                left: operands[0].as_ptr().cast(),
                right: operands[1].as_ptr().cast(),
                result: result.as_mut_ptr().cast(),
                plain: [true; 2],
                power: 0,
                op: Op::Sum,
                accumulate: false,
                part: (0, 1),
            };
            // SAFETY: `axes_of` has checked that the axes span exactly the three slices, of which
            // the result is borrowed alone, and the kernel was chosen for those axes.
            drop(unsafe { vector::run::<S>(&call, axes.into(), access, &mut |_| Ok(())) });
            return;
        }
    }
    result.fill(S::ZERO);
    axes.resize(
        axes.len().max(2),
        Axis {
            len: 1,
            strides: [0; 3],
        },
    );
    let (inner, next, outer) = (axes[0], axes[1], &axes[2..]);
    for point in 0..points(outer) {
        let mut start = super::offsets_at(outer, point);
        for _ in 0..next.len {
            let mut at = start;
            for _ in 0..inner.len {
                let product = S::times(operands[0][at[0]], operands[1][at[1]]);
                result[at[2]] = S::plus(result[at[2]], product);
                at = super::plus(at, inner.strides);
            }
            start = super::plus(start, next.strides);
        }
    }
}

/// Variables that are adjacent wherever they occur make one axis.
fn axes_of(cards: &[u32], scopes: [&[Var]; 3], lens: [usize; 3]) -> AxisList {
    let mut vars = smallvec::SmallVec::<[Var; 32]>::new();
    let mut axes = AxisList::new();
    for side in 0..3 {
        let mut stride = 1usize;
        for &v in scopes[side].iter().rev() {
            let len = cards[v as usize] as usize;
            let at = vars.iter().position(|&seen| seen == v).unwrap_or_else(|| {
                vars.push(v);
                axes.push(Axis {
                    len,
                    strides: [0; 3],
                });
                axes.len() - 1
            });
            assert!(axes[at].strides[side] == 0, "a scope repeats a variable");
            axes[at].strides[side] = stride;
            stride = stride.saturating_mul(len);
        }
        assert!(
            stride == lens[side] && stride > 0,
            "a table does not suit its scope"
        );
    }
    join_adjacent(&mut axes);
    axes
}

/// Drops the axes of one point, and joins each to the one before it if it follows that everywhere.
pub fn join_adjacent(axes: &mut AxisList) {
    axes.retain(|axis| axis.len > 1);
    axes.dedup_by(|outer, inner| {
        let follows = outer.strides == inner.strides.map(|stride| stride * inner.len);
        if follows {
            inner.len *= outer.len;
        }
        follows
    });
}
