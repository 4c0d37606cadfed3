//! How the tolerance is shared out among the shortcuts.
//!
//! The promise is that a density is within `tol` times its peak of the exact sum, and a cdf within
//! `tol`. Each shortcut has a share of `tol`, and the shares that one query can spend add up to 1:
//!
//! | shortcut                    | on rows                  | on bins             |
//! |-----------------------------|--------------------------|---------------------|
//! | dropping rows far from x    | [`FAR_ROWS`]             | [`FAR_BINS`]        |
//! | their effect on the tilt    | [`FAR_ROWS_IN_TILT`]     |                     |
//! | interpolating in x          |                          | [`X_INTERPOLATION`] |
//! | skipping small terms        |                          | [`SMALL_TERMS`]     |
//! | stopping Newton's method    | [`TILT`]                 | [`TILT`]            |
//! | interpolating in y          | [`Y_INTERPOLATION`]      | [`Y_INTERPOLATION`] |
//! | cutting off the kernel on y | [`Y_TRUNCATION`]         | [`Y_TRUNCATION`]    |
//!
//! A number marked *derived* follows from the bound beside it. One marked *tuned* rests on an
//! estimate, and `python -m benches.robustness.scale promise` is the check on any change to it.

/// Derived. Dropped rows of total weight δ change a density by at most δ kernel peaks, and the
/// density's own peak is at least the heaviest row's weight in kernel peaks.
pub const FAR_ROWS: f64 = 0.5;
/// Tuned. Dropped rows also pull on the tilt. No formula reads this share: it is set aside, and
/// `Weights::compute` keeps far more rows wherever the near ones barely differ in a column.
pub const FAR_ROWS_IN_TILT: f64 = 0.25;

/// Derived, as [`FAR_ROWS`] is. The density's peak is at least what one near bin gives it.
pub const FAR_BINS: f64 = 0.15;
/// Tuned. The estimated error of interpolating the weights within bins, over the total weight.
pub const X_INTERPOLATION: f64 = 0.5;
/// Tuned. The true error can be nearly twice that estimate, which therefore counts this many times.
pub const INTERPOLATION_MARGIN: f64 = 2.0;
/// Tuned. The estimated sum of the bins' terms that are skipped, over the total weight.
pub const SMALL_TERMS: f64 = 0.1;

/// Derived. Newton's method stops once each row's factor has this relative error, which is then
/// the most that a density can have.
pub const TILT: f64 = 0.2;
/// Derived: see [`y_bin_width`].
pub const Y_INTERPOLATION: f64 = 0.04;
/// Derived: see [`y_cutoff`].
pub const Y_TRUNCATION: f64 = 0.01;

/// At `tol = 0`, answers are exact to about this.
pub const ROUNDING: f64 = 1e-10;
/// Eight nodes cannot keep a smaller tolerance in bins that are wide enough to save time.
pub const MIN_BINNED_TOLERANCE: f64 = 1e-8;

/// The weight that may be dropped for a density or a cdf, as a share of the heaviest row's.
pub fn negligible_for_values(tolerance: f64) -> f64 {
    (FAR_ROWS * tolerance).max(0.3 * ROUNDING)
}

/// The same for a logarithm. Tuned for speed alone: a value that is in doubt is computed again
/// over all rows, and dropping less at first makes that rare.
pub fn negligible_for_logs(tolerance: f64) -> f64 {
    (0.1 * FAR_ROWS * tolerance).max(1e-4 * ROUNDING)
}

/// Derived. Dropped weight δ at a distance R in y changes the variance, which is at least h², by
/// δR². The promise for the standard deviation is 10 `tol`, which allows δ = 20 `tol` (h/R)². With
/// this factor on [`FAR_ROWS`], 8 of those 20 are spent.
pub const MOMENT_ALLOWANCE: f64 = 16.0;

/// Tuned. Local-linear weights grow with the distance and cancel, so this much less is dropped.
pub const LOCAL_LINEAR_CAUTION: f64 = 1e-6;

/// The relative error that a row's tilt may have.
pub fn tilt_precision(tolerance: f64) -> f64 {
    (TILT * tolerance).max(0.5 * ROUNDING)
}

/// The relative error that may be left in a value whose logarithm is wanted. Derived: the promise
/// for a logarithm is 100 `tol`, and this leaves two thirds of that to the other shortcuts.
pub fn log_precision(tolerance: f64) -> f64 {
    (30.0 * tolerance).max(ROUNDING)
}

/// Tuned. The bins' error lies mostly where their rows do, so a tail is taken to have this share.
pub const TAIL_SHARE_OF_INTERPOLATION: f64 = 0.1;

/// The width in bandwidths of a bin of y that has eight nodes.
///
/// Interpolating at Chebyshev's extreme points over a width w errs by (w/2)⁸ |φ⁽⁸⁾|/(64·8!) at most.
/// Over all rows that comes to the density's peak times ∫|φ⁽⁸⁾|, which is about 120. So
/// w = 4 tol^(1/8) errs by 0.012 `tol`. Tuned: wider than 1.25, far tails lose their digits.
pub fn y_bin_width(tolerance: f64) -> f64 {
    (4.0 * tolerance.powf(0.125)).min(1.25)
}

/// The width in bandwidths of a bin of y that has 16 nodes. Derived: that bound is near 1e-13.
pub const FINE_Y_BIN_WIDTH: f64 = 1.5;

/// The share of its peak under which a kernel on y counts as zero.
///
/// Rows beyond that point have a density of at most the peak, and a Gaussian's two tails there hold
/// less than this share of its mass. The further tenth allows for the nodes' signed weights.
pub fn y_cutoff(tolerance: f64) -> f64 {
    (0.1 * Y_TRUNCATION * tolerance).max(1e-4 * ROUNDING)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_route_spends_the_whole_tolerance_and_no_more() {
        let shared = TILT + Y_INTERPOLATION + Y_TRUNCATION;
        let on_rows = FAR_ROWS + FAR_ROWS_IN_TILT + shared;
        let on_bins = FAR_BINS + X_INTERPOLATION + SMALL_TERMS + shared;
        assert!((on_rows - 1.0).abs() < 1e-12);
        assert!((on_bins - 1.0).abs() < 1e-12);
    }

    #[test]
    fn bins_of_y_keep_their_share() {
        // ∫|φ⁽⁸⁾|, from Hermite's polynomial, bounds the sum over any density whose peak is 1.
        let hermite = |s: f64| (((s - 28.0) * s + 210.0) * s - 420.0) * s + 105.0;
        let derivative = |u: f64| hermite(u * u) * (-0.5 * u * u).exp() * 0.39894;
        let integral: f64 = (-900..900).map(|k| 0.01 * derivative(0.01 * f64::from(k)).abs()).sum();
        for tolerance in [1e-8, 1e-6, 1e-4, 1e-2] {
            let error = (0.5 * y_bin_width(tolerance)).powi(8) * integral / (64.0 * 40320.0);
            assert!(error <= Y_INTERPOLATION * tolerance, "{error} at {tolerance}");
        }
    }
}
