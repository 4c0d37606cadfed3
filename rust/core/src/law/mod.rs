//! The distribution of y at one x, and all that follows from its density and its tails.

mod batch;
mod crps;
mod quantile;
mod shape;

pub use batch::{Batch, Function, GRID, Values};

use crate::Result;
use crate::kernel::Quantity;
use crate::runtime::pool::Workers;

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

/// A fitted model.
pub trait Estimator: Send + Sync {
    fn predictors(&self) -> usize;

    /// About how many rows it visits to condition on one x.
    fn cost(&self) -> usize;

    /// Buffers for one thread.
    fn law(&self) -> Box<dyn Law + '_>;

    /// Builds whatever a law missed when it gave [`crate::Error::NotIndexed`].
    fn index(&self, workers: &Workers) -> Result<()>;
}

/// Every y that these methods get is finite.
pub trait Law {
    fn condition_on(&mut self, x: &[f64], need: Need) -> Result<()>;

    /// Within the tolerance of the peak, or of 1.
    fn value(&mut self, quantity: Quantity, y: f64) -> Result<f64>;

    /// With a small relative error, however far in a tail.
    fn log_value(&mut self, quantity: Quantity, y: f64) -> Result<f64>;

    /// The densities at many ascending y.
    fn densities(&mut self, y: &[f64], densities: &mut [f64]) -> Result<()>;

    /// The mean and the variance.
    fn moments(&mut self) -> (f64, f64);

    /// Its ends, which may be infinite.
    fn support(&mut self) -> (f64, f64);

    /// Adds points, in any order, that span all but a negligible mass, and between which the density
    /// is as smooth as a normal density over one standard deviation.
    fn add_knots(&mut self, knots: &mut Vec<f64>);

    /// Whether the density can be negative.
    fn is_signed(&self) -> bool {
        false
    }
}

/// The knots, ascending and distinct.
pub fn knots(law: &mut dyn Law) -> Vec<f64> {
    let mut knots = Vec::new();
    law.add_knots(&mut knots);
    knots.sort_by(f64::total_cmp);
    knots.dedup();
    knots
}

/// The points and the weights of a rule that integrates between two knots.
pub fn gauss_legendre(from: f64, to: f64) -> impl Iterator<Item = (f64, f64)> {
    // Half of Gauss and Legendre's six-point rule on [-1, 1].
    const RULE: [(f64, f64); 3] = [
        (0.2386191860831969, 0.467913934572691),
        (0.6612093864662645, 0.3607615730481386),
        (0.932469514203152, 0.1713244923791703),
    ];

    let half = 0.5 * (to - from);
    RULE.into_iter().flat_map(move |(node, weight)| {
        [1.0 - node, 1.0 + node].map(|place| (from + half * place, half * weight))
    })
}
