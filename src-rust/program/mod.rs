//! The instructions that the evaluator runs, their kernels, their predicted time and their verifier.
//!
//! A [`Verified`] program cannot read or write outside its memory, read what it has not written, or
//! let two threads race. Verifying takes one pass, and one sort for each parallel loop or fork.

mod forks;
mod instructions;
pub mod kernel;
#[cfg(test)]
mod tests;
pub mod timing;
mod verify;

pub use forks::{Fork, Strand};
pub use instructions::{
    Axis, Block, BlockId, Contraction, Instruction, Loop, Op, Operand, Program, Space, Span, Step,
    Term, Write,
};
pub use verify::Verified;
