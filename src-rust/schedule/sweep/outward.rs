//! The way down: outward messages and what is read from them, or the choice of states.

use super::{Action, Goal, Sweep};
use crate::{
    program::{BlockId, Op},
    schedule::{
        Binding, Builder, Side,
        items::{Kind, Source},
    },
    structure::Role,
};

impl Sweep<'_> {
    fn outward(&self, item: usize) -> BlockId {
        self.states[item]
            .outward
            .expect("messages go down before the sweep does")
    }

    /// Between the passes: reads the root's weight, and starts the way down.
    pub(super) fn turn(&mut self) {
        let (root, row) = (self.value(Source::Item(0)), self.builder.row());
        let rows = self.layout(0).contains(&row).then_some(row);
        let rows = rows.as_slice();
        match self.goal {
            Goal::Weight | Goal::Assignment(_) => self.builder.total(root, None),
            Goal::Joint(scope) => {
                let [weight, inverse] = [(); 2].map(|()| self.builder.block(rows, Side::High));
                self.builder.step(root, Builder::ONE, weight, Op::Sum);
                self.builder.total(weight, Some(inverse));
                let output = self.builder.output(0, &[scope, rows].concat());
                self.builder.emit(root, inverse, output, Op::Sum);
            }
            Goal::Readings(..) => {
                // Starting from 1 / P(e) makes every reading a posterior.
                let inverse = self.builder.block(rows, Side::High);
                self.builder.total(root, Some(inverse));
                self.states[0].outward = Some(inverse);
            }
        }
        self.builder.free(root);
        if self.demand.needs[0].visited {
            self.actions.push(Action::Descend(0));
        }
    }

    /// Passes an item's outward message on to its operands.
    pub(super) fn send(&mut self, item: usize) {
        for input in self.inputs(item) {
            if self.demand.is_wanted(Source::Item(input)) {
                self.states[input].outward =
                    Some(self.builder.block(self.layout(input), Side::High));
            }
        }
        self.actions.push(Action::Leave(item));
        let (outward, op) = (self.outward(item), self.op);
        match &self.items.items[item].kind {
            &Kind::Step([left, right], _) => {
                if let Some((_, weight)) = self.weighing.filter(|weighing| weighing.0 == item) {
                    self.builder
                        .step(self.value(left), self.value(right), weight, op);
                }
                for (target, other) in [(left, right), (right, left)] {
                    if !self.demand.is_wanted(target) {
                        continue;
                    }
                    let other = self.value(other);
                    if let Source::Item(target) = target {
                        self.builder.step(outward, other, self.outward(target), op);
                    } else if other == Builder::ONE {
                        self.read(target, outward);
                    } else {
                        let message = self.builder.block_like(self.value(target), Side::High);
                        self.builder.step(outward, other, message, op);
                        self.read(target, message);
                        self.builder.free(message);
                    }
                }
            }
            Kind::Loop { variables, body } => {
                self.states[*body].outward = Some(outward);
                self.begin_loop(item, variables);
                self.actions.push(Action::Descend(*body));
            }
            Kind::Load(_) => {}
        }
    }

    /// Fixes the variables that an item eliminates. Its context is fixed already.
    pub(super) fn assign(&mut self, item: usize) {
        match &self.items.items[item].kind {
            &Kind::Step([left, right], op) if op == self.op => {
                self.builder.choose(self.value(left), self.value(right), op);
            }
            Kind::Loop { variables, body } => {
                for &v in variables {
                    // No maximisation inside depends on a summed variable, so any case will do.
                    if self.items.is_mixed && self.items.graph.roles[v as usize] == Role::Sum {
                        self.builder.bind(v, Binding::Fixed);
                    }
                }
                if let Some(&next) = variables.iter().find(|&&v| self.builder.is_free(v)) {
                    let weights = self.builder.block(&[next], Side::High);
                    self.next([Action::Choose(weights), Action::Visit(item)]);
                    return self.run(item, weights);
                }
                return self.next([Action::Descend(*body), Action::Leave(item)]);
            }
            _ => {}
        }
        self.actions.push(Action::Leave(item));
    }

    /// Lets go of what a visit needed, and goes on to the inputs, the last computed first.
    pub(super) fn leave(&mut self, item: usize) {
        let outward = self.states[item].outward.take();
        // A body's root only borrows its loop's message.
        if let Some(outward) = outward.filter(|_| self.items.items[item].layout.is_some()) {
            self.builder.free(outward);
        }
        for input in self.inputs(item) {
            if let Some(outward) = self.states[input].outward {
                self.read(Source::Item(input), outward);
            }
            if std::mem::take(&mut self.states[input].keep) {
                self.held -= self.items.items[input].size;
            }
            self.release(input);
            if self.demand.needs[input].visited {
                let is_next = !self.states[input].starts_strand;
                self.actions
                    .extend(is_next.then_some(Action::Descend(input)));
            } else if let Some(outward) = self.states[input].outward.take() {
                self.builder.free(outward);
            }
        }
    }
}
