//! Loops, and the lanes of parallel ones.

use super::{Binding, Builder, Lanes, OpenLoop};
use crate::{
    base::Var,
    program::{BlockId, Instruction, Loop, Op, Space, Span},
    schedule::Side,
};

impl Builder {
    /// Loops over the free ones of `variables`, outermost first. No loop inside one with several
    /// `lanes` may have more than one.
    pub fn begin_loop(&mut self, variables: &[Var], lanes: usize) {
        let mut variables = variables.to_vec();
        variables.retain(|&v| self.is_free(v));
        let cases = self.cases(&variables);
        self.open.push(OpenLoop {
            index: (!variables.is_empty()).then_some(self.program.loops.len()),
            executions_outside: self.executions,
            operations_before: self.program.operations,
        });
        if variables.is_empty() {
            return;
        }
        variables.iter().for_each(|&v| self.bind(v, Binding::Fixed));
        self.program.loops.push(Loop {
            variables,
            span: Span(self.instructions as u32, 0),
            lanes: lanes.max(1),
            ..Loop::default()
        });
        let index = self.program.loops.len() as u32 - 1;
        self.push(Instruction::Begin(index), 0.0, 0.0);
        self.executions *= cases;
        if lanes > 1 {
            self.bind(self.program.lane_variable() as Var, Binding::Fixed);
            self.lanes = Some(Lanes {
                depth: self.open.len() - 1,
                speedup: cases / (cases / lanes as f64).ceil(),
                first_block: self.placements.len(),
                ..Lanes::default()
            });
        }
    }

    fn cases(&self, variables: &[Var]) -> f64 {
        let card = |&v: &Var| f64::from(self.program.cards[v as usize]);
        variables.iter().map(card).product()
    }

    /// Lets the innermost loop leave a case at its first block of zeros. That is right if the body
    /// is one product, as in an inward pass.
    pub fn skip_zero_cases(&mut self) {
        if let Some(index) = self.open.last().and_then(|open| open.index) {
            self.program.loops[index].is_product = true;
        }
    }

    pub fn end_loop(&mut self) {
        let open = self.open.pop().expect("a loop is open");
        let Some(index) = open.index else { return };
        let end = self.instructions() as u32;
        self.push(Instruction::End(index as u32), 0.0, 0.0);
        let closed = &mut self.program.loops[index];
        closed.span.1 = end;
        closed.operations_per_case =
            (self.program.operations - open.operations_before) / self.executions;
        for &v in &closed.variables {
            self.bindings[v as usize] = Binding::Free;
        }
        self.executions = open.executions_outside;
        if let Some(lanes) = self.lanes.take_if(|lanes| lanes.depth == self.open.len()) {
            self.join(index, lanes);
        } else if self.is_sketch && index + 1 == self.program.loops.len() {
            self.program.loops.pop();
        }
    }

    fn looped(&self, open: &OpenLoop) -> &[Var] {
        (open.index).map_or(&[], |at| &self.program.loops[at].variables)
    }

    pub(super) fn is_sliced_by(&self, block: BlockId, open: &OpenLoop) -> bool {
        let layout = &self.layouts[block as usize];
        self.looped(open).iter().all(|v| layout.contains(v))
    }

    pub(super) fn is_partial(&self, block: BlockId) -> bool {
        let outermost = self.layouts[block as usize].last();
        outermost.is_some_and(|&v| v as usize == self.program.lane_variable())
    }

    /// Copies of `target`, so that lanes never add to the same entry and the sum's order is fixed:
    /// one for each case of the dealt variables that it lacks, or if that is fewer, for each lane.
    pub(super) fn partial(&mut self, target: BlockId, op: Op) -> BlockId {
        let depth = self.lanes.as_ref().map_or(0, |lanes| lanes.depth);
        let inner = &self.open[depth..];
        let is_inner = |v: &Var| inner.iter().any(|open| self.looped(open).contains(v));
        let mut layout = self.staging_layout(target);
        layout.retain(|v| self.is_free(*v) || is_inner(v));
        let dealt = self.looped(&inner[0]).iter().copied();
        let lacking: Vec<Var> = dealt.filter(|v| !layout.contains(v)).collect();
        if self.cases(&lacking) <= self.program.threads as f64 {
            layout.extend(lacking);
        } else {
            layout.push(self.program.lane_variable() as Var);
        }
        let partial = self.allocate(&layout, Side::High, false);
        self.placements[partial as usize].depth = depth as u32;
        if let Some(lanes) = &mut self.lanes {
            lanes.partials.push((partial, target, op));
        }
        partial
    }

    /// Gives a parallel loop its region, and folds the lanes' partial results.
    fn join(&mut self, index: usize, lanes: Lanes) {
        self.bind(self.program.lane_variable() as Var, Binding::Free);
        self.resolve(lanes.first_block, Space::Lane, Some(&lanes.heap));
        let count = self.program.loops[index].lanes;
        let at = self
            .heap
            .place(lanes.heap.peak.saturating_mul(count), Side::High);
        self.heap.release(at);
        self.regions.push((index, at));
        self.program.loops[index].region.1 = lanes.heap.peak;
        self.program.lanes = self.program.lanes.max(count);
        for (partial, target, op) in lanes.partials {
            if self.program.blocks[target as usize].space == Space::Output {
                self.emit(partial, Self::ONE, target, op);
            } else {
                self.step(partial, Self::ONE, target, op);
            }
            self.free(partial);
        }
    }
}
