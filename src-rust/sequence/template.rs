//! The families that a step can have, as dense tables on slots.

use std::{ops::Range, sync::Arc};

use rustc_hash::FxHashSet;

use crate::{
    base::{Error, Result, Threshold, Var},
    factoring::chained,
    model::{Factor, Model, Values, table_size},
    program::Op,
    runtime::{Budget, Control},
};

/// Tables are also kept turned up to so many entries in all, if they have at least so many rows.
const TURNED_ENTRIES: Threshold = Threshold::new(1_048_576.0, 16.0);
const SHORTEST_TURNED: Threshold = Threshold::new(8.0, 1.0);

/// A variable as it was some steps ago, or an auxiliary variable of this step.
pub type Slot = u32;

/// A dynamic network as one Bayesian network, whose first nodes are its variables.
#[derive(Clone)]
pub struct Outline {
    pub model: Arc<Model>,
    /// The variable and the lag that each node stands for. Nodes past the end are auxiliary, and
    /// belong to the family that they feed.
    pub stands_for: Vec<(Var, u32)>,
    /// For each variable, ascending: the step from which a family holds, and the node that has it.
    pub families: Vec<Vec<(u32, Var)>>,
    pub is_static: Vec<bool>,
}

pub struct Template {
    /// It has only tables.
    pub model: Arc<Model>,
    /// Each table with its child's axis first, or nothing. Where the child is known or eliminated,
    /// that gives the kernels long strips.
    pub turned: Vec<Vec<f64>>,
    pub is_static: Vec<bool>,
    /// For each variable: the step from which a family holds, and its factors. Empty for a variable
    /// that the answer does not need.
    families: Vec<Vec<(u32, Vec<Var>)>>,
    /// Where each variable's slots start, from lag 0 up, and last where the auxiliary ones do.
    starts: Vec<Slot>,
    pub slot_of_node: Vec<Slot>,
    /// Of each slot.
    pub cards: Vec<u32>,
    /// From this step on, all have the same families.
    pub steady: u32,
}

impl Template {
    /// Keeps the variables that are `wanted`, and those that they descend from at any lag.
    pub fn new(
        outline: &Outline,
        wanted: impl Iterator<Item = Var>,
        op: Op,
        budget: &Budget,
        control: &Control,
    ) -> Result<Self> {
        let (model, count) = (
            dense(&outline.model, op, budget, control)?,
            outline.families.len(),
        );
        let (mut families, mut depths) = (vec![Vec::new(); count], vec![0; count]);
        let (mut pending, mut steady) = (Vec::from_iter(wanted), 1);
        while let Some(variable) = pending.pop().map(|v| v as usize) {
            if !families[variable].is_empty() {
                continue;
            }
            for &(from, node) in &outline.families[variable] {
                let (mut factors, mut seen, mut next) = (vec![node], FxHashSet::default(), 0);
                while let Some(&factor) = factors.get(next) {
                    next += 1;
                    for &parent in model.factors()[factor as usize].parents() {
                        if let Some(&(v, lag)) = outline.stands_for.get(parent as usize) {
                            depths[v as usize] = lag.max(depths[v as usize]);
                            pending.push(v);
                        } else if seen.insert(parent) {
                            factors.push(parent);
                        }
                    }
                }
                steady = steady.max(from);
                families[variable].push((from, factors));
            }
        }
        let (mut starts, mut cards) = (vec![0], Vec::new());
        for (&card, depth) in model.cards().iter().zip(depths) {
            cards.extend(std::iter::repeat_n(card, depth as usize + 1));
            starts.push(cards.len() as Slot);
        }
        // No family that is kept names a lag past its variable's slots.
        let named = outline.stands_for.iter();
        let mut slot_of_node = Vec::from_iter(named.map(|&(v, lag)| starts[v as usize] + lag));
        for &card in &model.cards()[slot_of_node.len()..] {
            slot_of_node.push(cards.len() as Slot);
            cards.push(card);
        }
        Ok(Self {
            turned: turned(&model),
            model,
            is_static: outline.is_static.clone(),
            families,
            starts,
            slot_of_node,
            cards,
            steady,
        })
    }

    pub fn variables(&self) -> usize {
        self.families.len()
    }

    pub fn is_kept(&self, variable: usize) -> bool {
        !self.families[variable].is_empty()
    }

    /// From lag 0 to the longest at which it is a parent.
    #[inline]
    pub fn slots(&self, variable: usize) -> Range<usize> {
        self.starts[variable] as usize..self.starts[variable + 1] as usize
    }

    #[inline]
    pub fn card(&self, variable: usize) -> usize {
        self.model.cards()[variable] as usize
    }

    /// The factors of a step that has so many before it.
    pub fn factors(&self, age: u32) -> impl Iterator<Item = Var> {
        let is_new = move |&(variable, _): &(usize, _)| age == 0 || !self.is_static[variable];
        let new = self.families.iter().enumerate().filter(is_new);
        let held = new.filter_map(move |(_, own)| own.iter().rfind(|family| family.0 <= age));
        held.flat_map(|family| family.1.iter().copied())
    }
}

/// Where tables of these lengths start, if they lie end to end, and their end.
pub fn starts(lengths: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut starts = vec![0];
    lengths.for_each(|len| starts.push(starts[starts.len() - 1] + len));
    starts
}

fn turned(model: &Model) -> Vec<Vec<f64>> {
    let mut room = TURNED_ENTRIES.count();
    let turn = |factor: &Factor| {
        let (table, width) = (
            factor.table().unwrap_or_default(),
            factor.width(model.cards()),
        );
        if table.len() > room || table.len() < SHORTEST_TURNED.count() * width {
            return Vec::new();
        }
        room -= table.len();
        let columns = (0..width).flat_map(|state| table[state..].iter().step_by(width));
        columns.copied().collect()
    };
    model.factors().iter().map(turn).collect()
}

/// For each entry of a family that is written out. Up to so many bytes count as the model's own.
const WRITING_BYTES: f64 = 24.0;
const UNCOUNTED_BYTES: f64 = 8e6;

/// Gates, sums and noisy families become chains of small tables.
fn dense(model: &Arc<Model>, op: Op, budget: &Budget, control: &Control) -> Result<Arc<Model>> {
    if model.compact_factors().next().is_none() {
        return Ok(model.clone());
    }
    // The links of a noisy family must be summed, so a best sequence needs its whole table.
    let is_noisy = |&at: &usize| matches!(model.factors()[at].values, Values::NoisyMax(_));
    let whole = model
        .compact_factors()
        .filter(|at| op == Op::Max && is_noisy(at));
    let whole = Vec::from_iter(whole);
    let entries = |&at: &usize| {
        table_size(model.cards(), &model.factors()[at].scope).unwrap_or(usize::MAX) as f64
    };
    let bytes = WRITING_BYTES * whole.iter().map(entries).sum::<f64>();
    if bytes > UNCOUNTED_BYTES && !budget.admits(bytes) {
        return Err(Error::Budget {
            given: budget.bytes(),
            needed: bytes as u64,
        });
    }
    let tables = whole
        .into_iter()
        .map(|at| Ok((at, Values::Dense(model.written_out(at, control)?))));
    let model = model.with_tables(tables.collect::<Result<_>>()?)?;
    Ok(chained(&model, budget, control)?.into())
}
