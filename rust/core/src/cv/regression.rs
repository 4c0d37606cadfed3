//! Kernel regressions of the first response: local constant and local linear.
//!
//! Both are linear in the responses, T = Σ vᵢ Yᵢ, and a row's influence is vᵢ times its residual
//! (Fan and Gijbels, 1996). Their penalties are measured against a kernel that peaks at 1.

use super::statistic::{Output, Point, Statistic};
use crate::index::Neighbourhood;
use crate::numeric::cholesky::dot;
use crate::numeric::simd::*;
use crate::response::kernel::WeightedRows;
use crate::weights::plane::Plane;

/// A weight that is given for a kernel that peaks at 1, on the scale of the weights of `near`.
fn on_scale_of(near: &Neighbourhood, weight: f64) -> f64 {
    (weight.ln() - near.log_peak).exp()
}

/// The weighted mean, with one more row of weight `prior` at zero.
pub struct Mean {
    pub prior: f64,
}

impl Statistic for Mean {
    type Scratch = ();

    fn parameters(&self) -> usize {
        0
    }

    fn evaluate(&self, rows: WeightedRows, _: Point, (): &mut (), output: Output) {
        let per_weight = (rows.near.total + on_scale_of(rows.near, self.prior)).recip();
        output.values[0] = vectorised!(|simd| {
            let mut sum = splat(simd, 0.0);
            for (responses, weights) in rows.responses() {
                sum += weights.load(simd) * responses[0].load(simd);
            }
            let mean = sum.reduce_sum() * per_weight;
            if output.differentiate {
                for ((responses, weights), influence) in rows.responses().zip(output.influence) {
                    let residuals = responses[0].load(simd) - mean;
                    *influence = (weights.load(simd) * per_weight * residuals).into();
                }
            }
            mean
        });
    }
}

/// The local-linear fit in the first `regressors` columns, followed by its slopes.
///
/// `ridge` is a penalty on each squared slope, and its logarithm is the one parameter.
pub struct LocalLinear {
    pub regressors: usize,
    pub ridge: f64,
}

impl Statistic for LocalLinear {
    type Scratch = Plane;

    fn parameters(&self) -> usize {
        1
    }

    fn extras(&self) -> usize {
        self.regressors
    }

    fn evaluate(&self, rows: WeightedRows, point: Point, plane: &mut Plane, output: Output) {
        let WeightedRows { tree, near, first_response } = rows;
        let x = &point.x[..self.regressors];
        let ridge = on_scale_of(near, self.ridge) / near.total;
        plane.fit(tree, near, x, first_response, ridge);
        output.values[0] = plane.intercept;
        output.values[1..].copy_from_slice(&plane.slopes);
        if !output.differentiate {
            return;
        }
        output.gradient[0] = -ridge * dot(&plane.lever, &plane.slopes);
        let per_weight = near.total.recip();
        vectorised!(|simd| unrolled!(x.len(), |d| {
            let (x, lever, slopes) = (&x[..d], &plane.lever[..d], &plane.slopes[..d]);
            let weighted = near.vectors.iter().zip(&near.weights);
            for ((&vector, weights), influence) in weighted.zip(&mut *output.influence) {
                let rows = tree.rows(vector as usize);
                let mut factors = splat(simd, plane.factor_at_centre);
                let mut residuals = rows[first_response].load(simd) - plane.intercept;
                for (column, values) in rows[..d].iter().enumerate() {
                    let offsets = values.load(simd) - x[column];
                    factors = offsets.mul_add(lever[column], factors);
                    residuals = offsets.mul_add(-slopes[column], residuals);
                }
                *influence = (weights.load(simd) * per_weight * factors * residuals).into();
            }
        }));
    }
}
