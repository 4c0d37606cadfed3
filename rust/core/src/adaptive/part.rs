//! A kernel estimator that is shifted, scaled, folded into bounds and unwarped.

use std::sync::Arc;

use super::warp::Warp;
use crate::Result;
use crate::kernel::Quantity;
use crate::law::{Law, Need, gauss_legendre, knots};
use crate::model::Model;
use crate::model::conditional::Conditional;
use crate::response::Bounds;
use crate::weights::widening::{Reach, Widening};

/// The warped response is a location plus a scale times a draw from `model`.
pub struct Part {
    pub model: Arc<Model>,
    /// The columns of a point that are the model's predictors.
    pub columns: Vec<usize>,
    pub widening: Widening,
    pub warp: Warp,
    /// Of the response itself.
    pub bounds: (f64, f64),
}

/// A part's law at one point, in buffers that one thread reuses.
pub struct Placed<'a> {
    part: &'a Part,
    x: Vec<f64>,
    reach: Reach,
    residual: Conditional<'a>,
    location: f64,
    scale: f64,
    /// On the warped scale.
    bounds: Bounds,
}

impl<'a> Placed<'a> {
    pub fn new(part: &'a Part) -> Self {
        let [lower, upper] = [part.bounds.0, part.bounds.1].map(|y| part.warp.forward(y).0);
        Self {
            part,
            x: Vec::new(),
            reach: Reach::default(),
            residual: Conditional::new(&part.model),
            location: 0.0,
            scale: 1.0,
            bounds: Bounds::new(lower, upper, 0.0),
        }
    }

    pub fn condition_on(
        &mut self,
        point: &[f64],
        location: f64,
        scale: f64,
        need: Need,
    ) -> Result<()> {
        let Part { model, columns, widening, .. } = self.part;
        let Bounds { lower, upper, .. } = self.bounds;
        (self.location, self.scale) = (location.clamp(lower, upper), scale);
        if (upper - lower).is_finite() {
            let (low, high) = model.ranges[columns.len()];
            self.bounds =
                Bounds::new(lower, upper, scale * (high.max(-low) + model.response.reach));
        }
        self.x.clear();
        self.x.extend(columns.iter().map(|&column| point[column]));
        if !columns.is_empty() {
            self.residual.widen(self.reach.variance_at(
                model.tree()?,
                &model.kernel,
                *widening,
                &self.x,
            ));
        }
        let integrates = need == Need::Moments && !self.is_affine();
        self.residual.condition_on(&self.x, if integrates { Need::Everything } else { need })
    }

    pub fn value(&mut self, quantity: Quantity, y: f64) -> Result<f64> {
        let (t, slope) = self.part.warp.forward(y);
        if let Some(value) = self.bounds.decided(quantity, t) {
            return Ok(value);
        }
        let mut sum = 0.0;
        for (sign, quantity, t) in self.bounds.terms(quantity, t) {
            sum += sign * self.residual.value(quantity, (t - self.location) / self.scale)?;
        }
        Ok(sum.max(0.0) * self.jacobian(quantity, slope))
    }

    /// Adds the signs and the logarithms of terms whose sum is `share` times `quantity`.
    pub fn add_log_terms(
        &mut self,
        quantity: Quantity,
        y: f64,
        share: f64,
        terms: &mut Vec<(f64, f64)>,
    ) -> Result<()> {
        let (t, slope) = self.part.warp.forward(y);
        let factor = share.ln() + self.jacobian(quantity, slope).ln();
        if let Some(value) = self.bounds.decided(quantity, t) {
            terms.push((1.0, factor + value.ln()));
            return Ok(());
        }
        for (sign, quantity, t) in self.bounds.terms(quantity, t) {
            terms.push((
                sign,
                factor + self.residual.log_value(quantity, (t - self.location) / self.scale)?,
            ));
        }
        Ok(())
    }

    /// The mean and the variance.
    pub fn moments(&mut self) -> (f64, f64) {
        let warp = &self.part.warp;
        let (mean, variance) = self.residual.moments();
        let inverse = warp.inverse_in_units();
        let centre = inverse(self.bounds.fold(self.location + self.scale * mean));
        let [mut first, mut second] = [0.0; 2];
        if self.is_affine() {
            second = variance * (self.scale * warp.stretch).powi(2);
        } else {
            for panel in self.warped_knots().windows(2) {
                for (t, weight) in gauss_legendre(panel[0], panel[1]) {
                    let density =
                        self.residual.density((t - self.location) / self.scale) / self.scale;
                    let deviation = inverse(self.bounds.fold(t)) - centre;
                    first += weight * density * deviation;
                    second += weight * density * deviation * deviation;
                }
            }
        }
        (
            warp.origin + warp.unit * (centre + first),
            (second - first * first) * warp.unit * warp.unit,
        )
    }

    pub fn add_knots(&mut self, knots: &mut Vec<f64>) {
        let Part { warp, bounds: (lower, upper), .. } = self.part;
        let inverse = warp.inverse_in_units();
        let unwarp = |t| warp.origin + warp.unit * inverse(t);
        knots.extend(
            self.warped_knots()
                .into_iter()
                .map(|t| unwarp(self.bounds.fold(t)).clamp(*lower, *upper)),
        );
    }

    /// The residual's knots before folding, and the kinks among them, ascending.
    fn warped_knots(&mut self) -> Vec<f64> {
        let mut knots = knots(&mut self.residual);
        knots.iter_mut().for_each(|knot| *knot = self.location + self.scale * *knot);
        let span = knots[0]..knots[knots.len() - 1];
        let walls = self.bounds.walls.iter().map(|wall| wall.place);
        knots.extend(walls.chain(self.part.warp.joints()).filter(|kink| span.contains(kink)));
        knots.sort_by(f64::total_cmp);
        knots
    }

    fn is_affine(&self) -> bool {
        self.part.warp.is_linear() && self.bounds.walls.is_empty()
    }

    fn jacobian(&self, quantity: Quantity, slope: f64) -> f64 {
        if quantity == Quantity::Pdf { slope / self.scale } else { 1.0 }
    }
}
