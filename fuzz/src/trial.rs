//! One kernel's way through the compiler, with the interpreter on the input as the reference.

use std::io::{Read, Seek};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Error, Result, anyhow, ensure};
use swell_driver::tools::{ChangeStyle, Instruments, Recipe, Watch};
use swell_driver::{Emit, Level, Options, Session, Source};
use swell_emu::{Arg, Array, Launch, Outcome};

use crate::generate::{INPUT_BYTES, Kernel, UNIFORM_LIMIT};

/// Recursion takes more than a launch gets by default.
const STACK_BYTES: u32 = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Stage {
    /// The interpreter on the input
    #[value(skip)]
    Input,
    /// The verifier and the interpreter after each pass that changes the IR
    Passes,
    /// The interpreter on the optimized IR
    Optimizer,
    /// The back end's checkers and the strict emulator at -O0
    #[value(name = "O0")]
    O0,
    /// The same at -O3
    #[value(name = "O3")]
    O3,
}

pub struct Trial<'a> {
    kernel: &'a Kernel,
    options: &'a Options,
    input: Array,
    uniform: u32,
    running: swell_emu::Options,
    /// The output of the stage [`Stage::Input`].
    reference: Option<Vec<u8>>,
}

impl<'a> Trial<'a> {
    pub fn new(seed: u64, kernel: &'a Kernel, options: &'a Options) -> Trial<'a> {
        let mut random = fastrand::Rng::with_seed(seed);
        let words = (0..INPUT_BYTES / 4).flat_map(|_| {
            let float = (f32::from(random.i8(..)) / 4.0).to_bits();
            let choices = [random.u32(..), random.u32(..), random.u32(..9), 0, u32::MAX, 1 << 31, float];
            choices[random.usize(..choices.len())].to_le_bytes()
        });
        let input = Array::of_bytes(words.collect());
        let running = swell_emu::Options { max_instructions: 5_000_000, threads: 1, ..Default::default() };
        Trial { kernel, options, input, uniform: random.u32(..UNIFORM_LIMIT), running, reference: None }
    }

    /// The first of `stages` that panics, refuses the kernel or gives another output, and how.
    pub fn first_failure(&mut self, stages: &[Stage]) -> Option<(Stage, Error)> {
        [Stage::Input].iter().chain(stages).find_map(|&stage| {
            let result = catch_unwind(AssertUnwindSafe(|| self.run(stage))).unwrap_or_else(|panic| {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                Err(anyhow!("panic: {}", text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default()))
            });
            Some((stage, result.err()?))
        })
    }

    /// Writes a case for `swell run` and `swell bisect`.
    pub fn save(&self, directory: &Path) -> Result<()> {
        let (uniform, Kernel { text, grid, block, output_bytes, .. }) = (self.uniform, self.kernel);
        let args = format!(
            r#"{{"buffer": "input.npy"}}, {{"zeros": {output_bytes}, "expect": "output.npy"}}, {{"u32": {uniform}}}"#
        );
        let launch = format!(
            r#"{{"kernel": "k", "grid": [{grid}, 1, 1], "block": [{block}, 1, 1], "stack": {STACK_BYTES}, "args": [{args}]}}"#
        );
        let output = Array::of_bytes(self.reference.clone().unwrap_or_default());
        std::fs::create_dir_all(directory)?;
        std::fs::write(directory.join("kernel.ll"), text)?;
        if self.kernel.plain_text != *text {
            std::fs::write(directory.join("plain.ll"), &self.kernel.plain_text)?;
        }
        std::fs::write(directory.join("launch.json"), launch)?;
        std::fs::write(directory.join("input.npy"), self.input.to_npy()?)?;
        Ok(std::fs::write(directory.join("output.npy"), output.to_npy()?)?)
    }

    fn run(&mut self, stage: Stage) -> Result<()> {
        let text = self.kernel.plain_text.as_bytes();
        let outcome = match stage {
            Stage::Input => self.interpret(text)?,
            Stage::Passes => return self.after_each_pass(),
            Stage::Optimizer => self.interpret(&compile(self.recipe(Level::O3, Emit::Llvm), text)?)?,
            Stage::O0 | Stage::O3 => {
                let level = if stage == Stage::O0 { Level::O0 } else { Level::O3 };
                let code = compile(self.recipe(level, Emit::Hsaco), self.kernel.text.as_bytes())?;
                swell_emu::emulate(&code, &self.launch(), &self.running).map_err(Error::msg)?
            }
        };
        self.compare(outcome)
    }

    fn after_each_pass(&mut self) -> Result<()> {
        let print_changed = Some(ChangeStyle { diff: false, quiet: true });
        let watch = Watch { print_changed, print_module_scope: true, verify_each: true, ..Watch::default() };
        let dumps = self.watched(watch, Emit::Llvm, &self.kernel.plain_text)?;
        for (pass, module) in dumps.split("*** IR Dump After ").filter_map(|dump| dump.split_once('\n')) {
            let result = self.interpret(module.as_bytes()).and_then(|outcome| self.compare(outcome));
            result.map_err(|error| anyhow!("after {}: {error}", pass.trim_end_matches(['*', ' '])))?;
        }
        Ok(())
    }

    /// Each pass that runs at `-O3`, in the back end too, and whether it changes anything.
    pub fn passes(&self) -> Result<Vec<(String, bool)>> {
        let watch =
            Watch { print_changed: Some(ChangeStyle { diff: false, quiet: false }), ..Watch::default() };
        let dumps = self.watched(watch, Emit::Hsaco, &self.kernel.text)?;
        let titles =
            dumps.lines().filter_map(|line| line.strip_prefix("*** IR Dump After ")?.split_once(" on "));
        Ok(titles.map(|(pass, rest)| (pass.into(), !rest.contains("omitted because no change"))).collect())
    }

    /// What the instruments say of a build at `-O3`.
    fn watched(&self, watch: Watch, emit: Emit, text: &str) -> Result<String> {
        let (mut log, mut said) = (tempfile::tempfile()?, String::new());
        let instruments = Some(Arc::new(Instruments::new(watch, Box::new(log.try_clone()?))));
        compile(Recipe { instruments, ..self.recipe(Level::O3, emit) }, text.as_bytes())?;
        log.rewind()?;
        log.read_to_string(&mut said)?;
        Ok(said)
    }

    fn compare(&mut self, mut outcome: Outcome) -> Result<()> {
        let output = outcome.buffers.swap_remove(1).expect("the second argument is a buffer");
        let reference = self.reference.get_or_insert_with(|| output.clone());
        let difference = reference.iter().zip(&output).position(|(expected, got)| expected != got);
        ensure!(difference.is_none(), "the output differs at byte {}", difference.unwrap_or_default());
        Ok(())
    }

    fn launch(&self) -> Launch {
        let output = Array::of_bytes(vec![0; self.kernel.output_bytes as usize]);
        let [input, output] =
            [self.input.clone(), output].map(|contents| Arg::Buffer { contents, expected: None });
        Launch {
            kernel: "k".into(),
            grid: [self.kernel.grid, 1, 1],
            block: [self.kernel.block, 1, 1],
            stack_bytes: Some(STACK_BYTES),
            args: vec![input, output, Arg::Value(self.uniform.to_le_bytes().into())],
            ..Launch::default()
        }
    }

    fn recipe(&self, level: Level, emit: Emit) -> Recipe {
        let mut options = self.options.clone();
        (options.level, options.emit, options.verify) = (level, emit, true);
        Recipe::build(options)
    }

    fn interpret(&self, text: &[u8]) -> Result<Outcome> {
        let recipe = Recipe { passes: "no-op-module".into(), ..self.recipe(Level::O0, Emit::Llvm) };
        let (module, target) = open(recipe, text)?.read_module()?;
        swell_emu::interpret(&module, target, &self.launch(), &self.running).map_err(Error::msg)
    }
}

fn open(recipe: Recipe, text: &[u8]) -> Result<Session> {
    let mut session = Session::with_recipe(recipe)?;
    session.set_sources([Source::new("kernel.ll", text)]);
    Ok(session)
}

fn compile(recipe: Recipe, text: &[u8]) -> Result<Vec<u8>> {
    Ok(open(recipe, text)?.compile_once()?.output)
}
