//! Integrals between a law's knots, by Gauss and Legendre's six-point rule.
//!
//! The rule is exact up to degree 11, and integrates a normal density over one standard deviation
//! to about 1e-12 (Abramowitz and Stegun, 1964, table 25.4).

/// The positive nodes of the rule on [-1, 1], with their weights.
const HALF_RULE: [(f64, f64); 3] = [
    (0.2386191860831969, 0.467913934572691),
    (0.6612093864662645, 0.3607615730481386),
    (0.932469514203152, 0.1713244923791703),
];

/// The nodes and the weights of the rule on one interval.
pub fn gauss_legendre(from: f64, to: f64) -> impl Iterator<Item = (f64, f64)> {
    let half = 0.5 * (to - from);
    HALF_RULE.into_iter().flat_map(move |(node, weight)| {
        [1.0 - node, 1.0 + node].map(|offset| (from + half * offset, half * weight))
    })
}

/// The nodes and the weights of the rule on each panel between ascending knots.
pub fn over_panels(knots: &[f64]) -> impl Iterator<Item = (f64, f64)> {
    knots.windows(2).flat_map(|panel| gauss_legendre(panel[0], panel[1]))
}
