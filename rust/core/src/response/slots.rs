//! Equal intervals of y. In each, a few nodes stand for all its rows.

use crate::numeric::chebyshev::Interpolation;
use crate::numeric::simd::*;

/// Slots lie within this many widths of the median, so that an outlier stretches nothing.
const WINDOW: f64 = 8192.0;
/// An interval is a slot if it and two neighbours on each side hold this many pilot rows.
const FEWEST_ROWS: u32 = 4;

pub struct Slots {
    pub origin: f64,
    pub width: f64,
    /// Each slot's centre, in widths from the origin. Ascending.
    pub centres: Vec<i32>,
    pub interpolation: &'static Interpolation,
    /// The slot of each interval from the first slot to the last, and one more at each end.
    /// Where there is none it holds the number of slots.
    lookup: Vec<u32>,
}

impl Slots {
    /// Slots wherever `pilot` is not sparse, with `vectors` of nodes in each.
    pub fn plan(pilot: &[f64], width: f64, vectors: usize) -> Self {
        if pilot.is_empty() {
            return Self::new(0.0, width, Vec::new(), vectors);
        }
        let origin = *pilot.to_vec().select_nth_unstable_by(pilot.len() / 2, f64::total_cmp).1;
        let places: Vec<i32> = (pilot.iter().map(|y| (y - origin) / width))
            .filter(|place| place.abs() < WINDOW)
            .map(|place| (place + ROUNDER).to_bits() as i32)
            .collect();
        let first = places.iter().min().map_or(0, |least| least - 4);
        let last = places.iter().max().map_or(0, |greatest| greatest + 4);
        let mut counts = vec![0; (last - first + 1) as usize];
        places.iter().for_each(|place| counts[(place - first) as usize] += 1);
        let centres = ((first + 2..).zip(counts.windows(5)))
            .filter(|(_, around)| around.iter().sum::<u32>() >= FEWEST_ROWS)
            .map(|(centre, _)| centre);
        Self::new(origin, width, centres.collect(), vectors)
    }

    pub fn new(origin: f64, width: f64, centres: Vec<i32>, vectors: usize) -> Self {
        let (first, last) = (centres.first().unwrap_or(&0), centres.last().unwrap_or(&0));
        let mut lookup = vec![centres.len() as u32; (last - first + 3) as usize];
        for (slot, centre) in (0..).zip(&centres) {
            lookup[(centre - first + 1) as usize] = slot;
        }
        Self { origin, width, centres, interpolation: Interpolation::on(vectors), lookup }
    }

    pub fn count(&self) -> usize {
        self.centres.len()
    }

    /// The vectors of nodes in each slot.
    pub fn vectors(&self) -> usize {
        self.interpolation.nodes.len()
    }

    /// A slot's centre, measured from the origin.
    pub fn centre(&self, slot: usize) -> f64 {
        f64::from(self.centres[slot]) * self.width
    }

    /// All nodes, measured from the origin.
    pub fn nodes(&self) -> Vec<Lanes> {
        let within = |slot| {
            let place = move |t: f64| self.centre(slot) + 0.5 * self.width * t;
            self.interpolation.nodes.iter().map(move |nodes| Lanes(nodes.0.map(place)))
        };
        (0..self.count()).flat_map(within).collect()
    }

    /// The slot of each y, or the number of slots where it has none, and its place in [-1, 1].
    #[inline(always)]
    pub fn locate<S: Simd>(&self, y: Vector<S>) -> ([usize; LANES], Vector<S>) {
        let before = f64::from(self.centres.first().unwrap_or(&0) - 1);
        let after = before + (self.lookup.len() - 1) as f64;
        let place = ((y - self.origin) * self.width.recip()).max(before).min(after);
        let rounded = place + ROUNDER;
        let intervals = (rounded - before).to_bits().to_array();
        let mut slots = [0; LANES];
        for (slot, interval) in slots.iter_mut().zip(intervals) {
            *slot = self.lookup[interval as u32 as usize] as usize;
        }
        (slots, (place - (rounded - ROUNDER)) * 2.0)
    }
}
