//! The factors that a query needs, with its wide families not yet factored.

use std::{borrow::Cow, sync::Arc};

use super::WayBack;
use crate::{
    base::{Result, Threshold, Var},
    model::{Factor, Gate, MAX_ENTRIES, Model, NoisyMax, Rule, Values},
    query::{Ask, Key, Observation, Task, relevant_factors},
    runtime::{Budget, Control, ensure_memory},
};

/// A clause of up to so many entries is one table, which is no dearer than its links.
const SMALL_CLAUSE: Threshold = Threshold::new(64.0, 1.0);
/// Families are written out for a result as far as they fit, and up to so many entries in any case.
const ALWAYS_HELD: Threshold = Threshold::new(1_048_576.0, 8.0);
/// A table that is written out is held in the model, in the result, and twice in the run.
const BYTES_PER_HELD_ENTRY: Threshold = Threshold::new(32.0, 1e12);
/// A parent in a draft, and a factor that is kept as it is.
const LISTING_BYTES: f64 = 100.0;

/// Holds unless its variable is in the state `off`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Literal {
    pub var: Var,
    /// In a noisy family, it is the number of the parent's cause instead.
    pub off: u32,
}

impl Literal {
    /// Its variable must have two states.
    pub fn negated(self) -> Self {
        let off = self.off ^ 1;
        Self { off, ..self }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Law<'a> {
    /// The output holds if so many inputs do.
    AtLeast(usize),
    /// The output holds if an odd number of inputs do.
    Odd,
    Sum,
    Noisy(Cow<'a, NoisyMax>),
}

#[derive(Clone, Debug)]
pub(super) struct Family<'a> {
    pub law: Law<'a>,
    pub inputs: Vec<Literal>,
    /// A clause has none: its law must hold.
    pub output: Option<Literal>,
    /// Where its last link goes among the factors.
    pub position: usize,
}

impl Family<'_> {
    pub fn or(inputs: Vec<Literal>, output: Literal, position: usize) -> Self {
        Self {
            law: Law::AtLeast(1),
            inputs,
            output: Some(output),
            position,
        }
    }

    /// The output, if this is an Or gate.
    pub fn disjunction(&self) -> Option<Literal> {
        self.output.filter(|_| matches!(self.law, Law::AtLeast(1)))
    }

    pub fn variables(&self) -> impl Iterator<Item = Var> + Clone {
        (self.inputs.iter().chain(&self.output)).map(|literal| literal.var)
    }

    /// A gate counts whichever of its active and inactive parents makes the shorter count. So an
    /// And is an Or of negations.
    fn of_gate(scope: &[Var], gate: &Gate, position: usize) -> Self {
        let parents = scope.len() - 1;
        let (law, negates_inputs, negates_output) = match gate.rule {
            Rule::Xor => (Law::Odd, false, false),
            Rule::Or => (Law::AtLeast(1), false, false),
            Rule::Not => (Law::AtLeast(1), false, true),
            Rule::And => (Law::AtLeast(1), true, true),
            Rule::AtLeast(least) => match (parents + 1).saturating_sub(least as usize) {
                inactive if inactive < least as usize => (Law::AtLeast(inactive), true, true),
                _ => (Law::AtLeast(least as usize), false, false),
            },
        };
        let literal = |at: usize, is_negated: bool| Literal {
            var: scope[at],
            off: gate.active[at] ^ u32::from(!is_negated),
        };
        Self {
            law,
            inputs: (0..parents).map(|at| literal(at, negates_inputs)).collect(),
            output: Some(literal(parents, negates_output)),
            position,
        }
    }
}

#[derive(Clone)]
pub struct Draft<'a> {
    pub(super) model: &'a Model,
    pub(super) key: &'a Key,
    pub(super) cards: Vec<u32>,
    /// The model's factors, then new ones. `None` for a family, and for what is not needed. While
    /// the draft `is_bayesian`, each is in the place of its variable.
    pub(super) tables: Vec<Option<Factor>>,
    pub(super) is_bayesian: bool,
    /// Each comes after those of its inputs, unless the draft is plain.
    pub(super) families: Vec<Family<'a>>,
    pub(super) way_back: WayBack,
    /// The entries that families may still be written out to.
    pub(super) room: f64,
}

pub(super) fn entries(cards: &[u32], scope: impl Iterator<Item = Var>) -> f64 {
    scope.map(|v| f64::from(cards[v as usize])).product()
}

/// Whether `Families` and `Gradients` have every factor of the model, whatever the budget.
pub fn is_always_held(model: &Model) -> bool {
    let compact = model.compact_factors().map(|at| &model.factors()[at]);
    let sizes = compact.map(|factor| entries(model.cards(), factor.scope.iter().copied()));
    sizes.sum::<f64>() <= ALWAYS_HELD.get()
}

impl<'a> Draft<'a> {
    /// Only what bears on the query.
    pub fn new(model: &'a Model, key: &'a Key, budget: &Budget, control: &Control) -> Result<Self> {
        let seen = key.observed.iter().map(|seen| seen.0);
        let relevant =
            (key.targets()).map(|asked| relevant_factors(model, seen.chain(asked.iter().copied())));
        let mut draft = Self::of(model, key, relevant.as_deref(), budget, control)?;
        draft.cut_off_barren()?;
        draft.release_gates()?;
        draft.sort_families();
        Ok(draft)
    }

    /// The whole model in its own order, which a user's order and plans of version 1 refer to.
    pub fn plain(
        model: &'a Model,
        key: &'a Key,
        budget: &Budget,
        control: &Control,
    ) -> Result<Self> {
        let mut draft = Self::of(model, key, None, budget, control)?;
        if let Ask::Task(Task::TopK(_)) = key.ask {
            draft.write_out_noise(control)?;
        }
        Ok(draft)
    }

    fn of(
        model: &'a Model,
        key: &'a Key,
        relevant: Option<&[bool]>,
        budget: &Budget,
        control: &Control,
    ) -> Result<Self> {
        let factors = model.factors();
        let needed = (0..factors.len()).filter(|&at| relevant.is_none_or(|relevant| relevant[at]));
        let size: usize = needed
            .clone()
            .map(|at| 1 + factors[at].scope.len() / 8)
            .sum();
        ensure_memory(LISTING_BYTES * (size + factors.len()) as f64)?;
        let room = (budget.bytes() as f64 / BYTES_PER_HELD_ENTRY.get()).min(MAX_ENTRIES as f64);
        let mut draft = Self {
            model,
            key,
            cards: model.cards().to_vec(),
            tables: vec![None; factors.len()],
            is_bayesian: model.is_bayesian(),
            families: Vec::new(),
            way_back: WayBack::to(model),
            room: room.max(ALWAYS_HELD.get()),
        };
        if draft.reads_tables() {
            draft.write_out_the_smallest(control)?;
        }
        for position in needed {
            if draft.tables[position].is_none() {
                draft.take(position, control)?;
            }
        }
        Ok(draft)
    }

    /// Samples and the tasks that read tables prune nothing. But a barren variable can be sampled
    /// afterwards, and an omitted family is not read. Each gets a table with no parents instead.
    fn cut_off_barren(&mut self) -> Result<()> {
        let (model, is_sample) = (
            self.model,
            matches!(self.key.ask, Ask::Task(Task::Sample { .. })),
        );
        if !model.is_bayesian() || !is_sample && self.way_back.omitted.is_empty() {
            return Ok(());
        }
        let is_read = |&v: &Var| !is_sample && self.tables[v as usize].is_some();
        let read = (0..model.cards().len() as Var).filter(is_read);
        let is_needed = relevant_factors(
            model,
            read.chain(self.key.observed.iter().map(|seen| seen.0)),
        );
        let mut barren = model.parents_first()?;
        barren.retain(|&v| !is_needed[v as usize]);
        for &variable in &barren {
            let card = self.cards[variable as usize];
            self.tables[variable as usize] = Some(Factor::certain(variable, card, 0));
        }
        self.families.retain(|family| is_needed[family.position]);
        if is_sample {
            self.way_back.drawn_later = barren;
        }
        Ok(())
    }

    /// The k best assignments name every variable. But a gate follows from its parents afterwards,
    /// so it may be rewritten like one that nobody asks for.
    fn release_gates(&mut self) -> Result<()> {
        if self.model.is_bayesian() && matches!(self.key.ask, Ask::Task(Task::TopK(_))) {
            let (factors, mut gates) = (self.model.factors(), self.model.parents_first()?);
            gates.retain(|&v| matches!(factors[v as usize].values, Values::Gate(_)));
            self.way_back.drawn_later = gates;
        }
        Ok(())
    }

    /// Whether the result has an entry for each entry of the model.
    pub fn reads_tables(&self) -> bool {
        matches!(self.key.ask, Ask::Task(Task::Families | Task::Gradients))
    }

    fn entries_of(&self, position: usize) -> f64 {
        let scope = &self.model.factors()[position].scope;
        entries(&self.cards, scope.iter().copied())
    }

    fn write_out(&mut self, position: usize, control: &Control) -> Result<()> {
        let scope = self.model.factors()[position].scope.clone();
        let table = self.model.written_out(position, control)?;
        self.tables[position] = Some(Factor::dense(scope, table));
        Ok(())
    }

    fn write_out_the_smallest(&mut self, control: &Control) -> Result<()> {
        let compact = self.model.compact_factors();
        let mut sizes = Vec::from_iter(compact.map(|at| (self.entries_of(at), at)));
        sizes.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (size, position) in sizes {
            self.room -= size;
            match self.room >= 0.0 {
                true => self.write_out(position, control)?,
                false => self.way_back.omitted.push(position),
            }
        }
        self.way_back.omitted.sort_unstable();
        Ok(())
    }

    fn take(&mut self, position: usize, control: &Control) -> Result<()> {
        let factor = &self.model.factors()[position];
        let literal = |(&var, off)| Literal { var, off };
        let of_parents = |law| Family {
            law,
            inputs: factor.parents().iter().zip(0..).map(literal).collect(),
            output: factor.scope.last().map(|child| literal((child, 0))),
            position,
        };
        self.families.push(match &factor.values {
            Values::Gate(gate) => Family::of_gate(&factor.scope, gate, position),
            Values::Sum => of_parents(Law::Sum),
            Values::NoisyMax(noisy) => of_parents(Law::Noisy(Cow::Borrowed(Arc::as_ref(noisy)))),
            Values::Clause(states) if self.entries_of(position) > SMALL_CLAUSE.get() => Family {
                law: Law::AtLeast(1),
                inputs: (factor.scope.iter().zip(states.iter().copied()).map(literal)).collect(),
                output: None,
                position,
            },
            Values::Clause(_) | Values::Dense(_) => return self.write_out(position, control),
        });
        Ok(())
    }

    /// For each variable: the family that it is the output of.
    pub(super) fn makers(&self) -> Vec<Option<usize>> {
        let mut makers = vec![None; self.cards.len()];
        for (at, family) in self.families.iter().enumerate() {
            (family.output.iter()).for_each(|output| makers[output.var as usize] = Some(at));
        }
        makers
    }

    /// Puts each family after those that it takes inputs from.
    pub(super) fn sort_families(&mut self) {
        let makers = self.makers();
        let mut waiting = Vec::from_iter(self.families.drain(..).map(Some));
        for first in 0..waiting.len() {
            let mut path = Vec::from_iter(waiting[first].take().map(|family| (family, 0)));
            while let Some((family, next)) = path.last_mut() {
                let Some(input) = family.inputs.get(*next) else {
                    self.families.extend(path.pop().map(|step| step.0));
                    continue;
                };
                *next += 1;
                let maker = makers[input.var as usize].and_then(|at| waiting[at].take());
                path.extend(maker.map(|family| (family, 0)));
            }
        }
    }

    /// A new variable, with a place for its table.
    pub(super) fn auxiliary(&mut self, card: usize) -> Var {
        self.cards.push(card as u32);
        self.tables.push(None);
        self.cards.len() as Var - 1
    }

    /// The place of the table of a variable that [`Self::auxiliary`] has just made.
    pub(super) fn last_table(&mut self) -> &mut Option<Factor> {
        self.tables.last_mut().expect("a variable has been added")
    }

    /// For each variable: whether the query asks for it or observes it.
    pub(super) fn named_by_query(&self) -> Vec<bool> {
        let mut named = vec![false; self.cards.len()];
        named[..self.way_back.variables].fill(self.key.targets().is_none());
        if let Ask::Task(Task::TopK(_)) = self.key.ask {
            (self.way_back.drawn_later.iter()).for_each(|&gate| named[gate as usize] = false);
        }
        let seen = self.key.observed.iter().map(|seen| &seen.0);
        for &variable in seen.chain(self.key.targets().unwrap_or(&[])) {
            named[variable as usize] = true;
        }
        named
    }

    /// For each variable: whether the query or a table names it, so that it must stay as it is.
    pub(super) fn pinned(&self) -> Vec<bool> {
        let mut is_pinned = self.named_by_query();
        let scopes = self.tables.iter().flatten().flat_map(|table| &table.scope);
        scopes.for_each(|&v| is_pinned[v as usize] = true);
        is_pinned
    }

    /// For each variable: whether a best assignment has one state of it, with no sum over others.
    /// `None` if the task is another.
    pub(super) fn maximised(&self) -> Option<Vec<bool>> {
        let mut maximised = vec![false; self.cards.len()];
        match &self.key.ask {
            Ask::Task(Task::TopK(_)) => maximised[..self.way_back.variables].fill(true),
            Ask::Task(Task::Map(asked)) if !asked.is_empty() => {
                asked.iter().for_each(|&v| maximised[v as usize] = true)
            }
            _ => return None,
        }
        for &(variable, how) in &self.key.observed {
            maximised[variable as usize] |=
                matches!(how, Observation::State | Observation::FullColumn);
        }
        (self.way_back.also_maximised.iter()).for_each(|&v| maximised[v as usize] = true);
        Some(maximised)
    }

    /// The parents of all its families.
    pub fn size(&self) -> usize {
        self.families.iter().map(|family| family.inputs.len()).sum()
    }

    pub fn has_counters(&self) -> bool {
        self.families.iter().any(Family::is_counted_in_digits)
    }

    /// Whether any family can take more than one shape.
    pub fn has_choices(&self) -> bool {
        self.families.iter().any(|family| family.inputs.len() > 2)
    }
}
