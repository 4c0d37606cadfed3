//! The cdfs of the kernels on one response.

use crate::kernel::Kernel;
use crate::numeric::simd::*;

/// Levels such as 1.3 and 2.3 are a whole step apart, though their difference rounds to less.
const SLACK: f64 = 1e-9;

pub enum Cdf {
    Normal {
        inverse_bandwidth: f64,
    },
    /// Wang and van Ryzin's, on every whole step from the row's level.
    Ordered {
        decay: f64,
    },
    /// Aitchison and Aitken's, on ascending levels: the masses of the row's own, and of each other.
    Unordered {
        levels: Vec<f64>,
        own: f64,
        other: f64,
    },
}

/// Eight rows' responses and weights, and their terms.
type Row<'a> = ((&'a Lanes, &'a Lanes), &'a mut Lanes);

impl Cdf {
    /// Multiplies each row's term by its cdf at y, and returns their sum. For the `first` response
    /// the terms start from the weights.
    pub fn scale<'a>(&self, rows: impl Iterator<Item = Row<'a>>, first: bool, y: f64) -> f64 {
        vectorised!(|simd| match *self {
            Self::Normal { inverse_bandwidth } => scale(
                simd,
                rows,
                first,
                #[inline(always)]
                |values| Kernel::Gaussian.cdf((y - values) * inverse_bandwidth),
            ),
            Self::Ordered { decay } => scale(
                simd,
                rows,
                first,
                #[inline(always)]
                |values| {
                    let steps = (y - values + SLACK).floor();
                    let below = steps.simd_lt(0.0);
                    let tail = exp(below.select(steps, -1.0 - steps) * decay) * 0.5;
                    below.select(tail, 1.0 - tail)
                },
            ),
            Self::Unordered { ref levels, own, other } => {
                let passed = levels.partition_point(|&level| level <= y) as f64;
                let with_own = splat(simd, own + (passed - 1.0) * other);
                scale(
                    simd,
                    rows,
                    first,
                    #[inline(always)]
                    |values| values.simd_le(y).select(with_own, splat(simd, passed * other)),
                )
            }
        })
    }
}

#[inline(always)]
fn scale<'a, S: Simd>(
    simd: S,
    rows: impl Iterator<Item = Row<'a>>,
    first: bool,
    cdf: impl Fn(Vector<S>) -> Vector<S>,
) -> f64 {
    let mut sum = splat(simd, 0.0);
    for ((values, weights), term) in rows {
        let scaled = if first { weights } else { &*term }.load(simd) * cdf(values.load(simd));
        *term = scaled.into();
        sum += scaled;
    }
    sum.reduce_sum()
}
