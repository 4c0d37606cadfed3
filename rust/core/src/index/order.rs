//! The order of a k-d tree (Friedman, Bentley and Finkel, 1977).
//!
//! Rows are halved again and again, each time along the column in which they are furthest apart
//! under the kernel. Halves are cut at powers of two, so each aligned run of 2ᵏ rows is compact.

use super::Rows;
use crate::Result;
use crate::kernel::product::ProductKernel;
use crate::numeric::simd::LANES;
use crate::runtime::pool::Workers;

/// Up to this many rows are ordered by one thread.
const TASK_ROWS: usize = 1 << 15;
/// The widest column is judged from this many rows.
const JUDGED_ROWS: usize = 32;

/// A row's value in the column that is being split, and its number.
type Keyed = (f64, u32);

/// The rows' numbers, in k-d order.
pub fn kd_order(rows: &Rows, kernel: &ProductKernel, workers: &Workers) -> Result<Vec<u32>> {
    let splitter = Splitter { columns: &rows.columns[..kernel.columns()], kernel };
    let mut keyed: Vec<Keyed> = crate::reserved(rows.count())?;
    keyed.extend((0..rows.count() as u32).map(|row| (0.0, row)));
    let mut parts = vec![&mut keyed[..]];
    while !(parts.is_empty() || splitter.columns.is_empty()) {
        let tasks = parts.into_iter();
        let halves = workers.map(rows.count(), tasks, || (), |(), part| Ok(splitter.step(part)))?;
        parts = halves.into_iter().flatten().flatten().collect();
    }
    Ok(keyed.iter().map(|&(_, row)| row).collect())
}

struct Splitter<'a> {
    columns: &'a [Vec<f64>],
    kernel: &'a ProductKernel,
}

impl Splitter<'_> {
    /// Halves a large part for other threads to go on with, and finishes a small one.
    fn step<'p>(&self, part: &'p mut [Keyed]) -> Option<[&'p mut [Keyed]; 2]> {
        if part.len() > TASK_ROWS {
            return Some(self.halve(part));
        }
        self.finish(part);
        None
    }

    fn finish(&self, part: &mut [Keyed]) {
        if self.columns.len() == 1 {
            self.key_by(part, 0);
            part.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        } else if part.len() > LANES {
            for half in self.halve(part) {
                self.finish(half);
            }
        }
    }

    fn halve<'p>(&self, part: &'p mut [Keyed]) -> [&'p mut [Keyed]; 2] {
        self.key_by(part, self.widest_column(part));
        let middle = part.len().next_power_of_two() / 2;
        part.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
        part.split_at_mut(middle).into()
    }

    fn widest_column(&self, part: &[Keyed]) -> usize {
        let widths = self.columns.iter().enumerate().map(|(column, values)| {
            let judged = part.iter().step_by(part.len().div_ceil(JUDGED_ROWS));
            let (low, high) = judged.fold((f64::MAX, f64::MIN), |(low, high), &(_, row)| {
                (low.min(values[row as usize]), high.max(values[row as usize]))
            });
            (self.kernel.exponent(column, high - low), column)
        });
        widths.max_by(|a, b| a.0.total_cmp(&b.0)).expect("a column").1
    }

    fn key_by(&self, part: &mut [Keyed], column: usize) {
        let values = &self.columns[column];
        for (key, row) in part {
            *key = values[*row as usize];
        }
    }
}
