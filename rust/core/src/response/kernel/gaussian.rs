//! The Gaussian kernel on one response: K(y | Y) = Σ φ((y' - (1 - s) Y) / h) / h.
//!
//! The sum is over the mirror images y' of y in the bounds, so the kernel keeps its whole mass
//! within them (Schuster, 1985). The shrinkage s offsets the variance that smoothing adds to
//! residuals (Jones, 1991).

use super::{ResponseKernel, ScaledSum, WeightedRows};
use crate::kernel::{Kernel, NORMAL_PEAK};
use crate::numeric::simd::*;
use crate::response::bounds::Bounds;

/// An image this many bandwidths beyond the bounds adds under 1e-10 of the peak.
const RADIUS: f64 = 7.0;

/// Its parameters are ln h and s.
pub struct Gaussian {
    pub bandwidth: f64,
    pub bounds: Bounds,
    pub shrinkage: f64,
}

impl Gaussian {
    pub fn new(bandwidth: f64, (lower, upper): (f64, f64)) -> Self {
        Self { bandwidth, bounds: Bounds::new(lower, upper, RADIUS * bandwidth), shrinkage: 0.0 }
    }

    /// y itself, and those of its images that are near enough to the bounds to matter.
    fn images(&self, y: f64) -> impl Iterator<Item = f64> {
        let Bounds { lower, upper, images, .. } = &self.bounds;
        let near = lower - RADIUS * self.bandwidth..=upper + RADIUS * self.bandwidth;
        let mirrored = images[1..].iter().map(move |image| image.sign * y + image.offset);
        std::iter::once(y).chain(mirrored.filter(move |y| near.contains(y)))
    }

    /// The unshrunk kernel between y and eight others, and its derivative by ln h.
    #[inline(always)]
    pub fn between<S: Simd>(&self, y: f64, others: Vector<S>) -> [Vector<S>; 2] {
        let inverse = self.bandwidth.recip();
        let mut kernel = splat(others.simd, 0.0);
        let mut slope = splat(others.simd, 0.0);
        for image in self.images(y) {
            let u = (others - image) * inverse;
            let term = Kernel::Gaussian.pdf(u) * inverse;
            kernel += term;
            slope += term * u.mul_add(u, -1.0);
        }
        [kernel, slope]
    }
}

impl ResponseKernel for Gaussian {
    fn parameters(&self) -> usize {
        2
    }

    fn log_peak(&self) -> f64 {
        (NORMAL_PEAK / self.bandwidth).ln()
    }

    fn sum(
        &self,
        rows: WeightedRows,
        y: &[f64],
        terms: &mut [Lanes],
        gradient: &mut [f64],
    ) -> ScaledSum {
        let inverse = self.bandwidth.recip();
        let factor = self.shrinkage - 1.0;
        let [sum, by_square, by_response] = vectorised!(|simd| {
            let [mut sum, mut by_square, mut by_response] = [splat(simd, 0.0); 3];
            for (index, image) in self.images(y[0]).enumerate() {
                for ((responses, weights), terms) in rows.column(0).zip(&mut *terms) {
                    let responses = responses.load(simd);
                    let u = responses.mul_add(factor, image) * inverse;
                    let term = exp(u * u * -0.5) * weights.load(simd);
                    let moment = term * u;
                    sum += term;
                    by_square = moment.mul_add(u, by_square);
                    by_response = moment.mul_add(responses, by_response);
                    *terms = if index == 0 { term } else { term + terms.load(simd) }.into();
                }
            }
            [sum.reduce_sum(), by_square.reduce_sum(), by_response.reduce_sum()]
        });
        if !gradient.is_empty() {
            gradient.copy_from_slice(&[by_square - sum, -inverse * by_response]);
        }
        ScaledSum { sum, log_scale: self.log_peak() }
    }
}
