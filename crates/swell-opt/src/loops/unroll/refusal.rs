//! Why a loop stays a loop.

use std::fmt;

#[derive(Clone, Copy)]
pub(super) enum Refusal {
    Forbidden,
    Frugal,
    Uncopyable,
    Grown,
    Costly {
        /// The most iterations, if that is known.
        trips: Option<u64>,
        /// The instructions of one.
        size: u64,
        /// How many would have been unrolled in full.
        most: u64,
        /// Why it was not unrolled in part.
        partly: &'static str,
    },
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Refusal::Forbidden => f.write_str("a pragma or its metadata forbids unrolling"),
            Refusal::Frugal => f.write_str("at this level only unrolling that adds no code is done"),
            Refusal::Uncopyable => f.write_str("its control flow or a `noduplicate` call cannot be copied"),
            Refusal::Grown => f.write_str("the function has grown too much"),
            Refusal::Costly { trips: Some(trips), size, most, partly } => {
                write!(
                    f,
                    "it has {trips} iterations of {size} instructions where {most} would fit, and {partly}"
                )
            }
            Refusal::Costly { most, partly, .. } => {
                write!(f, "its number of iterations is not known to be at most {most}, and {partly}")
            }
        }
    }
}
