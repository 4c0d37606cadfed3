//! The response's side of the estimator: kernels on y, mixed by the weights at one x.

mod bounds;
mod grid;
pub mod kernel;
mod mixture;
mod run;
mod slots;

pub use bounds::{Bounds, Image};
pub use mixture::Mixture;
pub use slots::Slots;

use crate::error_budget::{self, MIN_BINNED_TOLERANCE};
use crate::kernel::{Kernel, Quantity};
use crate::numeric::simd::*;

/// What the mixtures at all x share.
pub struct Response {
    pub kernel: Kernel,
    pub bandwidth: f64,
    pub bounds: Bounds,
    pub slots: Slots,
    pub tolerance: f64,
    /// In data units. Beyond it a kernel counts as zero.
    pub reach: f64,
}

impl Response {
    /// `pilot` holds responses that are typical of all. It decides where slots are worthwhile.
    pub fn new(
        kernel: Kernel,
        bandwidth: f64,
        (lower, upper): (f64, f64),
        tolerance: f64,
        pilot: &[f64],
    ) -> Self {
        let reach = bandwidth * kernel.reach(error_budget::y_cutoff(tolerance));
        // Interpolating the Gaussian errs by the slot's width to the power of its nodes.
        let (vectors, width) = if tolerance < MIN_BINNED_TOLERANCE {
            (2, 1.5)
        } else {
            (1, error_budget::y_bin_width(tolerance))
        };
        let smooth = if kernel.is_gaussian() { pilot } else { &[] };
        Self {
            slots: Slots::plan(smooth, width * bandwidth, vectors),
            bounds: Bounds::new(lower, upper, reach),
            kernel,
            bandwidth,
            tolerance,
            reach,
        }
    }

    /// The largest value that `quantity` takes for one kernel.
    pub fn largest(&self, quantity: Quantity) -> f64 {
        match quantity {
            Quantity::Pdf => self.kernel.peak() / self.bandwidth,
            Quantity::Cdf | Quantity::Sf => 1.0,
        }
    }

    /// Σ mass × the unbounded kernel's `quantity` at y, over vectors of positions and their masses.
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
                for (position, mass) in points {
                    let u = (y - position.load(simd)) * inverse;
                    sum = self.kernel.pdf(u).mul_add(mass.load(simd), sum);
                }
                return sum.reduce_sum() * inverse;
            }
            let scale = if quantity == Quantity::Cdf { inverse } else { -inverse };
            for (position, mass) in points {
                let u = (y - position.load(simd)) * scale;
                sum = self.kernel.cdf(u).mul_add(mass.load(simd), sum);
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
