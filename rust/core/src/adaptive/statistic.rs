//! What a smoother computes from the rows near a point, with its derivatives.

use crate::index::{Neighbourhood, Tree};
use crate::kernel::Kernel;
use crate::numeric::cholesky::{Cholesky, dot, triangle};
use crate::numeric::simd::*;
use crate::weights::widening::Reach;

#[derive(Clone, Copy, Debug)]
pub enum Statistic {
    /// The mean response, with a row of weight `prior` added at zero.
    Level { prior: f64 },
    /// The local-linear mean, with a penalty of `ridge` on each squared slope.
    Plane { ridge: f64 },
    /// The density at the query's response. Each row's kernel is centred on `1 - shrinkage` times
    /// its response, and is `width` wide.
    Density { width: f64, shrinkage: f64 },
}

/// A statistic's value, and its derivatives in ln `ridge`, or in ln `width` and `shrinkage`.
pub type Outcome = (f64, [f64; 2]);

/// Buffers that one thread reuses from point to point.
#[derive(Default)]
pub struct Workspace {
    pub reach: Reach,
    /// The statistic's derivative in the logarithm of each near row's weight.
    pub influence: Vec<Lanes>,
    moments: Vec<f64>,
    cholesky: Cholesky,
}

impl Workspace {
    /// The tree's `column` holds the responses. A density is taken at `response`.
    pub fn evaluate(
        &mut self,
        statistic: Statistic,
        tree: &Tree,
        column: usize,
        response: f64,
    ) -> Outcome {
        self.influence.resize(self.reach.near.vectors.len(), Lanes::ZERO);
        match statistic {
            Statistic::Level { prior } => self.level(tree, column, prior),
            Statistic::Plane { ridge } => self.plane(tree, column, ridge),
            Statistic::Density { width, shrinkage } => {
                self.density(tree, column, response, width, shrinkage)
            }
        }
    }

    fn level(&mut self, tree: &Tree, column: usize, prior: f64) -> Outcome {
        let near = &self.reach.near;
        let scale = (near.total + prior * (-near.log_peak).exp()).recip();
        vectorised!(|simd| {
            let mut sum = splat(simd, 0.0);
            for (&vector, w) in near.vectors.iter().zip(&near.weights) {
                sum += w.load(simd) * tree.rows(vector as usize)[column].load(simd);
            }
            let mean = sum.reduce_sum() * scale;
            let rows = near.vectors.iter().zip(&near.weights);
            for ((&vector, w), influence) in rows.zip(&mut self.influence) {
                let residual = tree.rows(vector as usize)[column].load(simd) - mean;
                *influence = (w.load(simd) * scale * residual).into();
            }
            (mean, [0.0; 2])
        })
    }

    fn plane(&mut self, tree: &Tree, column: usize, ridge: f64) -> Outcome {
        let (near, x) = (&self.reach.near, &self.reach.near.centre.x);
        let d = x.len();
        measure(near, tree, column, &mut self.moments);
        let (means, covariances) = self.moments.split_at_mut(d + 1);
        // The ridge is on slopes in the columns' own units, against a kernel that peaks at 1.
        let ridge = ridge * (-near.log_peak).exp() / near.total;
        self.cholesky.factor(covariances, d, ridge);
        let slopes = &mut covariances[triangle(d)..][..d];
        self.cholesky.solve(slopes);
        let step: Vec<_> = x.iter().zip(&*means).map(|(x, mean)| x - mean).collect();
        let mut lever = step.clone();
        self.cholesky.solve(&mut lever);

        let (intercept, base) = (means[d] - dot(slopes, means), 1.0 - dot(&lever, means));
        let (scale, influences) = (near.total.recip(), &mut self.influence[..]);
        vectorised!(|simd| unrolled!(d, |d| {
            for ((&vector, w), influence) in near.vectors.iter().zip(&near.weights).zip(influences)
            {
                let rows = tree.rows(vector as usize);
                let (mut share, mut residual) =
                    (splat(simd, base), rows[column].load(simd) - intercept);
                for ((values, &lever), &slope) in
                    rows[..d].iter().zip(&lever[..d]).zip(&slopes[..d])
                {
                    share = values.load(simd).mul_add(lever, share);
                    residual = values.load(simd).mul_add(-slope, residual);
                }
                *influence = (w.load(simd) * scale * share * residual).into();
            }
        }));
        (means[d] + dot(slopes, &step), [-ridge * dot(&lever, slopes), 0.0])
    }

    fn density(
        &mut self,
        tree: &Tree,
        column: usize,
        at: f64,
        width: f64,
        shrinkage: f64,
    ) -> Outcome {
        let near = &self.reach.near;
        let (scale, inverse) = (near.total.recip(), width.recip());
        vectorised!(|simd| {
            let [mut sum, mut squares, mut pull] = [splat(simd, 0.0); 3];
            let rows = near.vectors.iter().zip(&near.weights);
            for ((&vector, w), term) in rows.zip(&mut self.influence) {
                let centre = tree.rows(vector as usize)[column].load(simd);
                let u = centre.mul_add(shrinkage - 1.0, at) * inverse;
                let value = w.load(simd) * (scale * inverse) * Kernel::Gaussian.pdf(u);
                *term = value.into();
                sum += value;
                squares += value * u * u;
                pull += value * u * centre;
            }
            let density = sum.reduce_sum();
            for (influence, w) in self.influence.iter_mut().zip(&near.weights) {
                *influence = w.load(simd).mul_add(-density * scale, influence.load(simd)).into();
            }
            (density, [squares.reduce_sum() - density, -inverse * pull.reduce_sum()])
        })
    }
}

/// Sets `moments` to the means and the covariances of the continuous predictors and one `column`.
fn measure(near: &Neighbourhood, tree: &Tree, column: usize, moments: &mut Vec<f64>) {
    let size = near.centre.dimension() + 1;
    moments.clear();
    vectorised!(|simd| unrolled!(size, splat(simd, 0.0), |size, sums| {
        let (firsts, seconds) = sums.split_at_mut(size);
        for (&vector, w) in near.vectors.iter().zip(&near.weights) {
            let rows = tree.rows(vector as usize);
            for i in 0..size {
                let values = rows[if i + 1 == size { column } else { i }].load(simd);
                let weighted = w.load(simd) * values;
                firsts[i] += weighted;
                let row = &mut seconds[triangle(i)..][..=i];
                row[i] = values.mul_add(weighted, row[i]);
                for (sum, other) in row[..i].iter_mut().zip(&rows[..i]) {
                    *sum = other.load(simd).mul_add(weighted, *sum);
                }
            }
        }
        for sum in sums {
            moments.push(sum.reduce_sum() / near.total);
        }
    }));
    let (means, squares) = moments.split_at_mut(size);
    for i in 0..size {
        (0..=i).for_each(|j| squares[triangle(i) + j] -= means[i] * means[j]);
    }
}
