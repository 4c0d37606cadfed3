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
            for (responses, weights) in rows.column(0) {
                sum += weights.load(simd) * responses.load(simd);
            }
            let mean = sum.reduce_sum() * per_weight;
            if output.differentiate {
                for ((responses, weights), influence) in rows.column(0).zip(output.influence) {
                    let residuals = responses.load(simd) - mean;
                    *influence = (weights.load(simd) * per_weight * residuals).into();
                }
            }
            mean
        });
    }
}

/// The weighted mean T, followed by the mixed moment Σ wᵢ (Yᵢ - T) Π (Xᵢⱼ - xⱼ) / Σ wᵢ over the
/// continuous columns, which statsmodels reports as a marginal effect. It has no gradient.
pub struct MixedMoment;

impl Statistic for MixedMoment {
    type Scratch = ();

    fn parameters(&self) -> usize {
        0
    }

    fn extras(&self) -> usize {
        1
    }

    fn evaluate(&self, rows: WeightedRows, point: Point, (): &mut (), output: Output) {
        let Output { values, influence, gradient, .. } = output;
        let of_mean = Output { values, differentiate: true, influence, gradient };
        Mean { prior: 0.0 }.evaluate(rows, point, &mut (), of_mean);
        let x = &point.x[..rows.near.centre.dimension()];
        values[1] = vectorised!(|simd| {
            let mut sum = splat(simd, 0.0);
            for (&vector, influence) in rows.near.vectors.iter().zip(&*influence) {
                let mut term = influence.load(simd);
                for (column, &x) in rows.tree.rows(vector as usize).iter().zip(x) {
                    term *= column.load(simd) - x;
                }
                sum += term;
            }
            sum.reduce_sum()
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
            let x = &x[..d];
            let lever = &plane.lever[..d];
            let slopes = &plane.slopes[..d];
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
