//! `cargo xtask fuzz`: tries random kernels, and shrinks those that fail.

mod generate;
mod trial;

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Error, Result, ensure};
use clap::Parser;
use swell_driver::Options;

use self::generate::{Feature, Kernel, generate};
use self::trial::{Stage, Trial};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Compares the interpreter and the compiled code on random kernels.
#[derive(Parser)]
struct Fuzzer {
    /// The seed of the first kernel
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many kernels to try
    #[arg(long, short = 'n', default_value_t = 200)]
    count: u64,
    /// Start no kernel after this many seconds
    #[arg(long, value_name = "N")]
    seconds: Option<u64>,
    /// The GPU
    #[arg(long, default_value = "gfx1100")]
    mcpu: String,
    /// Use waves of 64 lanes on RDNA
    #[arg(long)]
    wave64: bool,
    /// What to compare with the interpreter
    #[arg(long, value_delimiter = ',', default_value = "passes,optimizer,O0,O3")]
    stages: Vec<Stage>,
    /// Run the slow stage `passes` on one kernel in this many
    #[arg(long, value_name = "N", default_value_t = 50)]
    passes_every: u64,
    /// Count the kernels that each pass changes, and list the peephole rules that never fire
    #[arg(long)]
    census: bool,
    /// Features that no kernel is to have
    #[arg(long, value_delimiter = ',')]
    without: Vec<Feature>,
    /// How many failures of each kind to shrink and keep
    #[arg(long, value_name = "N", default_value_t = 1)]
    keep: usize,
    /// Where to keep them
    #[arg(long, value_name = "DIR", default_value = "target/fuzz")]
    out: PathBuf,
    /// How many kernels run at once [default: all cores]
    #[arg(long, short, default_value_t = 0, hide_default_value = true)]
    jobs: usize,
}

/// Failures of one kind are likely to have one cause.
type Kind = (Stage, String);

#[derive(Default)]
struct Tally {
    sizes: Vec<usize>,
    features: BTreeMap<Feature, usize>,
    failures: BTreeMap<Kind, Vec<u64>>,
    /// How many kernels each pass has changed.
    passes: BTreeMap<String, usize>,
}

fn main() -> Result<()> {
    // A panic is a failure like any other, and is shown once its kernel is small.
    std::panic::set_hook(Box::new(|_| {}));
    Fuzzer::parse().run()
}

/// A thread cannot be stopped, so a hang ends the whole run.
fn with_deadline<T>(seed: u64, work: impl FnOnce() -> T) -> T {
    const DEADLINE: Duration = Duration::from_secs(300);
    let (_running, finished) = mpsc::channel::<()>();
    std::thread::spawn(move || {
        if finished.recv_timeout(DEADLINE) == Err(mpsc::RecvTimeoutError::Timeout) {
            println!("FAIL seed {seed} is still running after {DEADLINE:?}");
            std::process::exit(1);
        }
    });
    work()
}

fn instructions(kernel: &Kernel) -> usize {
    kernel.text.lines().filter(|line| line.starts_with(' ')).count()
}

fn print_census(passes: &BTreeMap<String, usize>) {
    let idle = passes.values().filter(|&&kernels| kernels == 0).count();
    println!("{} of {} passes changed some kernel:", passes.len() - idle, passes.len());
    for (pass, kernels) in passes {
        println!("{kernels:7} {pass}");
    }
    #[cfg(debug_assertions)]
    {
        let rules = swell_opt::rules_fired();
        let idle = Vec::from_iter(rules.iter().filter(|rule| !rule.1));
        println!("{} of {} peephole rules fired; these did not:", rules.len() - idle.len(), rules.len());
        for (text, _) in idle {
            println!("        {text}");
        }
    }
}

/// The start of a message, without the numbers that differ from kernel to kernel.
fn kind_of((stage, error): &(Stage, Error)) -> Kind {
    let text = error.to_string();
    let start = text.split(['\n', '%']).next().and_then(|line| line.split("address").next());
    (*stage, start.unwrap_or_default().chars().filter(|letter| !letter.is_ascii_digit()).take(110).collect())
}

impl Fuzzer {
    fn run(&self) -> Result<()> {
        let (start, tally) = (Instant::now(), Mutex::<Tally>::default());
        let has_time = |_: &u64| self.seconds.is_none_or(|seconds| start.elapsed().as_secs() < seconds);
        let seeds = Mutex::new((self.seed..self.seed + self.count).take_while(has_time));
        let next = || seeds.lock().expect("no thread panics").next();
        let jobs = if self.jobs == 0 { std::thread::available_parallelism()?.get() } else { self.jobs };
        // Not a pool's threads, which would start more kernels while they wait for a session.
        std::thread::scope(|scope| {
            let work = || std::iter::from_fn(next).try_for_each(|seed| self.try_seed(seed, &tally));
            let threads: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("no thread panics"))
        })?;

        let Tally { mut sizes, features, failures, passes } = tally.into_inner()?;
        sizes.sort_unstable();
        let (count, median) = (sizes.len(), sizes.get(sizes.len() / 2).unwrap_or(&0));
        let shares =
            features.iter().map(|(feature, having)| format!("{feature:?} {}%", 100 * having / count));
        println!("{count} kernels from seed {}, of {median} instructions at the median", self.seed);
        println!("with {}", shares.collect::<Vec<_>>().join(", "));
        if self.census {
            print_census(&passes);
        }
        for ((stage, kind), seeds) in &failures {
            println!("{:5} at {stage:?}: {kind}, seeds {:?}", seeds.len(), &seeds[..seeds.len().min(6)]);
        }
        ensure!(failures.is_empty(), "{} kernels failed", failures.values().map(Vec::len).sum::<usize>());
        println!("no mismatch and no crash");
        Ok(())
    }

    fn generate(&self, seed: u64, omitted: &HashSet<u64>) -> Kernel {
        generate(seed, omitted, &self.without, (&self.mcpu, self.wave64))
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        (options.gpu, options.threads) = (Some(self.mcpu.clone()), 1);
        options.features = if self.wave64 { "+wavefrontsize64" } else { "" }.into();
        options
    }

    fn try_seed(&self, seed: u64, tally: &Mutex<Tally>) -> Result<()> {
        let (kernel, options) = (self.generate(seed, &HashSet::new()), self.options());
        let mut stages = self.stages.clone();
        stages.retain(|&stage| stage != Stage::Passes || seed.is_multiple_of(self.passes_every));
        let failure = with_deadline(seed, || Trial::new(seed, &kernel, &options).first_failure(&stages));
        let mut passes = Vec::new();
        if self.census && failure.is_none() {
            passes = Trial::new(seed, &kernel, &options).passes()?;
            passes.sort_unstable();
            passes.dedup();
        }
        let mut tally = tally.lock().expect("no thread panics");
        for (pass, has_changed) in passes {
            *tally.passes.entry(pass).or_default() += usize::from(has_changed);
        }
        tally.sizes.push(instructions(&kernel));
        kernel.features.iter().for_each(|&feature| *tally.features.entry(feature).or_default() += 1);
        let Some(kind) = failure.as_ref().map(kind_of) else { return Ok(()) };
        let seeds = tally.failures.entry(kind.clone()).or_default();
        seeds.push(seed);
        if seeds.len() > self.keep {
            return Ok(());
        }
        drop(tally);
        let (small, kept) =
            (self.shrink(seed, kernel, &kind), self.out.join(format!("{}-{seed}", self.mcpu)));
        let mut trial = Trial::new(seed, &small, &options);
        let error = trial.first_failure(&[kind.0]).map(|(_, error)| error.to_string()).unwrap_or_default();
        trial.save(&kept)?;
        let said: String = error.lines().take(4).map(|line| format!("\n    {line}")).collect();
        println!(
            "FAIL {:?}, shrunk to {} instructions in {}{said}",
            kind.0,
            instructions(&small),
            kept.display()
        );
        Ok(())
    }

    /// Leaves out ever smaller runs of the kernel's parts, for as long as it fails in the same way.
    fn shrink(&self, seed: u64, mut kernel: Kernel, kind: &Kind) -> Kernel {
        const MAX_TRIALS: usize = 600;
        let options = self.options();
        let fails_alike = |kernel: &Kernel| {
            Trial::new(seed, kernel, &options)
                .first_failure(&[kind.0])
                .is_some_and(|it| kind_of(&it) == *kind)
        };
        let (mut omitted, mut run, mut trials) = (HashSet::new(), kernel.sites.len(), 0);
        while run > 0 && trials < MAX_TRIALS {
            let (mut start, size) = (0, kernel.text.len());
            while start < kernel.sites.len() && trials < MAX_TRIALS {
                let fewer: HashSet<u64> =
                    omitted.iter().chain(kernel.sites.iter().skip(start).take(run)).copied().collect();
                let smaller = self.generate(seed, &fewer);
                trials += usize::from(smaller.text != kernel.text);
                if smaller.text == kernel.text || fails_alike(&smaller) {
                    (omitted, kernel) = (fewer, smaller);
                } else {
                    start += run;
                }
            }
            run = if run == 1 && kernel.text.len() < size { 1 } else { (run / 2).min(kernel.sites.len()) };
        }
        kernel
    }
}

#[test]
fn a_slice_of_kernels_gives_the_interpreters_outputs_on_each_family() {
    let slices = [
        "-n 30 --mcpu gfx1100",
        "-n 6 --seed 101 --mcpu gfx1100 --wave64",
        "-n 6 --seed 201 --mcpu gfx942",
        "-n 6 --seed 301 --mcpu gfx1201",
        "-n 6 --seed 401 --mcpu gfx1010",
    ];
    for flags in slices {
        Fuzzer::parse_from(format!("fuzz --keep 0 {flags}").split(' ')).run().unwrap();
    }
}
