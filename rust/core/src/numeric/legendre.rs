//! Interpolation on [-1, 1] at Gauss-Lobatto nodes, in Legendre's polynomials Pₖ.
//!
//! If g ≈ Σ cₖ Pₖ, then Σ mᵢ g(tᵢ) ≈ Σ cₖ Mₖ, where Mₖ = Σ mᵢ Pₖ(tᵢ). For points that are spread
//! smoothly, the higher Mₖ are nearly zero, so the sum is far more accurate than the interpolant.
//! The nodes include both ends, so they show how large g gets (Canuto et al., 2006, section 2.3).

use std::f64::consts::PI;
use std::sync::LazyLock;

use crate::numeric::simd::*;

/// Entry (i, j) is what input i adds to output j. It is zero beyond the number of nodes.
pub type Matrix = [Lanes; LANES];

pub struct Lobatto {
    /// Ascending.
    pub nodes: Vec<f64>,
    /// From a function's values at the nodes to the coefficients cₖ of its interpolant.
    pub to_coefficients: Matrix,
    /// From the moments Mₖ to weights at the nodes that have the same moments.
    pub to_weights: Matrix,
}

impl Lobatto {
    /// On one to eight nodes.
    pub fn on(nodes: usize) -> &'static Self {
        static ALL: LazyLock<Vec<Lobatto>> =
            LazyLock::new(|| (1..=LANES).map(Lobatto::new).collect());
        &ALL[nodes - 1]
    }

    fn new(count: usize) -> Self {
        let last = count - 1;
        let nodes: Vec<f64> = (0..count).map(|j| lobatto_node(j, last)).collect();
        // The Pₖ are orthogonal under the nodes' quadrature weights.
        let weight = |j: usize| legendre(nodes[j])[last].powi(-2);
        let norm =
            |k: usize| (0..count).map(|j| weight(j) * legendre(nodes[j])[k].powi(2)).sum::<f64>();
        let entry = |j: usize, k: usize| {
            if j.max(k) < count { weight(j) * legendre(nodes[j])[k] / norm(k) } else { 0.0 }
        };
        Self { to_coefficients: matrix(entry), to_weights: matrix(|k, j| entry(j, k)), nodes }
    }
}

/// From the moments Σ m tᵏ to the moments Mₖ.
pub static FROM_POWERS: LazyLock<Matrix> = LazyLock::new(|| {
    let mut series = [[0.0; LANES]; LANES];
    series[0][0] = 1.0;
    series[1][1] = 1.0;
    for degree in 2..LANES {
        let n = degree as f64;
        for power in 0..LANES {
            let raised = if power == 0 { 0.0 } else { series[degree - 1][power - 1] };
            series[degree][power] =
                ((2.0 * n - 1.0) * raised - (n - 1.0) * series[degree - 2][power]) / n;
        }
    }
    matrix(|power, degree| series[degree][power])
});

/// Applies `matrix` along one axis of an array of vectors. That axis has this `size` and `stride`.
#[inline(always)]
pub fn along_axis<S: Simd>(
    simd: S,
    matrix: &Matrix,
    array: &mut [Lanes],
    size: usize,
    stride: usize,
) {
    for slab in array.chunks_exact_mut(size * stride) {
        for first in 0..stride {
            let mut outputs = [splat(simd, 0.0); LANES];
            for (i, row) in matrix[..size].iter().enumerate() {
                let input = slab[first + i * stride].load(simd);
                for (output, entry) in outputs.iter_mut().zip(row.0) {
                    *output = input.mul_add(entry, *output);
                }
            }
            for (j, output) in outputs.into_iter().enumerate() {
                if j < size {
                    slab[first + j * stride] = output.into();
                }
            }
        }
    }
}

/// Applies `matrix` to the eight lanes of one vector.
#[inline(always)]
pub fn along_lanes<S: Simd>(simd: S, matrix: &Matrix, inputs: &Lanes) -> Vector<S> {
    let mut outputs = splat(simd, 0.0);
    for (row, &input) in matrix.iter().zip(&inputs.0) {
        outputs = row.load(simd).mul_add(input, outputs);
    }
    outputs
}

fn matrix(entry: impl Fn(usize, usize) -> f64) -> Matrix {
    std::array::from_fn(|i| Lanes(std::array::from_fn(|j| entry(i, j))))
}

/// P₀(t) to P₇(t), by Bonnet's recurrence.
fn legendre(t: f64) -> [f64; LANES] {
    let mut values = [1.0; LANES];
    values[1] = t;
    for degree in 2..LANES {
        let n = degree as f64;
        values[degree] =
            ((2.0 * n - 1.0) * t * values[degree - 1] - (n - 1.0) * values[degree - 2]) / n;
    }
    values
}

/// Root j of (1 - t²) Pₙ′(t), by Newton's method from Chebyshev's point.
fn lobatto_node(j: usize, n: usize) -> f64 {
    if n == 0 {
        return 0.0;
    }
    let mut t = -(PI * j as f64 / n as f64).cos();
    for _ in 0..20 {
        let values = legendre(t);
        t -= (t * values[n] - values[n - 1]) / ((n + 1) as f64 * values[n]);
    }
    t
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_at_the_nodes_have_the_powers_of_a_point() {
        let t = 0.3f64;
        let powers = Lanes(std::array::from_fn(|power| t.powi(power as i32)));
        for count in 1..=LANES {
            let rule = Lobatto::on(count);
            let weights = vectorised!(|simd| {
                let moments = along_lanes(simd, &FROM_POWERS, &powers).into();
                along_lanes(simd, &rule.to_weights, &moments).to_array()
            });
            for power in 0..count {
                let terms = rule.nodes.iter().zip(weights).map(|(t, w)| w * t.powi(power as i32));
                assert!((terms.sum::<f64>() - powers.0[power]).abs() < 1e-13, "{count}, {power}");
            }
        }
    }
}
