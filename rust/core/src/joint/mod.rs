//! Several responses, continuous or discrete, under one product kernel.
//!
//! With no predictors the estimator is the plain kernel density of the responses.

mod cumulative;
mod likelihood;
mod one_pass;
mod overlap;

pub use cumulative::Cdf;
pub use likelihood::{Density, LogDensity};
pub use overlap::{Convolved, Overlap, SquareIntegral};

use crate::Result;
use crate::index::{Neighbourhood, Rows, Tree};
use crate::kernel::product::ProductKernel;
use crate::numeric::simd::*;
use crate::runtime::pool::Workers;
use crate::weights::{Method, Reweighting};

/// The relative error of every value, however small.
const PRECISION: f64 = 1e-10;
/// The weight that is passed over at first, as a share of the heaviest row's.
const NEGLIGIBLE: f64 = 1e-12;
/// A faint row can decide the tilt.
const NEGLIGIBLE_TILTED: f64 = 1e-22;
/// Stands for infinity in a point.
const LARGEST: f64 = 1e151;
/// A task has at least this many points, which may share their weights, and visits this many rows.
const TASK_POINTS: usize = 16;
const TASK_COST: usize = 20_000;

pub struct Settings {
    pub method: Method,
    pub predictors: ProductKernel,
    pub responses: ProductKernel,
    /// The logarithm of the density of one response kernel at its peak.
    pub log_peak: f64,
    /// One for each discrete response.
    pub discrete_cdfs: Vec<Cdf>,
}

pub struct Joint {
    settings: Settings,
    tree: Tree,
    ranges: Vec<(f64, f64)>,
}

/// One thread's buffers.
#[derive(Default)]
struct Weights {
    /// The point and the negligible share for which `near` was gathered.
    held: (Vec<f64>, f64),
    moved: Vec<f64>,
    near: Neighbourhood,
    reweighting: Reweighting,
    terms: Vec<Lanes>,
    found: Vec<u32>,
}

impl Joint {
    pub fn fit(rows: &Rows, settings: Settings, workers: &Workers) -> Result<Self> {
        let p = settings.predictors.columns();
        let leading = if p == 0 { &settings.responses } else { &settings.predictors };
        let tree = Tree::build(rows, leading, workers)?;
        Ok(Self { settings, tree, ranges: (0..p).map(|column| rows.range(column)).collect() })
    }

    /// The density or the cdf at `points`: a row for each, with its predictors, then its responses.
    /// NaN gives NaN.
    pub fn evaluate(
        &self,
        cumulative: bool,
        points: &[f64],
        workers: &Workers,
    ) -> Result<Vec<f64>> {
        let (p, n) = (self.ranges.len(), self.tree.order.len());
        crate::require_room(96 * points.len())?;
        let points: Vec<f64> = points.iter().map(|value| value.clamp(-LARGEST, LARGEST)).collect();
        let mut points: Vec<_> =
            points.chunks(p + self.settings.responses.columns()).enumerate().collect();
        let mut values = vec![f64::NAN; points.len()];
        points.retain(|(_, point)| !point.iter().any(|value| value.is_nan()));
        // Points with equal predictors become neighbours, and share their weights.
        points.sort_by(|a, b| a.1[..p].partial_cmp(&b.1[..p]).expect("no NaN"));
        let tasks = points.chunks(TASK_POINTS.max(TASK_COST / n));
        let results = workers.map(n * points.len(), tasks, Weights::default, |weights, task| {
            weights.held.1 = f64::INFINITY;
            let mut values = Vec::with_capacity(task.len());
            for run in task.chunk_by(|a, b| a.1[..p] == b.1[..p]) {
                for (_, point) in run {
                    values.push(self.value(cumulative, point, run.len() > 1, weights)?);
                }
            }
            Ok(values)
        })?;
        for ((place, _), value) in points.iter().zip(results.into_iter().flatten()) {
            values[*place] = value;
        }
        Ok(values)
    }

    /// `shared` tells that other points have the same predictors.
    fn value(
        &self,
        cumulative: bool,
        point: &[f64],
        shared: bool,
        weights: &mut Weights,
    ) -> Result<f64> {
        let Settings { method, responses, log_peak, .. } = &self.settings;
        let (x, y) = point.split_at(self.ranges.len());
        if x.is_empty() && !cumulative {
            let near = &mut weights.near;
            near.gather(&self.tree, responses, y, PRECISION, None);
            return Ok((log_peak + near.log_peak + (near.total / self.tree.total_mass).ln()).exp());
        }
        let tilted = *method != Method::NadarayaWatson;
        if !(tilted || cumulative || shared)
            && let Some(mean) = self.mean_in_one_pass(x, y, &mut weights.found)
        {
            return Ok((log_peak + mean.ln()).exp());
        }
        self.weigh(x, if tilted { NEGLIGIBLE_TILTED } else { NEGLIGIBLE }, weights)?;
        let mut mean = self.mean(cumulative, y, weights);
        // In a tail of y, a row that is faint in x can outweigh all the near ones.
        if weights.near.dropped > PRECISION * mean {
            self.weigh(x, PRECISION * mean, weights)?;
            mean = self.mean(cumulative, y, weights);
        }
        Ok(if cumulative { mean.min(1.0) } else { (log_peak + mean.ln()).exp() })
    }

    fn weigh(&self, x: &[f64], negligible: f64, weights: &mut Weights) -> Result<()> {
        let Weights { held, moved, near, reweighting, .. } = weights;
        if held.0 == x && held.1 <= negligible {
            return Ok(());
        }
        x.clone_into(&mut held.0);
        held.1 = negligible;
        let Settings { method, predictors, .. } = &self.settings;
        predictors.approach(&self.ranges, x, moved);
        near.gather(&self.tree, predictors, moved, negligible, None);
        reweighting.apply(*method, near, &self.tree, 1e-12)
    }

    /// The weighted mean of the response kernels' cdfs, or of their densities over their peak.
    fn mean(&self, cumulative: bool, y: &[f64], weights: &mut Weights) -> f64 {
        let Weights { near, terms, .. } = weights;
        let (Settings { responses, discrete_cdfs, .. }, p) = (&self.settings, self.ranges.len());
        let mut sum = 0.0;
        if cumulative {
            terms.resize(near.weights.len(), Lanes::ZERO);
            for (column, &y) in y.iter().enumerate() {
                let rows = near.rows(&self.tree, p + column).zip(&mut *terms);
                let cdf = match responses.inverse_bandwidths.get(column) {
                    Some(&inverse_bandwidth) => &Cdf::Normal { inverse_bandwidth },
                    None => &discrete_cdfs[column - responses.continuous()],
                };
                sum = cdf.scale(rows, column == 0, y);
            }
        } else {
            sum = vectorised!(|simd| unrolled!(responses.continuous(), |d| {
                let (table, kernel) = (self.tree.table(), responses.centred(y).with_dimension(d));
                let mut sum = splat(simd, 0.0);
                for (&vector, weights) in near.vectors.iter().zip(&near.weights) {
                    let log_kernel = kernel.log_kernel(simd, &table.rows(vector as usize)[p..]);
                    sum = exp(log_kernel).mul_add(weights.load(simd), sum);
                }
                sum.reduce_sum()
            }));
        }
        sum / near.total
    }
}

/// The last `columns` values of the row at `place`.
fn point(tree: &Tree, place: usize, columns: usize) -> impl Iterator<Item = f64> {
    let width = tree.rows(0).len();
    (width - columns..width).map(move |column| tree.value(place, column))
}
