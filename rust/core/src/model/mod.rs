//! The fitted estimator.

pub(crate) mod conditional;
mod crowd;
mod tail;
pub mod widened;

use std::sync::OnceLock;

use crate::binned::{BinnedSample, Bins, MOST_BLOCKS, Mesh};
use crate::index::{Rows, Tree};
use crate::kernel::product::ProductKernel;
use crate::law::{Batch, ConditionalLaw, Estimator};
use crate::model::conditional::Conditional;
use crate::response::{FINEST_TOLERANCE, Response, Slots};
use crate::runtime::pool::Workers;
use crate::weights::Method;
use crate::{Error, Result};

/// Up to this many rows the exact sum costs next to nothing, whatever the tolerance.
const ALWAYS_EXACT: usize = 512;
/// Bins pay from this many rows.
const FEWEST_BINNED: usize = 2048;
/// A looser tolerance would save no time.
const LOOSEST_TOLERANCE: f64 = 1e-3;

#[derive(Clone)]
pub struct Settings {
    pub method: Method,
    pub kernel: ProductKernel,
    pub y_bandwidth: f64,
    pub y_bounds: (f64, f64),
    pub tolerance: f64,
}

impl Settings {
    /// The range of each column, unless a bandwidth is too narrow for it.
    fn ranges(&self, rows: &Rows, workers: &Workers) -> Result<Vec<(f64, f64)>> {
        let (cost, columns) = (rows.count() / 8, 0..rows.columns.len());
        let ranges = workers.map(cost, columns, || (), |(), column| Ok(rows.range(column)))?;
        let too_narrow =
            |(&(low, high), inverse): (&(f64, f64), &f64)| (high - low) * inverse > 1e100;
        if ranges.iter().zip(&self.kernel.inverse_bandwidths).any(too_narrow)
            || too_narrow((&ranges[self.kernel.columns()], &self.y_bandwidth.recip()))
        {
            return Err(Error::TooNarrow);
        }
        Ok(ranges)
    }

    /// `pilot` holds responses that are typical of all.
    pub(crate) fn response(&self, pilot: &[f64]) -> Response {
        let tolerance = self.tolerance.min(LOOSEST_TOLERANCE);
        Response::new(self.kernel.kernel.clone(), self.y_bandwidth, self.y_bounds, tolerance, pilot)
    }
}

pub struct Model {
    pub method: Method,
    pub kernel: ProductKernel,
    pub response: Response,
    pub rows: Rows,
    /// Whether `rows` are the training rows. If not, they only stand in for them in far tails.
    pub exact: bool,
    /// The least and the greatest value of each column.
    pub ranges: Vec<(f64, f64)>,
    pub binned: Option<BinnedSample>,
    /// Built on first use, which bins put off until a point or a tail needs the rows themselves.
    tree: OnceLock<Tree>,
}

/// What the weights at one point are like.
pub struct Diagnostics {
    /// λ, for each continuous column.
    pub tilt: Vec<f64>,
    pub effective_size: f64,
    pub guarded: bool,
    /// ln Σ mass × kernel, for a kernel that peaks at 1 and masses that add up to 1.
    pub log_marginal: f64,
}

impl Model {
    pub fn fit(rows: Rows, mut settings: Settings, workers: &Workers) -> Result<Self> {
        let n = rows.count();
        let ranges = settings.ranges(&rows, workers)?;
        if n <= ALWAYS_EXACT {
            settings.tolerance = 0.0;
        }
        let stride = (n.isqrt() / 16).max(1);
        let pilot = rows.thinned(stride);
        let response = settings.response(&pilot.columns[settings.kernel.columns()]);
        let (Settings { method, kernel, .. }, tolerance) = (settings, response.tolerance);
        let smooth = kernel.kernel.is_gaussian() && method != Method::Unguarded;
        let mut binned = None;
        if smooth && kernel.continuous() <= 1 && n >= FEWEST_BINNED && tolerance >= FINEST_TOLERANCE
        {
            let mesh = Mesh::plan(&pilot, stride, &kernel, &response.slots, tolerance, MOST_BLOCKS);
            let bins = Bins::reduce(&rows, kernel.continuous(), &mesh, &response.slots, workers)?;
            if bins.loose.count() < n / 2 {
                binned = Some(BinnedSample::new(mesh, bins, &kernel, workers)?);
            }
        }
        let tree = OnceLock::new();
        let model = Self { method, kernel, response, rows, exact: true, ranges, binned, tree };
        if model.binned.is_none() {
            model.index(workers)?;
        }
        Ok(model)
    }

    /// A model that has only bins, and `rows` that stand in for them.
    pub(crate) fn of_bins(
        binned: BinnedSample,
        slots: Slots,
        rows: Rows,
        settings: Settings,
        workers: &Workers,
    ) -> Result<Self> {
        let response = Response { slots, ..settings.response(&[]) };
        let ranges = settings.ranges(&rows, workers)?;
        let (Settings { method, kernel, .. }, binned) = (settings, Some(binned));
        let tree = OnceLock::new();
        Ok(Self { method, kernel, response, rows, exact: false, ranges, binned, tree })
    }

    pub fn tree(&self) -> Result<&Tree> {
        self.tree.get().ok_or(Error::NotIndexed)
    }

    pub fn diagnostics(&self, batch: &Batch) -> Result<Vec<Diagnostics>> {
        batch.map(self.rows.count(), || Conditional::new(self), Conditional::diagnostics)
    }

    /// At each point, the rows that have weight, ascending, and their weights.
    pub fn weights(&self, batch: &Batch) -> Result<Vec<Vec<(u32, f64)>>> {
        batch.map(self.rows.count(), || Conditional::new(self), Conditional::weights)
    }
}

impl Estimator for Model {
    fn predictors(&self) -> usize {
        self.kernel.columns()
    }

    fn cost(&self) -> usize {
        500 + self.binned.as_ref().map_or(self.rows.count(), |binned| binned.tree.order.len())
    }

    fn law(&self) -> Box<dyn ConditionalLaw + '_> {
        Box::new(Conditional::new(self))
    }

    fn index(&self, workers: &Workers) -> Result<()> {
        let tree = Tree::build(&self.rows, &self.kernel, workers)?;
        self.tree.get_or_init(|| tree);
        Ok(())
    }
}
