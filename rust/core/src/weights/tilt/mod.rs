//! The tilt: the λ that minimises -Σ sᵢ ln(1 + λ·vᵢ) over a ball, where vᵢ = zᵢ kᵢ.
//!
//! This is the dual problem of empirical likelihood (Owen, 2001, section 3.14). It is solved by
//! Newton's method, with each step confined to the ball as in Moré and Sorensen (1983). Every
//! 1 + λ·vᵢ stays positive. Here k is the neighbourhood's kernel, so λ and the radius carry its scale.
//!
//! The tilt barely moves a row whose kernel is small. So the steps visit only the other, *active*
//! rows. The inactive ones add a constant to the gradient, which a pass over them then corrects.

mod active;

use crate::index::{Neighbourhood, Tree};
use crate::numeric::cholesky::{Cholesky, diagonal, dot};
use crate::numeric::simd::*;
use active::ActiveRows;

/// No 1 + λ·v may decrease by more than this share in one step.
const MAX_DECREASE: f64 = 0.7;
/// Full steps can cycle. Damped ones always converge, and take over after this many.
const MAX_FULL_STEPS: usize = 40;
const MAX_STEPS: usize = 200;
/// Without the ball, each step can at most double a λ that may be as large as a double gets.
const MAX_UNGUARDED_STEPS: usize = 2000;
/// A smaller 1 + λ·v is mostly rounding.
const AT_POLE: f64 = 1e-14;
/// After this many corrections for the inactive rows, all rows become active.
const MAX_CORRECTIONS: usize = 4;
/// Among fewer vectors, setting the inactive rows apart saves nothing.
const MIN_VECTORS_TO_SPLIT: usize = 64;
/// Tuned for speed alone: the least kernel of an active row, in 1, 2, … columns. More columns put
/// more of the rows far from x.
const THRESHOLDS: [f64; 5] = [5e-6, 4e-4, 8e-4, 1.6e-3, 3e-3];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Solution {
    /// The constraint Σ w z = 0 holds.
    Interior,
    OnBall,
    /// There is no minimum, or it was not reached.
    Missing,
}

/// A column that is tilted.
#[derive(Clone, Copy)]
pub struct Column {
    pub number: usize,
    pub x: f64,
    pub inverse_bandwidth: f64,
}

impl Column {
    /// Eight rows' values less x.
    #[inline(always)]
    fn offset<S: Simd>(self, simd: S, rows: &[Lanes]) -> Vector<S> {
        rows[self.number].load(simd) - self.x
    }
}

/// Sums over the rows, with w = s k and r = 1/(1 + λ·v).
#[derive(Clone, Copy, Default)]
pub struct TiltSums {
    /// Σ w r.
    pub total: f64,
    /// Σ w²/s.
    pub plain_square: f64,
    /// Σ w² r/s.
    pub cross: f64,
    /// Σ w² r²/s.
    pub tilted_square: f64,
}

impl std::ops::Add for TiltSums {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            total: self.total + other.total,
            plain_square: self.plain_square + other.plain_square,
            cross: self.cross + other.cross,
            tilted_square: self.tilted_square + other.tilted_square,
        }
    }
}

/// Which of the neighbourhood's vectors a pass visits.
#[derive(Clone, Copy)]
enum Vectors {
    Active,
    Mixed,
    Inactive,
}

#[derive(Default)]
pub struct Newton {
    pub columns: Vec<Column>,
    /// One for each of those.
    pub lambda: Vec<f64>,
    /// Each row's w r.
    pub tilted: Vec<Lanes>,
    pub sums: TiltSums,
    active: ActiveRows,
    /// Σ w z r over the inactive rows, as a share of the total weight, at some earlier λ.
    inactive_descent: Vec<f64>,
    step: Vec<f64>,
    /// λ plus the step.
    target: Vec<f64>,
    /// The ball's Lagrange multiplier at the last step, from which the next one starts.
    multiplier: f64,
    cholesky: Cholesky,
}

impl Newton {
    /// Tilts its `columns`, so that each 1 + λ·v is right to about a relative `precision`.
    pub fn solve(
        &mut self,
        near: &Neighbourhood,
        tree: &Tree,
        radius: f64,
        precision: f64,
    ) -> Solution {
        self.multiplier = 0.0;
        self.lambda.clear();
        self.lambda.resize(self.columns.len(), 0.0);
        self.inactive_descent.clone_from(&self.lambda);
        self.tilted.resize(near.vectors.len(), Lanes::ZERO);
        if radius.is_finite()
            && near.vectors.len() >= MIN_VECTORS_TO_SPLIT
            && let Some(solution) = self.solve_on_active_rows(near, tree, radius, precision)
        {
            return solution;
        }
        self.inactive_descent.fill(0.0);
        self.active.select(near, tree, &self.columns, 0.0);
        let (solution, _) = self.iterate(radius, precision);
        (self.sums, _) = self.apply(near, tree, Vectors::Active, 0.0);
        solution
    }

    /// For each column, the largest |z k|.
    pub fn extents(&self) -> &[f64] {
        &self.active.extents
    }

    fn solve_on_active_rows(
        &mut self,
        near: &Neighbourhood,
        tree: &Tree,
        radius: f64,
        precision: f64,
    ) -> Option<Solution> {
        let d = self.lambda.len();
        let threshold = THRESHOLDS[d.min(THRESHOLDS.len()) - 1];
        self.active.select(near, tree, &self.columns, threshold);
        self.iterate(radius, precision.max(threshold));
        for _ in 0..MAX_CORRECTIONS {
            self.inactive_descent.fill(0.0);
            let (inactive_sums, share) = self.apply(near, tree, Vectors::Inactive, threshold);
            let (_, mixed_share) = self.apply(near, tree, Vectors::Mixed, threshold);
            let (solution, moved) = self.iterate(radius, precision);
            // The inactive rows' factors, which are from before this move, have changed by at most
            // 4 × threshold × moved. Tuned: they count by their weight, but as 2% at least.
            let staleness = 4.0 * threshold * moved * (share + mixed_share).max(0.02);
            if staleness <= precision && solution != Solution::Missing {
                self.sums = self.apply(near, tree, Vectors::Active, threshold).0 + inactive_sums;
                return Some(solution);
            }
        }
        None
    }

    /// Takes steps until they are small. Also returns about how far any 1 + λ·v has moved in all.
    fn iterate(&mut self, radius: f64, precision: f64) -> (Solution, f64) {
        let steps = if radius.is_finite() { MAX_STEPS } else { MAX_UNGUARDED_STEPS };
        let mut moved = 0.0;
        for iteration in 0..steps {
            let least_denominator = self.active.differentiate(&self.lambda);
            for (descent, rest) in self.active.derivatives.iter_mut().zip(&self.inactive_descent) {
                *descent += rest;
            }
            let solution = self.choose_step(radius);
            // The error after a step is about the square of that step.
            let small = precision.sqrt().max(1e-15 / least_denominator);
            let terms = self.step.iter().zip(&self.active.extents).map(|(s, e)| s.abs() * e);
            let bound = terms.sum::<f64>() / least_denominator;
            // The true changes cost a pass, which is worth it only if the bound holds things up.
            let (decrease, increase) = if bound > small && (bound > MAX_DECREASE || iteration > 3) {
                self.active.largest_changes(&self.lambda, &self.step)
            } else {
                (bound, bound)
            };
            let change = decrease.max(increase);
            // If no 1 + λ·v decreases, the objective falls for ever: x is outside the hull.
            let is_unbounded = decrease <= 0.0 && change > small && radius.is_infinite();
            if is_unbounded || !change.is_finite() || least_denominator <= 0.0 {
                break;
            }
            let mut length = MAX_DECREASE / decrease.max(MAX_DECREASE);
            if iteration >= MAX_FULL_STEPS && change > 0.1 {
                length = length.min(0.5);
            }
            // A row with next to no sample weight can put the minimum within rounding of its pole.
            // A step that doubles some 1 + λ·v leads away again, to a point that is no minimum yet.
            if least_denominator < AT_POLE && length * increase < 1.0 {
                return (solution, moved);
            }
            for (lambda, step) in self.lambda.iter_mut().zip(&self.step) {
                *lambda += length * step;
            }
            moved += change;
            if change <= small {
                return (solution, moved);
            }
        }
        (Solution::Missing, moved)
    }

    /// Minimises the quadratic model over the ball: solves (H + μI) step = descent - μλ, with the
    /// multiplier μ ≥ 0 found by Newton's method on 1/|λ + step| = 1/radius.
    fn choose_step(&mut self, radius: f64) -> Solution {
        let d = self.lambda.len();
        let (descent, hessian) = self.active.derivatives.split_at(d);
        let trace: f64 = (0..d).map(|j| hessian[diagonal(j)]).sum();
        // A floor that keeps every product below finite, and is far too small to move the step.
        let floor = if radius.is_finite() { 1e-60 } else { 0.0 };
        // Any smaller multiplier would put λ + step outside the ball.
        let lowest = (dot(descent, descent).sqrt() / (2.0 * radius) - trace).max(floor);
        let mut multiplier = self.multiplier.max(lowest);
        for _ in 0..50 {
            self.cholesky.factor(hessian, d, multiplier);
            self.step.clear();
            self.step.extend(descent.iter().zip(&self.lambda).map(|(g, l)| g - multiplier * l));
            self.cholesky.solve(&mut self.step);
            self.target.clear();
            self.target.extend(self.step.iter().zip(&self.lambda).map(|(s, l)| s + l));
            let size = dot(&self.target, &self.target).sqrt();
            // A long step need not land exactly on the ball: the next ones correct it.
            let for_step = 0.01 * dot(&self.step, &self.step) / radius;
            let slack = for_step.max(1e-12 * radius).min(0.01 * radius);
            if size <= radius + slack && (multiplier == lowest || size >= radius - slack) {
                break;
            }
            self.cholesky.whiten(&mut self.target);
            multiplier += (size / radius - 1.0) * size * size / dot(&self.target, &self.target);
            multiplier = multiplier.max(lowest);
        }
        self.multiplier = multiplier;
        if multiplier > floor { Solution::OnBall } else { Solution::Interior }
    }

    /// Sets `tilted` for some vectors, and adds their rows under `threshold` to `inactive_descent`.
    ///
    /// Returns the vectors' sums, and the share of the weight that those inactive rows have.
    fn apply(
        &mut self,
        near: &Neighbourhood,
        tree: &Tree,
        which: Vectors,
        threshold: f64,
    ) -> (TiltSums, f64) {
        let indices = match which {
            Vectors::Active => &self.active.partition.active,
            Vectors::Mixed => &self.active.partition.mixed,
            Vectors::Inactive => &self.active.partition.inactive,
        };
        let tilted = &mut self.tilted[..];
        let descents = &mut self.inactive_descent[..];
        let columns = &self.columns[..];
        let vectors = &near.vectors[..];
        let kernel = &near.kernel[..];
        let weights = &near.weights[..];
        vectorised!(|simd| unrolled!(self.lambda.len(), splat(simd, 0.0), |d, room| {
            // The descent and λ are kept in data units, which spares a product for each column.
            let columns = &columns[..d];
            let (descent, slopes) = room.split_at_mut(d);
            for column in 0..d {
                slopes[column] =
                    splat(simd, self.lambda[column] * columns[column].inverse_bandwidth);
            }
            let view = tree.view();
            let threshold = splat(simd, threshold);
            let count = kernel.len();
            let vectors = &vectors[..count];
            let weights = &weights[..count];
            let tilted = &mut tilted[..count];
            let [mut total, mut plain, mut cross, mut square, mut inactive] = [splat(simd, 0.0); 5];
            for &index in indices {
                let index = index as usize;
                let k = kernel[index].load(simd);
                let w = weights[index].load(simd);
                let rows = view.rows(vectors[index] as usize);
                let mut along = splat(simd, 0.0);
                for column in 0..d {
                    along = columns[column].offset(simd, rows).mul_add(slopes[column], along);
                }
                let r = 1.0 / along.mul_add(k, 1.0);
                let moved = w * r;
                let if_inactive = only(k.simd_lt(threshold), moved);
                for column in 0..d {
                    let offset = columns[column].offset(simd, rows);
                    descent[column] = offset.mul_add(if_inactive, descent[column]);
                }
                total += moved;
                inactive += if_inactive;
                plain = w.mul_add(k, plain);
                cross = moved.mul_add(k, cross);
                square = moved.mul_add(k * r, square);
                tilted[index] = moved.into();
            }
            for column in 0..d {
                descents[column] +=
                    descent[column].reduce_sum() * columns[column].inverse_bandwidth / near.total;
            }
            let sums = TiltSums {
                total: total.reduce_sum(),
                plain_square: plain.reduce_sum(),
                cross: cross.reduce_sum(),
                tilted_square: square.reduce_sum(),
            };
            (sums, inactive.reduce_sum() / near.total)
        }))
    }
}
