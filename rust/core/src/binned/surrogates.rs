//! Rows that stand in for the binned ones in far tails of y, for a model that has lost its rows.
//!
//! Each bin has two in each bin of y: Gauss's two-point rule for the rows' responses, on the line
//! of regression of their predictors. Unlike nodes they have positive weights, so a sum over them
//! has a logarithm. A bin of y that held two rows gets them back (Golub and Welsch, 1969).

use super::layout::{Bin, Layout};
use super::reduce::Reduced;
use crate::index::Rows;
use crate::numeric::simd::*;
use crate::response::YBins;

/// Responses whose coordinates vary less than this are one value, to within rounding.
const MIN_VARIANCE: f64 = 1e-8;

/// The unbinned rows, then the surrogates.
pub fn surrogate_rows(layout: &Layout, y_bins: &YBins, reduced: &Reduced) -> Rows {
    let Reduced { blocks, unbinned, .. } = reduced;
    let mut columns = unbinned.columns.clone();
    let mut weights: Vec<_> =
        (0..unbinned.count()).map(|row| unbinned.sample_weight(row)).collect();
    for (number, bin) in layout.bins.iter().enumerate() {
        let own = blocks[layout.first_block(number)..].as_flattened();
        for (y_bin, moments) in bin.y_bins.clone().zip(own.chunks(LANES * bin.vectors())) {
            let centre = y_bins.origin + y_bins.centre(y_bin);
            for (weight, t) in two_points(&moments[0]).into_iter().filter(|point| point.0 > 0.0) {
                let y = centre + 0.5 * y_bins.width * t.clamp(-1.0, 1.0);
                let values = regressed(bin, moments, t).into_iter().chain(bin.levels.clone());
                for (column, value) in columns.iter_mut().zip(values.chain([y])) {
                    column.push(value);
                }
                weights.push(weight);
            }
        }
    }
    Rows { columns, sample_weights: Some(weights) }
}

/// The mean and the variance of a coordinate t, given Σ weight × tᵏ.
fn mean_and_variance(Lanes(sums): &Lanes) -> (f64, f64) {
    let mean = sums[1] / sums[0];
    (mean, sums[2] / sums[0] - mean * mean)
}

/// Two weights and coordinates that have the first four of these moments.
fn two_points(moments: &Lanes) -> [(f64, f64); 2] {
    let weight = moments.0[0];
    let (mean, variance) = mean_and_variance(moments);
    if weight == 0.0 || variance < MIN_VARIANCE {
        return [(weight, mean), (0.0, mean)];
    }
    let third = moments.0[3] / weight - 3.0 * mean * variance - mean.powi(3);
    let shift = 0.5 * third / variance;
    let half = (shift * shift + variance).sqrt();
    [shift - half, shift + half]
        .map(|offset| (weight * variance / (variance + offset * offset), mean + offset))
}

/// Each continuous predictor's linear regression on the coordinate of y, at `t`.
fn regressed(bin: &Bin, moments: &[Lanes], t: f64) -> Vec<f64> {
    let weight = moments[0].0[0];
    let (mean, variance) = mean_and_variance(&moments[0]);
    let mut x: Vec<_> = bin.intervals.iter().map(|interval| interval.at(0.0)).collect();
    for axis in bin.axes().filter(|axis| axis.interval.nodes > 1) {
        let own_mean = moments[axis.stride].0[0] / weight;
        let covariance = moments[axis.stride].0[1] / weight - own_mean * mean;
        let slope = if variance < MIN_VARIANCE { 0.0 } else { covariance / variance };
        x[axis.column] = axis.interval.at(own_mean + slope * (t - mean));
    }
    x
}
