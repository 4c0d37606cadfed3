//! The numerics of condens. Data flows one way:
//!
//! [`sample`] (the rows near x) → [`weights`] → [`response`] (a mixture in y) → [`law`].
//!
//! [`model`] joins these into the estimator, and [`criteria`] scores its bandwidths. Callers check
//! their input: values are finite, and bandwidths and masses are positive.

pub mod adaptive;
pub mod criteria;
pub mod joint;
pub mod kernel;
pub mod law;
pub mod model;
pub mod partitioned;
pub mod pool;
pub mod product;
pub mod response;
pub mod sample;
pub mod simd;
pub mod weights;

mod cholesky;
mod conditional;
mod error;
mod interpolation;
mod tail;
mod tilt;

pub use error::{Error, Result, require_room, reserved};
