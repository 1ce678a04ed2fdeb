//! What callers ask, and what they get back.

use crate::base::{Error, Result, Var};

/// Each variant says what its [`Answer`] holds. Tables lie end to end, last axis fastest.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Task {
    /// Only `log_evidence`.
    Evidence,
    /// `values`: the posterior of each of these distinct variables.
    Marginals(Vec<Var>),
    /// `values`: the posterior of each factor's scope. Over rows: their sum.
    Families,
    /// `values`: the derivative of log P(e) by each entry of each factor.
    Gradients,
    /// `values`: one posterior table over these distinct variables.
    Joint(Vec<Var>),
    /// `states` and `log_weights` of the best assignment to these distinct variables, with the
    /// others summed out. Over all variables, this is MPE.
    Map(Vec<Var>),
    /// `states` and `log_weights` of up to this many assignments of positive weight, best first.
    TopK(usize),
    /// `states` of every variable in `count` posterior samples.
    Sample { count: usize, seed: u64 },
}

impl Task {
    /// The variables whose marginals are asked for, if any are.
    pub(crate) fn marginals(&self) -> &[Var] {
        match self {
            Self::Marginals(variables) => variables,
            _ => &[],
        }
    }

    /// The variables that the task may be split on, to be answered for each state and merged. `None`
    /// for any. A maximum over sums cannot be taken inside a case of a summed variable.
    pub(crate) fn split_variables(&self) -> Option<&[Var]> {
        match self {
            Self::Map(variables) if !variables.is_empty() => Some(variables),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    State(u32),
    /// A likelihood, with one weight for each state. A set of states has weights 0 and 1.
    Weights(Vec<f64>),
}

impl Finding {
    /// The likelihood that it gives a state.
    pub(crate) fn weight(&self, state: u32) -> f64 {
        match self {
            Self::State(seen) => f64::from(*seen == state),
            Self::Weights(weights) => weights[state as usize],
        }
    }

    pub(crate) fn largest_weight(&self) -> f64 {
        match self {
            Self::State(_) => 1.0,
            Self::Weights(weights) => weights.iter().copied().fold(0.0, f64::max),
        }
    }
}

/// The state of an empty cell, and of every variable in an impossible row's assignment.
pub const MISSING: u32 = u32::MAX;

/// Evidence for each of many rows, on top of the query's own evidence, whose variables are not columns.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    pub count: usize,
    /// Each column's variable, and its state or [`MISSING`] in every row.
    pub columns: &'a [(Var, &'a [u32])],
    /// For `Families`: how often each row counts in the sum. Once, if there are none.
    pub weights: Option<&'a [f64]>,
}

#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    pub task: &'a Task,
    /// Distinct variables, in any order.
    pub evidence: &'a [(Var, Finding)],
    /// For `Evidence`, `Marginals`, `Families` and `Map`.
    pub rows: Option<Rows<'a>>,
}

impl<'a> Query<'a> {
    /// A query without rows.
    pub fn new(task: &'a Task, evidence: &'a [(Var, Finding)]) -> Self {
        let rows = None;
        Self {
            task,
            evidence,
            rows,
        }
    }
}

/// Over rows, samples or ranks, `values` is `[entry][row]` and `states` is `[variable][row]`.
///
/// An impossible row has NaN posteriors and a log of `-inf`, but is an error for `Families`,
/// unless its weight is 0. Without rows, impossible evidence is an error for every task but
/// `Evidence`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answer {
    /// log P(e), once or for each row. Empty for `Map` and `TopK`.
    pub log_evidence: Vec<f64>,
    pub values: Vec<f64>,
    pub states: Vec<u32>,
    pub log_weights: Vec<f64>,
    /// For `Families` and `Gradients`: the positions, ascending, of the factors that are too wide
    /// to write out. `values` has no entries for them.
    pub omitted: Vec<usize>,
}

impl Answer {
    /// The outcome of a query without rows whose evidence is impossible.
    pub(crate) fn impossible(task: &Task) -> Result<Self> {
        if *task != Task::Evidence {
            return Err(Error::Impossible { row: None });
        }
        Ok(Self {
            log_evidence: vec![f64::NEG_INFINITY],
            ..Self::default()
        })
    }
}
