//! `swell build`, and the flags that say how to compile IR.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use swell_driver::tools::Recipe;
use swell_driver::{Emit, Level, Options, Session, Source, Stats};
use swell_isa::Target;
use swell_server::{
    Client, Content, InputFile, Reply, check_outputs, default_daemon, protect_input, watch, write_output,
};

use crate::cache::{self, CachedBuild};
use crate::inputs::{InputFlags, Inputs, is_source};
use crate::remote::{self, Job};
use crate::{Failure, HOW_TO_REPORT, console, say};

#[derive(clap::Args)]
pub struct IrFlags {
    /// The GPU, such as gfx1100; needed unless the IR names one
    #[arg(long, value_name = "GPU")]
    mcpu: Option<String>,
    /// Modes of the GPU, such as +wavefrontsize64,+cumode
    #[arg(long, value_name = "+FEATURE,...", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// How hard to optimize
    #[arg(short = 'O', value_name = "LEVEL", default_value = "3", value_parser = level_parser())]
    level: Level,

    /// The number of threads [default: all cores]
    #[arg(short = 'j', value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    threads: Option<u16>,
    /// Check the machine code after each pass, the register allocation, and waits and hazards on every path
    #[arg(long, alias = "verify-machineinstrs")]
    verify: bool,
    #[command(flatten)]
    pub inputs: InputFlags,
    /// How to write errors and warnings on standard error
    #[arg(long, value_name = "FORMAT", default_value = "human")]
    message_format: console::Format,
    /// Use at most so many VGPRs in a kernel, or fail
    #[arg(long, value_name = "N", help_heading = "Budgets", value_parser = clap::value_parser!(u32).range(1..))]
    max_vgprs: Option<u32>,
    /// Leave room for so many waves on each SIMD, or fail
    #[arg(long, value_name = "N", help_heading = "Budgets", value_parser = clap::value_parser!(u32).range(1..))]
    min_occupancy: Option<u32>,
    /// Spill no register, or fail
    #[arg(long, help_heading = "Budgets")]
    no_spills: bool,
    /// Use at most so much scratch memory for each work-item, or fail
    #[arg(long, value_name = "BYTES", help_heading = "Budgets")]
    max_scratch: Option<u32>,
}

#[derive(clap::Args)]
pub struct BuildFlags {
    /// Files of LLVM IR, as text or bitcode, or .cl and .hip files; - is standard input
    #[arg(required = true, value_name = "IN")]
    inputs: Vec<PathBuf>,
    /// The output; - is standard output
    #[arg(short, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    ir: IrFlags,
    /// What to write
    #[arg(long, value_name = "KIND", default_value = "hsaco")]
    emit: EmitFlag,
    /// Write how many functions were parsed, optimized and generated, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Say which change made each function be compiled again
    #[arg(long)]
    explain: bool,
}

#[derive(clap::Args)]
pub struct Build {
    #[command(flatten)]
    flags: BuildFlags,
    /// Have the daemon at this socket do the build, if there is one [default: $SWELL_DAEMON]
    #[arg(long, value_name = "SOCKET")]
    daemon: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum EmitFlag {
    /// A code object, ready to load
    Hsaco,
    /// A relocatable object
    Obj,
    /// Assembly text
    Asm,
    /// The optimized IR
    Llvm,
}

pub fn level_parser() -> impl TypedValueParser<Value = Level> {
    PossibleValuesParser::new(["0", "1", "2", "3", "s", "z"]).map(|level| match level.as_str() {
        "0" => Level::O0,
        "1" => Level::O1,
        "2" => Level::O2,
        "s" => Level::Os,
        "z" => Level::Oz,
        _ => Level::O3,
    })
}

impl IrFlags {
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        (options.gpu, options.features) = (self.mcpu.clone(), self.mattr.join(","));
        (options.level, options.threads) = (self.level, self.threads.unwrap_or(0).into());
        options.verify = self.verify;
        let budgets = &mut options.budgets;
        (budgets.max_vgprs, budgets.min_occupancy) = (self.max_vgprs, self.min_occupancy);
        (budgets.no_spills, budgets.max_scratch_bytes) = (self.no_spills, self.max_scratch);
        options
    }

    /// Source files are a whole program, as they are for clang.
    pub fn options_for(&self, inputs: &[PathBuf]) -> Options {
        let mut options = self.options();
        options.internalize = inputs.iter().any(|path| is_source(path));
        options
    }

    /// One file, and the libraries.
    pub fn sources(&self, file: InputFile, bytes: Vec<u8>) -> Result<Vec<Source>, Failure> {
        let inputs = Inputs { files: vec![file], contents: vec![bytes] };
        Ok(self.inputs.complete(inputs, &self.options(), None)?.sources())
    }

    /// The code object for one file.
    pub fn compile(&self, file: InputFile, bytes: Vec<u8>) -> Result<Vec<u8>, Failure> {
        let options = self.options_for(std::slice::from_ref(&file.path));
        let build = compile_once(session(options)?, self.sources(file, bytes)?)?;
        build.diagnostics.iter().for_each(crate::console::show);
        Ok(build.output)
    }
}

impl BuildFlags {
    fn options(&self) -> Options {
        let mut options = self.ir.options_for(&self.inputs);
        options.internalize &= !matches!(self.emit, EmitFlag::Obj);
        options.emit = [Emit::Hsaco, Emit::Object, Emit::Assembly, Emit::Llvm][self.emit as usize];
        options
    }

    pub fn watch(self) -> Result<(), Failure> {
        if self.inputs.iter().any(|path| path == Path::new("-")) {
            return Err(Failure::from("cannot watch standard input".to_string()));
        }
        self.check_outputs()?;
        let options = self.options();
        let load = || {
            let mut read = self.inputs.clone();
            let inputs = Inputs::read(&self.inputs);
            let inputs = inputs.and_then(|it| self.ir.inputs.complete(it, &options, Some(&mut read)));
            (inputs.map(Inputs::sources).map_err(|failure| failure.text), read)
        };
        let refuse = |error| Failure::from(error).show();
        Ok(watch(&options, &self.output, &load, &|build| self.deliver(build), &refuse, &|text| say(text))?)
    }

    /// Against the inputs that are known so far.
    fn check_outputs(&self) -> Result<(), String> {
        self.inputs.iter().for_each(|path| protect_input(path));
        check_outputs(&Vec::from_iter(self.stats.iter().chain([&self.output]).map(PathBuf::as_path)))
    }

    /// Shows and writes all that a build gave.
    fn deliver(&self, build: &swell_driver::Build) -> Result<(), String> {
        build.diagnostics.iter().for_each(crate::console::show);
        for redone in build.redone.iter().filter(|_| self.explain) {
            let work = if redone.generated { "compiled" } else { "optimized" };
            say(format_args!("{work} `@{}`: {}", redone.function, redone.cause));
        }
        self.write_stats(build.stats)?;
        write_output(&self.output, &build.output)
    }

    fn write_stats(&self, stats: Stats) -> Result<(), String> {
        self.check_outputs()?;
        let json = serde_json::to_string(&stats).expect("numbers always serialize") + "\n";
        self.stats.as_ref().map_or(Ok(()), |path| write_output(path, json.as_bytes()))
    }
}

impl Build {
    pub fn run(self) -> Result<(), Failure> {
        self.flags.check_outputs()?;
        let (paths, options) = (&self.flags.inputs, self.flags.options());
        if let Some(gpus) = options.gpu.as_deref().filter(|gpus| gpus.contains(',')) {
            return self.bundle(gpus, &Inputs::read(paths)?);
        }
        let build = match self.daemon().and_then(|socket| Some((socket, self.unread_inputs()?))) {
            None => self.compile(Inputs::read(paths)?, options)?,
            Some((socket, (files, contents))) => ask_daemon(&socket, &files, &contents, &options)
                .unwrap_or_else(|| compile_files(Inputs::read(paths)?, options, None))?,
        };
        Ok(self.flags.deliver(&build)?)
    }

    /// The inputs as open files, if a daemon can take them as they are.
    fn unread_inputs(&self) -> Option<(Vec<InputFile>, Vec<Content<'static>>)> {
        let paths = &self.flags.inputs;
        let open = |path: &PathBuf| {
            Some((InputFile { path: path.clone(), is_library: false }, Content::open(path)?))
        };
        self.flags.ir.inputs.adds_nothing_to(paths).then(|| paths.iter().map(open).collect())?
    }

    fn compile(&self, inputs: Inputs, options: Options) -> Result<swell_driver::Build, Failure> {
        let inputs = self.flags.ir.inputs.complete(inputs, &options, None)?;
        compile_files(inputs, options, self.daemon().as_deref())
    }

    /// Builds for each GPU of a list, into one offload bundle.
    fn bundle(&self, gpus: &str, inputs: &Inputs) -> Result<(), Failure> {
        let usage = |message: String| Failure { status: 2, ..message.into() };
        if !matches!(self.flags.emit, EmitFlag::Hsaco) || self.flags.explain {
            return Err(usage("`--emit` and `--explain` need a single GPU".into()));
        }
        let (mut code_objects, mut stats) = (Vec::<(Target, Vec<u8>)>::new(), Stats::default());
        let mut session = None;
        for gpu in gpus.split(',') {
            let target = Target::from_name(gpu).map_err(|error| usage(error.0))?;
            if code_objects.iter().any(|(earlier, _)| *earlier == target) {
                continue;
            }
            let mut options = self.flags.options();
            options.gpu = Some(gpu.into());
            let build = match self.daemon() {
                Some(_) => self.compile(inputs.clone(), options)?,
                None => self.compile_sharing(&mut session, inputs.clone(), options)?,
            };
            build.diagnostics.iter().for_each(crate::console::show);
            stats.functions = stats.functions.max(build.stats.functions);
            stats.parsed += build.stats.parsed;
            stats.optimized += build.stats.optimized;
            stats.generated += build.stats.generated;
            code_objects.push((target, build.output));
        }
        self.flags.write_stats(stats)?;
        Ok(write_output(&self.flags.output, &swell_object::offload_bundle(&code_objects))?)
    }

    /// One session serves all GPUs, so each function is parsed and verified once.
    fn compile_sharing(
        &self,
        session: &mut Option<Session>,
        inputs: Inputs,
        options: Options,
    ) -> Result<swell_driver::Build, Failure> {
        let sources = self.flags.ir.inputs.complete(inputs, &options, None)?.sources();
        let session = match session {
            Some(session) => session,
            None => session.insert(self::session(options.clone())?),
        };
        session.set_gpu(&options.gpu.unwrap_or_default())?;
        session.set_sources(sources);
        Ok(session.compile().inspect(|_| console::clear_progress())?)
    }

    fn daemon(&self) -> Option<PathBuf> {
        self.daemon.clone().or_else(default_daemon)
    }
}

/// Takes the result from the first that gives it: the cache, the daemon, the remote server, or this process.
pub fn compile_files(
    inputs: Inputs,
    options: Options,
    daemon: Option<&Path>,
) -> Result<swell_driver::Build, Failure> {
    let cached = cache::if_asked().map(|cache| CachedBuild::new(cache, &inputs, &options));
    if let Some(build) = cached.as_ref().and_then(CachedBuild::recall) {
        return Ok(build);
    }
    let contents = Vec::from_iter(inputs.contents.iter().map(|bytes| Content::Bytes(bytes)));
    let answer = daemon.and_then(|socket| ask_daemon(socket, &inputs.files, &contents, &options));
    let build = answer.unwrap_or_else(|| compile_anew(inputs, options))?;
    cached.inspect(|cached| cached.keep(&build));
    Ok(build)
}

fn compile_anew(inputs: Inputs, options: Options) -> Result<swell_driver::Build, Failure> {
    let here = |inputs: Inputs| Ok(compile_once(session(options.clone())?, inputs.sources())?);
    let Some(client) = remote::if_asked() else { return here(inputs) };
    let mut shared = options.clone();
    shared.threads = 0;
    let mut own = None;
    let result = client.run(
        &Job::Build { options: shared, files: inputs.files.clone() },
        inputs.contents.clone(),
        || {
            let build = own.insert(here(inputs)).as_ref().ok()?;
            Some((build.clone(), build.output.clone()))
        },
    );
    own.unwrap_or_else(|| {
        let (build, output) = result.expect("it came from the server");
        Ok(cache::made_elsewhere(build, output))
    })
}

/// `None`, after a note, if the daemon does not take the build.
fn ask_daemon(
    socket: &Path,
    files: &[InputFile],
    contents: &[Content],
    options: &Options,
) -> Option<Result<swell_driver::Build, Failure>> {
    let reply = Client::connect(socket).and_then(|client| client.build(files, contents, options));
    let excuse =
        |error: &_| say(format_args!("note: building without the daemon at {}: {error}", socket.display()));
    match reply.inspect_err(excuse).ok()? {
        Reply::Built { build, .. } => Some(Ok(build)),
        Reply::Failed(error) => Some(Err(error.into())),
        Reply::Panicked(message) => {
            let text =
                format!("the daemon panicked: {message}\nnote: this is a bug in swell\n{HOW_TO_REPORT}");
            Some(Err(Failure::new(101, text)))
        }
        _ => None,
    }
}

/// One that shows its progress, and keeps its work in the cache if there is one.
pub fn session(options: Options) -> Result<Session, swell_driver::Error> {
    Session::with_recipe(Recipe {
        progress: Some(console::compiling),
        store: cache::functions(),
        ..Recipe::build(options)
    })
}

pub fn compile_once(
    mut session: Session,
    sources: Vec<Source>,
) -> Result<swell_driver::Build, swell_driver::Error> {
    session.set_sources(sources);
    let result = session.compile_once();
    console::clear_progress();
    // The process is about to end, which frees it all faster.
    std::mem::forget(session);
    result
}
