//! The plan of a fit on rows that are never in one place.
//!
//! Each partition is reduced to the same bins, and [`Model::of_bins`] makes a model of their sum.
//! That model has no rows to fall back on. So the plan probes it, and splits or removes each bin
//! that comes near to breaking the tolerance.

use super::fit::{Model, Settings};
use crate::Result;
use crate::binned::{BinnedSample, Layout, Limits, Plan, failing_bins, reduce};
use crate::error_budget::INTERPOLATION_MARGIN;
use crate::index::Rows;
use crate::response::YBins;
use crate::runtime::pool::Workers;

/// Errors count this many times on the pilot and in a repair, so that no further pass is likely.
const REPAIR_MARGIN: f64 = 4.0;
/// Bins of several columns have little accuracy to spare, so they are planned for this share of it.
const PLANNED_SHARE: f64 = 0.25;
/// A block takes the memory of many rows.
const ROWS_PER_BLOCK: f64 = 8.0;
/// Every task sends all the blocks, so they take at most 128 MB for each continuous column.
const MAX_BLOCKS_PER_COLUMN: usize = 1 << 18;

pub struct PartitionedPlan {
    pub plan: Plan,
    pub y_bins: YBins,
    settings: Settings,
    levels: Vec<Vec<f64>>,
    /// Whether failing bins are split. If not, they are removed.
    splits: bool,
}

impl PartitionedPlan {
    /// `pilot` holds one row in `stride`. It has no sample weights, as a few heavy rows would make
    /// it far lumpier than the whole. `levels` has every combination of the discrete values.
    pub fn new(
        pilot: Rows,
        stride: f64,
        levels: Vec<Vec<f64>>,
        settings: Settings,
        workers: &Workers,
    ) -> Result<Self> {
        let y_bins = settings.response(&pilot.columns[settings.kernel.columns()]).y_bins;
        let continuous = settings.kernel.continuous();
        let mut resolution = settings.resolution();
        if continuous > 1 {
            resolution.tolerance *= PLANNED_SHARE;
        }
        let max_blocks = MAX_BLOCKS_PER_COLUMN * continuous.max(1);
        let limits = Limits { rows_per_block: ROWS_PER_BLOCK, max_blocks, can_open: false };
        let plan = Plan::new(&pilot, stride, resolution, &y_bins, limits);
        // In several columns a bin cannot be split alone, and holds too little of the pilot to try.
        let splits = continuous == 1;
        let mut this = Self { plan, y_bins, settings, levels, splits };
        if splits {
            this.try_on_pilot(pilot, workers)?;
        }
        Ok(this)
    }

    /// Checks the `model` that this plan led to, and returns whether the plan had to change.
    pub fn refine(&mut self, model: &Model, workers: &Workers) -> Result<bool> {
        let Some(sample) = &model.binned else { return Ok(false) };
        if self.failing(sample, INTERPOLATION_MARGIN, workers)?.is_none() {
            return Ok(false);
        }
        let Some(failing) = self.failing(sample, REPAIR_MARGIN, workers)? else { return Ok(false) };
        if std::mem::take(&mut self.splits) {
            self.plan.split(&failing, 16);
        } else {
            // Bins of one column are narrow, and their neighbours would be the next to fail.
            let distance = match self.settings.kernel.inverse_bandwidths[..] {
                [inverse] => Some(0.5 / inverse),
                _ => None,
            };
            self.plan.remove(&failing, distance);
        }
        Ok(true)
    }

    /// Halves the bins that fail on the pilot, until none does.
    fn try_on_pilot(&mut self, mut pilot: Rows, workers: &Workers) -> Result<()> {
        // The weights at x do not depend on y, so all rows go into one bin of it.
        pilot.columns[self.settings.kernel.columns()].fill(0.0);
        let one_y_bin = YBins::new(0.0, self.settings.y_bandwidth, vec![0], 1);
        loop {
            let mut bins = self.plan.bins();
            for bin in &mut bins {
                bin.y_bins = 0..1;
            }
            let layout = Layout::new(bins);
            let reduced = reduce(&pilot, &layout, &one_y_bin, workers)?;
            let sample = BinnedSample::new(layout, reduced, self.settings.resolution(), workers)?;
            match self.failing(&sample, REPAIR_MARGIN, workers)? {
                Some(failing) => self.plan.split(&failing, 2),
                None => return Ok(()),
            }
        }
    }

    /// Whether each bin fails, unless none does.
    fn failing(
        &self,
        sample: &BinnedSample,
        margin: f64,
        workers: &Workers,
    ) -> Result<Option<Vec<bool>>> {
        let failing =
            failing_bins(sample, self.settings.resolution(), &self.levels, margin, workers)?;
        Ok(Some(failing).filter(|failing| failing.contains(&true)))
    }
}
