//! `swell bisect`: finds the first pass after which a kernel's result changes.
//!
//! It searches over how many optional passes may run. The optimizer is judged by the interpreter,
//! and only if its output is right is the back end judged, by the emulator.

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use swell_driver::tools::{ChangeStyle, Instruments, Recipe, Watch};
use swell_driver::{Emit, Options, Session, Source};
use swell_emu::{Launch, Outcome};

use crate::Failure;
use crate::build::IrFlags;
use crate::run::{self, LaunchFlags};

#[derive(clap::Args)]
pub struct Bisect {
    /// LLVM IR, as text or bitcode
    file: PathBuf,
    #[command(flatten)]
    launch: LaunchFlags,
    #[command(flatten)]
    ir: IrFlags,
}

struct Search {
    options: Options,
    sources: Vec<Source>,
    launch: Launch,
    running: swell_emu::Options,
    /// What the input gives. It decides only if the launch expects nothing.
    reference: Outcome,
}

/// What the passes say, shared with the compilation that writes it.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().expect("nothing panics while it holds the log").write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

const RUNNING: &str = "BISECT: running pass (";

impl Bisect {
    pub fn run(self) -> Result<(), Failure> {
        let file = swell_server::InputFile { path: self.file, is_library: false };
        let sources = self.ir.sources(file.clone(), file.read()?)?;
        Ok(run::print(&explain(self.ir.options(), sources, self.launch.read()?, self.launch.options())?)?)
    }
}

/// Says which pass changes the launch's result, if any does.
pub fn explain(
    options: Options,
    sources: Vec<Source>,
    launch: Launch,
    running: swell_emu::Options,
) -> Result<String, Failure> {
    let reference = run::interpret(&options, sources.clone(), &launch, &running)?;
    launch
        .check(&reference)
        .map_err(|error| format!("the input is wrong before any pass has run: {error}"))?;
    let search = Search { options, sources, launch, running, reference };
    for emit in [Emit::Llvm, Emit::Hsaco] {
        let (output, log) = search.compile(emit, u64::MAX, false)?;
        if search.judge(emit, output).is_some() {
            return search.find(emit, log.matches(RUNNING).count() as u64);
        }
    }
    Ok("No pass changes the result: the optimized IR and the compiled code both give it.".into())
}

impl Search {
    /// Describes the first of `passes` that makes the result wrong, given that all of them do.
    fn find(&self, emit: Emit, passes: u64) -> Result<String, Failure> {
        let fault = |limit| self.compile(emit, limit, false).map(|(output, _)| self.judge(emit, output));
        if let Some(fault) = fault(0)? {
            let part = if emit == Emit::Llvm { "the optimizer" } else { "the back end" };
            return Ok(format!("The result changes in a pass of {part} that cannot be left out.\n{fault}"));
        }
        let (mut good, mut bad) = (0, passes);
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            *if fault(middle)?.is_some() { &mut bad } else { &mut good } = middle;
        }
        let (output, log) = self.compile(emit, bad, true)?;
        let said =
            log.split(&format!("{RUNNING}{bad}) ")).nth(1).and_then(|rest| rest.split("BISECT: ").next());
        let (pass, change) = said.and_then(|said| said.split_once('\n')).unwrap_or_default();
        let caveat = if emit == Emit::Llvm {
            ""
        } else {
            "\nThe optimized IR is right, so the fault is in the back end: in this pass, or brought out by it."
        };
        let fault = self.judge(emit, output).unwrap_or_default();
        Ok(format!(
            "The result changes after pass {bad} of {passes}: {pass}{caveat}\n{fault}\n{}",
            change.trim_end()
        ))
    }

    /// The output with only the first `limit` optional passes, and the log.
    fn compile(&self, emit: Emit, limit: u64, shows_changes: bool) -> Result<(Vec<u8>, String), Failure> {
        let (mut options, log) = (self.options.clone(), Log::default());
        options.emit = emit;
        let print_changed = shows_changes.then_some(ChangeStyle { diff: true, quiet: true });
        let watch = Watch { opt_bisect_limit: Some(limit), print_changed, ..Watch::default() };
        let instruments = Some(Arc::new(Instruments::new(watch, Box::new(log.clone()))));
        let mut session = Session::with_recipe(Recipe { instruments, ..Recipe::build(options) })?;
        session.set_sources(self.sources.clone());
        let output = session.compile()?.output;
        let said = log.0.lock().expect("nothing panics while it holds the log");
        Ok((output, String::from_utf8_lossy(&said).into()))
    }

    /// What is wrong with the result that `output` gives, if anything.
    fn judge(&self, emit: Emit, output: Vec<u8>) -> Option<String> {
        let outcome = match emit {
            Emit::Llvm => {
                let sources = vec![Source::new("the optimized IR", output)];
                run::interpret(&self.options, sources, &self.launch, &self.running)
                    .map_err(|failure| failure.text)
            }
            _ => swell_emu::emulate(&output, &self.launch, &self.running),
        };
        let difference = |outcome: Outcome| match self.launch.check(&outcome) {
            Ok(0) => {
                let index = outcome
                    .buffers
                    .iter()
                    .zip(&self.reference.buffers)
                    .position(|(got, expected)| got != expected);
                index.map(|index| format!("argument {index} differs from what the input gives"))
            }
            checked => checked.err(),
        };
        outcome.map_or_else(Some, difference)
    }
}
