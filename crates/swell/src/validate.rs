//! `swell validate`: checks a build against its input, on launches that it invents.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use swell_driver::{Emit, Options, Source};
use swell_object::CodeObject;
use swell_server::InputFile;
use swell_validate::{Difference, Reach, Subject, Verdict};

use crate::build::IrFlags;
use crate::run::{code_object, print, read_module};
use crate::{Failure, bisect};

/// Constants and types may nest deeply, and the interpreter follows them.
const STACK_BYTES: usize = 64 << 20;

#[derive(clap::Args)]
pub struct Validate {
    /// LLVM IR, or a .cl or .hip file
    file: PathBuf,
    /// Check this code object, from any compiler, in place of swell's own
    #[arg(long, value_name = "CODE_OBJECT")]
    against: Option<PathBuf>,
    /// Check only the kernels whose names contain this; may be repeated
    #[arg(long, value_name = "TEXT")]
    kernel: Vec<String>,
    /// Where to leave a launch that shows a difference
    #[arg(long, value_name = "DIR", default_value = "swell-validate")]
    out: PathBuf,
    /// Search this many times as long
    #[arg(long, value_name = "N", default_value = "1")]
    effort: NonZeroU32,
    /// Invent other launches
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    ir: IrFlags,
}

impl Validate {
    pub fn run(self) -> Result<(), Failure> {
        let file = InputFile { path: self.file.clone(), is_library: false };
        let sources = self.ir.sources(file.clone(), file.read()?)?;
        let options = self.ir.options_for(std::slice::from_ref(&self.file));
        let (input, target) = read_module(&options, sources.clone())?;
        let kernels = self.chosen(&swell_validate::kernels(&input))?;
        let code = match &self.against {
            Some(path) => {
                let bytes = InputFile { path: path.clone(), is_library: false }.read()?;
                code_object(path, &bytes, options.gpu.as_deref(), kernels[0])?
            }
            None => compile(&options, &sources, Emit::Hsaco)?,
        };
        let name = self.against.as_ref().unwrap_or(&self.file).display();
        let object = CodeObject::read(&code).map_err(|error| format!("{name}: {error}"))?;
        object.check_loadable().map_err(|error| format!("{name}: {error}"))?;
        let built_for =
            swell_isa::Target::from_elf_flags(object.flags).map_or("an unknown GPU", |it| it.name());
        if options.gpu.is_some() && built_for != target.name() {
            return Err(format!("{name} is for {built_for}, not for {}", target.name()).into());
        }
        let optimized = compile(&options, &sources, Emit::Llvm)
            .and_then(|text| read_module(&options, vec![Source::new("the optimized IR", text)]));
        let optimized = optimized.as_ref().map_or(&input, |(module, _)| module);
        let subject = Subject {
            input: &input,
            optimized,
            object: &object,
            seed: self.seed,
            effort: self.effort.get().into(),
        };

        let (mut reaches, mut differences) = (Vec::new(), 0);
        in_order(&kernels, options.threads, &|kernel| subject.validate(kernel), &mut |kernel, verdict| {
            let text = match verdict {
                Verdict::Agrees(reach) => {
                    reaches.push(reach);
                    describe(reach)
                }
                Verdict::Unchecked(reason) => format!("not checked: {}", reason.replace("\n ", "")),
                Verdict::Differs(difference) => {
                    differences += 1;
                    self.explain(*difference, differences, &options, &sources)?
                }
            };
            Ok(print(&format!("`{kernel}`: {text}"))?)
        })?;
        let half = reaches.iter().filter(|reach| reach.reached * 2 >= reach.instructions).count();
        print(&format!(
            "kernels: {}; no difference: {}, of which at least half reached: {half}; different: {differences}; not checked: {}",
            kernels.len(),
            reaches.len(),
            kernels.len() - reaches.len() - differences
        ))?;
        if differences > 0 {
            Err(format!("the code differs from {}", self.file.display()).into())
        } else {
            Ok(())
        }
    }

    fn chosen<'a>(&self, kernels: &[&'a str]) -> Result<Vec<&'a str>, String> {
        let is_chosen =
            |name: &&str| self.kernel.is_empty() || self.kernel.iter().any(|text| name.contains(text));
        let chosen = Vec::from_iter(kernels.iter().copied().filter(is_chosen));
        if chosen.is_empty() {
            let which = if kernels.is_empty() { "" } else { " that `--kernel` names" };
            return Err(format!("{} has no kernel{which}", self.file.display()));
        }
        Ok(chosen)
    }

    /// Saves the launch and, for swell's own code, looks for the pass that is to blame.
    fn explain(
        &self,
        difference: Difference,
        number: usize,
        options: &Options,
        sources: &[Source],
    ) -> Result<String, Failure> {
        let Difference { launch, description } = difference;
        let stem: String =
            launch.kernel.chars().filter(|it| it.is_ascii_alphanumeric() || *it == '_').take(60).collect();
        let path = launch.save(&self.out.join(format!("{number}-{stem}")))?;
        let mut text = format!("DIFFERENT: {description}\n  the launch is in {}", path.display());
        if self.against.is_none() {
            let found =
                bisect::explain(options.clone(), sources.to_vec(), launch, swell_emu::Options::default());
            text += &format!(
                "\n{}",
                found.unwrap_or_else(|failure| format!("No pass can be named: {}", failure.text))
            );
        }
        Ok(text)
    }
}

fn describe(Reach { launches, bytes, reached, instructions }: Reach) -> String {
    let (percent, plural) = (100 * reached / instructions.max(1), if launches == 1 { "" } else { "es" });
    format!(
        "no difference in {bytes} bytes from {launches} launch{plural}, which reached {percent}% of the code ({reached} of {instructions} instructions)"
    )
}

fn compile(options: &Options, sources: &[Source], emit: Emit) -> Result<Vec<u8>, Failure> {
    let mut options = options.clone();
    options.emit = emit;
    let mut session = swell_driver::Session::new(options)?;
    session.set_sources(sources.to_vec());
    Ok(session.compile_once()?.output)
}

/// Judges the kernels on several threads, and reports them in their order.
fn in_order(
    kernels: &[&str],
    threads: usize,
    judge: &(dyn Fn(&str) -> Verdict + Sync),
    report: &mut dyn FnMut(&str, Verdict) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let threads =
        if threads == 0 { std::thread::available_parallelism().map_or(1, usize::from) } else { threads };
    let (next, (sender, verdicts)) = (&AtomicUsize::new(0), mpsc::channel());
    std::thread::scope(|scope| {
        for sender in vec![sender; threads.min(kernels.len())] {
            let work = move || {
                let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                indices
                    .map_while(|index| Some((index, judge(kernels.get(index)?))))
                    .try_for_each(|it| sender.send(it).ok())
            };
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
            thread.map_err(|error| format!("cannot start a thread: {error}"))?;
        }
        let (mut early, mut done) = (BTreeMap::new(), 0);
        for (index, verdict) in verdicts {
            early.insert(index, verdict);
            while let Some(verdict) = early.remove(&done) {
                report(kernels[done], verdict)?;
                done += 1;
            }
        }
        Ok(())
    })
}
