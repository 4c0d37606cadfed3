//! What the driver computes at each point.
//!
//! A statistic T is a function of the weights wᵢ. It reports each row's influence ∂T/∂ln wᵢ, and
//! the driver turns that into the exact gradient by the bandwidths:
//! ∂T/∂θ = Σ ∂T/∂ln wᵢ × ∂ln wᵢ/∂θ.

use super::one_pass::OnePass;
use crate::index::Neighbourhood;
use crate::numeric::simd::Lanes;
use crate::response::kernel::WeightedRows;

/// A row that is scored, or a new point.
#[derive(Clone, Copy)]
pub struct Point<'a> {
    /// Its position among the points as they were given.
    pub number: usize,
    pub x: &'a [f64],
    pub y: &'a [f64],
}

/// Where a statistic writes.
pub struct Output<'a> {
    /// The value, and then any further results.
    pub values: &'a mut [f64],
    /// Whether `influence` and `gradient` are wanted.
    pub differentiate: bool,
    /// ∂T/∂ln wᵢ for each near row. It may serve as scratch if it is not wanted.
    pub influence: &'a mut [Lanes],
    /// The derivative by each of the statistic's own parameters. Empty if it is not wanted.
    pub gradient: &'a mut [f64],
}

pub trait Statistic: Sync {
    /// Buffers that one thread reuses from point to point.
    type Scratch: Default;

    /// How many parameters it has of its own.
    fn parameters(&self) -> usize;

    /// How many results follow the value.
    fn extras(&self) -> usize {
        0
    }

    /// The value where every row is hidden.
    fn without_rows(&self, _point: Point) -> f64 {
        0.0
    }

    /// A smaller negligible weight to start again with, if `value` is in doubt for the rows that
    /// `near` passed over.
    fn refinement(&self, _value: f64, _near: &Neighbourhood) -> Option<f64> {
        None
    }

    /// The value by a faster route, if it has one that is accurate at this point.
    fn in_one_pass(&self, _pass: OnePass, _point: Point) -> Option<f64> {
        None
    }

    fn evaluate(
        &self,
        rows: WeightedRows,
        point: Point,
        scratch: &mut Self::Scratch,
        output: Output,
    );
}
