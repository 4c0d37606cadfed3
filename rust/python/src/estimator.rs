//! What every fitted model has in common.

use std::sync::Arc;

use condens_core::law::{self, Batch};
use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;

use crate::convert::{Matrix, by_rows};
use crate::threads::Threads;

#[pyclass(frozen, subclass, module = "condens._core")]
pub struct Estimator(pub Arc<dyn law::Estimator>);

/// Runs `work` on the laws of `estimator` at `points`.
pub fn at_points<Output: Send>(
    estimator: &dyn law::Estimator,
    points: &Matrix,
    threads: &Threads,
    work: impl FnOnce(&Batch) -> condens_core::Result<Output> + Send,
) -> PyResult<Output> {
    let py = points.py();
    let count = points.shape()[0];
    let points = by_rows(points)?;
    threads.run(py, |workers| work(&Batch { estimator, points, count, workers }))
}
