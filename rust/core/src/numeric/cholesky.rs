//! Small symmetric systems A x = b, by Cholesky's factor A = L Lᵀ (Golub and Van Loan, 2013,
//! section 4.2). A matrix is stored as the rows of its lower triangle.

/// The number of entries in a lower triangle with `size` rows.
pub const fn triangle(size: usize) -> usize {
    size * (size + 1) / 2
}

/// The position of entry (j, j).
pub const fn diagonal(j: usize) -> usize {
    triangle(j) + j
}

#[derive(Default)]
pub struct Cholesky {
    /// With the diagonal inverted, so that solving needs no division.
    lower: Vec<f64>,
}

impl Cholesky {
    /// Factors `matrix + shift I`, and returns the smallest pivot as a share of its diagonal entry.
    ///
    /// Pivots are kept above rounding error, so a singular matrix has a factor too.
    pub fn factor(&mut self, matrix: &[f64], size: usize, shift: f64) -> f64 {
        let lower = &mut self.lower;
        lower.clear();
        lower.extend(&matrix[..triangle(size)]);
        let mut smallest = 1f64;
        for i in 0..size {
            let (above, row) = lower[..triangle(i + 1)].split_at_mut(triangle(i));
            let (entry, row) = row.split_last_mut().expect("a diagonal");
            substitute(above, row);
            let shifted = (*entry + shift).max(f64::MIN_POSITIVE);
            let share = ((*entry + shift - dot(row, row)) / shifted).max(1e-13);
            smallest = smallest.min(share);
            *entry = (share * shifted).sqrt().recip();
        }
        smallest
    }

    /// Replaces b by L⁻¹b, whose squared length is bᵀA⁻¹b.
    pub fn whiten(&self, b: &mut [f64]) {
        substitute(&self.lower, b);
    }

    /// Replaces b by A⁻¹b.
    pub fn solve(&self, b: &mut [f64]) {
        self.whiten(b);
        for i in (0..b.len()).rev() {
            b[i] *= self.lower[diagonal(i)];
            for j in 0..i {
                b[j] -= self.lower[triangle(i) + j] * b[i];
            }
        }
    }
}

/// Replaces b by L⁻¹b, by forward substitution.
fn substitute(lower: &[f64], b: &mut [f64]) {
    for i in 0..b.len() {
        b[i] = (b[i] - dot(&lower[triangle(i)..], &b[..i])) * lower[diagonal(i)];
    }
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn solves_and_reports_rank() {
        let mut cholesky = Cholesky::default();
        cholesky.factor(&[3.0, 2.0, 4.0, 1.0, 3.0, 5.0], 3, 1.0);
        let mut b = [3.0, 1.0, 13.0];
        cholesky.solve(&mut b);
        for (got, expected) in b.into_iter().zip([1.0, -2.0, 3.0]) {
            assert!((got - expected).abs() < 1e-13);
        }
        assert!(cholesky.factor(&[1.0, 2.0, 4.0], 2, 0.0) < 1e-12);
    }
}
