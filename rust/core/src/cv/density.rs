//! Log densities: ln(Σ wᵢ K(y | Yᵢ) / Σ wᵢ) given x, and ln Σ wᵢ for a plain density.
//!
//! Their mean over left-out rows is the criterion of likelihood cross-validation (Duin, 1976).

use super::one_pass::OnePass;
use super::statistic::{Output, Point, Statistic};
use crate::index::Neighbourhood;
use crate::numeric::simd::*;
use crate::response::kernel::{ResponseKernel, ScaledSum, WeightedRows};

/// A refined negligible weight is a power of this, so that points at one x can share their weights.
const REFINEMENT_STEP: f64 = 1e2;

/// The log of the kernel's weighted mean. Its parameters are the kernel's.
pub struct LogDensity<'a> {
    pub kernel: &'a dyn ResponseKernel,
    /// A density that is added to each point's, so that no outlier can set the bandwidth.
    pub floors: Option<&'a [f64]>,
    /// The relative error that is allowed however small the density is. Without it, the error is
    /// relative to the kernel's peak.
    pub precision: Option<f64>,
}

impl Statistic for LogDensity<'_> {
    type Scratch = ();

    fn parameters(&self) -> usize {
        self.kernel.parameters()
    }

    fn without_rows(&self, point: Point) -> f64 {
        self.floors.map_or(0.0, |floors| floors[point.number]).ln()
    }

    /// In a tail of y, a row that is far in x can outweigh all the near ones.
    fn refinement(&self, value: f64, near: &Neighbourhood) -> Option<f64> {
        let allowed = self.precision? * (value - self.kernel.log_peak()).exp();
        (near.dropped > allowed).then(|| REFINEMENT_STEP.powf(allowed.log(REFINEMENT_STEP).floor()))
    }

    fn in_one_pass(&self, pass: OnePass, point: Point) -> Option<f64> {
        let precision = self.precision.filter(|_| self.floors.is_none())?;
        let sums = pass.sums(point, Some(self.kernel.as_product()?));
        let is_precise = sums.dropped < precision * sums.terms;
        is_precise.then(|| self.kernel.log_peak() + (sums.terms / sums.weights).ln())
    }

    fn evaluate(&self, rows: WeightedRows, point: Point, (): &mut (), output: Output) {
        let Output { values, differentiate, influence: terms, gradient } = output;
        let ScaledSum { sum, log_scale } = self.kernel.sum(rows, point.y, terms, gradient);
        let total = rows.near.total;
        // The floor on the scale of `sum`. That overflows only where the floor is all there is.
        let floor = self.floors.map_or(0.0, |f| f[point.number] * total * (-log_scale).exp());
        let floored = sum + floor;
        let is_flat = !floored.is_normal();
        values[0] =
            if is_flat { self.without_rows(point) } else { log_scale + (floored / total).ln() };
        if !differentiate {
            return;
        }
        let per_term = if is_flat { 0.0 } else { floored.recip() };
        let per_weight = sum * per_term / total;
        gradient.iter_mut().for_each(|slope| *slope *= per_term);
        vectorised!(|simd| {
            for (term, weights) in terms.iter_mut().zip(&rows.near.weights) {
                *term = (term.load(simd) * per_term - weights.load(simd) * per_weight).into();
            }
        });
    }
}

/// `log_scale` + ln Σ wᵢ, for a kernel that peaks at 1.
pub struct LogTotal {
    pub log_scale: f64,
}

impl Statistic for LogTotal {
    type Scratch = ();

    fn parameters(&self) -> usize {
        0
    }

    fn without_rows(&self, _: Point) -> f64 {
        f64::NEG_INFINITY
    }

    fn in_one_pass(&self, pass: OnePass, point: Point) -> Option<f64> {
        let negligible = pass.negligible;
        let sums = pass.sums(point, None);
        // Twice, since a lone row sets the cut and then meets it but for rounding.
        (sums.dropped <= 2.0 * negligible * sums.weights)
            .then(|| self.log_scale + sums.weights.ln())
    }

    fn evaluate(&self, rows: WeightedRows, _: Point, (): &mut (), output: Output) {
        let near = rows.near;
        output.values[0] = self.log_scale + near.log_peak + near.total.ln();
        if output.differentiate {
            let per_weight = near.total.recip();
            vectorised!(|simd| {
                for (influence, weights) in output.influence.iter_mut().zip(&near.weights) {
                    *influence = (weights.load(simd) * per_weight).into();
                }
            });
        }
    }
}
