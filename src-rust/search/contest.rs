//! Lets the two searches take turns, and passes each one's assignments to the other.
//!
//! The dynamic search wins where the bound of dual ascent is nearly tight, as on proteins and
//! diagnosis networks. Mini-buckets win on grids and pedigrees, and they alone can sum. Where
//! variables are summed, the dynamic search only suggests assignments, unless they are so few that a
//! [`listing`] of its best ones is a proof.

use super::{Evaluate, Found, Outlook, and_or::AndOr, listing, ranking::Ranking};
use crate::{
    base::{Result, Threshold},
    bounds::{Bulk, Costs},
    runtime::{Control, Workers},
};

/// The dynamic search has this many times its root's seconds to itself.
const HEAD_START: Threshold = Threshold::new(6.0, 1e-9);
/// The work of the mini-buckets for each second of the dynamic search: while their bound is the
/// lower, while it is the higher, and where the other only suggests.
const WHILE_BEHIND: Threshold = Threshold::new(0.15, 1e3);
const WHILE_AHEAD: f64 = 3.0;
const BESIDE_SUGGESTING: f64 = 10.0;
/// It stops suggesting after this many times its root's seconds.
const SUGGESTING: f64 = 100.0;
/// With up to so many summed instantiations it lists assignments instead, ever more by this factor.
const FEW_CASES: f64 = 64.0;
const LIST_GROWTH: usize = 6;
/// A turn of the mini-buckets takes this share of the time so far, and at most so many seconds.
const TURN_SHARE: f64 = 0.1;
const LONGEST_TURN: f64 = 0.2;
/// Where both run, the dynamic search gets this share of the memory beyond their least.
const MEMORY_SHARE: f64 = 0.3;

/// What is asked of a search.
#[derive(Clone, Copy, Debug)]
pub struct Brief {
    pub bulk: Bulk,
    /// How many assignments. With sums, it is 1.
    pub wanted: usize,
    pub has_sums: bool,
    /// The instantiations of the summed variables.
    pub cases: f64,
    /// Predicted, for one greedy order. On a very wide model it dwarfs a node.
    pub order_seconds: f64,
}

impl Brief {
    fn only_suggests(&self) -> bool {
        self.cases > FEW_CASES
    }

    /// Enough for both searches, and for several threads.
    pub fn ample_bytes(&self) -> f64 {
        AndOr::least_bytes(self.bulk) + 4.0 * Ranking::least_bytes(self.bulk, self.wanted)
    }

    pub fn least_bytes(&self) -> f64 {
        match self.has_sums {
            true => AndOr::least_bytes(self.bulk),
            false => Ranking::least_bytes(self.bulk, self.wanted),
        }
    }
}

/// A search that starts at its first turn.
struct Entrant<T> {
    search: Option<T>,
    /// 0 if it does not take part.
    bytes: f64,
    seconds: f64,
    outlook: Outlook,
}

pub struct Contest {
    brief: Brief,
    seed: u64,
    ranking: Entrant<Ranking>,
    and_or: Entrant<AndOr>,
    /// How many assignments the ranking is to find, and the seconds of the rankings before it.
    listed: (usize, f64),
    /// Of the mini-buckets, and of lists.
    incumbent: Found,
}

impl<T> Entrant<T> {
    fn new(bytes: f64) -> Self {
        Self {
            search: None,
            bytes,
            seconds: 0.0,
            outlook: Outlook::default(),
        }
    }
}

impl Contest {
    /// `bytes` are at least [`Brief::least_bytes`].
    pub fn new(brief: Brief, bytes: f64, seed: u64) -> Self {
        let least = Ranking::least_bytes(brief.bulk, 1);
        let spare = bytes - least - AndOr::least_bytes(brief.bulk);
        let own = match (brief.wanted == 1 && spare >= 0.0, brief.has_sums) {
            (true, _) if brief.only_suggests() => least,
            (true, _) => least + MEMORY_SHARE * spare,
            (false, true) => 0.0,
            (false, false) => bytes,
        };
        Self {
            brief,
            seed,
            listed: (brief.wanted, 0.0),
            ranking: Entrant::new(own),
            and_or: Entrant::new(bytes - own),
            incumbent: Found::none(),
        }
    }

    /// Lets those that take part have `bytes` together, where that is more than before.
    pub fn allow(&mut self, bytes: f64) {
        let more = bytes - self.ranking.bytes - self.and_or.bytes;
        if more <= 0.0 {
            return;
        }
        let share = match self.brief.has_sums {
            true => 0.0,
            false if self.and_or.bytes > 0.0 => MEMORY_SHARE,
            false => 1.0,
        };
        self.ranking.bytes += share * more;
        self.and_or.bytes += (1.0 - share) * more;
        (self.and_or.search.iter_mut()).for_each(|search| search.enlarge((1.0 - share) * more));
    }

    /// Seconds of counted work. That of threads side by side counts once.
    pub fn spent(&self) -> f64 {
        self.ranking.seconds + self.and_or.seconds
    }

    /// Larger mini-buckets always close much of their gap, so only the other search's share counts.
    pub fn outlook(&self) -> Outlook {
        let (own, other) = (self.ranking.outlook, self.and_or.outlook);
        Outlook {
            gap: own.gap.min(other.gap),
            bound: own.bound.max(other.bound),
            closed: own.closed,
            seconds: own.seconds.min(other.seconds),
        }
    }

    /// The best assignments of the two searches. Where the dynamic search only suggests, its cost
    /// is that of one term of the sum, and so too high.
    pub fn best(&mut self) -> [Option<Found>; 2] {
        let ranking = self.ranking.search.as_mut();
        let own = ranking.and_then(|ranking| ranking.leaders().last().cloned());
        [own, self.proved().pop()]
    }

    /// Tells the searches of an assignment from elsewhere, with its true cost.
    pub fn offer(&mut self, found: &Found) {
        if found.cost < self.incumbent.cost {
            self.incumbent.clone_from(found);
        }
        if let Some(ranking) = self
            .ranking
            .search
            .as_mut()
            .filter(|_| !self.brief.has_sums)
        {
            ranking.leaders().offer(found.clone());
        }
    }

    /// Gives one search a turn. Returns the assignments, best first, once they are proved. `costs`
    /// makes the problem, which few contests need twice.
    pub fn step(
        &mut self,
        costs: &dyn Fn() -> Result<Costs>,
        workers: &Workers,
        control: &Control,
        evaluate: Evaluate,
    ) -> Result<Option<Vec<Found>>> {
        control.check()?;
        let (root, own) = (self.brief.bulk.seconds(), self.ranking.seconds);
        let is_ahead = self.and_or.outlook.bound > self.ranking.outlook.bound;
        let owed = match (self.brief.has_sums, is_ahead) {
            _ if self.brief.only_suggests() => BESIDE_SUGGESTING * (own + root),
            (true, _) => own - HEAD_START.get() * root,
            (false, true) => WHILE_AHEAD * own,
            (false, false) => WHILE_BEHIND.get() * (own - HEAD_START.get() * root),
        };
        if self.ranking.bytes > 0.0 && (self.and_or.bytes == 0.0 || self.and_or.seconds >= owed) {
            self.rank(costs, workers, control, evaluate)
        } else {
            self.deepen(costs, workers, control)
        }
    }

    fn rank(
        &mut self,
        costs: &dyn Fn() -> Result<Costs>,
        workers: &Workers,
        control: &Control,
        evaluate: Evaluate,
    ) -> Result<Option<Vec<Found>>> {
        let Entrant {
            search,
            bytes,
            seconds,
            outlook,
        } = &mut self.ranking;
        let ranking = match search {
            Some(ranking) => ranking,
            None => search.insert(Ranking::new(
                costs()?,
                self.listed.0,
                self.brief.order_seconds,
            )),
        };
        let before = ranking.leaders().lowest;
        let found = ranking.step(*bytes, workers, control, evaluate)?;
        *seconds = self.listed.1 + ranking.spent();
        if !self.brief.has_sums {
            *outlook = ranking.outlook();
            return Ok(found);
        }
        if !self.brief.only_suggests() {
            outlook.closed = ranking.outlook().closed;
            return found.map_or(Ok(None), |list| self.score(&costs()?, &list, control));
        }
        let improved = ranking.leaders().last().filter(|best| best.cost < before);
        let best = found.as_ref().map_or(improved, |found| found.first());
        if let (Some(best), Some(and_or)) = (best, &mut self.and_or.search) {
            and_or.suggest(best.states.clone());
        }
        if found.is_some() || *seconds > SUGGESTING * self.brief.bulk.seconds() {
            (*search, *bytes) = (None, 0.0);
        }
        // If no instantiation is possible, no sum of them is.
        Ok(found.filter(Vec::is_empty))
    }

    /// Proves the incumbent by a ranking's list, or else prepares a longer one if that fits.
    fn score(
        &mut self,
        costs: &Costs,
        list: &[Found],
        control: &Control,
    ) -> Result<Option<Vec<Found>>> {
        self.ranking.search = None;
        let (is_proved, seconds) = listing::score(costs, list, &mut self.incumbent, control)?;
        if is_proved || list.len() < self.listed.0 {
            return Ok(Some(self.proved()));
        }
        self.ranking.seconds += seconds;
        self.listed = (LIST_GROWTH * self.listed.0, self.ranking.seconds);
        if Ranking::least_bytes(self.brief.bulk, self.listed.0) > self.ranking.bytes {
            (self.ranking.bytes, self.ranking.outlook) = (0.0, Outlook::default());
        }
        Ok(None)
    }

    fn proved(&self) -> Vec<Found> {
        let is_possible = self.incumbent.cost < f64::INFINITY;
        Vec::from_iter(is_possible.then(|| self.incumbent.clone()))
    }

    fn deepen(
        &mut self,
        costs: &dyn Fn() -> Result<Costs>,
        workers: &Workers,
        control: &Control,
    ) -> Result<Option<Vec<Found>>> {
        let turn = (TURN_SHARE * self.spent())
            .min(LONGEST_TURN)
            .max(self.brief.bulk.seconds());
        let Entrant {
            search,
            bytes,
            seconds,
            outlook,
        } = &mut self.and_or;
        let and_or = match search {
            Some(and_or) => and_or,
            None => search.insert(AndOr::new(
                costs()?.into(),
                self.seed,
                *bytes,
                self.brief.order_seconds,
            )),
        };
        let rival = self
            .ranking
            .search
            .as_mut()
            .filter(|_| !self.brief.has_sums);
        let mut leaders = rival.map(Ranking::leaders);
        if let Some(best) = leaders.as_ref().and_then(|leaders| leaders.last())
            && best.cost <= self.incumbent.cost
        {
            self.incumbent = best.clone();
        }
        let lanes = workers.threads().min(AndOr::LANES) as f64;
        let standing = and_or.advance(lanes * turn, &mut self.incumbent, workers, control)?;
        (*seconds, *outlook) = (*seconds + turn, standing.outlook);
        leaders
            .iter_mut()
            .for_each(|leaders| leaders.offer(self.incumbent.clone()));
        Ok(standing.is_proved.then(|| self.proved()))
    }
}
