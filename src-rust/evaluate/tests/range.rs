//! Chains of extreme tables in every tier, against sums whose powers of two have no limit.
//!
//! Those that name the processor's flags need them, and valgrind does not keep them.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::samples::{Specimen, THREADS, all};
use crate::{
    base::Var,
    evaluate::{
        Environment, Tier, Workspace,
        number::{Number, Wide},
    },
    program::{Op, Verified},
    runtime::Workers,
    schedule::{Binding, Builder, Side},
};

/// Two variables that every table has, and one whose state each row gives. The chain's follow.
const HUBS: [Var; 2] = [0, 1];
const SEEN: Var = 2;

#[derive(Clone)]
struct Chain {
    /// The states of the hubs, and of each variable of the chain.
    hubs: [usize; 2],
    states: usize,
    /// Each is `[hub][hub][seen][state][next state]`.
    tables: Vec<Vec<f64>>,
    cells: Vec<u32>,
    op: Op,
    /// How many of the hubs are loops, and the lanes of the first.
    loops: usize,
    lanes: usize,
    /// Whether the result has the first hub, besides the end of the chain.
    keeps_hub: bool,
    spills: bool,
}

impl Chain {
    /// One row, and no hubs to speak of. Each table is `[state][next state]`.
    fn plain(tables: impl Iterator<Item = [f64; 4]>) -> Self {
        Self {
            hubs: [1, 1],
            states: 2,
            tables: tables.map(|table| table.repeat(2)).collect(),
            cells: vec![0],
            op: Op::Sum,
            loops: 0,
            lanes: 1,
            keeps_hub: false,
            spills: false,
        }
    }

    fn drawn(rng: &mut Rng) -> Self {
        let (hubs, states) = (
            [rng.usize(2..8), rng.usize(1..4)],
            [2, 3, 16][rng.usize(..3)],
        );
        let mut pick = |choices: &[f64]| choices[rng.usize(..choices.len())];
        let spread = pick(&[3.0, 100.0, 400.0, 700.0]);
        let by_slice = pick(&[0.0, 0.0, 60.0, 300.0]);
        let (top, zeros) = (
            pick(&[0.0, 0.0, -70.0, 1000.0]),
            pick(&[0.0, 0.0, 0.1, 0.6]),
        );
        // A state that never changes drifts away from the others, and may come back.
        let (stays, length) = (pick(&[0.0, 0.0, 1.0]) > 0.0, pick(&[2.0, 5.0, 12.0, 50.0]));
        let table = |_| {
            let mut table = Vec::new();
            for _ in 0..hubs[0] * hubs[1] * 2 {
                let top = top - by_slice * rng.f64();
                table.extend((0..states * states).map(|at| {
                    let is_zero = rng.f64() < zeros || stays && at % (states + 1) != 0;
                    f64::from(!is_zero) * (top - spread * rng.f64()).exp2()
                }));
            }
            table
        };
        let tables = (0..length as usize).map(table).collect();
        Self {
            hubs,
            states,
            tables,
            cells: (0..[1, 1, 5][rng.usize(..3)])
                .map(|_| rng.u32(..2))
                .collect(),
            op: [Op::Sum, Op::Sum, Op::Max][rng.usize(..3)],
            loops: rng.usize(..3),
            lanes: rng.usize(1..=THREADS),
            keeps_hub: rng.bool(),
            spills: rng.bool(),
        }
    }

    fn end(&self) -> Var {
        SEEN + 1 + self.tables.len() as Var
    }

    /// Emits the posterior of what is kept, and then chooses its states.
    fn specimen(&self) -> Specimen {
        let (rows, op) = (self.cells.len(), self.op);
        let mut cards = vec![self.hubs[0] as u32, self.hubs[1] as u32, 2];
        cards.resize(self.end() as usize + 1, self.states as u32);
        cards.push(rows as u32);
        let mut b = Builder::new(&cards, THREADS, 1, 8);
        b.bind(
            SEEN,
            [Binding::Fixed, Binding::PerRow][usize::from(rows > 1)],
        );
        let (row, free) = (b.row(), &HUBS[self.loops..]);
        let table = |(index, from)| {
            let input = b.input(index, &[HUBS[0], HUBS[1], SEEN, from, from + 1]);
            if rows == 1 {
                return input;
            }
            let gathered = b.block(&[row, from + 1, from, HUBS[1], HUBS[0]], Side::Low);
            b.gather(input, gathered);
            gathered
        };
        let tables = Vec::from_iter((SEEN + 1..self.end()).enumerate().map(table));
        let mut kept = vec![row, self.end()];
        kept.extend(self.keeps_hub.then_some(HUBS[0]));
        let mut result = b.block(&kept, Side::Low);
        for (hub, lanes) in HUBS.into_iter().zip([self.lanes, 1]).take(self.loops) {
            b.begin_loop(&[hub], lanes);
            b.skip_zero_cases();
        }
        let mut message = Builder::ONE;
        for (from, table) in (SEEN + 1..).zip(tables) {
            let next = match from + 1 == self.end() {
                true => result,
                false => b.block(&[&[row, from + 1], free].concat(), Side::High),
            };
            b.step(message, table, next, op);
            message = next;
        }
        (0..self.loops).for_each(|_| b.end_loop());
        if self.spills {
            let offset = b.store(result);
            result = b.fetch(result, offset);
        }
        let [weight, inverse] = [(); 2].map(|()| b.block(&[row], Side::High));
        b.step(result, Builder::ONE, weight, op);
        b.total(weight, Some(inverse));
        kept.reverse();
        let output = b.output(0, &kept);
        b.emit(result, inverse, output, op);
        b.choose(result, Builder::ONE, op);
        let mut specimen = Specimen {
            tables: self.tables.clone(),
            ..Specimen::new(b)
        };
        specimen.program.emits_logs = op == Op::Max;
        // Or its steps would be too small to guard.
        specimen.program.seconds = 0.0;
        match rows {
            1 => specimen.states.push((SEEN, self.cells[0])),
            _ => specimen.columns.push((SEEN, self.cells.clone())),
        }
        specimen
    }

    /// The weights of what is kept, in a row with this cell.
    fn weights(&self, cell: u32) -> Vec<Wide> {
        let (states, op) = (self.states, self.op);
        let mut kept = vec![Wide::ZERO; states * if self.keeps_hub { self.hubs[0] } else { 1 }];
        for case in 0..self.hubs[0] * self.hubs[1] {
            let mut message: Vec<Wide> = vec![Wide::ONE; states];
            for table in &self.tables {
                let slice = &table[(2 * case + cell as usize) * states * states..];
                let next = |to| {
                    let term =
                        |from: usize| message[from] * Wide::from_f64(slice[from * states + to]);
                    (0..states)
                        .map(term)
                        .fold(Wide::ZERO, |a, b| a.combine(b, op))
                };
                message = (0..states).map(next).collect();
            }
            let first = usize::from(self.keeps_hub) * (case / self.hubs[1]) * states;
            for (sum, weight) in kept[first..].iter_mut().zip(message) {
                *sum = sum.combine(weight, op);
            }
        }
        kept
    }

    fn run(&self, workers: &Workers) -> (Tier, Workspace) {
        let specimen = self.specimen();
        let program = Verified::new(specimen.program.clone()).unwrap();
        let mut workspace = Workspace::new(&program).unwrap();
        let tier = specimen.with_job(&program, workers, None, |job| {
            job.run_in_tiers(&mut workspace)
        });
        (tier.unwrap(), workspace)
    }

    fn check(&self, workers: &Workers) -> Tier {
        let ((tier, found), rows) = (self.run(workers), self.cells.len());
        let share = if tier == Tier::Wide { 1e-11 } else { 2e-13 };
        let assert_near = |found: f64, expected: f64, besides: f64| {
            let is_near = (found - expected).abs() <= share * expected.abs() + besides;
            let is_right = found == expected || expected.is_finite() && is_near;
            assert!(is_right, "{found:e} is not {expected:e}, in {tier:?}");
        };
        for (row, &cell) in self.cells.iter().enumerate() {
            let weights = self.weights(cell);
            let total = (weights.iter()).fold(Wide::ZERO, |a, &b| a.combine(b, self.op));
            assert_near(found.log_weights[row], total.ln_scaled(0), share);
            if total == Wide::ZERO {
                continue;
            }
            let posterior = |at: usize| weights[at] * total.reciprocal();
            for (at, &found) in found.output[row..].iter().step_by(rows).enumerate() {
                match self.op {
                    Op::Max => assert_near(found, posterior(at).ln_scaled(0), share),
                    Op::Sum if weights[at] == Wide::ZERO => assert_eq!(found, 0.0),
                    Op::Sum => assert_near(found, posterior(at).to_f64(), 1e-323),
                }
            }
            let state = |v: Var| found.row_states[v as usize * rows + row] as usize;
            let hub = usize::from(self.keeps_hub) * state(HUBS[0]);
            let chosen = posterior(hub * self.states + state(self.end())).to_f64();
            assert!(
                chosen
                    > if self.op == Op::Max {
                        1.0 - 1e-9
                    } else {
                        1e-12
                    }
            );
        }
        tier
    }
}

fn workers() -> Workers {
    Workers::new(Some(THREADS))
}

#[test]
fn a_guard_changes_no_digit_where_nothing_underflows() {
    let workers = workers();
    for specimen in all() {
        let plain = specimen.run(&workers, None).unwrap();
        let program = Verified::new(specimen.program.clone()).unwrap();
        let (mut guarded, _environment) = (Workspace::new(&program).unwrap(), Environment::enter());
        // SAFETY: the same job has just passed its checks, and the workspace is the program's.
        let run = |job: crate::evaluate::Job| unsafe { job.run_guarded(&mut guarded) };
        let tier = specimen.with_job(&program, &workers, None, run);
        assert_eq!(tier.ok(), Some(Tier::Bounded));
        assert_eq!(guarded.output, plain.output);
        assert_eq!(guarded.log_weights, plain.log_weights);
        assert_eq!(guarded.row_states, plain.row_states);
    }
}

#[test]
fn every_tier_that_the_flags_choose_is_exact() {
    let (workers, mut reached) = (workers(), BTreeMap::new());
    for seed in 0..600 {
        println!("seed {seed}");
        let chain = Chain::drawn(&mut Rng::with_seed(seed));
        let way = (chain.check(&workers), chain.op == Op::Max, chain.loops > 0);
        *reached.entry(way).or_insert(0) += 1;
    }
    assert_eq!(reached.len(), 16, "{reached:?}");
}

#[test]
fn the_flags_and_scales_of_lanes_do_not_depend_on_their_timing() {
    let (side_by_side, in_turn, mut compared) = (workers(), Workers::new(Some(1)), 0);
    for seed in 0..100 {
        let chain = Chain {
            loops: 2,
            lanes: THREADS,
            ..Chain::drawn(&mut Rng::with_seed(seed))
        };
        let [(tier, first), (other, second)] = [&side_by_side, &in_turn].map(|w| chain.run(w));
        if tier != Tier::Plain && other != Tier::Plain {
            assert_eq!(tier, other);
            assert_eq!(first.output, second.output);
            assert_eq!(first.log_weights, second.log_weights);
            compared += usize::from(tier != Tier::Wide);
        }
    }
    assert!(compared > 20, "{compared}");
}

/// The second state falls behind by so many powers of two, and then gains some back.
fn drifting(behind: i32, back: i32) -> impl Iterator<Item = [f64; 4]> {
    let factors = |power: i32| {
        let steps = (0..power).step_by(200);
        steps.map(move |done| 0.7 * 0.5f64.powi((power - done).min(200)))
    };
    let falling = factors(behind).map(|factor| [0.7, 0.0, 0.0, factor]);
    falling.chain(factors(back).map(|factor| [factor, 0.0, 0.0, 0.7]))
}

#[test]
fn what_the_flags_saw_go_is_never_missed() {
    let workers = workers();
    for behind in (900..2600).step_by(13) {
        for back in [0, behind - 1050, behind - 500, behind - 30, behind + 3000] {
            let tier = Chain::plain(drifting(behind, back.max(0))).check(&workers);
            // What has left float64 and shows in the end needs the wide type, and nothing else does.
            match behind - back {
                ..1070 if behind > 1600 => assert_eq!(tier, Tier::Wide),
                _ if back == 0 => assert!(tier <= Tier::Bounded, "{behind}: {tier:?}"),
                _ => {}
            }
        }
    }
}

#[test]
fn a_zero_that_the_flags_saw_made_is_no_proof() {
    let workers = workers();
    for loops in 0..3 {
        // Only the state that fell behind survives, in one case of two.
        let tables = drifting(2000, 0).chain([[0.0, 0.0, 0.0, 1.0], [1.0; 4]]);
        let mut chain = Chain::plain(tables);
        (chain.hubs, chain.loops) = ([2, 1], loops);
        (chain.tables.iter_mut()).for_each(|table| table.extend([0.0; 8]));
        assert_eq!(chain.check(&workers), Tier::Wide);
    }
}

#[test]
fn the_flags_leave_a_loose_bound_to_the_upper_run() {
    // The largest entry of each later table belongs to a state that has no weight.
    let unlikely = [0.5f64.powi(100), 0.0, 1.0, 0.0];
    let tables = drifting(2000, 0).chain([[1.0, 0.0, 1.0, 0.0]]);
    let chain = Chain::plain(tables.chain([unlikely; 30]).chain([[0.3, 0.7, 0.0, 0.0]]));
    assert_eq!(chain.check(&workers()), Tier::Bracketed);
}

#[test]
fn a_scale_beyond_a_gauge_raises_the_flags() {
    let tiny = [0.5f64.powi(1020); 4];
    let mut chain = Chain::plain(drifting(2000, 0).chain(std::iter::repeat_n(tiny, 140_000)));
    (chain.hubs, chain.loops) = ([2, 1], 1);
    (chain.tables.iter_mut()).for_each(|table| *table = table.repeat(2));
    assert_eq!(chain.check(&workers()), Tier::Wide);
}
