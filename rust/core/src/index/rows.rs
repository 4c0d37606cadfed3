//! Observations, column by column.

use crate::Result;
use crate::numeric::simd::*;
use crate::runtime::pool::Workers;

/// The predictors in the product kernel's order, then the responses. All values are finite.
#[derive(Clone, Debug)]
pub struct Rows {
    pub columns: Vec<Vec<f64>>,
    /// Without them every row weighs 1.
    pub sample_weights: Option<Vec<f64>>,
}

impl Rows {
    pub fn copy(
        columns: &[&[f64]],
        sample_weights: Option<&[f64]>,
        workers: &Workers,
    ) -> Result<Self> {
        let copy = |values: &[f64]| {
            let mut copy = crate::reserved(values.len())?;
            copy.extend_from_slice(values);
            Ok(copy)
        };
        let cost = columns.len() * columns[0].len();
        Ok(Self {
            columns: workers.map(cost, columns.iter(), || (), |(), column| copy(column))?,
            sample_weights: sample_weights.map(copy).transpose()?,
        })
    }

    pub fn count(&self) -> usize {
        self.columns[0].len()
    }

    pub fn last_column(&self) -> &[f64] {
        &self.columns[self.columns.len() - 1]
    }

    #[inline(always)]
    pub fn sample_weight(&self, row: usize) -> f64 {
        self.sample_weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    pub fn select(&self, rows: &[u32]) -> Self {
        let pick = |column: &Vec<f64>| rows.iter().map(|&row| column[row as usize]).collect();
        Self {
            columns: self.columns.iter().map(pick).collect(),
            sample_weights: self.sample_weights.as_ref().map(pick),
        }
    }

    /// One row from each run of `stride`. Which one varies, so that a period in the rows is missed.
    pub fn thinned(&self, stride: usize) -> Self {
        // Fibonacci hashing (Knuth, volume 3, section 6.4).
        let offset = |run: u64| (run.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40) as usize % stride;
        let runs = 0..self.count() / stride;
        let rows: Vec<u32> = runs.map(|run| (run * stride + offset(run as u64)) as u32).collect();
        self.select(&rows)
    }

    /// The least and the greatest value of a column.
    pub fn range(&self, column: usize) -> (f64, f64) {
        let (vectors, rest) = self.columns[column].as_chunks::<LANES>();
        let of_vectors = vectorised!(|simd| {
            let mut low = splat(simd, f64::INFINITY);
            let mut high = -low;
            for values in vectors {
                let values = Vector::load_array_ref(simd, values);
                low = low.min(values);
                high = high.max(values);
            }
            (low.reduce_min(), high.reduce_max())
        });
        rest.iter().fold(of_vectors, |(low, high), &value| (low.min(value), high.max(value)))
    }
}
