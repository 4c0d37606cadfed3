//! Finds the interval that holds a value, among ascending ones that meet at most at their ends.
//!
//! The whole range is cut into equal buckets. Each records the first interval that does not end
//! before it, so a look-up takes about constant time (Chen and Asau's guide table, 1974).

use crate::numeric::simd::ROUNDER;

/// There are this many buckets for each interval, so that few hold a boundary.
const BUCKETS: usize = 8;

pub struct Axis {
    /// The intervals' ends, and then an interval at infinity, which stops every search.
    spans: Vec<(f64, f64)>,
    low: f64,
    buckets_per_unit: f64,
    last_bucket: f64,
    /// For each bucket, the first interval that does not end before it.
    firsts: Vec<u32>,
}

impl Axis {
    /// `ends` is ascending, distinct and not empty.
    pub fn new(ends: &[(f64, f64)]) -> Self {
        let (low, high) = (ends[0].0, ends[ends.len() - 1].1);
        let buckets = BUCKETS * ends.len();
        let mut axis = Self {
            spans: [ends, &[(f64::INFINITY, f64::INFINITY)]].concat(),
            low,
            buckets_per_unit: buckets as f64 / (high - low),
            last_bucket: (buckets - 1) as f64,
            firsts: Vec::with_capacity(buckets + 1),
        };
        let mut passed = 0;
        for bucket in 0..=buckets {
            while ends.get(passed).is_some_and(|&(_, high)| axis.bucket(high) < bucket) {
                passed += 1;
            }
            axis.firsts.push(passed as u32);
        }
        axis
    }

    pub fn count(&self) -> usize {
        self.spans.len() - 1
    }

    /// The first interval that holds x.
    #[inline(always)]
    pub fn locate(&self, x: f64) -> Option<usize> {
        let bucket = self.bucket(x);
        let mut index = self.firsts[bucket] as usize;
        // A bucket seldom holds more than one boundary, and that one takes no branch.
        index += usize::from(self.spans[index].1 < x);
        while self.spans[index].1 < x {
            let rest = &self.spans[index..(self.firsts[bucket + 1] as usize).max(index)];
            index += rest.partition_point(|span| span.1 < x).max(1);
        }
        (self.spans[index].0 <= x).then_some(index)
    }

    #[inline(always)]
    fn bucket(&self, x: f64) -> usize {
        // Unlike `clamp`, this takes NaN, which an axis of one value gives, to 0.
        let bucket = (x - self.low) * self.buckets_per_unit;
        let bucket = if bucket > 0.0 { bucket } else { 0.0 };
        let bucket = if bucket < self.last_bucket { bucket } else { self.last_bucket };
        (bucket + ROUNDER).to_bits() as u32 as usize
    }
}
