//! A thread pool that starts on first use and survives a fork.

use std::{
    num::NonZero,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    process,
    sync::{Arc, Mutex, OnceLock, PoisonError},
    thread,
};

use super::{Control, crew::Crew};

pub struct Workers {
    threads: OnceLock<usize>,
    /// The pool, and the process whose threads it holds.
    pool: Mutex<Option<(u32, Arc<Crew>)>>,
}

impl Workers {
    /// `None` stands for every CPU that the process may use, container limits included.
    pub fn new(threads: Option<usize>) -> Self {
        let threads = threads.map_or_else(Default::default, |count| count.max(1).into());
        Self {
            threads,
            pool: Mutex::new(None),
        }
    }

    /// Includes the calling thread. The default is read from the system on first use, which takes
    /// longer than a small query.
    pub fn threads(&self) -> usize {
        *self
            .threads
            .get_or_init(|| thread::available_parallelism().map_or(1, NonZero::get))
    }

    /// Runs `job(0)` to `job(lanes - 1)` at once, and returns their results in that order.
    ///
    /// The caller takes lane 0 and then keeps polling `control`. Lanes must not wait for each
    /// other: if the pool is busy or cannot start, they run one after another.
    pub fn lanes<T: Send>(
        &self,
        lanes: usize,
        control: &Control,
        job: impl Fn(usize) -> T + Sync,
    ) -> Vec<T> {
        let Some(pool) = (lanes > 1).then(|| self.pool()).flatten() else {
            return (0..lanes).map(job).collect();
        };
        let results = Vec::from_iter((0..lanes).map(|_| Mutex::new(None)));
        let keep = |lane: usize| {
            let result = catch_unwind(AssertUnwindSafe(|| job(lane)));
            drop(results[lane].lock().map(|mut kept| *kept = Some(result)));
        };
        // The lanes see the outcome in their own checks.
        // A panic's payload is not dropped, since that could panic again.
        let poll = || std::mem::forget(catch_unwind(AssertUnwindSafe(|| drop(control.check()))));
        // SAFETY: both catch their panics.
        unsafe { pool.run(lanes, &keep, poll) };
        let results = results
            .into_iter()
            .map(|kept| kept.into_inner().ok().flatten());
        let results = results.map(|kept| kept.expect("every lane has run"));
        results
            .map(|result| result.unwrap_or_else(|panic| resume_unwind(panic)))
            .collect()
    }

    /// The same, with one lane for each of `items`.
    pub fn with_each<I: Send, T: Send>(
        &self,
        items: &mut [I],
        control: &Control,
        job: impl Fn(&mut I) -> T + Sync,
    ) -> Vec<T> {
        let items = Vec::from_iter(items.iter_mut().map(Mutex::new));
        let own = |lane: usize| items[lane].lock().unwrap_or_else(PoisonError::into_inner);
        self.lanes(items.len(), control, |lane| job(&mut own(lane)))
    }

    fn pool(&self) -> Option<Arc<Crew>> {
        let others = self.threads().checked_sub(1).filter(|&others| others > 0)?;
        let mut slot = self.pool.lock().ok()?;
        forget_if_inherited(&mut slot);
        if slot.is_none() {
            let pool = Crew::new(others)?;
            *slot = Some((process::id(), Arc::new(pool)));
        }
        // Waiting behind another call's lanes could take hours, and could not be interrupted.
        let idle = slot
            .as_ref()
            .filter(|(_, pool)| Arc::strong_count(pool) == 1);
        idle.map(|(_, pool)| Arc::clone(pool))
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        if let Ok(slot) = self.pool.get_mut() {
            forget_if_inherited(slot);
        }
    }
}

/// A forked child has the pool but none of its threads, so even dropping it could hang.
fn forget_if_inherited(slot: &mut Option<(u32, Arc<Crew>)>) {
    std::mem::forget(slot.take_if(|(owner, _)| *owner != process::id()));
}
