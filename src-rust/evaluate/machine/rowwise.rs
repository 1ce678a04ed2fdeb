//! The instructions at a program's edges: rows of evidence in, and results out.

use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::{Lane, Machine, Outcome};
use crate::{
    base::{Threshold, Var},
    evaluate::{
        gauge::Gauge,
        kernel::{Offsets, offsets_at, plus},
        number::Number,
    },
    program::{Axis, BlockId, Contraction, Op, kernel::points},
    query::MISSING,
};

/// Entries that take about a millisecond when each is far from the last.
const EMITTED_AT_ONCE: Threshold = Threshold::new(32_768.0, 1.0);

/// Visits every point in order, with the first axis fastest.
#[inline(always)]
pub(super) fn for_each_point(axes: &[Axis], mut visit: impl FnMut(Offsets)) {
    let Some((inner, outer)) = axes.split_first() else {
        return visit([0; 3]);
    };
    let (mut start, mut places) = ([0; 3], SmallVec::<[usize; 8]>::from_elem(0, outer.len()));
    'points: loop {
        let mut at = start;
        for _ in 0..inner.len {
            visit(at);
            at = plus(at, inner.strides);
        }
        for (axis, place) in outer.iter().zip(&mut places) {
            *place += 1;
            if *place < axis.len {
                start = plus(start, axis.strides);
                continue 'points;
            }
            start = std::array::from_fn(|side| start[side] - (axis.len - 1) * axis.strides[side]);
            *place = 0;
        }
        return;
    }
}

/// A contraction's operands in one row.
#[derive(Clone, Copy)]
pub(super) struct Slices {
    pub entries: [*mut u64; 3],
    plain: [bool; 2],
}

impl Slices {
    /// # Safety
    /// `at` must be a point of the contraction's axes.
    #[inline(always)]
    pub unsafe fn product<N: Number>(&self, at: Offsets) -> N {
        // SAFETY: a verified program's offsets are in bounds.
        unsafe {
            N::load(self.entries[0].add(at[0]), self.plain[0])
                * N::load(self.entries[1].add(at[1]), self.plain[1])
        }
    }
}

impl<N: Number> Machine<'_, '_, N> {
    pub(super) fn cell(&self, variable: Var, row: usize) -> *mut u32 {
        self.row_states
            .wrapping_add(variable as usize * self.program.rows() + row)
    }

    /// The operands as far as they are the same in every row.
    pub(super) fn slices(&self, lane: &Lane, contraction: &Contraction) -> Slices {
        let slice = |side: usize| self.slice(lane, contraction.operands[side], true);
        let plain = |side: usize| N::IS_WIDE && self.is_plain(contraction.operands[side].block);
        Slices {
            entries: [slice(0), slice(1), slice(2)],
            plain: [plain(0), plain(1)],
        }
    }

    #[inline(always)]
    pub(super) fn in_row(
        &self,
        mut slices: Slices,
        contraction: &Contraction,
        row: usize,
    ) -> Slices {
        for (entries, operand) in slices.entries.iter_mut().zip(&contraction.operands) {
            let terms = &self.program.terms[operand.terms.range()];
            for term in terms.iter().filter(|term| term.per_row) {
                // SAFETY: a program with such terms has row states. The job and the verifier have
                // checked that this cell holds a state.
                let state = unsafe { *self.cell(term.variable, row) };
                *entries = entries.wrapping_add(state as usize * term.stride);
            }
        }
        slices
    }

    pub(super) fn gather(&self, lane: &Lane, contraction: &Contraction) {
        let axes = self.program.axes_of(contraction);
        let shared = self.slices(lane, contraction);
        for row in 0..self.program.rows() {
            let slices = self.in_row(shared, contraction, row);
            // SAFETY: a verified program's offsets are in bounds.
            for_each_point(axes, |at| unsafe {
                *slices.entries[2].add(at[2]) = slices.product::<N>(at).pack()
            });
        }
        self.finish(lane, contraction.operands[2].block, 0);
    }

    pub(super) fn indicator(&self, lane: &Lane, variable: Var, block: BlockId) {
        let (rows, len, one) = (self.program.rows(), self.len(block), N::ONE.pack());
        // SAFETY: the program has row states, and the block is `[state][row]`.
        let cells = unsafe { std::slice::from_raw_parts(self.cell(variable, 0), rows) };
        let entries = self.entries(lane, block);
        for state in 0..len / rows {
            for (row, &cell) in cells.iter().enumerate() {
                // A block with one state is that of a variable that has been chosen.
                let allowed = (cell == state as u32) | (cell == MISSING) | (len == rows);
                // SAFETY: as above.
                unsafe { *entries.add(state * rows + row) = if allowed { one } else { 0 } };
            }
        }
        let scale = if N::IS_GUARDED {
            Gauge::exact(1.0).pack()
        } else {
            0
        };
        self.scale(lane, block).store(scale, Relaxed);
    }

    /// False if every row has weight zero.
    pub(super) fn total(&self, lane: &Lane, weight: BlockId, inverse: Option<BlockId>) -> bool {
        let (entries, len) = (self.entries(lane, weight), self.len(weight));
        let scale = self.scale_of(lane, weight);
        // SAFETY: the block has one entry, or one for each row.
        let weight_in = |row: usize| unsafe { N::load(entries.add(row.min(len - 1)), false) };
        for row in 0..self.program.rows() {
            // SAFETY: there is a log weight for each row.
            unsafe { *self.log_weights.add(row) = weight_in(row).ln_scaled(scale.unwrap_or(0)) };
        }
        if N::IS_GUARDED {
            let (gauge, mut notes) = (self.gauge(lane, weight), self.proof().notes());
            // Even a run with no rows tells whether the evidence is possible.
            for row in 0..self.job.rows.clamp(1, len) {
                let weight = weight_in(row).widened().scaled(gauge.scale);
                notes.weigh(row, weight, gauge.loss);
            }
        }
        let Some(scale) = scale else { return false };
        if let Some(inverse) = inverse {
            for row in 0..len {
                let counts = row < self.job.rows && weight_in(row) > N::ZERO;
                // Opaque, or the compiler might divide by zero ahead of the test and raise a flag.
                let divisor = std::hint::black_box(if counts { weight_in(row) } else { N::ONE });
                let times = self
                    .job
                    .weights
                    .get(row)
                    .map_or(N::ONE, |&w| N::from_f64(w));
                let value = divisor.reciprocal() * if counts { times } else { N::ZERO };
                // SAFETY: the inverse has the weight's shape.
                unsafe { self.entries(lane, inverse).add(row).write(value.pack()) };
            }
            self.finish(lane, inverse, -scale);
        }
        true
    }

    pub(super) fn emit(
        &self,
        lane: &mut Lane,
        contraction: &Contraction,
        op: Op,
        per_row: bool,
    ) -> Outcome {
        let [left, right, _] = contraction.operands;
        let axes = self.program.axes_of(contraction);
        if N::IS_GUARDED {
            let points = points(axes) * if per_row { self.job.rows } else { 1 };
            let loss = self.gauge_of(lane, contraction, op, points).loss;
            self.proof().notes().emit(loss);
        }
        let Some(scale) = self.product_scale(lane, [left.block, right.block]) else {
            return Ok(());
        };
        let shared = self.slices(lane, contraction);
        // A large result goes out in pieces, with a chance to stop after each.
        let is_piece = |&inner: &usize| points(&axes[..inner]) >= EMITTED_AT_ONCE.count();
        let (axes, outer) = axes.split_at((0..axes.len()).find(is_piece).unwrap_or(axes.len()));
        let rows = 0..if per_row { self.job.rows } else { 1 };
        for (row, piece) in rows.flat_map(|row| (0..points(outer)).map(move |piece| (row, piece))) {
            let mut slices = self.in_row(shared, contraction, row);
            for (entries, start) in slices.entries.iter_mut().zip(offsets_at(outer, piece)) {
                *entries = entries.wrapping_add(start);
            }
            let output = slices.entries[2].cast::<f64>();
            for_each_point(axes, |at| {
                // SAFETY: a verified program's offsets are in bounds, and the output is initialised.
                let (value, entry) = unsafe { (slices.product::<N>(at), &mut *output.add(at[2])) };
                match op {
                    Op::Sum => *entry += value.scaled(scale).to_f64(),
                    Op::Max => *entry = entry.max(value.ln_scaled(scale)),
                }
            });
            self.tick(&mut lane.meter, points(axes))?;
        }
        Ok(())
    }
}
