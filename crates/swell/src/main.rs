//! The `swell` command.

mod run;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
enum Command {
    /// Run a kernel on the emulator
    Run {
        file: PathBuf,
        #[command(flatten)]
        flags: run::RunFlags,
    },
}

fn main() -> ExitCode {
    let Command::Run { file, flags } = Command::parse();
    let bytes = std::fs::read(&file).map_err(|error| format!("cannot read {}: {error}", file.display()));
    match bytes.and_then(|bytes| flags.emulate(&bytes)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
