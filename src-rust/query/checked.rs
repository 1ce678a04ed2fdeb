//! A query whose evidence fits its model.

use std::mem::replace;

use xxhash_rust::xxh3::Xxh3;

use super::{Ask, Finding, Key, MISSING, Observation, Query, Rows, Task};
use crate::{
    base::{Error, Result, Var},
    model::Model,
};

#[derive(Clone)]
pub struct CheckedQuery<'a> {
    pub task: &'a Task,
    /// Ascending.
    pub findings: Vec<(Var, &'a Finding)>,
    pub rows: Option<Rows<'a>>,
}

/// Refuses a variable that is out of range or repeated.
pub fn check_distinct(
    model: &Model,
    variables: impl Iterator<Item = Var>,
    place: &str,
) -> Result<()> {
    let mut seen = vec![false; model.cards().len()];
    for variable in variables {
        let cause = match seen.get_mut(variable as usize).map(|s| replace(s, true)) {
            Some(false) => continue,
            Some(true) => format!("{place} names {} twice", model.quoted(variable)),
            None => format!("{place} names variable number {variable}, which the model lacks"),
        };
        return Err(Error::Evidence(cause));
    }
    Ok(())
}

pub fn are_weights(numbers: &[f64]) -> bool {
    numbers.iter().all(|w| w.is_finite() && *w >= 0.0)
}

/// What is wrong with a finding on a variable of so many states.
fn fault_in(finding: &Finding, card: u32) -> Option<String> {
    Some(match finding {
        Finding::State(state) if *state >= card => {
            format!("is state number {state}, but it has {card} states")
        }
        Finding::Weights(weights) if weights.len() != card as usize => {
            format!("has {} weights, but it has {card} states", weights.len())
        }
        Finding::Weights(weights) if !are_weights(weights) => {
            "has a weight that is negative, NaN or infinite".into()
        }
        _ => return None,
    })
}

impl<'a> CheckedQuery<'a> {
    pub fn new(model: &Model, query: &Query<'a>) -> Result<Self> {
        let mut checked = Self {
            task: query.task,
            findings: query.evidence.iter().map(|(v, seen)| (*v, seen)).collect(),
            rows: query.rows,
        };
        checked.findings.sort_unstable_by_key(|finding| finding.0);
        let variables = checked.findings.iter().map(|finding| finding.0);
        let columns = checked.columns().iter().map(|column| column.0);
        check_distinct(model, variables.chain(columns), "the evidence")?;
        let refusal =
            |v, cause| Error::Evidence(format!("the evidence on {} {cause}", model.quoted(v)));
        for &(variable, finding) in &checked.findings {
            if let Some(cause) = fault_in(finding, model.cards()[variable as usize]) {
                return Err(refusal(variable, cause));
            }
        }
        let Some(Rows {
            count,
            columns,
            weights,
        }) = query.rows
        else {
            return Ok(checked);
        };
        let (Task::Evidence | Task::Marginals(_) | Task::Families | Task::Map(_)) = query.task
        else {
            return Err(Error::Argument("this query does not take rows".into()));
        };
        let is_fit = |weights: &[f64]| weights.len() == count && are_weights(weights);
        if weights.is_some_and(|weights| *query.task != Task::Families || !is_fit(weights)) {
            let cause = "weights are for a sum over rows: one finite number of 0 or more for each";
            return Err(Error::Argument(cause.into()));
        }
        for &(variable, cells) in columns {
            let card = model.cards()[variable as usize];
            // `MISSING` wraps to 0.
            let highest = cells.iter().map(|c| c.wrapping_add(1)).fold(0, u32::max);
            if cells.len() != count || highest > card {
                let cause = format!("must be {count} cells, each one of its {card} states");
                return Err(refusal(variable, cause));
            }
        }
        Ok(checked)
    }

    /// A query with no evidence.
    pub fn plain(task: &'a Task) -> Self {
        Self {
            task,
            findings: Vec::new(),
            rows: None,
        }
    }

    pub fn finding(&self, variable: Var) -> Option<&'a Finding> {
        let at = self
            .findings
            .binary_search_by_key(&variable, |finding| finding.0);
        at.ok().map(|at| self.findings[at].1)
    }

    pub fn columns(&self) -> &'a [(Var, &'a [u32])] {
        self.rows.map_or(&[], |rows| rows.columns)
    }

    pub fn row_weights(&self) -> Option<&'a [f64]> {
        self.rows?.weights
    }

    /// How often a row counts in a sum over the rows.
    pub fn weight_of(&self, row: usize) -> f64 {
        self.row_weights().map_or(1.0, |weights| weights[row])
    }

    /// Stands for the states, weights and cells of the evidence.
    pub fn digest(&self) -> u128 {
        let mut hash = Xxh3::new();
        for (_, finding) in &self.findings {
            hash.update(match finding {
                Finding::State(state) => bytemuck::bytes_of(state),
                Finding::Weights(weights) => bytemuck::cast_slice(weights),
            });
        }
        for (variable, cells) in self.columns() {
            hash.update(bytemuck::bytes_of(variable));
            hash.update(bytemuck::cast_slice(cells));
        }
        hash.digest128()
    }

    /// The key of a plan that serves these columns whichever of their cells are empty.
    pub fn key_for_any_cells(&self) -> Key {
        self.key_with(|_| Some(Observation::Column))
    }

    /// A column that is all empty is left out.
    pub fn key(&self) -> Key {
        self.key_with(|cells| match cells.contains(&MISSING) {
            false => Some(Observation::FullColumn),
            true => (cells.iter().any(|&cell| cell != MISSING)).then_some(Observation::Column),
        })
    }

    fn key_with(&self, how: impl Fn(&[u32]) -> Option<Observation>) -> Key {
        let findings = self.findings.iter().map(|&(v, finding)| match finding {
            Finding::State(_) => (v, Observation::State),
            Finding::Weights(_) => (v, Observation::Weights),
        });
        let columns = self.columns().iter();
        let columns = columns.filter_map(|&(v, cells)| Some((v, how(cells)?)));
        let mut observed = Vec::from_iter(findings.chain(columns));
        observed[self.findings.len()..].sort_unstable_by_key(|column| column.0);
        let task = match self.task {
            &Task::Sample { count, .. } => Task::Sample { count, seed: 0 },
            task => task.clone(),
        };
        Key {
            ask: Ask::Task(task),
            observed,
            rows: self.rows.map(|rows| rows.count),
            reserved: 0,
        }
    }
}
