//! Memory: addresses, loads and stores, atomics, buffers and the stack.

mod access;
mod address;
mod atomic;
mod buffer;
mod model;
mod pairs;
mod stack;

pub use self::address::Address;
