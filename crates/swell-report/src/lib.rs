//! What each kernel costs, and why: as data, as a table, as a difference and as a page.
//!
//! Internal to swell: this API may change in any release.

mod binary;
mod contents;
mod counterparts;
mod diff;
mod divergence;
mod groups;
mod listing;
mod matrix;
mod model;
mod page;
mod place;
mod reasons;
mod table;
mod text;

pub use binary::Binary;
pub use contents::{Found, for_each_code_object};
pub use diff::Diff;
pub use model::*;
pub use page::page;
pub use place::Place;
pub use reasons::Explained;
pub use text::{demangle, occupancy_advice};
