//! Threads and errors.

pub mod error;
pub mod pool;
