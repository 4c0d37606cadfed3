//! Bandwidths that widen where rows are sparse, as in a nearest-neighbour estimate (Loftsgaarden
//! and Quesenberry, 1965).
//!
//! Take the fewest rows nearest to x whose sample weights reach `neighbours`, and call the farthest
//! of them the *edge*. If the kernel's exponent there is e > `exponent`, every squared bandwidth is
//! multiplied by e/`exponent`. Bandwidths never shrink, and are continuous in x.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use crate::index::{LeftOut, Neighbourhood, Tree};
use crate::kernel::product::ProductKernel;
use crate::numeric::simd::*;

/// How much the variance grows at each try, while too few rows are in sight.
const GROWTH: f64 = 8.0;
/// A variance at which the kernel is flat. Rows that are still unseen then are left out.
const MAX_VARIANCE: f64 = 1e20;

#[derive(Clone, Copy)]
pub struct Widening {
    pub neighbours: f64,
    /// The largest -ln k that the edge may have.
    pub exponent: f64,
}

#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub tree: &'a Tree,
    pub kernel: &'a ProductKernel,
    pub x: &'a [f64],
    pub left_out: LeftOut<'a>,
}

/// The widening at one point.
#[derive(Default)]
pub struct Widener {
    /// The factor on each squared bandwidth.
    pub variance: f64,
    /// The position in the tree of the edge, if the kernel was widened.
    edge: Option<usize>,
    trial: ProductKernel,
    nearest: BinaryHeap<Candidate>,
}

impl Widener {
    pub fn reset(&mut self) {
        self.variance = 1.0;
        self.edge = None;
    }

    /// Sets the variance. Returns true if rows are dense here, and `near` holds their weights.
    pub fn find(
        &mut self,
        query: Query,
        widening: Widening,
        negligible: f64,
        near: &mut Neighbourhood,
    ) -> bool {
        let Query { tree, kernel, x, left_out } = query;
        self.reset();
        near.gather(tree, kernel, x, negligible, left_out);
        if sample_weight_within(near, tree, widening.exponent) >= widening.neighbours {
            return true;
        }
        let mut variance = 1.0;
        while !self.keep_nearest(near, tree, widening.neighbours) && variance <= MAX_VARIANCE {
            variance *= GROWTH;
            self.trial.copy_from(kernel);
            self.trial.widen(variance);
            near.gather(tree, &self.trial, x, negligible, left_out);
        }
        if let Some(&Candidate { position, .. }) = self.nearest.peek() {
            let terms = distances(tree, x, position).map(|(j, gap)| kernel.exponent(j, gap));
            self.variance = (terms.sum::<f64>() / widening.exponent).max(1.0);
            self.edge = Some(position).filter(|_| self.variance > 1.0);
        }
        false
    }

    /// Turns a gradient by the parameters of `widened` into one by those of the kernel that it came
    /// from. Returns the derivative by the log of the widening's exponent.
    pub fn undo(
        &self,
        tree: &Tree,
        widened: &ProductKernel,
        x: &[f64],
        gradient: &mut [f64],
    ) -> f64 {
        let Some(edge) = self.edge else { return 0.0 };
        let d = widened.continuous();
        let (by_bandwidths, by_discrete) = gradient.split_at_mut(d);
        let mut by_log_variance = 0.5 * by_bandwidths.iter().sum::<f64>();
        for (slopes, column) in by_discrete.chunks(2).zip(&widened.discrete) {
            by_log_variance -= slopes[0] * column.penalty + slopes[1] * column.decay;
        }
        // A parameter also acts through the variance, in as far as it changes the edge's exponent.
        let at_edge: f64 = distances(tree, x, edge).map(|(j, gap)| widened.exponent(j, gap)).sum();
        let by_edge = by_log_variance / at_edge;
        for (column, distance) in distances(tree, x, edge) {
            if let Some(slope) = by_bandwidths.get_mut(column) {
                *slope -= 2.0 * by_edge * widened.exponent(column, distance);
            } else {
                let slopes = &mut by_discrete[2 * (column - d)..];
                slopes[0] = (slopes[0] + by_edge * f64::from(distance > 0.0)) / self.variance;
                slopes[1] = (slopes[1] + by_edge * distance) / self.variance;
            }
        }
        -by_log_variance
    }

    /// Keeps the fewest nearest rows whose sample weights reach `wanted`, and says whether they do.
    fn keep_nearest(&mut self, near: &Neighbourhood, tree: &Tree, wanted: f64) -> bool {
        let nearest = &mut self.nearest;
        let weight_at = |position: usize| tree.sample_weights(position / LANES).0[position % LANES];
        let mut kept_weight = 0.0;
        let mut edge_kernel = 0.0;
        nearest.clear();
        vectorised!(|simd| {
            for (&vector, kernel) in near.vectors.iter().zip(&near.kernel) {
                let mut nearer = kernel.load(simd).simd_gt(edge_kernel).to_bitmask();
                while nearer != 0 {
                    let lane = nearer.trailing_zeros() as usize;
                    nearer &= nearer - 1;
                    let position = vector as usize * LANES + lane;
                    nearest.push(Candidate { kernel: kernel.0[lane], position });
                    kept_weight += weight_at(position);
                    while let Some(edge) = nearest.peek().filter(|_| kept_weight >= wanted) {
                        edge_kernel = edge.kernel;
                        if kept_weight - weight_at(edge.position) < wanted {
                            break;
                        }
                        kept_weight -= weight_at(edge.position);
                        nearest.pop();
                    }
                }
            }
        });
        kept_weight >= wanted
    }
}

/// A row that may be among the nearest. The farthest is the greatest, and so is on top of a heap.
#[derive(Clone, Copy, PartialEq)]
struct Candidate {
    kernel: f64,
    position: usize,
}

impl Ord for Candidate {
    fn cmp(&self, other: &Self) -> Ordering {
        other.kernel.total_cmp(&self.kernel).then(self.position.cmp(&other.position))
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Eq for Candidate {}

/// The sample weight of the near rows whose exponent is at most `exponent`.
fn sample_weight_within(near: &Neighbourhood, tree: &Tree, exponent: f64) -> f64 {
    let least = (-exponent - near.log_peak).exp();
    vectorised!(|simd| {
        let mut sum = splat(simd, 0.0);
        for (&vector, kernel) in near.vectors.iter().zip(&near.kernel) {
            let sample_weights = tree.sample_weights(vector as usize).load(simd);
            sum += only(kernel.load(simd).simd_ge(least), sample_weights);
        }
        sum.reduce_sum()
    })
}

/// Each column, and the distance in it from `x` to the row at `position`.
fn distances(tree: &Tree, x: &[f64], position: usize) -> impl Iterator<Item = (usize, f64)> {
    x.iter().enumerate().map(move |(column, x)| (column, (tree.value(position, column) - x).abs()))
}
