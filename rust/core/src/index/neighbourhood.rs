//! The rows that matter at one point, with their kernel weights.

use super::left_out::{LeftOut, hide};
use super::{Table, Tree};
use crate::kernel::product::{Centred, ProductKernel};
use crate::numeric::simd::*;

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
    /// Mass times kernel. They add up to `total`.
    pub weights: Vec<Lanes>,
    pub total: f64,
    /// A bound on the weight of the rows that were passed over, as a share of `total`.
    pub dropped: f64,
    /// The vectors whose boxes are near.
    found: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Query<'a> {
    table: Table<'a>,
    kernel: Centred<'a>,
    left_out: Option<LeftOut<'a>>,
}

impl Query<'_> {
    #[inline(always)]
    fn log_kernel<S: Simd>(self, simd: S, vector: usize) -> Vector<S> {
        let rows = self.table.rows(vector);
        let mut log_kernel = self.kernel.log_kernel(simd, rows);
        if let Some(left_out) = self.left_out {
            log_kernel = hide(left_out, vector, log_kernel);
        }
        self.table.without_padding(vector, log_kernel)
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
        let query = Query { table: tree.table(), kernel: kernel.centred(x), left_out };
        x[..kernel.continuous()].clone_into(&mut self.centre.x);
        self.centre.inverse_bandwidths.clone_from(&kernel.inverse_bandwidths);
        let cut = vectorised!(|simd| {
            let vector = tree.promising(simd, &query.kernel);
            let log_weights = query.log_kernel(simd, vector) + ln(tree.masses(vector).load(simd));
            let cut = log_weights.reduce_max() + (negligible / tree.total_mass).ln();
            // Far from the data, rounding in the log kernel is larger than the margin.
            let cut = (cut * (1.0 + 1e-14)).max(f64::MIN);
            tree.search(simd, &query.kernel, cut, &mut self.found);
            cut
        });
        self.scan(query, cut);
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
        let (cells, table) = (self.cells(tree), tree.table());
        let values =
            self.vectors[cells..].iter().map(move |&vector| &table.rows(vector as usize)[column]);
        values.zip(&self.weights[cells..])
    }

    /// Turns derivatives by each row's log weight into those by each of `d` log bandwidths, and by
    /// each discrete column's penalty and decay.
    pub fn differentiate(
        &self,
        tree: &Tree,
        x: &[f64],
        d: usize,
        influence: &[Lanes],
        gradient: &mut [f64],
    ) {
        // So far from all others, a row's prediction is that of its nearest whatever the bandwidths,
        // and the sums below would be rounding error.
        if self.log_peak < -1e8 {
            return gradient.fill(0.0);
        }
        let inverses = &self.centre.inverse_bandwidths[..d];
        self.differentiate_from(tree, 0, x, inverses, influence, gradient);
    }

    /// The same for any product kernel, at `x`, over the columns from `first`.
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
        let (continuous, discrete) = gradient.split_at_mut(d);
        vectorised!(|simd| {
            let table = tree.table();
            unrolled!(d, [splat(simd, 0.0)], |d, sums| {
                let (x, inverses) = (&x[..d], &inverses[..d]);
                for (&vector, influence) in self.vectors.iter().zip(influence) {
                    let rows = &table.rows(vector as usize)[first..][..d];
                    for column in 0..d {
                        let z = (rows[column].load(simd) - x[column]) * inverses[column];
                        sums[column] = (z * z).mul_add(influence.load(simd), sums[column]);
                    }
                }
                for column in 0..d {
                    continuous[column] = sums[column].reduce_sum();
                }
            });
            for (column, slopes) in (d..).zip(discrete.chunks_mut(2)) {
                let (mut penalty, mut decay) = (splat(simd, 0.0), splat(simd, 0.0));
                for (&vector, influence) in self.vectors.iter().zip(influence) {
                    let distance =
                        (tree.rows(vector as usize)[first + column].load(simd) - x[column]).abs();
                    penalty -= only(distance.simd_gt(0.0), influence.load(simd));
                    decay -= distance * influence.load(simd);
                }
                slopes.copy_from_slice(&[penalty.reduce_sum(), decay.reduce_sum()]);
            }
        });
    }

    /// Puts the log kernel in `kernel`, for the vectors that have a row over `cut`.
    fn scan(&mut self, query: Query, cut: f64) {
        let count = self.found.len();
        self.vectors.resize(count, 0);
        self.kernel.resize(count, Lanes::ZERO);
        let (found, vectors, logs) = (&self.found[..], &mut self.vectors[..], &mut self.kernel[..]);
        let kept;
        (kept, self.log_peak) = vectorised!(|simd| unrolled!(self.centre.dimension(), |d| {
            let query = Query { kernel: query.kernel.with_dimension(d), ..query };
            let (vectors, logs) = (&mut vectors[..count], &mut logs[..count]);
            let (mut kept, mut peak, cut) = (0, splat(simd, f64::MIN), splat(simd, cut));
            for &vector in found {
                let log_kernel = query.log_kernel(simd, vector as usize);
                (vectors[kept], logs[kept]) = (vector, log_kernel.into());
                peak = peak.max(log_kernel);
                kept += usize::from(log_kernel.simd_ge(cut).any_true());
            }
            (kept, peak.reduce_max())
        }));
        self.vectors.truncate(kept);
        self.kernel.truncate(kept);
    }

    fn exponentiate(&mut self, tree: &Tree, cut: f64) {
        self.weights.resize(self.vectors.len(), Lanes::ZERO);
        let cells = self.cells(tree);
        let rows = self.vectors.iter().zip(&mut self.kernel).zip(&mut self.weights);
        self.total = vectorised!(|simd| {
            let (table, log_peak) = (tree.table(), splat(simd, self.log_peak));
            let (mut total, cuts) = (splat(simd, 0.0), [f64::MIN, cut]);
            for (index, ((&vector, kernel), weights)) in rows.enumerate() {
                // A cell stands or falls whole, but no row's fate hangs on the rest of its vector.
                let near = kernel.load(simd).simd_ge(cuts[usize::from(index >= cells)]);
                let value = only(near, exp(kernel.load(simd) - log_peak));
                let weight = value * table.masses(vector as usize).load(simd);
                (*kernel, *weights) = (value.into(), weight.into());
                total += weight;
            }
            total.reduce_sum()
        });
    }
}
