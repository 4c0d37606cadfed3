//! The response's side of the estimator: f(y | x) = Σ wᵢ K((y - Yᵢ)/h)/h, given the weights at x.
//!
//! [`kernel`] is the interface to any kernel on y, for one value at a time. [`KernelMixture`] serves a
//! continuous response where many values, quantiles or moments are wanted at one x: it pools the
//! rows into bins of y, after which a value costs the same for any number of rows.

mod bounds;
mod grid;
pub mod kernel;
mod mixture;
mod plain;
mod points;
#[cfg(test)]
mod tests;
mod y_bins;

pub use bounds::{Bounds, Image};
pub use mixture::KernelMixture;
pub use plain::plain_densities;
pub use y_bins::YBins;

use crate::error_budget::{self, MIN_BINNED_TOLERANCE};
use crate::kernel::{Kernel, Quantity};
use crate::numeric::simd::*;

/// What the mixtures at all x share.
pub struct Response {
    pub kernel: Kernel,
    pub bandwidth: f64,
    pub bounds: Bounds,
    pub y_bins: YBins,
    pub tolerance: f64,
    /// In data units. Beyond it a kernel counts as zero.
    pub cutoff: f64,
}

impl Response {
    /// `pilot` holds responses that are typical of all. It decides where bins are worthwhile.
    pub fn new(
        kernel: Kernel,
        bandwidth: f64,
        (lower, upper): (f64, f64),
        tolerance: f64,
        pilot: &[f64],
    ) -> Self {
        let cutoff = bandwidth * kernel.radius(error_budget::y_cutoff(tolerance));
        // The error goes as a bin's width to the power of its nodes, so a fine tolerance takes 16.
        let (vectors, width) = if tolerance < MIN_BINNED_TOLERANCE {
            (2, error_budget::FINE_Y_BIN_WIDTH)
        } else {
            (1, error_budget::y_bin_width(tolerance))
        };
        // A compact kernel has kinks, which no polynomial follows.
        let pilot = if kernel.is_gaussian() { pilot } else { &[] };
        Self {
            y_bins: YBins::plan(pilot, width * bandwidth, vectors),
            bounds: Bounds::new(lower, upper, cutoff),
            kernel,
            bandwidth,
            tolerance,
            cutoff,
        }
    }

    /// The largest value that `quantity` takes for one kernel.
    pub fn largest(&self, quantity: Quantity) -> f64 {
        match quantity {
            Quantity::Pdf => self.kernel.peak() / self.bandwidth,
            Quantity::Cdf | Quantity::Sf => 1.0,
        }
    }

    /// Σ weight × the unbounded kernel's `quantity` at y, over vectors of positions and their weights.
    pub fn sum<'r>(
        &self,
        quantity: Quantity,
        y: f64,
        points: impl Iterator<Item = (&'r Lanes, &'r Lanes)>,
    ) -> f64 {
        let inverse = self.bandwidth.recip();
        vectorised!(|simd| {
            let mut sum = splat(simd, 0.0);
            if quantity == Quantity::Pdf {
                for (position, weight) in points {
                    let u = (y - position.load(simd)) * inverse;
                    sum = self.kernel.pdf(u).mul_add(weight.load(simd), sum);
                }
                return sum.reduce_sum() * inverse;
            }
            let scale = if quantity == Quantity::Cdf { inverse } else { -inverse };
            for (position, weight) in points {
                let u = (y - position.load(simd)) * scale;
                sum = self.kernel.cdf(u).mul_add(weight.load(simd), sum);
            }
            sum.reduce_sum()
        })
    }

    /// The logarithm of one kernel's `quantity`, at `distance` above its centre.
    #[inline(always)]
    pub fn log_value<S: Simd>(&self, quantity: Quantity, distance: Vector<S>) -> Vector<S> {
        self.kernel.log_value(quantity, distance * self.bandwidth.recip())
    }
}
