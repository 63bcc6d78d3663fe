//! `swell opt` and `swell llc`, which take the flags of LLVM's tools.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::ValueEnum;
use regex_lite::Regex;
use swell_driver::tools::{
    ChangeStyle, Instruments, MACHINE_PASSES, MIR_PASSES, Recipe, Remark, Watch, parse_pipeline, run_on_mir,
};
use swell_driver::{Emit, Error, Level, Session};
use swell_server::{InputFile, write_output};

use crate::build::{compile_once, level_parser};
use crate::{Failure, say};

/// LLVM's tools run without a GPU's name too.
const DEFAULT_GPU: &str = "gfx1100";

#[derive(clap::Args)]
pub struct Opt {
    #[command(flatten)]
    common: Common,
    /// The pipeline, such as 'sroa,instcombine' or 'default<O3>'
    #[arg(long, short, value_name = "PIPELINE")]
    passes: Option<String>,
    /// Run default<OLEVEL>
    #[arg(short = 'O', value_name = "LEVEL", value_parser = level_parser(), conflicts_with = "passes")]
    level: Option<Level>,
    /// Write text, not bitcode
    #[arg(short = 'S')]
    text: bool,
    /// Write nothing
    #[arg(long)]
    disable_output: bool,
    /// Print the pipeline as a string, and stop
    #[arg(long)]
    print_pipeline_passes: bool,
    /// Function passes to run after each instcombine of a predefined pipeline
    #[arg(long, value_name = "PASSES")]
    passes_ep_peephole: Option<String>,
    /// Function passes to run before the vectorizers
    #[arg(long, value_name = "PASSES")]
    passes_ep_vectorizer_start: Option<String>,
    /// Function passes to run after the vectorizers
    #[arg(long, value_name = "PASSES")]
    passes_ep_vectorizer_end: Option<String>,
    #[command(flatten)]
    pass_flags: PassFlags,
}

// Flags that LLVM has globally and swell hands to one pass as parameters.
#[derive(clap::Args)]
struct PassFlags {
    /// For forceattrs: [FUNCTION:]ATTRIBUTE
    #[arg(long, value_name = "SPEC")]
    force_attribute: Vec<String>,
    /// For amdgpu-usenative: the library functions to replace, or all
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    amdgpu_use_native: Vec<String>,
    /// For the library passes: calls of functions that the module lacks may be added
    #[arg(long)]
    amdgpu_prelink: bool,
    /// For inject-tli-mappings
    #[arg(long, value_name = "NAME")]
    vector_library: Option<String>,
    /// For aa-eval: print each answer
    #[arg(long)]
    print_all_alias_modref_info: bool,
    /// For aa-eval: compare loads and stores, with their metadata
    #[arg(long)]
    evaluate_aa_metadata: bool,
}

#[derive(clap::Args)]
pub struct Llc {
    #[command(flatten)]
    common: Common,
    /// How hard to optimize
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", value_parser = level_parser())]
    level: Level,
    #[arg(long, value_name = "KIND", default_value = "asm")]
    filetype: FileType,
    /// Print the scopes and the passes of code generation
    #[arg(long, value_name = "Structure", value_parser = ["Structure"])]
    debug_pass: Option<String>,
    /// Verify machine IR after each pass
    #[arg(long)]
    verify_machineinstrs: bool,
    /// Read MIR text, run only these passes, and print MIR text
    #[arg(long, value_name = "PASSES", value_delimiter = ',', value_parser = MIR_PASSES)]
    run_pass: Vec<String>,
    /// The input's language, which `-run-pass` decides already
    #[arg(short = 'x', value_parser = ["ir", "mir"], hide = true)]
    language: Option<String>,
    #[command(flatten)]
    always_on: AlwaysOn,
}

// Switches for what swell has one way of doing.
#[derive(clap::Args)]
struct AlwaysOn {
    #[arg(long, hide = true)]
    global_isel: bool,
    #[arg(long, hide = true)]
    amdgpu_scalar_ir_passes: bool,
    #[arg(long, hide = true)]
    amdgpu_sdwa_peephole: bool,
    #[arg(long, hide = true)]
    amdgpu_load_store_vectorizer: bool,
    #[arg(long, hide = true)]
    amdgpu_enable_pre_ra_optimizations: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum FileType {
    Asm,
    Obj,
    Null,
}

#[derive(clap::Args)]
struct Common {
    #[arg(default_value = "-", value_name = "IN")]
    input: PathBuf,
    #[arg(short, value_name = "OUT")]
    output: Option<PathBuf>,
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// The GPU [default: the IR's, or gfx1100]
    #[arg(long, value_name = "GPU")]
    mcpu: Option<String>,
    #[arg(long, value_name = "+FEATURE,...", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// Accepted for LLVM's sake: the input is always verified
    #[arg(long)]
    disable_verify: bool,
    /// Show the remarks on what was done, of the passes whose names match
    #[arg(long, value_name = "REGEX")]
    pass_remarks: Option<Regex>,
    /// Show the remarks on what could not be done
    #[arg(long, value_name = "REGEX")]
    pass_remarks_missed: Option<Regex>,
    /// Show the remarks on what was found
    #[arg(long, value_name = "REGEX")]
    pass_remarks_analysis: Option<Regex>,
    #[command(flatten)]
    watch: WatchFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Watching passes")]
struct WatchFlags {
    /// Name each pass and analysis as it runs
    #[arg(long)]
    debug_pass_manager: bool,
    /// Print the IR before these passes
    #[arg(long, value_name = "PASSES", value_delimiter = ',')]
    print_before: Vec<String>,
    /// Print the IR after these passes
    #[arg(long, value_name = "PASSES", value_delimiter = ',')]
    print_after: Vec<String>,
    #[arg(long)]
    print_before_all: bool,
    #[arg(long)]
    print_after_all: bool,
    /// Print the IR after each pass that changes it
    #[arg(long, value_name = "STYLE", num_args = 0..=1, require_equals = true, default_missing_value = "full",
        value_parser = ["full", "quiet", "diff", "diff-quiet"])]
    print_changed: Option<String>,
    /// Run PROGRAM FILE PASS at the start and after each change
    #[arg(long, value_name = "PROGRAM")]
    exec_on_ir_change: Option<PathBuf>,
    /// Report only the changes that these passes make
    #[arg(long, value_name = "PASSES", value_delimiter = ',')]
    filter_passes: Vec<String>,
    /// Print only these functions
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    filter_print_funcs: Vec<String>,
    /// Print the whole module in place of a function
    #[arg(long)]
    print_module_scope: bool,
    /// Verify the IR after each pass
    #[arg(long)]
    verify_each: bool,
    /// Report the time of each pass
    #[arg(long)]
    time_passes: bool,
    /// Skip the optional passes after the first N; -1 just numbers them
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    opt_bisect_limit: Option<i64>,
    /// Write the IR or machine IR as it is before this pass, in place of the output
    #[arg(long, value_name = "PASS", conflicts_with = "stop_after")]
    stop_before: Option<String>,
    /// Write the IR or machine IR as it is after this pass, in place of the output
    #[arg(long, value_name = "PASS")]
    stop_after: Option<String>,
}

impl Opt {
    pub fn run(self) -> Result<(), Failure> {
        let mut recipe = self.common.recipe(Emit::Llvm);
        let passes =
            self.level.map(|level| format!("default<{level:?}>")).or(self.passes).unwrap_or_default();
        // Passes take their level from the predefined pipeline that they stand in.
        let levels = [Level::O0, Level::O1, Level::O2, Level::Os, Level::Oz];
        let named = |level: &Level| {
            ["default", "lto", "codegen"].iter().any(|table| passes.contains(&format!("{table}<{level:?}>")))
        };
        recipe.options.level = levels.into_iter().find(named).unwrap_or_default();
        let points = [
            ("peephole", self.passes_ep_peephole),
            ("vectorizer-start", self.passes_ep_vectorizer_start),
            ("vectorizer-end", self.passes_ep_vectorizer_end),
        ];
        recipe.extensions.points =
            points.into_iter().filter_map(|(point, passes)| Some((point.into(), passes?))).collect();
        recipe.extensions.params = self.pass_flags.params();
        (recipe.passes, recipe.verbatim) = (passes, true);
        recipe.bitcode = !self.text && !self.disable_output;
        if self.print_pipeline_passes {
            let pipeline = parse_pipeline(&recipe.passes, &recipe.extensions).map_err(Error::Usage)?;
            return Ok(write_output(Path::new("-"), format!("{pipeline}\n").as_bytes())?);
        }
        let output = self.common.output.clone().unwrap_or("-".into());
        self.common.run(recipe, Some(output).filter(|_| !self.disable_output))
    }
}

impl PassFlags {
    fn params(self) -> Vec<(String, String)> {
        let switch = |on: bool, param: &str| Vec::from_iter(on.then(|| param.to_string()));
        let params = [
            ("forceattrs", self.force_attribute),
            ("amdgpu-usenative", self.amdgpu_use_native),
            ("amdgpu-usenative", switch(self.amdgpu_prelink, "prelink")),
            ("amdgpu-simplifylib", switch(self.amdgpu_prelink, "prelink")),
            ("inject-tli-mappings", Vec::from_iter(self.vector_library)),
            ("aa-eval", switch(self.print_all_alias_modref_info, "print-all")),
            ("aa-eval", switch(self.evaluate_aa_metadata, "metadata")),
        ];
        params.into_iter().map(|(pass, params)| (pass.into(), params.join(";"))).collect()
    }
}

impl Llc {
    pub fn run(self) -> Result<(), Failure> {
        let (emit, extension) =
            if self.filetype == FileType::Obj { (Emit::Object, "o") } else { (Emit::Assembly, "s") };
        let mut recipe = self.common.recipe(emit);
        recipe.options.level = self.level;
        recipe.passes = format!("whole-program<{0:?}>,codegen<{0:?}>", self.level);
        recipe.options.verify = self.verify_machineinstrs;
        if !self.run_pass.is_empty() {
            let file = InputFile { path: self.common.input, is_library: false };
            let text = run_on_mir(&recipe, &self.run_pass, &file.name(), &file.read()?)?;
            let text = text.map_err(|text| Failure::new(1, text))?;
            return Ok(write_output(&self.common.output.unwrap_or("-".into()), text.as_bytes())?);
        }
        if self.debug_pass.is_some() {
            let passes = MACHINE_PASSES.iter().filter(|pass| pass.label.required || self.level != Level::O0);
            let titles: Vec<&str> = passes.map(|pass| pass.label.trace_name).collect();
            say(parse_pipeline(&recipe.passes, &recipe.extensions)
                .map_err(Error::Usage)?
                .structure(&titles)
                .trim_end());
        }
        let input = &self.common.input;
        let beside_input =
            || if input == Path::new("-") { input.clone() } else { input.with_extension(extension) };
        let output = self.common.output.clone().unwrap_or_else(beside_input);
        self.common.run(recipe, Some(output).filter(|_| self.filetype != FileType::Null))
    }
}

impl Common {
    fn recipe(&self, emit: Emit) -> Recipe {
        let mut recipe =
            Recipe { triple: self.mtriple.clone(), fallback_gpu: Some(DEFAULT_GPU), ..Recipe::default() };
        let options = &mut recipe.options;
        (options.gpu, options.features, options.emit) = (self.mcpu.clone(), self.mattr.join(","), emit);
        let watch = self.watch.watch();
        recipe.instruments = (watch != Watch::default())
            .then(|| Arc::new(Instruments::new(watch, Box::new(std::io::stderr()))));
        let filters =
            [self.pass_remarks.clone(), self.pass_remarks_missed.clone(), self.pass_remarks_analysis.clone()];
        if filters.iter().any(Option::is_some) {
            let wanted = move |kind: Remark, pass: &str| {
                filters[kind as usize].as_ref().is_some_and(|it| it.is_match(pass))
            };
            recipe.remarks = Some(Arc::new(wanted));
        }
        recipe
    }

    fn run(self, recipe: Recipe, output: Option<PathBuf>) -> Result<(), Failure> {
        let instruments = recipe.instruments.clone();
        let session = Session::with_recipe(recipe)?;
        let file = InputFile { path: self.input, is_library: false };
        let mut build = compile_once(session, vec![file.source(file.read()?)])?;
        build.diagnostics.iter().for_each(crate::console::show);
        instruments.iter().for_each(|instruments| instruments.finish());
        if let Some(pass) = self.watch.stop_before.or(self.watch.stop_after) {
            let stopped = instruments.and_then(|instruments| instruments.stopped());
            build.output =
                stopped.ok_or_else(|| Error::Usage(format!("no pass named `{pass}` ran")))?.into_bytes();
        }
        Ok(output.map_or(Ok(()), |path| write_output(&path, &build.output))?)
    }
}

impl WatchFlags {
    fn watch(&self) -> Watch {
        let or_all = |passes: &[String], all: bool| if all { vec!["all".into()] } else { passes.to_vec() };
        let style =
            |style: &String| ChangeStyle { diff: style.starts_with("diff"), quiet: style.ends_with("quiet") };
        Watch {
            debug_pass_manager: self.debug_pass_manager,
            print_before: or_all(&self.print_before, self.print_before_all),
            print_after: or_all(&self.print_after, self.print_after_all),
            print_changed: self.print_changed.as_ref().map(style),
            exec_on_ir_change: self.exec_on_ir_change.clone(),
            filter_passes: self.filter_passes.clone(),
            filter_print_funcs: self.filter_print_funcs.clone(),
            print_module_scope: self.print_module_scope,
            verify_each: self.verify_each,
            time_passes: self.time_passes,
            stop_before: Vec::from_iter(self.stop_before.clone()),
            stop_after: Vec::from_iter(self.stop_after.clone()),
            opt_bisect_limit: self.opt_bisect_limit.map(|limit| limit.try_into().unwrap_or(u64::MAX)),
        }
    }
}
