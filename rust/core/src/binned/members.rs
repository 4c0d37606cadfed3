//! Which rows each bin holds, by a counting sort on their blocks.

use std::ops::Range;

use super::layout::{BATCH, Bin, Layout};
use crate::index::{Rows, kd_order};
use crate::kernel::product::ProductKernel;
use crate::numeric::simd::*;
use crate::response::YBins;
use crate::runtime::pool::Workers;
use crate::{Result, reserved};

const TASK_ROWS: usize = 256 * BATCH;

/// A row's *first block* is where the moments of its bin and its bin of y start.
pub struct Members {
    /// The rows' numbers in order of their first block, with the unbinned ones last.
    order: Vec<u32>,
    /// Where each block's rows start in that order, then the unbinned ones, then the end.
    starts: Vec<u32>,
}

impl Members {
    pub fn find(rows: &Rows, layout: &Layout, y_bins: &YBins, workers: &Workers) -> Result<Self> {
        let keys = first_blocks(rows, layout, y_bins, workers)?;
        let mut starts = vec![0; layout.blocks() + 2];
        for &key in &keys {
            starts[key as usize + 1] += 1;
        }
        for key in 1..starts.len() {
            starts[key] += starts[key - 1];
        }
        let mut next = starts.clone();
        let mut order = reserved(keys.len())?;
        order.resize(keys.len(), 0);
        for (row, &key) in (0..).zip(&keys) {
            order[next[key as usize] as usize] = row;
            next[key as usize] += 1;
        }
        Ok(Self { order, starts })
    }

    /// The rows whose first block is one of these.
    pub(super) fn in_blocks(&self, blocks: Range<usize>) -> &[u32] {
        &self.order[self.starts[blocks.start] as usize..self.starts[blocks.end] as usize]
    }

    pub(super) fn unbinned(&self) -> &[u32] {
        &self.order[self.starts[self.starts.len() - 2] as usize..]
    }

    /// The rows' numbers by bin and bin of y, and then the unbinned ones in k-d order.
    ///
    /// This serves a tree nearly as well as the k-d order of all rows, and is much sooner found.
    pub fn tree_order(
        &self,
        rows: &Rows,
        kernel: &ProductKernel,
        workers: &Workers,
    ) -> Result<Vec<u32>> {
        let unbinned = self.unbinned();
        let among_unbinned = kd_order(&rows.select(unbinned), kernel, workers)?;
        let binned = self.order[..self.order.len() - unbinned.len()].iter().copied();
        Ok(binned.chain(among_unbinned.into_iter().map(|index| unbinned[index as usize])).collect())
    }
}

/// The first block that each row adds to, or the number of blocks if it is unbinned.
fn first_blocks(
    rows: &Rows,
    layout: &Layout,
    y_bins: &YBins,
    workers: &Workers,
) -> Result<Vec<u32>> {
    let vectors: Vec<usize> = layout.bins.iter().map(Bin::vectors).collect();
    let first_block = |bin: usize, y_bin: usize| {
        let covered = &layout.bins[bin].y_bins;
        let within = y_bin.wrapping_sub(covered.start);
        (within < covered.len()).then(|| layout.first_block(bin) + within * vectors[bin])
    };
    let mut keys = reserved(rows.count())?;
    keys.resize(rows.count(), 0);
    let tasks = (0..rows.count()).step_by(TASK_ROWS).zip(keys.chunks_mut(TASK_ROWS));
    let buffers = || ([None; BATCH], [0; BATCH]);
    workers.run(4 * rows.count(), tasks, buffers, |(bins, own_y_bins), (start, keys)| {
        vectorised!(|simd| {
            for (first, keys) in (start..).step_by(BATCH).zip(keys.chunks_mut(BATCH)) {
                let batch = first..first + keys.len();
                let responses = rows.last_column()[batch.clone()].chunks(LANES);
                for (own, y) in own_y_bins.as_chunks_mut().0.iter_mut().zip(responses) {
                    (*own, _) = y_bins.locate(Lanes::padded(y).load(simd));
                }
                layout.locate(rows, batch, bins);
                for ((key, bin), &y_bin) in keys.iter_mut().zip(&*bins).zip(&*own_y_bins) {
                    let block = bin.and_then(|bin| first_block(bin as usize, y_bin));
                    *key = block.unwrap_or(layout.blocks()) as u32;
                }
            }
        });
        Ok(())
    })?;
    Ok(keys)
}
