//! Vectors of eight doubles, and the elementary functions on them.
//!
//! Code inside [`vectorised!`] is compiled once for each instruction set, and chosen at run time.
//! Whatever it calls with vectors must be `#[inline(always)]`, closures included.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};
use std::sync::OnceLock;

pub use fearless_simd::prelude::*;
use fearless_simd::{Level, f64x8, mask64x8};

pub const LANES: usize = 8;
pub type Vector<S> = f64x8<S>;

/// A vector in memory, aligned to a cache line.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct Lanes(pub [f64; LANES]);

impl Lanes {
    pub const ZERO: Self = Self([0.0; LANES]);
    pub const ONE: Self = Self([1.0; LANES]);

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Vector<S> {
        Vector::load_array_ref(simd, &self.0)
    }

    /// Up to eight values, with the last one repeated to fill the vector.
    #[inline(always)]
    pub fn padded(values: &[f64]) -> Self {
        match values.first_chunk() {
            Some(&whole) => Self(whole),
            None => Self(std::array::from_fn(|lane| values[lane.min(values.len() - 1)])),
        }
    }

    /// The values at up to eight `indices`, with the last one repeated to fill the vector.
    #[inline(always)]
    pub fn gather(values: &[f64], indices: &[u32]) -> Self {
        let mut lanes = [values[indices[indices.len() - 1] as usize]; LANES];
        for (lane, &index) in lanes.iter_mut().zip(indices) {
            *lane = values[index as usize];
        }
        Self(lanes)
    }
}

impl<S: Simd> From<Vector<S>> for Lanes {
    #[inline(always)]
    fn from(vector: Vector<S>) -> Self {
        Self(vector.to_array())
    }
}

/// Evaluates `$body` with `$simd` as the instruction set in use.
macro_rules! vectorised {
    (|$simd:ident| $body:expr) => {
        fearless_simd::dispatch!($crate::numeric::simd::instruction_set().1, $simd => $body)
    };
}
pub(crate) use vectorised;

/// Evaluates `$body` with `$d` as a constant in the common dimensions, so that its loops unroll and
/// its sums stay in registers. It has three forms:
///
/// - `unrolled!(dimension, |d| …)` has no sums.
/// - `unrolled!(dimension, [zero], |d, sums| …)` has at least d sums, as for a gradient.
/// - `unrolled!(dimension, zero, |d, sums| …)` has d + d(d + 1)/2, as for a gradient and a Hessian.
macro_rules! unrolled {
    ($dimension:expr, |$d:ident| $body:expr) => {
        unrolled!($dimension, [()], |$d, _sums| $body)
    };
    ($dimension:expr, [$zero:expr], |$d:ident, $sums:ident| $body:expr) => {
        unrolled!($dimension, $zero, false, $d, $sums, $body, 1 2 3 4 5)
    };
    ($dimension:expr, $zero:expr, |$d:ident, $sums:ident| $body:expr) => {
        unrolled!($dimension, $zero, true, $d, $sums, $body, 1 2 3 4 5)
    };
    ($dimension:expr, $zero:expr, $triangle:literal, $d:ident, $sums:ident, $body:expr, $($common:literal)*) => {
        match $dimension {
            $($common => {
                let $d = $common;
                let $sums = &mut [$zero; $common * ($common + 3) / 2][..];
                $body
            })*
            $d => {
                let $sums = &mut vec![$zero; if $triangle { $d * ($d + 3) / 2 } else { $d }][..];
                $body
            }
        }
    };
}
pub(crate) use unrolled;

/// The instruction sets that this CPU has, fastest first.
pub fn instruction_sets() -> Vec<(&'static str, Level)> {
    let best = Level::new();
    let faster = [
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        ("avx512", best.as_avx512().map(Level::Avx512)),
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        ("avx2", best.as_avx2().map(Level::Avx2)),
        #[cfg(target_arch = "aarch64")]
        ("neon", best.as_neon().map(Level::Neon)),
        ("portable", Some(Level::baseline())),
    ];
    faster.into_iter().filter_map(|(name, level)| Some((name, level?))).collect()
}

/// The instruction set in use: the one that `CONDENS_SIMD` names, or else the fastest.
#[inline]
pub fn instruction_set() -> (&'static str, Level) {
    static CHOSEN: OnceLock<(&str, Level)> = OnceLock::new();
    *CHOSEN.get_or_init(|| {
        let wanted = std::env::var("CONDENS_SIMD").unwrap_or_default();
        let sets = instruction_sets();
        *sets.iter().find(|set| set.0 == wanted).unwrap_or(&sets[0])
    })
}

#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f64) -> Vector<S> {
    Vector::splat(simd, value)
}

/// `value` where `mask` holds, and zero elsewhere.
#[inline(always)]
pub fn only<S: Simd>(mask: mask64x8<S>, value: Vector<S>) -> Vector<S> {
    mask.select(value, splat(value.simd, 0.0))
}

/// The polynomial with these coefficients, lowest power first.
#[inline(always)]
pub fn polynomial<S: Simd>(coefficients: &[f64], x: Vector<S>) -> Vector<S> {
    let (&highest, rest) = coefficients.split_last().expect("a coefficient");
    let mut sum = splat(x.simd, highest);
    for &coefficient in rest.iter().rev() {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

/// The same from its even and its odd powers, which halves the chain of dependent steps.
#[inline(always)]
fn interleaved<S: Simd, const TERMS: usize>(
    coefficients: &[f64; TERMS],
    x: Vector<S>,
) -> Vector<S> {
    let (&[even, odd], rest) = coefficients.as_chunks().0.split_last().expect("a pair");
    let square = x * x;
    let mut even = splat(x.simd, even);
    let mut odd = splat(x.simd, odd);
    for pair in rest.iter().rev() {
        (even, odd) = (even.mul_add(square, pair[0]), odd.mul_add(square, pair[1]));
    }
    odd.mul_add(x, even)
}

/// Adding this rounds a double to an integer, and leaves that integer in the low bits.
pub const ROUNDER: f64 = (3u64 << 51) as f64;

/// eˣ for x ≤ 709, to a relative 1e-13. Zero below -708, where the result would be subnormal.
#[inline(always)]
pub fn exp<S: Simd>(x: Vector<S>) -> Vector<S> {
    // 1 + r p(r), where p is the Chebyshev interpolant of (eʳ - 1)/r on |r| ≤ ln(2)/2.
    const SERIES: [f64; 10] = [
        1.0,
        1.0,
        0.49999999999797934,
        0.16666666666648303,
        0.041666666890957,
        0.008333333353717156,
        0.0013888821677630362,
        0.0001984120875699232,
        2.4876164022625967e-5,
        2.7625102005388108e-6,
    ];
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let fraction = interleaved(&SERIES, (rounded - ROUNDER).mul_add(-LN_2, x));
    let scaled = Vector::from_bits(fraction.to_bits() + (rounded.to_bits() << 52));
    only(x.simd_gt(-708.0), scaled)
}

/// ln x, with x raised to at least the smallest normal double.
#[inline(always)]
pub fn ln<S: Simd>(x: Vector<S>) -> Vector<S> {
    let bits = x.max(f64::MIN_POSITIVE).to_bits();
    let biased = (bits + (1f64.to_bits() - (SQRT_2 / 2.0).to_bits())) >> 52;
    let mantissa = Vector::from_bits(bits - (biased << 52) + 1f64.to_bits());
    let exponent = Vector::from_bits(biased + ROUNDER.to_bits()) - (ROUNDER + 1023.0);
    // ln m = 2 artanh s.
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let series = [1.0, 3.0, 5.0, 7.0, 9.0, 11.0, 13.0, 15.0, 17.0].map(|odd| 2.0 / odd);
    exponent.mul_add(LN_2, s * polynomial(&series, s * s))
}

/// P(N > u) exp(u²/2) for a standard normal N and u ≥ 0, to a relative 1e-13.
#[inline(always)]
pub fn scaled_normal_tail<S: Simd>(u: Vector<S>) -> Vector<S> {
    // The Chebyshev interpolant of (u + 5) times the function, in (u - 5)/(u + 5).
    const SERIES: [f64; 20] = [
        0.7691930497500528,
        -0.6653825028900581,
        0.495305615972024,
        -0.3135331566710513,
        0.16502036610253326,
        -0.06911863871473506,
        0.020795067675161146,
        -0.002993376659754937,
        -0.0007978751567242407,
        0.0005448983126115378,
        -5.9353852045100835e-5,
        -4.9759820036289045e-5,
        1.663025345697153e-5,
        3.973457806958714e-6,
        -2.695048632667045e-6,
        -3.247876074565676e-7,
        3.668371450571978e-7,
        3.0471123231448204e-8,
        -3.233226355029132e-8,
        -2.4975832390645836e-9,
    ];
    let inverse = 1.0 / (u + 5.0);
    interleaved(&SERIES, inverse.mul_add(-10.0, 1.0)) * inverse
}

#[cfg(test)]
mod tests {
    use super::*;

    macro_rules! assert_matches {
        ($function:ident, $oracle:expr, $points:expr) => {
            for (name, level) in instruction_sets() {
                for x in $points {
                    let got = fearless_simd::dispatch!(level, simd => $function(splat(simd, x))[0]);
                    let expected: f64 = $oracle(x);
                    assert!((got - expected).abs() <= 2e-13 * expected.abs(), "{name} at {x}");
                }
            }
        };
    }

    fn steps(from: f64, to: f64) -> impl Iterator<Item = f64> {
        (0..=9973).map(move |step| from + (to - from) * f64::from(step) / 9973.0)
    }

    #[test]
    fn exp_matches_libm() {
        assert_matches!(exp, libm::exp, steps(-700.0, 700.0));
        assert_matches!(exp, libm::exp, [0.0, -1e300, f64::NEG_INFINITY].into_iter());
    }

    #[test]
    fn ln_matches_libm() {
        assert_matches!(ln, libm::log, steps(-700.0, 700.0).map(libm::exp));
        assert_matches!(ln, libm::log, steps(0.5, 2.0));
    }

    #[test]
    fn normal_tail_matches_libm() {
        let oracle = |u: f64| 0.5 * libm::erfc(u / SQRT_2) * libm::exp(0.5 * u * u);
        assert_matches!(scaled_normal_tail, oracle, steps(0.0, 20.0));
    }
}
