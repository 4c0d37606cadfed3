//! A product of kernels on several responses, Gaussian or discrete (Li and Racine, 2003).
//!
//! It is the predictors' product kernel on other columns, times a constant that makes it a density.

use super::{ResponseKernel, ScaledSum, WeightedRows};
use crate::kernel::product::ProductKernel;
use crate::numeric::simd::*;

/// A sum under this may have lost terms to underflow, and is taken again in logarithms.
const MIN_PLAIN_SUM: f64 = 1e-250;

/// Its parameters are each log bandwidth, then each discrete column's penalty and decay, with
/// `log_peak` held fixed.
pub struct ProductDensity {
    pub kernel: ProductKernel,
    pub log_peak: f64,
}

impl ProductDensity {
    fn plain_sum(&self, rows: WeightedRows, y: &[f64], terms: &mut [Lanes]) -> f64 {
        vectorised!(|simd| unrolled!(self.kernel.continuous(), |d| {
            let kernel = self.kernel.centred(y).with_dimension(d);
            let mut sum = splat(simd, 0.0);
            for ((responses, weights), terms) in rows.responses().zip(&mut *terms) {
                let term = exp(kernel.log_kernel(simd, responses)) * weights.load(simd);
                *terms = term.into();
                sum += term;
            }
            sum.reduce_sum()
        }))
    }

    /// The same, on the scale of the largest term.
    fn rescaled_sum(&self, rows: WeightedRows, y: &[f64], terms: &mut [Lanes]) -> ScaledSum {
        let kernel = self.kernel.centred(y);
        vectorised!(|simd| {
            let mut largest = splat(simd, f64::MIN);
            for ((responses, weights), terms) in rows.responses().zip(&mut *terms) {
                let weights = weights.load(simd);
                let log_term = kernel.log_kernel(simd, responses) + ln(weights);
                let log_term = weights.simd_gt(0.0).select(log_term, splat(simd, -f64::INFINITY));
                *terms = log_term.into();
                largest = largest.max(log_term);
            }
            let log_scale = largest.reduce_max();
            let mut sum = splat(simd, 0.0);
            for terms in terms {
                let term = exp(terms.load(simd) - log_scale);
                *terms = term.into();
                sum += term;
            }
            ScaledSum { sum: sum.reduce_sum(), log_scale }
        })
    }
}

impl ResponseKernel for ProductDensity {
    fn parameters(&self) -> usize {
        self.kernel.columns() + self.kernel.discrete.len()
    }

    fn log_peak(&self) -> f64 {
        self.log_peak
    }

    fn as_product(&self) -> Option<&ProductKernel> {
        Some(&self.kernel)
    }

    fn sum(
        &self,
        rows: WeightedRows,
        y: &[f64],
        terms: &mut [Lanes],
        gradient: &mut [f64],
    ) -> ScaledSum {
        let mut result = ScaledSum { sum: self.plain_sum(rows, y, terms), log_scale: 0.0 };
        if result.sum < MIN_PLAIN_SUM {
            result = self.rescaled_sum(rows, y, terms);
        }
        if !gradient.is_empty() {
            let WeightedRows { tree, near, first_response } = rows;
            let inverses = &self.kernel.inverse_bandwidths;
            near.differentiate_from(tree, first_response, y, inverses, terms, gradient);
        }
        result.log_scale += self.log_peak;
        result
    }
}
