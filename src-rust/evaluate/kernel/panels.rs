//! Moves strips between a block, where they lie scattered, and a panel, where each is contiguous.

use super::{Offsets, semiring::Semiring, simd::Simd};

/// From the block to the panel, back, or back to be added to what the block holds.
pub const PACK: u8 = 0;
pub const PUT: u8 = 1;
pub const ADD: u8 = 2;

/// A strip for each point of two grids. All their offsets are in bounds, in block and panel.
pub struct Strips<'a> {
    pub block: *mut f64,
    pub panel: *mut f64,
    /// Which of the offsets are the block's.
    pub side: usize,
    /// Each with its stride in the panel.
    pub grids: [(&'a [Offsets], usize); 2],
    pub columns: &'a [Offsets],
    /// The columns come in runs of so many, with this stride in the block.
    pub run: (usize, usize),
}

impl Strips<'_> {
    /// # Safety
    /// The strips must be as described, and the processor must have `V`. Only `ADD` may write two
    /// columns to one entry.
    #[inline(always)]
    pub unsafe fn transfer<S: Semiring, V: Simd, const WAY: u8>(&self) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.run {
                (2.., 1) => V::enabled(
                    #[inline(always)]
                    || self.by_runs::<S, V, WAY, false>(),
                ),
                (2.., 0) if WAY == PACK => V::enabled(
                    #[inline(always)]
                    || self.by_runs::<S, V, WAY, true>(),
                ),
                _ => self.by_entries::<S, WAY>(),
            }
        }
    }

    /// The grids, with the one whose first strips lie nearer each other last.
    #[inline(always)]
    fn ordered(&self) -> [(&[Offsets], usize); 2] {
        let side = self.side.min(2);
        let gap = |grid: &[Offsets]| {
            grid.get(1)
                .map_or(usize::MAX, |at| at[side].wrapping_sub(1) / 2)
        };
        let [a, b] = self.grids;
        if gap(a.0) < gap(b.0) { [b, a] } else { [a, b] }
    }

    #[inline(always)]
    unsafe fn by_runs<S: Semiring, V: Simd, const WAY: u8, const REPEATS: bool>(&self) {
        let ([outer, inner], side, run) = (self.ordered(), self.side.min(2), self.run.0);
        // SAFETY: each vector lies within its run.
        unsafe {
            for (number, line) in outer.0.iter().enumerate() {
                let mut column = 0;
                while column < self.columns.len() {
                    let mut done = 0;
                    while done < run {
                        let mask = V::mask(V::WIDTH.min(run - done));
                        let block = self
                            .block
                            .add(line[side] + self.columns[column + done][side]);
                        let mut panel = self.panel.add(number * outer.1 + column + done);
                        for at in inner.0 {
                            let block = block.add(at[side]);
                            match WAY {
                                PACK if REPEATS => V::splat(*block).store(panel, mask),
                                PACK => V::load(block, mask).store(panel, mask),
                                PUT => V::load(panel, mask).store(block, mask),
                                _ => S::sums(V::load(panel, mask), V::load(block, mask))
                                    .store(block, mask),
                            }
                            panel = panel.wrapping_add(inner.1);
                        }
                        done += V::WIDTH;
                    }
                    column += run;
                }
            }
        }
    }

    #[inline(never)]
    unsafe fn by_entries<S: Semiring, const WAY: u8>(&self) {
        let ([outer, (inner, stride)], side) = (self.ordered(), self.side.min(2));
        for (number, line) in outer.0.iter().enumerate() {
            let mut at = 0;
            while at < inner.len() {
                let start = inner[at][side];
                let is_pair = inner
                    .get(at + 1)
                    .is_some_and(|next| next[side] == start + 1);
                // SAFETY: the caller's promise.
                unsafe {
                    let block = self.block.add(line[side] + start);
                    let panel = self.panel.add(number * outer.1 + at * stride);
                    match is_pair {
                        true => self.neighbours::<S, WAY, 2>(block, [panel, panel.add(stride)]),
                        false => self.neighbours::<S, WAY, 1>(block, [panel]),
                    }
                }
                at += 1 + usize::from(is_pair);
            }
        }
    }

    /// Strips that lie side by side in the block, so that an access to it serves them all.
    #[inline(always)]
    unsafe fn neighbours<S: Semiring, const WAY: u8, const N: usize>(
        &self,
        block: *mut f64,
        strips: [*mut f64; N],
    ) {
        let (side, (pairs, odd)) = (self.side.min(2), self.columns.as_chunks::<2>());
        // SAFETY: the caller's promise.
        unsafe {
            let entries = |column: &Offsets| block.add(column[side]).cast::<[f64; N]>();
            let write = |to: *mut [f64; N], values: [f64; N]| match WAY {
                PUT => to.write(values),
                _ => to.write(std::array::from_fn(|at| S::plus((*to)[at], values[at]))),
            };
            for (at, [first, second]) in pairs.iter().enumerate() {
                let (first, second) = (entries(first), entries(second));
                let places = strips.map(|strip| strip.add(2 * at).cast::<[f64; 2]>());
                if WAY == PACK {
                    let (first, second) = (*first, *second);
                    (0..N).for_each(|strip| places[strip].write([first[strip], second[strip]]));
                } else {
                    let values = places.map(|place| *place);
                    write(first, values.map(|pair| pair[0]));
                    write(second, values.map(|pair| pair[1]));
                }
            }
            for column in odd {
                let places = strips.map(|strip| strip.add(2 * pairs.len()));
                match WAY {
                    PACK => (0..N).for_each(|strip| *places[strip] = (*entries(column))[strip]),
                    _ => write(entries(column), places.map(|place| *place)),
                }
            }
        }
    }

    /// Readies the block for `ADD`.
    ///
    /// # Safety
    /// The strips must be as described.
    pub unsafe fn clear<S: Semiring>(&self) {
        for (a, b) in self.grids[0]
            .0
            .iter()
            .flat_map(|a| self.grids[1].0.iter().map(move |b| (a, b)))
        {
            for column in self.columns {
                // SAFETY: the caller's promise.
                unsafe { *self.block.add(a[2] + b[2] + column[2]) = S::ZERO };
            }
        }
    }
}
