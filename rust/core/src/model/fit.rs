//! What a fit keeps: the settings, the rows, and bins of them where those pay.

use std::sync::{Mutex, OnceLock, PoisonError};

use crate::binned::{
    BinnedSample, Layout, Limits, Members, Plan, Reduced, Resolution, reduce, surrogate_rows,
};
use crate::error_budget::{self, LOCAL_LINEAR_CAUTION, MIN_BINNED_TOLERANCE, MOMENT_ALLOWANCE};
use crate::index::{Rows, Tree};
use crate::kernel::product::ProductKernel;
use crate::law::Need;
use crate::response::{Response, YBins};
use crate::runtime::pool::Workers;
use crate::weights::{Accuracy, Method, Weighting};
use crate::{Error, Result};

/// Up to this many rows the exact sum costs next to nothing, whatever the tolerance.
const MAX_ALWAYS_EXACT: usize = 512;
/// Bins are used if they hold this share of the rows.
const MIN_BINNED_SHARE: f64 = 0.5;
/// A block costs about as much time as a row. They take 128 MB at most.
const LIMITS: Limits = Limits { rows_per_block: 1.0, max_blocks: 1 << 18, can_open: true };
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

    pub(super) fn resolution(&self) -> Resolution<'_> {
        Resolution { weighting: self.weighting(), tolerance: self.tolerance }
    }

    /// Whether the weights are smooth enough for bins, at a tolerance that bins can keep.
    fn allow_bins(&self) -> bool {
        self.kernel.kernel.is_gaussian()
            && self.method != Method::Unguarded
            && self.tolerance >= MIN_BINNED_TOLERANCE
    }

    /// `pilot` holds responses that are typical of all.
    pub(super) fn response(&self, pilot: &[f64]) -> Response {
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
    /// Unless the fit found them, they are put off until a bin is opened or the tree is built.
    members: OnceLock<Members>,
    /// Held while either is built, which can fail.
    building: Mutex<()>,
}

impl Model {
    pub fn fit(rows: Rows, mut settings: Settings, workers: &Workers) -> Result<Self> {
        let n = rows.count();
        let ranges = settings.ranges(&rows, workers)?;
        if n <= MAX_ALWAYS_EXACT {
            settings.tolerance = 0.0;
        }
        let may_bin = settings.allow_bins() && Plan::may_pay(n, &ranges, settings.resolution());
        let stride = pilot_stride(n, may_bin && settings.kernel.continuous() > 1);
        let pilot = rows.thinned(stride);
        let response = settings.response(&pilot.columns[settings.kernel.columns()]);
        let mut binned = None;
        let mut members = None;
        if may_bin {
            let (resolution, y_bins) = (settings.resolution(), &response.y_bins);
            let plan = Plan::new(&pilot, stride as f64, resolution, y_bins, LIMITS);
            if plan.covered() >= MIN_BINNED_SHARE * n as f64 {
                let layout = Layout::new(plan.bins());
                let mut reduced = reduce(&rows, &layout, y_bins, workers)?;
                members = reduced.members.take();
                binned = Some(BinnedSample::new(layout, reduced, resolution, workers)?);
            }
        }
        let tree = match binned {
            Some(_) => OnceLock::new(),
            None => Tree::build(&rows, &settings.kernel, workers)?.into(),
        };
        Ok(Self {
            settings,
            response,
            rows,
            has_training_rows: true,
            members: members.map_or_else(OnceLock::new, OnceLock::from),
            ranges,
            binned,
            tree,
            building: Mutex::new(()),
        })
    }

    /// A model of rows that were reduced elsewhere.
    pub fn of_bins(
        layout: Layout,
        y_bins: YBins,
        reduced: Reduced,
        settings: Settings,
        workers: &Workers,
    ) -> Result<Self> {
        let rows = surrogate_rows(&layout, &y_bins, &reduced);
        let binned = BinnedSample::new(layout, reduced, settings.resolution(), workers)?;
        let mut ranges = settings.ranges(&rows, workers)?;
        // Surrogates lie inside their bins, and so fall short of the predictors' ends.
        let predictors = settings.kernel.columns();
        ranges[..predictors].copy_from_slice(&binned.tree.ranges[..predictors]);
        let response = Response { y_bins, ..settings.response(&[]) };
        let (binned, tree) = (Some(binned), OnceLock::new());
        Ok(Self {
            settings,
            response,
            rows,
            has_training_rows: false,
            members: OnceLock::new(),
            ranges,
            binned,
            tree,
            building: Mutex::new(()),
        })
    }

    /// The tree of the rows.
    pub(super) fn tree(&self) -> Result<&Tree> {
        let Some(sample) = &self.binned else {
            return Ok(self.tree.get().expect("a fit without bins builds its tree"));
        };
        let members = self.members(sample)?;
        self.built_once(&self.tree, |workers| {
            Tree::require_room(&self.rows)?;
            let order = members.tree_order(&self.rows, &self.settings.kernel, workers)?;
            Ok(Tree::in_order(&self.rows, order))
        })
    }

    /// The rows in each bin of `sample`, which is this model's.
    pub(super) fn members(&self, sample: &BinnedSample) -> Result<&Members> {
        self.built_once(&self.members, |workers| {
            Members::find(&self.rows, &sample.layout, &self.response.y_bins, workers)
        })
    }

    /// The first thread to need what `cell` holds builds it, while any others wait.
    fn built_once<'a, T>(
        &self,
        cell: &'a OnceLock<T>,
        build: impl FnOnce(&Workers) -> Result<T>,
    ) -> Result<&'a T> {
        if let Some(built) = cell.get() {
            return Ok(built);
        }
        let _turn = self.building.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(built) = cell.get() {
            return Ok(built);
        }
        let built = build(&Workers::unwatched(1))?;
        Ok(cell.get_or_init(|| built))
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
            Need::Moments => for_values * (MOMENT_ALLOWANCE * nearness * nearness).min(1.0),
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

/// The pilot holds one row in this many. Tuned for speed alone.
fn pilot_stride(rows: usize, bins_several_columns: bool) -> usize {
    let stride = (rows.isqrt() / 16).max(1);
    // Several columns make more cells, which it takes a larger pilot to count.
    if bins_several_columns { stride.min((stride / 4).max(32)) } else { stride }
}
