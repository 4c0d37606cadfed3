//! The standard normal law, and the law of a constant.

use super::{Atom, Family, Law, Need, PerRow, RowLaw};
use crate::Result;
use crate::kernel::{Kernel, Quantity};
use crate::numeric::simd::*;

/// The normal's tail beyond this many standard deviations is 1e-12.
const NORMAL_RADIUS: i32 = 7;

pub struct Normal;

impl Family for Normal {
    fn cost(&self) -> usize {
        50
    }

    fn law(&self) -> Box<dyn RowLaw + '_> {
        Box::new(Self)
    }
}

impl RowLaw for Normal {
    fn select(&mut self, _row: usize, _need: Need) -> Result<()> {
        Ok(())
    }
}

impl Law for Normal {
    fn value(&mut self, quantity: Quantity, y: f64) -> Result<f64> {
        Ok(vectorised!(|simd| match quantity {
            Quantity::Pdf => Kernel::Gaussian.pdf(splat(simd, y)).to_array()[0],
            Quantity::Cdf => Kernel::Gaussian.cdf(splat(simd, y)).to_array()[0],
            Quantity::Sf => Kernel::Gaussian.cdf(splat(simd, -y)).to_array()[0],
        }))
    }

    fn log_value(&mut self, quantity: Quantity, y: f64) -> Result<f64> {
        Ok(vectorised!(|simd| Kernel::Gaussian.log_value(quantity, splat(simd, y)).to_array()[0]))
    }

    fn moments(&mut self) -> Result<(f64, f64)> {
        Ok((0.0, 1.0))
    }

    fn support(&mut self) -> (f64, f64) {
        (f64::NEG_INFINITY, f64::INFINITY)
    }

    fn span(&self) -> (f64, f64) {
        (f64::from(-NORMAL_RADIUS), f64::from(NORMAL_RADIUS))
    }

    fn add_knots(&mut self, knots: &mut Vec<f64>) {
        knots.extend((-NORMAL_RADIUS..=NORMAL_RADIUS).map(f64::from));
    }
}

/// At each row, y is certain to be `value`.
pub struct PointMass {
    pub value: PerRow,
}

impl Family for PointMass {
    fn cost(&self) -> usize {
        1
    }

    fn law(&self) -> Box<dyn RowLaw + '_> {
        Box::new(Constant { family: self, value: 0.0 })
    }
}

struct Constant<'a> {
    family: &'a PointMass,
    value: f64,
}

impl RowLaw for Constant<'_> {
    fn select(&mut self, row: usize, _need: Need) -> Result<()> {
        self.value = self.family.value.at(row);
        Ok(())
    }
}

impl Law for Constant<'_> {
    fn value(&mut self, quantity: Quantity, y: f64) -> Result<f64> {
        Ok(match quantity {
            Quantity::Pdf => 0.0,
            Quantity::Cdf => f64::from(y >= self.value),
            Quantity::Sf => f64::from(y < self.value),
        })
    }

    fn log_value(&mut self, quantity: Quantity, y: f64) -> Result<f64> {
        self.value(quantity, y).map(f64::ln)
    }

    fn moments(&mut self) -> Result<(f64, f64)> {
        Ok((self.value, 0.0))
    }

    fn support(&mut self) -> (f64, f64) {
        self.span()
    }

    fn span(&self) -> (f64, f64) {
        (self.value, self.value)
    }

    fn add_knots(&mut self, knots: &mut Vec<f64>) {
        knots.push(self.value);
    }

    fn add_atoms(&self, atoms: &mut Vec<Atom>) {
        atoms.push(Atom { y: self.value, probability: 1.0 });
    }
}
