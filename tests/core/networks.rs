//! Seeded random networks and evidence.

use fastrand::Rng;
use rcinfer::{Factor, Finding, MISSING, Model, Var, Variable};

use crate::families;

#[derive(Clone, Copy)]
pub struct Shape {
    /// log2 of the most instantiations.
    pub bits: f64,
    pub most_states: u32,
    pub factors: usize,
    /// The most variables in one factor.
    pub arity: usize,
    /// Entries lie within e to plus or minus this. Large values force the wide number type.
    pub spread: f64,
}

pub fn factor(cards: &[u32], scope: Vec<Var>, spread: f64, zeros: f64, rng: &mut Rng) -> Factor {
    let len: u32 = scope.iter().map(|&v| cards[v as usize]).product();
    let mut entry = || {
        if rng.f64() < zeros {
            0.0
        } else {
            (spread * (2.0 * rng.f64() - 1.0)).exp()
        }
    };
    Factor::dense(scope, (0..len).map(|_| entry()).collect::<Vec<f64>>())
}

pub fn random(shape: Shape, rng: &mut Rng) -> Model {
    let (mut cards, mut bits) = (Vec::new(), 0.0);
    while bits + 1.0 <= shape.bits {
        let most = shape.most_states.min((shape.bits - bits).exp2() as u32);
        let card = if rng.u8(..10) == 0 {
            1
        } else {
            rng.u32((most / 3 * 2).max(2)..=most)
        };
        bits += f64::from(card).log2();
        cards.push(card);
    }
    let count = shape.factors;
    let factors = (0..count).map(|_| {
        let mut scope: Vec<Var> = (0..cards.len() as Var).collect();
        rng.shuffle(&mut scope);
        scope.truncate(rng.usize(..=shape.arity).max(rng.usize(..=shape.arity)));
        let zeros = if scope.len() > 1 {
            (2.0 / count as f64).min(0.2)
        } else {
            0.0
        };
        factor(&cards, scope, shape.spread, zeros, rng)
    });
    Model::unnamed(&cards, factors.collect())
}

/// Each variable has up to `arity - 1` parents, and a share of its entries are zero.
fn bayesian(cards: &[u32], shape: Shape, zeros: f64, rng: &mut Rng) -> Model {
    let cpts = (0..cards.len() as Var).map(|child| {
        let mut scope = rng.choose_multiple(0..child, shape.arity - 1);
        scope.truncate(rng.usize(1..shape.arity));
        scope.push(child);
        let drawn = factor(cards, scope, shape.spread, zeros, rng);
        let mut table = drawn.table().unwrap().to_vec();
        for row in table.chunks_mut(cards[child as usize] as usize) {
            if row.iter().all(|&entry| entry == 0.0) {
                row[rng.usize(..row.len())] = 1.0;
            }
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|entry| *entry /= total);
        }
        Factor::dense(drawn.scope, table)
    });
    Model::bayesian(Variable::numbered(cards).to_vec(), cpts.collect()).unwrap()
}

/// A small model of any kind: Markov or Bayesian, dense or long, with or without zeros and
/// wide families.
pub fn any(rng: &mut Rng) -> Model {
    let shape = Shape {
        bits: rng.f64().mul_add(5.0, 8.0),
        most_states: rng.u32(2..=5),
        factors: rng.usize(6..30),
        arity: rng.usize(2..=4),
        spread: [1.0, 3.0, 3.0, 100.0][rng.usize(..4)],
    };
    let markov = random(shape, rng);
    match rng.u8(..8) {
        0 => bayesian(markov.cards(), shape, 0.0, rng),
        1 => bayesian(markov.cards(), shape, 0.4, rng),
        2 => grid(rng.u32(2..=3), 4, rng),
        5 | 6 => families::bayesian(shape.bits, rng),
        7 => families::with_clauses(&markov, rng),
        _ => markov,
    }
}

pub fn grid(height: u32, length: u32, rng: &mut Rng) -> Model {
    let cards = vec![2; (height * length) as usize];
    let down = (0..height * length)
        .filter(|v| (v + 1) % height != 0)
        .map(|v| vec![v, v + 1]);
    let along = (height..height * length).map(|v| vec![v - height, v]);
    Model::unnamed(
        &cards,
        down.chain(along)
            .map(|scope| factor(&cards, scope, 1.0, 0.0, rng))
            .collect(),
    )
}

/// A state for the first variable and a likelihood for the last, each half of the time. Some
/// children of wide families are seen too.
pub fn evidence(model: &Model, rng: &mut Rng) -> Vec<(Var, Finding)> {
    let (cards, last) = (model.cards(), model.cards().len() - 1);
    let weights = (0..cards[last]).map(|_| f64::from(rng.u8(..4))).collect();
    let findings = [
        (0, Finding::State(rng.u32(..cards[0]))),
        (last as Var, Finding::Weights(weights)),
    ];
    let mut findings = Vec::from_iter(findings.into_iter().filter(|_| rng.bool()));
    for child in (1..last).filter(|&v| model.is_bayesian() && model.factors()[v].table().is_none())
    {
        findings.extend(
            (rng.u8(..3) == 0).then(|| (child as Var, Finding::State(rng.u32(..cards[child])))),
        );
    }
    findings
}

/// Columns that are full, patchy or empty.
pub fn columns(model: &Model, rows: usize, rng: &mut Rng) -> Vec<(Var, Vec<u32>)> {
    let mut columns = Vec::new();
    for (variable, &card) in (0..).zip(model.cards()) {
        if let Some(&missing) = [0.0, 0.4, 1.0].get(rng.usize(..5)) {
            let cells = (0..rows).map(|_| {
                if rng.f64() < missing {
                    MISSING
                } else {
                    rng.u32(..card)
                }
            });
            columns.push((variable, cells.collect()));
        }
    }
    rng.shuffle(&mut columns);
    columns
}

/// A variable for each row of a chessboard, whose state is the column of that row's queen.
pub fn queens(size: u32) -> Model {
    let pairs = (0..size).flat_map(|row| (0..row).map(move |other| (other, row)));
    let factors = pairs.map(|(other, row)| {
        let gaps = (0..size * size).map(|at| (at / size).abs_diff(at % size));
        let is_safe = gaps.map(|gap| f64::from(gap != 0 && gap != row - other));
        Factor::dense(vec![other, row], Vec::from_iter(is_safe))
    });
    Model::unnamed(&vec![size; size as usize], factors.collect())
}
