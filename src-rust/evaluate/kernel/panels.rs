//! Moves strips between a block, where they lie scattered, and a panel, where each is contiguous.

use std::array::from_fn;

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
                _ => V::enabled(
                    #[inline(always)]
                    || self.by_entries::<S, WAY>(),
                ),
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

    /// Takes a few columns at a time through the nearer grid, so that their offsets stay in registers.
    #[inline(always)]
    unsafe fn by_entries<S: Semiring, const WAY: u8>(&self) {
        let ([outer, inner], side, len) = (self.ordered(), self.side.min(2), self.columns.len());
        // A grid is a product of axes, so its first run of adjacent strips repeats to its end.
        let adjacent = inner
            .0
            .iter()
            .zip(0..)
            .take_while(|&(at, place)| at[side] == place)
            .count();
        for (number, line) in outer.0.iter().enumerate() {
            let mut first = 0;
            // SAFETY: the caller's promise, and each group of columns lies within the strip.
            unsafe {
                let starts = (self.block.add(line[side]), self.panel.add(number * outer.1));
                while first < len {
                    // Writing some entries twice is quicker than narrow groups are.
                    if WAY != ADD && len >= 4 && len - first == 3 {
                        first -= 1;
                    }
                    first += match len - first {
                        4.. => self.group::<S, WAY, 4>(starts, first, inner, adjacent),
                        2.. => self.group::<S, WAY, 2>(starts, first, inner, adjacent),
                        _ => self.group::<S, WAY, 1>(starts, first, inner, adjacent),
                    };
                }
            }
        }
    }

    /// Moves `N` columns of the strips of one grid, which come in runs of so many `adjacent` ones.
    #[inline(always)]
    unsafe fn group<S: Semiring, const WAY: u8, const N: usize>(
        &self,
        (block, panel): (*mut f64, *mut f64),
        first: usize,
        (grid, stride): (&[Offsets], usize),
        adjacent: usize,
    ) -> usize {
        let (side, mut at) = (self.side.min(2), 0);
        // SAFETY: the caller's promise.
        unsafe {
            let columns: [_; N] =
                from_fn(|x| block.add(self.columns.get_unchecked(first + x)[side]));
            let place = |at: usize| (grid.get_unchecked(at)[side], panel.add(first + at * stride));
            while at < grid.len() {
                let end = at + adjacent;
                while at + 2 <= end {
                    turn::<S, WAY, N, 2>(columns, place(at), stride);
                    at += 2;
                }
                if at < end {
                    turn::<S, WAY, N, 1>(columns, place(at), stride);
                    at += 1;
                }
            }
        }
        N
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

/// Moves `N` columns of `M` strips, which are adjacent in the block and `stride` apart in the panel.
#[inline(always)]
#[allow(clippy::needless_range_loop)] // Counted loops are the ones that surely unroll.
unsafe fn turn<S: Semiring, const WAY: u8, const N: usize, const M: usize>(
    columns: [*mut f64; N],
    (offset, panel): (usize, *mut f64),
    stride: usize,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let in_block = |x: usize| columns[x].add(offset).cast::<[f64; M]>();
        let in_panel = |y: usize| panel.add(y * stride).cast::<[f64; N]>();
        if WAY == PACK {
            let entries: [[f64; M]; N] = from_fn(|x| *in_block(x));
            for y in 0..M {
                in_panel(y).write(from_fn(|x| entries[x][y]));
            }
            return;
        }
        let entries: [[f64; N]; M] = from_fn(|y| *in_panel(y));
        for x in 0..N {
            in_block(x).write(from_fn(|y| match WAY {
                PUT => entries[y][x],
                _ => S::plus((*in_block(x))[y], entries[y][x]),
            }));
        }
    }
}
