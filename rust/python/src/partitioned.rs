//! The fit on partitions. All that travels between processes, or is saved, is plain values.

use std::sync::Arc;

use condens_core::binned::{Bins, Block, Cell, Mesh};
use condens_core::index::Rows;
use condens_core::model::Model;
use condens_core::numeric::simd::{LANES, Lanes};
use condens_core::partitioned::{self, assemble};
use condens_core::response::Slots;
use numpy::{PyArray1, PyArray3, PyArrayMethods, PyReadonlyArray3};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{Array, Column, rows};
use crate::estimator::Estimator;
use crate::model::Specification;
use crate::threads::Threads;

/// The blocks, as a dictionary. They go cell by cell, and in each cell slot by slot.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct Layout {
    /// Each cell's least and greatest x.
    cell_ends: Vec<(f64, f64)>,
    /// Each cell's value of each discrete column.
    cell_levels: Vec<Vec<f64>>,
    /// Each cell's first slot, and the one after its last.
    cell_slots: Vec<(usize, usize)>,
    slot_origin: f64,
    slot_width: f64,
    /// In widths from the origin.
    slot_centres: Vec<i32>,
}

impl Layout {
    fn build(self) -> (Mesh, Slots) {
        let cells = (self.cell_ends.into_iter().zip(self.cell_levels).zip(self.cell_slots))
            .map(|(((low, high), levels), (from, to))| Cell { low, high, levels, slots: from..to });
        let slots = Slots::new(self.slot_origin, self.slot_width, self.slot_centres, 1);
        (Mesh::new(cells.collect()), slots)
    }
}

#[pyclass(module = "condens._core")]
pub struct Plan(partitioned::Plan);

#[pymethods]
impl Plan {
    #[new]
    fn new(
        py: Python,
        pilot: Vec<Column>,
        stride: f64,
        levels: Vec<Vec<f64>>,
        settings: Specification,
        threads: Threads,
    ) -> PyResult<Self> {
        let (pilot, settings) = (rows(py, &pilot, None, &threads)?, settings.settings()?);
        threads.run(py, |workers| {
            partitioned::Plan::new(pilot, stride, levels, &settings, workers).map(Self)
        })
    }

    fn layout(&self) -> Layout {
        let (cells, slots) = (self.0.cells(), &self.0.slots);
        Layout {
            cell_ends: cells.iter().map(|cell| (cell.low, cell.high)).collect(),
            cell_slots: cells.iter().map(|cell| (cell.slots.start, cell.slots.end)).collect(),
            cell_levels: cells.into_iter().map(|cell| cell.levels).collect(),
            slot_origin: slots.origin,
            slot_width: slots.width,
            slot_centres: slots.centres.clone(),
        }
    }

    fn covered(&self) -> f64 {
        self.0.covered()
    }

    fn refine(&mut self, py: Python, model: &BinnedModel, threads: Threads) -> PyResult<bool> {
        let (plan, model) = (&mut self.0, &model.0);
        threads.run(py, |workers| plan.refine(model, workers))
    }
}

/// The blocks' moments, and the columns and masses of the loose rows.
type Reduced<'py> = (Bound<'py, PyArray3<f64>>, Vec<Array<'py>>, Option<Array<'py>>);

/// Reduces the rows on one thread. Each column, and the masses, come in pieces.
#[pyfunction]
pub fn reduce<'py>(
    py: Python<'py>,
    columns: Vec<Vec<Column>>,
    masses: Option<Vec<Column>>,
    continuous: usize,
    layout: Layout,
) -> PyResult<Reduced<'py>> {
    let join = |pieces: &Vec<Column>| -> PyResult<_> {
        Ok(pieces.iter().map(Column::as_slice).collect::<Result<Vec<_>, _>>()?.concat())
    };
    let columns = columns.iter().map(join).collect::<PyResult<_>>()?;
    let rows = Rows { columns, sample_weights: masses.as_ref().map(join).transpose()? };
    let (mesh, slots) = layout.build();
    let Bins { blocks, loose } = Threads::one().run(py, |workers| {
        let rows = rows; // Freed before the blocks are copied.
        Bins::reduce(&rows, continuous, &mesh, &slots, workers)
    })?;
    let mut moments = blocks.as_flattened().iter().map(|lanes| lanes.0).collect::<Vec<_>>();
    // No rows give no blocks at all.
    moments.resize(mesh.blocks() * LANES, [0.0; LANES]);
    Ok((
        PyArray1::from_vec(py, moments.into_flattened()).reshape([mesh.blocks(), LANES, LANES])?,
        loose.columns.into_iter().map(|column| PyArray1::from_vec(py, column)).collect(),
        loose.sample_weights.map(|masses| PyArray1::from_vec(py, masses)),
    ))
}

/// A model without its rows.
#[pyclass(frozen, extends = Estimator, module = "condens._core")]
pub struct BinnedModel(Arc<Model>);

#[pymethods]
impl BinnedModel {
    #[new]
    fn new(
        settings: Specification,
        layout: Layout,
        moments: PyReadonlyArray3<f64>,
        loose_columns: Vec<Column>,
        loose_masses: Option<Column>,
        threads: Threads,
    ) -> PyResult<PyClassInitializer<Self>> {
        let (py, (mesh, slots), moments) = (moments.py(), layout.build(), moments.as_slice()?);
        if moments.len() != mesh.blocks() * LANES * LANES {
            return Err(PyValueError::new_err("the moments do not match the layout of the blocks"));
        }
        let blocks = moments.as_chunks().0.as_chunks().0.iter();
        let blocks: Vec<Block> = blocks.map(|block| block.map(Lanes)).collect();
        let bins =
            Bins { blocks, loose: rows(py, &loose_columns, loose_masses.as_ref(), &threads)? };
        let settings = settings.settings()?;
        let model =
            Arc::new(threads.run(py, |workers| assemble(mesh, slots, bins, settings, workers))?);
        Ok(PyClassInitializer::from(Estimator(model.clone())).add_subclass(Self(model)))
    }
}
