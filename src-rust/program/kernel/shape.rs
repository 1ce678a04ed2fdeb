//! How much of a step the vector kernel takes at a time. The kernel and its predictions share this.

use super::Access;
use crate::{base::Threshold, program::Axis};

/// The most strips that are added up before the result is written.
pub const MOST_TERMS: usize = 64;
/// The most result strips that share the same left strips.
pub const LONGEST_FAN: usize = 64;
/// The most such fans in a patch.
pub const MOST_STRIPS: usize = 64;
/// The most entries in the panel of one block, and in all three.
const PANEL: usize = 4096;
pub const PANELS: usize = 3 * PANEL;
/// A patch whose strips are long takes fewer, so that what it reads again stays in the cache.
const PATCH_ENTRIES: usize = 16_384;
/// Weights are worth listing if each multiplies so many entries, and one list serves so much work.
const LISTED_FROM: [Threshold; 2] = [Threshold::new(96.0, 1.0), Threshold::new(8192.0, 1.0)];

/// What the tiles do with the right operand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// It is constant along the strip: its weights are listed first, without their zeros.
    Listed,
    /// It is constant along the strip, and read in place.
    #[default]
    Weighted,
    /// It has a strip for each of the left operand's.
    Paired,
    /// The same, and the products along the strip are added up.
    Dot,
}

/// The points of the axes outside the strip, by the blocks that have them.
#[derive(Clone, Copy)]
pub struct Sizes {
    /// The result lacks them.
    pub terms: usize,
    /// Of the others, the left operand lacks these, the right one those, and neither the last.
    pub fan: usize,
    pub alone: usize,
    pub shared: usize,
}

impl Sizes {
    #[inline]
    pub fn of(axes: &[Axis]) -> Self {
        let mut sizes = Self {
            terms: 1,
            fan: 1,
            alone: 1,
            shared: 1,
        };
        for axis in axes {
            let size = sizes.of_kind(axis);
            *size = size.saturating_mul(axis.len);
        }
        sizes
    }

    #[inline]
    pub(super) fn of_kind(&mut self, axis: &Axis) -> &mut usize {
        match axis.strides {
            [_, _, 0] => &mut self.terms,
            [0, _, _] => &mut self.fan,
            [_, 0, _] => &mut self.alone,
            _ => &mut self.shared,
        }
    }
}

/// A strip's room in a panel, which keeps vectors aligned.
#[inline]
pub fn padded(len: usize) -> usize {
    len.saturating_add(7) & !7
}

#[inline]
fn is_worth_listing(len: usize, sizes: Sizes) -> bool {
    let uses = sizes.alone.saturating_mul(len);
    let work = uses.saturating_mul(sizes.terms).saturating_mul(sizes.fan);
    uses >= LISTED_FROM[0].count() && work >= LISTED_FROM[1].count()
}

/// The most terms and the longest fan of a patch.
pub struct Shape {
    pub form: Form,
    pub terms: usize,
    pub fan: usize,
    is_packed: [bool; 3],
    /// The strips that a panel holds.
    room: usize,
}

impl Shape {
    #[inline]
    pub fn new(len: usize, access: [Access; 3], sizes: Sizes) -> Self {
        let form = match access {
            [_, _, Access::Constant] => Form::Dot,
            [_, Access::Contiguous | Access::Scattered, _] => Form::Paired,
            _ if is_worth_listing(len, sizes) => Form::Listed,
            _ => Form::Weighted,
        };
        let is_packed = access.map(|access| access == Access::Scattered);
        let room = (PANEL / padded(len)).max(1);
        let (mut terms, mut fan) = (sizes.terms.min(MOST_TERMS), sizes.fan.min(LONGEST_FAN));
        // A panel leaves room for a whole tile.
        if is_packed[0] {
            terms = terms.min(room / if len < 32 { 4 } else { 1 });
        }
        if form == Form::Dot {
            terms = terms.min((room / 4).max(1));
        }
        if is_packed[1] {
            terms = terms.min(room / fan.min(4));
            fan = fan.min(room / terms);
        } else if form == Form::Listed {
            fan = fan.min(PANEL / 2 / terms);
        }
        if is_packed[2] {
            fan = fan.min(room / if len < 32 { 4 } else { 1 });
        }
        Self {
            form,
            terms,
            fan,
            is_packed,
            room,
        }
    }

    /// Whether the right operand is copied. A patch then takes no axis that all blocks share.
    #[inline]
    pub fn stages_right(&self) -> bool {
        self.is_packed[1] || self.form == Form::Listed
    }

    /// The most left strips of a patch with so many terms and such a fan.
    #[inline]
    pub fn strips(&self, terms: usize, fan: usize) -> usize {
        let packed =
            (usize::from(self.is_packed[0]) * terms).max(usize::from(self.is_packed[2]) * fan);
        match packed {
            0 => (self.room * (PATCH_ENTRIES / PANEL)).min(MOST_STRIPS),
            _ => (self.room / packed).min(MOST_STRIPS),
        }
    }
}
