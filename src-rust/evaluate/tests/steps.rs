//! Every kernel, in both number types, against a plain sum.

use super::samples::{Specimen, THREADS, stepped};
use crate::{
    base::Var,
    evaluate::{Workspace, machine::Machine, number::Wide},
    program::{
        Instruction, Op, Verified,
        kernel::{Kernel, parts},
    },
    runtime::Workers,
};

fn plain_sum(specimen: &Specimen, cards: &[u32], scopes: [&[Var]; 3], op: Op) -> Vec<f64> {
    let (mut expected, mut states) = (vec![0.0f64; specimen.program.output], vec![0; cards.len()]);
    for mut point in 0..cards.iter().product() {
        for (state, card) in states.iter_mut().zip(cards) {
            (*state, point) = (point % card, point / card);
        }
        let next = |at: u32, &v: &Var| at * cards[v as usize] + states[v as usize];
        let [left, right, at] = scopes.map(|scope| scope.iter().fold(0, next) as usize);
        let product = specimen.tables[0][left] * specimen.tables[1][right];
        expected[at] = if op == Op::Sum {
            expected[at] + product
        } else {
            expected[at].max(product)
        };
    }
    expected
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert!(
            (found - expected).abs() <= 1e-11 * expected.abs(),
            "{found} is not {expected}"
        );
    }
}

/// Returns the kernel that ran.
fn check(workers: &Workers, cards: &[u32], scopes: [&[Var]; 3], op: Op) -> Kernel {
    let specimen = stepped(cards, scopes, op);
    let expected = plain_sum(&specimen, cards, scopes, op);
    assert_close(&specimen.run(workers, None).unwrap().output, &expected);
    let program = Verified::new(specimen.program.clone()).unwrap();
    let mut workspace = Workspace::new(&program).unwrap();
    specimen.with_job(&program, workers, None, |job| {
        job.check(&workspace).unwrap();
        // SAFETY: the job is checked, and has no saver.
        assert!(unsafe { Machine::<Wide>::run(&job, &mut workspace, None) }.is_ok());
    });
    assert_close(&workspace.output, &expected);
    match program.instructions[0] {
        Instruction::Step(step) => step.kernel,
        other => panic!("{other:?} is not a step"),
    }
}

#[test]
fn any_pattern_of_axes_gives_the_plain_sum() {
    let (mut random, workers) = (fastrand::Rng::with_seed(1), Workers::new(Some(THREADS)));
    let mut accesses = std::collections::BTreeSet::new();
    for _ in 0..300 {
        let mut cards = vec![random.choice([4, 16, 37, 67, 130]).unwrap()];
        cards.extend((0..random.usize(..4)).map(|_| random.u32(2..6)));
        let mut scopes = [vec![], vec![], vec![]];
        for v in 0..cards.len() as Var {
            let sides = random
                .choice([0b001, 0b010, 0b011, 0b101, 0b110, 0b111])
                .unwrap();
            (0..3)
                .filter(|side| sides >> side & 1 == 1)
                .for_each(|side| scopes[side].push(v));
        }
        scopes.iter_mut().for_each(|scope| random.shuffle(scope));
        let (scopes, op) = (
            scopes.each_ref().map(Vec::as_slice),
            [Op::Sum, Op::Max][random.usize(..2)],
        );
        if let Kernel::Tiles { access, .. } = check(&workers, &cards, scopes, op) {
            accesses.extend((0..3).map(|side| (side, access[side] as u8)));
        }
    }
    // Only the left operand is never constant.
    assert_eq!(accesses.len(), 8, "{accesses:?}");
}

#[test]
fn threads_share_a_large_step() {
    let (workers, cards) = (Workers::new(Some(THREADS)), [66, 128, 65]);
    assert_eq!(parts(66 * 128 * 65, THREADS), THREADS);
    let scopes: [&[Var]; 3] = [&[0, 1], &[1, 2], &[0, 2]];
    for op in [Op::Sum, Op::Max] {
        assert_ne!(check(&workers, &cards, scopes, op), Kernel::Scalar);
    }
}

/// This needs the processor's flags, which valgrind does not keep.
#[test]
fn the_flags_send_a_run_that_underflows_to_the_wide_type() {
    use crate::schedule::{Builder, Side};
    let mut builder = Builder::new(&[2, 1], 1, 1, 4);
    let (input, weight) = (builder.input(0, &[0]), builder.block(&[], Side::Low));
    builder.step(input, input, weight, Op::Sum);
    builder.total(weight, None);
    let specimen = Specimen {
        tables: vec![vec![3e-200, 4e-200]],
        ..Specimen::new(builder)
    };
    let workspace = specimen.run(&Workers::new(Some(1)), None).unwrap();
    assert_close(&workspace.log_weights, &[2.0 * 5e-200f64.ln()]);
}
