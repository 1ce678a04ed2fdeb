//! The planner's search for a dtree of few multiply-adds.
//!
//! It takes one greedy order, in near-linear time on a narrow model, and anneals that order's tree
//! for at most a share of the time that the tree would run for.

mod absorb;
mod anneal;
mod forest;
mod refine;
mod rounds;
mod search;
#[cfg(test)]
mod tests;
mod window;

pub use absorb::absorb;
pub use anneal::Annealer;
pub use forest::{Forest, dtree_from_order, order_from_dtree};
pub use search::{better_dtree, bounded_dtree, find_dtree};
