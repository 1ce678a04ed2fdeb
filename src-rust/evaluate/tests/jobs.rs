//! Loops, rows and resuming, and the refusal of a job that does not suit its program.

use std::sync::Mutex;

use super::{
    samples::{Specimen, THREADS, all, forked, framed, looped},
    steps::assert_close,
};
use crate::{
    base::{Error, Result},
    evaluate::{Cursor, Job, Saver, Spill, Workspace},
    program::{Instruction, Op, Verified},
    query::MISSING,
    runtime::{Control, Workers},
    schedule::{Binding, Builder},
};

fn workers() -> Workers {
    Workers::new(Some(THREADS))
}

#[test]
fn the_samples_have_every_kind_of_instruction() {
    let samples = all();
    let kinds = samples.iter().flat_map(|sample| sample.program.kinds());
    let kinds: std::collections::BTreeSet<_> = kinds.collect();
    assert_eq!(kinds.len(), 18, "{kinds:?}");
}

#[test]
fn any_number_of_lanes_gives_the_plain_sum() {
    let (tables, mut expected) = (looped(1).tables, [0.0; 10]);
    for (a, b, c) in (0..72).map(|at| (at / 12, at / 4 % 3, at % 4)) {
        let product = tables[0][6 * a + 2 * b + 1] * tables[1][4 * b + c];
        expected[a] += product;
        expected[6 + c] += product;
    }
    let total: f64 = expected[..6].iter().sum();
    for lanes in 1..=THREADS {
        let workspace = looped(lanes).run(&workers(), None).unwrap();
        assert_close(&workspace.output, &expected.map(|weight| weight / total));
        assert_close(&workspace.log_weights, &[total.ln()]);
    }
}

#[test]
fn strands_give_the_same_digits_side_by_side_as_in_turn() {
    let (specimen, mut plain) = (forked(), forked());
    plain.program.forks.clear();
    let expected = plain.run(&workers(), None).unwrap().output;
    let [left, right] = [0, 1].map(|side| &plain.tables[side]);
    let product =
        |b: usize| (left[b] + left[4 + b] + left[8 + b]) * (right[2 * b] + right[2 * b + 1]);
    assert_close(&expected, &[0, 1, 2, 3].map(product));
    for workers in [1, THREADS].map(|threads| Workers::new(Some(threads))) {
        assert_eq!(specimen.run(&workers, None).unwrap().output, expected);
    }
    // A run with a checkpoint may stop before any instruction.
    let taken = snapshots(&specimen);
    assert!(taken.len() >= specimen.program.instructions.len());
    for snapshot in taken {
        assert_eq!(
            resume(&specimen, &workers(), snapshot).unwrap().output,
            expected
        );
    }
}

#[test]
fn each_row_follows_its_own_cells() {
    let workspace = framed(Op::Max).run(&workers(), None).unwrap();
    let posteriors = [0.1, 0.0, 0.5, 0.0, 0.6, 0.0, 0.25, 0.0, 0.3, 1.0, 0.25, 0.0];
    assert_close(&workspace.output[..12], &posteriors);
    assert_eq!(workspace.row_states[4..7], [1, 2, 0]);
    assert_close(&workspace.output[12..], &[0.5, 0.6, 0.25]);
}

#[test]
fn rows_that_share_a_scan_draw_what_their_own_would() {
    let (states, rows) = (300, 5000);
    let mut b = Builder::new(&[3, states as u32, rows as u32], 1, 1, 4);
    b.bind(0, Binding::PerRow);
    let table = b.input(0, &[0, 1]);
    b.choose(table, Builder::ONE, Op::Sum);
    let cells = Vec::from_iter((0..rows as u32).map(|row| row * row % 7 % 3));
    let specimen = Specimen {
        columns: vec![(0, cells.clone())],
        ..Specimen::new(b)
    };
    let drawn = specimen.run(&workers(), None).unwrap().row_states;
    let mut random = fastrand::Rng::with_seed(0);
    for (&cell, &state) in cells.iter().zip(&drawn[rows..]) {
        let weights = &specimen.tables[0][cell as usize * states..][..states];
        let up_to = |end: usize| weights[..end].iter().sum::<f64>();
        let mark = up_to(states) * random.f64();
        assert!((up_to(state as usize)..up_to(state as usize + 1)).contains(&mark));
    }
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, part: &str) {
    let message = outcome.err().expect(part).to_string();
    assert!(message.ends_with(part), "{message}");
}

#[test]
fn evidence_that_does_not_suit_the_program_is_refused() {
    let changed = |mut specimen: Specimen, change: fn(&mut Specimen)| {
        change(&mut specimen);
        specimen.run(&workers(), None)
    };
    assert_refused(changed(looped(1), |s| s.tables[1].truncate(11)), "tables");
    assert_refused(changed(looped(1), |s| s.tables.truncate(1)), "tables");
    assert_refused(changed(looped(1), |s| s.states[0].1 = 2), "evidence");
    assert_refused(changed(looped(1), |s| s.states[0].0 = 5), "evidence");
    let frame = || framed(Op::Max);
    assert_refused(changed(frame(), |s| s.rows = 5), "rows");
    assert_refused(changed(frame(), |s| s.rows = 2), "rows");
    assert_refused(changed(frame(), |s| s.columns[0].1[2] = 2), "cells");
    assert_refused(changed(frame(), |s| s.columns[0].1[2] = MISSING), "cells");
    assert_refused(changed(frame(), |s| s.columns[0].0 = 2), "cells");
}

#[test]
fn memory_that_does_not_suit_the_program_is_refused() {
    let specimen = looped(THREADS);
    let [program, other] = [THREADS, 1].map(|lanes| Verified::new(looped(lanes).program).unwrap());
    let own = || Workspace::new(&program).unwrap();
    specimen.with_job(&program, &workers(), None, |job| {
        assert_refused(job.run(&mut Workspace::new(&other).unwrap()), "workspace");
        let changes: [fn(&mut Workspace); 3] = [
            |w| w.output.clear(),
            |w| w.log_weights.clear(),
            |w| w.row_states.push(0),
        ];
        for change in changes {
            let mut workspace = own();
            change(&mut workspace);
            assert_refused(job.run(&mut workspace), "workspace");
        }
        assert_refused(Job { spill: None, ..job }.run(&mut own()), "spill file");
        assert_refused(
            Job {
                counts: Some(&[]),
                ..job
            }
            .run(&mut own()),
            "counters",
        );
    });
}

type Snapshot = (Cursor, [Vec<u8>; 4]);

/// Starts from a snapshot if it has one, and takes a new one at every chance.
#[derive(Default)]
struct Recorder {
    start: Option<Snapshot>,
    taken: Mutex<Vec<Snapshot>>,
}

impl Saver for Recorder {
    fn restore(&self, memory: [&mut [u8]; 4], _: Option<&Spill>) -> Result<Option<Cursor>> {
        Ok(self.start.as_ref().map(|(cursor, saved)| {
            memory
                .into_iter()
                .zip(saved)
                .for_each(|(part, saved)| part.copy_from_slice(saved));
            cursor.clone()
        }))
    }

    fn damaged(&self) -> Error {
        Error::Argument("damaged".into())
    }

    fn is_due(&self) -> bool {
        true
    }

    fn save(
        &self,
        cursor: &Cursor,
        memory: [&[u8]; 4],
        _: Option<&Spill>,
        _: &Control,
    ) -> Result<()> {
        self.taken
            .lock()
            .unwrap()
            .push((cursor.clone(), memory.map(Vec::from)));
        Ok(())
    }
}

fn snapshots(specimen: &Specimen) -> Vec<Snapshot> {
    let recorder = Recorder::default();
    specimen.run(&workers(), Some(&recorder)).unwrap();
    recorder.taken.into_inner().unwrap()
}

fn resume(specimen: &Specimen, workers: &Workers, start: Snapshot) -> Result<Workspace> {
    specimen.run(
        workers,
        Some(&Recorder {
            start: Some(start),
            ..Recorder::default()
        }),
    )
}

#[test]
fn a_run_resumes_from_any_snapshot() {
    let workers = workers();
    for mut specimen in [looped(1), looped(THREADS)] {
        // Cases that claim to be long make the lanes stop after each round.
        specimen.program.loops[0].operations_per_case = f64::INFINITY;
        let expected = specimen.run(&workers, None).unwrap().output;
        // A recorder keeps no spill file.
        let mut instructions = specimen.program.instructions.iter();
        let store = instructions
            .position(|i| matches!(i, Instruction::Store(..)))
            .unwrap();
        let taken = snapshots(&specimen);
        assert_eq!(
            taken.iter().any(|taken| taken.0.next_case > 0),
            specimen.program.lanes > 1
        );
        for snapshot in taken.into_iter().filter(|taken| taken.0.position <= store) {
            assert_close(
                &resume(&specimen, &workers, snapshot).unwrap().output,
                &expected,
            );
        }
    }
}

#[test]
fn a_snapshot_that_no_run_could_take_is_refused() {
    let (specimen, workers) = (looped(THREADS), workers());
    let at_loop = snapshots(&specimen).swap_remove(1);
    let changes: [fn(&mut Cursor); 9] = [
        |c| c.position = 100,
        |c| c.position = 2,
        |c| c.position = 8,
        |c| c.next_case = 6,
        |c| (c.position, c.next_case) = (0, 1),
        |c| c.states[3] = 2,
        |c| c.states.truncate(3),
        |c| c.scales.truncate(3),
        |c| c.scales[0] = i64::MAX,
    ];
    for change in changes {
        let mut snapshot = at_loop.clone();
        change(&mut snapshot.0);
        assert_refused(resume(&specimen, &workers, snapshot), "damaged");
    }
    let specimen = Specimen {
        columns: Vec::new(),
        ..framed(Op::Max)
    };
    let mut snapshot = snapshots(&specimen).swap_remove(0);
    snapshot.1[3][0] = 2;
    assert_refused(resume(&specimen, &workers, snapshot), "damaged");
}
