//! The leave-out driver.

use condens_core::cv::{self, Options, Points};
use condens_core::weights::{Method, Widening};
use numpy::{PyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::convert::{Array, Column, Matrix, by_rows, rows, slices};
use crate::statistic::{Smoothing, Statistic};
use crate::threads::Threads;

#[pyclass(frozen, module = "condens._core")]
pub struct LeaveOut(cv::LeaveOut);

/// How the rows near a point are weighed.
#[derive(FromPyObject)]
pub struct Weighting {
    smoothing: Smoothing,
    reweighted: bool,
    widening: Option<(f64, f64)>,
    negligible: f64,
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
        smoothing: Smoothing,
        threads: Threads,
    ) -> PyResult<Self> {
        let rows = rows(py, &columns, sample_weight.as_ref(), &threads)?;
        let (keys, kernel) = (slices(&keys)?, smoothing.kernel());
        threads.run(py, |workers| cv::LeaveOut::new(&rows, &keys, &kernel, workers).map(Self))
    }

    /// The three arrays of `cv::Estimates`. `at` has other points than the rows, and their keys.
    fn evaluate<'py>(
        &self,
        statistic: Bound<'py, PyAny>,
        weighting: Weighting,
        at: Option<(Matrix, Vec<Column>)>,
        hidden: Vec<(usize, f64)>,
        differentiate: bool,
        threads: Threads,
    ) -> PyResult<(Array<'py>, Array<'py>, Array<'py>)> {
        let py = statistic.py();
        let statistic: Statistic = statistic.extract()?;
        let options = Options {
            kernel: &weighting.smoothing.kernel(),
            method: if weighting.reweighted { Method::Reweighted } else { Method::NadarayaWatson },
            widening: weighting
                .widening
                .map(|(neighbours, exponent)| Widening { neighbours, exponent }),
            negligible: weighting.negligible,
            hidden: &hidden,
            differentiate,
        };
        let keys = at.as_ref().map_or(Ok(Vec::new()), |(_, keys)| slices(keys))?;
        let points = match &at {
            Some((matrix, _)) => {
                Some(Points { count: matrix.shape()[0], values: by_rows(matrix)?, keys: &keys })
            }
            None => None,
        };
        let estimates =
            threads.run(py, |workers| statistic.evaluate(&self.0, points, options, workers))?;
        Ok((
            PyArray1::from_vec(py, estimates.values),
            PyArray1::from_vec(py, estimates.log_nearest),
            PyArray1::from_vec(py, estimates.gradients),
        ))
    }
}
