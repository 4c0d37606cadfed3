//! The kernels on y, mixed by the weights at one x.

use super::Response;
use super::grid::KernelMatrix;
use super::run::Run;
use crate::error_budget::MIN_BINNED_TOLERANCE;
use crate::kernel::Quantity;
use crate::numeric::chebyshev::{Interpolation, doublings, powers};
use crate::numeric::simd::*;

/// A kernel matrix covers at most this many y, which bounds its memory.
const GRID_CHUNK: usize = 2048;

/// Buffers that one thread reuses from point to point.
///
/// Rows are kept as they come for a few values of y. For many they are compressed: those in a slot
/// move to its nodes, and the strays are sorted.
pub struct Mixture<'a> {
    response: &'a Response,
    /// For each slot, Σ weight × tᵏ, where t is a row's place in it. Empty if no slot is in use.
    moments: Vec<Lanes>,
    strays: Vec<(f64, f64)>,
    nodes: Run,
    rows: Run,
    total: f64,
    /// The nodes do not move, so their matrix serves every x for as long as the y stay the same.
    node_matrix: (Vec<f64>, KernelMatrix),
    row_matrix: KernelMatrix,
}

impl<'a> Mixture<'a> {
    pub fn new(response: &'a Response) -> Self {
        let mut nodes = Run::default();
        nodes.origin = response.slots.origin;
        Self {
            response,
            moments: Vec::new(),
            strays: Vec::new(),
            nodes,
            rows: Run::default(),
            total: 1.0,
            node_matrix: Default::default(),
            row_matrix: KernelMatrix::default(),
        }
    }

    /// Starts a mixture whose weights will add up to `total`.
    pub fn clear(&mut self, total: f64) {
        self.total = total;
        self.moments.clear();
        self.strays.clear();
        self.nodes.masses.clear();
        self.rows.positions.clear();
        self.rows.masses.clear();
        self.rows.group = None;
    }

    /// The moments of the slots, to add to.
    pub fn slot_moments(&mut self) -> &mut [Lanes] {
        let slots = &self.response.slots;
        self.moments.resize(slots.count() * slots.vectors(), Lanes::ZERO);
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
            let Run { positions, masses, .. } = &mut self.rows;
            vectorised!(|_simd| {
                positions.extend(rows.clone().map(|row| *row.0));
                masses.extend(rows.map(|row| *row.1));
            });
        }
        if !self.moments.is_empty() {
            self.place_nodes();
        }
    }

    fn compress<'r>(&mut self, rows: impl ExactSizeIterator<Item = (&'r Lanes, &'r Lanes)>) {
        let slots = &self.response.slots;
        if rows.len() * LANES >= slots.count() {
            self.slot_moments();
        }
        let (moments, strays) = (&mut self.moments[..], &mut self.strays);
        vectorised!(|simd| match slots.vectors() {
            1 => scatter::<_, 1>(simd, self.response, rows, moments, strays),
            _ => scatter::<_, 2>(simd, self.response, rows, moments, strays),
        });
        strays.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        for points in strays.chunks(LANES) {
            let position = |lane: usize| points[lane.min(points.len() - 1)].0;
            let mass = |lane: usize| points.get(lane).map_or(0.0, |point| point.1);
            self.rows.positions.push(Lanes(std::array::from_fn(position)));
            self.rows.masses.push(Lanes(std::array::from_fn(mass)));
        }
        self.rows.index(1);
    }

    fn place_nodes(&mut self) {
        let slots = &self.response.slots;
        if self.nodes.positions.is_empty() {
            self.nodes.positions = slots.nodes();
        }
        self.nodes.masses.resize(self.moments.len(), Lanes::ZERO);
        let (moments, masses) = (&self.moments, &mut self.nodes.masses);
        vectorised!(|simd| match slots.vectors() {
            1 => to_nodes::<_, 1>(simd, slots.interpolation, moments, masses),
            _ => to_nodes::<_, 2>(simd, slots.interpolation, moments, masses),
        });
        self.nodes.index(slots.vectors());
    }

    /// Values under this share of one kernel's largest have lost their leading digits.
    pub fn noise(&self) -> f64 {
        match self.rows.group {
            None if self.moments.is_empty() => 1e-280,
            _ if self.response.tolerance < MIN_BINNED_TOLERANCE => 1e-3,
            _ => 2e-5,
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
                let sum = |run: &Run| run.sum(self.response, quantity, y);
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
        let (response, bounds) = (self.response, &self.response.bounds);
        let inside =
            y.partition_point(|&y| y < bounds.lower)..y.partition_point(|&y| y <= bounds.upper);
        let (y, densities) = (&y[inside.clone()], &mut densities[inside]);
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
        if self.strays.len() > GRID_CHUNK {
            for (&y, sum) in y.iter().zip(&mut *densities) {
                let terms = bounds.terms(Quantity::Pdf, y);
                *sum +=
                    terms.map(|term| self.rows.sum(response, Quantity::Pdf, term.2)).sum::<f64>();
            }
        } else if !self.strays.is_empty() {
            for (y, sums) in y.chunks(64).zip(densities.chunks_mut(64)) {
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
        let runs = [&self.nodes, &self.rows];
        let about = |centre| {
            let [nodes, rows] = runs.map(|run| run.moments(centre));
            [0, 1].map(|k| (nodes[k] + rows[k]) / self.total)
        };
        let centre = self.nodes.origin + about(self.nodes.origin)[0];
        let [rounding, second] = about(centre);
        let (centre, mut first) = (centre + rounding, 0.0);
        let mut second = (second - rounding * rounding).max(0.0) + bandwidth * bandwidth;
        for wall in &bounds.walls {
            let beyond = runs.map(|run| run.overshoot(self.response, wall.place, wall.side));
            let shift = wall.turn * (beyond[0] + beyond[1]) / self.total;
            first += shift;
            second += 2.0 * (wall.bound - centre) * shift;
        }
        (centre + first, (second - first * first).max(0.0))
    }

    /// The ends of the support, in a compressed mixture.
    pub fn support(&self) -> (f64, f64) {
        let Response { kernel, bounds, reach, .. } = self.response;
        match (self.strays.first(), self.strays.last()) {
            (Some(first), Some(last)) if !kernel.is_gaussian() => {
                (bounds.lower.max(first.0 - reach), bounds.upper.min(last.0 + reach))
            }
            _ => (bounds.lower, bounds.upper),
        }
    }

    /// Adds, in no order, points that cut a compressed mixture's mass into smooth pieces.
    pub fn add_knots(&self, knots: &mut Vec<f64>) {
        let Response { kernel, bandwidth, bounds, slots, tolerance, reach } = self.response;
        let in_slots =
            (self.moments.iter().step_by(slots.vectors()).enumerate()).map(|(slot, moments)| {
                (slots.origin + slots.centre(slot), reach + 0.5 * slots.width, moments.0[0])
            });
        let parts = in_slots.chain(self.rows.points().map(|(y, mass)| (y, *reach, mass)));
        let (mut heavy, mut light) = (Vec::new(), Vec::new());
        for (y, half, mass) in parts.filter(|part| part.2 != 0.0) {
            let spans =
                if mass.abs() < 10.0 * tolerance * self.total { &mut light } else { &mut heavy };
            // Rounded outwards, so that even the narrowest kernel has a span.
            let (low, high) = ((y - half).next_down(), (y + half).next_up());
            spans.push((bounds.lower.max(low), bounds.upper.min(high)));
        }
        // Heavy tails have many light parts, and a rough integral of each is good enough.
        let step = if kernel.is_gaussian() { *bandwidth } else { 0.25 * bandwidth };
        cover(heavy, step, knots);
        cover(light, 4.0 * step, knots);
        if !kernel.is_gaussian() {
            // A compact kernel has a kink at each end, and may have one at its centre.
            let heavy = self.rows.points().filter(|point| point.1 > 1e3 * tolerance * self.total);
            let kinks = heavy.flat_map(|(y, _)| [y - reach, y, y + reach]);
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

#[inline(always)]
fn scatter<'r, S: Simd, const VECTORS: usize>(
    simd: S,
    response: &Response,
    mut rows: impl Iterator<Item = (&'r Lanes, &'r Lanes)>,
    moments: &mut [Lanes],
    strays: &mut Vec<(f64, f64)>,
) {
    let moments = moments.as_chunks_mut::<VECTORS>().0;
    // Slots that are known well ahead let the processor tell which sums wait for which.
    let mut batch = [([0; LANES], [Lanes::ZERO; 3], [Lanes::ZERO; 2], &Lanes::ZERO); 16];
    loop {
        let mut count = 0;
        for (located, (y, weights)) in batch.iter_mut().zip(&mut rows) {
            let (slots, places) = response.slots.locate(y.load(simd));
            let doublings = doublings(places);
            let fourths = doublings[2].load(simd);
            let factors = [*weights, (weights.load(simd) * fourths * fourths).into()];
            (*located, count) = ((slots, doublings, factors, y), count + 1);
        }
        for (slots, doublings, factors, y) in &batch[..count] {
            for (lane, &slot) in slots.iter().enumerate() {
                if let Some(moments) = moments.get_mut(slot) {
                    let powers = powers(simd, doublings, lane);
                    for (moments, factors) in moments.iter_mut().zip(factors) {
                        *moments = powers.mul_add(factors.0[lane], moments.load(simd)).into();
                    }
                } else if factors[0].0[lane] != 0.0 {
                    strays.push((y.0[lane], factors[0].0[lane]));
                }
            }
        }
        if count < batch.len() {
            return;
        }
    }
}

#[inline(always)]
fn to_nodes<S: Simd, const VECTORS: usize>(
    simd: S,
    interpolation: &Interpolation,
    moments: &[Lanes],
    masses: &mut [Lanes],
) {
    for (masses, moments) in masses.as_chunks_mut().0.iter_mut().zip(moments.as_chunks().0) {
        *masses = interpolation.masses::<S, VECTORS>(simd, moments);
    }
}
