//! Tries the bins' certificate wherever it might fail, and finds the cells that are to blame.

use std::iter::successors;

use crate::Result;
use crate::binned::Cell;
use crate::kernel::product::MAX_DISTANCE;
use crate::law::Batch;
use crate::model::Conditional;
use crate::model::Model;
use crate::numeric::chebyshev::Interpolation;
use crate::numeric::simd::LANES;
use crate::runtime::pool::Workers;

/// Within this many bandwidths of a cell the tilt can be large, and probes are `STEP` apart.
const NEAR: f64 = 4.0;
const STEP: f64 = 0.125;
/// Beyond that, a cell's error grows with the seventh power of the distance: twofold at this ratio.
const RATIO: f64 = 1.1;
/// Where a probe fails, cells with this share of the worst one's error are blamed too.
const BLAMED: f64 = 0.1;

/// Whether each cell fails somewhere, if its errors count `margin` times.
///
/// `levels` has every combination of the discrete columns' values that a point can have.
pub fn strained(
    model: &Model,
    cells: &[Cell],
    levels: &[Vec<f64>],
    margin: f64,
    workers: &Workers,
) -> Result<Vec<bool>> {
    let mut strained = vec![false; cells.len()];
    let (Some(binned), Some(inverse)) =
        (&model.binned, model.settings.kernel.inverse_bandwidths.first())
    else {
        return Ok(strained);
    };
    let places = places(cells, inverse.recip(), model.ranges[0]);
    let points: Vec<f64> = (levels.iter())
        .flat_map(|levels| places.iter().flat_map(move |x| std::iter::once(x).chain(levels)))
        .copied()
        .collect();
    let count = places.len() * levels.len();
    let batch = Batch { estimator: model, points: &points, count, workers };
    let blame = |law: &mut Conditional, x: &[f64]| {
        let mut errors = Vec::new();
        if law.probe(binned, x, margin, |cell, error| errors.push((cell, error)))? {
            return Ok(Vec::new());
        }
        let worst = errors.iter().map(|blamed| blamed.1).fold(0.0, f64::max);
        errors.retain(|&(_, error)| error >= BLAMED * worst || error.is_nan());
        Ok(errors)
    };
    for (cell, _) in batch.map(0, || Conditional::new(model, None), blame)?.into_iter().flatten() {
        strained[cell] = cells[cell].low < cells[cell].high;
    }
    Ok(strained)
}

/// Values of x, for data in this range. A cell of one value is exact, and needs none.
fn places(cells: &[Cell], bandwidth: f64, (least, greatest): (f64, f64)) -> Vec<f64> {
    let (near, step) = (NEAR * bandwidth, STEP * bandwidth);
    let mut spans: Vec<_> =
        (cells.iter().map(|cell| (cell.low, cell.high))).filter(|(low, high)| low < high).collect();
    // The tilt has its pole a bandwidth from the point. A sharp one does most harm on a node.
    let nodes = [0, LANES / 2].map(|node| 0.5 * (Interpolation::on(1).nodes[0].0[node] + 1.0));
    let mut places: Vec<f64> = (spans.iter())
        .flat_map(|&(low, high)| nodes.map(|share| low + share * (high - low)))
        .flat_map(|node| [node - bandwidth, node + bandwidth])
        .collect();
    spans.sort_by(|a, b| a.0.total_cmp(&b.0));
    spans.dedup_by(|next, span| {
        let joins = next.0 - span.1 <= 2.0 * near;
        span.1 = if joins { span.1.max(next.1) } else { span.1 };
        joins
    });
    let outside = greatest - least + 4.0 * MAX_DISTANCE * bandwidth;
    let distances = |room: f64| {
        successors(Some(near), |distance| Some(distance * RATIO)).take_while(move |&d| d < room)
    };
    for (index, &(low, high)) in spans.iter().enumerate() {
        let steps = ((high - low + 2.0 * near) / step) as usize;
        places.extend((1..=steps).map(|k| low - near + k as f64 * step));
        let below = index.checked_sub(1).map_or(outside, |before| low - spans[before].1);
        let above = spans.get(index + 1).map_or(outside, |after| after.0 - high);
        places.extend(distances(below).map(|distance| low - distance));
        places.extend(distances(above).map(|distance| high + distance));
    }
    places
}
