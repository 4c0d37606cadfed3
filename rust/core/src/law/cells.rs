//! A law on the whole numbers: k gets what a continuous law has in its cell, (k - ½, k + ½].
//!
//! With limits, the continuous law must be a mixture of one symmetric kernel, centred on whole
//! numbers within the limits. Each kernel is then absorbed at the limits, as a diffusion is, by the
//! method of images with alternating signs (Feller, 1971, section X.5). At a lower limit of 0,
//!
//! P(Y > k) = S(k + ½) - F(-k - ½).
//!
//! For a kernel centred on v this sums over k to exactly v. So absorbing keeps the mean, where
//! cutting or reflecting the kernel raises it, and a row at a limit stays there.

use std::sync::Arc;

use super::quadrature::gauss_legendre;
use super::whole::{self, nearest};
use super::{Family, Fitted, Law, Need, RowLaw, log_sum};
use crate::Result;
use crate::kernel::Quantity;
use crate::response::Bounds;

/// A cell with less than this share of its tail is integrated, since a difference would lose digits.
const MIN_SHARE_OF_TAIL: f64 = 0.01;

pub struct Cells {
    /// A family without atoms.
    pub inner: Arc<dyn Family>,
    /// Whole numbers, or infinite.
    pub limits: (f64, f64),
}

impl Family for Cells {
    fn cost(&self) -> usize {
        self.inner.cost()
    }

    fn fitted(&self) -> Option<&Fitted> {
        self.inner.fitted()
    }

    fn law(&self) -> Box<dyn RowLaw + '_> {
        let (lower, upper) = self.limits;
        let limits = Bounds::new(lower, upper, 0.0);
        Box::new(CellLaw { inner: self.inner.law(), limits, terms: Vec::new(), latest: None })
    }
}

struct CellLaw<'a> {
    inner: Box<dyn RowLaw + 'a>,
    limits: Bounds,
    terms: Vec<(f64, f64)>,
    /// The last question at this row, and its answer. A fine grid asks about one cell many times.
    latest: Option<(Question, f64)>,
}

#[derive(Clone, Copy, PartialEq)]
struct Question {
    quantity: Quantity,
    cell: f64,
    is_log: bool,
}

/// Like [`Bounds::terms`], but each reflection changes the sign.
fn absorbed(
    limits: &Bounds,
    quantity: Quantity,
    t: f64,
) -> impl Iterator<Item = (f64, Quantity, f64)> {
    let terms = limits.terms(quantity, t).zip(&limits.images);
    terms.map(|((sign, quantity, t), image)| (sign * image.sign, quantity, t))
}

impl CellLaw<'_> {
    fn answer(&mut self, quantity: Quantity, y: f64, is_log: bool) -> Result<f64> {
        let cell = if quantity == Quantity::Pdf { nearest(y) } else { y.floor() };
        let question = Question { quantity, cell, is_log };
        let answer = match (self.latest, quantity, is_log) {
            (Some((asked, answer)), ..) if asked == question => answer,
            (_, Quantity::Pdf, false) => self.probability(cell)?,
            (_, Quantity::Pdf, true) => self.log_probability(cell)?,
            (_, tail, false) => self.continuous(tail, cell + 0.5)?,
            (_, tail, true) => self.log_continuous(tail, cell + 0.5)?,
        };
        self.latest = Some((question, answer));
        Ok(answer)
    }

    /// The absorbed continuous law's `quantity` at t.
    fn continuous(&mut self, quantity: Quantity, t: f64) -> Result<f64> {
        if let Some(value) = self.limits.decided(quantity, t) {
            return Ok(value);
        }
        let mut sum = 0.0;
        for (sign, quantity, image) in absorbed(&self.limits, quantity, t) {
            sum += sign * self.inner.value(quantity, image)?;
        }
        Ok(sum.clamp(0.0, 1.0))
    }

    fn log_continuous(&mut self, quantity: Quantity, t: f64) -> Result<f64> {
        if let Some(value) = self.limits.decided(quantity, t) {
            return Ok(value.ln());
        }
        self.terms.clear();
        for (sign, quantity, image) in absorbed(&self.limits, quantity, t) {
            self.terms.push((sign, self.inner.log_value(quantity, image)?));
        }
        Ok(log_sum(&self.terms))
    }

    /// P(Y = k), as a difference in the smaller tail.
    fn probability(&mut self, k: f64) -> Result<f64> {
        let through = self.continuous(Quantity::Cdf, k + 0.5)?;
        let difference = if through < 0.9 {
            through - self.continuous(Quantity::Cdf, k - 0.5)?
        } else {
            self.continuous(Quantity::Sf, k - 0.5)? - self.continuous(Quantity::Sf, k + 0.5)?
        };
        Ok(difference.max(0.0))
    }

    fn log_probability(&mut self, k: f64) -> Result<f64> {
        // The tail that includes the cell, and what is left of it without the cell.
        let is_low = self.continuous(Quantity::Cdf, k + 0.5)? < 0.9;
        let (tail, inwards) = if is_low { (Quantity::Cdf, 0.5) } else { (Quantity::Sf, -0.5) };
        let with = self.log_continuous(tail, k + inwards)?;
        if with == f64::NEG_INFINITY {
            return Ok(with);
        }
        let without = self.log_continuous(tail, k - inwards)?;
        let share = -(without - with).exp_m1();
        // What a limit has absorbed is not in the density.
        if share >= MIN_SHARE_OF_TAIL || k == self.limits.lower || k == self.limits.upper {
            return Ok(with + share.max(0.0).ln());
        }
        let terms = gauss_legendre(-0.5, 0.5)
            .map(|(t, weight)| Ok((1.0, weight.ln() + self.log_continuous(Quantity::Pdf, k + t)?)))
            .collect::<Result<Vec<_>>>()?;
        Ok(log_sum(&terms))
    }

    /// The whole numbers whose cells overlap an interval.
    fn covering(&self, (low, high): (f64, f64)) -> (f64, f64) {
        ((low + 0.5).floor().max(self.limits.lower), nearest(high).min(self.limits.upper))
    }
}

impl RowLaw for CellLaw<'_> {
    fn select(&mut self, row: usize, need: Need) -> Result<()> {
        // A cell's probability takes up to three values of the cdf, at each of their images.
        let values = 3 * self.limits.images.len();
        let need = match need {
            Need::Values(count) => Need::Values(count * values),
            Need::Logs(count) => Need::Logs(count * values),
            Need::Moments | Need::Everything => Need::Everything,
        };
        self.latest = None;
        self.inner.select(row, need)?;
        let Bounds { lower, upper, .. } = self.limits;
        if (upper - lower).is_finite() {
            let (low, high) = self.inner.span();
            self.limits = Bounds::new(lower, upper, (lower - low).max(high - upper).max(0.0));
        }
        Ok(())
    }
}

impl Law for CellLaw<'_> {
    fn value(&mut self, quantity: Quantity, y: f64) -> Result<f64> {
        self.answer(quantity, y, false)
    }

    fn log_value(&mut self, quantity: Quantity, y: f64) -> Result<f64> {
        self.answer(quantity, y, true)
    }

    fn moments(&mut self) -> Result<(f64, f64)> {
        Ok(whole::Table::of(self)?.moments())
    }

    fn rough_moments(&mut self) -> Result<(f64, f64)> {
        self.inner.rough_moments()
    }

    fn support(&mut self) -> (f64, f64) {
        let support = self.inner.support();
        self.covering(support)
    }

    fn span(&self) -> (f64, f64) {
        self.covering(self.inner.span())
    }

    fn add_knots(&mut self, knots: &mut Vec<f64>) {
        let first = knots.len();
        self.inner.add_knots(knots);
        let (lower, upper) = self.support();
        knots[first..].iter_mut().for_each(|knot| *knot = nearest(*knot).clamp(lower, upper));
        // An end may hold far more than its neighbours, so it must not share a block with them.
        // One that the law does not reach gets no knot, or rounding errors out there would count.
        let (low, high) = self.span();
        let reached = [lower, upper].into_iter().filter(|end| (low..=high).contains(end));
        knots.extend(reached.map(|end| end - 1.0));
    }

    fn is_whole(&self) -> bool {
        true
    }
}
