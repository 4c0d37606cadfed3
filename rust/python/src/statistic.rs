//! The statistics and the kernels of `_backend/statistics.py`, which are named tuples.

use condens_core::Result;
use condens_core::cv::{self, Convolution, Estimates, LeaveOut, Options, Points};
use condens_core::index::{Rows, Tree};
use condens_core::kernel::product::ProductKernel;
use condens_core::response::kernel::{
    Cdf, Folded, FoldedColumn, Gaussian, ProductCdf, ProductDensity, ResponseKernel, TableKernel,
};
use condens_core::runtime::pool::Workers;
use numpy::{PyReadonlyArray1, PyReadonlyArrayDyn};
use pyo3::intern;
use pyo3::prelude::*;

use crate::convert::{named_kernel, product_kernel, unknown};

type Object<'py> = Bound<'py, PyAny>;

/// The field of a named tuple that has this name.
macro_rules! field {
    ($object:ident.$name:ident) => {
        $object.getattr(intern!($object.py(), stringify!($name)))?
    };
}

/// A copy of an array's entries, in C order.
fn entries(array: &Object) -> PyResult<Vec<f64>> {
    Ok(array.extract::<PyReadonlyArrayDyn<f64>>()?.as_array().iter().copied().collect())
}

/// Python's `Smoothing` is the core's `ProductKernel`.
pub fn read_smoothing(smoothing: &Object) -> PyResult<ProductKernel> {
    let bandwidths: Vec<f64> = field!(smoothing.bandwidths).extract()?;
    let discrete: Vec<(f64, f64)> = field!(smoothing.discrete).extract()?;
    product_kernel(field!(smoothing.kernel).extract()?, &bandwidths, &discrete)
}

fn read_product(kernel: &Object) -> PyResult<ProductDensity> {
    Ok(ProductDensity {
        kernel: read_smoothing(&field!(kernel.smoothing))?,
        log_peak: field!(kernel.log_peak).extract()?,
    })
}

fn read_cdf(cdf: PyResult<Object>) -> PyResult<Cdf> {
    let cdf = cdf?;
    Ok(match cdf.get_type().name()?.to_str()? {
        "NormalCdf" => Cdf::Normal { bandwidth: field!(cdf.bandwidth).extract()? },
        "OrderedCdf" => Cdf::Ordered { decay: field!(cdf.decay).extract()? },
        "UnorderedCdf" => Cdf::Unordered {
            levels: field!(cdf.levels).extract()?,
            own: field!(cdf.own).extract()?,
            other: field!(cdf.other).extract()?,
        },
        other => return Err(unknown(other)),
    })
}

fn read_folded_column(column: PyResult<Object>) -> PyResult<FoldedColumn> {
    let column = column?;
    Ok(FoldedColumn {
        bandwidth: field!(column.bandwidth).extract()?,
        images: field!(column.images).extract()?,
        lower: field!(column.lower).extract()?,
    })
}

fn read_kernel(kernel: &Object) -> PyResult<Box<dyn ResponseKernel>> {
    Ok(match kernel.get_type().name()?.to_str()? {
        "GaussianKernel" => Box::new(Gaussian {
            shrinkage: field!(kernel.shrinkage).extract()?,
            ..Gaussian::new(field!(kernel.bandwidth).extract()?, field!(kernel.bounds).extract()?)
        }),
        "ProductDensity" => Box::new(read_product(kernel)?),
        "ProductCdf" => {
            let columns = field!(kernel.columns).try_iter()?.map(read_cdf);
            Box::new(ProductCdf(columns.collect::<PyResult<_>>()?))
        }
        "FoldedKernel" => {
            let columns = field!(kernel.columns).try_iter()?.map(read_folded_column);
            Box::new(Folded {
                kernel: named_kernel(field!(kernel.kernel).extract()?)?,
                columns: columns.collect::<PyResult<_>>()?,
                cumulative: field!(kernel.cumulative).extract()?,
            })
        }
        "TableKernel" => {
            let pmf = entries(&field!(kernel.pmf))?;
            let slope = entries(&field!(kernel.slope))?;
            Box::new(TableKernel { levels: pmf.len().isqrt(), pmf, slope })
        }
        other => return Err(unknown(other)),
    })
}

/// What it takes to build each of the core's statistics, some of which depend on the rows.
pub enum Statistic {
    LogDensity {
        kernel: Box<dyn ResponseKernel>,
        floors: Option<Vec<f64>>,
        precision: Option<f64>,
    },
    LogTotal(cv::LogTotal),
    Mean(cv::Mean),
    MixedMoment,
    LocalLinear {
        ridge: f64,
        in_discrete: bool,
    },
    SquaredError {
        bandwidth: f64,
        bounds: (f64, f64),
        precise: bool,
    },
    Overlap {
        envelope: ProductDensity,
        ordered: Vec<usize>,
    },
    PooledSquaredError {
        kernel: Box<ProductDensity>,
        envelope: ProductDensity,
        ordered: Vec<usize>,
        distinct: Rows,
        pools: Vec<usize>,
    },
}

impl Statistic {
    pub fn read(statistic: &Object) -> PyResult<Self> {
        Ok(match statistic.get_type().name()?.to_str()? {
            "LogDensity" => {
                let floors = field!(statistic.floors);
                Self::LogDensity {
                    kernel: read_kernel(&field!(statistic.kernel))?,
                    floors: if floors.is_none() { None } else { Some(entries(&floors)?) },
                    precision: field!(statistic.precision).extract()?,
                }
            }
            "LogTotal" => {
                Self::LogTotal(cv::LogTotal { log_scale: field!(statistic.log_scale).extract()? })
            }
            "Mean" => Self::Mean(cv::Mean { prior: field!(statistic.prior).extract()? }),
            "MixedMoment" => Self::MixedMoment,
            "LocalLinear" => Self::LocalLinear {
                ridge: field!(statistic.ridge).extract()?,
                in_discrete: field!(statistic.in_discrete).extract()?,
            },
            "SquaredError" => Self::SquaredError {
                bandwidth: field!(statistic.bandwidth).extract()?,
                bounds: field!(statistic.bounds).extract()?,
                precise: field!(statistic.precise).extract()?,
            },
            "Overlap" => Self::Overlap {
                envelope: read_product(&field!(statistic.envelope))?,
                ordered: field!(statistic.ordered).extract()?,
            },
            "PooledSquaredError" => {
                let columns =
                    field!(statistic.distinct).try_iter()?.map(|column| entries(&column?));
                let pools: PyReadonlyArray1<isize> = field!(statistic.pools).extract()?;
                Self::PooledSquaredError {
                    kernel: Box::new(read_product(&field!(statistic.kernel))?),
                    envelope: read_product(&field!(statistic.envelope))?,
                    ordered: field!(statistic.ordered).extract()?,
                    distinct: Rows {
                        columns: columns.collect::<PyResult<_>>()?,
                        sample_weights: None,
                    },
                    pools: pools.as_array().iter().map(|pool| pool.unsigned_abs()).collect(),
                }
            }
            other => return Err(unknown(other)),
        })
    }

    pub fn evaluate(
        &self,
        rows: &LeaveOut,
        points: Option<Points>,
        options: Options,
        workers: &Workers,
    ) -> Result<Estimates> {
        macro_rules! evaluate {
            ($statistic:expr) => {
                rows.evaluate($statistic, points, options, workers)
            };
        }
        let tree = &rows.tree;
        match *self {
            Self::LogDensity { ref kernel, ref floors, precision } => {
                evaluate!(&cv::LogDensity {
                    kernel: &**kernel,
                    floors: floors.as_deref(),
                    precision
                })
            }
            Self::LogTotal(ref statistic) => evaluate!(statistic),
            Self::Mean(ref statistic) => evaluate!(statistic),
            Self::MixedMoment => evaluate!(&cv::MixedMoment),
            Self::LocalLinear { ridge, in_discrete } => {
                let kernel = options.kernel;
                let regressors = if in_discrete { kernel.columns() } else { kernel.continuous() };
                evaluate!(&cv::LocalLinear { regressors, ridge })
            }
            Self::SquaredError { bandwidth, bounds, precise: false } => {
                evaluate!(&cv::SquaredError::new(tree, Gaussian::new(bandwidth, bounds)))
            }
            Self::SquaredError { bandwidth, bounds, precise: true } => {
                evaluate!(&cv::SquaredError::precise(tree, Gaussian::new(bandwidth, bounds)))
            }
            Self::Overlap { ref envelope, ref ordered } => {
                evaluate!(&cv::Overlap(Convolution::new(tree, envelope, ordered)))
            }
            Self::PooledSquaredError {
                ref kernel,
                ref envelope,
                ref ordered,
                ref distinct,
                ref pools,
            } => {
                let distinct = Tree::in_order(distinct, (0..distinct.count() as u32).collect());
                let convolution = Convolution::new(&distinct, envelope, ordered);
                evaluate!(&cv::PooledSquaredError::new(tree, pools, kernel, &convolution)?)
            }
        }
    }
}
