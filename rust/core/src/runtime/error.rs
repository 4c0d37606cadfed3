//! What can go wrong in the core, and allocations that fail with an error.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, PartialEq)]
pub enum Error {
    /// The unguarded tilt has no solution at this point.
    OutsideHull,
    /// Squared distances in bandwidths would overflow.
    TooNarrow,
    /// The bins cannot keep the tolerance at this point, and the model has no rows.
    Unresolved,
    OutOfMemory,
    Interrupted,
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::OutsideHull => {
                "a row of X lies on or outside the convex hull of the training rows, where the \
                 unguarded tilt does not exist; use guard=True"
            }
            Self::TooNarrow => "a bandwidth is too small: under 1e-100 of its column's range",
            Self::Unresolved => {
                "at a row of X, the bins of this fit on Dask partitions cannot keep tol, and the \
                 training rows were not kept; fit with a smaller tol, or on rows in memory"
            }
            Self::OutOfMemory => "this does not fit in memory; give fewer rows of X at a time",
            Self::Interrupted => "interrupted",
        })
    }
}

impl std::error::Error for Error {}

/// An empty vector with room for `count` items, or an error where a plain one would abort.
pub fn reserved<T>(count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(count).map_err(|_| Error::OutOfMemory)?;
    Ok(items)
}

/// An error unless this many bytes could be had now. Plain vectors, which abort, can then follow.
pub fn require_room(bytes: usize) -> Result<()> {
    if bytes >= 1 << 24 {
        std::hint::black_box(reserved::<u8>(bytes)?);
    }
    Ok(())
}
