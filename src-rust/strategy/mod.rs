//! The ways to answer a query, one in each file, and the policy that chooses among them.
//!
//! A strategy looks at a [`Request`] and may make an [`Offer`]. The policy takes the best offer,
//! which then makes a [`Plan`]. A strategy that takes a query apart asks the policy about each
//! part, so strategies compose. Whichever is chosen, the answer is exact and keeps to the budget.
//!
//! The choice follows from the model, the options, the user's stored plans and the query. Earlier
//! queries have no say in it.

mod anytime;
mod branching;
mod cases;
mod context;
mod direct;
mod factored;
mod groups;
mod offer;
mod patience;
mod plan;
mod policy;
mod problem;
mod race;
mod reduced;
mod refusal;
mod request;
mod row_answer;
mod rows;
mod search;
#[cfg(test)]
mod tests;
mod top_k;

pub use anytime::anytime;
pub use branching::{Branching, Course};
pub use context::{Context, Memo, Network};
pub use direct::{Direct, Recipe};
pub use factored::{Factored, Form};
pub use groups::Groups;
use offer::{Offer, Strategy};
pub use plan::{Cost, Plan};
pub use policy::{Method, choose};
pub use reduced::{Reduced, Smaller};
pub use refusal::out_of_time;
pub use request::Request;
pub use rows::RowByRow;
pub use search::{Search, Started};
pub use top_k::TopK;
