//! The density of one column on a grid.

use condens_core::response;
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::convert::{Array, Column, named_kernel};
use crate::threads::Threads;

#[pyfunction]
pub fn plain_densities<'py>(
    rows: Column<'py>,
    sample_weight: Option<Column>,
    kernel: &str,
    bandwidth: f64,
    tolerance: f64,
    y: Column,
    threads: Threads,
) -> PyResult<Array<'py>> {
    let kernel = (named_kernel(kernel)?, bandwidth);
    let py = rows.py();
    let rows = rows.as_slice()?;
    let y = y.as_slice()?;
    let weights = sample_weight.as_ref().map(Column::as_slice).transpose()?;
    let densities = threads.run(py, |workers| {
        response::plain_densities(rows, weights, kernel, tolerance, y, workers)
    })?;
    Ok(PyArray1::from_vec(py, densities))
}
