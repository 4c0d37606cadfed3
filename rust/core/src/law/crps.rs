//! The continuous ranked probability score, CRPS(y) = ∫ (F(t) - [t ≥ y])² dt.
//!
//! F is smooth between knots, and jumps only at them. The integrals of F² and (1 - F)² over whole
//! panels are summed once, so each y costs only the panel that it splits (Gneiting and Raftery, 2007).

use super::quadrature::gauss_legendre;
use super::{Law, knots};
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
        let mut below = vec![0.0; knots.len()];
        let mut above = vec![0.0; knots.len()];
        for (panel, ends) in knots.windows(2).enumerate() {
            let squares = Squares::over(law, ends[0], ends[1])?;
            below[panel + 1] = below[panel] + squares.cdf;
            above[panel] = squares.sf;
        }
        for knot in (1..above.len()).rev() {
            above[knot - 1] += above[knot];
        }
        Ok(Self { knots, below, above })
    }

    pub fn at(&self, law: &mut dyn Law, y: f64) -> Result<f64> {
        let next = self.knots.partition_point(|&knot| knot < y);
        Ok(match (next.checked_sub(1), self.knots.get(next)) {
            (Some(last), Some(&end)) => {
                let before = Squares::over(law, self.knots[last], y)?.cdf;
                let after = Squares::over(law, y, end)?.sf;
                self.below[last] + before + after + self.above[next]
            }
            // Outside the knots, F is 0 or 1.
            (Some(last), None) => self.below[last] + (y - self.knots[last]),
            (None, _) => self.above[0] + (self.knots[0] - y),
        })
    }
}

/// ∫F² and ∫(1 - F)² over an interval without knots.
#[derive(Default)]
struct Squares {
    cdf: f64,
    sf: f64,
}

impl Squares {
    fn over(law: &mut dyn Law, from: f64, to: f64) -> Result<Self> {
        let mut sums = Self::default();
        for (y, weight) in gauss_legendre(from, to) {
            let cdf = law.value(Quantity::Cdf, y)?;
            sums.cdf += weight * cdf * cdf;
            sums.sf += weight * (1.0 - cdf) * (1.0 - cdf);
        }
        Ok(sums)
    }
}
