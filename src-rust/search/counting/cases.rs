//! Cuts a count into cases: the entries of a joint, and within each the shares that lanes take.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{Prepared, formula::Lit, trail::Trail};
use crate::{base::Result, query::Task, runtime::Control};

/// Many more cases than lanes even out their loads.
const CASES_PER_LANE: usize = 16;

/// A case is a state of each variable, and then a share. All lanes go through them in one order.
pub struct Cases {
    /// The literals of the states of a joint's variables, after one variable with a single state.
    states: Vec<Vec<Lit>>,
    /// The literals of each share, the largest share first. Each solution lies in just one.
    shares: Vec<Vec<Lit>>,
    pub lanes: usize,
}

impl Cases {
    /// With one share.
    pub fn new(prepared: &Prepared, task: &Task, lanes: usize) -> Self {
        let mut states = vec![vec![Lit::TRUE]];
        if let Task::Joint(variables) = task {
            let all = &prepared.formula.states;
            states.extend(variables.iter().map(|&var| all[var as usize].to_vec()));
        }
        Self {
            states,
            shares: vec![Vec::new()],
            lanes,
        }
    }

    /// Makes enough shares for the lanes. It always halves the share that leaves the most variables
    /// open, on the first of `lits` that is open there: one value often forces far more than the other.
    pub fn share_out(&mut self, lits: &[Lit], trail: &mut Trail, control: &Control) -> Result<()> {
        let wanted = (CASES_PER_LANE * self.lanes).div_ceil(self.entries());
        // Each share with the number of variables that it sets.
        let mut shares = vec![(0, Vec::new())];
        // A half with no solution adds no share, so the tries have a limit of their own.
        for _ in 0..2 * wanted {
            control.check()?;
            let Some((_, largest)) = shares.first().filter(|_| shares.len() < wanted) else {
                break;
            };
            trail.undo_to(0);
            trail.decide_all(largest);
            let Some(&lit) = lits.iter().find(|&&lit| trail.values[lit] == 0) else {
                break;
            };
            let ((_, largest), level) = (shares.remove(0), trail.level());
            for half in [lit, !lit] {
                if trail.decide(half) {
                    shares.push((trail.lits.len(), [&largest[..], &[half]].concat()));
                }
                trail.undo_to(level);
            }
            shares.sort_by_key(|&(set, _)| set);
        }
        trail.undo_to(0);
        self.shares = shares.into_iter().map(|(_, share)| share).collect();
        Ok(())
    }

    pub fn entries(&self) -> usize {
        self.states.iter().map(Vec::len).product()
    }

    pub fn count(&self) -> usize {
        self.entries() * self.shares.len()
    }

    /// The literals of a choice that follows those `chosen`, if there is such a choice.
    pub fn choice(&self, chosen: &[usize], next: usize) -> Option<&[Lit]> {
        match self.states.get(chosen.len()) {
            Some(states) => states.get(next).map(std::slice::from_ref),
            None if chosen.len() == self.states.len() => self.shares.get(next).map(Vec::as_slice),
            None => None,
        }
    }

    /// The lane that counts the case, if this choice makes it whole.
    pub fn owner(&self, chosen: &[usize], next: usize) -> Option<usize> {
        // Zeros rule out entries in patterns, so dealing those in turn could leave a lane none.
        let first = || FxBuildHasher.hash_one(chosen) as usize % self.lanes;
        (chosen.len() == self.states.len()).then(|| (first() + next) % self.lanes)
    }

    /// The joint's entry for some choices. Those that are missing count as the first.
    pub fn entry(&self, chosen: &[usize]) -> usize {
        let state = |at: usize| chosen.get(at).copied().unwrap_or(0);
        (self.states.iter().enumerate()).fold(0, |entry, (at, own)| entry * own.len() + state(at))
    }

    /// The number of their case, in the same way.
    pub fn number(&self, chosen: &[usize]) -> usize {
        let share = chosen.get(self.states.len()).copied().unwrap_or(0);
        self.entry(chosen) * self.shares.len() + share
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Factor, Model};

    /// Where at most one variable holds, all the doubt lies in the half in which none does yet.
    #[test]
    fn the_share_that_stays_large_is_halved_again_and_again() {
        let (count, control) = (60, Control::default());
        let pairs = (0..count).flat_map(|a| (0..a).map(move |b| vec![a, b]));
        let factors = pairs.map(|pair| Factor::dense(pair, vec![1.0, 1.0, 1.0, 0.0]));
        let model = Model::unnamed(&vec![2; count as usize], factors.collect());
        let prepared = Prepared::new(&model, &Task::Evidence, 0.0, 0, &control).unwrap();
        let mut trail = Trail::new(&prepared.formula, 0).unwrap();
        let lits = Vec::from_iter(prepared.first_variables().map(Lit::of));
        let mut cases = Cases::new(&prepared, &Task::Evidence, 2);
        cases.share_out(&lits, &mut trail, &control).unwrap();
        assert_eq!(cases.count(), 2 * CASES_PER_LANE);
        assert_eq!(cases.shares[0].len(), cases.count() - 1);
    }
}
