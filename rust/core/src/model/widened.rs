//! A model whose bandwidths widen where rows are sparse.

use std::sync::Arc;

use super::conditional::Conditional;
use super::fit::Model;
use crate::kernel::product::ProductKernel;
use crate::law::{ConditionalLaw, Estimator};
use crate::weights::Widening;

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
        Box::new(Conditional::new(&self.model, Some(self.widening)))
    }

    fn kernel(&self) -> &ProductKernel {
        self.model.kernel()
    }
}
