//! The cdf of a product of kernels on several responses: Π P(Yⱼ ≤ yⱼ) under a row's kernels.
//!
//! The discrete kernels are those of Wang and van Ryzin (1981) and Aitchison and Aitken (1976).

use super::{ResponseKernel, ScaledSum, WeightedRows};
use crate::kernel::Kernel;
use crate::numeric::simd::*;

/// Levels such as 1.3 and 2.3 are a whole step apart, though their difference rounds to less.
const STEP_SLACK: f64 = 1e-9;

/// The cdf of one response's kernel.
pub enum Cdf {
    Normal {
        bandwidth: f64,
    },
    /// Wang and van Ryzin's kernel, whose mass falls by exp(-`decay`) with each whole step.
    Ordered {
        decay: f64,
    },
    /// Aitchison and Aitken's, on ascending levels: the mass of the row's own level, and of any other.
    Unordered {
        levels: Vec<f64>,
        own: f64,
        other: f64,
    },
}

/// One for each response. It has no parameters.
pub struct ProductCdf(pub Vec<Cdf>);

impl ResponseKernel for ProductCdf {
    fn parameters(&self) -> usize {
        0
    }

    fn log_peak(&self) -> f64 {
        0.0
    }

    fn sum(&self, rows: WeightedRows, y: &[f64], terms: &mut [Lanes], _: &mut [f64]) -> ScaledSum {
        let mut sum = 0.0;
        for (response, (cdf, &y)) in self.0.iter().zip(y).enumerate() {
            sum = cdf.multiply(rows, response, y, terms);
        }
        // Rounding must not take a probability over 1.
        ScaledSum { sum: sum.min(rows.near.total), log_scale: 0.0 }
    }
}

impl Cdf {
    /// Multiplies each row's term by its cdf at y in one response, and returns their sum.
    fn multiply(&self, rows: WeightedRows, response: usize, y: f64, terms: &mut [Lanes]) -> f64 {
        vectorised!(|simd| match *self {
            Self::Normal { bandwidth } => {
                let inverse = bandwidth.recip();
                multiply(
                    simd,
                    rows,
                    response,
                    terms,
                    #[inline(always)]
                    |values| Kernel::Gaussian.cdf((y - values) * inverse),
                )
            }
            Self::Ordered { decay } => multiply(
                simd,
                rows,
                response,
                terms,
                #[inline(always)]
                |values| {
                    let steps = (y - values + STEP_SLACK).floor();
                    let below = steps.simd_lt(0.0);
                    let tail = exp(below.select(steps, -1.0 - steps) * decay) * 0.5;
                    below.select(tail, 1.0 - tail)
                },
            ),
            Self::Unordered { ref levels, own, other } => {
                let passed = levels.partition_point(|&level| level <= y) as f64;
                let with_own = splat(simd, own + (passed - 1.0) * other);
                let without_own = splat(simd, passed * other);
                multiply(
                    simd,
                    rows,
                    response,
                    terms,
                    #[inline(always)]
                    |values| values.simd_le(y).select(with_own, without_own),
                )
            }
        })
    }
}

/// For the first response, the terms start from the weights.
#[inline(always)]
fn multiply<S: Simd>(
    simd: S,
    rows: WeightedRows,
    response: usize,
    terms: &mut [Lanes],
    cdf: impl Fn(Vector<S>) -> Vector<S>,
) -> f64 {
    let mut sum = splat(simd, 0.0);
    for ((values, weights), terms) in rows.column(response).zip(terms) {
        let so_far = if response == 0 { weights } else { &*terms };
        let term = so_far.load(simd) * cdf(values.load(simd));
        *terms = term.into();
        sum += term;
    }
    sum.reduce_sum()
}
