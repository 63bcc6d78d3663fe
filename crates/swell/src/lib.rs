//! The `swell` command, as a library so that the Python package can hold it too.
//!
//! Internal to swell: this API may change in any release.

mod bisect;
mod build;
mod cache;
mod check;
mod console;
mod daemon;
mod exec;
mod front_end;
mod inputs;
mod llvm;
mod lsp;
mod memory;
mod remote;
mod report;
mod run;
mod targets;
mod toolchain;
mod validate;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{CommandFactory, FromArgMatches, Parser};
use swell_driver::Error;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

use crate::console::say;
pub use crate::memory::Allocator;

/// The end of a command's help.
macro_rules! examples {
    ($($line:literal),+) => { concat!("Examples:", $("\n  ", $line),+) };
}

/// An incremental compiler from LLVM IR to AMD GPU code objects
#[derive(Parser)]
#[command(name = "swell", version, args_override_self = true, defer = true, after_help = EXAMPLES)]
enum Command {
    /// Compile and link IR into a code object
    #[command(after_help = examples!("swell build kernel.ll -o kernel.hsaco --mcpu gfx1100", "swell build kernel.cl -o - --emit asm --mcpu gfx1100 --device-libs /opt/rocm/amdgcn/bitcode"))]
    Build(build::Build),
    /// Run a kernel on the emulator, from a code object or from IR
    #[command(after_help = examples!("swell run kernel.hsaco --launch launch.json --out results", "swell run kernel.ll --interpret --launch launch.json"))]
    Run(run::Run),
    /// Run a HIP program, with the emulator for its GPU
    #[command(after_help = examples!("swell exec ./saxpy", "swell exec --mcpu gfx942 ctest --output-on-failure"))]
    Exec(exec::Exec),
    /// Check a code object's waits and hazards along every path, without running it
    #[command(after_help = examples!("swell check kernel.hsaco"))]
    Check(check::Check),
    /// Show each kernel's registers, occupancy and spills, and their causes
    #[command(after_help = examples!("swell report kernel.ll --mcpu gfx1100", "swell report kernel.hip --mcpu gfx1100 --html report.html", "swell report --diff llvm.hsaco swell.hsaco"))]
    Report(report::Report),
    /// Serve an editor over the Language Server Protocol, on standard input and output
    #[command(after_help = examples!("swell lsp --mcpu gfx942 -I include"))]
    Lsp(lsp::Lsp),
    /// Find the first pass after which a kernel's result changes
    #[command(after_help = examples!("swell bisect kernel.ll --mcpu gfx1100 --launch launch.json"))]
    Bisect(bisect::Bisect),
    /// Check a build against its IR, on launches that swell invents
    #[command(after_help = examples!("swell validate kernel.ll --mcpu gfx1100", "swell validate kernel.ll --mcpu gfx942 --against llvm.hsaco"))]
    Validate(validate::Validate),
    /// Serve builds over a Unix socket, and compile only what has changed
    #[command(after_help = examples!("swell daemon --socket /tmp/swell.sock &", "SWELL_DAEMON=/tmp/swell.sock make"))]
    Daemon(daemon::Daemon),
    /// Build again whenever an input is saved
    #[command(after_help = examples!("swell watch kernel.hip -I include -o kernel.hsaco --mcpu gfx1100"))]
    Watch(build::BuildFlags),
    /// List the GPUs that swell can compile for
    Targets,
    /// Run passes on IR, with the flags of LLVM's opt
    #[command(after_help = examples!("swell opt -passes=sroa,instcombine -S in.ll", "swell opt -O3 in.ll -o out.bc"))]
    Opt(llvm::Opt),
    /// Generate code for IR, with the flags of LLVM's llc
    #[command(after_help = examples!("swell llc -O3 -mcpu=gfx1100 -filetype=obj in.ll -o out.o"))]
    Llc(llvm::Llc),
    /// Link for the GPU with the flags of LLVM's linker, compiling any IR
    #[command(name = "ld.lld")]
    #[command(after_help = examples!("swell ld.lld -shared -plugin-opt=mcpu=gfx1100 a.bc b.o -o kernel.hsaco"))]
    Lld(toolchain::lld::Lld),
    /// Run a clang command with swell in place of LLVM's optimizer and back end for the GPU
    #[command(after_help = examples!("swell cc clang -c kernel.hip -O3 --offload-arch=gfx1100", "cmake -B build -DCMAKE_HIP_COMPILER_LAUNCHER='swell;cc'"))]
    Cc(toolchain::cc::Cc),
    /// Show or empty the cache on disk
    #[command(after_help = examples!("swell cache --stats", "SWELL_CACHE=build/cache swell cache --clear"))]
    Cache(cache::CacheCommand),
    /// Make links to swell under the names of LLVM's tools
    #[command(after_help = examples!("swell shims tools", "clang --target=amdgcn-amd-amdhsa -mcpu=gfx1100 -O3 -flto --ld-path=tools/ld.lld kernel.cl"))]
    Shims(toolchain::Shims),
    /// Print the script that completes swell's commands and flags in a shell
    #[command(after_help = examples!("swell completions bash > ~/.local/share/bash-completion/completions/swell"))]
    Completions { shell: clap_complete::Shell },
    /// Do a job that another swell has sent to this worker
    #[command(hide = true)]
    Work { job: PathBuf, output: PathBuf },
}

const EXAMPLES: &str = "\
Examples:
  swell build kernel.ll -o kernel.hsaco --mcpu gfx1100
  swell run kernel.hsaco --launch launch.json
  swell cc clang -c kernel.hip -O3 --offload-arch=gfx1100";

const HOW_TO_REPORT: &str = concat!(
    "note: please report it in the project's issue tracker, with this message, the command line, the input and the version (",
    env!("CARGO_PKG_VERSION"),
    ")"
);

/// Why a command failed.
struct Failure {
    status: u8,
    text: String,
    /// What `text` is made of, if it is about the IR.
    diagnostics: Vec<swell_driver::Diagnostic>,
}

impl Failure {
    fn new(status: u8, text: String) -> Failure {
        Failure { status, text, diagnostics: Vec::new() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        let text = error.to_string();
        match error {
            Error::Input(diagnostics) => Failure { status: 1, text, diagnostics },
            Error::Usage(_) => Failure::new(2, text),
            _ => Failure::new(1, text),
        }
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Failure {
        Failure::new(1, format!("error: {message}"))
    }
}

/// Runs a command line and gives its exit status. `program` is the file that starts swell again.
pub fn main(program: PathBuf, command_line: Vec<OsString>) -> u8 {
    report_panics();
    start_logging();
    _ = toolchain::PROGRAM.set(program);
    let matches = Command::command().get_matches_from(arguments(command_line));
    if let Some(Ok(Some(&format))) =
        matches.subcommand().map(|(_, flags)| flags.try_get_one("message_format"))
    {
        _ = console::FORMAT.set(format);
    }
    let command = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let result = command.run();
    cache::flush();
    let Err(failure) = result else { return 0 };
    failure.show();
    failure.status
}

impl Command {
    fn run(self) -> Result<(), Failure> {
        match self {
            Command::Build(build) => build.run(),
            Command::Run(run) => run.run(),
            Command::Exec(exec) => exec.run(),
            Command::Check(check) => check.run(),
            Command::Report(report) => report.run(),
            Command::Lsp(lsp) => lsp.run(),
            Command::Bisect(bisect) => bisect.run(),
            Command::Validate(validate) => validate.run(),
            Command::Daemon(daemon) => daemon.run(),
            Command::Watch(flags) => flags.watch(),
            Command::Targets => Ok(swell_server::write_output(Path::new("-"), targets::table().as_bytes())?),
            Command::Opt(opt) => opt.run(),
            Command::Llc(llc) => llc.run(),
            Command::Lld(lld) => lld.run(),
            Command::Cc(cc) => cc.run(),
            Command::Cache(cache) => cache.run(),
            Command::Work { job, output } => remote::work(&job, &output),
            Command::Shims(shims) => shims.run(),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Command::command(), "swell", &mut script);
                Ok(swell_server::write_output(Path::new("-"), &script)?)
            }
        }
    }
}

/// The command line as clap wants it. LLVM's tools take long flags after one dash, and so do we.
fn arguments(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let program =
        arguments.first().and_then(|path| Path::new(path).file_name()?.to_str()).unwrap_or_default();
    let unversioned = program.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('-');
    if let Some((_, tool)) = toolchain::SHIMS.into_iter().find(|&(name, _)| name == unversioned) {
        arguments.insert(1, tool.into());
    }
    // What follows the program belongs to it.
    if arguments.get(1).is_some_and(|command| command == "exec") {
        return arguments;
    }
    let starts_a_word =
        |flag: &[u8]| matches!(flag, [b'-', a, b, ..] if a.is_ascii_alphabetic() && !b.is_ascii_digit());
    if !arguments.iter().any(|argument| starts_a_word(argument.as_encoded_bytes())) {
        return arguments;
    }
    let mut root = Command::command();
    let Some(command) = arguments.get(1).and_then(|name| root.find_subcommand_mut(name)) else {
        return arguments;
    };
    command.build();
    let is_long =
        |name: &str| name == "help" || command.get_arguments().any(|flag| flag.get_long() == Some(name));
    for argument in arguments.iter_mut().skip(2).take_while(|argument| *argument != "--") {
        if let Some(text) = argument.to_str()
            && text.strip_prefix('-').and_then(|flag| flag.split('=').next()).is_some_and(is_long)
        {
            *argument = format!("-{text}").into();
        }
    }
    arguments
}

fn report_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        let (pass, function) = swell_driver::tools::current_work();
        let pass = if pass.is_empty() { String::new() } else { format!(", in or after the pass `{pass}`") };
        let function = function.map(|name| format!(", while compiling `@{name}`")).unwrap_or_default();
        say(format_args!("note: this is a bug in swell{pass}{function}\n{HOW_TO_REPORT}"));
    }));
}

/// `SWELL_LOG=debug` gives the time of each stage of each function, and `trace` that of each pass.
fn start_logging() {
    let Ok(filter) = std::env::var("SWELL_LOG") else { return };
    match filter.parse::<Targets>() {
        Ok(targets) => {
            let log = tracing_subscriber::fmt::layer()
                .with_writer(std::io::stderr)
                .with_span_events(FmtSpan::CLOSE);
            tracing_subscriber::registry().with(log).with(targets).init();
        }
        Err(error) => say(format_args!("warning: SWELL_LOG is ignored: {error}")),
    }
}

/// A doc comment on a struct of flags would take the place of its command's.
#[test]
fn commands_keep_their_descriptions_once_their_flags_are_added() {
    let descriptions = |root: &clap::Command| -> Vec<_> {
        let commands = root.get_subcommands().filter(|command| command.get_name() != "help");
        commands.map(|command| command.get_about().map(ToString::to_string)).collect()
    };
    let mut root = Command::command();
    let before = descriptions(&root);
    root.build();
    assert_eq!(descriptions(&root), before);
}
