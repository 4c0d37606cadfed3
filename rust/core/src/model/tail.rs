//! Logarithms far in the tails of y, where a row that is faint in x can outweigh all the near ones.

use crate::index::{Bound, Neighbourhood, Tree};
use crate::kernel::product::ProductKernel;
use crate::kernel::{LOG_ZERO, Quantity};
use crate::numeric::simd::*;
use crate::response::Response;
use crate::weights::Reweighting;

/// The weights at one x, extended from its neighbourhood to every row.
#[derive(Clone, Copy)]
pub struct Tail<'a> {
    pub tree: &'a Tree,
    pub kernel: &'a ProductKernel,
    pub response: &'a Response,
    pub x: &'a [f64],
    pub near: &'a Neighbourhood,
    pub reweighting: &'a Reweighting,
}

/// The joint exponent of x and y, for an unbounded kernel.
struct Joint<'a> {
    tail: Tail<'a>,
    quantity: Quantity,
    y: f64,
}

impl Tail<'_> {
    pub fn log_value(self, quantity: Quantity, y: f64) -> f64 {
        let terms: Vec<_> = (self.response.bounds.terms(quantity, y))
            .map(|(sign, quantity, y)| (sign, Joint { tail: self, quantity, y }.log_sum()))
            .collect();
        let largest = terms.iter().map(|term| term.1).fold(f64::MIN, f64::max);
        if largest < 0.1 * LOG_ZERO && !self.response.kernel.is_gaussian() {
            return f64::NEG_INFINITY;
        }
        let sum: f64 = terms.iter().map(|(sign, term)| sign * (term - largest).exp()).sum();
        let unit = if quantity == Quantity::Pdf { self.response.bandwidth } else { 1.0 };
        largest + sum.max(0.0).ln() - self.near.total.ln() - unit.ln()
    }
}

impl Bound for Joint<'_> {
    #[inline(always)]
    fn at<S: Simd>(&self, simd: S, boxes: &[[Lanes; 2]]) -> Vector<S> {
        let Tail { kernel, x, near, .. } = self.tail;
        let [low, high] = &boxes[x.len()];
        kernel.centred(x).at(simd, boxes) - near.log_peak
            + self.y_bound(low.load(simd), high.load(simd))
    }
}

impl Joint<'_> {
    /// The most that the exponent of y can be, for responses from `low` to `high`.
    #[inline(always)]
    fn y_bound<S: Simd>(&self, low: Vector<S>, high: Vector<S>) -> Vector<S> {
        let gap = match self.quantity {
            Quantity::Pdf => (self.y - high).max(low - self.y),
            Quantity::Cdf => low - self.y,
            Quantity::Sf => self.y - high,
        };
        // Every kernel's density and tail lie under its shape.
        let response = self.tail.response;
        response.kernel.log_shape(gap.max(0.0) * response.bandwidth.recip())
    }

    #[inline(always)]
    fn terms<S: Simd>(&self, simd: S, vector: usize) -> Vector<S> {
        let Tail { tree, kernel, response, x, near, reweighting } = self.tail;
        let rows = tree.rows(vector);
        let log_kernel = kernel.centred(x).log_kernel(simd, rows) - near.log_peak;
        let factor = reweighting.factor(&near.centre, rows, exp(log_kernel.min(700.0)));
        let log_weight = log_kernel + ln(factor * tree.masses(vector).load(simd));
        let distance = self.y - rows[x.len()].load(simd);
        tree.table()
            .without_padding(vector, log_weight + response.log_value(self.quantity, distance))
    }

    fn log_sum(&self) -> f64 {
        let tree = self.tail.tree;
        let margin = (self.tail.response.tolerance.max(1e-12) / tree.total_mass).ln();
        let Tail { kernel, x, near, .. } = self.tail;
        let cut_under =
            |good: f64| (good + margin - 1e-14 * (good.abs() + near.log_peak.abs())).max(f64::MIN);
        let (mut found, table, kernel) = (Vec::new(), tree.table(), kernel.centred(x));
        vectorised!(|simd| {
            let good = self.terms(simd, tree.promising(simd, self)).reduce_max();
            let mut cut = cut_under(good);
            tree.search(simd, self, cut, &mut found);
            // Each lane keeps its own largest term, and its sum on that scale.
            let (mut largest, mut sum) = (splat(simd, f64::MIN), splat(simd, 0.0));
            for &vector in &found {
                // A box's nearest x and nearest y are seldom those of one row.
                let rows = table.rows(vector as usize);
                let y = rows[x.len()].load(simd);
                let bound = kernel.log_kernel(simd, rows) - near.log_peak + self.y_bound(y, y);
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
