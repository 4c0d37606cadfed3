//! The kernel estimator at given bandwidths.

use std::sync::Arc;

use condens_core::model::{self, Settings, SparseWeights};
use condens_core::weights::Method;
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::convert::{Array, Column, Matrix, offsets, product_kernel, rows, unknown};
use crate::estimator::{Estimator, at_points};
use crate::threads::Threads;

#[pyclass(frozen, extends = Estimator, module = "condens._core")]
pub struct Model(pub Arc<model::Model>);

/// The settings, as a dictionary.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct PlainSettings {
    method: String,
    kernel: String,
    bandwidths: Vec<f64>,
    discrete: Vec<(f64, f64)>,
    untilted: usize,
    y_bandwidth: f64,
    y_bounds: (f64, f64),
    tolerance: f64,
}

impl PlainSettings {
    pub fn build(&self) -> PyResult<Settings> {
        Ok(Settings {
            method: match self.method.as_str() {
                "nw" => Method::NadarayaWatson,
                "local_linear" => Method::LocalLinear,
                "rnw" => Method::Reweighted,
                "unguarded" => Method::Unguarded,
                other => return Err(unknown(other)),
            },
            kernel: product_kernel(&self.kernel, &self.bandwidths, &self.discrete)?,
            tilted: self.bandwidths.len().saturating_sub(self.untilted),
            y_bandwidth: self.y_bandwidth,
            y_bounds: self.y_bounds,
            tolerance: self.tolerance,
        })
    }
}

#[pymethods]
impl Model {
    /// `columns` has the continuous predictors, the discrete ones, then y.
    #[new]
    fn new(
        py: Python,
        columns: Vec<Column>,
        sample_weight: Option<Column>,
        settings: PlainSettings,
        threads: Threads,
    ) -> PyResult<PyClassInitializer<Self>> {
        let rows = rows(py, &columns, sample_weight.as_ref(), &threads)?;
        let settings = settings.build()?;
        let model =
            Arc::new(threads.run(py, |workers| model::Model::fit(rows, settings, workers))?);
        Ok(PyClassInitializer::from(Estimator(model.clone())).add_subclass(Self(model)))
    }

    /// Copies of the columns, and of the sample weights.
    fn rows<'py>(&self, py: Python<'py>) -> (Vec<Array<'py>>, Option<Array<'py>>) {
        let copy = |values: &Vec<f64>| PyArray1::from_slice(py, values);
        (
            self.0.rows.columns.iter().map(copy).collect(),
            self.0.rows.sample_weights.as_ref().map(copy),
        )
    }

    /// The data, indices and row offsets of a sparse matrix.
    fn weights<'py>(
        &self,
        points: Matrix<'py>,
        threads: Threads,
    ) -> PyResult<(Array<'py>, Array<'py, i32>, Array<'py, isize>)> {
        let py = points.py();
        let SparseWeights { weights, rows, counts } =
            at_points(&*self.0, &points, &threads, |batch| self.0.weights(batch))?;
        Ok((PyArray1::from_vec(py, weights), PyArray1::from_vec(py, rows), offsets(py, counts)))
    }

    fn log_marginals<'py>(&self, points: Matrix<'py>, threads: Threads) -> PyResult<Array<'py>> {
        let logs = at_points(&*self.0, &points, &threads, |batch| self.0.log_marginals(batch))?;
        Ok(PyArray1::from_vec(points.py(), logs))
    }

    /// The tilts, row by row, the effective sizes, the guard's flags and the log marginals.
    fn diagnostics<'py>(
        &self,
        points: Matrix<'py>,
        threads: Threads,
    ) -> PyResult<(Array<'py>, Array<'py>, Array<'py, bool>, Array<'py>)> {
        let py = points.py();
        let all = at_points(&*self.0, &points, &threads, |batch| self.0.diagnostics(batch))?;
        Ok((
            PyArray1::from_iter(py, all.iter().flat_map(|point| point.tilt.iter().copied())),
            PyArray1::from_iter(py, all.iter().map(|point| point.effective_size)),
            PyArray1::from_iter(py, all.iter().map(|point| point.guarded)),
            PyArray1::from_iter(py, all.iter().map(|point| point.log_marginal)),
        ))
    }
}
