//! The evaluator on small programs. These tests are also meant for valgrind, so they stay small.

mod jobs;
pub mod mutation;
mod range;
pub mod samples;
mod steps;
