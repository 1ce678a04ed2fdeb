//! A partial assignment, with unit propagation on two watched literals and learning from conflicts.

use super::formula::{Formula, Lit};
use crate::base::{Jagged, Threshold};

/// A clause in the arena starts with its length and its glue: the levels that it spanned when it
/// was learnt, or 0 for one of the formula's.
const HEADER: usize = 2;
/// Learnt clauses are thinned once there are so many, which then grows by a tenth.
const FIRST_THINNING: Threshold = Threshold::new(4000.0, 2.0);

/// A clause that has implied a literal, or that has failed.
#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    Decided,
    /// A clause of two literals. This is the false one.
    Pair(Lit),
    Clause(u32),
}

/// A false literal, and the reason why it should hold.
pub struct Clash(Lit, Reason);

#[derive(Clone, Copy)]
struct Watch {
    /// Another literal of the clause.
    blocker: Lit,
    clause: u32,
}

pub struct Trail {
    /// For each literal: 1 if it holds, -1 if its negation does, or 0.
    pub values: Vec<i8>,
    pub lits: Vec<Lit>,
    /// Where each level above 0 starts in `lits`.
    starts: Vec<u32>,
    propagated: usize,
    levels: Vec<u32>,
    reasons: Vec<Reason>,
    /// What follows from each literal by clauses of two.
    pub implied: Jagged<Lit>,
    watches: Vec<Vec<Watch>>,
    arena: Vec<Lit>,
    /// Where the learnt clauses start in the arena, and may end.
    learnt_from: usize,
    room: usize,
    learnt: usize,
    most_learnt: usize,
    /// The last conflict's clause, with the literal that it asserts first, and the variables behind it.
    pub lesson: Vec<Lit>,
    pub involved: Vec<u32>,
    is_seen: Vec<bool>,
    /// About a nanosecond each.
    pub work: u64,
}

impl Trail {
    /// With the formula's units propagated. `None` if that fails. Learnt clauses get `room` words.
    pub fn new(formula: &Formula, room: usize) -> Option<Self> {
        let count = formula.variables();
        let pairs = formula.clauses.iter().filter(|clause| clause.len() == 2);
        let pairs = pairs.flat_map(|two| [((!two[0]).at(), two[1]), ((!two[1]).at(), two[0])]);
        let mut trail = Self {
            values: vec![0; 2 * count],
            lits: Vec::with_capacity(count),
            starts: Vec::new(),
            propagated: 0,
            levels: vec![0; count],
            reasons: vec![Reason::Decided; count],
            implied: Jagged::grouped(2 * count, pairs),
            watches: vec![Vec::new(); 2 * count],
            arena: Vec::new(),
            learnt_from: 0,
            room: 0,
            learnt: 0,
            most_learnt: FIRST_THINNING.count(),
            lesson: Vec::new(),
            involved: Vec::new(),
            is_seen: vec![false; count],
            work: 10 * formula.size() as u64,
        };
        for clause in formula.clauses.iter() {
            match *clause {
                [lit] => trail.assume(lit, Reason::Decided).then_some(())?,
                [_, _] => {}
                _ => drop(trail.attach(clause, 0)),
            }
        }
        trail.learnt_from = trail.arena.len();
        trail.room = (trail.learnt_from + room).min(u32::MAX as usize / 2);
        trail.propagate().is_ok().then_some(trail)
    }

    pub fn level(&self) -> usize {
        self.starts.len()
    }

    pub fn open_level(&mut self) {
        self.starts.push(self.lits.len() as u32);
    }

    /// Makes a literal hold, unless it is false.
    pub fn assume(&mut self, lit: Lit, reason: Reason) -> bool {
        if self.values[lit] == 0 {
            self.assign(lit, reason);
        }
        self.values[lit] > 0
    }

    /// The same for one that follows from the formula alone, and so has no part in any conflict.
    pub fn assume_fact(&mut self, lit: Lit) -> bool {
        if self.values[lit] == 0 {
            self.assign(lit, Reason::Decided);
            self.levels[lit.var()] = 0;
        }
        self.values[lit] > 0
    }

    /// Opens a level for a literal. False if it fails.
    pub fn decide(&mut self, lit: Lit) -> bool {
        self.open_level();
        self.assume(lit, Reason::Decided) && self.propagate().is_ok()
    }

    /// Opens a level for each of them, until one fails.
    pub fn decide_all(&mut self, lits: &[Lit]) -> bool {
        lits.iter().all(|&lit| self.decide(lit))
    }

    #[inline(always)]
    fn assign(&mut self, lit: Lit, reason: Reason) {
        (self.values[lit], self.values[!lit]) = (1, -1);
        self.levels[lit.var()] = self.starts.len() as u32;
        self.reasons[lit.var()] = reason;
        self.lits.push(lit);
    }

    /// The literals above a level.
    pub fn above(&self, level: usize) -> &[Lit] {
        let start = self.starts.get(level);
        start.map_or(&[], |&start| &self.lits[start as usize..])
    }

    pub fn undo_to(&mut self, level: usize) {
        let kept = self.lits.len() - self.above(level).len();
        for lit in self.lits.drain(kept..) {
            (self.values[lit], self.values[!lit]) = (0, 0);
        }
        self.starts.truncate(level);
        self.propagated = self.propagated.min(kept);
    }

    pub fn propagate(&mut self) -> Result<(), Clash> {
        while let Some(&lit) = self.lits.get(self.propagated) {
            self.propagated += 1;
            let range = self.implied.range(lit.at());
            self.work += 20 + 2 * range.len() as u64;
            for at in range {
                let other = self.implied.items()[at];
                if self.values[other] <= 0 && !self.assume(other, Reason::Pair(!lit)) {
                    return Err(Clash(other, Reason::Pair(!lit)));
                }
            }
            if !self.watches[!lit].is_empty() {
                let mut watches = std::mem::take(&mut self.watches[!lit]);
                let outcome = self.visit(!lit, &mut watches);
                self.watches[!lit] = watches;
                outcome?;
            }
        }
        Ok(())
    }

    /// Goes through the clauses that watch a literal which has become false.
    #[inline(always)]
    fn visit(&mut self, failed: Lit, watches: &mut Vec<Watch>) -> Result<(), Clash> {
        self.work += 4 * watches.len() as u64;
        let mut at = 0;
        while let Some(&Watch { blocker, clause }) = watches.get(at) {
            at += 1;
            if self.values[blocker] > 0 {
                continue;
            }
            let length = self.arena[clause as usize].at();
            let lits = &mut self.arena[clause as usize + HEADER..][..length];
            let first = Lit(lits[0].0 ^ lits[1].0 ^ failed.0);
            watches[at - 1].blocker = first;
            self.work += 15;
            if self.values[first] > 0 {
                continue;
            }
            (lits[0], lits[1]) = (first, failed);
            if let Some(open) = (2..length).find(|&open| self.values[lits[open]] >= 0) {
                lits.swap(1, open);
                at -= 1;
                self.watches[lits[1]].push(watches.swap_remove(at));
                self.work += 10 + open as u64;
            } else if !self.assume(first, Reason::Clause(clause)) {
                return Err(Clash(first, Reason::Clause(clause)));
            }
        }
        Ok(())
    }

    fn attach(&mut self, lits: &[Lit], glue: usize) -> u32 {
        let clause = self.arena.len() as u32;
        self.arena.extend([lits.len(), glue].map(|n| Lit(n as u32)));
        self.arena.extend(lits);
        for (watched, blocker) in [(lits[0], lits[1]), (lits[1], lits[0])] {
            self.watches[watched].push(Watch { blocker, clause });
        }
        clause
    }

    /// The false literals of a reason.
    fn causes<'a>(arena: &'a [Lit], reason: &'a Reason) -> &'a [Lit] {
        match reason {
            Reason::Decided => &[],
            Reason::Pair(lit) => std::slice::from_ref(lit),
            &Reason::Clause(at) => &arena[at as usize + HEADER..][1..arena[at as usize].at()],
        }
    }

    /// Resolves a conflict down to one literal of the last level, which leaves the `lesson`. Returns
    /// the level at which that would have asserted it, or `None` if the last level has no part in it.
    pub fn analyse(&mut self, Clash(lit, mut reason): Clash) -> Option<usize> {
        let (level, mut open, mut first) = (self.level() as u32, 0, Some(lit));
        self.lesson.clear();
        self.lesson.push(lit);
        self.involved.clear();
        let mut earlier = self.lits.iter().rev();
        let is_found = loop {
            for &lit in first
                .take()
                .iter()
                .chain(Self::causes(&self.arena, &reason))
            {
                self.work += 8;
                let var = lit.var();
                if self.levels[var] > 0 && !std::mem::replace(&mut self.is_seen[var], true) {
                    self.involved.push(var as u32);
                    match self.levels[var] == level {
                        true => open += 1,
                        false => self.lesson.push(lit),
                    }
                }
            }
            let last = (open > 0).then(|| earlier.find(|lit| self.is_seen[lit.var()]));
            let Some(&last) = last.flatten() else {
                break false;
            };
            (self.lesson[0], reason) = (!last, self.reasons[last.var()]);
            open -= 1;
            if open == 0 {
                break true;
            }
        };
        let is_known = |lit: &Lit| self.is_seen[lit.var()] || self.levels[lit.var()] == 0;
        let asserted = self.lesson[0];
        self.lesson.retain(|&lit| {
            let reason = &self.reasons[lit.var()];
            lit == asserted
                || *reason == Reason::Decided
                || !Self::causes(&self.arena, reason).iter().all(is_known)
        });
        (self.involved.iter()).for_each(|&var| self.is_seen[var as usize] = false);
        self.lesson[1..].sort_unstable_by_key(|lit| !self.levels[lit.var()]);
        self.work += 200 + 30 * self.lesson.len() as u64;
        let back = self.lesson.get(1).map_or(0, |lit| self.levels[lit.var()]);
        is_found.then_some(back as usize)
    }

    /// Keeps the lesson, which has several literals, if there is room. It is then the reason for its
    /// first one.
    pub fn learn(&mut self) -> Option<Reason> {
        let is_full = |trail: &Self| trail.arena.len() + HEADER + trail.lesson.len() > trail.room;
        if self.learnt >= self.most_learnt || is_full(self) {
            self.thin();
        }
        if is_full(self) {
            return None;
        }
        let lesson = std::mem::take(&mut self.lesson);
        let same_level = |a: &Lit, b: &Lit| self.levels[a.var()] == self.levels[b.var()];
        let clause = self.attach(&lesson, lesson.chunk_by(same_level).count());
        self.lesson = lesson;
        self.learnt += 1;
        Some(Reason::Clause(clause))
    }

    /// Forgets the half of the learnt clauses with the most glue, but for those that are reasons.
    fn thin(&mut self) {
        let (from, old) = (self.learnt_from, self.arena.split_off(self.learnt_from));
        let after = |&at: &usize| Some(at + HEADER + old.get(at)?.at());
        let places = std::iter::successors(Some(0), after).take(self.learnt);
        let mut ranked = Vec::from_iter(places.map(|at| (old[at + 1], !at as u32)));
        ranked.sort_unstable();
        for watches in &mut self.watches {
            watches.retain(|watch| (watch.clause as usize) < from);
            watches.shrink_to(2 * watches.len());
        }
        let mut moved = Vec::new();
        self.learnt = 0;
        for (rank, &(glue, at)) in ranked.iter().enumerate() {
            let at = !at as usize;
            let lits = &old[at + HEADER..][..old[at].at()];
            let is_reason = self.values[lits[0]] > 0
                && self.reasons[lits[0].var()] == Reason::Clause((from + at) as u32);
            if is_reason || rank < ranked.len() / 2 {
                let clause = self.attach(lits, glue.at());
                moved.extend(is_reason.then_some((lits[0].var() as u32, clause)));
                self.learnt += 1;
            }
        }
        for (var, clause) in moved {
            self.reasons[var as usize] = Reason::Clause(clause);
        }
        self.most_learnt += self.most_learnt / 10;
        self.work += 10 * (self.arena.len() + self.watches.len()) as u64;
    }
}
