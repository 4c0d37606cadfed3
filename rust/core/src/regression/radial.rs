//! A sum of Gaussian bumps: f(x) = Σⱼ aⱼ exp(-|x - cⱼ|²/2) (Poggio and Girosi, 1990).
//!
//! Invariant: the centres that fill the last vector have a coefficient of 0.

use super::predict_in_parts;
use crate::Result;
use crate::numeric::simd::*;
use crate::runtime::pool::Workers;

pub struct RadialBasis {
    width: usize,
    /// For each eight centres: their `width` coordinates, then their coefficients.
    table: Vec<Lanes>,
}

impl RadialBasis {
    /// `centres` has `width` coordinates for each of the `coefficients`.
    pub fn new(centres: &[f64], width: usize, coefficients: &[f64]) -> Self {
        let mut table = vec![Lanes::ZERO; coefficients.len().div_ceil(LANES) * (width + 1)];
        for (index, (centre, coefficient)) in centres.chunks(width).zip(coefficients).enumerate() {
            let vectors = &mut table[index / LANES * (width + 1)..];
            for (vector, &value) in vectors.iter_mut().zip(centre.iter().chain([coefficient])) {
                vector.0[index % LANES] = value;
            }
        }
        Self { width, table }
    }

    pub fn predict(
        &self,
        points: &[f64],
        predictions: &mut [f64],
        workers: &Workers,
    ) -> Result<()> {
        let cost = self.table.len();
        predict_in_parts((points, self.width), predictions, cost, workers, |points, sums| {
            for (point, sum) in points.chunks(self.width).zip(sums) {
                *sum = self.at(point);
            }
        })
    }

    fn at(&self, point: &[f64]) -> f64 {
        vectorised!(|simd| {
            let mut sum = splat(simd, 0.0);
            for vectors in self.table.chunks_exact(self.width + 1) {
                let mut square = splat(simd, 0.0);
                for (coordinate, &x) in vectors.iter().zip(point) {
                    let offset = coordinate.load(simd) - x;
                    square = offset.mul_add(offset, square);
                }
                sum = exp(square * -0.5).mul_add(vectors[self.width].load(simd), sum);
            }
            sum.reduce_sum()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_matches_its_formula() {
        let centres: Vec<_> = (0..22).map(|index| f64::from(index).sin()).collect();
        let coefficients: Vec<_> = (0..11).map(|index| f64::from(index) - 4.0).collect();
        let expected: f64 = (centres.chunks(2).zip(&coefficients))
            .map(|(c, a)| a * (-0.5 * ((c[0] - 0.3).powi(2) + (c[1] + 1.0).powi(2))).exp())
            .sum();
        let basis = RadialBasis::new(&centres, 2, &coefficients);
        let mut sums = [0.0];
        basis.predict(&[0.3, -1.0], &mut sums, &Workers::unwatched(1)).unwrap();
        assert!((sums[0] - expected).abs() < 1e-11);
    }
}
