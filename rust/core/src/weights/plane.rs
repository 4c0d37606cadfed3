//! The local-linear fit: the plane a + b·(X - x) that minimises Σ wᵢ (Yᵢ - a - b·(Xᵢ - x))² + ρ|b|².
//!
//! With z = X - x, its weighted mean m and its covariance C, the slopes are (C + ρI)⁻¹ cov(z, Y).
//! The fit a is a mean of the Yᵢ under the weights wᵢ (1 + l·(zᵢ - m)), with the lever
//! l = -(C + ρI)⁻¹m (Fan and Gijbels, 1996, chapter 7).

use crate::index::{Neighbourhood, Tree};
use crate::numeric::cholesky::{Cholesky, diagonal, dot, triangle};
use crate::numeric::simd::*;

/// A ridge of this share of |m|² outweighs the rounding in C.
const MIN_RELATIVE_RIDGE: f64 = 1e-13;

/// Buffers that one thread reuses from point to point.
#[derive(Default)]
pub struct Plane {
    /// The fit at x.
    pub intercept: f64,
    pub slopes: Vec<f64>,
    pub lever: Vec<f64>,
    /// 1 - l·m, the factor on the weight of a row at x itself.
    pub factor_at_centre: f64,
    /// The share of its digits that the solution for the slopes keeps, at worst.
    pub pivot: f64,
    /// The means of z and Y, then the lower triangle of their covariances.
    moments: Vec<f64>,
    cholesky: Cholesky,
}

impl Plane {
    /// Fits the tree's column `response` to its first `x.len()` columns.
    ///
    /// `ridge` is ρ for weights that add up to 1.
    pub fn fit(
        &mut self,
        tree: &Tree,
        near: &Neighbourhood,
        x: &[f64],
        response: usize,
        ridge: f64,
    ) {
        self.measure(tree, near, x, &|_| 1.0, response);
        // Where one row has nearly all the weight, the covariances are rounding error.
        let means = &self.moments[..x.len()];
        self.solve(x.len(), ridge.max(MIN_RELATIVE_RIDGE * dot(means, means)));
    }

    /// The same with each column of z multiplied by its `scale`. A scale of 0 leaves the column out.
    pub fn fit_scaled(
        &mut self,
        tree: &Tree,
        near: &Neighbourhood,
        x: &[f64],
        scale: impl Fn(usize) -> f64,
        response: usize,
        ridge: f64,
    ) {
        let d = x.len();
        self.measure(tree, near, x, &scale, response);
        for column in (0..d).filter(|&column| scale(column) == 0.0) {
            self.moments[d + 1 + diagonal(column)] = 1.0;
        }
        self.solve(d, ridge);
    }

    fn solve(&mut self, d: usize, ridge: f64) {
        let (means, covariances) = self.moments.split_at(d + 1);
        self.pivot = self.cholesky.factor(covariances, d, ridge);
        covariances[triangle(d)..][..d].clone_into(&mut self.slopes);
        self.cholesky.solve(&mut self.slopes);
        self.lever.clear();
        self.lever.extend(means[..d].iter().map(|mean| -mean));
        self.cholesky.solve(&mut self.lever);
        self.intercept = means[d] - dot(&self.slopes, means);
        self.factor_at_centre = 1.0 - dot(&self.lever, means);
    }

    /// The weighted variance of one column of z.
    pub fn variance(&self, column: usize) -> f64 {
        self.moments[self.slopes.len() + 1 + diagonal(column)]
    }

    fn measure(
        &mut self,
        tree: &Tree,
        near: &Neighbourhood,
        x: &[f64],
        scale: &impl Fn(usize) -> f64,
        response: usize,
    ) {
        let moments = &mut self.moments;
        moments.clear();
        let size = x.len() + 1;
        vectorised!(|simd| unrolled!(size, splat(simd, 0.0), |size, sums| {
            let (view, x) = (tree.view(), &x[..size - 1]);
            let (firsts, seconds) = sums.split_at_mut(size);
            for (&vector, weights) in near.vectors.iter().zip(&near.weights) {
                let rows = view.rows(vector as usize);
                for i in 0..size {
                    let values = match x.get(i) {
                        Some(&x) => (rows[i].load(simd) - x) * scale(i),
                        None => rows[response].load(simd),
                    };
                    let weighted = weights.load(simd) * values;
                    firsts[i] += weighted;
                    let products = &mut seconds[triangle(i)..][..=i];
                    products[i] = values.mul_add(weighted, products[i]);
                    for j in 0..i {
                        let other = (rows[j].load(simd) - x[j]) * scale(j);
                        products[j] = other.mul_add(weighted, products[j]);
                    }
                }
            }
            for sum in sums {
                moments.push(sum.reduce_sum() / near.total);
            }
        }));
        let (means, products) = moments.split_at_mut(size);
        for i in 0..size {
            (0..=i).for_each(|j| products[triangle(i) + j] -= means[i] * means[j]);
        }
    }
}
