//! The product kernel over the predictors: continuous columns first, then discrete ones.

use crate::kernel::Kernel;
use crate::simd::*;

/// The kernel exp(-penalty - decay |difference|) between different levels, and 1 on a match.
#[derive(Clone, Copy, Debug)]
pub struct Discrete {
    pub penalty: f64,
    pub decay: f64,
}

impl Discrete {
    #[inline(always)]
    fn log_kernel<S: Simd>(self, distance: Vector<S>) -> Vector<S> {
        let differing = distance.mul_add(-self.decay, -self.penalty);
        // A negative penalty moves the peak off the match.
        only(distance.simd_gt(0.0), differing) + self.penalty.min(0.0)
    }
}

/// Scaled to peak at 1.
#[derive(Clone, Debug)]
pub struct ProductKernel {
    pub kernel: Kernel,
    pub inverse_bandwidths: Vec<f64>,
    pub discrete: Vec<Discrete>,
}

impl ProductKernel {
    pub fn new(kernel: Kernel, bandwidths: &[f64], discrete: Vec<Discrete>) -> Self {
        Self {
            kernel,
            inverse_bandwidths: bandwidths.iter().map(|h| h.recip()).collect(),
            discrete,
        }
    }

    /// The kernel whose logarithm is this one's over `variance`, if it is Gaussian.
    pub fn widened(&self, variance: f64) -> Self {
        let mut wide = self.clone();
        wide.inverse_bandwidths.iter_mut().for_each(|inverse| *inverse /= variance.sqrt());
        for column in &mut wide.discrete {
            (column.penalty, column.decay) = (column.penalty / variance, column.decay / variance);
        }
        wide
    }

    pub fn continuous(&self) -> usize {
        self.inverse_bandwidths.len()
    }

    pub fn columns(&self) -> usize {
        self.continuous() + self.discrete.len()
    }

    /// The log kernel between `x` and eight rows.
    #[inline(always)]
    pub fn log_kernel<S: Simd>(&self, simd: S, rows: &[Lanes], x: &[f64]) -> Vector<S> {
        self.log_kernel_in(simd, rows, x, self.continuous())
    }

    /// The same, for a caller that knows the number of continuous columns as a constant.
    #[inline(always)]
    pub fn log_kernel_in<S: Simd>(
        &self,
        simd: S,
        rows: &[Lanes],
        x: &[f64],
        d: usize,
    ) -> Vector<S> {
        let (inverse, continuous, point) = (&self.inverse_bandwidths[..d], &rows[..d], &x[..d]);
        let mut sum = splat(simd, 0.0);
        if self.kernel.is_gaussian() {
            for j in 0..d {
                let z = (continuous[j].load(simd) - point[j]) * inverse[j];
                sum = z.mul_add(z, sum);
            }
            sum *= -0.5;
        } else {
            for j in 0..d {
                sum += self.kernel.log_shape((continuous[j].load(simd) - point[j]) * inverse[j]);
            }
        }
        for (j, column) in self.discrete.iter().enumerate() {
            sum += column.log_kernel((rows[d + j].load(simd) - x[d + j]).abs());
        }
        sum
    }

    /// The most that the log kernel can be, between `x` and the rows in each of eight boxes.
    #[inline(always)]
    pub fn log_bound<S: Simd>(&self, simd: S, boxes: &[[Lanes; 2]], x: &[f64]) -> Vector<S> {
        let mut sum = splat(simd, 0.0);
        for (j, ([low, high], &point)) in boxes.iter().zip(x).enumerate() {
            let gap = (low.load(simd) - point).max(point - high.load(simd)).max(0.0);
            sum += match self.inverse_bandwidths.get(j) {
                Some(&inverse) => self.kernel.log_shape(gap * inverse),
                None => {
                    let Discrete { penalty, decay } = self.discrete[j - self.continuous()];
                    only(gap.simd_gt(0.0), gap.mul_add(-decay, -penalty.max(0.0)))
                }
            };
        }
        sum
    }

    /// Roughly how far the log kernel falls over `distance` in one column.
    pub fn fall(&self, column: usize, distance: f64) -> f64 {
        match self.inverse_bandwidths.get(column) {
            Some(inverse) => 0.5 * (distance * inverse).powi(2),
            None if distance > 0.0 => {
                let Discrete { penalty, decay } = self.discrete[column - self.continuous()];
                penalty + decay * distance
            }
            None => 0.0,
        }
    }
}
