//! Turns gates, sums, clauses and noisy families into small dense tables, for one query.
//!
//! Each such family accumulates a term for every parent, in any order and grouping. A *link* is the
//! table that joins two terms into an auxiliary variable, and a *shape* says which are joined. The
//! shapes decide how wide the query is, so they are chosen for all families together.
//!
//! 1. `draft`: the families that the query needs.
//! 2. `noisy` and `bundle`: what the evidence and the task take out of noisy families.
//! 3. `circuit`, with `absorption`, `distribution` and `sharing`: other gates with the same outputs.
//! 4. `sweep` and `shapes`: chains in one common order, or trees that follow a dtree.
//! 5. `links`: the tables.
//! 6. `forward`: the part of a sample, or of the k best, that needs none.
//!
//! The result keeps the model's variables in their places, with the auxiliary ones after them, and
//! gives the same answer. Nothing is subtracted, so small probabilities keep their digits. Time and
//! memory are near linear in the parents, times the square of the values that a family accumulates.
//! Links far larger than the model count against the budget.

mod absorption;
mod bundle;
mod circuit;
mod distribution;
mod draft;
mod forward;
mod links;
mod noisy;
mod shapes;
mod sharing;
mod sweep;
#[cfg(test)]
mod tests;

pub use bundle::Bundle;
pub use circuit::Rewriting;
pub use draft::{Draft, is_always_held};
pub use forward::{draw, row_of};
pub use links::FREE_ENTRIES;
pub use shapes::Shapes;

use crate::{
    base::{Result, Var},
    model::Model,
    query::{Answer, Ask, CheckedQuery, Key, Task},
    runtime::{Budget, Control},
};

/// The way back from an answer on the dense tables.
#[derive(Clone, Debug, Default)]
pub struct WayBack {
    /// The number of the model's own variables, and of its own factors.
    pub variables: usize,
    pub factors: usize,
    /// What a best assignment maximises besides the variables asked: the bundles, and variables
    /// that the others determine. A sum over one of those has one term, and so is a maximum.
    pub also_maximised: Vec<Var>,
    /// The factors that are too wide for `Families` and `Gradients`.
    pub omitted: Vec<usize>,
    pub bundles: Vec<Bundle>,
    /// The variables of a sample that are drawn afterwards, or the gates of the k best, parents first.
    pub drawn_later: Vec<Var>,
}

impl WayBack {
    pub fn to(model: &Model) -> Self {
        Self {
            variables: model.cards().len(),
            factors: model.factors().len(),
            ..Self::default()
        }
    }

    /// Makes an answer on `dense` that to `task` on the `original`, in place.
    pub fn restore(
        &self,
        mut answer: Answer,
        task: &Task,
        [original, dense]: [&Model; 2],
        control: &Control,
    ) -> Result<Answer> {
        let ranks = answer.log_weights.len();
        match task {
            &Task::Sample { count, seed } => {
                answer.states.truncate(self.variables * count);
                forward::draw_forward(
                    original,
                    &self.drawn_later,
                    &mut answer.states,
                    seed,
                    control,
                )?;
            }
            Task::TopK(_) => {
                for bundle in &self.bundles {
                    bundle.unpack(&mut answer, bundle.variable as usize);
                }
                answer.states.truncate(self.variables * ranks);
                forward::draw_forward(original, &self.drawn_later, &mut answer.states, 0, control)?;
            }
            Task::Map(asked) => {
                for (line, bundle) in (asked.len()..).zip(&self.bundles) {
                    bundle.unpack(&mut answer, line);
                }
                answer.states.truncate(asked.len() * ranks);
            }
            Task::Families | Task::Gradients => {
                let (mut read, mut written) = (0, 0);
                for (position, factor) in dense.factors()[..self.factors].iter().enumerate() {
                    let size = factor.table().map_or(0, <[f64]>::len);
                    if self.omitted.binary_search(&position).is_err() {
                        answer.values.copy_within(read..read + size, written);
                        written += size;
                    }
                    read += size;
                }
                answer.values.truncate(written);
                answer.omitted.clone_from(&self.omitted);
            }
            Task::Evidence | Task::Marginals(_) | Task::Joint(_) => {}
        }
        Ok(answer)
    }

    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        let bundles: usize = self.bundles.iter().map(Bundle::bytes).sum();
        4 * (self.also_maximised.len() + self.drawn_later.len()) + 8 * self.omitted.len() + bundles
    }
}

/// The whole model with each family as a chain, in the model's own order.
pub fn chained(model: &Model, budget: &Budget, control: &Control) -> Result<Model> {
    let key = CheckedQuery::plain(&Task::Evidence).key();
    let draft = Draft::plain(model, &key, budget, control)?;
    let shapes = Shapes::listed(&draft);
    Ok(draft.factored(&shapes, control)?.model)
}

/// A query's model with dense tables only.
#[derive(Debug)]
pub struct Factoring {
    pub model: Model,
    pub way_back: WayBack,
    /// The start of an elimination order that the shapes were made for, if they were.
    pub order: Option<Vec<Var>>,
}

impl Factoring {
    /// Whether one from a file has the outline of a factoring of this query, so that an answer on it
    /// can be restored.
    pub fn suits(&self, original: &Model, key: &Key) -> bool {
        let (cards, way_back) = (self.model.cards(), &self.way_back);
        let is_kept = |v: Var| cards.get(v as usize) == original.cards().get(v as usize);
        let is_restorable = match (&key.ask, key.targets()) {
            (Ask::Task(Task::Map(asked)), _) => {
                let mut bundles = way_back.bundles.iter().enumerate();
                way_back
                    .also_maximised
                    .iter()
                    .all(|&v| (v as usize) < cards.len())
                    && bundles.all(|(at, bundle)| {
                        way_back.also_maximised.get(at) == Some(&bundle.variable)
                            && bundle.suits(asked.len(), cards[bundle.variable as usize])
                    })
            }
            (_, Some(asked)) => asked.iter().all(|&v| is_kept(v)),
            (_, None) => {
                cards.starts_with(original.cards())
                    && self.model.factors().len() >= way_back.factors
            }
        };
        is_restorable
            && cards.len() >= way_back.variables
            && way_back
                .drawn_later
                .iter()
                .all(|&v| original.is_bayesian() && (v as usize) < way_back.variables)
            && key.observed.iter().all(|seen| is_kept(seen.0))
            && self.model.compact_factors().next().is_none()
    }
}
