//! Quantiles, by Newton's method on the logarithm of the nearer tail, inside a bracket.

use super::Law;
use crate::Result;
use crate::kernel::Quantity;

/// Below this probability, values that are merely close in absolute terms will not do.
const FAR_TAIL: f64 = 1e-3;

pub struct Quantiles {
    mean: f64,
    deviation: f64,
    support: (f64, f64),
    /// Some quantiles found so far, ascending, from which later ones start.
    known: Vec<Known>,
}

#[derive(Clone, Copy)]
struct Known {
    cdf: f64,
    y: f64,
    density: f64,
}

impl Quantiles {
    pub fn of(law: &mut dyn Law) -> Self {
        let (mean, variance) = law.moments();
        Self { mean, deviation: variance.sqrt(), support: law.support(), known: Vec::new() }
    }

    /// The y at which `tail`, the cdf or the survival function, equals `probability`.
    pub fn solve(&mut self, law: &mut dyn Law, tail: Quantity, probability: f64) -> Result<f64> {
        if !(0.0..=1.0).contains(&probability) {
            return Ok(f64::NAN);
        }
        let lower = (tail == Quantity::Cdf) == (probability <= 0.5);
        let (tail, sign) = if lower { (Quantity::Cdf, 1.0) } else { (Quantity::Sf, -1.0) };
        let probability = probability.min(1.0 - probability);
        let (mut low, mut high) = self.support;
        if probability == 0.0 {
            return Ok(if lower { low } else { high });
        }
        let mut log_value = |quantity, y| match probability < FAR_TAIL {
            true => law.log_value(quantity, y),
            false => law.value(quantity, y).map(f64::ln),
        };
        let cdf = if lower { probability } else { 1.0 - probability };
        let place = self.known.partition_point(|known| known.cdf < cdf);
        let mut y = match (place.checked_sub(1), self.known.get(place)) {
            (Some(last), Some(&above)) => between(self.known[last], above, cdf),
            (Some(last), None) => self.known[last].y,
            (None, Some(above)) => above.y,
            (None, None) => {
                // Close to a normal's quantile, at any depth.
                let depth = (-1.6 * (4.0 * probability * (1.0 - probability)).ln()).sqrt();
                (self.mean - sign * depth * self.deviation).clamp(low, high)
            }
        };
        let (mut stride, mut last_move) = (self.deviation, f64::INFINITY);
        let mut log_density = 0f64;
        // Halving crosses the whole range of doubles in fewer steps than this.
        for iteration in 0..4400 {
            let log_tail = log_value(tail, y)?;
            let excess = sign * (log_tail - probability.ln());
            // Only a value that has been checked will do: beside a plateau, a last step can go far.
            if excess.abs() < 5e-11 {
                if iteration > 1 && probability >= FAR_TAIL {
                    self.known.insert(place, Known { cdf, y, density: log_density.exp() });
                }
                break;
            }
            *(if excess > 0.0 { &mut high } else { &mut low }) = y;
            if high <= low.next_up() {
                break;
            }
            log_density = log_value(Quantity::Pdf, y)?;
            let step = -excess * (log_tail - log_density).exp();
            let limit = if (high - low).is_finite() { 0.5 * last_move } else { 4.0 * stride };
            let next = if (low..=high).contains(&(y + step)) && step.abs() <= limit {
                // A step too small to move y says little where kernels are as narrow as rounding.
                match y + step == y {
                    true if excess > 0.0 => y.next_down(),
                    true => y.next_up(),
                    false => y + step,
                }
            } else if (high - low).is_finite() {
                0.5 * low + 0.5 * high
            } else {
                stride = (2.0 * stride).max(y.abs() * f64::EPSILON);
                y - stride.copysign(excess)
            };
            if next == y || !next.is_finite() {
                break;
            }
            (last_move, y) = ((next - y).abs(), next);
        }
        Ok(y)
    }
}

/// Hermite's cubic for the quantile function, with its slopes limited so that it cannot fall.
fn between(below: Known, above: Known, cdf: f64) -> f64 {
    let (width, rise) = (above.cdf - below.cdf, above.y - below.y);
    let [first, second] = [below, above].map(|end| (width / end.density).min(3.0 * rise) - rise);
    let t = (cdf - below.cdf) / width;
    below.y + t * (rise + (1.0 - t) * (first * (1.0 - t) - second * t))
}
