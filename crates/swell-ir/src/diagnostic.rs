//! What is wrong with the input, and where.

use std::fmt;
use std::ops::Range;

use crate::{Name, Origin};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    pub message: String,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Nowhere,
    /// Bytes of the input.
    Text(Range<usize>),
    /// A function or a variable.
    Symbol(Name),
    /// An instruction of a function.
    Inst(Name, Origin),
}

impl Diagnostic {
    pub fn new(place: Place, message: impl Into<String>) -> Diagnostic {
        Diagnostic { message: message.into(), place }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Diagnostic {}
