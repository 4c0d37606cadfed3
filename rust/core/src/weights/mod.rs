//! From a neighbourhood's kernel weights to those of the chosen estimator.

pub mod plane;
pub(crate) mod tilt;
pub mod widening;

use crate::index::{Centre, Neighbourhood, Tree};
use crate::numeric::cholesky::{Cholesky, diagonal, dot};
use crate::numeric::simd::*;
use crate::weights::tilt::{Newton, Solution};
use crate::{Error, Result};

/// The guard's bound on |λ|.
const LARGEST_TILT: f64 = 10.0;
/// The guard keeps at least this share of Nadaraya-Watson's effective size.
const KEPT_SIZE: f64 = 0.5;
/// Where the kernel is nowhere larger, no tilt in the ball moves a weight.
const FADED: f64 = 1e-30;
/// Local-linear weights give way where a pivot or their sum has lost this much.
const SINGULAR: f64 = 1e-9;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    NadarayaWatson,
    LocalLinear,
    Reweighted,
    /// Reweighted, without the guard.
    Unguarded,
}

/// The factor by which an estimator's weights differ from Nadaraya-Watson's.
#[derive(Clone, Copy, Default)]
enum Factor {
    #[default]
    One,
    /// (1 - direction·z) times `scale`.
    Linear { scale: f64 },
    /// `plain` + `tilted`/(1 + direction·z k).
    Tilted { plain: f64, tilted: f64 },
}

#[derive(Default)]
pub struct Reweighting {
    /// Whether the weights are anything but the method's own formula.
    pub guarded: bool,
    /// For each column, how far the rows that carry the weight reach from x, in bandwidths. The
    /// shorter this is, the more the faint rows beyond them matter.
    pub spread: Vec<f64>,
    /// Whether iteration stopped short. Only signed masses are known to cause that.
    pub failed: bool,
    factor: Factor,
    direction: Vec<f64>,
    newton: Newton,
    cholesky: Cholesky,
}

impl Reweighting {
    /// Multiplies the weights of `near`, a neighbourhood in `tree`, and keeps their total.
    pub fn apply(
        &mut self,
        method: Method,
        near: &mut Neighbourhood,
        tree: &Tree,
        precision: f64,
    ) -> Result<()> {
        (self.factor, self.guarded, self.failed) = (Factor::One, false, false);
        self.spread.clear();
        self.direction.clear();
        match method {
            _ if near.centre.dimension() == 0 => {}
            Method::NadarayaWatson => {}
            Method::LocalLinear => self.fit_plane(near, tree),
            Method::Reweighted => self.tilt_with_guard(near, tree, precision),
            Method::Unguarded => {
                let empty = near.log_peak < crate::kernel::LOG_ZERO;
                if self.tilt(near, tree, f64::INFINITY, precision) == Solution::Missing || empty {
                    return Err(Error::OutsideHull);
                }
                self.factor =
                    Factor::Tilted { plain: 0.0, tilted: near.total / self.newton.sums[0] };
            }
        }
        vectorised!(|simd| match self.factor {
            Factor::One => {}
            Factor::Linear { scale } => {
                let mut sum = splat(simd, 0.0);
                for ((&vector, k), w) in
                    near.vectors.iter().zip(&near.kernel).zip(&mut near.weights)
                {
                    let factor =
                        self.factor(&near.centre, tree.rows(vector as usize), k.load(simd));
                    *w = (w.load(simd) * factor).into();
                    sum += w.load(simd);
                }
                // Near a singular plane `scale` has lost digits, which the sum restores.
                let correction = near.total / sum.reduce_sum();
                for w in &mut near.weights {
                    *w = (w.load(simd) * correction).into();
                }
                self.factor = Factor::Linear { scale: scale * correction };
            }
            Factor::Tilted { plain, tilted } => {
                for (w, moved) in near.weights.iter_mut().zip(&self.newton.tilted) {
                    *w = w.load(simd).mul_add(plain, moved.load(simd) * tilted).into();
                }
            }
        });
        Ok(())
    }

    /// The factor for any eight rows, given their kernel on the neighbourhood's scale.
    #[inline(always)]
    pub fn factor<S: Simd>(&self, centre: &Centre, rows: &[Lanes], kernel: Vector<S>) -> Vector<S> {
        let mut along = splat(kernel.simd, 0.0);
        for (column, &component) in self.direction.iter().enumerate() {
            along = centre.offset(kernel.simd, rows, column).mul_add(component, along);
        }
        match self.factor {
            Factor::One => splat(kernel.simd, 1.0),
            Factor::Linear { scale } => (1.0 - along) * scale,
            Factor::Tilted { plain, tilted } => plain + tilted / along.mul_add(kernel, 1.0),
        }
    }

    /// λ for a kernel that peaks at 1. It is zero wherever there is no tilt.
    pub fn lambda(&self, near: &Neighbourhood, column: usize) -> f64 {
        match self.factor {
            Factor::Tilted { .. } => self.direction[column] * (-near.log_peak).exp().min(f64::MAX),
            _ => 0.0,
        }
    }

    fn fit_plane(&mut self, near: &Neighbourhood, tree: &Tree) {
        let (all, d) = (&mut self.newton.bright, near.centre.dimension());
        all.select(near, tree, 0.0);
        all.measure(None);
        let (mean, second) = all.moments.split_at(d);
        let pivot = self.cholesky.factor(second, d, 0.0);
        self.direction.extend(mean);
        self.cholesky.solve(&mut self.direction);
        let remaining = 1.0 - dot(&self.direction, mean);
        let spread = |j| (second[diagonal(j)] * pivot * remaining.max(0.0)).sqrt();
        self.spread.extend((0..d).map(spread));
        if pivot > SINGULAR && remaining > SINGULAR {
            self.factor = Factor::Linear { scale: remaining.recip() };
        } else {
            self.guarded = true;
        }
    }

    fn tilt(&mut self, near: &Neighbourhood, tree: &Tree, radius: f64, precision: f64) -> Solution {
        let solution = self.newton.solve(near, tree, radius, precision);
        self.direction.extend(&self.newton.lambda);
        self.spread.extend(&self.newton.bright.reach);
        solution
    }

    fn tilt_with_guard(&mut self, near: &Neighbourhood, tree: &Tree, precision: f64) {
        if near.log_peak < FADED.ln() {
            self.guarded = true;
            return;
        }
        let solution = self.tilt(near, tree, LARGEST_TILT * near.log_peak.exp(), precision);
        let [total, plain_square, cross, tilted_square] = self.newton.sums;
        // With Nadaraya-Watson's weights scaled to Σ w²/s = 1, and e the move to the tilted ones:
        let scale = near.total / total;
        let along = scale * cross / plain_square - 1.0; // Σ w e/s
        let length = scale * scale * tilted_square / plain_square - 2.0 * along - 1.0; // Σ e²/s
        let room = KEPT_SIZE.recip() - 1.0;
        let share = if length + 2.0 * along <= room {
            1.0
        } else {
            room / (along + (along * along + length * room).sqrt())
        };
        self.guarded = solution != Solution::Interior || share < 1.0;
        self.failed = solution == Solution::Missing;
        if share.is_finite() {
            self.factor = Factor::Tilted { plain: 1.0 - share, tilted: share * scale };
        }
    }
}
