//! `cargo xtask bench`: swell and LLVM on the same inputs, in one run.

mod plot;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde::Deserialize;
use swell_object::{CodeObject, KernelMetadata};

use crate::material::{self, Module, decompress, is_selected};
use crate::tools::{Setup, SetupFlags, Usage, command, finish, first_missing, succeed};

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
    /// One thread against two, on the modules of the corpus with many kernels
    Threads,
    /// Rebuilds through the daemon
    Edits,
    /// Each stress shape at its usual size and ten times that
    Stress,
}

struct Bench {
    setup: Setup,
    filter: Vec<String>,
    code_only: bool,
    plot: Option<PathBuf>,
    directory: tempfile::TempDir,
}

/// What one compiler made of one input.
struct Build {
    usage: Option<Usage>,
    text_bytes: u64,
    kernels: Vec<KernelMetadata>,
    run: Option<RunStats>,
}

#[derive(Clone, Copy, Deserialize)]
struct RunStats {
    wave_instructions: u64,
    cycles: u64,
}

type Column = (&'static str, fn(&Build) -> Option<f64>);

const COLUMNS: [Column; 6] = [
    ("CPU ms", |build| Some(milliseconds(build.usage?.cpu))),
    ("peak MiB", |build| Some(mebibytes(build.usage?))),
    ("code bytes", |build| Some(build.text_bytes as f64)),
    ("VGPRs", |build| {
        build.kernels.iter().map(|kernel| f64::from(kernel.vgpr_count.max(1))).reduce(f64::max)
    }),
    ("instructions", |build| Some(build.run?.wave_instructions as f64)),
    ("cycles", |build| Some(build.run?.cycles as f64)),
];

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

fn mebibytes(usage: Usage) -> f64 {
    usage.peak_bytes as f64 / f64::from(1 << 20)
}

pub fn run(flags: Flags) -> Result<()> {
    let Flags { parts, filter, code_only, plot, setup } = flags;
    let bench = Bench { setup: Setup::new(setup)?, filter, code_only, plot, directory: tempfile::tempdir()? };
    let no_material = (!bench.setup.shared.exists()).then(|| bench.setup.shared.display().to_string());
    if let Some(missing) =
        no_material.or(first_missing(&["opt-22", "llc-22", "ld.lld-22", "zstd"]).map(String::from))
    {
        println!("skipped, since {missing} is missing");
        return Ok(());
    }
    let mut failures = 0;
    for part in Part::value_variants().iter().filter(|part| parts.is_empty() || parts.contains(part)) {
        failures += match part {
            Part::Real => bench.compare("cases")?,
            Part::Corpus => bench.compare("corpus")?,
            Part::Threads => bench.threads().map(|()| 0)?,
            Part::Edits => bench.edits().map(|()| 0)?,
            Part::Stress => bench.stress()?,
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

    fn time_llvm(&self, module: &Module) -> Result<Usage> {
        let mut steps = self.setup.llvm_pipeline(module, self.directory.path());
        steps.iter_mut().try_fold(Usage::default(), |usage, step| Ok(usage.then(measure(step)?)))
    }

    /// Prints a row for each input and then the totals. Gives the number of failures.
    fn compare(&self, folder: &str) -> Result<usize> {
        let (is_corpus, setup) = (folder == "corpus", &self.setup);
        let mut entries = material::entries(setup, folder)?;
        entries.retain(|entry| {
            (is_corpus || entry.path.starts_with("real/")) && is_selected(entry.name(), &self.filter)
        });
        let columns = &COLUMNS[..if is_corpus { 4 } else { 6 }];
        println!(
            "\n{:44}{}",
            format!("{}: swell/LLVM", setup.target),
            columns.iter().map(|column| format!("{:>22}", column.0)).collect::<String>()
        );
        let mut rows = Vec::new();
        for entry in &entries {
            let module =
                if is_corpus { entry.unpack(setup, self.directory.path())? } else { entry.kernel(setup) };
            match self.build_both(&module, (!is_corpus).then(|| entry.launch(setup)).as_deref()) {
                Ok(row) => {
                    println!(
                        "{:44}{}",
                        entry.name(),
                        columns.iter().map(|column| cell(row.each_ref().map(column.1))).collect::<String>()
                    );
                    rows.push(row);
                }
                Err(error) => print_failure(entry.name(), &error),
            }
        }
        self.summarize(columns, &rows);
        if let Some(path) = self.plot.as_ref().filter(|_| is_corpus) {
            let points =
                rows.iter().filter_map(|[ours, theirs]| COLUMNS[0].1(ours).zip(COLUMNS[0].1(theirs)));
            std::fs::write(
                path,
                plot::draw(&format!("CPU time for each module, {} at -O3", setup.target), points),
            )?;
        }
        Ok(entries.len() - rows.len())
    }

    fn build_both(&self, module: &Module, launch: Option<&Path>) -> Result<[Build; 2]> {
        let ours = self.inspect(Some(self.time_swell(module)?), &self.path("swell.hsaco"), launch)?;
        let (usage, directory) = if self.code_only {
            (None, self.setup.llvm_build(module)?)
        } else {
            (Some(self.time_llvm(module)?), self.path(""))
        };
        Ok([ours, self.inspect(usage, &directory.join("llvm.hsaco"), launch).context("LLVM's code")?])
    }

    fn inspect(&self, usage: Option<Usage>, code_object: &Path, launch: Option<&Path>) -> Result<Build> {
        let (bytes, stats) = (std::fs::read(code_object)?, self.path("stats.json"));
        let object = CodeObject::read(&bytes).map_err(anyhow::Error::msg)?;
        let run = launch.map(|launch| -> Result<RunStats> {
            // The outputs are checked; waits are `conform`'s business, and LLVM's code lacks one.
            succeed(&mut command!(
                self.setup.swell,
                "run",
                code_object,
                "--launch",
                launch,
                "--no-strict",
                "--stats",
                stats
            ))?;
            Ok(serde_json::from_slice(&std::fs::read(&stats)?)?)
        });
        let kernels = object.kernels.into_iter().map(|kernel| kernel.metadata).collect();
        Ok(Build { usage, text_bytes: object.text_bytes, kernels, run: run.transpose()? })
    }

    fn summarize(&self, columns: &[Column], rows: &[[Build; 2]]) {
        type Summary = (&'static str, fn(&[(f64, f64)]) -> f64);
        let summaries: [Summary; 3] = [
            ("ratio: geometric mean", |pairs| {
                (pairs.iter().map(|(ours, theirs)| (ours / theirs).ln()).sum::<f64>() / pairs.len() as f64)
                    .exp()
            }),
            ("ratio of the totals", |pairs| {
                pairs.iter().map(|pair| pair.0).sum::<f64>() / pairs.iter().map(|pair| pair.1).sum::<f64>()
            }),
            ("worst ratio", |pairs| pairs.iter().map(|(ours, theirs)| ours / theirs).fold(0.0, f64::max)),
        ];
        for (name, summary) in summaries {
            let figure = |column: &Column| {
                let pairs: Vec<_> =
                    rows.iter().filter_map(|[ours, theirs]| column.1(ours).zip(column.1(theirs))).collect();
                if pairs.is_empty() { format!("{:22}", "") } else { format!("{:22.3}", summary(&pairs)) }
            };
            println!("{name:44}{}", columns.iter().map(figure).collect::<String>());
        }
        let same_kernels = rows.iter().flat_map(|[ours, theirs]| {
            theirs.kernels.iter().filter_map(|theirs| {
                Some((ours.kernels.iter().find(|ours| ours.name == theirs.name)?, theirs))
            })
        });
        let pairs: Vec<_> = same_kernels.collect();
        let occupancy = |kernel: &KernelMetadata| {
            self.setup.target.with_wave_size(kernel.wavefront_size).occupancy_for_vgprs(kernel.vgpr_count)
        };
        let as_high = pairs.iter().filter(|(ours, theirs)| occupancy(ours) >= occupancy(theirs)).count();
        let without: Vec<_> =
            pairs.iter().filter(|(_, theirs)| theirs.private_segment_fixed_size == 0).collect();
        let likewise = without.iter().filter(|(ours, _)| ours.private_segment_fixed_size == 0).count();
        println!(
            "{} inputs; occupancy by VGPRs is at least LLVM's in {as_high} of {} kernels;",
            rows.len(),
            pairs.len()
        );
        println!("no scratch in {likewise} of the {} where LLVM uses none", without.len());
    }

    fn threads(&self) -> Result<()> {
        println!("\n{:44}{:>22}", "threads: one/two", "clock ms");
        let entries = material::entries(&self.setup, "corpus")?;
        for entry in
            entries.iter().filter(|entry| entry.kernels >= 20 && is_selected(entry.name(), &self.filter))
        {
            let module = entry.unpack(&self.setup, self.directory.path())?;
            let time = |jobs| {
                measure(
                    self.setup.swell("build", &module).args(["-j", jobs, "-o"]).arg(self.path("swell.hsaco")),
                )
            };
            println!(
                "{:44}{}",
                entry.name(),
                cell([time("1")?, time("2")?].map(|usage| Some(milliseconds(usage.wall))))
            );
        }
        Ok(())
    }

    fn edits(&self) -> Result<()> {
        let socket = self.path("socket");
        let mut daemon = command!(self.setup.swell, "daemon", "--socket", socket)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        for _ in (0..500).take_while(|_| !socket.exists()) {
            std::thread::sleep(Duration::from_millis(10));
        }
        let result = self.rebuilds(&socket);
        daemon.kill()?;
        daemon.wait()?;
        result
    }

    fn rebuilds(&self, socket: &Path) -> Result<()> {
        println!("\n{:44}{:>22}{:>22}", "edits: swell/LLVM", "clock ms", "functions generated");
        let (module, stats) = (Module::at(self.path("edited.ll")), self.path("stats.json"));
        let mut speedups = Vec::new();
        for (step, file) in
            material::files(&self.setup.shared.join("corpus/edits"), &["zst"])?.iter().enumerate()
        {
            decompress(file, &module.path)?;
            let mut build = self.setup.swell("build", &module);
            let ours = measure(
                build
                    .arg("--daemon")
                    .arg(socket)
                    .arg("--stats")
                    .arg(&stats)
                    .arg("-o")
                    .arg(self.path("warm.hsaco")),
            )?;
            let generated =
                &serde_json::from_slice::<serde_json::Value>(&std::fs::read(&stats)?)?["generated"]
                    .to_string();
            self.time_swell(&module)?;
            ensure!(
                std::fs::read(self.path("warm.hsaco"))? == std::fs::read(self.path("swell.hsaco"))?,
                "step {step} differs from a clean build"
            );
            let theirs =
                if self.code_only { None } else { Some(milliseconds(self.time_llvm(&module)?.wall)) };
            println!("step {step:<39}{}{generated:>22}", cell([Some(milliseconds(ours.wall)), theirs]));
            speedups.extend(theirs.filter(|_| step > 0).map(|theirs| theirs / milliseconds(ours.wall)));
        }
        speedups.sort_by(f64::total_cmp);
        if let Some(median) = speedups.get(speedups.len() / 2) {
            println!("the median rebuild is {median:.0} times faster than LLVM's");
        }
        Ok(())
    }

    /// LLVM is left out: it needs minutes for most shapes.
    fn stress(&self) -> Result<usize> {
        println!("\n{:44}{:>22}{:>22}", "stress: ten times/usual size", "CPU ms", "peak MiB");
        let (script, module) = (self.setup.shared.join("stress/make.py"), Module::at(self.path("stress.ll")));
        let list = succeed(&mut command!("python3", script, "--list"))?.stdout;
        let mut failures = 0;
        for (shape, size) in list
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter(|(shape, _)| is_selected(shape, &self.filter))
        {
            let time = |size: &str| {
                std::fs::write(&module.path, succeed(&mut command!("python3", script, shape, size))?.stdout)?;
                self.time_swell(&module)
            };
            match time(size).and_then(|usual| Ok([time(&format!("{size}0"))?, usual])) {
                Ok(pair) => println!(
                    "{shape:44}{}{}",
                    cell(pair.map(|usage| Some(milliseconds(usage.cpu)))),
                    cell(pair.map(|usage| Some(mebibytes(usage))))
                ),
                Err(error) => {
                    print_failure(shape, &error);
                    failures += 1;
                }
            }
        }
        Ok(failures)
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
