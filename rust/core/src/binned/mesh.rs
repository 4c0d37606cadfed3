//! Intervals of one continuous predictor, in each of which eight nodes can stand for the rows.
//!
//! Nodes have signed masses, so no cell reaches past the data, and cells shrink towards an edge,
//! where the tilt has a pole. Rows in no cell stay loose.

use std::collections::HashMap;
use std::ops::Range;

use crate::index::Rows;
use crate::kernel::product::ProductKernel;
use crate::numeric::simd::ROUNDER;
use crate::response::Slots;

/// A cell needs this many pilot rows.
const FEWEST_ROWS: usize = 4;
/// The lookup table has this many buckets for each cell, so that few hold a boundary.
const BUCKETS: usize = 8;

#[derive(Clone, Debug)]
pub struct Cell {
    pub low: f64,
    pub high: f64,
    /// The value of each discrete column.
    pub levels: Vec<f64>,
    /// The slots of y that it covers.
    pub slots: Range<usize>,
}

/// The cells of one combination of levels.
pub struct Group {
    entries: Vec<Entry>,
    low: f64,
    buckets_per_unit: f64,
    last_bucket: f64,
    /// The first cell that may reach each bucket.
    firsts: Vec<u32>,
}

/// What it takes to place a row in a cell.
struct Entry {
    low: f64,
    high: f64,
    scale: f64,
    slots: Range<usize>,
    start: usize,
}

pub struct Mesh {
    /// Those with the same levels are together, and ascending.
    pub cells: Vec<Cell>,
    /// A block is one slot of one cell. This has each cell's first block, then their number.
    pub starts: Vec<usize>,
    groups: Vec<Group>,
    by_levels: HashMap<Vec<u64>, usize>,
}

/// One pilot row.
struct Probe {
    x: f64,
    y: f64,
    /// The mass of the group's probes up to and including this one.
    cumulative: f64,
}

impl Mesh {
    /// Plans cells from a `pilot` that holds one row in `stride`, with at most `blocks` blocks.
    pub fn plan(
        pilot: &Rows,
        stride: usize,
        kernel: &ProductKernel,
        slots: &Slots,
        tolerance: f64,
        blocks: usize,
    ) -> Self {
        let (d, p) = (kernel.continuous(), kernel.columns());
        let bandwidth = kernel.inverse_bandwidths.first().map_or(1.0, |inverse| inverse.recip());
        let widest = bandwidth * (2.8 * (tolerance / 8.0).powf(1.0 / 7.0)).min(0.6);
        let levels = |row: usize| pilot.columns[d..p].iter().map(move |column| column[row]);
        let mut order: Vec<_> = (0..pilot.count())
            .map(|row| (if d == 1 { pilot.columns[0][row] } else { 0.0 }, row))
            .collect();
        order.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        if p > d {
            order.sort_by(|a, b| levels(a.1).partial_cmp(levels(b.1)).expect("finite levels"));
        }
        let mut candidates = Vec::new();
        for group in order.chunk_by(|a, b| levels(a.1).eq(levels(b.1))) {
            let mut cumulative = 0.0;
            let probe = |&(x, row): &(f64, usize)| {
                cumulative += pilot.sample_weight(row);
                Probe { x, y: pilot.columns[p][row], cumulative }
            };
            let probes: Vec<_> = group.iter().map(probe).collect();
            for run in runs(&probes, bandwidth, widest) {
                let cell = Cell {
                    low: run[0].x,
                    high: run[run.len() - 1].x,
                    levels: levels(group[0].1).collect(),
                    slots: covering(slots, run),
                };
                let rows_per_block = (run.len() * stride) as f64 / cell.slots.len() as f64;
                candidates.push((rows_per_block, cell));
            }
        }
        Self::new(fullest(candidates, blocks))
    }

    pub fn new(cells: Vec<Cell>) -> Self {
        let mut starts = vec![0];
        for cell in &cells {
            starts.push(starts[starts.len() - 1] + cell.slots.len());
        }
        let (mut groups, mut by_levels, mut first) = (Vec::new(), HashMap::new(), 0);
        for members in cells.chunk_by(|a, b| a.levels == b.levels) {
            by_levels.insert(members[0].levels.iter().map(|l| l.to_bits()).collect(), groups.len());
            groups.push(Group::new(members, &starts[first..]));
            first += members.len();
        }
        Self { cells, starts, groups, by_levels }
    }

    pub fn blocks(&self) -> usize {
        self.starts[self.cells.len()]
    }

    /// The group whose levels have these bits.
    pub fn group(&self, levels: &[u64]) -> Option<&Group> {
        self.by_levels.get(levels).map(|&group| &self.groups[group])
    }
}

impl Group {
    /// `starts` has each cell's first block.
    fn new(cells: &[Cell], starts: &[usize]) -> Self {
        let entries = cells.iter().zip(starts).map(|(cell, &start)| Entry {
            low: cell.low,
            high: cell.high,
            scale: (2.0 / (cell.high - cell.low)).min(f64::MAX),
            slots: cell.slots.clone(),
            start,
        });
        let (low, high) = (cells[0].low, cells[cells.len() - 1].high);
        let buckets = BUCKETS * cells.len();
        let mut group = Self {
            entries: entries.collect(),
            low,
            buckets_per_unit: buckets as f64 / (high - low),
            last_bucket: (buckets - 1) as f64,
            firsts: vec![0; buckets + 1],
        };
        let mut passed = 0;
        for bucket in 0..=buckets {
            while cells.get(passed).is_some_and(|cell| group.bucket(cell.high) < bucket) {
                passed += 1;
            }
            group.firsts[bucket] = passed as u32;
        }
        group
    }

    #[inline(always)]
    fn bucket(&self, x: f64) -> usize {
        let place = (x - self.low) * self.buckets_per_unit;
        let place = if place > 0.0 { place } else { 0.0 };
        let place = if place < self.last_bucket { place } else { self.last_bucket };
        (place + ROUNDER).to_bits() as u32 as usize
    }

    /// The block of a row with this x and this slot, and the row's place in its cell, in [-1, 1].
    #[inline(always)]
    pub fn locate(&self, x: f64, slot: usize) -> Option<(usize, f64)> {
        let bucket = self.bucket(x);
        let mut cell = self.firsts[bucket] as usize;
        // A bucket seldom holds more than one boundary, and that one takes no branch.
        cell += usize::from(self.entries.get(cell)?.high < x);
        if self.entries.get(cell)?.high < x {
            let rest = &self.entries[cell..(self.firsts[bucket + 1] as usize).max(cell)];
            cell += rest.partition_point(|entry| entry.high < x);
        }
        let Entry { low, high, scale, slots, start } = self.entries.get(cell)?;
        let inside = (*low..=*high).contains(&x) && slots.contains(&slot);
        inside.then(|| (start + slot - slots.start, (x - low) * scale - 1.0))
    }
}

/// Cuts ascending probes into runs that can each be a cell. Neighbours share their end.
fn runs(probes: &[Probe], bandwidth: f64, widest: f64) -> Vec<&[Probe]> {
    let (mut left, mut right) = (0, 0);
    let mut own_from = 0.0;
    // The more lopsided the mass around a point, the nearer a pole of the tilt can come to it.
    let widths: Vec<f64> = (probes.iter())
        .map(|probe| {
            while probes[left].x < probe.x - 2.0 * bandwidth {
                left += 1;
            }
            while probes.get(right + 1).is_some_and(|next| next.x <= probe.x + 2.0 * bandwidth) {
                right += 1;
            }
            let below =
                probe.cumulative - left.checked_sub(1).map_or(0.0, |i| probes[i].cumulative);
            let above =
                probes[right].cumulative - std::mem::replace(&mut own_from, probe.cumulative);
            let ratio = (below / above).max(above / below);
            widest * (0.5 + 0.25 * ratio).recip().min(1.0)
        })
        .collect();
    let (mut runs, mut start) = (Vec::new(), 0);
    while start < probes.len() {
        let mut width = f64::MAX;
        let fits = |&end: &usize| {
            width = width.min(widths[end]);
            probes[end].x - probes[start].x <= width
        };
        let count = (start..probes.len()).take_while(fits).count();
        if count > FEWEST_ROWS {
            runs.push(&probes[start..start + count]);
            start += count - 1;
        } else {
            start += 1;
        }
    }
    runs
}

/// The slots that the responses of a cell's rows are likely to fall in.
fn covering(slots: &Slots, probes: &[Probe]) -> Range<usize> {
    let (low, high) = (probes.iter().map(|probe| probe.y - slots.origin))
        .fold((f64::MAX, f64::MIN), |(low, high), y| (low.min(y), high.max(y)));
    let margin = slots.width + (high - low) / (probes.len() as f64).ln();
    let before = |y: f64| slots.centres.partition_point(|&c| f64::from(c) * slots.width < y);
    before(low - margin)..before(high + margin)
}

/// The cells with most rows to a block that fit in `blocks`, in their own order.
fn fullest(candidates: Vec<(f64, Cell)>, blocks: usize) -> Vec<Cell> {
    let mut ranked: Vec<_> = candidates.into_iter().enumerate().collect();
    ranked.retain(|(_, (rows_per_block, cell))| *rows_per_block >= 1.0 && !cell.slots.is_empty());
    ranked.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));
    let mut used = 0;
    ranked.retain(|(_, (_, cell))| {
        used += cell.slots.len();
        used <= blocks
    });
    ranked.sort_by_key(|&(place, _)| place);
    ranked.into_iter().map(|(_, (_, cell))| cell).collect()
}
