//! Reduces rows to their moments in the bins.
//!
//! The sums are taken in an order that depends on the rows alone, so never on the threads.

use std::ops::Range;

use super::layout::{BATCH, Bin, Block, Layout, TermAxis};
use super::members::Members;
use crate::index::Rows;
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

pub struct Reduced {
    pub blocks: Vec<Block>,
    pub unbinned: Rows,
    /// Which rows each bin holds, if that was found on the way.
    pub members: Option<Members>,
}

pub fn reduce(rows: &Rows, layout: &Layout, y_bins: &YBins, workers: &Workers) -> Result<Reduced> {
    let job = Job { rows, layout, y_bins };
    if layout.bins.iter().all(|bin| bin.vectors() == 1) {
        let (blocks, unbinned) = job.in_one_pass(workers)?;
        return Ok(Reduced { blocks, unbinned: rows.select(&unbinned), members: None });
    }
    let members = Members::find(rows, layout, y_bins, workers)?;
    let blocks = job.bin_by_bin(&members, workers)?;
    Ok(Reduced { blocks, unbinned: rows.select(members.unbinned()), members: Some(members) })
}

#[derive(Clone, Copy)]
struct Job<'a> {
    rows: &'a Rows,
    layout: &'a Layout,
    y_bins: &'a YBins,
}

/// What a row needs to know of a bin that has one vector of nodes.
struct Target<'a> {
    first_block: usize,
    y_bins: Range<usize>,
    /// The column that has the nodes, if any does, and the start and the scale of its interval.
    axis: Option<(&'a [f64], f64, f64)>,
}

impl Target<'_> {
    /// A row's block and its coordinate, unless the bin does not cover its bin of y.
    #[inline(always)]
    fn place(&self, row: usize, y_bin: usize) -> Option<(u32, f64)> {
        let within = y_bin.wrapping_sub(self.y_bins.start);
        let coordinate = self.axis.map_or(0.0, |(x, low, scale)| (x[row] - low) * scale - 1.0);
        let block = self.first_block.wrapping_add(within) as u32;
        (within < self.y_bins.end - self.y_bins.start).then_some((block, coordinate))
    }
}

impl<'a> Job<'a> {
    fn target(self, number: usize, bin: &Bin) -> Target<'a> {
        let axis = bin.axes().next().map(|TermAxis { column, interval, .. }| {
            (&self.rows.columns[column][..], interval.low, interval.scale())
        });
        Target { first_block: self.layout.first_block(number), y_bins: bin.y_bins.clone(), axis }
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
            .map(|(number, bin)| self.target(number, bin))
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

    /// Adds rows to bins of one vector.
    #[inline(always)]
    fn add_rows<S: Simd>(
        self,
        simd: S,
        range: Range<usize>,
        targets: &[Target],
        blocks: &mut [Block],
        unbinned: &mut Vec<u32>,
    ) {
        let mut found = [None; BATCH];
        let mut places = [None; BATCH];
        let mut y_bins = [[0; LANES]; BATCH / LANES];
        let mut y_doublings = [[Lanes::ZERO; 3]; BATCH / LANES];
        for first in range.clone().step_by(BATCH) {
            let batch = first..range.end.min(first + BATCH);
            for (vector, y) in self.rows.last_column()[batch.clone()].chunks(LANES).enumerate() {
                let (own_bins, coordinates) = self.y_bins.locate(Lanes::padded(y).load(simd));
                y_bins[vector] = own_bins;
                y_doublings[vector] = doublings(coordinates);
            }
            self.layout.locate(self.rows, batch.clone(), &mut found);
            // Knowing all of a batch's blocks first lets the processor fetch several at once.
            for (index, (row, found)) in batch.clone().zip(&found).enumerate() {
                let y_bin = y_bins.as_flattened()[index];
                places[index] = found.and_then(|bin| targets[bin as usize].place(row, y_bin));
            }
            for (index, (row, &place)) in batch.zip(&places).enumerate() {
                let Some((block, coordinate)) = place else {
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

    /// For blocks that do not fit in the cache: gives each bin to one thread.
    fn bin_by_bin(self, members: &Members, workers: &Workers) -> Result<Vec<Block>> {
        let mut blocks = self.empty_blocks()?;
        let tasks = self.layout.split(&mut blocks).into_iter().enumerate();
        workers.run(8 * self.rows.count(), tasks, Vec::new, |factors, (number, blocks)| {
            let bin = &self.layout.bins[number];
            factors.resize(bin.vectors(), [Lanes::ZERO; BATCH / LANES]);
            let firsts = (self.layout.first_block(number)..).step_by(bin.vectors());
            for (first, blocks) in firsts.zip(blocks.chunks_mut(bin.vectors())) {
                for rows in members.in_blocks(first..first + 1).chunks(BATCH) {
                    vectorised!(|simd| self.add_sorted_rows(simd, bin, rows, factors, blocks));
                }
            }
            Ok(())
        })?;
        Ok(blocks)
    }

    /// Adds a batch of rows that share a bin and a bin of y to their `blocks`.
    ///
    /// The rows lie all over memory, so each column is fetched in a loop that does little else.
    #[inline(always)]
    fn add_sorted_rows<S: Simd>(
        self,
        simd: S,
        bin: &Bin,
        rows: &[u32],
        factors: &mut [[Lanes; BATCH / LANES]],
        blocks: &mut [Block],
    ) {
        let vectors = rows.len().div_ceil(LANES);
        let fetch = |values: &[f64], fetched: &mut [Lanes; BATCH / LANES]| {
            for (fetched, rows) in fetched.iter_mut().zip(rows.chunks(LANES)) {
                *fetched = Lanes::gather(values, rows);
            }
        };
        // For each block, each row's weight times its powers in the columns but the first.
        match &self.rows.sample_weights {
            Some(weights) => fetch(weights, &mut factors[0]),
            None => factors[0].fill(Lanes::ONE),
        }
        let mut first_powers = [[Lanes::ONE; LANES]; BATCH / LANES];
        let mut fetched = [Lanes::ZERO; BATCH / LANES];
        for TermAxis { column, interval, stride } in bin.axes() {
            fetch(&self.rows.columns[column], &mut fetched);
            let (scale, stride) = (interval.scale(), stride / LANES);
            for (vector, x) in fetched[..vectors].iter().enumerate() {
                let coordinates = (x.load(simd) - interval.low) * scale - 1.0;
                if stride == 0 {
                    let own = &mut first_powers[vector];
                    for power in 1..LANES {
                        own[power] = (own[power - 1].load(simd) * coordinates).into();
                    }
                }
                for index in stride..stride * interval.nodes {
                    let lower = factors[index - stride][vector].load(simd);
                    factors[index][vector] = (lower * coordinates).into();
                }
            }
        }
        fetch(self.rows.last_column(), &mut fetched);
        let mut y_powers = [Lanes::ZERO; BATCH];
        for (y, y_powers) in fetched[..vectors].iter().zip(y_powers.chunks_mut(LANES)) {
            let y_doublings = doublings(self.y_bins.locate(y.load(simd)).1);
            for (lane, y_powers) in y_powers.iter_mut().enumerate() {
                *y_powers = powers(simd, &y_doublings, lane).into();
            }
        }
        for (block, factors) in blocks.iter_mut().zip(&*factors) {
            let mut sums = [splat(simd, 0.0); LANES];
            for (row, y_powers) in y_powers[..rows.len()].iter().enumerate() {
                let (vector, lane) = (row / LANES, row % LANES);
                let term = y_powers.load(simd) * factors[vector].0[lane];
                for (sum, power) in sums.iter_mut().zip(&first_powers[vector]) {
                    *sum = term.mul_add(power.0[lane], *sum);
                }
            }
            for (entry, sum) in block.iter_mut().zip(sums) {
                *entry = (entry.load(simd) + sum).into();
            }
        }
    }
}
