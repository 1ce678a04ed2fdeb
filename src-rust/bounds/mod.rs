//! Lower bounds on the cost of the best assignment, or of a sum.
//!
//! A cost is minus the natural log of a weight, so products become sums and no number leaves its
//! range. An impossible entry costs infinity.

mod ascent;
mod buckets;
mod bulk;
mod costs;
mod eliminate;
#[cfg(test)]
mod eliminate_tests;
mod links;
mod marginal;
pub mod soft;
mod weights;

pub use ascent::Ascent;
pub use buckets::{BucketLayout, BucketSizer, WeightedBuckets, level, smallest_first};
pub use bulk::Bulk;
pub use costs::{Costs, list_places};
pub use eliminate::{Scope, add_up, eliminate, entries};
pub use links::Linked;
pub use marginal::{cheapest, least, lesser, outer_sum};
pub use weights::highest;
