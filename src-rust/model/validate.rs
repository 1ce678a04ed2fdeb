//! The checks that every model passes once, when it is made.

use std::{hash::Hash, sync::Arc};

use rustc_hash::FxHashSet;

use super::{
    Factor, MAX_ENTRIES, MAX_STATES, Model, NoisyMax, States, Values, Variable,
    rows::{first_invalid, normalise, sums_to_one},
    states_at, table_size,
};
use crate::base::{Error, Threshold, Var};

/// Up to this many items are compared in pairs, which is quicker than hashing.
const FEW_ITEMS: Threshold = Threshold::new(16.0, 1.0);

/// Lets a reader point at the line that a defect came from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Place {
    Variable(usize),
    Factor(usize),
}

#[derive(Debug)]
pub(crate) struct Defect {
    pub place: Place,
    pub cause: String,
    /// Dividing a row by its sum would mend it.
    pub unnormalised: bool,
}

impl Place {
    fn defect(self, cause: String) -> Defect {
        Defect {
            place: self,
            cause,
            unnormalised: false,
        }
    }
}

impl Defect {
    pub fn of_factor(position: usize, cause: String) -> Self {
        Place::Factor(position).defect(cause)
    }
}

impl From<Defect> for Error {
    fn from(defect: Defect) -> Self {
        let offer = "; divide each row by its sum, or give weights to Model.markov";
        Self::Model(defect.cause + if defect.unnormalised { offer } else { "" })
    }
}

fn first_repeat<T: Eq + Hash>(items: &[T]) -> Option<&T> {
    if items.len() <= FEW_ITEMS.count() {
        let repeats = |&at: &usize| items[..at].contains(&items[at]);
        return (0..items.len()).find(repeats).map(|at| &items[at]);
    }
    let mut seen = FxHashSet::default();
    items.iter().find(|&item| !seen.insert(item))
}

fn check_states(variable: &Variable) -> Result<(), String> {
    let repeated = match &variable.states {
        States::Named(names) => first_repeat(names),
        States::Counted(_) => None,
    };
    match (variable.states.count(), repeated) {
        (0, _) => Err("has no states".into()),
        (count, _) if count > MAX_STATES => Err(format!(
            "has {count} states, over the limit of {MAX_STATES}"
        )),
        (_, Some(name)) => Err(format!("has two states named {}", name.quoted())),
        _ => Ok(()),
    }
}

impl Model {
    pub(crate) fn checked(
        variables: impl Into<Arc<[Variable]>>,
        factors: Vec<Factor>,
        bayesian: bool,
    ) -> Result<Self, Defect> {
        let mut model = Self::unchecked(variables.into(), factors, bayesian);
        for (var, variable) in model.variables.iter().enumerate() {
            let mut outcome = check_states(variable);
            if model.by_name()[&variable.name] as usize != var {
                outcome = Err("is declared twice".into());
            }
            outcome.map_err(|cause| {
                Place::Variable(var).defect(format!("variable {} {cause}", variable.name.quoted()))
            })?;
        }
        let (variables, factors) = (model.variables.len(), model.factors.len());
        if bayesian && variables != factors {
            let cause = format!("{variables} variables need as many CPTs, not {factors}");
            return Err(Place::Factor(variables.min(factors)).defect(cause));
        }
        (0..factors).try_for_each(|position| model.check_factor(position))?;
        if bayesian {
            model.parents_first()?;
        }
        Ok(model)
    }

    /// This Markov network as a Bayesian one, if its tables are CPTs exactly as they stand.
    pub(crate) fn as_bayesian(&self) -> Option<Self> {
        let mut cpts = vec![None; self.variables.len()];
        for factor in &self.factors {
            let child = *factor.scope.last()? as usize;
            let mut rows = factor.table()?.chunks_exact(self.cards[child] as usize);
            if !rows.all(sums_to_one) || cpts[child].replace(factor.clone()).is_some() {
                return None;
            }
        }
        let mut model = self.clone();
        (model.factors, model.bayesian) = (cpts.into_iter().collect::<Option<_>>()?, true);
        model.parents_first().is_ok().then_some(model)
    }

    /// Also renormalises the rows of a CPT.
    pub(super) fn check_factor(&mut self, position: usize) -> Result<(), Defect> {
        let empty = Values::Dense(Arc::default());
        let mut values = std::mem::replace(&mut self.factors[position].values, empty);
        let factor = &self.factors[position];
        let (scope, parents) = (&factor.scope, factor.parents());
        let defect = |cause: String| {
            Place::Factor(position).defect(match self.bayesian {
                true => format!("the CPT of {} {cause}", self.quoted(position as Var)),
                false => format!("factor {position} {cause}"),
            })
        };
        self.check_scope(position, scope).map_err(defect)?;
        let check_rows = |kind: &str, parents: &[Var], table: &mut [f64]| {
            normalise(table, self.cards[position] as usize).map_err(|(row, sum)| {
                let row = self.describe(parents, row);
                Defect {
                    unnormalised: sum > 0.0,
                    ..defect(format!("has a {kind}{row} that sums to {sum}, not 1"))
                }
            })
        };
        match &mut values {
            Values::NoisyMax(noisy) => {
                let noisy = Arc::make_mut(noisy);
                self.check_noisy(scope, noisy).map_err(defect)?;
                for (parent, table) in parents.chunks(1).zip(&mut noisy.causes) {
                    check_rows("cause", parent, table)?;
                }
                check_rows("leak", &[], &mut noisy.leak)?;
            }
            Values::Gate(gate) => self.check_gate(scope, gate).map_err(defect)?,
            Values::Sum => self.check_sum(scope).map_err(defect)?,
            Values::Clause(states) => self.check_clause(scope, states).map_err(defect)?,
            Values::Dense(table) => {
                self.check_entries(scope, table).map_err(defect)?;
                if self.bayesian {
                    check_rows("row", parents, Arc::make_mut(table))?;
                }
            }
        }
        self.factors[position].values = values;
        Ok(())
    }

    /// For arcs that no CPT stands for.
    pub(crate) fn check_parents(&self, child: usize, parents: &[Var]) -> Result<(), Defect> {
        first_repeat(parents).map_or(Ok(()), |&parent| {
            let (name, parent) = (self.quoted(child as Var), self.quoted(parent));
            let cause = format!("node {name} has the parent {parent} twice");
            Err(Defect::of_factor(child, cause))
        })
    }

    fn check_scope(&self, position: usize, scope: &[Var]) -> Result<(), String> {
        if let Some(var) = scope.iter().find(|&&var| var as usize >= self.cards.len()) {
            Err(format!("names variable {var}, which does not exist"))
        } else if let Some(&var) = first_repeat(scope) {
            Err(format!("names variable {} twice", self.quoted(var)))
        } else if self.bayesian && scope.last() != Some(&(position as Var)) {
            Err("must have that variable last in its scope".into())
        } else {
            Ok(())
        }
    }

    fn check_entries(&self, scope: &[Var], table: &[f64]) -> Result<(), String> {
        let size = table_size(&self.cards, scope).ok_or("has too many entries to count")?;
        if size != table.len() {
            return Err(format!("needs {size} entries, but has {}", table.len()));
        }
        first_invalid(table).map_or(Ok(()), |at| {
            let (entry, place) = (table[at], self.describe(scope, at));
            Err(format!(
                "has the entry {entry}{place}: entries must be finite and not negative"
            ))
        })
    }

    fn check_noisy(&self, scope: &[Var], noisy: &NoisyMax) -> Result<(), String> {
        let Some((&child, parents)) = scope.split_last().filter(|_| self.bayesian) else {
            return Err("is a noisy-MAX, which only a Bayesian network can hold".into());
        };
        let width = self.cards[child as usize] as usize;
        let mut levels = noisy.levels.clone();
        levels.sort_unstable();
        if !levels.into_iter().eq(0..width as u32) {
            return Err("must have each of its states as a level, once".into());
        }
        if noisy.causes.len() != parents.len() {
            let (parents, causes) = (parents.len(), noisy.causes.len());
            return Err(format!("has {parents} parents, but {causes} causes"));
        }
        let causes = parents.iter().map(std::slice::from_ref).zip(&noisy.causes);
        for (parent, table) in causes.chain([(&[][..], &noisy.leak)]) {
            self.check_entries(&[parent, &[child]].concat(), table)?;
            if table.len().saturating_mul(width) > MAX_ENTRIES {
                return Err(format!("needs a table of more than {MAX_ENTRIES} entries"));
            }
        }
        Ok(())
    }

    /// " at (A = a0, B = b1)" for an entry of a table over `scope`.
    pub(crate) fn describe(&self, scope: &[Var], entry: usize) -> String {
        let states = scope.iter().zip(states_at(&self.variables, scope, entry));
        let name = |var: Var| &self.variables[var as usize].name;
        let parts = Vec::from_iter(states.map(|(&var, state)| format!("{} = {state}", name(var))));
        match parts.is_empty() {
            true => String::new(),
            false => format!(" at ({})", parts.join(", ")),
        }
    }
}
