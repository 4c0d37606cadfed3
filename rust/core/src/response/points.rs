//! Weighted points on the y axis, which are rows or nodes, and sums of kernels over them.
//!
//! Once the points are ascending, a sum visits only those near y. For a cdf, all that lie further
//! below count in full, which a cumulative sum of the weights gives.

use std::ops::Range;

use super::Response;
use crate::kernel::Quantity;
use crate::numeric::simd::*;

#[derive(Default)]
pub struct WeightedPoints {
    pub origin: f64,
    /// Measured from the origin.
    pub positions: Vec<Lanes>,
    pub weights: Vec<Lanes>,
    /// None unless the positions ascend. Then a sum takes or leaves this many vectors together,
    /// since the signed weights of one bin's nodes cancel.
    pub group: Option<usize>,
    /// For ascending positions, the weight before and after each boundary between vectors.
    before: Vec<f64>,
    after: Vec<f64>,
}

impl WeightedPoints {
    /// Declares the positions ascending, so that sums visit only those near y.
    pub fn index(&mut self, group: usize) {
        self.group = Some(group);
        self.before.clear();
        self.before.push(0.0);
        self.before.extend(self.weights.iter().map(|weights| weights.0.iter().sum::<f64>()));
        self.after.clear();
        self.after.extend(&self.before[1..]);
        self.after.push(0.0);
        let count = self.weights.len();
        for vector in 0..count {
            self.before[vector + 1] += self.before[vector];
            self.after[count - vector - 1] += self.after[count - vector];
        }
    }

    /// The vectors that may hold a position in this interval.
    pub fn band(&self, low: f64, high: f64) -> Range<usize> {
        let positions = &self.positions[..self.weights.len()];
        let Some(group) = self.group else {
            return 0..positions.len();
        };
        let start = positions.partition_point(|vector| vector.0[LANES - 1] < low);
        let end = start + positions[start..].partition_point(|vector| vector.0[0] <= high);
        // Outwards to whole groups, whose size is a power of two.
        start & !(group - 1)..(end + group - 1) & !(group - 1)
    }

    /// Σ weight × the unbounded kernel's `quantity` at y.
    pub fn sum(&self, response: &Response, quantity: Quantity, y: f64) -> f64 {
        if self.weights.is_empty() {
            return 0.0;
        }
        let y = y - self.origin;
        let band = self.band(y - response.cutoff, y + response.cutoff);
        let passed = match (quantity, self.group) {
            (Quantity::Cdf, Some(_)) => self.before[band.start],
            (Quantity::Sf, Some(_)) => self.after[band.end],
            _ => 0.0,
        };
        passed
            + response.sum(
                quantity,
                y,
                self.positions[band.clone()].iter().zip(&self.weights[band]),
            )
    }

    /// Σ weight × (position - centre), and the same for its square.
    pub fn moments(&self, centre: f64) -> [f64; 2] {
        let centre = centre - self.origin;
        vectorised!(|simd| {
            let (mut first, mut second) = (splat(simd, 0.0), splat(simd, 0.0));
            for (position, weight) in self.positions.iter().zip(&self.weights) {
                let distance = position.load(simd) - centre;
                let moment = distance * weight.load(simd);
                first += moment;
                second = moment.mul_add(distance, second);
            }
            [first.reduce_sum(), second.reduce_sum()]
        })
    }

    /// Σ weight × the kernel's mean distance beyond `wall`, on this `side` of it.
    pub fn overshoot(&self, response: &Response, wall: f64, side: f64) -> f64 {
        let wall = wall - self.origin;
        let scale = side / response.bandwidth;
        vectorised!(|simd| {
            let mut sum = splat(simd, 0.0);
            for (position, weight) in self.positions.iter().zip(&self.weights) {
                let u = (wall - position.load(simd)) * scale;
                let beyond = response.kernel.overshoot(u.abs()) - u.min(0.0);
                sum = beyond.mul_add(weight.load(simd), sum);
            }
            sum.reduce_sum() * response.bandwidth
        })
    }

    /// Each point that has weight, measured from the origin, and its weight.
    pub fn iter(&self) -> impl Iterator<Item = (f64, f64)> {
        (self.positions.iter().zip(&self.weights))
            .flat_map(|(positions, weights)| positions.0.into_iter().zip(weights.0))
            .filter(|&(_, weight)| weight != 0.0)
    }
}
