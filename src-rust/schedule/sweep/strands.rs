//! Cuts the tree of items outside all loops into pieces, which threads can take side by side.
//!
//! Each piece is one strand of the inward pass, which waits for the pieces below it, and one of the
//! sweep, which waits for the piece above. The root runs alone, between the two forks.

use smallvec::SmallVec;

use super::{Action, Goal, Sweep};
use crate::{
    base::Threshold,
    program::{Fork, timing::step_seconds},
    schedule::{Side, items::Kind},
};

/// The seconds of one pass that are worth a strand.
const STRAND_SECONDS: Threshold = Threshold::new(1e-5, 1e-9);
/// With this many pieces for each thread, they end at about the same time however wrong the
/// predictions are.
const PIECES_PER_THREAD: usize = 16;
/// Branches make up to three times as many, and each input of the root one more.
const MOST_PIECES: usize = Fork::MOST_STRANDS / 4;

/// An item, and those below it down to the next pieces. It comes before these.
pub(super) struct Piece {
    top: usize,
    above: Option<usize>,
    below: SmallVec<[usize; 2]>,
}

impl Sweep<'_> {
    /// The actions for the inward pass and for the way down, the root's aside. Each list has its
    /// first action last.
    pub(super) fn strands(&mut self) -> [Vec<Action>; 2] {
        if self.limits.forks {
            self.pieces = self.cut();
        }
        if !(2..=Fork::MOST_STRANDS).contains(&self.pieces.len()) {
            return Default::default();
        }
        let (mut inward, mut outward) = (vec![Action::EndFork], vec![Action::EndFork]);
        for (at, piece) in self.pieces.iter().enumerate() {
            inward.extend([
                Action::Evaluate(piece.top, Side::Low),
                Action::InwardStrand(at),
            ]);
        }
        // Choices are made in order.
        if matches!(self.goal, Goal::Readings(..)) {
            for (at, &Piece { top, .. }) in self.pieces.iter().enumerate().rev() {
                self.states[top].starts_strand = true;
                outward.extend(
                    self.demand.needs[top]
                        .visited
                        .then_some(Action::Descend(top)),
                );
                outward.push(Action::OutwardStrand(at));
            }
        }
        [inward, outward]
    }

    pub(super) fn begin_inward_strand(&mut self, piece: usize) {
        let below = self.pieces[piece].below.iter();
        let after = below.map(|below| (self.pieces.len() - 1 - below) as u32);
        self.builder.begin_strand(&Vec::from_iter(after));
    }

    pub(super) fn begin_outward_strand(&mut self, piece: usize) {
        let after = self.pieces[piece].above.map(|above| above as u32);
        self.builder.begin_strand(after.as_slice());
    }

    fn cut(&self) -> Vec<Piece> {
        let (items, count) = (self.items, self.items.items.len());
        // For each item: the seconds of its subtree, with all that is inside its loops.
        let (mut whole, mut own) = (vec![0.0; count], vec![0.0; count]);
        for (at, item) in items.live().rev() {
            own[at] = match item.kind {
                Kind::Loop { body, .. } => whole[body],
                _ => item.executions * step_seconds(item.work),
            };
            whole[at] = own[at] + self.inputs(at).map(|input| whole[input]).sum::<f64>();
        }
        let wanted = (PIECES_PER_THREAD * self.limits.threads).min(MOST_PIECES);
        let least = STRAND_SECONDS.get().max(whole[0] / wanted as f64);
        let outside = || {
            items
                .live()
                .filter(|(_, item)| item.depth == 0)
                .map(|(at, _)| at)
        };
        let mut is_top = vec![false; count];
        for at in outside().rev() {
            let branches = self
                .inputs(at)
                .filter(|&input| whole[input] >= least)
                .count();
            for input in self.inputs(at) {
                is_top[input] =
                    at == 0 || own[input] >= least || branches > 1 && whole[input] >= least;
                // An item's own seconds take in what is left of its inputs' pieces.
                own[at] += if is_top[input] { 0.0 } else { own[input] };
            }
        }
        let (mut pieces, mut holders) = (Vec::<Piece>::new(), vec![None; count]);
        for at in outside() {
            if is_top[at] {
                let (above, number) = (holders[at].replace(pieces.len()), pieces.len());
                above.inspect(|&above| pieces[above].below.push(number));
                pieces.push(Piece {
                    top: at,
                    above,
                    below: SmallVec::new(),
                });
            }
            self.inputs(at)
                .for_each(|input| holders[input] = holders[at]);
        }
        pieces
    }
}
