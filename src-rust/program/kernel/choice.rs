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
/// An axis this long makes a good strip at once, so the step may be this many times smaller.
const LONG_AXIS: (usize, usize) = (16, 4);
/// A step that takes fewer cycles than these is not worth a second look for strips, or further ones.
const GOOD_ENOUGH: [Threshold; 2] = [Threshold::new(4000.0, 1.0), Threshold::new(30_000.0, 1.0)];
/// Below this many multiply-adds, operands that could change places are tried one way only, and
/// shorter strips not at all.
const THOROUGH_FROM: Threshold = Threshold::new(50_000.0, 1.0);
const SHORTEST_STRIP: Threshold = Threshold::new(4.0, 2.0);

#[derive(Clone, Copy)]
pub struct Choice {
    pub kernel: Kernel,
    /// Whether the operands change places. The axes' strides have done so already.
    pub swapped: bool,
    pub seconds: f64,
}

impl Choice {
    #[inline]
    fn new(kernel: Kernel, swapped: bool, cycles: f64) -> Self {
        let seconds = cycles * SECONDS_PER_CYCLE;
        Self {
            kernel,
            swapped,
            seconds,
        }
    }
}

/// Chooses for the axes from `first` on, and rearranges them as the kernel needs.
#[inline]
pub fn choose(pool: &mut Vec<Axis>, first: usize) -> Choice {
    let (mut work, mut results, mut worth) = (1usize, 1usize, 1);
    for axis in &pool[first..] {
        work = work.saturating_mul(axis.len);
        results = results.saturating_mul(if axis.strides[2] == 0 { 1 } else { axis.len });
        worth = if axis.len >= LONG_AXIS.0 {
            LONG_AXIS.1
        } else {
            worth
        };
    }
    if work.saturating_mul(worth) >= TINY_WORK.count() {
        return choose_among_all(pool, first);
    }
    let cycles = cycles::scalar(f64::from(work as u32), f64::from(results as u32));
    Choice::new(Kernel::Scalar, false, cycles)
}

fn choose_among_all(pool: &mut Vec<Axis>, first: usize) -> Choice {
    let (axes, mut work, mut sizes) = (&pool[first..], 1.0, [1.0; 3]);
    for axis in axes {
        work *= axis.len as f64;
        for (size, stride) in sizes.iter_mut().zip(axis.strides) {
            *size *= if stride == 0 { 1.0 } else { axis.len as f64 };
        }
    }
    let (mut cycles, traffic) = (cycles::scalar(work, sizes[2]), cycles::traffic(sizes));
    let Some((strip, picks)) = best_strip(axes, work, sizes, &mut cycles) else {
        return Choice::new(Kernel::Scalar, false, cycles + traffic);
    };
    let arranged = strip.arranged(axes, &picks, sizes);
    pool.truncate(first);
    pool.extend_from_slice(&arranged);
    let (axes, access) = (picks.len() as u8, strip.access);
    Choice::new(
        Kernel::Tiles { axes, access },
        strip.swapped,
        cycles + traffic,
    )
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
            if strip.len < SHORTEST_STRIP.count() && work < THOROUGH_FROM.get() {
                return;
            }
            let swapped = match strip.access {
                [_, Access::Constant, _] => false,
                [Access::Constant, _, _] => true,
                _ => large == 1,
            };
            let is_open =
                !strip.access[..2].contains(&Access::Constant) && work >= THOROUGH_FROM.get();
            for swapped in [swapped, !swapped]
                .into_iter()
                .take(1 + usize::from(is_open))
            {
                let strip = strip.ordered(swapped);
                let cycles = cycles::vector(&strip);
                if cycles < *least {
                    (*least, best) = (cycles, Some((strip, Picks::from_slice(picks))));
                }
            }
        });
        if *least < GOOD_ENOUGH[tried.min(1)].get() {
            break;
        }
    }
    best
}
