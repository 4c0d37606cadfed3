//! Densities at many ascending y, as a banded matrix of kernels K(yₖ - pⱼ) times the weights.
//!
//! The nodes pⱼ of the bins are the same at every x. So one matrix serves all x, and a density then
//! costs a few dozen multiply-adds and no exponential.

use std::ops::Range;

use super::Response;
use super::points::WeightedPoints;
use crate::numeric::simd::*;

/// The kernels between some y and some weighted points.
#[derive(Default)]
pub struct KernelMatrix {
    /// For each vector of y and each image of it, the vectors of points that are near it.
    bands: Vec<Range<usize>>,
    /// For each of those, the kernel between each point and the eight y.
    entries: Vec<[Lanes; LANES]>,
}

impl KernelMatrix {
    pub fn fill(&mut self, response: &Response, points: &WeightedPoints, y: &[f64]) {
        self.bands.clear();
        self.entries.clear();
        let inverse = response.bandwidth.recip();
        vectorised!(|simd| {
            for y in y.chunks(LANES) {
                for image in &response.bounds.images {
                    let y = Lanes::padded(y).load(simd) * image.sign + image.offset - points.origin;
                    let band = points
                        .band(y.reduce_min() - response.cutoff, y.reduce_max() + response.cutoff);
                    for positions in &points.positions[band.clone()] {
                        let mut block = [Lanes::ZERO; LANES];
                        for (entry, position) in block.iter_mut().zip(positions.0) {
                            *entry =
                                (response.kernel.pdf((y - position) * inverse) * inverse).into();
                        }
                        self.entries.push(block);
                    }
                    self.bands.push(band);
                }
            }
        });
    }

    /// Adds the density of `points` at each y to `sums`.
    pub fn add_product(&self, response: &Response, points: &WeightedPoints, sums: &mut [f64]) {
        let mut entries = self.entries.iter();
        let bands = self.bands.chunks(response.bounds.images.len());
        vectorised!(|simd| {
            for (sums, bands) in sums.chunks_mut(LANES).zip(bands) {
                // Independent sums hide the latency of each multiply-add.
                let mut parts = [splat(simd, 0.0); LANES];
                for band in bands {
                    for (weights, block) in points.weights[band.clone()].iter().zip(&mut entries) {
                        for lane in 0..LANES {
                            parts[lane] =
                                block[lane].load(simd).mul_add(weights.0[lane], parts[lane]);
                        }
                    }
                }
                let [a, b, c, d, e, f, g, h] = parts;
                let total = ((a + b) + (c + d) + ((e + f) + (g + h))).to_array();
                sums.iter_mut().zip(total).for_each(|(sum, part)| *sum += part);
            }
        });
    }
}
