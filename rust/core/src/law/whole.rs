//! Sums over a law on the whole numbers: its moments, its CRPS and its likeliest values.
//!
//! The numbers between the law's knots are grouped in blocks, and the probability of each block is a
//! difference of the cdf. A block is one number unless the law spreads over hundreds there, or is
//! very improbable. Within a longer block the numbers count as equally likely.

use super::{Atom, Law, knots};
use crate::Result;
use crate::kernel::Quantity;

/// The numbers between two knots are grouped in at most this many blocks.
const MAX_BLOCKS: f64 = 32.0;
/// So few numbers are never grouped.
const SHORT_PANEL: f64 = 6.0;
/// A panel with less probability than this gets fewer blocks.
const FULL_PROBABILITY: f64 = 1e-3;

/// The error of a sum falls as the square of the blocks, so an improbable panel needs few.
fn blocks_for(probability: f64) -> f64 {
    let share = (probability / FULL_PROBABILITY).clamp(0.0, 1.0);
    (MAX_BLOCKS * share.cbrt()).ceil().max(1.0)
}

/// The whole number whose cell, (k - ½, k + ½], holds y.
pub fn nearest(y: f64) -> f64 {
    // Adding zero turns -0 into 0.
    (y - 0.5).ceil() + 0.0
}

/// The whole numbers from `first` to `last`.
#[derive(Clone, Copy)]
pub struct Block {
    pub first: f64,
    pub last: f64,
    pub probability: f64,
}

impl Block {
    fn count(&self) -> f64 {
        self.last - self.first + 1.0
    }

    pub fn middle(&self) -> f64 {
        0.5 * self.first + 0.5 * self.last
    }

    /// The probability of each of its numbers.
    pub fn height(&self) -> f64 {
        self.probability / self.count()
    }
}

/// Ascending blocks, with no gaps between them, whose probabilities add up to 1.
pub struct Table {
    pub blocks: Vec<Block>,
    /// The probability that is not in a block yet.
    left: f64,
}

impl Table {
    pub fn of(law: &mut dyn Law) -> Result<Self> {
        let knots = knots(law);
        // The survival function keeps its digits in a long upper tail, where moments need them.
        let mut table = Self { blocks: Vec::new(), left: 1.0 };
        table.push(knots[0], law.value(Quantity::Sf, knots[0])?);
        for panel in knots.windows(2) {
            let beyond = law.value(Quantity::Sf, panel[1])?;
            let length = panel[1] - panel[0];
            let blocks = blocks_for(table.left - beyond);
            let count = if length <= blocks.max(SHORT_PANEL) { length } else { blocks };
            for block in 1..count as u32 {
                let last = panel[0] + (length * f64::from(block) / count).round();
                table.push(last, law.value(Quantity::Sf, last)?);
            }
            table.push(panel[1], beyond);
        }
        table.blocks.last_mut().expect("a knot").probability += table.left;
        Ok(table)
    }

    /// Adds the block that ends at `last`, with the probability `beyond` it.
    fn push(&mut self, last: f64, beyond: f64) {
        let first = self.blocks.last().map_or(last, |block| (block.last + 1.0).min(last));
        let beyond = beyond.min(self.left);
        self.blocks.push(Block { first, last, probability: self.left - beyond });
        self.left = beyond;
    }

    /// The mean and the variance.
    pub fn moments(&self) -> (f64, f64) {
        let origin = self.blocks[0].first;
        let offset: f64 =
            self.blocks.iter().map(|block| block.probability * (block.middle() - origin)).sum();
        let mean = origin + offset;
        let variance = self.blocks.iter().map(|block| {
            let within = (block.count().powi(2) - 1.0) / 12.0;
            block.probability * (within + (block.middle() - mean).powi(2))
        });
        (mean, variance.sum())
    }

    /// -Σ p ln p.
    pub fn entropy(&self) -> f64 {
        let possible = self.blocks.iter().filter(|block| block.probability > 0.0);
        possible.map(|block| -block.probability * block.height().ln()).sum()
    }

    /// ∫ (F(t) - [t ≥ y])² dt = E|Y - y| - ½ E|Y - Y′|.
    pub fn crps(&self, y: f64) -> f64 {
        let (mut score, mut below) = (0.0, 0.0);
        for block in &self.blocks {
            let count = block.count();
            let under = (y.floor() - block.first + 1.0).clamp(0.0, count);
            let over = count - under;
            let distances = under * (y - block.first - 0.5 * (under - 1.0))
                + over * (block.last - y - 0.5 * (over - 1.0));
            score += block.height() * if y.is_finite() { distances } else { y.abs() };

            // ½ E|Y - Y′| is the sum of F(k)(1 - F(k)), and F rises evenly over a block.
            let mean_cdf = below + block.height() * 0.5 * (count + 1.0);
            let spread_of_cdf = block.height().powi(2) * (count * count - 1.0) / 12.0;
            score -= count * (mean_cdf * (1.0 - mean_cdf) - spread_of_cdf);
            below += block.probability;
        }
        if y.is_finite() { score.max(0.0) } else { f64::INFINITY }
    }

    /// The ends of the runs of likeliest numbers that hold at least the probability `level`.
    pub fn region(mut self, level: f64) -> Vec<[f64; 2]> {
        self.blocks.sort_by(|a, b| b.height().total_cmp(&a.height()));
        let (mut runs, mut missing) = (Vec::new(), level);
        for block in self.blocks.iter().filter(|block| block.probability > 0.0) {
            let count = (missing / block.height()).ceil().min(block.count());
            runs.push([block.first, block.first + count - 1.0]);
            missing -= block.probability;
            if missing <= 0.0 {
                break;
            }
        }
        runs
    }

    /// An atom for each number, or for the two middle numbers of a longer block.
    pub fn atoms(&self) -> Vec<Atom> {
        let mut atoms = Vec::with_capacity(self.blocks.len());
        for block in self.blocks.iter().filter(|block| block.probability > 0.0) {
            let middle = block.middle();
            let probability = block.probability;
            if middle.fract() == 0.0 {
                atoms.push(Atom { y: middle, probability });
            } else {
                let probability = 0.5 * probability;
                atoms.extend([middle - 0.5, middle + 0.5].map(|y| Atom { y, probability }));
            }
        }
        atoms
    }
}
