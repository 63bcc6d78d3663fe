//! Runs swell and LLVM's tools, and measures them.

use std::ffi::OsStr;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use swell_isa::Target;
use wait4::Wait4;

use crate::material::Module;

/// A command from a program and arguments of any string or path type.
macro_rules! command {
    ($program:expr $(, $arg:expr)* $(,)?) => {{
        let mut command = std::process::Command::new(&$program);
        $(command.arg(&$arg);)*
        command
    }};
}
pub(crate) use command;

/// The flags that all tasks share.
#[derive(clap::Args)]
pub struct SetupFlags {
    /// Use this binary, rather than make a release build
    #[arg(long, value_name = "PATH")]
    swell: Option<PathBuf>,
    /// The folder of test material [default: ../shared]
    #[arg(long, value_name = "DIR")]
    shared: Option<PathBuf>,
    /// The GPU
    #[arg(long, default_value = "gfx1100")]
    mcpu: String,
    /// Use waves of 64 lanes on RDNA
    #[arg(long)]
    wave64: bool,
}

pub struct Setup {
    pub swell: PathBuf,
    pub shared: PathBuf,
    pub target: Target,
    /// Whether the wave size is not the target's default.
    pub wave64: bool,
    /// Holds what LLVM made of each input.
    cache: PathBuf,
}

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

impl Setup {
    pub fn new(flags: SetupFlags) -> Result<Setup> {
        let build = std::env::var_os("CARGO_TARGET_DIR").map_or(workspace().join("target"), PathBuf::from);
        if flags.swell.is_none() {
            let status = command!(env!("CARGO"), "build", "--release").current_dir(workspace()).status()?;
            ensure!(status.success(), "swell does not build");
        }
        let target = Target::from_name(&flags.mcpu)?;
        Ok(Setup {
            swell: std::path::absolute(flags.swell.unwrap_or(build.join("release/swell")))?,
            shared: flags.shared.unwrap_or(workspace().join("../shared")),
            wave64: flags.wave64 && !target.is_wave64(),
            target,
            cache: build.join("oracle-cache"),
        })
    }

    /// The flags that name the target, which swell and LLVM spell alike.
    pub fn target_flags(&self) -> Vec<String> {
        let wave64 = self.wave64.then(|| "-mattr=+wavefrontsize64".into());
        std::iter::once(format!("-mcpu={}", self.target.name())).chain(wave64).collect()
    }

    /// `swell SUBCOMMAND` on a module, for the target.
    pub fn swell(&self, subcommand: &str, module: &Module) -> Command {
        let mut command = command!(self.swell, subcommand, module.path, "--mcpu", self.target.to_string());
        command.args(self.wave64.then_some("--mattr=+wavefrontsize64"));
        command.args(module.libraries.iter().flat_map(|library| [OsStr::new("--link"), library.as_os_str()]));
        command
    }

    /// LLVM's steps from a module to `directory/llvm.hsaco`.
    pub fn llvm_pipeline(&self, module: &Module, directory: &Path) -> Vec<Command> {
        let [linked, optimized, object, output] =
            ["linked.bc", "llvm.bc", "llvm.o", "llvm.hsaco"].map(|name| directory.join(name));
        let mut steps = Vec::new();
        let mut input = &module.path;
        if !module.libraries.is_empty() {
            steps.push(command!("llvm-link-22", "--only-needed", "--internalize", input, "-o", linked));
            steps[0].args(&module.libraries);
            input = &linked;
        }
        for mut step in [
            command!("opt-22", input, "-o", optimized),
            command!("llc-22", "-filetype=obj", optimized, "-o", object),
        ] {
            step.arg("-O3").args(self.target_flags());
            steps.push(step);
        }
        steps.push(command!("ld.lld-22", "-shared", "--no-undefined", object, "-o", output));
        steps
    }

    /// The directory in which `llvm_pipeline` has run on this module, now or earlier.
    pub fn llvm_build(&self, module: &Module) -> Result<PathBuf> {
        let key =
            [std::fs::read(&module.path)?, format!("{:?}{:?}", self.target_flags(), module.libraries).into()]
                .concat();
        let directory = self.cache.join(format!("{:032x}", xxhash_rust::xxh3::xxh3_128(&key)));
        if !directory.exists() {
            std::fs::create_dir_all(&self.cache)?;
            let fresh = tempfile::tempdir_in(&self.cache)?;
            self.llvm_pipeline(module, fresh.path())
                .iter_mut()
                .try_for_each(|step| succeed(step).map(drop))?;
            // Another run may have got there first.
            std::fs::rename(fresh.path(), &directory)
                .or_else(|error| if directory.exists() { Ok(()) } else { Err(error) })?;
        }
        Ok(directory)
    }

    /// Assembles and links `assembly`, beside which the object and the code object go.
    pub fn assemble(&self, assembly: &Path) -> Result<PathBuf> {
        let (object, output) = (assembly.with_extension("o"), assembly.with_extension("hsaco"));
        succeed(
            command!("llvm-mc-22", "-triple=amdgcn-amd-amdhsa", "-filetype=obj", assembly, "-o", object)
                .args(self.target_flags()),
        )?;
        succeed(&mut command!("ld.lld-22", "-shared", object, "-o", output))?;
        Ok(output)
    }
}

/// The first of `tools` that is not on the path.
pub fn first_missing<'a>(tools: &[&'a str]) -> Option<&'a str> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    tools
        .iter()
        .copied()
        .find(|tool| !std::env::split_paths(&path).any(|directory| directory.join(tool).exists()))
}

pub struct Finished {
    /// Nothing if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub usage: Usage,
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// User and system time.
    pub cpu: Duration,
    pub wall: Duration,
    pub peak_bytes: u64,
}

impl Usage {
    /// Of two commands, one after the other.
    pub fn then(self, next: Usage) -> Usage {
        Usage {
            cpu: self.cpu + next.cpu,
            wall: self.wall + next.wall,
            peak_bytes: self.peak_bytes.max(next.peak_bytes),
        }
    }
}

/// Runs a command to its end, with nothing between us and it that would count in its usage.
pub fn finish(command: &mut Command) -> Result<Finished> {
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let start = Instant::now();
    let ended = command.spawn().with_context(|| format!("cannot run {command:?}"))?.wait4()?;
    let usage = Usage {
        cpu: ended.rusage.utime + ended.rusage.stime,
        wall: start.elapsed(),
        peak_bytes: ended.rusage.maxrss,
    };
    let text = |mut file: std::fs::File| -> Result<String> {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes))?;
        Ok(String::from_utf8_lossy(&bytes).into())
    };
    Ok(Finished { status: ended.status.code(), stdout: text(stdout)?, stderr: text(stderr)?, usage })
}

/// The same command under a limit on its time, so that a hang fails one check and no more.
pub fn limited(command: &Command) -> Command {
    let mut limited = command!("timeout", "--verbose", "120", command.get_program());
    limited.args(command.get_args());
    limited
}

/// Runs a command under a time limit. An error shows how to repeat it, and what it said.
pub fn succeed(command: &mut Command) -> Result<Finished> {
    finish(&mut limited(command))?.require_success(command)
}

impl Finished {
    pub fn require_success(self, command: &Command) -> Result<Finished> {
        if self.status != Some(0) {
            let line: Vec<_> = std::iter::once(command.get_program())
                .chain(command.get_args())
                .map(OsStr::to_string_lossy)
                .collect();
            bail!("{}\n$ {}", (self.stderr + &self.stdout).trim(), line.join(" "));
        }
        Ok(self)
    }
}
