//! The optimizer alone, on the corpus: the size of the IR that it leaves, and the time of each pass.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::{Bench, cell};
use crate::material::{self, Entry, Module, is_selected};
use crate::tools::{command, succeed};

impl Bench {
    fn corpus(&self) -> Result<Vec<Entry>> {
        let mut entries = material::entries(&self.setup, "corpus")?;
        entries.retain(|entry| is_selected(entry.name(), &self.filter));
        Ok(entries)
    }

    pub(super) fn optimized_ir(&self) -> Result<()> {
        println!("\n{:44}{:>22}", "IR after default<O3>: swell/LLVM", "instructions");
        let (output, mut logarithms) = (self.path("optimized.ll"), Vec::new());
        for entry in self.corpus()? {
            let module = Module::at(entry.unpack(&self.setup, self.directory.path())?.path);
            let mut theirs = command!("opt-22", module.path);
            theirs.args(self.setup.target_flags());
            let mut sizes = [None; 2];
            for (size, mut opt) in sizes.iter_mut().zip([self.setup.swell("opt", &module), theirs]) {
                succeed(opt.args(["-passes=default<O3>", "-S", "-o"]).arg(&output))?;
                *size = Some(count_instructions(&output)? as f64);
            }
            println!("{:44}{}", entry.name(), cell(sizes));
            logarithms.extend(sizes[0].zip(sizes[1]).map(|(ours, theirs)| (ours / theirs).ln()));
        }
        let mean = logarithms.iter().sum::<f64>() / logarithms.len() as f64;
        println!("{:44}{:22.3}", "ratio: geometric mean", mean.exp());
        Ok(())
    }

    /// Of the passes on IR that a build runs. The analyses count with the pass that first asks for them.
    pub(super) fn pass_times(&self) -> Result<()> {
        let mut totals = BTreeMap::<String, (f64, u64)>::new();
        for entry in self.corpus()? {
            let module = Module::at(entry.unpack(&self.setup, self.directory.path())?.path);
            let flags =
                ["-passes=whole-program<O3>,default<O3>,codegen<O3>", "-time-passes", "-disable-output"];
            for row in succeed(self.setup.swell("opt", &module).args(flags))?.stderr.lines() {
                if let [time, share, runs, pass] = row.split_whitespace().collect::<Vec<_>>()[..]
                    && share.ends_with('%')
                {
                    let total = totals.entry(pass.into()).or_default();
                    *total = (total.0 + time.parse::<f64>()?, total.1 + runs.parse::<u64>()?);
                }
            }
        }
        let all = totals.get("Total").context("no pass was timed")?.0;
        let mut rows = Vec::from_iter(totals);
        rows.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));
        println!(
            "\n{:44}{:>12}{:>12}{:>12}{:>12}",
            "passes, over the corpus", "clock ms", "share", "runs", "µs a run"
        );
        for (pass, (time, runs)) in rows {
            println!(
                "{pass:44}{time:12.1}{:11.1}%{runs:12}{:12.1}",
                100.0 * time / all,
                1e3 * time / runs as f64
            );
        }
        Ok(())
    }
}

/// Both compilers indent an instruction by two spaces, and the cases of a switch by four.
fn count_instructions(path: &Path) -> Result<usize> {
    let text = std::fs::read_to_string(path)?;
    let is_instruction = |rest: &&str| !rest.starts_with([' ', ']', ';', '#']);
    Ok(text.lines().filter_map(|line| line.strip_prefix("  ")).filter(is_instruction).count())
}
