//! The project's chores: `cargo xtask --help` lists them.

use std::process::Command;

use anyhow::{Result, ensure};
use clap::Parser;

#[derive(Parser)]
enum Task {
    /// Runs every test that needs only Rust.
    Test,
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Test => {
            let status = Command::new(env!("CARGO")).args(["test", "--workspace"]).status()?;
            ensure!(status.success(), "tests failed");
            Ok(())
        }
    }
}
