//! When a search or a count gives up, so that a hopeless query is refused within a minute.

use std::time::Instant;

/// After so many seconds of work, it gives up if it would outlast the limit so many times. Estimates
/// are rough, so a limit under a day counts as a day: the wait is then short anyway.
const GIVING_UP: [(f64, f64); 3] = [(5.0, 1e25), (10.0, 1e10), (20.0, 1.0)];
const DAY: f64 = 86_400.0;
/// With no end in sight, it is taken to outlast the limit so many times.
const UNKNOWN: f64 = 2.0;
/// On a slow or busy machine, the clock's seconds divided by this count as its work.
const SLOW_MACHINE: f64 = 1.5;
/// Estimates are compared with the first one after so many seconds of work.
const SETTLED: f64 = 2.0;

pub struct Patience {
    start: Instant,
    limit: f64,
    /// The seconds of work from which an estimate counts.
    settled: f64,
    /// The seconds of work at that first estimate, and the share that seemed done.
    first: Option<(f64, f64)>,
}

impl Patience {
    pub fn new(limit: f64) -> Self {
        Self {
            start: Instant::now(),
            limit,
            settled: SETTLED,
            first: None,
        }
    }

    /// For an estimate on a new basis, of which the earlier ones say nothing.
    pub fn forget_estimates(&mut self, spent: f64) {
        (self.settled, self.first) = (spent + SETTLED, None);
    }

    /// `seconds` is the estimate of the whole, which is infinite if there is none.
    pub fn has_run_out(&mut self, spent: f64, seconds: f64) -> bool {
        let done = spent / seconds;
        let (since, before) = match self.first {
            Some(first) => first,
            None if spent >= self.settled && done > 0.0 => *self.first.insert((spent, done)),
            None => (spent, done),
        };
        // An estimate that grows with the work is too low. The share done then grows only by a power
        // of the work, or not at all.
        let power = ((done / before).ln() / (spent / since).ln()).max(0.0);
        let is_receding = spent > 2.0 * since
            && done < 1.0
            && spent / done.powf(power.recip()) > self.limit.max(DAY);
        let times = match seconds / self.limit.max(DAY) {
            f64::INFINITY => UNKNOWN,
            times if is_receding => times.max(UNKNOWN),
            times => times,
        };
        let waited = spent.max(self.start.elapsed().as_secs_f64() / SLOW_MACHINE);
        let is_late = |&(after, most): &(f64, f64)| waited >= after && times > most;
        self.limit < f64::INFINITY && GIVING_UP.iter().any(is_late)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds of work at which it gives up, within the first hundred.
    fn gives_up(limit: f64, estimate: fn(f64) -> f64) -> Option<f64> {
        let mut patience = Patience::new(limit);
        (1..100)
            .map(f64::from)
            .find(|&spent| patience.has_run_out(spent, estimate(spent)))
    }

    #[test]
    fn it_gives_up_on_what_is_far_off_or_keeps_receding() {
        assert_eq!(gives_up(DAY, |_| 1e40), Some(5.0));
        assert_eq!(gives_up(DAY, |_| f64::INFINITY), Some(20.0));
        assert_eq!(gives_up(DAY, |spent| 300.0 * spent), Some(20.0));
        assert_eq!(gives_up(DAY, |_| 3600.0), None);
        assert_eq!(gives_up(DAY, |spent| 100.0 * spent.sqrt()), None);
        assert_eq!(gives_up(f64::INFINITY, |_| f64::INFINITY), None);
    }

    #[test]
    fn a_new_start_is_not_taken_for_a_receding_end() {
        let mut patience = Patience::new(DAY);
        assert!(!patience.has_run_out(2.0, 2.1));
        patience.forget_estimates(2.0);
        assert!(!(3..100).any(|spent| patience.has_run_out(f64::from(spent), 3600.0)));
    }
}
