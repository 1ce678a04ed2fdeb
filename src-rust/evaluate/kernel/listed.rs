//! A step's grids, listed once. For a small step that takes longer than its arithmetic.

use super::{
    Call, MaxProduct, Offsets, Outcome, SumProduct, Tick, scalar, vector,
    walk::{Grids, Outer},
};
use crate::program::{
    Op,
    kernel::{Form, Kernel},
};

pub struct Listed {
    lists: [Box<[Offsets]>; 3],
    staged: [Box<[Offsets]>; 3],
    columns: Box<[Offsets]>,
    outer: Box<[Outer]>,
    form: Form,
}

impl Listed {
    /// For the whole step on one thread. The call's addresses are not used.
    pub fn new(call: &Call) -> Self {
        let copy = |grids: &Grids| Self {
            lists: grids.lists.map(Box::from),
            staged: grids.staged.map(Box::from),
            columns: grids.columns.into(),
            outer: grids.outer.into(),
            form: grids.form,
        };
        match call.kernel {
            Kernel::Tiles { axes, access } => vector::with_grids(call, axes.into(), access, copy),
            _ => scalar::with_grids(call, copy),
        }
    }

    pub fn bytes(&self) -> usize {
        let lists = self.lists.iter().chain(&self.staged).chain([&self.columns]);
        lists.map(|list| size_of_val(&**list)).sum()
    }

    /// Runs the step in float64.
    ///
    /// # Safety
    /// The call's addresses must be as [`Call`] describes, and the rest as it was for [`Self::new`].
    #[inline]
    pub(in crate::evaluate) unsafe fn run(&self, call: &Call, tick: Tick) -> Outcome {
        let grids = &Grids {
            lists: self.lists.each_ref().map(|list| &**list),
            staged: self.staged.each_ref().map(|list| &**list),
            columns: &self.columns,
            outer: &self.outer,
            form: self.form,
        };
        // SAFETY: the caller's promise.
        unsafe {
            match (call.kernel, call.op) {
                (Kernel::Tiles { axes, access }, Op::Sum) => {
                    vector::run_on::<SumProduct>(call, axes.into(), access, grids, tick)
                }
                (Kernel::Tiles { axes, access }, Op::Max) => {
                    vector::run_on::<MaxProduct>(call, axes.into(), access, grids, tick)
                }
                (_, Op::Sum) => scalar::run_on::<f64, false>(call, grids, tick),
                (_, Op::Max) => scalar::run_on::<f64, true>(call, grids, tick),
            }
        }
    }
}
