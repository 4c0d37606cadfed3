//! The adaptive estimator's warps and stack.

use std::sync::Arc;

use condens_core::adaptive;
use condens_core::weights::widening::Widening;
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::convert::{Array, Column, memory_error};
use crate::estimator::Estimator;
use crate::model::Model;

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
