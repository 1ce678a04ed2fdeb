//! Puts the variables of a Bayesian network after their parents, or names a cycle.

use super::{Defect, Model};
use crate::base::Var;

impl Model {
    /// The variables of a Bayesian network, each after its parents and otherwise in model order.
    pub(crate) fn parents_first(&self) -> Result<Vec<Var>, Defect> {
        self.parents_first_by(|var| self.factors[var].parents())
    }

    /// The same, for other arcs than those of the CPTs.
    pub(crate) fn parents_first_by<'a>(
        &self,
        parents_of: impl Fn(usize) -> &'a [Var],
    ) -> Result<Vec<Var>, Defect> {
        let count = self.factors.len();
        let (mut entered, mut done) = (vec![false; count], vec![false; count]);
        let mut order = Vec::with_capacity(count);
        let mut path = Vec::new();
        for root in 0..count {
            if !std::mem::replace(&mut entered[root], true) {
                path.push((root as Var, parents_of(root).iter()));
            }
            while let Some((var, parents)) = path.last_mut() {
                match parents.find(|&&parent| !done[parent as usize]) {
                    None => {
                        done[*var as usize] = true;
                        order.push(*var);
                        path.pop();
                    }
                    Some(&parent) if entered[parent as usize] => {
                        return Err(self.cycle(parent, path.iter().rev().map(|step| step.0)));
                    }
                    Some(&parent) => {
                        entered[parent as usize] = true;
                        path.push((parent, parents_of(parent as usize).iter()));
                    }
                }
            }
        }
        Ok(order)
    }

    fn cycle(&self, start: Var, descendants: impl Iterator<Item = Var>) -> Defect {
        const SHOWN: usize = 12;
        let between = descendants.take_while(|&var| var != start).take(SHOWN + 1);
        let mut names = Vec::from_iter(between.map(|var| self.quoted(var)));
        if let Some(name) = names.get_mut(SHOWN) {
            *name = "...".into();
        }
        let name = self.quoted(start);
        let arcs = String::from_iter(names.iter().map(|between| format!(" -> {between}")));
        let cause = format!("the network has a cycle: {name}{arcs} -> {name}");
        Defect::of_factor(start as usize, cause)
    }
}
