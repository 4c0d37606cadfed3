//! ∫f² as a sum over pairs of rows, of the overlap of their kernels.

use super::point;
use crate::cv::Criterion;
use crate::index::{Neighbourhood, Tree};
use crate::kernel::product::ProductKernel;
use crate::numeric::simd::*;
use crate::{Result, reserved};

const NEGLIGIBLE: f64 = 1e-13;

/// The overlap of two rows' kernels is a product kernel, times a factor for each ordered column.
///
/// There the overlap is summed over the observed levels alone. For levels a ≤ b with ranks r, Wang
/// and van Ryzin's kernel gives (1 - λ)² λ^(b - a)/4 times
/// 3 + [a = b] + r(b) - r(a) + Σ λ^2(a - l) over l < a + Σ λ^2(l - b) over l > b.
pub struct Convolved<'a> {
    tree: &'a Tree,
    envelope: &'a ProductKernel,
    /// Each ordered column, and each row's part of its factor as the lower level and as the upper.
    ordered: Vec<(usize, Vec<[Lanes; 2]>)>,
}

impl<'a> Convolved<'a> {
    /// `ordered` has the places of the ordered columns among the discrete ones.
    pub fn new(tree: &'a Tree, envelope: &'a ProductKernel, ordered: &[usize]) -> Self {
        let parts = |&index: &usize| {
            let column = envelope.continuous() + index;
            (column, level_parts(tree, column, envelope.discrete[index].decay))
        };
        Self { tree, envelope, ordered: ordered.iter().map(parts).collect() }
    }

    /// `terms` times the factors between the row at `place` and those of `vector`.
    #[inline(always)]
    fn scale<S: Simd>(&self, place: usize, vector: usize, mut terms: Vector<S>) -> Vector<S> {
        let simd = terms.simd;
        for (column, parts) in &self.ordered {
            let ([lower, upper], own) = (&parts[vector], &parts[place / LANES]);
            let levels = self.tree.rows(vector)[*column].load(simd);
            let matches = levels.simd_eq(self.tree.value(place, *column));
            // The lower part falls with the level and the upper part rises.
            terms *= lower.load(simd).max(own[0].0[place % LANES])
                + upper.load(simd).max(own[1].0[place % LANES])
                + matches.select(splat(simd, 4.0), splat(simd, 3.0));
        }
        terms
    }
}

fn level_parts(tree: &Tree, column: usize, decay: f64) -> Vec<[Lanes; 2]> {
    let mut levels: Vec<_> = (0..tree.order.len()).map(|place| tree.value(place, column)).collect();
    levels.sort_unstable_by(f64::total_cmp);
    levels.dedup();
    let falls: Vec<_> = levels.windows(2).map(|l| (-2.0 * decay * (l[1] - l[0])).exp()).collect();
    let (mut below, mut above) = (vec![0.0; levels.len()], vec![0.0; levels.len()]);
    for (rising, falling) in (0..falls.len()).zip((0..falls.len()).rev()) {
        below[rising + 1] = (below[rising] + 1.0) * falls[rising];
        above[falling] = (above[falling + 1] + 1.0) * falls[falling];
    }
    let parts = |vector| {
        let ranks = tree.rows(vector)[column].0.map(|v| levels.partition_point(|&level| level < v));
        [ranks.map(|r| below[r] - r as f64), ranks.map(|r| above[r] + r as f64)].map(Lanes)
    };
    (0..tree.vectors()).map(parts).collect()
}

/// The overlap of one row with all, for a density with no predictors. Score it with the envelope,
/// and hide no row. Its gradient leaves out that of the ordered columns' factors.
pub struct Overlap<'a>(pub Convolved<'a>);

impl Criterion for Overlap<'_> {
    type Scratch = ();

    fn negligible(&self) -> f64 {
        NEGLIGIBLE
    }

    fn parameters(&self) -> usize {
        0
    }

    fn loss(
        &self,
        place: usize,
        near: &Neighbourhood,
        (): &mut (),
        influence: &mut [Lanes],
        _: &mut [f64],
    ) -> f64 {
        // Every row matches itself, so the neighbourhood's kernel peaks at 1 already.
        let rows = near.vectors.iter().zip(&near.weights).zip(influence);
        vectorised!(|simd| {
            let mut sum = splat(simd, 0.0);
            for ((&vector, weights), influence) in rows {
                let terms = self.0.scale(place, vector as usize, weights.load(simd));
                *influence = terms.into();
                sum += terms;
            }
            sum.reduce_sum()
        })
    }
}

/// ∫f² - 2f(y) for the left-out conditional density f, with no gradient by the responses' kernel.
///
/// Rows with equal responses are pooled, so each left-out row costs the square of the number of
/// distinct responses.
pub struct SquareIntegral<'a> {
    distinct: &'a Tree,
    kernel: &'a ProductKernel,
    peak: f64,
    /// For each place in the tree of the predictors, that of its responses in `distinct`.
    groups: Vec<usize>,
    overlaps: Vec<Lanes>,
}

impl<'a> SquareIntegral<'a> {
    /// `convolved` is over the distinct responses, and `groups` numbers each input row's.
    /// `scales` turn `kernel` and `convolved` into densities.
    pub fn new(
        tree: &Tree,
        groups: &[usize],
        kernel: &'a ProductKernel,
        convolved: &Convolved<'a>,
        scales: (f64, f64),
    ) -> Result<Self> {
        let distinct = convolved.tree;
        let mut overlaps = reserved(distinct.order.len() * distinct.vectors())?;
        for place in 0..distinct.order.len() {
            let y: Vec<_> = point(distinct, place, kernel.columns()).collect();
            vectorised!(|simd| {
                for vector in 0..distinct.vectors() {
                    let rows = distinct.rows(vector);
                    let envelope = exp(convolved.envelope.centred(&y).log_kernel(simd, rows));
                    overlaps.push(convolved.scale(place, vector, envelope * scales.1).into());
                }
            });
        }
        let mut groups: Vec<_> = tree.order.iter().map(|&row| groups[row as usize]).collect();
        groups.resize(tree.vectors() * LANES, 0);
        Ok(Self { distinct, kernel, peak: scales.0, groups, overlaps })
    }
}

impl Criterion for SquareIntegral<'_> {
    /// For each distinct response: its weight, and the loss's derivative by that.
    type Scratch = [Vec<Lanes>; 2];

    fn negligible(&self) -> f64 {
        NEGLIGIBLE
    }

    fn parameters(&self) -> usize {
        0
    }

    fn loss(
        &self,
        place: usize,
        near: &Neighbourhood,
        scratch: &mut Self::Scratch,
        influence: &mut [Lanes],
        _: &mut [f64],
    ) -> f64 {
        let width = self.distinct.vectors();
        let [pooled, slopes] = scratch.each_mut().map(|buffer| {
            buffer.clear();
            buffer.resize(width, Lanes::ZERO);
            &mut buffer[..]
        });
        let groups = |vector: u32| &self.groups[vector as usize * LANES..][..LANES];
        let share = near.total.recip();
        for (&vector, weights) in near.vectors.iter().zip(&near.weights) {
            for (group, weight) in groups(vector).iter().zip(weights.0) {
                pooled[group / LANES].0[group % LANES] += weight * share;
            }
        }
        let y: Vec<_> = point(self.distinct, self.groups[place], self.kernel.columns()).collect();
        let (square, density) = vectorised!(|simd| {
            let weights = pooled.iter().flat_map(|lanes| lanes.0);
            for (overlaps, weight) in self.overlaps.chunks(width).zip(weights) {
                if weight > 0.0 {
                    for (sum, overlap) in slopes.iter_mut().zip(overlaps) {
                        *sum = overlap.load(simd).mul_add(weight, sum.load(simd)).into();
                    }
                }
            }
            let [mut square, mut density] = [splat(simd, 0.0); 2];
            for (vector, (slope, weights)) in slopes.iter_mut().zip(&*pooled).enumerate() {
                let rows = self.distinct.rows(vector);
                let kernel = exp(self.kernel.centred(&y).log_kernel(simd, rows)) * self.peak;
                square += slope.load(simd) * weights.load(simd);
                density += kernel * weights.load(simd);
                *slope = ((slope.load(simd) - kernel) * 2.0).into();
            }
            (square.reduce_sum(), density.reduce_sum())
        });
        for ((&vector, weights), influence) in near.vectors.iter().zip(&near.weights).zip(influence)
        {
            for ((group, weight), influence) in
                groups(vector).iter().zip(weights.0).zip(&mut influence.0)
            {
                let slope = slopes[group / LANES].0[group % LANES];
                *influence = weight * share * (slope - 2.0 * (square - density));
            }
        }
        square - 2.0 * density
    }
}
