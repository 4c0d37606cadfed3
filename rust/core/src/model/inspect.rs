//! The weights themselves, and what they are like.

use super::fit::Model;
use crate::binned::{Expansion, Point};
use crate::error_budget::tilt_precision;
use crate::index::Tree;
use crate::kernel::product::LocalKernel;
use crate::law::{Batch, Need};
use crate::numeric::simd::LANES;
use crate::weights::{Accuracy, Method, Weighting, Weights};
use crate::{Result, reserved};

/// Sorting beats a pass over all rows if fewer than one in this many has weight.
const SPARSE: usize = 16;

/// What the weights at one point are like.
pub struct Diagnostics {
    /// λ, for each continuous column.
    pub tilt: Vec<f64>,
    pub effective_size: f64,
    pub guarded: bool,
    /// ln Σ s k, for a kernel that peaks at 1 and sample weights that add up to 1.
    pub log_marginal: f64,
}

#[derive(Default)]
struct Buffers {
    local: LocalKernel,
    expansion: Expansion,
    weights: Weights,
}

impl Model {
    pub fn diagnostics(&self, batch: &Batch) -> Result<Vec<Diagnostics>> {
        batch.map(self.rows.count(), Buffers::default, |buffers, x| {
            let tree = self.weigh_rows(x, buffers)?;
            let weights = &buffers.weights;
            let near = &buffers.weights.near;
            let shares = near.weights.iter().flat_map(|lanes| lanes.0).map(|w| w / near.total);
            Ok(Diagnostics {
                tilt: (0..near.centre.dimension()).map(|column| weights.tilt(column)).collect(),
                effective_size: shares.map(|share| share * share).sum::<f64>().recip(),
                guarded: weights.is_guarded(),
                log_marginal: log_marginal(weights, tree),
            })
        })
    }

    /// [`Diagnostics::log_marginal`] alone, within about the tolerance.
    pub fn log_marginals(&self, batch: &Batch) -> Result<Vec<f64>> {
        let accuracy = self.accuracy(Need::Values(1));
        let mut resolution = self.settings.resolution();
        resolution.weighting.method = Method::NadarayaWatson;
        batch.map(0, Buffers::default, |Buffers { local, weights, expansion }, x| {
            local.move_to(&self.settings.kernel, &self.ranges, x);
            if let Some(sample) = &self.binned
                && expansion.compute(Point { sample, resolution, local, accuracy }, weights)? <= 1.0
            {
                return Ok(log_marginal(weights, &sample.tree));
            }
            let tree = self.tree()?;
            let weighting = Weighting { kernel: &local.kernel, ..resolution.weighting };
            weights.compute(tree, weighting, &local.x, accuracy, &[])?;
            Ok(log_marginal(weights, tree))
        })
    }

    /// At each point, the rows that have weight, ascending, and their weights.
    pub fn weights(&self, batch: &Batch) -> Result<Vec<Vec<(u32, f64)>>> {
        batch.map(self.rows.count(), Buffers::default, |buffers, x| {
            // Results pile up, and the threads' buffers must not be the ones to meet the limit.
            crate::require_room((1 << 24) + 128 * self.rows.count())?;
            let tree = self.weigh_rows(x, buffers)?;
            by_row(&buffers.weights, tree)
        })
    }

    fn weigh_rows(&self, x: &[f64], Buffers { local, weights, .. }: &mut Buffers) -> Result<&Tree> {
        let tree = self.tree()?;
        let accuracy = Accuracy { precision: tilt_precision(0.0), ..self.accuracy(Need::Logs(1)) };
        local.move_to(&self.settings.kernel, &self.ranges, x);
        let weighting = Weighting { kernel: &local.kernel, ..self.settings.weighting() };
        weights.compute(tree, weighting, &local.x, accuracy, &[])?;
        Ok(tree)
    }
}

fn log_marginal(weights: &Weights, tree: &Tree) -> f64 {
    weights.near.log_peak + (weights.near.total / tree.total_weight).ln()
}

fn by_row(Weights { near, .. }: &Weights, tree: &Tree) -> Result<Vec<(u32, f64)>> {
    let all = near.weights.iter().flat_map(|lanes| lanes.0);
    let mut rows = reserved(all.filter(|&weight| weight != 0.0).count())?;
    for (&vector, lanes) in near.vectors.iter().zip(&near.weights) {
        let numbered = tree.order[vector as usize * LANES..].iter().zip(lanes.0);
        let weighty = numbered.filter(|&(_, weight)| weight != 0.0);
        rows.extend(weighty.map(|(&row, weight)| (row, weight / near.total)));
    }
    if rows.len() < tree.order.len() / SPARSE {
        rows.sort_unstable_by_key(|&(row, _)| row);
    } else {
        let mut dense = vec![0.0; tree.order.len()];
        for (row, weight) in rows.drain(..) {
            dense[row as usize] = weight;
        }
        rows.extend((0..).zip(dense).filter(|&(_, weight)| weight != 0.0));
    }
    Ok(rows)
}
