//! Says where to branch in a part that is too dear to evaluate, so that its cases become cheap.
//!
//! The centre of a tree cuts a model into parts, but says nothing of what zeros force. So this
//! simplifies the part, and ranks the variables of its dearest steps by the zeros around them.

use std::sync::Arc;

use crate::{
    base::{Result, Threshold, Var},
    model::Model,
    optimise::{Effort, find_dtree},
    program::timing::SECONDS_PER_OPERATION,
    query::Task,
    runtime::{Control, Workers},
    simplify::{self, simplify},
    structure::Hypergraph,
};

/// A part is split if its greedy tree would run for this many times the seconds of simplifying it.
const WORTH_A_SPLIT: Threshold = Threshold::new(200.0, 1e-6);
/// What a table with no zero counts for, beside the share of zeros in one that has them.
const PLAIN_TABLE: f64 = 0.01;

pub struct Advice {
    /// The seconds that the advice has taken, and those of a run on a greedy tree.
    pub spent: f64,
    pub run: f64,
    /// The best first. There are none if the part is cheap as it is.
    pub variables: Vec<Var>,
}

impl Advice {
    pub fn on(part: &Arc<Model>, control: &Control) -> Result<Self> {
        let mut advice = Self {
            spent: simplify::seconds(part),
            run: 0.0,
            variables: Vec::new(),
        };
        let simplified = simplify(part, &[], &Task::Evidence, control)?;
        let Some(left) = simplified.and_then(|found| found.reduction) else {
            return Ok(advice);
        };
        let (run, loads) = greedy_loads(&left.model, control)?;
        advice.run = run;
        if run > WORTH_A_SPLIT.get() * advice.spent {
            let (zeros, cards) = (zeros_around(&left.model), left.model.cards());
            let score = |var: usize| zeros[var] * loads[var];
            let mut ranked = Vec::from_iter((0..cards.len()).filter(|&var| cards[var] > 1));
            ranked.sort_by(|&a, &b| score(b).total_cmp(&score(a)));
            advice
                .variables
                .extend(ranked.into_iter().map(|var| left.origins[var]));
        }
        Ok(advice)
    }
}

/// On a greedy tree: the seconds of a run, and the multiply-adds that range over each variable.
fn greedy_loads(model: &Model, control: &Control) -> Result<(f64, Vec<f64>)> {
    let scopes = model.factors().iter().map(|factor| {
        let mut scope = factor.scope.to_vec();
        scope.sort_unstable();
        scope
    });
    let graph = Hypergraph::summed(model.cards().to_vec(), scopes.collect());
    let effort = Effort {
        seconds: Some(0.0),
        ..Effort::default()
    };
    let dtree = find_dtree(&graph, &effort, &Workers::new(Some(1)), control)?;
    let (contexts, mut loads) = (dtree.contexts(&graph), vec![0.0; model.cards().len()]);
    for node in dtree.leaves..dtree.nodes() {
        let cluster = Vec::from_iter(dtree.cluster(&graph, &contexts, node));
        let size = graph.size(&cluster);
        cluster.iter().for_each(|&var| loads[var as usize] += size);
    }
    let operations = dtree.measure(&graph, &contexts).operations;
    Ok((SECONDS_PER_OPERATION * operations, loads))
}

/// For each variable: the shares of zeros in the tables that join it to others, summed.
fn zeros_around(model: &Model) -> Vec<f64> {
    let mut zeros = vec![0.0; model.cards().len()];
    for factor in model.factors().iter().filter(|f| f.scope.len() > 1) {
        let table = factor.table().unwrap_or(&[1.0]);
        let count = table.iter().filter(|&&entry| entry == 0.0).count();
        let share = PLAIN_TABLE + count as f64 / table.len() as f64;
        (factor.scope.iter()).for_each(|&var| zeros[var as usize] += share);
    }
    zeros
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Factor;

    /// Each pair of the variables is joined, and so is each of them to the last, by a table with a zero.
    fn clique_with_hub(count: Var) -> Arc<Model> {
        let pairs = (0..count).flat_map(|a| (0..a).map(move |b| vec![a, b]));
        let plain = pairs.map(|pair| Factor::dense(pair, vec![1.0, 2.0, 3.0, 1.0]));
        let barring = (0..count).map(|v| Factor::dense(vec![v, count], vec![1.0, 2.0, 3.0, 0.0]));
        let cards = vec![2; count as usize + 1];
        Model::unnamed(&cards, plain.chain(barring).collect()).into()
    }

    #[test]
    fn a_dear_part_is_split_where_its_zeros_are_and_a_cheap_one_is_not() {
        let advised = |count| Advice::on(&clique_with_hub(count), &Control::default()).unwrap();
        assert_eq!(advised(40).variables[0], 40);
        assert!(advised(8).variables.is_empty());
    }
}
