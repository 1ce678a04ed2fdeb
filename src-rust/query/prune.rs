//! Barren variables: those of a Bayesian network that nothing needed descends from.

use super::CheckedQuery;
use crate::{base::Var, model::Model};

/// For each factor: whether it bears on the `needed` variables. The CPT of a barren one sums to 1.
pub fn relevant_factors(model: &Model, needed: impl Iterator<Item = Var>) -> Vec<bool> {
    let mut relevant = vec![!model.is_bayesian(); model.factors().len()];
    let mut pending = Vec::from_iter(needed.filter(|_| model.is_bayesian()));
    while let Some(variable) = pending.pop() {
        if !std::mem::replace(&mut relevant[variable as usize], true) {
            pending.extend(model.factors()[variable as usize].parents());
        }
    }
    relevant
}

/// The variables of a Bayesian network that P(e) and any marginals need, parents first. Each comes
/// with whether it is *weighed*: whether P(e) alone needs it.
pub fn needed_variables(model: &Model, query: &CheckedQuery) -> Vec<(Var, bool)> {
    let weighed = relevant_factors(model, query.findings.iter().map(|finding| finding.0));
    let asked = relevant_factors(model, query.task.marginals().iter().copied());
    let order = model.parents_first().unwrap_or_default().into_iter();
    let needed = order.filter(|&v| weighed[v as usize] || asked[v as usize]);
    needed.map(|v| (v, weighed[v as usize])).collect()
}
