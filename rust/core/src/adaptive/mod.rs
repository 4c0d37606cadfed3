//! The loops of the adaptive estimator: smoothers whose bandwidths widen where rows are sparse, and
//! the law that stacks several kernel estimators, each on its own scale.

mod part;
mod stack;
mod warp;

pub use part::Part;
pub use stack::Stack;
pub use warp::Warp;
