//! The Gaussian kernel on y, reflected at the bounds, with its derivative by the log bandwidth.

use crate::index::{Neighbourhood, Tree};
use crate::kernel::{Kernel, NORMAL_PEAK};
use crate::numeric::simd::*;
use crate::response::Bounds;

/// In bandwidths.
const REACH: f64 = 7.0;

pub struct Reflected {
    pub bandwidth: f64,
    pub bounds: Bounds,
}

impl Reflected {
    pub fn new(bandwidth: f64, (lower, upper): (f64, f64)) -> Self {
        Self { bandwidth, bounds: Bounds::new(lower, upper, REACH * bandwidth) }
    }

    /// The images of y that some value within the bounds can reach.
    fn images(&self, y: f64) -> impl Iterator<Item = f64> {
        let Bounds { lower, upper, images, .. } = &self.bounds;
        let reached = lower - REACH * self.bandwidth..=upper + REACH * self.bandwidth;
        (images.iter().map(move |image| image.sign * y + image.offset))
            .filter(move |y| reached.contains(y))
    }

    /// The kernel between y and eight others, and its derivative.
    #[inline(always)]
    pub fn between<S: Simd>(&self, y: f64, others: Vector<S>) -> [Vector<S>; 2] {
        let [mut kernel, mut slope] = [splat(others.simd, 0.0); 2];
        for image in self.images(y) {
            let u = (others - image) * self.bandwidth.recip();
            let term = Kernel::Gaussian.pdf(u) * self.bandwidth.recip();
            kernel += term;
            slope += term * u.mul_add(u, -1.0);
        }
        [kernel, slope]
    }

    /// The estimate at y and its derivative. Sets `terms` to each near row's part of it.
    pub fn density(
        &self,
        tree: &Tree,
        near: &Neighbourhood,
        y: f64,
        terms: &mut [Lanes],
    ) -> (f64, f64) {
        if near.vectors.is_empty() {
            return (0.0, 0.0);
        }
        let (column, inverse) = (tree.rows(0).len() - 1, self.bandwidth.recip());
        let scale = NORMAL_PEAK * inverse / near.total;
        vectorised!(|simd| {
            let [mut density, mut squares] = [splat(simd, 0.0); 2];
            for (index, image) in self.images(y).enumerate() {
                for ((others, weights), terms) in near.rows(tree, column).zip(&mut *terms) {
                    let u = (others.load(simd) - image) * inverse;
                    let square = u * u;
                    let term = exp(square * -0.5) * (weights.load(simd) * scale);
                    density += term;
                    squares = term.mul_add(square, squares);
                    *terms = if index == 0 { term } else { term + terms.load(simd) }.into();
                }
            }
            (density.reduce_sum(), (squares - density).reduce_sum())
        })
    }
}
