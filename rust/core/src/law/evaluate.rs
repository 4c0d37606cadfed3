//! All that can be asked of a family, at all of its rows, on many threads.

use super::batch::map_rows;
use super::crps::Crps;
use super::order::Order;
use super::quadrature::over_panels;
use super::quantile::Quantiles;
use super::whole::Table;
use super::{Atom, Family, Law, Need, RowLaw, atoms, knots, shape};
use crate::Result;
use crate::kernel::Quantity;
use crate::runtime::pool::{TASK_COST, Workers};

/// A task has at most this many values.
const MAX_TASK_VALUES: usize = 2048;
/// From this many ascending values at one row, densities take the grid route.
pub const GRID: usize = 32;
/// A pass over all of a law's panels costs as much as a visit to this many training rows.
const SCAN_COST: usize = 20_000;
/// A panel that is narrower than this share of its y holds too few doubles for a polynomial.
const MIN_RELATIVE_WIDTH: f64 = 1e-11;
/// It is cut into this many pieces, on which the density counts as flat.
const COARSE_PIECES: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    /// Exactly at an atom, the pdf is that atom's probability.
    Value(Quantity),
    Log(Quantity),
    /// P(Y = y).
    Pmf,
    LogPmf,
    /// The inverse of the cdf or of the survival function.
    Quantile(Quantity),
    Crps,
}

/// The arguments of a function: the same at each row, or some for each.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub values: &'a [f64],
    pub per_row: usize,
}

impl Arguments<'_> {
    fn at(&self, row: usize) -> &[f64] {
        let start = if self.values.len() == self.per_row { 0 } else { row * self.per_row };
        &self.values[start..][..self.per_row]
    }
}

/// A law, in a form against which any function can be integrated.
pub struct Measure {
    pub atoms: Vec<Atom>,
    /// For each panel on which the density is smooth: its two ends, then its probability per unit of
    /// the panel's length at some points across it.
    pub panels: Vec<f64>,
}

/// The laws of a family at `rows` rows.
pub struct Laws<'a> {
    pub family: &'a dyn Family,
    pub rows: usize,
    pub workers: &'a Workers<'a>,
}

impl Laws<'_> {
    /// Fills `results` with each row's values in turn. NaN gives NaN.
    pub fn evaluate(
        &self,
        function: Function,
        arguments: Arguments,
        results: &mut [f64],
    ) -> Result<()> {
        if results.is_empty() {
            return Ok(());
        }
        self.fill_in_tasks(function, arguments, results)?;
        if arguments.per_row > 1 && !self.family.law().is_signed() {
            for (row, results) in results.chunks_mut(arguments.per_row).enumerate() {
                keep_monotone(function, arguments.at(row), results);
            }
        }
        Ok(())
    }

    /// The mean and the variance at each row.
    pub fn moments(&self) -> Result<Vec<(f64, f64)>> {
        self.each(Need::Moments, 0, |law| law.moments())
    }

    /// -E ln pdf(Y) at each row.
    pub fn entropies(&self) -> Result<Vec<f64>> {
        self.each(Need::Everything, SCAN_COST, entropy)
    }

    /// The ends of the intervals of highest density that hold the probability `level`, at each row.
    pub fn regions(&self, level: f64) -> Result<Vec<Vec<f64>>> {
        self.each(Need::Everything, SCAN_COST, |law| shape::region(law, level))
    }

    /// The atoms and the local maxima at each row.
    pub fn modes(&self) -> Result<Vec<Vec<f64>>> {
        self.each(Need::Everything, SCAN_COST, shape::modes)
    }

    /// The likeliest value at each row.
    pub fn highest_modes(&self) -> Result<Vec<f64>> {
        self.each(Need::Everything, SCAN_COST, shape::mode)
    }

    /// Each row's law, with its density at these ascending `fractions` of the way across each panel.
    pub fn measures(&self, fractions: &[f64]) -> Result<Vec<Measure>> {
        self.each(Need::Everything, SCAN_COST, |law| measure(law, fractions))
    }

    fn each<Output: Send>(
        &self,
        need: Need,
        cost: usize,
        work: impl Fn(&mut dyn Law) -> Result<Output> + Sync,
    ) -> Result<Vec<Output>> {
        let Self { family, rows, workers } = *self;
        let cost = cost + family.cost();
        let order = Order::of(family, rows, cost, workers)?;
        let in_turn = |law: &mut Box<dyn RowLaw + '_>, turn| {
            law.select(order.row(turn), need)?;
            work(&mut **law)
        };
        let mut outputs = map_rows(workers, rows, cost, || family.law(), in_turn)?;
        order.restore(&mut outputs, 1);
        Ok(outputs)
    }

    /// A task is a stretch of `results`: several whole rows, or a part of a long one.
    fn fill_in_tasks(
        &self,
        function: Function,
        arguments: Arguments,
        results: &mut [f64],
    ) -> Result<()> {
        let (family, per_row) = (self.family, arguments.per_row);
        let (need, cost) = match function {
            Function::Value(_) | Function::Pmf => (Need::Values(per_row), 30 * per_row),
            Function::Log(_) | Function::LogPmf => (Need::Logs(per_row), 60 * per_row),
            Function::Quantile(_) => (Need::Everything, 600 * per_row),
            Function::Crps => (Need::Everything, SCAN_COST + 1000 * per_row),
        };
        let cost = cost + family.cost();
        let order = Order::of(family, self.rows, cost, self.workers)?;
        let rows_per_task = (TASK_COST / cost).clamp(1, MAX_TASK_VALUES.div_ceil(per_row));
        let size =
            if per_row > MAX_TASK_VALUES { MAX_TASK_VALUES } else { rows_per_task * per_row };
        let tasks = results.chunks_mut(size).enumerate();
        let state = || (family.law(), None);
        self.workers.run(
            cost * self.rows,
            tasks,
            state,
            |(law, selected), (task, mut results)| {
                let mut position = task * size;
                while !results.is_empty() {
                    let (turn, start) = (position / per_row, position % per_row);
                    let row = order.row(turn);
                    let count = results.len().min(per_row - start);
                    let own = results.split_off_mut(..count).expect("a prefix");
                    if selected.replace(row) != Some(row) {
                        law.select(row, need)?;
                    }
                    let y = &arguments.at(row)[start..][..count];
                    apply(&mut **law, function, y, own, per_row >= GRID)?;
                    position += count;
                }
                Ok(())
            },
        )?;
        order.restore(results, per_row);
        Ok(())
    }
}

/// One law's `function` at each y. With `many`, ascending y may take the grid route.
fn apply(
    law: &mut dyn Law,
    function: Function,
    y: &[f64],
    results: &mut [f64],
    many: bool,
) -> Result<()> {
    let is_whole = law.is_whole();
    match function {
        Function::Value(Quantity::Pdf) if many && is_grid(y) => law.densities(y, results),
        Function::Value(quantity) => fill(y, results, |y| match limit(quantity, y) {
            Some(value) => Ok(value),
            None => law.value(quantity, y),
        }),
        Function::Log(quantity) => fill(y, results, |y| match limit(quantity, y) {
            Some(value) => Ok(value.ln()),
            None => log_value(law, quantity, y),
        }),
        Function::Pmf => fill(y, results, |y| match is_whole && y.fract() == 0.0 {
            true => law.value(Quantity::Pdf, y),
            false => Ok(0.0),
        }),
        Function::LogPmf => fill(y, results, |y| match is_whole && y.fract() == 0.0 {
            true => law.log_value(Quantity::Pdf, y),
            false => Ok(f64::NEG_INFINITY),
        }),
        Function::Quantile(tail) => {
            let mut quantiles = Quantiles::of(law)?;
            fill(y, results, |probability| quantiles.solve(law, tail, probability))
        }
        Function::Crps if is_whole => {
            let table = Table::of(law)?;
            fill(y, results, |y| Ok(table.crps(y)))
        }
        Function::Crps => {
            let crps = Crps::of(law)?;
            fill(y, results, |y| crps.at(law, y))
        }
    }?;
    put_atoms(law, function, y, results);
    Ok(())
}

fn fill(
    arguments: &[f64],
    results: &mut [f64],
    mut function: impl FnMut(f64) -> Result<f64>,
) -> Result<()> {
    for (&argument, result) in arguments.iter().zip(results) {
        *result = if argument.is_nan() { argument } else { function(argument)? };
    }
    Ok(())
}

/// Exactly at an atom, the pdf and the pmf are its probability.
fn put_atoms(law: &dyn Law, function: Function, y: &[f64], results: &mut [f64]) {
    let of_probability = match function {
        Function::Value(Quantity::Pdf) | Function::Pmf => std::convert::identity,
        Function::Log(Quantity::Pdf) | Function::LogPmf => f64::ln,
        _ => return,
    };
    for atom in atoms(law) {
        for (_, result) in y.iter().zip(&mut *results).filter(|(y, _)| **y == atom.y) {
            *result = of_probability(atom.probability);
        }
    }
}

fn is_grid(y: &[f64]) -> bool {
    y.is_sorted() && y[0].is_finite() && y[y.len() - 1].is_finite()
}

/// The value at an infinite y.
fn limit(quantity: Quantity, y: f64) -> Option<f64> {
    let is_certain = quantity == if y > 0.0 { Quantity::Cdf } else { Quantity::Sf };
    y.is_infinite().then_some(f64::from(is_certain))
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

/// Removes the decreases that rounding leaves in a cdf at ascending y.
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

fn entropy(law: &mut dyn Law) -> Result<f64> {
    if law.is_whole() {
        return Ok(Table::of(law)?.entropy());
    }
    let surprise = |value: f64| if value > 0.0 { -value.ln() } else { 0.0 };
    let mut sum: f64 =
        atoms(law).iter().map(|atom| atom.probability * surprise(atom.probability)).sum();
    for (y, weight) in over_panels(&knots(law)) {
        let density = law.value(Quantity::Pdf, y)?;
        sum += weight * density * surprise(density);
    }
    Ok(sum)
}

fn measure(law: &mut dyn Law, fractions: &[f64]) -> Result<Measure> {
    if law.is_whole() {
        return Ok(Measure { atoms: Table::of(law)?.atoms(), panels: Vec::new() });
    }
    let (knots, atoms) = (knots(law), atoms(law));
    let across = |ends: &[f64]| {
        let (from, to) = (ends[0], ends[1]);
        fractions.iter().map(move |fraction| to.min(from + fraction * (to - from)))
    };
    let y: Vec<f64> = knots.windows(2).flat_map(across).collect();
    let mut densities = vec![0.0; y.len()];
    law.densities(&y, &mut densities)?;

    let mut panels = Vec::with_capacity(y.len() + 2 * knots.len());
    for (ends, densities) in knots.windows(2).zip(densities.chunks(fractions.len())) {
        let (from, to) = (ends[0], ends[1]);
        if to - from >= MIN_RELATIVE_WIDTH * from.abs() {
            panels.extend(ends);
            panels.extend(densities.iter().map(|density| density * (to - from)));
            continue;
        }
        // Where doubles are too coarse to sample the density, the cdf still has the probability.
        let mut cuts: Vec<f64> = (0..COARSE_PIECES)
            .map(|piece| from + (to - from) * f64::from(piece) / f64::from(COARSE_PIECES))
            .chain([to])
            .collect();
        cuts.dedup();
        for piece in cuts.windows(2) {
            let rise = law.value(Quantity::Cdf, piece[1])? - law.value(Quantity::Cdf, piece[0])?;
            let atom = atoms.iter().find(|atom| atom.y == piece[1]);
            let probability = rise - atom.map_or(0.0, |atom| atom.probability);
            panels.extend(piece);
            panels.extend(fractions.iter().map(|_| probability));
        }
    }
    Ok(Measure { atoms, panels })
}
