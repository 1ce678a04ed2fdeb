//! Hands a component to the evaluator, once searching it has taken as long as that would.
//!
//! Neither way's time then exceeds the other's by much, wherever the best place to change lies.
//! A lane that takes advice does not wait for that: it splits or hands over the outermost component
//! that it has not looked at.

use std::{collections::BTreeMap, sync::Arc};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{
    Prepared, SECONDS_PER_WORK, advice::Advice, details::Detail, formula::Lit, walk::Counter,
};
use crate::{
    base::{Count, Result, Threshold, Var},
    model::{Factor, Model, table_size},
    query::Task,
    runtime::Control,
    search::{HandOver, Handed},
    simplify,
};

/// A component is looked at after this much work for each of its variables, which is a few times what
/// a look takes.
const WORTH_A_LOOK: Threshold = Threshold::new(5e4, 10.0);
/// The share of the work that looks may take if nothing comes of them.
const SHARE_OF_LOOKS: Threshold = Threshold::new(0.05, 1e4);
/// The same with advice, which is taken where searching alone has little hope.
const SHARE_WITH_ADVICE: f64 = 0.5;
/// The evaluator may take this many times the search's work on the component so far.
const TRUST: Threshold = Threshold::new(2.0, 1e6);
/// It may take this many times what advice expects, since its own first guess is made before simplifying.
const TRUST_IN_ADVICE: f64 = 100.0;
/// The most entries of a clause as a table.
const MOST_ENTRIES: usize = 1 << 12;
/// Of a part, while it is made and planned.
const BYTES_PER_ENTRY: f64 = 64.0;
const BYTES_PER_TABLE: f64 = 1024.0;

/// A component as a Markov network, with a variable for each group.
struct Piece {
    /// For each state: the group's one member that holds, if any does.
    members: Vec<Vec<Option<usize>>>,
    model: Arc<Model>,
    scale: Count,
}

impl Piece {
    /// `None` if it is too large, or float64 cannot hold its tables.
    fn new(prepared: &Prepared, counter: &Counter, depth: usize, bytes: f64) -> Option<Self> {
        let Prepared {
            formula, joints, ..
        } = prepared;
        let own = &counter.splitter.order[counter.stack[depth].component.range()];
        let mut room = bytes - BYTES_PER_TABLE * own.len() as f64;
        (room > 0.0).then_some(())?;
        let mut inside = Vec::from_iter(own.iter().map(|&var| var as usize));
        inside.sort_unstable();
        let mut own = inside.clone();
        own.sort_by_key(|&var| formula.groups[var]);
        let groups = own.chunk_by(|&a, &b| formula.groups[a] == formula.groups[b]);
        let states = |group: &[usize]| {
            let is_own = |lit: &Lit| !lit.is_negated() && group.binary_search(&lit.var()).is_ok();
            let is_past = |&lit: &Lit| {
                counter.trail.values[lit] < 0 && inside.binary_search(&lit.var()).is_err()
            };
            let needs_one = |at: usize| {
                at >= formula.soft.len()
                    && joints.clauses[at]
                        .iter()
                        .all(|lit| is_own(lit) || is_past(lit))
            };
            let has_one = joints.clauses_of(group[0]).any(needs_one)
                || counter.trail.implied[(!Lit::of(group[0])).at()]
                    .iter()
                    .any(is_own);
            let none = (!has_one).then_some(None);
            Vec::from_iter(none.into_iter().chain(group.iter().copied().map(Some)))
        };
        let members = Vec::from_iter(groups.map(states));
        let cards = Vec::from_iter(members.iter().map(|group| group.len() as u32));
        let mut places = FxHashMap::<usize, (Var, usize)>::default();
        for (group, at) in members.iter().zip(0..) {
            places.extend(
                (group.iter().zip(0..)).filter_map(|(var, state)| Some(((*var)?, (at, state)))),
            );
        }

        let mut tables = BTreeMap::<SmallVec<[Var; 4]>, Vec<Count>>::new();
        let mut add = |clause: &[Lit], penalty: Count| {
            // Variables outside the component have had their values since before it.
            let is_met =
                |&lit: &Lit| counter.trail.values[lit] > 0 && !places.contains_key(&lit.var());
            if clause.iter().any(is_met) {
                return Some(());
            }
            let open = (clause.iter())
                .filter_map(|lit| Some((*places.get(&lit.var())?, lit.is_negated())));
            let mut scope = SmallVec::from_iter(open.clone().map(|((group, _), _)| group));
            scope.sort_unstable();
            scope.dedup();
            let size = table_size(&cards, &scope).filter(|&size| size <= MOST_ENTRIES)?;
            let mut broken = vec![0];
            for &group in &scope {
                let card = cards[group as usize] as usize;
                let lits = open.clone().filter(|((own, _), _)| *own == group);
                let fails = |&state: &usize| lits.clone().all(|((_, s), not)| (s == state) == not);
                let entries = |state| broken.iter().map(move |entry| entry * card + state);
                broken = (0..card).filter(fails).flat_map(entries).collect();
            }
            if !tables.contains_key(&scope) {
                room -= BYTES_PER_TABLE + BYTES_PER_ENTRY * size as f64;
                (room > 0.0).then_some(())?;
            }
            let table = tables
                .entry(scope)
                .or_insert_with(|| vec![Count::ONE; size]);
            broken
                .into_iter()
                .for_each(|at| table[at] = table[at] * penalty);
            Some(())
        };
        for &var in &own {
            for lit in [Lit::of(var), !Lit::of(var)] {
                add(&[!lit], formula.weights[lit])?;
                for &other in &counter.trail.implied[lit.at()] {
                    if other.var() > var && places.contains_key(&other.var()) {
                        add(&[!lit, other], Count::ZERO)?;
                    }
                }
            }
            for at in joints.clauses_of(var) {
                let clause = &joints.clauses[at];
                let first = clause.iter().find(|lit| places.contains_key(&lit.var()));
                if first.is_some_and(|lit| lit.var() == var) {
                    add(
                        clause,
                        formula.penalties.get(at).copied().unwrap_or_default(),
                    )?;
                }
            }
        }

        let (mut scale, mut factors) = (Count::ONE, Vec::new());
        for (scope, table) in tables {
            let most = table.iter().copied().max_by(Count::total_cmp);
            let most = most.filter(|&most| most != Count::ZERO)?;
            let value = |&entry: &Count| match entry == Count::ZERO {
                true => Some(0.0),
                false => Some((entry / most).value()).filter(|&value| value > 1e-200),
            };
            let values: Option<Vec<f64>> = table.iter().map(value).collect();
            factors.push(Factor::dense(scope.to_vec(), values?));
            scale = scale * most;
        }
        Some(Self {
            members,
            model: Model::unnamed(&cards, factors).into(),
            scale,
        })
    }

    /// `None` if so many bytes do not hold its simplification.
    fn advice(&self, bytes: f64, control: &Control) -> Result<Option<Advice>> {
        let fits = simplify::bytes(&self.model) <= bytes;
        fits.then(|| Advice::on(&self.model, control)).transpose()
    }

    /// A literal for each variable that is advised.
    fn literals<'a>(&'a self, advice: &'a Advice) -> impl Iterator<Item = Lit> + 'a {
        let first = |&var: &Var| self.members[var as usize].iter().flatten().next();
        advice
            .variables
            .iter()
            .filter_map(first)
            .map(|&var| Lit::of(var))
    }
}

/// One lane's dealings with the evaluator.
pub struct Lookout {
    bytes: f64,
    /// The work of looks that have come to nothing.
    wasted: u64,
    /// The work of the components that the evaluator has answered.
    pub handed: u64,
    takes_advice: bool,
}

impl Lookout {
    pub fn new(bytes: f64, takes_advice: bool) -> Self {
        Self {
            bytes,
            wasted: 0,
            handed: 0,
            takes_advice,
        }
    }

    /// Where to branch in the outermost open component, the best first.
    pub fn advised(
        &self,
        prepared: &Prepared,
        counter: &Counter,
        control: &Control,
    ) -> Result<Vec<Lit>> {
        let (is_open, bytes) = (counter.stack.len() > 1, self.bytes / 2.0);
        let Some(piece) = is_open
            .then(|| Piece::new(prepared, counter, 1, bytes))
            .flatten()
        else {
            return Ok(Vec::new());
        };
        let advice = piece.advice(bytes, control)?;
        Ok(advice
            .iter()
            .flat_map(|advice| piece.literals(advice))
            .collect())
    }

    /// The depth of a component that is due, or else of one that halves the doubt about where the
    /// components become narrow.
    fn next(&self, counter: &Counter) -> Option<usize> {
        let (stack, now) = (&counter.stack, counter.work());
        let spent = |depth: usize| (now - stack[depth].began[0]) as f64;
        let is_due =
            |&depth: &usize| (stack[depth].predicted).is_some_and(|p| p as f64 <= spent(depth));
        if let Some(due) = (1..stack.len()).find(is_due) {
            return Some(due);
        }
        let may_waste = |share: f64| self.wasted as f64 <= share * now as f64;
        if self.takes_advice {
            let outermost = (1..stack.len()).find(|&depth| stack[depth].predicted.is_none());
            return outermost.filter(|_| may_waste(SHARE_WITH_ADVICE));
        }
        let wide = stack.iter().rposition(|open| open.predicted.is_some());
        let size = |depth: usize| stack[depth].component.range().len() as f64;
        let first = wide.unwrap_or(0) + 1;
        let last = (first..stack.len()).rfind(|&at| spent(at) >= WORTH_A_LOOK.get() * size(at))?;
        may_waste(SHARE_OF_LOOKS.get()).then_some((first + last) / 2)
    }

    pub fn look(
        &mut self,
        prepared: &Prepared,
        counter: &mut Counter,
        hand: HandOver,
        control: &Control,
    ) -> Result<()> {
        let Some(depth) = self.next(counter) else {
            return Ok(());
        };
        let spent = counter.work() - counter.stack[depth].began[0];
        let mut work = 2000 * counter.stack[depth].component.range().len() as u64;
        let mut predicted = u64::MAX;
        if let Some(piece) = Piece::new(prepared, counter, depth, self.bytes / 2.0) {
            let mut seconds = TRUST.get() * SECONDS_PER_WORK * spent as f64;
            if self.takes_advice
                && counter.stack[depth].predicted.is_none()
                && let Some(advice) = piece.advice(self.bytes / 2.0, control)?
            {
                work += (advice.spent / SECONDS_PER_WORK) as u64;
                if let Some(lit) = piece.literals(&advice).next() {
                    counter.other_work += work;
                    counter.branch_again(prepared, depth, lit);
                    counter.stack[depth].predicted =
                        Some((2.0 * advice.run / SECONDS_PER_WORK) as u64);
                    return Ok(());
                }
                seconds += TRUST_IN_ADVICE * (advice.spent + advice.run);
            }
            let Piece {
                members,
                model,
                scale,
            } = piece;
            let task = match counter.details.kind {
                Detail::Nothing => Task::Evidence,
                Detail::Posteriors => Task::Marginals((0..members.len() as Var).collect()),
                Detail::Samples(words) => Task::Sample {
                    count: 64 * words,
                    seed: counter.details.rng.u64(..),
                },
            };
            let handed: Handed = hand(
                Arc::unwrap_or_clone(model),
                &task,
                seconds,
                self.bytes / 2.0,
            )?;
            work += (handed.spent / SECONDS_PER_WORK) as u64;
            if let Some(answer) = handed.answer {
                let log = answer
                    .log_evidence
                    .first()
                    .copied()
                    .filter(|log| log.is_finite());
                let weight = log.map_or(Count::ZERO, |log| {
                    counter.details.take_over(&members, &answer);
                    scale * exp(log)
                });
                counter.other_work += work;
                self.handed += work;
                counter.overrule(depth, weight);
                return Ok(());
            }
            predicted = (handed.predicted / SECONDS_PER_WORK) as u64;
        }
        counter.other_work += work;
        self.wasted += work;
        counter.stack[depth].predicted = Some(predicted.max(2 * (spent + work)));
        Ok(())
    }
}

fn exp(log: f64) -> Count {
    let power = Count::exp2(log.abs() * std::f64::consts::LOG2_E);
    if log < 0.0 { Count::ONE / power } else { power }
}
