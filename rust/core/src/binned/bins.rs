//! Many rows of one continuous predictor, reduced to moments over the cells of a mesh.

use std::ops::Range;

use crate::Result;
use crate::binned::Mesh;
use crate::index::{Rows, Tree};
use crate::kernel::product::ProductKernel;
use crate::numeric::chebyshev::{Interpolation, doublings, powers};
use crate::numeric::simd::*;
use crate::response::Slots;
use crate::runtime::pool::Workers;
use crate::weights::Weights;

/// The blocks that all threads together may fill at once: 64 MB.
pub const MOST_BLOCKS: usize = 1 << 17;

/// One slot of one cell: for each power of a row's place in the cell, the powers of its place in
/// the slot, summed over the rows.
pub type Block = [Lanes; LANES];

pub struct Bins {
    pub blocks: Vec<Block>,
    /// The rows that are in no block.
    pub loose: Rows,
}

impl Bins {
    /// Reduces `rows`, whose first `d` columns, one or none, are continuous predictors.
    pub fn reduce(
        rows: &Rows,
        d: usize,
        mesh: &Mesh,
        slots: &Slots,
        workers: &Workers,
    ) -> Result<Self> {
        let n = rows.count();
        // Each part has blocks of its own, which are worth their memory only for many rows.
        let affordable = (MOST_BLOCKS.min(n / 24) / mesh.blocks().max(1)).clamp(1, 64);
        let parts = 1 << (affordable / 4).max(affordable.min(2)).ilog2();
        let mut states: Vec<_> = (0..parts).map(|_| (Vec::new(), Vec::new())).collect();
        // Rounds keep each task short enough to interrupt.
        let round = n.min(parts << 22);
        for start in (0..n).step_by(round.max(1)) {
            let length = round.min(n - start);
            let tasks = states.iter_mut().enumerate();
            workers.run(
                4 * length,
                tasks,
                || (),
                |(), (part, (blocks, loose))| {
                    blocks.resize(mesh.blocks(), [Lanes::ZERO; LANES]);
                    let range = start + part * length / parts..start + (part + 1) * length / parts;
                    vectorised!(|simd| accumulate(
                        simd, rows, range, d, mesh, slots, blocks, loose
                    ));
                    Ok(())
                },
            )?;
        }
        let (mut blocks, mut loose) = states.remove(0);
        for (more_blocks, more_loose) in states {
            add_blocks(&mut blocks, &more_blocks);
            loose.extend(more_loose);
        }
        Ok(Self { blocks, loose: rows.select(&loose) })
    }
}

fn add_blocks(sums: &mut [Block], terms: &[Block]) {
    vectorised!(|simd| {
        for (sum, term) in sums.as_flattened_mut().iter_mut().zip(terms.as_flattened()) {
            *sum = (sum.load(simd) + term.load(simd)).into();
        }
    });
}

#[inline(always)]
#[expect(clippy::too_many_arguments)]
fn accumulate<S: Simd>(
    simd: S,
    rows: &Rows,
    range: Range<usize>,
    d: usize,
    mesh: &Mesh,
    slots: &Slots,
    blocks: &mut [Block],
    loose: &mut Vec<u32>,
) {
    const BATCH: usize = 128;
    let (y, predictors) = rows.columns.split_last().expect("a response");
    let (mut levels, plain) = (Vec::new(), mesh.group(&[]));
    let mut doubled = [[Lanes::ZERO; 3]; BATCH / LANES];
    let (mut row_slots, mut targets) = ([[0; LANES]; BATCH / LANES], [None; BATCH]);
    // Finding a batch's blocks first lets the processor fetch several of them at once.
    for first in range.clone().step_by(BATCH) {
        let batch = first..range.end.min(first + BATCH);
        for (vector, y) in y[batch.clone()].chunks(LANES).enumerate() {
            let (slots, places) = slots.locate(Lanes::padded(y).load(simd));
            (row_slots[vector], doubled[vector]) = (slots, doublings(places));
        }
        let x = if d == 1 { &predictors[0][batch.clone()] } else { &[0.0; BATCH][..batch.len()] };
        let found = targets.iter_mut().zip(x).zip(row_slots.as_flattened());
        if let Some(group) = plain {
            found.for_each(|((target, &x), &slot)| *target = group.locate(x, slot));
        } else {
            for (row, ((target, &x), &slot)) in batch.clone().zip(found) {
                levels.clear();
                levels.extend(predictors[d..].iter().map(|column| column[row].to_bits()));
                *target = mesh.group(&levels).and_then(|group| group.locate(x, slot));
            }
        }
        for (index, (row, target)) in batch.zip(targets).enumerate() {
            let Some((block, place)) = target else {
                loose.push(row as u32);
                continue;
            };
            let mut term =
                powers(simd, &doubled[index / LANES], index % LANES) * rows.sample_weight(row);
            for sum in &mut blocks[block] {
                *sum = (sum.load(simd) + term).into();
                term *= place;
            }
        }
    }
}

/// The cells' nodes and the loose rows, as a sample that the weights' code can use like any other.
pub struct BinnedSample {
    pub tree: Tree,
    /// For each cell, the first slot that has rows, and the blocks from it to the last that has.
    filled: Vec<(usize, Range<usize>)>,
    /// For each node of the block's cell, its share of the slot's moments.
    blocks: Vec<Block>,
}

impl BinnedSample {
    pub fn new(mesh: Mesh, bins: Bins, kernel: &ProductKernel, workers: &Workers) -> Result<Self> {
        let Bins { mut blocks, loose } = bins;
        let interpolation = Interpolation::on(1);
        vectorised!(|simd| {
            for block in &mut blocks {
                *block = interpolation.spread(simd, block);
            }
        });
        let mut columns = vec![Vec::new(); loose.columns.len()];
        let (mut masses, mut filled) = (Vec::new(), Vec::new());
        for (cell, own) in mesh.cells.iter().zip(mesh.starts.windows(2)) {
            let has_rows = |&block: &usize| blocks[block].iter().any(|node| node.0[0] != 0.0);
            let first = (own[0]..own[1]).find(has_rows).unwrap_or(own[0]);
            let end = (first..own[1]).rfind(has_rows).map_or(first, |last| last + 1);
            filled.push((cell.slots.start + first - own[0], first..end));
            for (node, t) in interpolation.nodes[0].0.into_iter().enumerate() {
                let x = (cell.low + 0.5 * (t + 1.0) * (cell.high - cell.low)).min(cell.high);
                let x = std::iter::repeat_n(x, kernel.continuous());
                let values = x.chain(cell.levels.iter().copied()).chain([0.0]);
                columns.iter_mut().zip(values).for_each(|(column, value)| column.push(value));
                masses.push(blocks[own[0]..own[1]].iter().map(|block| block[node].0[0]).sum());
            }
        }
        let nodes = masses.len() as u32;
        columns.iter_mut().zip(&loose.columns).for_each(|(column, more)| column.extend(more));
        masses.extend((0..loose.count()).map(|row| loose.sample_weight(row)));
        let after_nodes =
            crate::index::kd_order(&loose, kernel, workers)?.into_iter().map(|row| nodes + row);
        let rows = Rows { columns, sample_weights: Some(masses) };
        let mut tree = Tree::in_order(&rows, (0..nodes).chain(after_nodes).collect());
        tree.cells = mesh.cells.len();
        Ok(Self { tree, filled, blocks })
    }

    /// Adds the near cells' weighted moments to each slot's, and returns the weight that may have
    /// been misplaced, beyond a share `tolerance` of each cell's own. `blame` is told each cell's part.
    /// Cells that together weigh under a share `negligible` of all count as misplaced, unvisited.
    pub fn add_moments(
        &self,
        weights: &Weights,
        (tolerance, negligible): (f64, f64),
        moments: &mut [Lanes],
        mut blame: impl FnMut(usize, f64),
    ) -> f64 {
        let near = &weights.near;
        let cells = &near.vectors[..near.cells(&self.tree)];
        vectorised!(|simd| {
            let (mut misplaced, mut skipped) = (0.0, 0.0);
            for (index, &cell) in cells.iter().enumerate() {
                let (cell, kernel) = (cell as usize, near.kernel[index].load(simd));
                let per_mass = Lanes::from(kernel * weights.factor(self.tree.rows(cell), kernel));
                let mass = self.tree.sample_weights(cell).load(simd).reduce_sum();
                let most = mass * per_mass.load(simd).abs().reduce_max();
                if skipped + most < negligible * near.total {
                    skipped += most;
                    continue;
                }
                let error = Interpolation::on(1).error(simd, &per_mass) * mass;
                let allowed = tolerance * near.weights[index].load(simd).reduce_sum();
                let excess = if error <= allowed { 0.0 } else { error - allowed };
                misplaced += excess;
                blame(cell, excess);
                let (first_slot, blocks) = &self.filled[cell];
                let blocks = &self.blocks[blocks.clone()];
                for (block, moments) in blocks.iter().zip(&mut moments[*first_slot..]) {
                    let mut sum = moments.load(simd);
                    for (share, weight) in block.iter().zip(per_mass.0) {
                        sum = share.load(simd).mul_add(weight, sum);
                    }
                    *moments = sum.into();
                }
            }
            misplaced + skipped
        })
    }
}
