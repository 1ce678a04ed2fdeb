//! Exact inference in discrete Bayesian and Markov networks, within a memory budget.
//!
//! [`load`] a [`Model`] or build one, and ask an [`Engine`] a [`Query`]. Variables and states go by
//! their positions. [`find_order`] finds elimination orders for other uses.
//!
//! ```
//! use rcinfer::{Control, Engine, Factor, Finding, Model, Options, Query, Task, Variable};
//!
//! // Rain, and grass that is wet more often when it rains.
//! let rain = Factor::dense(vec![0], [0.8, 0.2]);
//! let wet = Factor::dense(vec![0, 1], [0.9, 0.1, 0.1, 0.9]);
//! let model = Model::bayesian(Variable::numbered(&[2, 2]).to_vec(), vec![rain, wet])?;
//! let engine = Engine::new(model.into(), Options::default())?;
//!
//! let (task, is_wet) = (Task::Marginals(vec![0]), [(1, Finding::State(1))]);
//! let answer = engine.run(&Query::new(&task, &is_wet), &Control::default())?;
//! assert!((answer.values[1] - 0.18 / 0.26).abs() < 1e-12);
//! # Ok::<(), rcinfer::Error>(())
//! ```

// Parts of the crate serve only the Python package.
#![cfg_attr(not(feature = "python"), allow(dead_code, unused_imports))]

mod base;
mod bounds;
mod engine;
mod estimate;
mod evaluate;
mod factoring;
mod formats;
mod model;
mod optimise;
mod paper;
mod program;
#[cfg(feature = "python")]
mod python;
mod query;
mod runtime;
mod schedule;
mod search;
mod sequence;
mod simplify;
mod store;
mod strategy;
mod structure;

pub use base::{Error, Result, Var};
pub use engine::{Engine, find_order, load, load_with};
pub use estimate::{Estimate, Mark};
pub use formats::{Format, Reading, Tables, save};
pub use model::{Factor, Gate, Model, Name, NoisyMax, Rule, States, Values, Variable};
pub use optimise::order::{
    Heuristic, Igvo, Improvement, Member, Objective, OrderOptions, Ordering, Pool, Searcher,
};
pub use query::{Answer, Finding, MISSING, Options, Query, Rows, Task};
pub use runtime::{Control, Progress, Stage};
pub use strategy::{Cost, Plan};

/// For the project's own tests and fuzzers. It may change in any release.
#[doc(hidden)]
pub mod testing {
    pub use crate::{
        base::draw_thresholds,
        engine::parse,
        formats::{Kind, Role, parse_as, parse_evidence, write, write_as},
        model::table_size,
        optimise::order::files::parse_graph,
        store::{decode_model, decode_run, encode_model, parse_header},
    };
}
