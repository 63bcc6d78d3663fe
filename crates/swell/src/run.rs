//! `swell run`: launches a kernel on the emulator or the interpreter, and checks what it leaves behind.

use std::path::{Path, PathBuf};

use swell_driver::tools::Recipe;
use swell_driver::{Emit, Session, Source};
use swell_emu::{Launch, Options, Outcome};
use swell_server::{InputFile, write_output};

use crate::Failure;
use crate::build::IrFlags;

#[derive(clap::Args)]
pub struct Run {
    /// A code object, or LLVM IR to compile first; - is standard input
    file: PathBuf,
    #[command(flatten)]
    launch: LaunchFlags,
    /// Execute the IR itself, and stop at undefined behaviour
    #[arg(long, conflicts_with = "races")]
    interpret: bool,
    /// Write each buffer to DIR/argN.npy
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write the executed instructions and the modelled cycles as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Report races between waves on LDS
    #[arg(long)]
    races: bool,
    /// Print each instruction and its results on standard error
    #[arg(long)]
    trace: bool,
    #[command(flatten)]
    ir: IrFlags,
}

// The flags that say how to run a kernel.
#[derive(clap::Args)]
pub struct LaunchFlags {
    /// The launch file: the kernel, its grid, its arguments and the expected results
    #[arg(long, value_name = "LAUNCH.json")]
    launch: PathBuf,
    /// Stop the kernel after this many instructions
    #[arg(long, value_name = "N", default_value_t = Options::DEFAULT_MAX_INSTRUCTIONS)]
    max_instructions: u64,
    /// Do not check waits, hazards and the stores that cross a barrier
    #[arg(long)]
    no_strict: bool,
    /// Vary the order of waves
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl LaunchFlags {
    pub fn read(&self) -> Result<Launch, String> {
        Launch::read(&self.launch)
    }

    pub fn options(&self) -> Options {
        Options {
            max_instructions: self.max_instructions,
            strict: !self.no_strict,
            seed: self.seed,
            ..Options::default()
        }
    }
}

impl Run {
    pub fn run(self) -> Result<(), Failure> {
        let file = InputFile { path: self.file.clone(), is_library: false };
        let (bytes, launch) = (file.read()?, self.launch.read()?);
        let options = Options {
            races: self.races,
            trace: self.trace,
            timing: self.stats.is_some(),
            progress: if self.trace { |_, _| {} } else { crate::console::running },
            ..self.launch.options()
        };
        let outcome = match (bytes.starts_with(b"\x7fELF"), self.interpret) {
            (true, true) => {
                return Err(
                    format!("{} is a code object, and --interpret needs IR", self.file.display()).into()
                );
            }
            (true, false) => swell_emu::emulate(&bytes, &launch, &options)?,
            (false, true) => interpret(&self.ir.options(), self.ir.sources(file, bytes)?, &launch, &options)?,
            (false, false) => swell_emu::emulate(&self.ir.compile(file, bytes)?, &launch, &options)?,
        };
        crate::console::clear_progress();
        Ok(self.report(&launch, &outcome)?)
    }

    /// Writes the outputs first, since they matter most when they are wrong.
    fn report(&self, launch: &Launch, outcome: &Outcome) -> Result<(), String> {
        if let Some(directory) = &self.out {
            launch.write_buffers(outcome, directory)?;
        }
        if let Some(path) = &self.stats {
            let mut stats = serde_json::json!({ "wave_instructions": outcome.wave_instructions });
            outcome.cycles.inspect(|&cycles| stats["cycles"] = cycles.into());
            write_output(path, format!("{stats}\n").as_bytes())?;
        }
        let compared = match launch.check(outcome)? {
            0 => "the launch expects nothing".into(),
            1 => "1 buffer is as expected".into(),
            count => format!("{count} buffers are as expected"),
        };
        let summary =
            format!("`{}` ran {} wave instructions; {compared}", launch.kernel, outcome.wave_instructions);
        // The statistics may have standard output to themselves.
        if self.stats.as_deref() == Some(Path::new("-")) { Ok(()) } else { print(&summary) }
    }
}

pub fn print(text: &str) -> Result<(), String> {
    write_output(Path::new("-"), format!("{text}\n").as_bytes())
}

/// Links `sources` and interprets them. The GPU decides only the size of a wave and the layout of a
/// matrix, so it may be left out.
pub fn interpret(
    compiling: &swell_driver::Options,
    sources: Vec<Source>,
    launch: &Launch,
    options: &Options,
) -> Result<Outcome, Failure> {
    let mut recipe = Recipe {
        options: compiling.clone(),
        fallback_gpu: Some("gfx1100"),
        passes: "no-op-module".into(),
        ..Recipe::default()
    };
    (recipe.options.emit, recipe.options.threads) = (Emit::Llvm, 1);
    let mut session = Session::with_recipe(recipe)?;
    session.set_sources(sources);
    let (module, target) = session.read_module()?;
    Ok(swell_emu::interpret(&module, target, launch, options)?)
}
