//! A program in version 1. The order and types of the fields and variants never change.
//!
//! Kernels are not stored: each release chooses its own. Nor are forks, which a run with a
//! checkpoint ignores.

use serde::{Deserialize, Serialize};

use crate::{
    base::Result,
    program::{
        self as live, Verified,
        kernel::{Kernel, choose},
    },
};

/// Converts a field between its stored and its live type.
trait Convert<T> {
    fn convert(self) -> T;
}

macro_rules! unchanged {
    ($($plain:ty),*) => {$(
        impl Convert<$plain> for $plain {
            fn convert(self) -> Self {
                self
            }
        }
    )*};
}

unchanged!(bool, u32, usize, f64, Option<u32>);

impl<A: Convert<B>, B> Convert<Vec<B>> for Vec<A> {
    fn convert(self) -> Vec<B> {
        self.into_iter().map(A::convert).collect()
    }
}

impl<A: Convert<B>, B> Convert<[B; 3]> for [A; 3] {
    fn convert(self) -> [B; 3] {
        self.map(A::convert)
    }
}

impl<A: Convert<C>, B: Convert<D>, C, D> Convert<(C, D)> for (A, B) {
    fn convert(self) -> (C, D) {
        (self.0.convert(), self.1.convert())
    }
}

/// Declares a stored type, and converts it to and from its live twin by the names of its parts.
/// When the twin changes, this stops compiling: write that type's conversions out, and leave the
/// stored type as it is. A `-` marks a field that only the stored type has, and a `+` the reverse.
macro_rules! frozen {
    ($vis:vis struct $name:ident = $twin:ident {
        $($field:ident: $kind:ty,)*
        $(- $unused:ident: $unused_kind:ty, $($later:ident: $later_kind:ty,)*)?
    } $(+ $extra:ident: $value:expr)?) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        $vis struct $name { $($field: $kind,)* $($unused: $unused_kind, $($later: $later_kind,)*)? }

        impl Convert<live::$twin> for $name {
            fn convert(self) -> live::$twin {
                live::$twin {
                    $($field: self.$field.convert(),)*
                    $($($later: self.$later.convert(),)*)?
                    $($extra: $value)?
                }
            }
        }

        impl Convert<$name> for live::$twin {
            fn convert(self) -> $name {
                $name {
                    $($field: self.$field.convert(),)*
                    $($unused: Default::default(), $($later: self.$later.convert(),)*)?
                }
            }
        }
    };
    (enum $name:ident = $twin:ident {
        $($variant:ident $(($($place:ident: $item:ty),*))? $({$($field:ident: $kind:ty),*})?,)*
    }) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        enum $name { $($variant $(($($item),*))? $({$($field: $kind),*})?,)* }

        frozen!($name => live::$twin, $($variant $(($($place),*))? $({$($field),*})?,)*);
        frozen!(live::$twin => $name, $($variant $(($($place),*))? $({$($field),*})?,)*);
    };
    ($from:ty => $to:ty, $($variant:ident $(($($place:ident),*))? $({$($field:ident),*})?,)*) => {
        impl Convert<$to> for $from {
            fn convert(self) -> $to {
                type To = $to;
                match self {$(
                    Self::$variant $(($($place),*))? $({$($field),*})? =>
                        To::$variant $(($($place.convert()),*))? $({$($field: $field.convert()),*})?,
                )*}
            }
        }
    };
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct StoredSpan(u32, u32);

impl Convert<live::Span> for StoredSpan {
    fn convert(self) -> live::Span {
        live::Span(self.0, self.1)
    }
}

impl Convert<StoredSpan> for live::Span {
    fn convert(self) -> StoredSpan {
        StoredSpan(self.0, self.1)
    }
}

frozen!(enum StoredSpace = Space { One, Input, Arena, Lane, Output, });
frozen!(enum StoredOp = Op { Sum, Max, });
frozen!(enum StoredWrite = Write { Whole, Slice, Accumulate, });
frozen!(struct StoredBlock = Block { space: StoredSpace, slot: u32, offset: usize, len: usize, });
frozen!(struct StoredTerm = Term { variable: u32, per_row: bool, stride: usize, });
frozen!(struct StoredOperand = Operand { block: u32, terms: StoredSpan, });
frozen!(struct StoredAxis = Axis { len: usize, strides: [usize; 3], });
frozen!(struct StoredContraction = Contraction { operands: [StoredOperand; 3], axes: StoredSpan, });

frozen!(struct StoredLoop = Loop {
    variables: Vec<u32>,
    results: Vec<(u32, StoredWrite)>,
    span: StoredSpan,
    lanes: usize,
    region: (usize, usize),
    operations_per_case: f64,
    is_product: bool,
});

frozen!(struct StoredStep = Step {
    contraction: StoredContraction,
    op: StoredOp,
    write: StoredWrite,
    within: Option<u32>,
} + kernel: Kernel::Scalar);

frozen!(enum StoredInstruction = Instruction {
    Step(step: StoredStep),
    Begin(index: u32),
    End(index: u32),
    Gather(contraction: StoredContraction),
    Indicator(variable: u32, block: u32),
    Total { weight: u32, inverse: Option<u32> },
    Emit { contraction: StoredContraction, op: StoredOp, per_row: bool },
    Choose(contraction: StoredContraction, op: StoredOp),
    Store(block: u32, offset: usize),
    Fetch(block: u32, offset: usize),
});

frozen!(pub struct Program = Program {
    instructions: Vec<StoredInstruction>,
    blocks: Vec<StoredBlock>,
    axes: Vec<StoredAxis>,
    terms: Vec<StoredTerm>,
    loops: Vec<StoredLoop>,
    cards: Vec<u32>,
    arena: usize,
    output: usize,
    disk: usize,
    slots: usize,
    lanes: usize,
    threads: usize,
    emits_logs: bool,
    - has_products: bool,
    has_row_states: bool,
    operations: f64,
    seconds: f64,
} + forks: Vec::new());

impl From<&Verified> for Program {
    fn from(program: &Verified) -> Self {
        live::Program::clone(program).convert()
    }
}

impl Program {
    /// Chooses this release's kernels, and refuses a program that is not safe to run.
    pub fn verified(self) -> Result<Verified> {
        // Choosing kernels takes the axes on trust, so they are checked first.
        let checked = Verified::new(self.convert())?;
        let mut program = live::Program::clone(&checked);
        program.axes.clear();
        for instruction in &mut program.instructions {
            let first = program.axes.len();
            let (contraction, kernel) = match instruction {
                live::Instruction::Step(step) => (&mut step.contraction, Some(&mut step.kernel)),
                live::Instruction::Gather(contraction)
                | live::Instruction::Emit { contraction, .. }
                | live::Instruction::Choose(contraction, _) => (contraction, None),
                _ => continue,
            };
            program.axes.extend(&checked.axes[contraction.axes.range()]);
            if let Some(kernel) = kernel {
                let choice = choose(&mut program.axes, first);
                *kernel = choice.kernel;
                contraction.operands[..2].rotate_left(choice.swapped.into());
            }
            contraction.axes = live::Span(first as u32, program.axes.len() as u32);
        }
        Verified::new(program)
    }
}

#[cfg(test)]
mod tests;
