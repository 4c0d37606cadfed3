//! ∫f² - 2f(y) for the left-out density f.
//!
//! The integral is a sum over a lattice in y, which is exact for Gaussians to about 1e-7, or to
//! 1e-11 on a finer one. Each row touches a short window of it, so the criterion is quadratic in the
//! rows.

use super::{Criterion, Reflected};
use crate::index::{Neighbourhood, Tree};
use crate::numeric::simd::*;

/// One row's kernel on its window of the lattice.
#[derive(Clone, Copy)]
struct Footprint<const VECTORS: usize> {
    kernel: [Lanes; VECTORS],
    slope: [Lanes; VECTORS],
}

/// Its parameter is the log bandwidth of y.
pub struct LeastSquares<'a, const VECTORS: usize = 2> {
    tree: &'a Tree,
    kernel: Reflected,
    step: f64,
    negligible: f64,
    /// For each place in the tree. Windows are renumbered to close the gaps between them.
    starts: Vec<usize>,
    footprints: Vec<Footprint<VECTORS>>,
    length: usize,
}

impl<'a> LeastSquares<'a> {
    pub fn new(tree: &'a Tree, kernel: Reflected) -> Self {
        Self::on_lattice(tree, kernel, 0.75, 1e-5)
    }
}

impl<'a> LeastSquares<'a, 3> {
    pub fn exact(tree: &'a Tree, kernel: Reflected) -> Self {
        Self::on_lattice(tree, kernel, 0.6, 1e-13)
    }
}

impl<'a, const VECTORS: usize> LeastSquares<'a, VECTORS> {
    const WINDOW: usize = VECTORS * LANES;

    /// The lattice's step is at most `widest` bandwidths.
    fn on_lattice(tree: &'a Tree, kernel: Reflected, widest: f64, negligible: f64) -> Self {
        let column = tree.rows(0).len() - 1;
        let mut rows: Vec<_> =
            (0..tree.vectors() * LANES).map(|place| (tree.value(place, column), place)).collect();
        rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        // The sum keeps its accuracy at a bound that lies midway between two points.
        let (lower, upper) = (kernel.bounds.lower, kernel.bounds.upper);
        let points = ((upper - lower) / (widest * kernel.bandwidth)).ceil();
        let step =
            if points.is_finite() { (upper - lower) / points } else { widest * kernel.bandwidth };
        let origin = [lower, upper]
            .into_iter()
            .find(|bound| bound.is_finite())
            .unwrap_or(rows[rows.len() / 2].0);
        let (lowest, highest) =
            (((lower - origin) / step).round(), ((upper - origin) / step).round());
        let mut starts = vec![0; rows.len()];
        let blank = [Lanes::ZERO; VECTORS];
        let mut footprints = vec![Footprint { kernel: blank, slope: blank }; rows.len()];
        let (mut start, mut previous) = (0, f64::MIN);
        vectorised!(|simd| {
            for &(y, place) in &rows {
                let first = (((y - origin) / step).round() - (Self::WINDOW / 2) as f64)
                    .min(highest - Self::WINDOW as f64)
                    .max(lowest);
                start += (first - std::mem::replace(&mut previous, first)).min(Self::WINDOW as f64)
                    as usize;
                starts[place] = start;
                for part in 0..VECTORS {
                    let numbers =
                        Lanes(std::array::from_fn(|lane| first + (part * LANES + lane) as f64));
                    let inside = numbers.load(simd).simd_lt(highest);
                    let [value, slope] =
                        kernel.between(y, (numbers.load(simd) + 0.5) * step + origin);
                    footprints[place].kernel[part] = only(inside, value).into();
                    footprints[place].slope[part] = only(inside, slope).into();
                }
            }
        });
        Self { tree, kernel, step, negligible, starts, footprints, length: start + Self::WINDOW }
    }
}

impl<const VECTORS: usize> Criterion for LeastSquares<'_, VECTORS> {
    /// The density on the lattice, which is all zeros between rows.
    type Scratch = Vec<f64>;

    fn negligible(&self) -> f64 {
        self.negligible
    }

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
                let window = lattice[self.starts[place]..][..Self::WINDOW].as_chunks_mut().0;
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
                    let window = lattice[self.starts[place]..][..Self::WINDOW].as_chunks().0;
                    let [mut overlap, mut overlap_slope] = [splat(simd, 0.0); 2];
                    for part in 0..VECTORS {
                        let density = Vector::load_array_ref(simd, &window[part]);
                        overlap = density.mul_add(kernel[part].load(simd), overlap);
                        overlap_slope = density.mul_add(slope[part].load(simd), overlap_slope);
                    }
                    let share = weight * scale * self.step;
                    let overlap = share * overlap.reduce_sum();
                    square_slope += overlap_slope * share;
                    square += overlap;
                    *influence = 2.0 * (overlap - *influence);
                }
            }
            for (place, _) in vectors.flat_map(places) {
                lattice[self.starts[place]..][..Self::WINDOW].fill(0.0);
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
