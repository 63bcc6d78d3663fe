//! The project's chores: `cargo xtask --help` lists them.

mod bench;
mod conform;
mod fuzz;
mod material;
mod tools;

use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};
use clap::Parser;

#[derive(Parser)]
enum Task {
    /// Runs every test that needs only Rust.
    Test,
    /// Checks swell against LLVM's tools and the material in ../shared.
    Conform(conform::Flags),
    /// Measures swell beside LLVM.
    Bench(bench::Flags),
    /// Compares the interpreter and the compiled code on random kernels.
    Fuzz(fuzz::Flags),
}

fn main() -> ExitCode {
    run(Task::parse())
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(task: Task) -> Result<()> {
    match task {
        Task::Test => {
            let status = Command::new(env!("CARGO")).args(["test", "--workspace"]).status()?;
            ensure!(status.success(), "tests failed");
            Ok(())
        }
        Task::Conform(flags) => conform::run(flags),
        Task::Bench(flags) => bench::run(flags),
        Task::Fuzz(flags) => fuzz::run(flags),
    }
}
