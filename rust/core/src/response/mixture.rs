//! The kernels on y, mixed by the weights at one x: Σ wᵢ K((y - Yᵢ)/h)/h / Σ wᵢ.
//!
//! For a few values of y the rows are summed as they come. For many they are first compressed:
//! those in a bin of y give their weight to its nodes, and the others are sorted. That keeps the
//! total weight and the low moments exactly, and each value within its share of the tolerance.

use super::Response;
use super::grid::KernelMatrix;
use super::points::WeightedPoints;
use crate::error_budget::MIN_BINNED_TOLERANCE;
use crate::kernel::Quantity;
use crate::numeric::chebyshev::{Interpolation, doublings, powers};
use crate::numeric::simd::*;

/// A kernel matrix covers at most this many y, which bounds its memory.
const GRID_CHUNK: usize = 2048;
/// A matrix for unbinned rows serves only one x, so it covers few enough y to stay in the cache.
const ROW_GRID_CHUNK: usize = 64;

/// Tuned. The share of one kernel's peak under which a sum has lost its leading digits: to
/// underflow for plain rows, and to interpolation with 16 nodes to a bin, or with 8.
const NOISE_OF_ROWS: f64 = 1e-280;
const NOISE_OF_16_NODES: f64 = 1e-3;
const NOISE_OF_8_NODES: f64 = 2e-5;

/// Tuned. In tolerances of the total weight: under the first, a part of the mixture is so light that
/// a coarse rule integrates it, and over the second its kinks need knots of their own.
const MAX_LIGHT_WEIGHT: f64 = 10.0;
const MIN_KINKED_WEIGHT: f64 = 1e3;

/// Buffers that one thread reuses from point to point.
pub struct KernelMixture<'a> {
    response: &'a Response,
    /// For each bin, Σ weight × tᵏ, where t is a row's coordinate in it. Empty if no bin is in use.
    moments: Vec<Lanes>,
    /// The response and the weight of each row that is in no bin, ascending, once compressed.
    unbinned: Vec<(f64, f64)>,
    nodes: WeightedPoints,
    /// All rows, or else the unbinned ones.
    rows: WeightedPoints,
    total: f64,
    /// The nodes do not move, so their matrix serves every x for as long as the y stay the same.
    node_matrix: (Vec<f64>, KernelMatrix),
    row_matrix: KernelMatrix,
}

impl<'a> KernelMixture<'a> {
    pub fn new(response: &'a Response) -> Self {
        let mut nodes = WeightedPoints::default();
        nodes.origin = response.y_bins.origin;
        Self {
            response,
            moments: Vec::new(),
            unbinned: Vec::new(),
            nodes,
            rows: WeightedPoints::default(),
            total: 1.0,
            node_matrix: Default::default(),
            row_matrix: KernelMatrix::default(),
        }
    }

    /// Starts a mixture whose weights will add up to `total`.
    pub fn clear(&mut self, total: f64) {
        self.total = total;
        self.moments.clear();
        self.unbinned.clear();
        self.nodes.weights.clear();
        self.rows.positions.clear();
        self.rows.weights.clear();
        self.rows.group = None;
    }

    /// The moments of the bins, to add to.
    pub fn bin_moments(&mut self) -> &mut [Lanes] {
        let y_bins = &self.response.y_bins;
        self.moments.resize(y_bins.count() * y_bins.vectors(), Lanes::ZERO);
        &mut self.moments
    }

    /// Completes the mixture with vectors of responses and their weights.
    pub fn finish<'r>(
        &mut self,
        rows: impl ExactSizeIterator<Item = (&'r Lanes, &'r Lanes)> + Clone,
        compress: bool,
    ) {
        if compress {
            self.compress(rows);
        } else {
            let WeightedPoints { positions, weights, .. } = &mut self.rows;
            vectorised!(|_simd| {
                positions.extend(rows.clone().map(|row| *row.0));
                weights.extend(rows.map(|row| *row.1));
            });
        }
        if !self.moments.is_empty() {
            self.weigh_nodes();
        }
    }

    fn compress<'r>(&mut self, rows: impl ExactSizeIterator<Item = (&'r Lanes, &'r Lanes)>) {
        let y_bins = &self.response.y_bins;
        // With fewer rows than bins, sorting the rows costs less than clearing the bins.
        if rows.len() * LANES >= y_bins.count() {
            self.bin_moments();
        }
        let moments = &mut self.moments[..];
        let unbinned = &mut self.unbinned;
        vectorised!(|simd| match y_bins.vectors() {
            1 => scatter::<_, 1>(simd, self.response, rows, moments, unbinned),
            _ => scatter::<_, 2>(simd, self.response, rows, moments, unbinned),
        });
        unbinned.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        for points in unbinned.chunks(LANES) {
            let position = |lane: usize| points[lane.min(points.len() - 1)].0;
            let weight = |lane: usize| points.get(lane).map_or(0.0, |point| point.1);
            self.rows.positions.push(Lanes(std::array::from_fn(position)));
            self.rows.weights.push(Lanes(std::array::from_fn(weight)));
        }
        self.rows.index(1);
    }

    fn weigh_nodes(&mut self) {
        let y_bins = &self.response.y_bins;
        if self.nodes.positions.is_empty() {
            self.nodes.positions = y_bins.nodes();
        }
        self.nodes.weights.resize(self.moments.len(), Lanes::ZERO);
        let moments = &self.moments;
        let weights = &mut self.nodes.weights;
        vectorised!(|simd| match y_bins.vectors() {
            1 => to_nodes::<_, 1>(simd, y_bins.interpolation, moments, weights),
            _ => to_nodes::<_, 2>(simd, y_bins.interpolation, moments, weights),
        });
        self.nodes.index(y_bins.vectors());
    }

    /// Values under this share of one kernel's largest have lost their leading digits.
    pub fn noise(&self) -> f64 {
        match self.rows.group {
            None if self.moments.is_empty() => NOISE_OF_ROWS,
            _ if self.response.tolerance < MIN_BINNED_TOLERANCE => NOISE_OF_16_NODES,
            _ => NOISE_OF_8_NODES,
        }
    }

    pub fn value(&self, quantity: Quantity, y: f64) -> f64 {
        self.value_with(quantity, y, std::iter::empty())
    }

    /// The same with more rows, which for a value or two are not worth copying in.
    pub fn value_with<'r>(
        &self,
        quantity: Quantity,
        y: f64,
        more: impl Iterator<Item = (&'r Lanes, &'r Lanes)> + Clone,
    ) -> f64 {
        let bounds = &self.response.bounds;
        bounds.decided(quantity, y).unwrap_or_else(|| {
            let terms = bounds.terms(quantity, y).map(|(sign, quantity, y)| {
                let sum = |points: &WeightedPoints| points.sum(self.response, quantity, y);
                sign * (sum(&self.nodes)
                    + sum(&self.rows)
                    + self.response.sum(quantity, y, more.clone()))
            });
            terms.sum::<f64>() / self.total
        })
    }

    /// The densities at ascending y, in a compressed mixture.
    pub fn densities(&mut self, y: &[f64], densities: &mut [f64]) {
        densities.fill(0.0);
        let response = self.response;
        let bounds = &self.response.bounds;
        let inside =
            y.partition_point(|&y| y < bounds.lower)..y.partition_point(|&y| y <= bounds.upper);
        let y = &y[inside.clone()];
        let densities = &mut densities[inside];
        if !self.moments.is_empty() {
            let (covered, matrix) = &mut self.node_matrix;
            for (y, sums) in y.chunks(GRID_CHUNK).zip(densities.chunks_mut(GRID_CHUNK)) {
                if covered != y {
                    y.clone_into(covered);
                    matrix.fill(response, &self.nodes, y);
                }
                matrix.add_product(response, &self.nodes, sums);
            }
        }
        if self.unbinned.len() > GRID_CHUNK {
            for (&y, sum) in y.iter().zip(&mut *densities) {
                let images = bounds.terms(Quantity::Pdf, y).map(|(_, _, image)| image);
                let terms = images.map(|image| self.rows.sum(response, Quantity::Pdf, image));
                *sum += terms.sum::<f64>();
            }
        } else if !self.unbinned.is_empty() {
            for (y, sums) in y.chunks(ROW_GRID_CHUNK).zip(densities.chunks_mut(ROW_GRID_CHUNK)) {
                self.row_matrix.fill(response, &self.rows, y);
                self.row_matrix.add_product(response, &self.rows, sums);
            }
        }
        let scale = self.total.recip();
        densities.iter_mut().for_each(|density| *density *= scale);
    }

    /// The mean and the variance.
    pub fn moments(&self) -> (f64, f64) {
        let Response { bandwidth, bounds, .. } = self.response;
        let parts = [&self.nodes, &self.rows];
        let moments_about = |centre| {
            let [nodes, rows] = parts.map(|points| points.moments(centre));
            [0, 1].map(|k| (nodes[k] + rows[k]) / self.total)
        };
        // Two passes, so that a mean that is far from the origin costs the variance no digits.
        let rough_mean = self.nodes.origin + moments_about(self.nodes.origin)[0];
        let [correction, square] = moments_about(rough_mean);
        let centre = rough_mean + correction;
        // The moments about the centre, to which each reflection adds.
        let mut first = 0.0;
        let mut second = (square - correction * correction).max(0.0) + bandwidth * bandwidth;
        for wall in &bounds.walls {
            let beyond =
                parts.map(|points| points.overshoot(self.response, wall.position, wall.side));
            let shift = wall.turn * (beyond[0] + beyond[1]) / self.total;
            first += shift;
            second += 2.0 * (wall.bound - centre) * shift;
        }
        (centre + first, (second - first * first).max(0.0))
    }

    /// The ends of the support, in a compressed mixture.
    pub fn support(&self) -> (f64, f64) {
        let Response { kernel, bounds, cutoff, .. } = self.response;
        match (self.unbinned.first(), self.unbinned.last()) {
            (Some(first), Some(last)) if !kernel.is_gaussian() => {
                (bounds.lower.max(first.0 - cutoff), bounds.upper.min(last.0 + cutoff))
            }
            _ => (bounds.lower, bounds.upper),
        }
    }

    /// Adds, in no order, points that cut a compressed mixture's mass into smooth pieces.
    pub fn add_knots(&self, knots: &mut Vec<f64>) {
        let Response { kernel, bandwidth, bounds, y_bins, tolerance, cutoff } = self.response;
        // A part is a bin or an unbinned row: its centre, half of its extent, and its weight.
        let in_bins =
            (self.moments.iter().step_by(y_bins.vectors()).enumerate()).map(|(bin, moments)| {
                (y_bins.origin + y_bins.centre(bin), cutoff + 0.5 * y_bins.width, moments.0[0])
            });
        let parts = in_bins.chain(self.rows.iter().map(|(y, weight)| (y, *cutoff, weight)));
        let (mut heavy, mut light) = (Vec::new(), Vec::new());
        for (y, half, weight) in parts.filter(|&(_, _, weight)| weight != 0.0) {
            let spans = if weight.abs() < MAX_LIGHT_WEIGHT * tolerance * self.total {
                &mut light
            } else {
                &mut heavy
            };
            // Rounded outwards, so that even the narrowest kernel has a span. Twice, since its mirror
            // image may lie where doubles are half as dense.
            let (low, high) = ((y - half).next_down().next_down(), (y + half).next_up().next_up());
            spans.push((bounds.lower.max(low), bounds.upper.min(high)));
        }
        // Heavy tails have many light parts, and a rough integral of each is good enough.
        let step = if kernel.is_gaussian() { *bandwidth } else { 0.25 * bandwidth };
        cover(heavy, step, knots);
        cover(light, 4.0 * step, knots);
        if !kernel.is_gaussian() {
            // A compact kernel has a kink at each end, and may have one at its centre.
            let heavy = self
                .rows
                .iter()
                .filter(|&(_, weight)| weight > MIN_KINKED_WEIGHT * tolerance * self.total);
            let kinks = heavy.flat_map(|(y, _)| [y - cutoff, y, y + cutoff]);
            knots.extend(kinks.map(|y| bounds.fold(y).clamp(bounds.lower, bounds.upper)));
        }
    }
}

/// Adds knots at most `step` apart over the union of `spans`.
fn cover(mut spans: Vec<(f64, f64)>, step: f64, knots: &mut Vec<f64>) {
    spans.retain(|(low, high)| low <= high);
    spans.sort_by(|a, b| a.0.total_cmp(&b.0));
    spans.dedup_by(|next, span| {
        let overlaps = next.0 <= span.1;
        span.1 = if overlaps { span.1.max(next.1) } else { span.1 };
        overlaps
    });
    for (low, high) in spans {
        let pieces = ((high - low) / step.max(0.5 * f64::EPSILON * high.abs())).ceil().max(1.0);
        knots.extend((0..pieces as usize).map(|k| low + (high - low) * (k as f64 / pieces)));
        knots.push(high);
    }
}

/// Eight rows whose bins have been found.
#[derive(Clone, Copy)]
struct LocatedRows<'r> {
    y: &'r Lanes,
    bins: [usize; LANES],
    /// t, t² and t⁴ of each row's coordinate t, from which its first eight powers follow.
    doublings: [Lanes; 3],
    /// The factors on those powers: the weight, and for a second vector of moments, that times t⁸.
    factors: [Lanes; 2],
}

/// Adds each row to the moments of its bin, which fill `VECTORS` vectors, or else to `unbinned`.
#[inline(always)]
fn scatter<'r, S: Simd, const VECTORS: usize>(
    simd: S,
    response: &Response,
    mut rows: impl Iterator<Item = (&'r Lanes, &'r Lanes)>,
    moments: &mut [Lanes],
    unbinned: &mut Vec<(f64, f64)>,
) {
    let moments = moments.as_chunks_mut::<VECTORS>().0;
    let zero = Lanes::ZERO;
    let blank =
        LocatedRows { y: &Lanes::ZERO, bins: [0; LANES], doublings: [zero; 3], factors: [zero; 2] };
    // Bins that are known well ahead let the processor tell which sums wait for which.
    let mut batch = [blank; 16];
    loop {
        let mut count = 0;
        for (located, (y, weights)) in batch.iter_mut().zip(&mut rows) {
            let (bins, coordinates) = response.y_bins.locate(y.load(simd));
            let doublings = doublings(coordinates);
            let fourths = doublings[2].load(simd);
            let factors = [*weights, (weights.load(simd) * fourths * fourths).into()];
            *located = LocatedRows { y, bins, doublings, factors };
            count += 1;
        }
        for LocatedRows { y, bins, doublings, factors } in &batch[..count] {
            for (lane, &bin) in bins.iter().enumerate() {
                let weight = factors[0].0[lane];
                if let Some(moments) = moments.get_mut(bin) {
                    let powers = powers(simd, doublings, lane);
                    for (moments, factors) in moments.iter_mut().zip(factors) {
                        *moments = powers.mul_add(factors.0[lane], moments.load(simd)).into();
                    }
                } else if weight != 0.0 {
                    unbinned.push((y.0[lane], weight));
                }
            }
        }
        if count < batch.len() {
            return;
        }
    }
}

/// Turns the moments of each bin into the weights of its nodes.
#[inline(always)]
fn to_nodes<S: Simd, const VECTORS: usize>(
    simd: S,
    interpolation: &Interpolation,
    moments: &[Lanes],
    weights: &mut [Lanes],
) {
    for (weights, moments) in weights.as_chunks_mut().0.iter_mut().zip(moments.as_chunks().0) {
        *weights = interpolation.node_weights::<S, VECTORS>(simd, moments);
    }
}
