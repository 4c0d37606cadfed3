//! A left-out row's density, over that of one kernel at its peak, as a criterion.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::point;
use crate::cv::Criterion;
use crate::index::{Neighbourhood, Tree};
use crate::kernel::product::ProductKernel;
use crate::numeric::simd::*;

/// A sum under this may have lost terms to underflow.
const FAINT: f64 = 1e-250;

/// Its logarithm, which is also kept for each row.
pub struct LogDensity<'a> {
    tree: &'a Tree,
    responses: Option<&'a ProductKernel>,
    precision: f64,
    logs: Vec<AtomicU64>,
}

impl<'a> LogDensity<'a> {
    /// With `responses`, the last columns, it is their weighted mean kernel, and its parameters are
    /// that kernel's. Without, it is the sum of the weights.
    pub fn new(tree: &'a Tree, responses: Option<&'a ProductKernel>, precision: f64) -> Self {
        let logs = tree.order.iter().map(|_| AtomicU64::default()).collect();
        Self { tree, responses, precision, logs }
    }

    /// In the input's order, once scored.
    pub fn logs(self) -> Vec<f64> {
        self.logs.into_iter().map(|bits| f64::from_bits(bits.into_inner())).collect()
    }

    fn log_mean(
        &self,
        kernel: &ProductKernel,
        y: &[f64],
        near: &Neighbourhood,
        influence: &mut [Lanes],
        gradient: &mut [f64],
    ) -> f64 {
        let first = self.tree.rows(0).len() - y.len();
        let (shift, sum) = vectorised!(|simd| unrolled!(kernel.continuous(), |d| {
            let (table, kernel) = (self.tree.table(), kernel.centred(y).with_dimension(d));
            let rows = near.vectors.iter().map(|&vector| &table.rows(vector as usize)[first..]);
            let mut sum = splat(simd, 0.0);
            for ((rows, weights), term) in rows.clone().zip(&near.weights).zip(&mut *influence) {
                *term = (exp(kernel.log_kernel(simd, rows)) * weights.load(simd)).into();
                sum += term.load(simd);
            }
            if sum.reduce_sum() > FAINT {
                (0.0, sum.reduce_sum())
            } else {
                for ((rows, weights), term) in rows.zip(&near.weights).zip(&mut *influence) {
                    let log_term = kernel.log_kernel(simd, rows) + ln(weights.load(simd));
                    let absent = splat(simd, f64::NEG_INFINITY);
                    *term = weights.load(simd).simd_gt(0.0).select(log_term, absent).into();
                }
                exponentiate(simd, influence)
            }
        }));
        near.differentiate_from(
            self.tree,
            first,
            y,
            &kernel.inverse_bandwidths,
            influence,
            gradient,
        );
        let (per_term, per_weight) = (sum.recip(), near.total.recip());
        gradient.iter_mut().for_each(|slope| *slope *= per_term);
        vectorised!(|simd| {
            for (term, weights) in influence.iter_mut().zip(&near.weights) {
                *term = (term.load(simd) * per_term - weights.load(simd) * per_weight).into();
            }
        });
        shift + (sum * per_weight).ln()
    }
}

/// Turns logarithms into shares of the largest. Returns that logarithm, and the sum of the shares.
#[inline(always)]
fn exponentiate<S: Simd>(simd: S, terms: &mut [Lanes]) -> (f64, f64) {
    let largest = terms.iter().flat_map(|lanes| lanes.0).fold(f64::MIN, f64::max);
    let mut sum = splat(simd, 0.0);
    for term in terms {
        *term = exp(term.load(simd) - largest).into();
        sum += term.load(simd);
    }
    (largest, sum.reduce_sum())
}

impl Criterion for LogDensity<'_> {
    /// The row's responses.
    type Scratch = Vec<f64>;

    fn negligible(&self) -> f64 {
        self.precision * if self.responses.is_some() { 1e-2 } else { 1.0 }
    }

    /// For a row in a tail of y, one that is faint in x can outweigh all the near ones.
    fn deeper(&self, loss: f64, near: &Neighbourhood) -> Option<f64> {
        let allowed = self.responses.map(|_| self.precision * loss.exp());
        allowed.filter(|&allowed| near.dropped > allowed)
    }

    fn parameters(&self) -> usize {
        self.responses.map_or(0, |kernel| kernel.columns() + kernel.discrete.len())
    }

    fn loss(
        &self,
        place: usize,
        near: &Neighbourhood,
        y: &mut Vec<f64>,
        influence: &mut [Lanes],
        gradient: &mut [f64],
    ) -> f64 {
        let log = match self.responses {
            Some(kernel) => {
                y.clear();
                y.extend(point(self.tree, place, kernel.columns()));
                self.log_mean(kernel, y, near, influence, gradient)
            }
            None => {
                scale_weights(near, near.total.recip(), influence);
                near.log_peak + near.total.ln()
            }
        };
        self.logs[self.tree.order[place] as usize].store(log.to_bits(), Relaxed);
        log
    }
}

/// The sum of the weights, to this relative precision.
pub struct Density(pub f64);

impl Criterion for Density {
    type Scratch = ();

    fn negligible(&self) -> f64 {
        self.0
    }

    fn parameters(&self) -> usize {
        0
    }

    fn loss(
        &self,
        _: usize,
        near: &Neighbourhood,
        (): &mut (),
        influence: &mut [Lanes],
        _: &mut [f64],
    ) -> f64 {
        let peak = near.log_peak.exp();
        scale_weights(near, peak, influence);
        peak * near.total
    }
}

fn scale_weights(near: &Neighbourhood, scale: f64, scaled: &mut [Lanes]) {
    vectorised!(|simd| {
        for (scaled, weights) in scaled.iter_mut().zip(&near.weights) {
            *scaled = (weights.load(simd) * scale).into();
        }
    });
}
