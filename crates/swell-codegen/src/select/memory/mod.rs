//! Memory: addresses, loads and stores, atomics, buffers and the stack.

mod access;
mod address;
mod atomic;
mod buffer;
mod lds;
mod model;
mod order;
mod pairs;
mod special;
mod stack;

pub use self::address::Address;
pub(super) use self::order::{apart_from_direct_loads, turns};
pub use self::stack::DynamicStack;
