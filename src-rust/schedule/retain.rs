//! Checkpointing: which inward results a sweep keeps, so that it need not compute them again.
//!
//! This is the paper's greedy rule as a threshold. A result is kept when what it saves, for each
//! entry that it takes, is above the lowest bar at which all the kept results still fit. A queue, as in
//! `dgraph::greedy`, would have to be rebuilt for every stretch between two checkpoints.

use super::{
    Items,
    timing::{SECONDS_PER_DISK_ENTRY, SECONDS_PER_OPERATION},
};

/// Items that are about to be computed, each before those below it.
pub struct Segment {
    /// Each item, and its consumer's place in this list.
    members: Vec<(usize, Option<usize>)>,
}

impl Segment {
    /// Starts from `roots`, and takes the `missing` inputs of every item that is `visited` later.
    pub fn new(
        items: &Items,
        roots: impl Iterator<Item = usize>,
        visited: impl Fn(usize) -> bool,
        missing: impl Fn(usize) -> bool,
    ) -> Self {
        let mut members: Vec<_> = roots.map(|root| (root, None)).collect();
        let mut next = 0;
        while let Some(&(item, _)) = members.get(next) {
            if visited(item) {
                let inputs = items.inputs[item].iter().map(|&input| input as usize);
                members.extend(
                    inputs
                        .filter(|&input| missing(input))
                        .map(|i| (i, Some(next))),
                );
            }
            next += 1;
        }
        Self { members }
    }

    /// The results to keep in `room` entries of memory.
    pub fn for_memory(
        &self,
        items: &Items,
        room: f64,
        is_needed: impl Fn(usize) -> bool,
    ) -> Vec<usize> {
        let inner = self
            .members
            .iter()
            .map(|member| items.items[member.0].inner_volume);
        let room_for_all = room - inner.fold(0.0, f64::max);
        let below_roots = || {
            self.members
                .iter()
                .filter(|member| member.1.is_some() && is_needed(member.0))
                .map(|member| member.0)
        };
        if below_roots()
            .map(|item| items.items[item].size)
            .sum::<f64>()
            <= room_for_all
        {
            return below_roots().collect();
        }
        // The other half serves the stretches between these checkpoints, when their turn comes.
        self.fitting(items, room / 2.0, 1.0, |item| items.items[item].size)
    }

    /// The results to write to `room` entries of disk: only those cheaper to read back than to redo.
    pub fn for_disk(&self, items: &Items, room: f64) -> Vec<usize> {
        let bar = 2.0 * SECONDS_PER_DISK_ENTRY / SECONDS_PER_OPERATION;
        let scales = self.members.len() as f64;
        self.fitting(items, room - scales, bar, |item| items.items[item].work)
    }

    fn fitting(
        &self,
        items: &Items,
        room: f64,
        least_bar: f64,
        gain: impl Fn(usize) -> f64,
    ) -> Vec<usize> {
        let above = |bar: f64| {
            let (mut saved, mut kept, mut size) = (vec![0.0; self.members.len()], Vec::new(), 0.0);
            for (at, &(item, consumer)) in self.members.iter().enumerate().rev() {
                let Some(consumer) = consumer else { continue };
                let saving = saved[at] + gain(item);
                if saving >= bar * items.items[item].size {
                    kept.push(item);
                    size += items.items[item].size;
                } else {
                    saved[consumer] += saving;
                }
            }
            (size <= room).then_some(kept)
        };
        if room < 1.0 {
            return Vec::new();
        }
        let total: f64 = self.members.iter().map(|member| gain(member.0)).sum();
        let (mut low, mut high, mut best) = (least_bar, total + 1.0, Vec::new());
        while high > 1.05 * low && high.is_finite() {
            let bar = low.sqrt() * high.sqrt();
            match above(bar) {
                Some(kept) => (high, best) = (bar, kept),
                None => low = bar,
            }
        }
        best
    }
}
