//! The adaptive estimator's smoothers, warps and stack.

use std::sync::Arc;

use condens_core::adaptive::{self, Queries, Statistic};
use condens_core::weights::widening::Widening;
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::convert::{Array, Column, Matrix, by_rows, memory_error, rows, unknown};
use crate::criteria::Smoothing;
use crate::estimator::Estimator;
use crate::model::Model;
use crate::threads::Threads;

#[derive(FromPyObject)]
pub struct Warp {
    origin: f64,
    unit: f64,
    bend: (f64, f64),
    shift: f64,
    stretch: f64,
}

impl From<Warp> for adaptive::Warp {
    fn from(Warp { origin, unit, bend, shift, stretch }: Warp) -> Self {
        Self { origin, unit, bend, shift, stretch }
    }
}

/// The warped values, and the slopes there.
#[pyfunction]
pub fn warp<'py>(warp: Warp, values: Column<'py>) -> PyResult<(Array<'py>, Array<'py>)> {
    let (warp, bytes) = (adaptive::Warp::from(warp), 16 * values.as_array().len());
    condens_core::require_room(bytes).map_err(memory_error)?;
    let (warped, slopes) = values.as_array().iter().map(|&value| warp.forward(value)).unzip();
    Ok((PyArray1::from_vec(values.py(), warped), PyArray1::from_vec(values.py(), slopes)))
}

#[pyclass(frozen, module = "condens._core")]
pub struct Smoother(adaptive::Smoother);

#[pymethods]
impl Smoother {
    /// `columns` has the continuous predictors, the discrete ones, the groups, then the responses.
    #[new]
    fn new(
        py: Python,
        columns: Vec<Column>,
        masses: Column,
        times: Column,
        rough: Smoothing,
        threads: Threads,
    ) -> PyResult<Self> {
        let rows = rows(py, &columns, Some(&masses), &threads)?;
        let (times, kernel) = (times.as_slice()?, rough.kernel()?);
        threads.run(py, |workers| adaptive::Smoother::new(&rows, times, &kernel, workers).map(Self))
    }

    /// The values at `queries`, which come with their gap. With `gradient`, each is followed by its own.
    fn evaluate<'py>(
        &self,
        statistic: (String, f64, f64),
        smoothing: Smoothing,
        widening: (f64, f64),
        queries: (Matrix<'py>, f64),
        gradient: bool,
        threads: Threads,
    ) -> PyResult<Array<'py>> {
        let ((name, size, shrinkage), (neighbours, fall), (queries, gap)) =
            (statistic, widening, queries);
        let statistic = match name.as_str() {
            "level" => Statistic::Level { prior: size },
            "plane" => Statistic::Plane { ridge: size },
            "density" => Statistic::Density { width: size, shrinkage },
            other => return Err(unknown(other)),
        };
        let (py, queries) = (queries.py(), Queries { rows: by_rows(&queries)?, gap });
        let weighing = (&smoothing.kernel()?, Widening { neighbours, fall });
        let values = threads
            .run(py, |workers| self.0.evaluate(statistic, weighing, queries, gradient, workers))?;
        Ok(PyArray1::from_vec(py, values))
    }
}

/// A model, its columns, its widening, its warp and its bounds.
type Part<'py> = (PyRef<'py, Model>, Vec<usize>, (f64, f64), Warp, (f64, f64));

/// The mixture of `parts`, at points with this many `predictors`.
#[pyfunction]
pub fn stack(predictors: usize, parts: Vec<Part>) -> Estimator {
    let parts = parts.into_iter().map(|(model, columns, (neighbours, fall), warp, bounds)| {
        adaptive::Part {
            model: model.0.clone(),
            columns,
            widening: Widening { neighbours, fall },
            warp: warp.into(),
            bounds,
        }
    });
    Estimator(Arc::new(adaptive::Stack { predictors, parts: parts.collect() }))
}
