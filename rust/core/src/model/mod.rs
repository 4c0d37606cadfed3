//! The fitted estimator: f(y | x) = Σ wᵢ(x) K((y - Yᵢ)/h)/h.
//!
//! It joins [`crate::weights`] to [`crate::response`], and takes the cheapest route to the sum
//! that keeps the tolerance: bins, the rows near x, or in a far tail of y, all rows.

mod conditional;
mod fit;
mod inspect;
mod partitioned;
mod peak;
mod tail;
mod widened;

pub use fit::{Model, Settings};
pub use inspect::{Diagnostics, SparseWeights};
pub use partitioned::PartitionedPlan;
pub use widened::Widened;
