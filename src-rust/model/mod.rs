//! An immutable, validated Bayesian or Markov network.
//!
//! Making one checks each entry once. Copies share their names and tables.

mod ancestry;
mod expand;
mod logic;
mod names;
mod noisy_max;
mod notes;
mod parts;
mod rows;
mod validate;

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

pub(crate) use logic::add_terms;
pub use logic::{Gate, Rule};
pub use names::{states_at, suggest};
pub(crate) use notes::{Caption, Edit, Fingerprint, Notes, Order, Slot, Template, Trigger};
pub(crate) use validate::{Defect, Place};

use crate::base::{Error, Result, Var};

/// The most states that a variable may have.
pub const MAX_STATES: usize = 1 << 24;
/// The most table entries that a file may declare, or that noisy families may expand to.
pub const MAX_ENTRIES: usize = 1 << 27;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    Int(i64),
    Text(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum States {
    /// The integers from 0.
    Counted(u32),
    Named(Arc<[Name]>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    pub name: Name,
    pub states: States,
}

impl Variable {
    /// Variables that, like their states, are named by the integers from 0.
    pub fn numbered(cards: &[u32]) -> Arc<[Self]> {
        let variables = (0..).zip(cards).map(|(number, &card)| Self {
            name: Name::Int(number),
            states: States::Counted(card),
        });
        variables.collect()
    }
}

/// A child that takes the highest level that its leak or any parent produces.
#[derive(Clone, Debug, PartialEq)]
pub struct NoisyMax {
    /// The child's states, from the lowest level to the highest.
    pub levels: Vec<u32>,
    /// For each parent, a `[parent state][child state]` table of distributions.
    pub causes: Vec<Vec<f64>>,
    /// A distribution over the child's states.
    pub leak: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// The last variable of the scope varies fastest.
    Dense(Arc<[f64]>),
    /// Only in a Bayesian network.
    NoisyMax(Arc<NoisyMax>),
    /// Only in a Bayesian network.
    Gate(Arc<Gate>),
    /// Only in a Bayesian network. Integers name all the states, and the child's is the sum of its
    /// parents'. The child must have every sum that they can make.
    Sum,
    /// Only in a Markov network. 0 where every variable of the scope has the state given here, and
    /// 1 elsewhere. With an empty scope it is 0.
    Clause(Arc<[u32]>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Factor {
    /// Distinct variables. In a CPT: the parents, then the child.
    pub scope: Vec<Var>,
    pub values: Values,
}

impl Factor {
    pub fn dense(scope: Vec<Var>, values: impl Into<Arc<[f64]>>) -> Self {
        Self {
            scope,
            values: Values::Dense(values.into()),
        }
    }

    /// The CPT of a root whose states are equally likely.
    pub(crate) fn uniform(var: Var, card: usize) -> Self {
        Self::dense(vec![var], vec![1.0 / card as f64; card])
    }

    /// The CPT of a root that is sure of one state.
    pub(crate) fn certain(var: Var, card: u32, state: u32) -> Self {
        Self::dense(
            vec![var],
            Vec::from_iter((0..card).map(|s| f64::from(s == state))),
        )
    }

    /// `None` unless it is dense. [`Model::table`] writes the others out.
    pub fn table(&self) -> Option<&[f64]> {
        match &self.values {
            Values::Dense(table) => Some(table),
            _ => None,
        }
    }

    /// The length of a row: the number of states of the last variable.
    pub(crate) fn width(&self, cards: &[u32]) -> usize {
        (self.scope.last()).map_or(1, |&var| cards[var as usize] as usize)
    }

    /// The scope of a CPT without its child.
    pub fn parents(&self) -> &[Var] {
        self.scope.split_last().map_or(&[], |(_, parents)| parents)
    }
}

/// The number of entries in a table over `scope`, unless it overflows.
pub fn table_size(cards: &[u32], scope: &[Var]) -> Option<usize> {
    let mut lengths = scope.iter().map(|&var| cards[var as usize] as usize);
    lengths.try_fold(1, usize::checked_mul)
}

/// Where a table over `scope` has its entry for these states of those variables.
#[inline]
pub(crate) fn entry_at(
    cards: &[u32],
    scope: &[Var],
    states: impl IntoIterator<Item = u32>,
) -> usize {
    let inward =
        |at, (&var, state): (&Var, u32)| at * cards[var as usize] as usize + state as usize;
    scope.iter().zip(states).fold(0, inward)
}

/// Adds the size of a table to `total` and gives that size, unless it would pass [`MAX_ENTRIES`].
pub(crate) fn count_entries(total: &mut usize, cards: &[u32], scope: &[Var]) -> Option<usize> {
    let size = table_size(cards, scope).filter(|&size| size <= MAX_ENTRIES - *total)?;
    *total += size;
    Some(size)
}

/// Entries are finite and not negative. In a Bayesian network, factor `v` is the CPT of variable
/// `v`, every row sums to 1, and there is no cycle.
#[derive(Clone, Debug)]
pub struct Model {
    variables: Arc<[Variable]>,
    cards: Vec<u32>,
    factors: Vec<Factor>,
    bayesian: bool,
    by_name: Arc<OnceLock<FxHashMap<Name, Var>>>,
    notes: Option<Arc<Notes>>,
}

impl PartialEq for Model {
    fn eq(&self, other: &Self) -> bool {
        (self.bayesian, &self.variables, &self.factors)
            == (other.bayesian, &other.variables, &other.factors)
    }
}

impl Model {
    /// `cpts[v]` belongs to `variables[v]`. Rows that sum to within 0.01 of 1 are renormalised.
    pub fn bayesian(variables: Vec<Variable>, cpts: Vec<Factor>) -> Result<Self> {
        Ok(Self::checked(variables, cpts, true)?)
    }

    pub fn markov(variables: Vec<Variable>, factors: Vec<Factor>) -> Result<Self> {
        Ok(Self::checked(variables, factors, false)?)
    }

    /// A Markov network whose variables and states are numbered. The caller vouches for it.
    pub fn unnamed(cards: &[u32], factors: Vec<Factor>) -> Self {
        Self::numbered(cards, factors, false)
    }

    /// The same, of either kind.
    pub(crate) fn numbered(cards: &[u32], factors: Vec<Factor>, bayesian: bool) -> Self {
        Self::unchecked(Variable::numbered(cards), factors, bayesian)
    }

    fn unchecked(variables: Arc<[Variable]>, factors: Vec<Factor>, bayesian: bool) -> Self {
        Self {
            cards: variables.iter().map(|v| v.states.count() as u32).collect(),
            variables,
            factors,
            bayesian,
            by_name: Arc::default(),
            notes: None,
        }
    }

    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// The number of states of each variable, at least 1.
    pub fn cards(&self) -> &[u32] {
        &self.cards
    }

    pub fn factors(&self) -> &[Factor] {
        &self.factors
    }

    pub fn is_bayesian(&self) -> bool {
        self.bayesian
    }

    /// The same structure with new values for the factors at these positions.
    pub fn with_tables(&self, tables: Vec<(usize, Values)>) -> Result<Self> {
        let mut model = self.clone();
        for (position, values) in tables {
            let missing = || Error::Model(format!("the model has no factor {position}"));
            model.factors.get_mut(position).ok_or_else(missing)?.values = values;
            model.check_factor(position)?;
        }
        Ok(model)
    }

    /// Pearl's do-operator: each variable loses its parents and takes the given state.
    pub fn intervened(&self, settings: &[(Var, u32)]) -> Result<Self> {
        if !self.bayesian {
            let cause = "an intervention needs a Bayesian network: a Markov network has no parents";
            return Err(Error::Model(cause.into()));
        }
        let mut model = self.clone();
        for &(var, state) in settings {
            let card = self.cards.get(var as usize).filter(|&&card| state < card);
            let missing = || Error::Evidence(format!("no variable {var} with a state {state}"));
            model.factors[var as usize] = Factor::certain(var, *card.ok_or_else(missing)?, state);
        }
        Ok(model)
    }
}
