//! The steps of a guarded run: float64 that flushes to zero, with an account of what that loses.
//!
//! A block's *level* is the power of two of its largest stored entry. Finished blocks are kept so
//! high that the product of two only just fits, which leaves about 1,400 powers of two below them.

use std::{
    slice::from_raw_parts_mut,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use super::{CHECK_EVERY, Lane, Machine, Outcome, WorkSinceCheck};
use crate::{
    evaluate::{
        Halt, flags,
        gauge::{Gauge, Tally, is_unbounded},
        in_range,
        kernel::{self, Call, vectorised},
        number::{Number, Wide},
        proof::Proof,
    },
    program::{BlockId, Contraction, Op, Step, Write},
};

/// The level of a finished block, and how far it may stray before it is rescaled.
const LEVEL: i64 = 430;
const SLACK: i64 = 50;
/// The level at which a loop's result takes its first case, and the highest at which it takes any.
const FIRST_LEVEL: i64 = 800;
const LAST_LEVEL: i64 = 980;
/// The powers of two that float64 holds in full are those up to this, either way.
const NORMAL: i64 = 1022;
/// A case below this level is dropped. A finished block could not hold it.
const DROPPED_LEVEL: i64 = FIRST_LEVEL - LEVEL - SLACK - NORMAL;

/// The most that one flush loses, at this scale.
fn floor(scale: i64) -> Wide {
    Wide::ONE.scaled(scale - NORMAL)
}

fn largest(entries: &[f64]) -> f64 {
    // Entries order as their bits do, and a maximum of integers can be taken in any order.
    let mut most = 0;
    vectorised(
        #[inline(always)]
        || {
            let mut found = 0;
            for entry in entries {
                found = (entry.to_bits() as i64).max(found);
            }
            most = found;
        },
    );
    f64::from_bits(most as u64)
}

impl<N: Number> Machine<'_, '_, N> {
    pub(super) fn proof(&self) -> &Proof {
        self.proof.expect("a guarded run has a proof")
    }

    pub(super) fn gauge(&self, lane: &Lane, block: BlockId) -> Gauge {
        if !self.is_plain(block) {
            return Gauge::unpack(self.scale(lane, block).load(Relaxed));
        }
        let start = self.entries(lane, block).cast();
        // SAFETY: the block is one of the caller's tables, or the constant.
        let entries = unsafe { std::slice::from_raw_parts(start, self.len(block)) };
        Gauge::exact(self.proof().peak(block, || largest(entries)))
    }

    /// Of a contraction's result, if so many of its points meet in each entry.
    pub(super) fn gauge_of(&self, lane: &Lane, of: &Contraction, op: Op, points: usize) -> Gauge {
        let [left, right] = [0, 1].map(|side| self.gauge(lane, of.operands[side].block));
        let terms = if op == Op::Sum { points } else { 1 };
        left.times(right, Wide::from_f64(terms as f64))
    }

    /// False if the result is a whole block of proved zeros.
    pub(super) fn guarded_step(&self, lane: &mut Lane, step: &Step) -> Outcome<bool> {
        let block = step.contraction.operands[2].block;
        let axes = self.program.axes_of(&step.contraction).iter();
        let terms = axes.filter(|axis| axis.strides[2] == 0).map(|a| a.len);
        let terms = terms.product();
        let mut sum = self.gauge_of(lane, &step.contraction, step.op, terms);
        let flushes = Wide::from_f64(terms as f64);
        if step.write != Write::Whole {
            return self.add_case(lane, step, sum, flushes).map(|()| true);
        }
        let Some(level) = sum.level() else {
            self.zero(lane, block);
            self.keep(lane, block, Gauge::zeros(sum.loss));
            return Ok(sum.loss > Wide::ZERO);
        };
        let mut is_wide = level >= NORMAL;
        let mut has_lost = !is_wide && self.multiply(lane, step, 0, false)?;
        // The caller's tables have no scale, so their products may have had little room below.
        is_wide |= has_lost && level < LEVEL / 4;
        if is_wide {
            sum.scale -= LAST_LEVEL - level;
            has_lost = self.multiply(lane, step, LAST_LEVEL - level, true)?;
        }
        if has_lost {
            sum.loss = sum.loss + flushes * floor(sum.scale);
        }
        Ok(self.measure(lane, block, sum.scale, sum.loss))
    }

    /// Writes one case into a loop's result, which started as zeros.
    fn add_case(&self, lane: &mut Lane, step: &Step, sum: Gauge, flushes: Wide) -> Outcome {
        let block = step.contraction.operands[2].block;
        let word = self.scale(lane, block);
        let mut loss = sum.loss;
        let size = if sum.level().is_some() {
            sum.peak
        } else {
            loss
        };
        if size == Wide::ZERO {
            return Ok(());
        }
        let scale = loop {
            match Tally::unpack(word.load(Relaxed)) {
                Some(held) if size.power - held.scale <= LAST_LEVEL => break held.scale,
                _ if self.is_shared(lane, block) => return Err(Halt::Waits(block, size.power)),
                _ => self.make_room(lane, block, size.power),
            }
            // The scale may not fit its word.
            in_range()?;
        };
        let power = sum.scale - scale;
        match sum.level() {
            None => {}
            Some(level) if level + power < DROPPED_LEVEL => loss = loss + sum.peak,
            Some(level) => {
                let is_wide = level >= NORMAL || power.abs() > NORMAL;
                if self.multiply(lane, step, power, is_wide)? {
                    // A float64 kernel may also flush a product before it applies its factor.
                    let before = if is_wide { scale } else { sum.scale };
                    loss = loss + flushes * (floor(before) + floor(scale));
                }
            }
        }
        if loss > Wide::ZERO {
            let adds = step.write == Write::Accumulate && step.op == Op::Sum;
            let with_loss = |word| Some(Tally::unpack(word)?.with_loss(loss, adds).pack());
            word.fetch_update(Relaxed, Relaxed, with_loss).ok();
            self.doubt_if_unbounded(loss, scale);
        }
        Ok(())
    }

    /// Gives a loop's result a scale that can take a case of `2^power`. No other lane may use it.
    pub(super) fn make_room(&self, lane: &Lane, block: BlockId, power: i64) {
        let (word, scale) = (self.scale(lane, block), power - FIRST_LEVEL);
        let tally = match Tally::unpack(word.load(Relaxed)) {
            None => Tally::new(scale),
            Some(held) if power - held.scale <= LAST_LEVEL => return,
            Some(mut tally) => {
                if self.rescale(lane, block, tally.scale - scale) {
                    tally = tally.with_loss(floor(scale), true);
                }
                tally.scale = scale;
                tally
            }
        };
        word.store(tally.pack(), Relaxed);
    }

    /// Finishes a loop's result.
    pub(super) fn close_tally(&self, lane: &Lane, block: BlockId) {
        if let Some(tally) = Tally::unpack(self.scale(lane, block).load(Relaxed)) {
            self.measure(lane, block, tally.scale, tally.loss());
        }
    }

    /// Runs a step's kernel, and says whether it flushed anything. The wide arithmetic is scalar, and
    /// flushes only what it stores.
    fn multiply(&self, lane: &mut Lane, step: &Step, power: i64, is_wide: bool) -> Outcome<bool> {
        let has_lost = AtomicBool::new(false);
        self.share(lane, step, power, |call, meter| {
            if self.flushing(call, is_wide, meter)? {
                has_lost.store(true, Relaxed);
            }
            Ok(())
        })?;
        Ok(has_lost.into_inner())
    }

    fn flushing(&self, call: &Call, is_wide: bool, meter: &mut WorkSinceCheck) -> Outcome<bool> {
        let (mut has_lost, mut pending) = (false, 0);
        let tick = &mut |operations| {
            pending += operations;
            if pending < CHECK_EVERY.count() {
                return Ok(());
            }
            has_lost |= flags::stop_flushing();
            let outcome = self.tick(meter, std::mem::take(&mut pending));
            flags::start_flushing();
            outcome
        };
        flags::start_flushing();
        // SAFETY: the verifier has checked all that a `Call` requires. Both types store float64.
        let outcome = unsafe {
            match is_wide {
                true => kernel::contract::<N>(call, tick),
                false => kernel::contract::<f64>(call, tick),
            }
        };
        has_lost |= flags::stop_flushing();
        outcome.and_then(|()| self.tick(meter, pending))?;
        Ok(has_lost)
    }

    /// Brings a block that has just been written in full to its level, and records its gauge. An
    /// upper run makes good the loss, so its blocks pass none on. False if it is proved to be zero.
    pub(super) fn measure(&self, lane: &Lane, block: BlockId, scale: i64, loss: Wide) -> bool {
        let is_upper = self.proof().is_upper;
        let peak = self.in_parts(lane, block, |entries| largest(entries), f64::max);
        let peak = Wide::from_f64(peak).scaled(scale);
        let peak = if is_upper { peak + loss } else { peak };
        let mut gauge = Gauge { scale, peak, loss };
        let Some(level) = gauge.level() else {
            self.keep(lane, block, Gauge::zeros(loss));
            return loss > Wide::ZERO;
        };
        if (level - LEVEL).abs() > SLACK {
            gauge.scale -= LEVEL - level;
            if self.rescale(lane, block, LEVEL - level) {
                gauge.loss = loss + floor(gauge.scale);
            }
        }
        if is_upper && gauge.loss > Wide::ZERO {
            let loss = std::mem::replace(&mut gauge.loss, Wide::ZERO) + floor(gauge.scale);
            let added = loss.scaled(-gauge.scale).to_f64();
            self.change(lane, block, move |entry| entry + added);
        }
        self.keep(lane, block, gauge);
        true
    }

    fn keep(&self, lane: &Lane, block: BlockId, gauge: Gauge) {
        self.doubt_if_unbounded(gauge.loss, gauge.scale);
        self.scale(lane, block).store(gauge.pack(), Relaxed);
    }

    fn doubt_if_unbounded(&self, loss: Wide, scale: i64) {
        if is_unbounded(loss, scale) {
            self.proof().doubt();
        }
    }

    /// Multiplies a block by `2^power`, and says whether that flushed anything.
    fn rescale(&self, lane: &Lane, block: BlockId, power: i64) -> bool {
        // Three factors leave nothing of any float64.
        let (mut rest, mut has_lost) = (power.max(-3 * NORMAL), false);
        while rest != 0 {
            let part = rest.clamp(-NORMAL, NORMAL);
            let factor = 1f64.scaled(part);
            has_lost |= self.change(lane, block, move |entry| entry * factor);
            rest -= part;
        }
        has_lost
    }

    fn change(&self, lane: &Lane, block: BlockId, to: impl Fn(f64) -> f64 + Copy + Sync) -> bool {
        let change = |entries: &mut [f64]| {
            flags::start_flushing();
            vectorised(
                #[inline(always)]
                move || {
                    for entry in entries {
                        *entry = to(*entry);
                    }
                },
            );
            flags::stop_flushing()
        };
        self.in_parts(lane, block, change, |a, b| a | b)
    }

    /// Has threads share a pass over a block that is written, and that no other lane uses.
    fn in_parts<T: Send>(
        &self,
        lane: &Lane,
        block: BlockId,
        pass: impl Fn(&mut [f64]) -> T + Sync,
        join: impl Fn(T, T) -> T,
    ) -> T {
        // SAFETY: the block is written, and each thread has a part of its own.
        let pass = |first: *mut u64, len| pass(unsafe { from_raw_parts_mut(first.cast(), len) });
        self.pass_over(lane, block, pass, join)
    }
}
