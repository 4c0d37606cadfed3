//! A cheap floor under the peak of the density, which says how much weight can be passed over.

use crate::index::Tree;
use crate::kernel::product::ProductKernel;
use crate::numeric::simd::*;
use crate::response::Response;

impl Tree {
    /// How many times higher the density's peak at `x` is, at least, than one heavy row makes it.
    pub fn crowd(&self, kernel: &ProductKernel, response: &Response, x: &[f64]) -> f64 {
        let (table, kernel) = (self.table(), kernel.centred(x));
        vectorised!(|simd| {
            let best = self.promising(simd, &kernel);
            let mut sorted = table.rows(best)[x.len()].0;
            sorted.sort_unstable_by(f64::total_cmp);
            let scale = kernel.log_kernel(simd, table.rows(best)).reduce_max();
            let (mut heaviest, mut density) = (0.0, splat(simd, 0.0));
            let first = best & !(2 * LANES - 1);
            for vector in first..self.vectors().min(first + 2 * LANES) {
                let rows = table.rows(vector);
                let logs = table.without_padding(vector, kernel.log_kernel(simd, rows) - scale);
                let weights = exp(logs.min(0.0)) * table.masses(vector).load(simd);
                let u = (rows[x.len()].load(simd) - sorted[LANES / 2]) / response.bandwidth;
                density = exp(response.kernel.log_shape(u)).mul_add(weights, density);
                heaviest = if vector == best { weights.reduce_max() } else { heaviest };
            }
            (density.reduce_sum() / heaviest).max(1.0)
        })
    }
}
