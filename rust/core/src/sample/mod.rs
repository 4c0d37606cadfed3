//! The training rows, and the ways to find those near a point.

mod bins;
mod crowd;
mod mesh;
mod neighbourhood;
mod rows;
mod tree;

pub use bins::{BinnedSample, Bins, Block, MOST_BLOCKS};
pub use mesh::{Cell, Mesh};
pub use neighbourhood::{Centre, LeftOut, Neighbourhood};
pub use rows::Rows;
pub use tree::{Bound, Table, Tree};
