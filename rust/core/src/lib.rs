//! The numerics of condens. Data flows one way:
//!
//! [`index`] (the rows near x) → [`weights`] → [`response`] (a mixture in y) → [`law`].
//!
//! [`model`] joins these into the estimator, and [`cv`] scores its bandwidths. Callers check
//! their input: values are finite, and bandwidths and masses are positive.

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
