//! A query for the best assignment, as tables of costs.

use smallvec::SmallVec;

use super::{Bulk, Scope};
use crate::{
    base::{Jagged, Total, Var},
    model::{Factor, entry_at},
    query::Finding,
    structure::{Hypergraph, Role},
};

/// An instantiation costs the constant, plus its entry in each unary table and in each term.
///
/// Variables of role `Sum` are summed out of the weight, and those of role `Max` are chosen.
#[derive(Clone, Debug, Default)]
pub struct Costs {
    /// Its scopes are those of the terms, and have at least two variables.
    pub graph: Hypergraph,
    /// For each term. The last variable of the scope varies fastest.
    pub tables: Jagged<f64>,
    /// For each variable.
    pub unary: Jagged<f64>,
    pub constant: Total,
}

/// Where some of a table's entries lie. Each axis, innermost first, has a stride and its chosen states.
pub fn list_places(
    start: usize,
    axes: impl IntoIterator<Item = (usize, impl ExactSizeIterator<Item = u32>)>,
    places: &mut Vec<usize>,
) {
    places.clear();
    places.push(start);
    for (stride, states) in axes {
        let inner = places.len();
        (1..states.len()).for_each(|_| places.extend_from_within(..inner));
        for (row, state) in places.chunks_exact_mut(inner).zip(states) {
            row.iter_mut().for_each(|at| *at += state as usize * stride);
        }
    }
}

impl Costs {
    /// The variables keep their numbers. One that is observed has that one state, and is in no term.
    /// The factors must be dense.
    pub fn new<'a>(
        cards: &[u32],
        factors: impl Iterator<Item = &'a Factor> + Clone,
        findings: &[(Var, &Finding)],
        roles: Vec<Role>,
    ) -> Self {
        let (mut open, mut seen) = (cards.to_vec(), vec![0; cards.len()]);
        for &(v, finding) in findings {
            if let Finding::State(state) = finding {
                (open[v as usize], seen[v as usize]) = (1, *state as usize);
            }
        }
        let zeros = |&card: &u32| std::iter::repeat_n(0.0, card as usize);
        let mut costs = Self {
            unary: open.iter().map(zeros).collect(),
            ..Self::default()
        };
        for &(v, finding) in findings {
            if let Finding::Weights(weights) = finding {
                let unary = costs.unary[v as usize].iter_mut();
                unary.zip(weights).for_each(|(cost, w)| *cost -= w.ln());
            }
        }
        let mut places = Vec::new();
        for factor in factors {
            let (mut axes, mut stride, mut start) = (SmallVec::<[_; 8]>::new(), 1, 0);
            for &v in factor.scope.iter().rev() {
                start += stride * seen[v as usize];
                axes.extend((open[v as usize] > 1).then_some((v, stride)));
                stride *= cards[v as usize] as usize;
            }
            axes.sort_unstable();
            let all = |&(v, stride): &(Var, usize)| (stride, 0..open[v as usize]);
            list_places(start, axes.iter().rev().map(all), &mut places);
            let (table, scope) = (
                factor.table().unwrap_or(&[]),
                Scope::from_iter(axes.iter().map(|axis| axis.0)),
            );
            costs.add(&scope, places.iter().map(|&at| -table[at].ln()));
        }
        (costs.graph.cards, costs.graph.roles) = (open, roles);
        costs
    }

    /// Adds a table on an ascending scope of any length.
    pub fn add(&mut self, scope: &[Var], entries: impl Iterator<Item = f64>) {
        match scope {
            [] => self.constant += entries.sum::<f64>(),
            &[v] => {
                let unary = self.unary[v as usize].iter_mut();
                unary.zip(entries).for_each(|(cost, more)| *cost += more);
            }
            _ => {
                self.graph.scopes.push(scope.iter().copied());
                self.tables.push(entries);
            }
        }
    }

    pub fn variables(&self) -> usize {
        self.graph.cards.len()
    }

    pub fn bulk(&self) -> Bulk {
        Bulk::with_tables(&self.graph, self.tables.items().len() as f64)
    }

    pub fn bytes(&self) -> f64 {
        self.bulk().bytes()
    }

    /// For each term: the entry that these states select.
    pub fn places(&self, states: &[u32]) -> impl Iterator<Item = usize> {
        let place = |scope: &[Var]| {
            entry_at(
                &self.graph.cards,
                scope,
                scope.iter().map(|&v| states[v as usize]),
            )
        };
        self.graph.scopes.iter().map(place)
    }

    /// Of one state for every variable, summed ones too.
    pub fn cost_of(&self, states: &[u32]) -> f64 {
        let terms = self.tables.iter().zip(self.places(states));
        let terms = terms.map(|(table, place)| table[place]);
        let unary = self.unary.iter().zip(states);
        let unary = unary.map(|(table, &state)| table[state as usize]);
        let mut total = self.constant;
        terms.chain(unary).for_each(|cost| total += cost);
        total.get()
    }
}
