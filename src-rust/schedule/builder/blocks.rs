//! Blocks: their axes, and their places in the arena.

use smallvec::SmallVec;

use super::{Binding, Builder, Placement};
use crate::{
    base::Var,
    program::{Block, BlockId, Space},
    schedule::{
        Side,
        heap::{Heap, Placed},
    },
};

impl Builder {
    /// The caller's table number `index`, whose last variable varies fastest.
    pub fn input(&mut self, index: usize, scope: &[Var]) -> BlockId {
        self.view(Space::Input, index, scope.iter().rev(), false)
    }

    /// Ones over `scope`, in no memory.
    pub fn ones(&mut self, scope: &[Var]) -> BlockId {
        self.layouts.push(scope.iter().rev().copied());
        self.register(Space::One, 0, 1)
    }

    /// A part of the output, whose last variable varies fastest.
    pub fn output(&mut self, offset: usize, scope: &[Var]) -> BlockId {
        let block = self.view(Space::Output, offset, scope.iter().rev(), false);
        let end = offset.saturating_add(self.len(block));
        self.program.output = self.program.output.max(end);
        block
    }

    /// A new block over the free variables of `layout`, innermost first.
    pub fn block(&mut self, layout: &[Var], side: Side) -> BlockId {
        self.place(layout, true, side, self.lanes.is_some())
    }

    /// A new block with the free variables of another block.
    pub fn block_like(&mut self, other: BlockId, side: Side) -> BlockId {
        self.block(&self.variables(other), side)
    }

    /// A new block for what is on its way to a part of the output.
    pub fn stage(&mut self, output: BlockId, side: Side) -> BlockId {
        self.block(&self.staging_layout(output), side)
    }

    pub fn free(&mut self, block: BlockId) {
        let freed = self.program.blocks[block as usize];
        let at = self.placements[block as usize].at;
        match (freed.space, &mut self.lanes) {
            (Space::Lane, Some(lanes)) => lanes.heap.release(at),
            (Space::Arena, _) => self.heap.release(at),
            _ => return,
        }
        self.free_slots.push(freed.slot);
        // A stored block is still needed for its layout.
        if self.is_sketch && self.program.disk == 0 {
            let axes = self.layouts[block as usize].len();
            self.spare.entry(axes).or_default().push(block);
        }
    }

    pub fn len(&self, block: BlockId) -> usize {
        self.program.blocks[block as usize].len
    }

    pub fn variables(&self, block: BlockId) -> SmallVec<[Var; 32]> {
        SmallVec::from_slice(&self.layouts[block as usize])
    }

    /// A block at a given place. Variables with one state take no part in it.
    #[inline(always)]
    fn view<'a>(
        &mut self,
        space: Space,
        offset: usize,
        layout: impl Iterator<Item = &'a Var>,
        only_free: bool,
    ) -> BlockId {
        let (cards, bindings, mut len) = (&self.program.cards[..], &self.bindings[..], 1usize);
        let open = layout.copied().filter(|&v| {
            let card = cards[v as usize] as usize;
            let is_axis = card > 1 && (!only_free || bindings[v as usize] == Binding::Free);
            len = len.saturating_mul(if is_axis { card } else { 1 });
            is_axis
        });
        self.layouts.push(open);
        self.register(space, offset, len)
    }

    #[inline]
    fn register(&mut self, space: Space, offset: usize, len: usize) -> BlockId {
        self.program.blocks.push(Block {
            space,
            slot: 0,
            offset,
            len,
        });
        self.placements.push(Placement {
            at: Placed(Side::Low, 0, 0),
            depth: self.open.len() as u32,
        });
        (self.placements.len() - 1) as BlockId
    }

    /// A sketch gives a freed block's number to a new one, so its memory follows what is alive.
    fn recycled(&mut self, space: Space, layout: &[Var], only_free: bool) -> Option<BlockId> {
        let card = |v: &Var| self.program.cards[*v as usize] as usize;
        let is_axis = |v: &Var| card(v) > 1 && (!only_free || self.is_free(*v));
        let open: SmallVec<[Var; 32]> = layout.iter().copied().filter(is_axis).collect();
        let len = open.iter().map(card).fold(1, usize::saturating_mul);
        let block = self.spare.get_mut(&open.len())?.pop()? as usize;
        self.layouts[block].copy_from_slice(&open);
        self.program.blocks[block].space = space;
        self.program.blocks[block].len = len;
        self.placements[block].depth = self.open.len() as u32;
        Some(block as BlockId)
    }

    pub(super) fn allocate(&mut self, layout: &[Var], side: Side, in_lane: bool) -> BlockId {
        self.place(layout, false, side, in_lane)
    }

    fn place(&mut self, layout: &[Var], only_free: bool, side: Side, in_lane: bool) -> BlockId {
        let space = if in_lane { Space::Lane } else { Space::Arena };
        let recycled = self
            .is_sketch
            .then(|| self.recycled(space, layout, only_free));
        let block = match recycled.flatten() {
            Some(block) => block,
            None => self.view(space, 0, layout.iter(), only_free),
        };
        let padded = self.len(block).checked_next_multiple_of(self.granule);
        let heap = match &mut self.lanes {
            Some(lanes) if in_lane => &mut lanes.heap,
            _ => &mut self.heap,
        };
        self.placements[block as usize].at = heap.place(padded.unwrap_or(usize::MAX), side);
        // A shared block made inside a parallel loop lives from the loop's start, so it cannot take
        // a slot that the body has used.
        let reusable = in_lane || self.lanes.is_none();
        let reused = self.free_slots.pop_if(|_| reusable);
        self.program.blocks[block as usize].slot = reused.unwrap_or_else(|| {
            self.program.slots += 1;
            self.program.slots as u32 - 1
        });
        block
    }

    /// Gives the blocks of one space, from block `first` on, their final offsets.
    pub(super) fn resolve(&mut self, first: usize, space: Space, heap: Option<&Heap>) {
        let heap = heap.unwrap_or(&self.heap);
        let blocks = self.program.blocks[first..].iter_mut();
        for (block, placement) in blocks.zip(&self.placements[first..]) {
            if block.space == space {
                block.offset = heap.address(placement.at);
            }
        }
    }
}
