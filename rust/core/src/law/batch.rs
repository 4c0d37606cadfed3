//! The laws at many x, on many threads.

use super::crps::Crps;
use super::quantile::Quantiles;
use super::shape::Scan;
use super::{Estimator, Law, Need, knots};
use crate::kernel::Quantity;
use crate::runtime::pool::Workers;
use crate::{Error, Result};

/// A task has at most this many values, and visits about this many rows.
const TASK_VALUES: usize = 2048;
const TASK_COST: usize = 20_000;
/// From this many ascending values at one x, densities take the grid route.
pub const GRID: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    Value(Quantity),
    Log(Quantity),
    /// The inverse of the cdf or of the survival function.
    Quantile(Quantity),
    Crps,
}

/// The arguments of a function: the same at each x, or a row of them for each.
#[derive(Clone, Copy)]
pub struct Values<'a> {
    pub data: &'a [f64],
    pub per_point: usize,
}

impl Values<'_> {
    fn at(&self, point: usize) -> &[f64] {
        let start = if self.data.len() == self.per_point { 0 } else { point * self.per_point };
        &self.data[start..][..self.per_point]
    }
}

pub struct Batch<'a> {
    pub estimator: &'a dyn Estimator,
    /// One row of predictors for each of `count` points.
    pub points: &'a [f64],
    pub count: usize,
    pub workers: &'a Workers<'a>,
}

impl Batch<'_> {
    /// Fills `results` with a row of values for each point. NaN gives NaN.
    pub fn evaluate(&self, function: Function, values: Values, results: &mut [f64]) -> Result<()> {
        let k = values.per_point;
        if results.is_empty() {
            return Ok(());
        }
        let (need, cost) = match function {
            Function::Value(_) => (Need::Values(k), 30 * k),
            Function::Log(_) => (Need::Logs(k), 60 * k),
            Function::Quantile(_) => (Need::Everything, 600 * k),
            Function::Crps => (Need::Everything, 20_000 + 1000 * k),
        };
        let cost = cost + self.estimator.cost();
        let points = (TASK_COST / cost).clamp(1, TASK_VALUES.div_ceil(k));
        let x = self.finder();
        let size = if k > TASK_VALUES { TASK_VALUES } else { points * k };
        self.indexing(|| {
            let tasks = results.chunks_mut(size).enumerate();
            let estimator = self.estimator;
            let state = || (estimator.law(), usize::MAX);
            self.workers.run(
                cost * self.count,
                tasks,
                state,
                |(law, current), (task, mut results)| {
                    let mut position = task * size;
                    while !results.is_empty() {
                        let (point, start) = (position / k, position % k);
                        let own = results
                            .split_off_mut(..results.len().min(k - start))
                            .expect("a prefix");
                        if std::mem::replace(current, point) != point {
                            law.condition_on(x(point), need)?;
                        }
                        apply(
                            &mut **law,
                            function,
                            k >= GRID,
                            &values.at(point)[start..][..own.len()],
                            own,
                        )?;
                        position += own.len();
                    }
                    Ok(())
                },
            )
        })?;
        if k > 1 && !self.estimator.law().is_signed() {
            for (point, results) in results.chunks_mut(k).enumerate() {
                keep_monotone(function, values.at(point), results);
            }
        }
        Ok(())
    }

    /// The mean and the variance at each point.
    pub fn moments(&self) -> Result<Vec<(f64, f64)>> {
        self.each(Need::Moments, 0, |law| Ok(law.moments()))
    }

    /// The ends of the intervals of highest density that hold the mass `level`, at each point.
    pub fn regions(&self, level: f64) -> Result<Vec<Vec<f64>>> {
        self.each(Need::Everything, 30_000, |law| Scan::of(law)?.region(law, level))
    }

    pub fn modes(&self) -> Result<Vec<Vec<f64>>> {
        self.each(Need::Everything, 20_000, |law| Scan::of(law)?.modes(law))
    }

    /// At each point, for each panel on which the density is smooth: its ends, then the density at
    /// these ascending `shares` of the way across.
    pub fn panels(&self, shares: &[f64]) -> Result<Vec<Vec<f64>>> {
        self.each(Need::Everything, 20_000, |law| {
            let knots = knots(law);
            let across = |ends: &[f64]| {
                let (from, to) = (ends[0], ends[1]);
                shares.iter().map(move |share| to.min(from + share * (to - from)))
            };
            let y: Vec<f64> = knots.windows(2).flat_map(across).collect();
            let mut densities = vec![0.0; y.len()];
            law.densities(&y, &mut densities)?;
            for (ends, densities) in knots.windows(2).zip(densities.chunks_mut(shares.len())) {
                // Where doubles are too coarse to sample the density, the cdf still has the mass.
                let (from, to) = (ends[0], ends[1]);
                if to - from < 1e-12 * from.abs() {
                    let mass = law.value(Quantity::Cdf, to)? - law.value(Quantity::Cdf, from)?;
                    densities.fill(mass / (to - from));
                }
            }
            let panels = knots.windows(2).zip(densities.chunks(shares.len()));
            Ok(panels.flat_map(|(ends, densities)| ends.iter().chain(densities)).copied().collect())
        })
    }

    fn each<Output: Send>(
        &self,
        need: Need,
        cost: usize,
        work: impl Fn(&mut dyn Law) -> Result<Output> + Sync,
    ) -> Result<Vec<Output>> {
        let estimator = self.estimator;
        self.map(
            cost,
            || estimator.law(),
            |law, x| {
                law.condition_on(x, need)?;
                work(&mut **law)
            },
        )
    }

    /// The result of `work` at each point, with one `state` for each thread.
    pub fn map<State, Output: Send>(
        &self,
        cost: usize,
        state: impl Fn() -> State + Sync,
        work: impl Fn(&mut State, &[f64]) -> Result<Output> + Sync,
    ) -> Result<Vec<Output>> {
        let cost = cost + self.estimator.cost();
        let (size, count, x) = (TASK_COST.div_ceil(cost), self.count, self.finder());
        crate::require_room(count * (4 * size_of::<Output>() + 8 * self.estimator.predictors()))?;
        let chunks = self.indexing(|| {
            self.workers.map(
                cost * self.count,
                (0..self.count).step_by(size),
                &state,
                |state, first| {
                    let points = first..count.min(first + size);
                    points.map(|point| work(state, x(point))).collect::<Result<Vec<_>>>()
                },
            )
        })?;
        Ok(chunks.into_iter().flatten().collect())
    }

    /// Finds a point by its number.
    fn finder<'a>(&'a self) -> impl Fn(usize) -> &'a [f64] + Sync {
        let (points, width) = (self.points, self.estimator.predictors());
        move |point| &points[point * width..][..width]
    }

    fn indexing<Output>(&self, mut work: impl FnMut() -> Result<Output>) -> Result<Output> {
        match work() {
            Err(Error::NotIndexed) => self.estimator.index(self.workers).and_then(|()| work()),
            outcome => outcome,
        }
    }
}

fn apply(
    law: &mut dyn Law,
    function: Function,
    many: bool,
    y: &[f64],
    results: &mut [f64],
) -> Result<()> {
    let pairs = y.iter().copied().zip(&mut *results);
    match function {
        Function::Value(Quantity::Pdf) if many && is_grid(y) => law.densities(y, results),
        Function::Value(quantity) => fill(pairs, |y| match limit(quantity, y) {
            Some(value) => Ok(value),
            None => law.value(quantity, y),
        }),
        Function::Log(quantity) => fill(pairs, |y| match limit(quantity, y) {
            Some(value) => Ok(value.ln()),
            None => log_value(law, quantity, y),
        }),
        Function::Quantile(tail) => {
            let mut quantiles = Quantiles::of(law);
            fill(pairs, |probability| quantiles.solve(law, tail, probability))
        }
        Function::Crps => {
            let crps = Crps::of(law)?;
            fill(pairs, |y| crps.at(law, y))
        }
    }
}

fn fill<'a>(
    mut pairs: impl Iterator<Item = (f64, &'a mut f64)>,
    mut function: impl FnMut(f64) -> Result<f64>,
) -> Result<()> {
    pairs.try_for_each(|(argument, result)| {
        *result = if argument.is_nan() { argument } else { function(argument)? };
        Ok(())
    })
}

fn is_grid(y: &[f64]) -> bool {
    y.is_sorted() && y[0].is_finite() && y[y.len() - 1].is_finite()
}

/// The value at an infinite y.
fn limit(quantity: Quantity, y: f64) -> Option<f64> {
    let whole = quantity == if y > 0.0 { Quantity::Cdf } else { Quantity::Sf };
    y.is_infinite().then_some(f64::from(whole))
}

/// Takes a probability near 1 from the other tail, which still has its digits.
fn log_value(law: &mut dyn Law, quantity: Quantity, y: f64) -> Result<f64> {
    let logarithm = law.log_value(quantity, y)?;
    let other = match quantity {
        Quantity::Cdf if logarithm > -0.1 => Quantity::Sf,
        Quantity::Sf if logarithm > -0.1 => Quantity::Cdf,
        _ => return Ok(logarithm),
    };
    Ok((-law.value(other, y)?).ln_1p())
}

/// Removes the falls that rounding leaves in a cdf at ascending y.
fn keep_monotone(function: Function, y: &[f64], results: &mut [f64]) {
    let keep = match function {
        Function::Value(Quantity::Cdf) | Function::Log(Quantity::Cdf) => f64::max,
        Function::Value(Quantity::Sf) | Function::Log(Quantity::Sf) => f64::min,
        _ => return,
    };
    for k in (1..y.len()).filter(|&k| y[k - 1] <= y[k]) {
        results[k] = keep(results[k - 1], results[k]);
    }
}
