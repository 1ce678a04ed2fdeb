//! Turns a query into costs, and the assignments that a search has found into its answer.

use crate::{
    base::{Result, Total, Var, try_filled},
    bounds::Costs,
    model::{Factor, Model, entry_at},
    program::Op,
    query::{Answer, Finding},
    schedule::Leaf,
    search::Found,
    strategy::Request,
    structure::Role,
};

#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub request: &'a Request<'a>,
    pub findings: &'a [(Var, &'a Finding)],
}

impl<'a> Question<'a> {
    fn model(&self) -> &'a Model {
        self.request.problem.model
    }

    fn has_sums(&self) -> bool {
        self.request.problem.plain == Op::Sum
    }

    /// Those that bear on the query.
    fn factors(&self) -> impl Iterator<Item = &'a Factor> + Clone {
        let factor = |leaf: &Leaf| match leaf {
            Leaf::Input { index, .. } => self.model().factors().get(*index),
            _ => None,
        };
        self.request.problem.leaves.iter().filter_map(factor)
    }

    pub fn costs(&self) -> Result<Costs> {
        let (graph, all) = (&self.request.problem.graph, self.model().cards());
        // A barren variable is in no scope, and has no say.
        let mut cards = vec![1; all.len()];
        let scopes = self
            .factors()
            .flat_map(|factor| &factor.scope)
            .chain(graph.scopes.items());
        let used = scopes.chain(self.findings.iter().map(|finding| &finding.0));
        used.for_each(|&v| cards[v as usize] = all[v as usize]);
        let roles = match self.has_sums() {
            true => graph.roles[..all.len()].to_vec(),
            false => vec![Role::Max; all.len()],
        };
        let control = self.request.cx.control;
        let factors = self.factors().take_while(|_| control.check().is_ok());
        let costs = Costs::new(&cards, factors, self.findings, roles);
        control.check().map(|()| costs)
    }

    /// Without sums, the weights are read from the tables again, and hold none of the search's rounding.
    pub fn answer(&self, found: Vec<Found>) -> Result<Option<Answer>> {
        let mut ranked = Vec::from_iter(found.into_iter().map(|found| {
            let mut states = found.states.to_vec();
            for &(v, finding) in self.findings {
                if let Finding::State(state) = finding {
                    states[v as usize] = *state;
                }
            }
            (
                if self.has_sums() {
                    -found.cost
                } else {
                    self.log_weight(&states)
                },
                states,
            )
        }));
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let all = Vec::from_iter(0..self.request.cx.network.model.cards().len() as Var);
        let asked = self.request.key.targets().unwrap_or(&all);
        let mut states = try_filled(asked.len() * ranked.len(), 0)?;
        for (at, state) in states.iter_mut().enumerate() {
            *state = ranked[at % ranked.len()].1[asked[at / ranked.len()] as usize];
        }
        Ok((!ranked.is_empty()).then(|| Answer {
            states,
            log_weights: ranked.iter().map(|rank| rank.0).collect(),
            ..Answer::default()
        }))
    }

    fn log_weight(&self, states: &[u32]) -> f64 {
        let place = |scope: &[Var]| {
            entry_at(
                self.model().cards(),
                scope,
                scope.iter().map(|&v| states[v as usize]),
            )
        };
        let entries = self
            .factors()
            .filter_map(|factor| Some(factor.table()?[place(&factor.scope)]));
        let likelihoods = self
            .findings
            .iter()
            .filter_map(|(v, finding)| match finding {
                Finding::Weights(weights) => Some(weights[states[*v as usize] as usize]),
                Finding::State(_) => None,
            });
        entries.chain(likelihoods).map(f64::ln).sum::<Total>().get()
    }
}
