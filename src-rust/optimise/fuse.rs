//! Conditioning for speed: runs a chain of large steps block by block, so that what passes between
//! them stays in the processor's cache. No work is repeated, and the peak usually falls.

use smallvec::SmallVec;

use crate::{
    base::{Jagged, Threshold, Var},
    structure::{Dtree, Hypergraph, Nest, Nesting, Role},
};

/// Results above this many entries are worth not writing out.
pub(super) const LARGE: Threshold = Threshold::new(262_144.0, 16.0);
/// The block size to aim for: two of them fit an L2 cache.
const BLOCK: Threshold = Threshold::new(32_768.0, 4.0);
/// With threads, smaller results are fused too, and into blocks down to the second size: each
/// thread then keeps its blocks in its own cache from one step to the next.
pub(super) const SHARED: Threshold = Threshold::new(16_384.0, 4.0);
pub(super) const SMALLEST_BLOCK: Threshold = Threshold::new(4096.0, 2.0);
/// A longer chain may need blocks up to `LARGE`, whose entries cost this share of one written out.
const OVERSIZE_COST: f64 = 0.15;
/// An entry that is read again costs this share, unless its block stays in the L1 cache.
const REREAD_COST: f64 = 0.2;
const NEAR: Threshold = Threshold::new(2048.0, 2.0);
const LONGEST_CHAIN: Threshold = Threshold::new(64.0, 3.0);

type LoopVariables = SmallVec<[Var; 32]>;

/// A node, and the steps under it that share its new loops.
#[derive(Clone, Copy, Default)]
struct Chain {
    steps_below: usize,
    /// Entries written out by the large results under the node, along its heavy path.
    traffic: f64,
}

struct Fuser<'a> {
    graph: &'a Hypergraph,
    dtree: &'a Dtree,
    contexts: &'a Jagged<Var>,
    threads: f64,
    /// The entries above which a result counts as large.
    worth_fusing: f64,
    /// For each node: the size of its result block, given the loops that exist.
    sizes: Vec<f64>,
    nest: Nest<'a>,
}

/// `None` if there is nothing to fuse.
pub fn fuse(
    graph: &Hypergraph,
    dtree: &Dtree,
    contexts: &Jagged<Var>,
    nesting: &Nesting,
    threads: usize,
) -> Option<Nesting> {
    let nodes = dtree.nodes();
    let worth_fusing = if threads > 1 { &SHARED } else { &LARGE }.get();
    if (dtree.leaves..nodes).all(|node| graph.size(&contexts[node]) <= worth_fusing) {
        return None;
    }
    let (mut nest, mut sizes) = (Nest::new(graph, dtree, nesting), vec![0.0; nodes]);
    for node in (dtree.leaves..nodes).rev() {
        nest.stacks.enter(nest.around_result[node]);
        sizes[node] = nest.stacks.block(&contexts[node], nesting.depth[node]);
    }
    let fuser = Fuser {
        graph,
        dtree,
        contexts,
        threads: threads as f64,
        worth_fusing,
        sizes,
        nest,
    };
    let mut chains = vec![Chain::default(); nodes];
    for node in dtree.leaves..nodes {
        chains[node] = fuser.best_chain(node, &chains);
    }
    if chains.iter().all(|chain| chain.steps_below == 0) {
        return None;
    }

    let mut added = vec![Vec::new(); nodes];
    let (mut depth, mut fused) = (nesting.depth.clone(), vec![false; nodes]);
    for node in (dtree.leaves..nodes).rev() {
        if fused[node] || chains[node].steps_below == 0 {
            continue;
        }
        let path = fuser.heavy_path(node);
        let below: Vec<usize> = path.take(chains[node].steps_below).collect();
        added[node] = fuser.loop_variables(node, &below);
        let (mut members, reach) = (below.clone(), LONGEST_CHAIN.count());
        for side in fuser.sides(node, &below) {
            fuser.pull(side, (node, &added[node]), &chains, reach, &mut members);
        }
        for member in members {
            depth[member] += added[node].len() as u32;
            fused[member] = true;
        }
    }
    let loops = (0..nodes).map(|node| nesting.loops[node].iter().chain(&added[node]).copied());
    Some(Nesting {
        loops: loops.collect(),
        depth,
    })
}

impl Fuser<'_> {
    fn has(&self, node: usize, variable: &Var) -> bool {
        self.contexts[node].binary_search(variable).is_ok()
    }

    /// The operands of a chain's steps that are not in the chain.
    fn sides(&self, top: usize, below: &[usize]) -> impl Iterator<Item = usize> {
        let steps = below.iter().copied().chain([top]);
        (steps.flat_map(|step| self.dtree.pair(step))).filter(|side| !below.contains(side))
    }

    /// Whether a result is large, and is made in the same scope as the step of `top`.
    fn may_join(&self, node: usize, top: usize) -> bool {
        let stacks = &self.nest.around_step;
        self.sizes[node] > self.worth_fusing && stacks[node] == stacks[top]
    }

    /// Adds a side branch of a chain to `members`, as far down as that writes out less. Returns the
    /// entries that the branch still writes out.
    fn pull(
        &self,
        node: usize,
        (top, loops): (usize, &[Var]),
        chains: &[Chain],
        reach: usize,
        members: &mut Vec<usize>,
    ) -> f64 {
        let outside = if self.sizes[node] > self.worth_fusing {
            self.sizes[node] + chains[node].traffic
        } else {
            0.0
        };
        if reach == 0
            || !self.may_join(node, top)
            || !loops.iter().all(|v| self.has(node, v))
            || self.sizes[node] / self.graph.size(loops) > LARGE.get()
        {
            return outside;
        }
        let before = members.len();
        members.push(node);
        let pulled = |child| self.pull(child, (top, loops), chains, reach - 1, members);
        let inside: f64 = self.dtree.children_of(node).map(pulled).sum();
        if inside >= outside {
            members.truncate(before);
        }
        inside.min(outside)
    }

    fn heavy_path(&self, top: usize) -> impl Iterator<Item = usize> {
        let heavy_child = move |&node: &usize| {
            let pair = self.dtree.pair(node);
            let heavy = pair[usize::from(self.sizes[pair[0]] < self.sizes[pair[1]])];
            self.may_join(heavy, top).then_some(heavy)
        };
        std::iter::successors(Some(top), heavy_child)
            .skip(1)
            .take(LONGEST_CHAIN.count())
    }

    /// The variables that a new loop at `top` could take, before any chain narrows them.
    fn candidates(&self, top: usize, first: usize) -> LoopVariables {
        // A loop over the cutset accumulates, so each lane needs its own copy of the result.
        let may_accumulate =
            |v: Var| self.sizes[top] <= LARGE.get() && self.graph.role(v) == Role::Sum;
        let is_looped = |v: Var| self.nest.looped(top).any(|looped| looped == v);
        let usable = |&v: &Var| !is_looped(v) && (self.has(top, &v) || may_accumulate(v));
        let context = self.contexts[first].iter().copied();
        context.filter(usable).collect()
    }

    fn best_chain(&self, top: usize, chains: &[Chain]) -> Chain {
        let path: SmallVec<[usize; 16]> = self.heavy_path(top).collect();
        let Some(&first) = path.first() else {
            return Chain::default();
        };
        let ending_at = |steps_below: usize| {
            let end = path.get(steps_below);
            let traffic = end.map_or(0.0, |&end| self.sizes[end] + chains[end].traffic);
            Chain {
                steps_below,
                traffic,
            }
        };
        let (mut best, mut shared, mut largest) =
            (ending_at(0), self.candidates(top, first), 0.0f64);
        for (at, &node) in path.iter().enumerate() {
            shared.retain(|v| self.has(node, v));
            largest = largest.max(self.sizes[node]);
            let block = largest / self.graph.size(&shared);
            if block > LARGE.get() {
                break;
            }
            let mut chain = ending_at(at + 1);
            if block > BLOCK.get() {
                let entries: f64 = path[..=at].iter().map(|&node| self.sizes[node]).sum();
                chain.traffic += OVERSIZE_COST * entries;
            }
            if chain.traffic <= best.traffic {
                chain.traffic += self.rereading(top, &path[..=at]);
            }
            if chain.traffic <= best.traffic {
                best = chain;
            }
        }
        best
    }

    /// An operand that lacks a loop variable is read again for each of its states, and a sweep adds
    /// to its message as often.
    fn rereading(&self, top: usize, below: &[usize]) -> f64 {
        let loops = self.loop_variables(top, below);
        let mut reread = 0.0;
        for side in self.sides(top, below) {
            let repeats = self.graph.size(loops.iter().filter(|v| !self.has(side, v)));
            if self.sizes[side] * repeats / self.graph.size(&loops) > NEAR.get() {
                reread += self.sizes[side] * (repeats - 1.0);
            }
        }
        REREAD_COST * reread
    }

    /// Prefers variables that the side operands have, so that those shrink too.
    fn loop_variables(&self, top: usize, below: &[usize]) -> Vec<Var> {
        let mut shared = self.candidates(top, below[0]);
        shared.retain(|v| below.iter().all(|&node| self.has(node, v)));
        let touching = |v: &Var| -> f64 {
            let pairs = (below.iter().chain([&top])).map(|&step| self.dtree.pair(step));
            let pairs = pairs.filter(|pair| pair.iter().all(|&child| self.has(child, v)));
            let lighter = |[left, right]: [usize; 2]| self.sizes[left].min(self.sizes[right]);
            pairs.map(|pair| lighter(pair).max(1.0)).sum()
        };
        shared.sort_by_cached_key(|v| (!self.has(top, v), std::cmp::Reverse(touching(v) as u64)));
        let mut block = (below.iter()).fold(0.0, |most, &node| self.sizes[node].max(most));
        let smallest = (block / self.threads)
            .max(SMALLEST_BLOCK.get())
            .min(BLOCK.get());
        let needed = shared.into_iter().take_while(|v| {
            let too_large = block > smallest;
            block /= self.graph.size([v]);
            too_large
        });
        needed.collect()
    }
}
