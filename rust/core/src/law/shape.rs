//! Highest-density regions and modes.
//!
//! The region at a level is {y : f(y) > c}, with c such that it holds that probability (Hyndman,
//! 1996). An atom is an infinite density, so atoms come first, the heaviest before the rest. The
//! density is scanned finely between knots, and c is found by the secant method on the law's own cdf.

use std::f64::consts::FRAC_PI_4;

use super::whole::Table;
use super::{Atom, Law, atoms, coarse_knots};
use crate::Result;
use crate::kernel::Quantity;
use crate::numeric::bracket::Bracket;

/// The scan cuts each panel between knots into this many pieces, unless the knots are dense already.
const PIECES: usize = 16;
/// A mode must stand this far above the valleys around it, as a share of the peak.
const PROMINENCE: f64 = 1e-3;
/// An atom with less probability is in no region, and is no mode.
const MIN_ATOM: f64 = 1e-3;
/// The density may jump at a knot if it falls by this factor within one piece.
const STEEP: f64 = 2.0;
/// The foot of such a jump is sought this share of the piece away.
const FOOT: f64 = 1e-6;
/// The error that is left in the probability of a region.
const PRECISION: f64 = 1e-10;
/// Enough to bisect down to the spacing of doubles, with a secant step between bisections.
const MAX_STEPS: usize = 200;

/// The ascending ends of the disjoint intervals of highest density that hold at least `level`.
pub fn region(law: &mut dyn Law, level: f64) -> Result<Vec<f64>> {
    if law.is_whole() {
        return Ok(join(Table::of(law)?.region(level), 1.0));
    }
    let mut atoms = atoms(law);
    atoms.sort_by(|a, b| b.probability.total_cmp(&a.probability));
    let (mut intervals, mut missing) = (Vec::new(), level);
    for atom in &atoms {
        if missing > 0.0 && atom.probability >= MIN_ATOM.min(0.1 * (1.0 - level)) {
            intervals.push([atom.y, atom.y]);
            missing -= atom.probability;
        }
    }
    if missing > 0.0 {
        intervals.extend(Scan::of(law)?.region(law, &atoms, missing)?);
    }
    Ok(join(intervals, 0.0))
}

/// The atoms and the local maxima, ascending. A bound can be one.
pub fn modes(law: &mut dyn Law) -> Result<Vec<f64>> {
    let mut modes = Scan::of(law)?.peaks(law)?;
    let heavy = atoms(law).into_iter().filter(|atom| atom.probability >= MIN_ATOM);
    modes.extend(heavy.map(|atom| atom.y));
    modes.sort_by(f64::total_cmp);
    modes.dedup();
    Ok(modes)
}

/// An atom that holds over half, or else the highest point of the density.
pub fn mode(law: &mut dyn Law) -> Result<f64> {
    if let Some(atom) = atoms(law).iter().find(|atom| atom.probability > 0.5) {
        return Ok(atom.y);
    }
    let (mut best, mut height) = (f64::NAN, f64::NEG_INFINITY);
    for peak in Scan::of(law)?.peaks(law)? {
        let density = law.value(Quantity::Pdf, peak)?;
        if density > height {
            (best, height) = (peak, density);
        }
    }
    Ok(best)
}

/// The ends of the union of intervals, where those at most `gap` apart count as one.
fn join(mut intervals: Vec<[f64; 2]>, gap: f64) -> Vec<f64> {
    intervals.sort_by(|a, b| a[0].total_cmp(&b[0]));
    intervals.dedup_by(|next, kept| {
        let touches = next[0] <= kept[1] + gap;
        if touches {
            kept[1] = kept[1].max(next[1]);
        }
        touches
    });
    intervals.into_flattened()
}

/// About ln(c / highest) for a normal law, by Pólya's approximation. It is finite, and under 0.
fn normal_log_threshold(level: f64) -> f64 {
    FRAC_PI_4 * (1.0 - level * level).clamp(f64::EPSILON, 0.9999).ln()
}

/// The density at ascending y.
struct Scan {
    y: Vec<f64>,
    densities: Vec<f64>,
}

impl Scan {
    fn of(law: &mut dyn Law) -> Result<Self> {
        if law.is_whole() {
            let blocks = Table::of(law)?.blocks;
            let (y, densities) =
                blocks.iter().map(|block| (block.middle().floor(), block.height())).unzip();
            return Ok(Self { y, densities });
        }
        let knots = coarse_knots(law);
        let pieces = (PIECES * 1024 / knots.len()).clamp(4, PIECES);
        let mut y = Vec::with_capacity(pieces * knots.len());
        for panel in knots.windows(2) {
            let step = (panel[1] - panel[0]) / pieces as f64;
            y.extend((0..pieces).map(|piece| panel[1].min(panel[0] + step * piece as f64)));
        }
        y.extend(knots.last());
        let mut densities = vec![0.0; y.len()];
        law.densities(&y, &mut densities)?;
        densities.iter_mut().for_each(|density| *density = density.min(f64::MAX));
        Self { y, densities }.with_jumps(law, pieces)
    }

    /// Repeats each knot at which the density may jump, as at a limit, with the lower of its values.
    fn with_jumps(self, law: &mut dyn Law, pieces: usize) -> Result<Self> {
        let (mut y, mut densities) = (Vec::new(), Vec::new());
        let mut copied = 0;
        for knot in (0..self.y.len()).step_by(pieces) {
            for other in knot.saturating_sub(1)..self.y.len().min(knot + 2) {
                if other != knot && self.densities[knot] > STEEP * self.densities[other] {
                    let foot = self.y[knot] + FOOT * (self.y[other] - self.y[knot]);
                    let place = knot.max(other);
                    y.extend(&self.y[copied..place]);
                    y.push(self.y[knot]);
                    densities.extend(&self.densities[copied..place]);
                    densities.push(law.value(Quantity::Pdf, foot)?);
                    copied = place;
                }
            }
        }
        y.extend(&self.y[copied..]);
        densities.extend(&self.densities[copied..]);
        Ok(Self { y, densities })
    }

    fn highest(&self) -> f64 {
        self.densities.iter().copied().fold(0.0, f64::max)
    }

    /// The intervals of highest density that hold `level`, not counting the atoms in them.
    fn region(mut self, law: &mut dyn Law, atoms: &[Atom], level: f64) -> Result<Vec<[f64; 2]>> {
        // On a plateau the probability would jump with the threshold, so tilt it a little.
        let tilt = 1e-7 / self.y.len() as f64;
        for (index, density) in self.densities.iter_mut().enumerate() {
            *density *= 1.0 - tilt * index as f64;
        }
        // Densities may span hundreds of orders of magnitude, so the search is on ln(c / highest).
        let highest = self.highest();
        let mut bracket = Bracket::new(f64::NEG_INFINITY, 0.0, 1.0);
        let (mut last_log, mut last_excess) = (0.0, level);
        let mut log = normal_log_threshold(level);
        let mut intervals = Vec::new();
        for _ in 0..MAX_STEPS {
            let above = self.above((highest * log.exp()).max(f64::MIN_POSITIVE));
            let mut held = 0.0;
            for &[from, to] in &above {
                let inside = atoms.iter().filter(|atom| from < atom.y && atom.y <= to);
                held += law.value(Quantity::Cdf, to)? - law.value(Quantity::Cdf, from)?;
                held -= inside.map(|atom| atom.probability).sum::<f64>();
            }
            // However small the level, its region is not empty.
            if !above.is_empty() {
                intervals = above;
            }
            let excess = level - held;
            if excess.abs() < PRECISION || !bracket.narrow(log, excess) {
                break;
            }
            let step = -excess * (log - last_log) / (excess - last_excess);
            let Some(next) = bracket.advance(log, step, excess) else { break };
            (last_log, last_excess, log) = (log, excess, next);
        }
        Ok(intervals)
    }

    /// The intervals on which the scan, joined by lines, lies above `threshold`.
    fn above(&self, threshold: f64) -> Vec<[f64; 2]> {
        let Self { y, densities } = self;
        let mut ends = Vec::new();
        let (mut next, mut inside) = (0, false);
        while let Some(skipped) =
            densities[next..].iter().position(|&density| (density > threshold) != inside)
        {
            next += skipped;
            inside = !inside;
            ends.push(next.checked_sub(1).map_or(y[0], |last| {
                let share = (threshold - densities[last]) / (densities[next] - densities[last]);
                y[last] + share * (y[next] - y[last])
            }));
        }
        ends.extend(y.last().filter(|_| inside));
        ends.as_chunks().0.to_vec()
    }

    /// The prominent local maxima of the density, ascending.
    fn peaks(&self, law: &mut dyn Law) -> Result<Vec<f64>> {
        let margin = PROMINENCE * self.highest();
        let mut peaks = Vec::new();
        let (mut valley, mut summit) = (0.0, None);
        for (index, &density) in self.densities.iter().chain(&[f64::MIN]).enumerate() {
            match summit {
                None if density > valley + margin => summit = Some(index),
                None => valley = density.min(valley),
                Some(best) if density > self.densities[best] => summit = Some(index),
                Some(best) if density < self.densities[best] - margin => {
                    peaks.push(if law.is_whole() { self.y[best] } else { self.climb(law, best)? });
                    (valley, summit) = (density, None);
                }
                Some(_) => {}
            }
        }
        Ok(peaks)
    }

    /// The maximum near a point of the scan, by halving a step to either side of it.
    fn climb(&self, law: &mut dyn Law, index: usize) -> Result<f64> {
        let low = self.y[index.saturating_sub(1)];
        let high = self.y[(index + 1).min(self.y.len() - 1)];
        let mut step = 0.5 * (high - low);
        let mut best = self.y[index];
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
