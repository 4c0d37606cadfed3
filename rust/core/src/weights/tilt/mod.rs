//! Newton's method for the λ that minimises -Σ sᵢ ln(1 + λ·zᵢ kᵢ) over a ball.
//!
//! Here k is the neighbourhood's kernel, so λ and the radius carry its scale. The tilt barely moves
//! a faint row, so the iteration visits only the bright ones, and all rows then check the result.

mod bright;

pub use bright::Bright;

use crate::index::{Neighbourhood, Tree};
use crate::numeric::cholesky::{Cholesky, diagonal, dot};
use crate::numeric::simd::*;

/// No 1 + λ·v may fall by more than this share in one step.
const LARGEST_FALL: f64 = 0.7;
/// Full steps can cycle. Damped ones always converge, and take over after this many.
const FULL_STEPS: usize = 40;
/// Among fewer vectors, setting the faint rows apart saves nothing.
const MANY_VECTORS: usize = 64;
/// The kernel under which a row is faint, by the number of columns, which put more rows at the rim.
const FAINT: [f64; 5] = [5e-6, 4e-4, 8e-4, 1.6e-3, 3e-3];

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
    pub bright: Bright,
    /// With r = 1/(1 + λ·v): each row's w r.
    pub tilted: Vec<Lanes>,
    /// Σ w r, Σ w k, Σ w k r and Σ w k r².
    pub sums: [f64; 4],
    /// Σ w z r over the faint rows, as a share of the total weight, at some earlier λ.
    faint_pull: Vec<f64>,
    step: Vec<f64>,
    target: Vec<f64>,
    /// The multiplier of the ball at the last step, from which the next one starts.
    shift: f64,
    cholesky: Cholesky,
}

impl Newton {
    /// Sets `lambda`, so that each 1 + λ·v is right to about a relative `precision`.
    pub fn solve(
        &mut self,
        near: &Neighbourhood,
        tree: &Tree,
        radius: f64,
        precision: f64,
    ) -> Solution {
        let d = near.centre.dimension();
        self.shift = 0.0;
        self.lambda.clear();
        self.lambda.resize(d, 0.0);
        self.faint_pull.clone_from(&self.lambda);
        self.tilted.resize(near.vectors.len(), Lanes::ZERO);
        if radius.is_finite() && near.vectors.len() >= MANY_VECTORS {
            let least = FAINT[d.min(FAINT.len()) - 1];
            self.bright.select(near, tree, least);
            self.iterate(radius, precision.max(least));
            for _ in 0..4 {
                self.faint_pull.fill(0.0);
                let (others, most) = self.tilt(near, tree, |b| &b.others, least);
                let (_, more) = self.tilt(near, tree, |b| &b.mixed, least);
                let (solution, moved) = self.iterate(radius, precision);
                if 4.0 * least * (most + more).max(0.02) * moved <= precision
                    && solution != Solution::Missing
                {
                    let (bright, _) = self.tilt(near, tree, |b| &b.vectors, least);
                    self.sums = std::array::from_fn(|index| bright[index] + others[index]);
                    return solution;
                }
            }
            self.faint_pull.fill(0.0);
        }
        self.bright.select(near, tree, 0.0);
        let (solution, _) = self.iterate(radius, precision);
        self.sums = self.tilt(near, tree, |b| &b.vectors, 0.0).0;
        solution
    }

    /// Also returns about how far, in all, any 1 + λ·v has moved.
    fn iterate(&mut self, radius: f64, precision: f64) -> (Solution, f64) {
        // Without the ball, each step can at most double a λ that may be as large as a double gets.
        let steps = if radius.is_finite() { 200 } else { 2000 };
        let mut moved = 0.0;
        for iteration in 0..steps {
            let least = self.bright.measure(Some(&self.lambda));
            (self.bright.moments.iter_mut().zip(&self.faint_pull))
                .for_each(|(sum, pull)| *sum += pull);
            let solution = self.choose_step(radius);
            // The error after a step is about the square of that step.
            let small = precision.sqrt().max(1e-15 / least);
            let bound = self.step.iter().zip(&self.bright.reach).map(|(s, r)| s.abs() * r);
            let (mut fall, mut rise) = [bound.sum::<f64>() / least; 2].into();
            if fall > small && (fall > LARGEST_FALL || iteration > 3) {
                (fall, rise) = self.bright.largest_changes(&self.lambda, &self.step);
            }
            let change = fall.max(rise);
            let recedes = fall <= 0.0 && change > small && radius.is_infinite();
            if recedes || !change.is_finite() {
                break;
            }
            let mut length = LARGEST_FALL / fall.max(LARGEST_FALL);
            if iteration >= FULL_STEPS && change > 0.1 {
                length = length.min(0.5);
            }
            (self.lambda.iter_mut().zip(&self.step)).for_each(|(l, step)| *l += length * step);
            moved += change;
            // A row with next to no mass can put the minimum within rounding of its pole.
            if change <= small || least < 1e-14 {
                return (solution, moved);
            }
        }
        (Solution::Missing, moved)
    }

    /// Minimises the quadratic model over the ball, by Moré and Sorensen's iteration on the shift.
    fn choose_step(&mut self, radius: f64) -> Solution {
        let d = self.lambda.len();
        let (descent, hessian) = self.bright.moments.split_at(d);
        let trace: f64 = (0..d).map(|j| hessian[diagonal(j)]).sum();
        // A floor that keeps every product below finite, and is far too small to move the step.
        let floor = if radius.is_finite() { 1e-60 } else { 0.0 };
        let lowest = (dot(descent, descent).sqrt() / (2.0 * radius) - trace).max(floor);
        let mut shift = self.shift.max(lowest);
        for _ in 0..50 {
            self.cholesky.factor(hessian, d, shift);
            self.step.clear();
            (self.step).extend(descent.iter().zip(&self.lambda).map(|(g, l)| g - shift * l));
            self.cholesky.solve(&mut self.step);
            self.target.clear();
            (self.target).extend(self.step.iter().zip(&self.lambda).map(|(s, l)| s + l));
            let size = dot(&self.target, &self.target).sqrt();
            // A long step need not land exactly on the ball: the next ones correct it.
            let slack = (1e-12 * radius)
                .max(0.01 * dot(&self.step, &self.step) / radius)
                .min(0.01 * radius);
            if size <= radius + slack && (shift == lowest || size >= radius - slack) {
                break;
            }
            self.cholesky.whiten(&mut self.target);
            shift += (size / radius - 1.0) * size * size / dot(&self.target, &self.target);
            shift = shift.max(lowest);
        }
        self.shift = shift;
        if shift > floor { Solution::OnBall } else { Solution::Interior }
    }

    /// Sets `tilted` for some of the vectors, and adds their rows
    /// under `least` to `faint_pull`. Returns their part of `sums`, and those rows' share of the weight.
    fn tilt(
        &mut self,
        near: &Neighbourhood,
        tree: &Tree,
        which: fn(&Bright) -> &Vec<u32>,
        least: f64,
    ) -> ([f64; 4], f64) {
        let indices = which(&self.bright);
        let (tilted, pulls) = (&mut self.tilted[..], &mut self.faint_pull[..]);
        let (x, inverse_bandwidths) = (&near.centre.x[..], &near.centre.inverse_bandwidths[..]);
        let (vectors, kernel, weights) = (&near.vectors[..], &near.kernel[..], &near.weights[..]);
        vectorised!(|simd| unrolled!(x.len(), splat(simd, 0.0), |d, room| {
            // In data units, which spares a product for each column.
            let ((pull, slopes), x) = (room.split_at_mut(d), &x[..d]);
            for column in 0..d {
                slopes[column] = splat(simd, self.lambda[column] * inverse_bandwidths[column]);
            }
            let (table, least) = (tree.table(), splat(simd, least));
            let (vectors, weights, tilted) =
                (&vectors[..kernel.len()], &weights[..kernel.len()], &mut tilted[..kernel.len()]);
            let [mut total, mut plain, mut cross, mut square, mut faint] = [splat(simd, 0.0); 5];
            for &index in indices {
                let index = index as usize;
                let (k, w) = (kernel[index].load(simd), weights[index].load(simd));
                let (rows, mut along) =
                    (&table.rows(vectors[index] as usize)[..d], splat(simd, 0.0));
                for column in 0..d {
                    along = (rows[column].load(simd) - x[column]).mul_add(slopes[column], along);
                }
                let inverse = 1.0 / along.mul_add(k, 1.0);
                let moved = w * inverse;
                let pulling = only(k.simd_lt(least), moved);
                for column in 0..d {
                    pull[column] =
                        (rows[column].load(simd) - x[column]).mul_add(pulling, pull[column]);
                }
                (total, faint) = (total + moved, faint + pulling);
                plain = w.mul_add(k, plain);
                cross = moved.mul_add(k, cross);
                square = moved.mul_add(k * inverse, square);
                tilted[index] = moved.into();
            }
            for column in 0..d {
                pulls[column] +=
                    pull[column].reduce_sum() * inverse_bandwidths[column] / near.total;
            }
            let sums =
                [total.reduce_sum(), plain.reduce_sum(), cross.reduce_sum(), square.reduce_sum()];
            (sums, faint.reduce_sum() / near.total)
        }))
    }
}
