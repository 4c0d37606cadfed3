//! What a fit keeps: the settings, the rows, and bins of them where those pay.

use std::sync::OnceLock;

use crate::binned::{BinnedSample, Bins, MOST_BLOCKS, Mesh};
use crate::error_budget::{self, LOCAL_LINEAR_CAUTION, MIN_BINNED_TOLERANCE};
use crate::index::{Rows, Tree};
use crate::kernel::product::ProductKernel;
use crate::law::Need;
use crate::response::{Response, Slots};
use crate::runtime::pool::Workers;
use crate::weights::{Accuracy, Method, Weighting};
use crate::{Error, Result};

/// Up to this many rows the exact sum costs next to nothing, whatever the tolerance.
const MAX_ALWAYS_EXACT: usize = 512;
/// Bins pay from this many rows.
const MIN_BINNED_ROWS: usize = 2048;
/// Over a range of more bandwidths than this, squared distances could overflow.
const MAX_RANGE: f64 = 1e100;

#[derive(Clone)]
pub struct Settings {
    pub method: Method,
    pub kernel: ProductKernel,
    /// The method applies to this many continuous columns, at the front.
    pub tilted: usize,
    pub y_bandwidth: f64,
    pub y_bounds: (f64, f64),
    pub tolerance: f64,
}

impl Settings {
    pub fn weighting(&self) -> Weighting<'_> {
        Weighting { kernel: &self.kernel, method: self.method, tilted: self.tilted, widening: None }
    }

    /// `pilot` holds responses that are typical of all.
    pub(crate) fn response(&self, pilot: &[f64]) -> Response {
        let kernel = self.kernel.kernel.clone();
        Response::new(kernel, self.y_bandwidth, self.y_bounds, self.tolerance, pilot)
    }

    /// The range of each column, unless a bandwidth is too narrow for it.
    fn ranges(&self, rows: &Rows, workers: &Workers) -> Result<Vec<(f64, f64)>> {
        let (cost, columns) = (rows.count() / 8, 0..rows.columns.len());
        let ranges = workers.map(cost, columns, || (), |(), column| Ok(rows.range(column)))?;
        let is_too_wide =
            |(&(low, high), inverse): (&(f64, f64), &f64)| (high - low) * inverse > MAX_RANGE;
        if ranges.iter().zip(&self.kernel.inverse_bandwidths).any(is_too_wide)
            || is_too_wide((&ranges[self.kernel.columns()], &self.y_bandwidth.recip()))
        {
            return Err(Error::TooNarrow);
        }
        Ok(ranges)
    }
}

pub struct Model {
    pub settings: Settings,
    pub response: Response,
    pub rows: Rows,
    /// Whether `rows` are the training rows. If not, they only stand in for them in far tails.
    pub has_training_rows: bool,
    /// The least and the greatest value of each column.
    pub ranges: Vec<(f64, f64)>,
    pub binned: Option<BinnedSample>,
    /// With bins, it is put off until a point or a tail needs the rows themselves.
    tree: OnceLock<Tree>,
}

impl Model {
    pub fn fit(rows: Rows, mut settings: Settings, workers: &Workers) -> Result<Self> {
        let n = rows.count();
        let ranges = settings.ranges(&rows, workers)?;
        if n <= MAX_ALWAYS_EXACT {
            settings.tolerance = 0.0;
        }
        let stride = (n.isqrt() / 16).max(1);
        let pilot = rows.thinned(stride);
        let response = settings.response(&pilot.columns[settings.kernel.columns()]);
        let Settings { method, ref kernel, tolerance, .. } = settings;
        let smooth = kernel.kernel.is_gaussian() && method != Method::Unguarded;
        let mut binned = None;
        if smooth
            && kernel.continuous() <= 1
            && n >= MIN_BINNED_ROWS
            && tolerance >= MIN_BINNED_TOLERANCE
        {
            let mesh = Mesh::plan(&pilot, stride, kernel, &response.slots, tolerance, MOST_BLOCKS);
            let bins = Bins::reduce(&rows, kernel.continuous(), &mesh, &response.slots, workers)?;
            if bins.loose.count() < n / 2 {
                binned = Some(BinnedSample::new(mesh, bins, kernel, workers)?);
            }
        }
        let tree = match binned {
            Some(_) => OnceLock::new(),
            None => Tree::build(&rows, kernel, workers)?.into(),
        };
        Ok(Self { settings, response, rows, has_training_rows: true, ranges, binned, tree })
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
        let (binned, tree) = (Some(binned), OnceLock::new());
        Ok(Self { settings, response, rows, has_training_rows: false, ranges, binned, tree })
    }

    /// The tree of the rows. The first thread to need it builds it, while any others wait.
    pub(super) fn tree(&self) -> Result<&Tree> {
        if let Some(tree) = self.tree.get() {
            return Ok(tree);
        }
        Tree::require_room(&self.rows)?;
        let build = || Tree::build(&self.rows, &self.settings.kernel, &Workers::unwatched(1));
        Ok(self.tree.get_or_init(|| build().expect("room")))
    }

    pub(super) fn y_range(&self) -> (f64, f64) {
        self.ranges[self.settings.kernel.columns()]
    }

    /// How closely the weights must be computed for `need`.
    pub(super) fn accuracy(&self, need: Need) -> Accuracy {
        let Settings { method, tolerance, y_bandwidth, .. } = self.settings;
        let for_values = error_budget::negligible_for_values(tolerance);
        let for_logs = error_budget::negligible_for_logs(tolerance);
        // A light row can still matter to a moment, if its response is far enough away.
        let (low, high) = self.y_range();
        let nearness = (y_bandwidth / (high - low)).min(1.0);
        let share = match need {
            Need::Values(_) => for_values,
            Need::Logs(_) => for_logs,
            Need::Moments => for_values * nearness * nearness,
            Need::Everything => for_logs.min(for_values * nearness),
        };
        let negligible = match method {
            Method::Unguarded => 0.0,
            Method::LocalLinear => share * LOCAL_LINEAR_CAUTION,
            _ if self.response.kernel.is_gaussian() => share,
            // With a compact kernel, even the lightest row extends the support.
            _ => share.min(1e-17),
        };
        Accuracy { negligible, precision: error_budget::tilt_precision(tolerance) }
    }
}
