//! A cheap lower bound on the peak of the density at x.
//!
//! The higher the peak, the more weight can be dropped within the tolerance. The sum over any rows
//! at any y is a lower bound, so this takes a few rows near x, at a median of their responses.

use crate::index::Tree;
use crate::kernel::product::ProductKernel;
use crate::numeric::simd::*;
use crate::response::Response;

/// The bound sums over at least this many vectors.
const MIN_VECTORS: usize = 16;
/// In a large tree it sums one vector in this many, which costs little beside the sum it shortens.
const VECTORS_PER_SUMMED: usize = 1024;

/// A lower bound on the density's peak at `x`, in units of what one near row alone would give it.
pub fn peak_in_rows(tree: &Tree, kernel: &ProductKernel, response: &Response, x: &[f64]) -> f64 {
    let (view, kernel) = (tree.view(), kernel.centred(x));
    vectorised!(|simd| {
        let best = tree.promising(simd, &kernel);
        let mut responses = view.rows(best)[x.len()].0;
        responses.sort_unstable_by(f64::total_cmp);
        let median = responses[LANES / 2];
        let log_peak = kernel.log_kernel(simd, view.rows(best)).reduce_max();
        let mut heaviest = 0.0;
        let mut density = splat(simd, 0.0);
        let count = MIN_VECTORS.max((tree.vectors() / VECTORS_PER_SUMMED).next_power_of_two());
        let first = best - best % count;
        for vector in first..tree.vectors().min(first + count) {
            let rows = view.rows(vector);
            let logs = view.without_padding(vector, kernel.log_kernel(simd, rows) - log_peak);
            let weights = exp(logs.min(0.0)) * view.sample_weights(vector).load(simd);
            let u = (rows[x.len()].load(simd) - median) / response.bandwidth;
            density = exp(response.kernel.log_shape(u)).mul_add(weights, density);
            if vector == best {
                heaviest = weights.reduce_max();
            }
        }
        (density.reduce_sum() / heaviest).max(1.0)
    })
}
