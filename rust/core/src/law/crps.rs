//! The continuous ranked probability score, ∫ (F(t) - [t ≥ y])² dt.

use super::{Law, gauss_legendre, knots};
use crate::Result;
use crate::kernel::Quantity;

pub struct Crps {
    knots: Vec<f64>,
    /// At each knot, ∫F² up to it.
    below: Vec<f64>,
    /// At each knot, ∫(1 - F)² from it on.
    above: Vec<f64>,
}

impl Crps {
    pub fn of(law: &mut dyn Law) -> Result<Self> {
        let knots = knots(law);
        let (mut below, mut above) = (vec![0.0], Vec::new());
        for panel in knots.windows(2) {
            let [lower, upper] = squares(law, panel[0], panel[1])?;
            below.push(below[below.len() - 1] + lower);
            above.push(upper);
        }
        above.push(0.0);
        for knot in (1..above.len()).rev() {
            above[knot - 1] += above[knot];
        }
        Ok(Self { knots, below, above })
    }

    pub fn at(&self, law: &mut dyn Law, y: f64) -> Result<f64> {
        let next = self.knots.partition_point(|&knot| knot < y);
        Ok(match (next.checked_sub(1), self.knots.get(next)) {
            (Some(last), Some(&end)) => {
                let inside = squares(law, self.knots[last], y)?[0] + squares(law, y, end)?[1];
                self.below[last] + inside + self.above[next]
            }
            (Some(last), None) => self.below[last] + (y - self.knots[last]),
            (None, _) => self.above[0] + (self.knots[0] - y),
        })
    }
}

/// ∫F² and ∫(1 - F)² over an interval without knots.
fn squares(law: &mut dyn Law, from: f64, to: f64) -> Result<[f64; 2]> {
    let mut sums = [0.0; 2];
    for (y, weight) in gauss_legendre(from, to) {
        let cdf = law.value(Quantity::Cdf, y)?;
        sums[0] += weight * cdf * cdf;
        sums[1] += weight * (1.0 - cdf) * (1.0 - cdf);
    }
    Ok(sums)
}
