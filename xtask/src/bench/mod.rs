//! `cargo xtask bench`: swell and LLVM on the same inputs, in one run.

mod compare;
mod editor;
mod edits;
mod emulator;
mod optimizer;
mod plot;
mod public;
mod routes;
mod scale;
mod shapes;
mod stress;
mod threads;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;

use crate::material::Module;
use crate::tools::{Setup, SetupFlags, Usage, finish, first_missing};

#[derive(clap::Args)]
pub struct Flags {
    /// What to measure [default: all]
    parts: Vec<Part>,
    /// Measure only the inputs whose names contain this; may be repeated
    #[arg(long, short, value_name = "TEXT")]
    filter: Vec<String>,
    /// Compare only the code: take LLVM's from the cache, and do not time LLVM
    #[arg(long)]
    code_only: bool,
    /// Time the compilers in turn so often, and take the median of each
    #[arg(long, value_name = "N", default_value = "1")]
    runs: NonZeroUsize,
    /// Draw the compile times of the corpus as SVG
    #[arg(long, value_name = "FILE", conflicts_with = "code_only")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    setup: SetupFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// The real cases: compiling and running
    Real,
    /// The corpus: compiling
    Corpus,
    /// Matrix kernels at production sizes: running
    Tiles,
    /// The instructions that default<O3> leaves of the corpus
    Ir,
    /// The time of each pass on IR, over the corpus
    Passes,
    /// One thread against two, on the modules of the corpus with many kernels
    Threads,
    /// The emulator's speed, on one thread and on two
    Emulator,
    /// Rebuilds through the daemon
    Edits,
    /// The same edit among 300 kernels and among 3,000
    EditScale,
    /// The daemon's memory over 10,000 edits
    Memory,
    /// The language server after a keystroke
    Editor,
    /// Each stress shape at its usual size and ten times that
    Stress,
    /// Each front end's whole compile, with and without swell
    Routes,
    /// What linking the device libraries adds to a small kernel
    Libraries,
    /// A whole process on one small kernel
    StartUp,
}

/// The test material that a part works on.
#[derive(PartialEq)]
enum Needs {
    Nothing,
    /// One is made of public packages if there is none.
    Corpus,
    Shared,
}

impl Part {
    fn needs(self) -> Needs {
        use Part::*;
        match self {
            EditScale | Stress | StartUp => Needs::Nothing,
            Corpus | Ir | Passes | Threads | Edits | Memory | Editor => Needs::Corpus,
            Real | Tiles | Routes | Libraries | Emulator => Needs::Shared,
        }
    }
}

struct Bench {
    setup: Setup,
    filter: Vec<String>,
    runs: usize,
    code_only: bool,
    plot: Option<PathBuf>,
    directory: tempfile::TempDir,
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn mebibytes(usage: Usage) -> f64 {
    usage.peak_bytes as f64 / f64::from(1 << 20)
}

pub fn run(flags: Flags) -> Result<()> {
    let Flags { parts, filter, code_only, runs, plot, setup } = flags;
    let mut bench = Bench {
        setup: Setup::new(setup)?,
        filter,
        runs: runs.get(),
        code_only,
        plot,
        directory: tempfile::tempdir()?,
    };
    if let Some(missing) = first_missing(&["opt-22", "llc-22", "ld.lld-22", "zstd"]) {
        bail!("the benchmark needs {missing}");
    }
    let mut chosen = Part::value_variants().to_vec();
    chosen.retain(|part| parts.is_empty() || parts.contains(part));
    if !bench.setup.shared.exists() {
        for part in chosen.extract_if(.., |part| part.needs() == Needs::Shared) {
            let name = part.to_possible_value().expect("no part is hidden");
            let excuse = format!("`{}` needs {}", name.get_name(), bench.setup.shared.display());
            ensure!(parts.is_empty(), excuse);
            println!("skipped: {excuse}");
        }
        if chosen.iter().any(|part| part.needs() == Needs::Corpus) {
            bench.setup.shared = public::material(&bench.setup)?;
        }
    }
    let mut failures = 0;
    for part in chosen {
        failures += match part {
            Part::Real => bench.compare("cases")?,
            Part::Corpus => bench.compare("corpus")?,
            Part::Tiles => bench.tiles()?,
            Part::Ir => bench.optimized_ir().map(|()| 0)?,
            Part::Passes => bench.pass_times().map(|()| 0)?,
            Part::Threads => bench.threads().map(|()| 0)?,
            Part::Emulator => bench.emulator()?,
            Part::Edits => bench.edits().map(|()| 0)?,
            Part::EditScale => bench.edit_scale().map(|()| 0)?,
            Part::Memory => bench.memory().map(|()| 0)?,
            Part::Editor => bench.editor().map(|()| 0)?,
            Part::Stress => bench.stress()?,
            Part::Routes => bench.routes().map(|()| 0)?,
            Part::Libraries => bench.libraries().map(|()| 0)?,
            Part::StartUp => bench.start_up().map(|()| 0)?,
        };
    }
    ensure!(failures == 0, "{failures} inputs failed, and are not in the figures");
    Ok(())
}

fn measure(command: &mut Command) -> Result<Usage> {
    Ok(finish(command)?.require_success(command)?.usage)
}

fn print_failure(name: &str, error: &anyhow::Error) {
    println!("{name:44} FAILED: {}", error.to_string().lines().take(2).collect::<Vec<_>>().join(" "));
}

impl Bench {
    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn time_swell(&self, module: &Module) -> Result<Usage> {
        measure(self.setup.swell("build", module).args(["-j", "1", "-o"]).arg(self.path("swell.hsaco")))
    }

    /// Runs each side in turn, and gives the median of each by `key`.
    fn in_turn<const SIDES: usize>(
        &self,
        key: fn(&Usage) -> Duration,
        run: impl Fn(usize) -> Result<Usage>,
    ) -> Result<[Usage; SIDES]> {
        let mut usages = [const { Vec::new() }; SIDES];
        for side in (0..SIDES * self.runs).map(|turn| turn % SIDES) {
            usages[side].push(run(side)?);
        }
        Ok(usages.map(|mut usages| *usages.select_nth_unstable_by_key(self.runs / 2, key).1))
    }

    fn time_llvm(&self, module: &Module) -> Result<Usage> {
        let mut steps = self.setup.llvm_pipeline(module, self.directory.path());
        steps.iter_mut().try_fold(Usage::default(), |usage, step| Ok(usage.then(measure(step)?)))
    }
}

/// Two figures and their ratio.
fn cell(pair: [Option<f64>; 2]) -> String {
    let show = |value: f64| {
        if value < 100.0 && value.fract() != 0.0 { format!("{value:.1}") } else { format!("{value:.0}") }
    };
    let text = match pair {
        [Some(ours), Some(theirs)] => format!("{}/{} {:5.2}", show(ours), show(theirs), ours / theirs),
        [ours, _] => ours.map(show).unwrap_or_default(),
    };
    format!(" {text:>21}")
}
