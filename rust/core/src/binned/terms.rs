//! The weight function at one x, as a sum of Legendre's polynomials in each near bin.
//!
//! With coefficients cⱼ and a bin's moments Mⱼ(y), its rows add Σ cⱼ Mⱼ(y) to the mixture on y.
//! Terms too small to matter are skipped. The error of the rest is estimated from the highest
//! coefficients, which are large where the weight function is steep or near a pole, times the
//! highest moments, which are large where the rows are few, heaped or end at an edge. Errors
//! have either sign, so they are added as squares. This is an estimate, and not a bound.

use std::ops::Range;

use fearless_simd::{mask32x8, u32x8};

use super::opened::Sources;
use super::sample::{BinnedSample, Summary};
use crate::index::Neighbourhood;
use crate::numeric::legendre::{Lobatto, along_axis, along_lanes};
use crate::numeric::simd::*;
use crate::weights::Weights;

/// Terms are added this many at a time.
const UNROLLED: usize = 4;
/// Skipped terms count at this many standard deviations of their sum.
const SKIPPED_DEVIATIONS: f64 = 2.0;
/// A pole of the tilt between two nodes makes it vary across their bin by over 1/0.21², since no
/// point is further from a node than 0.21 of the bin's half width. The error is taken to reach
/// the tolerance at about this ratio, and to grow as its eighth power, so that probes see it coming.
const MAX_TILT_RATIO: f64 = 16.0;

/// The terms of the near bins at one x.
#[derive(Default)]
pub struct Terms {
    /// The estimated error of the interpolation, as a share of the total weight.
    pub error: f64,
    /// The same for the terms that were skipped.
    pub skipped: f64,
    pub(super) near_bins: Vec<NearBin>,
    /// The terms that are kept, by their numbers in their bins, and their coefficients.
    numbers: Vec<u32>,
    coefficients: Vec<f64>,
    /// The weight function at one bin's nodes.
    values: Vec<Lanes>,
}

pub(super) struct NearBin {
    pub number: usize,
    pub error: f64,
    /// Its part of the kept terms, padded with zeros to a multiple of [`UNROLLED`].
    kept: Range<usize>,
}

impl Terms {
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
                let terms = self.numbers[kept.clone()].as_chunks::<UNROLLED>().0;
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

    /// Expands the `weights` in each near bin, and estimates the error.
    ///
    /// It keeps the terms whose size is at least `smallest`, as a share of the total weight.
    #[inline(always)]
    pub(super) fn expand<S: Simd>(
        &mut self,
        simd: S,
        sources: Sources,
        weights: &Weights,
        smallest: f64,
        tolerance: f64,
    ) {
        let near = &weights.near;
        let nodes = &near.vectors[..near.count_before(sources.first_row())];
        let concentration = mean_concentration(simd, sources, near);
        let to_coefficients = &Lobatto::on(LANES).to_coefficients;
        let view = sources.tree().view();
        let mut kernels = near.kernel.iter();
        let mut skipped_squares = splat(simd, 0.0);
        let mut count = 0;
        self.near_bins.clear();
        for vectors in nodes.chunk_by(|&a, &b| sources.bin_of(a) == sources.bin_of(b)) {
            let number = sources.bin_of(vectors[0]);
            let summary = &sources.sample.summaries[number];
            // A bin whose responses are heaped matters more to the density than its weight says.
            let importance = (summary.concentration / concentration).max(1.0) / near.total;
            self.values.clear();
            self.values.resize(summary.sizes.len(), Lanes::ZERO);
            let mut largest = splat(simd, 0.0);
            let mut least_denominator = splat(simd, f64::MAX);
            let mut greatest_denominator = splat(simd, 0.0);
            for (&vector, kernel) in vectors.iter().zip(&mut kernels) {
                let kernel = kernel.load(simd);
                let (factors, denominators) = weights.factor(view.rows(vector as usize), kernel);
                let values = kernel * factors;
                least_denominator = least_denominator.min(denominators);
                greatest_denominator = greatest_denominator.max(denominators);
                largest = largest.max(values.abs());
                self.values[sources.in_sample(vector) - summary.first_vector] = values.into();
            }
            // The ratio is infinite if a node is beyond the pole, where denominators are negative.
            let ratio = greatest_denominator.reduce_max() / least_denominator.reduce_min().max(0.0);
            // However light a bin is, its row nearest to a pole decides λ, and no node stands for it.
            let at_pole = tolerance * ((ratio - 1.0) / MAX_TILT_RATIO).powi(8);
            let largest = largest.reduce_max();
            let whole_size = largest * importance * summary.sizes[0].0[0];
            if whole_size.max(at_pole) < smallest {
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
            // Each store below writes a whole vector, and so may the padding.
            let room = count + LANES * (self.values.len() + 1);
            if self.numbers.len() < room {
                self.numbers.resize(2 * room, 0);
                self.coefficients.resize(2 * room, 0.0);
            }
            let first = count;
            let mut squared_error = splat(simd, 0.0);
            let mut candidates = u32x8::from_slice(simd, &[0, 1, 2, 3, 4, 5, 6, 7]);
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
                let kept_numbers = candidates.compress(mask32x8::from_bitmask(simd, bits));
                kept_numbers.store_slice(&mut self.numbers[count..][..LANES]);
                count += bits.count_ones() as usize;
                candidates += LANES as u32;
            }
            self.numbers[count..][..UNROLLED].fill(0);
            self.coefficients[count..][..UNROLLED].fill(0.0);
            count = count.next_multiple_of(UNROLLED);
            // An error in the weights also moves the guard's blend, and with it every weight.
            let through_guard = largest * weights.guard_sensitivity();
            self.near_bins.push(NearBin {
                number,
                error: (1.0 + through_guard) * squared_error.reduce_sum().sqrt() + at_pole,
                kept: first..count,
            });
        }
        self.error = self.near_bins.iter().map(|bin| bin.error * bin.error).sum::<f64>().sqrt();
        self.skipped = SKIPPED_DEVIATIONS * skipped_squares.reduce_sum().sqrt();
    }
}

/// The near bins' concentration, averaged by their weights.
#[inline(always)]
fn mean_concentration<S: Simd>(simd: S, sources: Sources, near: &Neighbourhood) -> f64 {
    let mut sum = splat(simd, 0.0);
    let mut total = splat(simd, 0.0);
    let nodes = &near.vectors[..near.count_before(sources.first_row())];
    for (&vector, weights) in nodes.iter().zip(&near.weights) {
        let weights = weights.load(simd).abs();
        sum = weights.mul_add(sources.sample.summaries[sources.bin_of(vector)].concentration, sum);
        total += weights;
    }
    sum.reduce_sum() / total.reduce_sum()
}
