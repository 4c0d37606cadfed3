//! The product kernel over the predictors: continuous columns first, then discrete ones.
//!
//! k(x, X) = Π K(zⱼ)/K(0) × Π exp(-penaltyⱼ - decayⱼ |Xⱼ - xⱼ|), where zⱼ = (Xⱼ - xⱼ)/hⱼ and the
//! second product is over the discrete columns that differ (Li and Racine, 2007, chapter 4). It
//! never exceeds 1. Its *exponent* is -ln k, which for Gaussian columns is |z|²/2.

use super::Kernel;
use crate::numeric::simd::*;

/// A point is brought to within twice this many bandwidths of the rows. Further out, squared
/// distances would lose the digits that tell the rows apart.
pub const MAX_DISTANCE: f64 = 1e6;

/// The kernel exp(-penalty - decay |difference|) between different levels, and 1 on a match.
#[derive(Clone, Copy, Debug, Default)]
pub struct Discrete {
    pub penalty: f64,
    pub decay: f64,
}

impl Discrete {
    #[inline(always)]
    fn log_kernel<S: Simd>(self, distance: Vector<S>) -> Vector<S> {
        let differing = distance.mul_add(-self.decay, -self.penalty);
        // A negative penalty moves the peak off the match.
        only(distance.simd_gt(0.0), differing) + self.penalty.min(0.0)
    }
}

#[derive(Clone, Debug, Default)]
pub struct ProductKernel {
    pub kernel: Kernel,
    pub inverse_bandwidths: Vec<f64>,
    pub discrete: Vec<Discrete>,
}

impl ProductKernel {
    pub fn new(kernel: Kernel, bandwidths: &[f64], discrete: Vec<Discrete>) -> Self {
        let inverse_bandwidths = bandwidths.iter().map(|h| h.recip()).collect();
        Self { kernel, inverse_bandwidths, discrete }
    }

    pub fn continuous(&self) -> usize {
        self.inverse_bandwidths.len()
    }

    pub fn columns(&self) -> usize {
        self.continuous() + self.discrete.len()
    }

    /// Becomes a copy of `other`, in the memory that it has.
    pub fn copy_from(&mut self, other: &Self) {
        self.kernel.clone_from(&other.kernel);
        self.inverse_bandwidths.clone_from(&other.inverse_bandwidths);
        self.discrete.clone_from(&other.discrete);
    }

    /// Divides the exponent of a Gaussian kernel by `variance`.
    pub fn widen(&mut self, variance: f64) {
        let factor = variance.sqrt();
        for inverse in &mut self.inverse_bandwidths {
            *inverse /= factor;
        }
        for column in &mut self.discrete {
            column.penalty /= variance;
            column.decay /= variance;
        }
    }

    /// Makes the kernel flat in each column where `x` is NaN, and puts 0 there.
    pub fn drop_missing(&mut self, x: &mut [f64]) {
        let continuous = self.continuous();
        for (column, value) in x.iter_mut().enumerate().filter(|(_, value)| value.is_nan()) {
            *value = 0.0;
            match column.checked_sub(continuous) {
                None => self.inverse_bandwidths[column] = 0.0,
                Some(discrete) => self.discrete[discrete] = Discrete::default(),
            }
        }
    }

    pub fn centred<'a>(&'a self, x: &'a [f64]) -> Centred<'a> {
        let (continuous, levels) = x.split_at(self.continuous());
        Centred {
            compact: Some(&self.kernel).filter(|kernel| !kernel.is_gaussian()),
            continuous,
            inverse_bandwidths: &self.inverse_bandwidths,
            levels,
            discrete: &self.discrete,
        }
    }

    /// Sets `moved` to `x`, moved along a line towards the rows if it is absurdly far from them.
    ///
    /// `ranges` has the least and the greatest value of each column. NaN stays NaN.
    pub fn approach(&self, ranges: &[(f64, f64)], x: &[f64], moved: &mut Vec<f64>) {
        x.clone_into(moved);
        let mut kept_share = 1f64;
        for ((&(low, high), inverse), &x) in ranges.iter().zip(&self.inverse_bandwidths).zip(x) {
            // Halving first keeps the difference finite.
            let half_distance = (0.5 * x - 0.5 * x.clamp(low, high)).abs();
            kept_share = kept_share.min(MAX_DISTANCE / inverse / half_distance);
        }
        if kept_share < 1.0 {
            for (x, &(low, high)) in moved[..self.continuous()].iter_mut().zip(ranges) {
                *x = x.clamp(low, high) * (1.0 - kept_share) + *x * kept_share;
            }
        }
    }

    /// One column's term of the exponent at `distance`, as if the kernel were Gaussian.
    pub fn exponent(&self, column: usize, distance: f64) -> f64 {
        match self.inverse_bandwidths.get(column) {
            Some(inverse) => 0.5 * (distance * inverse).powi(2),
            None if distance > 0.0 => {
                let Discrete { penalty, decay } = self.discrete[column - self.continuous()];
                penalty + decay * distance
            }
            None => 0.0,
        }
    }
}

/// A point that is ready for a search, and the kernel that holds there.
#[derive(Default)]
pub struct LocalKernel {
    /// Flat in the columns that the point lacks.
    pub kernel: ProductKernel,
    /// Not absurdly far from the rows, and 0 where it is missing.
    pub x: Vec<f64>,
}

impl LocalKernel {
    /// `ranges` has the least and the greatest value of each column of the rows.
    pub fn move_to(&mut self, kernel: &ProductKernel, ranges: &[(f64, f64)], x: &[f64]) {
        kernel.approach(ranges, x, &mut self.x);
        self.kernel.copy_from(kernel);
        self.kernel.drop_missing(&mut self.x);
    }
}

/// The kernel around one point. A loop can keep a copy of it in registers.
#[derive(Clone, Copy)]
pub struct Centred<'a> {
    compact: Option<&'a Kernel>,
    continuous: &'a [f64],
    inverse_bandwidths: &'a [f64],
    levels: &'a [f64],
    discrete: &'a [Discrete],
}

impl Centred<'_> {
    pub fn columns(self) -> usize {
        self.continuous.len() + self.levels.len()
    }

    pub fn is_gaussian(self) -> bool {
        self.compact.is_none()
    }

    /// The same, for a caller that knows the number of continuous columns as a constant.
    #[inline(always)]
    pub fn with_dimension(self, d: usize) -> Self {
        Self {
            continuous: &self.continuous[..d],
            inverse_bandwidths: &self.inverse_bandwidths[..d],
            ..self
        }
    }

    /// The same, for a caller that knows it to be Gaussian, with this many discrete columns.
    #[inline(always)]
    pub fn as_gaussian(self, discrete: usize) -> Self {
        Self { compact: None, discrete: &self.discrete[..discrete], ..self }
    }

    /// The log kernel at eight rows.
    #[inline(always)]
    pub fn log_kernel<S: Simd>(self, simd: S, rows: &[Lanes]) -> Vector<S> {
        let (values, levels) = rows.split_at(self.continuous.len());
        let mut sum = splat(simd, 0.0);
        for ((values, &x), &inverse) in
            values.iter().zip(self.continuous).zip(self.inverse_bandwidths)
        {
            sum = self.add_column((values.load(simd) - x) * inverse, sum);
        }
        sum *= -0.5;
        for (j, column) in self.discrete.iter().enumerate() {
            sum += column.log_kernel((levels[j].load(simd) - self.levels[j]).abs());
        }
        sum
    }

    /// The most that the log kernel can be in each of eight boxes, given each column's two ends.
    #[inline(always)]
    pub fn upper_bound<S: Simd>(self, simd: S, boxes: &[[Lanes; 2]]) -> Vector<S> {
        let (ranges, levels) = boxes.split_at(self.continuous.len());
        let mut sum = splat(simd, 0.0);
        for ((range, &x), &inverse) in
            ranges.iter().zip(self.continuous).zip(self.inverse_bandwidths)
        {
            sum = self.add_column(distance_to(simd, range, x) * inverse, sum);
        }
        sum *= -0.5;
        for ((range, &level), column) in levels.iter().zip(self.levels).zip(self.discrete) {
            let distance = distance_to(simd, range, level);
            let differing = distance.mul_add(-column.decay, -column.penalty.max(0.0));
            sum += only(distance.simd_gt(0.0), differing);
        }
        sum
    }

    /// Adds -2 ln(K(z)/K(0)).
    #[inline(always)]
    fn add_column<S: Simd>(self, z: Vector<S>, sum: Vector<S>) -> Vector<S> {
        match self.compact {
            None => z.mul_add(z, sum),
            Some(kernel) => kernel.log_shape(z).mul_add(-2.0, sum),
        }
    }
}

/// The distance from x to each of eight intervals.
#[inline(always)]
fn distance_to<S: Simd>(simd: S, [low, high]: &[Lanes; 2], x: f64) -> Vector<S> {
    (low.load(simd) - x).max(x - high.load(simd)).max(0.0)
}
