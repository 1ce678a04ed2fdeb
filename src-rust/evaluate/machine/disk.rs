//! What a run writes to disk: spilled blocks, and checkpoints.

use std::{
    io::{Read, Seek, SeekFrom, Write},
    slice::from_raw_parts,
    sync::atomic::Ordering::Relaxed,
};

use super::{INSTRUCTION_WORK, Lane, Machine, Outcome, in_range};
use crate::{
    base::Error,
    evaluate::{Cursor, flags, number::Number, row_states, scale::bounded},
    program::BlockId,
};

/// Bytes moved between two chances to stop.
const CHUNK: usize = 1 << 22;

impl<N: Number> Machine<'_, '_, N> {
    /// Copies a block and its scale to the spill file, or back.
    pub(super) fn transfer(
        &self,
        lane: &mut Lane,
        block: BlockId,
        offset: usize,
        to_disk: bool,
    ) -> Outcome {
        let spill = self.job.spill.expect("the job checked for a spill file");
        let (mut file, failed) = (&spill.file, |error| Error::io(&spill.directory)(error));
        let mut scale = self.scale(lane, block).load(Relaxed).to_le_bytes();
        if !to_disk {
            self.zero(lane, block);
        }
        let start = self.entries(lane, block).cast::<u8>();
        // SAFETY: the block is initialised, and there are no lanes here.
        let bytes = unsafe { std::slice::from_raw_parts_mut(start, 8 * self.len(block)) };
        file.seek(SeekFrom::Start(8 * offset as u64))
            .map_err(failed)?;
        for chunk in bytes.chunks_mut(CHUNK).chain([&mut scale[..]]) {
            match to_disk {
                true => file.write_all(chunk).map_err(failed)?,
                false => file.read_exact(chunk).map_err(failed)?,
            }
            lane.meter.instructions += chunk.len() / INSTRUCTION_WORK;
            self.tick(&mut lane.meter, 0)?;
        }
        let scale = i64::from_le_bytes(scale);
        let scale = if N::IS_GUARDED { scale } else { bounded(scale) };
        self.scale(lane, block).store(scale, Relaxed);
        Ok(())
    }

    #[inline]
    pub(super) fn save_if_due(&self, lane: &Lane, position: usize, next_case: u64) -> Outcome {
        let Some(checkpoint) = self.job.checkpoint.filter(|checkpoint| checkpoint.is_due()) else {
            return Ok(());
        };
        in_range()?;
        let cursor = Cursor {
            wide: N::IS_WIDE,
            position,
            next_case,
            states: lane.states.clone(),
            scales: self.scales.iter().map(|s| s.load(Relaxed)).collect(),
            random: lane.random.get_seed(),
            done: self.done.load(Relaxed),
        };
        let program = self.program;
        // SAFETY: a checkpoint's arena is initialised, and no lane is running.
        let memory = unsafe {
            [
                from_raw_parts(self.arena.cast(), 8 * program.arena),
                from_raw_parts(self.output.cast(), 8 * program.output),
                from_raw_parts(self.log_weights.cast(), 8 * program.rows()),
                from_raw_parts(self.row_states.cast(), 4 * row_states(program)),
            ]
        };
        checkpoint.save(&cursor, memory, self.job.spill, self.job.control)?;
        flags::clear();
        Ok(())
    }
}
