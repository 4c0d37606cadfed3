//! The rows that matter at one point, with their kernel weights.

use super::{Bound, Tree};
use crate::product::ProductKernel;
use crate::simd::*;

/// The rows that cross-validation hides from one of them.
#[derive(Clone, Copy)]
pub struct LeftOut<'a> {
    /// Each row's place in time, in the tree's order. Rows within `gap` of `time` are hidden.
    pub times: &'a [Lanes],
    pub time: f64,
    pub gap: f64,
    /// Rows whose first response is less than `tie` from `response` are hidden too.
    pub response: f64,
    pub tie: f64,
}

/// Buffers that one thread reuses from point to point. All follow the order of `vectors`.
#[derive(Default)]
pub struct Neighbourhood {
    /// The tree's vectors that hold a near row, ascending.
    pub vectors: Vec<u32>,
    /// z = (row - x)/h: for each vector, one entry for each continuous column.
    pub offsets: Vec<Lanes>,
    /// The kernel, divided by its largest value here, so that it never underflows for all rows.
    pub kernel: Vec<Lanes>,
    /// The logarithm of that largest value.
    pub log_peak: f64,
    /// Mass times kernel. They add up to `total`.
    pub weights: Vec<Lanes>,
    pub total: f64,
    /// A bound on the weight of the rows that were passed over, as a share of `total`.
    pub dropped: f64,
}

struct Query<'a> {
    tree: &'a Tree,
    kernel: &'a ProductKernel,
    x: &'a [f64],
    left_out: Option<LeftOut<'a>>,
}

impl Bound for Query<'_> {
    #[inline(always)]
    fn at<S: Simd>(&self, simd: S, boxes: &[[Lanes; 2]]) -> Vector<S> {
        self.kernel.log_bound(simd, boxes, self.x)
    }
}

impl Query<'_> {
    #[inline(always)]
    fn log_kernel<S: Simd>(&self, simd: S, vector: usize, offsets: &mut [Lanes]) -> Vector<S> {
        let rows = self.tree.rows(vector);
        let mut log_kernel = self.kernel.log_kernel(simd, rows, self.x, offsets);
        if let Some(left_out) = &self.left_out {
            let lag = (left_out.times[vector].load(simd) - left_out.time).abs();
            let difference = (rows[self.x.len()].load(simd) - left_out.response).abs();
            let hidden = lag.simd_le(left_out.gap) | difference.simd_lt(left_out.tie);
            log_kernel = hidden.select(splat(simd, f64::NEG_INFINITY), log_kernel);
        }
        self.tree.without_padding(vector, log_kernel)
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
        left_out: Option<LeftOut>,
    ) {
        let query = Query { tree, kernel, x, left_out };
        let d = kernel.continuous();
        let cut = vectorised!(|simd| {
            let vector = tree.promising(simd, &query);
            self.offsets.resize(self.offsets.len().max(d), Lanes::ZERO);
            let log_weights = query.log_kernel(simd, vector, &mut self.offsets[..d])
                + ln(tree.masses(vector).load(simd));
            let cut = log_weights.reduce_max() + negligible.ln() - tree.total_mass.ln();
            // Far from the data, rounding in the log kernel is larger than the margin.
            let cut = (cut * (1.0 + 1e-14)).max(f64::MIN);
            tree.search(simd, &query, cut, &mut self.vectors);
            cut
        });
        self.scan(&query, cut);
        self.exponentiate(tree, cut);
        self.dropped = (cut - self.log_peak).exp() * tree.total_mass / self.total;
    }

    /// How many of the vectors, at the front, are the nodes of a cell.
    pub fn cells(&self, tree: &Tree) -> usize {
        self.vectors.partition_point(|&vector| (vector as usize) < tree.cells)
    }

    /// One column of the other vectors, and their weights.
    pub fn rows<'a>(
        &'a self,
        tree: &'a Tree,
        column: usize,
    ) -> impl ExactSizeIterator<Item = (&'a Lanes, &'a Lanes)> + Clone {
        let cells = self.cells(tree);
        let values =
            self.vectors[cells..].iter().map(move |&vector| &tree.rows(vector as usize)[column]);
        values.zip(&self.weights[cells..])
    }

    /// Sets the offsets, puts the log kernel in `kernel`, and forgets vectors with no row over `cut`.
    fn scan(&mut self, query: &Query, cut: f64) {
        let d = query.kernel.continuous();
        self.offsets.resize(self.vectors.len() * d, Lanes::ZERO);
        self.kernel.resize(self.vectors.len(), Lanes::ZERO);
        let (vectors, offsets, kernel) =
            (&mut self.vectors[..], &mut self.offsets[..], &mut self.kernel[..]);
        let kept;
        (kept, self.log_peak) = vectorised!(|simd| match d {
            1 => scan(simd, query, 1, cut, vectors, offsets, kernel),
            d => scan(simd, query, d, cut, vectors, offsets, kernel),
        });
        self.vectors.truncate(kept);
        self.offsets.truncate(kept * d);
        self.kernel.truncate(kept);
    }

    fn exponentiate(&mut self, tree: &Tree, cut: f64) {
        self.weights.resize(self.vectors.len(), Lanes::ZERO);
        let log_peak = self.log_peak;
        let rows = self.vectors.iter().zip(&mut self.kernel).zip(&mut self.weights);
        self.total = vectorised!(|simd| {
            let mut total = splat(simd, 0.0);
            for ((&vector, kernel), weights) in rows {
                let log_kernel = kernel.load(simd);
                let mut value = exp(log_kernel - log_peak);
                if vector as usize >= tree.cells {
                    // So that a row's fate does not hang on the rows that share its vector.
                    value = only(log_kernel.simd_ge(cut), value);
                }
                let weight = value * tree.masses(vector as usize).load(simd);
                (*kernel, *weights) = (value.into(), weight.into());
                total += weight;
            }
            total.reduce_sum()
        });
    }
}

#[inline(always)]
fn scan<S: Simd>(
    simd: S,
    query: &Query,
    d: usize,
    cut: f64,
    vectors: &mut [u32],
    offsets: &mut [Lanes],
    log_kernels: &mut [Lanes],
) -> (usize, f64) {
    let (mut kept, mut peak) = (0, splat(simd, f64::MIN));
    for index in 0..vectors.len() {
        let vector = vectors[index];
        let log_kernel = query.log_kernel(simd, vector as usize, &mut offsets[kept * d..][..d]);
        (vectors[kept], log_kernels[kept]) = (vector, log_kernel.into());
        peak = peak.max(log_kernel);
        kept += usize::from(log_kernel.simd_ge(cut).any_true());
    }
    (kept, peak.reduce_max())
}
