//! Densities at many ascending y, as a banded matrix times the masses.

use std::ops::Range;

use super::Response;
use super::run::Run;
use crate::numeric::simd::*;

/// The kernels between some y and the points of a run.
#[derive(Default)]
pub struct KernelMatrix {
    /// For each vector of y and each image of it, the vectors of the run that are within reach.
    bands: Vec<Range<usize>>,
    /// For each of those, the kernel between each point and the eight y.
    entries: Vec<[Lanes; LANES]>,
}

impl KernelMatrix {
    pub fn fill(&mut self, response: &Response, run: &Run, y: &[f64]) {
        self.bands.clear();
        self.entries.clear();
        let inverse = response.bandwidth.recip();
        vectorised!(|simd| {
            for y in y.chunks(LANES) {
                for image in &response.bounds.images {
                    let y = Lanes::padded(y).load(simd) * image.sign + image.offset - run.origin;
                    let band =
                        run.band(y.reduce_min() - response.reach, y.reduce_max() + response.reach);
                    for positions in &run.positions[band.clone()] {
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

    /// Adds the density of `run` at each y to `sums`.
    pub fn add_product(&self, response: &Response, run: &Run, sums: &mut [f64]) {
        let mut entries = self.entries.iter();
        let bands = self.bands.chunks(response.bounds.images.len());
        vectorised!(|simd| {
            for (sums, bands) in sums.chunks_mut(LANES).zip(bands) {
                // Independent sums hide the latency of each multiply-add.
                let mut parts = [splat(simd, 0.0); LANES];
                for band in bands {
                    for (masses, block) in run.masses[band.clone()].iter().zip(&mut entries) {
                        for lane in 0..LANES {
                            parts[lane] =
                                block[lane].load(simd).mul_add(masses.0[lane], parts[lane]);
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
