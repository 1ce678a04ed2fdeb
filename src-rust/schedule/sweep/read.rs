//! Turns a block and its outward message into results.

use smallvec::SmallVec;

use super::{Readout, Sweep, homes::share_a_pass};
use crate::{
    base::Var,
    program::BlockId,
    schedule::{Builder, Side, items::Source},
};

impl Sweep<'_> {
    fn output(&mut self, reading: Readout) -> BlockId {
        match reading {
            Readout::Marginal { variable, offset } => {
                self.builder.output(offset, &[variable, self.builder.row()])
            }
            Readout::Factor { offset, scope, .. } => self.builder.output(offset, scope),
        }
    }

    /// Gives each reading a block in which it waits until P(e) is known.
    pub(super) fn postpone(&mut self) {
        for &reading in self.readings {
            let output = self.output(reading);
            let waiting = self.builder.stage(output, Side::Low);
            self.postponed.push((waiting, output));
        }
    }

    /// Divides the postponed readings by the root's weight.
    pub(super) fn normalise(&mut self, weight: BlockId) {
        let inverse = self.builder.block(&[], Side::High);
        self.builder.total(weight, Some(inverse));
        for (waiting, output) in std::mem::take(&mut self.postponed) {
            self.builder.emit(waiting, inverse, output, self.op);
        }
    }

    pub(super) fn read(&mut self, source: Source, outward: BlockId) {
        let mut pending = self.demand.readings_at(source);
        while let Some(&first) = pending.first() {
            let value = match self.readings[first as usize] {
                Readout::Factor { is_gradient, .. } if is_gradient => Builder::ONE,
                _ => self.value(source),
            };
            if pending.len() == 1 {
                return self.deliver(first, [outward, value]);
            }
            let shared = self.sharing(pending, self.builder.len(outward));
            let group;
            (group, pending) = pending.split_at(shared.len().max(1));
            if group.len() == 1 {
                self.deliver(first, [outward, value]);
                continue;
            }
            // The block's own order of axes keeps the pass contiguous.
            let mut layout = self.builder.variables(value);
            layout.retain(|v| shared.contains(v) || *v == self.builder.row());
            let joint = self.builder.block(&layout, Side::High);
            self.builder.step(outward, value, joint, self.op);
            for &reading in group {
                self.deliver(reading, [joint, Builder::ONE]);
            }
            self.builder.free(joint);
        }
    }

    /// The variables of as many of the first `pending` readings as can share one pass.
    fn sharing(&self, pending: &[u32], entries: usize) -> SmallVec<[Var; 16]> {
        let graph = self.items.graph;
        let (mut variables, mut joint) = (SmallVec::new(), graph.size([&self.builder.row()]));
        for &at in pending {
            let Readout::Marginal { variable, .. } = self.readings[at as usize] else {
                break;
            };
            joint *= graph.size([&variable]);
            if !share_a_pass(variables.len() + 1, joint, entries as f64) {
                break;
            }
            variables.push(variable);
        }
        variables
    }

    fn deliver(&mut self, at: u32, [left, right]: [BlockId; 2]) {
        if let Some(&(waiting, _)) = self.postponed.get(at as usize) {
            self.builder.step(left, right, waiting, self.op);
        } else {
            let output = self.output(self.readings[at as usize]);
            self.builder.emit(left, right, output, self.op);
        }
    }
}
