//! `swell run`: launches a kernel on the emulator or the interpreter, and checks what it leaves behind.

use std::path::{Path, PathBuf};

use swell_driver::tools::Recipe;
use swell_driver::{Emit, Session, Source};
use swell_emu::{Launch, Options, Outcome};
use swell_isa::Target;
use swell_object::{find_device_code, may_hold_device_code};
use swell_server::{InputFile, check_outputs, protect_input, write_output};

use crate::Failure;
use crate::build::IrFlags;

#[derive(clap::Args)]
pub struct Run {
    /// A code object, a bundle or program that holds one, or LLVM IR to compile first; - is standard input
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
        let launch = Launch::read(&self.launch)?;
        launch.files().chain([&*self.launch]).for_each(protect_input);
        Ok(launch)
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
            threads: self.ir.options().threads,
            progress: if self.trace { |_, _| {} } else { crate::console::running },
            ..self.launch.options()
        };
        let outcome = match (may_hold_device_code(&bytes), self.interpret) {
            (true, true) => {
                return Err(
                    format!("{} is a code object, and --interpret needs IR", self.file.display()).into()
                );
            }
            (true, false) => swell_emu::emulate(
                &code_object(&self.file, &bytes, self.ir.options().gpu.as_deref(), &launch.kernel)?,
                &launch,
                &options,
            )?,
            (false, true) => interpret(&self.ir.options(), self.ir.sources(file, bytes)?, &launch, &options)?,
            (false, false) => swell_emu::emulate(&self.ir.compile(file, bytes)?, &launch, &options)?,
        };
        crate::console::clear_progress();
        Ok(self.report(&launch, &outcome)?)
    }

    /// Writes the outputs first, since they matter most when they are wrong.
    fn report(&self, launch: &Launch, outcome: &Outcome) -> Result<(), String> {
        let buffers = self.out.iter().flat_map(|directory| launch.buffer_paths(directory));
        let outputs: Vec<PathBuf> = buffers.chain(self.stats.clone()).collect();
        check_outputs(&Vec::from_iter(outputs.iter().map(PathBuf::as_path)))?;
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
    let (module, target) = read_module(compiling, sources)?;
    Ok(swell_emu::interpret(&module, target, launch, options)?)
}

/// The linked sources, before any pass.
pub fn read_module(
    compiling: &swell_driver::Options,
    sources: Vec<Source>,
) -> Result<(swell_ir::Module, swell_isa::Target), Failure> {
    let mut recipe = Recipe {
        options: compiling.clone(),
        fallback_gpu: Some("gfx1100"),
        passes: "no-op-module".into(),
        ..Recipe::default()
    };
    (recipe.options.emit, recipe.options.threads) = (Emit::Llvm, 1);
    let mut session = Session::with_recipe(recipe)?;
    session.set_sources(sources);
    Ok(session.read_module()?)
}

/// Of those in a file, the one for `--mcpu` that has the kernel.
pub fn code_object(file: &Path, bytes: &[u8], gpu: Option<&str>, kernel: &str) -> Result<Vec<u8>, String> {
    let (name, descriptor) = (file.display(), format!("{kernel}.kd\0"));
    let (mut held, mut chosen) = (Vec::new(), Vec::<(Target, Vec<u8>)>::new());
    let found = find_device_code(bytes, &mut |code| {
        let Some(target) = code.elf_flags().and_then(Target::from_elf_flags) else { return Ok(()) };
        held.extend(Some(target.to_string()).filter(|target| !held.contains(target)));
        if gpu.is_none_or(|gpu| gpu == target.name() || gpu == target.to_string()) {
            match chosen.iter_mut().find(|it| it.0 == target) {
                None => chosen.push((target, code.bytes.into())),
                Some(it) if memchr::memmem::find(code.bytes, descriptor.as_bytes()).is_some() => {
                    it.1 = code.bytes.into()
                }
                Some(_) => {}
            }
        }
        Ok(())
    });
    found.map_err(|error| format!("{name}: {error}"))?;
    match chosen.len() {
        1 => Ok(chosen.remove(0).1),
        // The emulator says what is wrong with it, and a plain code object needs no choice.
        _ if held.is_empty() || swell_object::CodeObject::read(bytes).is_ok() => Ok(bytes.into()),
        _ => Err(format!("{name} holds code for {}; choose one with `--mcpu`", held.join(", "))),
    }
}
