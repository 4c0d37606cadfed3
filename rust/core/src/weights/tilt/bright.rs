//! The rows with the largest kernels, packed together, and the sums that Newton's method takes.

use crate::index::{Neighbourhood, Tree};
use crate::numeric::cholesky::triangle;
use crate::numeric::simd::*;

#[derive(Default)]
pub struct Bright {
    /// The neighbourhood's vectors that hold a bright row, and the others.
    pub vectors: Vec<u32>,
    pub others: Vec<u32>,
    /// Those that hold both kinds.
    pub mixed: Vec<u32>,
    /// For each column, the largest |z k|.
    pub reach: Vec<f64>,
    /// A vector, then a lower triangle.
    pub moments: Vec<f64>,
    /// Each column's offsets, the kernels, then the weights, `stride` apart.
    packed: Vec<f64>,
    stride: usize,
    /// The rows, and the zeros that fill the last vector.
    length: usize,
    total: f64,
}

impl Bright {
    /// Takes the rows with a kernel of at least `least`.
    pub fn select(&mut self, near: &Neighbourhood, tree: &Tree, least: f64) {
        let (d, count) = (near.centre.dimension(), near.vectors.len());
        let mut lists = [&mut self.vectors, &mut self.mixed, &mut self.others];
        lists.iter_mut().for_each(|list| list.resize(count + 1, 0));
        let [whole, mixed, others] = lists.each_mut().map(|list| &mut list[..=count]);
        let (all, some) = vectorised!(|simd| {
            let (mut all, mut some, least) = (0, 0, splat(simd, least));
            for (index, kernel) in near.kernel.iter().enumerate() {
                (whole[all], mixed[some - all], others[index - some]) = [index as u32; 3].into();
                let mask = kernel.load(simd).simd_ge(least);
                all += usize::from(mask.all_true());
                some += usize::from(mask.any_true());
            }
            (all, some)
        });
        (lists.into_iter().zip([all, some - all, count - some]))
            .for_each(|(list, n)| list.truncate(n));
        // Whole vectors come first, so that they are stored on cache lines.
        self.vectors.extend(&self.mixed);
        // An odd number of cache lines keeps the columns out of each other's way in the cache.
        (self.stride, self.total) = (LANES * ((some + 1) | 1), near.total);
        self.packed.resize(self.packed.len().max((d + 2) * self.stride + LANES), 0.0);
        self.reach.resize(d, 0.0);
        let (start, stride, vectors) = (self.start(), self.stride, &self.vectors[..]);
        let (packed, reaches) = (&mut self.packed[start..], &mut self.reach[..]);
        let rows = vectorised!(|simd| unrolled!(d, splat(simd, 0.0), |d, reach| {
            let (mut rows, table) = (0, tree.table());
            let (x, inverses) = (&near.centre.x[..d], &near.centre.inverse_bandwidths[..d]);
            let (numbers, kernel, weights) =
                (&near.vectors[..count], &near.kernel[..count], &near.weights[..count]);
            for &index in vectors {
                let (index, reach) = (index as usize, &mut reach[..d]);
                let (k, values) =
                    (kernel[index].load(simd), &table.rows(numbers[index] as usize)[..d]);
                let mask = k.simd_ge(least);
                for column in 0..d + 2 {
                    let value = match reach.get_mut(column) {
                        Some(reach) => {
                            let z = (values[column].load(simd) - x[column]) * inverses[column];
                            *reach = reach.max(z.abs() * k);
                            z
                        }
                        None if column == d => k,
                        None => weights[index].load(simd),
                    };
                    value
                        .compress(mask)
                        .store_slice(&mut packed[column * stride + rows..][..LANES]);
                }
                rows += mask.to_bitmask().count_ones() as usize;
            }
            for (largest, reach) in reaches.iter_mut().zip(&reach[..d]) {
                // Faint rows that lie much further out than this are fainter in proportion.
                *largest = reach.reduce_max().max(4.0 * least);
            }
            rows
        }));
        (0..d + 2).for_each(|column| packed[column * stride + rows..][..LANES].fill(0.0));
        self.length = rows.next_multiple_of(LANES);
    }

    /// The first entry of `packed` that begins a cache line.
    fn start(&self) -> usize {
        self.packed.as_ptr().addr().wrapping_neg() / size_of::<f64>() % LANES
    }

    /// With `lambda`, sets `moments` to minus the objective's gradient and to its Hessian; without,
    /// to Σ w z and Σ w z zᵀ. All are divided by the total weight. Returns the least 1 + λ·v.
    pub fn measure(&mut self, lambda: Option<&[f64]>) -> f64 {
        let d = self.reach.len();
        self.moments.resize(d + triangle(d), 0.0);
        let (start, share) = (self.start(), self.total.recip());
        let columns =
            Columns { packed: self.packed[start..].as_chunks().0, stride: self.stride / LANES };
        let (moments, vectors) = (&mut self.moments[..], self.length / LANES);
        vectorised!(|simd| unrolled!(d, splat(simd, 0.0), |d, sums| {
            let mut least = splat(simd, 1.0);
            for vector in 0..vectors {
                let (k, w) = (columns.at(simd, d, vector), columns.at(simd, d + 1, vector));
                let (mut first, mut second) = (w, w);
                if let Some(lambda) = lambda {
                    let denominator = columns.along(simd, &lambda[..d], vector).mul_add(k, 1.0);
                    least = least.min(denominator);
                    let inverse = 1.0 / denominator;
                    first *= inverse;
                    second = first * (k * inverse);
                }
                for i in 0..d {
                    let z = columns.at(simd, i, vector);
                    sums[i] = z.mul_add(first, sums[i]);
                    for j in 0..=i {
                        let sum = &mut sums[d + triangle(i) + j];
                        *sum = columns.at(simd, j, vector).mul_add(z * second, *sum);
                    }
                }
            }
            for (sum, moment) in sums.iter().zip(moments) {
                *moment = sum.reduce_sum() * share;
            }
            least.reduce_min()
        }))
    }

    /// The largest relative fall and rise of any 1 + λ·v under `step`.
    pub fn largest_changes(&self, lambda: &[f64], step: &[f64]) -> (f64, f64) {
        let columns = Columns {
            packed: self.packed[self.start()..].as_chunks().0,
            stride: self.stride / LANES,
        };
        vectorised!(|simd| unrolled!(lambda.len(), |d| {
            let (mut low, mut high) = (splat(simd, 0.0), splat(simd, 0.0));
            for vector in 0..self.length / LANES {
                let k = columns.at(simd, d, vector);
                let change = columns.along(simd, &step[..d], vector) * k
                    / columns.along(simd, &lambda[..d], vector).mul_add(k, 1.0);
                (low, high) = (low.min(change), high.max(change));
            }
            (-low.reduce_min(), high.reduce_max())
        }))
    }
}

#[derive(Clone, Copy)]
struct Columns<'a> {
    packed: &'a [[f64; LANES]],
    stride: usize,
}

impl Columns<'_> {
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
