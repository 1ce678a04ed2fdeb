//! Likelihood weighting: draws a Bayesian network's variables from their own families, parents first.
//!
//! It bounds nothing from above and fails on unlikely evidence. But it takes no notice of the width, and
//! so serves networks of wide gates and noisy families, whose mini-buckets mislead.

use fastrand::Rng;

use super::Tally;
use crate::{
    base::{Jagged, Result, Var},
    estimate::Record,
    factoring::{draw, row_of},
    model::Model,
    query::{CheckedQuery, Finding, needed_variables},
    runtime::{Control, Workers},
};

const BATCH: usize = 16;
/// Below this, a noisy family's row has lost its digits to underflow. Counting that as 0 keeps the
/// lower bound true, and such evidence is far too unlikely for the samples to be trusted.
const LEAST_SURE: f64 = 1e-290;

struct Walk<'a> {
    model: &'a Model,
    asked: &'a [Var],
    /// Each variable, its finding, and whether any evidence descends from it.
    steps: Vec<(Var, Option<&'a Finding>, bool)>,
}

/// Works until `control` stops it.
pub fn sample_forward(
    model: &Model,
    query: &CheckedQuery,
    seed: u64,
    workers: &Workers,
    control: &Control,
    record: &mut Record,
) -> Result<()> {
    control.check()?;
    let step = |(v, is_weighed)| (v, query.finding(v), is_weighed);
    let walk = Walk {
        model,
        asked: query.task.marginals(),
        steps: needed_variables(model, query)
            .into_iter()
            .map(step)
            .collect(),
    };
    let mut rng = Rng::with_seed(seed);
    let mut lanes = Vec::from_iter((0..workers.threads()).map(|_| (rng.fork(), f64::NEG_INFINITY)));
    let (tally, outcome) = Tally::on_lanes(&mut lanes, workers, control, |(rng, heaviest)| {
        walk.batch(heaviest, rng, control)
    });
    lanes.iter().for_each(|lane| record.at_least(lane.1));
    // No sample outweighs the bound that the findings alone give, which is 1 for states.
    let most = query
        .findings
        .iter()
        .map(|finding| finding.1.largest_weight().ln());
    (tally.outcome(most.sum()).into_iter()).for_each(|sampled| record.sampled(sampled));
    outcome
}

impl Walk<'_> {
    /// `heaviest` is the highest log of P(sample, e) so far.
    fn batch(&self, heaviest: &mut f64, rng: &mut Rng, control: &Control) -> Result<Tally> {
        let cards = self.model.cards();
        let (mut samples, mut row) = (vec![(0.0, vec![0; cards.len()]); BATCH], Vec::new());
        for (log_weight, states) in &mut samples {
            let mut log_joint = 0.0;
            for (at, &(v, finding, is_weighed)) in self.steps.iter().enumerate() {
                if at % 64 == 0 {
                    control.check()?;
                }
                row_of(self.model, v, states, &mut row);
                if let Some(finding) = finding {
                    row.iter_mut()
                        .filter(|p| **p < LEAST_SURE)
                        .for_each(|p| *p = 0.0);
                    let logs = (0..)
                        .zip(&row)
                        .map(|(state, p)| p.ln() + finding.weight(state).ln());
                    let most = logs.clone().fold(f64::NEG_INFINITY, f64::max);
                    if most == f64::NEG_INFINITY {
                        (*log_weight, log_joint) = (most, most);
                        break;
                    }
                    row = logs.map(|log| (log - most).exp()).collect();
                    let total: f64 = row.iter().sum();
                    row.iter_mut().for_each(|p| *p /= total);
                    *log_weight += most + total.ln();
                }
                states[v as usize] = draw(&row, rng);
                if is_weighed {
                    log_joint += row[states[v as usize] as usize].ln();
                }
            }
            *heaviest = heaviest.max(log_joint + *log_weight);
        }
        let most = samples
            .iter()
            .fold(f64::NEG_INFINITY, |most, sample| most.max(sample.0));
        if most == f64::NEG_INFINITY {
            return Ok(Tally::of_batch(BATCH, most, &[]));
        }
        let weights = Vec::from_iter(samples.iter().map(|sample| (sample.0 - most).exp()));
        let total: f64 = weights.iter().sum();
        let mut values = Jagged::from_iter(
            self.asked
                .iter()
                .map(|&v| std::iter::repeat_n(0.0, cards[v as usize] as usize)),
        );
        for ((_, states), weight) in samples.iter().zip(weights) {
            (self.asked.iter().enumerate())
                .for_each(|(at, &v)| values[at][states[v as usize] as usize] += weight / total);
        }
        Ok(Tally::of_batch(
            BATCH,
            most + (total / BATCH as f64).ln(),
            values.items(),
        ))
    }
}
