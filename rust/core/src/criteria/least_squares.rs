//! ∫f² - 2f(y) for the left-out density f.
//!
//! The integral is a sum over a lattice in y, which is exact for Gaussians to about 1e-7. Each row
//! touches a short window of it, so the criterion is quadratic in the rows.

use super::{Criterion, Reflected};
use crate::sample::{Neighbourhood, Tree};
use crate::simd::*;

/// The lattice's step is at most this many bandwidths.
const STEP: f64 = 0.75;
const WINDOW: usize = 2 * LANES;

/// One row's kernel on its window of the lattice.
#[derive(Clone, Copy, Default)]
struct Footprint {
    kernel: [Lanes; 2],
    slope: [Lanes; 2],
}

/// Its parameter is the log bandwidth of y.
pub struct LeastSquares<'a> {
    tree: &'a Tree,
    kernel: Reflected,
    step: f64,
    /// For each place in the tree. Windows are renumbered to close the gaps between them.
    starts: Vec<usize>,
    footprints: Vec<Footprint>,
    length: usize,
}

impl<'a> LeastSquares<'a> {
    pub fn new(tree: &'a Tree, kernel: Reflected) -> Self {
        let column = tree.rows(0).len() - 1;
        let mut rows: Vec<_> =
            (0..tree.vectors() * LANES).map(|place| (tree.value(place, column), place)).collect();
        rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        // The sum keeps its accuracy at a bound that lies midway between two points.
        let (lower, upper) = (kernel.bounds.lower, kernel.bounds.upper);
        let points = ((upper - lower) / (STEP * kernel.bandwidth)).ceil();
        let step =
            if points.is_finite() { (upper - lower) / points } else { STEP * kernel.bandwidth };
        let origin = [lower, upper]
            .into_iter()
            .find(|bound| bound.is_finite())
            .unwrap_or(rows[rows.len() / 2].0);
        let (lowest, highest) =
            (((lower - origin) / step).round(), ((upper - origin) / step).round());
        let mut starts = vec![0; rows.len()];
        let mut footprints = vec![Footprint::default(); rows.len()];
        let (mut start, mut previous) = (0, f64::MIN);
        vectorised!(|simd| {
            for &(y, place) in &rows {
                let first = (((y - origin) / step).round() - LANES as f64)
                    .min(highest - WINDOW as f64)
                    .max(lowest);
                start +=
                    (first - std::mem::replace(&mut previous, first)).min(WINDOW as f64) as usize;
                starts[place] = start;
                for half in 0..2 {
                    let numbers =
                        Lanes(std::array::from_fn(|lane| first + (half * LANES + lane) as f64));
                    let inside = numbers.load(simd).simd_lt(highest);
                    let [value, slope] =
                        kernel.between(y, (numbers.load(simd) + 0.5) * step + origin);
                    footprints[place].kernel[half] = only(inside, value).into();
                    footprints[place].slope[half] = only(inside, slope).into();
                }
            }
        });
        Self { tree, kernel, step, starts, footprints, length: start + WINDOW }
    }
}

impl Criterion for LeastSquares<'_> {
    /// The density on the lattice, which is all zeros between rows.
    type Scratch = Vec<f64>;

    fn loss(
        &self,
        place: usize,
        near: &Neighbourhood,
        lattice: &mut Vec<f64>,
        influence: &mut [Lanes],
        gradient: &mut [f64],
    ) -> f64 {
        let y = self.tree.value(place, self.tree.rows(0).len() - 1);
        let (density, slope) = self.kernel.density(self.tree, near, y, influence);
        lattice.resize(self.length, 0.0);
        let places =
            |index: usize| (near.vectors[index] as usize * LANES..).zip(near.weights[index].0);
        let (vectors, scale) = (0..near.vectors.len(), near.total.recip());
        vectorised!(|simd| {
            for (place, weight) in vectors.clone().flat_map(places) {
                let window = lattice[self.starts[place]..][..WINDOW].as_chunks_mut().0;
                for (sums, kernel) in window.iter_mut().zip(&self.footprints[place].kernel) {
                    *sums = kernel
                        .load(simd)
                        .mul_add(weight * scale, Vector::load_array_ref(simd, sums))
                        .to_array();
                }
            }
            let (mut square, mut square_slope) = (0.0, splat(simd, 0.0));
            for index in vectors.clone() {
                for ((place, weight), influence) in places(index).zip(&mut influence[index].0) {
                    let Footprint { kernel, slope } = &self.footprints[place];
                    let window = lattice[self.starts[place]..][..WINDOW].as_chunks().0;
                    let (low, high) = (
                        Vector::load_array_ref(simd, &window[0]),
                        Vector::load_array_ref(simd, &window[1]),
                    );
                    let share = weight * scale * self.step;
                    let overlap = share
                        * (low * kernel[0].load(simd) + high * kernel[1].load(simd)).reduce_sum();
                    square_slope +=
                        (low * slope[0].load(simd) + high * slope[1].load(simd)) * share;
                    square += overlap;
                    *influence = 2.0 * (overlap - *influence);
                }
            }
            for (place, _) in vectors.flat_map(places) {
                lattice[self.starts[place]..][..WINDOW].fill(0.0);
            }
            for (influence, weights) in influence.iter_mut().zip(&near.weights) {
                *influence = (influence.load(simd)
                    - weights.load(simd) * (2.0 * (square - density) * scale))
                    .into();
            }
            gradient[0] = 2.0 * (square_slope.reduce_sum() - slope);
            square - 2.0 * density
        })
    }
}
