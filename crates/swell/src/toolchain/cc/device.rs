//! The steps of one GPU.

use std::path::Path;

use swell_driver::{Emit, Level, Options};
use swell_isa::Target;
use swell_server::{InputFile, protect_input, write_output};

use super::Context;
use crate::inputs::Inputs;
use crate::toolchain::link_line::{LinkLine, level};
use crate::toolchain::policy::Policy;
use crate::toolchain::step::Step;
use crate::toolchain::{Said, compile, lld, llvm_options, resources};
use crate::{Failure, front_end, remote};

/// Each step reads only what the one before it wrote. LLVM gets all of them if swell refuses any.
pub struct Chain<'a>(Vec<&'a Step>);

/// Whether LLVM's optimizer would run for the GPU, on the way to machine code.
pub fn is_ours(step: &Step) -> bool {
    step.is_for_gpu() && step.has("-cc1") && (emits(step).is_some() || step.has("-emit-llvm-bc"))
        || gpu_link(step).is_some()
}

fn emits(step: &Step) -> Option<Emit> {
    [("-emit-obj", Emit::Object), ("-S", Emit::Assembly)]
        .into_iter()
        .find(|row| step.has(row.0))
        .map(|row| row.1)
}

fn gpu_link(step: &Step) -> Option<LinkLine> {
    step.is_link().then(|| LinkLine::parse(&step.0[1..]))?.ok().filter(lld::is_for_gpu)
}

fn options(step: &Step) -> Options {
    let mut options = Options::default();
    options.gpu = step.texts("-target-cpu").last().map(str::to_string);
    options.features = step.texts("-target-feature").collect::<Vec<_>>().join(",");
    // OpenCL is optimized unless a flag says otherwise.
    let is_opencl = step.texts("-x").any(|language| matches!(language, "cl" | "clcpp"));
    let usual = if is_opencl && !step.has("-cl-opt-disable") { Level::O2 } else { Level::O0 };
    let mut levels = step.0.iter().filter_map(|flag| level(flag.to_str()?.strip_prefix('-')?));
    options.level = levels.next_back().unwrap_or(usual);
    options
}

impl<'a> Chain<'a> {
    pub fn start(step: &'a Step) -> Option<Chain<'a>> {
        let preprocesses =
            step.is_for_gpu() && step.has("-E") && step.suffixes("-save-temps").next().is_some();
        (is_ours(step) || preprocesses).then(|| Chain(vec![step]))
    }

    /// Says whether it has taken the step.
    pub fn continue_with(&mut self, step: &'a Step) -> bool {
        let last = self.0[self.0.len() - 1].output();
        let follows = match gpu_link(step) {
            Some(line) => matches!(&line.inputs[..], [only] if only.path == last),
            None => step.is_for_gpu() && step.input() == last,
        };
        self.0.extend(follows.then_some(step));
        follows
    }

    pub fn first(&self) -> &'a Step {
        self.0[0]
    }

    pub fn run(&self, ctx: &Context) -> Said {
        let link = gpu_link(self.first());
        let gpu = link.map_or_else(|| options(self.first()), |line| line.options).gpu;
        let theirs = || {
            let mut said = Said::default();
            for step in &self.0 {
                if said.status == 0 {
                    said.add(Said::by(step));
                }
            }
            said
        };
        ctx.policy.attempt(gpu.as_deref().unwrap_or("the GPU"), |said| self.run_ours(ctx, said), theirs)
    }

    fn run_ours(&self, ctx: &Context, said: &mut Said) -> Result<(), Failure> {
        self.0.iter().filter(|step| step.has("-cc1")).try_for_each(|step| check_flags(step))?;
        let is_whole_program = self.0.iter().any(|step| gpu_link(step).is_some_and(|line| !line.relocatable));
        let mut policy = ctx.policy.clone();
        for step in &self.0 {
            if let Some(mut line) = gpu_link(step) {
                // The flags of a link need not repeat the level of the compiler before it.
                let compiler = ctx.steps.iter().rfind(|step| step.is_for_gpu() && step.has("-cc1"));
                line.options.level = compiler.map_or(line.options.level, |step| options(step).level);
                said.text.extend(lld::link(line, &policy)?.bytes());
            } else if is_ours(step) {
                let parsed = front_end::parse(step, ctx.cache, remote::if_asked())?;
                parsed.headers().for_each(|header| protect_input(header));
                said.add(parsed.said);
                if said.status == 0 && is_left_to_a_link(step, ctx) {
                    write_output(step.output(), &parsed.bitcode)?;
                } else if said.status == 0 {
                    said.text.extend(generate(step, parsed.bitcode, is_whole_program, &policy)?.bytes());
                    policy.shows_resources = false;
                }
            } else {
                said.add(Said::by(step));
            }
            if said.status != 0 {
                break;
            }
        }
        Ok(())
    }
}

/// A link knows the whole program, so it is the better place to compile.
fn is_left_to_a_link(step: &Step, ctx: &Context) -> bool {
    let is_linked = |output: &Path| ctx.steps.iter().any(|later| later.is_link() && later.has(output));
    emits(step).is_none() || step.output().starts_with(ctx.folder) && is_linked(step.output())
}

/// Refuses, before the front end has run, what LLVM's passes would have seen to.
fn check_flags(step: &Step) -> Result<(), Failure> {
    let refuse = |flag: &str| Err(Failure::new(2, format!("error: `{flag}` is not supported for the GPU")));
    if let Some(option) = step.texts("-mllvm").find(|option| llvm_options::changes_meaning(option)) {
        return refuse(&format!("-mllvm {option}"));
    }
    if step.suffixes("-fpass-plugin").next().is_some() {
        return refuse("-fpass-plugin");
    }
    if step
        .suffixes("-fsanitize=")
        .any(|names| names.to_string_lossy().split(',').any(|name| name == "address"))
    {
        return refuse("-fsanitize=address");
    }
    match options(step).gpu.filter(|_| emits(step).is_some()).map(|gpu| Target::from_name(&gpu)) {
        Some(Err(error)) => Err(Failure::new(2, format!("error: {error}"))),
        _ => Ok(()),
    }
}

fn generate(
    step: &Step,
    bitcode: Vec<u8>,
    is_whole_program: bool,
    policy: &Policy,
) -> Result<String, Failure> {
    let mut options = options(step);
    (options.emit, options.internalize) = (emits(step).unwrap_or(Emit::Object), is_whole_program);
    let (gpu, modules) =
        (options.gpu.clone().unwrap_or_default(), policy.shows_resources.then(|| [bitcode.clone()]));
    let source = InputFile { path: step.input().into(), is_library: false };
    let (output, said) = compile(Inputs { files: vec![source], contents: vec![bitcode] }, options, policy)?;
    write_output(step.output(), &output)?;
    Ok(said + &modules.map(|modules| resources::remarks(&output, &gpu, &modules)).unwrap_or_default())
}
