//! A nested dtree as a tree of items in each scope: the top level, and every loop's body.
//!
//! An item is a step or a whole loop. Its inputs are the items of its scope whose results are read
//! anywhere inside it, so a cache is an input of the loop that it was lifted out of.

use smallvec::{SmallVec, smallvec};

use super::layout::layouts;
use crate::{
    base::{Jagged, Var},
    program::Op,
    structure::{Dtree, EMPTY, Hypergraph, Nest, Nesting, Role, Roles, StackId, order_inputs},
};

/// Where a factor of the hypergraph gets its numbers.
#[derive(Clone, Copy, Debug)]
pub enum Leaf<'a> {
    /// The caller's table `index`, over `scope` with the fixed variables still in it.
    Input {
        index: usize,
        scope: &'a [Var],
    },
    /// The same, with variables that are fixed row by row.
    Gathered {
        index: usize,
        scope: &'a [Var],
    },
    /// A column with empty cells.
    Indicator(Var),
    Ones,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    One,
    Leaf(usize),
    Item(usize),
}

#[derive(Clone, Debug)]
pub enum Kind {
    Step([Source; 2], Op),
    /// The body's root writes the loop's result.
    Loop {
        variables: SmallVec<[Var; 4]>,
        body: usize,
    },
    /// Writes a leaf that differs by row.
    Load(usize),
}

#[derive(Clone, Debug)]
pub struct Item {
    pub kind: Kind,
    /// The result's variables, in [`Items::layouts`]. A body's root has no result of its own.
    pub layout: Option<usize>,
    /// Entries of the result.
    pub size: f64,
    /// Multiply-adds of one execution, inputs aside.
    pub work: f64,
    /// Multiply-adds in one case of a loop.
    pub work_per_case: f64,
    /// Entries that a sweep holds at once inside a loop, if it recomputes nothing there.
    pub inner_volume: f64,
    /// The loops around it, and all their cases. No cases if it was merged into the loop outside.
    pub depth: u32,
    pub executions: f64,
}

/// Item 0 is the root, and every item comes before those inside or below it.
pub struct Items<'a> {
    pub graph: &'a Hypergraph,
    pub leaves: &'a [Leaf<'a>],
    pub items: Vec<Item>,
    /// In the order of evaluation: decreasing peak less result size.
    pub inputs: Jagged<u32>,
    /// Innermost first.
    pub layouts: Jagged<Var>,
    /// How each leaf's table is reached.
    pub sources: Vec<Source>,
    /// Whether some variables are summed and others maximised.
    pub is_mixed: bool,
}

/// One operand of a step, and the stack around that step.
#[derive(Clone, Copy)]
struct StepInput {
    step: usize,
    side: usize,
    stack: StackId,
}

/// The state of the top-down pass that makes the items.
struct Maker<'a> {
    nest: Nest<'a>,
    items: Vec<Item>,
    /// `(consumer, input)`.
    edges: Vec<(usize, u32)>,
    /// For each stack: the item of its innermost loop.
    loop_items: Vec<usize>,
}

impl Maker<'_> {
    fn push(&mut self, kind: Kind, work: f64) -> usize {
        self.items.push(Item {
            kind,
            layout: None,
            size: 0.0,
            work,
            work_per_case: 0.0,
            inner_volume: 0.0,
            depth: 0,
            executions: 0.0,
        });
        self.items.len() - 1
    }

    /// Adds `loops`, which are the innermost of `stack`, and a step inside them. The result is the
    /// layout and the variables of the outermost item. Returns the step's first operand.
    fn step(
        &mut self,
        loops: &[Var],
        stack: StackId,
        cluster: &[Var],
        op: Op,
        result: (usize, &[Var]),
    ) -> StepInput {
        let first = self.items.len();
        for &variable in loops {
            let (variables, body) = (smallvec![variable], self.items.len() + 1);
            self.push(Kind::Loop { variables, body }, 0.0);
        }
        let stacks = &mut self.nest.stacks;
        for (item, (stack, _)) in (first..self.items.len()).rev().zip(stacks.outward(stack)) {
            self.loop_items[stack as usize] = item;
        }
        stacks.enter(stack);
        let height = stacks.height(stack);
        let size = stacks.block(result.1, height - loops.len() as u32);
        let work = stacks.block(cluster, height);
        let (step, side) = (self.push(Kind::Step([Source::One; 2], op), work), 0);
        (self.items[first].layout, self.items[first].size) = (Some(result.0), size);
        StepInput { step, side, stack }
    }

    /// Makes the next item, which runs under `stack`, the source of `operand`.
    fn attach(&mut self, operand: StepInput, stack: StackId) {
        let item = self.items.len();
        self.set(operand, Source::Item(item));
        let lifted = self.nest.stacks.lifted_from(operand.stack, stack);
        let consumer = lifted.map_or(operand.step, |at| self.loop_items[at as usize]);
        self.edges.push((consumer, item as u32));
    }

    fn set(&mut self, operand: StepInput, source: Source) {
        if let Kind::Step(operands, _) = &mut self.items[operand.step].kind {
            operands[operand.side] = source;
        }
    }
}

impl<'a> Items<'a> {
    /// `plain` is the operation that eliminates the variables of role `Sum`: `Max` for MPE.
    pub fn new(
        graph: &'a Hypergraph,
        leaves: &'a [Leaf<'a>],
        (dtree, contexts, nesting): (&Dtree, &Jagged<Var>, &Nesting),
        plain: Op,
    ) -> Self {
        let nodes = dtree.nodes();
        let mut maker = Maker {
            nest: Nest::new(graph, dtree, nesting),
            items: Vec::with_capacity(nodes),
            edges: Vec::with_capacity(nodes),
            loop_items: vec![0; nesting.loops.items().len() + 1],
        };
        // The nodes' own layouts come first, and those of other results are added.
        let mut layouts = layouts(graph, leaves, dtree, contexts, &maker.nest);
        let mut readers: Vec<Option<StepInput>> = vec![None; nodes];
        let mut sources = vec![Source::One; dtree.leaves];
        let mut cluster: Vec<Var> = Vec::new();
        let is_mixed = graph.roles.contains(&Role::Max);
        for node in (0..nodes).rev() {
            let mut reader = readers[node];
            if dtree.has_step(graph, contexts, node) || reader.is_none() {
                cluster.clear();
                (dtree.cluster(graph, contexts, node)).for_each(|v| cluster.push(v));
                reader.inspect(|&reader| maker.attach(reader, maker.nest.around_result[node]));
                let (stack, loops) = (maker.nest.around_step[node], &nesting.loops[node]);
                let result = (node, &contexts[node]);
                let roles = is_mixed.then(|| dtree.cutset_roles(graph, contexts, node));
                let cutset: Roles = roles.unwrap_or_default();
                let first = if cutset.are_mixed() {
                    let outlasts_sum = |v: &Var| !cutset.follow(graph.role(*v));
                    let outer = loops.iter().take_while(|v| outlasts_sum(v)).count();
                    let around =
                        (maker.nest.stacks).prefix(stack, nesting.depth[node] + outer as u32);
                    let mut sums: Vec<Var> = cluster.iter().copied().filter(outlasts_sum).collect();
                    sums.sort_unstable_by(|a, b| b.cmp(a));
                    let maximum = maker.step(&loops[..outer], around, &sums, Op::Max, result);
                    maker.attach(maximum, around);
                    let result = (layouts.len(), &sums[..]);
                    layouts.push(sums.iter().copied());
                    maker.step(&loops[outer..], stack, &cluster, Op::Sum, result)
                } else {
                    let op = if cutset.max { Op::Max } else { plain };
                    maker.step(loops, stack, &cluster, op, result)
                };
                reader = Some(first);
                for (side, child) in dtree.children_of(node).enumerate() {
                    readers[child] = Some(StepInput { side, ..first });
                }
            }
            let Some(reader) = reader.filter(|_| node < dtree.leaves) else {
                continue;
            };
            if matches!(leaves[node], Leaf::Input { .. } | Leaf::Ones) {
                sources[node] = Source::Leaf(node);
                maker.set(reader, sources[node]);
            } else {
                maker.attach(reader, EMPTY);
                let scope = &graph.scopes[node];
                let size = graph.size(scope);
                let item = maker.push(Kind::Load(node), size);
                (maker.items[item].layout, maker.items[item].size) = (Some(layouts.len()), size);
                layouts.push(scope.iter().rev().copied());
                sources[node] = Source::Item(item);
            }
        }
        let mut made = Self {
            graph,
            leaves,
            inputs: Jagged::grouped(maker.items.len(), maker.edges.iter().copied()),
            items: maker.items,
            layouts,
            sources,
            is_mixed,
        };
        made.measure();
        made.count_executions();
        made
    }

    /// The items that a program runs, with their positions.
    pub fn live(&self) -> impl DoubleEndedIterator<Item = (usize, &Item)> {
        let items = self.items.iter().enumerate();
        items.filter(|(_, item)| item.executions > 0.0)
    }

    /// Numbers the leaves, and then the items.
    pub fn index(&self, source: Source) -> Option<usize> {
        match source {
            Source::One => None,
            Source::Leaf(leaf) => Some(leaf),
            Source::Item(item) => Some(self.leaves.len() + item),
        }
    }

    /// Those that loops fix are among them.
    #[inline]
    pub fn variables(&self, source: Source) -> &[Var] {
        match source {
            Source::One => &[],
            Source::Leaf(leaf) => &self.graph.scopes[leaf],
            Source::Item(item) => self.items[item].layout.map_or(&[], |at| &self.layouts[at]),
        }
    }

    /// The step that writes the root's result.
    pub fn last_step(&self) -> usize {
        let mut at = 0;
        while let Kind::Loop { body, .. } = self.items[at].kind {
            at = body;
        }
        at
    }

    /// For each variable: the highest step that has it in an operand.
    pub fn eliminators(&self) -> Vec<u32> {
        let mut steps = vec![0; self.graph.cards.len()];
        for (at, item) in self.items.iter().enumerate().rev() {
            if let Kind::Step(operands, _) = item.kind {
                for source in operands {
                    (self.variables(source).iter()).for_each(|&v| steps[v as usize] = at as u32);
                }
            }
        }
        steps
    }

    fn count_executions(&mut self) {
        self.items[0].executions = 1.0;
        for at in 0..self.items.len() {
            let (depth, executions) = (self.items[at].depth, self.items[at].executions);
            for &input in &self.inputs[at] {
                let input = &mut self.items[input as usize];
                (input.depth, input.executions) = (depth, executions);
            }
            if let Kind::Loop { variables, body } = &self.items[at].kind
                && executions > 0.0
            {
                let (cases, body) = (self.graph.size(variables), *body);
                let body = &mut self.items[body];
                (body.depth, body.executions) = (depth + 1, executions * cases);
            }
        }
    }

    /// Orders each item's inputs, and merges loops that have nothing between them.
    fn measure(&mut self) {
        /// An item with all that runs before it as an input.
        #[derive(Clone, Copy, Default)]
        struct WithInputs {
            peak: f64,
            work: f64,
            volume: f64,
            inner_volume: f64,
        }
        let mut subtrees = vec![WithInputs::default(); self.items.len()];
        for at in (0..self.items.len()).rev() {
            let (item, later) = self.items[at..].split_first_mut().expect("at is an item");
            let mut own = item.size;
            if let Kind::Loop { variables, body } = &mut item.kind {
                if let Kind::Loop {
                    variables: inner,
                    body: next,
                } = &later[*body - at - 1].kind
                    && self.inputs[*body].is_empty()
                {
                    variables.extend_from_slice(inner);
                    *body = *next;
                }
                let inside = subtrees[*body];
                item.work = self.graph.size(&*variables) * inside.work;
                item.work_per_case = inside.work;
                item.inner_volume = inside.volume + inside.inner_volume;
                own += inside.peak;
            }
            let entries = |input: usize| [subtrees[input].peak, later[input - at - 1].size];
            let mut subtree = WithInputs {
                peak: order_inputs(&mut self.inputs[at], entries, own),
                work: item.work,
                volume: item.size,
                inner_volume: item.inner_volume,
            };
            for &input in &self.inputs[at] {
                let below = subtrees[input as usize];
                subtree.work += below.work;
                subtree.volume += below.volume;
                subtree.inner_volume = subtree.inner_volume.max(below.inner_volume);
            }
            subtrees[at] = subtree;
        }
    }
}

#[cfg(test)]
mod tests;
