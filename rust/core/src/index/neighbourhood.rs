//! The rows that matter at one point x, with their Nadaraya-Watson weights sᵢ kᵢ.
//!
//! Here sᵢ is a row's sample weight and kᵢ its kernel. Rows are dropped where ln kᵢ is under a cut,
//! which is so low that all the sample weight there is, placed at the cut, would be negligible.

use super::left_out::{LeftOut, hide};
use super::{Tree, TreeView};
use crate::kernel::product::{Centred, ProductKernel};
use crate::numeric::simd::*;

/// Under this log kernel, the nearest row has all the weight whatever the bandwidths.
const MIN_DIFFERENTIABLE_LOG_PEAK: f64 = -1e8;

/// The point and the bandwidths of the continuous columns.
#[derive(Default)]
pub struct Centre {
    pub x: Vec<f64>,
    pub inverse_bandwidths: Vec<f64>,
}

impl Centre {
    pub fn dimension(&self) -> usize {
        self.x.len()
    }

    /// z = (row - x)/h in one column of eight rows. Computing it again costs less than storing it.
    #[inline(always)]
    pub fn offset<S: Simd>(&self, simd: S, rows: &[Lanes], column: usize) -> Vector<S> {
        (rows[column].load(simd) - self.x[column]) * self.inverse_bandwidths[column]
    }
}

/// Buffers that one thread reuses from point to point. All follow the order of `vectors`.
#[derive(Default)]
pub struct Neighbourhood {
    pub centre: Centre,
    /// The tree's vectors that hold a near row, ascending.
    pub vectors: Vec<u32>,
    /// The kernel, divided by its largest value here, so that it never underflows for all rows.
    pub kernel: Vec<Lanes>,
    /// The logarithm of that largest value.
    pub log_peak: f64,
    /// Sample weight times kernel. They add up to `total`.
    pub weights: Vec<Lanes>,
    pub total: f64,
    /// A bound on the weight of the rows that were dropped, as a share of `total`.
    pub dropped: f64,
    /// The vectors whose boxes are near.
    found: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Query<'a> {
    view: TreeView<'a>,
    kernel: Centred<'a>,
    left_out: LeftOut<'a>,
}

impl Query<'_> {
    #[inline(always)]
    fn log_kernel<S: Simd>(self, simd: S, vector: usize) -> Vector<S> {
        let logs = self.kernel.log_kernel(simd, self.view.rows(vector));
        self.view.without_padding(vector, hide(self.left_out, vector, logs))
    }
}

impl Neighbourhood {
    /// Finds the rows near `x`. All others together weigh less than `negligible` times the heaviest.
    pub fn gather(
        &mut self,
        tree: &Tree,
        kernel: &ProductKernel,
        x: &[f64],
        negligible: f64,
        left_out: LeftOut,
    ) {
        let query = Query { view: tree.view(), kernel: kernel.centred(x), left_out };
        x[..kernel.continuous()].clone_into(&mut self.centre.x);
        self.centre.inverse_bandwidths.clone_from(&kernel.inverse_bandwidths);
        let (d, discrete) = (kernel.continuous(), kernel.discrete.len());
        // With constants for what is absent, the loops lose their branches and stay in registers.
        let cut = match (query.kernel.is_gaussian(), discrete + left_out.len()) {
            (true, 0) => vectorised!(|simd| unrolled!(d, |d| {
                let kernel = query.kernel.with_dimension(d).as_gaussian(0);
                self.find(simd, tree, Query { kernel, left_out: &[], ..query }, negligible)
            })),
            (true, _) => vectorised!(|simd| unrolled!(d, |d| {
                let kernel = query.kernel.with_dimension(d).as_gaussian(discrete);
                self.find(simd, tree, Query { kernel, ..query }, negligible)
            })),
            (false, _) => vectorised!(|simd| self.find(simd, tree, query, negligible)),
        };
        self.exponentiate(tree, cut);
        self.dropped = (cut - self.log_peak).exp() * tree.total_weight / self.total;
    }

    /// How many of the near vectors come before the tree's vector `first`.
    pub fn count_before(&self, first: usize) -> usize {
        self.vectors.partition_point(|&vector| (vector as usize) < first)
    }

    /// One column of the near vectors from the tree's vector `first` on, and their weights.
    pub fn rows_from<'a>(
        &'a self,
        tree: &'a Tree,
        first: usize,
        column: usize,
    ) -> impl ExactSizeIterator<Item = (&'a Lanes, &'a Lanes)> + Clone {
        let skipped = self.count_before(first);
        let view = tree.view();
        let vectors = self.vectors[skipped..].iter();
        let values = vectors.map(move |&vector| &view.rows(vector as usize)[column]);
        values.zip(&self.weights[skipped..])
    }

    /// Turns a statistic's derivatives by each row's log weight, which are `influence`, into those
    /// by each log bandwidth, and then by each discrete column's penalty and decay.
    pub fn differentiate(&self, tree: &Tree, x: &[f64], influence: &[Lanes], gradient: &mut [f64]) {
        if self.log_peak < MIN_DIFFERENTIABLE_LOG_PEAK {
            return gradient.fill(0.0);
        }
        self.differentiate_from(tree, 0, x, &self.centre.inverse_bandwidths, influence, gradient);
    }

    /// The same for any Gaussian product kernel, at `x`, over the columns from `first`.
    pub fn differentiate_from(
        &self,
        tree: &Tree,
        first: usize,
        x: &[f64],
        inverses: &[f64],
        influence: &[Lanes],
        gradient: &mut [f64],
    ) {
        let d = inverses.len();
        let (by_bandwidths, by_discrete) = gradient.split_at_mut(d);
        vectorised!(|simd| {
            let view = tree.view();
            // The derivative of -z²/2 by ln h is z².
            unrolled!(d, [splat(simd, 0.0)], |d, sums| {
                let (x, inverses) = (&x[..d], &inverses[..d]);
                for (&vector, influence) in self.vectors.iter().zip(influence) {
                    let rows = &view.rows(vector as usize)[first..][..d];
                    for column in 0..d {
                        let z = (rows[column].load(simd) - x[column]) * inverses[column];
                        sums[column] = (z * z).mul_add(influence.load(simd), sums[column]);
                    }
                }
                for column in 0..d {
                    by_bandwidths[column] = sums[column].reduce_sum();
                }
            });
            for (column, slopes) in (d..).zip(by_discrete.chunks_mut(2)) {
                let mut by_penalty = splat(simd, 0.0);
                let mut by_decay = splat(simd, 0.0);
                for (&vector, influence) in self.vectors.iter().zip(influence) {
                    let levels = view.rows(vector as usize)[first + column].load(simd);
                    let distance = (levels - x[column]).abs();
                    by_penalty -= only(distance.simd_gt(0.0), influence.load(simd));
                    by_decay -= distance * influence.load(simd);
                }
                slopes.copy_from_slice(&[by_penalty.reduce_sum(), by_decay.reduce_sum()]);
            }
        });
    }

    /// Chooses the cut, and puts the log kernel in `kernel` for the vectors that have a row over it.
    ///
    /// Returns the cut.
    #[inline(always)]
    fn find<S: Simd>(&mut self, simd: S, tree: &Tree, query: Query, negligible: f64) -> f64 {
        // Any rows give a lower bound on the heaviest weight, and near ones give a good one.
        let vector = tree.promising(simd, &query.kernel);
        let log_sample_weights = ln(tree.sample_weights(vector).load(simd));
        let log_heavy = (query.log_kernel(simd, vector) + log_sample_weights).reduce_max();
        let cut = log_heavy + (negligible / tree.total_weight).ln();
        // Far from the rows, rounding in the log kernel is larger than the margin.
        let cut = (cut * (1.0 + 1e-14)).max(f64::MIN);
        tree.search(simd, &query.kernel, cut, &mut self.found);

        let count = self.found.len();
        self.vectors.resize(count, 0);
        self.kernel.resize(count, Lanes::ZERO);
        let (vectors, logs) = (&mut self.vectors[..count], &mut self.kernel[..count]);
        let mut peak = splat(simd, f64::MIN);
        let mut kept = 0;
        // Each vector is written, and the next overwrites it unless it is kept: no branch.
        for &vector in &self.found {
            let log_kernel = query.log_kernel(simd, vector as usize);
            vectors[kept] = vector;
            logs[kept] = log_kernel.into();
            peak = peak.max(log_kernel);
            kept += usize::from(log_kernel.simd_ge(cut).any_true());
        }
        self.log_peak = peak.reduce_max();
        self.vectors.truncate(kept);
        self.kernel.truncate(kept);
        cut
    }

    fn exponentiate(&mut self, tree: &Tree, cut: f64) {
        self.weights.resize(self.vectors.len(), Lanes::ZERO);
        let rows = self.vectors.iter().zip(&mut self.kernel).zip(&mut self.weights);
        self.total = vectorised!(|simd| {
            let view = tree.view();
            let log_peak = splat(simd, self.log_peak);
            let mut total = splat(simd, 0.0);
            for ((&vector, kernel), weights) in rows {
                // Whether a row is dropped must not depend on the rest of its vector.
                let is_near = kernel.load(simd).simd_ge(cut);
                let value = only(is_near, exp(kernel.load(simd) - log_peak));
                let weight = value * view.sample_weights(vector as usize).load(simd);
                *kernel = value.into();
                *weights = weight.into();
                total += weight;
            }
            total.reduce_sum()
        });
    }
}
