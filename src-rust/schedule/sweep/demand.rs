//! What the way down must compute: which items it visits, and whose inward results it reads.

use super::{Goal, Readout, homes::find_homes};
use crate::{
    base::Jagged,
    schedule::{
        Items,
        items::{Kind, Source},
    },
};

#[derive(Clone, Copy, Default)]
pub struct Need {
    /// Whether the sweep reads or chooses anything in or below the item.
    pub visited: bool,
    /// Whether its result must be there when its consumer is visited.
    pub value: bool,
    /// The depth of the innermost scope in which the sweep computes the item, for the sake of its
    /// own result or a later one.
    pub redone_at: u32,
}

pub struct Demand<'a> {
    pub items: &'a Items<'a>,
    pub needs: Vec<Need>,
    /// For each of [`Items::index`].
    readings: Jagged<u32>,
}

impl<'a> Demand<'a> {
    /// `weighing` is a step that the sweep must also run inward.
    pub fn new(items: &'a Items<'a>, goal: &Goal, weighing: Option<usize>) -> Self {
        let mut demand = Self {
            items,
            needs: vec![Need::default(); items.items.len()],
            readings: Jagged::default(),
        };
        match goal {
            Goal::Weight | Goal::Joint(_) => {}
            Goal::Assignment(chosen) => {
                for (need, item) in demand.needs.iter_mut().zip(&items.items) {
                    need.visited = matches!(item.kind, Kind::Step(_, op) if op == *chosen);
                    need.value = true;
                }
                demand.spread_visits();
            }
            Goal::Readings(readings, _) => demand.place(readings, weighing),
        }
        demand
    }

    fn place(&mut self, readings: &[Readout], weighing: Option<usize>) {
        let items = self.items;
        let variables = readings.iter().filter_map(|reading| match *reading {
            Readout::Marginal { variable, .. } => Some(variable),
            _ => None,
        });
        // Wherever a marginal is read, the sweep must reach the step that eliminates its variable.
        let eliminators = items.eliminators();
        let steps = variables.clone().map(|v| eliminators[v as usize] as usize);
        for step in steps.chain(weighing) {
            self.needs[step].visited = true;
        }
        self.settle(weighing);
        let homes = find_homes(self, variables);
        let placed = (0..).zip(readings).filter_map(|(at, reading)| {
            let home = match *reading {
                Readout::Marginal { variable, .. } => homes[variable as usize] as usize,
                Readout::Factor { leaf, .. } => items.index(items.sources[leaf])?,
            };
            Some((home, at))
        });
        self.readings = Jagged::grouped(items.leaves.len() + items.items.len(), placed);
        self.settle(weighing);
    }

    pub fn readings_at(&self, source: Source) -> &[u32] {
        let at = self.items.index(source);
        at.filter(|_| !self.readings.is_empty())
            .map_or(&[], |at| &self.readings[at])
    }

    /// Whether the source gets an outward message.
    #[inline]
    pub fn is_wanted(&self, source: Source) -> bool {
        matches!(source, Source::Item(item) if self.needs[item].visited)
            || !self.readings_at(source).is_empty()
    }

    fn spread_visits(&mut self) {
        for (at, item) in self.items.items.iter().enumerate().rev() {
            self.needs[at].visited |= match item.kind {
                Kind::Step(operands, _) => operands.iter().any(|&source| self.is_wanted(source)),
                Kind::Loop { body, .. } => self.needs[body].visited,
                Kind::Load(_) => false,
            };
        }
    }

    /// A result is needed for its sibling's message, for a reading of its own, or as the cache of a
    /// loop in which something that reads it is computed again.
    fn settle(&mut self, weighing: Option<usize>) {
        self.spread_visits();
        for (at, item) in self.items.live() {
            let redone_at = self.needs[at].redone_at;
            match item.kind {
                Kind::Step([left, right], _) => {
                    for (source, other) in [(left, right), (right, left)] {
                        let Source::Item(input) = source else {
                            continue;
                        };
                        let depth = self.items.items[input].depth;
                        let value = self.is_wanted(other)
                            || !self.readings_at(source).is_empty()
                            || weighing == Some(at)
                            || depth < redone_at;
                        self.needs[input].value = value;
                        self.needs[input].redone_at = if value { depth } else { redone_at };
                    }
                }
                Kind::Loop { body, .. } => self.needs[body].redone_at = redone_at,
                Kind::Load(_) => {}
            }
        }
    }
}
