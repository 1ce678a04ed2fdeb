//! The vector kernel on whatever the verifier admits, which is more than is ever chosen.

use fastrand::Rng;

use super::{Call, MaxProduct, MinPlus, Semiring, SumProduct, offsets_at, vector};
use crate::program::{
    Axis, Op,
    kernel::{Access, Kernel, points},
};

/// Axes that any block may lack, and the blocks' lengths.
fn any_axes(rng: &mut Rng) -> (Vec<Axis>, [usize; 3]) {
    let (mut axes, mut lens) = (Vec::new(), [1; 3]);
    for _ in 0..rng.usize(..6) {
        let len = rng.choice([1, 2, 3, 5, 8, 13, 37, 70]).unwrap();
        if points(&axes) * len <= 30_000 {
            let strides = [0; 3];
            axes.push(Axis { len, strides });
        }
    }
    for (side, len) in lens.iter_mut().enumerate() {
        let mut order = Vec::from_iter(0..axes.len());
        if rng.bool() {
            rng.shuffle(&mut order);
        }
        for at in order.into_iter().filter(|_| rng.usize(..3) > 0) {
            axes[at].strides[side] = *len;
            *len *= axes[at].len;
        }
    }
    (axes, lens)
}

/// Small whole numbers keep every sum exact, in any order.
fn gives_the_plain_sum<S: Semiring>(rng: &mut Rng) {
    let (axes, lens) = any_axes(rng);
    let kinds = [Access::Contiguous, Access::Constant, Access::Scattered];
    let (kernel, count, access) = loop {
        let (count, access) = (
            rng.usize(..=axes.len()),
            [0; 3].map(|_| kinds[rng.usize(..3)]),
        );
        let kernel = Kernel::Tiles {
            axes: count as u8,
            access,
        };
        if kernel.suits(&axes) {
            break (kernel, count, access);
        }
    };
    let (zeros, accumulate) = (rng.choice([0.0, 0.5, 0.95]).unwrap(), rng.bool());
    let mut entry = |_| match rng.f64() < zeros {
        true => S::ZERO,
        false => rng.u8(1..100).into(),
    };
    let [left, right, mut result] = lens.map(|len| Vec::from_iter((0..len).map(&mut entry)));
    let mut expected = result.clone();
    if !accumulate {
        expected.fill(S::ZERO);
    }
    for point in 0..points(&axes) {
        let at = offsets_at(&axes, point);
        expected[at[2]] = S::plus(expected[at[2]], S::times(left[at[0]], right[at[1]]));
    }
    let parts = rng.usize(1..=3);
    for part in 0..parts {
        let call = Call {
            axes: &axes,
            kernel,
            left: left.as_ptr().cast(),
            right: right.as_ptr().cast(),
            result: result.as_mut_ptr().cast(),
            plain: [true; 2],
            power: 0,
            op: Op::Sum,
            accumulate,
            part: (part, parts),
        };
        // SAFETY: the axes span exactly the three tables, and the kernel suits them.
        assert!(unsafe { vector::run::<S>(&call, count, access, &mut |_| Ok(())) }.is_ok());
    }
    assert!(
        result == expected,
        "{kernel:?} on {axes:?}, in {parts} parts"
    );
}

#[test]
fn any_kernel_that_suits_its_axes_gives_the_plain_sum() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..3000 {
        gives_the_plain_sum::<SumProduct>(rng);
        gives_the_plain_sum::<MaxProduct>(rng);
        gives_the_plain_sum::<MinPlus>(rng);
    }
}
