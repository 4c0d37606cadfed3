//! The leave-out driver.

use std::sync::Arc;

use condens_core::cv::{self, Options, Points, Wanted};
use condens_core::kernel::product::ProductKernel;
use condens_core::weights::{Method, Widening};
use numpy::{PyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::convert::{Array, Column, Matrix, by_rows, rows, slices};
use crate::statistic::{Statistic, read_smoothing};
use crate::threads::Threads;

#[pyclass(frozen, module = "condens._core")]
pub struct LeaveOut(Arc<cv::LeaveOut>);

fn points<'a>(matrix: &'a Matrix, keys: &'a [&'a [f64]]) -> PyResult<Points<'a>> {
    Ok(Points { count: matrix.shape()[0], values: by_rows(matrix)?, keys })
}

#[pymethods]
impl LeaveOut {
    /// `columns` has the continuous predictors, the discrete ones, then the responses.
    #[new]
    fn new(
        py: Python,
        columns: Vec<Column>,
        sample_weight: Option<Column>,
        keys: Vec<Column>,
        #[pyo3(from_py_with = read_smoothing)] smoothing: ProductKernel,
        threads: Threads,
    ) -> PyResult<Self> {
        let rows = rows(py, &columns, sample_weight.as_ref(), &threads)?;
        let keys = slices(&keys)?;
        let rows =
            threads.run(py, |workers| cv::LeaveOut::new(&rows, &keys, &smoothing, workers))?;
        Ok(Self(Arc::new(rows)))
    }
}

/// One statistic of some rows, under one weighting.
#[pyclass(frozen, module = "condens._core")]
pub struct Smoother {
    rows: Arc<cv::LeaveOut>,
    statistic: Statistic,
    kernel: ProductKernel,
    method: Method,
    widening: Option<Widening>,
    negligible: f64,
}

impl Smoother {
    fn options<'a>(&'a self, hidden: &'a [(usize, f64)], wanted: Wanted) -> Options<'a> {
        let Self { ref kernel, method, widening, negligible, .. } = *self;
        Options { kernel, method, widening, negligible, hidden, wanted }
    }
}

#[pymethods]
impl Smoother {
    #[new]
    fn new(
        rows: &LeaveOut,
        #[pyo3(from_py_with = Statistic::read)] statistic: Statistic,
        #[pyo3(from_py_with = read_smoothing)] smoothing: ProductKernel,
        reweighted: bool,
        widening: Option<(f64, f64)>,
        negligible: f64,
    ) -> Self {
        Self {
            rows: rows.0.clone(),
            statistic,
            kernel: smoothing,
            method: if reweighted { Method::Reweighted } else { Method::NadarayaWatson },
            widening: widening.map(|(neighbours, exponent)| Widening { neighbours, exponent }),
            negligible,
        }
    }

    /// The three arrays of `cv::Estimates`. `at` has other points than the rows, and their keys.
    fn evaluate<'py>(
        &self,
        py: Python<'py>,
        at: Option<(Matrix, Vec<Column>)>,
        hidden: Vec<(usize, f64)>,
        differentiate: bool,
        threads: Threads,
    ) -> PyResult<(Array<'py>, Array<'py>, Array<'py>)> {
        let keys = at.as_ref().map_or(Ok(Vec::new()), |(_, keys)| slices(keys))?;
        let points = at.as_ref().map(|(matrix, _)| points(matrix, &keys)).transpose()?;
        let options =
            self.options(&hidden, if differentiate { Wanted::Gradients } else { Wanted::Nearest });
        let estimates = threads
            .run(py, |workers| self.statistic.evaluate(&self.rows, points, options, workers))?;
        Ok((
            PyArray1::from_vec(py, estimates.values),
            PyArray1::from_vec(py, estimates.log_nearest),
            PyArray1::from_vec(py, estimates.gradients),
        ))
    }

    /// The values alone, or their exponentials, with nothing hidden.
    fn predict<'py>(
        &self,
        at: Matrix<'py>,
        exponentiate: bool,
        threads: Threads,
    ) -> PyResult<Array<'py>> {
        let points = Some(points(&at, &[])?);
        let options = self.options(&[], Wanted::Values);
        let mut values = threads
            .run(at.py(), |workers| self.statistic.evaluate(&self.rows, points, options, workers))?
            .values;
        if exponentiate {
            values.iter_mut().for_each(|value| *value = value.exp());
        }
        Ok(PyArray1::from_vec(at.py(), values))
    }
}
