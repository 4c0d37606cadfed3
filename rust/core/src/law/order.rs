//! The order in which the rows of a query are visited.
//!
//! In k-d order, each point finds the training rows of the last one still in the cache, and often
//! its matrix of kernels too. The order changes no result.

use super::Family;
use crate::Result;
use crate::index::{Rows, kd_order};
use crate::runtime::pool::Workers;

/// Work that costs less than a visit to this many training rows gains nothing from the order.
const MIN_COST: usize = 8000;

/// The row at each turn, unless the rows stay as they are.
pub struct Order(Option<Vec<u32>>);

impl Order {
    /// For work of this `cost` at each of the family's `rows`.
    pub fn of(family: &dyn Family, rows: usize, cost: usize, workers: &Workers) -> Result<Self> {
        let Some(fitted) = family.fitted() else { return Ok(Self(None)) };
        let width = fitted.estimator.predictors();
        if cost < MIN_COST || width == 0 || fitted.points.len() != width * rows {
            return Ok(Self(None));
        }
        let column = |first| fitted.points.iter().skip(first).step_by(width).copied().collect();
        let points = Rows { columns: (0..width).map(column).collect(), sample_weights: None };
        Ok(Self(Some(kd_order(&points, fitted.estimator.kernel(), workers)?)))
    }

    pub fn row(&self, turn: usize) -> usize {
        self.0.as_ref().map_or(turn, |rows| rows[turn] as usize)
    }

    /// Moves the `per_row` results of each turn to its row's place, cycle by cycle.
    pub fn restore<T>(self, results: &mut [T], per_row: usize) {
        let Some(mut rows) = self.0 else { return };
        for turn in 0..rows.len() {
            while rows[turn] as usize != turn {
                // Earlier places are settled, so this row's is further on.
                let row = rows[turn] as usize;
                let (before, after) = results.split_at_mut(row * per_row);
                before[turn * per_row..][..per_row].swap_with_slice(&mut after[..per_row]);
                rows.swap(turn, row);
            }
        }
    }
}
