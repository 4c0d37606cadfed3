//! Bins in place of rows.
//!
//! A *bin* is a box in the continuous predictors, at one combination of levels. Within it the
//! weight function g = kernel × factor is close to a polynomial, so a sum of g over its rows needs
//! only their moments. These are kept for each bin of y. They add up over any partition of the
//! rows, and take the same memory however many rows there are. Rows in no bin stay *unbinned*.
//!
//! 1. A [`Plan`] lays out bins from a sample of the rows.
//! 2. [`reduce`] turns rows into moments.
//! 3. A [`BinnedSample`] puts weighted nodes in each bin, which the weights' code takes for rows.
//! 4. At each point, [`Terms`] has g's coefficients, and an estimate of their error.
//! 5. If that is over the tolerance, [`Expansion`] opens the worst bins, which puts their
//!    [`Members`] in place of their nodes.
//!
//! This is the far-field expansion of a fast multipole method, by interpolation (Fong and Darve,
//! 2009), on one level.

mod axis;
mod expansion;
mod intervals;
mod layout;
mod members;
mod opened;
mod plan;
mod probes;
mod reduce;
mod sample;
mod surrogates;
mod terms;
#[cfg(test)]
mod tests;

pub use expansion::{Expansion, Point};
pub use intervals::Resolution;
pub use layout::{Bin, Block, Interval, Layout};
pub use members::Members;
pub use plan::{Limits, Plan};
pub use probes::failing_bins;
pub use reduce::{Reduced, reduce};
pub use sample::BinnedSample;
pub use surrogates::surrogate_rows;
pub use terms::Terms;
