//! ∫f² for a product of kernels, as Σ wᵢ wⱼ ∫Kᵢ Kⱼ over pairs of rows (Li and Racine, 2003).
//!
//! The overlap ∫Kᵢ Kⱼ is itself a product kernel, times a factor for each ordered column. There
//! the integral is a sum over the observed levels alone. For levels a ≤ b with ranks r(a) and r(b),
//! Wang and van Ryzin's kernel gives (1 - λ)² λ^(b - a) / 4 times the factor
//!
//! 3 + [a = b] + (Σ λ^2(a - l) over l < a, less r(a)) + (Σ λ^2(l - b) over l > b, plus r(b)).

use super::statistic::{Output, Point, Statistic};
use crate::index::Tree;
use crate::numeric::simd::*;
use crate::response::kernel::{ProductDensity, WeightedRows};
use crate::{Result, reserved};

/// The two bracketed parts of the factor, for one ordered column.
struct OrderedParts {
    column: usize,
    levels: Vec<f64>,
    /// For each level: its part as the lower of two levels, and as the upper.
    of_level: Vec<[f64; 2]>,
    /// The same for the rows of each of the tree's vectors.
    of_vector: Vec<[Lanes; 2]>,
}

impl OrderedParts {
    fn new(tree: &Tree, column: usize, decay: f64) -> Self {
        let mut levels: Vec<_> = (0..tree.order.len()).map(|row| tree.value(row, column)).collect();
        levels.sort_unstable_by(f64::total_cmp);
        levels.dedup();
        let ratio = |rank: usize| (-2.0 * decay * (levels[rank + 1] - levels[rank])).exp();
        let mut below = vec![0.0; levels.len()];
        let mut above = vec![0.0; levels.len()];
        for rank in 0..levels.len() - 1 {
            below[rank + 1] = (below[rank] + 1.0) * ratio(rank);
        }
        for rank in (0..levels.len() - 1).rev() {
            above[rank] = (above[rank + 1] + 1.0) * ratio(rank);
        }
        let parts = |rank: usize| [below[rank] - rank as f64, above[rank] + rank as f64];
        let of_level = (0..levels.len()).map(parts).collect();
        let mut this = Self { column, levels, of_level, of_vector: Vec::new() };
        this.of_vector = (0..tree.vectors())
            .map(|vector| tree.rows(vector)[column].0.map(|level| this.at(level)))
            .map(|parts| [0, 1].map(|side| Lanes(parts.map(|part| part[side]))))
            .collect();
        this
    }

    fn at(&self, level: f64) -> [f64; 2] {
        self.of_level[self.levels.partition_point(|&other| other < level)]
    }
}

/// The overlap of the kernels of two rows of a tree, all of whose columns are responses.
pub struct Convolution<'a> {
    tree: &'a Tree,
    /// The overlap without the ordered columns' factors.
    envelope: &'a ProductDensity,
    ordered: Vec<OrderedParts>,
}

impl<'a> Convolution<'a> {
    /// `ordered` has the positions of the ordered columns among the discrete ones.
    pub fn new(tree: &'a Tree, envelope: &'a ProductDensity, ordered: &[usize]) -> Self {
        let kernel = &envelope.kernel;
        let parts = |&index: &usize| {
            OrderedParts::new(tree, kernel.continuous() + index, kernel.discrete[index].decay)
        };
        Self { tree, envelope, ordered: ordered.iter().map(parts).collect() }
    }

    /// The parts of the row `y`, for each ordered column.
    fn parts_of(&self, y: &[f64]) -> Vec<[f64; 2]> {
        self.ordered.iter().map(|parts| parts.at(y[parts.column])).collect()
    }

    /// `terms` times the factors between the rows of `vector` and the row `y`, whose parts are `own`.
    #[inline(always)]
    fn with_factors<S: Simd>(
        &self,
        y: &[f64],
        own: &[[f64; 2]],
        vector: usize,
        mut terms: Vector<S>,
    ) -> Vector<S> {
        let simd = terms.simd;
        for (parts, own) in self.ordered.iter().zip(own) {
            let [lower, upper] = &parts.of_vector[vector];
            let levels = self.tree.rows(vector)[parts.column].load(simd);
            let matches = levels.simd_eq(y[parts.column]);
            // The lower part falls with the level and the upper part rises, so the larger is right.
            terms *= lower.load(simd).max(own[0])
                + upper.load(simd).max(own[1])
                + matches.select(splat(simd, 4.0), splat(simd, 3.0));
        }
        terms
    }
}

/// The overlap of one row with all, for a plain density.
///
/// Weigh the rows with the envelope, and hide none. The gradient leaves out that of the factors.
pub struct Overlap<'a>(pub Convolution<'a>);

impl Statistic for Overlap<'_> {
    type Scratch = ();

    fn parameters(&self) -> usize {
        0
    }

    fn evaluate(&self, rows: WeightedRows, point: Point, (): &mut (), output: Output) {
        let own = self.0.parts_of(point.x);
        // Every row matches itself, so the weights are on the scale of a kernel that peaks at 1.
        let peak = self.0.envelope.log_peak.exp();
        let weighted = rows.near.vectors.iter().zip(&rows.near.weights);
        output.values[0] = vectorised!(|simd| {
            let mut sum = splat(simd, 0.0);
            for ((&vector, weights), influence) in weighted.zip(output.influence) {
                let envelope = weights.load(simd) * peak;
                let terms = self.0.with_factors(point.x, &own, vector as usize, envelope);
                *influence = terms.into();
                sum += terms;
            }
            sum.reduce_sum()
        });
    }
}

/// ∫f² - 2f(y) for the density f of several responses given x, with no parameters.
///
/// Rows with equal responses are pooled, so a point costs the square of the number of distinct
/// responses.
pub struct PooledSquaredError<'a> {
    distinct: &'a Tree,
    kernel: &'a ProductDensity,
    /// For each position in the tree of all rows, the position of its responses in `distinct`.
    pools: Vec<usize>,
    /// The overlap of each pair of distinct responses, row by row.
    overlaps: Vec<Lanes>,
}

impl<'a> PooledSquaredError<'a> {
    /// `convolution` is over the distinct responses, and `pools` numbers each input row's.
    pub fn new(
        tree: &Tree,
        pools: &[usize],
        kernel: &'a ProductDensity,
        convolution: &Convolution<'a>,
    ) -> Result<Self> {
        let Convolution { tree: distinct, envelope, .. } = *convolution;
        let peak = envelope.log_peak.exp();
        let mut overlaps = reserved(distinct.order.len() * distinct.vectors())?;
        for position in 0..distinct.order.len() {
            let y: Vec<_> =
                (0..envelope.kernel.columns()).map(|j| distinct.value(position, j)).collect();
            let own = convolution.parts_of(&y);
            let centred = envelope.kernel.centred(&y);
            vectorised!(|simd| {
                for vector in 0..distinct.vectors() {
                    let terms = exp(centred.log_kernel(simd, distinct.rows(vector))) * peak;
                    overlaps.push(convolution.with_factors(&y, &own, vector, terms).into());
                }
            });
        }
        let mut pools: Vec<_> = tree.order.iter().map(|&row| pools[row as usize]).collect();
        pools.resize(tree.vectors() * LANES, 0);
        Ok(Self { distinct, kernel, pools, overlaps })
    }

    /// The pool of each row of one of the vectors of all rows.
    fn pools_of(&self, vector: u32) -> &[usize] {
        &self.pools[vector as usize * LANES..][..LANES]
    }
}

/// For each distinct response: its share of the weight, and the loss's derivative by that.
#[derive(Default)]
pub struct PoolBuffers {
    shares: Vec<Lanes>,
    slopes: Vec<Lanes>,
}

impl Statistic for PooledSquaredError<'_> {
    type Scratch = PoolBuffers;

    fn parameters(&self) -> usize {
        0
    }

    fn evaluate(
        &self,
        rows: WeightedRows,
        point: Point,
        buffers: &mut PoolBuffers,
        output: Output,
    ) {
        let width = self.distinct.vectors();
        let [shares, slopes] = [&mut buffers.shares, &mut buffers.slopes].map(|buffer| {
            buffer.clear();
            buffer.resize(width, Lanes::ZERO);
            &mut buffer[..]
        });
        let weighted = || rows.near.vectors.iter().zip(&rows.near.weights);
        let per_weight = rows.near.total.recip();
        for (&vector, weights) in weighted() {
            for (pool, weight) in self.pools_of(vector).iter().zip(weights.0) {
                shares[pool / LANES].0[pool % LANES] += weight * per_weight;
            }
        }
        let centred = self.kernel.kernel.centred(point.y);
        let peak = self.kernel.log_peak.exp();
        let (square, density) = vectorised!(|simd| {
            // First `slopes` becomes ∫f Kⱼ, the matrix of overlaps times the shares.
            let each_share = shares.iter().flat_map(|lanes| lanes.0);
            for (overlaps, share) in self.overlaps.chunks(width).zip(each_share) {
                if share > 0.0 {
                    for (sum, overlap) in slopes.iter_mut().zip(overlaps) {
                        *sum = overlap.load(simd).mul_add(share, sum.load(simd)).into();
                    }
                }
            }
            let [mut square, mut density] = [splat(simd, 0.0); 2];
            for (vector, (slopes, shares)) in slopes.iter_mut().zip(&*shares).enumerate() {
                let kernel = exp(centred.log_kernel(simd, self.distinct.rows(vector))) * peak;
                square += slopes.load(simd) * shares.load(simd);
                density += kernel * shares.load(simd);
                *slopes = ((slopes.load(simd) - kernel) * 2.0).into();
            }
            (square.reduce_sum(), density.reduce_sum())
        });
        output.values[0] = square - 2.0 * density;
        // Raising one weight lowers the share of every other.
        let dilution = 2.0 * (square - density);
        for ((&vector, weights), influence) in weighted().zip(output.influence) {
            for (lane, pool) in self.pools_of(vector).iter().enumerate() {
                let slope = slopes[pool / LANES].0[pool % LANES];
                influence.0[lane] = weights.0[lane] * per_weight * (slope - dilution);
            }
        }
    }
}
