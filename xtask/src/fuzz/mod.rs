//! `cargo xtask fuzz`: random kernels, with the interpreter on the input as the reference.

mod function;
mod kernel;
mod sharing;
mod statements;
mod types;
mod values;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use rayon::prelude::*;
use swell_emu::Array;

use self::kernel::{Feature, INPUT_BYTES, Kernel, generate};
use crate::material::Module;
use crate::tools::{Setup, SetupFlags, command, succeed, workspace};

#[derive(clap::Args)]
pub struct Flags {
    /// The seed of the first kernel
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many kernels to try
    #[arg(long, short = 'n', default_value_t = 200)]
    count: u64,
    /// Start no kernel after this many seconds
    #[arg(long, value_name = "N")]
    seconds: Option<u64>,
    /// What to compare with the interpreter
    #[arg(long, value_delimiter = ',', default_value = "passes,optimizer,checkers,O0,O3")]
    stages: Vec<Stage>,
    /// Features that no kernel is to have
    #[arg(long, value_delimiter = ',')]
    without: Vec<Feature>,
    /// How many failures of each kind to shrink and keep
    #[arg(long, value_name = "N", default_value_t = 1)]
    keep: usize,
    /// Where to keep them [default: target/fuzz]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// How many kernels run at once [default: all cores]
    #[arg(long, short, default_value_t = 0, hide_default_value = true)]
    jobs: usize,
    #[command(flatten)]
    setup: SetupFlags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
enum Stage {
    /// The interpreter on the input
    #[value(skip)]
    Input,
    /// The interpreter after a random number of passes, with the verifier after each
    Passes,
    /// The interpreter on the optimized IR
    Optimizer,
    /// The back end's own checkers, at -O0 or -O3 by chance
    Checkers,
    /// The emulator on our code at -O0
    #[value(name = "O0")]
    O0,
    /// The emulator on our code at -O3
    #[value(name = "O3")]
    O3,
    /// The emulator on LLVM's code, which tests the tester
    Llvm,
}

/// Failures of one kind are likely to have one cause.
type Kind = (Stage, String);

struct Fuzzer {
    setup: Setup,
    stages: Vec<Stage>,
    without: Vec<Feature>,
    keep: usize,
    out: PathBuf,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    sizes: Vec<usize>,
    features: BTreeMap<Feature, usize>,
    failures: BTreeMap<Kind, Vec<u64>>,
}

pub fn run(flags: Flags) -> Result<()> {
    let Flags { seed, count, seconds, stages, without, keep, out, jobs, setup } = flags;
    let out = out.unwrap_or(workspace().join("target/fuzz"));
    let fuzzer = Fuzzer { setup: Setup::new(setup)?, stages, without, keep, out, tally: Mutex::default() };
    rayon::ThreadPoolBuilder::new().num_threads(jobs).build_global()?;
    let start = Instant::now();
    let seeds = (seed..seed + count)
        .take_while(|_| seconds.is_none_or(|seconds| start.elapsed() < Duration::from_secs(seconds)));
    seeds.par_bridge().try_for_each(|seed| fuzzer.try_seed(seed))?;

    let Tally { mut sizes, features, failures } = fuzzer.tally.into_inner()?;
    sizes.sort_unstable();
    let shares: Vec<String> = features
        .iter()
        .map(|(feature, count)| format!("{feature:?} {}%", 100 * count / sizes.len()))
        .collect();
    println!(
        "{} kernels from seed {seed}, of {} instructions at the median",
        sizes.len(),
        sizes.get(sizes.len() / 2).unwrap_or(&0)
    );
    println!("with {}", shares.join(", "));
    for ((stage, kind), seeds) in &failures {
        println!("{:5} at {stage:?}: {kind}, seeds {:?}", seeds.len(), &seeds[..seeds.len().min(6)]);
    }
    ensure!(failures.is_empty(), "{} kernels failed", failures.values().map(Vec::len).sum::<usize>());
    println!("no mismatch and no crash");
    Ok(())
}

fn instructions(kernel: &Kernel) -> usize {
    kernel.text.lines().filter(|line| line.starts_with(' ')).count()
}

/// The start of a message, without the numbers and names that differ from kernel to kernel.
fn kind_of(stage: Stage, error: &anyhow::Error) -> Kind {
    let text = error.to_string();
    let mut lines = text
        .lines()
        .skip_while(|line| line.is_empty() || line.starts_with("BISECT") || line.starts_with("warning"));
    let first = lines.next().unwrap_or_default();
    let first = first
        .split_once("panicked at ")
        .map_or(first.replace(|letter: char| letter.is_ascii_digit(), ""), |(_, place)| place.into());
    let first = first
        .split(" is not as expected")
        .next()
        .unwrap_or_default()
        .split("address")
        .next()
        .unwrap_or_default();
    (stage, first.chars().take(110).collect())
}

impl Fuzzer {
    fn try_seed(&self, seed: u64) -> Result<()> {
        let (kernel, directory) = (generate(seed, &HashSet::new(), &self.without), tempfile::tempdir()?);
        let failure = self.first_failure(seed, &kernel, &self.stages, directory.path())?;
        let mut tally = self.tally.lock().expect("no thread panics");
        tally.sizes.push(instructions(&kernel));
        kernel.features.iter().for_each(|&feature| *tally.features.entry(feature).or_default() += 1);
        let Some((kind, _)) = failure else { return Ok(()) };
        let seeds = tally.failures.entry(kind.clone()).or_default();
        seeds.push(seed);
        let is_kept = seeds.len() <= self.keep;
        drop(tally);
        if is_kept {
            let (small, kept) = (
                self.shrink(seed, kernel, &kind, directory.path())?,
                self.out.join(format!("{}-{seed}", self.setup.target.name())),
            );
            std::fs::create_dir_all(&kept)?;
            let error = self
                .first_failure(seed, &small, &[kind.0], &kept)?
                .map(|(_, error)| error.to_string())
                .unwrap_or_default();
            let said: Vec<&str> =
                error.lines().filter(|line| !line.is_empty() && !line.starts_with("BISECT")).collect();
            println!(
                "FAIL {:?} seed {seed}, shrunk to {} instructions{}",
                kind.0,
                instructions(&small),
                crate::conform::excerpt(&said.join("\n"), 4)
            );
        }
        Ok(())
    }

    /// Leaves out ever smaller runs of the kernel's parts, for as long as it fails in the same way.
    fn shrink(&self, seed: u64, mut kernel: Kernel, kind: &Kind, directory: &Path) -> Result<Kernel> {
        const MAX_TRIALS: usize = 600;
        let (mut omitted, mut run, mut trials) = (HashSet::new(), kernel.sites.len(), 0);
        while run > 0 && trials < MAX_TRIALS {
            let (mut start, size) = (0, kernel.text.len());
            while start < kernel.sites.len() && trials < MAX_TRIALS {
                let fewer: HashSet<u64> =
                    omitted.iter().chain(kernel.sites.iter().skip(start).take(run)).copied().collect();
                let smaller = generate(seed, &fewer, &self.without);
                trials += usize::from(smaller.text != kernel.text);
                if smaller.text == kernel.text
                    || self
                        .first_failure(seed, &smaller, &[kind.0], directory)?
                        .is_some_and(|failure| failure.0 == *kind)
                {
                    (omitted, kernel) = (fewer, smaller);
                } else {
                    start += run;
                }
            }
            run = if run == 1 && kernel.text.len() < size { 1 } else { (run / 2).min(kernel.sites.len()) };
        }
        Ok(kernel)
    }

    /// Writes the kernel as a case in `directory`, and runs it through `stages`.
    fn first_failure(
        &self,
        seed: u64,
        kernel: &Kernel,
        stages: &[Stage],
        directory: &Path,
    ) -> Result<Option<(Kind, anyhow::Error)>> {
        let mut random = fastrand::Rng::with_seed(seed);
        let input = (0..INPUT_BYTES / 4).flat_map(|_| {
            let choices = [
                random.u32(..),
                random.u32(..),
                random.u32(..9),
                0,
                u32::MAX,
                1 << 31,
                (f32::from(random.i8(..)) / 4.0).to_bits(),
            ];
            choices[random.usize(..choices.len())].to_le_bytes()
        });
        std::fs::write(directory.join("input.npy"), Array::of_bytes(input.collect()).to_npy()?)?;
        std::fs::write(directory.join("kernel.ll"), &kernel.text)?;
        let (uniform, Kernel { grid, block, output_bytes, .. }) = (random.u32(..100), kernel);
        for (name, expect) in [("reference.json", ""), ("launch.json", r#", "expect": "arg1.npy""#)] {
            let args = format!(
                r#"{{"buffer": "input.npy"}}, {{"zeros": {output_bytes}{expect}}}, {{"u32": {uniform}}}"#
            );
            std::fs::write(
                directory.join(name),
                format!(
                    r#"{{"kernel": "k", "grid": [{grid}, 1, 1], "block": [{block}, 1, 1], "args": [{args}]}}"#
                ),
            )?;
        }
        let passes = random.u32(1..130);
        let fails = |&stage: &Stage| {
            self.run_stage(stage, passes, directory).err().map(|error| (kind_of(stage, &error), error))
        };
        Ok([Stage::Input].iter().chain(stages).find_map(fails))
    }

    fn run_stage(&self, stage: Stage, passes: u32, directory: &Path) -> Result<()> {
        let (setup, input, optimized) = (
            &self.setup,
            Module::at(directory.join("kernel.ll")),
            Module::at(directory.join("optimized.ll")),
        );
        let run = |module: &Module, flag: &str, launch: &str| {
            let mut command = setup.swell("run", module);
            command.args([flag, "-j1", "--max-instructions=5000000", "--launch"]).arg(directory.join(launch));
            command
        };
        let optimize = || {
            succeed(setup.swell("build", &input).args(["-j1", "--emit", "llvm", "-o"]).arg(&optimized.path))
        };
        let mut last = match stage {
            Stage::Input => {
                return succeed(run(&input, "--interpret", "reference.json").arg("--out").arg(directory))
                    .map(drop);
            }
            Stage::Passes => {
                let mut opt = command!(
                    setup.swell,
                    "opt",
                    "-passes=default<O3>",
                    "-verify-each",
                    "-S",
                    input.path,
                    "-o",
                    optimized.path
                );
                succeed(opt.args(setup.target_flags()).arg(format!("-opt-bisect-limit={passes}")))?;
                run(&optimized, "--interpret", "launch.json")
            }
            Stage::Optimizer => {
                optimize()?;
                run(&optimized, "--interpret", "launch.json")
            }
            Stage::Checkers => {
                let (level, module) = if passes.is_multiple_of(2) {
                    ("-O0", &input)
                } else {
                    optimize().map(|_| ("-O3", &optimized))?
                };
                let mut llc = command!(
                    setup.swell,
                    "llc",
                    level,
                    "-verify-machineinstrs",
                    module.path,
                    "-o",
                    directory.join("checked.s")
                );
                llc.args(setup.target_flags());
                llc
            }
            Stage::O0 => run(&input, "-O0", "launch.json"),
            Stage::O3 => run(&input, "-O3", "launch.json"),
            Stage::Llvm => {
                setup
                    .llvm_pipeline(&input, directory)
                    .iter_mut()
                    .try_for_each(|step| succeed(step).map(drop))?;
                run(&Module::at(directory.join("llvm.hsaco")), "-O3", "launch.json")
            }
        };
        succeed(&mut last).map(drop)
    }
}
