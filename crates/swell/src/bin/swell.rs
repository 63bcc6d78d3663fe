//! The `swell` command.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: swell::Allocator = swell::Allocator;

fn main() -> ExitCode {
    swell::main(std::env::current_exe().unwrap_or_default(), std::env::args_os().collect()).into()
}
