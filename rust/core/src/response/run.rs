//! Weighted points on the y axis, and sums of kernels over them.

use std::ops::Range;

use super::Response;
use crate::kernel::Quantity;
use crate::numeric::simd::*;

#[derive(Default)]
pub struct Run {
    pub origin: f64,
    /// Measured from the origin.
    pub positions: Vec<Lanes>,
    pub masses: Vec<Lanes>,
    /// For ascending positions, the number of vectors whose signed masses only make sense together.
    pub group: Option<usize>,
    /// For ascending positions, the mass before and after each boundary between vectors.
    before: Vec<f64>,
    after: Vec<f64>,
}

impl Run {
    /// Declares the positions ascending, so that sums visit only those within reach.
    pub fn index(&mut self, group: usize) {
        self.group = Some(group);
        self.before.clear();
        self.before.push(0.0);
        self.before.extend(self.masses.iter().map(|masses| masses.0.iter().sum::<f64>()));
        self.after.clear();
        self.after.extend(&self.before[1..]);
        self.after.push(0.0);
        let count = self.masses.len();
        for vector in 0..count {
            self.before[vector + 1] += self.before[vector];
            self.after[count - vector - 1] += self.after[count - vector];
        }
    }

    /// The vectors that may hold a position in this interval.
    pub fn band(&self, low: f64, high: f64) -> Range<usize> {
        let positions = &self.positions[..self.masses.len()];
        let Some(group) = self.group else {
            return 0..positions.len();
        };
        let start = positions.partition_point(|vector| vector.0[LANES - 1] < low);
        let end = start + positions[start..].partition_point(|vector| vector.0[0] <= high);
        // Groups are powers of two.
        start & !(group - 1)..(end + group - 1) & !(group - 1)
    }

    /// Σ mass × the unbounded kernel's `quantity` at y.
    pub fn sum(&self, response: &Response, quantity: Quantity, y: f64) -> f64 {
        if self.masses.is_empty() {
            return 0.0;
        }
        let y = y - self.origin;
        let band = self.band(y - response.reach, y + response.reach);
        let passed = match (quantity, self.group) {
            (Quantity::Cdf, Some(_)) => self.before[band.start],
            (Quantity::Sf, Some(_)) => self.after[band.end],
            _ => 0.0,
        };
        passed
            + response.sum(quantity, y, self.positions[band.clone()].iter().zip(&self.masses[band]))
    }

    /// Σ mass × (position - centre), and the same for its square.
    pub fn moments(&self, centre: f64) -> [f64; 2] {
        let centre = centre - self.origin;
        vectorised!(|simd| {
            let (mut first, mut second) = (splat(simd, 0.0), splat(simd, 0.0));
            for (position, mass) in self.positions.iter().zip(&self.masses) {
                let distance = position.load(simd) - centre;
                let moment = distance * mass.load(simd);
                first += moment;
                second = moment.mul_add(distance, second);
            }
            [first.reduce_sum(), second.reduce_sum()]
        })
    }

    /// Σ mass × the kernel's mean distance beyond `wall`, on this `side` of it.
    pub fn overshoot(&self, response: &Response, wall: f64, side: f64) -> f64 {
        let (wall, scale) = (wall - self.origin, side / response.bandwidth);
        vectorised!(|simd| {
            let mut sum = splat(simd, 0.0);
            for (position, mass) in self.positions.iter().zip(&self.masses) {
                let u = (wall - position.load(simd)) * scale;
                let beyond = response.kernel.overshoot(u.abs()) - u.min(0.0);
                sum = beyond.mul_add(mass.load(simd), sum);
            }
            sum.reduce_sum() * response.bandwidth
        })
    }

    /// Each point that has mass, measured from the origin, and its mass.
    pub fn points(&self) -> impl Iterator<Item = (f64, f64)> {
        (self.positions.iter().zip(&self.masses))
            .flat_map(|(positions, masses)| positions.0.into_iter().zip(masses.0))
            .filter(|&(_, mass)| mass != 0.0)
    }
}
