//! Bins in place of rows.

mod bins;
mod mesh;

pub use bins::{BinnedSample, Bins, Block, MOST_BLOCKS};
pub use mesh::{Cell, Mesh};
