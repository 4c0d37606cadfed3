//! The weights themselves, and what they are like.

use super::fit::Model;
use crate::binned::{Expansion, Point};
use crate::error_budget::tilt_precision;
use crate::index::Tree;
use crate::kernel::product::LocalKernel;
use crate::law::{Batch, Estimator, Need};
use crate::numeric::simd::LANES;
use crate::weights::{Accuracy, Method, Weighting, Weights};
use crate::{Result, require_room};

/// The rows that have weight at each point in turn, ascending.
pub struct SparseWeights {
    pub weights: Vec<f64>,
    pub rows: Vec<i32>,
    /// How many each point has.
    pub counts: Vec<usize>,
}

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
    /// The weights in the rows' own order, and a bit for each that is not zero.
    by_row: Vec<f64>,
    has_weight: Vec<u64>,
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
        // A sum over all y is far more accurate than the estimate, which is for a density.
        let margin = 1.0;
        let mut resolution = self.settings.resolution();
        resolution.weighting.method = Method::NadarayaWatson;
        batch.map(0, Buffers::default, |Buffers { local, weights, expansion, .. }, x| {
            local.move_to(&self.settings.kernel, &self.ranges, x);
            if let Some(sample) = &self.binned {
                let point = Point { sample, resolution, local, accuracy, margin };
                if expansion.compute(point, weights)? <= 1.0 {
                    return Ok(log_marginal(weights, &sample.tree));
                }
            }
            let tree = self.tree()?;
            let weighting = Weighting { kernel: &local.kernel, ..resolution.weighting };
            weights.compute(tree, weighting, &local.x, accuracy, &[])?;
            Ok(log_marginal(weights, tree))
        })
    }

    /// The weights at each point, as a row of a sparse matrix.
    ///
    /// They are computed twice, first to be counted, which costs less than moving them would.
    pub fn weights(&self, batch: &Batch) -> Result<SparseWeights> {
        let counts = batch.map(self.rows.count(), Buffers::default, |buffers, x| {
            self.weigh_rows(x, buffers)?;
            let all = buffers.weights.near.weights.iter().flat_map(|lanes| lanes.0);
            Ok(all.filter(|&weight| weight != 0.0).count())
        })?;
        let total = counts.iter().sum();
        // An entry takes 12 bytes. The rest is for the threads' buffers, which cannot fail gently.
        require_room((1 << 24) + 128 * self.rows.count() + 12 * total)?;
        let (mut weights, mut rows) = (vec![0.0; total], vec![0; total]);
        let (mut weights_left, mut rows_left) = (&mut weights[..], &mut rows[..]);
        let (points, width) = (batch.points, self.predictors());
        let tasks = counts.iter().enumerate().map(|(point, &count)| {
            let weights = weights_left.split_off_mut(..count).expect("the point's weights");
            let rows = rows_left.split_off_mut(..count).expect("the point's rows");
            (&points[point * width..][..width], weights, rows)
        });
        let cost = total + counts.len() * self.cost();
        batch.workers.run(cost, tasks, Buffers::default, |buffers, (x, weights, rows)| {
            let tree = self.weigh_rows(x, buffers)?;
            buffers.list_by_row(tree, weights, rows);
            Ok(())
        })?;
        Ok(SparseWeights { weights, rows, counts })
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

impl Buffers {
    /// Fills `rows` with those that have weight, ascending, and `weights` with their shares of it.
    ///
    /// Reading off the bits takes the place of a sort, and clears them for the next point.
    fn list_by_row(&mut self, tree: &Tree, weights: &mut [f64], rows: &mut [i32]) {
        let near = &self.weights.near;
        self.by_row.resize(tree.order.len(), 0.0);
        self.has_weight.resize(tree.order.len().div_ceil(64), 0);
        for (&vector, lanes) in near.vectors.iter().zip(&near.weights) {
            for (&row, weight) in tree.order[vector as usize * LANES..].iter().zip(lanes.0) {
                self.by_row[row as usize] = weight;
                self.has_weight[row as usize / 64] |= u64::from(weight != 0.0) << (row % 64);
            }
        }
        let mut entries = weights.iter_mut().zip(rows);
        for (first, bits) in (0..).step_by(64).zip(&mut self.has_weight) {
            for (weight, number) in entries.by_ref().take(bits.count_ones() as usize) {
                let row = first + bits.trailing_zeros() as usize;
                (*weight, *number) = (self.by_row[row] / near.total, row as i32);
                *bits &= *bits - 1;
            }
        }
    }
}
