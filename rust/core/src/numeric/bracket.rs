//! Safeguards for Newton's method and the secant method, on an `excess` that rises through 0.
//!
//! A step is taken if it stays in the bracket and is at most half of the last. Otherwise the search
//! bisects, or doubles its stride towards an infinite end (Press and others, 2007, section 9.4).

/// An interval that holds the root, and the safeguards on a step within it.
pub struct Bracket {
    low: f64,
    high: f64,
    /// How far to go towards an infinite end.
    stride: f64,
    pub last_move: f64,
}

impl Bracket {
    pub fn new(low: f64, high: f64, stride: f64) -> Self {
        Self { low, high, stride, last_move: f64::INFINITY }
    }

    /// Moves one end to y, and says whether there is still a number between the ends.
    pub fn narrow(&mut self, y: f64, excess: f64) -> bool {
        *(if excess > 0.0 { &mut self.high } else { &mut self.low }) = y;
        self.high > self.low.next_up()
    }

    /// The next y: by `step`, if that is safe. There is none once y cannot move.
    pub fn advance(&mut self, y: f64, step: f64, excess: f64) -> Option<f64> {
        let is_bounded = (self.high - self.low).is_finite();
        let longest = if is_bounded { 0.5 * self.last_move } else { 4.0 * self.stride };
        // The least move is to the next double, and a run of those must end in a bisection too.
        let length = step.abs().max(y.next_up() - y);
        let next = if (self.low..=self.high).contains(&(y + step)) && length <= longest {
            // A step too small to move y says little where kernels are as narrow as rounding.
            match y + step == y {
                true if excess > 0.0 => y.next_down(),
                true => y.next_up(),
                false => y + step,
            }
        } else if is_bounded {
            0.5 * self.low + 0.5 * self.high
        } else {
            self.stride = (2.0 * self.stride).max(y.abs() * f64::EPSILON).max(f64::MIN_POSITIVE);
            y - self.stride.copysign(excess)
        };
        self.last_move = (next - y).abs();
        (next != y && next.is_finite()).then_some(next)
    }
}
