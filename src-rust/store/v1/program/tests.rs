use super::{Convert, Program};
use crate::{
    evaluate::tests::{
        mutation::{for_each_mutant, runs},
        samples::{THREADS, all},
    },
    program::Verified,
    runtime::Workers,
};

fn reloaded(stored: &Program) -> Program {
    postcard::from_bytes(&postcard::to_stdvec(stored).unwrap()).unwrap()
}

#[test]
fn a_stored_program_gives_the_same_results() {
    let workers = Workers::new(Some(THREADS));
    for mut sample in all() {
        let before = sample.run(&workers, None).unwrap();
        let kinds: Vec<_> = sample
            .program
            .kinds()
            .filter(|&kind| kind != "fork")
            .collect();
        let stored = Program::from(&Verified::new(sample.program).unwrap());
        sample.program = (*reloaded(&stored).verified().unwrap()).clone();
        assert!(sample.program.kinds().eq(kinds));
        let after = sample.run(&workers, None).unwrap();
        let mut pairs = before.output.iter().zip(&after.output);
        assert!(pairs.all(|(before, after)| (before - after).abs() <= 1e-12 * before));
        assert_eq!(before.row_states, after.row_states);
    }
}

#[test]
fn a_changed_stored_program_is_refused_or_runs_within_bounds() {
    let (workers, mut refused, mut ran) = (Workers::new(Some(THREADS)), 0, 0);
    for_each_mutant(2, |mutant| {
        match reloaded(&mutant.program.clone().convert()).verified() {
            Ok(program) => ran += usize::from(runs(&mutant, &program, &workers)),
            Err(_) => refused += 1,
        }
    });
    assert!(
        refused > 1000 && ran > 1000,
        "{refused} were refused, and {ran} ran"
    );
}
