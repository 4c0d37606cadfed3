//! A continuous law that is shifted, scaled, reflected at bounds and unwarped.
//!
//! With E drawn from the inner law, warp(Y) = fold(location + scale × E). Folding reflects a value at
//! the warped bounds until it lies between them, so no probability is lost (Schuster, 1985). The
//! density is f(y) = warp′(y)/scale × Σ g((image - location)/scale), over the images of warp(y).

use std::sync::Arc;

use super::quadrature::over_panels;
use super::warp::{Inverse, Warp};
use super::{Family, Fitted, Law, Need, PerRow, RowLaw, densities_one_by_one, knots, log_sum};
use crate::Result;
use crate::kernel::Quantity;
use crate::response::Bounds;

/// A panel of the inner law is cut into at most this many.
const MAX_PIECES: f64 = 32.0;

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

    fn fitted(&self) -> Option<&Fitted> {
        self.inner.fitted()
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
            span: (0.0, 0.0),
            overshoot: 0.0,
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
    /// The inner law's span.
    span: (f64, f64),
    /// How far that passes a bound, on the warped scale.
    overshoot: f64,
    terms: Vec<(f64, f64)>,
}

impl TransformedLaw<'_> {
    /// From the inner law's scale to the warped one.
    fn shift_and_scale(&self, e: f64) -> f64 {
        self.location + self.scale * e
    }

    fn standardise(&self, t: f64) -> f64 {
        (t - self.location) / self.scale
    }

    /// From the warped scale, before folding, to y.
    fn unwarp(&self, t: f64) -> f64 {
        // The way there and back rounds, and the density jumps exactly at a bound.
        match self.folds.fold(t) {
            folded if folded == self.folds.lower => self.end(folded, self.bounds.0),
            folded if folded == self.folds.upper => self.end(folded, self.bounds.1),
            folded => self.inverse.at(folded).clamp(self.bounds.0, self.bounds.1),
        }
    }

    /// The least interval of y that holds the image of an interval of the inner law.
    fn image(&self, (low, high): (f64, f64)) -> (f64, f64) {
        let Bounds { lower, upper, .. } = self.folds;
        let (low, high) = (self.shift_and_scale(low), self.shift_and_scale(high));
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
        knots.iter_mut().for_each(|knot| *knot = self.shift_and_scale(*knot));
        let span = knots[0]..knots[knots.len() - 1];
        // A panel that is smooth in t is smooth in y only if the warp bends little over it.
        let length = self.family.warp.smooth_length();
        let joints = self.family.warp.joints();
        for panel in 1..knots.len() {
            let (mut from, mut to) = (knots[panel - 1], knots[panel]);
            // Beyond its joints a warp is straight, unless a fold brings the panel back.
            if let ([first, last], true) =
                (&joints[..], self.folds.lower <= from && to <= self.folds.upper)
            {
                (from, to) = (from.clamp(*first, *last), to.clamp(*first, *last));
            }
            let width = to - from;
            let pieces = (width / length).round().min(MAX_PIECES);
            knots.extend((1..pieces as u32).map(|piece| from + width * f64::from(piece) / pieces));
        }
        let walls = self.folds.walls.iter().map(|wall| wall.position);
        knots.extend(walls.chain(joints).filter(|kink| span.contains(kink)));
        knots.sort_by(f64::total_cmp);
        knots
    }

    /// Whether the inner law's `quantity` is negligible at e.
    fn is_beyond_span(&self, quantity: Quantity, e: f64) -> bool {
        let (is_below, is_above) = (e < self.span.0, e > self.span.1);
        match quantity {
            Quantity::Pdf => is_below || is_above,
            Quantity::Cdf => is_below,
            Quantity::Sf => is_above,
        }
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

        // Only an affine map has moments in closed form.
        let is_affine = warp.is_linear() && lower.is_infinite() && upper.is_infinite();
        let integrates = need == Need::Moments && !is_affine;
        self.inner.select(row, if integrates { Need::Everything } else { need })?;
        self.span = self.inner.span();
        let (low, high) = (self.shift_and_scale(self.span.0), self.shift_and_scale(self.span.1));
        self.overshoot = (lower - low).max(high - upper).max(0.0);
        // Between two bounds, the number of images depends on the overshoot.
        if (upper - lower).is_finite() || (lower, upper) != (self.folds.lower, self.folds.upper) {
            self.folds = Bounds::new(lower, upper, self.overshoot);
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
        for (index, (sign, quantity, image)) in self.folds.terms(quantity, t).enumerate() {
            let e = self.standardise(image);
            if index == 0 || !self.is_beyond_span(quantity, e) {
                sum += sign * self.inner.value(quantity, e)?;
            }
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
        // Unless the law reaches a bound, its images matter only far in a tail.
        let is_clear =
            self.overshoot == 0.0 && !self.is_beyond_span(Quantity::Pdf, self.standardise(t));
        let count = if is_clear { 1 } else { self.folds.images.len() };
        // An image that is farther from all of the span than t is from any of it adds nothing.
        let (own, (low, high)) = (self.standardise(t), self.span);
        let farthest = (own - low).max(high - own);
        for (sign, quantity, image) in self.folds.terms(quantity, t).take(count) {
            let e = self.standardise(image);
            let is_far = self.is_beyond_span(quantity, e) && (low - e).max(e - high) > farthest;
            if !is_far {
                self.terms.push((sign, self.inner.log_value(quantity, e)?));
            }
        }
        Ok(log_sum(&self.terms) + self.jacobian(quantity, slope).ln())
    }

    fn densities(&mut self, y: &[f64], densities: &mut [f64]) -> Result<()> {
        // The inner law's grid route pays only if its grid is the same at every row.
        let Transformed { location, scale, warp, .. } = self.family;
        if !self.folds.walls.is_empty() || location.0.len() > 1 || scale.0.len() > 1 {
            return densities_one_by_one(self, y, densities);
        }
        let (e, slopes): (Vec<f64>, Vec<f64>) = y
            .iter()
            .map(|&y| warp.forward(y))
            .map(|(t, slope)| (self.standardise(t), slope))
            .unzip();
        let possible = e.partition_point(|&e| e == f64::NEG_INFINITY);
        densities[..possible].fill(0.0);
        self.inner.densities(&e[possible..], &mut densities[possible..])?;
        for (density, slope) in densities.iter_mut().zip(slopes).filter(|pair| *pair.0 > 0.0) {
            *density *= self.jacobian(Quantity::Pdf, slope);
        }
        Ok(())
    }

    fn moments(&mut self) -> Result<(f64, f64)> {
        if self.family.warp.is_linear() && self.overshoot == 0.0 {
            let inner = self.inner.moments()?;
            return Ok(self.delta_method(inner));
        }
        // Deviations from a point near the mean keep their digits.
        let rough_mean = self.inner.rough_moments()?.0;
        let centre = self.inverse.in_units(self.folds.fold(self.shift_and_scale(rough_mean)));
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
        let centre = self.unwarp(self.shift_and_scale(mean));
        let slope = self.family.warp.forward(centre).1;
        (centre, variance * (self.scale / slope).powi(2))
    }
}
