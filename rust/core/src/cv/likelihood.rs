//! Minus the log of the left-out density.

use super::{Criterion, Reflected};
use crate::index::{Neighbourhood, Tree};
use crate::numeric::simd::*;

/// Its parameter is the log bandwidth of y.
pub struct Likelihood<'a> {
    pub tree: &'a Tree,
    pub kernel: Reflected,
    /// A positive density that is added to each row's, so that no outlier can set the bandwidth.
    /// In the input's order.
    pub floors: &'a [f64],
}

impl Criterion for Likelihood<'_> {
    type Scratch = ();

    fn loss(
        &self,
        place: usize,
        near: &Neighbourhood,
        (): &mut (),
        influence: &mut [Lanes],
        gradient: &mut [f64],
    ) -> f64 {
        let y = self.tree.value(place, self.tree.rows(0).len() - 1);
        let (density, slope) = self.kernel.density(self.tree, near, y, influence);
        let floored = density + self.floors[self.tree.order[place] as usize];
        let (inverse, per_weight) = (floored.recip(), density / near.total);
        vectorised!(|simd| {
            for (influence, weights) in influence.iter_mut().zip(&near.weights) {
                *influence =
                    ((weights.load(simd) * per_weight - influence.load(simd)) * inverse).into();
            }
        });
        gradient[0] = -slope * inverse;
        -floored.ln()
    }
}
