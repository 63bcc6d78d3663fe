//! Standing in for parts of clang's toolchain: its linker, and its device compiler.

pub mod cc;
mod link_line;
pub mod lld;

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Failure;

/// The names that the binary answers to, and the command that each stands for.
pub const SHIMS: [(&str, &str); 4] =
    [("ld.lld", "ld.lld"), ("lld", "ld.lld"), ("opt", "opt"), ("llc", "llc")];

#[derive(clap::Args)]
pub struct Shims {
    /// The folder for the links; it is made if need be
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl Shims {
    pub fn run(self) -> Result<(), Failure> {
        Ok(make_shims(&self.folder)?)
    }
}

/// Replaces links, but never a file.
fn make_shims(folder: &Path) -> Result<(), String> {
    let make = || {
        std::fs::create_dir_all(folder)?;
        for link in SHIMS.map(|(name, _)| folder.join(name)) {
            if link.is_symlink() {
                std::fs::remove_file(&link)?;
            }
            symlink(std::env::current_exe()?, link)?;
        }
        Ok(())
    };
    make().map_err(|error: std::io::Error| format!("cannot make the links in {}: {error}", folder.display()))
}

/// The daemon that `SWELL_DAEMON` names.
fn daemon() -> Option<PathBuf> {
    std::env::var_os("SWELL_DAEMON").filter(|socket| !socket.is_empty()).map(PathBuf::from)
}

/// Runs another tool, which has said for itself what went wrong, and passes its status on.
fn run_tool(command: &mut Command) -> Result<(), Failure> {
    let name = command.get_program().display().to_string();
    let status = command.status().map_err(|error| format!("cannot run {name}: {error}"))?;
    match status.code() {
        Some(0) => Ok(()),
        code => Err(Failure {
            status: code.map_or(1, |code| code as u8),
            text: format!("error: {name} failed ({status})"),
        }),
    }
}
