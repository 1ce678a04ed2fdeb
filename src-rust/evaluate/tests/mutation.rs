//! Changes programs field by field. Each is then refused, or runs within its memory.
//!
//! Alone, this finds panics and crashes. Under valgrind it also finds stray and uninitialised reads.

use fastrand::Rng;

use super::samples::{Specimen, THREADS, all};
use crate::{
    evaluate::Workspace,
    program::{
        kernel::{Access, Kernel, points},
        *,
    },
    runtime::Workers,
};

/// Calls `visit` with every field of a program, as a number that it may change.
struct Fields<F>(F);

impl<F: FnMut(&mut usize)> Fields<F> {
    fn number(&mut self, field: &mut usize) {
        (self.0)(field);
    }

    fn index(&mut self, field: &mut u32) {
        let mut number = *field as usize;
        self.number(&mut number);
        *field = number as u32;
    }

    fn one_of<T: Copy + PartialEq>(&mut self, field: &mut T, values: &[T]) {
        let mut number = values.iter().position(|value| value == field).unwrap();
        self.number(&mut number);
        *field = values[number % values.len()];
    }

    fn flag(&mut self, field: &mut bool) {
        self.one_of(field, &[false, true]);
    }

    fn write(&mut self, field: &mut Write) {
        self.one_of(field, &[Write::Whole, Write::Slice, Write::Accumulate]);
    }

    fn optional(&mut self, field: &mut Option<u32>) {
        let mut number = field.map_or(0, |index| index.wrapping_add(1));
        self.index(&mut number);
        *field = number.checked_sub(1);
    }

    fn span(&mut self, span: &mut Span) {
        self.index(&mut span.0);
        self.index(&mut span.1);
    }

    fn contraction(&mut self, contraction: &mut Contraction) {
        self.span(&mut contraction.axes);
        for operand in &mut contraction.operands {
            self.index(&mut operand.block);
            self.span(&mut operand.terms);
        }
    }

    fn kernel(&mut self, kernel: &mut Kernel) {
        let (mut axes, mut access, mut kind) = match *kernel {
            Kernel::Scalar => (1, [Access::Scattered; 3], 0),
            Kernel::Tiles { axes, access } => (axes.into(), access, 1),
        };
        self.number(&mut kind);
        self.number(&mut axes);
        for side in &mut access {
            self.one_of(
                side,
                &[Access::Contiguous, Access::Constant, Access::Scattered],
            );
        }
        let axes = axes as u8;
        *kernel = [Kernel::Scalar, Kernel::Tiles { axes, access }][kind % 2];
    }

    fn instruction(&mut self, instruction: &mut Instruction) {
        let ops = &[Op::Sum, Op::Max];
        match instruction {
            Instruction::Step(step) => {
                self.contraction(&mut step.contraction);
                self.kernel(&mut step.kernel);
                self.one_of(&mut step.op, ops);
                self.write(&mut step.write);
                self.optional(&mut step.within);
            }
            Instruction::Begin(index) | Instruction::End(index) => self.index(index),
            Instruction::Gather(contraction) => self.contraction(contraction),
            Instruction::Indicator(variable, block) => {
                self.index(variable);
                self.index(block);
            }
            Instruction::Total { weight, inverse } => {
                self.index(weight);
                self.optional(inverse);
            }
            Instruction::Emit {
                contraction,
                op,
                per_row,
            } => {
                self.contraction(contraction);
                self.one_of(op, ops);
                self.flag(per_row);
            }
            Instruction::Choose(contraction, op) => {
                self.contraction(contraction);
                self.one_of(op, ops);
            }
            Instruction::Store(block, offset) | Instruction::Fetch(block, offset) => {
                self.index(block);
                self.number(offset);
            }
        }
    }

    fn program(&mut self, p: &mut Program) {
        p.instructions
            .iter_mut()
            .for_each(|instruction| self.instruction(instruction));
        for block in &mut p.blocks {
            let spaces = [
                Space::One,
                Space::Input,
                Space::Arena,
                Space::Lane,
                Space::Output,
            ];
            self.one_of(&mut block.space, &spaces);
            self.index(&mut block.slot);
            self.number(&mut block.offset);
            self.number(&mut block.len);
        }
        for axis in &mut p.axes {
            self.number(&mut axis.len);
            axis.strides
                .iter_mut()
                .for_each(|stride| self.number(stride));
        }
        for term in &mut p.terms {
            self.index(&mut term.variable);
            self.flag(&mut term.per_row);
            self.number(&mut term.stride);
        }
        for looped in &mut p.loops {
            looped
                .variables
                .iter_mut()
                .for_each(|variable| self.index(variable));
            for (block, write) in &mut looped.results {
                self.index(block);
                self.write(write);
            }
            self.span(&mut looped.span);
            self.number(&mut looped.lanes);
            self.number(&mut looped.region.0);
            self.number(&mut looped.region.1);
            self.flag(&mut looped.is_product);
        }
        for fork in &mut p.forks {
            self.number(&mut fork.lanes);
            for strand in &mut fork.strands {
                self.span(&mut strand.span);
                (strand.followers.iter_mut()).for_each(|follower| self.index(follower));
            }
        }
        p.cards.iter_mut().for_each(|card| self.index(card));
        for size in [
            &mut p.arena,
            &mut p.output,
            &mut p.disk,
            &mut p.slots,
            &mut p.lanes,
            &mut p.threads,
        ] {
            self.number(size);
        }
        for flag in [&mut p.emits_logs, &mut p.has_row_states] {
            self.flag(flag);
        }
    }
}

fn fields(program: &Program) -> usize {
    let mut count = 0;
    Fields(|_: &mut usize| count += 1).program(&mut program.clone());
    count
}

fn mutate(program: &mut Program, field: usize, random: &mut Rng) {
    let mut numbers = 0..;
    let mut visitor = Fields(|value: &mut usize| {
        if numbers.next() == Some(field) {
            *value = match random.u8(..8) {
                0 | 1 => value.wrapping_add(1),
                2 | 3 => value.wrapping_sub(1),
                4 => value.wrapping_mul(2),
                5 => usize::MAX >> random.u32(..usize::BITS),
                _ => random.usize(..12),
            }
        }
    });
    visitor.program(program);
}

/// Every sample with each of its fields changed a few times, now and then with a second change.
/// A large sample gets only some of these, since it takes long under valgrind.
pub fn for_each_mutant(seed: u64, mut visit: impl FnMut(Specimen)) {
    let mut random = Rng::with_seed(seed);
    for sample in all() {
        let count = fields(&sample.program);
        let is_large = sample.program.operations > 1e4;
        for field in (0..count).flat_map(|field| [field; 4]) {
            if is_large && random.u8(..32) > 0 {
                continue;
            }
            let mut mutant = sample.clone();
            let program = &mut mutant.program;
            mutate(program, field, &mut random);
            let [from, to] = [(); 2].map(|()| random.usize(..program.instructions.len()));
            match random.u8(..12) {
                0 => program.instructions.swap(from, to),
                1 => program.instructions[to] = program.instructions[from],
                2 | 3 => mutate(program, random.usize(..count), &mut random),
                _ => {}
            }
            visit(mutant);
        }
    }
}

/// Whether the program ran to its end. One that asks for much memory or time is not run, as an
/// engine's budget would refuse it.
pub fn runs(specimen: &Specimen, program: &Verified, workers: &Workers) -> bool {
    let work = program
        .instructions
        .iter()
        .map(|instruction| match instruction {
            Instruction::Step(Step { contraction, .. })
            | Instruction::Emit { contraction, .. }
            | Instruction::Choose(contraction, _) => {
                points(&program.axes[contraction.axes.range()])
            }
            _ => 0,
        });
    let bytes = Workspace::table_bytes(program) + Workspace::scratch_bytes(program);
    if bytes > 1e6
        || work.max() > Some(1000 + program.operations as usize)
        || program.cards.iter().any(|&card| card > 1024)
    {
        return false;
    }
    let mut workspace = Workspace::new(program).unwrap();
    let outcome = specimen.with_job(program, workers, None, |job| job.run(&mut workspace));
    // Valgrind reports an uninitialised value only when something depends on it.
    let results = workspace.output.iter().chain(&workspace.log_weights);
    assert!(outcome.is_err() || results.clone().all(|value| !value.is_nan()));
    outcome.is_ok()
}

#[test]
fn a_changed_program_is_refused_or_runs_within_bounds() {
    let (workers, mut refused, mut ran) = (Workers::new(Some(THREADS)), 0, 0);
    for_each_mutant(1, |mutant| match Verified::new(mutant.program.clone()) {
        Ok(program) => ran += usize::from(runs(&mutant, &program, &workers)),
        Err(_) => refused += 1,
    });
    assert!(
        refused > 1000 && ran > 1000,
        "{refused} were refused, and {ran} ran"
    );
}
