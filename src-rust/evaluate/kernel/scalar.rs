//! One entry at a time: for tiny steps, for axes that suit no vector, and for the wide type.

use super::{
    Call, Number, Offsets, Outcome, Tick, combine,
    walk::{
        Grid, Grids, LONGEST_GRID, OuterList, RESULTS, TERMS, Turn, kept, outer_loops, plus, share,
        summed,
    },
};

/// # Safety
/// The call's addresses must be as [`Call`] describes.
pub(super) unsafe fn run<N: Number, const MAX: bool>(call: &Call, tick: Tick) -> Outcome {
    // SAFETY: the caller's promise, and the grids are the call's.
    with_grids(call, |grids| unsafe { run_on::<N, MAX>(call, grids, tick) })
}

#[inline(always)]
pub(super) fn with_grids<T>(call: &Call, then: impl FnOnce(&Grids) -> T) -> T {
    let mut outer = OuterList::new();
    let (mut results, mut terms) = (Grid::<256>::new(), Grid::<256>::new());
    let terms = terms.fill(TERMS, summed(call.axes), LONGEST_GRID.count(), &mut outer);
    let results = results.fill(RESULTS, kept(call.axes), share(call, call.axes), &mut outer);
    then(&Grids {
        lists: [terms, &[[0; 3]], results],
        outer: &outer,
        ..Grids::default()
    })
}

/// # Safety
/// As for [`run`], and the grids must be what [`with_grids`] gives for the call's axes and part.
#[inline(always)]
pub(super) unsafe fn run_on<N: Number, const MAX: bool>(
    call: &Call,
    grids: &Grids,
    tick: Tick,
) -> Outcome {
    let body = |turn: Turn| {
        let [terms, results] = [TERMS, RESULTS].map(|grid| &grids.lists[grid][..turn.lens[grid]]);
        let (base, accumulate) = (turn.at, call.accumulate || !turn.is_first);
        // SAFETY: the grids and the outer loops together form the axes' own offsets.
        unsafe {
            // A length that the compiler knows takes the loop away.
            match *terms {
                [a] => combine_grids::<N, MAX>(call, base, results, &[a], accumulate),
                [a, b] => combine_grids::<N, MAX>(call, base, results, &[a, b], accumulate),
                [a, b, c] => combine_grids::<N, MAX>(call, base, results, &[a, b, c], accumulate),
                [a, b, c, d] => {
                    combine_grids::<N, MAX>(call, base, results, &[a, b, c, d], accumulate)
                }
                _ => combine_grids::<N, MAX>(call, base, results, terms, accumulate),
            }
        }
    };
    outer_loops(call, grids, 1, tick, body)
}

#[inline(always)]
unsafe fn combine_grids<N: Number, const MAX: bool>(
    call: &Call,
    base: Offsets,
    results: &[Offsets],
    terms: &[Offsets],
    accumulate: bool,
) {
    let (left, right, result, plain) = (call.left, call.right, call.result, call.plain);
    let factor = N::ONE.scaled(call.power);
    for &offsets in results {
        let at = plus(base, offsets);
        // SAFETY: the caller's offsets are in bounds.
        unsafe {
            let (left, right, entry) = (left.add(at[0]), right.add(at[1]), result.add(at[2]));
            let product = |term: &Offsets| {
                N::load(left.add(term[0]), plain[0]) * N::load(right.add(term[1]), plain[1])
            };
            let mut total = product(&[0; 3]);
            for term in &terms[1..] {
                total = combine::<N, MAX>(total, product(term));
            }
            total = total * factor;
            if accumulate {
                total = combine::<N, MAX>(N::unpack(*entry), total);
            }
            *entry = total.pack();
        }
    }
}
