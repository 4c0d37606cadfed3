//! Two rows for each block. Unlike nodes they have positive masses, so far tails keep a logarithm.

use crate::binned::{Bins, Block, Mesh};
use crate::index::Rows;
use crate::response::Slots;

/// A block whose places in the slot vary less than this is one point, to within rounding.
const LEAST_VARIANCE: f64 = 1e-8;

/// The loose rows, then those that stand in for the blocks. `d` columns are continuous predictors.
pub fn rows(mesh: &Mesh, slots: &Slots, bins: &Bins, d: usize) -> Rows {
    let mut columns = bins.loose.columns.clone();
    let mut masses: Vec<_> =
        (0..bins.loose.count()).map(|row| bins.loose.sample_weight(row)).collect();
    for (cell, &start) in mesh.cells.iter().zip(&mesh.starts) {
        for (slot, block) in cell.slots.clone().zip(&bins.blocks[start..]) {
            for (mass, s, t) in two_points(block).into_iter().filter(|point| point.0 > 0.0) {
                let x = cell.low + 0.5 * (s.clamp(-1.0, 1.0) + 1.0) * (cell.high - cell.low);
                let y = slots.origin + slots.centre(slot) + 0.5 * slots.width * t.clamp(-1.0, 1.0);
                let values = std::iter::repeat_n(x, d).chain(cell.levels.iter().copied());
                (columns.iter_mut().zip(values.chain([y]))).for_each(|(to, value)| to.push(value));
                masses.push(mass);
            }
        }
    }
    Rows { columns, sample_weights: Some(masses) }
}

/// Gauss's rule for the places in the slot, on the line of regression of the places in the cell.
/// Each point is a mass and those two places, the cell's first. A block of two rows gets them back.
fn two_points(block: &Block) -> [(f64, f64, f64); 2] {
    let mass = block[0].0[0];
    let mean = |s_power: usize, t_power: usize| block[s_power].0[t_power] / mass;
    let (s, t) = (mean(1, 0), mean(0, 1));
    let variance = mean(0, 2) - t * t;
    if mass == 0.0 || variance < LEAST_VARIANCE {
        return [(mass, s, t), (0.0, s, t)];
    }
    let slope = (mean(1, 1) - s * t) / variance;
    let lean = 0.5 * (mean(0, 3) - 3.0 * t * variance - t * t * t) / variance;
    let half = (lean * lean + variance).sqrt();
    [lean - half, lean + half].map(|offset| {
        (mass * variance / (variance + offset * offset), s + slope * offset, t + offset)
    })
}
