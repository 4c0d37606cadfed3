//! From a neighbourhood's kernel weights to those of the chosen estimator.

use crate::cholesky::{Cholesky, diagonal, dot};
use crate::sample::Neighbourhood;
use crate::simd::*;
use crate::tilt::{Moments, Newton, Solution, projection};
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
    moments: Moments,
    cholesky: Cholesky,
}

impl Reweighting {
    /// Multiplies the weights of `near`, which has `d` continuous columns, and keeps their total.
    pub fn apply(
        &mut self,
        method: Method,
        near: &mut Neighbourhood,
        d: usize,
        precision: f64,
    ) -> Result<()> {
        (self.factor, self.guarded, self.failed) = (Factor::One, false, false);
        self.spread.clear();
        self.direction.clear();
        match method {
            _ if d == 0 => {}
            Method::NadarayaWatson => {}
            Method::LocalLinear => self.fit_plane(near, d),
            Method::Reweighted => self.tilt_with_guard(near, d, precision),
            Method::Unguarded => {
                let empty = near.log_peak < crate::kernel::LOG_ZERO;
                if self.tilt(near, d, f64::INFINITY, precision) == Solution::Missing || empty {
                    return Err(Error::OutsideHull);
                }
                let tilted = near.total / self.tilted_sums(near, d)[0];
                self.factor = Factor::Tilted { plain: 0.0, tilted };
            }
        }
        if !matches!(self.factor, Factor::One) {
            let rows = near.offsets.chunks_exact(d).zip(&near.kernel).zip(&mut near.weights);
            vectorised!(|simd| {
                for ((z, k), w) in rows {
                    *w = (w.load(simd) * self.factor(z, k.load(simd))).into();
                }
            });
        }
        Ok(())
    }

    /// The factor for any rows, given their offsets and their kernel on the neighbourhood's scale.
    #[inline(always)]
    pub fn factor<S: Simd>(&self, offsets: &[Lanes], kernel: Vector<S>) -> Vector<S> {
        let along = projection(kernel.simd, &self.direction, offsets);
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

    fn fit_plane(&mut self, near: &Neighbourhood, d: usize) {
        self.moments.measure(near, d, None);
        let (mean, second) = self.moments.parts(d);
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

    fn tilt(&mut self, near: &Neighbourhood, d: usize, radius: f64, precision: f64) -> Solution {
        let solution = self.newton.solve(near, d, radius, precision);
        self.direction.extend(&self.newton.lambda);
        self.spread.extend(&self.newton.reach);
        solution
    }

    fn tilt_with_guard(&mut self, near: &Neighbourhood, d: usize, precision: f64) {
        let peak = near.log_peak.exp();
        if peak < FADED {
            self.guarded = true;
            return;
        }
        let solution = self.tilt(near, d, LARGEST_TILT * peak, precision);
        let [total, plain_square, cross, tilted_square] = self.tilted_sums(near, d);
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

    /// With r = 1/(1 + λ·v): Σ w r, Σ w k, Σ w k r and Σ w k r².
    fn tilted_sums(&self, near: &Neighbourhood, d: usize) -> [f64; 4] {
        let rows = near.offsets.chunks_exact(d).zip(&near.kernel).zip(&near.weights);
        vectorised!(|simd| {
            let [mut total, mut plain, mut cross, mut tilted] = [splat(simd, 0.0); 4];
            for ((z, k), w) in rows {
                let (k, w) = (k.load(simd), w.load(simd));
                let inverse = 1.0 / projection(simd, &self.direction, z).mul_add(k, 1.0);
                let (moved, shape) = (w * inverse, k * inverse);
                total += moved;
                plain = w.mul_add(k, plain);
                cross = moved.mul_add(k, cross);
                tilted = moved.mul_add(shape, tilted);
            }
            [total.reduce_sum(), plain.reduce_sum(), cross.reduce_sum(), tilted.reduce_sum()]
        })
    }
}
