//! The `swell` command.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    swell::main(std::env::current_exe().unwrap_or_default(), std::env::args_os().collect()).into()
}
