//! Python's view of the core: converts arrays, releases the GIL and maps errors.

#[cfg(target_os = "linux")]
mod allocator;
mod binned;
mod convert;
mod estimator;
mod laws;
mod leave_out;
mod model;
mod nearest;
mod plain;
mod regression;
mod statistic;
mod threads;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    use condens_core::numeric::simd;
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::laws::{Family, unwarp, warp};
    #[pymodule_export]
    use super::{estimator::Estimator, model::Model};

    #[pymodule_export]
    use super::binned::{BinnedModel, Plan, reduce};

    #[pymodule_export]
    use super::leave_out::{LeaveOut, Smoother};
    #[pymodule_export]
    use super::nearest::NearestRows;
    #[pymodule_export]
    use super::plain::plain_densities;

    #[pymodule_export]
    use super::regression::{Forest, RadialBasis};

    /// The threads that `n_jobs` asks for.
    #[pyfunction]
    fn thread_count(n_jobs: Option<isize>) -> usize {
        condens_core::runtime::pool::thread_count(n_jobs)
    }

    /// The instruction set in use.
    #[pyfunction]
    fn instruction_set() -> &'static str {
        simd::instruction_set().0
    }

    /// The instruction sets that this CPU has, fastest first.
    #[pyfunction]
    fn instruction_sets() -> Vec<&'static str> {
        simd::instruction_sets().into_iter().map(|set| set.0).collect()
    }
}
