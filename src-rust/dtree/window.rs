//! The annealer's inner loop, on a part of a dtree whose variables fit a few machine words.
//!
//! ```text
//!       p             p          Only the inner node's context changes:
//!      / \           / \         it becomes (a ∪ c) ∩ (b ∪ p).
//!     i   c   ->    i   b
//!    / \           / \
//!   a   b         a   c
//! ```

use std::{array, sync::LazyLock};

use fastrand::Rng;

use super::{
    Role, Temperature,
    cooling::{BIT, fixed},
};
use crate::order::{bits, with_popcount};

const MAX_PLANES: usize = 8;
const TABLE: usize = 1024;

/// `log2(1 + 2^-gap)` in steps of 1/64 bit.
static SOFTPLUS: LazyLock<[i16; TABLE]> = LazyLock::new(|| {
    array::from_fn(|gap| fixed((1.0 + (-(gap as f64) / 64.0).exp2()).log2()) as i16)
});

pub(super) type Set<const W: usize> = [u64; W];

#[derive(Clone, Copy)]
pub(super) struct Local<const W: usize> {
    pub context: Set<W>,
    pub children: [u16; 2],
    pub parent: u16,
    /// Like all sizes here, a base-2 logarithm in fixed point.
    cluster_size: i32,
}

impl<const W: usize> Local<W> {
    pub fn new(context: Set<W>, parent: u16) -> Self {
        Self {
            context,
            children: [0; 2],
            parent,
            cluster_size: 0,
        }
    }
}

/// Node 0 is the window's root, which never moves.
#[derive(Default)]
pub(super) struct Window<const W: usize> {
    pub nodes: Vec<Local<W>>,
    /// The nodes whose children are in the window too, the root first.
    pub inner: Vec<u16>,
    /// A set's size is the sum over planes of the weight times the variables that it has there.
    planes: Vec<(Set<W>, i32)>,
    /// The summed and the maximised variables, where the window has both.
    mixed: Option<[Set<W>; 2]>,
}

#[inline(always)]
pub(super) fn insert<const W: usize>(set: &mut Set<W>, bit: usize) {
    set[bit / 64] |= 1 << (bit % 64);
}

#[inline(always)]
fn union<const W: usize>(mut a: Set<W>, b: &Set<W>) -> Set<W> {
    (0..W).for_each(|word| a[word] |= b[word]);
    a
}

#[inline(always)]
fn meet<const W: usize>(mut a: Set<W>, b: &Set<W>) -> Set<W> {
    (0..W).for_each(|word| a[word] &= b[word]);
    a
}

/// The logarithm of a sum, from those of its terms.
#[inline(always)]
fn log_sum(softplus: &[i16; TABLE], a: i32, b: i32) -> i32 {
    let gap = (a.abs_diff(b) as usize * 64 / BIT as usize).min(TABLE - 1);
    a.max(b) + i32::from(softplus[gap])
}

impl<const W: usize> Window<W> {
    /// Takes the weight and role of each bit. Few distinct weights get a plane each; more are
    /// rounded, and get a plane for each binary digit.
    pub fn weigh(&mut self, variables: impl Iterator<Item = (i32, Role)> + Clone) {
        self.planes.clear();
        let mut roles = [[0; W]; 3];
        for (bit, (weight, role)) in variables.clone().enumerate() {
            insert(&mut roles[role as usize], bit);
            if weight > 0 && self.planes.len() <= MAX_PLANES {
                let plane = self.planes.iter().position(|plane| plane.1 == weight);
                let plane = plane.unwrap_or_else(|| {
                    self.planes.push(([0; W], weight));
                    self.planes.len() - 1
                });
                insert(&mut self.planes[plane].0, bit);
            }
        }
        let [sums, maxes, _] = roles;
        self.mixed = (sums != [0; W] && maxes != [0; W]).then_some([sums, maxes]);
        if self.planes.len() > MAX_PLANES {
            let heaviest = variables.clone().map(|entry| entry.0).max().unwrap_or(0);
            let unit = heaviest / ((1 << MAX_PLANES) - 1) + 1;
            self.planes.clear();
            (self.planes).extend((0..MAX_PLANES).map(|digit| ([0; W], unit << digit)));
            for (bit, (weight, _)) in variables.enumerate() {
                for digit in bits(((weight + unit / 2) / unit) as u64) {
                    insert(&mut self.planes[digit].0, bit);
                }
            }
        }
    }

    #[inline(always)]
    fn sizes<const N: usize>(&self, sets: [Set<W>; N]) -> [i32; N] {
        let mut sizes = [0; N];
        for (plane, weight) in &self.planes {
            for set in 0..N {
                let mut count = 0;
                for word in 0..W {
                    count += (sets[set][word] & plane[word]).count_ones();
                }
                sizes[set] += weight * count as i32;
            }
        }
        sizes
    }

    /// The time of one move, in nanoseconds, about.
    pub fn move_work(&self) -> u64 {
        21 + (W * self.planes.len()) as u64 * 3 / 4
    }

    /// Proposes a move at every inner node, once for each temperature.
    pub fn sweep(&mut self, temperatures: impl Iterator<Item = Temperature>, rng: &mut Rng) {
        with_popcount(
            #[inline(always)]
            || {
                for position in 0..self.inner.len() {
                    let i = self.inner[position] as usize;
                    let [a, b] = self.nodes[i].children.map(usize::from);
                    let cluster = union(self.nodes[a].context, &self.nodes[b].context);
                    [self.nodes[i].cluster_size] = self.sizes([cluster]);
                }
                let mut local_rng = rng.fork();
                for temperature in temperatures {
                    self.sweep_once(temperature, &mut local_rng);
                }
            },
        );
    }

    #[inline(always)]
    fn sweep_once(&mut self, temperature: Temperature, rng: &mut Rng) {
        let softplus = &*SOFTPLUS;
        for position in 1..self.inner.len() {
            let random = rng.u64(..) as usize;
            let (i, side) = (self.inner[position] as usize, random & 1);
            let inner = &self.nodes[i];
            let (p, a, b) = (inner.parent, inner.children[side ^ 1], inner.children[side]);
            let parent = &self.nodes[p as usize];
            let other_side = usize::from(parent.children[0] as usize == i);
            let c = parent.children[other_side];
            let of = |node: u16| &self.nodes[node as usize].context;
            let cluster = union(*of(a), of(c));
            let mut context = meet(union(parent.context, of(b)), &cluster);
            if let Some([sums, maxes]) = &self.mixed {
                // A move that changes where the sums end would change contexts further up.
                let sum_pending = meet(context, sums) != [0; W];
                if sum_pending != (meet(inner.context, sums) != [0; W]) {
                    continue;
                } else if sum_pending {
                    context = union(context, &meet(cluster, maxes));
                }
            }
            let [inner_size, parent_size] = self.sizes([cluster, union(context, of(b))]);
            let rise = log_sum(softplus, inner_size, parent_size)
                - log_sum(softplus, inner.cluster_size, parent.cluster_size);
            if !temperature.accepts_rise(rise, random >> 1) {
                continue;
            }
            let inner = &mut self.nodes[i];
            (inner.context, inner.children[side]) = (context, c);
            inner.cluster_size = inner_size;
            let parent = &mut self.nodes[p as usize];
            (parent.children[other_side], parent.cluster_size) = (b, parent_size);
            self.nodes[b as usize].parent = p;
            self.nodes[c as usize].parent = i as u16;
        }
    }
}
