//! Reduces rows to their moments in the bins.
//!
//! The sums are taken in an order that depends on the rows alone, so never on the threads.

use std::ops::Range;

use super::axis::scale;
use super::layout::{BATCH, Bin, Block, Layout};
use crate::index::{Rows, kd_order};
use crate::kernel::product::ProductKernel;
use crate::numeric::chebyshev::{doublings, powers};
use crate::numeric::simd::*;
use crate::response::YBins;
use crate::runtime::pool::Workers;
use crate::{Result, reserved};

/// The blocks that all threads' copies may have together: 64 MB.
const MAX_COPIED_BLOCKS: usize = 1 << 17;
/// A copy of the blocks is worth its memory for this many rows to a block.
const MIN_ROWS_PER_COPIED_BLOCK: usize = 24;
/// A task takes at most this many rows, so that it can be interrupted soon.
const MAX_TASK_ROWS: usize = 1 << 22;
const LOCATING_TASK_ROWS: usize = 256 * BATCH;

pub struct Reduced {
    pub blocks: Vec<Block>,
    pub unbinned: Rows,
}

pub fn reduce(rows: &Rows, layout: &Layout, y_bins: &YBins, workers: &Workers) -> Result<Reduced> {
    let job = Job { rows, layout, y_bins };
    let has_small_bins = layout.bins.iter().all(|bin| bin.intervals.len() <= 1);
    let (blocks, unbinned) =
        if has_small_bins { job.in_one_pass(workers)? } else { job.bin_by_bin(workers)? };
    Ok(Reduced { blocks, unbinned: rows.select(&unbinned) })
}

/// The rows' numbers by bin and bin of y, and then the unbinned ones in k-d order.
///
/// This serves a tree nearly as well as the k-d order of all rows, and is much sooner found.
pub fn order_by_bin(
    rows: &Rows,
    layout: &Layout,
    y_bins: &YBins,
    kernel: &ProductKernel,
    workers: &Workers,
) -> Result<Vec<u32>> {
    let Sorted { mut order, starts } = Job { rows, layout, y_bins }.sort(workers)?;
    let unbinned = order.split_off(starts[layout.blocks()] as usize);
    let among_unbinned = kd_order(&rows.select(&unbinned), kernel, workers)?;
    order.extend(among_unbinned.into_iter().map(|index| unbinned[index as usize]));
    Ok(order)
}

#[derive(Clone, Copy)]
struct Job<'a> {
    rows: &'a Rows,
    layout: &'a Layout,
    y_bins: &'a YBins,
}

/// The rows in order of their first block, with the unbinned ones last.
struct Sorted {
    order: Vec<u32>,
    /// Where each block's rows start in that order, then the unbinned ones, then the end.
    starts: Vec<u32>,
}

impl<'a> Job<'a> {
    fn y(self) -> &'a [f64] {
        &self.rows.columns[self.rows.columns.len() - 1]
    }

    fn empty_blocks(self) -> Result<Vec<Block>> {
        let mut blocks = reserved(self.layout.blocks())?;
        blocks.resize(self.layout.blocks(), [Lanes::ZERO; LANES]);
        Ok(blocks)
    }

    /// For blocks that fit in the cache: each part of the rows adds to a copy of them.
    fn in_one_pass(self, workers: &Workers) -> Result<(Vec<Block>, Vec<u32>)> {
        let n = self.rows.count();
        let room = MAX_COPIED_BLOCKS.min(n / MIN_ROWS_PER_COPIED_BLOCK);
        let affordable = (room / self.layout.blocks().max(1)).clamp(1, 64);
        let parts = 1 << (affordable / 4).max(affordable.min(2)).ilog2();
        let empty = |(): &mut (), _| Ok((self.empty_blocks()?, Vec::new()));
        let mut sums = workers.map(n, 0..parts, || (), empty)?;
        let targets: Vec<_> = (self.layout.bins.iter().enumerate())
            .map(|(number, bin)| (self.layout.first_block(number), bin.y_bins.clone()))
            .collect();
        for start in (0..n).step_by(parts * MAX_TASK_ROWS) {
            let length = (parts * MAX_TASK_ROWS).min(n - start);
            let add_part =
                |(): &mut (), (part, (blocks, unbinned)): (usize, &mut (Vec<_>, Vec<_>))| {
                    let own = start + part * length / parts..start + (part + 1) * length / parts;
                    vectorised!(|simd| self.add_rows(simd, own, &targets, blocks, unbinned));
                    Ok(())
                };
            workers.run(4 * length, sums.iter_mut().enumerate(), || (), add_part)?;
        }
        let (mut blocks, mut unbinned) = sums.remove(0);
        for (more_blocks, more_unbinned) in sums {
            vectorised!(|simd| {
                let terms = more_blocks.as_flattened();
                for (sum, term) in blocks.as_flattened_mut().iter_mut().zip(terms) {
                    *sum = (sum.load(simd) + term.load(simd)).into();
                }
            });
            unbinned.extend(more_unbinned);
        }
        Ok((blocks, unbinned))
    }

    /// Adds rows to bins of one vector. `targets` has each bin's first block and its bins of y.
    #[inline(always)]
    fn add_rows<S: Simd>(
        self,
        simd: S,
        range: Range<usize>,
        targets: &[(usize, Range<usize>)],
        blocks: &mut [Block],
        unbinned: &mut Vec<u32>,
    ) {
        let mut found = [None; BATCH];
        let mut y_bins = [[0; LANES]; BATCH / LANES];
        let mut y_doublings = [[Lanes::ZERO; 3]; BATCH / LANES];
        for first in range.clone().step_by(BATCH) {
            let batch = first..range.end.min(first + BATCH);
            for (vector, y) in self.y()[batch.clone()].chunks(LANES).enumerate() {
                let (own_bins, coordinates) = self.y_bins.locate(Lanes::padded(y).load(simd));
                y_bins[vector] = own_bins;
                y_doublings[vector] = doublings(coordinates);
            }
            self.layout.locate(self.rows, batch.clone(), &mut found);
            // Knowing all of a batch's blocks first lets the processor fetch several at once.
            for (found, &y_bin) in found[..batch.len()].iter_mut().zip(y_bins.as_flattened()) {
                *found = found.and_then(|(bin, coordinate)| {
                    let (start, covered) = &targets[bin as usize];
                    let block = (start + y_bin).wrapping_sub(covered.start) as u32;
                    covered.contains(&y_bin).then_some((block, coordinate))
                });
            }
            for (index, (row, &found)) in batch.zip(&found).enumerate() {
                let Some((block, coordinate)) = found else {
                    unbinned.push(row as u32);
                    continue;
                };
                let y_powers = powers(simd, &y_doublings[index / LANES], index % LANES);
                let mut term = y_powers * self.rows.sample_weight(row);
                for sum in &mut blocks[block as usize] {
                    *sum = (sum.load(simd) + term).into();
                    term *= coordinate;
                }
            }
        }
    }

    /// For blocks that do not fit in the cache: sorts the rows, and gives each bin to one thread.
    fn bin_by_bin(self, workers: &Workers) -> Result<(Vec<Block>, Vec<u32>)> {
        let Sorted { mut order, starts } = self.sort(workers)?;
        let mut blocks = self.empty_blocks()?;
        let tasks = self.layout.split(&mut blocks).into_iter().enumerate();
        workers.run(8 * order.len(), tasks, Vec::new, |factors, (number, blocks)| {
            let bin = &self.layout.bins[number];
            factors.resize(bin.vectors(), Lanes::ZERO);
            let firsts = (self.layout.first_block(number)..).step_by(bin.vectors());
            for (first, blocks) in firsts.zip(blocks.chunks_mut(bin.vectors())) {
                let rows = &order[starts[first] as usize..starts[first + 1] as usize];
                vectorised!(|simd| self.add_sorted_rows(simd, bin, rows, factors, blocks));
            }
            Ok(())
        })?;
        Ok((blocks, order.split_off(starts[self.layout.blocks()] as usize)))
    }

    /// Adds rows that share a bin and a bin of y to their `blocks`, eight rows at a time.
    #[inline(always)]
    fn add_sorted_rows<S: Simd>(
        self,
        simd: S,
        bin: &Bin,
        rows: &[u32],
        factors: &mut [Lanes],
        blocks: &mut [Block],
    ) {
        for rows in rows.chunks(LANES) {
            // For each block, each row's weight times its powers in the columns but the first.
            factors[0] = Lanes(std::array::from_fn(|lane| {
                rows.get(lane).map_or(0.0, |&row| self.rows.sample_weight(row as usize))
            }));
            let mut first_coordinates = Lanes::ZERO;
            for axis in bin.axes() {
                let (low, high) = (axis.interval.low, axis.interval.high);
                let x = Lanes::gather(&self.rows.columns[axis.column], rows).load(simd);
                let coordinates = (x - low) * scale(low, high) - 1.0;
                let stride = axis.stride / LANES;
                if stride == 0 {
                    first_coordinates = coordinates.into();
                }
                for index in stride..stride * axis.interval.nodes {
                    factors[index] = (factors[index - stride].load(simd) * coordinates).into();
                }
            }
            // For each row, its powers in the first column times those in y.
            let y_doublings =
                doublings(self.y_bins.locate(Lanes::gather(self.y(), rows).load(simd)).1);
            let mut products = [[Lanes::ZERO; LANES]; LANES];
            for (lane, products) in products.iter_mut().enumerate() {
                let mut product = powers(simd, &y_doublings, lane);
                for entry in products {
                    *entry = product.into();
                    product *= first_coordinates.0[lane];
                }
            }
            for (block, factors) in blocks.iter_mut().zip(&*factors) {
                let mut sums = [splat(simd, 0.0); LANES];
                for (products, &factor) in products.iter().zip(&factors.0) {
                    for (sum, product) in sums.iter_mut().zip(products) {
                        *sum = product.load(simd).mul_add(factor, *sum);
                    }
                }
                for (entry, sum) in block.iter_mut().zip(sums) {
                    *entry = (entry.load(simd) + sum).into();
                }
            }
        }
    }

    /// A counting sort.
    fn sort(self, workers: &Workers) -> Result<Sorted> {
        let n = self.rows.count();
        let keys = self.first_blocks(workers)?;
        let mut starts = vec![0; self.layout.blocks() + 2];
        for &key in &keys {
            starts[key as usize + 1] += 1;
        }
        for key in 1..starts.len() {
            starts[key] += starts[key - 1];
        }
        let mut next = starts.clone();
        let mut order = reserved(n)?;
        order.resize(n, 0);
        for (row, &key) in (0..).zip(&keys) {
            order[next[key as usize] as usize] = row;
            next[key as usize] += 1;
        }
        Ok(Sorted { order, starts })
    }

    /// The first block that each row adds to, or the number of blocks if it is unbinned.
    fn first_blocks(self, workers: &Workers) -> Result<Vec<u32>> {
        let (layout, n) = (self.layout, self.rows.count());
        let vectors: Vec<usize> = layout.bins.iter().map(Bin::vectors).collect();
        let mut keys = reserved(n)?;
        keys.resize(n, layout.blocks() as u32);
        let tasks = keys.chunks_mut(LOCATING_TASK_ROWS).enumerate();
        workers.run(
            4 * n,
            tasks,
            || [None; BATCH],
            |found, (task, keys)| {
                vectorised!(|simd| {
                    for (first, keys) in
                        (task * LOCATING_TASK_ROWS..).step_by(BATCH).zip(keys.chunks_mut(BATCH))
                    {
                        let batch = first..first + keys.len();
                        layout.locate(self.rows, batch.clone(), found);
                        let eights = keys.chunks_mut(LANES).zip(found.chunks(LANES));
                        for ((keys, found), y) in eights.zip(self.y()[batch].chunks(LANES)) {
                            let (y_bins, _) = self.y_bins.locate(Lanes::padded(y).load(simd));
                            for ((key, found), y_bin) in keys.iter_mut().zip(found).zip(y_bins) {
                                let Some((bin, _)) = *found else { continue };
                                let (bin, covered) =
                                    (bin as usize, &layout.bins[bin as usize].y_bins);
                                if covered.contains(&y_bin) {
                                    *key = (layout.first_block(bin)
                                        + (y_bin - covered.start) * vectors[bin])
                                        as u32;
                                }
                            }
                        }
                    }
                });
                Ok(())
            },
        )?;
        Ok(keys)
    }
}
