//! Types, constants, function bodies and modules, with their verifier and printer.
//!
//! Internal to swell: this API may change in any release.

mod attrs;
mod body;
mod builder;
mod cfg;
mod constant;
mod diagnostic;
mod effects;
mod hashed;
mod intrinsic;
mod layout;
mod metadata;
mod module;
mod name;
mod op;
mod print;
mod settings;
mod sharing;
mod source;
pub mod spelling;
mod types;
mod verify;

pub use attrs::*;
pub use body::*;
pub use builder::*;
pub use cfg::*;
pub use constant::*;
pub use diagnostic::*;
pub use effects::*;
pub use hashed::*;
pub use intrinsic::*;
pub use layout::*;
pub use metadata::*;
pub use module::*;
pub use name::*;
pub use op::*;
pub use print::*;
pub use settings::*;
pub use sharing::with_sharing;
pub use source::*;
pub use types::*;
pub use verify::*;
