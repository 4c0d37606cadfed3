//! From Python's values to the core's, and back.

use condens_core::index::Rows;
use condens_core::kernel::Kernel;
use condens_core::kernel::product::{Discrete, ProductKernel};
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;

use crate::threads::Threads;

pub type Column<'py> = PyReadonlyArray1<'py, f64>;
pub type Matrix<'py> = PyReadonlyArray2<'py, f64>;
pub type Array<'py, T = f64> = Bound<'py, PyArray1<T>>;

pub fn slices<'a>(columns: &'a [Column]) -> PyResult<Vec<&'a [f64]>> {
    Ok(columns.iter().map(Column::as_slice).collect::<Result<_, _>>()?)
}

/// A copy of the columns, since Python may write to its arrays later.
pub fn rows(
    py: Python,
    columns: &[Column],
    sample_weights: Option<&Column>,
    threads: &Threads,
) -> PyResult<Rows> {
    let columns = slices(columns)?;
    let sample_weights = sample_weights.map(Column::as_slice).transpose()?;
    threads.run(py, |workers| Rows::copy(&columns, sample_weights, workers))
}

/// The entries row by row. `as_slice` alone would accept them column by column too.
pub fn by_rows<'a, T: numpy::Element>(matrix: &'a PyReadonlyArray2<T>) -> PyResult<&'a [T]> {
    if !matrix.is_c_contiguous() {
        return Err(PyValueError::new_err("expected an array in C order"));
    }
    Ok(matrix.as_slice()?)
}

pub fn named_kernel(name: &str) -> PyResult<Kernel> {
    Kernel::named(name).ok_or_else(|| unknown(name))
}

/// `discrete` has each discrete column's penalty and decay.
pub fn product_kernel(
    name: &str,
    bandwidths: &[f64],
    discrete: &[(f64, f64)],
) -> PyResult<ProductKernel> {
    let discrete = discrete.iter().map(|&(penalty, decay)| Discrete { penalty, decay });
    Ok(ProductKernel::new(named_kernel(name)?, bandwidths, discrete.collect()))
}

pub fn memory_error(error: condens_core::Error) -> PyErr {
    PyMemoryError::new_err(error.to_string())
}

pub fn unknown(name: &str) -> PyErr {
    PyValueError::new_err(format!("unknown name {name:?}"))
}

/// Rows of unequal length, as all their entries and the offset of each row's first and of the end.
pub fn ragged(py: Python<'_>, rows: Vec<Vec<f64>>) -> PyResult<(Array<'_>, Array<'_, isize>)> {
    let count = rows.iter().map(Vec::len).sum();
    let mut entries = condens_core::reserved(count).map_err(memory_error)?;
    entries.extend(rows.iter().flatten());
    Ok((PyArray1::from_vec(py, entries), offsets(py, rows.iter().map(Vec::len))))
}

pub fn offsets(py: Python<'_>, lengths: impl IntoIterator<Item = usize>) -> Array<'_, isize> {
    let ends = lengths.into_iter().scan(0, |end, length| {
        *end += length as isize;
        Some(*end)
    });
    PyArray1::from_iter(py, std::iter::once(0).chain(ends))
}
