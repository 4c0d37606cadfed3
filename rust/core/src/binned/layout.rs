//! Where the bins are, where their moments are stored, and which bin a row falls in.
//!
//! The bins of one combination of levels are cells of one grid, so each column is looked up alone.

use std::cmp::Ordering;
use std::ops::Range;

use super::axis::Axis;
use crate::index::Rows;
use crate::numeric::simd::*;

/// Rows are located this many at a time, so that the processor can fetch for several at once.
pub const BATCH: usize = 128;

/// Eight of a bin's terms, in one bin of y. Each vector has Σ weight × term × tᵏ for k from 0 to 7,
/// where t in [-1, 1] is a row's coordinate in the bin of y.
pub type Block = [Lanes; LANES];

/// A bin's extent in one column, and the number of nodes across it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
    pub nodes: usize,
}

impl Interval {
    /// The value at a coordinate in [-1, 1].
    pub fn at(self, coordinate: f64) -> f64 {
        (self.low + 0.5 * (coordinate + 1.0) * (self.high - self.low)).clamp(self.low, self.high)
    }

    /// The factor that takes a distance from `low` to [0, 2]. A single value goes to 0.
    pub fn scale(self) -> f64 {
        (2.0 / (self.high - self.low)).min(f64::MAX)
    }
}

/// A bin's *terms* are the products of powers of a row's coordinates in its intervals, with as many
/// powers in each column as it has nodes. Its blocks go by bin of y, and then by term.
#[derive(Clone, Debug)]
pub struct Bin {
    /// One for each continuous column. If there are any, one at least has eight nodes.
    pub intervals: Vec<Interval>,
    /// The value of each discrete column.
    pub levels: Vec<f64>,
    /// The bins of y that it covers. Rows with any other response are unbinned.
    pub y_bins: Range<usize>,
}

/// One continuous column, as an axis of the array of a bin's terms or nodes.
#[derive(Clone, Copy)]
pub struct TermAxis {
    pub column: usize,
    pub interval: Interval,
    pub stride: usize,
}

impl TermAxis {
    /// The power, or the node, that entry `term` has in this column.
    pub fn index_of(self, term: usize) -> usize {
        term / self.stride % self.interval.nodes
    }
}

impl Bin {
    /// The number of terms, and of nodes, over eight.
    pub fn vectors(&self) -> usize {
        self.intervals.iter().map(|interval| interval.nodes).product::<usize>().div_ceil(LANES)
    }

    /// Whether all its rows have the same predictors, which makes it exact.
    pub fn is_point(&self) -> bool {
        self.intervals.iter().all(|interval| interval.low == interval.high)
    }

    pub fn blocks(&self) -> usize {
        self.vectors() * self.y_bins.len()
    }

    /// The first column that has eight nodes, which varies fastest, and then the others in order.
    pub fn axes(&self) -> impl Iterator<Item = TermAxis> {
        let first = self.intervals.iter().position(|interval| interval.nodes == LANES);
        let others = (0..self.intervals.len()).filter(move |&column| Some(column) != first);
        first.into_iter().chain(others).scan(1, |next_stride, column| {
            let interval = self.intervals[column];
            let stride = *next_stride;
            *next_stride *= interval.nodes;
            Some(TermAxis { column, interval, stride })
        })
    }
}

/// The bins of one combination of levels.
struct Grid {
    levels: Vec<f64>,
    axes: Vec<Axis>,
    /// The number of the bin in each cell, if it has one. The last axis varies fastest.
    cells: Vec<Option<u32>>,
}

pub struct Layout {
    /// Distinct, and ascending by their levels and then by their intervals.
    pub bins: Vec<Bin>,
    /// Each bin's first block, then the number of blocks.
    starts: Vec<usize>,
    grids: Vec<Grid>,
    continuous: usize,
}

impl Layout {
    pub fn new(bins: Vec<Bin>) -> Self {
        let mut starts = vec![0];
        for bin in &bins {
            starts.push(starts[starts.len() - 1] + bin.blocks());
        }
        let mut grids = Vec::new();
        let mut first = 0;
        for members in bins.chunk_by(|a, b| a.levels == b.levels) {
            grids.push(Grid::new(members, first));
            first += members.len() as u32;
        }
        let continuous = bins.first().map_or(0, |bin| bin.intervals.len());
        Self { bins, starts, grids, continuous }
    }

    pub fn blocks(&self) -> usize {
        self.starts[self.bins.len()]
    }

    #[inline(always)]
    pub fn first_block(&self, bin: usize) -> usize {
        self.starts[bin]
    }

    /// Each bin's own part of `blocks`.
    pub fn split<'a>(&self, mut blocks: &'a mut [Block]) -> Vec<&'a mut [Block]> {
        let own = |bin: &Bin| blocks.split_off_mut(..bin.blocks()).expect("the bin's blocks");
        self.bins.iter().map(own).collect()
    }

    /// Finds the bins of a `batch` of rows, whatever their responses.
    #[inline(always)]
    pub fn locate(&self, rows: &Rows, batch: Range<usize>, found: &mut [Option<u32>; BATCH]) {
        let predictors = &rows.columns[..rows.columns.len() - 1];
        let (continuous, discrete) = predictors.split_at(self.continuous);
        let found = &mut found[..batch.len()];
        if let ([grid], [x], []) = (&self.grids[..], continuous, discrete) {
            // The commonest case needs no search for the grid, and no table of cells.
            for (found, &x) in found.iter_mut().zip(&x[batch]) {
                *found = grid.axes[0].locate(x).map(|bin| bin as u32);
            }
            return;
        }
        for (found, row) in found.iter_mut().zip(batch) {
            *found = match self.grid_of(discrete, row) {
                Some(grid) => grid.locate(continuous, row),
                None => None,
            };
        }
    }

    #[inline(always)]
    fn grid_of(&self, discrete: &[Vec<f64>], row: usize) -> Option<&Grid> {
        let compare = |grid: &Grid| {
            let levels = discrete.iter().map(|column| &column[row]);
            grid.levels.iter().partial_cmp(levels).unwrap_or(Ordering::Less)
        };
        self.grids.binary_search_by(compare).ok().map(|index| &self.grids[index])
    }
}

impl Grid {
    /// `first` is the number of the first of `bins`.
    fn new(bins: &[Bin], first: u32) -> Self {
        let ends =
            |bin: &Bin, column: usize| (bin.intervals[column].low, bin.intervals[column].high);
        let mut axes = Vec::new();
        let mut cell_of_bin = vec![0; bins.len()];
        for column in 0..bins[0].intervals.len() {
            let mut distinct: Vec<_> = bins.iter().map(|bin| ends(bin, column)).collect();
            distinct.sort_by(|a, b| a.partial_cmp(b).expect("finite ends"));
            distinct.dedup();
            for (cell, bin) in cell_of_bin.iter_mut().zip(bins) {
                let index = distinct.partition_point(|&other| other < ends(bin, column));
                *cell = *cell * distinct.len() + index;
            }
            axes.push(Axis::new(&distinct));
        }
        let mut cells = vec![None; axes.iter().map(Axis::count).product()];
        for (bin, cell) in (first..).zip(cell_of_bin) {
            cells[cell] = Some(bin);
        }
        Self { levels: bins[0].levels.clone(), axes, cells }
    }

    #[inline(always)]
    fn locate(&self, continuous: &[Vec<f64>], row: usize) -> Option<u32> {
        let mut cell = 0;
        for (axis, column) in self.axes.iter().zip(continuous) {
            cell = cell * axis.count() + axis.locate(column[row])?;
        }
        self.cells[cell]
    }
}
