use super::*;
use crate::error_budget::{negligible_for_values, tilt_precision};
use crate::index::tests::{by_row, gaussian, uniform_rows};
use crate::index::{Rows, Tree};
use crate::kernel::product::{LocalKernel, ProductKernel};
use crate::numeric::simd::*;
use crate::response::YBins;
use crate::runtime::pool::Workers;
use crate::weights::{Accuracy, Method, Weighting, Weights};

const TOLERANCE: f64 = 1e-4;

fn resolution(kernel: &ProductKernel, method: Method) -> Resolution<'_> {
    let weighting = Weighting { kernel, method, tilted: kernel.continuous(), widening: None };
    Resolution { weighting, tolerance: TOLERANCE }
}

/// Four bins of y, which cover [0, 1].
fn y_bins() -> YBins {
    YBins::new(0.125, 0.25, vec![0, 1, 2, 3], 1)
}

fn layout(rows: &Rows, resolution: Resolution) -> Layout {
    let limits = Limits { rows_per_block: 1.0, max_blocks: 1 << 16, can_open: false };
    Layout::new(Plan::new(&rows.thinned(3), 3.0, resolution, &y_bins(), limits).bins())
}

fn accuracy(tolerance: f64) -> Accuracy {
    Accuracy { negligible: negligible_for_values(tolerance), precision: tilt_precision(tolerance) }
}

/// Compares the weight in each bin of y with the exact one.
fn assert_close_to_the_rows(
    point: Point,
    expansion: &Expansion,
    weights: &mut Weights,
    rows: &Rows,
) {
    let LocalKernel { kernel, x } = point.local;
    let mut moments = [Lanes::ZERO; 4];
    expansion.terms.add_moments(point.sample, 0..4, &mut moments);
    let mut gaps = moments.map(|moments| moments.0[0] / weights.near.total);
    let sources = expansion.sources(point.sample);
    for (y, own) in weights.near.rows_from(sources.tree(), sources.first_row(), x.len()) {
        for (y, weight) in y.0.into_iter().zip(own.0) {
            gaps[(4.0 * y) as usize] += weight / weights.near.total;
        }
    }
    let tree = Tree::build(rows, kernel, &Workers::unwatched(1)).unwrap();
    weights.compute(&tree, point.resolution.weighting, x, accuracy(0.0), &[]).unwrap();
    for (y, weight) in rows.last_column().iter().zip(by_row(&weights.near, &tree)) {
        gaps[(4.0 * y) as usize] -= weight / weights.near.total;
    }
    assert!(gaps.iter().all(|gap| gap.abs() < 0.3 * TOLERANCE), "{x:?}: {gaps:?}");
}

#[test]
fn moments_hold_every_row_and_add_up_over_partitions() {
    let workers = &Workers::unwatched(2);
    for bandwidths in [&[][..], &[0.1], &[0.3, 0.4], &[1e4, 0.1]] {
        let (rows, kernel) = (uniform_rows(16_000, bandwidths.len() + 1), gaussian(bandwidths));
        let layout = layout(&rows, resolution(&kernel, Method::NadarayaWatson));
        let [whole, first, second] = [0..16_000, 0..1001, 1001..16_000].map(|part| {
            reduce(&rows.select(&part.collect::<Vec<_>>()), &layout, &y_bins(), workers).unwrap()
        });
        assert!(whole.unbinned.count() < 8000, "{bandwidths:?}");
        assert_eq!(whole.unbinned.count(), first.unbinned.count() + second.unbinned.count());
        let surrogates = surrogate_rows(&layout, &y_bins(), &whole);
        assert!((surrogates.sample_weights.unwrap().iter().sum::<f64>() - 16_000.0).abs() < 1e-7);
        let [whole, first, second] = [&whole, &first, &second]
            .map(|reduced| reduced.blocks.as_flattened().iter().flat_map(|lanes| lanes.0));
        assert!(whole.zip(first.zip(second)).all(|(sum, (a, b))| (sum - a - b).abs() < 1e-8));

        let members = Members::find(&rows, &layout, &y_bins(), workers).unwrap();
        let mut order = members.tree_order(&rows, &kernel, workers).unwrap();
        order.sort_unstable();
        assert!(order.into_iter().eq(0..16_000));
    }
}

#[test]
fn bins_give_each_bin_of_y_the_weight_that_its_rows_have() {
    let workers = &Workers::unwatched(1);
    let cases = [&[0.1][..], &[0.2, 0.3], &[1e4, 0.1]];
    for (bandwidths, method) in
        cases.into_iter().flat_map(|h| [(h, Method::NadarayaWatson), (h, Method::Reweighted)])
    {
        let (d, kernel) = (bandwidths.len(), gaussian(bandwidths));
        let mut rows = uniform_rows(30_000, d + 1);
        rows.columns[d] =
            rows.columns[d].iter().zip(&rows.columns[d - 1]).map(|(y, x)| y * x).collect();
        let resolution = resolution(&kernel, method);
        let layout = layout(&rows, resolution);
        let reduced = reduce(&rows, &layout, &y_bins(), workers).unwrap();
        let sample = BinnedSample::new(layout, reduced, resolution, workers).unwrap();
        let (mut weights, mut expansion) = (Weights::default(), Expansion::default());
        for place in [0.35, 0.5, 0.62] {
            let local = &LocalKernel { kernel: kernel.clone(), x: vec![place; d] };
            let point = Point {
                sample: &sample,
                resolution,
                local,
                accuracy: accuracy(TOLERANCE),
                margin: 1.0,
            };
            assert!(expansion.compute(point, &mut weights).unwrap() <= 1.0, "{bandwidths:?}");
            assert_close_to_the_rows(point, &expansion, &mut weights, &rows);
        }
    }
}

#[test]
fn opening_mends_the_bins_that_fail_and_leaves_the_others() {
    let (rows, kernel, workers) =
        (uniform_rows(4003, 2), gaussian(&[0.05]), &Workers::unwatched(1));
    let bin = |(low, high)| Bin {
        intervals: vec![Interval { low, high, nodes: LANES }],
        levels: Vec::new(),
        y_bins: 0..3,
    };
    let layout = Layout::new([(0.0, 0.5), (0.5, 0.52), (0.52, 0.55)].map(bin).into());
    let members = Members::find(&rows, &layout, &y_bins(), workers).unwrap();
    let resolution = resolution(&kernel, Method::Reweighted);
    let reduced = reduce(&rows, &layout, &y_bins(), workers).unwrap();
    let sample = BinnedSample::new(layout, reduced, resolution, workers).unwrap();
    let local = &LocalKernel { kernel: kernel.clone(), x: vec![0.48] };
    let point =
        Point { sample: &sample, resolution, local, accuracy: accuracy(TOLERANCE), margin: 1.0 };
    let (mut weights, mut expansion) = (Weights::default(), Expansion::default());
    assert!(expansion.compute(point, &mut weights).unwrap() > 1.0);
    assert!(expansion.open_failing_bins(point, &mut weights, &rows, &members).unwrap());
    assert_eq!(expansion.sources(&sample).first_row(), 2);
    assert_close_to_the_rows(point, &expansion, &mut weights, &rows);
}

#[test]
fn a_bin_that_is_too_wide_is_found_out() {
    let (rows, kernel, workers) = (uniform_rows(500, 2), gaussian(&[0.05]), &Workers::unwatched(1));
    let intervals = vec![Interval { low: 0.0, high: 1.0, nodes: LANES }];
    let layout = Layout::new(vec![Bin { intervals, levels: Vec::new(), y_bins: 0..4 }]);
    let resolution = resolution(&kernel, Method::NadarayaWatson);
    let reduced = reduce(&rows, &layout, &y_bins(), workers).unwrap();
    let sample = BinnedSample::new(layout, reduced, resolution, workers).unwrap();
    assert_eq!(failing_bins(&sample, resolution, &[Vec::new()], 1.0, workers), Ok(vec![true]));
}
