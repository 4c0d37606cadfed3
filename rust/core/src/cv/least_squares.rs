//! ∫f² - 2f(y), for the density f of one continuous response given x.
//!
//! Its mean over left-out rows estimates the integrated squared error, less a constant (Fan and
//! Yim, 2004). The integral is the midpoint rule on a lattice in y, whose error for Gaussians falls
//! as exp(-π²h²/step²). Each row touches only a short window of the lattice, so the criterion costs
//! the square of the number of rows, where the closed form costs the cube.

use super::statistic::{Output, Point, Statistic};
use crate::index::Tree;
use crate::numeric::simd::*;
use crate::response::kernel::{Gaussian, ResponseKernel, WeightedRows};

/// One row's kernel on its window of the lattice, and the derivative by the log bandwidth.
#[derive(Clone, Copy)]
struct Window<const VECTORS: usize> {
    kernel: [Lanes; VECTORS],
    slope: [Lanes; VECTORS],
}

/// Its parameter is the log bandwidth of y. A window has `VECTORS` vectors of lattice points.
pub struct SquaredError<const VECTORS: usize> {
    kernel: Gaussian,
    step: f64,
    /// For each position in the tree, the first point of its window. Stretches of the lattice that no
    /// window covers are skipped in the numbering.
    starts: Vec<usize>,
    windows: Vec<Window<VECTORS>>,
    /// The number of lattice points.
    length: usize,
}

impl SquaredError<2> {
    /// Good to about 1e-7. The response is the tree's last column.
    pub fn new(tree: &Tree, kernel: Gaussian) -> Self {
        Self::on_lattice(tree, kernel, 0.75)
    }
}

impl SquaredError<3> {
    /// Good to about 1e-11.
    pub fn precise(tree: &Tree, kernel: Gaussian) -> Self {
        Self::on_lattice(tree, kernel, 0.6)
    }
}

impl<const VECTORS: usize> SquaredError<VECTORS> {
    const POINTS: usize = VECTORS * LANES;

    /// The lattice's step is at most `max_step` bandwidths. Point k lies at origin + (k + ½) step.
    fn on_lattice(tree: &Tree, kernel: Gaussian, max_step: f64) -> Self {
        let column = tree.rows(0).len() - 1;
        let positions = 0..tree.vectors() * LANES;
        let mut rows: Vec<_> =
            positions.map(|position| (tree.value(position, column), position)).collect();
        rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));

        // The rule keeps its accuracy at a bound that lies midway between two points.
        let (lower, upper) = (kernel.bounds.lower, kernel.bounds.upper);
        let max_step = max_step * kernel.bandwidth;
        let between = ((upper - lower) / max_step).ceil();
        let step = if between.is_finite() { (upper - lower) / between } else { max_step };
        let median = rows[rows.len() / 2].0;
        let origin = [lower, upper].into_iter().find(|bound| bound.is_finite()).unwrap_or(median);
        let nearest = |y: f64| ((y - origin) / step).round();
        let (lowest, highest) = (nearest(lower), nearest(upper));

        let blank = [Lanes::ZERO; VECTORS];
        let mut windows = vec![Window { kernel: blank, slope: blank }; rows.len()];
        let mut starts = vec![0; rows.len()];
        let mut start = 0;
        let mut previous = f64::MIN;
        let points = Self::POINTS as f64;
        vectorised!(|simd| {
            let lanes = Lanes(std::array::from_fn(|lane| lane as f64)).load(simd);
            for &(y, position) in &rows {
                let first = (nearest(y) - 0.5 * points).min(highest - points).max(lowest);
                start += (first - previous).min(points) as usize;
                previous = first;
                starts[position] = start;
                for part in 0..VECTORS {
                    let numbers = lanes + (first + (part * LANES) as f64);
                    let inside = numbers.simd_lt(highest);
                    let [value, slope] = kernel.between(y, (numbers + 0.5) * step + origin);
                    windows[position].kernel[part] = only(inside, value).into();
                    windows[position].slope[part] = only(inside, slope).into();
                }
            }
        });
        Self { kernel, step, starts, windows, length: start + Self::POINTS }
    }
}

impl<const VECTORS: usize> Statistic for SquaredError<VECTORS> {
    /// f on the lattice, which is cleared after each point.
    type Scratch = Vec<f64>;

    fn parameters(&self) -> usize {
        1
    }

    fn evaluate(&self, rows: WeightedRows, point: Point, lattice: &mut Vec<f64>, output: Output) {
        let (near, influence) = (rows.near, output.influence);
        let per_weight = near.total.recip();
        let mut slopes = [0.0; 2];
        let at_y = self.kernel.sum(rows, point.y, influence, &mut slopes);
        let per_term = at_y.log_scale.exp() * per_weight;
        let density = at_y.sum * per_term;

        lattice.resize(self.length, 0.0);
        // The position in the tree and the weight of each row of one near vector.
        let positions =
            |index: usize| (near.vectors[index] as usize * LANES..).zip(near.weights[index].0);
        let indices = 0..near.vectors.len();
        let (square, square_slope) = vectorised!(|simd| {
            for (position, weight) in indices.clone().flat_map(positions) {
                let covered = lattice[self.starts[position]..][..Self::POINTS].as_chunks_mut().0;
                for (sums, kernel) in covered.iter_mut().zip(&self.windows[position].kernel) {
                    let before = Vector::load_array_ref(simd, sums);
                    *sums = kernel.load(simd).mul_add(weight * per_weight, before).to_array();
                }
            }
            // ∫f² = Σ wᵢ ∫f Kᵢ, and each row's term is half of its influence.
            let mut square = 0.0;
            let mut square_slope = splat(simd, 0.0);
            for index in indices.clone() {
                for ((position, weight), influence) in positions(index).zip(&mut influence[index].0)
                {
                    let Window { kernel, slope } = &self.windows[position];
                    let covered = lattice[self.starts[position]..][..Self::POINTS].as_chunks().0;
                    let [mut overlap, mut overlap_slope] = [splat(simd, 0.0); 2];
                    for part in 0..VECTORS {
                        let density = Vector::load_array_ref(simd, &covered[part]);
                        overlap = density.mul_add(kernel[part].load(simd), overlap);
                        overlap_slope = density.mul_add(slope[part].load(simd), overlap_slope);
                    }
                    let share = weight * per_weight * self.step;
                    let term = share * overlap.reduce_sum();
                    square += term;
                    square_slope += overlap_slope * share;
                    *influence = 2.0 * (term - *influence * per_term);
                }
            }
            for (position, _) in indices.flat_map(positions) {
                lattice[self.starts[position]..][..Self::POINTS].fill(0.0);
            }
            // Raising one weight lowers the share of every other.
            let dilution = 2.0 * (square - density) * per_weight;
            for (influence, weights) in influence.iter_mut().zip(&near.weights) {
                *influence = (influence.load(simd) - weights.load(simd) * dilution).into();
            }
            (square, square_slope.reduce_sum())
        });
        output.values[0] = square - 2.0 * density;
        output.gradient.fill(2.0 * (square_slope - slopes[0] * per_term));
    }
}
