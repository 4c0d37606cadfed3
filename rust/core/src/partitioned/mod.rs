//! A fit on rows that are never in one place, with at most one continuous predictor.
//!
//! A [`Plan`] lays out blocks from a pilot. Each partition reduces to [`Bins`], which add up, and
//! [`assemble`] makes a model of their sum. That model has no exact rows to fall back on, so the
//! plan probes it, and splits or drops each cell that comes near to breaking the tolerance.

mod plan;
mod probes;
mod stand_ins;

pub use plan::Plan;

use crate::Result;
use crate::binned::{BinnedSample, Bins, Mesh};
use crate::model::{Model, Settings};
use crate::response::Slots;
use crate::runtime::pool::Workers;

pub fn assemble(
    mesh: Mesh,
    slots: Slots,
    bins: Bins,
    settings: Settings,
    workers: &Workers,
) -> Result<Model> {
    let rows = stand_ins::rows(&mesh, &slots, &bins, settings.kernel.continuous());
    let binned = BinnedSample::new(mesh, bins, &settings.kernel, workers)?;
    Model::of_bins(binned, slots, rows, settings, workers)
}
