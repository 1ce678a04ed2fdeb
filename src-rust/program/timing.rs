//! Predicted seconds of each kind of instruction, on one core of an assumed machine: a server at
//! 2.5 GHz. `evaluate::pace` compares the real one with it.

use crate::base::Threshold;

/// A typical multiply-add, for searches that have no program yet.
pub const SECONDS_PER_OPERATION: f64 = 3e-10;
pub const SECONDS_PER_STEP: f64 = 8e-8;
/// The first touch of an arena entry, which the system must zero.
pub const SECONDS_PER_FRESH_ENTRY: f64 = 1.5e-9;
/// An allocator keeps about so many entries between runs. Further ones come from the system every
/// time, which adds this on a typical machine.
const KEPT_ENTRIES: f64 = 4e6;
const SECONDS_PER_NEW_ENTRY: f64 = 6e-9;
/// What a page adds at worst, where a virtual machine's host must supply the pages too.
pub const SECONDS_PER_COLD_BYTE: f64 = 1e-9;
/// One way, to or from a solid-state disk.
pub const SECONDS_PER_DISK_ENTRY: f64 = 6e-9;
/// Instructions that visit entries one at a time.
pub const SECONDS_PER_VISIT: f64 = 2e-9;

/// Rows that draw from so many points are sorted, and those with the same weights share one scan.
pub const SHARED_SCANS_FROM: Threshold = Threshold::new(32.0, 1.0);
/// The rows that are sorted together. They lie on the stack, so the plan counts no memory for them.
pub const ROWS_SORTED: usize = 2048;

/// How often so many `rows` scan their `points` to draw one, if they have so many different `slices`.
pub fn scans(rows: usize, points: f64, slices: f64) -> f64 {
    match points >= SHARED_SCANS_FROM.get() {
        true => (rows as f64).min(slices * rows.div_ceil(ROWS_SORTED) as f64),
        false => rows as f64,
    }
}

/// Of taking an arena of so many entries.
pub fn arena_seconds(entries: f64) -> f64 {
    entries * SECONDS_PER_FRESH_ENTRY + (entries - KEPT_ENTRIES).max(0.0) * SECONDS_PER_NEW_ENTRY
}

/// One step of `work` multiply-adds, before its kernel is known.
pub fn step_seconds(work: f64) -> f64 {
    SECONDS_PER_STEP + work * SECONDS_PER_OPERATION
}
