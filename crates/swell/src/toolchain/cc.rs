//! `swell cc`: runs the steps of a clang command, with swell in place of LLVM for the GPU.
//!
//! clang lists its steps under `-###`. A step for the GPU is cut short after the front end, and what it
//! leaves is compiled here: at the link that follows if there is one, since that knows the whole program.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use swell_driver::{Emit, Level, Options};
use swell_server::{InputFile, check_outputs, protect_input, write_output};

use super::link_line::{LinkLine, is_harmless_for_llvm, level};
use super::step::{Listing, Step};
use super::{lld, make_shims, run_tool};
use crate::inputs::Inputs;
use crate::{Failure, say};

#[derive(clap::Args)]
pub struct Cc {
    /// clang and its arguments
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Step {
    /// What LLVM's back end would have made of it.
    fn emits(&self) -> Option<Emit> {
        [("-emit-obj", Emit::Object), ("-S", Emit::Assembly)]
            .into_iter()
            .find(|row| self.has(row.0))
            .map(|row| row.1)
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        options.gpu = self.texts("-target-cpu").last().map(str::to_string);
        options.features = self.texts("-target-feature").collect::<Vec<_>>().join(",");
        // OpenCL is optimized unless a flag says otherwise.
        let is_opencl = self.texts("-x").any(|language| matches!(language, "cl" | "clcpp"));
        let usual = if is_opencl && !self.has("-cl-opt-disable") { Level::O2 } else { Level::O0 };
        options.level = self
            .0
            .iter()
            .filter_map(|flag| level(flag.to_str()?.strip_prefix('-')?))
            .next_back()
            .unwrap_or(usual);
        options
    }
}

impl Cc {
    pub fn run(self) -> Result<(), Failure> {
        let folder =
            tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
        let shims = folder.path().join("shims");
        make_shims(&shims)?;
        // A link that clang or its linker wrapper starts then comes back to swell.
        let command = |arguments: &[OsString]| {
            let (mut command, earlier) = (Command::new(&arguments[0]), std::env::var_os("COMPILER_PATH"));
            let folders = [shims.clone()].into_iter().chain(earlier.iter().flat_map(std::env::split_paths));
            command
                .args(&arguments[1..])
                .env("COMPILER_PATH", std::env::join_paths(folders).unwrap_or_default());
            command
        };
        let Some(Listing { steps, warnings }) =
            Listing::of(command(&self.command).env("TMPDIR", folder.path()))
        else {
            return run_tool(&mut command(&self.command));
        };
        // clang would write over its source.
        steps
            .iter()
            .filter(|step| step.has("-cc1") && self.command.iter().any(|it| it == step.input()))
            .for_each(|it| protect_input(it.input()));
        steps.iter().try_for_each(|step| check_outputs(&[step.output()]))?;
        // These steps read files that clang writes itself, between them.
        let needs_driver = steps
            .iter()
            .flat_map(|step| &step.0)
            .any(|argument| argument.as_encoded_bytes().ends_with(b".mcin"));
        if needs_driver || !steps.iter().any(Step::is_for_gpu) {
            return run_tool(&mut command(&self.command));
        }
        warnings.iter().for_each(say);
        let mut pending_level = None;
        for step in &steps {
            let output = step.output();
            if let Some(parent) = output.parent().filter(|parent| parent.starts_with(folder.path())) {
                std::fs::create_dir_all(parent)
                    .map_err(|error| format!("cannot make {}: {error}", parent.display()))?;
            }
            let line = step.is_link().then(|| LinkLine::parse(&step.0[1..])).transpose()?;
            if let Some(mut line) = line.filter(lld::is_for_gpu) {
                line.options.level = pending_level.unwrap_or(line.options.level);
                lld::link(line)?;
            } else if !step.is_for_gpu() || !step.has("-cc1") {
                run_tool(&mut command(&step.0))?;
            } else if step.emits().is_none()
                || output.starts_with(folder.path())
                    && steps.iter().any(|later| later.is_link() && later.has(output))
            {
                run_tool(&mut command(&front_end(step, output)?))?;
                pending_level = Some(step.options().level);
            } else {
                let bitcode = folder.path().join("device.bc");
                run_tool(&mut command(&front_end(step, &bitcode)?))?;
                compile(step, &bitcode, output)?;
            }
        }
        Ok(())
    }
}

/// The step without LLVM's passes and back end.
fn front_end(step: &Step, output: &Path) -> Result<Vec<OsString>, Failure> {
    if let Some(option) = step.texts("-mllvm").find(|option| !is_harmless_for_llvm(option)) {
        return Err(Failure::new(2, format!("error: `-mllvm {option}` is not supported for the GPU")));
    }
    // The last of these flags wins.
    let form = step.emits().map(|_| ["-emit-llvm-bc".into(), "-o".into(), output.into()]);
    Ok(step
        .0
        .iter()
        .cloned()
        .chain(form.into_iter().flatten())
        .chain(["-disable-llvm-passes".into()])
        .collect())
}

fn compile(step: &Step, bitcode: &Path, output: &Path) -> Result<(), Failure> {
    let bytes = InputFile { path: bitcode.into(), is_library: false }.read()?;
    let source = InputFile { path: step.input().into(), is_library: false };
    let mut options = step.options();
    options.emit = step.emits().unwrap_or(Emit::Object);
    Ok(write_output(
        output,
        &super::compile(Inputs { files: vec![source], contents: vec![bytes] }, options)?,
    )?)
}
