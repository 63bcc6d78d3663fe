//! Standing in for parts of clang's toolchain: its linker, and its device compiler.

pub mod cc;
mod link_line;
pub mod lld;
mod llvm_options;
mod policy;
mod resources;
pub mod step;

use std::io::Write;
use std::os::unix::fs::symlink;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::OnceLock;

use swell_driver::Options;
use swell_server::default_daemon;

use self::policy::Policy;
use self::step::Step;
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

/// Compiles for another tool, in the daemon if `SWELL_DAEMON` names one. Gives the output and the warnings.
fn compile(inputs: Inputs, mut options: Options, policy: &Policy) -> Result<(Vec<u8>, String), Failure> {
    if options.threads == 0 {
        options.threads = policy.threads;
    }
    let build = compile_files(inputs, options, default_daemon().as_deref())?;
    Ok((build.output, policy.judge(&build.diagnostics)?))
}

/// Runs another tool, which says for itself what goes wrong, and passes its status on.
fn run_tool(command: &mut Command) -> Result<(), Failure> {
    let name = command.get_program().display().to_string();
    let status = command.status().map_err(|error| format!("cannot run {name}: {error}"))?;
    Said { status: exit_status(status), text: Vec::new() }.deliver()
}

/// As a shell gives it.
pub fn exit_status(status: ExitStatus) -> u8 {
    status.code().unwrap_or_else(|| SIGNALLED + status.signal().unwrap_or(0)) as u8
}

const SIGNALLED: i32 = 128;

/// What some work wrote to standard error, and its exit status.
#[derive(Default)]
pub struct Said {
    pub status: u8,
    pub text: Vec<u8>,
}

impl Said {
    fn by(step: &Step) -> Said {
        match step.command().stdin(Stdio::inherit()).stdout(Stdio::inherit()).output() {
            Ok(output) => Said { status: exit_status(output.status), text: output.stderr },
            Err(error) => Failure::from(step.cannot_run(&error)).into(),
        }
    }

    fn add(&mut self, later: Said) {
        self.status = later.status;
        self.text.extend(later.text);
    }

    fn deliver(self) -> Result<(), Failure> {
        crate::console::clear_progress();
        _ = std::io::stderr().write_all(&self.text);
        match i32::from(self.status) {
            0 => Ok(()),
            status @ ..=SIGNALLED => Err(Failure::new(status as u8, String::new())),
            status => Err(Failure::new(
                self.status,
                format!("error: a step was ended by signal {}", status - SIGNALLED),
            )),
        }
    }
}

impl From<Failure> for Said {
    fn from(failure: Failure) -> Said {
        Said { status: failure.status, text: (failure.text + "\n").into_bytes() }
    }
}
