//! Dtrees: full binary trees over a problem's factors, and the search for a cheap one.

mod absorb;
mod anneal;
mod cooling;
mod cost;
mod count;
mod forest;
mod hypergraph;
mod pace;
mod refine;
mod search;
mod tree;
mod window;

pub use absorb::absorb;
pub use anneal::Annealer;
pub use cooling::{Cooling, Temperature};
pub use cost::Measure;
pub use count::Count;
pub use forest::{Forest, dtree_from_order, order_from_dtree};
pub use hypergraph::{Hypergraph, Role};
pub use search::{Effort, find_dtree};
pub use tree::{Dtree, Node};

#[cfg(test)]
mod tests;
