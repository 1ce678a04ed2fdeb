//! What every stage needs from the process: threads, memory, interruption and progress.
//!
//! Nothing here is global, so the library is safe in forked children and beside other pools.

mod agenda;
mod budget;
mod control;
mod crew;
mod free_memory;
mod headroom;
mod workers;

pub use agenda::{Agenda, Task};
pub use budget::Budget;
pub use control::{Control, Progress, SHORTEST_LIMIT, Stage};
pub use headroom::{Headroom, ensure_memory};
pub use workers::Workers;
