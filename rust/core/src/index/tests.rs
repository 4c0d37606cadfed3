use super::*;
use crate::kernel::Kernel;
use crate::kernel::product::{Discrete, ProductKernel};
use crate::numeric::simd::*;
use crate::runtime::pool::Workers;

/// Columns that are uniform on [0, 1], from Knuth's linear congruential generator.
pub fn uniform_rows(count: usize, columns: usize) -> Rows {
    let mut state = 1u64;
    let mut draw = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 11) as f64 / (1u64 << 53) as f64
    };
    let columns = (0..columns).map(|_| (0..count).map(|_| draw()).collect()).collect();
    Rows { columns, sample_weights: None }
}

pub fn gaussian(bandwidths: &[f64]) -> ProductKernel {
    ProductKernel::new(Kernel::Gaussian, bandwidths, Vec::new())
}

/// Each row's weight, by its number in the input.
pub fn by_row(near: &Neighbourhood, tree: &Tree) -> Vec<f64> {
    let mut weights = vec![0.0; tree.order.len()];
    for (&vector, lanes) in near.vectors.iter().zip(&near.weights) {
        for (&row, weight) in tree.order[vector as usize * LANES..].iter().zip(lanes.0) {
            weights[row as usize] = weight;
        }
    }
    weights
}

#[test]
fn the_order_holds_each_row_once_whatever_the_threads() {
    let (rows, kernel) = (uniform_rows(70_001, 2), gaussian(&[0.1, 0.3]));
    let mut order = kd_order(&rows, &kernel, &Workers::unwatched(3)).unwrap();
    assert_eq!(order, kd_order(&rows, &kernel, &Workers::unwatched(1)).unwrap());
    order.sort_unstable();
    assert!(order.into_iter().eq(0..70_001));
}

#[test]
fn a_neighbourhood_drops_no_more_than_it_says_in_any_order() {
    let mut rows = uniform_rows(1003, 3);
    rows.columns[2].iter_mut().for_each(|level| *level = (3.0 * *level).floor());
    let discrete = vec![Discrete { penalty: 1.0, decay: 2.0 }];
    let kernel = ProductKernel::new(Kernel::Gaussian, &[0.05, 0.1], discrete);
    let sorted = Tree::build(&rows, &kernel, &Workers::unwatched(1)).unwrap();
    for tree in [sorted, Tree::in_order(&rows, (0..1003).collect())] {
        for x in [[0.5, 0.5, 1.0], [0.0, 1.2, 0.0], [-1.0, 0.3, 7.0]] {
            let mut near = Neighbourhood::default();
            near.gather(&tree, &kernel, &x, 1e-6, &[]);
            let mut dropped = 0.0;
            for (row, weight) in by_row(&near, &tree).into_iter().enumerate() {
                let [a, b, c] = [0, 1, 2].map(|j| (rows.columns[j][row] - x[j]).abs());
                let exponent = 200.0 * a * a + 50.0 * b * b + f64::from(c > 0.0) + 2.0 * c;
                let expected = (-exponent - near.log_peak).exp();
                if weight == 0.0 {
                    dropped += expected;
                } else {
                    assert!((weight / expected - 1.0).abs() < 1e-10);
                }
            }
            assert!(dropped > 0.0 && dropped <= near.dropped * near.total && dropped <= 1e-6);
        }
    }
}

#[test]
fn rows_that_are_left_out_have_no_weight() {
    let (rows, kernel) = (uniform_rows(100, 1), gaussian(&[1.0]));
    let tree = Tree::build(&rows, &kernel, &Workers::unwatched(1)).unwrap();
    let times = tree.arranged(&(0..100).map(f64::from).collect::<Vec<_>>());
    let groups = tree.arranged(&(0..100).map(|row| f64::from(row % 10)).collect::<Vec<_>>());
    let left_out = [
        Exclusion { keys: &times, centre: 43.0, radius: 2.0 },
        Exclusion { keys: &groups, centre: 3.0, radius: 0.0 },
    ];
    let mut near = Neighbourhood::default();
    near.gather(&tree, &kernel, &[0.5], 1e-6, &left_out);
    for (row, weight) in by_row(&near, &tree).into_iter().enumerate() {
        assert_eq!(weight == 0.0, (41..=45).contains(&row) || row % 10 == 3, "row {row}");
    }
}
