//! Standing in for parts of clang's toolchain: its linker, and its device compiler.

pub mod cc;
mod link_line;
pub mod lld;
pub mod step;

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use swell_driver::Options;
use swell_server::default_daemon;

use crate::Failure;
use crate::build::compile_files;
use crate::inputs::Inputs;

/// The file that starts swell.
pub static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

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
            symlink(PROGRAM.wait(), link)?;
        }
        Ok(())
    };
    make().map_err(|error: std::io::Error| format!("cannot make the links in {}: {error}", folder.display()))
}

/// The programs on the path that are called `name`, and then `name-N` from the newest down.
pub fn installed(name: &str) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let names =
        [name.into()].into_iter().chain((15..=30).rev().map(move |version| format!("{name}-{version}")));
    let paths =
        names.flat_map(move |name| folders.iter().map(|folder| folder.join(&name)).collect::<Vec<_>>());
    paths.filter(|path| path.is_file())
}

/// Compiles for another tool, in the daemon if `SWELL_DAEMON` names one.
fn compile(inputs: Inputs, options: Options) -> Result<Vec<u8>, Failure> {
    let build = compile_files(inputs, options, default_daemon().as_deref())?;
    build.diagnostics.iter().for_each(crate::console::show);
    Ok(build.output)
}

/// Runs another tool, which has said for itself what went wrong, and passes its status on.
fn run_tool(command: &mut Command) -> Result<(), Failure> {
    let name = command.get_program().display().to_string();
    let status = command.status().map_err(|error| format!("cannot run {name}: {error}"))?;
    match status.code() {
        Some(0) => Ok(()),
        code => {
            Err(Failure::new(code.map_or(1, |code| code as u8), format!("error: {name} failed ({status})")))
        }
    }
}
