//! Work at many rows, shared out among threads in tasks of about equal cost.
//!
//! Each row's result depends on that row alone, so not on the number of threads or on the tasks.

use super::Estimator;
use crate::Result;
use crate::runtime::pool::{TASK_COST, Workers};

/// A fitted model, and points at which to work with it.
pub struct Batch<'a> {
    pub estimator: &'a dyn Estimator,
    /// One row of predictors for each of `count` points.
    pub points: &'a [f64],
    pub count: usize,
    pub workers: &'a Workers<'a>,
}

impl Batch<'_> {
    /// The result of `work` at each point, with one `state` for each thread.
    pub fn map<State, Output: Send>(
        &self,
        cost: usize,
        state: impl Fn() -> State + Sync,
        work: impl Fn(&mut State, &[f64]) -> Result<Output> + Sync,
    ) -> Result<Vec<Output>> {
        let Self { estimator, points, count, workers } = *self;
        let width = estimator.predictors();
        let at_row = |state: &mut State, row| work(state, &points[row * width..][..width]);
        map_rows(workers, count, cost + estimator.cost(), state, at_row)
    }
}

/// The result of `work` at each of `count` rows, each of which has this `cost`.
pub fn map_rows<State, Output: Send>(
    workers: &Workers,
    count: usize,
    cost: usize,
    state: impl Fn() -> State + Sync,
    work: impl Fn(&mut State, usize) -> Result<Output> + Sync,
) -> Result<Vec<Output>> {
    crate::require_room(count * 4 * size_of::<Output>())?;
    let size = TASK_COST.div_ceil(cost);
    let chunks = workers.map(cost * count, (0..count).step_by(size), state, |state, first| {
        let rows = first..count.min(first + size);
        rows.map(|row| work(state, row)).collect::<Result<Vec<_>>>()
    })?;
    Ok(chunks.into_iter().flatten().collect())
}
