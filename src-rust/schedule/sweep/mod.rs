//! Emits the inward pass over the items, and the outward sweep that reads results from it.
//!
//! The outward messages are those of the dgraph: the dtree oriented toward every leaf that has
//! something to report. Assignments and samples take the same way down, and fix variables instead.

mod demand;
mod homes;
mod lanes;
mod outward;
mod read;
mod retain;
mod strands;

use demand::Demand;
use retain::Segment;

use super::{
    Binding, Builder, Items, Leaf, Side,
    items::{Kind, Source},
};
use crate::{
    base::{Result, Var},
    program::{BlockId, Op, Program},
    runtime::Control,
};

/// One reading: a table that the sweep writes at `offset` of the output.
#[derive(Clone, Copy, Debug)]
pub enum Readout<'a> {
    /// Over the variable and the row axis.
    Marginal { variable: Var, offset: usize },
    /// The posterior of a leaf's family, or the gradient of its table.
    Factor {
        leaf: usize,
        offset: usize,
        scope: &'a [Var],
        is_gradient: bool,
    },
}

/// Every goal records the root's weight.
#[derive(Clone, Debug)]
pub enum Goal<'a> {
    Weight,
    /// The normalised root, as a table over these variables.
    Joint(Vec<Var>),
    /// Under `Max`, readings are logs of max-marginals, relative to the best weight.
    Readings(Vec<Readout<'a>>, Op),
    /// States for the variables that steps with this operation eliminate: the best ones under
    /// `Max`, random ones under `Sum`.
    Assignment(Op),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub threads: usize,
    /// Whether loops may be parallel, which takes their body's memory for each thread.
    pub lanes: bool,
    /// Whether subtrees may run side by side, which keeps them from reusing each other's memory.
    /// Nothing may then go to disk.
    pub forks: bool,
    /// Whether readings may be kept in blocks of their own, and divided by P(e) at the end. If the
    /// root is a loop, its cases then run once, for P(e) and the readings together, and not twice.
    pub postpones: bool,
    pub granule: usize,
    /// Entries for inward results that wait for the sweep, in memory and on disk.
    pub retained: f64,
    pub disk: f64,
    /// Compiling gives up at this many entries of arena, or instructions.
    pub room: f64,
    pub longest: usize,
    /// Whether only the program's figures are wanted, which takes far less memory.
    pub is_sketch: bool,
}

impl Limits {
    /// Nothing that takes more memory for speed, and no limit on memory or length.
    pub const PLAIN: Self = Self {
        threads: 1,
        lanes: false,
        forks: false,
        postpones: false,
        granule: 1,
        retained: f64::INFINITY,
        disk: 0.0,
        room: f64::INFINITY,
        longest: usize::MAX,
        is_sketch: false,
    };
}

/// Which of the [`Limits`] a program would pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unfit {
    TooLarge,
    TooLong,
}

/// What remains to be emitted. The sweep keeps these on a stack, so that it need not recurse.
enum Action {
    /// Gives an item its value, if it has none.
    Evaluate(usize, Side),
    /// Runs an item whose inputs are there into a new block, and lets go of them.
    Produce(usize, Side),
    /// Runs an item whose inputs are there.
    Run(usize, BlockId),
    Release(usize),
    EndLoop,
    /// Begins a piece's strand.
    InwardStrand(usize),
    OutwardStrand(usize),
    EndFork,
    /// Ends the inward pass, and starts the outward one.
    Turn,
    /// Brings back the inputs that an item's visit needs, then visits it.
    Descend(usize),
    Visit(usize),
    /// Fixes a variable from a block of its states' weights.
    Choose(BlockId),
    Leave(usize),
    Normalise(BlockId),
}

#[derive(Clone, Copy, Default)]
struct ItemState {
    value: Option<BlockId>,
    outward: Option<BlockId>,
    stored: Option<(BlockId, usize)>,
    keep: bool,
    spill: bool,
    /// Whether its visit is left to a strand of its own.
    starts_strand: bool,
}

struct Sweep<'a> {
    items: &'a Items<'a>,
    goal: &'a Goal<'a>,
    /// The goal's own, or none and `Sum`.
    readings: &'a [Readout<'a>],
    op: Op,
    limits: Limits,
    builder: Builder,
    leaf_blocks: Vec<BlockId>,
    demand: &'a Demand<'a>,
    /// If the sweep finds P(e) itself: the last step, and the block that it adds to.
    weighing: Option<(usize, BlockId)>,
    /// Then, for each reading: the block in which it waits, and its part of the output.
    postponed: Vec<(BlockId, BlockId)>,
    states: Vec<ItemState>,
    pieces: Vec<strands::Piece>,
    /// Entries of the results marked `keep`.
    held: f64,
    actions: Vec<Action>,
}

/// Returns the program and the number of its instructions. `cards` ends with the number of rows.
pub fn compile(
    items: &Items,
    goal: &Goal,
    cards: &[u32],
    bindings: &[(Var, Binding)],
    limits: Limits,
    control: &Control,
) -> Result<std::result::Result<(Program, usize), Unfit>> {
    let (readings, op, passes) = match goal {
        Goal::Readings(readings, op) => (&readings[..], *op, 4),
        Goal::Assignment(op) => (&[][..], *op, 1),
        Goal::Weight | Goal::Joint(_) => (&[][..], Op::Sum, 1),
    };
    let blocks = items.leaves.len() + passes * items.items.len() + 4;
    let mut builder = Builder::new(cards, limits.threads, limits.granule, blocks);
    builder.is_sketch = limits.is_sketch;
    for &(variable, binding) in bindings {
        builder.bind(variable, binding);
    }
    let block = |(at, leaf): (usize, &Leaf)| match *leaf {
        Leaf::Input { index, scope } | Leaf::Gathered { index, scope } => {
            builder.input(index, scope)
        }
        Leaf::Indicator(_) | Leaf::Ones => builder.ones(&items.graph.scopes[at]),
    };
    let leaf_blocks = items.leaves.iter().enumerate().map(block).collect();
    let is_one_pass = limits.postpones
        && matches!(goal, Goal::Readings(..))
        && matches!(items.items[0].kind, Kind::Loop { .. })
        && cards.last() == Some(&1);
    let last_step = is_one_pass.then(|| items.last_step());
    let mut sweep = Sweep {
        demand: &Demand::new(items, goal, last_step),
        weighing: last_step.map(|step| (step, builder.block(&[], Side::Low))),
        postponed: Vec::new(),
        states: vec![ItemState::default(); items.items.len()],
        pieces: Vec::new(),
        held: 0.0,
        actions: Vec::new(),
        leaf_blocks,
        items,
        goal,
        readings,
        op,
        limits,
        builder,
    };
    sweep.retain(std::iter::once(0), true);
    let [inward, outward] = sweep.strands();
    if let Some((_, weight)) = sweep.weighing {
        sweep.postpone();
        sweep.states[0].outward = Some(Builder::ONE);
        sweep.actions.push(Action::Normalise(weight));
        sweep.actions.extend(outward);
        sweep.actions.push(Action::Visit(0));
        sweep.evaluate_inputs(0, Side::Low, |_| true);
    } else {
        sweep.actions.extend(outward);
        sweep.next([Action::Evaluate(0, Side::Low), Action::Turn]);
    }
    sweep.actions.extend(inward);
    let (outcome, length) = (sweep.drain(control)?, sweep.builder.instructions());
    Ok(outcome.map(|()| (sweep.builder.finish(), length)))
}

impl<'a> Sweep<'a> {
    /// Puts two actions, in this order, before all that wait.
    fn next(&mut self, [first, second]: [Action; 2]) {
        self.actions.extend([second, first]);
    }

    fn inputs(&self, item: usize) -> impl DoubleEndedIterator<Item = usize> + use<'a> {
        self.items.inputs[item].iter().map(|&input| input as usize)
    }

    fn is_missing(&self, item: usize) -> bool {
        self.states[item].value.is_none() && self.states[item].stored.is_none()
    }

    /// Marks the results under `roots` that should outlive their consumers.
    fn retain(&mut self, roots: impl Iterator<Item = usize> + Clone, may_spill: bool) {
        let segment = |this: &Self| {
            let missing = |item: usize| this.is_missing(item) && !this.states[item].spill;
            Segment::new(this.demand, roots.clone(), missing)
        };
        if may_spill && self.limits.disk > 0.0 {
            for item in segment(self).for_disk(self.limits.disk) {
                self.states[item].spill = true;
            }
        }
        // Once each row has made its own choices, no step can serve them all.
        let kept = if matches!(self.goal, Goal::Assignment(_)) && self.builder.rows() > 1 {
            segment(self).needed()
        } else {
            segment(self).for_memory(self.limits.retained - self.held)
        };
        for item in kept {
            self.states[item].keep = true;
            self.held += self.items.items[item].size;
        }
    }

    fn value(&self, source: Source) -> BlockId {
        match source {
            Source::One => Builder::ONE,
            Source::Leaf(leaf) => self.leaf_blocks[leaf],
            Source::Item(item) => self.states[item]
                .value
                .expect("inputs come before their reader"),
        }
    }

    fn layout(&self, item: usize) -> &'a [Var] {
        self.items.variables(Source::Item(item))
    }

    fn drain(&mut self, control: &Control) -> Result<std::result::Result<(), Unfit>> {
        let mut done = 0u32;
        while let Some(action) = self.actions.pop() {
            done = done.wrapping_add(1);
            if done.is_multiple_of(4096) {
                control.check()?;
            }
            if self.builder.peak() as f64 > self.limits.room {
                return Ok(Err(Unfit::TooLarge));
            }
            if self.builder.instructions() > self.limits.longest {
                return Ok(Err(Unfit::TooLong));
            }
            match action {
                Action::Evaluate(item, _) if self.states[item].value.is_some() => {}
                Action::Evaluate(item, side) => self.evaluate(item, side),
                Action::Produce(item, side) => {
                    let result = self.builder.block(self.layout(item), side);
                    self.states[item].value = Some(result);
                    self.actions.push(Action::Release(item));
                    self.run(item, result);
                }
                Action::Run(item, result) => self.run(item, result),
                Action::Release(item) => self.inputs(item).for_each(|input| self.release(input)),
                Action::EndLoop => self.builder.end_loop(),
                Action::InwardStrand(piece) => self.begin_inward_strand(piece),
                Action::OutwardStrand(piece) => self.begin_outward_strand(piece),
                Action::EndFork => self.builder.end_fork(),
                Action::Turn => self.turn(),
                Action::Descend(item) => {
                    let needs = &self.demand.needs;
                    let needed = self.inputs(item).filter(|&input| needs[input].value);
                    let missing: Vec<_> = needed.filter(|&i| self.is_missing(i)).collect();
                    if !missing.is_empty() {
                        self.retain(missing.into_iter(), false);
                    }
                    self.actions.push(Action::Visit(item));
                    self.evaluate_inputs(item, Side::Low, |input| needs[input].value);
                }
                Action::Visit(item) if matches!(self.goal, Goal::Assignment(_)) => {
                    self.assign(item)
                }
                Action::Visit(item) => self.send(item),
                Action::Choose(weights) => {
                    self.builder.choose(weights, Builder::ONE, self.op);
                    self.builder.free(weights);
                }
                Action::Leave(item) => self.leave(item),
                Action::Normalise(weight) => self.normalise(weight),
            }
        }
        Ok(Ok(()))
    }

    fn evaluate_inputs(&mut self, item: usize, side: Side, is_needed: impl Fn(usize) -> bool) {
        for input in self.inputs(item).rev() {
            if self.states[input].value.is_none() && is_needed(input) {
                self.actions.push(Action::Evaluate(input, side));
            }
        }
    }

    fn evaluate(&mut self, item: usize, mut side: Side) {
        if let Some((block, offset)) = self.states[item].stored {
            self.states[item].value = Some(self.builder.fetch(block, offset));
            return;
        }
        if self.states[item].keep {
            side = Side::Low;
        }
        self.actions.push(Action::Produce(item, side));
        self.evaluate_inputs(item, side.opposite(), |_| true);
    }

    fn run(&mut self, item: usize, result: BlockId) {
        match &self.items.items[item].kind {
            &Kind::Step([left, right], op) => {
                self.builder
                    .step(self.value(left), self.value(right), result, op);
            }
            Kind::Loop { variables, body } => {
                self.begin_loop(item, variables);
                self.builder.skip_zero_cases();
                self.next([Action::Run(*body, result), Action::Release(*body)]);
                self.evaluate_inputs(*body, Side::High, |_| true);
            }
            &Kind::Load(leaf) => match self.items.leaves[leaf] {
                Leaf::Indicator(variable) => self.builder.indicator(variable, result),
                _ => self.builder.gather(self.leaf_blocks[leaf], result),
            },
        }
    }

    fn release(&mut self, item: usize) {
        let state = &mut self.states[item];
        let Some(block) = state.value.take_if(|_| !state.keep) else {
            return;
        };
        if state.spill && state.stored.is_none() {
            state.stored = Some((block, self.builder.store(block)));
        } else {
            self.builder.free(block);
        }
    }
}
