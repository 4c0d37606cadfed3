//! Long work without the GIL, open to Ctrl-C and to a progress bar.

use std::cell::RefCell;

use condens_core::runtime::pool::{Workers, thread_count};
use condens_core::{Error, Result};
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;

/// `n_jobs`, and a function that is told the share of the work that is done.
#[derive(FromPyObject)]
pub struct Threads(Option<isize>, Option<Py<PyAny>>);

impl Threads {
    pub fn one() -> Self {
        Self(Some(1), None)
    }

    pub fn run<Output: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&Workers) -> Result<Output> + Send,
    ) -> PyResult<Output> {
        let Self(n_jobs, progress) = self;
        let count = thread_count(*n_jobs);
        py.detach(|| {
            let raised = RefCell::new(None);
            let watch = |share: f64| {
                let outcome = Python::attach(|py| {
                    py.check_signals()?;
                    progress.iter().try_for_each(|report| report.call1(py, (share,)).map(drop))
                });
                outcome.map_err(|error| {
                    raised.replace(Some(error));
                    Error::Interrupted
                })
            };
            let outcome = work(&Workers::new(count, &watch));
            outcome.map_err(|error| match (raised.take(), error) {
                (Some(raised), _) => raised,
                (None, error @ Error::OutOfMemory) => PyMemoryError::new_err(error.to_string()),
                (None, error) => PyValueError::new_err(error.to_string()),
            })
        })
    }
}
