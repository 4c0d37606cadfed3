//! The product kernel over the predictors: continuous columns first, then discrete ones.

use crate::index::Bound;
use crate::kernel::Kernel;
use crate::numeric::simd::*;

/// A point is brought to within this many bandwidths of the data, where squares still have digits.
pub const FARTHEST: f64 = 1e6;

/// The kernel exp(-penalty - decay |difference|) between different levels, and 1 on a match.
#[derive(Clone, Copy, Debug)]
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

/// Scaled to peak at 1.
#[derive(Clone, Debug)]
pub struct ProductKernel {
    pub kernel: Kernel,
    pub inverse_bandwidths: Vec<f64>,
    pub discrete: Vec<Discrete>,
}

impl ProductKernel {
    pub fn new(kernel: Kernel, bandwidths: &[f64], discrete: Vec<Discrete>) -> Self {
        Self {
            kernel,
            inverse_bandwidths: bandwidths.iter().map(|h| h.recip()).collect(),
            discrete,
        }
    }

    /// The kernel whose logarithm is this one's over `variance`, if it is Gaussian.
    pub fn widened(&self, variance: f64) -> Self {
        let mut wide = self.clone();
        wide.inverse_bandwidths.iter_mut().for_each(|inverse| *inverse /= variance.sqrt());
        for column in &mut wide.discrete {
            (column.penalty, column.decay) = (column.penalty / variance, column.decay / variance);
        }
        wide
    }

    pub fn continuous(&self) -> usize {
        self.inverse_bandwidths.len()
    }

    pub fn columns(&self) -> usize {
        self.continuous() + self.discrete.len()
    }

    pub fn centred<'a>(&'a self, x: &'a [f64]) -> Centred<'a> {
        let (continuous, levels) = x.split_at(self.continuous());
        let compact = Some(&self.kernel).filter(|kernel| !kernel.is_gaussian());
        let (inverse_bandwidths, discrete) = (&self.inverse_bandwidths[..], &self.discrete[..]);
        Centred { compact, continuous, inverse_bandwidths, levels, discrete }
    }

    /// Sets `moved` to `x`, moved along a line towards the data if it is absurdly far from them.
    pub fn approach(&self, ranges: &[(f64, f64)], x: &[f64], moved: &mut Vec<f64>) {
        x.clone_into(moved);
        let columns = || ranges.iter().zip(&self.inverse_bandwidths).zip(x);
        let share = columns()
            .map(|((&(low, high), inverse), &x)| {
                FARTHEST / inverse / (0.5 * x - 0.5 * x.clamp(low, high)).abs()
            })
            .fold(f64::MAX, f64::min);
        if share < 1.0 {
            for (moved, ((&(low, high), _), &x)) in moved.iter_mut().zip(columns()) {
                *moved = x.clamp(low, high) * (1.0 - share) + x * share;
            }
        }
    }

    /// Roughly how far the log kernel falls over `distance` in one column.
    pub fn fall(&self, column: usize, distance: f64) -> f64 {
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

    /// The same, for a caller that knows the number of continuous columns as a constant.
    #[inline(always)]
    pub fn with_dimension(self, d: usize) -> Self {
        Self {
            continuous: &self.continuous[..d],
            inverse_bandwidths: &self.inverse_bandwidths[..d],
            ..self
        }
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

    /// Adds -2 ln(K(z)/K(0)).
    #[inline(always)]
    fn add_column<S: Simd>(self, z: Vector<S>, sum: Vector<S>) -> Vector<S> {
        match self.compact {
            None => z.mul_add(z, sum),
            Some(kernel) => kernel.log_shape(z).mul_add(-2.0, sum),
        }
    }
}

impl Bound for Centred<'_> {
    /// The most that the log kernel can be.
    #[inline(always)]
    fn at<S: Simd>(&self, simd: S, boxes: &[[Lanes; 2]]) -> Vector<S> {
        let (ranges, levels) = boxes.split_at(self.continuous.len());
        let mut sum = splat(simd, 0.0);
        for ((range, &x), &inverse) in
            ranges.iter().zip(self.continuous).zip(self.inverse_bandwidths)
        {
            sum = self.add_column(gap(simd, range, x) * inverse, sum);
        }
        sum *= -0.5;
        for ((range, &level), column) in levels.iter().zip(self.levels).zip(self.discrete) {
            let gap = gap(simd, range, level);
            sum += only(gap.simd_gt(0.0), gap.mul_add(-column.decay, -column.penalty.max(0.0)));
        }
        sum
    }
}

/// The distance from x to each of eight intervals.
#[inline(always)]
fn gap<S: Simd>(simd: S, [low, high]: &[Lanes; 2], x: f64) -> Vector<S> {
    (low.load(simd) - x).max(x - high.load(simd)).max(0.0)
}
