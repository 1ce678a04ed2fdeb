//! Eliminates the variables whose neighbours have few states, and adds up terms that nest.
//!
//! Both tighten the bound, since a term's own least cost is exact.

use std::{borrow::Cow, collections::VecDeque, mem::replace};

use smallvec::SmallVec;

use super::{buckets::Buckets, history::Loss, part::Part};
use crate::{
    base::{Result, Threshold, Total, Var},
    bounds::{Costs, Scope, add_up, eliminate, level},
    runtime::Control,
};

/// The most instantiations of a variable and its neighbours. Larger terms save nodes, but sweeps
/// over them cost more than that.
const MOST_ENTRIES: Threshold = Threshold::new(256.0, 1.0);
/// The limit doubles from here, so that the smallest go before their neighbours' terms have grown.
const FIRST_LIMIT: usize = 8;
/// Bounds the search for nesting terms at a variable that is in very many.
const MOST_COMPARED: usize = 64;
/// Eliminations between two looks at the control.
const CHECK_EVERY: usize = 1024;

type LiveTerm<'a> = (Scope, Cow<'a, [f64]>);

fn bytes_of((scope, table): &LiveTerm) -> f64 {
    (size_of::<LiveTerm>() + 32 + 4 * scope.len() + 8 * table.len()) as f64
}

struct Eliminator<'a> {
    cards: &'a [u32],
    /// The unary terms, by variable, and then the others. One that is gone has no scope.
    terms: Vec<LiveTerm<'a>>,
    /// For each variable: the terms that it shares with others. They may be gone.
    holders: Vec<SmallVec<[u32; 6]>>,
    constant: Total,
    buckets: Buckets,
    /// The bytes that new terms may still take.
    room: f64,
}

impl<'a> Eliminator<'a> {
    fn scope(&self, term: u32) -> &[Var] {
        &self.terms[term as usize].0
    }

    fn held_by(&self, v: Var) -> impl Iterator<Item = u32> {
        let holders = self.holders[v as usize].iter().rev().copied();
        holders.filter(|&term| !self.scope(term).is_empty())
    }

    /// Whether `v` is in one term at most, or has no more than `limit` instantiations with its
    /// neighbours.
    fn is_cheap(&mut self, v: Var, limit: usize) -> bool {
        let holders = &mut self.holders[v as usize];
        while holders
            .last()
            .is_some_and(|&term| self.terms[term as usize].0.is_empty())
        {
            holders.pop();
        }
        let (mut cluster, mut size) = (Scope::from_slice(&[v]), self.cards[v as usize] as usize);
        for (at, term) in self.held_by(v).enumerate() {
            for &w in self.scope(term) {
                if !cluster.contains(&w) {
                    cluster.push(w);
                    size = size.saturating_mul(self.cards[w as usize] as usize);
                }
            }
            if at > 0 && size > limit {
                return false;
            }
        }
        cluster.len() == 1 || self.room > 0.0
    }

    /// `outer` has all the variables of `inner`.
    fn absorb(&mut self, inner: LiveTerm, outer: u32) {
        let (scope, table) = &mut self.terms[outer as usize];
        let mut sum = vec![0.0; table.len()];
        add_up(
            self.cards,
            &[(&inner.0, &inner.1), (scope, table)],
            scope,
            &mut sum,
        );
        *table = sum.into();
    }

    fn take(&mut self, term: u32) -> LiveTerm<'a> {
        std::mem::take(&mut self.terms[term as usize])
    }

    fn encloses(&self, outer: u32, inner: u32) -> bool {
        outer != inner
            && self
                .scope(inner)
                .iter()
                .all(|v| self.scope(outer).contains(v))
    }

    /// Adds a term to one that has all its variables, if it finds one.
    fn nest(&mut self, term: u32) -> bool {
        let rarest = self
            .scope(term)
            .iter()
            .min_by_key(|&&v| self.holders[v as usize].len());
        let others = rarest
            .into_iter()
            .flat_map(|&v| self.holders[v as usize].iter().rev());
        let Some(&outer) = others
            .take(MOST_COMPARED)
            .find(|&&other| self.encloses(other, term))
        else {
            return false;
        };
        let inner = self.take(term);
        self.absorb(inner, outer);
        true
    }

    fn add(&mut self, new: LiveTerm<'a>) {
        let (scope, term) = (new.0.clone(), self.terms.len() as u32);
        self.room -= 2.0 * bytes_of(&new);
        self.terms.push(new);
        if self.nest(term) {
            return drop(self.terms.pop());
        }
        for &v in &scope {
            for at in (0..self.holders[v as usize].len())
                .rev()
                .take(MOST_COMPARED)
            {
                let other = self.holders[v as usize][at];
                if self.scope(other).is_empty() {
                    self.holders[v as usize].swap_remove(at);
                } else if self.encloses(term, other) {
                    let inner = self.take(other);
                    self.absorb(inner, term);
                }
            }
            self.holders[v as usize].push(term);
        }
    }

    /// Returns its neighbours.
    fn eliminate(&mut self, v: Var) -> Scope {
        let held = SmallVec::<[u32; 8]>::from_iter(self.held_by(v).chain([v]));
        let terms = SmallVec::<[LiveTerm; 8]>::from_iter(held.iter().map(|&term| self.take(term)));
        let views = terms.iter().map(|(scope, table)| (&scope[..], &table[..]));
        let views = SmallVec::<[_; 8]>::from_iter(views);
        let (scope, mut table) = eliminate(self.cards, &views, v);
        // Costs that grew along a chain would lose digits.
        self.constant += level(&mut table);
        self.buckets.push(self.cards, v, &views);
        match scope[..] {
            [] => {}
            [w] => {
                let unary = self.terms[w as usize].1.to_mut();
                unary
                    .iter_mut()
                    .zip(table)
                    .for_each(|(cost, more)| *cost += more);
            }
            _ => self.add((scope.clone(), table.into())),
        }
        scope
    }

    fn eliminate_up_to(&mut self, limit: usize, control: &Control) -> Result<()> {
        let mut queue = VecDeque::from_iter(
            (0..self.cards.len() as Var).filter(|&v| !self.scope(v).is_empty()),
        );
        let mut is_queued = vec![true; self.cards.len()];
        while let Some(v) = queue.pop_front() {
            is_queued[v as usize] = false;
            if self.is_cheap(v, limit) {
                if self.buckets.len().is_multiple_of(CHECK_EVERY) {
                    control.check()?;
                }
                let neighbours = self.eliminate(v).into_iter();
                queue.extend(neighbours.filter(|&w| !replace(&mut is_queued[w as usize], true)));
            }
        }
        Ok(())
    }
}

/// Whether every term has two variables, and every variable too many of them to go.
fn is_dense(costs: &Costs, limit: usize) -> bool {
    let (scopes, mut degrees) = (&costs.graph.scopes, vec![0; costs.variables()]);
    scopes
        .items()
        .iter()
        .for_each(|&v| degrees[v as usize] += 1);
    scopes.items().len() == 2 * scopes.len() && degrees.iter().all(|&d| d > 1 && d >= limit.ilog2())
}

/// It stops once the part and its history take `bytes`.
pub fn eliminate_cheap(part: Part, bytes: f64, control: &Control) -> Result<Part> {
    let (Part { costs, origin }, most) = (&part, MOST_ENTRIES.count());
    if is_dense(costs, most) {
        return Ok(part);
    }
    let (variables, scopes) = (costs.variables(), &costs.graph.scopes);
    let unary = (0..)
        .zip(costs.unary.iter())
        .map(|(v, table)| (Scope::from_slice(&[v]), table.into()));
    let others = scopes.iter().zip(costs.tables.iter());
    let mut left = Eliminator {
        cards: &costs.graph.cards,
        terms: unary
            .chain(others.map(|(scope, table)| (scope.into(), table.into())))
            .collect(),
        holders: vec![SmallVec::new(); variables],
        constant: costs.constant,
        buckets: Buckets::default(),
        room: bytes - costs.bytes() - origin.history.bytes,
    };
    for (term, scope) in (variables as u32..).zip(scopes.iter()) {
        scope
            .iter()
            .for_each(|&v| left.holders[v as usize].push(term));
    }
    for term in variables as u32..left.terms.len() as u32 {
        left.nest(term);
    }
    let limits = std::iter::successors(Some(FIRST_LIMIT), |limit| Some(2 * limit));
    for limit in limits.take_while(|&limit| limit < most).chain([most]) {
        left.eliminate_up_to(limit, control)?;
    }

    let kept = left.terms.iter().filter(|term| !term.0.is_empty());
    let mut rest = Part::empty(
        kept.clone().map(|term| (term.0.len(), term.1.len())),
        left.constant,
    );
    let mut numbers = vec![0; variables];
    for (scope, table) in kept {
        if let [v] = scope[..] {
            let states = origin.states[v as usize]
                .iter()
                .copied()
                .zip(table.iter().copied());
            numbers[v as usize] = rest.add_variable(origin.variables[v as usize], states);
        } else {
            rest.add_term(
                scope.iter().map(|&v| numbers[v as usize]),
                table.iter().copied(),
            );
        }
    }
    let (mut buckets, mut origin) = (left.buckets, part.origin);
    rest.origin.history = std::mem::take(&mut origin.history);
    if buckets.len() > 0 {
        buckets.close(origin);
        rest.origin.history = rest.origin.history.after(Loss::Eliminated(buckets));
    }
    Ok(rest)
}
