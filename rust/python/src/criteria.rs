//! Leave-one-out criteria. Each returns its value, then its gradient.

use condens_core::cv::{self, LeastSquares, Likelihood, Reflected};
use condens_core::kernel::product::ProductKernel;
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::convert::{Array, Column, product_kernel, rows};
use crate::threads::Threads;

#[pyclass(frozen, module = "condens._core")]
pub struct CrossValidation(pub cv::CrossValidation);

/// The continuous predictors' bandwidths, and each discrete one's penalty and decay.
#[derive(FromPyObject)]
pub struct Smoothing(Vec<f64>, Vec<(f64, f64)>);

impl Smoothing {
    pub fn kernel(&self) -> PyResult<ProductKernel> {
        product_kernel("gaussian", &self.0, &self.1)
    }
}

#[pymethods]
impl CrossValidation {
    #[new]
    fn new(
        py: Python,
        columns: Vec<Column>,
        masses: Option<Column>,
        times: Column,
        rough: Smoothing,
        threads: Threads,
    ) -> PyResult<Self> {
        let rows = rows(py, &columns, masses.as_ref(), &threads)?;
        let (times, kernel) = (times.as_slice()?, rough.kernel()?);
        threads
            .run(py, |workers| cv::CrossValidation::new(&rows, times, &kernel, workers).map(Self))
    }

    /// The likelihood, with `floors` added to the densities; without them, least squares.
    ///
    /// `response` has y's bandwidth and bounds, and `hidden` the gap and the tie.
    fn score<'py>(
        &self,
        py: Python<'py>,
        smoothing: Smoothing,
        response: (f64, (f64, f64)),
        floors: Option<Column>,
        hidden: (f64, f64),
        threads: Threads,
    ) -> PyResult<Array<'py>> {
        let (predictors, kernel) = (smoothing.kernel()?, Reflected::new(response.0, response.1));
        let (tree, floors) = (&self.0.tree, floors.as_ref().map(Column::as_slice).transpose()?);
        let score = threads.run(py, |workers| match floors {
            Some(floors) => {
                self.0.score(&predictors, &Likelihood { tree, kernel, floors }, hidden, workers)
            }
            None => self.0.score(&predictors, &LeastSquares::new(tree, kernel), hidden, workers),
        })?;
        Ok(PyArray1::from_vec(py, score))
    }
}
