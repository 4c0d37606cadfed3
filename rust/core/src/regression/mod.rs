//! Predictions of the adaptive estimator's regressions, from the plain arrays that they are saved as.
//!
//! Each row is summed in one fixed order, so its answer does not depend on the rest of its batch.

mod forest;
mod radial;

pub use forest::{Forest, Node};
pub use radial::RadialBasis;

use crate::Result;
use crate::runtime::pool::Workers;

const ROWS_PER_TASK: usize = 128;

/// Fills `predictions` from `points`, which has `width` values for each, a few rows at a time.
fn predict_in_parts<T: Sync>(
    (points, width): (&[T], usize),
    predictions: &mut [f64],
    cost_of_row: usize,
    workers: &Workers,
    predict: impl Fn(&[T], &mut [f64]) + Sync,
) -> Result<()> {
    let cost = predictions.len() * cost_of_row;
    let tasks = points.chunks(ROWS_PER_TASK * width).zip(predictions.chunks_mut(ROWS_PER_TASK));
    workers.run(
        cost,
        tasks,
        || (),
        |(), (points, predictions)| {
            predict(points, predictions);
            Ok(())
        },
    )
}
