//! Numerical tools that know nothing of densities.

pub(crate) mod bracket;
pub(crate) mod chebyshev;
pub(crate) mod cholesky;
pub mod legendre;
pub mod simd;
