//! Bins of y: intervals of equal width, in each of which a few nodes stand for all its rows.
//!
//! Within a bin the kernel is close to a polynomial in the row's response, so Σ wᵢ K(y - Yᵢ) equals
//! a sum over Chebyshev's nodes with signed weights, as in Fong and Darve's (2009) black-box
//! multipole method. Bins exist only where rows are dense. The other rows are summed as they are.

use crate::numeric::chebyshev::Interpolation;
use crate::numeric::simd::*;

/// Bins lie within this many widths of the median, so that an outlier stretches nothing.
const MAX_BINS_FROM_MEDIAN: f64 = 8192.0;
/// An interval is a bin if it and two neighbours on each side hold this many pilot rows.
const MIN_PILOT_ROWS: u32 = 4;

pub struct YBins {
    pub origin: f64,
    pub width: f64,
    /// Each bin's centre, in widths from the origin. Ascending.
    pub centres: Vec<i32>,
    pub interpolation: &'static Interpolation,
    /// The bin of each interval from the first bin to the last, and one more at each end.
    /// Where there is none it holds the number of bins.
    lookup: Vec<u32>,
}

impl YBins {
    /// Bins wherever `pilot` is not sparse, with `vectors` of nodes in each.
    pub fn plan(pilot: &[f64], width: f64, vectors: usize) -> Self {
        if pilot.is_empty() {
            return Self::new(0.0, width, Vec::new(), vectors);
        }
        let origin = *pilot.to_vec().select_nth_unstable_by(pilot.len() / 2, f64::total_cmp).1;
        let intervals: Vec<i32> = (pilot.iter().map(|y| (y - origin) / width))
            .filter(|widths| widths.abs() < MAX_BINS_FROM_MEDIAN)
            .map(|widths| widths.round_ties_even() as i32)
            .collect();
        // The margin lets the outermost rows' neighbours have two neighbours of their own.
        let first = intervals.iter().min().map_or(0, |least| least - 4);
        let last = intervals.iter().max().map_or(0, |greatest| greatest + 4);
        let mut counts = vec![0; (last - first + 1) as usize];
        intervals.iter().for_each(|interval| counts[(interval - first) as usize] += 1);
        let centres = ((first + 2..).zip(counts.windows(5)))
            .filter(|(_, around)| around.iter().sum::<u32>() >= MIN_PILOT_ROWS)
            .map(|(centre, _)| centre);
        Self::new(origin, width, centres.collect(), vectors)
    }

    pub fn new(origin: f64, width: f64, centres: Vec<i32>, vectors: usize) -> Self {
        let (first, last) = (centres.first().unwrap_or(&0), centres.last().unwrap_or(&0));
        let mut lookup = vec![centres.len() as u32; (last - first + 3) as usize];
        for (bin, centre) in (0..).zip(&centres) {
            lookup[(centre - first + 1) as usize] = bin;
        }
        Self { origin, width, centres, interpolation: Interpolation::on(vectors), lookup }
    }

    pub fn count(&self) -> usize {
        self.centres.len()
    }

    /// The vectors of nodes in each bin.
    pub fn vectors(&self) -> usize {
        self.interpolation.nodes.len()
    }

    /// A bin's centre, measured from the origin.
    pub fn centre(&self, bin: usize) -> f64 {
        f64::from(self.centres[bin]) * self.width
    }

    /// All nodes, measured from the origin.
    pub fn nodes(&self) -> Vec<Lanes> {
        let within = |bin| {
            let position = move |t: f64| self.centre(bin) + 0.5 * self.width * t;
            self.interpolation.nodes.iter().map(move |nodes| Lanes(nodes.0.map(position)))
        };
        (0..self.count()).flat_map(within).collect()
    }

    /// The bin of each y, or the number of bins where it has none, and its coordinate in [-1, 1].
    #[inline(always)]
    pub fn locate<S: Simd>(&self, y: Vector<S>) -> ([usize; LANES], Vector<S>) {
        let before = f64::from(self.centres.first().unwrap_or(&0) - 1);
        let after = before + (self.lookup.len() - 1) as f64;
        let widths = ((y - self.origin) * self.width.recip()).max(before).min(after);
        let rounded = widths + ROUNDER;
        let intervals = (rounded - before).to_bits().to_array();
        let mut bins = [0; LANES];
        for (bin, interval) in bins.iter_mut().zip(intervals) {
            *bin = self.lookup[interval as u32 as usize] as usize;
        }
        (bins, (widths - (rounded - ROUNDER)) * 2.0)
    }
}
