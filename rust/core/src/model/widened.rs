//! A model whose bandwidths widen where rows are sparse.

use std::sync::Arc;

use super::Model;
use super::conditional::Conditional;
use crate::Result;
use crate::law::{ConditionalLaw, Estimator};
use crate::runtime::pool::Workers;
use crate::weights::widening::Widening;

pub struct Widened {
    pub model: Arc<Model>,
    pub widening: Widening,
}

impl Estimator for Widened {
    fn predictors(&self) -> usize {
        self.model.predictors()
    }

    fn cost(&self) -> usize {
        self.model.cost()
    }

    fn law(&self) -> Box<dyn ConditionalLaw + '_> {
        Box::new(Conditional::new(&self.model).widened(self.widening))
    }

    fn index(&self, workers: &Workers) -> Result<()> {
        self.model.index(workers)
    }
}
