//! Newton's method for the λ that minimises -Σ sᵢ ln(1 + λ·zᵢ kᵢ) over a ball.
//!
//! Here k is the neighbourhood's kernel, which peaks at 1, so λ and the radius carry its scale.

use crate::cholesky::{Cholesky, diagonal, dot, triangle};
use crate::sample::Neighbourhood;
use crate::simd::*;

/// No 1 + λ·v may fall by more than this share in one step.
const LARGEST_FALL: f64 = 0.7;
/// Full steps can cycle. Damped ones always converge, and take over after this many.
const FULL_STEPS: usize = 40;

/// Evaluates `$body` with `$d` as a constant in the common dimensions, so that its loops unroll and
/// `$sums`, room for a vector and a triangle of that dimension, stays in registers.
macro_rules! unrolled {
    ($dimension:expr, $zero:expr, |$d:ident, $sums:ident| $body:expr) => {
        unrolled!($dimension, $zero, $d, $sums, $body, 1 2 3 4 5)
    };
    ($dimension:expr, $zero:expr, $d:ident, $sums:ident, $body:expr, $($common:literal)*) => {
        match $dimension {
            $($common => {
                let ($d, $sums) = ($common, &mut [$zero; $common + triangle($common)][..]);
                $body
            })*
            $d => {
                let $sums = &mut vec![$zero; $d + triangle($d)][..];
                $body
            }
        }
    };
}

#[inline(always)]
pub fn projection<S: Simd>(simd: S, direction: &[f64], offsets: &[Lanes]) -> Vector<S> {
    let mut sum = splat(simd, 0.0);
    for (z, &component) in offsets.iter().zip(direction) {
        sum = z.load(simd).mul_add(component, sum);
    }
    sum
}

/// The first and second moments of z: a vector, then a lower triangle.
#[derive(Default)]
pub struct Moments(Vec<f64>);

impl Moments {
    pub fn parts(&self, d: usize) -> (&[f64], &[f64]) {
        self.0.split_at(d)
    }

    /// With `lambda`, minus the objective's gradient and its Hessian; without, Σ w z and Σ w z zᵀ.
    /// Both are divided by the total weight. Returns the least 1 + λ·v.
    pub fn measure(&mut self, near: &Neighbourhood, d: usize, lambda: Option<&[f64]>) -> f64 {
        self.0.resize(d + triangle(d), 0.0);
        let moments = &mut self.0[..];
        vectorised!(|simd| unrolled!(d, splat(simd, 0.0), |d, sums| {
            let lambda = lambda.map(|lambda| &lambda[..d]);
            let mut least = splat(simd, 1.0);
            for ((z, k), w) in near.offsets.chunks_exact(d).zip(&near.kernel).zip(&near.weights) {
                let (mut first, mut second) = (w.load(simd), w.load(simd));
                if let Some(lambda) = lambda {
                    let denominator = projection(simd, lambda, z).mul_add(k.load(simd), 1.0);
                    least = least.min(denominator);
                    let inverse = 1.0 / denominator;
                    first *= inverse;
                    second = first * (k.load(simd) * inverse);
                }
                for i in 0..d {
                    sums[i] = z[i].load(simd).mul_add(first, sums[i]);
                    let scaled = z[i].load(simd) * second;
                    for (j, z) in z[..=i].iter().enumerate() {
                        let sum = &mut sums[d + triangle(i) + j];
                        *sum = z.load(simd).mul_add(scaled, *sum);
                    }
                }
            }
            for (sum, moment) in sums.iter().zip(moments) {
                *moment = sum.reduce_sum() / near.total;
            }
            least.reduce_min()
        }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Solution {
    /// The constraint Σ w z = 0 holds.
    Interior,
    OnBall,
    /// There is no minimum, or it was not reached.
    Missing,
}

#[derive(Default)]
pub struct Newton {
    pub lambda: Vec<f64>,
    /// For each column, the largest |z k|.
    pub reach: Vec<f64>,
    step: Vec<f64>,
    target: Vec<f64>,
    moments: Moments,
    cholesky: Cholesky,
}

impl Newton {
    /// Sets `lambda`, so that each 1 + λ·v is right to about a relative `precision`.
    pub fn solve(
        &mut self,
        near: &Neighbourhood,
        d: usize,
        radius: f64,
        precision: f64,
    ) -> Solution {
        self.lambda.clear();
        self.lambda.resize(d, 0.0);
        self.measure_reach(near, d);
        // Without the ball, each step can at most double a λ that may be as large as a double gets.
        let steps = if radius.is_finite() { 200 } else { 2000 };
        for iteration in 0..steps {
            let least = self.moments.measure(near, d, Some(&self.lambda));
            let solution = self.choose_step(d, radius);
            // The error after a step is about the square of that step.
            let small = precision.sqrt().max(1e-15 / least);
            let bound = self.step.iter().zip(&self.reach).map(|(s, r)| s.abs() * r);
            let (mut fall, mut rise) = [bound.sum::<f64>() / least; 2].into();
            if fall > small && (fall > LARGEST_FALL || iteration > 3) {
                (fall, rise) = self.largest_changes(near, d);
            }
            let change = fall.max(rise);
            let recedes = fall <= 0.0 && change > small && radius.is_infinite();
            if recedes || !change.is_finite() {
                return Solution::Missing;
            }
            let mut length = LARGEST_FALL / fall.max(LARGEST_FALL);
            if iteration >= FULL_STEPS && change > 0.1 {
                length = length.min(0.5);
            }
            (self.lambda.iter_mut().zip(&self.step)).for_each(|(l, step)| *l += length * step);
            // A row with next to no mass can put the minimum within rounding of its pole.
            if change <= small || least < 1e-14 {
                return solution;
            }
        }
        Solution::Missing
    }

    /// Minimises the quadratic model over the ball, by Moré and Sorensen's iteration on the shift.
    fn choose_step(&mut self, d: usize, radius: f64) -> Solution {
        let (descent, hessian) = self.moments.parts(d);
        let trace: f64 = (0..d).map(|j| hessian[diagonal(j)]).sum();
        // A floor that keeps every product below finite, and is far too small to move the step.
        let floor = if radius.is_finite() { 1e-60 } else { 0.0 };
        let mut shift = (dot(descent, descent).sqrt() / (2.0 * radius) - trace).max(floor);
        for _ in 0..50 {
            self.cholesky.factor(hessian, d, shift);
            self.step.clear();
            (self.step).extend(descent.iter().zip(&self.lambda).map(|(g, l)| g - shift * l));
            self.cholesky.solve(&mut self.step);
            self.target.clear();
            (self.target).extend(self.step.iter().zip(&self.lambda).map(|(s, l)| s + l));
            let size = dot(&self.target, &self.target).sqrt();
            if size <= radius * (1.0 + 1e-12) {
                break;
            }
            self.cholesky.whiten(&mut self.target);
            shift += (size / radius - 1.0) * size * size / dot(&self.target, &self.target);
        }
        if shift > floor { Solution::OnBall } else { Solution::Interior }
    }

    fn measure_reach(&mut self, near: &Neighbourhood, d: usize) {
        self.reach.resize(d, 0.0);
        vectorised!(|simd| unrolled!(d, splat(simd, 0.0), |d, largest| {
            for (z, k) in near.offsets.chunks_exact(d).zip(&near.kernel) {
                for (largest, z) in largest.iter_mut().zip(z) {
                    *largest = largest.max(z.load(simd).abs() * k.load(simd));
                }
            }
            for (largest, reach) in largest[..d].iter().zip(&mut self.reach) {
                *reach = largest.reduce_max();
            }
        }));
    }

    /// The largest relative fall and rise of any 1 + λ·v under the full step.
    fn largest_changes(&self, near: &Neighbourhood, d: usize) -> (f64, f64) {
        vectorised!(|simd| {
            let (mut low, mut high) = (splat(simd, 0.0), splat(simd, 0.0));
            for (z, k) in near.offsets.chunks_exact(d).zip(&near.kernel) {
                let k = k.load(simd);
                let change = projection(simd, &self.step, z) * k
                    / projection(simd, &self.lambda, z).mul_add(k, 1.0);
                (low, high) = (low.min(change), high.max(change));
            }
            (-low.reduce_min(), high.reduce_max())
        })
    }
}
