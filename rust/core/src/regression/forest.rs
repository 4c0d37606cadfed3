//! A sum of regression trees: f(x) = Σₜ the value of the leaf of tree t that x falls in.
//!
//! Invariant: a leaf is its own child, so several rows can step down a tree together, with no branch
//! that depends on one of them (Asadi, Lin and de Vries, 2014).

use super::predict_in_parts;
use crate::Result;
use crate::runtime::pool::Workers;

/// The rows that step down a tree together, which hides the wait for each one's next node.
const INTERLEAVED: usize = 8;

/// A row goes left if its value in `column` is under `threshold`, or is a level in `left_levels`.
#[derive(Clone, Copy)]
pub struct Node {
    pub column: u32,
    pub threshold: f32,
    /// A bit for each level from 0 to 63.
    pub left_levels: u64,
    /// Left, then right.
    pub children: [u32; 2],
}

impl Node {
    #[inline(always)]
    fn child(&self, row: &[f32]) -> u32 {
        let value = row[self.column as usize];
        let is_left_level = self.left_levels.wrapping_shr(value as u32) & 1 == 1;
        self.children[usize::from(!((value < self.threshold) | is_left_level))]
    }
}

pub struct Forest {
    pub nodes: Vec<Node>,
    /// For each node. Only a leaf's is read.
    pub values: Vec<f32>,
    pub roots: Vec<u32>,
}

impl Forest {
    /// `points` has `width` values for each of the `predictions`, to which the sums are added.
    pub fn predict(
        &self,
        points: &[f32],
        width: usize,
        predictions: &mut [f64],
        workers: &Workers,
    ) -> Result<()> {
        let cost = 8 * self.roots.len();
        predict_in_parts((points, width), predictions, cost, workers, |points, sums| {
            for &root in &self.roots {
                let groups = points.chunks(INTERLEAVED * width).zip(sums.chunks_mut(INTERLEAVED));
                for (rows, sums) in groups {
                    for (sum, leaf) in sums.iter_mut().zip(self.leaves(root, rows, width)) {
                        *sum += f64::from(self.values[leaf as usize]);
                    }
                }
            }
        })
    }

    fn leaves(&self, root: u32, rows: &[f32], width: usize) -> [u32; INTERLEAVED] {
        let mut current = [root; INTERLEAVED];
        let mut moved = true;
        while moved {
            moved = false;
            for (node, row) in current.iter_mut().zip(rows.chunks(width)) {
                let child = self.nodes[*node as usize].child(row);
                moved |= child != *node;
                *node = child;
            }
        }
        current
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_follow_thresholds_and_levels() {
        let leaf = |own| Node { column: 0, threshold: 0.0, left_levels: 0, children: [own; 2] };
        let by_number = Node { column: 0, threshold: 0.5, left_levels: 0, children: [1, 2] };
        let levels = 1 << 63 | 1 << 2;
        let by_level =
            Node { column: 1, threshold: f32::NAN, left_levels: levels, children: [3, 4] };
        let forest = Forest {
            nodes: vec![by_number, leaf(1), by_level, leaf(3), leaf(4), leaf(5)],
            values: vec![0.0, 1.0, 0.0, 2.0, 3.0, 10.0],
            roots: vec![0, 5],
        };
        let points = [0.4, 2.0, 0.5, 2.0, 0.5, 63.0, 9.0, 1.0].repeat(99);
        let mut sums = vec![0.0; 4 * 99];
        forest.predict(&points, 2, &mut sums, &Workers::unwatched(2)).unwrap();
        assert_eq!(sums, [11.0, 12.0, 12.0, 13.0].repeat(99));
    }
}
