//! The training rows, and the ways to find those near a point.

mod neighbourhood;
mod rows;
mod tree;

pub use neighbourhood::{Centre, LeftOut, Neighbourhood};
pub use rows::Rows;
pub use tree::{Bound, Table, Tree};
