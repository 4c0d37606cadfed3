//! Chooses the bins from a *pilot*, which is a sample of the rows.
//!
//! Each combination of levels gets a grid. A cell of it becomes a bin if its rows outnumber its
//! nodes, and covers the run of bins of y in which they most exceed the price of its blocks.

use std::ops::Range;

use super::intervals::Resolution;
use super::layout::{BATCH, Bin, Interval, Layout};
use crate::index::Rows;
use crate::numeric::simd::*;
use crate::response::YBins;

/// A bin needs this many of the pilot's rows.
const MIN_PILOT_ROWS: usize = 4;
/// Tuned for speed alone: a bin pays if it has this many rows for each of its nodes.
const ROWS_PER_NODE: f64 = 3.0;
/// A bin has at most this many vectors of nodes, which is eight nodes in each of three columns.
const MAX_VECTORS: usize = 64;
/// Bins can pay only with this many rows, in all, for each node of one bin.
const MIN_ROWS_PER_NODE: f64 = 256.0;

/// What the moments may cost.
#[derive(Clone, Copy)]
pub struct Limits {
    /// A block is worth keeping for this many rows, unless that would make too many.
    pub rows_per_block: f64,
    pub max_blocks: usize,
    /// Whether the rows are kept, so that a bin which fails can be opened. Bins are then wider.
    pub can_open: bool,
}

/// A bin, and the pilot's rows in it.
struct Candidate {
    bin: Bin,
    /// For each row, its bin of y and its first column. Ascending by the first.
    rows: Vec<(usize, f64)>,
}

pub struct Plan {
    candidates: Vec<Candidate>,
    /// The pilot holds one row in this many.
    stride: f64,
    y_bin_count: usize,
    limits: Limits,
}

impl Plan {
    /// Whether bins might pay for `count` rows whose columns have these `ranges`.
    pub fn may_pay(count: usize, ranges: &[(f64, f64)], resolution: Resolution) -> bool {
        let continuous = &ranges[..resolution.weighting.kernel.continuous()];
        let nodes = |(column, (low, high)): (usize, &(f64, f64))| {
            resolution.nodes_if_flat(column, high - low).unwrap_or(LANES) as f64
        };
        let nodes = continuous.iter().enumerate().map(nodes).product::<f64>().max(LANES as f64);
        nodes <= (MAX_VECTORS * LANES) as f64 && count as f64 >= MIN_ROWS_PER_NODE * nodes
    }

    pub fn new(
        pilot: &Rows,
        stride: f64,
        resolution: Resolution,
        y_bins: &YBins,
        limits: Limits,
    ) -> Self {
        let cells = Layout::new(all_cells(pilot, resolution, limits.can_open));
        let mut members = vec![Vec::new(); cells.bins.len()];
        let first_column = &pilot.columns[0];
        let y = pilot.last_column();
        let mut found = [None; BATCH];
        vectorised!(|simd| {
            for first in (0..pilot.count()).step_by(LANES) {
                let batch = first..pilot.count().min(first + LANES);
                let (own_y_bins, _) = y_bins.locate(Lanes::padded(&y[batch.clone()]).load(simd));
                cells.locate(pilot, batch.clone(), &mut found);
                for ((row, found), y_bin) in batch.zip(&found).zip(own_y_bins) {
                    if let Some(cell) = found.filter(|_| y_bin < y_bins.count()) {
                        members[cell as usize].push((y_bin, first_column[row]));
                    }
                }
            }
        });
        let candidates =
            cells.bins.into_iter().zip(members).map(|(bin, rows)| Candidate::new(bin, rows));
        let mut plan =
            Self { candidates: candidates.collect(), stride, y_bin_count: y_bins.count(), limits };
        plan.choose_y_bins();
        plan
    }

    pub fn bins(&self) -> Vec<Bin> {
        self.candidates.iter().map(|candidate| candidate.bin.clone()).collect()
    }

    /// About how many of all the rows the bins will hold.
    pub fn covered(&self) -> f64 {
        self.candidates.iter().map(Candidate::covered).sum::<usize>() as f64 * self.stride
    }

    /// Cuts each `failing` bin of one continuous column into `pieces`, each shrunk to its rows.
    pub fn split(&mut self, failing: &[bool], pieces: u8) {
        for (mut whole, &fails) in std::mem::take(&mut self.candidates).into_iter().zip(failing) {
            if !fails {
                self.candidates.push(whole);
                continue;
            }
            let Interval { low, high, nodes } = whole.bin.intervals[0];
            let piece =
                |x: f64| (((x - low) / (high - low) * f64::from(pieces)) as u8).min(pieces - 1);
            whole.rows.sort_unstable_by(|a, b| a.1.total_cmp(&b.1));
            for rows in whole.rows.chunk_by(|a, b| piece(a.1) == piece(b.1)) {
                let interval = Interval { low: rows[0].1, high: rows[rows.len() - 1].1, nodes };
                let bin = Bin { intervals: vec![interval], ..whole.bin.clone() };
                self.candidates.push(Candidate::new(bin, rows.to_vec()));
            }
        }
        self.choose_y_bins();
    }

    /// Leaves unbinned the rows of each `failing` bin, and of those that are less than `distance`
    /// from one in the first column, if that is given. A bin of a single point is exact, and stays.
    pub fn remove(&mut self, failing: &[bool], distance: Option<f64>) {
        let failed = self.candidates.iter().zip(failing).filter(|&(_, &fails)| fails);
        let failed: Vec<_> = failed.map(|(candidate, _)| candidate.bin.intervals[0]).collect();
        let is_close = |own: Interval| {
            let mut gaps =
                failed.iter().map(|other| (own.low - other.high).max(other.low - own.high));
            distance.is_some_and(|distance| gaps.any(|gap| gap < distance))
        };
        let mut failing = failing.iter();
        self.candidates.retain(|Candidate { bin, .. }| {
            let fails = failing.next() == Some(&true);
            bin.is_point() || !(fails || is_close(bin.intervals[0]))
        });
    }

    /// Gives each bin the bins of y that are worth their blocks, and drops the bins that do not pay.
    fn choose_y_bins(&mut self) {
        let mut price = self.limits.rows_per_block / self.stride;
        let node_price = ROWS_PER_NODE / self.stride;
        loop {
            self.candidates.retain_mut(|candidate| {
                let vectors = candidate.bin.vectors() as f64;
                candidate.bin.y_bins =
                    worthwhile(&candidate.rows, price * vectors, self.y_bin_count);
                candidate.covered() as f64 > node_price * vectors * LANES as f64
            });
            let blocks = self.candidates.iter().map(|candidate| candidate.bin.blocks());
            if blocks.sum::<usize>() <= self.limits.max_blocks {
                return;
            }
            price *= 1.25;
        }
    }
}

impl Candidate {
    fn new(bin: Bin, mut rows: Vec<(usize, f64)>) -> Self {
        rows.sort_unstable_by_key(|&(y_bin, _)| y_bin);
        Self { bin, rows }
    }

    fn covered(&self) -> usize {
        let before = |end: usize| self.rows.partition_point(|&(y_bin, _)| y_bin < end);
        before(self.bin.y_bins.end) - before(self.bin.y_bins.start)
    }
}

/// Every cell of every combination of levels, as a bin that covers no y.
fn all_cells(pilot: &Rows, resolution: Resolution, can_open: bool) -> Vec<Bin> {
    let kernel = resolution.weighting.kernel;
    let (continuous, discrete) = pilot.columns[..kernel.columns()].split_at(kernel.continuous());
    let levels = |row: usize| discrete.iter().map(move |column| column[row]);
    let mut order: Vec<usize> = (0..pilot.count()).collect();
    order.sort_by(|&a, &b| levels(a).partial_cmp(levels(b)).expect("finite levels"));
    let mut cells = Vec::new();
    for group in order.chunk_by(|&a, &b| levels(a).eq(levels(b))) {
        let ascending = |column: &Vec<f64>| {
            let mut rows: Vec<_> =
                group.iter().map(|&row| (column[row], pilot.sample_weight(row))).collect();
            rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            rows
        };
        let axes =
            resolution.intervals(&continuous.iter().map(ascending).collect::<Vec<_>>(), can_open);
        // With more cells than rows, the rows are too sparse for bins.
        if axes.iter().map(|axis| axis.len() as f64).product::<f64>() <= group.len() as f64 {
            let bins = combinations(&axes).into_iter().map(|intervals| Bin {
                intervals: with_a_full_axis(intervals),
                levels: levels(group[0]).collect(),
                y_bins: 0..0,
            });
            cells.extend(bins.filter(|bin| bin.vectors() <= MAX_VECTORS));
        }
    }
    cells
}

/// Each way to take one interval from each axis.
fn combinations(axes: &[Vec<Interval>]) -> Vec<Vec<Interval>> {
    axes.iter().fold(vec![Vec::new()], |starts, axis| {
        let longer =
            |start: Vec<Interval>| axis.iter().map(move |&next| [&start[..], &[next]].concat());
        starts.into_iter().flat_map(longer).collect()
    })
}

/// Nodes come eight to a vector, so the column that has most of them may as well have eight.
fn with_a_full_axis(mut intervals: Vec<Interval>) -> Vec<Interval> {
    if let Some(finest) = intervals.iter_mut().max_by_key(|interval| interval.nodes) {
        finest.nodes = LANES;
    }
    intervals
}

/// The run of the `count` bins of y in which the rows most exceed the `price` of each, by Kadane's
/// algorithm.
fn worthwhile(rows: &[(usize, f64)], price: f64, count: usize) -> Range<usize> {
    let gain = |first: usize, last: usize| {
        (last - first + 1) as f64 - price * (rows[last].0 - rows[first].0 + 1) as f64
    };
    let (mut best, mut best_gain) = (0..0, 0.0);
    let mut first = 0;
    for last in 0..rows.len() {
        if gain(last, last) > gain(first, last) {
            first = last;
        }
        if gain(first, last) > best_gain {
            best = first..last + 1;
            best_gain = gain(first, last);
        }
    }
    if best.len() < MIN_PILOT_ROWS {
        return 0..0;
    }
    // About one pilot row's worth of rows lies beyond each end, most of it nearby.
    let (low, high) = (rows[best.start].0, rows[best.end - 1].0 + 1);
    let tail_scale = 1.0 + (high - low) as f64 / (best.len() as f64).ln();
    let margin = tail_scale.min(0.5 / price) as usize;
    low.saturating_sub(margin)..count.min(high + margin)
}
