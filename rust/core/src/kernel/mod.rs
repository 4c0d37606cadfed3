//! Kernels of one variable. Each is a density with unit variance, so that a bandwidth is always a
//! standard deviation (Hayfield and Racine, 2008).

pub mod product;

use std::f64::consts::PI;

use crate::numeric::simd::*;

pub const NORMAL_PEAK: f64 = 0.3989422804014327;

/// Outside its support a compact kernel's logarithm is this times -u², in place of -∞. It then
/// vanishes beside any row in the window, and an empty window still has nearest rows.
const OUTSIDE: f64 = 1e6;

/// A logarithm below this stands for a compact kernel's zero.
pub const LOG_ZERO: f64 = -OUTSIDE;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantity {
    Pdf,
    Cdf,
    Sf,
}

#[derive(Clone, Debug, Default)]
pub enum Kernel {
    #[default]
    Gaussian,
    Compact(Compact),
}

/// Polynomials in the depth inside the support, 1 - |u|/radius, so that the edge keeps its digits.
#[derive(Clone, Debug)]
pub struct Compact {
    radius: f64,
    peak: f64,
    density: Vec<f64>,
    /// P(U > |u|).
    tail: Vec<f64>,
    /// E max(U - |u|, 0).
    overshoot: Vec<f64>,
}

impl Compact {
    /// `shape` has the density's coefficients, lowest power first, up to a factor.
    fn new(shape: &[f64]) -> Self {
        let integral = |series: &[f64], step: f64| -> Vec<f64> {
            let terms = (1..).zip(series).map(|(k, c)| step * c / f64::from(k));
            std::iter::once(0.0).chain(terms).collect()
        };
        let at_centre = |series: &[f64]| series.iter().sum::<f64>();
        let once = integral(shape, 1.0);
        let half_mass = at_centre(&once);
        // Integration by parts gives the second moment from the third integral.
        let radius = (half_mass / (2.0 * at_centre(&integral(&integral(&once, 1.0), 1.0)))).sqrt();
        let density: Vec<f64> = shape.iter().map(|c| c / (2.0 * half_mass * radius)).collect();
        let tail = integral(&density, radius);
        Self {
            radius,
            peak: at_centre(&density),
            overshoot: integral(&tail, radius),
            density,
            tail,
        }
    }

    #[inline(always)]
    fn at<S: Simd>(&self, series: &[f64], u: Vector<S>) -> Vector<S> {
        let depth = u.abs().mul_add(-1.0 / self.radius, 1.0);
        only(depth.simd_gt(0.0), polynomial(series, depth))
    }
}

#[inline(always)]
fn log_of_compact<S: Simd>(value: Vector<S>, u: Vector<S>) -> Vector<S> {
    value.simd_gt(0.0).select(ln(value), u * u * -OUTSIDE)
}

impl Kernel {
    pub fn named(name: &str) -> Option<Self> {
        let power = |base: &[f64], exponent| {
            (0..exponent).fold(vec![1.0], |left, _| {
                let mut product = vec![0.0; left.len() + base.len() - 1];
                for (i, a) in left.iter().enumerate() {
                    (product[i..].iter_mut().zip(base)).for_each(|(sum, b)| *sum += a * b);
                }
                product
            })
        };
        let parabola = [0.0, 2.0, -1.0];
        let shape = match name {
            "gaussian" => return Some(Self::Gaussian),
            "uniform" => vec![1.0],
            "triangular" => vec![0.0, 1.0],
            "epanechnikov" => power(&parabola, 1),
            "biweight" => power(&parabola, 2),
            "triweight" => power(&parabola, 3),
            "tricube" => power(&[0.0, 3.0, -3.0, 1.0], 3),
            // Taylor's series of sin(π depth/2), which has converged by its twentieth term.
            "cosine" => (0..20)
                .map(|k| {
                    let size: f64 = (1..=k).map(|j| PI / 2.0 / j as f64).product();
                    [0.0, size, 0.0, -size][k % 4]
                })
                .collect(),
            _ => return None,
        };
        Some(Self::Compact(Compact::new(&shape)))
    }

    pub fn is_gaussian(&self) -> bool {
        matches!(self, Self::Gaussian)
    }

    pub fn peak(&self) -> f64 {
        match self {
            Self::Gaussian => NORMAL_PEAK,
            Self::Compact(compact) => compact.peak,
        }
    }

    /// The distance beyond which the kernel is under `share` of its peak.
    pub fn radius(&self, share: f64) -> f64 {
        match self {
            Self::Gaussian => (-2.0 * share.ln()).sqrt(),
            Self::Compact(compact) => compact.radius,
        }
    }

    /// ln(K(u)/K(0)).
    #[inline(always)]
    pub fn log_shape<S: Simd>(&self, u: Vector<S>) -> Vector<S> {
        match self {
            Self::Gaussian => u * u * -0.5,
            Self::Compact(compact) => {
                log_of_compact(compact.at(&compact.density, u) * (1.0 / compact.peak), u)
            }
        }
    }

    #[inline(always)]
    pub fn pdf<S: Simd>(&self, u: Vector<S>) -> Vector<S> {
        match self {
            Self::Gaussian => exp((u * -0.5).mul_add(u, NORMAL_PEAK.ln())),
            Self::Compact(compact) => compact.at(&compact.density, u),
        }
    }

    #[inline(always)]
    pub fn cdf<S: Simd>(&self, u: Vector<S>) -> Vector<S> {
        let tail = match self {
            Self::Gaussian => exp(u * u * -0.5) * scaled_normal_tail(u.abs()),
            Self::Compact(compact) => compact.at(&compact.tail, u),
        };
        u.simd_lt(0.0).select(tail, 1.0 - tail)
    }

    /// The logarithm of `quantity` at u, which does not underflow.
    #[inline(always)]
    pub fn log_value<S: Simd>(&self, quantity: Quantity, u: Vector<S>) -> Vector<S> {
        let u = match quantity {
            Quantity::Pdf => return self.log_shape(u) + self.peak().ln(),
            Quantity::Cdf => u,
            Quantity::Sf => -u,
        };
        match self {
            Self::Gaussian => {
                let scaled = scaled_normal_tail(u.abs());
                let exponent = u * u * -0.5;
                let below = u.simd_lt(0.0);
                ln(below.select(scaled, 1.0 - scaled * exp(exponent))) + only(below, exponent)
            }
            Self::Compact(_) => log_of_compact(self.cdf(u), u),
        }
    }

    /// E max(U - u, 0) for u ≥ 0.
    #[inline(always)]
    pub fn overshoot<S: Simd>(&self, u: Vector<S>) -> Vector<S> {
        match self {
            Self::Gaussian => exp(u * u * -0.5) * (NORMAL_PEAK - u * scaled_normal_tail(u)),
            Self::Compact(compact) => compact.at(&compact.overshoot, u),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kernel_is_a_density_with_unit_variance() {
        for name in
            "gaussian uniform triangular epanechnikov biweight triweight tricube cosine".split(' ')
        {
            let kernel = Kernel::named(name).unwrap();
            let steps = 100_000;
            let step = kernel.radius(1e-20) / f64::from(steps);
            let mut moments = [0.0; 3];
            for u in (0..steps).map(|index| (f64::from(index) + 0.5) * step) {
                let mass = step * vectorised!(|simd| kernel.pdf(splat(simd, u))[0]);
                (moments.iter_mut().zip([1.0, u, u * u])).for_each(|(sum, g)| *sum += mass * g);
            }
            let (cdf, overshoot) = vectorised!(|simd| {
                let centre = splat(simd, 0.0);
                (kernel.cdf(centre)[0], kernel.overshoot(centre)[0])
            });
            for (got, expected) in moments.into_iter().zip([cdf, overshoot, 0.5]) {
                assert!((got - expected).abs() < 1e-8, "{name}: {got} for {expected}");
            }
            assert!((cdf - 0.5).abs() < 1e-12, "{name}");
        }
    }
}
