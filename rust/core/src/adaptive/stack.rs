//! A mixture of parts, whose shares, locations and scales come with each point.

use super::part::{Part, Placed};
use crate::Result;
use crate::kernel::Quantity;
use crate::law::{Estimator, Law, Need};
use crate::runtime::pool::Workers;

/// A point has `predictors` columns, then a share, a location and a scale for each part.
pub struct Stack {
    pub predictors: usize,
    pub parts: Vec<Part>,
}

impl Estimator for Stack {
    fn predictors(&self) -> usize {
        self.predictors + 3 * self.parts.len()
    }

    fn cost(&self) -> usize {
        self.parts.iter().map(|part| part.model.cost()).sum()
    }

    fn law(&self) -> Box<dyn Law + '_> {
        let parts = self.parts.iter().map(|part| (0.0, Placed::new(part))).collect();
        Box::new(Stacked { stack: self, parts, terms: Vec::new() })
    }

    fn index(&self, workers: &Workers) -> Result<()> {
        let mut missing = self.parts.iter().filter(|part| part.model.tree().is_err());
        missing.try_for_each(|part| part.model.index(workers))
    }
}

struct Stacked<'a> {
    stack: &'a Stack,
    /// Each with its share.
    parts: Vec<(f64, Placed<'a>)>,
    terms: Vec<(f64, f64)>,
}

impl Law for Stacked<'_> {
    fn condition_on(&mut self, point: &[f64], need: Need) -> Result<()> {
        let placements = point[self.stack.predictors..].as_chunks().0;
        for ((own_share, part), &[share, location, scale]) in self.parts.iter_mut().zip(placements)
        {
            *own_share = share;
            part.condition_on(point, location, scale, need)?;
        }
        Ok(())
    }

    fn value(&mut self, quantity: Quantity, y: f64) -> Result<f64> {
        let values =
            self.parts.iter_mut().map(|(share, part)| Ok(*share * part.value(quantity, y)?));
        let sum = values.sum::<Result<f64>>()?;
        // The shares add up to 1 only within rounding.
        let whole: f64 = self.parts.iter().map(|part| part.0).sum();
        Ok(if quantity == Quantity::Pdf { sum } else { (sum / whole).min(1.0) })
    }

    fn log_value(&mut self, quantity: Quantity, y: f64) -> Result<f64> {
        self.terms.clear();
        for (share, part) in &mut self.parts {
            part.add_log_terms(quantity, y, *share, &mut self.terms)?;
        }
        let largest = self.terms.iter().map(|term| term.1).fold(f64::MIN, f64::max);
        let sum: f64 = self.terms.iter().map(|(sign, term)| sign * (term - largest).exp()).sum();
        Ok(largest + sum.max(0.0).ln())
    }

    fn densities(&mut self, y: &[f64], densities: &mut [f64]) -> Result<()> {
        for (&y, density) in y.iter().zip(densities) {
            *density = self.value(Quantity::Pdf, y)?;
        }
        Ok(())
    }

    fn moments(&mut self) -> (f64, f64) {
        let parts: Vec<_> =
            self.parts.iter_mut().map(|(share, part)| (*share, part.moments())).collect();
        let mean: f64 = parts.iter().map(|(share, (mean, _))| share * mean).sum();
        (
            mean,
            parts
                .iter()
                .map(|(share, (own, variance))| share * (variance + (own - mean).powi(2)))
                .sum(),
        )
    }

    fn support(&mut self) -> (f64, f64) {
        let bounds = self.stack.parts.iter().map(|part| part.bounds);
        bounds.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).expect("a part")
    }

    fn add_knots(&mut self, knots: &mut Vec<f64>) {
        self.parts.iter_mut().for_each(|(_, part)| part.add_knots(knots));
    }
}
