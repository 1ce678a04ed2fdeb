//! The searches for cheap structures. Each folder or file uses only those listed before it.
//!
//! 1. `effort` and `cooling`: how long a search goes on, and when annealing takes a move.
//! 2. `greedy`: single greedy elimination orders.
//! 3. `dtree`: the planner's search for a dtree, by annealing that of a greedy order.
//! 4. `order`: the search for an order as a tool of its own, for users.
//! 5. `fit`: loops and caches that bring a dtree within a budget.
//! 6. `fuse`, `slice` and `pivot`: loops that keep large steps in the processor's cache.
//! 7. `centre`: the root from which threads can take subtrees side by side.
//!
//! No search can change an answer, only its cost. Without a limit in seconds, a result follows the
//! seed and not the threads.

mod centre;
mod cooling;
mod dtree;
mod effort;
mod fit;
mod fuse;
mod greedy;
pub mod order;
mod pivot;
mod slice;

pub use centre::centre;
pub use dtree::{better_dtree, bounded_dtree, find_dtree, order_from_dtree};
pub use effort::{Effort, is_hopeless};
pub use fit::{fit, least};
pub use fuse::fuse;
pub use pivot::{pivots, turned};
pub use slice::slice;
