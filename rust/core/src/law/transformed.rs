//! A continuous law that is shifted, scaled, reflected at bounds and unwarped.
//!
//! With E drawn from the inner law, warp(Y) = fold(location + scale × E). Folding reflects a value at
//! the warped bounds until it lies between them, so no probability is lost (Schuster, 1985). The
//! density is f(y) = warp′(y)/scale × Σ g((image - location)/scale), over the images of warp(y).

use std::sync::Arc;

use super::quadrature::over_panels;
use super::warp::{Inverse, Warp};
use super::{Family, Law, Need, PerRow, RowLaw, knots, log_sum};
use crate::Result;
use crate::kernel::Quantity;
use crate::response::Bounds;

pub struct Transformed {
    /// A family without atoms.
    pub inner: Arc<dyn Family>,
    pub location: PerRow,
    pub scale: PerRow,
    pub warp: Warp,
    /// The bounds of y itself, which may be infinite.
    pub lower: PerRow,
    pub upper: PerRow,
}

impl Family for Transformed {
    fn cost(&self) -> usize {
        self.inner.cost()
    }

    fn law(&self) -> Box<dyn RowLaw + '_> {
        Box::new(TransformedLaw {
            family: self,
            inner: self.inner.law(),
            inverse: self.warp.inverse(),
            location: 0.0,
            scale: 1.0,
            bounds: (f64::NEG_INFINITY, f64::INFINITY),
            folds: Bounds::new(f64::NEG_INFINITY, f64::INFINITY, 0.0),
            terms: Vec::new(),
        })
    }
}

struct TransformedLaw<'a> {
    family: &'a Transformed,
    inner: Box<dyn RowLaw + 'a>,
    inverse: Inverse,
    location: f64,
    scale: f64,
    bounds: (f64, f64),
    /// The bounds on the warped scale, with their images.
    folds: Bounds,
    terms: Vec<(f64, f64)>,
}

impl TransformedLaw<'_> {
    /// From the inner law's scale to the warped one.
    fn place(&self, e: f64) -> f64 {
        self.location + self.scale * e
    }

    fn standardise(&self, t: f64) -> f64 {
        (t - self.location) / self.scale
    }

    /// From the warped scale, before folding, to y.
    fn unwarp(&self, t: f64) -> f64 {
        self.inverse.at(self.folds.fold(t)).clamp(self.bounds.0, self.bounds.1)
    }

    /// The least interval of y that holds the image of an interval of the inner law.
    fn image(&self, (low, high): (f64, f64)) -> (f64, f64) {
        let Bounds { lower, upper, .. } = self.folds;
        let (low, high) = (self.place(low), self.place(high));
        let from = low.min(2.0 * upper - high);
        let to = high.max(2.0 * lower - low);
        (
            if from > lower { self.inverse.at(from) } else { self.end(lower, self.bounds.0) },
            if to < upper { self.inverse.at(to) } else { self.end(upper, self.bounds.1) },
        )
    }

    /// A bound of y, or 0 where the logarithm ends first.
    fn end(&self, warped: f64, bound: f64) -> f64 {
        let is_log = matches!(self.family.warp, Warp::Log);
        if is_log && warped == f64::NEG_INFINITY { 0.0 } else { bound }
    }

    /// The inner law's knots on the warped scale before folding, with the kinks among them.
    fn warped_knots(&mut self) -> Vec<f64> {
        let mut knots = knots(&mut *self.inner);
        knots.iter_mut().for_each(|knot| *knot = self.place(*knot));
        let span = knots[0]..knots[knots.len() - 1];
        let walls = self.folds.walls.iter().map(|wall| wall.place);
        knots.extend(walls.chain(self.family.warp.joints()).filter(|kink| span.contains(kink)));
        knots.sort_by(f64::total_cmp);
        knots
    }

    /// The factor that turns the inner law's `quantity` into that of y.
    fn jacobian(&self, quantity: Quantity, slope: f64) -> f64 {
        if quantity == Quantity::Pdf { slope / self.scale } else { 1.0 }
    }

    /// The value where the bounds, or the end of the logarithm's domain, decide it.
    fn decided(&self, quantity: Quantity, t: f64) -> Option<f64> {
        if t == f64::NEG_INFINITY {
            return Some(f64::from(quantity == Quantity::Sf));
        }
        self.folds.decided(quantity, t)
    }
}

impl RowLaw for TransformedLaw<'_> {
    fn select(&mut self, row: usize, need: Need) -> Result<()> {
        let Transformed { location, scale, warp, lower, upper, .. } = self.family;
        self.location = location.at(row);
        self.scale = scale.at(row);
        self.bounds = (lower.at(row), upper.at(row));
        let lower = warp.forward(self.bounds.0).0;
        let upper = warp.forward(self.bounds.1).0;

        let is_affine = warp.is_linear() && lower.is_infinite() && upper.is_infinite();
        let integrates = need == Need::Moments && !is_affine;
        self.inner.select(row, if integrates { Need::Everything } else { need })?;

        // Between two bounds, the number of images depends on how far the law overshoots them.
        if (upper - lower).is_finite() || (lower, upper) != (self.folds.lower, self.folds.upper) {
            let (low, high) = self.inner.span();
            let overshoot = (lower - self.place(low)).max(self.place(high) - upper).max(0.0);
            self.folds = Bounds::new(lower, upper, overshoot);
        }
        Ok(())
    }
}

impl Law for TransformedLaw<'_> {
    fn value(&mut self, quantity: Quantity, y: f64) -> Result<f64> {
        let (t, slope) = self.family.warp.forward(y);
        if let Some(value) = self.decided(quantity, t) {
            return Ok(value);
        }
        let mut sum = 0.0;
        for (sign, quantity, image) in self.folds.terms(quantity, t) {
            let e = self.standardise(image);
            sum += sign * self.inner.value(quantity, e)?;
        }
        Ok(match quantity {
            Quantity::Pdf if sum > 0.0 => sum * self.jacobian(quantity, slope),
            _ => sum.clamp(0.0, 1.0),
        })
    }

    fn log_value(&mut self, quantity: Quantity, y: f64) -> Result<f64> {
        let (t, slope) = self.family.warp.forward(y);
        if let Some(value) = self.decided(quantity, t) {
            return Ok(value.ln());
        }
        self.terms.clear();
        for (sign, quantity, image) in self.folds.terms(quantity, t) {
            let e = self.standardise(image);
            self.terms.push((sign, self.inner.log_value(quantity, e)?));
        }
        Ok(log_sum(&self.terms) + self.jacobian(quantity, slope).ln())
    }

    fn moments(&mut self) -> Result<(f64, f64)> {
        if self.family.warp.is_linear() && self.folds.walls.is_empty() {
            let inner = self.inner.moments()?;
            return Ok(self.delta_method(inner));
        }
        // Deviations from a point near the mean keep their digits.
        let rough_mean = self.inner.rough_moments()?.0;
        let centre = self.inverse.in_units(self.folds.fold(self.place(rough_mean)));
        let (mut first, mut second) = (0.0, 0.0);
        for (t, weight) in over_panels(&self.warped_knots()) {
            let e = self.standardise(t);
            let probability = weight * self.inner.value(Quantity::Pdf, e)? / self.scale;
            let deviation = self.inverse.in_units(self.folds.fold(t)) - centre;
            first += probability * deviation;
            second += probability * deviation * deviation;
        }
        let Inverse { origin, unit, .. } = self.inverse;
        Ok((origin + unit * (centre + first), (second - first * first).max(0.0) * unit * unit))
    }

    fn rough_moments(&mut self) -> Result<(f64, f64)> {
        let inner = self.inner.rough_moments()?;
        Ok(self.delta_method(inner))
    }

    fn support(&mut self) -> (f64, f64) {
        let support = self.inner.support();
        self.image(support)
    }

    fn span(&self) -> (f64, f64) {
        self.image(self.inner.span())
    }

    fn add_knots(&mut self, knots: &mut Vec<f64>) {
        knots.extend(self.warped_knots().into_iter().map(|t| self.unwarp(t)));
    }
}

impl TransformedLaw<'_> {
    /// The moments of y if the warp were its tangent at the inner law's mean, and nothing folded.
    fn delta_method(&self, (mean, variance): (f64, f64)) -> (f64, f64) {
        let centre = self.unwarp(self.place(mean));
        let slope = self.family.warp.forward(centre).1;
        (centre, variance * (self.scale / slope).powi(2))
    }
}
