//! Hands numbered lanes to helper threads, which start when they are first needed.
//!
//! Waking a thread takes longer than many steps do. So a helper watches for more work for a moment
//! before it goes to sleep, and the caller takes any lane that nobody has begun.

use std::{
    sync::{
        Arc, Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering::*},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

/// How long a thread stays awake for the next lanes, or for the end of these.
const WATCH: Duration = Duration::from_micros(500);
/// On a busy machine, a thread that yields is gone for milliseconds. So one that waits for work
/// under way keeps its processor for this long.
pub(super) const GRIP: Duration = Duration::from_micros(50);
/// A waiting caller wakes this often to poll for an interruption.
pub(super) const NAP: Duration = Duration::from_millis(10);

type LaneBody<'a> = &'a (dyn Fn(usize) + Sync);

/// One call's lanes.
struct Shift {
    /// Valid only while some lane is unfinished.
    job: *const (dyn Fn(usize) + Sync),
    lanes: usize,
    begun: AtomicUsize,
    finished: AtomicUsize,
}

// SAFETY: the job is `Sync`, and is only ever called.
unsafe impl Send for Shift {}
// SAFETY: as above.
unsafe impl Sync for Shift {}

#[derive(Default)]
struct Roster {
    shift: Option<Arc<Shift>>,
    /// Helpers that will look at `shift` again.
    awake: usize,
    /// How many of those have been called, and have yet to wake.
    called: usize,
    is_dismissed: bool,
}

#[derive(Default)]
struct Board {
    roster: Mutex<Roster>,
    /// Counts the shifts, for helpers to watch without the lock.
    posted: AtomicUsize,
    call: Condvar,
    ended: Condvar,
}

pub struct Crew {
    most_helpers: usize,
    helpers: Mutex<Vec<JoinHandle<()>>>,
    board: Arc<Board>,
}

/// Its threads end with it, so nothing of an engine runs or allocates once that is gone.
impl Drop for Crew {
    fn drop(&mut self) {
        self.board.roster().is_dismissed = true;
        self.board.posted.fetch_add(1, Relaxed);
        self.board.call.notify_all();
        let helpers = std::mem::take(&mut *locked(&self.helpers));
        helpers.into_iter().for_each(|helper| drop(helper.join()));
    }
}

pub(super) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether `is_done` came true in time. The thread keeps its processor for the first `grip`.
pub(super) fn watch(grip: Duration, is_done: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !is_done() && start.elapsed() < grip {
        std::hint::spin_loop();
    }
    while !is_done() && start.elapsed() < WATCH {
        thread::yield_now();
    }
    is_done()
}

impl Board {
    fn roster(&self) -> MutexGuard<'_, Roster> {
        locked(&self.roster)
    }

    /// Runs the `reserved` lane, and then any that nobody has begun.
    fn work(&self, shift: &Shift, reserved: Option<usize>) {
        let unclaimed = std::iter::repeat_with(|| shift.begun.fetch_add(1, Relaxed));
        let lanes = reserved.into_iter().chain(unclaimed);
        for lane in lanes.take_while(|&lane| lane < shift.lanes) {
            // SAFETY: this lane is unfinished.
            unsafe { (*shift.job)(lane) };
            if shift.finished.fetch_add(1, Release) + 1 == shift.lanes {
                let _roster = self.roster();
                self.ended.notify_one();
            }
        }
    }

    fn help(&self) {
        let (mut seen, mut roster) = (0, self.roster());
        while !roster.is_dismissed {
            let posted = self.posted.load(Relaxed);
            if let Some(shift) = roster.shift.clone().filter(|_| posted != seen) {
                drop(roster);
                self.work(&shift, None);
                seen = posted;
                watch(Duration::ZERO, || self.posted.load(Relaxed) != seen);
                roster = self.roster();
            } else {
                roster.awake -= 1;
                let sleeps = |roster: &mut Roster| roster.called == 0 && !roster.is_dismissed;
                let woken = self.call.wait_while(roster, sleeps);
                roster = woken.unwrap_or_else(PoisonError::into_inner);
                roster.called = roster.called.saturating_sub(1);
            }
        }
    }
}

impl Crew {
    pub fn new(most_helpers: usize) -> Self {
        Self {
            most_helpers,
            helpers: Mutex::default(),
            board: Arc::default(),
        }
    }

    /// Puts a shift on the board, and wakes or starts the helpers that it lacks.
    fn post(&self, shift: &Arc<Shift>) {
        let (mut helpers, mut roster) = (locked(&self.helpers), self.board.roster());
        roster.shift = Some(shift.clone());
        self.board.posted.fetch_add(1, Relaxed);
        let wanted = (shift.lanes - 1).min(self.most_helpers);
        let missing = wanted.saturating_sub(roster.awake);
        let woken = missing.min(helpers.len() - roster.awake);
        roster.awake += missing;
        roster.called += woken;
        drop(roster);
        (0..woken).for_each(|_| self.board.call.notify_one());
        for _ in woken..missing {
            let board = self.board.clone();
            match thread::Builder::new().spawn(move || board.help()) {
                Ok(helper) => helpers.push(helper),
                // The others take its lane.
                Err(_) => self.board.roster().awake -= 1,
            }
        }
    }

    /// Runs `job` once for each lane, and calls `idle` now and then while it waits for the last.
    ///
    /// # Safety
    /// Neither may panic: the helpers would outlive what `job` borrows.
    pub unsafe fn run(&self, lanes: usize, job: LaneBody, idle: impl Fn()) {
        let shift = Arc::new(Shift {
            // SAFETY: this returns only when every lane has finished, and then none can begin.
            job: unsafe { std::mem::transmute::<LaneBody, LaneBody<'static>>(job) },
            lanes,
            begun: 1.into(),
            finished: 0.into(),
        });
        self.post(&shift);
        self.board.work(&shift, Some(0));
        let is_over = || shift.finished.load(Acquire) == lanes;
        if !watch(GRIP, is_over) {
            while !is_over() {
                let (roster, ended) = (self.board.roster(), &self.board.ended);
                drop(ended.wait_timeout_while(roster, NAP, |_| !is_over()));
                idle();
            }
        }
    }
}
