//! Simulated annealing of a dtree.
//!
//! A pass cuts the tree into windows: connected parts with few enough variables for short bitsets.
//! So a move costs the width and not the size of the model. The cuts fall anew in every pass.

use std::ops::Range;

use fastrand::Rng;

use super::{
    Cooling, Count, Dtree, Hypergraph, Node,
    cooling::fixed,
    window::{Local, Window, insert},
};
use crate::{Result, Var, order::bits, runtime::Control};

/// Enough sweeps in a pass to pay for cutting the windows.
const SWEEPS_PER_PASS: usize = 24;
/// With more nodes, a window would leave the first-level cache.
const WINDOW_NODES: usize = 1024;
const NONE: u32 = u32::MAX;

/// A dtree with its contexts, open to change. Leaves and the root keep their numbers.
#[derive(Clone)]
pub struct Annealer<'a> {
    graph: &'a Hypergraph,
    /// log2 of each variable's number of states.
    weights: Vec<f64>,
    /// Unlike in a [`Dtree`], a child may follow its parent.
    children: Vec<[Node; 2]>,
    contexts: Vec<Vec<Var>>,
    /// Each variable's bit in the window at hand.
    slots: Vec<u32>,
    /// The work done so far, in nanoseconds of a typical core.
    pub work: u64,
}

/// What a window's nodes and bits stand for.
#[derive(Default)]
struct Names {
    nodes: Vec<Node>,
    variables: Vec<Var>,
}

impl<'a> Annealer<'a> {
    pub fn new(graph: &'a Hypergraph, tree: &Dtree) -> Self {
        let contexts = tree.contexts(graph);
        let weight = |&card: &u32| f64::from(card.max(1)).log2();
        Self {
            graph,
            weights: graph.cards.iter().map(weight).collect(),
            children: tree.children.clone(),
            work: 60 * tree.nodes() as u64 + 8 * contexts.items().len() as u64,
            contexts: contexts.iter().map(<[Var]>::to_vec).collect(),
            slots: vec![NONE; graph.cards.len()],
        }
    }

    pub(super) fn root(&self) -> Node {
        self.contexts.len() as Node - 1
    }

    fn children(&self, node: Node) -> Option<[Node; 2]> {
        let inner = (node as usize).checked_sub(self.graph.scopes.len())?;
        Some(self.children[inner])
    }

    /// As in [`Dtree::contexts`], but not sorted.
    pub(super) fn context(&self, node: Node) -> &[Var] {
        &self.contexts[node as usize]
    }

    /// Of [`Measure::operations`](super::Measure::operations).
    pub fn log2_cost(&self) -> f64 {
        let mut seen_at = vec![NONE; self.weights.len()];
        let size = |(&[left, right], node): (&[Node; 2], Node)| {
            let both = self.context(left).iter().chain(self.context(right));
            let cluster =
                both.filter(|&&v| std::mem::replace(&mut seen_at[v as usize], node) != node);
            Count::exp2(cluster.map(|&v| self.weights[v as usize]).sum())
        };
        self.children
            .iter()
            .zip(0..)
            .map(size)
            .sum::<Count>()
            .log2()
    }

    pub fn dtree(&self) -> Dtree {
        let leaves = self.graph.scopes.len();
        let mut top_down = Vec::with_capacity(self.children.len());
        let mut stack = vec![self.root()];
        while let Some(node) = stack.pop() {
            if let Some(children) = self.children(node) {
                top_down.push(node);
                stack.extend(children);
            }
        }
        let mut names: Vec<Node> = (0..self.contexts.len() as Node).collect();
        let children = (top_down.iter().rev().zip(leaves as Node..)).map(|(&node, name)| {
            names[node as usize] = name;
            self.children[node as usize - leaves].map(|child| names[child as usize])
        });
        let children = children.collect();
        Dtree { leaves, children }
    }

    /// Ends with the last tree of the walk, which can be worse than the first: keep a clone.
    pub fn anneal(&mut self, cooling: &Cooling, rng: &mut Rng, control: &Control) -> Result<()> {
        let mut done = 0;
        while done < cooling.sweeps {
            let widest = self.contexts.iter().map(Vec::len).max().unwrap_or(0);
            let (sweeps, variables) = (done..cooling.sweeps, self.weights.len());
            done = match variables.min(6 * widest) {
                ..=64 if variables <= 64 => self.pass::<1>(cooling, sweeps, rng, control),
                ..=128 => self.pass::<2>(cooling, sweeps, rng, control),
                129..=400 => self.pass::<4>(cooling, sweeps, rng, control),
                401..=1200 => self.pass::<8>(cooling, sweeps, rng, control),
                _ => self.pass::<32>(cooling, sweeps, rng, control),
            }?;
        }
        Ok(())
    }

    /// Does the first few of `sweeps` on every window, and returns the next sweep.
    fn pass<const W: usize>(
        &mut self,
        cooling: &Cooling,
        sweeps: Range<usize>,
        rng: &mut Rng,
        control: &Control,
    ) -> Result<usize> {
        let whole = self.weights.len() <= 64 * W && self.contexts.len() <= WINDOW_NODES;
        let count = if whole {
            8 * SWEEPS_PER_PASS
        } else {
            (cooling.sweeps / 4).clamp(4, SWEEPS_PER_PASS)
        };
        let end = sweeps.end.min(sweeps.start + count);
        let (mut window, mut names) = (Window::<W>::default(), Names::default());
        let mut roots = vec![self.root()];
        let mut share = if whole { 1.0 } else { rng.f64() };
        while let Some(root) = roots.pop() {
            self.cut(root, share, &mut window, &mut names, &mut roots);
            share = 0.75 + rng.f64() / 4.0;
            if window.inner.len() > 1 {
                let weight = |v: Var| fixed(self.weights[v as usize]);
                let role = |v: Var| self.graph.roles[v as usize];
                window.weigh(names.variables.iter().map(|&v| (weight(v), role(v))));
                window.sweep(cooling.temperatures(sweeps.start..end), rng);
                self.work +=
                    (window.inner.len() * (end - sweeps.start)) as u64 * window.move_work();
                self.paste(&window, &names);
                control.check()?;
            }
        }
        Ok(end)
    }

    /// Grows a window down from `root` to a share of its room. Inner nodes that it leaves out are
    /// added to `roots`.
    fn cut<const W: usize>(
        &mut self,
        root: Node,
        share: f64,
        window: &mut Window<W>,
        names: &mut Names,
        roots: &mut Vec<Node>,
    ) {
        window.nodes.clear();
        window.inner.clear();
        names.nodes.clear();
        names.variables.clear();
        let (mut variable_room, mut node_room) = (64 * W, WINDOW_NODES);
        if self.context(root).len() > variable_room {
            roots.extend(self.children(root).into_iter().flatten());
            return;
        }
        self.admit(root, 0, window, names);
        let mut next = 0;
        while let Some(&node) = names.nodes.get(next) {
            if let Some(children) = self.children(node) {
                // The cutset is in both children's contexts, unless maximised variables wait.
                let [left, right] = children.map(|child| {
                    let unnamed = |&&v: &&Var| self.slots[v as usize] == NONE;
                    self.context(child).iter().filter(unnamed).count()
                });
                if names.variables.len() + left + right <= variable_room
                    && names.nodes.len() + 2 <= node_room
                {
                    let first = names.nodes.len() as u16;
                    window.nodes[next].children = [first, first + 1];
                    window.inner.push(next as u16);
                    for child in children {
                        self.admit(child, next as u16, window, names);
                    }
                } else if next == 0 {
                    roots.extend(children);
                } else {
                    roots.push(node);
                }
            }
            if next == 0 {
                let used = names.variables.len();
                variable_room = used + ((variable_room - used) as f64 * share) as usize;
                node_room = (node_room as f64 * share) as usize;
            }
            next += 1;
        }
        for &v in &names.variables {
            self.slots[v as usize] = NONE;
        }
    }

    fn admit<const W: usize>(
        &mut self,
        node: Node,
        parent: u16,
        window: &mut Window<W>,
        names: &mut Names,
    ) {
        let mut context = [0; W];
        for &v in &self.contexts[node as usize] {
            let slot = &mut self.slots[v as usize];
            if *slot == NONE {
                *slot = names.variables.len() as u32;
                names.variables.push(v);
            }
            insert(&mut context, *slot as usize);
        }
        self.work += 40 + 5 * self.context(node).len() as u64;
        window.nodes.push(Local::new(context, parent));
        names.nodes.push(node);
    }

    fn paste<const W: usize>(&mut self, window: &Window<W>, names: &Names) {
        for &index in &window.inner {
            let (local, node) = (&window.nodes[index as usize], names.nodes[index as usize]);
            self.children[node as usize - self.graph.scopes.len()] =
                local.children.map(|child| names.nodes[child as usize]);
            let context = &mut self.contexts[node as usize];
            context.clear();
            for (&word, variables) in local.context.iter().zip(names.variables.chunks(64)) {
                context.extend(bits(word).map(|bit| variables[bit]));
            }
        }
    }
}
