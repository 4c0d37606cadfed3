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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::index::tests::{gaussian, uniform_rows};
    use crate::law::{Fitted, Normal};
    use crate::model::{Model, Settings};
    use crate::weights::Method;

    /// A model of this many predictors, at these points.
    fn fitted(width: usize, points: Vec<f64>) -> Fitted {
        let settings = Settings {
            method: Method::NadarayaWatson,
            kernel: gaussian(&vec![0.1; width]),
            tilted: width,
            y_bandwidth: 0.1,
            y_bounds: (f64::NEG_INFINITY, f64::INFINITY),
            tolerance: 0.0,
        };
        let model = Model::fit(uniform_rows(20, width + 1), settings, &Workers::unwatched(1));
        Fitted { estimator: Arc::new(model.unwrap()), points }
    }

    fn visits(family: &dyn Family, rows: usize, cost: usize) -> Vec<usize> {
        let order = Order::of(family, rows, cost, &Workers::unwatched(1)).unwrap();
        (0..rows).map(|turn| order.row(turn)).collect()
    }

    #[test]
    fn only_costly_work_at_a_models_own_points_is_reordered() {
        let family = fitted(1, vec![0.9, 0.1, 0.5]);
        assert_eq!(visits(&family, 3, MIN_COST), [1, 2, 0]);
        assert_eq!(visits(&family, 3, MIN_COST - 1), [0, 1, 2]);
        assert_eq!(visits(&family, 2, MIN_COST), [0, 1]);
        assert_eq!(visits(&fitted(0, Vec::new()), 3, MIN_COST), [0, 1, 2]);
        assert_eq!(visits(&Normal, 3, MIN_COST), [0, 1, 2]);
    }

    #[test]
    fn each_result_returns_to_its_row_even_if_points_are_missing() {
        for (rows, per_row) in [(0, 1), (1, 3), (9, 1), (301, 1), (301, 4)] {
            let mut points = uniform_rows(2 * rows, 1).columns.remove(0);
            points.iter_mut().step_by(7).for_each(|x| *x = f64::NAN);
            let family = fitted(2, points);
            let order = Order::of(&family, rows, MIN_COST, &Workers::unwatched(2)).unwrap();
            let places_of = |row: usize| row * per_row..(row + 1) * per_row;
            let mut results: Vec<_> =
                (0..rows).flat_map(|turn| places_of(order.row(turn))).collect();
            assert_eq!(results.is_sorted(), rows <= 1);
            order.restore(&mut results, per_row);
            assert!(results.into_iter().eq(0..rows * per_row));
        }
    }
}
