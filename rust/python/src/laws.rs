//! Families of laws, and what can be asked of them.

use std::sync::Arc;

use condens_core::kernel::Quantity::{Cdf, Pdf, Sf};
use condens_core::law::{self, Arguments, Function, Laws, PerRow};
use condens_core::model::Widened;
use condens_core::weights::Widening;
use numpy::{PyArray1, PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::convert::{Array, Column, Matrix, by_rows, memory_error, ragged, unknown};
use crate::estimator::Estimator;
use crate::model::Model;
use crate::threads::Threads;

type Ragged<'py> = (Array<'py>, Array<'py, isize>);

/// Either the name "log", or an object with these attributes.
#[derive(FromPyObject)]
pub enum Warp {
    Asinh { origin: f64, unit: f64, bend: (f64, f64), shift: f64, stretch: f64 },
    Named(String),
}

impl Warp {
    fn build(self) -> PyResult<law::Warp> {
        match self {
            Self::Asinh { origin, unit, bend, shift, stretch } => {
                Ok(law::Warp::Asinh(law::Asinh { origin, unit, bend, shift, stretch }))
            }
            Self::Named(name) if name == "log" => Ok(law::Warp::Log),
            Self::Named(name) => Err(unknown(&name)),
        }
    }
}

/// The warped values, and the slopes there.
#[pyfunction]
pub fn warp<'py>(warp: Warp, values: Column<'py>) -> PyResult<(Array<'py>, Array<'py>)> {
    let (py, warp) = (values.py(), warp.build()?);
    condens_core::require_room(16 * values.len()).map_err(memory_error)?;
    let (warped, slopes) = values.as_array().iter().map(|&value| warp.forward(value)).unzip();
    Ok((PyArray1::from_vec(py, warped), PyArray1::from_vec(py, slopes)))
}

/// The values that warp to these.
#[pyfunction]
pub fn unwarp<'py>(warp: Warp, warped: Column<'py>) -> PyResult<Array<'py>> {
    let inverse = warp.build()?.inverse();
    Ok(PyArray1::from_iter(warped.py(), warped.as_array().iter().map(|&t| inverse.at(t))))
}

/// A copy, since Python may write to its array later.
fn copy(values: &[f64]) -> PyResult<Vec<f64>> {
    let mut copy = condens_core::reserved(values.len()).map_err(memory_error)?;
    copy.extend_from_slice(values);
    Ok(copy)
}

fn per_row(values: &Column) -> PyResult<PerRow> {
    copy(values.as_slice()?).map(PerRow)
}

/// A law for each row of a query. The constructors' columns have a value for each row, or one for all.
#[pyclass(frozen, module = "condens._core")]
pub struct Family(Arc<dyn law::Family>);

impl Family {
    fn run<Output: Send>(
        &self,
        py: Python,
        rows: usize,
        threads: &Threads,
        work: impl FnOnce(&Laws) -> condens_core::Result<Output> + Send,
    ) -> PyResult<Output> {
        threads.run(py, |workers| work(&Laws { family: &*self.0, rows, workers }))
    }
}

#[pymethods]
impl Family {
    #[staticmethod]
    fn fitted(estimator: PyRef<Estimator>, points: Matrix) -> PyResult<Self> {
        let points = copy(by_rows(&points)?)?;
        Ok(Self(Arc::new(law::Fitted { estimator: estimator.0.clone(), points })))
    }

    #[staticmethod]
    fn widened(model: PyRef<Model>, points: Matrix, widening: (f64, f64)) -> PyResult<Self> {
        let (neighbours, exponent) = widening;
        let widening = Widening { neighbours, exponent };
        let estimator = Arc::new(Widened { model: model.0.clone(), widening });
        Ok(Self(Arc::new(law::Fitted { estimator, points: copy(by_rows(&points)?)? })))
    }

    #[staticmethod]
    fn normal() -> Self {
        Self(Arc::new(law::Normal))
    }

    #[staticmethod]
    fn point_mass(value: Column) -> PyResult<Self> {
        Ok(Self(Arc::new(law::PointMass { value: per_row(&value)? })))
    }

    #[staticmethod]
    fn mixture(families: Vec<PyRef<Self>>, shares: Vec<Column>) -> PyResult<Self> {
        let components = (shares.iter().zip(families))
            .map(|(shares, family)| Ok((per_row(shares)?, family.0.clone())))
            .collect::<PyResult<_>>()?;
        Ok(Self(Arc::new(law::Mixture { components })))
    }

    fn pooled(&self, offsets: Vec<usize>) -> Self {
        Self(Arc::new(law::Pooled { family: self.0.clone(), offsets }))
    }

    #[pyo3(signature = (*, location, scale, warp, lower, upper))]
    fn transformed(
        &self,
        location: Column,
        scale: Column,
        warp: Option<Warp>,
        lower: Column,
        upper: Column,
    ) -> PyResult<Self> {
        Ok(Self(Arc::new(law::Transformed {
            inner: self.0.clone(),
            location: per_row(&location)?,
            scale: per_row(&scale)?,
            warp: warp.map_or(Ok(law::Warp::Identity), Warp::build)?,
            lower: per_row(&lower)?,
            upper: per_row(&upper)?,
        })))
    }

    fn cells(&self, limits: (f64, f64)) -> Self {
        Self(Arc::new(law::Cells { inner: self.0.clone(), limits }))
    }

    /// Fills `results`, which has a row for each law. `arguments` has one for each, or one for all.
    fn evaluate(
        &self,
        function: &str,
        arguments: Matrix,
        mut results: PyReadwriteArray2<f64>,
        threads: Threads,
    ) -> PyResult<()> {
        let function = match function {
            "pdf" => Function::Value(Pdf),
            "cdf" => Function::Value(Cdf),
            "sf" => Function::Value(Sf),
            "pmf" => Function::Pmf,
            "logpdf" => Function::Log(Pdf),
            "logcdf" => Function::Log(Cdf),
            "logsf" => Function::Log(Sf),
            "logpmf" => Function::LogPmf,
            "ppf" => Function::Quantile(Cdf),
            "isf" => Function::Quantile(Sf),
            "crps" => Function::Crps,
            _ => return Err(unknown(function)),
        };
        let (py, rows) = (results.py(), results.shape()[0]);
        let arguments = Arguments { values: by_rows(&arguments)?, per_row: arguments.shape()[1] };
        let results = results.as_slice_mut()?;
        self.run(py, rows, &threads, |laws| laws.evaluate(function, arguments, results))
    }

    /// The means and the variances.
    fn moments<'py>(
        &self,
        py: Python<'py>,
        rows: usize,
        threads: Threads,
    ) -> PyResult<(Array<'py>, Array<'py>)> {
        let moments = self.run(py, rows, &threads, |laws| laws.moments())?;
        let (means, variances) = moments.into_iter().unzip();
        Ok((PyArray1::from_vec(py, means), PyArray1::from_vec(py, variances)))
    }

    fn entropies<'py>(
        &self,
        py: Python<'py>,
        rows: usize,
        threads: Threads,
    ) -> PyResult<Array<'py>> {
        Ok(PyArray1::from_vec(py, self.run(py, rows, &threads, |laws| laws.entropies())?))
    }

    fn highest_modes<'py>(
        &self,
        py: Python<'py>,
        rows: usize,
        threads: Threads,
    ) -> PyResult<Array<'py>> {
        Ok(PyArray1::from_vec(py, self.run(py, rows, &threads, |laws| laws.highest_modes())?))
    }

    fn modes<'py>(&self, py: Python<'py>, rows: usize, threads: Threads) -> PyResult<Ragged<'py>> {
        ragged(py, self.run(py, rows, &threads, |laws| laws.modes())?)
    }

    fn regions<'py>(
        &self,
        py: Python<'py>,
        rows: usize,
        level: f64,
        threads: Threads,
    ) -> PyResult<Ragged<'py>> {
        ragged(py, self.run(py, rows, &threads, |laws| laws.regions(level))?)
    }

    /// Each row's atoms, as pairs of a value and a probability, and its panels.
    fn measures<'py>(
        &self,
        py: Python<'py>,
        rows: usize,
        fractions: Vec<f64>,
        threads: Threads,
    ) -> PyResult<(Ragged<'py>, Ragged<'py>)> {
        let measures = self.run(py, rows, &threads, |laws| laws.measures(&fractions))?;
        let (atoms, panels) = (measures.into_iter())
            .map(|law::Measure { atoms, panels }| {
                (atoms.iter().flat_map(|atom| [atom.y, atom.probability]).collect(), panels)
            })
            .unzip();
        Ok((ragged(py, atoms)?, ragged(py, panels)?))
    }
}
