//! The training rows, and the ways to find those near a point.

mod left_out;
mod neighbourhood;
mod rows;
mod tree;

pub use left_out::{Exclusion, LeftOut};
pub use neighbourhood::{Centre, Neighbourhood};
pub use rows::Rows;
pub use tree::{Bound, Table, Tree};
