use crate::Result;
use crate::numeric::simd::*;
use crate::runtime::pool::Workers;

/// Observations by column: the predictors in the product kernel's order, then the responses.
#[derive(Clone, Debug)]
pub struct Rows {
    pub columns: Vec<Vec<f64>>,
    /// Sample weights. Without them every row has mass 1.
    pub masses: Option<Vec<f64>>,
}

impl Rows {
    pub fn copy(columns: &[&[f64]], masses: Option<&[f64]>, workers: &Workers) -> Result<Self> {
        let cost = columns.len() * columns[0].len();
        crate::require_room(8 * (cost + 3 * columns[0].len()))?;
        Ok(Self {
            columns: workers.map(cost, columns.iter(), || (), |(), column| Ok(column.to_vec()))?,
            masses: masses.map(<[f64]>::to_vec),
        })
    }

    pub fn count(&self) -> usize {
        self.columns[0].len()
    }

    #[inline(always)]
    pub fn mass(&self, row: usize) -> f64 {
        self.masses.as_ref().map_or(1.0, |masses| masses[row])
    }

    pub fn select(&self, rows: &[u32]) -> Self {
        let pick = |column: &Vec<f64>| rows.iter().map(|&row| column[row as usize]).collect();
        Self {
            columns: self.columns.iter().map(pick).collect(),
            masses: self.masses.as_ref().map(pick),
        }
    }

    /// One row from each run of `stride`. Its place in the run varies, so that periods do not alias.
    pub fn thinned(&self, stride: usize) -> Self {
        let place = |run: u64| (run.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40) as usize % stride;
        let rows: Vec<u32> = (0..self.count() / stride)
            .map(|run| (run * stride + place(run as u64)) as u32)
            .collect();
        self.select(&rows)
    }

    /// The least and the greatest value of a column.
    pub fn range(&self, column: usize) -> (f64, f64) {
        let (vectors, rest) = self.columns[column].as_chunks::<LANES>();
        let whole = vectorised!(|simd| {
            let mut low = splat(simd, f64::INFINITY);
            let mut high = -low;
            for values in vectors {
                let values = Vector::load_array_ref(simd, values);
                (low, high) = (low.min(values), high.max(values));
            }
            (low.reduce_min(), high.reduce_max())
        });
        (rest.iter()).fold(whole, |(low, high), &value| (low.min(value), high.max(value)))
    }
}
