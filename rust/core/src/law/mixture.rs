//! A finite mixture: F(y) = Σ shareₖ Fₖ(y), with shares that may differ from row to row.
//!
//! The shares are rescaled to add up to 1. A component whose share is 0 at a row is not prepared
//! there. Either all components are on the whole numbers, or none is.

use std::sync::Arc;

use super::whole::Table;
use super::{Atom, Family, Fitted, Law, Need, PerRow, RowLaw, coarse_knots, log_sum};
use crate::Result;
use crate::kernel::Quantity;

pub struct Mixture {
    /// Each with its share. At every row some share is positive.
    pub components: Vec<(PerRow, Arc<dyn Family>)>,
}

impl Family for Mixture {
    fn cost(&self) -> usize {
        self.components.iter().map(|(_, family)| family.cost()).sum()
    }

    fn fitted(&self) -> Option<&Fitted> {
        self.components.iter().find_map(|(_, family)| family.fitted())
    }

    fn law(&self) -> Box<dyn RowLaw + '_> {
        let components = (self.components.iter())
            .map(|(_, family)| Component { share: 0.0, law: family.law() })
            .collect();
        Box::new(MixtureLaw::new(components, Source::Mixture(self)))
    }
}

/// At row i, the equal mixture of the rows of `family` from `offsets[i]` up to `offsets[i + 1]`.
pub struct Pooled {
    pub family: Arc<dyn Family>,
    pub offsets: Vec<usize>,
}

impl Family for Pooled {
    fn cost(&self) -> usize {
        self.family.cost()
    }

    fn law(&self) -> Box<dyn RowLaw + '_> {
        let first = Component { share: 0.0, law: self.family.law() };
        Box::new(MixtureLaw::new(vec![first], Source::Pooled(self)))
    }
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Mixture(&'a Mixture),
    Pooled(&'a Pooled),
}

struct Component<'a> {
    /// At the present row.
    share: f64,
    law: Box<dyn RowLaw + 'a>,
}

struct MixtureLaw<'a> {
    source: Source<'a>,
    components: Vec<Component<'a>>,
    /// The sum of the shares. Dividing by it last makes a cdf end at exactly 1.
    total: f64,
    terms: Vec<(f64, f64)>,
}

impl<'a> MixtureLaw<'a> {
    fn new(components: Vec<Component<'a>>, source: Source<'a>) -> Self {
        Self { source, components, total: 1.0, terms: Vec::new() }
    }

    fn select_components(&mut self, mixture: &Mixture, row: usize, need: Need) -> Result<()> {
        for (component, (shares, _)) in self.components.iter_mut().zip(&mixture.components) {
            component.share = shares.at(row);
        }
        self.active().try_for_each(|component| component.law.select(row, need))
    }

    fn select_rows(&mut self, pooled: &'a Pooled, row: usize, need: Need) -> Result<()> {
        let rows = pooled.offsets[row]..pooled.offsets[row + 1];
        let count = rows.len().max(self.components.len());
        self.components.resize_with(count, || Component { share: 0.0, law: pooled.family.law() });
        for (index, component) in self.components.iter_mut().enumerate() {
            component.share = f64::from(index < rows.len());
        }
        self.active().zip(rows).try_for_each(|(component, row)| component.law.select(row, need))
    }

    fn active(&mut self) -> impl Iterator<Item = &mut Component<'a>> {
        self.components.iter_mut().filter(|component| component.share > 0.0)
    }

    /// Overlapping components need no finer knots than one does, and all of theirs would make the
    /// cost quadratic. No panel holds two knots of one component. The ends of each one's support
    /// are kept, and so are the knots that they share.
    fn add_thinned_knots(&mut self, of_law: fn(&mut dyn Law) -> Vec<f64>, kept: &mut Vec<f64>) {
        let mut all = Vec::new();
        let mut spread_out = 0;
        for (owner, component) in self.active().enumerate() {
            let own = of_law(&mut *component.law);
            spread_out += usize::from(own.len() > 1);
            let (lower, upper) = component.law.support();
            kept.extend(own.iter().filter(|&&knot| knot == lower || knot == upper));
            all.extend(own.into_iter().map(|knot| (knot, owner)));
        }
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        kept.extend(all.first().into_iter().chain(all.last()).map(|&(knot, _)| knot));
        let mut passed = Vec::new();
        for pair in all.windows(2) {
            let (knot, owner) = pair[0];
            if spread_out == 1 || knot == pair[1].0 || passed.contains(&owner) {
                kept.push(knot);
                passed.clear();
            } else {
                passed.push(owner);
            }
        }
    }

    /// The law of total variance, given how to get each component's mean and variance.
    fn pool(&mut self, moments: fn(&mut dyn Law) -> Result<(f64, f64)>) -> Result<(f64, f64)> {
        let total = self.total;
        let parts = (self.active())
            .map(|component| Ok((component.share / total, moments(&mut *component.law)?)))
            .collect::<Result<Vec<_>>>()?;
        let mean: f64 = parts.iter().map(|(share, (own_mean, _))| share * own_mean).sum();
        let variance = (parts.iter())
            .map(|(share, (own_mean, variance))| share * (variance + (own_mean - mean).powi(2)))
            .sum();
        Ok((mean, variance))
    }
}

impl RowLaw for MixtureLaw<'_> {
    fn select(&mut self, row: usize, need: Need) -> Result<()> {
        match self.source {
            Source::Mixture(mixture) => self.select_components(mixture, row, need)?,
            Source::Pooled(pooled) => self.select_rows(pooled, row, need)?,
        }
        self.total = self.components.iter().map(|component| component.share).sum();
        Ok(())
    }
}

impl Law for MixtureLaw<'_> {
    fn value(&mut self, quantity: Quantity, y: f64) -> Result<f64> {
        let mut sum = 0.0;
        for component in self.active() {
            sum += component.share * component.law.value(quantity, y)?;
        }
        Ok(sum / self.total)
    }

    fn log_value(&mut self, quantity: Quantity, y: f64) -> Result<f64> {
        let mut terms = std::mem::take(&mut self.terms);
        terms.clear();
        for component in self.active() {
            terms.push((1.0, component.share.ln() + component.law.log_value(quantity, y)?));
        }
        self.terms = terms;
        Ok(log_sum(&self.terms) - self.total.ln())
    }

    fn densities(&mut self, y: &[f64], densities: &mut [f64]) -> Result<()> {
        densities.fill(0.0);
        let total = self.total;
        let mut own = vec![0.0; y.len()];
        for component in self.active() {
            component.law.densities(y, &mut own)?;
            let share = component.share / total;
            densities.iter_mut().zip(&own).for_each(|(sum, density)| *sum += share * density);
        }
        Ok(())
    }

    fn moments(&mut self) -> Result<(f64, f64)> {
        if self.is_whole() {
            // One table spends few blocks on an improbable component, however wide it is.
            return Ok(Table::of(self)?.moments());
        }
        self.pool(|law| law.moments())
    }

    fn rough_moments(&mut self) -> Result<(f64, f64)> {
        self.pool(|law| law.rough_moments())
    }

    fn support(&mut self) -> (f64, f64) {
        hull(self.active().map(|component| component.law.support()))
    }

    fn span(&self) -> (f64, f64) {
        let active = self.components.iter().filter(|component| component.share > 0.0);
        hull(active.map(|component| component.law.span()))
    }

    fn add_knots(&mut self, knots: &mut Vec<f64>) {
        match self.source {
            Source::Pooled(_) => self.add_thinned_knots(super::knots, knots),
            Source::Mixture(_) => {
                self.active().for_each(|component| component.law.add_knots(knots))
            }
        }
    }

    fn add_coarse_knots(&mut self, knots: &mut Vec<f64>) {
        self.add_thinned_knots(coarse_knots, knots);
    }

    fn add_atoms(&self, atoms: &mut Vec<Atom>) {
        for component in self.components.iter().filter(|component| component.share > 0.0) {
            let first = atoms.len();
            component.law.add_atoms(atoms);
            for atom in &mut atoms[first..] {
                atom.probability *= component.share / self.total;
            }
        }
    }

    fn is_whole(&self) -> bool {
        self.components[0].law.is_whole()
    }
}

/// The least interval that holds all of these.
fn hull(intervals: impl Iterator<Item = (f64, f64)>) -> (f64, f64) {
    let empty = (f64::INFINITY, f64::NEG_INFINITY);
    intervals.fold(empty, |(low, high), (from, to)| (low.min(from), high.max(to)))
}
