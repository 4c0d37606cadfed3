//! The mixture against sums over every row and its mirror images.

use super::*;
use crate::runtime::pool::Workers;

const BANDWIDTH: f64 = 0.2;
const UNBOUNDED: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);
const BOUNDS: [(f64, f64); 3] = [UNBOUNDED, (-1.0, f64::INFINITY), (-1.0, 9.0)];

/// Responses that are dense from -1 to 1, but for two outliers, and their weights.
fn sample(count: usize) -> (Vec<f64>, Vec<f64>) {
    let mut y: Vec<f64> = (0..count).map(|row| (1.3 * row as f64).sin()).collect();
    y[..2].copy_from_slice(&[5.0, 8.9]);
    (y, (0..count).map(|row| 1.0 + (row % 5) as f64).collect())
}

fn grid() -> Vec<f64> {
    (0..=100).map(|step| -1.0 + 0.1 * f64::from(step)).collect()
}

/// The density and the cdf. A second reflection would be 50 bandwidths away.
fn exact((rows, weights): &(Vec<f64>, Vec<f64>), bounds: (f64, f64), y: f64) -> [f64; 2] {
    let mut sums = [0.0; 2];
    for (&row, weight) in rows.iter().zip(weights) {
        let copies = [row, 2.0 * bounds.0 - row, 2.0 * bounds.1 - row];
        for centre in copies.into_iter().filter(|centre| centre.is_finite()) {
            let z = |y: f64| (y - centre) / BANDWIDTH / 2f64.sqrt();
            sums[0] += weight * (-z(y) * z(y)).exp() / (BANDWIDTH * std::f64::consts::TAU.sqrt());
            sums[1] += weight * 0.5 * (libm::erf(z(y)) - libm::erf(z(bounds.0)));
        }
    }
    sums.map(|sum| sum / weights.iter().sum::<f64>())
}

fn mix<'a>(
    response: &'a Response,
    rows: &(Vec<f64>, Vec<f64>),
    compress: bool,
) -> KernelMixture<'a> {
    let vectors = |values: &[f64]| values.chunks(LANES).map(Lanes::padded).collect::<Vec<_>>();
    let mut mixture = KernelMixture::new(response);
    mixture.clear(rows.1.iter().sum());
    mixture.finish(vectors(&rows.0).iter().zip(&vectors(&rows.1)), compress);
    mixture
}

#[test]
fn every_route_keeps_the_tolerance() {
    let (rows, y) = (sample(400), grid());
    for (tolerance, bounds) in [0.0, 1e-4].into_iter().flat_map(|t| BOUNDS.map(|b| (t, b))) {
        let response = Response::new(Kernel::Gaussian, BANDWIDTH, bounds, tolerance, &rows.0);
        assert!(response.y_bins.count() > 0);
        let (plain, mut compressed) = (mix(&response, &rows, false), mix(&response, &rows, true));
        let mut on_grid = vec![0.0; y.len()];
        compressed.densities(&y, &mut on_grid);
        // The density's peak is over 0.5.
        let allowed = (0.5 * error_budget::Y_INTERPOLATION * tolerance).max(1e-12);
        for (&y, on_grid) in y.iter().zip(on_grid) {
            let [pdf, cdf] = exact(&rows, bounds, y);
            assert!((on_grid - pdf).abs() < allowed, "{on_grid} for {pdf} at {y}");
            for mixture in [&plain, &compressed] {
                assert!((mixture.value(Quantity::Pdf, y) - pdf).abs() < allowed);
                assert!((mixture.value(Quantity::Cdf, y) - cdf).abs() < allowed);
                assert!((mixture.value(Quantity::Sf, y) - (1.0 - cdf)).abs() < allowed);
            }
        }
    }
}

#[test]
fn the_moments_are_those_of_the_density() {
    let rows = sample(80);
    for bounds in BOUNDS {
        let (from, to) = (bounds.0.max(-3.0), bounds.1.min(11.0));
        let step = (to - from) / 4000.0;
        let mut moments = [0.0; 2];
        for y in (0..4000).map(|index| from + (f64::from(index) + 0.5) * step) {
            let mass = step * exact(&rows, bounds, y)[0];
            moments = [moments[0] + mass * y, moments[1] + mass * y * y];
        }
        let response = Response::new(Kernel::Gaussian, BANDWIDTH, bounds, 0.0, &rows.0);
        for compress in [false, true] {
            let (mean, variance) = mix(&response, &rows, compress).moments();
            assert!((mean - moments[0]).abs() < 1e-6);
            assert!((variance + mean * mean - moments[1]).abs() < 1e-6);
        }
    }
}

#[test]
fn the_knots_span_a_compact_kernels_support() {
    let rows = sample(80);
    let response = Response::new(Kernel::named("uniform").unwrap(), 1.0, BOUNDS[1], 0.0, &rows.0);
    let mixture = mix(&response, &rows, true);
    let (lower, upper) = mixture.support();
    assert!(lower == -1.0 && (upper - 8.9 - 3f64.sqrt()).abs() < 1e-12);
    let mut knots = Vec::new();
    mixture.add_knots(&mut knots);
    knots.sort_by(f64::total_cmp);
    assert!(knots[0] == lower && (knots[knots.len() - 1] - upper).abs() < 1e-12);
}

#[test]
fn stretches_of_rows_add_up_to_the_plain_density() {
    let (mut rows, y) = (sample(70_003), [-1.2, 0.0, 0.9, 5.0]);
    for weighted in [true, false] {
        if !weighted {
            rows.1.fill(1.0);
        }
        let (weights, workers) = (weighted.then_some(&rows.1[..]), Workers::unwatched(1));
        let kernel = (Kernel::Gaussian, BANDWIDTH);
        let densities = plain_densities(&rows.0, weights, kernel, 0.0, &y, &workers).unwrap();
        for (y, density) in y.into_iter().zip(densities) {
            assert!((density - exact(&rows, UNBOUNDED, y)[0]).abs() < 1e-11);
        }
    }
}
