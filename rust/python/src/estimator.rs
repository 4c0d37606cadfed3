//! What every fitted model can compute.

use std::sync::Arc;

use condens_core::kernel::Quantity::{Cdf, Pdf, Sf};
use condens_core::law::{self, Batch, Function, Values};
use numpy::{PyArray1, PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::convert::{Array, Matrix, by_rows, ragged, unknown};
use crate::threads::Threads;

#[pyclass(frozen, subclass, module = "condens._core")]
pub struct Estimator(pub Arc<dyn law::Estimator>);

type Ragged<'py> = (Array<'py>, Array<'py, isize>);

/// Runs `work` on the laws of `estimator` at `points`.
pub fn at_points<Output: Send>(
    estimator: &dyn law::Estimator,
    points: &Matrix,
    threads: &Threads,
    work: impl FnOnce(&Batch) -> condens_core::Result<Output> + Send,
) -> PyResult<Output> {
    let (py, count, points) = (points.py(), points.shape()[0], by_rows(points)?);
    threads.run(py, |workers| work(&Batch { estimator, points, count, workers }))
}

#[pymethods]
impl Estimator {
    /// Fills a row of `results` for each point. `values` has one row for each, or one for all.
    fn evaluate(
        &self,
        function: &str,
        points: Matrix,
        values: Matrix,
        mut results: PyReadwriteArray2<f64>,
        threads: Threads,
    ) -> PyResult<()> {
        let function = match function {
            "pdf" => Function::Value(Pdf),
            "cdf" => Function::Value(Cdf),
            "sf" => Function::Value(Sf),
            "logpdf" => Function::Log(Pdf),
            "logcdf" => Function::Log(Cdf),
            "logsf" => Function::Log(Sf),
            "ppf" => Function::Quantile(Cdf),
            "isf" => Function::Quantile(Sf),
            "crps" => Function::Crps,
            _ => return Err(unknown(function)),
        };
        let values = Values { data: by_rows(&values)?, per_point: values.shape()[1] };
        let results = results.as_slice_mut()?;
        at_points(&*self.0, &points, &threads, |batch| batch.evaluate(function, values, results))
    }

    /// The means and the variances.
    fn moments<'py>(
        &self,
        points: Matrix<'py>,
        threads: Threads,
    ) -> PyResult<(Array<'py>, Array<'py>)> {
        let moments = at_points(&*self.0, &points, &threads, |batch| batch.moments())?;
        let (means, variances) = moments.into_iter().unzip();
        Ok((PyArray1::from_vec(points.py(), means), PyArray1::from_vec(points.py(), variances)))
    }

    fn regions<'py>(
        &self,
        points: Matrix<'py>,
        level: f64,
        threads: Threads,
    ) -> PyResult<Ragged<'py>> {
        ragged(points.py(), at_points(&*self.0, &points, &threads, |batch| batch.regions(level))?)
    }

    fn modes<'py>(&self, points: Matrix<'py>, threads: Threads) -> PyResult<Ragged<'py>> {
        ragged(points.py(), at_points(&*self.0, &points, &threads, |batch| batch.modes())?)
    }

    fn panels<'py>(
        &self,
        points: Matrix<'py>,
        shares: Vec<f64>,
        threads: Threads,
    ) -> PyResult<Ragged<'py>> {
        ragged(points.py(), at_points(&*self.0, &points, &threads, |batch| batch.panels(&shares))?)
    }
}
