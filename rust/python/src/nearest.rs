//! Distances to the nearest row.

use condens_core::index;
use condens_core::kernel::product::ProductKernel;
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::convert::{Array, Column, Matrix, by_rows, rows};
use crate::statistic::read_smoothing;
use crate::threads::Threads;

#[pyclass(frozen, module = "condens._core")]
pub struct NearestRows(index::NearestRows);

#[pymethods]
impl NearestRows {
    #[new]
    fn new(
        py: Python,
        columns: Vec<Column>,
        #[pyo3(from_py_with = read_smoothing)] kernel: ProductKernel,
        threads: Threads,
    ) -> PyResult<Self> {
        let rows = rows(py, &columns, None, &threads)?;
        threads.run(py, |workers| index::NearestRows::new(&rows, kernel, workers).map(Self))
    }

    fn distances<'py>(&self, points: Matrix<'py>, threads: Threads) -> PyResult<Array<'py>> {
        let (py, points) = (points.py(), by_rows(&points)?);
        Ok(PyArray1::from_vec(py, threads.run(py, |workers| self.0.distances(points, workers))?))
    }

    fn spacings<'py>(
        &self,
        py: Python<'py>,
        hidden: Vec<(Column, f64)>,
        threads: Threads,
    ) -> PyResult<Array<'py>> {
        let hidden = hidden.iter().map(|(keys, radius)| Ok((keys.as_slice()?, *radius)));
        let hidden = hidden.collect::<PyResult<Vec<_>>>()?;
        Ok(PyArray1::from_vec(py, threads.run(py, |workers| self.0.spacings(&hidden, workers))?))
    }
}
