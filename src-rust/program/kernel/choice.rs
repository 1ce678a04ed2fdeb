//! Picks a step's kernel when it is compiled, by predicted time. A program's `seconds` is the sum
//! of these predictions.

use super::{
    Access, Kernel, cycles,
    strip::{Picks, Strip},
};
use crate::{base::Threshold, program::Axis};

/// A core at 2.5 GHz.
const SECONDS_PER_CYCLE: f64 = 4e-10;
/// Below this many multiply-adds, choosing vector code and setting it up cost more than they save.
const TINY_WORK: Threshold = Threshold::new(400.0, 1.0);
/// A step that takes fewer cycles than these is not worth a second look for strips, or further ones.
const GOOD_ENOUGH: [Threshold; 2] = [Threshold::new(4000.0, 1.0), Threshold::new(30_000.0, 1.0)];
/// Below this many multiply-adds, operands that could change places are tried one way only.
const BOTH_WAYS: Threshold = Threshold::new(50_000.0, 1.0);

#[derive(Clone, Copy)]
pub struct Choice {
    pub kernel: Kernel,
    /// Whether the operands change places. The axes' strides have done so already.
    pub swapped: bool,
    pub seconds: f64,
}

/// Chooses for the axes from `first` on, and rearranges them as the kernel needs.
pub fn choose(pool: &mut Vec<Axis>, first: usize) -> Choice {
    let (axes, mut work, mut sizes) = (&pool[first..], 1.0, [1.0; 3]);
    for axis in axes {
        work *= axis.len as f64;
        for (size, stride) in sizes.iter_mut().zip(axis.strides) {
            *size *= if stride == 0 { 1.0 } else { axis.len as f64 };
        }
    }
    let mut cycles = cycles::scalar(work, sizes[2]);
    let (mut kernel, mut swapped) = (Kernel::Scalar, false);
    if work >= TINY_WORK.get() {
        if let Some((strip, picks)) = best_strip(axes, work, sizes, &mut cycles) {
            let (arranged, access) = (strip.arranged(axes, &picks, sizes), strip.access);
            (kernel, swapped) = (
                Kernel::Tiles {
                    axes: picks.len() as u8,
                    access,
                },
                strip.swapped,
            );
            pool.truncate(first);
            pool.extend_from_slice(&arranged);
        }
        cycles += cycles::traffic(sizes);
    }
    let seconds = cycles * SECONDS_PER_CYCLE;
    Choice {
        kernel,
        swapped,
        seconds,
    }
}

/// The best that takes less than `least` cycles, which it lowers.
fn best_strip(
    axes: &[Axis],
    work: f64,
    sizes: [f64; 3],
    least: &mut f64,
) -> Option<(Strip, Picks)> {
    let (empty, mut best) = (Strip::empty(axes), None);
    let large = usize::from(sizes[1] > sizes[0]);
    let [first, second] = if sizes[2] > sizes[large] {
        [2, large]
    } else {
        [large, 2]
    };
    // Along each block, largest first. Then along what each operand shares only with the result.
    let ways = [
        (first, None),
        (second, None),
        (1 - large, Some(large)),
        (2, Some(1 - large)),
        (1 - large, None),
    ];
    for (tried, (side, lacking)) in ways.into_iter().enumerate() {
        let usable = |axis: &Axis| {
            lacking.is_none_or(|other| axis.strides[other] == 0 && axis.strides[2] != 0)
        };
        empty.grow(axes, side, usable, |strip, picks| {
            let swapped = match strip.access {
                [_, Access::Constant, _] => false,
                [Access::Constant, _, _] => true,
                _ => large == 1,
            };
            let is_open = !strip.access[..2].contains(&Access::Constant) && work >= BOTH_WAYS.get();
            for swapped in [swapped, !swapped]
                .into_iter()
                .take(1 + usize::from(is_open))
            {
                let strip = strip.ordered(swapped);
                let cycles = cycles::vector(&strip);
                if cycles < *least {
                    (*least, best) = (cycles, Some((strip, picks.clone())));
                }
            }
        });
        if *least < GOOD_ENOUGH[tried.min(1)].get() {
            break;
        }
    }
    best
}
