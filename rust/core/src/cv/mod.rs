//! Cross-validation: a statistic of the rows near each point, with some rows hidden from it.
//!
//! [`LeaveOut`] is the one driver. It weighs the rows near a point, and hands them to a
//! [`Statistic`]: a log density, a squared error or a regression. With nothing hidden, the same
//! statistics are estimates at new points.

mod density;
mod driver;
mod least_squares;
mod one_pass;
mod overlap;
mod regression;
mod statistic;
#[cfg(test)]
mod tests;

pub use density::{LogDensity, LogTotal};
pub use driver::{Estimates, LeaveOut, Options, Points, Wanted};
pub use least_squares::SquaredError;
pub use one_pass::OnePass;
pub use overlap::{Convolution, Overlap, PooledSquaredError};
pub use regression::{LocalLinear, Mean, MixedMoment};
pub use statistic::{Output, Point, Statistic};
