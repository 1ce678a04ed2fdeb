//! Sequences of evidence, with a row for each step.

use std::ops::Range;

use super::{
    given::{Given, MOST_CHOICES, Seen},
    template::Template,
};
use crate::{
    base::{Error, Result, Threshold, Var},
    query::{MISSING, are_weights},
};

/// Parents of later steps are taken as weights only if the message grows by no more than this.
const MOST_GROWTH: Threshold = Threshold::new(256.0, 1.0);

pub struct Column<'a> {
    pub variable: Var,
    /// A state, [`MISSING`], or the number of states plus the number of a likelihood.
    pub cells: &'a [u32],
    /// End to end.
    pub likelihoods: &'a [f64],
}

/// Sequences, end to end.
pub struct Series<'a> {
    pub columns: Vec<Column<'a>>,
    /// The row after the last of each sequence.
    pub ends: &'a [usize],
}

impl Series<'_> {
    pub fn rows(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    pub fn sequences(&self) -> impl Iterator<Item = Range<usize>> {
        let starts = std::iter::once(&0).chain(self.ends);
        starts.zip(self.ends).map(|(&start, &end)| start..end)
    }
}

/// Reads any step's evidence.
pub struct Reader<'a> {
    /// Each column, and whether it is always read as weights, so that its gaps change no plan.
    columns: Vec<(&'a Column<'a>, bool)>,
    /// Whether all steps but the first are observed alike.
    pub is_regular: bool,
}

impl<'a> Reader<'a> {
    pub fn new(series: &'a Series, template: &Template) -> Result<Self> {
        let (mut choices, mut growth, mut columns) = (0, 1.0, Vec::new());
        for column in &series.columns {
            let variable = column.variable as usize;
            let (card, slots) = (template.card(variable), template.slots(variable).len());
            // `MISSING` wraps to 0.
            let highest = column.cells.iter().map(|c| c.wrapping_add(1)).max();
            if column.cells.len() != series.rows()
                || highest.unwrap_or(0) as usize > card + column.likelihoods.len() / card
                || !are_weights(column.likelihoods)
            {
                let name = template.model.quoted(column.variable);
                return Err(Error::Evidence(format!("the column of {name} is damaged")));
            }
            let has_gaps = column.cells.iter().any(|&cell| cell as usize >= card);
            if has_gaps {
                choices += slots;
                growth *= (card as f64).powi(slots as i32 - 1);
            }
            columns.push((column, has_gaps));
        }
        for (column, as_weights) in &mut columns {
            let is_parent = template.slots(column.variable as usize).len() > 1;
            *as_weights &=
                choices > MOST_CHOICES.count() && (!is_parent || growth <= MOST_GROWTH.get());
        }
        Ok(Self {
            columns,
            is_regular: choices == 0,
        })
    }

    pub fn is_loose(&self) -> bool {
        self.columns.iter().any(|column| column.1)
    }

    /// Has it read every state as a state.
    pub fn tighten(&mut self) {
        self.columns.iter_mut().for_each(|column| column.1 = false);
    }

    /// Gives the step in this `row` its evidence, in a sequence whose `first` row is that.
    #[inline]
    pub fn load(&self, first: usize, row: usize, template: &Template, given: &mut Given) {
        for &(column, as_weights) in &self.columns {
            let (variable, cell) = (column.variable as usize, column.cells[row]);
            let (card, slots) = (template.card(variable), template.slots(variable));
            let is_static = template.is_static[variable];
            let as_weights = if is_static { row > first } else { as_weights };
            match (cell as usize).checked_sub(card) {
                None => given.observe(template, variable, cell, as_weights),
                _ if cell == MISSING && as_weights => given.weigh(variable).fill(1.0),
                _ if cell == MISSING => given.pattern[variable] = Seen::Hidden,
                Some(at) => (given.weigh(variable))
                    .copy_from_slice(&column.likelihoods[at * card..][..card]),
            }
            let past = &column.cells[first..=if is_static { first } else { row }];
            for (state, &cell) in given.states[slots].iter_mut().zip(past.iter().rev()) {
                if (cell as usize) < card {
                    *state = cell;
                }
            }
        }
    }
}
