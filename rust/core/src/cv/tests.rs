//! The driver and its statistics, against sums over all pairs of rows.

use super::*;
use crate::index::Rows;
use crate::kernel::product::{Discrete, ProductKernel};
use crate::kernel::{Kernel, NORMAL_PEAK};
use crate::response::kernel::{
    Cdf, Gaussian, ProductCdf, ProductDensity, ResponseKernel, TableKernel,
};
use crate::runtime::pool::Workers;
use crate::weights::Method;

const ROWS: usize = 61;
const UNBOUNDED: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);
/// The log bandwidth, the penalty and the decay of the predictors, and a statistic's log size.
const PARAMETERS: [f64; 4] = [-1.2, 0.7, 0.3, -0.9];
/// A gap of 2 in time, whole groups, and ties.
const HIDDEN: [(usize, f64); 3] = [(0, 2.0), (1, 0.0), (2, 1e-9)];

/// A continuous and a discrete predictor, and a response of 0 to 4.
struct Design {
    rows: Rows,
    keys: [Vec<f64>; 3],
}

impl Design {
    fn new() -> Self {
        let column = |value: &dyn Fn(f64) -> f64| -> Vec<f64> {
            (0..ROWS).map(|row| value(row as f64)).collect()
        };
        let x = column(&|row| (row * 1.7).sin());
        let y = column(&|row| (2.0 + (row * 1.7).sin() + (row * 4.3).cos()).round());
        let keys = [column(&|row| row), column(&|row| row % 11.0), y.clone()];
        let sample_weights = Some(column(&|row| 1.0 + row % 4.0));
        Self { rows: Rows { columns: vec![x, column(&|row| row % 3.0), y], sample_weights }, keys }
    }

    fn evaluate(
        &self,
        statistic: &impl Statistic,
        parameters: [f64; 4],
        hidden: &[(usize, f64)],
        points: Option<Points>,
    ) -> Estimates {
        let [log_bandwidth, penalty, decay, _] = parameters;
        let discrete = vec![Discrete { penalty, decay }];
        let kernel = &ProductKernel::new(Kernel::Gaussian, &[log_bandwidth.exp()], discrete);
        let options = Options {
            kernel,
            method: Method::NadarayaWatson,
            widening: None,
            negligible: 1e-14,
            hidden,
            wanted: if hidden.is_empty() { Wanted::Values } else { Wanted::Gradients },
        };
        let (keys, workers) = (self.keys.each_ref().map(Vec::as_slice), Workers::unwatched(2));
        let rows = LeaveOut::new(&self.rows, &keys, kernel, &workers).unwrap();
        rows.evaluate(statistic, points, options, &workers).unwrap()
    }

    /// Σ wⱼ g(j) over the rows j that `row` can see.
    fn sum(&self, row: usize, hidden: &[(usize, f64)], g: impl Fn(usize) -> f64) -> f64 {
        let [log_bandwidth, penalty, decay, _] = PARAMETERS;
        let distance = |values: &[f64], other: usize| (values[row] - values[other]).abs();
        let term = |other: usize| {
            let z = distance(&self.rows.columns[0], other) / log_bandwidth.exp();
            let steps = distance(&self.rows.columns[1], other);
            let differing = if steps > 0.0 { penalty + decay * steps } else { 0.0 };
            self.rows.sample_weight(other) * (-0.5 * z * z - differing).exp() * g(other)
        };
        let visible = |&other: &usize| {
            hidden.iter().all(|&(key, radius)| distance(&self.keys[key], other) > radius)
        };
        (0..ROWS).filter(visible).map(term).sum()
    }

    fn mean(&self, row: usize, hidden: &[(usize, f64)], g: impl Fn(usize) -> f64) -> f64 {
        self.sum(row, hidden, g) / self.sum(row, hidden, |_| 1.0)
    }

    fn y(&self, row: usize) -> f64 {
        self.rows.columns[2][row]
    }
}

fn normal(distance: f64, deviation: f64) -> f64 {
    NORMAL_PEAK / deviation * (-0.5 * (distance / deviation).powi(2)).exp()
}

#[track_caller]
fn assert_rows(got: impl IntoIterator<Item = f64>, expected: impl Fn(usize) -> f64, error: f64) {
    let got: Vec<f64> = got.into_iter().collect();
    assert_eq!(got.len(), ROWS);
    for (row, got) in got.into_iter().enumerate() {
        assert!((got - expected(row)).abs() < error, "row {row}: {got} for {}", expected(row));
    }
}

fn log_density(kernel: &dyn ResponseKernel) -> LogDensity<'_> {
    LogDensity { kernel, floors: None, precision: Some(1e-12) }
}

fn product(bandwidth: f64) -> ProductDensity {
    let kernel = ProductKernel::new(Kernel::Gaussian, &[bandwidth], Vec::new());
    ProductDensity { kernel, log_peak: (NORMAL_PEAK / bandwidth).ln() }
}

/// Its parameter is the log bandwidth.
fn table(bandwidth: f64) -> TableKernel {
    let distances = || (0..25).map(|entry| f64::from(entry / 5 - entry % 5));
    let slope =
        |distance: f64| normal(distance, bandwidth) * ((distance / bandwidth).powi(2) - 1.0);
    let pmf = distances().map(|distance| normal(distance, bandwidth)).collect();
    TableKernel { levels: 5, pmf, slope: distances().map(slope).collect() }
}

#[test]
fn each_key_hides_its_rows_from_every_kernel_on_y() {
    let design = Design::new();
    let kernels: [&dyn ResponseKernel; 3] =
        [&Gaussian::new(0.6, UNBOUNDED), &product(0.6), &table(0.6)];
    for kernel in kernels {
        for hidden in [&HIDDEN[..0], &HIDDEN[..1], &HIDDEN[1..2], &HIDDEN[2..], &HIDDEN] {
            let got = design.evaluate(&log_density(kernel), PARAMETERS, hidden, None).values;
            let density = |row| {
                design.mean(row, hidden, |other| normal(design.y(row) - design.y(other), 0.6))
            };
            assert_rows(got, |row| density(row).ln(), 1e-10);
        }
    }
}

#[test]
fn other_points_get_the_values_of_equal_rows() {
    let design = Design::new();
    let columns = &design.rows.columns;
    let values: Vec<f64> = (0..3 * ROWS).map(|entry| columns[entry % 3][entry / 3]).collect();
    let keys = design.keys.each_ref().map(Vec::as_slice);
    let points = Some(Points { count: ROWS, values: &values, keys: &keys });
    let kernel = product(0.6);
    // With nothing hidden, the points take the route in one pass.
    for hidden in [&HIDDEN[..0], &HIDDEN] {
        let own = design.evaluate(&log_density(&kernel), PARAMETERS, hidden, None);
        let other = design.evaluate(&log_density(&kernel), PARAMETERS, hidden, points);
        assert_rows(other.values, |row| own.values[row], 1e-11);
        let totals = design.evaluate(&LogTotal { log_scale: 1.0 }, PARAMETERS, hidden, points);
        assert_rows(totals.values, |row| 1.0 + design.sum(row, hidden, |_| 1.0).ln(), 1e-11);
    }
}

#[test]
fn a_point_that_sees_no_row_gets_its_floor() {
    let (kernel, floors) = (Gaussian::new(0.6, UNBOUNDED), [0.25; ROWS]);
    let statistic = LogDensity { kernel: &kernel, floors: Some(&floors), precision: None };
    let estimates = Design::new().evaluate(&statistic, PARAMETERS, &[(0, 1e3)], None);
    assert_rows(estimates.values, |_| 0.25f64.ln(), 1e-15);
    assert!(estimates.gradients.iter().all(|&slope| slope == 0.0));
}

#[test]
fn a_cdf_is_the_mean_of_the_kernels_cdfs() {
    let design = Design::new();
    let kernel = ProductCdf(vec![Cdf::Normal { bandwidth: 0.5 }]);
    let got = design.evaluate(&log_density(&kernel), PARAMETERS, &HIDDEN, None).values;
    let cdf = |row, other| 0.5 * libm::erfc((design.y(other) - design.y(row)) * 2f64.sqrt());
    assert_rows(got, |row| design.mean(row, &HIDDEN, |other| cdf(row, other)).ln(), 1e-10);
}

#[test]
fn the_lattice_gives_the_closed_form_of_the_squared_error() {
    let design = Design::new();
    let kernel = ProductKernel::new(Kernel::Gaussian, &[PARAMETERS[0].exp()], vec![]);
    let discrete = vec![Discrete { penalty: PARAMETERS[1], decay: PARAMETERS[2] }];
    let kernel = ProductKernel { discrete, ..kernel };
    let rows = LeaveOut::new(&design.rows, &[], &kernel, &Workers::unwatched(1)).unwrap();
    let statistic = SquaredError::precise(&rows.tree, Gaussian::new(0.6, UNBOUNDED));
    let got = design.evaluate(&statistic, PARAMETERS, &HIDDEN, None).values;
    let smooth = |row, y: f64, width| design.mean(row, &HIDDEN, |j| normal(y - design.y(j), width));
    let square = |row| design.mean(row, &HIDDEN, |i| smooth(row, design.y(i), 0.6 * 2f64.sqrt()));
    assert_rows(got, |row| square(row) - 2.0 * smooth(row, design.y(row), 0.6), 1e-10);
}

#[test]
fn regressions_match_their_formulas() {
    let design = Design::new();
    let got = design.evaluate(&Mean { prior: 0.5 }, PARAMETERS, &HIDDEN, None).values;
    let total = |row| design.sum(row, &HIDDEN, |_| 1.0) + 0.5;
    assert_rows(got, |row| design.sum(row, &HIDDEN, |j| design.y(j)) / total(row), 1e-11);

    let x = &design.rows.columns[0];
    let line = |row: usize| {
        let sum = |g: &dyn Fn(usize) -> f64, power| {
            design.sum(row, &HIDDEN, |j| g(j) * (x[j] - x[row]).powi(power))
        };
        let [s0, s1, s2] = [0, 1, 2].map(|power| sum(&|_| 1.0, power));
        let [t0, t1] = [0, 1].map(|power| sum(&|j| design.y(j), power));
        let determinant = s0 * (s2 + 0.1) - s1 * s1;
        [((s2 + 0.1) * t0 - s1 * t1) / determinant, (s0 * t1 - s1 * t0) / determinant]
    };
    let statistic = LocalLinear { regressors: 1, ridge: 0.1 };
    let got = design.evaluate(&statistic, PARAMETERS, &HIDDEN, None).values;
    for result in 0..2 {
        assert_rows(got.chunks(2).map(|values| values[result]), |row| line(row)[result], 1e-10);
    }
}

#[test]
fn gradients_match_differences() {
    let design = Design::new();
    let floors = [0.01; ROWS];
    let density = |kernel: &dyn ResponseKernel, at| {
        let statistic = LogDensity { kernel, floors: Some(&floors), precision: None };
        design.evaluate(&statistic, at, &HIDDEN, None)
    };
    let plane = |ridge| LocalLinear { regressors: 2, ridge };
    let statistics: [&dyn Fn([f64; 4]) -> Estimates; 3] = [
        &|at| density(&Gaussian { shrinkage: 0.1, ..Gaussian::new(at[3].exp(), (0.0, 4.5)) }, at),
        &|at| density(&table(at[3].exp()), at),
        &|at| design.evaluate(&plane(at[3].exp()), at, &HIDDEN, None),
    ];
    for evaluate in statistics {
        let Estimates { values, gradients, .. } = evaluate(PARAMETERS);
        // The widening's exponent lies between the kernel's parameters and the statistic's.
        for (parameter, position) in [0, 1, 2, 4].into_iter().enumerate() {
            let [above, below] = [1e-6, -1e-6].map(|step| {
                let mut moved = PARAMETERS;
                moved[parameter] += step;
                evaluate(moved).values
            });
            let stride = values.len() / ROWS;
            let difference = |row| (above[row * stride] - below[row * stride]) / 2e-6;
            let slopes =
                gradients.chunks(gradients.len() / ROWS).map(|gradient| gradient[position]);
            assert_rows(slopes, difference, 1e-6);
        }
    }
}
