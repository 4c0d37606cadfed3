//! The distribution of y at each row, and all that follows from its density and its tails.
//!
//! A [`Law`] is one distribution, and a [`Family`] has one for each row of a query. Families nest:
//! [`Fitted`], [`Normal`] and [`PointMass`] stand alone, while [`Transformed`], [`Mixture`] and
//! [`Cells`] are made of others. [`Laws`] evaluates a family on many threads.
//!
//! Quantiles, regions, moments and the CRPS are written once, against [`Law`]. So for every family
//! they describe the same distribution as its cdf.

mod batch;
mod cells;
mod crps;
mod elementary;
mod evaluate;
mod fitted;
mod mixture;
mod order;
mod quadrature;
mod quantile;
mod shape;
#[cfg(test)]
mod tests;
mod transformed;
mod warp;
mod whole;

pub use batch::Batch;
pub use cells::Cells;
pub use elementary::{Normal, PointMass};
pub use evaluate::{Arguments, Function, GRID, Laws, Measure};
pub use fitted::Fitted;
pub use mixture::{Mixture, Pooled};
pub use transformed::Transformed;
pub use warp::{Asinh, Warp};

use crate::Result;
use crate::kernel::Quantity;
use crate::kernel::product::ProductKernel;

/// What will be asked of a law, which decides how it is best prepared.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Need {
    /// This many densities or probabilities.
    Values(usize),
    /// This many logarithms of them.
    Logs(usize),
    Moments,
    /// Anything: quantiles, knots, the support, and any number of values.
    Everything,
}

/// A value of y that has a probability of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Atom {
    pub y: f64,
    pub probability: f64,
}

/// One distribution: a density with perhaps a few atoms, or a law on the whole numbers.
///
/// The cdf is P(Y ≤ y), and includes the atoms. The pdf is the density of what they leave over. On
/// the whole numbers it is the probability of the nearest one. Every y that a method gets is finite.
pub trait Law {
    /// Within the tolerance of the peak, or of 1.
    fn value(&mut self, quantity: Quantity, y: f64) -> Result<f64>;

    /// With a small relative error, however far in a tail.
    fn log_value(&mut self, quantity: Quantity, y: f64) -> Result<f64>;

    /// The densities at many ascending y.
    fn densities(&mut self, y: &[f64], densities: &mut [f64]) -> Result<()> {
        densities_one_by_one(self, y, densities)
    }

    /// The mean and the variance.
    fn moments(&mut self) -> Result<(f64, f64)>;

    /// A rough mean and variance, from which a search for a quantile can start.
    fn rough_moments(&mut self) -> Result<(f64, f64)> {
        self.moments()
    }

    /// The least and the greatest possible y, which may be infinite.
    fn support(&mut self) -> (f64, f64);

    /// A finite interval that holds all but a negligible probability. It may be far too wide.
    fn span(&self) -> (f64, f64);

    /// Adds points, in any order, that span all but a negligible probability and include the atoms.
    /// Between two of them the density is as smooth as a normal's over one standard deviation.
    fn add_knots(&mut self, knots: &mut Vec<f64>);

    /// The same for a scan of the density, which needs no knot at a kink or at an atom.
    fn add_coarse_knots(&mut self, knots: &mut Vec<f64>) {
        self.add_knots(knots);
    }

    /// Adds the atoms, in any order. A law on the whole numbers lists none.
    fn add_atoms(&self, _atoms: &mut Vec<Atom>) {}

    /// Whether y is always a whole number.
    fn is_whole(&self) -> bool {
        false
    }

    /// Whether the density can be negative.
    fn is_signed(&self) -> bool {
        false
    }
}

/// A fitted model.
pub trait Estimator: Send + Sync {
    fn predictors(&self) -> usize;

    /// About how many rows it visits to condition on one x.
    fn cost(&self) -> usize;

    /// Buffers for one thread.
    fn law(&self) -> Box<dyn ConditionalLaw + '_>;

    /// The kernel that says which points are near each other, and so visit the same rows.
    fn kernel(&self) -> &ProductKernel;
}

/// The law of a fitted model, which moves from one x to the next.
pub trait ConditionalLaw: Law {
    fn condition_on(&mut self, x: &[f64], need: Need) -> Result<()>;
}

/// A law for each row of a query.
pub trait Family: Send + Sync {
    /// About how many training rows it visits to prepare one law.
    fn cost(&self) -> usize;

    /// Buffers for one thread.
    fn law(&self) -> Box<dyn RowLaw + '_>;

    /// The fitted model whose points the rows are, if there is one.
    fn fitted(&self) -> Option<&Fitted> {
        None
    }
}

/// The law of a family, which moves from one row to the next.
pub trait RowLaw: Law {
    fn select(&mut self, row: usize, need: Need) -> Result<()>;
}

/// A parameter of a family: one value for each row, or one for all.
pub struct PerRow(pub Vec<f64>);

impl PerRow {
    fn at(&self, row: usize) -> f64 {
        if let [shared] = self.0[..] { shared } else { self.0[row] }
    }
}

impl From<f64> for PerRow {
    fn from(shared: f64) -> Self {
        Self(vec![shared])
    }
}

fn densities_one_by_one(
    law: &mut (impl Law + ?Sized),
    y: &[f64],
    densities: &mut [f64],
) -> Result<()> {
    for (&y, density) in y.iter().zip(densities) {
        *density = law.value(Quantity::Pdf, y)?;
    }
    Ok(())
}

/// The knots, ascending and distinct.
fn knots(law: &mut dyn Law) -> Vec<f64> {
    ascending(|knots| law.add_knots(knots))
}

fn coarse_knots(law: &mut dyn Law) -> Vec<f64> {
    ascending(|knots| law.add_coarse_knots(knots))
}

fn ascending(add: impl FnOnce(&mut Vec<f64>)) -> Vec<f64> {
    let mut knots = Vec::new();
    add(&mut knots);
    knots.sort_by(f64::total_cmp);
    knots.dedup();
    knots
}

/// The atoms, ascending and distinct.
fn atoms(law: &dyn Law) -> Vec<Atom> {
    let mut atoms = Vec::new();
    law.add_atoms(&mut atoms);
    atoms.sort_by(|a, b| a.y.total_cmp(&b.y));
    atoms.dedup_by(|next, kept| {
        let is_same = next.y == kept.y;
        if is_same {
            kept.probability += next.probability;
        }
        is_same
    });
    atoms
}

/// ln Σ sign × exp(logarithm), over pairs of a sign and a logarithm. A sum under 0 counts as 0.
pub(crate) fn log_sum(terms: &[(f64, f64)]) -> f64 {
    let largest = terms.iter().map(|&(_, logarithm)| logarithm).fold(f64::MIN, f64::max);
    let sum: f64 = terms.iter().map(|(sign, logarithm)| sign * (logarithm - largest).exp()).sum();
    largest + sum.max(0.0).ln()
}
