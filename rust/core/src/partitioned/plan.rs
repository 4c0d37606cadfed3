//! Which rows go into which blocks, judged from a pilot.

use std::ops::Range;

use super::assemble;
use super::probes::strained;
use crate::Result;
use crate::binned::{Bins, Cell, Mesh};
use crate::index::Rows;
use crate::model::{Model, Settings};
use crate::response::Slots;
use crate::runtime::pool::Workers;

/// 128 MB of moments.
const MOST_BLOCKS: usize = 1 << 18;
/// A block is worth keeping for this many rows, unless that would make too many.
const ROWS_PER_BLOCK: f64 = 8.0;
/// A cell needs this many pilot rows.
const FEWEST_ROWS: usize = 4;
/// Errors count this many times on the pilot, where a repair is cheap, and in the final check.
const PILOT_MARGIN: f64 = 4.0;
const FINAL_MARGIN: f64 = 2.0;

/// A cell, and its pilot rows' x and slots, by ascending x.
#[derive(Clone)]
struct Candidate {
    cell: Cell,
    rows: Vec<(f64, usize)>,
}

pub struct Plan {
    pub slots: Slots,
    /// In the order of the mesh's cells.
    candidates: Vec<Candidate>,
    /// The pilot holds one row in this many.
    stride: f64,
    levels: Vec<Vec<f64>>,
    /// Whether a pass over all rows has already been repaired.
    repaired: bool,
}

impl Plan {
    /// `pilot` has no masses: a few heavy rows would make it far lumpier than the whole.
    /// `levels` has every combination of the discrete columns' values.
    pub fn new(
        mut pilot: Rows,
        stride: f64,
        levels: Vec<Vec<f64>>,
        settings: &Settings,
        workers: &Workers,
    ) -> Result<Self> {
        let (kernel, p) = (&settings.kernel, settings.kernel.columns());
        let response = settings.response(&pilot.columns[p]);
        // Errors in x do not depend on y, so the cells are tried with all rows in one slot.
        let one_slot = || Slots::new(0.0, settings.y_bandwidth, vec![0], 1);
        let y = std::mem::take(&mut pilot.columns[p]);
        pilot.columns[p].resize(y.len(), 0.0);
        let mesh = Mesh::plan(&pilot, 1, kernel, &one_slot(), response.tolerance, usize::MAX);
        let candidates = candidates(&mesh, &pilot, kernel.continuous(), &response.slots, &y);
        let mut plan = Self { slots: response.slots, candidates, stride, levels, repaired: false };
        plan.choose_slots();
        while !plan.candidates.is_empty() {
            let mut cells = plan.cells();
            cells.iter_mut().for_each(|cell| cell.slots = 0..1);
            let mesh = Mesh::new(cells.clone());
            let bins = Bins::reduce(&pilot, kernel.continuous(), &mesh, &one_slot(), workers)?;
            let model = assemble(mesh, one_slot(), bins, settings.clone(), workers)?;
            if !plan.split(&strained(&model, &cells, &plan.levels, PILOT_MARGIN, workers)?, 2) {
                break;
            }
        }
        Ok(plan)
    }

    pub fn cells(&self) -> Vec<Cell> {
        self.candidates.iter().map(|candidate| candidate.cell.clone()).collect()
    }

    /// About how many rows the blocks will hold.
    pub fn covered(&self) -> f64 {
        let covered = |Candidate { cell, rows }: &Candidate| {
            rows.iter().filter(|row| cell.slots.contains(&row.1)).count()
        };
        self.candidates.iter().map(covered).sum::<usize>() as f64 * self.stride
    }

    /// Checks the `model` that this plan led to, and returns whether the plan had to change.
    pub fn refine(&mut self, model: &Model, workers: &Workers) -> Result<bool> {
        let cells = self.cells();
        if !strained(model, &cells, &self.levels, FINAL_MARGIN, workers)?.contains(&true) {
            return Ok(false);
        }
        // Each repair costs a pass over all rows, so it goes further than it must.
        let strained = strained(model, &cells, &self.levels, 4.0 * PILOT_MARGIN, workers)?;
        if std::mem::replace(&mut self.repaired, true) {
            self.dissolve(&strained, 0.5 / model.settings.kernel.inverse_bandwidths[0]);
        } else {
            self.split(&strained, 16);
        }
        Ok(strained.contains(&true))
    }

    /// Drops the `strained` cells and those within `reach` of one, so that their rows stay loose.
    fn dissolve(&mut self, strained: &[bool], reach: f64) {
        let cells = self.candidates.iter().zip(strained).filter(|pair| *pair.1);
        let mut places: Vec<_> = cells.map(|(candidate, _)| candidate.cell.low).collect();
        places.sort_by(f64::total_cmp);
        self.candidates.retain(|Candidate { cell, .. }| {
            let next = places.get(places.partition_point(|&x| x < cell.low - reach));
            cell.low == cell.high || next.is_none_or(|&x| x > cell.high + reach)
        });
    }

    /// Cuts each `strained` cell into `pieces`, and returns whether there was one.
    fn split(&mut self, strained: &[bool], pieces: u8) -> bool {
        if !strained.contains(&true) {
            return false;
        }
        for (whole, &strained) in std::mem::take(&mut self.candidates).into_iter().zip(strained) {
            if !strained {
                self.candidates.push(whole);
                continue;
            }
            let Cell { low, high, .. } = whole.cell;
            let piece =
                |x: f64| (((x - low) / (high - low) * f64::from(pieces)) as u8).min(pieces - 1);
            self.candidates.extend(whole.rows.chunk_by(|a, b| piece(a.0) == piece(b.0)).map(
                |rows| {
                    let cell =
                        Cell { low: rows[0].0, high: rows[rows.len() - 1].0, ..whole.cell.clone() };
                    Candidate { cell, rows: rows.to_vec() }
                },
            ));
        }
        self.choose_slots();
        true
    }

    /// Gives each cell the slots that are worth a block, and drops the cells that have none.
    fn choose_slots(&mut self) {
        let (count, mut price) = (self.slots.count(), ROWS_PER_BLOCK / self.stride);
        let occupied: Vec<Vec<usize>> = (self.candidates.iter())
            .map(|candidate| {
                let slots = candidate.rows.iter().map(|row| row.1);
                let mut slots: Vec<_> = slots.filter(|&slot| slot < count).collect();
                slots.sort_unstable();
                slots
            })
            .collect();
        loop {
            for (candidate, occupied) in self.candidates.iter_mut().zip(&occupied) {
                candidate.cell.slots = worthwhile(occupied, price, count);
            }
            if self.candidates.iter().map(|c| c.cell.slots.len()).sum::<usize>() <= MOST_BLOCKS {
                break;
            }
            price *= 1.25;
        }
        self.candidates.retain(|candidate| !candidate.cell.slots.is_empty());
    }
}

/// The cells of `mesh`, which have one block each, with their rows of `pilot`, whose responses are `y`.
fn candidates(mesh: &Mesh, pilot: &Rows, d: usize, slots: &Slots, y: &[f64]) -> Vec<Candidate> {
    let mut all: Vec<_> =
        mesh.cells.iter().map(|cell| Candidate { cell: cell.clone(), rows: Vec::new() }).collect();
    let discrete = &pilot.columns[d..pilot.columns.len() - 1];
    for (row, y) in y.iter().enumerate() {
        let levels: Vec<_> = discrete.iter().map(|column| column[row].to_bits()).collect();
        let x = if d == 1 { pilot.columns[0][row] } else { 0.0 };
        if let Some((cell, _)) = mesh.group(&levels).and_then(|group| group.locate(x, 0)) {
            let centre = ((y - slots.origin) / slots.width).round() as i32;
            all[cell].rows.push((x, slots.centres.binary_search(&centre).unwrap_or(usize::MAX)));
        }
    }
    all.iter_mut().for_each(|candidate| candidate.rows.sort_by(|a, b| a.0.total_cmp(&b.0)));
    all
}

/// The run of the `count` slots in which the rows most exceed the `price` of each slot, by Kadane's
/// algorithm. `occupied` has each row's slot, ascending.
fn worthwhile(occupied: &[usize], price: f64, count: usize) -> Range<usize> {
    let (mut best, mut most, mut first) = (0..0, 0.0, 0);
    for last in 0..occupied.len() {
        let gain = |first: usize| {
            (last - first + 1) as f64 - price * (occupied[last] - occupied[first] + 1) as f64
        };
        if gain(last) > gain(first) {
            first = last;
        }
        if gain(first) > most {
            (best, most) = (first..last + 1, gain(first));
        }
    }
    if best.len() < FEWEST_ROWS {
        return 0..0;
    }
    // About one pilot row's worth of rows lies beyond each end, most of it nearby.
    let (low, high) = (occupied[best.start], occupied[best.end - 1] + 1);
    let margin = (0.5 / price).min(1.0 + (high - low) as f64 / (best.len() as f64).ln()) as usize;
    low.saturating_sub(margin)..count.min(high + margin)
}
