//! Writes an [`Object`] as a linked code object, as a relocatable one, or as assembly.

mod assembly;
mod file;
mod relocatable;
mod shared;
mod yaml;

#[cfg(doc)]
use crate::Object;
