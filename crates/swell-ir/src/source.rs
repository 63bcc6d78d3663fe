//! Names and source positions. They stay out of bodies, so changing them recompiles nothing.

use crate::Name;

/// Describes one revision, by its instruction and block numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceMap {
    pub params: Vec<Option<Name>>,
    pub blocks: Vec<Option<Name>>,
    pub insts: Vec<Option<Name>>,
}
