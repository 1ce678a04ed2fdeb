//! Programs that have every kind of instruction between them, and a way to run any program.

use crate::{
    base::{Result, Var},
    evaluate::{Job, Saver, Spill, Workspace},
    program::{Fork, Op, Program, Space, Span, Strand, Verified},
    query::MISSING,
    runtime::{Control, Workers},
    schedule::{Binding, Builder, Side},
};

pub const THREADS: usize = 4;

/// A program with its evidence.
#[derive(Clone)]
pub struct Specimen {
    pub program: Program,
    pub tables: Vec<Vec<f64>>,
    pub states: Vec<(Var, u32)>,
    pub columns: Vec<(Var, Vec<u32>)>,
    pub rows: usize,
}

impl Specimen {
    /// Draws the tables, with some zeros in them.
    pub fn new(builder: Builder) -> Self {
        let (program, mut random) = (builder.finish(), fastrand::Rng::with_seed(7));
        let inputs = program.blocks.iter().filter(|b| b.space == Space::Input);
        let mut entry = || (random.f64() - 0.1).max(0.0);
        Self {
            tables: inputs
                .map(|input| (0..input.len).map(|_| entry()).collect())
                .collect(),
            states: Vec::new(),
            columns: Vec::new(),
            rows: program.rows(),
            program,
        }
    }

    /// Passes the job that runs `program` on this evidence to `action`.
    pub fn with_job<T>(
        &self,
        program: &Verified,
        workers: &Workers,
        checkpoint: Option<&dyn Saver>,
        action: impl FnOnce(Job) -> T,
    ) -> T {
        let inputs = |index: usize| self.tables.get(index).map_or(&[][..], Vec::as_slice);
        let columns: Vec<_> = self
            .columns
            .iter()
            .map(|(v, cells)| (*v, &cells[..]))
            .collect();
        let spill = (program.disk > 0).then(|| Spill::create(&std::env::temp_dir()).unwrap());
        let control = Control::default();
        action(Job {
            states: &self.states,
            columns: &columns,
            rows: self.rows,
            spill: spill.as_ref(),
            checkpoint,
            ..Job::new(program, &inputs, workers, &control)
        })
    }

    pub fn run(&self, workers: &Workers, checkpoint: Option<&dyn Saver>) -> Result<Workspace> {
        let program = Verified::new(self.program.clone())?;
        let mut workspace = Workspace::new(&program)?;
        self.with_job(&program, workers, checkpoint, |job| job.run(&mut workspace))?;
        Ok(workspace)
    }
}

/// The marginals of variables 0 and 2 from two tables, in a loop over 0 with one over 1 inside.
pub fn looped(lanes: usize) -> Specimen {
    let mut b = Builder::new(&[6, 3, 4, 2, 1], THREADS, 1, 8);
    b.bind(3, Binding::Fixed);
    let (left, right) = (b.input(0, &[0, 1, 3]), b.input(1, &[1, 2]));
    let [cache, sliced, summed] =
        [&[2, 1][..], &[0], &[2]].map(|layout| b.block(layout, Side::Low));
    b.step(right, Builder::ONE, cache, Op::Sum);
    b.begin_loop(&[0], lanes);
    let inner = b.block(&[2], Side::High);
    b.begin_loop(&[1], 1);
    b.skip_zero_cases();
    let entry = b.block(&[], Side::High);
    b.step(left, Builder::ONE, entry, Op::Sum);
    b.step(entry, cache, inner, Op::Sum);
    b.end_loop();
    b.step(inner, Builder::ONE, sliced, Op::Sum);
    b.step(inner, Builder::ONE, summed, Op::Sum);
    b.end_loop();
    let offset = b.store(sliced);
    let [weight, inverse] = [(); 2].map(|()| b.block(&[], Side::Low));
    b.step(summed, Builder::ONE, weight, Op::Sum);
    b.total(weight, Some(inverse));
    let fetched = b.fetch(sliced, offset);
    for (block, offset, variable) in [(fetched, 0, 0), (summed, 6, 2)] {
        let output = b.output(offset, &[variable]);
        b.emit(block, inverse, output, Op::Sum);
    }
    Specimen {
        states: vec![(3, 1)],
        ..Specimen::new(b)
    }
}

/// Three rows and one of padding: variable 0 is a full column, and 1 has an empty cell. Emits the
/// posterior of 1, chooses its state, and then gathers by that state.
pub fn framed(op: Op) -> Specimen {
    let mut b = Builder::new(&[2, 3, 4], THREADS, 1, 8);
    b.bind(0, Binding::PerRow);
    let (input, row) = (b.input(0, &[0, 1]), b.row());
    let [gathered, allowed, joint] = [(); 3].map(|()| b.block(&[row, 1], Side::Low));
    let [weight, inverse, chosen] = [(); 3].map(|()| b.block(&[row], Side::High));
    b.gather(input, gathered);
    b.indicator(1, allowed);
    b.step(gathered, allowed, joint, Op::Sum);
    b.step(joint, Builder::ONE, weight, Op::Sum);
    b.total(weight, Some(inverse));
    let output = b.output(0, &[1, row]);
    b.emit(joint, inverse, output, Op::Sum);
    b.choose(joint, Builder::ONE, op);
    b.gather(input, chosen);
    let output = b.output(12, &[1]);
    b.emit(chosen, Builder::ONE, output, Op::Sum);
    Specimen {
        tables: vec![vec![0.1, 0.6, 0.3, 0.5, 0.25, 0.25]],
        columns: vec![(0, vec![0, 1, 1]), (1, vec![MISSING, 2, MISSING])],
        rows: 3,
        ..Specimen::new(b)
    }
}

/// Two strands sum a table each, one of them in a loop, and a third waits for both and emits the
/// product over variable 1.
pub fn forked() -> Specimen {
    let mut b = Builder::new(&[3, 4, 2, 1], THREADS, 1, 8);
    let (left, right) = (b.input(0, &[0, 1]), b.input(1, &[1, 2]));
    b.begin_strand(&[]);
    let [copy, first] = [&[0, 1][..], &[1]].map(|layout| b.block(layout, Side::Low));
    b.step(left, Builder::ONE, copy, Op::Sum);
    b.step(copy, Builder::ONE, first, Op::Sum);
    b.free(copy);
    b.begin_strand(&[]);
    let second = b.block(&[1], Side::Low);
    b.begin_loop(&[2], 1);
    b.step(right, Builder::ONE, second, Op::Sum);
    b.end_loop();
    b.begin_strand(&[0, 1]);
    let (product, output) = (b.block(&[1], Side::Low), b.output(0, &[1]));
    b.step(first, second, product, Op::Sum);
    b.emit(product, Builder::ONE, output, Op::Sum);
    b.end_fork();
    // The builder would find so little work not worth a thread.
    let strand = |start, end, followers: &[u32]| Strand {
        span: Span(start, end),
        followers: followers.into(),
        urgency: 0,
    };
    let mut specimen = Specimen::new(b);
    specimen.program.forks = vec![Fork {
        strands: vec![strand(0, 2, &[2]), strand(2, 5, &[2]), strand(5, 7, &[])],
        lanes: 2,
    }];
    specimen
}

/// One step, whose result is the output. `scopes` have their last variable fastest.
pub fn stepped(cards: &[u32], scopes: [&[Var]; 3], op: Op) -> Specimen {
    let mut b = Builder::new(&[cards, &[1]].concat(), THREADS, 1, 4);
    let [left, right] = [0, 1].map(|side| b.input(side, scopes[side]));
    let layout: Vec<Var> = scopes[2].iter().rev().copied().collect();
    let (result, output) = (b.block(&layout, Side::Low), b.output(0, scopes[2]));
    b.step(left, right, result, op);
    b.emit(result, Builder::ONE, output, Op::Sum);
    Specimen::new(b)
}

pub fn all() -> Vec<Specimen> {
    let matrices: [&[Var]; 3] = [&[0, 1], &[1, 2], &[0, 2]];
    vec![
        looped(1),
        looped(3),
        looped(THREADS),
        forked(),
        framed(Op::Max),
        framed(Op::Sum),
        stepped(&[3, 5, 36], matrices, Op::Sum),
        stepped(&[4, 6, 20], [&[2, 1, 0], &[1, 2], &[0, 2]], Op::Max),
        stepped(&[3, 64, 2], [&[0, 1], &[2, 1], &[0, 2]], Op::Sum),
        // Four threads share this one.
        stepped(&[33, 512, 32], matrices, Op::Sum),
    ]
}
