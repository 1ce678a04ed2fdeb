//! Hands numbered lanes to a pool's threads.
//!
//! Waking a thread takes longer than many steps do. So a helper watches for more work for a moment
//! before it lets the pool put it to sleep, and the caller takes any lane that nobody has begun.

use std::{
    sync::{
        Arc, Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicUsize, Ordering::*},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use rayon::{ThreadPool, ThreadPoolBuilder};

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
}

#[derive(Default)]
struct Board {
    roster: Mutex<Roster>,
    /// Counts the shifts, for helpers to watch without the lock.
    posted: AtomicUsize,
    ended: Condvar,
}

pub struct Crew {
    pool: Option<ThreadPool>,
    threads: Vec<JoinHandle<()>>,
    board: Arc<Board>,
}

/// Its threads end with it, so nothing of an engine runs or allocates once that is gone.
impl Drop for Crew {
    fn drop(&mut self) {
        self.board.roster().shift = None;
        self.board.posted.fetch_add(1, Relaxed);
        self.pool = None;
        self.threads
            .drain(..)
            .for_each(|thread| drop(thread.join()));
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
        let mut seen = 0;
        loop {
            let mut roster = self.roster();
            let posted = self.posted.load(Relaxed);
            let Some(shift) = roster.shift.clone().filter(|_| posted != seen) else {
                roster.awake -= 1;
                return;
            };
            drop(roster);
            self.work(&shift, None);
            seen = posted;
            watch(Duration::ZERO, || self.posted.load(Relaxed) != seen);
        }
    }
}

impl Crew {
    pub fn new(helpers: usize) -> Option<Self> {
        let mut threads = Vec::with_capacity(helpers);
        let builder = ThreadPoolBuilder::new().num_threads(helpers);
        let builder = builder.spawn_handler(|helper| {
            threads.push(thread::Builder::new().spawn(|| helper.run())?);
            Ok(())
        });
        Some(Self {
            pool: Some(builder.build().ok()?),
            threads,
            board: Arc::default(),
        })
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
        let mut roster = self.board.roster();
        roster.shift = Some(shift.clone());
        self.board.posted.fetch_add(1, Relaxed);
        let wanted = (lanes - 1).min(self.threads.len());
        let missing = wanted.saturating_sub(roster.awake);
        roster.awake += missing;
        drop(roster);
        for board in std::iter::repeat_n(self.board.clone(), missing) {
            let pool = self.pool.as_ref().expect("it lasts as long as the crew");
            pool.spawn(move || board.help());
        }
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
