//! Rebuilds through the daemon: their time, their work and the daemon's memory.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;
use serde_json::Value;

use super::{Bench, cell, median, milliseconds, public};
use crate::material::{Module, decompress};
use crate::tools::{command, finish};

/// LLVM builds it in 1 to 2 s.
const HIP_MODULE: &str = "corpus/hip/ggml_convert.ll.zst";
const HIP_EDITS: usize = 5;
/// Each series is played so often, and a step counts with its median.
const ROUNDS: usize = 5;
const MEMORY_EDITS: [usize; 3] = [100, 1000, 10_000];
const MAX_GROWTH: f64 = 1.5;

/// A version of a module, and how many kernels the edit that made it reaches.
struct Step {
    text: String,
    reached: usize,
}

pub(super) struct Daemon {
    process: Child,
    socket: PathBuf,
}

impl Drop for Daemon {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
        _ = std::fs::remove_file(&self.socket);
    }
}

impl Bench {
    pub(super) fn edits(&self) -> Result<()> {
        let index = self.setup.shared.join("corpus/edits/edits.json");
        if !index.exists() {
            self.series("edits to an OpenCL module", &self.constant_edits(self.module_to_edit()?)?)?;
            return self
                .series("edits to a HIP module", &self.constant_edits(self.unpacked(public::HIP_MODULE)?)?);
        }
        let index: Value = serde_json::from_slice(&std::fs::read(index)?)?;
        let step = |step: &Value| {
            let text =
                self.unpacked(&format!("corpus/edits/{}", step["path"].as_str().context("no path")?))?;
            Ok(Step { text, reached: step["affected_kernels"].as_array().map_or(0, Vec::len) })
        };
        let steps = index["steps"].as_array().context("edits.json has no steps")?;
        self.series("edits", &steps.iter().map(step).collect::<Result<Vec<_>>>()?)?;
        self.series("edits to a HIP module", &self.constant_edits(self.unpacked(HIP_MODULE)?)?)
    }

    /// Each edit gives a random constant of the module a value that it never had.
    pub(super) fn memory(&self) -> Result<()> {
        println!("\n{:44}{:>22}", "the daemon's memory", "resident MiB");
        let (daemon, mut text) = (self.daemon()?, self.module_to_edit()?);
        let (mut random, mut sizes) = (fastrand::Rng::with_seed(1), Vec::new());
        let mut places: Vec<Range<usize>> = constants(&text).collect();
        for edit in 1..=MEMORY_EDITS[2] {
            let (index, value) = (random.usize(..places.len()), (1000 + edit).to_string());
            let old = places[index].clone();
            text.replace_range(old.clone(), &value);
            let moved =
                |offset: usize| if offset >= old.end { offset + value.len() - old.len() } else { offset };
            places.iter_mut().for_each(|place| *place = moved(place.start)..moved(place.end));
            self.rebuild(&daemon, &text)?;
            if MEMORY_EDITS.contains(&edit) {
                let said =
                    command!(self.setup.swell, "daemon", "--status", "--socket", daemon.socket).output()?;
                let said = String::from_utf8(said.stdout)?;
                let worker =
                    said.lines().find_map(|line| line.strip_prefix("worker: ")).context("no worker")?;
                let status = std::fs::read_to_string(format!("/proc/{worker}/status"))?;
                let resident =
                    status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("no VmRSS")?;
                let size = resident.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0;
                println!("{:44}{size:22.1}", format!("after {edit} edits"));
                sizes.push(size);
            }
        }
        self.check_against_clean()?;
        ensure!(sizes[2] <= MAX_GROWTH * sizes[0], "the daemon grew more than {MAX_GROWTH} times");
        Ok(())
    }

    /// An OpenCL module of many kernels.
    pub(super) fn module_to_edit(&self) -> Result<String> {
        let first = "corpus/edits/0.ll.zst";
        self.unpacked(if self.setup.shared.join(first).exists() { first } else { public::OPENCL_MODULE })
    }

    fn unpacked(&self, path: &str) -> Result<String> {
        decompress(&self.setup.shared.join(path), &self.path("unpacked.ll"))?;
        Ok(std::fs::read_to_string(self.path("unpacked.ll"))?)
    }

    pub(super) fn daemon(&self) -> Result<Daemon> {
        let socket = self.path("socket");
        let process =
            command!(self.setup.swell, "daemon", "--socket", socket).stderr(Stdio::null()).spawn()?;
        for _ in (0..500).take_while(|_| !socket.exists()) {
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(Daemon { process, socket })
    }

    fn edited(&self) -> Module {
        Module::at(self.path("edited.ll"))
    }

    /// The milliseconds on the client's clock, and how many functions were generated.
    pub(super) fn rebuild(&self, daemon: &Daemon, text: &str) -> Result<(f64, usize)> {
        std::fs::write(self.edited().path, text)?;
        let mut build = self.setup.swell("build", &self.edited());
        build.arg("--daemon").arg(&daemon.socket).args(["--stats", "-", "-o"]).arg(self.path("warm.hsaco"));
        let finished = finish(&mut build)?.require_success(&build)?;
        let (time, stats) =
            (milliseconds(finished.usage.wall), serde_json::from_str::<Value>(&finished.stdout)?);
        Ok((time, stats["generated"].as_u64().context("no count")? as usize))
    }

    pub(super) fn check_against_clean(&self) -> Result<()> {
        self.time_swell(&self.edited())?;
        let [warm, clean] = ["warm.hsaco", "swell.hsaco"].map(|name| std::fs::read(self.path(name)));
        ensure!(warm? == clean?, "a rebuild differs from a clean build");
        Ok(())
    }

    /// The module, and then one more changed constant at a time, at even distances through it. A constant
    /// that does not bear on the code, as in a template's dead branch, is passed over.
    fn constant_edits(&self, mut text: String) -> Result<Vec<Step>> {
        let code = |text: &str| {
            std::fs::write(self.edited().path, text)?;
            self.time_swell(&self.edited())?;
            anyhow::Ok(std::fs::read(self.path("swell.hsaco"))?)
        };
        let mut steps = vec![Step { text: text.clone(), reached: 0 }];
        for edit in 0..HIP_EDITS {
            let (places, before): (Vec<_>, _) = (constants(&text).collect(), code(&text)?);
            for place in &places[(2 * edit + 1) * places.len() / (2 * HIP_EDITS)..] {
                let edited = [&text[..place.end], "3", &text[place.end..]].concat();
                if code(&edited)? != before {
                    steps
                        .push(Step { reached: kernels_reaching(&edited, place.start), text: edited.clone() });
                    text = edited;
                    break;
                }
            }
        }
        Ok(steps)
    }

    /// Each round has a new daemon, so no step has been seen before.
    fn series(&self, title: &str, steps: &[Step]) -> Result<()> {
        println!("\n{:44}{:>22}{:>22}", format!("{title}: swell/LLVM"), "clock ms", "generated/reached");
        let (mut times, mut counts) = (vec![Vec::new(); steps.len()], vec![0; steps.len()]);
        let mut their_times = vec![Vec::new(); steps.len()];
        for round in 0..ROUNDS {
            let daemon = self.daemon()?;
            for (index, step) in steps.iter().enumerate() {
                let (time, generated) = self.rebuild(&daemon, &step.text)?;
                ensure!(
                    index == 0 || generated <= step.reached,
                    "step {index} generates {generated} functions"
                );
                if round == 0 {
                    self.check_against_clean().with_context(|| format!("step {index}"))?;
                }
                times[index].push(time);
                counts[index] = generated;
            }
            // The compilers take turns, so that a change in the machine's speed meets both.
            for (index, step) in
                steps.iter().enumerate().skip(1).filter(|_| !self.code_only && round < self.runs)
            {
                std::fs::write(self.edited().path, &step.text)?;
                their_times[index].push(milliseconds(self.time_llvm(&self.edited())?.wall));
            }
        }
        let mut speedups = Vec::new();
        for (index, (step, times)) in steps.iter().zip(times).enumerate().skip(1) {
            let (ours, theirs) =
                (median(times), (!self.code_only).then(|| median(their_times[index].clone())));
            println!(
                "step {index:<39}{}{:>22}",
                cell([Some(ours), theirs]),
                format!("{}/{}", counts[index], step.reached)
            );
            speedups.extend(theirs.map(|theirs| theirs / ours));
        }
        if !speedups.is_empty() {
            println!("the median rebuild is {:.0} times faster than LLVM's", median(speedups));
        }
        Ok(())
    }
}

/// The constant operands of 32-bit arithmetic in a module's text.
pub(super) fn constants(text: &str) -> impl Iterator<Item = Range<usize>> {
    let pattern =
        Regex::new(r"(?m) = (?:add|sub|mul|xor)(?: nsw| nuw)* i32 %\w+, (\d+)$").expect("it is valid");
    pattern.captures_iter(text).filter_map(|it| Some(it.get(1)?.range())).collect::<Vec<_>>().into_iter()
}

/// How many kernels hold `offset`, or call a function that does, by the names in their text.
fn kernels_reaching(text: &str, offset: usize) -> usize {
    let functions = text.match_indices("\ndefine ").filter_map(|(start, _)| {
        let body = &text[start..start + text[start..].find("\n}")?];
        let name = &body[body.find('@')?..];
        Some((&name[..=name.find('(')?], body, (start..start + body.len()).contains(&offset)))
    });
    let functions: Vec<_> = functions.collect();
    let mut reached: BTreeSet<&str> = functions.iter().filter(|it| it.2).map(|it| it.0).collect();
    while let Some(caller) = functions
        .iter()
        .find(|(name, body, _)| !reached.contains(name) && reached.iter().any(|it| body.contains(it)))
    {
        reached.insert(caller.0);
    }
    functions
        .iter()
        .filter(|(name, body, _)| reached.contains(name) && body.contains("amdgpu_kernel"))
        .count()
}
