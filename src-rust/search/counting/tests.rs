//! Counts against the list of all assignments.

use fastrand::Rng;

use super::{components::Joints, formula::Formula, *};
use crate::{
    model::{Factor, Model},
    search::Handed,
};

/// Clauses, gates and tables with repeated, huge and tiny entries, on variables of one to four states.
fn any_model(rng: &mut Rng) -> Model {
    let mut cards = Vec::new();
    let is_binary = rng.bool();
    while cards.iter().product::<u32>() < 3000 {
        cards.push(if is_binary { 2 } else { rng.u32(1..=4) });
    }
    let palettes = [
        &[1.0][..],
        &[1.0, 1.0, 0.3],
        &[0.2, 0.5, 0.7, 3.0],
        &[1.0, 1e-300, 1e250],
    ];
    let (palette, reach) = (palettes[rng.usize(..4)], rng.usize(3..=cards.len()));
    let factors = (0..rng.usize(1..4 * cards.len())).map(|_| {
        let first = rng.usize(..=cards.len() - reach) as u32;
        let mut scope = Vec::from_iter(first..first + reach as u32);
        rng.shuffle(&mut scope);
        scope.truncate(rng.usize(1..=4).max(rng.usize(..=3)));
        let size = scope.iter().map(|&v| cards[v as usize] as usize).product();
        let mut table = Vec::from_iter((0..size).map(|_| palette[rng.usize(..palette.len())]));
        for _ in 0..rng.usize(..=size / 3) {
            table[rng.usize(..size)] = 0.0;
        }
        Factor::dense(scope, table)
    });
    let factors = factors.collect();
    Model::unnamed(&cards, factors)
}

/// Any functions of earlier variables, a few clauses, and a few uneven weights.
fn any_circuit(rng: &mut Rng) -> Model {
    let (inputs, count, mut factors) = (rng.u32(3..7), 12, Vec::new());
    for output in inputs..count {
        let arity = rng.usize(2..=3);
        let mut scope = rng.choose_multiple(0..output, arity);
        let rows = (0..1 << arity).flat_map(|_| [[1.0, 0.0], [0.0, 1.0]][rng.usize(..2)]);
        scope.push(output);
        factors.push(Factor::dense(scope, Vec::from_iter(rows)));
    }
    for _ in 0..rng.usize(..8) {
        let arity = rng.usize(1..=3);
        let mut table = vec![1.0; 1 << arity];
        table[rng.usize(..1 << arity)] = if arity == 1 || rng.u8(..8) == 0 {
            0.3
        } else {
            0.0
        };
        factors.push(Factor::dense(rng.choose_multiple(0..count, arity), table));
    }
    Model::unnamed(&vec![2; count as usize], factors)
}

fn index(model: &Model, scope: &[u32], states: &[u32]) -> usize {
    let next = |at: u32, &v: &u32| at * model.cards()[v as usize] + states[v as usize];
    scope.iter().fold(0, next) as usize
}

fn weight(model: &Model, states: &[u32]) -> Count {
    let entry = |f: &Factor| Count::from(f.table().unwrap()[index(model, &f.scope, states)]);
    model.factors().iter().map(entry).product()
}

/// The model's weight, and the posterior of some variables.
fn listed(model: &Model, scope: &[u32]) -> (Count, Vec<f64>) {
    let cards = model.cards();
    let size = scope.iter().map(|&v| cards[v as usize] as usize).product();
    let (mut sums, mut states) = (vec![Count::ZERO; size], vec![0; cards.len()]);
    loop {
        sums[index(model, scope, &states)] += weight(model, &states);
        let Some(at) = (0..cards.len()).find(|&v| states[v] + 1 < cards[v]) else {
            let total: Count = sums.iter().copied().sum();
            let share = |&sum: &Count| {
                if sum == Count::ZERO {
                    0.0
                } else {
                    (sum / total).value()
                }
            };
            return (total, sums.iter().map(share).collect());
        };
        states[..at].fill(0);
        states[at] += 1;
    }
}

fn counted(prepared: &Arc<Prepared>, task: &Task, rng: &mut Rng) -> Option<Answer> {
    let lanes = rng.usize(1..=3);
    let bytes = prepared.least_bytes(task, lanes) * [1.0, 2.0, 100.0][rng.usize(..3)];
    let (workers, control) = (Workers::new(Some(1)), Control::default());
    let mut counting = Counting::new(prepared, task, lanes, bytes, &control).unwrap();
    let declined: HandOver = &|_, _, _, _| Ok(Handed::default());
    loop {
        match counting
            .advance(f64::MAX, &workers, &control, declined)
            .unwrap()
        {
            Tally::Going => {}
            Tally::Done(answer) => return answer,
            Tally::OutOfRoom => panic!("the least bytes are too few"),
        }
    }
}

fn assert_near(found: &[f64], expected: &[f64], seed: u64) {
    let is_near = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-10 * b.abs() + 1e-290;
    let agrees = found.len() == expected.len() && found.iter().zip(expected).all(is_near);
    assert!(agrees, "seed {seed}: {found:?}, not {expected:?}");
}

#[test]
fn every_task_matches_the_listed_assignments() {
    let (mut possible, mut resolved) = (0, 0);
    for seed in 0..250 {
        let rng = &mut Rng::with_seed(seed);
        let model = if seed < 150 {
            any_model(rng)
        } else {
            any_circuit(rng)
        };
        // With no seconds, nothing is shrunk.
        let seconds = [0.0, 0.01][rng.usize(..2)];
        let mut some = Vec::from_iter(0..model.cards().len() as u32);
        rng.shuffle(&mut some);
        some.truncate(3);
        let (total, joint) = listed(&model, &some);
        let task = Task::Joint(some.clone());
        let prepared = Prepared::new(&model, &task, seconds, seed, &Control::default());
        let prepared = Arc::new(prepared.unwrap());
        resolved += usize::from(!prepared.formula.definitions.is_empty());
        let answer = counted(&prepared, &task, rng);
        assert_eq!(answer.is_none(), total == Count::ZERO, "seed {seed}");
        let Some(answer) = answer else { continue };
        possible += 1;
        assert_near(&answer.values, &joint, seed);

        let answer = counted(&prepared, &Task::Marginals(some.clone()), rng).unwrap();
        assert!(
            (answer.log_evidence[0] - LN_2 * total.log2()).abs() < 1e-9,
            "seed {seed}"
        );
        let marginals = Vec::from_iter(some.iter().flat_map(|&v| listed(&model, &[v]).1));
        assert_near(&answer.values, &marginals, seed);

        let count = 2500;
        let drawn = counted(&prepared, &Task::Sample { count, seed }, rng).unwrap();
        let mut shares = vec![0.0; joint.len()];
        for sample in 0..count {
            let states = Vec::from_iter(drawn.states.iter().copied().skip(sample).step_by(count));
            assert!(weight(&model, &states) != Count::ZERO, "seed {seed}");
            shares[index(&model, &some, &states)] += 1.0 / count as f64;
        }
        let is_near = |(a, b): (&f64, &f64)| (a - b).abs() < 0.05;
        assert!(shares.iter().zip(&joint).all(is_near), "seed {seed}");
    }
    assert!((140..250).contains(&possible), "{possible}");
    assert!(resolved > 30, "{resolved}");
}

/// Too many variables to list, so a count with no learning and no cache is the reference.
fn plain_count(clauses: &[Vec<(u32, bool)>], free: i32) -> f64 {
    let Some(shortest) = clauses.iter().min_by_key(|clause| clause.len()) else {
        return 2f64.powi(free);
    };
    let Some(&(var, _)) = shortest.first() else {
        return 0.0;
    };
    let with = |value| {
        let open = clauses
            .iter()
            .filter(|clause| !clause.contains(&(var, value)));
        let rest = open.map(|clause| clause.iter().copied().filter(|lit| lit.0 != var).collect());
        plain_count(&Vec::from_iter(rest), free - 1)
    };
    with(false) + with(true)
}

/// Blocks that a few shared variables tie together often fail beside one that has been counted with
/// the help of learnt clauses.
#[test]
fn blocks_that_fail_leave_no_wrong_counts_behind() {
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        let (shared, blocks, size) = (5, 3, 7);
        let mut clauses = Vec::new();
        for block in (0..blocks).flat_map(|block| [block; 30]) {
            let mut vars = Vec::from_iter((0..size).map(|at| shared + block * size + at));
            rng.shuffle(&mut vars);
            vars.truncate(rng.usize(2..=3).max(rng.usize(2..=3)));
            vars.push(rng.u32(..shared));
            clauses.push(Vec::from_iter(
                vars.into_iter().map(|var| (var, rng.bool())),
            ));
        }
        let factor = |clause: &Vec<(u32, bool)>| {
            let mut table = vec![1.0; 1 << clause.len()];
            table[clause
                .iter()
                .fold(0, |at, lit| 2 * at + usize::from(!lit.1))] = 0.0;
            Factor::dense(clause.iter().map(|lit| lit.0).collect(), table)
        };
        let count = shared + blocks * size;
        let model = Model::unnamed(
            &vec![2; count as usize],
            clauses.iter().map(factor).collect(),
        );
        let prepared = Prepared::new(&model, &Task::Evidence, 0.0, seed, &Control::default());
        let found = counted(&Arc::new(prepared.unwrap()), &Task::Evidence, rng);
        let found = found.map_or(0.0, |answer| answer.log_evidence[0].exp());
        assert_near(&[found], &[plain_count(&clauses, count as i32)], seed);
    }
}

/// Each branching on one long clause leaves the details of all its other variables waiting.
#[test]
fn ample_bytes_hold_the_longest_path() {
    let (control, workers) = (Control::default(), Workers::new(Some(1)));
    let mut formula = Formula::new(&Model::unnamed(&[2; 1500], Vec::new()), &control).unwrap();
    formula.clauses.push((1..=1500).map(Lit::of));
    let prepared = Arc::new(Prepared {
        joints: Joints::new(&formula),
        scores: vec![0.0; formula.variables()],
        width: 0,
        formula,
    });
    let declined: HandOver = &|_, _, _, _| Ok(Handed::default());
    let fits = |task: &Task, bytes| {
        let mut counting = Counting::new(&prepared, task, 1, bytes, &control).unwrap();
        loop {
            match counting.advance(f64::MAX, &workers, &control, declined) {
                Ok(Tally::Going) => {}
                tally => return matches!(tally.unwrap(), Tally::Done(Some(_))),
            }
        }
    };
    let samples = Task::Sample {
        count: 300,
        seed: 0,
    };
    for task in [Task::Marginals(vec![0]), samples] {
        assert!(!fits(&task, prepared.least_bytes(&task, 1)));
        assert!(fits(&task, prepared.ample_bytes(&task, 1)));
    }
}

/// Weighted independent sets of a dense graph: few solutions, and no tree that could run.
#[test]
fn a_count_that_starts_again_with_advice_finds_the_same() {
    let (control, workers) = (Control::default(), Workers::new(Some(1)));
    let (rng, count) = (&mut Rng::with_seed(0), 90);
    let mut factors = Vec::new();
    for a in 0..count {
        factors.push(Factor::dense(vec![a], vec![1.0, 0.5 + rng.f64()]));
        let barred = |b| Factor::dense(vec![a, b], vec![1.0, 1.0, 1.0, 0.0]);
        factors.extend((0..a).filter(|_| rng.u8(..3) == 0).map(barred));
    }
    let model = Model::unnamed(&vec![2; count as usize], factors);
    let task = Task::Marginals((0..count).collect());
    let prepared = Arc::new(Prepared::new(&model, &task, 0.0, 0, &control).unwrap());
    let expected = counted(&prepared, &task, rng).unwrap();

    let declined: HandOver = &|_, _, _, _| Ok(Handed::default());
    for lanes in [1, 2] {
        let mut counting = Counting::new(&prepared, &task, lanes, 1e8, &control).unwrap();
        while !counting.takes_advice {
            let tally = counting.advance(counting.spent() + 1e-4, &workers, &control, declined);
            assert!(matches!(tally, Ok(Tally::Going)), "it took no advice");
            counting.seek_advice(&control).unwrap();
        }
        let tally = counting.advance(f64::MAX, &workers, &control, declined);
        let Ok(Tally::Done(Some(found))) = tally else {
            panic!("the count has no answer");
        };
        assert_near(&found.log_evidence, &expected.log_evidence, 0);
        assert_near(&found.values, &expected.values, 0);
    }
}

#[test]
fn the_estimate_after_a_batch_of_samples_counts_those_that_are_left() {
    let (control, workers) = (Control::default(), Workers::new(Some(1)));
    let link = |a| Factor::dense(vec![a, a + 1], vec![1.0, 2.0, 3.0, 0.0]);
    let model = Model::unnamed(&[2; 200], (0..199).map(link).collect());
    let task = Task::Sample {
        count: 10 * 64 * MOST_WORDS.count(),
        seed: 0,
    };
    let prepared = Arc::new(Prepared::new(&model, &task, 0.0, 0, &control).unwrap());
    let mut counting = Counting::new(&prepared, &task, 1, 1e9, &control).unwrap();
    let declined: HandOver = &|_, _, _, _| Ok(Handed::default());
    let tally = counting.advance(f64::MAX, &workers, &control, declined);
    assert!(matches!(tally, Ok(Tally::Going)));
    assert_near(&[counting.seconds()], &[10.0 * counting.spent()], 0);
}
