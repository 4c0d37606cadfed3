//! Quantiles: the least y at which the cdf reaches a level.
//!
//! A level that falls in the jump of an atom gives that atom. Between atoms, Newton's method runs on
//! the logarithm of the nearer tail, which is close to linear however deep the level. It never leaves
//! a [`Bracket`] of the root. On the whole numbers the search doubles its stride until it has a
//! bracket, and then bisects.

use super::whole::nearest;
use super::{Atom, Law, atoms};
use crate::Result;
use crate::kernel::Quantity;
use crate::numeric::bracket::Bracket;

/// Below this probability, values that are merely close in absolute terms will not do.
const FAR_TAIL: f64 = 1e-3;
/// The relative error that is left in the probability of a quantile.
const PRECISION: f64 = 5e-11;
/// Within this relative error, Newton's method is trusted to converge quadratically.
const SMALL_EXCESS: f64 = 5e-6;
/// Doubling and halving cross the whole range of doubles in fewer steps than this.
const MAX_STEPS: usize = 4400;

/// A level, as the probability of the nearer tail.
#[derive(Clone, Copy)]
struct Level {
    tail: Quantity,
    probability: f64,
}

impl Level {
    fn new(tail: Quantity, probability: f64) -> Self {
        let is_lower = (tail == Quantity::Cdf) == (probability <= 0.5);
        let tail = if is_lower { Quantity::Cdf } else { Quantity::Sf };
        Self { tail, probability: probability.min(1.0 - probability) }
    }

    /// 1 if the tail grows with y, and -1 if it shrinks.
    fn direction(self) -> f64 {
        if self.tail == Quantity::Cdf { 1.0 } else { -1.0 }
    }

    fn cdf(self) -> f64 {
        if self.tail == Quantity::Cdf { self.probability } else { 1.0 - self.probability }
    }

    fn is_far(self) -> bool {
        self.probability < FAR_TAIL
    }

    /// The logarithm of `quantity` at y, by the cheapest route that is accurate at this level.
    fn log_value(self, law: &mut dyn Law, quantity: Quantity, y: f64) -> Result<f64> {
        if self.is_far() { law.log_value(quantity, y) } else { law.value(quantity, y).map(f64::ln) }
    }

    /// How far the cdf has passed the level, in logarithms, where the tail has this logarithm.
    fn excess(self, log_tail: f64) -> f64 {
        self.direction() * (log_tail - self.probability.ln())
    }
}

/// A point of the cdf.
#[derive(Clone, Copy)]
struct Known {
    cdf: f64,
    y: f64,
    density: f64,
}

/// The quantiles of one law.
pub struct Quantiles {
    mean: f64,
    deviation: f64,
    support: (f64, f64),
    atoms: Vec<Atom>,
    /// Points of the cdf found so far, ascending, from which later searches start.
    known: Vec<Known>,
}

impl Quantiles {
    pub fn of(law: &mut dyn Law) -> Result<Self> {
        let (mean, variance) = law.rough_moments()?;
        let (support, atoms) = (law.support(), atoms(law));
        Ok(Self { mean, deviation: variance.sqrt(), support, atoms, known: Vec::new() })
    }

    /// The y at which `tail`, the cdf or the survival function, reaches `probability`.
    pub fn solve(&mut self, law: &mut dyn Law, tail: Quantity, probability: f64) -> Result<f64> {
        if !(0.0..=1.0).contains(&probability) {
            return Ok(f64::NAN);
        }
        let level = Level::new(tail, probability);
        if level.probability == 0.0 {
            return Ok(if level.tail == Quantity::Cdf { self.support.0 } else { self.support.1 });
        }
        if law.is_whole() {
            return self.search_whole_numbers(law, level);
        }
        let (mut low, mut high) = self.support;
        for atom in &self.atoms {
            let tail = level.log_value(law, level.tail, atom.y)?.exp();
            let passed_by = level.direction() * (tail - level.probability);
            if passed_by < -PRECISION * level.probability {
                low = atom.y.next_up();
            } else if passed_by < atom.probability {
                return Ok(atom.y);
            } else {
                high = atom.y.next_down();
                break;
            }
        }
        self.newton(law, level, low, high.max(low))
    }

    /// A start from the quantiles on either side, or else from a normal law.
    fn guess(&self, level: Level, next: usize) -> f64 {
        match (next.checked_sub(1), self.known.get(next)) {
            (Some(last), Some(&above)) => interpolate(self.known[last], above, level.cdf()),
            (Some(last), None) => self.known[last].y,
            (None, Some(above)) => above.y,
            (None, None) => self.normal_quantile(level),
        }
    }

    /// By Pólya's approximation, which is close at any depth.
    fn normal_quantile(&self, level: Level) -> f64 {
        let probability = level.probability;
        let depth = (-1.6 * (4.0 * probability * (1.0 - probability)).ln()).sqrt();
        self.mean - level.direction() * depth * self.deviation
    }

    fn newton(&mut self, law: &mut dyn Law, level: Level, low: f64, high: f64) -> Result<f64> {
        let next = self.known.partition_point(|known| known.cdf < level.cdf());
        let mut y = self.guess(level, next).max(low).min(high);
        let mut bracket = Bracket::new(low, high, self.deviation);
        let mut log_density = f64::NAN;
        for iteration in 0..MAX_STEPS {
            let log_tail = level.log_value(law, level.tail, y)?;
            let excess = level.excess(log_tail);
            if excess.abs() < PRECISION {
                if iteration > 1 {
                    self.remember(level, y, log_density);
                }
                break;
            }
            if !bracket.narrow(y, excess) {
                break;
            }
            let last_log_density = log_density;
            log_density = level.log_value(law, Quantity::Pdf, y)?;
            let step = -excess * (log_tail - log_density).exp();
            // A step leaves the excess times the change in slope over it, as the last move shows it.
            let slope_change = (log_density - last_log_density) * step / bracket.last_move;
            let is_last = excess.abs() < SMALL_EXCESS && (excess * slope_change).abs() < PRECISION;
            let Some(moved) = bracket.advance(y, step, excess) else { break };
            let is_newton = moved == y + step;
            y = moved;
            if is_last && is_newton {
                self.remember(level, y, log_density);
                break;
            }
        }
        Ok(y)
    }

    fn search_whole_numbers(&mut self, law: &mut dyn Law, level: Level) -> Result<f64> {
        // The cdf is under the level at `below`, and has reached it at `reached`.
        let mut below = self.support.0 - 1.0;
        let mut reached = self.support.1;
        let mut stride = (0.25 * self.deviation).floor().max(1.0);
        let mut k = nearest(self.normal_quantile(level));
        if !level.is_far() {
            let target = level.cdf() - PRECISION * level.probability;
            let next = self.known.partition_point(|known| known.cdf < target);
            below = next.checked_sub(1).map_or(below, |last| self.known[last].y);
            reached = self.known.get(next).map_or(reached, |known| known.y);
        }
        for _ in 0..MAX_STEPS {
            k = k.min(reached - 1.0).max(below + 1.0);
            if !(below < k && k < reached) {
                break;
            }
            let log_tail = level.log_value(law, level.tail, k)?;
            if !level.is_far() {
                self.insert(Level { probability: log_tail.exp(), ..level }.cdf(), k, f64::NAN);
            }
            let has_reached = level.excess(log_tail) >= -PRECISION;
            *(if has_reached { &mut reached } else { &mut below }) = k;
            let middle = (0.5 * below + 0.5 * reached).floor();
            stride = stride.max(k.abs() * f64::EPSILON).ceil();
            k = if has_reached { middle.max(k - stride) } else { middle.min(k + stride) };
            stride *= 2.0;
        }
        Ok(reached)
    }

    fn remember(&mut self, level: Level, y: f64, log_density: f64) {
        if !level.is_far() {
            self.insert(level.cdf(), y, log_density.exp());
        }
    }

    fn insert(&mut self, cdf: f64, y: f64, density: f64) {
        let next = self.known.partition_point(|known| known.y < y);
        self.known.insert(next, Known { cdf, y, density });
    }
}

/// Hermite's cubic for the quantile function, with its slopes limited so that it cannot fall.
fn interpolate(below: Known, above: Known, cdf: f64) -> f64 {
    let width = above.cdf - below.cdf;
    let rise = above.y - below.y;
    let [first, second] = [below, above].map(|end| (width / end.density).min(3.0 * rise) - rise);
    let t = (cdf - below.cdf) / width;
    below.y + t * (rise + (1.0 - t) * (first * (1.0 - t) - second * t))
}
