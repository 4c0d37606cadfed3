//! ln Σ wᵢ K(y - Yᵢ) far in a tail of y, where a row far from x can outweigh all the near ones.
//!
//! The sum is over all rows, in logarithms. The tree prunes it by a bound that is joint in x and y,
//! so what is dropped is small beside the value itself, and not just beside the density's peak.

use crate::error_budget::ROUNDING;
use crate::index::{Bound, Tree};
use crate::kernel::product::Centred;
use crate::kernel::{LOG_ZERO, Quantity};
use crate::law::log_sum;
use crate::numeric::simd::*;
use crate::response::Response;
use crate::weights::Weights;

/// The weights at one x, extended from its neighbourhood to every row of `tree`.
#[derive(Clone, Copy)]
pub struct Tail<'a> {
    pub tree: &'a Tree,
    pub weights: &'a Weights,
    pub response: &'a Response,
}

impl Tail<'_> {
    pub fn log_value(self, quantity: Quantity, y: f64) -> f64 {
        let Self { weights, response, .. } = self;
        if let Some(value) = response.bounds.decided(quantity, y) {
            return value.ln();
        }
        let kernel = weights.kernel().centred(weights.x());
        let terms: Vec<_> = (response.bounds.terms(quantity, y))
            .map(|(sign, quantity, y)| (sign, Sum { tail: self, kernel, quantity, y }.logarithm()))
            .collect();
        let largest = terms.iter().map(|&(_, term)| term).fold(f64::MIN, f64::max);
        // Every term is a compact kernel's zero.
        if largest < 0.1 * LOG_ZERO && !response.kernel.is_gaussian() {
            return f64::NEG_INFINITY;
        }
        let unit = if quantity == Quantity::Pdf { response.bandwidth } else { 1.0 };
        log_sum(&terms) - weights.near.total.ln() - unit.ln()
    }
}

/// The sum at one image of y, for kernels that are not reflected.
struct Sum<'a> {
    tail: Tail<'a>,
    kernel: Centred<'a>,
    quantity: Quantity,
    y: f64,
}

impl Bound for Sum<'_> {
    #[inline(always)]
    fn at<S: Simd>(&self, simd: S, boxes: &[[Lanes; 2]]) -> Vector<S> {
        let [low, high] = &boxes[self.kernel.columns()];
        self.kernel.upper_bound(simd, boxes) - self.tail.weights.near.log_peak
            + self.y_bound(low.load(simd), high.load(simd))
    }
}

impl Sum<'_> {
    /// The most that the log kernel on y can be, for responses from `low` to `high`.
    #[inline(always)]
    fn y_bound<S: Simd>(&self, low: Vector<S>, high: Vector<S>) -> Vector<S> {
        let distance = match self.quantity {
            Quantity::Pdf => (self.y - high).max(low - self.y),
            Quantity::Cdf => low - self.y,
            Quantity::Sf => self.y - high,
        };
        // Every kernel's density and tail lie under its shape.
        let response = self.tail.response;
        response.kernel.log_shape(distance.max(0.0) * response.bandwidth.recip())
    }

    /// The logarithms of eight rows' terms.
    #[inline(always)]
    fn terms<S: Simd>(&self, simd: S, vector: usize) -> Vector<S> {
        let Tail { tree, weights, response } = self.tail;
        let rows = tree.rows(vector);
        let log_kernel = self.kernel.log_kernel(simd, rows) - weights.near.log_peak;
        let (factor, _) = weights.factor(rows, exp(log_kernel.min(700.0)));
        let log_weight = log_kernel + ln(factor * tree.sample_weights(vector).load(simd));
        let distance = self.y - rows[self.kernel.columns()].load(simd);
        let terms = log_weight + response.log_value(self.quantity, distance);
        tree.view().without_padding(vector, terms)
    }

    fn logarithm(&self) -> f64 {
        let Tail { tree, weights, response } = self.tail;
        let log_peak = weights.near.log_peak;
        let margin = (response.tolerance.max(0.01 * ROUNDING) / tree.total_weight).ln();
        // Far out, rounding in the logarithms is larger than the margin.
        let cut_under =
            |term: f64| (term + margin - 1e-14 * (term.abs() + log_peak.abs())).max(f64::MIN);
        let (mut found, view) = (Vec::new(), tree.view());
        vectorised!(|simd| {
            let mut cut = cut_under(self.terms(simd, tree.promising(simd, self)).reduce_max());
            tree.search(simd, self, cut, &mut found);
            // Each lane keeps its own largest term, and its sum on that scale.
            let mut largest = splat(simd, f64::MIN);
            let mut sum = splat(simd, 0.0);
            for &vector in &found {
                // A box's nearest x and nearest y are seldom those of one row.
                let rows = view.rows(vector as usize);
                let y = rows[self.kernel.columns()].load(simd);
                let bound = self.kernel.log_kernel(simd, rows) - log_peak + self.y_bound(y, y);
                if !bound.simd_ge(cut).any_true() {
                    continue;
                }
                let terms = self.terms(simd, vector as usize);
                cut = cut.max(cut_under(terms.reduce_max()));
                let smaller = exp(-(terms - largest).abs());
                sum = terms.simd_gt(largest).select(sum.mul_add(smaller, 1.0), sum + smaller);
                largest = largest.max(terms);
            }
            let overall = largest.reduce_max();
            overall + (sum * exp(largest - overall)).reduce_sum().ln()
        })
    }
}
