//! `swell cc`: runs the steps of a clang command, with swell in place of LLVM for the GPU.
//!
//! clang lists its steps under `-###`. Those of each GPU form a chain, in which clang stops after its front end
//! and swell does the rest. The chains and the host's code are made side by side, and the other steps then follow
//! in their order. Messages come in that order too, and end with the first failure.

mod bundle;
mod device;
mod host;
mod jobs;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use swell_cache::Cache;
use swell_server::{check_outputs, protect_input, write_output};

use self::device::Chain;
use self::host::HostObject;
use self::jobs::Jobs;
use super::link_line::{MAX_RESPONSE_DEPTH, expand};
use super::policy::{self, Policy};
use super::step::{Listing, Step, past_ccache};
use super::{Said, make_shims, run_tool};
use crate::{Failure, cache, say};

#[derive(clap::Args)]
pub struct Cc {
    /// clang and its arguments
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// What the steps of one command share.
struct Context<'a> {
    steps: &'a [Step],
    /// Holds the temporary files.
    folder: &'a Path,
    policy: Policy,
    cache: Option<&'a Cache>,
}

enum Task<'a> {
    Device(Chain<'a>),
    Other(&'a Step),
}

/// What a task did before its turn.
enum Early {
    Nothing,
    Device(Said),
    Host(HostObject),
}

impl Cc {
    pub fn run(self) -> Result<(), Failure> {
        let jobs = Jobs::inherited();
        let driver = Step(self.command);
        let flags = Step(expand(&driver.0, MAX_RESPONSE_DEPTH).unwrap_or_else(|_| driver.0.clone()));
        let folder =
            tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
        let runs_nothing = flags.has("-###") || flags.has("-fdriver-only");
        if runs_nothing {
            return run_tool(&mut driver.command());
        }
        let is_wrapped = Path::new(&driver.0[0]).ends_with("sccache") && driver.0.len() > 1;
        let compiler = Step(driver.0[usize::from(is_wrapped)..].to_vec());
        let Some(mut listing) = Listing::of(compiler.command().env("TMPDIR", folder.path())) else {
            return run_unlisted(&driver, &flags);
        };
        check_sources(&flags, &listing.steps)?;
        add_colour(&flags, &mut listing.steps);
        let steps = &listing.steps;
        let mut policy = Policy::from_flags(&steps.iter().find(|step| step.is_for_gpu()).unwrap_or(&flags).0);
        (policy.linker, policy.threads) = (listing.linker(), jobs.threads());
        let mut ctx = Context { steps, folder: folder.path(), policy, cache: None };
        // These steps read files that clang writes itself, between them.
        let needs_driver =
            steps.iter().flat_map(|step| &step.0).any(|argument| argument.as_bytes().ends_with(b".mcin"));
        if needs_driver || !steps.iter().any(device::is_ours) {
            return run_tool(&mut ctx.with_shims(&driver)?);
        }
        if flags.has("-v") {
            say(listing.text.trim_end())
        } else {
            listing.warnings.iter().for_each(say)
        }
        write_database_entries(&compiler, &flags)?;
        ctx.cache = cache::by_default();
        ctx.run(&flags, &jobs)
    }
}

impl Context<'_> {
    fn run(&self, flags: &Step, jobs: &Jobs) -> Result<(), Failure> {
        let mut tasks: Vec<Task> = Vec::new();
        for step in self.steps {
            if let Some(parent) = step.output().parent().filter(|parent| parent.starts_with(self.folder)) {
                std::fs::create_dir_all(parent)
                    .map_err(|error| format!("cannot make {}: {error}", parent.display()))?;
            }
            if !tasks
                .iter_mut()
                .any(|task| if let Task::Device(chain) = task { chain.continue_with(step) } else { false })
            {
                tasks.push(Chain::start(step).map_or(Task::Other(step), Task::Device));
            }
        }
        // What starts from a source file needs no other step.
        let is_first = |step: &Step| step.has("-cc1") && flags.has(step.input()) && step.input().is_file();
        let early = jobs.side_by_side(&tasks, |task| match task {
            Task::Device(chain) if is_first(chain.first()) => Early::Device(chain.run(self)),
            Task::Other(step) if is_first(step) => {
                HostObject::compile(step, self).map_or(Early::Nothing, Early::Host)
            }
            _ => Early::Nothing,
        });
        for (task, early) in tasks.iter().zip(early) {
            match (task, early) {
                (_, Early::Device(said)) => said.deliver()?,
                (Task::Device(chain), _) => chain.run(self).deliver()?,
                (Task::Other(step), Early::Host(object)) => object.finish(step)?,
                (Task::Other(step), Early::Nothing) => match bundle::make(step) {
                    Some((path, bytes)) => write_output(path, &bytes)?,
                    None => run_tool(&mut self.with_shims(step)?)?,
                },
            }
        }
        Ok(())
    }

    /// A link that clang or its linker wrapper starts then comes back to swell.
    fn with_shims(&self, step: &Step) -> Result<Command, String> {
        let (shims, earlier) = (self.folder.join("shims"), std::env::var_os("COMPILER_PATH"));
        make_shims(&shims)?;
        let folders = [shims].into_iter().chain(earlier.iter().flat_map(std::env::split_paths));
        let mut command = step.command();
        command.env("COMPILER_PATH", std::env::join_paths(folders).unwrap_or_default());
        command.env(policy::VARIABLE, serde_json::to_string(&self.policy).expect("it has no maps"));
        Ok(command)
    }
}

/// Mostly the command has a mistake, which clang reports. If not, no GPU's code is swell's.
fn run_unlisted(driver: &Step, flags: &Step) -> Result<(), Failure> {
    run_tool(&mut driver.command())?;
    let Some(gpu) = flags.suffixes("--offload-arch=").next() else { return Ok(()) };
    let cause = format!("`{}` does not list clang's steps under -###", driver.0[0].display());
    Policy::from_flags(&flags.0)
        .attempt(&gpu.to_string_lossy(), |_| Err(cause.into()), Said::default)
        .deliver()
}

/// clang would write over its source.
fn check_sources(flags: &Step, steps: &[Step]) -> Result<(), String> {
    let compiles = steps.iter().filter(|step| step.has("-cc1") && flags.has(step.input()));
    compiles.for_each(|step| protect_input(step.input()));
    for step in steps {
        let rules = step.values("-dependency-file").map(Path::new);
        let bundles = step.suffixes("-output=").map(Path::new);
        rules.chain(bundles).chain([step.output()]).try_for_each(|path| check_outputs(&[path]))?;
    }
    Ok(())
}

/// The driver saw no terminal when it listed the steps.
fn add_colour(flags: &Step, steps: &mut [Step]) {
    let is_chosen = flags
        .0
        .iter()
        .any(|flag| flag.to_str().is_some_and(|it| it.starts_with("-f") && it.contains("color")));
    let stderr = std::io::stderr();
    if !is_chosen
        && stderr.is_terminal()
        && anstream::AutoStream::choice(&stderr) != anstream::ColorChoice::Never
    {
        steps
            .iter_mut()
            .filter(|step| step.has("-cc1"))
            .for_each(|step| *step = step.with(["-fcolor-diagnostics"]));
    }
}

/// The driver writes the file of `-MJ` itself, but not while it only lists its steps.
fn write_database_entries(driver: &Step, flags: &Step) -> Result<(), String> {
    let joined = flags.suffixes("-MJ").filter(|path| !path.is_empty());
    let Some(path) = flags.values("-MJ").chain(joined).last().map(PathBuf::from) else { return Ok(()) };
    check_outputs(&[&path])?;
    let output = past_ccache(&mut driver.command()).arg("-fdriver-only").output();
    let output = output.map_err(|error| driver.cannot_run(&error))?;
    let is_stdout = path == Path::new("-");
    let entries = if is_stdout { Ok(output.stdout) } else { std::fs::read(&path) };
    let mut entries =
        entries.map_err(|error| format!("clang has not written {}: {error}", path.display()))?;
    let added = br#", "-fdriver-only""#;
    while let Some(start) = memchr::memmem::find(&entries, added) {
        entries.drain(start..start + added.len());
    }
    write_output(&path, &entries)
}
