//! What callers ask and get back, and the part of a query that its plan depends on.

mod checked;
#[cfg(feature = "python")]
mod covariation;
mod key;
mod merge;
mod options;
mod prune;
mod task;

pub use checked::{CheckedQuery, are_weights, check_distinct};
#[cfg(feature = "python")]
pub use covariation::covary;
pub use key::{Ask, Key, Observation};
pub use options::Options;
pub use prune::{needed_variables, relevant_factors};
pub use task::{Answer, Finding, MISSING, Query, Rows, Task};
