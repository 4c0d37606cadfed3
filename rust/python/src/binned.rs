//! The fit on partitions. All that travels between processes, or is saved, is plain values.

use std::sync::Arc;

use condens_core::binned::{self, Bin, Interval, Layout, Reduced};
use condens_core::index::Rows;
use condens_core::model::{Model, PartitionedPlan};
use condens_core::numeric::simd::{LANES, Lanes};
use condens_core::response::YBins;
use numpy::{PyArray1, PyArray3, PyArrayMethods, PyReadonlyArray3};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{Array, Column, rows, slices};
use crate::estimator::Estimator;
use crate::model::PlainSettings;
use crate::threads::Threads;

/// The bins as a dictionary, which `condens._backend.binned.Layout` describes.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct PlainLayout {
    intervals: Vec<Vec<(f64, f64, usize)>>,
    levels: Vec<Vec<f64>>,
    y_bins: Vec<(usize, usize)>,
    y_origin: f64,
    y_width: f64,
    y_centres: Vec<i32>,
}

impl PlainLayout {
    fn of(bins: &[Bin], y_bins: &YBins) -> Self {
        let intervals =
            |bin: &Bin| bin.intervals.iter().map(|i| (i.low, i.high, i.nodes)).collect();
        Self {
            intervals: bins.iter().map(intervals).collect(),
            levels: bins.iter().map(|bin| bin.levels.clone()).collect(),
            y_bins: bins.iter().map(|bin| (bin.y_bins.start, bin.y_bins.end)).collect(),
            y_origin: y_bins.origin,
            y_width: y_bins.width,
            y_centres: y_bins.centres.clone(),
        }
    }

    fn build(self) -> (Layout, YBins) {
        let parts = self.intervals.into_iter().zip(self.levels).zip(self.y_bins);
        let bins = parts.map(|((intervals, levels), (first, end))| Bin {
            intervals: intervals
                .into_iter()
                .map(|(low, high, nodes)| Interval { low, high, nodes })
                .collect(),
            levels,
            y_bins: first..end,
        });
        (Layout::new(bins.collect()), YBins::new(self.y_origin, self.y_width, self.y_centres, 1))
    }
}

#[pyclass(module = "condens._core")]
pub struct Plan(PartitionedPlan);

#[pymethods]
impl Plan {
    #[new]
    fn new(
        py: Python,
        pilot: Vec<Column>,
        stride: f64,
        levels: Vec<Vec<f64>>,
        settings: PlainSettings,
        threads: Threads,
    ) -> PyResult<Self> {
        let pilot = rows(py, &pilot, None, &threads)?;
        let settings = settings.build()?;
        threads.run(py, |workers| {
            PartitionedPlan::new(pilot, stride, levels, settings, workers).map(Self)
        })
    }

    fn layout(&self) -> PlainLayout {
        PlainLayout::of(&self.0.plan.bins(), &self.0.y_bins)
    }

    fn covered(&self) -> f64 {
        self.0.plan.covered()
    }

    fn refine(&mut self, py: Python, model: &BinnedModel, threads: Threads) -> PyResult<bool> {
        let (plan, model) = (&mut self.0, &model.0);
        threads.run(py, |workers| plan.refine(model, workers))
    }
}

/// The moments, and the columns and the sample weights of the unbinned rows.
type PlainReduced<'py> = (Bound<'py, PyArray3<f64>>, Vec<Array<'py>>, Option<Array<'py>>);

/// Reduces the rows on one thread. Each column, and the sample weights, come in pieces.
#[pyfunction]
pub fn reduce<'py>(
    py: Python<'py>,
    columns: Vec<Vec<Column>>,
    sample_weight: Option<Vec<Column>>,
    layout: PlainLayout,
) -> PyResult<PlainReduced<'py>> {
    let join = |pieces: &Vec<Column>| slices(pieces).map(|pieces| pieces.concat());
    let rows = Rows {
        columns: columns.iter().map(join).collect::<PyResult<_>>()?,
        sample_weights: sample_weight.as_ref().map(join).transpose()?,
    };
    let (layout, y_bins) = layout.build();
    // The rows move into the closure, so that they are freed before the blocks are copied.
    let Reduced { blocks, unbinned, .. } =
        Threads::one().run(py, move |workers| binned::reduce(&rows, &layout, &y_bins, workers))?;
    let moments: Vec<_> = blocks.as_flattened().iter().map(|lanes| lanes.0).collect();
    Ok((
        PyArray1::from_vec(py, moments.into_flattened()).reshape([blocks.len(), LANES, LANES])?,
        unbinned.columns.into_iter().map(|column| PyArray1::from_vec(py, column)).collect(),
        unbinned.sample_weights.map(|weights| PyArray1::from_vec(py, weights)),
    ))
}

/// A model without its rows.
#[pyclass(frozen, extends = Estimator, module = "condens._core")]
pub struct BinnedModel(Arc<Model>);

#[pymethods]
impl BinnedModel {
    /// `columns` and `sample_weight` are those of the unbinned rows.
    #[new]
    fn new(
        settings: PlainSettings,
        layout: PlainLayout,
        moments: PyReadonlyArray3<f64>,
        columns: Vec<Column>,
        sample_weight: Option<Column>,
        threads: Threads,
    ) -> PyResult<PyClassInitializer<Self>> {
        let (py, moments) = (moments.py(), moments.as_slice()?);
        let (layout, y_bins) = layout.build();
        let settings = settings.build()?;
        if moments.len() != layout.blocks() * LANES * LANES {
            return Err(PyValueError::new_err("the moments do not match the layout of the bins"));
        }
        let blocks = moments.as_chunks().0.as_chunks().0.iter();
        let reduced = Reduced {
            members: None,
            blocks: blocks.map(|block| block.map(Lanes)).collect(),
            unbinned: rows(py, &columns, sample_weight.as_ref(), &threads)?,
        };
        let model = threads
            .run(py, |workers| Model::of_bins(layout, y_bins, reduced, settings, workers))?;
        let model = Arc::new(model);
        Ok(PyClassInitializer::from(Estimator(model.clone())).add_subclass(Self(model)))
    }
}
