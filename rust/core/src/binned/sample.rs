//! The bins, made ready for queries.
//!
//! Each bin gets a grid of nodes, whose signed weights have the same moments in x as its rows. The
//! nodes and the unbinned rows form one tree, on which the kernel and the tilt are computed as on
//! any other. The moments themselves are rewritten in Legendre's polynomials, in which most are
//! small, and the sizes of the highest tell how far the rows are from evenly spread.

use std::ops::Range;

use super::intervals::Resolution;
use super::layout::{Bin, Block, Layout};
use super::reduce::Reduced;
use crate::Result;
use crate::index::{Rows, Tree, kd_order};
use crate::numeric::legendre::{FROM_POWERS, Lobatto, along_axis};
use crate::numeric::simd::*;
use crate::runtime::pool::Workers;

/// A kernel at the centre of a bin of y is at least this share of its peak across the bin.
const MIN_KERNEL_IN_Y_BIN: f64 = 0.8;
/// Tuned. With eight nodes, each coefficient is taken to be this share of the one before.
const PLAIN_DECAY: f64 = 0.25;
/// Tuned. The same where a pole of the tilt slows their decay.
const TILTED_DECAY: f64 = 0.4;
/// Tuned. The nodes make an error even for evenly spread rows, which is like that of a high moment
/// with this share of the lowest.
const MIN_HIGH_MOMENT: f64 = 0.02;

pub struct BinnedSample {
    pub layout: Layout,
    /// The nodes, bin after bin, and then the unbinned rows.
    pub tree: Tree,
    /// For each of the tree's vectors of nodes, the number of its bin.
    pub(super) bin_of_vector: Vec<u32>,
    pub(super) summaries: Vec<Summary>,
    /// For each bin, term and bin of y, Σ weight × Legendre's product × tᵏ.
    pub(super) moments: Vec<Block>,
    /// The columns in which some bin has few nodes, as the bandwidth dwarfs them.
    pub(super) flat_columns: Vec<usize>,
}

/// What a query needs to know of one bin.
#[derive(Default)]
pub(super) struct Summary {
    pub first_vector: usize,
    /// The number of nodes and the stride in vectors of each axis but the first.
    pub axes: Vec<(usize, usize)>,
    /// From the first bin of y that has rows to the last.
    pub y_bins: Range<usize>,
    /// Where its moments start, in vectors.
    pub start: usize,
    /// A lower bound on the peak of its rows' density of y, in kernel peaks.
    pub concentration: f64,
    /// For each term, how much a coefficient of 1 adds to a sum over the rows, at most.
    pub sizes: Vec<Lanes>,
    /// For each term, the error that a coefficient of 1 suggests in the terms that are left out.
    pub errors: Vec<Lanes>,
}

impl BinnedSample {
    pub fn new(
        layout: Layout,
        reduced: Reduced,
        resolution: Resolution,
        workers: &Workers,
    ) -> Result<Self> {
        let Reduced { blocks: mut moments, unbinned, .. } = reduced;
        let tasks = layout.bins.iter().zip(layout.split(&mut moments));
        let summarised =
            workers.map(32 * layout.blocks(), tasks, Vec::new, |scratch, (bin, blocks)| {
                Ok(summarise(bin, blocks, resolution, scratch))
            })?;
        let (mut summaries, node_weights): (Vec<_>, Vec<_>) = summarised.into_iter().unzip();

        let kernel = resolution.weighting.kernel;
        let mut columns = vec![Vec::new(); unbinned.columns.len()];
        let mut sample_weights = Vec::new();
        let mut bin_of_vector = Vec::new();
        for number in kd_order(&corners(&layout.bins, columns.len()), kernel, workers)? {
            let bin = &layout.bins[number as usize];
            let summary = &mut summaries[number as usize];
            summary.first_vector = bin_of_vector.len();
            summary.start = LANES * layout.first_block(number as usize);
            bin_of_vector.extend(std::iter::repeat_n(number, bin.vectors()));
            add_nodes(bin, &mut columns);
            sample_weights.extend(&node_weights[number as usize]);
        }
        let nodes = sample_weights.len() as u32;
        for (column, values) in columns.iter_mut().zip(&unbinned.columns) {
            column.extend(values);
        }
        sample_weights.extend((0..unbinned.count()).map(|row| unbinned.sample_weight(row)));
        let after_nodes = kd_order(&unbinned, kernel, workers)?.into_iter().map(|row| nodes + row);
        let rows = Rows { columns, sample_weights: Some(sample_weights) };
        let tree = Tree::in_order(&rows, (0..nodes).chain(after_nodes).collect());

        let is_flat = |&column: &usize| {
            let mut intervals = layout.bins.iter().map(|bin| bin.intervals[column]);
            intervals.any(|interval| interval.nodes < LANES && interval.low < interval.high)
        };
        let flat_columns = (0..kernel.continuous()).filter(is_flat).collect();
        Ok(Self { layout, tree, bin_of_vector, summaries, moments, flat_columns })
    }
}

/// One corner of each bin, as rows of this `width`.
fn corners(bins: &[Bin], width: usize) -> Rows {
    let mut columns = vec![Vec::new(); width];
    for bin in bins {
        let values = bin.intervals.iter().map(|interval| interval.low).chain(bin.levels.clone());
        for (column, value) in columns.iter_mut().zip(values.chain([0.0])) {
            column.push(value);
        }
    }
    Rows { columns, sample_weights: None }
}

/// Appends a bin's nodes to `columns`. Their responses are 0, and are never used.
fn add_nodes(bin: &Bin, columns: &mut [Vec<f64>]) {
    let count = LANES * bin.vectors();
    for axis in bin.axes() {
        let nodes = &Lobatto::on(axis.interval.nodes).nodes;
        let values = (0..count).map(|node| axis.interval.at(nodes[axis.index_of(node)]));
        columns[axis.column].extend(values);
    }
    let others = columns[bin.intervals.len()..].iter_mut();
    for (column, &value) in others.zip(bin.levels.iter().chain(&[0.0])) {
        column.extend(std::iter::repeat_n(value, count));
    }
}

/// Rewrites a bin's `blocks` term by term in Legendre's polynomials. Also gives its nodes' weights.
fn summarise(
    bin: &Bin,
    blocks: &mut [Block],
    resolution: Resolution,
    scratch: &mut Vec<Lanes>,
) -> (Summary, Vec<f64>) {
    let moments = blocks.as_flattened_mut();
    let terms = LANES * bin.vectors();
    let weight_in = |y_bin: usize| moments[y_bin * terms].0[0];
    let has_rows = |&y_bin: &usize| weight_in(y_bin) != 0.0;
    let first = (0..bin.y_bins.len()).find(has_rows).unwrap_or(0);
    let end = (first..bin.y_bins.len()).rfind(has_rows).map_or(first, |last| last + 1);
    let weight: f64 = (first..end).map(weight_in).sum();
    let heaviest = (first..end).map(weight_in).fold(f64::MIN_POSITIVE, f64::max);

    moments[first * terms..end * terms].clone_into(scratch);
    let mut totals = vec![Lanes::ZERO; terms];
    let mut sizes = vec![0.0; terms];
    vectorised!(|simd| {
        for axis in bin.axes() {
            along_axis(simd, &FROM_POWERS, scratch, axis.interval.nodes, axis.stride);
        }
        for term in 0..terms {
            let [mut total, mut absolute, mut largest] = [splat(simd, 0.0); 3];
            let own = &mut moments[term * (end - first)..][..end - first];
            for (target, of_y_bin) in own.iter_mut().zip(scratch.chunks_exact(terms)) {
                let moment = of_y_bin[term].load(simd);
                *target = moment.into();
                total += moment;
                absolute += moment.abs();
                largest = largest.max(moment.abs());
            }
            totals[term] = total.into();
            // The first bounds its effect on a cdf, and the second that on a density, by its peak.
            sizes[term] = absolute.max(largest * (weight / heaviest)).reduce_max();
        }
        for axis in bin.axes() {
            let nodes = axis.interval.nodes;
            along_axis(simd, &Lobatto::on(nodes).to_weights, &mut totals, nodes, axis.stride);
        }
    });
    let in_vectors = |values: &[f64]| values.chunks(LANES).map(Lanes::padded).collect();
    let summary = Summary {
        axes: bin.axes().skip(1).map(|axis| (axis.interval.nodes, axis.stride / LANES)).collect(),
        y_bins: bin.y_bins.start + first..bin.y_bins.start + end,
        concentration: MIN_KERNEL_IN_Y_BIN * heaviest / weight.max(heaviest),
        errors: in_vectors(&errors(bin, &sizes, resolution)),
        sizes: in_vectors(&sizes),
        ..Summary::default()
    };
    (summary, totals.iter().map(|total| total.0[0]).collect())
}

/// The error of a sum is the first coefficient that is left out, times its moment. In each column,
/// both are estimated from the last two that are kept, since symmetry can make either one zero.
fn errors(bin: &Bin, sizes: &[f64], resolution: Resolution) -> Vec<f64> {
    let weight = sizes[0];
    let mut errors = vec![0.0; sizes.len()];
    for axis in bin.axes().filter(|axis| axis.interval.low < axis.interval.high) {
        let (nodes, stride) = (axis.interval.nodes, axis.stride);
        let decay = match (nodes, resolution.is_tilted()) {
            (LANES, true) => TILTED_DECAY,
            (LANES, false) => PLAIN_DECAY,
            _ => resolution.variation(axis.column, axis.interval.high - axis.interval.low),
        };
        for last in (0..sizes.len()).filter(|&term| axis.index_of(term) == nodes - 1) {
            let moment = match nodes {
                LANES => sizes[last]
                    .max(sizes[last - stride])
                    .max(MIN_HIGH_MOMENT * sizes[last - (LANES - 1) * stride]),
                _ => weight,
            };
            errors[last] += decay * moment;
            if nodes > 1 {
                errors[last - stride] += decay * decay * moment;
            }
        }
    }
    errors
}
