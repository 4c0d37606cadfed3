//! Polynomial interpolation on [-1, 1], which lets a few nodes stand for many rows.
//!
//! For a smooth g, Σ wᵢ g(tᵢ) ≈ Σⱼ g(nodeⱼ) Σᵢ wᵢ ℓⱼ(tᵢ), where ℓⱼ are Lagrange's polynomials. That
//! is exact if g has a lower degree than the number of nodes (Trefethen, 2013, chapters 2 to 4).
//! The nodes' weights are linear in the rows' moments Σ wᵢ tᵢᵏ, so only those are accumulated.

use std::f64::consts::PI;
use std::sync::LazyLock;

use fearless_simd::mask64x8;

use crate::numeric::simd::*;

pub struct Interpolation {
    /// Chebyshev's extreme points, ascending. They include both ends.
    pub nodes: Vec<Lanes>,
    /// For each power k, the coefficient of tᵏ in each of Chebyshev's polynomials.
    by_power: Vec<Lanes>,
    /// For each of those polynomials, its coefficient in each ℓⱼ.
    by_degree: Vec<Lanes>,
}

impl Interpolation {
    /// On one vector of nodes, or on two.
    pub fn on(vectors: usize) -> &'static Self {
        static BOTH: LazyLock<[Interpolation; 2]> =
            LazyLock::new(|| [1, 2].map(Interpolation::new));
        &BOTH[vectors - 1]
    }

    fn new(vectors: usize) -> Self {
        let count = vectors * LANES;
        let table = |rows: usize, entry: &dyn Fn(usize, usize) -> f64| -> Vec<Lanes> {
            let entries: Vec<_> = (0..rows * count).map(|i| entry(i / count, i % count)).collect();
            entries.chunks(LANES).map(Lanes::padded).collect()
        };
        // The coefficients of each polynomial, from Tₙ = 2t Tₙ₋₁ - Tₙ₋₂.
        let mut series = vec![vec![0.0; count]; count];
        series[0][0] = 1.0;
        series[1][1] = 1.0;
        for degree in 2..count {
            for k in 0..count {
                let raised = if k == 0 { 0.0 } else { 2.0 * series[degree - 1][k - 1] };
                series[degree][k] = raised - series[degree - 2][k];
            }
        }
        let last = count - 1;
        let at_node =
            |degree, j| (PI * (degree * (last - j) % (2 * last)) as f64 / last as f64).cos();
        // The discrete cosine transform halves its first and last terms.
        let halving = |index| if index % last == 0 { 0.5 } else { 1.0 };
        Self {
            nodes: table(1, &|_, j| at_node(1, j)),
            by_power: table(count, &|k, degree| series[degree][k]),
            by_degree: table(count, &|degree, j| {
                2.0 / last as f64 * halving(degree) * halving(j) * at_node(degree, j)
            }),
        }
    }

    /// The nodes' weights. Going through Chebyshev's moments keeps the large rounding errors in the
    /// high degrees, which a smooth function does not feel.
    #[inline(always)]
    pub fn node_weights<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        moments: &[Lanes; VECTORS],
    ) -> [Lanes; VECTORS] {
        combine(simd, &self.by_degree, &combine(simd, &self.by_power, moments))
    }
}

/// The sum of the rows of `table`, each times its factor.
#[inline(always)]
fn combine<S: Simd, const VECTORS: usize>(
    simd: S,
    table: &[Lanes],
    factors: &[Lanes; VECTORS],
) -> [Lanes; VECTORS] {
    let rows = &table.as_chunks::<VECTORS>().0[..VECTORS * LANES];
    let mut sums = [Lanes::ZERO; VECTORS];
    for (index, row) in rows.iter().enumerate() {
        let factor = factors[index / LANES].0[index % LANES];
        for (sum, entries) in sums.iter_mut().zip(row) {
            *sum = entries.load(simd).mul_add(factor, sum.load(simd)).into();
        }
    }
    sums
}

/// t, t² and t⁴.
#[inline(always)]
pub fn doublings<S: Simd>(t: Vector<S>) -> [Lanes; 3] {
    let square = t * t;
    [t.into(), square.into(), (square * square).into()]
}

/// 1, t, …, t⁷, for one lane of its [`doublings`].
#[inline(always)]
pub fn powers<S: Simd>(simd: S, doublings: &[Lanes; 3], lane: usize) -> Vector<S> {
    let mut product = splat(simd, 1.0);
    // Lane k takes the factors that the binary digits of k select.
    for (factors, lanes) in doublings.iter().zip([0b1010_1010, 0b1100_1100, 0b1111_0000]) {
        product = mask64x8::from_bitmask(simd, lanes).select(product * factors.0[lane], product);
    }
    product
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_stand_for_a_row() {
        let (interpolation, t) = (Interpolation::on(1), 0.3);
        let got = vectorised!(|simd| {
            let moments = powers(simd, &doublings(splat(simd, t)), 0).into();
            let weights = interpolation.node_weights(simd, &[moments])[0].load(simd);
            (weights * exp(interpolation.nodes[0].load(simd))).reduce_sum()
        });
        assert!((got - t.exp()).abs() < 1e-6);
    }
}
