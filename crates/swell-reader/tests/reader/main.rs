//! Tests of reading, verifying, printing and linking. `NAME.llvmN.bc` is what `llvm-as` of that
//! version makes of `NAME.ll`.

mod bitcode;
mod errors;
mod keys;
mod link;
mod mutation;
mod text;

use swell_ir::{Diagnostic, Module};
use swell_reader::{Options, Unit};

const EVERYTHING: &str = include_str!("everything.ll");
const DEBUG: &str = include_str!("debug.ll");
const OLD: &str = include_str!("old.ll");
const EVERYTHING_BITCODE: &[u8] = include_bytes!("everything.llvm22.bc");
const DEBUG_BITCODE: &[u8] = include_bytes!("debug.llvm22.bc");
const OLD_BITCODE: &[u8] = include_bytes!("old.llvm15.bc");

fn try_read(input: impl AsRef<[u8]>) -> Result<Module, Diagnostic> {
    Unit::open(input.as_ref().to_vec(), Options::default())?.to_module()
}

fn read(input: impl AsRef<[u8]>) -> Module {
    try_read(&input).unwrap_or_else(|error| panic!("{}", error.render("input", input.as_ref())))
}

/// Runs a test with the stack that the driver gives its threads for deep nesting.
fn with_large_stack(test: fn()) {
    std::thread::Builder::new().stack_size(256 << 20).spawn(test).unwrap().join().unwrap();
}
