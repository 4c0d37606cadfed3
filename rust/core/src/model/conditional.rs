//! A model's law at one x: the cheapest route to its weights that keeps the tolerance.

use crate::binned::BinnedSample;
use crate::index::{Neighbourhood, Tree};
use crate::kernel::Quantity;
use crate::kernel::product::ProductKernel;
use crate::law::{ConditionalLaw, GRID, Law, Need};
use crate::model::tail::Tail;
use crate::model::{Diagnostics, Model};
use crate::response::Mixture;
use crate::weights::widening::{Reach, Widening};
use crate::weights::{Method, Reweighting};
use crate::{Error, Result, reserved};

/// Up to this many values of y, compressing the rows costs more than it saves.
const FEW: usize = 3;
/// From this many vectors, a closer look at what can be passed over pays for itself.
const MANY_VECTORS: usize = 1024;

pub struct Conditional<'a> {
    model: &'a Model,
    /// The model's, unless it has been widened.
    kernel: ProductKernel,
    x: Vec<f64>,
    near: Neighbourhood,
    reweighting: Reweighting,
    mixture: Mixture<'a>,
    /// The tree whose near rows are not in the mixture, but are summed in place.
    in_place: Option<&'a Tree>,
    /// Values under this share of one kernel's largest have lost their leading digits.
    noise: f64,
    /// Whether plain values that small are worth computing again.
    keeps_digits: bool,
    widening: Option<(Widening, Reach)>,
}

impl<'a> Conditional<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self {
            model,
            kernel: model.kernel.clone(),
            x: Vec::new(),
            near: Neighbourhood::default(),
            reweighting: Reweighting::default(),
            mixture: Mixture::new(&model.response),
            in_place: None,
            noise: 0.0,
            keeps_digits: false,
            widening: None,
        }
    }

    /// The same, with bandwidths that widen where rows are sparse.
    pub fn widened(self, widening: Widening) -> Self {
        Self { widening: Some((widening, Reach::default())), ..self }
    }

    pub fn diagnostics(&mut self, x: &[f64]) -> Result<Diagnostics> {
        let tree = self.weigh_rows(x)?;
        let near = &self.near;
        let squares: f64 = (near.weights.iter().flat_map(|lanes| lanes.0))
            .map(|weight| (weight / near.total).powi(2))
            .sum();
        let columns = 0..self.model.kernel.continuous();
        Ok(Diagnostics {
            tilt: columns.map(|column| self.reweighting.lambda(near, column)).collect(),
            effective_size: squares.recip(),
            guarded: self.reweighting.guarded,
            log_marginal: near.log_peak + (near.total / tree.total_mass).ln(),
        })
    }

    pub fn weights(&mut self, x: &[f64]) -> Result<Vec<(u32, f64)>> {
        // Results pile up, and the buffers of this and the other threads must not meet the limit.
        crate::require_room((1 << 24) + 128 * self.model.rows.count())?;
        let order = self.weigh_rows(x)?.order.as_slice();
        let lanes = self.near.weights.iter().flat_map(|lanes| lanes.0);
        let mut weights = reserved(lanes.filter(|&weight| weight != 0.0).count())?;
        for (&vector, lanes) in self.near.vectors.iter().zip(&self.near.weights) {
            let rows = order[vector as usize * lanes.0.len()..].iter().zip(lanes.0);
            weights.extend(
                rows.filter(|row| row.1 != 0.0).map(|(&row, w)| (row, w / self.near.total)),
            );
        }
        if weights.len() < order.len() / 16 {
            weights.sort_unstable_by_key(|&(row, _)| row);
        } else {
            let mut by_row = vec![0.0; order.len()];
            weights.drain(..).for_each(|(row, weight)| by_row[row as usize] = weight);
            weights.extend((0..).zip(by_row).filter(|row| row.1 != 0.0));
        }
        Ok(weights)
    }

    fn weigh_rows(&mut self, x: &[f64]) -> Result<&'a Tree> {
        let tree = self.model.tree()?;
        self.model.kernel.approach(&self.model.ranges, x, &mut self.x);
        self.weigh(tree, self.negligible(Need::Logs(1)), 0.0)?;
        Ok(tree)
    }

    /// The weight that may be passed over, as a share of the heaviest row's.
    fn negligible(&self, need: Need) -> f64 {
        let Model { method, response, ranges, .. } = self.model;
        let (low, high) = ranges[ranges.len() - 1];
        // A faint row can still matter to a moment if its response is far enough away.
        let nearness = (response.bandwidth / (high - low)).min(1.0);
        let share = (0.5 * response.tolerance).max(3e-11);
        // A logarithm is in doubt far sooner than a density, and then costs a search of its own.
        let for_logs = (0.05 * response.tolerance).max(1e-14);
        let share = match need {
            Need::Values(_) => share,
            Need::Logs(_) => for_logs,
            Need::Moments => share * nearness * nearness,
            Need::Everything => for_logs.min(share * nearness),
        };
        match method {
            Method::Unguarded => 0.0,
            // Its weights grow with the distance, and cancel.
            Method::LocalLinear => share * 1e-6,
            _ if response.kernel.is_gaussian() => share,
            _ => share.min(1e-17),
        }
    }

    fn weigh(&mut self, tree: &Tree, negligible: f64, tolerance: f64) -> Result<()> {
        let (Model { method, ranges, .. }, kernel) = (self.model, &self.kernel);
        let precision = (0.2 * tolerance).max(5e-11);
        for negligible in [negligible, negligible * 1e-8] {
            self.near.gather(tree, kernel, &self.x, negligible, None);
            self.reweighting.apply(*method, &mut self.near, tree, precision)?;
            // Where the heavy rows barely differ in a column, the faint ones decide the slope.
            let extents = ranges
                .iter()
                .zip(&kernel.inverse_bandwidths)
                .map(|(r, inverse)| (r.1 - r.0) * inverse);
            let mut spreads = self.reweighting.spread.iter().zip(extents);
            if self.near.dropped < 1e-22
                || spreads.all(|(&spread, extent)| spread >= 0.1 * (extent / 6.0).min(1.0))
            {
                break;
            }
        }
        Ok(())
    }

    /// Whether the bins keep the tolerance at `x`, whatever is asked there.
    pub fn probe(
        &mut self,
        binned: &BinnedSample,
        x: &[f64],
        margin: f64,
        blame: impl FnMut(usize, f64),
    ) -> Result<bool> {
        self.model.kernel.approach(&self.model.ranges, x, &mut self.x);
        self.try_bins(binned, self.negligible(Need::Values(1)), margin, blame)
    }

    /// Starts the mixture from the bins, if they keep the tolerance with errors `margin` times theirs.
    fn try_bins(
        &mut self,
        binned: &BinnedSample,
        negligible: f64,
        margin: f64,
        blame: impl FnMut(usize, f64),
    ) -> Result<bool> {
        let tolerance = self.model.response.tolerance;
        // The heaviest node is spread over y, so the density's peak is lower than a row would make it.
        self.weigh(&binned.tree, negligible / 16.0, tolerance)?;
        self.mixture.clear(self.near.total);
        let moments = self.mixture.slot_moments();
        let allowed = (0.5 * tolerance / margin, negligible / (32.0 * margin));
        let misplaced = binned.add_moments(&self.near, &self.reweighting, allowed, moments, blame);
        self.near.dropped += margin * misplaced / self.near.total;
        Ok(!self.reweighting.failed
            && self.near.total > 0.0
            && self.near.dropped <= 0.05 * tolerance)
    }

    fn sum(&self, quantity: Quantity, y: f64) -> f64 {
        match self.in_place {
            Some(tree) => self.mixture.value_with(quantity, y, self.near.rows(tree, self.x.len())),
            None => self.mixture.value(quantity, y),
        }
    }

    fn is_noise(&self, quantity: Quantity, value: f64) -> bool {
        value < self.noise * self.model.response.largest(quantity)
    }

    fn tail(&self, quantity: Quantity, y: f64) -> Result<f64> {
        let (kernel, response) = (&self.kernel, &self.model.response);
        if let Some(value) = response.bounds.decided(quantity, y) {
            return Ok(value.ln());
        }
        let (tree, near, reweighting) = (self.model.tree()?, &self.near, &self.reweighting);
        Ok(Tail { tree, kernel, response, x: &self.x, near, reweighting }.log_value(quantity, y))
    }
}

impl ConditionalLaw for Conditional<'_> {
    fn condition_on(&mut self, x: &[f64], need: Need) -> Result<()> {
        let (model, negligible) = (self.model, self.negligible(need));
        let tolerance = model.response.tolerance;
        if let Some((widening, reach)) = self.widening.as_mut().filter(|_| !x.is_empty()) {
            let variance = reach.variance_at(model.tree()?, &model.kernel, *widening, x);
            self.kernel = model.kernel.widened(variance);
        }
        self.model.kernel.approach(&self.model.ranges, x, &mut self.x);
        let tree = match &model.binned {
            Some(binned) if self.try_bins(binned, negligible, 1.0, |_, _| ())? => &binned.tree,
            _ if !model.exact => return Err(Error::Unresolved),
            _ => {
                let tree = model.tree()?;
                let large = tree.vectors() >= MANY_VECTORS;
                let crowd =
                    if large { tree.crowd(&self.kernel, &model.response, &self.x) } else { 1.0 };
                self.weigh(tree, negligible * crowd, tolerance)?;
                self.mixture.clear(self.near.total);
                tree
            }
        };
        self.in_place = matches!(need, Need::Values(..=FEW) | Need::Logs(..=FEW)).then_some(tree);
        let rows = self.near.rows(tree, x.len());
        let copied = if self.in_place.is_some() { 0 } else { rows.len() };
        self.mixture.finish(rows.take(copied), self.in_place.is_none() && need != Need::Moments);
        // The bound on what was dropped is loose, so plain values can be given more trust.
        let trust = if matches!(need, Need::Values(_)) { 1e-7 } else { 1e-10 };
        self.noise = self.mixture.noise().max(self.near.dropped / (30.0 * tolerance).max(trust));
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
        let Model { ranges, response, .. } = self.model;
        let (low, high) = ranges[ranges.len() - 1];
        (low - response.reach, high + response.reach)
    }

    fn support(&mut self) -> (f64, f64) {
        self.mixture.support()
    }

    fn add_knots(&mut self, knots: &mut Vec<f64>) {
        self.mixture.add_knots(knots);
    }

    fn is_signed(&self) -> bool {
        self.model.method == Method::LocalLinear
    }
}
