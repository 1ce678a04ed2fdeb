//! Places blocks in an arena while the program is compiled.
//!
//! Two stacks grow from the arena's ends. A result goes to the side opposite its inputs, which
//! evaluates a tree with no gap at all; the gaps that other patterns leave are reused.

/// Only the gaps nearest a stack's top are searched, so that placing a block takes constant time.
const GAPS_SEARCHED: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Low,
    High,
}

impl Side {
    pub fn opposite(self) -> Self {
        match self {
            Self::Low => Self::High,
            Self::High => Self::Low,
        }
    }
}

/// A block's side, and the distances of its start and its end from that side's edge of the arena.
#[derive(Clone, Copy)]
pub struct Placed(pub Side, pub usize, pub usize);

/// Start and end, ascending, never adjacent.
#[derive(Default)]
struct Gaps(Vec<(usize, usize)>);

impl Gaps {
    fn fill(&mut self, len: usize) -> Option<usize> {
        let near_top = self.0.iter().enumerate().rev().take(GAPS_SEARCHED);
        let (at, &(start, end)) = near_top
            .filter(|(_, gap)| gap.1 - gap.0 >= len)
            .min_by_key(|(_, gap)| gap.1 - gap.0)?;
        self.0[at].0 += len;
        if start + len == end {
            self.0.remove(at);
        }
        Some(start)
    }

    fn add(&mut self, mut start: usize, mut end: usize) {
        let gaps = &mut self.0;
        let mut at = gaps.partition_point(|gap| gap.0 < start);
        if gaps.get(at).is_some_and(|gap| gap.0 == end) {
            end = gaps.remove(at).1;
        }
        if at > 0 && gaps[at - 1].1 == start {
            at -= 1;
            start = gaps.remove(at).0;
        }
        gaps.insert(at, (start, end));
    }

    /// Takes out the gap just below `top`, if there is one, and returns the top without it.
    fn lowered(&mut self, top: usize) -> usize {
        self.0.pop_if(|gap| gap.1 == top).map_or(top, |gap| gap.0)
    }
}

/// Sizes saturate, so a program too large to address has a peak that no budget admits.
#[derive(Default)]
pub struct Heap {
    tops: [usize; 2],
    gaps: [Gaps; 2],
    /// For each strand of the open fork: what it has freed, until a follower takes that over.
    freed: Vec<[Gaps; 2]>,
    pub peak: usize,
}

impl Heap {
    pub fn place(&mut self, len: usize, preferred: Side) -> Placed {
        for gaps in self.freed.last_mut().into_iter().chain([&mut self.gaps]) {
            for side in [preferred, preferred.opposite()] {
                if let Some(start) = gaps[side as usize].fill(len) {
                    return Placed(side, start, start + len);
                }
            }
        }
        let mut start = self.tops[preferred as usize];
        if let Some(freed) = self.freed.last_mut() {
            start = freed[preferred as usize].lowered(start);
        }
        let end = start.saturating_add(len);
        self.tops[preferred as usize] = end;
        self.peak = self.peak.max(self.tops[0].saturating_add(self.tops[1]));
        Placed(preferred, start, end)
    }

    pub fn release(&mut self, Placed(side, start, end): Placed) {
        let side = side as usize;
        if let Some(freed) = self.freed.last_mut() {
            return freed[side].add(start, end);
        }
        if end == self.tops[side] {
            self.tops[side] = self.gaps[side].lowered(start);
        } else {
            self.gaps[side].add(start, end);
        }
    }

    /// The new strand comes `after` some earlier ones.
    pub fn begin_strand(&mut self, after: &[u32]) {
        self.freed.push(Default::default());
        for &earlier in after {
            let freed = std::mem::take(&mut self.freed[earlier as usize]);
            self.release_all(freed);
        }
    }

    pub fn end_fork(&mut self) {
        for freed in std::mem::take(&mut self.freed) {
            self.release_all(freed);
        }
    }

    fn release_all(&mut self, freed: [Gaps; 2]) {
        for (side, gaps) in [Side::Low, Side::High].into_iter().zip(freed) {
            for (start, end) in gaps.0 {
                self.release(Placed(side, start, end));
            }
        }
    }

    /// The block's offset from the low end, once the peak is final.
    pub fn address(&self, Placed(side, start, end): Placed) -> usize {
        match side {
            Side::Low => start,
            Side::High => self.peak - end,
        }
    }
}
