//! The adaptive estimator's trees and radial basis functions.

use condens_core::regression::{self, Node};
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::convert::{Array, Column, Matrix, by_rows};
use crate::threads::Threads;

/// The attributes of `_backend.regression.Trees`.
#[derive(FromPyObject)]
struct Trees<'py> {
    roots: PyReadonlyArray1<'py, u32>,
    columns: PyReadonlyArray1<'py, u32>,
    thresholds: PyReadonlyArray1<'py, f32>,
    left_levels: PyReadonlyArray1<'py, u64>,
    left: PyReadonlyArray1<'py, u32>,
    right: PyReadonlyArray1<'py, u32>,
    values: PyReadonlyArray1<'py, f32>,
}

#[pyclass(frozen, module = "condens._core")]
pub struct Forest(regression::Forest);

#[pymethods]
impl Forest {
    #[new]
    fn new(trees: Trees) -> PyResult<Self> {
        let columns = trees.columns.as_slice()?;
        let thresholds = trees.thresholds.as_slice()?;
        let (left, right) = (trees.left.as_slice()?, trees.right.as_slice()?);
        let left_levels = trees.left_levels.as_slice()?;
        let nodes = (0..columns.len()).map(|node| Node {
            column: columns[node],
            threshold: thresholds[node],
            left_levels: left_levels[node],
            children: [left[node], right[node]],
        });
        let values = trees.values.to_vec()?;
        let roots = trees.roots.to_vec()?;
        Ok(Self(regression::Forest { nodes: nodes.collect(), values, roots }))
    }

    fn predict<'py>(
        &self,
        points: PyReadonlyArray2<'py, f32>,
        threads: Threads,
    ) -> PyResult<Array<'py>> {
        let py = points.py();
        let rows = by_rows(&points)?;
        let width = points.shape()[1];
        let mut sums = vec![0.0; points.shape()[0]];
        threads.run(py, |workers| self.0.predict(rows, width, &mut sums, workers))?;
        Ok(PyArray1::from_vec(py, sums))
    }
}

#[pyclass(frozen, module = "condens._core")]
pub struct RadialBasis(regression::RadialBasis);

#[pymethods]
impl RadialBasis {
    #[new]
    fn new(centres: Matrix, coefficients: Column) -> PyResult<Self> {
        let width = centres.shape()[1];
        Ok(Self(regression::RadialBasis::new(by_rows(&centres)?, width, coefficients.as_slice()?)))
    }

    fn predict<'py>(&self, points: Matrix<'py>, threads: Threads) -> PyResult<Array<'py>> {
        let (py, rows) = (points.py(), by_rows(&points)?);
        let mut sums = vec![0.0; points.shape()[0]];
        threads.run(py, |workers| self.0.predict(rows, &mut sums, workers))?;
        Ok(PyArray1::from_vec(py, sums))
    }
}
