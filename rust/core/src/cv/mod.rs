//! Leave-one-out criteria for the bandwidths, with their exact gradients.
//!
//! They use Nadaraya-Watson's weights and Gaussian kernels.

mod least_squares;
mod likelihood;
mod reflected;

pub use least_squares::LeastSquares;
pub use likelihood::Likelihood;
pub use reflected::Reflected;

use crate::Result;
use crate::index::{LeftOut, Neighbourhood, Rows, Tree};
use crate::kernel::product::ProductKernel;
use crate::numeric::simd::*;
use crate::runtime::pool::Workers;

/// One task leaves out this many rows, in turn.
const TASK: usize = 32;

/// How badly a left-out row is predicted by the weighted rows near it.
pub trait Criterion: Sync {
    type Scratch: Default;

    /// The weight that may be passed over, as a share of the heaviest row's.
    fn negligible(&self) -> f64 {
        1e-5
    }

    /// A smaller such share to try once more with, if a row's loss calls for it.
    fn deeper(&self, _loss: f64, _near: &Neighbourhood) -> Option<f64> {
        None
    }

    /// How many parameters it has of its own.
    fn parameters(&self) -> usize {
        1
    }

    /// The loss for the row at `place`. The neighbourhood may be empty.
    ///
    /// Sets `influence` to the loss's derivative by each near row's log weight, and `gradient` to
    /// that by the criterion's own parameters.
    fn loss(
        &self,
        place: usize,
        near: &Neighbourhood,
        scratch: &mut Self::Scratch,
        influence: &mut [Lanes],
        gradient: &mut [f64],
    ) -> f64;
}

pub struct CrossValidation {
    pub tree: Tree,
    times: Vec<Lanes>,
}

impl CrossValidation {
    /// `times` has each row's place in time. `kernel` need only be roughly right.
    pub fn new(
        rows: &Rows,
        times: &[f64],
        kernel: &ProductKernel,
        workers: &Workers,
    ) -> Result<Self> {
        let tree = Tree::build(rows, kernel, workers)?;
        Ok(Self { times: tree.arranged(times), tree })
    }

    /// The mean loss, where each row is predicted without those within `gap` of it in time or
    /// within `tie` of it in y.
    ///
    /// Its gradient follows: by each log bandwidth, by each discrete column's penalty and decay,
    /// then by the criterion's parameters.
    pub fn score<C: Criterion>(
        &self,
        kernel: &ProductKernel,
        criterion: &C,
        (gap, tie): (f64, f64),
        workers: &Workers,
    ) -> Result<Vec<f64>> {
        let (tree, p) = (&self.tree, kernel.columns());
        let n = tree.order.len();
        let own = 1 + p + kernel.discrete.len();
        let size = own + criterion.parameters();
        let state = || (Neighbourhood::default(), C::Scratch::default(), Vec::new());
        let parts = workers.map(n * n / 2, (0..n).step_by(TASK), state, |state, first| {
            let (near, scratch, influence) = state;
            let (mut sums, mut terms, mut x) = (vec![0.0; size], vec![0.0; size], vec![0.0; p]);
            for place in first..n.min(first + TASK) {
                (0..p).for_each(|column| x[column] = tree.value(place, column));
                let (vector, lane) = (place / LANES, place % LANES);
                let (time, response) = (self.times[vector].0[lane], tree.value(place, p));
                let left_out = LeftOut { times: &self.times, time, gap, response, tie };
                let mut attempt = |near: &mut Neighbourhood, negligible| {
                    near.gather(tree, kernel, &x, negligible, Some(left_out));
                    influence.resize(near.vectors.len(), Lanes::ZERO);
                    criterion.loss(place, near, scratch, influence, &mut terms[own..])
                };
                let loss = attempt(near, criterion.negligible());
                terms[0] = criterion.deeper(loss, near).map_or(loss, |share| attempt(near, share));
                near.differentiate(tree, &x, kernel.continuous(), influence, &mut terms[1..own]);
                let share = tree.masses(vector).0[lane] / tree.total_mass;
                sums.iter_mut().zip(&terms).for_each(|(sum, term)| *sum += share * term);
            }
            Ok(sums)
        })?;
        Ok((0..size).map(|index| parts.iter().map(|sums| sums[index]).sum()).collect())
    }
}
