//! The `swell` command.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: swell::Allocator = swell::Allocator;

fn main() -> ExitCode {
    let args = Vec::from_iter(std::env::args_os());
    // The emulator fills its memory at once. The compiler's first megabytes are sparse.
    ALLOCATOR.grow_by_huge_pages(if args.get(1).is_some_and(|word| word == "run") { 0 } else { 6 << 20 });
    swell::main(std::env::current_exe().unwrap_or_default(), args).into()
}
