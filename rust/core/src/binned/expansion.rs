//! The weight function at one x, as a sum of Legendre's polynomials in each near bin.
//!
//! With coefficients cⱼ and a bin's moments Mⱼ(y), its rows add Σ cⱼ Mⱼ(y) to the mixture on y.
//! Terms too small to matter are skipped. The error of the rest is estimated from the highest
//! coefficients, which are large where the weight function is steep or near a pole, times the
//! highest moments, which are large where the rows are few, heaped or end at an edge. Errors
//! have either sign, so they are added as squares. This is an estimate, and not a bound.

use std::ops::Range;

use fearless_simd::{mask32x8, u32x8};

use super::intervals::{KERNEL_RADIUS, Resolution};
use super::sample::{BinnedSample, Summary};
use crate::Result;
use crate::error_budget::{self, FAR_BINS, FAR_ROWS, SMALL_TERMS, X_INTERPOLATION};
use crate::index::Neighbourhood;
use crate::kernel::product::{LocalKernel, ProductKernel};
use crate::numeric::legendre::{Lobatto, along_axis, along_lanes};
use crate::numeric::simd::*;
use crate::weights::{Accuracy, Weighting, Weights};

/// Terms are added this many at a time.
const UNROLLED: usize = 4;
/// Tuned. A term is skipped if its size is under this share of the budget for all such terms.
const MAX_SKIPPED_TERM: f64 = 0.05;
/// Skipped terms count at this many standard deviations of their sum.
const SKIPPED_DEVIATIONS: f64 = 2.0;
/// In bounding a peak, a node's log kernel counts as at most this much over the starting node's.
const MAX_LOG_RATIO: f64 = 4.0;
/// Tuned. A tilt that multiplies a weight by more than this is near its pole.
const MAX_SMOOTH_FACTOR: f64 = 2.0;

/// Buffers that one thread reuses from point to point.
#[derive(Default)]
pub struct Expansion {
    /// The estimated error of the interpolation, as a share of the total weight.
    pub error: f64,
    /// The same for the terms that were skipped.
    pub skipped: f64,
    pub(super) near_bins: Vec<NearBin>,
    /// The terms that are kept, by their numbers in their bins, and their coefficients.
    terms: Vec<u32>,
    coefficients: Vec<f64>,
    /// The weight function at one bin's nodes.
    values: Vec<Lanes>,
}

pub(super) struct NearBin {
    pub number: usize,
    pub error: f64,
    /// Its part of `terms`, padded with zeros to a multiple of [`UNROLLED`].
    kept: Range<usize>,
}

impl Expansion {
    /// Computes `weights` on the sample's nodes and unbinned rows, and expands them.
    ///
    /// Returns the share of their error budget that the bins need here. Over 1, they must not be used.
    pub fn compute(
        &mut self,
        sample: &BinnedSample,
        weights: &mut Weights,
        resolution: Resolution,
        LocalKernel { kernel, x }: &LocalKernel,
        accuracy: Accuracy,
    ) -> Result<f64> {
        let weighting = Weighting { kernel, ..resolution.weighting };
        let tolerance = resolution.tolerance;
        let peak = peak_in_nodes(sample, kernel, x);
        let negligible = accuracy.negligible * (FAR_BINS / FAR_ROWS) * peak;
        weights.compute(&sample.tree, weighting, x, Accuracy { negligible, ..accuracy }, &[])?;
        // Where less weight may be dropped than for a plain value, less may be skipped too.
        let caution = accuracy.negligible / error_budget::negligible_for_values(tolerance);
        let smallest = caution * SMALL_TERMS * tolerance * MAX_SKIPPED_TERM;
        vectorised!(|simd| self.expand(simd, sample, weights, smallest));
        self.error *= extrapolation(sample, weights);
        let needed = (self.error + self.skipped) / ((X_INTERPOLATION + SMALL_TERMS) * tolerance);
        let is_sound = weights.has_converged() && weights.near.total > 0.0 && !needed.is_nan();
        Ok(if is_sound { needed } else { f64::INFINITY })
    }

    /// Adds the weighted moments of the binned rows to `moments`, in the bins of y that are `wanted`.
    pub fn add_moments(&self, sample: &BinnedSample, wanted: Range<usize>, moments: &mut [Lanes]) {
        let all = sample.moments.as_flattened();
        vectorised!(|simd| {
            for NearBin { number, kept, .. } in &self.near_bins {
                let Summary { y_bins, start, .. } = &sample.summaries[*number];
                let first = y_bins.start.max(wanted.start);
                let Some(sums) = moments.get_mut(first..y_bins.end.min(wanted.end)) else {
                    continue;
                };
                let terms = self.terms[kept.clone()].as_chunks::<UNROLLED>().0;
                let coefficients = self.coefficients[kept.clone()].as_chunks::<UNROLLED>().0;
                for (terms, coefficients) in terms.iter().zip(coefficients) {
                    let mut rows = [&all[..0]; UNROLLED];
                    for (row, &term) in rows.iter_mut().zip(terms) {
                        *row = &all[start + term as usize * y_bins.len() + first - y_bins.start..]
                            [..sums.len()];
                    }
                    for (index, sum) in sums.iter_mut().enumerate() {
                        let mut total = sum.load(simd);
                        for (row, &coefficient) in rows.iter().zip(coefficients) {
                            total = row[index].load(simd).mul_add(coefficient, total);
                        }
                        *sum = total.into();
                    }
                }
            }
        });
    }

    /// Keeps the terms whose size is at least `smallest`, as a share of the total weight.
    #[inline(always)]
    fn expand<S: Simd>(
        &mut self,
        simd: S,
        sample: &BinnedSample,
        weights: &Weights,
        smallest: f64,
    ) {
        let near = &weights.near;
        let nodes = &near.vectors[..near.count_before(sample.first_unbinned())];
        let concentration = mean_concentration(simd, sample, near);
        let bin_of = |vector: &u32| sample.bin_of_vector[*vector as usize] as usize;
        let to_coefficients = &Lobatto::on(LANES).to_coefficients;
        let view = sample.tree.view();
        let mut kernels = near.kernel.iter();
        let mut skipped_squares = splat(simd, 0.0);
        let mut count = 0;
        self.near_bins.clear();
        for vectors in nodes.chunk_by(|a, b| bin_of(a) == bin_of(b)) {
            let number = bin_of(&vectors[0]);
            let summary = &sample.summaries[number];
            // A bin whose responses are heaped matters more to the density than its weight says.
            let importance = (summary.concentration / concentration).max(1.0) / near.total;
            self.values.clear();
            self.values.resize(summary.sizes.len(), Lanes::ZERO);
            let mut largest = splat(simd, 0.0);
            let mut largest_factor = splat(simd, MAX_SMOOTH_FACTOR);
            for (&vector, kernel) in vectors.iter().zip(&mut kernels) {
                let (vector, kernel) = (vector as usize, kernel.load(simd));
                let factors = weights.factor(view.rows(vector), kernel);
                // A node that was dropped has no kernel, whatever its factor.
                let factors = only(kernel.simd_gt(0.0), factors);
                let values = kernel * factors;
                largest_factor = largest_factor.max(factors.abs());
                largest = largest.max(values.abs());
                self.values[vector - summary.first_vector] = values.into();
            }
            // Many light rows are binned, yet can lie at the tilt's pole, which the nodes then miss.
            let steepness = largest_factor.reduce_max() / MAX_SMOOTH_FACTOR;
            let pole_margin = if sample.is_weighted { steepness * steepness } else { 1.0 };
            let whole_size = largest.reduce_max() * importance * summary.sizes[0].0[0];
            if whole_size * pole_margin < smallest {
                skipped_squares += whole_size * whole_size / LANES as f64;
                continue;
            }
            for &(size, stride) in &summary.axes {
                along_axis(
                    simd,
                    &Lobatto::on(size).to_coefficients,
                    &mut self.values,
                    size,
                    stride,
                );
            }
            let room = count + LANES * (self.values.len() + 1);
            if self.terms.len() < room {
                self.terms.resize(2 * room, 0);
                self.coefficients.resize(2 * room, 0.0);
            }
            let first = count;
            let mut squared_error = splat(simd, 0.0);
            let mut numbers = u32x8::from_slice(simd, &[0, 1, 2, 3, 4, 5, 6, 7]);
            for ((values, sizes), errors) in
                self.values.iter().zip(&summary.sizes).zip(&summary.errors)
            {
                let coefficients = along_lanes(simd, to_coefficients, values);
                let magnitudes = coefficients.abs() * importance;
                let errors = magnitudes * errors.load(simd);
                squared_error = errors.mul_add(errors, squared_error);
                let sizes = magnitudes * sizes.load(simd);
                let is_kept = sizes.simd_gt(smallest);
                skipped_squares += only(!is_kept, sizes * sizes);
                let bits = is_kept.to_bitmask();
                coefficients
                    .compress(is_kept)
                    .store_slice(&mut self.coefficients[count..][..LANES]);
                let kept_numbers = numbers.compress(mask32x8::from_bitmask(simd, bits));
                kept_numbers.store_slice(&mut self.terms[count..][..LANES]);
                count += bits.count_ones() as usize;
                numbers += LANES as u32;
            }
            self.terms[count..][..UNROLLED].fill(0);
            self.coefficients[count..][..UNROLLED].fill(0.0);
            count = count.next_multiple_of(UNROLLED);
            self.near_bins.push(NearBin {
                number,
                error: pole_margin * squared_error.reduce_sum().sqrt(),
                kept: first..count,
            });
        }
        self.error = self.near_bins.iter().map(|bin| bin.error * bin.error).sum::<f64>().sqrt();
        self.skipped = SKIPPED_DEVIATIONS * skipped_squares.reduce_sum().sqrt();
    }
}

/// The near bins' concentration, averaged by their weights.
#[inline(always)]
fn mean_concentration<S: Simd>(simd: S, sample: &BinnedSample, near: &Neighbourhood) -> f64 {
    let mut sum = splat(simd, 0.0);
    let mut total = splat(simd, 0.0);
    for (&vector, weights) in near.vectors.iter().zip(&near.weights) {
        let Some(&bin) = sample.bin_of_vector.get(vector as usize) else { break };
        let weights = weights.load(simd).abs();
        sum = weights.mul_add(sample.summaries[bin as usize].concentration, sum);
        total += weights;
    }
    sum.reduce_sum() / total.reduce_sum()
}

/// A lower bound on the density's peak at `x`, in units of what one node alone would give it.
///
/// That node is the one against which [`Neighbourhood::gather`] measures negligible weight, so this
/// many times more can be dropped. The bound counts only the rows of that node's bin.
fn peak_in_nodes(sample: &BinnedSample, kernel: &ProductKernel, x: &[f64]) -> f64 {
    let (view, kernel) = (sample.tree.view(), kernel.centred(x));
    vectorised!(|simd| {
        let best = sample.tree.promising(simd, &kernel);
        let Some(&bin) = sample.bin_of_vector.get(best) else { return 1.0 };
        let Summary { first_vector, sizes, concentration, .. } = &sample.summaries[bin as usize];
        let log_peak = kernel.log_kernel(simd, view.rows(best)).reduce_max();
        let mut heaviest = 0.0;
        let mut total = splat(simd, 0.0);
        for vector in *first_vector..first_vector + sizes.len() {
            let logs = kernel.log_kernel(simd, view.rows(vector)) - log_peak;
            let weights = exp(logs.min(MAX_LOG_RATIO)) * view.sample_weights(vector).load(simd);
            total += weights;
            if vector == best {
                heaviest = weights.reduce_max();
            }
        }
        let ratio = total.reduce_sum() / heaviest;
        concentration * if ratio.is_finite() { ratio.max(1.0) } else { 1.0 }
    })
}

/// The factor on the error from a point so far out in a flat column that its kernel is steep there.
fn extrapolation(sample: &BinnedSample, weights: &Weights) -> f64 {
    let distances = sample.flat_columns.iter().map(|&column| {
        let x = weights.x()[column];
        let (low, high) = sample.tree.ranges[column];
        (x - x.clamp(low, high)).abs() * weights.kernel().inverse_bandwidths[column]
    });
    (distances.fold(KERNEL_RADIUS, f64::max) / KERNEL_RADIUS).powi(2)
}
