//! A model's law at one x, by the cheapest route that keeps the tolerance.
//!
//! The route depends on the model, the point and the need, and never on the other points of a batch.

use super::fit::Model;
use super::peak::peak_in_rows;
use super::tail::Tail;
use crate::binned::BinnedSample;
use crate::error_budget::log_precision;
use crate::index::Tree;
use crate::kernel::Quantity;
use crate::kernel::product::ProductKernel;
use crate::law::{ConditionalLaw, Estimator, GRID, Law, Need};
use crate::response::Mixture;
use crate::weights::{Accuracy, Method, Weighting, Weights, Widening};
use crate::{Error, Result};

/// Up to this many values of y, compressing the rows costs more than it saves.
const MAX_IN_PLACE: usize = 3;
/// From this many vectors, a lower bound on the density's peak saves more than it costs.
const MIN_VECTORS_FOR_PEAK: usize = 1024;
/// Tuned. The bound on the dropped weight is loose, so at `tol = 0` a plain value is trusted until
/// that bound is this share of it.
const VALUE_PRECISION: f64 = 1e-7;
/// Conditioning on one x costs about as much as this many rows, besides those that it visits.
const FIXED_COST: usize = 500;

impl Estimator for Model {
    fn predictors(&self) -> usize {
        self.settings.kernel.columns()
    }

    fn cost(&self) -> usize {
        FIXED_COST
            + self.binned.as_ref().map_or(self.rows.count(), |binned| binned.tree.order.len())
    }

    fn law(&self) -> Box<dyn ConditionalLaw + '_> {
        Box::new(Conditional::new(self, None))
    }
}

/// Buffers that one thread reuses from point to point.
pub struct Conditional<'a> {
    model: &'a Model,
    widening: Option<Widening>,
    /// The model's, widened if need be, and flat where x is missing.
    kernel: ProductKernel,
    x: Vec<f64>,
    weights: Weights,
    mixture: Mixture<'a>,
    /// The tree whose near rows are not in the mixture, but are summed in place.
    in_place: Option<&'a Tree>,
    /// Values under this share of one kernel's largest have lost their leading digits.
    noise: f64,
    /// Whether plain values that small are worth computing again.
    keeps_digits: bool,
}

impl<'a> Conditional<'a> {
    pub fn new(model: &'a Model, widening: Option<Widening>) -> Self {
        Self {
            model,
            widening,
            kernel: model.settings.kernel.clone(),
            x: Vec::new(),
            weights: Weights::default(),
            mixture: Mixture::new(&model.response),
            in_place: None,
            noise: 0.0,
            keeps_digits: false,
        }
    }

    fn move_to(&mut self, x: &[f64]) -> Result<()> {
        let (model, kernel) = (self.model, &self.model.settings.kernel);
        kernel.approach(&model.ranges, x, &mut self.x);
        self.kernel.copy_from(kernel);
        self.kernel.drop_missing(&mut self.x);
        if let Some(widening) = self.widening.filter(|_| !x.is_empty()) {
            let variance = self.weights.widening_at(model.tree()?, &self.kernel, widening, &self.x);
            self.kernel.widen(variance);
        }
        Ok(())
    }

    fn weigh(&mut self, tree: &Tree, accuracy: Accuracy) -> Result<()> {
        let weighting = Weighting { kernel: &self.kernel, ..self.model.settings.weighting() };
        self.weights.compute(tree, weighting, &self.x, accuracy, &[])?;
        self.mixture.clear(self.weights.near.total);
        Ok(())
    }

    /// Starts the mixture from the rows themselves.
    fn use_rows(&mut self, mut accuracy: Accuracy) -> Result<&'a Tree> {
        let tree = self.model.tree()?;
        if tree.vectors() >= MIN_VECTORS_FOR_PEAK {
            accuracy.negligible *= peak_in_rows(tree, &self.kernel, &self.model.response, &self.x);
        }
        self.weigh(tree, accuracy)?;
        Ok(tree)
    }

    /// Whether the bins keep the tolerance at `x`, whatever is asked there.
    pub fn probe(
        &mut self,
        binned: &BinnedSample,
        x: &[f64],
        margin: f64,
        blame: impl FnMut(usize, f64),
    ) -> Result<bool> {
        self.move_to(x)?;
        self.try_bins(binned, self.model.accuracy(Need::Values(1)), margin, blame)
    }

    /// Starts the mixture from the bins, if they keep the tolerance with errors `margin` times theirs.
    fn try_bins(
        &mut self,
        binned: &BinnedSample,
        accuracy: Accuracy,
        margin: f64,
        blame: impl FnMut(usize, f64),
    ) -> Result<bool> {
        let (tolerance, negligible) = (self.model.response.tolerance, accuracy.negligible);
        // The heaviest node is spread over y, so the density's peak is lower than a row would make it.
        self.weigh(&binned.tree, Accuracy { negligible: negligible / 16.0, ..accuracy })?;
        let moments = self.mixture.slot_moments();
        let allowed = (0.5 * tolerance / margin, negligible / (32.0 * margin));
        let misplaced = binned.add_moments(&self.weights, allowed, moments, blame);
        let near = &mut self.weights.near;
        near.dropped += margin * misplaced / near.total;
        Ok(near.total > 0.0 && near.dropped <= 0.05 * tolerance && self.weights.has_converged())
    }

    fn sum(&self, quantity: Quantity, y: f64) -> f64 {
        match self.in_place {
            Some(tree) => {
                self.mixture.value_with(quantity, y, self.weights.near.rows(tree, self.x.len()))
            }
            None => self.mixture.value(quantity, y),
        }
    }

    fn is_noise(&self, quantity: Quantity, value: f64) -> bool {
        value < self.noise * self.model.response.largest(quantity)
    }

    fn tail(&self, quantity: Quantity, y: f64) -> Result<f64> {
        let (tree, response) = (self.model.tree()?, &self.model.response);
        Ok(Tail { tree, weights: &self.weights, response }.log_value(quantity, y))
    }
}

impl ConditionalLaw for Conditional<'_> {
    fn condition_on(&mut self, x: &[f64], need: Need) -> Result<()> {
        let (model, accuracy) = (self.model, self.model.accuracy(need));
        let tolerance = model.response.tolerance;
        self.move_to(x)?;
        let tree = match &model.binned {
            Some(binned) if self.try_bins(binned, accuracy, 1.0, |_, _| ())? => &binned.tree,
            _ if model.has_training_rows => self.use_rows(accuracy)?,
            _ => return Err(Error::Unresolved),
        };
        self.in_place = matches!(need, Need::Values(..=MAX_IN_PLACE) | Need::Logs(..=MAX_IN_PLACE))
            .then_some(tree);
        let near = &self.weights.near;
        let rows = near.rows(tree, x.len());
        let copied = if self.in_place.is_some() { 0 } else { rows.len() };
        self.mixture.finish(rows.take(copied), self.in_place.is_none() && need != Need::Moments);
        let precision = match need {
            Need::Values(_) => log_precision(tolerance).max(VALUE_PRECISION),
            _ => log_precision(tolerance),
        };
        self.noise = self.mixture.noise().max(near.dropped / precision);
        let asks_few = matches!(need, Need::Values(..GRID) | Need::Logs(..GRID));
        self.keeps_digits = tolerance == 0.0 && asks_few && !self.is_signed();
        Ok(())
    }
}

impl Law for Conditional<'_> {
    fn value(&mut self, quantity: Quantity, y: f64) -> Result<f64> {
        let value = self.sum(quantity, y);
        Ok(match quantity {
            _ if self.keeps_digits && self.is_noise(quantity, value) => {
                self.tail(quantity, y)?.exp()
            }
            _ if self.is_signed() => value,
            Quantity::Pdf => value.max(0.0),
            Quantity::Cdf | Quantity::Sf => value.clamp(0.0, 1.0),
        })
    }

    fn log_value(&mut self, quantity: Quantity, y: f64) -> Result<f64> {
        let value = self.sum(quantity, y);
        if self.is_noise(quantity, value) { self.tail(quantity, y) } else { Ok(value.ln()) }
    }

    fn densities(&mut self, y: &[f64], densities: &mut [f64]) -> Result<()> {
        self.mixture.densities(y, densities);
        if !self.is_signed() {
            densities.iter_mut().for_each(|density| *density = density.max(0.0));
        }
        Ok(())
    }

    fn moments(&mut self) -> Result<(f64, f64)> {
        Ok(self.mixture.moments())
    }

    fn span(&self) -> (f64, f64) {
        let (low, high) = self.model.y_range();
        (low - self.model.response.reach, high + self.model.response.reach)
    }

    fn support(&mut self) -> (f64, f64) {
        self.mixture.support()
    }

    fn add_knots(&mut self, knots: &mut Vec<f64>) {
        self.mixture.add_knots(knots);
    }

    fn is_signed(&self) -> bool {
        self.model.settings.method == Method::LocalLinear
    }
}
