//! Laws with closed forms, built from the pieces and compared with libm.

use std::f64::consts::{PI, SQRT_2};
use std::sync::Arc;

use super::*;
use crate::kernel::Quantity::{Cdf, Pdf, Sf};
use crate::runtime::pool::Workers;

const UNBOUNDED: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z / SQRT_2)
}

fn normal_pdf(z: f64) -> f64 {
    (-0.5 * z * z).exp() / (2.0 * PI).sqrt()
}

fn transformed(location: f64, scale: f64, warp: Warp, bounds: (f64, f64)) -> Arc<dyn Family> {
    Arc::new(Transformed {
        inner: Arc::new(Normal),
        location: location.into(),
        scale: scale.into(),
        warp,
        lower: bounds.0.into(),
        upper: bounds.1.into(),
    })
}

fn normal(mean: f64, deviation: f64) -> Arc<dyn Family> {
    transformed(mean, deviation, Warp::Identity, UNBOUNDED)
}

fn mixture<const N: usize>(components: [(f64, Arc<dyn Family>); N]) -> Arc<dyn Family> {
    let components = components.map(|(share, family)| (share.into(), family));
    Arc::new(Mixture { components: components.into() })
}

/// Zero with probability 0.6, and otherwise lognormal.
fn claims() -> Arc<dyn Family> {
    let zero = Arc::new(PointMass { value: 0.0.into() });
    mixture([(0.6, zero), (0.4, transformed(1.0, 0.5, Warp::Log, UNBOUNDED))])
}

fn cells(inner: Arc<dyn Family>, limits: (f64, f64)) -> Arc<dyn Family> {
    Arc::new(Cells { inner, limits })
}

fn ask<T>(family: &Arc<dyn Family>, question: impl FnOnce(&Laws) -> Result<Vec<T>>) -> T {
    let laws = Laws { family: &**family, rows: 1, workers: &Workers::unwatched(1) };
    question(&laws).unwrap().remove(0)
}

fn values(family: &Arc<dyn Family>, function: Function, arguments: &[f64]) -> Vec<f64> {
    let mut results = vec![0.0; arguments.len()];
    let arguments = Arguments { values: arguments, per_row: arguments.len() };
    ask(family, |laws| laws.evaluate(function, arguments, &mut results).map(|()| vec![results]))
}

fn value(family: &Arc<dyn Family>, function: Function, argument: f64) -> f64 {
    values(family, function, &[argument])[0]
}

#[track_caller]
fn assert_close(actual: f64, expected: f64, error: f64) {
    assert!((actual - expected).abs() <= error, "{actual} is not within {error} of {expected}");
}

#[test]
fn quantiles_invert_the_cdf_at_any_depth() {
    let law = normal(3.0, 2.0);
    let levels = [1e-200, 1e-9, 0.01, 0.3, 0.5, 0.31, 0.9];
    for (y, level) in values(&law, Function::Quantile(Cdf), &levels).into_iter().zip(levels) {
        assert_close(normal_cdf((y - 3.0) / 2.0) / level, 1.0, 1e-8);
    }
    let y = value(&law, Function::Quantile(Sf), 1e-30);
    assert_close(normal_cdf((3.0 - y) / 2.0) / 1e-30, 1.0, 1e-8);
}

#[test]
fn quantiles_cross_a_gap_between_narrow_modes() {
    let law = mixture([(0.3, normal(-1e3, 1e-3)), (0.7, normal(1e3, 1e-3))]);
    let quantiles = values(&law, Function::Quantile(Cdf), &[0.15, 0.65]);
    assert_close(quantiles[0], -1e3, 1e-9);
    assert_close(quantiles[1], 1e3, 1e-9);
}

#[test]
fn a_level_in_the_jump_of_an_atom_gives_the_atom() {
    let law = claims();
    assert_eq!(values(&law, Function::Quantile(Cdf), &[0.0, 1e-12, 0.3, 0.6]), [0.0; 4]);
    assert_close(value(&law, Function::Quantile(Cdf), 0.8), 1f64.exp(), 1e-8);
    assert_eq!(value(&law, Function::Quantile(Sf), 0.45), 0.0);
    assert_close(value(&law, Function::Value(Pdf), 0.0), 0.6, 1e-15);
    assert_eq!(values(&law, Function::Pmf, &[-1.0, 2.0]), [0.0; 2]);
}

#[test]
fn moments_are_those_of_the_lognormal_and_the_half_normal() {
    let (mean, variance) = ask(&claims(), |laws| laws.moments());
    assert_close(mean, 0.4 * 1.125f64.exp(), 1e-8);
    assert_close(variance + mean * mean, 0.4 * 2.5f64.exp(), 1e-7);

    let half = transformed(0.0, 1.0, Warp::Identity, (0.0, f64::INFINITY));
    let (mean, variance) = ask(&half, |laws| laws.moments());
    assert_close(mean, (2.0 / PI).sqrt(), 1e-9);
    assert_close(variance, 1.0 - 2.0 / PI, 1e-9);
}

#[test]
fn a_wide_law_folds_into_a_uniform_one() {
    let law = transformed(0.2, 3.0, Warp::Identity, (0.0, 1.0));
    assert_close(value(&law, Function::Value(Pdf), 0.9), 1.0, 1e-9);
    assert_close(value(&law, Function::Quantile(Cdf), 0.25), 0.25, 1e-9);
}

#[test]
fn the_crps_and_the_entropy_of_a_normal_have_closed_forms() {
    let law = normal(3.0, 2.0);
    for z in [-20.0, -0.7, 0.0, 2.5] {
        let exact = z * (2.0 * normal_cdf(z) - 1.0) + 2.0 * normal_pdf(z) - 1.0 / PI.sqrt();
        assert_close(value(&law, Function::Crps, 3.0 + 2.0 * z), 2.0 * exact, 1e-8);
    }
    assert_close(ask(&law, |laws| laws.entropies()), 0.5 * (8.0 * PI).ln() + 0.5, 1e-8);
}

#[test]
fn the_crps_of_a_coin_is_the_brier_score() {
    let coin = mixture([(0.8, normal(0.0, 0.01)), (0.2, normal(1.0, 0.01))]);
    let atom = |value: f64| Arc::new(PointMass { value: value.into() });
    for law in [cells(coin, (0.0, 1.0)), mixture([(0.8, atom(0.0)), (0.2, atom(1.0))])] {
        let scores = values(&law, Function::Crps, &[0.0, 1.0, 3.5]);
        assert_close(scores[0], 0.04, 1e-12);
        assert_close(scores[1], 0.64, 1e-12);
        assert_close(scores[2], 0.64 + 2.5, 1e-12);
    }
}

#[test]
fn a_region_splits_between_modes() {
    let law = mixture([(0.5, normal(-10.0, 1.0)), (0.5, normal(10.0, 1.0))]);
    let ends = ask(&law, |laws| laws.regions(2.0 * normal_cdf(2.0) - 1.0));
    assert_eq!(ends.len(), 4);
    for (end, exact) in ends.into_iter().zip([-12.0, -8.0, 8.0, 12.0]) {
        assert_close(end, exact, 1e-3);
    }
    let modes = ask(&law, |laws| laws.modes());
    assert_eq!(modes.len(), 2);
    assert_close(modes[1], 10.0, 1e-5);
}

#[test]
fn a_region_holds_the_atoms_first() {
    let law = claims();
    assert_eq!(ask(&law, |laws| laws.regions(0.5)), [0.0, 0.0]);
    let ends = ask(&law, |laws| laws.regions(0.8));
    let z = |y: f64| (y.ln() - 1.0) / 0.5;
    assert_eq!(ends[..2], [0.0, 0.0]);
    assert_close(normal_cdf(z(ends[3])) - normal_cdf(z(ends[2])), 0.5, 1e-8);
    assert_eq!(ask(&law, |laws| laws.highest_modes()), 0.0);
}

#[test]
fn cells_round_a_continuous_law() {
    for deviation in [0.3, 2.0, 500.0] {
        let law = cells(normal(4.2, deviation), UNBOUNDED);
        let cdf = |k: f64| normal_cdf((k + 0.5 - 4.2) / deviation);
        assert_close(value(&law, Function::Pmf, 5.0), cdf(5.0) - cdf(4.0), 1e-12);
        assert_close(value(&law, Function::LogPmf, 2.0), (cdf(2.0) - cdf(1.0)).ln(), 1e-8);
        let levels = [0.5, 1e-7, 0.05, 0.95, 0.4, 0.9999];
        for (k, level) in values(&law, Function::Quantile(Cdf), &levels).into_iter().zip(levels) {
            assert!(k.fract() == 0.0 && cdf(k - 1.0) < level && level <= cdf(k));
        }
    }
    assert_eq!(ask(&cells(normal(4.2, 2.0), UNBOUNDED), |laws| laws.regions(0.5)), [3.0, 5.0]);
}

#[test]
fn long_blocks_keep_the_moments_and_the_crps() {
    let law = cells(normal(0.0, 1e4), UNBOUNDED);
    let (mean, variance) = ask(&law, |laws| laws.moments());
    assert_close(mean, 0.0, 1.0);
    assert_close(variance.sqrt(), 1e4, 1.0);
    assert_close(value(&law, Function::Crps, 0.0), 1e4 * (SQRT_2 - 1.0) / PI.sqrt(), 1.0);
}

#[test]
fn absorbing_a_kernel_keeps_its_mean() {
    for limits in [(0.0, f64::INFINITY), (0.0, 3.0)] {
        for centre in [0.0, 1.0, 3.0] {
            for width in [0.2, 1.0, 6.0] {
                let law = cells(normal(centre, width), limits);
                assert_close(ask(&law, |laws| laws.moments()).0, centre, 1e-9);
                assert_eq!(value(&law, Function::Value(Cdf), -1.0), 0.0);
            }
        }
    }
}
