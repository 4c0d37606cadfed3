//! A product of kernels that are reflected at bounds or wrapped round circles.
//!
//! In each column the kernel is Σ K((y' - Y)/h)/h over the images y' of y (Schuster, 1985; Mardia
//! and Jupp, 2000). Summing each column first costs the sum of their numbers of images, where
//! moving the point to each image in turn would cost their product.

use super::{ResponseKernel, ScaledSum, WeightedRows};
use crate::kernel::Kernel;
use crate::numeric::simd::*;

pub struct FoldedColumn {
    pub bandwidth: f64,
    /// The sign and the offset of each image, sign × y + offset.
    pub images: Vec<(f64, f64)>,
    /// Where its cdf starts, which may be -∞.
    pub lower: f64,
}

/// Its parameters are the log bandwidths. Only a Gaussian density has their derivatives.
pub struct Folded {
    pub kernel: Kernel,
    pub columns: Vec<FoldedColumn>,
    /// Whether it is the probability that every column is at most its y, and not the density.
    pub cumulative: bool,
}

impl Folded {
    /// One column's factor for eight rows, without the 1/h of a density, and its slope by ln h.
    #[inline(always)]
    fn factor<S: Simd>(&self, column: &FoldedColumn, y: f64, rows: Vector<S>) -> [Vector<S>; 2] {
        let inverse = column.bandwidth.recip();
        let [mut sum, mut slope] = [splat(rows.simd, 0.0); 2];
        for &(sign, offset) in &column.images {
            let u = (sign * y + offset - rows) * inverse;
            if self.cumulative {
                let start = (sign * column.lower + offset - rows) * inverse;
                sum += (self.kernel.cdf(u) - self.kernel.cdf(start)) * sign;
            } else {
                let term = self.kernel.pdf(u);
                sum += term;
                slope += term * u.mul_add(u, -1.0);
            }
        }
        [sum.max(0.0), slope]
    }

    fn log_scale(&self) -> f64 {
        let logs = self.columns.iter().map(|column| -column.bandwidth.ln());
        if self.cumulative { 0.0 } else { logs.sum() }
    }
}

impl ResponseKernel for Folded {
    fn parameters(&self) -> usize {
        self.columns.len()
    }

    fn log_peak(&self) -> f64 {
        self.log_scale()
    }

    fn sum(
        &self,
        rows: WeightedRows,
        y: &[f64],
        terms: &mut [Lanes],
        gradient: &mut [f64],
    ) -> ScaledSum {
        let sum = vectorised!(|simd| {
            let mut sum = splat(simd, 0.0);
            let mut log_slopes = vec![sum; self.columns.len()];
            let mut slopes = vec![sum; gradient.len()];
            for ((responses, weights), terms) in rows.responses().zip(terms) {
                let mut term = weights.load(simd);
                for (j, column) in self.columns.iter().enumerate() {
                    let [factor, slope] = self.factor(column, y[j], responses[j].load(simd));
                    term *= factor;
                    log_slopes[j] = slope / factor.max(f64::MIN_POSITIVE);
                }
                for (slope, &log_slope) in slopes.iter_mut().zip(&log_slopes) {
                    *slope = term.mul_add(log_slope, *slope);
                }
                *terms = term.into();
                sum += term;
            }
            for (total, slope) in gradient.iter_mut().zip(slopes) {
                *total = slope.reduce_sum();
            }
            sum.reduce_sum()
        });
        ScaledSum { sum, log_scale: self.log_scale() }
    }
}
