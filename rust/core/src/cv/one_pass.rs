//! Σ wᵢ and Σ wᵢ K(y | Yᵢ) in one pass, for a point that shares its weights with no other.
//!
//! No weight is stored, and none is rescaled, so this declines far from the rows. It is here for
//! speed alone: gathering a neighbourhood first takes half as long again (`benches.speed.compat`).

use super::statistic::Point;
use crate::index::Tree;
use crate::kernel::product::ProductKernel;
use crate::numeric::simd::*;

/// A smaller log weight is too close to underflow to be of use.
const MIN_LOG_WEIGHT: f64 = -600.0;

/// The rows, the kernel on x, and a buffer.
pub struct OnePass<'a> {
    pub tree: &'a Tree,
    pub kernel: &'a ProductKernel,
    /// The weight that may be passed over, as a share of the heaviest row's.
    pub negligible: f64,
    pub found: &'a mut Vec<u32>,
}

/// For kernels that peak at 1.
pub struct Sums {
    pub weights: f64,
    pub terms: f64,
    /// A bound on the weight of the rows that were passed over.
    pub dropped: f64,
}

/// Stands for a number of continuous responses that is not known when compiling.
const ANY: usize = usize::MAX;

impl OnePass<'_> {
    /// Without a kernel on y, there are no terms.
    pub fn sums(self, point: Point, on_y: Option<&ProductKernel>) -> Sums {
        match on_y.map(ProductKernel::continuous) {
            None => self.unrolled::<false, ANY>(point, on_y),
            Some(0) => self.unrolled::<true, 0>(point, on_y),
            Some(1) => self.unrolled::<true, 1>(point, on_y),
            Some(2) => self.unrolled::<true, 2>(point, on_y),
            Some(_) => self.unrolled::<true, ANY>(point, on_y),
        }
    }

    fn unrolled<const TERMS: bool, const RESPONSES: usize>(
        self,
        point: Point,
        on_y: Option<&ProductKernel>,
    ) -> Sums {
        let Self { tree, kernel, negligible, found } = self;
        let (view, on_x) = (tree.view(), kernel.centred(point.x));
        let on_y = on_y.map_or(on_x, |kernel| kernel.centred(point.y));
        vectorised!(|simd| {
            let best = tree.promising(simd, &on_x);
            let heavy =
                on_x.log_kernel(simd, view.rows(best)) + ln(view.sample_weights(best).load(simd));
            let cut =
                (heavy.reduce_max() + (negligible / tree.total_weight).ln()).max(MIN_LOG_WEIGHT);
            tree.search(simd, &on_x, cut, found);
            let [mut weights, mut terms] = [splat(simd, 0.0); 2];
            unrolled!(kernel.continuous(), |d| {
                let on_x = on_x.with_dimension(d);
                let on_y = if RESPONSES == ANY { on_y } else { on_y.with_dimension(RESPONSES) };
                for &vector in found.iter() {
                    let vector = vector as usize;
                    let (predictors, responses) = view.rows(vector).split_at(point.x.len());
                    let sample_weights = view.sample_weights(vector).load(simd);
                    let log_kernel =
                        view.without_padding(vector, on_x.log_kernel(simd, predictors));
                    weights = exp(log_kernel).mul_add(sample_weights, weights);
                    if TERMS {
                        let joint = log_kernel + on_y.log_kernel(simd, responses);
                        terms = exp(joint).mul_add(sample_weights, terms);
                    }
                }
            });
            let dropped = cut.exp() * tree.total_weight;
            Sums { weights: weights.reduce_sum(), terms: terms.reduce_sum(), dropped }
        })
    }
}
