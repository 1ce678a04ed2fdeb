//! A model made ready for counting, and the time and memory that a count on it takes.

use super::{
    EVALUATOR_SHARE, SECONDS_PER_WORK, USUAL_DEPTH, components::Joints, details::Detail,
    formula::Formula, guide, least_detail, shrink, walk::Counter,
};
use crate::{
    base::Result,
    model::{Factor, Model},
    query::Task,
    runtime::Control,
};

/// What a lane takes for each variable, on a path that branches on them all, and for each literal.
const BYTES_PER_VARIABLE: f64 = 800.0;
const BYTES_PER_LITERAL: f64 = 48.0;
const LEAST_SPARE: f64 = 2e5;
/// The share of the preparation's seconds for improving the tree.
const TREE_SHARE: f64 = 0.05;
const SECONDS_PER_TABLE: f64 = 3e-6;
const SECONDS_PER_ENTRY: f64 = 2e-8;
const SECONDS_PER_LITERAL: f64 = 2e-7;
/// A plan names the variables behind so many of the first branchings.
const NAMED: usize = 8;

#[derive(Debug)]
pub struct Prepared {
    pub(super) formula: Formula,
    pub(super) joints: Joints,
    pub(super) scores: Vec<f32>,
    /// Of the tree that guides the search.
    pub width: usize,
}

impl Prepared {
    /// The model is dense. Shrinking it and finding a tree stop after about so many seconds. It
    /// serves the `task`, P(e) and samples.
    pub fn new(
        model: &Model,
        task: &Task,
        seconds: f64,
        seed: u64,
        control: &Control,
    ) -> Result<Self> {
        let formula = Formula::new(model, control)?;
        let asked = match task {
            Task::Marginals(variables) | Task::Joint(variables) => &variables[..],
            _ => &[],
        };
        let formula = shrink::shrink(formula, asked, (seconds / SECONDS_PER_WORK) as u64, control)?;
        let (scores, width) = guide::scores(&formula, TREE_SHARE * seconds, seed, control)?;
        Ok(Self {
            scores,
            width,
            joints: Joints::new(&formula),
            formula,
        })
    }

    /// Roughly the seconds that the least preparation takes.
    pub fn least_seconds(model: &Model) -> f64 {
        let of_factor = |factor: &Factor| {
            let entries = factor.table().unwrap_or_default().len() as f64;
            SECONDS_PER_TABLE + SECONDS_PER_ENTRY * entries + SECONDS_PER_LITERAL * literals(factor)
        };
        model.factors().iter().map(of_factor).sum()
    }

    /// Roughly what a count's literals take, which can be told before they are made.
    pub fn literal_bytes(model: &Model) -> f64 {
        BYTES_PER_LITERAL * model.factors().iter().map(literals).sum::<f64>()
    }

    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        let definitions = 12 * self.formula.definitions.items().len();
        32 * self.formula.size() + 96 * self.formula.variables() + definitions
    }

    /// What each lane takes beside its spare bytes.
    fn lane_bytes(&self, kind: Detail, entries: f64) -> f64 {
        let by_variable = BYTES_PER_VARIABLE + 16.0 * (kind.words() + 1) as f64;
        let literals = BYTES_PER_LITERAL * self.formula.size() as f64;
        by_variable * self.formula.variables() as f64 + literals + 16.0 * entries
    }

    /// The spare bytes of a lane in which the details of a path of so many components fit.
    pub(super) fn spare(&self, kind: Detail, depth: usize) -> f64 {
        let variables = self.formula.variables();
        let waiting = (variables + 1) * variables.min(depth) / 2;
        let details = Counter::spare_for(kind, waiting as f64) / (1.0 - EVALUATOR_SHARE);
        LEAST_SPARE
            + if kind == Detail::Nothing {
                0.0
            } else {
                details
            }
    }

    /// The entries of a joint, and the bytes of any other answer.
    pub(super) fn entries(&self, task: &Task) -> (f64, f64) {
        let states = |&var: &u32| self.formula.states[var as usize].len() as f64;
        match task {
            Task::Joint(variables) => (variables.iter().map(states).product(), 0.0),
            Task::Marginals(variables) => (1.0, 8.0 * variables.iter().map(states).sum::<f64>()),
            Task::Sample { count, .. } => {
                (1.0, 4.0 * *count as f64 * self.formula.states.len() as f64)
            }
            _ => (1.0, 0.0),
        }
    }

    /// The bytes that a count on so many lanes needs, its answer included.
    pub fn least_bytes(&self, task: &Task, lanes: usize) -> f64 {
        self.bytes_with(least_detail(task), USUAL_DEPTH, task, lanes)
    }

    /// The bytes with which it cannot run out of room.
    pub fn ample_bytes(&self, task: &Task, lanes: usize) -> f64 {
        self.bytes_with(least_detail(task), usize::MAX, task, lanes)
    }

    pub(super) fn bytes_with(&self, kind: Detail, depth: usize, task: &Task, lanes: usize) -> f64 {
        let (entries, answer) = self.entries(task);
        let lane = self.lane_bytes(kind, entries) + self.spare(kind, depth);
        answer + 8.0 * entries + lanes as f64 * lane
    }

    /// The variables that the search is likely to branch on first.
    pub(super) fn first_variables(&self) -> impl Iterator<Item = usize> {
        let mut variables = Vec::from_iter(1..self.formula.variables());
        let score = |var: usize| self.scores[var] + self.joints.degree(var) as f32;
        variables.sort_by(|&a, &b| score(b).total_cmp(&score(a)));
        variables.into_iter()
    }

    /// The model's variables behind the first of those.
    pub fn first_branched(&self) -> Vec<u32> {
        let states = &self.formula.states;
        let owner = |var| {
            states
                .iter()
                .position(|lits| lits.iter().any(|lit| lit.var() == var))
        };
        let mut owners = Vec::new();
        for owner in self.first_variables().take(NAMED).filter_map(owner) {
            owners.extend((!owners.contains(&(owner as u32))).then_some(owner as u32));
        }
        owners
    }
}

/// A run of equal entries mostly takes one clause or none.
fn literals(factor: &Factor) -> f64 {
    let runs = factor.table().unwrap_or_default().chunk_by(|a, b| a == b);
    (runs.count() * factor.scope.len()) as f64
}
