//! What the fuzz targets check.

mod formats;
pub mod stored;

// The tests' small models, their brute force and their rules for damaged files.
#[allow(dead_code)]
#[path = "../tests/core/brute_force.rs"]
mod brute_force;
#[path = "../tests/core/counting.rs"]
mod counting;
#[path = "../tests/core/edits.rs"]
mod edits;
#[allow(dead_code)]
#[path = "../tests/core/families.rs"]
mod families;
#[allow(dead_code)]
#[path = "../tests/core/mutants.rs"]
mod mutants;
#[allow(dead_code)]
#[path = "../tests/core/networks.rs"]
mod networks;
#[allow(dead_code)]
#[path = "../tests/core/support.rs"]
mod support;

pub use formats::read_and_write;
