//! The distance from a point to the nearest row that it may see.
//!
//! The distance is √(-2 ln k) under a Gaussian product kernel k. Where the discrete columns match,
//! that is the Euclidean distance in bandwidths. The search is exact.

use super::left_out::{Exclusion, LeftOut, hide};
use super::tree::{Open, Score};
use super::{Bound, Rows, Tree, TreeView};
use crate::Result;
use crate::kernel::product::{Centred, ProductKernel};
use crate::numeric::simd::*;
use crate::runtime::pool::Workers;

const TASK_POINTS: usize = 1024;
/// One search costs about as much as visiting this many rows.
const SEARCH_COST: usize = 100;

pub struct NearestRows {
    tree: Tree,
    kernel: ProductKernel,
}

impl NearestRows {
    pub fn new(rows: &Rows, kernel: ProductKernel, workers: &Workers) -> Result<Self> {
        Ok(Self { tree: Tree::build(rows, &kernel, workers)?, kernel })
    }

    /// The distance from each point, given row after row. NaN in a point drops that column.
    pub fn distances(&self, points: &[f64], workers: &Workers) -> Result<Vec<f64>> {
        let view = self.tree.view();
        let width = self.kernel.columns();
        self.each(points.len() / width, workers, |number, buffers| {
            let Buffers { kernel, x, stack } = buffers;
            points[number * width..][..width].clone_into(x);
            kernel.copy_from(&self.kernel);
            kernel.drop_missing(x);
            let visible = Visible { view, kernel: kernel.centred(x), left_out: &[], copies: None };
            vectorised!(|simd| self.tree.maximum(simd, &visible, stack))
        })
    }

    /// The distance from each row to the nearest one that is no copy of it, or infinity.
    ///
    /// `hidden` has keys, with one value for each row, and a radius for each. A row does not see
    /// those whose key is within the radius of its own.
    pub fn spacings(&self, hidden: &[(&[f64], f64)], workers: &Workers) -> Result<Vec<f64>> {
        let Self { tree, kernel } = self;
        let keys: Vec<_> = hidden.iter().map(|(keys, _)| tree.arranged(keys)).collect();
        let by_position = self.each(tree.order.len(), workers, |position, buffers| {
            let Buffers { x, stack, .. } = buffers;
            x.clear();
            x.extend((0..kernel.columns()).map(|column| tree.value(position, column)));
            let exclusions = keys.iter().zip(hidden).map(|(keys, &(_, radius))| Exclusion {
                keys,
                centre: keys[position / LANES].0[position % LANES],
                radius,
            });
            let left_out = &exclusions.collect::<Vec<_>>();
            let visible =
                Visible { view: tree.view(), kernel: kernel.centred(x), left_out, copies: Some(x) };
            vectorised!(|simd| tree.maximum(simd, &visible, stack))
        })?;
        let mut distances = vec![0.0; by_position.len()];
        for (&row, distance) in tree.order.iter().zip(by_position) {
            distances[row as usize] = distance;
        }
        Ok(distances)
    }

    /// The distances for `count` searches, each of which gives its largest log kernel.
    fn each(
        &self,
        count: usize,
        workers: &Workers,
        search: impl Fn(usize, &mut Buffers) -> f64 + Sync,
    ) -> Result<Vec<f64>> {
        let mut distances = crate::reserved(count)?;
        distances.resize(count, 0.0);
        let tasks = distances.chunks_mut(TASK_POINTS).enumerate();
        workers.run(
            SEARCH_COST * count,
            tasks,
            Buffers::default,
            |buffers, (task, distances)| {
                for (number, distance) in (task * TASK_POINTS..).zip(distances) {
                    *distance = (2.0 * search(number, buffers).abs()).sqrt();
                }
                Ok(())
            },
        )?;
        Ok(distances)
    }
}

#[derive(Default)]
struct Buffers {
    kernel: ProductKernel,
    x: Vec<f64>,
    stack: Vec<Open>,
}

/// The log kernel of the rows that a point may see, and -∞ for the others.
struct Visible<'a> {
    view: TreeView<'a>,
    kernel: Centred<'a>,
    left_out: LeftOut<'a>,
    /// The point, if its exact copies are hidden.
    copies: Option<&'a [f64]>,
}

impl Bound for Visible<'_> {
    #[inline(always)]
    fn at<S: Simd>(&self, simd: S, boxes: &[[Lanes; 2]]) -> Vector<S> {
        let bounds = self.kernel.upper_bound(simd, boxes);
        let Some(x) = self.copies else { return bounds };
        // Passing over boxes that hold only copies keeps a large heap from costing its square.
        let mut extent = splat(simd, 0.0);
        for ([low, high], &x) in boxes.iter().zip(x) {
            extent = extent.max(x - low.load(simd)).max(high.load(simd) - x);
        }
        extent.simd_gt(0.0).select(bounds, splat(simd, f64::NEG_INFINITY))
    }
}

impl Score for Visible<'_> {
    #[inline(always)]
    fn of_rows<S: Simd>(&self, simd: S, vector: usize) -> Vector<S> {
        let rows = self.view.rows(vector);
        let logs = hide(self.left_out, vector, self.kernel.log_kernel(simd, rows));
        let logs = self.view.without_padding(vector, logs);
        let Some(x) = self.copies else { return logs };
        let mut difference = splat(simd, 0.0);
        for (values, &x) in rows.iter().zip(x) {
            difference = difference.max((values.load(simd) - x).abs());
        }
        difference.simd_gt(0.0).select(logs, splat(simd, f64::NEG_INFINITY))
    }
}
