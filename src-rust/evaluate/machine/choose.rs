//! Fixes variables in each row, at their best states or at random ones.

use smallvec::SmallVec;

use super::{
    Lane, Machine, Outcome,
    rowwise::{Slices, for_each_point},
};
use crate::{
    base::Var,
    evaluate::{gauge::Gauge, number::Number},
    program::{
        Axis, Contraction, Op,
        kernel::points,
        timing::{ROWS_SORTED, SHARED_SCANS_FROM},
    },
};

/// Fixing a row's states takes as long as so many multiply-adds.
const ROW_WORK: usize = 16;

/// A row's draw: where its operands start, the bits of its random share, and the row.
type Draw = ([*mut u64; 2], u64, usize);

/// What is the same for all rows.
#[derive(Clone, Copy)]
struct Choice<'a> {
    contraction: &'a Contraction,
    axes: &'a [Axis],
    shared: Slices,
    /// Of the weight of all points, in a guarded run.
    gauge: Option<Gauge>,
}

impl<N: Number> Machine<'_, '_, N> {
    pub(super) fn choose(&self, lane: &mut Lane, contraction: &Contraction, op: Op) -> Outcome {
        let axes = self.program.axes_of(contraction);
        let choice = Choice {
            contraction,
            axes,
            shared: self.slices(lane, contraction),
            gauge: N::IS_GUARDED.then(|| self.gauge_of(lane, contraction, op, points(axes))),
        };
        if op == Op::Sum && self.job.rows > 1 && points(axes) >= SHARED_SCANS_FROM.count() {
            return self.draw_in_batches(lane, choice);
        }
        for row in 0..self.job.rows {
            let slices = self.in_row(choice.shared, contraction, row);
            let (mut total, mut index, mut chosen) = (N::ZERO, 0, 0);
            // The last point of positive weight that starts at or before this mark is drawn.
            let mut mark = N::ZERO;
            if op == Op::Sum {
                for_each_weight(axes, slices, |weight| mark = mark + weight);
                mark = mark * N::from_f64(lane.random.f64());
            }
            for_each_weight(axes, slices, |weight: N| {
                let is_chosen = if op == Op::Sum {
                    total <= mark && weight > N::ZERO
                } else {
                    weight > total
                };
                if is_chosen {
                    chosen = index;
                }
                total = total.combine(weight, op);
                index += 1;
            });
            self.fix(lane, &choice, row, chosen, total);
            self.tick(&mut lane.meter, index + ROW_WORK)?;
        }
        Ok(())
    }

    /// Draws the same points as a scan for each row would. Rows with the same operands share one
    /// scan, which passes their marks in order.
    #[inline(never)]
    fn draw_in_batches(&self, lane: &mut Lane, choice: Choice) -> Outcome {
        let mut draws = SmallVec::<[Draw; ROWS_SORTED]>::new();
        for first in (0..self.job.rows).step_by(ROWS_SORTED) {
            draws.clear();
            draws.extend((first..self.job.rows).take(ROWS_SORTED).map(|row| {
                let [left, right, _] = self.in_row(choice.shared, choice.contraction, row).entries;
                ([left, right], lane.random.f64().to_bits(), row)
            }));
            draws.sort_unstable();
            for alike in draws.chunk_by(|a, b| a.0 == b.0) {
                self.draw_alike(lane, &choice, alike);
                self.tick(
                    &mut lane.meter,
                    points(choice.axes) + ROW_WORK * alike.len(),
                )?;
            }
        }
        Ok(())
    }

    fn draw_alike(&self, lane: &mut Lane, choice: &Choice, draws: &[Draw]) {
        let slices = self.in_row(choice.shared, choice.contraction, draws[0].2);
        let mut total = N::ZERO;
        for_each_weight(choice.axes, slices, |weight| total = total + weight);
        let mark = |&(_, share, row): &Draw| (total * N::from_f64(f64::from_bits(share)), row);
        let mut marks = draws.iter().map(mark).peekable();
        let (mut start, mut index, mut chosen) = (N::ZERO, 0, 0);
        for_each_weight(choice.axes, slices, |weight: N| {
            while let Some((_, row)) = marks.next_if(|&(mark, _)| mark < start) {
                self.fix(lane, choice, row, chosen, total);
            }
            if weight > N::ZERO {
                chosen = index;
            }
            start = start + weight;
            index += 1;
        });
        marks.for_each(|(_, row)| self.fix(lane, choice, row, chosen, total));
    }

    /// Gives a row the states of the point that was chosen out of this `total` weight.
    #[inline(always)]
    fn fix(&self, lane: &mut Lane, choice: &Choice, row: usize, mut point: usize, total: N) {
        if let Some(gauge) = choice.gauge.filter(|_| N::IS_GUARDED) {
            let mut notes = self.proof().notes();
            notes.weigh(row, total.widened().scaled(gauge.scale), gauge.loss);
            notes.choose(row, point);
        }
        for axis in choice.axes {
            let (variable, state) = (axis.strides[2], (point % axis.len) as u32);
            point /= axis.len;
            // SAFETY: a program that chooses has row states.
            unsafe { *self.cell(variable as Var, row) = state };
            // Steps follow a choice only in a program with one row.
            lane.states[variable] = state;
        }
    }
}

/// The slices are those of the contraction that has these axes.
#[inline(always)]
fn for_each_weight<N: Number>(axes: &[Axis], slices: Slices, mut visit: impl FnMut(N)) {
    // SAFETY: it is given only the points of the contraction's own axes.
    for_each_point(axes, |at| visit(unsafe { slices.product(at) }));
}
