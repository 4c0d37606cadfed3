//! The numerics of condens. Data flows one way:
//!
//! [`index`] (the rows near x) → [`weights`] → [`response`] (a mixture in y) → [`law`].
//!
//! [`model`] joins these into the estimator, with [`binned`] in place of the rows where that pays,
//! and [`cv`] scores its bandwidths. Callers check their input: values are finite, and bandwidths
//! and sample weights are positive.
//!
//! Rows are stored eight at a time, so a *vector* is eight rows or nodes, and a *lane* is one of
//! them. A *cost* is a rough time, in visits to one row. Names that end in `_peak` refer to a
//! kernel's or a density's largest value.

pub mod binned;
pub mod cv;
pub mod error_budget;
pub mod index;
pub mod kernel;
pub mod law;
pub mod model;
pub mod numeric;
pub mod regression;
pub mod response;
pub mod runtime;
pub mod weights;

pub use runtime::error::{Error, Result, require_room, reserved};
