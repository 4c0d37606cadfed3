//! Any kernel on a discrete response, given as a table: P(level k | x) = Σ wᵢ K(k | Yᵢ) / Σ wᵢ.
//!
//! The table is made by the caller, so a new discrete kernel needs no code here.

use super::{ResponseKernel, ScaledSum, WeightedRows};
use crate::numeric::simd::*;

/// The response holds the numbers of its levels, from 0. There is one parameter.
pub struct TableKernel {
    pub levels: usize,
    /// K(k | j), at k × `levels` + j.
    pub pmf: Vec<f64>,
    /// Its derivative by the parameter, in the same order.
    pub slope: Vec<f64>,
}

impl ResponseKernel for TableKernel {
    fn parameters(&self) -> usize {
        1
    }

    fn log_peak(&self) -> f64 {
        0.0
    }

    fn sum(
        &self,
        rows: WeightedRows,
        y: &[f64],
        terms: &mut [Lanes],
        gradient: &mut [f64],
    ) -> ScaledSum {
        let start = y[0] as usize * self.levels;
        let pmf = &self.pmf[start..][..self.levels];
        let slope = &self.slope[start..][..self.levels];
        let (sum, sum_slope) = vectorised!(|simd| {
            let [mut sum, mut sum_slope] = [splat(simd, 0.0); 2];
            for ((responses, weights), terms) in rows.column(0).zip(terms) {
                let levels = responses.0.map(|level| level as usize);
                let weights = weights.load(simd);
                let term = Lanes(levels.map(|level| pmf[level])).load(simd) * weights;
                *terms = term.into();
                sum += term;
                sum_slope += Lanes(levels.map(|level| slope[level])).load(simd) * weights;
            }
            (sum.reduce_sum(), sum_slope.reduce_sum())
        });
        gradient.fill(sum_slope);
        ScaledSum { sum, log_scale: 0.0 }
    }
}
