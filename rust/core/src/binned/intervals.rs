//! Cuts one column into intervals over which the weight function is close to a polynomial.
//!
//! No interval extends past the data, and they shrink towards an edge of it, where the tilt has a
//! pole and a distant point's kernel is steep. Every number here is tuned for speed alone: the
//! error is estimated again at each point.

use super::layout::Interval;
use crate::numeric::simd::LANES;
use crate::weights::{MAX_TILT, Method, Weighting};

/// An interval needs more than this many of the pilot's rows.
const MIN_ROWS: usize = 4;
/// A *heap* is a run of equal values. Up to this many get an interval each, which is exact.
const MAX_HEAPS: usize = 4;
/// The balance of the rows is taken over this many bandwidths on each side.
const BALANCE_WINDOW: f64 = 2.0;
/// Intervals narrow where one heap has more than this share of the weight in that window.
const MAX_SMOOTH_HEAP: f64 = 0.01;
/// A column that needs more nodes than this is treated like any other.
const MAX_FLAT_NODES: usize = 5;
/// A local-linear fit sums the kernel times a quadratic, which takes this many more nodes.
const PLANE_NODES: usize = 2;
/// Kernels are taken to matter up to this many bandwidths from the point.
pub const KERNEL_RADIUS: f64 = 4.0;

/// An interval is at most `widest` bandwidths wide, and at most `at_edge`/(r - `leeway`), where the
/// rows on one side outweigh those on the other by the ratio r.
#[derive(Clone, Copy)]
struct Grading {
    widest: f64,
    at_edge: f64,
    leeway: f64,
}

/// What the bins must resolve, and how well.
#[derive(Clone, Copy)]
pub struct Resolution<'a> {
    pub weighting: Weighting<'a>,
    pub tolerance: f64,
}

impl Resolution<'_> {
    pub fn is_tilted(self) -> bool {
        self.weighting.method != Method::NadarayaWatson && self.weighting.tilted > 0
    }

    /// About the most that the log weight changes across half of an interval of this `width`.
    pub fn variation(self, column: usize, width: f64) -> f64 {
        let slope = if self.is_tilted() { MAX_TILT } else { KERNEL_RADIUS };
        0.5 * slope * width * self.weighting.kernel.inverse_bandwidths[column]
    }

    /// The few nodes that serve a column whose bandwidth dwarfs its `range`, if it does.
    pub fn nodes_if_flat(self, column: usize, range: f64) -> Option<usize> {
        let variation = self.variation(column, range);
        // A plane's slope does not fade as the bandwidth grows, so it needs more nodes than a kernel.
        let has_slope = self.weighting.method == Method::LocalLinear && range > 0.0;
        let for_plane = if has_slope { PLANE_NODES } else { 0 };
        (1 + for_plane..=MAX_FLAT_NODES)
            .find(|&nodes| variation.powi((nodes - for_plane) as i32) <= 0.05 * self.tolerance)
    }

    /// Whether doubles are dense enough in `interval` for its nodes to lie where they should.
    fn can_place_nodes(self, column: usize, Interval { low, high, .. }: Interval) -> bool {
        let spacing = f64::EPSILON * low.abs().max(high.abs());
        low == high || self.variation(column, spacing) <= self.tolerance
    }

    /// The widths, where this many columns are not flat.
    fn grading(self, columns: usize, can_open: bool) -> Grading {
        // Bins that cannot be opened must be narrow enough never to fail.
        let Grading { widest, at_edge, leeway } = match (columns, self.is_tilted(), can_open) {
            (..=1, _, false) => Grading { widest: 0.56, at_edge: 1.75, leeway: 0.0 },
            (..=1, _, true) => Grading { widest: 1.1, at_edge: 1.75, leeway: 0.0 },
            (_, true, false) => Grading { widest: 1.6, at_edge: 1.75, leeway: 0.0 },
            (_, true, true) => Grading { widest: 2.1, at_edge: 2.2, leeway: 0.0 },
            (_, false, false) => Grading { widest: 2.8, at_edge: 2.5, leeway: 1.0 },
            (_, false, true) => Grading { widest: 2.8, at_edge: 3.5, leeway: 1.0 },
        };
        // Those are for a tolerance of 1e-4, and the error goes about as the seventh power of a width.
        let factor = (self.tolerance.min(3e-4) / 1e-4).powf(1.0 / 7.0);
        Grading { widest: factor * widest, at_edge: factor * at_edge, leeway }
    }

    /// The intervals in each column, given the pilot's values and weights in each, ascending.
    pub fn intervals(self, columns: &[Vec<(f64, f64)>], can_open: bool) -> Vec<Vec<Interval>> {
        let whole = |column: usize| {
            let values = &columns[column];
            let (low, high) = (values[0].0, values[values.len() - 1].0);
            self.nodes_if_flat(column, high - low).map(|nodes| Interval { low, high, nodes })
        };
        let grading =
            self.grading((0..columns.len()).filter(|&j| whole(j).is_none()).count(), can_open);
        let bandwidths = self.weighting.kernel.inverse_bandwidths.iter().map(|i| i.recip());
        (bandwidths.enumerate())
            .map(|(column, bandwidth)| match whole(column) {
                Some(interval) => vec![interval],
                None => {
                    let rows = &columns[column];
                    let mut intervals = cut(rows, &widths(rows, bandwidth, grading));
                    intervals.retain(|&interval| self.can_place_nodes(column, interval));
                    intervals
                }
            })
            .collect()
    }
}

/// The width that an interval may have at each row.
///
/// The more unevenly the weight lies on the two sides of a point, the nearer a pole of the tilt can
/// come. At a distance δ from a hard edge the ratio of the sides is 2h/δ, so widths grow with δ.
/// Heaps make a bin's high moments large, so widths shrink by the seventh root of their share.
fn widths(rows: &[(f64, f64)], bandwidth: f64, grading: Grading) -> Vec<f64> {
    let mut before = vec![0.0];
    for (_, weight) in rows {
        before.push(before[before.len() - 1] + weight);
    }
    let window = BALANCE_WINDOW * bandwidth;
    let (mut first, mut end) = (0, 0);
    let mut widths = Vec::with_capacity(rows.len());
    for heap in rows.chunk_by(|a, b| a.0 == b.0) {
        let x = heap[0].0;
        while rows[first].0 < x - window {
            first += 1;
        }
        while rows.get(end).is_some_and(|next| next.0 <= x + window) {
            end += 1;
        }
        let own = widths.len()..widths.len() + heap.len();
        let below = before[own.end] - before[first];
        let above = before[end] - before[own.start];
        let ratio = (below / above).max(above / below);
        let mut widest = grading.widest;
        if heap.len() > MIN_ROWS {
            let share = (before[own.end] - before[own.start]) / (before[end] - before[first]);
            widest *= (MAX_SMOOTH_HEAP / share).min(1.0).powf(1.0 / 7.0);
        }
        widths.resize(own.end, bandwidth * widest.min(grading.at_edge / (ratio - grading.leeway)));
    }
    widths
}

/// The longest runs of ascending rows that `widths` allow. Neighbours share an end.
fn cut(rows: &[(f64, f64)], widths: &[f64]) -> Vec<Interval> {
    let mut intervals = Vec::new();
    let mut start = 0;
    while start < rows.len() {
        let low = rows[start].0;
        let mut width = f64::MAX;
        let fits = |&end: &usize| {
            width = width.min(widths[end]);
            rows[end].0 - low <= width
        };
        let count = (start..rows.len()).take_while(fits).count();
        if count <= MIN_ROWS {
            start += 1;
            continue;
        }
        let run = &rows[start..start + count];
        let heaps = run.chunk_by(|a, b| a.0 == b.0);
        if heaps.clone().nth(MAX_HEAPS).is_some() {
            intervals.push(Interval { low, high: run[count - 1].0, nodes: LANES });
        } else {
            let values = heaps.filter(|heap| heap.len() > MIN_ROWS).map(|heap| heap[0].0);
            intervals.extend(values.map(|value| Interval { low: value, high: value, nodes: 1 }));
        }
        start += count - 1;
    }
    // A run can end within a heap, which the next then holds too.
    intervals.dedup();
    intervals
}
