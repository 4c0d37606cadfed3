//! Rows, eight to a vector, under an eight-way tree of bounding boxes.
//!
//! Each box holds all the rows below it, whatever their order, so a search never misses a row: the
//! order decides only its speed. The boxes are in data units, so one tree serves every bandwidth.
//! Pruning kernel sums by boxes is from Gray and Moore (2003).

use fearless_simd::{mask32x8, mask64x8, u32x8};

use super::Rows;
use super::order::kd_order;
use crate::Result;
use crate::kernel::product::{Centred, ProductKernel};
use crate::numeric::simd::*;
use crate::runtime::pool::Workers;

/// Of boxes whose scores are this close, the first is followed. Nodes come before unbinned rows,
/// and weigh far more.
const TIED_SCORES: f64 = 0.01;

/// An upper bound on some score of the rows in each of eight boxes.
pub trait Bound {
    /// `boxes` has the low and the high ends of each column.
    fn at<S: Simd>(&self, simd: S, boxes: &[[Lanes; 2]]) -> Vector<S>;
}

impl Bound for Centred<'_> {
    #[inline(always)]
    fn at<S: Simd>(&self, simd: S, boxes: &[[Lanes; 2]]) -> Vector<S> {
        self.upper_bound(simd, boxes)
    }
}

/// The boxes at one depth, in groups of eight that share a parent.
struct Level {
    /// For each group and then each column, the low and the high ends. The last box fills its group.
    boxes: Vec<[Lanes; 2]>,
    count: usize,
}

/// A row's *position* is its index in the tree's order.
pub struct Tree {
    /// The number of columns.
    width: usize,
    /// For each vector of rows, each column. The last row fills the last vector.
    data: Vec<Lanes>,
    sample_weights: Option<Vec<Lanes>>,
    /// From the root down to the level with one box for each vector.
    levels: Vec<Level>,
    /// The number in the input of the row at each position.
    pub order: Vec<u32>,
    /// The sum of the sample weights.
    pub total_weight: f64,
    /// The least and the greatest value of each column.
    pub ranges: Vec<(f64, f64)>,
}

impl Tree {
    /// `kernel` decides only the order of the rows, so it may be rough.
    pub fn build(rows: &Rows, kernel: &ProductKernel, workers: &Workers) -> Result<Self> {
        Self::require_room(rows)?;
        Ok(Self::in_order(rows, kd_order(rows, kernel, workers)?))
    }

    /// An error unless there is memory for a tree of `rows`, and for the weights at a point.
    pub fn require_room(rows: &Rows) -> Result<()> {
        crate::require_room(rows.count() * (20 * rows.columns.len() + 64))
    }

    pub fn in_order(rows: &Rows, order: Vec<u32>) -> Self {
        let mut data = Vec::with_capacity(rows.columns.len() * order.len().div_ceil(LANES));
        for numbers in order.chunks(LANES) {
            data.extend(rows.columns.iter().map(|column| Lanes::gather(column, numbers)));
        }
        let weights = rows.sample_weights.as_deref();
        let total_weight = weights.map_or(order.len() as f64, |weights| weights.iter().sum());
        Self::new(data, weights.map(|weights| arranged(weights, &order)), total_weight, order)
    }

    /// A tree of whole vectors, in the order given. `data` has each vector's columns in turn.
    pub fn of_vectors(data: Vec<Lanes>, sample_weights: Vec<Lanes>) -> Self {
        let total_weight = sample_weights.iter().map(|lanes| lanes.0.iter().sum::<f64>()).sum();
        let order = (0..(LANES * sample_weights.len()) as u32).collect();
        Self::new(data, Some(sample_weights), total_weight, order)
    }

    fn new(
        data: Vec<Lanes>,
        sample_weights: Option<Vec<Lanes>>,
        total_weight: f64,
        order: Vec<u32>,
    ) -> Self {
        let vectors = order.len().div_ceil(LANES);
        let width = data.len() / vectors;
        let mut levels = vec![Level::over(vectors, width, |index| [&data[index]; 2])];
        while levels[0].count > LANES {
            let Level { boxes, count } = &levels[0];
            let parents = Level::over(count.div_ceil(LANES), width, |i| boxes[i].each_ref());
            levels.insert(0, parents);
        }
        let range = |[lows, highs]: &[Lanes; 2]| {
            (
                lows.0.into_iter().fold(f64::MAX, f64::min),
                highs.0.into_iter().fold(f64::MIN, f64::max),
            )
        };
        Self {
            width,
            data,
            sample_weights,
            total_weight,
            ranges: levels[0].boxes.iter().map(range).collect(),
            levels,
            order,
        }
    }

    /// One value for each input row, in the tree's order.
    pub fn arranged(&self, values: &[f64]) -> Vec<Lanes> {
        arranged(values, &self.order)
    }

    pub fn vectors(&self) -> usize {
        self.order.len().div_ceil(LANES)
    }

    #[inline(always)]
    pub fn view(&self) -> TreeView<'_> {
        let (sample_weights, weight_mask) = match &self.sample_weights {
            Some(weights) => (&weights[..], !0),
            None => (&[Lanes::ONE][..], 0),
        };
        TreeView {
            data: &self.data,
            width: self.width,
            sample_weights,
            weight_mask,
            full_vectors: self.order.len() / LANES,
            last_rows: (1 << (self.order.len() % LANES)) - 1,
        }
    }

    #[inline(always)]
    pub fn rows(&self, vector: usize) -> &[Lanes] {
        self.view().rows(vector)
    }

    #[inline(always)]
    pub fn sample_weights(&self, vector: usize) -> &Lanes {
        self.view().sample_weights(vector)
    }

    pub fn value(&self, position: usize, column: usize) -> f64 {
        self.rows(position / LANES)[column].0[position % LANES]
    }

    /// A vector that scores well, found by following the best box down.
    #[inline(always)]
    pub fn promising<S: Simd>(&self, simd: S, bound: &impl Bound) -> usize {
        let mut node = 0;
        for level in &self.levels {
            let scores = bound.at(simd, level.children(node, self.width));
            let best = scores.simd_ge(scores.reduce_max() - TIED_SCORES).to_bitmask();
            node = node * LANES + best.trailing_zeros() as usize % LANES;
        }
        node
    }

    /// Sets `found` to the vectors whose bound reaches `cut`, ascending.
    #[inline(always)]
    pub fn search<S: Simd>(&self, simd: S, bound: &impl Bound, cut: f64, found: &mut Vec<u32>) {
        found.clear();
        found.push(0);
        for level in &self.levels {
            let parents = found.len();
            // Room for all children lets each parent write eight, and keep those that it wants.
            found.resize(parents * (1 + LANES), 0);
            let (parents_found, children_found) = found.split_at_mut(parents);
            let mut count = 0;
            for &parent in &*parents_found {
                let parent = parent as usize;
                let scores = bound.at(simd, level.children(parent, self.width));
                let hits = scores.simd_ge(cut).to_bitmask() & level.real_children(parent);
                let first = (parent * LANES) as u32;
                let numbers = u32x8::from_slice(simd, &[0, 1, 2, 3, 4, 5, 6, 7]) + first;
                let wanted = numbers.compress(mask32x8::from_bitmask(simd, hits));
                wanted.store_slice(&mut children_found[count..][..LANES]);
                count += hits.count_ones() as usize;
            }
            found.truncate(parents + count);
            found.drain(..parents);
        }
    }

    /// The best score of any row, by branch and bound. `stack` is scratch space.
    #[inline(always)]
    pub(super) fn maximum<S: Simd>(
        &self,
        simd: S,
        score: &impl Score,
        stack: &mut Vec<Open>,
    ) -> f64 {
        let mut best = f64::NEG_INFINITY;
        stack.clear();
        stack.push(Open { bound: f64::INFINITY, depth: 0, node: 0 });
        while let Some(Open { bound, depth, node }) = stack.pop() {
            if bound <= best {
                continue;
            }
            let Some(level) = self.levels.get(depth) else {
                best = best.max(score.of_rows(simd, node).reduce_max());
                continue;
            };
            let bounds = score.at(simd, level.children(node, self.width));
            let hopeful = bounds.simd_gt(best).to_bitmask() & level.real_children(node);
            let (bounds, first) = (bounds.to_array(), stack.len());
            for lane in (0..LANES).filter(|lane| hopeful >> lane & 1 == 1) {
                stack.push(Open {
                    bound: bounds[lane],
                    depth: depth + 1,
                    node: node * LANES + lane,
                });
            }
            // The most hopeful child is opened first.
            stack[first..].sort_unstable_by(|a, b| a.bound.total_cmp(&b.bound));
        }
        best
    }
}

/// A score of each row, which the [`Bound`] bounds.
pub(super) trait Score: Bound {
    fn of_rows<S: Simd>(&self, simd: S, vector: usize) -> Vector<S>;
}

/// A box that [`Tree::maximum`] has yet to look into.
pub(super) struct Open {
    bound: f64,
    depth: usize,
    node: usize,
}

/// A tree's rows. A loop can keep a copy of this in registers.
#[derive(Clone, Copy)]
pub struct TreeView<'a> {
    data: &'a [Lanes],
    width: usize,
    sample_weights: &'a [Lanes],
    /// Zero where one vector of sample weights serves all.
    weight_mask: usize,
    full_vectors: usize,
    /// A bit for each row of the vector after the full ones.
    last_rows: u64,
}

impl<'a> TreeView<'a> {
    /// Every column of eight rows.
    #[inline(always)]
    pub fn rows(self, vector: usize) -> &'a [Lanes] {
        &self.data[vector * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn sample_weights(self, vector: usize) -> &'a Lanes {
        &self.sample_weights[vector & self.weight_mask]
    }

    /// `scores`, with -∞ for the copies of the last row that fill the last vector.
    #[inline(always)]
    pub fn without_padding<S: Simd>(self, vector: usize, scores: Vector<S>) -> Vector<S> {
        if vector < self.full_vectors {
            return scores;
        }
        let is_row = mask64x8::from_bitmask(scores.simd, self.last_rows);
        is_row.select(scores, splat(scores.simd, f64::NEG_INFINITY))
    }
}

impl Level {
    /// Boxes around `count` children, given the low and the high ends of each child's columns.
    fn over<'a>(count: usize, width: usize, ends: impl Fn(usize) -> [&'a Lanes; 2]) -> Self {
        let mut boxes = vec![[Lanes::ZERO; 2]; count.div_ceil(LANES) * width];
        vectorised!(|simd| {
            for (group, boxes) in boxes.chunks_mut(width).enumerate() {
                for (column, [lows, highs]) in boxes.iter_mut().enumerate() {
                    for lane in 0..LANES {
                        let child = (group * LANES + lane).min(count - 1);
                        let [low, high] = ends(child * width + column);
                        lows.0[lane] = low.load(simd).reduce_min();
                        highs.0[lane] = high.load(simd).reduce_max();
                    }
                }
            }
        });
        Self { boxes, count }
    }

    #[inline(always)]
    fn children(&self, parent: usize, width: usize) -> &[[Lanes; 2]] {
        &self.boxes[parent * width..][..width]
    }

    /// A bit for each of the eight children that is not padding.
    #[inline(always)]
    fn real_children(&self, parent: usize) -> u64 {
        (1 << (self.count - parent * LANES).min(LANES)) - 1
    }
}

fn arranged(values: &[f64], order: &[u32]) -> Vec<Lanes> {
    order.chunks(LANES).map(|numbers| Lanes::gather(values, numbers)).collect()
}
