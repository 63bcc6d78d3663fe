//! The project's chores: `cargo xtask --help` lists them.

mod bench;
mod conform;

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
    #[command(disable_help_flag = true)]
    Fuzz {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        flags: Vec<String>,
    },
}

fn main() -> ExitCode {
    run(Task::parse())
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(task: Task) -> Result<()> {
    match task {
        Task::Test => cargo("test --workspace", &[]),
        Task::Conform(flags) => conform::run(flags),
        Task::Bench(flags) => bench::run(flags),
        Task::Fuzz { flags } => cargo("run --profile fuzz --package swell-fuzz --", &flags),
    }
}

fn cargo(command: &str, more: &[String]) -> Result<()> {
    let status = Command::new(env!("CARGO")).args(command.split(' ')).args(more).status()?;
    ensure!(status.success(), "`cargo {command}` failed");
    Ok(())
}
