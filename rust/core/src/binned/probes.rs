//! Tries the bins wherever they might fail, for a model that will have no rows to fall back on.
//!
//! A *probe* is a point x at which [`Expansion`] estimates its error, as a query would. Probes lie
//! on a grid across the bins, between them and far outside. The grid is finite, so a query checks
//! its own error again, and is refused if that is over the tolerance.

use std::iter::successors;

use super::expansion::{Expansion, Point};
use super::intervals::{KERNEL_RADIUS, Resolution};
use super::layout::Bin;
use super::sample::BinnedSample;
use crate::Result;
use crate::error_budget::{negligible_for_values, tilt_precision};
use crate::kernel::product::{LocalKernel, MAX_DISTANCE};
use crate::numeric::legendre::Lobatto;
use crate::numeric::simd::LANES;
use crate::runtime::pool::Workers;
use crate::weights::{Accuracy, Weights};

/// Where a probe fails, bins with this share of the worst one's error are held to fail too.
const MIN_ERROR_SHARE: f64 = 0.1;
const TASK_PROBES: usize = 256;

/// How densely one column is probed.
#[derive(Clone, Copy)]
struct Spacing {
    /// In bandwidths, near the bins.
    step: f64,
    /// Between successive distances, far from them.
    ratio: f64,
}

/// By the number of columns that have several bins. The probes are a grid, so more need fewer each.
const SPACINGS: [Spacing; 3] = [
    Spacing { step: 0.125, ratio: 1.1 },
    Spacing { step: 0.6, ratio: 1.6 },
    Spacing { step: 1.5, ratio: 4.0 },
];

/// Whether each bin fails somewhere, if its errors count `margin` times.
///
/// `levels` has every combination of the discrete columns' values that a point can have.
pub fn failing_bins(
    sample: &BinnedSample,
    resolution: Resolution,
    levels: &[Vec<f64>],
    margin: f64,
    workers: &Workers,
) -> Result<Vec<bool>> {
    let bins = &sample.layout.bins;
    let Resolution { weighting, tolerance } = resolution;
    let axes = probe_axes(sample, resolution);
    let count = levels.len() * axes.iter().map(Vec::len).product::<usize>();
    let accuracy = Accuracy {
        negligible: negligible_for_values(tolerance),
        precision: tilt_precision(tolerance),
    };
    let tasks = (0..count).step_by(TASK_PROBES);
    let buffers = <(Weights, Expansion, LocalKernel)>::default;
    let found =
        workers.map(1000 * count, tasks, buffers, |(weights, expansion, local), first| {
            let mut failing = Vec::new();
            for number in first..count.min(first + TASK_PROBES) {
                local.move_to(weighting.kernel, &sample.tree.ranges, &probe(&axes, levels, number));
                let point = Point { sample, resolution, local, accuracy, margin };
                if expansion.compute(point, weights)? > 1.0 {
                    let worst =
                        expansion.terms.near_bins.iter().map(|bin| bin.error).fold(0.0, f64::max);
                    let near = expansion.terms.near_bins.iter();
                    let worst_bins = near
                        .filter(|bin| bin.error >= MIN_ERROR_SHARE * worst || bin.error.is_nan());
                    failing.extend(worst_bins.map(|bin| bin.number));
                }
            }
            Ok(failing)
        })?;
    let mut failing = vec![false; bins.len()];
    for number in found.into_iter().flatten() {
        failing[number] = !bins[number].is_point();
    }
    Ok(failing)
}

/// The probe with this `number`, in the grid of `axes` by `levels`.
fn probe(axes: &[Vec<f64>], levels: &[Vec<f64>], mut number: usize) -> Vec<f64> {
    let mut x = Vec::new();
    for axis in axes {
        x.push(axis[number % axis.len()]);
        number /= axis.len();
    }
    x.extend(&levels[number]);
    x
}

/// The values that probes take in each continuous column.
fn probe_axes(sample: &BinnedSample, resolution: Resolution) -> Vec<Vec<f64>> {
    let inverses = &resolution.weighting.kernel.inverse_bandwidths;
    let steep = inverses.len() - sample.flat_columns.len();
    let spacing = SPACINGS[steep.clamp(1, SPACINGS.len()) - 1];
    let axis = |(column, inverse): (usize, &f64)| {
        let range = sample.tree.ranges[column];
        let bandwidth = inverse.recip();
        let mut values = if sample.flat_columns.contains(&column) {
            vec![range.0, range.1]
        } else {
            across(&sample.layout.bins, column, bandwidth, range, spacing)
        };
        if steep == 1 && !sample.flat_columns.contains(&column) {
            values.extend(at_poles(&sample.layout.bins, column, bandwidth));
        }
        values.push(f64::NAN);
        values
    };
    inverses.iter().enumerate().map(axis).collect()
}

/// The tilt has its pole a bandwidth from the point. A sharp one does most harm on a node.
fn at_poles(bins: &[Bin], column: usize, bandwidth: f64) -> impl Iterator<Item = f64> {
    let coordinates = [0, LANES / 2].map(|node| Lobatto::on(LANES).nodes[node]);
    (bins.iter().filter(|bin| !bin.is_point()))
        .flat_map(move |bin| coordinates.map(|coordinate| bin.intervals[column].at(coordinate)))
        .flat_map(move |node| [node - bandwidth, node + bandwidth])
}

/// Values across the bins, between them and far outside, for rows in this `range`.
fn across(
    bins: &[Bin],
    column: usize,
    bandwidth: f64,
    range: (f64, f64),
    spacing: Spacing,
) -> Vec<f64> {
    let near = KERNEL_RADIUS * bandwidth;
    let step = spacing.step * bandwidth;
    // A bin of a single point is exact, and needs no probe.
    let intervals = bins.iter().filter(|bin| !bin.is_point()).map(|bin| bin.intervals[column]);
    let mut spans: Vec<_> = intervals.map(|interval| (interval.low, interval.high)).collect();
    spans.sort_by(|a, b| a.0.total_cmp(&b.0));
    spans.dedup_by(|next, span| {
        let joins = next.0 - span.1 <= 2.0 * near;
        if joins {
            span.1 = span.1.max(next.1);
        }
        joins
    });
    let outside = range.1 - range.0 + 4.0 * MAX_DISTANCE * bandwidth;
    let distances = |room: f64| {
        let all = successors(Some(near), move |distance| Some(distance * spacing.ratio));
        all.take_while(move |&distance| distance < room)
    };
    let mut values = Vec::new();
    for (index, &(low, high)) in spans.iter().enumerate() {
        let steps = ((high - low + 2.0 * near) / step) as usize;
        values.extend((1..=steps).map(|k| low - near + k as f64 * step));
        let below = index.checked_sub(1).map_or(outside, |before| low - spans[before].1);
        let above = spans.get(index + 1).map_or(outside, |after| after.0 - high);
        values.extend(distances(below).map(|distance| low - distance));
        values.extend(distances(above).map(|distance| high + distance));
    }
    values
}
