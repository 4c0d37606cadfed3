//! The factor by which a method's weights differ from Nadaraya-Watson's.
//!
//! The paper's tilt does not exist outside the convex hull of the rows, and near the hull it puts
//! all the weight on one or two of them. So the *guard* keeps λ in a ball, and then moves from
//! Nadaraya-Watson's weights towards the tilted ones only while the effective size (Σw)²/Σ(w²/s)
//! stays at half of theirs or more. Guarded weights are continuous in x, and never negative.

use super::plane::Plane;
use super::tilt::{Column, Newton, Solution, TiltSums};
use crate::index::{Centre, Neighbourhood, Tree};
use crate::kernel::LOG_ZERO;
use crate::numeric::simd::*;
use crate::{Error, Result};

/// The guard's bound on |λ|.
pub const MAX_TILT: f64 = 10.0;
/// The guard keeps at least this share of Nadaraya-Watson's effective size.
const MIN_KEPT_SIZE: f64 = 0.5;
/// Where the kernel is nowhere larger, no tilt in the ball moves a weight.
const MIN_TILTED_KERNEL: f64 = 1e-30;
/// A column is not tilted if that could change no factor by this share of its precision.
const MAX_FLAT_EFFECT: f64 = 0.1;
/// Local-linear weights give way to Nadaraya-Watson's where cancellation leaves only this share.
const SINGULAR: f64 = 1e-9;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    NadarayaWatson,
    LocalLinear,
    Reweighted,
    /// Reweighted, without the guard.
    Unguarded,
}

#[derive(Clone, Copy, Default)]
enum Factor {
    #[default]
    One,
    /// `scale` × (1 + direction·z).
    Linear { scale: f64 },
    /// `plain` + `tilted`/(1 + direction·z k).
    Tilted { plain: f64, tilted: f64 },
}

#[derive(Default)]
pub struct Reweighting {
    pub guarded: bool,
    /// See [`super::Weights::guard_sensitivity`].
    pub guard_sensitivity: f64,
    /// Whether Newton's method stopped short.
    pub failed: bool,
    /// For each tilted column, how far from x the rows that carry the weight lie, in bandwidths.
    pub spreads: Vec<f64>,
    factor: Factor,
    direction: Vec<f64>,
    newton: Newton,
    plane: Plane,
}

impl Reweighting {
    /// Multiplies the weights of `near` by the method's factor in the first `tilted` columns.
    pub fn apply(
        &mut self,
        method: Method,
        tilted: usize,
        near: &mut Neighbourhood,
        tree: &Tree,
        precision: f64,
    ) -> Result<()> {
        self.factor = Factor::One;
        self.guarded = false;
        self.guard_sensitivity = 0.0;
        self.failed = false;
        self.spreads.clear();
        self.direction.clear();
        let inverses = &near.centre.inverse_bandwidths[..tilted];
        match method {
            _ if inverses.iter().all(|&inverse| inverse == 0.0) => {}
            Method::NadarayaWatson => {}
            Method::LocalLinear => self.fit_plane(near, tree, tilted),
            Method::Reweighted => self.tilt_with_guard(near, tree, tilted, precision),
            Method::Unguarded => self.tilt_freely(near, tree, tilted, precision)?,
        }
        Ok(())
    }

    /// The factor and the tilt's denominator for any eight rows, given their kernel.
    #[inline(always)]
    pub fn factor<S: Simd>(
        &self,
        centre: &Centre,
        rows: &[Lanes],
        kernel: Vector<S>,
    ) -> (Vector<S>, Vector<S>) {
        let mut along = splat(kernel.simd, 0.0);
        for (column, &component) in self.direction.iter().enumerate() {
            along = centre.offset(kernel.simd, rows, column).mul_add(component, along);
        }
        let one = splat(kernel.simd, 1.0);
        match self.factor {
            Factor::One => (one, one),
            Factor::Linear { scale } => ((1.0 + along) * scale, one),
            Factor::Tilted { plain, tilted } => {
                let denominator = along.mul_add(kernel, 1.0);
                (plain + tilted / denominator, denominator)
            }
        }
    }

    /// λ, for the kernel on the neighbourhood's scale.
    pub fn lambda(&self, column: usize) -> f64 {
        match (self.factor, self.direction.get(column)) {
            (Factor::Tilted { .. }, Some(&lambda)) => lambda,
            _ => 0.0,
        }
    }

    fn fit_plane(&mut self, near: &mut Neighbourhood, tree: &Tree, d: usize) {
        let Centre { x, inverse_bandwidths } = &near.centre;
        // The weights do not depend on the response, so any column serves as one.
        self.plane.fit_scaled(tree, near, &x[..d], |column| inverse_bandwidths[column], 0, 0.0);
        let Plane { lever, factor_at_centre, pivot, .. } = &self.plane;
        let kept_share = pivot.min(factor_at_centre.recip());
        self.spreads.extend((0..d).map(|j| (self.plane.variance(j).max(0.0) * pivot).sqrt()));
        if kept_share.is_nan() || kept_share <= SINGULAR {
            self.guarded = true;
            return;
        }
        self.direction.extend(lever.iter().map(|lever| lever / factor_at_centre));
        self.factor = Factor::Linear { scale: 1.0 };
        // Near a singular plane the formula for the scale has lost digits, so it is measured.
        let scale = vectorised!(|simd| {
            let mut sum = splat(simd, 0.0);
            for (&vector, weights) in near.vectors.iter().zip(&mut near.weights) {
                let rows = tree.rows(vector as usize);
                let (factor, _) = self.factor(&near.centre, rows, splat(simd, 1.0));
                *weights = (weights.load(simd) * factor).into();
                sum += weights.load(simd);
            }
            let scale = near.total / sum.reduce_sum();
            for weights in &mut near.weights {
                *weights = (weights.load(simd) * scale).into();
            }
            scale
        });
        self.factor = Factor::Linear { scale };
    }

    fn tilt_freely(
        &mut self,
        near: &mut Neighbourhood,
        tree: &Tree,
        d: usize,
        precision: f64,
    ) -> Result<()> {
        let solution = self.solve(near, tree, d, f64::INFINITY, precision);
        if solution == Solution::Missing || near.log_peak < LOG_ZERO {
            return Err(Error::OutsideHull);
        }
        self.blend(near, 1.0);
        Ok(())
    }

    fn tilt_with_guard(&mut self, near: &mut Neighbourhood, tree: &Tree, d: usize, precision: f64) {
        if near.log_peak < MIN_TILTED_KERNEL.ln() {
            self.guarded = true;
            return;
        }
        let solution = self.solve(near, tree, d, MAX_TILT * near.log_peak.exp(), precision);
        let (share, closeness) = largest_share(self.newton.sums, near.total);
        self.guarded = solution != Solution::Interior || share < 1.0;
        self.failed = solution == Solution::Missing;
        // A binding guard holds Σ w²/s at a multiple of Nadaraya-Watson's, so a relative error in
        // that sum moves the share. The high power fades this out where the guard does not bind.
        self.guard_sensitivity = closeness.powi(8) * near.total / self.newton.sums.plain_square;
        if share.is_finite() {
            self.blend(near, share);
        }
    }

    fn solve(
        &mut self,
        near: &Neighbourhood,
        tree: &Tree,
        d: usize,
        radius: f64,
        precision: f64,
    ) -> Solution {
        let Centre { x, inverse_bandwidths } = &near.centre;
        let column = |number: usize| Column {
            number,
            x: x[number],
            inverse_bandwidth: inverse_bandwidths[number],
        };
        // Newton's steps cost the square of the columns, and a search smooths many of them away.
        // A column adds at most radius × |z| to 1 + λ·z k. Where that is negligible, its λ is 0.
        let matters = |column: &Column| {
            let (low, high) = tree.ranges[column.number];
            let farthest = (column.x - low).max(high - column.x) * column.inverse_bandwidth;
            radius * farthest > MAX_FLAT_EFFECT * precision
        };
        self.newton.columns.clear();
        self.newton.columns.extend((0..d).map(column).filter(matters));
        if self.newton.columns.is_empty() {
            self.newton.columns.extend((0..d).map(column));
        }
        let solution = self.newton.solve(near, tree, radius, precision);
        self.direction.resize(d, 0.0);
        self.spreads.resize(d, f64::INFINITY);
        for (index, column) in self.newton.columns.iter().enumerate() {
            self.direction[column.number] = self.newton.lambda[index];
            self.spreads[column.number] = self.newton.extents()[index];
        }
        solution
    }

    /// Moves the weights this `share` of the way to the tilted ones.
    fn blend(&mut self, near: &mut Neighbourhood, share: f64) {
        let plain = 1.0 - share;
        let tilted = share * (near.total / self.newton.sums.total);
        self.factor = Factor::Tilted { plain, tilted };
        vectorised!(|simd| {
            for (weights, moved) in near.weights.iter_mut().zip(&self.newton.tilted) {
                *weights = weights.load(simd).mul_add(plain, moved.load(simd) * tilted).into();
            }
        });
    }
}

/// The largest t ≤ 1 for which w + t e keeps enough of the effective size, where w is
/// Nadaraya-Watson's weights, which add up to `total`, and w + e is the tilted ones.
///
/// With w scaled to Σ w²/s = 1, the condition is 1 + 2t Σ w e/s + t² Σ e²/s ≤ 1/`MIN_KEPT_SIZE`.
/// Returns t, and the share of the room in that condition that t uses: 1 where the guard binds.
fn largest_share(sums: TiltSums, total: f64) -> (f64, f64) {
    let scale = total / sums.total;
    let linear = scale * sums.cross / sums.plain_square - 1.0;
    let quadratic = scale * scale * sums.tilted_square / sums.plain_square - 2.0 * linear - 1.0;
    let room = MIN_KEPT_SIZE.recip() - 1.0;
    if quadratic + 2.0 * linear <= room {
        return (1.0, (quadratic + 2.0 * linear).max(0.0) / room);
    }
    (room / (linear + (linear * linear + quadratic * room).sqrt()), 1.0)
}
