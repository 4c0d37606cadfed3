//! The training rows, and the ways to find those near a point.

mod left_out;
mod nearest;
mod neighbourhood;
mod order;
mod rows;
#[cfg(test)]
pub(crate) mod tests;
mod tree;

pub use left_out::{Exclusion, LeftOut};
pub use nearest::NearestRows;
pub use neighbourhood::{Centre, Neighbourhood};
pub use order::kd_order;
pub use rows::Rows;
pub use tree::{Bound, Tree, TreeView};
