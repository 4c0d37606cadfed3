//! A fitted model's laws at given points.

use std::sync::Arc;

use super::{ConditionalLaw, Estimator, Family, Law, Need, RowLaw};
use crate::Result;
use crate::kernel::Quantity;

pub struct Fitted {
    pub estimator: Arc<dyn Estimator>,
    /// The model's predictors, row after row.
    pub points: Vec<f64>,
}

impl Family for Fitted {
    fn fitted(&self) -> Option<&Fitted> {
        Some(self)
    }

    fn cost(&self) -> usize {
        self.estimator.cost()
    }

    fn law(&self) -> Box<dyn RowLaw + '_> {
        let points = &self.points;
        let width = self.estimator.predictors();
        Box::new(FittedLaw { points, width, inner: self.estimator.law() })
    }
}

struct FittedLaw<'a> {
    points: &'a [f64],
    width: usize,
    inner: Box<dyn ConditionalLaw + 'a>,
}

impl RowLaw for FittedLaw<'_> {
    fn select(&mut self, row: usize, need: Need) -> Result<()> {
        self.inner.condition_on(&self.points[row * self.width..][..self.width], need)
    }
}

impl Law for FittedLaw<'_> {
    fn value(&mut self, quantity: Quantity, y: f64) -> Result<f64> {
        self.inner.value(quantity, y)
    }

    fn log_value(&mut self, quantity: Quantity, y: f64) -> Result<f64> {
        self.inner.log_value(quantity, y)
    }

    fn densities(&mut self, y: &[f64], densities: &mut [f64]) -> Result<()> {
        self.inner.densities(y, densities)
    }

    fn moments(&mut self) -> Result<(f64, f64)> {
        self.inner.moments()
    }

    fn support(&mut self) -> (f64, f64) {
        self.inner.support()
    }

    fn span(&self) -> (f64, f64) {
        self.inner.span()
    }

    fn add_knots(&mut self, knots: &mut Vec<f64>) {
        self.inner.add_knots(knots);
    }

    fn is_signed(&self) -> bool {
        self.inner.is_signed()
    }
}
