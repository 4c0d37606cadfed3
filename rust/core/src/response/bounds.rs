//! Bounds on y, which reflect each kernel as often as it takes to keep its mass (Schuster, 1985).
//!
//! The bounded density at y is the sum of the unbounded one over y's mirror images. With two bounds
//! the mirrors face each other, and the images go on for as far as a kernel reaches.

use crate::kernel::Quantity;

/// The point sign·y + offset, whose unbounded density is folded onto y.
#[derive(Clone, Copy)]
pub struct Image {
    pub sign: f64,
    pub offset: f64,
    /// -1 below the lower bound, 1 above the upper, and 0 for y itself.
    side: f64,
}

/// A bound or a mirror image of one. Beyond it, folding a value into the bounds changes direction.
#[derive(Clone, Copy)]
pub struct Wall {
    pub position: f64,
    /// The bound that it folds onto.
    pub bound: f64,
    /// -1 below the lower bound, and 1 above the upper.
    pub side: f64,
    /// The change there in the slope of the folded value, by the distance beyond it: ±2.
    pub turn: f64,
}

pub struct Bounds {
    pub lower: f64,
    pub upper: f64,
    /// Starts with y itself.
    pub images: Vec<Image>,
    pub walls: Vec<Wall>,
}

impl Bounds {
    pub fn new(lower: f64, upper: f64, cutoff: f64) -> Self {
        let length = upper - lower;
        let folds = if length.is_finite() { 2 * (0.5 * cutoff / length) as usize + 2 } else { 1 };
        let mut images = vec![Image { sign: 1.0, offset: 0.0, side: 0.0 }];
        let mut walls = Vec::new();
        for (side, near, far) in [(-1.0, lower, upper), (1.0, upper, lower)] {
            for fold in (0..folds).filter(|_| near.is_finite()) {
                let shift = if fold == 0 { 0.0 } else { side * fold as f64 * length };
                let (sign, offset, bound) = match fold % 2 {
                    0 => (-1.0, 2.0 * near + shift, near),
                    _ => (1.0, shift + side * length, far),
                };
                images.push(Image { sign, offset, side });
                walls.push(Wall { position: near + shift, bound, side, turn: 2.0 * sign * side });
            }
        }
        Self { lower, upper, images, walls }
    }

    /// `quantity` at y is the sum of these signs times these unbounded quantities at these points.
    ///
    /// Each image contributes the tail that points away from the bounds, so no term is near 1.
    pub fn terms(&self, quantity: Quantity, y: f64) -> impl Iterator<Item = (f64, Quantity, f64)> {
        self.images.iter().map(move |&Image { sign, offset, side }| {
            let point = sign * y + offset;
            let tail = if side < 0.0 { Quantity::Cdf } else { Quantity::Sf };
            match quantity {
                Quantity::Cdf if side != 0.0 => (-side * sign, tail, point),
                Quantity::Sf if side != 0.0 => (side * sign, tail, point),
                _ => (1.0, quantity, point),
            }
        })
    }

    /// The value of `quantity` where the bounds alone decide it.
    pub fn decided(&self, quantity: Quantity, y: f64) -> Option<f64> {
        match quantity {
            Quantity::Pdf => (y < self.lower || y > self.upper).then_some(0.0),
            _ if y <= self.lower => Some(f64::from(quantity == Quantity::Sf)),
            _ if y >= self.upper => Some(f64::from(quantity == Quantity::Cdf)),
            _ => None,
        }
    }

    /// Where an unbounded value lands.
    pub fn fold(&self, y: f64) -> f64 {
        let turns =
            self.walls.iter().map(|wall| wall.turn * (wall.side * (y - wall.position)).max(0.0));
        y + turns.sum::<f64>()
    }
}
