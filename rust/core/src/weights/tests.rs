use super::*;
use crate::Error;
use crate::index::Rows;
use crate::index::tests::{by_row, gaussian, uniform_rows};
use crate::runtime::pool::Workers;

const BANDWIDTHS: [f64; 2] = [0.1, 0.15];

/// Each row's share of the weight, and the weights that it came from.
fn weigh(
    rows: &Rows,
    method: Method,
    widening: Option<Widening>,
    x: &[f64],
) -> Result<(Vec<f64>, Weights)> {
    let kernel = &gaussian(&BANDWIDTHS[..x.len()]);
    let tree = Tree::build(rows, kernel, &Workers::unwatched(1))?;
    let weighting = Weighting { kernel, method, tilted: x.len(), widening };
    let mut weights = Weights::default();
    weights.compute(&tree, weighting, x, Accuracy { negligible: 1e-13, precision: 1e-11 }, &[])?;
    let shares = by_row(&weights.near, &tree).iter().map(|w| w / weights.near.total).collect();
    Ok((shares, weights))
}

fn effective_size(shares: &[f64]) -> f64 {
    shares.iter().map(|share| share * share).sum::<f64>().recip()
}

#[test]
fn tilted_and_linear_weights_are_centred_on_x() {
    // The larger sample sets its inactive rows apart.
    for rows in [uniform_rows(300, 2), uniform_rows(5000, 2)] {
        for method in [Method::Reweighted, Method::Unguarded, Method::LocalLinear] {
            let x = [0.2, 0.6];
            let (shares, weights) = weigh(&rows, method, None, &x).unwrap();
            assert!(!weights.is_guarded());
            assert!((shares.iter().sum::<f64>() - 1.0).abs() < 1e-10);
            for (column, x) in rows.columns.iter().zip(x) {
                let mean: f64 = column.iter().zip(&shares).map(|(value, w)| value * w).sum();
                assert!((mean - x).abs() < 1e-10, "{method:?}");
            }
        }
    }
}

#[test]
fn two_rows_have_the_tilt_that_algebra_gives() {
    let rows = Rows { columns: vec![vec![-0.1, 0.15]], sample_weights: None };
    let (shares, weights) = weigh(&rows, Method::Unguarded, None, &[0.0]).unwrap();
    let [a, b] = [-1.0f64, 1.5].map(|z| z * (-0.5 * z * z).exp());
    assert!((weights.tilt(0) + (a + b) / (2.0 * a * b)).abs() < 1e-10);
    assert!((shares[0] - 0.6).abs() < 1e-10);
}

#[test]
fn the_guard_holds_at_an_edge_and_outside() {
    let rows = uniform_rows(2000, 2);
    for x in [[0.002, 0.5], [-0.05, 0.5], [1.0, 1.0]] {
        let (plain, _) = weigh(&rows, Method::NadarayaWatson, None, &x).unwrap();
        let (shares, weights) = weigh(&rows, Method::Reweighted, None, &x).unwrap();
        assert!(weights.is_guarded() && weights.has_converged());
        assert!(weights.tilt(0).hypot(weights.tilt(1)) <= MAX_TILT + 1e-6);
        assert!(shares.iter().all(|&share| share >= 0.0));
        assert!(effective_size(&shares) >= 0.499_999 * effective_size(&plain));
    }
    assert_eq!(
        weigh(&rows, Method::Unguarded, None, &[-0.05, 0.5]).err(),
        Some(Error::OutsideHull)
    );
}

#[test]
fn a_missing_column_has_no_part() {
    let rows = uniform_rows(500, 2);
    for method in [Method::Reweighted, Method::Unguarded, Method::LocalLinear] {
        let (got, _) = weigh(&rows, method, None, &[0.1, f64::NAN]).unwrap();
        let (expected, _) = weigh(&rows, method, None, &[0.1]).unwrap();
        assert!(got.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-11), "{method:?}");
    }
}

#[test]
fn widening_puts_the_last_neighbour_at_the_exponent() {
    let rows = Rows { columns: vec![(0..50).map(f64::from).collect()], sample_weights: None };
    let widening = Widening { neighbours: 4.0, exponent: 2.0 };
    let (_, weights) = weigh(&rows, Method::NadarayaWatson, Some(widening), &[-3.0]).unwrap();
    // The fourth row is 6 away, and that must be two bandwidths.
    assert!((weights.kernel().inverse_bandwidths[0] - 1.0 / 3.0).abs() < 1e-12);
}
