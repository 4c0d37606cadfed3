//! The rows that cross-validation hides from a point.

use crate::numeric::simd::*;

/// Hides the rows whose key is within `radius` of `centre`.
///
/// The key is a time for a gap, a group's number with radius 0, or the response for its ties.
#[derive(Clone, Copy)]
pub struct Exclusion<'a> {
    /// One for each row, in the tree's order.
    pub keys: &'a [Lanes],
    /// NaN hides nothing.
    pub centre: f64,
    pub radius: f64,
}

/// A row is hidden if any of these hides it.
pub type LeftOut<'a> = &'a [Exclusion<'a>];

/// The log kernel of the rows of `vector`, with -∞ for those that are hidden.
#[inline(always)]
pub fn hide<S: Simd>(left_out: LeftOut, vector: usize, mut log_kernel: Vector<S>) -> Vector<S> {
    let simd = log_kernel.simd;
    for Exclusion { keys, centre, radius } in left_out {
        let hidden = (keys[vector].load(simd) - *centre).abs().simd_le(*radius);
        log_kernel = hidden.select(splat(simd, f64::NEG_INFINITY), log_kernel);
    }
    log_kernel
}
