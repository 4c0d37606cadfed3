//! Nadaraya-Watson's density at a point that shares its weights with no other, so none are stored.

use super::{Joint, NEGLIGIBLE, PRECISION};
use crate::numeric::simd::*;

/// The weights are not rescaled, so rows with a smaller logarithm than this are of no use.
const FARTHEST: f64 = -600.0;

impl Joint {
    /// Like [`Joint::mean`]. Nothing if x is far from the rows or y is in a tail.
    pub(super) fn mean_in_one_pass(
        &self,
        x: &[f64],
        y: &[f64],
        found: &mut Vec<u32>,
    ) -> Option<f64> {
        let (tree, settings) = (&self.tree, &self.settings);
        let (in_x, in_y) = (settings.predictors.centred(x), settings.responses.centred(y));
        let (cut, sum, total) = vectorised!(|simd| {
            let good = in_x.log_kernel(simd, tree.rows(tree.promising(simd, &in_x))).reduce_max();
            let cut = (good + (NEGLIGIBLE / tree.total_mass).ln()).max(FARTHEST);
            tree.search(simd, &in_x, cut, found);
            let (table, mut sum, mut total) = (tree.table(), splat(simd, 0.0), splat(simd, 0.0));
            unrolled!(settings.predictors.continuous(), |d| unrolled!(
                settings.responses.continuous(),
                |e| {
                    let (in_x, in_y) = (in_x.with_dimension(d), in_y.with_dimension(e));
                    for &vector in found.iter() {
                        let (predictors, responses) = table.rows(vector as usize).split_at(x.len());
                        let log_weight = in_x.log_kernel(simd, predictors);
                        let log_weight = table.without_padding(vector as usize, log_weight);
                        total += exp(log_weight);
                        sum += exp(log_weight + in_y.log_kernel(simd, responses));
                    }
                }
            ));
            (cut, sum.reduce_sum(), total.reduce_sum())
        });
        (cut.exp() * tree.total_mass < PRECISION * sum).then_some(sum / total)
    }
}
