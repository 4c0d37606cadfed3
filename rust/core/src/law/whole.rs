//! Sums over a law on the whole numbers: its moments, its CRPS and its likeliest values.
//!
//! The numbers between the law's knots are grouped in blocks, and the probability of each block is a
//! difference of the cdf. A block is one number unless the law spreads over hundreds there. Within a
//! longer block the numbers count as equally likely, which errs by under 1e-4 of the spread.

use super::{Atom, Law, knots};
use crate::Result;
use crate::kernel::Quantity;

/// The numbers between two knots are grouped in at most this many blocks.
const MAX_BLOCKS: f64 = 32.0;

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
}

impl Table {
    pub fn of(law: &mut dyn Law) -> Result<Self> {
        let knots = knots(law);
        let mut ends = vec![knots[0]];
        for panel in knots.windows(2) {
            let length = panel[1] - panel[0];
            let count = length.min(MAX_BLOCKS);
            let steps = (1..=count as u32).map(|block| length * f64::from(block) / count);
            ends.extend(steps.map(|step| panel[0] + step.round()));
        }
        ends.dedup();

        // The survival function keeps its digits in a long upper tail, where moments need them.
        let mut blocks = Vec::with_capacity(ends.len());
        let (mut first, mut left) = (ends[0], 1.0);
        for &last in &ends {
            let is_end = last == ends[ends.len() - 1];
            let beyond = if is_end { 0.0 } else { law.value(Quantity::Sf, last)?.min(left) };
            blocks.push(Block { first, last, probability: left - beyond });
            (first, left) = (last + 1.0, beyond);
        }
        Ok(Self { blocks })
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
            let (middle, probability) = (block.middle(), block.probability);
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
