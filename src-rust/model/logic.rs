//! Factors that a rule gives in place of a table: gates, sums and clauses.

use std::sync::Arc;

use super::{Factor, Model, Name, Values, entry_at};
use crate::{
    base::{self, Var},
    runtime::Control,
};

/// When the child of a gate is active.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rule {
    /// All parents are active. With no parents, always.
    And,
    /// Some parent is active. With no parents, never.
    Or,
    /// This many parents are active, or more.
    AtLeast(u32),
    /// An odd number of parents are active.
    Xor,
    /// The only parent is not active.
    Not,
}

impl Rule {
    /// Whether the child is active when `active` of its `parents` are.
    pub fn holds(self, active: usize, parents: usize) -> bool {
        match self {
            Self::And => active == parents,
            Self::Or => active > 0,
            Self::AtLeast(least) => active >= least as usize,
            Self::Xor => active % 2 == 1,
            Self::Not => active == 0,
        }
    }
}

/// A two-state child that is a function of how many of its two-state parents are active.
#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    pub rule: Rule,
    /// The active state of each variable of the scope, so the child's is last. Naming the other
    /// state negates an argument, or the result.
    pub active: Vec<u32>,
}

impl Factor {
    /// `scope` is the parents and then the child, each with its active state.
    pub fn gate(rule: Rule, scope: impl IntoIterator<Item = (Var, u32)>) -> Self {
        let (scope, active) = scope.into_iter().unzip();
        let values = Values::Gate(Arc::new(Gate { rule, active }));
        Self { scope, values }
    }

    /// `scope` is the parents and then the child, whose state is the sum of theirs.
    pub fn sum(scope: Vec<Var>) -> Self {
        let values = Values::Sum;
        Self { scope, values }
    }

    /// Rules out the one assignment in which all these distinct variables have these states. The
    /// clause `x or not y` rules out `x = 0, y = 1`.
    pub fn clause(ruled_out: impl IntoIterator<Item = (Var, u32)>) -> Self {
        let (scope, states): (_, Vec<_>) = ruled_out.into_iter().unzip();
        let values = Values::Clause(states.into());
        Self { scope, values }
    }
}

/// About a millisecond of writing a table out.
const ROWS_PER_CHECK: usize = 1 << 16;

/// The table of a child of `width` states that depends only on a total, to which each parent adds
/// a term for its state.
fn table_of_totals<T: AsRef<[i128]>>(
    terms: &[T],
    width: usize,
    state_at: impl Fn(i128) -> u32,
    control: &Control,
) -> base::Result<Vec<f64>> {
    let rows: usize = terms.iter().map(|terms| terms.as_ref().len()).product();
    let (mut table, mut states) = (vec![0.0; rows * width], vec![0; terms.len()]);
    let mut total = terms.iter().map(|terms| terms.as_ref()[0]).sum();
    for (number, row) in table.chunks_exact_mut(width).enumerate() {
        if number % ROWS_PER_CHECK == 0 {
            control.check()?;
        }
        row[state_at(total) as usize] = 1.0;
        for (state, terms) in states.iter_mut().zip(terms).rev() {
            let terms = terms.as_ref();
            total -= terms[*state];
            *state = (*state + 1) % terms.len();
            total += terms[*state];
            if *state > 0 {
                break;
            }
        }
    }
    Ok(table)
}

impl Gate {
    pub(super) fn expand(&self, control: &Control) -> base::Result<Vec<f64>> {
        let (on, parents) = (self.active[self.active.len() - 1], self.active.len() - 1);
        let term = |&active: &u32| [active == 0, active == 1].map(i128::from);
        let terms = Vec::from_iter(self.active[..parents].iter().map(term));
        let state_at = |active| on ^ u32::from(!self.rule.holds(active as usize, parents));
        table_of_totals(&terms, 2, state_at, control)
    }
}

impl Model {
    /// The integers that name a variable's states. `None` if any name is text.
    pub(crate) fn integers(&self, var: Var) -> Option<Vec<i128>> {
        let integer = |name| match name {
            Name::Int(number) => Some(i128::from(number)),
            Name::Text(_) => None,
        };
        let states = &self.variables[var as usize].states;
        states.names().map(integer).collect()
    }

    pub(super) fn expand_sum(&self, scope: &[Var], control: &Control) -> base::Result<Vec<f64>> {
        let mut terms = Vec::from_iter(scope.iter().filter_map(|&var| self.integers(var)));
        let totals = terms.pop().unwrap_or_default();
        let states = rustc_hash::FxHashMap::from_iter(totals.iter().copied().zip(0..));
        table_of_totals(&terms, totals.len(), |total| states[&total], control)
    }

    pub(super) fn expand_clause(&self, scope: &[Var], states: &[u32], size: usize) -> Vec<f64> {
        let mut table = vec![1.0; size];
        table[entry_at(&self.cards, scope, states.iter().copied())] = 0.0;
        table
    }

    pub(super) fn check_gate(&self, scope: &[Var], gate: &Gate) -> Result<(), String> {
        if !self.bayesian {
            return Err("is a gate, which only a Bayesian network can hold".into());
        }
        if let Some(&var) = scope.iter().find(|&&var| self.cards[var as usize] != 2) {
            let (name, states) = (self.quoted(var), self.cards[var as usize]);
            return Err(format!(
                "is a gate, whose variables need two states, but {name} has {states}"
            ));
        }
        if gate.rule == Rule::Not && scope.len() != 2 {
            let parents = scope.len() - 1;
            return Err(format!("is a Not, which needs one parent, not {parents}"));
        }
        self.check_one_state_each(scope, &gate.active)
    }

    pub(super) fn check_clause(&self, scope: &[Var], states: &[u32]) -> Result<(), String> {
        match self.bayesian {
            true => Err("is a clause, which only a Markov network can hold".into()),
            false => self.check_one_state_each(scope, states),
        }
    }

    fn check_one_state_each(&self, scope: &[Var], states: &[u32]) -> Result<(), String> {
        let exists = |(&var, &state): (&Var, &u32)| state < self.cards[var as usize];
        match scope.len() == states.len() && scope.iter().zip(states).all(exists) {
            true => Ok(()),
            false => Err("must name one state of each of its variables".into()),
        }
    }

    pub(super) fn check_sum(&self, scope: &[Var]) -> Result<(), String> {
        let Some((&child, parents)) = scope.split_last().filter(|_| self.bayesian) else {
            return Err("is a sum, which only a Bayesian network can hold".into());
        };
        let integers = |var| {
            let name = self.quoted(var);
            (self.integers(var))
                .ok_or_else(|| format!("is a sum, but the states of {name} are not all integers"))
        };
        let mut allowed = integers(child)?;
        allowed.sort_unstable();
        let terms = parents.iter().map(|&parent| integers(parent));
        let terms = terms.collect::<Result<Vec<_>, _>>()?;
        // The parents not yet added are in their first states, so each total here can occur.
        let mut totals = vec![terms.iter().map(|terms| terms[0]).sum::<i128>()];
        let check =
            |totals: &[i128]| match totals.iter().find(|t| allowed.binary_search(t).is_err()) {
                Some(total) => Err(format!(
                    "is a sum that can be {total}, which is not one of its states"
                )),
                None => Ok(()),
            };
        check(&totals)?;
        for terms in &terms {
            if totals.len().saturating_mul(terms.len()) > super::MAX_ENTRIES / totals.len() {
                let limit = super::MAX_ENTRIES;
                return Err(format!("needs a table of more than {limit} entries"));
            }
            totals = add_terms(&totals, &Vec::from_iter(terms.iter().map(|t| t - terms[0])));
            check(&totals)?;
        }
        Ok(())
    }
}

/// Every sum of one number from each list, ascending and distinct.
pub(crate) fn add_terms(first: &[i128], second: &[i128]) -> Vec<i128> {
    let sums = second.iter().flat_map(|b| first.iter().map(move |a| a + b));
    let mut sums = Vec::from_iter(sums);
    sums.sort();
    sums.dedup();
    sums
}
