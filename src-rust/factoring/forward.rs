//! Samples the variables that no evidence descends from, given their parents.
//!
//! Left in the query, such families would tie all their parents together.

use fastrand::Rng;

use crate::{
    base::{Result, Var},
    model::{Factor, Model, Name, Values, entry_at},
    runtime::Control,
};

/// About a millisecond of looking at parents.
const PARENTS_PER_CHECK: usize = 1 << 16;

/// Rounding never leads to a state of no weight.
pub fn draw(row: &[f64], rng: &mut Rng) -> u32 {
    let (mut left, mut last) = (rng.f64(), 0);
    for (state, &weight) in (0..).zip(row).filter(|entry| *entry.1 > 0.0) {
        (left, last) = (left - weight, state);
        if left < 0.0 {
            break;
        }
    }
    last
}

fn dense_row<'a>(
    model: &Model,
    family: &Factor,
    table: &'a [f64],
    state_of: impl Fn(Var) -> u32,
) -> &'a [f64] {
    let (parents, width) = (family.parents(), family.width(model.cards()));
    let row = entry_at(model.cards(), parents, parents.iter().map(|&v| state_of(v)));
    &table[row * width..][..width]
}

fn draw_child(model: &Model, family: &Factor, state_of: impl Fn(Var) -> u32, rng: &mut Rng) -> u32 {
    let (parents, width) = (family.parents(), family.width(model.cards()));
    let states = parents.iter().map(|&parent| state_of(parent));
    let names = |v: Var| &model.variables()[v as usize].states;
    match &family.values {
        Values::Dense(table) => draw(dense_row(model, family, table, &state_of), rng),
        Values::NoisyMax(noisy) => {
            let rows = states
                .zip(&noisy.causes)
                .map(|(state, cause)| &cause[state as usize * width..][..width]);
            let drawn = rows.chain([&noisy.leak[..]]).map(|row| draw(row, rng));
            let level = |state: &u32| noisy.levels.iter().position(|level| level == state);
            drawn.max_by_key(level).unwrap_or(0)
        }
        Values::Gate(gate) => {
            let active = states
                .zip(&gate.active)
                .filter(|(state, active)| state == *active);
            gate.active[parents.len()] ^ u32::from(!gate.rule.holds(active.count(), parents.len()))
        }
        Values::Sum => {
            // The total is a state of the child, so it fits even if a part of it does not.
            let add = |total: i64, &v: &Var| match names(v).name(state_of(v) as usize) {
                Name::Int(term) => total.wrapping_add(term),
                Name::Text(_) => total,
            };
            let total = Name::Int(parents.iter().fold(0, add));
            names(family.scope[parents.len()])
                .position(&total)
                .unwrap_or(0)
        }
        Values::Clause(_) => unreachable!("a Bayesian network has no clauses"),
    }
}

/// The distribution of a variable of a Bayesian network, given its parents' `states`.
pub fn row_of(model: &Model, variable: Var, states: &[u32], row: &mut Vec<f64>) {
    let (family, state_of) = (&model.factors()[variable as usize], |v: Var| {
        states[v as usize]
    });
    let width = family.width(model.cards());
    match &family.values {
        Values::Dense(table) => dense_row(model, family, table, state_of).clone_into(row),
        Values::NoisyMax(noisy) => {
            row.clone_from(&noisy.leak);
            for (&parent, cause) in family.parents().iter().zip(&noisy.causes) {
                noisy.raise_row(row, &cause[state_of(parent) as usize * width..][..width]);
            }
        }
        // The others leave nothing to chance.
        _ => {
            let child = draw_child(model, family, state_of, &mut Rng::with_seed(0));
            row.clear();
            row.extend((0..width as u32).map(|state| f64::from(state == child)));
        }
    }
}

/// Fills in these `variables`, which come after their parents, in a `[variable][sample]` table.
pub(super) fn draw_forward(
    model: &Model,
    variables: &[Var],
    states: &mut [u32],
    seed: u64,
    control: &Control,
) -> Result<()> {
    // The other variables were drawn from the seed itself.
    let mut rng = Rng::with_seed(xxhash_rust::xxh3::xxh3_64(&seed.to_le_bytes()));
    let (count, mut work) = (states.len() / model.cards().len().max(1), 0);
    for variable in variables.iter().map(|&v| v as usize) {
        let family = &model.factors()[variable];
        for sample in 0..count {
            work += family.scope.len() + family.width(model.cards());
            if work > PARENTS_PER_CHECK {
                work = 0;
                control.check()?;
            }
            let state_of = |v: Var| states[v as usize * count + sample];
            states[variable * count + sample] = draw_child(model, family, state_of, &mut rng);
        }
    }
    Ok(())
}
