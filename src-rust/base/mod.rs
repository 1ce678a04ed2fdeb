//! What every other folder needs: ids, lists, counts, errors and thresholds. It imports none of them.

pub mod bits;
mod count;
mod error;
mod jagged;
mod logs;
mod memory;
mod ordered;
mod threshold;
mod total;
mod units;

pub use count::Count;
pub use error::{Error, Result};
pub use jagged::Jagged;
pub use logs::log_sum;
pub use memory::{try_filled, try_reserved};
pub use ordered::{from_order, in_order};
pub use threshold::{Threshold, draw_thresholds};
pub use total::Total;
pub use units::{duration, size};

/// A variable's position in its model or hypergraph.
pub type Var = u32;
