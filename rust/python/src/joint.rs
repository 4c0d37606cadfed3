//! Several responses of any kind: densities, cdfs and the parts of their criteria.
//!
//! A criterion returns its mean over the rows, then its gradient by the kernel that it is given.

use condens_core::cv::{Criterion, LeastSquares, Reflected};
use condens_core::index::Tree;
use condens_core::joint::{self, Cdf, Convolved, Density, LogDensity, Overlap, SquareIntegral};
use condens_core::weights::Method;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::convert::{Array, Column, Matrix, by_rows, rows};
use crate::criteria::{CrossValidation, Smoothing};
use crate::threads::Threads;

/// The gap and the tie that hide the rows with a row's own time, and those that hide none.
const OWN_TIME: (f64, f64) = (0.0, 0.0);
const NOTHING: (f64, f64) = (-1.0, 0.0);

#[pyclass(frozen, module = "condens._core")]
pub struct Joint(joint::Joint);

/// An ordered column's decay, or an unordered one's levels and its two masses.
#[derive(FromPyObject)]
enum DiscreteCdf {
    Ordered(f64),
    Unordered(Vec<f64>, f64, f64),
}

#[pymethods]
impl Joint {
    /// `columns` has the predictors, then the responses, each with the continuous ones first.
    #[new]
    fn new(
        py: Python,
        columns: Vec<Column>,
        predictors: Smoothing,
        responses: (Smoothing, f64),
        cdfs: Vec<DiscreteCdf>,
        reweighted: bool,
        threads: Threads,
    ) -> PyResult<Self> {
        let cdfs = cdfs.into_iter().map(|cdf| match cdf {
            DiscreteCdf::Ordered(decay) => Cdf::Ordered { decay },
            DiscreteCdf::Unordered(levels, own, other) => Cdf::Unordered { levels, own, other },
        });
        let settings = joint::Settings {
            method: if reweighted { Method::Reweighted } else { Method::NadarayaWatson },
            predictors: predictors.kernel()?,
            responses: responses.0.kernel()?,
            log_peak: responses.1,
            discrete_cdfs: cdfs.collect(),
        };
        let rows = rows(py, &columns, None, &threads)?;
        threads.run(py, |workers| joint::Joint::fit(&rows, settings, workers).map(Self))
    }

    fn evaluate<'py>(
        &self,
        cumulative: bool,
        points: Matrix<'py>,
        threads: Threads,
    ) -> PyResult<Array<'py>> {
        let (py, points) = (points.py(), by_rows(&points)?);
        let values = threads.run(py, |workers| self.0.evaluate(cumulative, points, workers))?;
        Ok(PyArray1::from_vec(py, values))
    }
}

/// Exact leave-one-out sums over the rows of a `CrossValidation`.
#[pyclass(frozen, module = "condens._core")]
pub struct JointCriteria(Py<CrossValidation>);

impl JointCriteria {
    fn tree(&self) -> &Tree {
        &self.0.get().0.tree
    }

    fn score<'py>(
        &self,
        py: Python<'py>,
        smoothing: &Smoothing,
        criterion: &impl Criterion,
        hidden: (f64, f64),
        threads: &Threads,
    ) -> PyResult<Array<'py>> {
        let (rows, kernel) = (&self.0.get().0, smoothing.kernel()?);
        let score = threads.run(py, |workers| rows.score(&kernel, criterion, hidden, workers))?;
        Ok(PyArray1::from_vec(py, score))
    }
}

#[pymethods]
impl JointCriteria {
    #[new]
    fn new(rows: Py<CrossValidation>) -> Self {
        Self(rows)
    }

    /// The score of the log density, and that log for each row.
    fn log_density<'py>(
        &self,
        py: Python<'py>,
        smoothing: Smoothing,
        responses: Option<Smoothing>,
        precision: f64,
        threads: Threads,
    ) -> PyResult<(Array<'py>, Array<'py>)> {
        let responses = responses.as_ref().map(Smoothing::kernel).transpose()?;
        let criterion = LogDensity::new(self.tree(), responses.as_ref(), precision);
        let score = self.score(py, &smoothing, &criterion, OWN_TIME, &threads)?;
        Ok((score, PyArray1::from_vec(py, criterion.logs())))
    }

    fn density<'py>(
        &self,
        py: Python<'py>,
        smoothing: Smoothing,
        precision: f64,
        threads: Threads,
    ) -> PyResult<Array<'py>> {
        self.score(py, &smoothing, &Density(precision), OWN_TIME, &threads)
    }

    fn overlap<'py>(
        &self,
        py: Python<'py>,
        envelope: Smoothing,
        ordered: Vec<usize>,
        threads: Threads,
    ) -> PyResult<Array<'py>> {
        let kernel = envelope.kernel()?;
        let criterion = Overlap(Convolved::new(self.tree(), &kernel, &ordered));
        self.score(py, &envelope, &criterion, NOTHING, &threads)
    }

    /// Least squares for one continuous response. The gradient ends with its log bandwidth.
    fn lattice_squares<'py>(
        &self,
        py: Python<'py>,
        smoothing: Smoothing,
        bandwidth: f64,
        threads: Threads,
    ) -> PyResult<Array<'py>> {
        let kernel = Reflected::new(bandwidth, (f64::NEG_INFINITY, f64::INFINITY));
        self.score(py, &smoothing, &LeastSquares::exact(self.tree(), kernel), OWN_TIME, &threads)
    }

    /// Least squares for any responses, given as their distinct rows and each row's number among
    /// those. The kernel and its envelope each come with the scale that makes it a density.
    fn pairwise_squares<'py>(
        &self,
        smoothing: Smoothing,
        responses: (Vec<Column>, PyReadonlyArray1<'py, usize>),
        kernel: (Smoothing, f64),
        envelope: (Smoothing, f64),
        ordered: Vec<usize>,
        threads: Threads,
    ) -> PyResult<Array<'py>> {
        let (py, groups) = (responses.1.py(), responses.1.as_slice()?);
        let distinct = rows(py, &responses.0, None, &threads)?;
        let distinct = Tree::in_order(&distinct, (0..distinct.count() as u32).collect());
        let scales = (kernel.1, envelope.1);
        let (kernel, envelope) = (kernel.0.kernel()?, envelope.0.kernel()?);
        let convolved = Convolved::new(&distinct, &envelope, &ordered);
        let criterion = threads
            .run(py, |_| SquareIntegral::new(self.tree(), groups, &kernel, &convolved, scales))?;
        self.score(py, &smoothing, &criterion, OWN_TIME, &threads)
    }
}
