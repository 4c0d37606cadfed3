//! The active rows, which are those with a kernel over some threshold, packed together so that
//! each of Newton's steps is one pass over contiguous memory.
//!
//! With weights w = s k and r = 1/(1 + λ·z k), the objective -Σ s ln(1 + λ·z k) has the gradient
//! -Σ w r z and the Hessian Σ w k r² z zᵀ. Padding has no weight, so it adds to neither.

use super::Column;
use crate::index::{Neighbourhood, Tree};
use crate::numeric::cholesky::triangle;
use crate::numeric::simd::*;

/// An inactive row's |z k| is about this many times the threshold at most: further out, its kernel
/// shrinks faster than its offset grows.
const MAX_INACTIVE_OFFSET: f64 = 4.0;

/// The neighbourhood's vectors, by their indices in it.
#[derive(Default)]
pub struct Partition {
    /// Those with an active row. The ones that have only active rows come first.
    pub active: Vec<u32>,
    /// Those with rows of both kinds.
    pub mixed: Vec<u32>,
    /// Those with no active row.
    pub inactive: Vec<u32>,
}

impl Partition {
    fn split(&mut self, kernel: &[Lanes], threshold: f64) {
        let count = kernel.len();
        for list in [&mut self.active, &mut self.mixed, &mut self.inactive] {
            list.resize(count + 1, 0);
        }
        let pure = &mut self.active[..=count];
        let mixed = &mut self.mixed[..=count];
        let inactive = &mut self.inactive[..=count];
        let (all, some) = vectorised!(|simd| {
            let threshold = splat(simd, threshold);
            // How many vectors so far have all of their rows active, and how many have some.
            let (mut all, mut some) = (0, 0);
            // Each index goes to the end of every list, and stays in the one that then grows.
            for (index, kernel) in kernel.iter().enumerate() {
                pure[all] = index as u32;
                mixed[some - all] = index as u32;
                inactive[index - some] = index as u32;
                let is_active = kernel.load(simd).simd_ge(threshold);
                all += usize::from(is_active.all_true());
                some += usize::from(is_active.any_true());
            }
            (all, some)
        });
        self.active.truncate(all);
        self.mixed.truncate(some - all);
        self.inactive.truncate(count - some);
        self.active.extend(&self.mixed);
    }
}

#[derive(Default)]
pub struct ActiveRows {
    pub partition: Partition,
    /// For each column, the largest |z k|.
    pub extents: Vec<f64>,
    /// Minus the objective's gradient, then the lower triangle of its Hessian.
    pub derivatives: Vec<f64>,
    /// Each column's offsets z, the kernels, then the weights. Each starts `stride` after the last.
    packed: Vec<f64>,
    stride: usize,
    /// The vectors that the active rows fill. The last is padded with rows of no weight.
    vectors: usize,
    total: f64,
}

impl ActiveRows {
    /// Takes these `columns` of the rows whose kernel is at least `threshold`.
    pub fn select(
        &mut self,
        near: &Neighbourhood,
        tree: &Tree,
        columns: &[Column],
        threshold: f64,
    ) {
        let d = columns.len();
        self.partition.split(&near.kernel, threshold);
        self.total = near.total;
        // An odd number of cache lines keeps the columns out of each other's way in the cache.
        self.stride = LANES * ((self.partition.active.len() + 1) | 1);
        self.packed.resize(self.packed.len().max((d + 2) * self.stride + LANES), 0.0);
        self.extents.resize(d, 0.0);

        let start = self.start();
        let stride = self.stride;
        let count = near.vectors.len();
        let packed = &mut self.packed[start..];
        let extents = &mut self.extents[..];
        let indices = &self.partition.active[..];
        let rows = vectorised!(|simd| unrolled!(d, splat(simd, 0.0), |d, largest| {
            let (view, largest) = (tree.view(), &mut largest[..d]);
            let columns = &columns[..d];
            let kernel = &near.kernel[..count];
            let weights = &near.weights[..count];
            let mut rows = 0;
            for &index in indices {
                let index = index as usize;
                let k = kernel[index].load(simd);
                let values = view.rows(near.vectors[index] as usize);
                let is_active = k.simd_ge(threshold);
                for column in 0..d + 2 {
                    let value = if column < d {
                        let z = columns[column].offset(simd, values)
                            * columns[column].inverse_bandwidth;
                        largest[column] = largest[column].max(z.abs() * k);
                        z
                    } else if column == d {
                        k
                    } else {
                        weights[index].load(simd)
                    };
                    let target = &mut packed[column * stride + rows..][..LANES];
                    value.compress(is_active).store_slice(target);
                }
                rows += is_active.to_bitmask().count_ones() as usize;
            }
            for (extent, largest) in extents.iter_mut().zip(largest) {
                *extent = largest.reduce_max().max(MAX_INACTIVE_OFFSET * threshold);
            }
            rows
        }));
        for column in 0..d + 2 {
            packed[column * stride + rows..][..LANES].fill(0.0);
        }
        self.vectors = rows.div_ceil(LANES);
    }

    /// Sets `derivatives` at `lambda`, for weights that add up to 1. Returns the least 1 + λ·v.
    pub fn differentiate(&mut self, lambda: &[f64]) -> f64 {
        let d = lambda.len();
        self.derivatives.resize(d + triangle(d), 0.0);
        let columns = Columns::new(&self.packed[self.start()..], self.stride);
        let derivatives = &mut self.derivatives[..];
        let vectors = self.vectors;
        let per_weight = self.total.recip();
        vectorised!(|simd| unrolled!(d, splat(simd, 0.0), |d, sums| {
            let mut least = splat(simd, 1.0);
            for vector in 0..vectors {
                let k = columns.at(simd, d, vector);
                let denominator = columns.along(simd, &lambda[..d], vector).mul_add(k, 1.0);
                least = least.min(denominator);
                let inverse = 1.0 / denominator;
                let first = columns.at(simd, d + 1, vector) * inverse;
                let second = first * (k * inverse);
                for i in 0..d {
                    let z = columns.at(simd, i, vector);
                    sums[i] = z.mul_add(first, sums[i]);
                    for j in 0..=i {
                        let sum = &mut sums[d + triangle(i) + j];
                        *sum = columns.at(simd, j, vector).mul_add(z * second, *sum);
                    }
                }
            }
            for (sum, derivative) in sums.iter().zip(derivatives) {
                *derivative = sum.reduce_sum() * per_weight;
            }
            least.reduce_min()
        }))
    }

    /// The largest relative decrease and increase of any 1 + λ·v under `step`.
    pub fn largest_changes(&self, lambda: &[f64], step: &[f64]) -> (f64, f64) {
        let columns = Columns::new(&self.packed[self.start()..], self.stride);
        vectorised!(|simd| unrolled!(lambda.len(), |d| {
            let mut low = splat(simd, 0.0);
            let mut high = splat(simd, 0.0);
            for vector in 0..self.vectors {
                let k = columns.at(simd, d, vector);
                let denominator = columns.along(simd, &lambda[..d], vector).mul_add(k, 1.0);
                let change = columns.along(simd, &step[..d], vector) * k / denominator;
                low = low.min(change);
                high = high.max(change);
            }
            (-low.reduce_min(), high.reduce_max())
        }))
    }

    /// The first entry of `packed` that begins a cache line.
    fn start(&self) -> usize {
        self.packed.as_ptr().addr().wrapping_neg() / size_of::<f64>() % LANES
    }
}

#[derive(Clone, Copy)]
struct Columns<'a> {
    packed: &'a [[f64; LANES]],
    /// In vectors.
    stride: usize,
}

impl<'a> Columns<'a> {
    fn new(packed: &'a [f64], stride: usize) -> Self {
        Self { packed: packed.as_chunks().0, stride: stride / LANES }
    }

    #[inline(always)]
    fn at<S: Simd>(self, simd: S, column: usize, vector: usize) -> Vector<S> {
        Vector::load_array_ref(simd, &self.packed[column * self.stride + vector])
    }

    /// direction·z.
    #[inline(always)]
    fn along<S: Simd>(self, simd: S, direction: &[f64], vector: usize) -> Vector<S> {
        let mut sum = splat(simd, 0.0);
        for (column, &component) in direction.iter().enumerate() {
            sum = self.at(simd, column, vector).mul_add(component, sum);
        }
        sum
    }
}
