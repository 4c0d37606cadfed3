//! Highest-density regions and modes, from a fine scan of the density.

use super::{Law, knots};
use crate::Result;
use crate::kernel::Quantity;

/// The scan cuts each panel between knots into this many pieces, unless the knots are dense already.
const PIECES: usize = 16;
/// A mode must stand this far above the valleys around it, as a share of the peak.
const PROMINENCE: f64 = 1e-3;

pub struct Scan {
    y: Vec<f64>,
    densities: Vec<f64>,
    peak: f64,
}

impl Scan {
    pub fn of(law: &mut dyn Law) -> Result<Self> {
        let knots = knots(law);
        let pieces = (PIECES * 1024 / knots.len()).clamp(4, PIECES);
        let mut y = Vec::with_capacity(pieces * knots.len());
        for panel in knots.windows(2) {
            let step = (panel[1] - panel[0]) / pieces as f64;
            y.extend((0..pieces).map(|piece| panel[1].min(panel[0] + step * piece as f64)));
        }
        y.extend(knots.last());
        let mut densities = vec![0.0; y.len()];
        law.densities(&y, &mut densities)?;
        let peak = densities.iter().copied().fold(0.0, f64::max);
        Ok(Self { y, densities, peak })
    }

    /// The ends of the intervals of highest density that hold the mass `level`.
    pub fn region(mut self, law: &mut dyn Law, level: f64) -> Result<Vec<f64>> {
        // On a plateau the mass would jump with the threshold, so lean it a little.
        let lean = 1e-7 / self.y.len() as f64;
        (0..)
            .zip(&mut self.densities)
            .for_each(|(k, density)| *density *= 1.0 - lean * f64::from(k));
        let (mut low, mut high, mut ends) = (0.0, self.peak, Vec::new());
        for _ in 0..100 {
            let threshold = 0.5 * (low + high);
            self.cross(threshold, &mut ends);
            let mut mass = 0.0;
            for interval in ends.chunks(2) {
                mass += law.value(Quantity::Cdf, interval[1])?
                    - law.value(Quantity::Cdf, interval[0])?;
            }
            if (mass - level).abs() < 1e-10 {
                break;
            }
            *(if mass > level { &mut low } else { &mut high }) = threshold;
        }
        Ok(ends)
    }

    /// Sets `ends` to where the scan, joined by lines, rises over `threshold` and falls back.
    fn cross(&self, threshold: f64, ends: &mut Vec<f64>) {
        ends.clear();
        let (mut next, mut inside) = (0, false);
        while let Some(skipped) =
            self.densities[next..].iter().position(|&f| (f > threshold) != inside)
        {
            (next, inside) = (next + skipped, !inside);
            ends.push(next.checked_sub(1).map_or(self.y[0], |last| {
                let share = (threshold - self.densities[last])
                    / (self.densities[next] - self.densities[last]);
                self.y[last] + share * (self.y[next] - self.y[last])
            }));
        }
        ends.extend(self.y.last().filter(|_| inside));
    }

    /// The local maxima, ascending. A bound can be one.
    pub fn modes(&self, law: &mut dyn Law) -> Result<Vec<f64>> {
        let (mut modes, margin) = (Vec::new(), PROMINENCE * self.peak);
        let (mut valley, mut summit) = (0.0, None);
        for (index, &density) in self.densities.iter().chain(&[f64::MIN]).enumerate() {
            match summit {
                None if density > valley + margin => summit = Some(index),
                None => valley = density.min(valley),
                Some(best) if density > self.densities[best] => summit = Some(index),
                Some(best) if density < self.densities[best] - margin => {
                    modes.push(self.climb(law, best)?);
                    (valley, summit) = (density, None);
                }
                Some(_) => {}
            }
        }
        Ok(modes)
    }

    /// The maximum near a point of the scan, by halving a step to either side of it.
    fn climb(&self, law: &mut dyn Law, index: usize) -> Result<f64> {
        let (low, high) =
            (self.y[index.saturating_sub(1)], self.y[(index + 1).min(self.y.len() - 1)]);
        let (mut best, mut step) = (self.y[index], 0.5 * (high - low));
        let mut height = law.value(Quantity::Pdf, best)?;
        for _ in 0..18 {
            step *= 0.5;
            for y in [low.max(best - step), high.min(best + step)] {
                let density = law.value(Quantity::Pdf, y)?;
                if density > height * (1.0 + 1e-14) {
                    (best, height) = (y, density);
                }
            }
        }
        Ok(best)
    }
}
