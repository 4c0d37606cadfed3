//! A statistic of the rows near each of many points.

use super::statistic::{Statistic, Workspace};
use crate::Result;
use crate::index::{LeftOut, Rows, Tree};
use crate::kernel::product::ProductKernel;
use crate::numeric::simd::*;
use crate::runtime::pool::Workers;
use crate::weights::widening::Widening;

/// Rows that together weigh less than this share of the heaviest are passed over.
const NEGLIGIBLE: f64 = 0.02;
const POINTS_PER_TASK: usize = 16;

/// Rows with these columns: the predictors, a group number and a response.
pub struct Smoother {
    tree: Tree,
    times: Vec<Lanes>,
}

pub struct Queries<'a> {
    /// For each query: the predictors, a group, a time, and the response at which to take a density.
    pub rows: &'a [f64],
    /// A query does not see the rows of its group, nor those this close to its time. NaN is in no
    /// group and close to no time.
    pub gap: f64,
}

impl Smoother {
    /// `kernel` need only be roughly right.
    pub fn new(
        rows: &Rows,
        times: &[f64],
        kernel: &ProductKernel,
        workers: &Workers,
    ) -> Result<Self> {
        let tree = Tree::build(rows, kernel, workers)?;
        Ok(Self { times: tree.arranged(times), tree })
    }

    /// The statistic at each query.
    ///
    /// With `gradient`, each value is followed by its derivatives: by each log bandwidth, each
    /// discrete column's log penalty, the widening's log fall and the statistic's two parameters.
    pub fn evaluate(
        &self,
        statistic: Statistic,
        (kernel, widening): (&ProductKernel, Widening),
        Queries { rows, gap }: Queries,
        gradient: bool,
        workers: &Workers,
    ) -> Result<Vec<f64>> {
        let (tree, p) = (&self.tree, kernel.columns());
        let (count, width) = (rows.len() / (p + 3), if gradient { p + 4 } else { 1 });
        crate::require_room(8 * count * width)?;
        let mut output = vec![0.0; count * width];
        let tasks =
            rows.chunks(POINTS_PER_TASK * (p + 3)).zip(output.chunks_mut(POINTS_PER_TASK * width));
        workers.run(
            count * tree.order.len(),
            tasks,
            Workspace::default,
            |work, (rows, output)| {
                for (row, output) in rows.chunks(p + 3).zip(output.chunks_mut(width)) {
                    let (x, group, time, response) = (&row[..p], row[p], row[p + 1], row[p + 2]);
                    let left_out =
                        LeftOut { times: &self.times, time, gap, response: group, tie: 0.5 };
                    work.reach.gather(
                        tree,
                        kernel,
                        widening,
                        x,
                        NEGLIGIBLE,
                        (!time.is_nan()).then_some(left_out),
                    );
                    if work.reach.near.total == 0.0 {
                        continue;
                    }
                    let own;
                    (output[0], own) = work.evaluate(statistic, tree, p + 1, response);
                    if gradient {
                        work.reach.differentiate(
                            tree,
                            kernel,
                            x,
                            &work.influence,
                            &mut output[1..p + 2],
                        );
                        output[p + 2..].copy_from_slice(&own);
                    }
                }
                Ok(())
            },
        )?;
        Ok(output)
    }
}
