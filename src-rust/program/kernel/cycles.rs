//! What each kernel takes, in cycles. The weights are fitted to the steps of real programs, on
//! processors with vectors of four and of eight entries.

use super::{Access, Form, Shape, strip::Strip};
use crate::base::Threshold;

/// Tests change these two, so that small steps go either way.
const SETUP: Threshold = Threshold::new(120.0, 1.0);
const SCALAR_OPERATION: Threshold = Threshold::new(1.8, 100.0);
/// Above so many entries a block lies in a farther cache, or in memory, and each costs so much.
const TRAFFIC: [(f64, f64); 4] = [
    (1.5e6, 2.0),
    (262_144.0, 1.1),
    (65_536.0, 0.5),
    (3000.0, 0.15),
];

pub fn scalar(work: f64, results: f64) -> f64 {
    SCALAR_OPERATION.get() * work + results + 1.4 * results.min(256.0)
}

/// Of bringing the three blocks to the processor, whatever the kernel.
pub fn traffic(sizes: [f64; 3]) -> f64 {
    let rate = |size: f64| {
        TRAFFIC
            .iter()
            .find(|level| size > level.0)
            .map_or(0.0, |level| level.1)
    };
    sizes.iter().map(|&size| size * rate(size)).sum()
}

#[inline]
pub fn vector(strip: &Strip) -> f64 {
    let (rest, shape) = (strip.rest, Shape::new(strip.len, strip.access, strip.rest));
    let [terms, fan, alone, shared] =
        [rest.terms, rest.fan, rest.alone, rest.shared].map(|n| n as f64);
    let (len, vectors) = (strip.len as f64, strip.len.div_ceil(8) as f64);
    let (all, results) = (terms * fan * alone * shared, fan * alone * shared);

    // One patch, and its tiles.
    let spread = if shape.stages_right() {
        alone
    } else {
        alone * shared
    };
    let (deep, long) = (shape.terms as f64, shape.fan as f64);
    let broad = spread.min(shape.strips(shape.terms, shape.fan) as f64);
    let is_dot = shape.form == Form::Dot;
    let (high, wide) = (
        long.min(4.0),
        if is_dot || len < 32.0 {
            broad.min(4.0)
        } else {
            4.0
        },
    );
    let operation = match shape.form {
        Form::Listed => 0.5,
        Form::Weighted => 0.8,
        Form::Paired => 1.75,
        Form::Dot => 1.2,
    };
    let tile = 13.0 / (high * wide);
    let write = if is_dot {
        3.4 + tile
    } else {
        vectors * (1.0 + tile)
    };
    let mut cycles = SETUP.get()
        + 4.2 * (deep + long + broad)
        + all * (vectors * (operation + 1.2 / high) + (write + 200.0 / (long * broad)) / deep);

    // A panel serves the next patches too, unless they add other terms.
    let keeps = deep == terms;
    let lefts = if keeps && (broad >= alone || !shape.stages_right()) {
        all / fan
    } else {
        all / long
    };
    let rights = if keeps && shape.stages_right() {
        all / alone
    } else {
        all / broad
    };
    if shape.form == Form::Listed {
        cycles += 3.0 * rights;
    }
    if strip.access.contains(&Access::Scattered) {
        cycles += 4.5 * (deep + long + broad + len);
    }
    for (side, count) in [lefts, rights, results].into_iter().enumerate() {
        if strip.access[side] != Access::Scattered {
            continue;
        }
        let (is_result, folds) = (side == 2, side == 2 && strip.folds);
        let each = match strip.runs[side] {
            (run @ 2.., stride) if stride == 1 || stride == 0 && !is_result => {
                run.div_ceil(8) as f64 / run as f64 * if is_result { 5.0 } else { 3.2 }
            }
            // So many entries, a page apart, push each other out of the nearest cache.
            (9.., stride) if stride.is_multiple_of(256) => 4.0,
            _ => 1.5,
        };
        cycles += count * len * (each + if folds { 2.2 } else { 0.0 });
    }
    cycles
}
