//! How this machine's speed compares with the one that predictions assume.
//!
//! Plans are chosen by the assumed times, so that a seed fixes them on any machine. Only what the
//! user is told, and what a time limit refuses, follows the pace.

use std::{sync::OnceLock, time::Instant};

use super::{Call, SumProduct, vector};
use crate::program::{
    Axis, Op,
    kernel::{Access, Kernel},
};

/// A pace is no further from 1 than this factor, whatever disturbed its measuring.
pub const FARTHEST_PACE: f64 = 4.0;
/// A typical step: a packed operand, a few terms, and a short fan.
const AXES: [(usize, [usize; 3]); 4] = [
    (24, [6, 0, 1]),
    (6, [1, 1, 0]),
    (7, [0, 6, 24]),
    (12, [144, 42, 168]),
];
const ENTRIES: usize = 2048;
const STEPS: usize = 16;
/// What so many of them take on the assumed machine.
const ASSUMED_SECONDS: f64 = 3e-5;
/// The fastest try counts, as other work can only slow one down.
const TRIES: usize = 24;

/// What an assumed second takes here. The first call measures it, in under a millisecond.
pub fn pace() -> f64 {
    static PACE: OnceLock<f64> = OnceLock::new();
    *PACE.get_or_init(|| (measure() / ASSUMED_SECONDS).clamp(1.0 / FARTHEST_PACE, FARTHEST_PACE))
}

#[inline(never)]
fn measure() -> f64 {
    #[repr(align(64))]
    struct Table([f64; ENTRIES]);
    let (operand, mut result) = (Table([1.0; ENTRIES]), Table([0.0; ENTRIES]));
    let axes = AXES.map(|(len, strides)| Axis { len, strides });
    let access = [Access::Scattered, Access::Constant, Access::Contiguous];
    let call = Call {
        axes: &axes,
        kernel: Kernel::Tiles { axes: 1, access },
        left: operand.0.as_ptr().cast(),
        right: operand.0.as_ptr().cast(),
        result: result.0.as_mut_ptr().cast(),
        plain: [true; 2],
        power: 0,
        op: Op::Sum,
        accumulate: false,
        part: (0, 1),
    };
    let one_try = |_| {
        let start = Instant::now();
        for _ in 0..STEPS {
            // SAFETY: the axes reach at most 2016 entries of a table, and lie as `access` says.
            drop(unsafe { vector::run::<SumProduct>(&call, 1, access, &mut |_| Ok(())) });
        }
        start.elapsed().as_secs_f64()
    };
    (0..TRIES).map(one_try).fold(f64::INFINITY, f64::min)
}
