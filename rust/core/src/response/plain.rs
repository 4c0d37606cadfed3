//! The density of one column with no predictors, on a grid: Σ wᵢ K((y - Yᵢ)/h)/h / Σ wᵢ.
//!
//! Each stretch of rows is a mixture of its own, so the rows are read once and never copied whole.
//! Fitting a model to them takes four times as long as a plain FFT does (`benches.speed.density`).

use super::{KernelMixture, Response};
use crate::Result;
use crate::kernel::Kernel;
use crate::numeric::simd::*;
use crate::runtime::pool::Workers;

/// A stretch has this many rows, which fit in the cache, or more if the grid is large.
const MIN_STRETCH: usize = 1 << 15;
const MIN_ROWS_PER_POINT: usize = 64;
/// About this many rows decide where the bins are.
const PILOT_ROWS: usize = 4096;

/// The density at each of the ascending, finite `y`.
pub fn plain_densities(
    rows: &[f64],
    sample_weights: Option<&[f64]>,
    (kernel, bandwidth): (Kernel, f64),
    tolerance: f64,
    y: &[f64],
    workers: &Workers,
) -> Result<Vec<f64>> {
    let pilot: Vec<f64> = rows.iter().copied().step_by(rows.len().div_ceil(PILOT_ROWS)).collect();
    let unbounded = (f64::NEG_INFINITY, f64::INFINITY);
    let response = Response::new(kernel, bandwidth, unbounded, tolerance, &pilot);
    let total = sample_weights.map_or(rows.len() as f64, |weights| weights.iter().sum());

    let length = MIN_STRETCH.max(MIN_ROWS_PER_POINT * y.len());
    let buffers = || (KernelMixture::new(&response), Vec::new(), Vec::new());
    let stretches = rows.chunks(length).enumerate();
    let parts = workers.map(rows.len(), stretches, buffers, |buffers, (stretch, rows)| {
        let (mixture, values, weights) = buffers;
        fill(values, rows);
        match sample_weights {
            Some(all) => fill(weights, &all[stretch * length..][..rows.len()]),
            None => weights.resize(values.len(), Lanes::ONE),
        }
        // Only the last stretch can have padding, and no other follows it in these buffers.
        weights.last_mut().expect("a row").0[(rows.len() - 1) % LANES + 1..].fill(0.0);
        mixture.clear(total);
        mixture.finish(values.iter().zip(weights.iter()), true);
        let mut densities = vec![0.0; y.len()];
        mixture.densities(y, &mut densities);
        Ok(densities)
    })?;
    Ok((0..y.len()).map(|k| parts.iter().map(|part| part[k]).sum::<f64>().max(0.0)).collect())
}

fn fill(vectors: &mut Vec<Lanes>, values: &[f64]) {
    vectors.clear();
    vectorised!(|_simd| vectors.extend(values.chunks(LANES).map(Lanes::padded)));
}
