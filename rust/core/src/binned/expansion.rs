//! What the bins give at one x, and whether that keeps the tolerance.
//!
//! The weights are computed on the nodes and the unbinned rows, and expanded into [`Terms`]. These
//! may be used only if margin × error + skipped is within their share of the tolerance. Otherwise
//! the bins with the largest errors are opened, and all is computed again.

use super::intervals::{KERNEL_RADIUS, Resolution};
use super::members::Members;
use super::opened::{Opened, Sources};
use super::sample::{BinnedSample, Summary};
use super::terms::Terms;
use crate::Result;
use crate::error_budget::{self, FAR_BINS, FAR_ROWS, SMALL_TERMS, X_INTERPOLATION};
use crate::index::Rows;
use crate::kernel::product::{LocalKernel, ProductKernel};
use crate::numeric::simd::*;
use crate::weights::{Accuracy, Weighting, Weights};

/// Tuned. A term is skipped if its size is under this share of the budget for all such terms.
const MAX_SKIPPED_TERM: f64 = 0.05;
/// In bounding a peak, a node's log kernel counts as at most this much over the starting node's.
const MAX_LOG_RATIO: f64 = 4.0;
/// Tuned for speed alone. Where the bins fail, those whose error is over this share of the
/// tolerance are opened.
const MAX_BIN_ERROR: f64 = 0.08;
/// After this many rounds of opening, the point is left to the rows.
const MAX_OPENINGS: usize = 3;

/// A point x, and what is wanted of the bins there.
#[derive(Clone, Copy)]
pub struct Point<'a> {
    pub sample: &'a BinnedSample,
    pub resolution: Resolution<'a>,
    pub local: &'a LocalKernel,
    pub accuracy: Accuracy,
    /// The estimated error of the interpolation counts this many times.
    pub margin: f64,
}

/// Buffers that one thread reuses from point to point.
#[derive(Default)]
pub struct Expansion {
    pub terms: Terms,
    opened: Option<Opened>,
    /// The weight that may be dropped, as a share of the heaviest node's.
    negligible: f64,
}

impl Expansion {
    /// Computes `weights` on the sample's nodes and unbinned rows, and expands them.
    ///
    /// Returns the share of their error budget that the bins need here. Over 1, they must not be used.
    pub fn compute(&mut self, point: Point, weights: &mut Weights) -> Result<f64> {
        let LocalKernel { kernel, x } = point.local;
        let peak = peak_in_nodes(point.sample, kernel, x);
        self.negligible = point.accuracy.negligible * (FAR_BINS / FAR_ROWS) * peak;
        self.opened = None;
        self.weigh_and_expand(point, weights)
    }

    /// Computes the same again, after opening the bins with the largest errors, until the rest keep
    /// the tolerance. Returns whether they do.
    pub fn open_failing_bins(
        &mut self,
        point: Point,
        weights: &mut Weights,
        rows: &Rows,
        members: &Members,
    ) -> Result<bool> {
        // The bound on the peak was in units of one node, and an opened tree may start its search
        // from a far heavier one. None outweighs the total, so this drops no more than before.
        self.negligible = weights.near.dropped.min(point.accuracy.negligible);
        for _ in 0..MAX_OPENINGS {
            let limit = MAX_BIN_ERROR * point.resolution.tolerance;
            let failing = self.terms.near_bins.iter().filter(|bin| bin.error > limit);
            let bins: Vec<_> = failing.map(|bin| bin.number).collect();
            if bins.is_empty() {
                break;
            }
            // The new tree holds only what was near, so it cannot tell what was dropped before.
            let dropped = weights.near.dropped;
            let opened = self.sources(point.sample).open(&bins, &weights.near, rows, members);
            self.opened = Some(opened);
            let needed = self.weigh_and_expand(point, weights)?;
            weights.near.dropped += dropped;
            if needed <= 1.0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What the last weights were computed on.
    pub fn sources<'a>(&'a self, sample: &'a BinnedSample) -> Sources<'a> {
        Sources { sample, opened: self.opened.as_ref() }
    }

    /// Returns the share of the error budget that is needed, which is infinite for unsound weights.
    fn weigh_and_expand(&mut self, point: Point, weights: &mut Weights) -> Result<f64> {
        let Point { sample, resolution, local, accuracy, margin } = point;
        let tolerance = resolution.tolerance;
        let weighting = Weighting { kernel: &local.kernel, ..resolution.weighting };
        let sources = Sources { sample, opened: self.opened.as_ref() };
        let on_nodes = Accuracy { negligible: self.negligible, ..accuracy };
        weights.compute(sources.tree(), weighting, &local.x, on_nodes, &[])?;
        // Where less weight may be dropped than for a plain value, less may be skipped too.
        let caution = accuracy.negligible / error_budget::negligible_for_values(tolerance);
        let smallest = caution * SMALL_TERMS * tolerance * MAX_SKIPPED_TERM;
        vectorised!(|simd| self.terms.expand(simd, sources, weights, smallest, tolerance));
        self.terms.error *= extrapolation(sample, weights);
        let budget = (X_INTERPOLATION + SMALL_TERMS) * tolerance;
        let needed = (margin * self.terms.error + self.terms.skipped) / budget;
        let is_sound = weights.has_converged() && weights.near.total > 0.0 && !needed.is_nan();
        Ok(if is_sound { needed } else { f64::INFINITY })
    }
}

/// A lower bound on the density's peak at `x`, in units of what one node alone would give it.
///
/// That node is the one against which `Neighbourhood::gather` measures negligible weight, so this
/// many times more can be dropped. The bound counts only the rows of that node's bin.
fn peak_in_nodes(sample: &BinnedSample, kernel: &ProductKernel, x: &[f64]) -> f64 {
    let (view, kernel) = (sample.tree.view(), kernel.centred(x));
    vectorised!(|simd| {
        let best = sample.tree.promising(simd, &kernel);
        let Some(&bin) = sample.bin_of_vector.get(best) else { return 1.0 };
        let Summary { first_vector, sizes, concentration, .. } = &sample.summaries[bin as usize];
        let log_peak = kernel.log_kernel(simd, view.rows(best)).reduce_max();
        let mut heaviest = 0.0;
        let mut total = splat(simd, 0.0);
        for vector in *first_vector..first_vector + sizes.len() {
            let logs = kernel.log_kernel(simd, view.rows(vector)) - log_peak;
            let weights = exp(logs.min(MAX_LOG_RATIO)) * view.sample_weights(vector).load(simd);
            total += weights;
            if vector == best {
                heaviest = weights.reduce_max();
            }
        }
        let ratio = total.reduce_sum() / heaviest;
        concentration * if ratio.is_finite() { ratio.max(1.0) } else { 1.0 }
    })
}

/// The factor on the error from a point so far out in a flat column that its kernel is steep there.
fn extrapolation(sample: &BinnedSample, weights: &Weights) -> f64 {
    let distances = sample.flat_columns.iter().map(|&column| {
        let x = weights.x()[column];
        let (low, high) = sample.tree.ranges[column];
        (x - x.clamp(low, high)).abs() * weights.kernel().inverse_bandwidths[column]
    });
    (distances.fold(KERNEL_RADIUS, f64::max) / KERNEL_RADIUS).powi(2)
}
