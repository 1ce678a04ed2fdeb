//! The memory that an engine's queries share.

use std::{
    cell::Cell,
    marker::PhantomData,
    process,
    sync::{Condvar, Mutex, OnceLock, PoisonError},
    time::Duration,
};

use super::{Control, free_memory::free_memory};
use crate::base::{Error, Result};

/// The default budget is at least this, so small queries need not ask the system, which takes
/// longer than they do.
const LEAST_DEFAULT: u64 = 16 << 20;
/// A waiting query wakes this often to see whether it was interrupted.
const NAP: Duration = Duration::from_millis(20);

thread_local! {
    /// The leases that this thread holds, on any budget. A second one comes from a callback.
    static HELD: Cell<usize> = const { Cell::new(0) };
}

#[derive(Default)]
struct Ledger {
    leased: u64,
    /// The process whose queries hold the leases.
    process: u32,
    waiting: usize,
}

pub struct Budget {
    bytes: OnceLock<u64>,
    ledger: Mutex<Ledger>,
    returned: Condvar,
}

/// Gives its bytes back when dropped. It stays on the thread that took it.
pub struct Lease<'a>(&'a Budget, u64, PhantomData<*const ()>);

impl Budget {
    /// `None` stands for half of what the process may still use when that is first needed.
    pub fn new(bytes: Option<u64>) -> Self {
        let bytes = bytes.map_or_else(OnceLock::new, OnceLock::from);
        Self {
            bytes,
            ledger: Mutex::default(),
            returned: Condvar::new(),
        }
    }

    pub fn bytes(&self) -> u64 {
        *self
            .bytes
            .get_or_init(|| (free_memory() / 2).max(LEAST_DEFAULT))
    }

    /// `None` while a default has not been needed.
    pub fn known_bytes(&self) -> Option<u64> {
        self.bytes.get().copied()
    }

    /// No more than [`Self::bytes`], without asking the system.
    pub fn assured_bytes(&self) -> u64 {
        self.known_bytes().unwrap_or(LEAST_DEFAULT)
    }

    pub fn admits(&self, bytes: f64) -> bool {
        // Nothing past `isize::MAX` can be allocated, and sizes saturate there.
        bytes < i64::MAX as f64
            && (self.bytes.get().is_none() && bytes <= LEAST_DEFAULT as f64
                || bytes <= self.bytes() as f64)
    }

    /// Waits until other queries leave room for `bytes`.
    pub fn lease(&self, bytes: u64, control: &Control) -> Result<Lease<'_>> {
        let process = process::id();
        loop {
            let mut ledger = self.ledger.lock().unwrap_or_else(PoisonError::into_inner);
            // A forked child inherits the leases, but not the threads that would return them.
            if ledger.process != process {
                *ledger = Ledger {
                    process,
                    ..Ledger::default()
                };
            }
            if ledger.leased == 0 || self.admits(ledger.leased as f64 + bytes as f64) {
                ledger.leased += bytes;
                HELD.set(HELD.get() + 1);
                return Ok(Lease(self, bytes, PhantomData));
            }
            // The query that it would wait for may be the one that is waiting for this thread.
            if HELD.get() > 0 {
                let cause = "this query was asked from a callback of a running one, and the budget \
                             has no room for both: ask it afterwards, or on another engine";
                return Err(Error::Argument(cause.into()));
            }
            ledger.waiting += 1;
            let woken = self.returned.wait_timeout(ledger, NAP);
            woken.unwrap_or_else(PoisonError::into_inner).0.waiting -= 1;
            control.check()?;
        }
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        HELD.set(HELD.get() - 1);
        let mut ledger = self.0.ledger.lock().unwrap_or_else(PoisonError::into_inner);
        ledger.leased = ledger.leased.saturating_sub(self.1);
        if ledger.waiting > 0 {
            self.0.returned.notify_all();
        }
    }
}
