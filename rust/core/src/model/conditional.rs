//! A model's law at one x, by the cheapest route that keeps the tolerance.
//!
//! 1. The weights come from the bins if their estimated error allows, and else from the rows.
//! 2. For a few y, the near rows are summed where they are. For more, they go into bins of y.
//! 3. A value that is small beside the weight that was dropped is summed again, by [`Tail`].
//!
//! The route depends on the model, the point and the need, and never on the other points of a batch.

use std::ops::Range;

use super::fit::Model;
use super::peak::peak_in_rows;
use super::tail::Tail;
use crate::binned::{BinnedSample, Expansion, Point};
use crate::error_budget::{INTERPOLATION_MARGIN, TAIL_SHARE_OF_INTERPOLATION, log_precision};
use crate::index::{Neighbourhood, Tree};
use crate::kernel::Quantity;
use crate::kernel::product::{LocalKernel, ProductKernel};
use crate::law::{ConditionalLaw, Estimator, GRID, Law, Need};
use crate::numeric::simd::Lanes;
use crate::response::{KernelMixture, Response};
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

    fn kernel(&self) -> &ProductKernel {
        &self.settings.kernel
    }
}

/// What the weights were computed on.
#[derive(Clone, Copy)]
enum Source<'a> {
    Rows(&'a Tree),
    Bins(&'a BinnedSample),
}

impl<'a> Source<'a> {
    /// The responses, which are in this `column`, and the weights of the near rows that no bin holds.
    fn rows(
        self,
        expansion: &'a Expansion,
        near: &'a Neighbourhood,
        column: usize,
    ) -> impl ExactSizeIterator<Item = (&'a Lanes, &'a Lanes)> + Clone {
        match self {
            Self::Rows(tree) => near.rows_from(tree, 0, column),
            Self::Bins(binned) => {
                let sources = expansion.sources(binned);
                near.rows_from(sources.tree(), sources.first_row(), column)
            }
        }
    }
}

/// Buffers that one thread reuses from point to point.
pub struct Conditional<'a> {
    model: &'a Model,
    widening: Option<Widening>,
    /// The point, and the model's kernel there, widened if need be.
    local: LocalKernel,
    weights: Weights,
    expansion: Expansion,
    mixture: KernelMixture<'a>,
    source: Option<Source<'a>>,
    /// Whether the near rows are summed where they are, and not copied into the mixture.
    sums_in_place: bool,
    /// Whether the mixture waits for y, since one density needs only a few bins of it.
    is_deferred: bool,
    /// The bins of y that the mixture holds.
    mixed: Option<Range<usize>>,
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
            local: LocalKernel::default(),
            weights: Weights::default(),
            expansion: Expansion::default(),
            mixture: KernelMixture::new(&model.response),
            source: None,
            sums_in_place: false,
            is_deferred: false,
            mixed: None,
            noise: 0.0,
            keeps_digits: false,
        }
    }

    fn move_to(&mut self, x: &[f64]) -> Result<()> {
        let model = self.model;
        self.local.move_to(&model.settings.kernel, &model.ranges, x);
        if let Some(widening) = self.widening.filter(|_| !x.is_empty()) {
            let LocalKernel { kernel, x } = &mut self.local;
            kernel.widen(self.weights.widening_at(model.tree()?, kernel, widening, x));
        }
        Ok(())
    }

    /// Weighs the rows themselves.
    fn use_rows(&mut self, mut accuracy: Accuracy) -> Result<Source<'a>> {
        let (model, tree) = (self.model, self.model.tree()?);
        if tree.vectors() >= MIN_VECTORS_FOR_PEAK {
            accuracy.negligible *=
                peak_in_rows(tree, &self.local.kernel, &model.response, &self.local.x);
        }
        let weighting = Weighting { kernel: &self.local.kernel, ..model.settings.weighting() };
        self.weights.compute(tree, weighting, &self.local.x, accuracy, &[])?;
        Ok(Source::Rows(tree))
    }

    /// Weighs the bins, and says whether they keep the tolerance.
    fn try_bins(&mut self, sample: &BinnedSample, accuracy: Accuracy) -> Result<bool> {
        let Self { model, expansion, weights, local, .. } = self;
        // Without rows, the plan's probes have kept the margin, and the only other choice is to refuse.
        let margin = if model.has_training_rows { INTERPOLATION_MARGIN } else { 1.0 };
        let resolution = model.settings.resolution();
        let point = Point { sample, resolution, local, accuracy, margin };
        if expansion.compute(point, weights)? <= 1.0 {
            return Ok(true);
        }
        if !model.has_training_rows {
            return Ok(false);
        }
        expansion.open_failing_bins(point, weights, &model.rows, model.members(sample)?)
    }

    /// Fills the mixture with the bins, in these bins of y, and with the rows unless they are summed
    /// in place.
    fn mix(&mut self, y_bins: Range<usize>, compress: bool) {
        let Some(source) = self.source else { return };
        self.mixture.clear(self.weights.near.total);
        if let Source::Bins(binned) = source {
            self.expansion.terms.add_moments(binned, y_bins.clone(), self.mixture.bin_moments());
        }
        let rows = source.rows(&self.expansion, &self.weights.near, self.local.x.len());
        let copied = if self.sums_in_place { 0 } else { rows.len() };
        self.mixture.finish(rows.take(copied), compress);
        self.mixed = Some(y_bins);
    }

    /// The bins of y that `quantity` at y depends on.
    fn y_bins_for(&self, quantity: Quantity, y: f64) -> Range<usize> {
        let Response { y_bins, cutoff, .. } = &self.model.response;
        if quantity != Quantity::Pdf {
            return 0..y_bins.count();
        }
        // No reflection of a row is nearer to y than the row itself.
        let before = |shift: f64| {
            // The origin goes first, or a shift that is under the rounding of y would be lost.
            let widths = (y - y_bins.origin + shift) / y_bins.width;
            y_bins.centres.partition_point(|&centre| f64::from(centre) < widths)
        };
        let radius = cutoff + 0.5 * y_bins.width;
        before(-radius)..before(radius)
    }

    fn sum(&mut self, quantity: Quantity, y: f64) -> f64 {
        if self.is_deferred {
            let wanted = self.y_bins_for(quantity, y);
            let covers = |held: &Range<usize>| held.start <= wanted.start && wanted.end <= held.end;
            if !self.mixed.as_ref().is_some_and(covers) {
                self.mix(wanted, false);
            }
        }
        match self.source.filter(|_| self.sums_in_place) {
            Some(source) => self.mixture.value_with(
                quantity,
                y,
                source.rows(&self.expansion, &self.weights.near, self.local.x.len()),
            ),
            None => self.mixture.value(quantity, y),
        }
    }

    fn is_noise(&self, quantity: Quantity, value: f64) -> bool {
        value < self.noise.max(self.mixture.noise()) * self.model.response.largest(quantity)
    }

    fn tail(&self, quantity: Quantity, y: f64) -> Result<f64> {
        let tree = self.model.tree()?;
        let response = &self.model.response;
        Ok(Tail { tree, weights: &self.weights, response }.log_value(quantity, y))
    }
}

impl ConditionalLaw for Conditional<'_> {
    fn condition_on(&mut self, x: &[f64], need: Need) -> Result<()> {
        let model = self.model;
        let accuracy = self.model.accuracy(need);
        let tolerance = model.response.tolerance;
        self.move_to(x)?;
        let source = match &model.binned {
            Some(binned) if self.try_bins(binned, accuracy)? => Source::Bins(binned),
            _ if model.has_training_rows => self.use_rows(accuracy)?,
            _ => return Err(Error::Unresolved),
        };
        // The share of the total weight that may be missing from a value, or misplaced.
        let mut doubt = self.weights.near.dropped;
        self.source = Some(source);
        self.sums_in_place =
            matches!(need, Need::Values(..=MAX_IN_PLACE) | Need::Logs(..=MAX_IN_PLACE));
        self.is_deferred = false;
        self.mixed = None;
        if let Source::Bins(_) = source {
            let terms = &self.expansion.terms;
            doubt += terms.skipped + TAIL_SHARE_OF_INTERPOLATION * terms.error;
            self.is_deferred = matches!(need, Need::Values(1) | Need::Logs(1));
        }
        if !self.is_deferred {
            let compress = !self.sums_in_place && need != Need::Moments;
            self.mix(0..model.response.y_bins.count(), compress);
        }
        let precision = match need {
            Need::Values(_) => log_precision(tolerance).max(VALUE_PRECISION),
            _ => log_precision(tolerance),
        };
        self.noise = doubt / precision;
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
        (low - self.model.response.cutoff, high + self.model.response.cutoff)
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
