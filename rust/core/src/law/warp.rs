//! Increasing changes of scale, t = warp(y), that tame skewness and outliers.
//!
//! The inverse hyperbolic sine is linear near 0 and logarithmic far from it, and unlike the
//! logarithm it takes every number (Burbidge, Magee and Robb, 1988).

/// Far enough for any law, and near enough for squares to be finite.
const MAX_UNITS_FROM_ORIGIN: f64 = 1e100;

#[derive(Clone, Copy, Debug)]
pub enum Warp {
    Identity,
    Log,
    Asinh(Asinh),
}

/// t = (g(u) - shift)/stretch with u = (y - origin)/unit.
///
/// g is asinh over the interval `bend`, and follows its tangents beyond. So no value is extrapolated
/// exponentially, and with `bend` at (0, 0) the warp is linear.
#[derive(Clone, Copy, Debug)]
pub struct Asinh {
    pub origin: f64,
    pub unit: f64,
    pub bend: (f64, f64),
    pub shift: f64,
    pub stretch: f64,
}

impl Warp {
    pub fn is_linear(&self) -> bool {
        match self {
            Self::Identity => true,
            Self::Log => false,
            Self::Asinh(asinh) => asinh.bend.0 == asinh.bend.1,
        }
    }

    /// t and dt/dy. An infinite y stays infinite, and the logarithm of a y under 0 is -∞.
    pub fn forward(&self, y: f64) -> (f64, f64) {
        match self {
            Self::Identity => (y, 1.0),
            Self::Log => (y.max(0.0).ln(), y.abs().recip()),
            Self::Asinh(asinh) => asinh.forward(y),
        }
    }

    /// The t at which the warp is not smooth: where a curve meets its tangents.
    pub fn joints(&self) -> Vec<f64> {
        match self {
            Self::Asinh(Asinh { bend, shift, stretch, .. }) if !self.is_linear() => {
                [bend.0, bend.1].map(|u| (u.asinh() - shift) / stretch).to_vec()
            }
            _ => Vec::new(),
        }
    }

    /// The change in t over which the warp's slope changes by a factor of e at most.
    pub fn smooth_length(&self) -> f64 {
        match self {
            _ if self.is_linear() => f64::INFINITY,
            Self::Asinh(asinh) => asinh.stretch.recip(),
            _ => 1.0,
        }
    }

    /// The inverse, with what every t shares worked out once.
    pub fn inverse(&self) -> Inverse {
        match *self {
            Self::Asinh(Asinh { origin, unit, bend, .. }) => {
                Inverse { warp: *self, origin, unit, curve: (bend.0.asinh(), bend.1.asinh()) }
            }
            _ => Inverse { warp: *self, origin: 0.0, unit: 1.0, curve: (0.0, 0.0) },
        }
    }
}

impl Asinh {
    fn forward(&self, y: f64) -> (f64, f64) {
        let u =
            ((y - self.origin) / self.unit).clamp(-MAX_UNITS_FROM_ORIGIN, MAX_UNITS_FROM_ORIGIN);
        let bent = u.clamp(self.bend.0, self.bend.1);
        let (curve, slope) =
            if bent == 0.0 { (0.0, 1.0) } else { (bent.asinh(), bent.hypot(1.0).recip()) };
        let t = (curve + (u - bent) * slope - self.shift) / self.stretch;
        (if y.is_finite() { t } else { y }, slope / self.unit / self.stretch)
    }
}

/// y = origin + unit × u(t). Moments are summed in u, which keeps its digits far from zero.
pub struct Inverse {
    warp: Warp,
    pub origin: f64,
    pub unit: f64,
    /// The values of asinh at the ends of the bend.
    curve: (f64, f64),
}

impl Inverse {
    pub fn at(&self, t: f64) -> f64 {
        self.origin + self.unit * self.in_units(t)
    }

    pub fn in_units(&self, t: f64) -> f64 {
        match self.warp {
            Warp::Identity => t,
            Warp::Log => t.exp(),
            Warp::Asinh(Asinh { shift, stretch, .. }) => {
                let g = t * stretch + shift;
                let bent = g.clamp(self.curve.0, self.curve.1);
                // sinh and cosh, from one exponential.
                let grown = bent.exp();
                0.5 * (grown - grown.recip() + (g - bent) * (grown + grown.recip()))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_inverse_and_the_slope_agree_with_the_map() {
        for bend in [(0.0, 0.0), (-1.0, 5.0), (2.0, 9.0), (-1e100, 1e100)] {
            let warp =
                Warp::Asinh(Asinh { origin: 3.0, unit: 2.0, bend, shift: 0.7, stretch: 1.3 });
            for y in [-40.0, 1.5, 3.0, 9.0, 500.0] {
                let (t, slope) = warp.forward(y);
                assert!((warp.inverse().at(t) - y).abs() < 1e-10);
                assert!(((warp.forward(y + 1e-6).0 - t) / 1e-6 - slope).abs() < 1e-6);
            }
        }
    }
}
