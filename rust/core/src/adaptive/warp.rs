//! A change of scale that tames skewness and outliers.

/// Far enough for any law, and near enough for squares to be finite.
const FARTHEST: f64 = 1e100;

/// t = (g(u) - shift)/stretch with u = (v - origin)/unit.
///
/// g is asinh over the interval `bend`, and follows its tangents beyond. So no
/// value is extrapolated exponentially, and with `bend` at (0, 0) the warp is linear.
#[derive(Clone, Copy, Debug)]
pub struct Warp {
    pub origin: f64,
    pub unit: f64,
    pub bend: (f64, f64),
    pub shift: f64,
    pub stretch: f64,
}

impl Warp {
    pub fn is_linear(&self) -> bool {
        self.bend.0 == self.bend.1
    }

    /// t and dt/dv. An infinite value stays infinite.
    pub fn forward(&self, value: f64) -> (f64, f64) {
        let u = ((value - self.origin) / self.unit).clamp(-FARTHEST, FARTHEST);
        let bent = u.clamp(self.bend.0, self.bend.1);
        let (curve, slope) =
            if bent == 0.0 { (0.0, 1.0) } else { (bent.asinh(), bent.hypot(1.0).recip()) };
        let t = (curve + (u - bent) * slope - self.shift) / self.stretch;
        (if value.is_finite() { t } else { value }, slope / self.unit / self.stretch)
    }

    /// The two t at which the curve meets its tangents.
    pub fn joints(&self) -> [f64; 2] {
        [self.bend.0, self.bend.1].map(|u| (u.asinh() - self.shift) / self.stretch)
    }

    /// The inverse, in units and from the origin.
    pub fn inverse_in_units(&self) -> impl Fn(f64) -> f64 {
        let (low, high) = (self.bend.0.asinh(), self.bend.1.asinh());
        move |t| {
            let g = t * self.stretch + self.shift;
            let bent = g.clamp(low, high);
            let grown = bent.exp();
            0.5 * (grown - grown.recip() + (g - bent) * (grown + grown.recip()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_inverse_and_the_slope_agree_with_the_map() {
        for bend in [(0.0, 0.0), (-1.0, 5.0), (2.0, 9.0), (-1e100, 1e100)] {
            let warp = Warp { origin: 3.0, unit: 2.0, bend, shift: 0.7, stretch: 1.3 };
            for value in [-40.0, 1.5, 3.0, 9.0, 500.0] {
                let (t, slope) = warp.forward(value);
                assert!((3.0 + 2.0 * warp.inverse_in_units()(t) - value).abs() < 1e-10);
                assert!(((warp.forward(value + 1e-6).0 - t) / 1e-6 - slope).abs() < 1e-6);
            }
        }
    }
}
