//! The weights of the rows at x: the one interface that every estimator and criterion uses.
//!
//! With sample weights sᵢ, kernels kᵢ and offsets zᵢ = (Xᵢ - x)/h, a row's weight is sᵢ kᵢ times
//!
//! | [`Method`]      | factor                                  |
//! |-----------------|-----------------------------------------|
//! | Nadaraya-Watson | 1                                       |
//! | local linear    | a + l·zᵢ, such that Σ wᵢ zᵢ = 0         |
//! | reweighted      | 1/(1 + λ·zᵢ kᵢ), such that Σ wᵢ zᵢ = 0  |
//!
//! (De Gooijer and Zerom, 2003). Every factor is scaled to keep Nadaraya-Watson's total. A column
//! in which x is NaN has no kernel, no tilt and no slope.

mod factor;
pub mod plane;
#[cfg(test)]
mod tests;
mod tilt;
mod widening;

pub use factor::{MAX_TILT, Method};
pub use widening::Widening;

use crate::Result;
use crate::index::{LeftOut, Neighbourhood, Tree};
use crate::kernel::product::ProductKernel;
use crate::numeric::simd::*;
use factor::Reweighting;
use widening::Widener;

/// Tuned. Far rows can decide a slope if the near ones spread over less than this many bandwidths.
const MIN_SPREAD: f64 = 0.1;
/// In a short column, the limit is this share of its range instead.
const MIN_SPREAD_OF_RANGE: f64 = 1.0 / 60.0;
/// Where far rows can decide a slope, the negligible weight is multiplied by this.
const NARROW_SPREAD_CAUTION: f64 = 1e-8;
/// Dropped rows with a smaller share of the weight cannot decide a slope.
const MIN_DECISIVE_WEIGHT: f64 = 1e-22;

/// The rule that gives each row its weight.
#[derive(Clone, Copy)]
pub struct Weighting<'a> {
    pub kernel: &'a ProductKernel,
    pub method: Method,
    /// The method applies to this many continuous columns, at the front.
    pub tilted: usize,
    pub widening: Option<Widening>,
}

#[derive(Clone, Copy)]
pub struct Accuracy {
    /// The weight that may be dropped, as a share of the heaviest row's.
    pub negligible: f64,
    /// The relative error that a row's tilt may have.
    pub precision: f64,
}

/// The weights at one x, in buffers that one thread reuses from point to point.
#[derive(Default)]
pub struct Weights {
    /// The near rows and their weights.
    pub near: Neighbourhood,
    /// The kernel as it is used here: widened, and flat where x is missing.
    kernel: ProductKernel,
    /// With 0 where it is missing.
    x: Vec<f64>,
    reweighting: Reweighting,
    widener: Widener,
}

impl Weights {
    /// Weighs the rows of `tree` that are not left out. If all are, the total is zero.
    pub fn compute(
        &mut self,
        tree: &Tree,
        weighting: Weighting,
        x: &[f64],
        accuracy: Accuracy,
        left_out: LeftOut,
    ) -> Result<()> {
        let Accuracy { negligible, precision } = accuracy;
        let Weighting { method, tilted, .. } = weighting;
        self.gather(tree, weighting, x, negligible, left_out);
        self.reweighting.apply(method, tilted, &mut self.near, tree, precision)?;
        if self.far_rows_may_decide_a_slope(tree) {
            self.near.gather(
                tree,
                &self.kernel,
                &self.x,
                NARROW_SPREAD_CAUTION * negligible,
                left_out,
            );
            self.reweighting.apply(method, tilted, &mut self.near, tree, precision)?;
        }
        Ok(())
    }

    /// The factor by which `widening` multiplies each squared bandwidth at `x`.
    ///
    /// It visits only the nearest rows. The weights are then undefined.
    pub fn widening_at(
        &mut self,
        tree: &Tree,
        kernel: &ProductKernel,
        widening: Widening,
        x: &[f64],
    ) -> f64 {
        self.move_to(kernel, x);
        let negligible = 0.1 * tree.total_weight * (-widening.exponent).exp();
        let query = widening::Query { tree, kernel: &self.kernel, x: &self.x, left_out: &[] };
        self.widener.find(query, widening, negligible, &mut self.near);
        self.widener.variance
    }

    pub fn kernel(&self) -> &ProductKernel {
        &self.kernel
    }

    pub fn x(&self) -> &[f64] {
        &self.x
    }

    /// The method's factor for any eight rows, given their kernel on the neighbourhood's scale.
    ///
    /// With it comes the tilt's denominator 1 + λ·z k, which is 1 for the other methods.
    #[inline(always)]
    pub fn factor<S: Simd>(&self, rows: &[Lanes], kernel: Vector<S>) -> (Vector<S>, Vector<S>) {
        self.reweighting.factor(&self.near.centre, rows, kernel)
    }

    /// λ in one continuous column, for a kernel that peaks at 1. It is zero where there is no tilt.
    pub fn tilt(&self, column: usize) -> f64 {
        self.reweighting.lambda(column) * (-self.near.log_peak).exp().min(f64::MAX)
    }

    /// Whether the weights are anything but the method's own formula.
    pub fn is_guarded(&self) -> bool {
        self.reweighting.guarded
    }

    /// How much an error in the weight of a row whose kernel times factor is 1 moves the guard's
    /// blend, per share of the total weight. It fades where the guard is far from binding.
    pub fn guard_sensitivity(&self) -> f64 {
        self.reweighting.guard_sensitivity
    }

    /// Whether Newton's method reached the tilt. Only signed sample weights are known to stop it.
    pub fn has_converged(&self) -> bool {
        !self.reweighting.failed
    }

    /// Turns a statistic's derivatives by each near row's log weight, which are `influence`, into
    /// those by each log bandwidth, by each discrete column's penalty and decay, and last by the
    /// log of the widening's exponent. It holds for Nadaraya-Watson's weights and Gaussian kernels.
    pub fn differentiate(&self, tree: &Tree, influence: &[Lanes], gradient: &mut [f64]) {
        let (by_exponent, by_kernel) = gradient.split_last_mut().expect("the exponent");
        self.near.differentiate(tree, &self.x, influence, by_kernel);
        *by_exponent = self.widener.undo(tree, &self.kernel, &self.x, by_kernel);
    }

    fn move_to(&mut self, kernel: &ProductKernel, x: &[f64]) {
        self.kernel.copy_from(kernel);
        x.clone_into(&mut self.x);
        self.kernel.drop_missing(&mut self.x);
        self.widener.reset();
    }

    /// Sets Nadaraya-Watson's weights.
    fn gather(
        &mut self,
        tree: &Tree,
        weighting: Weighting,
        x: &[f64],
        negligible: f64,
        left_out: LeftOut,
    ) {
        self.move_to(weighting.kernel, x);
        if let Some(widening) = weighting.widening {
            let query = widening::Query { tree, kernel: &self.kernel, x: &self.x, left_out };
            let is_dense = self.widener.find(query, widening, negligible, &mut self.near);
            if is_dense {
                return;
            }
            self.kernel.widen(self.widener.variance);
        }
        self.near.gather(tree, &self.kernel, &self.x, negligible, left_out);
    }

    fn far_rows_may_decide_a_slope(&self, tree: &Tree) -> bool {
        let mut columns = (self.reweighting.spreads.iter())
            .zip(&tree.ranges)
            .zip(&self.kernel.inverse_bandwidths);
        self.near.dropped >= MIN_DECISIVE_WEIGHT
            && columns.any(|((&spread, (low, high)), inverse)| {
                spread < MIN_SPREAD.min(MIN_SPREAD_OF_RANGE * (high - low) * inverse)
            })
    }
}
