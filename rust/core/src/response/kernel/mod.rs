//! The interface "kernel on y": K(y | Yᵢ), which a row with responses Yᵢ puts at y.
//!
//! Every estimate of a density or a cdf is Σ wᵢ K(y | Yᵢ) / Σ wᵢ for some weights at x
//! (Rosenblatt, 1969), so a new kind of response needs one more implementation of
//! [`ResponseKernel`], and no new sum.

mod cumulative;
mod folded;
mod gaussian;
mod product;
mod table;

pub use cumulative::{Cdf, ProductCdf};
pub use folded::{Folded, FoldedColumn};
pub use gaussian::Gaussian;
pub use product::ProductDensity;
pub use table::TableKernel;

use crate::index::{Neighbourhood, Tree};
use crate::kernel::product::ProductKernel;
use crate::numeric::simd::*;

/// The rows near a point, with their weights.
#[derive(Clone, Copy)]
pub struct WeightedRows<'a> {
    pub tree: &'a Tree,
    pub near: &'a Neighbourhood,
    /// The tree's column of the first response. The predictors come before it.
    pub first_response: usize,
}

impl<'a> WeightedRows<'a> {
    /// The responses and the weights of the rows, eight at a time.
    #[inline(always)]
    pub fn responses(self) -> impl Iterator<Item = (&'a [Lanes], &'a Lanes)> + Clone {
        let view = self.tree.view();
        let responses = move |&vector: &u32| &view.rows(vector as usize)[self.first_response..];
        self.near.vectors.iter().map(responses).zip(&self.near.weights)
    }

    /// The same for one response.
    #[inline(always)]
    pub fn column(self, response: usize) -> impl Iterator<Item = (&'a Lanes, &'a Lanes)> + Clone {
        let view = self.tree.view();
        let column = self.first_response + response;
        let values = move |&vector: &u32| &view.rows(vector as usize)[column];
        self.near.vectors.iter().map(values).zip(&self.near.weights)
    }
}

/// The number `sum` × exp(`log_scale`), which may be too small for a double.
#[derive(Clone, Copy)]
pub struct ScaledSum {
    pub sum: f64,
    pub log_scale: f64,
}

pub trait ResponseKernel: Send + Sync {
    /// How many parameters it has derivatives for.
    fn parameters(&self) -> usize;

    /// The logarithm of the kernel's largest value, roughly.
    fn log_peak(&self) -> f64;

    /// The kernel over its peak, if that is a product kernel.
    fn as_product(&self) -> Option<&ProductKernel> {
        None
    }

    /// Σ wᵢ K(y | Yᵢ).
    ///
    /// Sets `terms` to each row's term, and `gradient`, unless it is empty, to the sum's derivative
    /// by each parameter. Both are on the scale of the result's `sum`.
    fn sum(
        &self,
        rows: WeightedRows,
        y: &[f64],
        terms: &mut [Lanes],
        gradient: &mut [f64],
    ) -> ScaledSum;
}
