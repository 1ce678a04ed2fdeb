//! Each rule of the verifier: a sound program, and the least change that breaks the rule.

use super::{
    kernel::{Access::*, Kernel},
    verify::{BOUNDS, KERNEL, NESTING, OVERLAP, RACE, ROWS, SIZES, SPACE, UNWRITTEN},
    *,
};

/// The variables, which have 4 states each but for the 2 rows.
const A: u32 = 0;
const B: u32 = 1;
const ROW: u32 = 2;
const LANE: u32 = 3;

/// The blocks. `INPUT` is over A and B.
const ONE: BlockId = 0;
const INPUT: BlockId = 1;
const FIRST: BlockId = 2;
const SECOND: BlockId = 3;
const PRIVATE: BlockId = 4;
const OUTPUT: BlockId = 5;
const BY_ROW: BlockId = 6;
const WEIGHT: BlockId = 7;
const INVERSE: BlockId = 8;

fn blank() -> Program {
    let blocks = [
        (Space::One, 0, 1),
        (Space::Input, 0, 16),
        (Space::Arena, 0, 4),
        (Space::Arena, 4, 4),
        (Space::Lane, 0, 1),
        (Space::Output, 0, 4),
        (Space::Arena, 8, 8),
        (Space::Arena, 16, 2),
        (Space::Arena, 18, 2),
    ];
    let block = |(slot, (space, offset, len))| Block {
        space,
        slot,
        offset,
        len,
    };
    Program {
        blocks: (0..).zip(blocks).map(block).collect(),
        cards: vec![4, 4, 2, 4],
        arena: 24,
        output: 4,
        disk: 5,
        slots: 9,
        lanes: 4,
        threads: 4,
        has_row_states: true,
        ..Program::default()
    }
}

/// A block, and the variable, `per_row` and stride of each of its terms.
type Sliced<'a> = (BlockId, &'a [(u32, bool, usize)]);

impl Program {
    fn contraction(&mut self, operands: [Sliced; 3], axes: &[(usize, [usize; 3])]) -> Contraction {
        let operands = operands.map(|(block, terms)| {
            let first = self.terms.len() as u32;
            for &(variable, per_row, stride) in terms {
                self.terms.push(Term {
                    variable,
                    per_row,
                    stride,
                });
            }
            Operand {
                block,
                terms: Span(first, self.terms.len() as u32),
            }
        });
        let first = self.axes.len() as u32;
        self.axes
            .extend(axes.iter().map(|&(len, strides)| Axis { len, strides }));
        Contraction {
            operands,
            axes: Span(first, self.axes.len() as u32),
        }
    }

    fn add_step(&mut self, operands: [Sliced; 3], axes: &[(usize, [usize; 3])], write: Write) {
        let contraction = self.contraction(operands, axes);
        let (kernel, op, within) = (Kernel::Scalar, Op::Sum, None);
        let step = Step {
            contraction,
            kernel,
            op,
            write,
            within,
        };
        self.instructions.push(Instruction::Step(step));
    }

    fn step_at(&mut self, position: usize) -> &mut Step {
        match &mut self.instructions[position] {
            Instruction::Step(step) => step,
            other => panic!("{other:?} is not a step"),
        }
    }

    fn add_loop(
        &mut self,
        variable: u32,
        lanes: usize,
        results: &[(BlockId, Write)],
        body: impl FnOnce(&mut Self),
    ) {
        let (index, begin) = (self.loops.len(), self.instructions.len() as u32);
        self.loops.push(Loop {
            variables: vec![variable],
            results: results.into(),
            span: Span(begin, 0),
            lanes,
            region: (20, 1),
            operations_per_case: 1.0,
            is_product: false,
        });
        self.instructions.push(Instruction::Begin(index as u32));
        body(self);
        self.loops[index].span.1 = self.instructions.len() as u32;
        self.instructions.push(Instruction::End(index as u32));
    }
}

/// Sums B out of the input, copies the result, emits it, and sends it to disk and back.
fn flat() -> Program {
    let mut p = blank();
    let axes = [(4, [1, 0, 1]), (4, [4, 0, 0])];
    p.add_step(
        [(INPUT, &[]), (ONE, &[]), (FIRST, &[])],
        &axes,
        Write::Whole,
    );
    p.add_step(
        [(FIRST, &[]), (ONE, &[]), (SECOND, &[])],
        &axes[..1],
        Write::Whole,
    );
    let contraction = p.contraction([(SECOND, &[]), (ONE, &[]), (OUTPUT, &[])], &axes[..1]);
    p.instructions.extend([
        Instruction::Emit {
            contraction,
            op: Op::Sum,
            per_row: false,
        },
        Instruction::Store(SECOND, 0),
        Instruction::Fetch(FIRST, 0),
    ]);
    p
}

/// Four lanes over A each sum B out of their slice, and write their own entry of `SECOND`.
fn parallel() -> Program {
    let mut p = blank();
    let by_a = &[(A, false, 1)][..];
    p.add_step(
        [(INPUT, &[]), (ONE, &[]), (FIRST, &[])],
        &[(4, [1, 0, 1])],
        Write::Whole,
    );
    p.add_loop(A, 4, &[(SECOND, Write::Slice)], |p| {
        p.add_step(
            [(INPUT, by_a), (ONE, &[]), (PRIVATE, &[])],
            &[(4, [4, 0, 0])],
            Write::Whole,
        );
        p.add_step(
            [(PRIVATE, &[]), (FIRST, by_a), (SECOND, by_a)],
            &[],
            Write::Slice,
        );
    });
    p
}

/// A loop over B inside one over A, with a result for each.
fn nested() -> Program {
    let mut p = blank();
    let (by_a, by_both) = (&[(A, false, 1)][..], &[(A, false, 1), (B, false, 4)][..]);
    p.add_loop(A, 1, &[(SECOND, Write::Slice)], |p| {
        p.add_loop(B, 1, &[(FIRST, Write::Accumulate)], |p| {
            p.add_step(
                [(INPUT, by_both), (ONE, &[]), (FIRST, by_a)],
                &[],
                Write::Accumulate,
            );
            p.add_step(
                [(INPUT, by_a), (ONE, &[]), (SECOND, by_a)],
                &[],
                Write::Slice,
            );
        });
    });
    p
}

/// Reads A through an indicator, gathers by B, chooses A and gathers by it.
fn by_row() -> Program {
    let mut p = blank();
    let row = &[(ROW, true, 1)][..];
    let by_b = p.contraction([(INPUT, &[(B, true, 4)]), (ONE, &[]), (WEIGHT, row)], &[]);
    let choice = p.contraction(
        [(BY_ROW, row), (ONE, &[]), (ONE, &[])],
        &[(4, [2, 0, A as usize])],
    );
    let by_a = p.contraction([(INPUT, &[(A, true, 1)]), (ONE, &[]), (WEIGHT, row)], &[]);
    p.instructions = vec![
        Instruction::Indicator(A, BY_ROW),
        Instruction::Gather(by_b),
        Instruction::Total {
            weight: WEIGHT,
            inverse: Some(INVERSE),
        },
        Instruction::Choose(choice, Op::Max),
        Instruction::Gather(by_a),
    ];
    p
}

/// Two strands write `FIRST` and `SECOND`, the second in a loop. Each has a follower that emits its
/// block, and the last also waits for the one before it.
fn forked() -> Program {
    let (mut p, axes) = (blank(), &[(4, [1, 0, 1])]);
    let by_a = &[(A, false, 1)][..];
    p.add_step([(INPUT, &[]), (ONE, &[]), (FIRST, &[])], axes, Write::Whole);
    p.add_loop(A, 1, &[(SECOND, Write::Slice)], |p| {
        p.add_step(
            [(INPUT, by_a), (ONE, &[]), (SECOND, by_a)],
            &[],
            Write::Slice,
        );
    });
    for block in [FIRST, SECOND] {
        let contraction = p.contraction([(block, &[]), (ONE, &[]), (OUTPUT, &[])], axes);
        p.instructions.push(Instruction::Emit {
            contraction,
            op: Op::Sum,
            per_row: false,
        });
    }
    let strands = [(0, 1, &[2][..]), (1, 4, &[3]), (4, 5, &[3]), (5, 6, &[])];
    let strands = strands.map(|(start, end, followers)| Strand {
        span: Span(start, end),
        followers: followers.into(),
        urgency: 0,
    });
    p.forks.push(Fork {
        strands: strands.into(),
        lanes: 2,
    });
    p
}

#[track_caller]
fn refused(sound: fn() -> Program, rule: &str, change: impl FnOnce(&mut Program)) {
    let mut program = sound();
    Verified::new(program.clone()).expect("the program is sound before the change");
    change(&mut program);
    let message = Verified::new(program).expect_err(rule).to_string();
    assert!(message.ends_with(rule), "{message}");
}

#[test]
fn counts_must_agree() {
    refused(flat, SIZES, |p| p.cards.truncate(1));
    refused(flat, SIZES, |p| p.cards[0] = 0);
    refused(flat, SIZES, |p| p.threads = 5);
    refused(flat, SIZES, |p| p.lanes = 0);
    refused(flat, SIZES, |p| p.lanes = 5);
    refused(flat, SIZES, |p| p.slots = 10);
    refused(flat, SIZES, |p| p.disk = usize::MAX);
    refused(parallel, SIZES, |p| p.lanes = 3);
}

#[test]
fn blocks_must_lie_in_their_memory() {
    refused(flat, BOUNDS, |p| p.arena = 19);
    refused(flat, BOUNDS, |p| p.output = 3);
    refused(flat, BOUNDS, |p| p.slots = 8);
    refused(flat, BOUNDS, |p| p.disk = 4);
    refused(flat, BOUNDS, |p| p.blocks[ONE as usize].len = 2);
    refused(flat, BOUNDS, |p| p.blocks[WEIGHT as usize].len = 0);
    refused(flat, BOUNDS, |p| {
        p.blocks[FIRST as usize].offset = usize::MAX
    });
    refused(parallel, BOUNDS, |p| p.blocks[PRIVATE as usize].offset = 1);
    refused(parallel, BOUNDS, |p| p.loops[0].region.0 = 21);
    refused(parallel, BOUNDS, |p| p.loops[0].region.1 = 1 << 62);
}

#[test]
fn offsets_must_lie_in_their_blocks() {
    refused(flat, BOUNDS, |p| p.axes[1].len = 5);
    refused(flat, BOUNDS, |p| p.axes[1].len = 0);
    refused(flat, BOUNDS, |p| p.axes[1].strides[0] = usize::MAX / 3 + 1);
    refused(flat, BOUNDS, |p| p.axes[3].strides[2] = 2);
    refused(flat, BOUNDS, |p| {
        p.axes[1] = Axis {
            len: 1 << 62,
            strides: [0; 3],
        }
    });
    refused(parallel, BOUNDS, |p| p.terms[0].stride = 2);
    refused(parallel, BOUNDS, |p| p.cards[A as usize] = 5);
}

#[test]
fn an_instruction_that_cannot_be_stopped_must_be_brief() {
    refused(flat, BOUNDS, |p| {
        p.axes[3] = Axis {
            len: 1 << 40,
            strides: [0; 3],
        }
    });
    refused(by_row, BOUNDS, |p| {
        p.axes[0] = Axis {
            len: 1 << 40,
            strides: [0; 3],
        }
    });
}

#[test]
fn indices_must_lie_in_their_lists() {
    refused(flat, BOUNDS, |p| p.step_at(0).contraction.axes.1 = 9);
    refused(flat, BOUNDS, |p| {
        p.step_at(0).contraction.operands[1].block = 9
    });
    refused(flat, BOUNDS, |p| {
        p.step_at(0).contraction.operands[2].terms = Span(1, 0)
    });
    refused(parallel, BOUNDS, |p| p.terms[0].variable = 4);
    refused(parallel, BOUNDS, |p| {
        p.instructions[1] = Instruction::Begin(1)
    });
}

#[test]
fn blocks_must_be_of_the_right_kind() {
    refused(flat, SPACE, |p| {
        p.blocks[FIRST as usize].space = Space::Input
    });
    refused(flat, SPACE, |p| {
        p.blocks[FIRST as usize].space = Space::Output
    });
    refused(flat, SPACE, |p| {
        p.blocks[FIRST as usize].space = Space::Lane
    });
    refused(flat, SPACE, |p| {
        p.blocks[OUTPUT as usize].space = Space::Input
    });
    refused(flat, SPACE, |p| {
        p.instructions[4] = Instruction::Fetch(INPUT, 0)
    });
    refused(parallel, SPACE, |p| p.loops[0].results[0].0 = PRIVATE);
}

#[test]
fn a_result_must_overlap_nothing() {
    refused(flat, OVERLAP, |p| p.blocks[SECOND as usize].offset = 3);
    refused(by_row, OVERLAP, |p| p.blocks[INVERSE as usize].offset = 17);
    // Threads that split this step would write the same entries.
    refused(flat, OVERLAP, |p| {
        (p.axes[0].len, p.axes[1].len) = (2, 2);
        p.axes[1].strides[2] = 1;
    });
    refused(parallel, OVERLAP, |p| p.terms[2].stride = 0);
}

#[test]
fn a_kernel_must_suit_its_step() {
    let tiles = |axes, access| Kernel::Tiles { axes, access };
    let mut sound = flat();
    sound.step_at(0).kernel = tiles(1, [Contiguous, Constant, Contiguous]);
    Verified::new(sound).unwrap();
    for kernel in [
        tiles(3, [Scattered; 3]),
        tiles(1, [Contiguous; 3]),
        tiles(1, [Constant, Constant, Contiguous]),
        tiles(2, [Contiguous, Constant, Contiguous]),
    ] {
        refused(flat, KERNEL, |p| p.step_at(0).kernel = kernel);
    }
    let long = |len| {
        [Axis {
            len,
            strides: [2, 1, 1],
        }]
    };
    let packed = tiles(1, [Scattered, Contiguous, Contiguous]);
    assert!(packed.suits(&long(128)) && !packed.suits(&long(129)));
    let summed = [Axis {
        len: 8,
        strides: [1, 0, 0],
    }];
    assert!(!tiles(1, [Contiguous, Constant, Constant]).suits(&summed));
}

#[test]
fn only_written_entries_may_be_read() {
    refused(flat, UNWRITTEN, |p| p.instructions.swap(0, 1));
    refused(flat, UNWRITTEN, |p| p.axes[0].len = 3);
    refused(flat, UNWRITTEN, |p| {
        p.instructions[3] = Instruction::Store(WEIGHT, 0)
    });
    refused(flat, UNWRITTEN, |p| {
        p.step_at(1).contraction.operands[0].block = OUTPUT
    });
    refused(by_row, UNWRITTEN, |p| p.instructions.swap(1, 2));
    refused(by_row, UNWRITTEN, |p| p.terms[1].per_row = false);
    // The slices leave a gap, follow another variable than the loop's, or may be skipped.
    refused(parallel, UNWRITTEN, |p| p.cards[A as usize] = 3);
    refused(parallel, UNWRITTEN, |p| p.terms[2].variable = B);
    refused(nested, UNWRITTEN, |p| p.loops[1].is_product = true);
    // No step writes this result, and that block is written only inside the loop.
    refused(parallel, UNWRITTEN, |p| {
        p.loops[0].results.push((WEIGHT, Write::Slice))
    });
    refused(nested, UNWRITTEN, |p| {
        p.instructions.push(Instruction::Store(FIRST, 0))
    });
}

#[test]
fn loops_must_nest() {
    refused(nested, NESTING, |p| p.instructions.swap(4, 5));
    refused(nested, NESTING, |p| p.instructions.truncate(5));
    refused(nested, NESTING, |p| {
        p.instructions.push(Instruction::End(0))
    });
    refused(nested, NESTING, |p| p.loops[1].span.0 = 0);
    refused(nested, NESTING, |p| p.loops[1].span.1 = 5);
    refused(nested, NESTING, |p| p.loops[1].variables = vec![A]);
    refused(nested, NESTING, |p| p.loops[1].variables = vec![LANE]);
    refused(nested, NESTING, |p| p.loops[1].results.clear());
    refused(nested, NESTING, |p| {
        p.loops[1].results.push((SECOND, Write::Slice))
    });
    refused(nested, NESTING, |p| p.step_at(2).within = Some(0));
    refused(blank, NESTING, |p| {
        p.add_loop(A, 2, &[], |p| p.add_loop(B, 2, &[], |_| ()))
    });
    refused(by_row, NESTING, |p| {
        let choice = p.instructions[3];
        p.add_loop(B, 1, &[], |p| p.instructions.push(choice));
    });
}

#[test]
fn lanes_must_not_race() {
    // The lanes' region, or their result, lies on a block that they read or write.
    refused(parallel, RACE, |p| p.loops[0].region.0 = 0);
    refused(parallel, RACE, |p| p.loops[0].region.0 = 7);
    refused(parallel, RACE, |p| {
        p.step_at(2).contraction.operands[1].block = FIRST;
        p.step_at(3).contraction.operands[1] = Operand::default();
        p.blocks[SECOND as usize].offset = 3;
    });
    refused(parallel, RACE, |p| {
        p.blocks[PRIVATE as usize].space = Space::Arena
    });
    refused(nested, RACE, |p| p.loops[0].lanes = 2);
    refused(parallel, RACE, |p| {
        p.instructions[3] = Instruction::Store(FIRST, 0)
    });
    refused(parallel, RACE, |p| {
        p.instructions[3] = flat().instructions[2]
    });
    refused(parallel, RACE, |p| {
        p.instructions[3] = Instruction::Indicator(B, BY_ROW)
    });
    let adding = |variable| {
        let mut p = parallel();
        (p.loops[0].results[0].1, p.step_at(3).write) = (Write::Accumulate, Write::Accumulate);
        p.terms[2].variable = variable;
        Verified::new(p).map_err(|error| error.to_string())
    };
    assert!(adding(A).is_ok() && adding(LANE).is_ok());
    assert!(adding(B).unwrap_err().ends_with(RACE));
}

#[test]
fn strands_must_be_whole_and_in_order() {
    refused(forked, SIZES, |p| p.forks[0].lanes = 0);
    refused(forked, SIZES, |p| p.forks[0].lanes = 5);
    refused(forked, SIZES, |p| p.forks[0].strands.clear());
    refused(forked, BOUNDS, |p| p.forks[0].strands[3].followers.push(4));
    for earlier in [0, 2] {
        refused(forked, NESTING, |p| {
            p.forks[0].strands[2].followers.push(earlier)
        });
    }
    refused(forked, NESTING, |p| p.forks[0].strands[0].span.1 = 0);
    refused(forked, NESTING, |p| p.forks[0].strands[3].span.1 = 7);
    refused(forked, NESTING, |p| p.forks.push(p.forks[0].clone()));
    refused(forked, NESTING, |p| p.loops[0].lanes = 2);
    // A loop begins in one strand and ends in the next, or lies around the fork.
    refused(forked, NESTING, |p| {
        let strands = &mut p.forks[0].strands;
        (strands[1].span.1, strands[2].span.0) = (3, 3);
    });
    refused(forked, NESTING, |p| {
        p.forks[0].strands = vec![Strand {
            span: Span(2, 3),
            ..Strand::default()
        }]
    });
}

#[test]
fn strands_must_not_race() {
    // One does not wait for a block that it reads, or for a part of the output.
    for strand in 0..3 {
        refused(forked, RACE, |p| {
            p.forks[0].strands[strand].followers.clear()
        });
    }
    refused(forked, RACE, |p| p.blocks[SECOND as usize].offset = 3);
    refused(forked, RACE, |p| p.blocks[SECOND as usize].slot = FIRST);
    refused(forked, RACE, |p| {
        p.instructions[4] = Instruction::Store(FIRST, 0)
    });
    refused(forked, RACE, |p| {
        p.instructions[4] = Instruction::Fetch(FIRST, 0)
    });
    refused(forked, RACE, |p| {
        p.instructions[4] = Instruction::Indicator(B, BY_ROW);
        p.blocks[BY_ROW as usize].offset = 7;
    });
    // Strands may share memory if one waits for the other, be it through a third.
    let mut sound = forked();
    sound.instructions[5] = Instruction::Indicator(B, BY_ROW);
    sound.blocks[BY_ROW as usize].offset = 0;
    sound.blocks[BY_ROW as usize].slot = FIRST;
    Verified::new(sound).unwrap();
}

#[test]
fn instructions_must_match_the_rows() {
    refused(parallel, ROWS, |p| p.terms[0].per_row = true);
    refused(by_row, ROWS, |p| p.has_row_states = false);
    refused(by_row, ROWS, |p| p.terms[0].variable = LANE);
    refused(by_row, ROWS, |p| {
        p.instructions[0] = Instruction::Indicator(ROW, BY_ROW)
    });
    refused(by_row, ROWS, |p| {
        p.instructions[0] = Instruction::Indicator(A, FIRST)
    });
    refused(by_row, ROWS, |p| {
        p.instructions[2] = Instruction::Total {
            weight: BY_ROW,
            inverse: None,
        }
    });
    refused(by_row, ROWS, |p| p.blocks[INVERSE as usize].len = 1);
    refused(by_row, ROWS, |p| p.axes[0].len = 3);
    refused(by_row, ROWS, |p| p.axes[0].strides[2] = LANE as usize);
}

#[test]
fn a_cell_may_be_missing_until_it_is_used_as_a_state() {
    let mut program = by_row();
    let verified = Verified::new(program.clone()).unwrap();
    assert!(verified.allows_missing(A) && !verified.allows_missing(B));
    // A column that is wholly empty is not read at all.
    assert!(Verified::new(flat()).unwrap().allows_missing(A));
    program.instructions.swap(3, 4);
    assert!(!Verified::new(program).unwrap().allows_missing(A));
}
