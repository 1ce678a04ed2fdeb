//! Gathers the inputs that several Or gates have in common into gates of their own.
//!
//! That goes a pair at a time, as in Re-Pair compression. The gates that share a pair then meet in
//! one variable instead of two.

use std::collections::BinaryHeap;

use super::draft::{Draft, Literal};
use crate::{
    base::{Result, in_order},
    runtime::Control,
};

/// The inputs that may be looked at, for each that there is. Huge gates that overlap would take the
/// square of their size.
const LOOKS_PER_INPUT: usize = 2000;

fn number(literal: Literal) -> usize {
    2 * literal.var as usize + literal.off as usize
}

/// Of a pair that so many gates take `both` of, and so many `either`. A pair that is always together
/// costs nothing to join. Otherwise both its count and its share matter.
fn merit(both: usize, either: usize) -> Option<i64> {
    let merit = if both == either {
        f64::INFINITY
    } else {
        (both * both) as f64 / either as f64
    };
    (both > 1).then(|| in_order(merit))
}

impl Draft<'_> {
    /// Leaves the families out of order.
    pub(super) fn share_inputs(&mut self, control: &Control) -> Result<()> {
        // For each literal: the Or gates that take it, ascending.
        let mut users = vec![Vec::new(); 2 * self.cards.len()];
        let gates = self.families.iter().enumerate();
        for (at, gate) in gates.filter(|(_, gate)| gate.disjunction().is_some()) {
            (gate.inputs.iter()).for_each(|&input| users[number(input)].push(at));
        }
        let literals =
            (0..self.cards.len() as u32).flat_map(|var| [0, 1].map(|off| Literal { var, off }));
        // Each with no less than the merit of its best pair.
        let shared = literals.filter(|&literal| users[number(literal)].len() > 1);
        let mut queue = BinaryHeap::from_iter(shared.map(|literal| (i64::MAX, literal)));
        let (mut counts, mut met) = (Vec::new(), Vec::new());
        let mut looks = LOOKS_PER_INPUT * self.size();
        while let Some((bound, first)) = queue.pop().filter(|_| looks > 0) {
            control.check()?;
            counts.resize(users.len(), 0);
            for inputs in users[number(first)]
                .iter()
                .map(|&at| &self.families[at].inputs)
            {
                looks = looks.saturating_sub(inputs.len());
                for &other in inputs.iter().filter(|&&other| other != first) {
                    met.extend((counts[number(other)] == 0).then_some(other));
                    counts[number(other)] += 1;
                }
            }
            let partners = met.drain(..).filter_map(|other| {
                let both = std::mem::take(&mut counts[number(other)]);
                let either = users[number(first)].len() + users[number(other)].len() - both;
                Some((merit(both, either)?, other))
            });
            let Some((best, second)) = partners.max() else {
                continue;
            };
            if best < bound {
                queue.push((best, first));
                continue;
            }
            let (both, rest): (Vec<usize>, _) = (users[number(first)].iter())
                .partition(|at| users[number(second)].binary_search(at).is_ok());
            users[number(first)] = rest;
            users[number(second)].retain(|at| both.binary_search(at).is_err());
            let pair = self.new_or(vec![first, second]);
            for &at in &both {
                let inputs = &mut self.families[at].inputs;
                inputs.retain(|&input| input != first && input != second);
                inputs.push(pair);
            }
            queue.extend([pair, first, second].map(|literal| (i64::MAX, literal)));
            users.extend([both, Vec::new()]);
        }
        Ok(())
    }
}
