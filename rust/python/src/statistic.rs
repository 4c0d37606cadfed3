//! The statistics of `_backend/leave_out.py`, which are told apart by the names of their fields.

use condens_core::Result;
use condens_core::cv::{self, Convolution, Estimates, LeaveOut, Options, Points};
use condens_core::index::{Rows, Tree};
use condens_core::kernel::Kernel;
use condens_core::kernel::product::{Discrete, ProductKernel};
use condens_core::response::kernel::{
    Cdf, Gaussian, LevelTable, Product, ProductCdf, ResponseKernel,
};
use condens_core::runtime::pool::Workers;
use numpy::{PyReadonlyArray1, PyReadonlyArrayDyn};
use pyo3::prelude::*;

/// The continuous columns' bandwidths, and each discrete one's penalty and decay.
#[derive(FromPyObject)]
pub struct Smoothing(Vec<f64>, Vec<(f64, f64)>);

impl Smoothing {
    pub fn kernel(&self) -> ProductKernel {
        let discrete = self.1.iter().map(|&(penalty, decay)| Discrete { penalty, decay });
        ProductKernel::new(Kernel::Gaussian, &self.0, discrete.collect())
    }
}

/// A copy of an array's entries, in C order.
fn entries(array: &Bound<PyAny>) -> PyResult<Vec<f64>> {
    Ok(array.extract::<PyReadonlyArrayDyn<f64>>()?.as_array().iter().copied().collect())
}

fn optional_entries(array: &Bound<PyAny>) -> PyResult<Option<Vec<f64>>> {
    (!array.is_none()).then(|| entries(array)).transpose()
}

fn columns(arrays: &Bound<PyAny>) -> PyResult<Vec<Vec<f64>>> {
    arrays.try_iter()?.map(|array| entries(&array?)).collect()
}

fn indices(array: &Bound<PyAny>) -> PyResult<Vec<usize>> {
    let array = array.extract::<PyReadonlyArray1<isize>>()?;
    Ok(array.as_array().iter().map(|index| index.unsigned_abs()).collect())
}

#[derive(FromPyObject)]
pub struct ProductResponse {
    smoothing: Smoothing,
    log_peak: f64,
}

impl ProductResponse {
    fn build(&self) -> Product {
        Product { kernel: self.smoothing.kernel(), log_peak: self.log_peak }
    }
}

#[derive(FromPyObject)]
pub enum ColumnCdf {
    Normal { bandwidth: f64 },
    Ordered { decay: f64 },
    Unordered { levels: Vec<f64>, own: f64, other: f64 },
}

#[derive(FromPyObject)]
pub enum Response {
    Product(ProductResponse),
    Cumulative {
        columns: Vec<ColumnCdf>,
    },
    Gaussian {
        bandwidth: f64,
        bounds: (f64, f64),
        shrinkage: f64,
    },
    Table {
        #[pyo3(from_py_with = entries)]
        pmf: Vec<f64>,
        #[pyo3(from_py_with = entries)]
        slope: Vec<f64>,
    },
}

impl Response {
    fn build(self) -> Box<dyn ResponseKernel> {
        let cdf = |column| match column {
            ColumnCdf::Normal { bandwidth } => Cdf::Normal { bandwidth },
            ColumnCdf::Ordered { decay } => Cdf::Ordered { decay },
            ColumnCdf::Unordered { levels, own, other } => Cdf::Unordered { levels, own, other },
        };
        match self {
            Self::Product(product) => Box::new(product.build()),
            Self::Cumulative { columns } => {
                Box::new(ProductCdf(columns.into_iter().map(cdf).collect()))
            }
            Self::Gaussian { bandwidth, bounds, shrinkage } => {
                Box::new(Gaussian { shrinkage, ..Gaussian::new(bandwidth, bounds) })
            }
            Self::Table { pmf, slope } => {
                Box::new(LevelTable { levels: pmf.len().isqrt(), pmf, slope })
            }
        }
    }
}

#[derive(FromPyObject)]
pub enum Statistic {
    LogDensity {
        kernel: Response,
        #[pyo3(from_py_with = optional_entries)]
        floors: Option<Vec<f64>>,
        precision: Option<f64>,
    },
    LogTotal {
        log_scale: f64,
    },
    Mean {
        prior: f64,
    },
    LocalLinear {
        ridge: f64,
        in_discrete: bool,
    },
    SquaredError {
        bandwidth: f64,
        bounds: (f64, f64),
        precise: bool,
    },
    PooledSquaredError {
        kernel: ProductResponse,
        envelope: ProductResponse,
        ordered: Vec<usize>,
        #[pyo3(from_py_with = columns)]
        distinct: Vec<Vec<f64>>,
        #[pyo3(from_py_with = indices)]
        pools: Vec<usize>,
    },
    Overlap {
        envelope: ProductResponse,
        ordered: Vec<usize>,
    },
}

impl Statistic {
    pub fn evaluate(
        self,
        rows: &LeaveOut,
        points: Option<Points>,
        options: Options,
        workers: &Workers,
    ) -> Result<Estimates> {
        macro_rules! evaluate {
            ($statistic:expr) => {
                rows.evaluate(&$statistic, points, options, workers)
            };
        }
        let tree = &rows.tree;
        match self {
            Self::LogDensity { kernel, floors, precision } => {
                let kernel = kernel.build();
                evaluate!(cv::LogDensity { kernel: &*kernel, floors: floors.as_deref(), precision })
            }
            Self::LogTotal { log_scale } => evaluate!(cv::LogTotal { log_scale }),
            Self::Mean { prior } => evaluate!(cv::Mean { prior }),
            Self::LocalLinear { ridge, in_discrete } => {
                let kernel = options.kernel;
                let regressors = if in_discrete { kernel.columns() } else { kernel.continuous() };
                evaluate!(cv::LocalLinear { regressors, ridge })
            }
            Self::SquaredError { bandwidth, bounds, precise: false } => {
                evaluate!(cv::SquaredError::new(tree, Gaussian::new(bandwidth, bounds)))
            }
            Self::SquaredError { bandwidth, bounds, precise: true } => {
                evaluate!(cv::SquaredError::precise(tree, Gaussian::new(bandwidth, bounds)))
            }
            Self::PooledSquaredError { kernel, envelope, ordered, distinct, pools } => {
                let distinct = Rows { columns: distinct, sample_weights: None };
                let distinct = Tree::in_order(&distinct, (0..distinct.count() as u32).collect());
                let (kernel, envelope) = (kernel.build(), envelope.build());
                let convolution = Convolution::new(&distinct, &envelope, &ordered);
                evaluate!(cv::PooledSquaredError::new(tree, &pools, &kernel, &convolution)?)
            }
            Self::Overlap { envelope, ordered } => {
                let envelope = envelope.build();
                evaluate!(cv::Overlap(Convolution::new(tree, &envelope, &ordered)))
            }
        }
    }
}
