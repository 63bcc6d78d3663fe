//! Both compilers on the same modules: what compiling costs, and how good the code is.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use swell_object::{CodeObject, KernelMetadata};

use super::{Bench, cell, mebibytes, milliseconds, plot, print_failure};
use crate::material::{self, Module, decompress, is_selected};
use crate::tools::{Usage, command, succeed};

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

/// A row of the tiles' `index.json`.
#[derive(Deserialize)]
struct Tile {
    path: String,
    gpu: String,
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

impl Bench {
    /// Prints a row for each input and then the totals. Gives the number of failures.
    pub(super) fn compare(&self, folder: &str) -> Result<usize> {
        let (is_corpus, setup) = (folder == "corpus", &self.setup);
        let mut entries = material::entries(setup, folder)?;
        entries.retain(|entry| {
            (is_corpus || entry.path.starts_with("real/")) && is_selected(entry.name(), &self.filter)
        });
        let columns = &COLUMNS[..if is_corpus { 4 } else { 6 }];
        print_heading(&setup.target.to_string(), columns);
        let mut rows = Vec::new();
        for entry in &entries {
            let module =
                if is_corpus { entry.unpack(setup, self.directory.path())? } else { entry.kernel(setup) };
            match self.build_both(&module, (!is_corpus).then(|| entry.launch(setup)).as_deref()) {
                Ok(row) => {
                    print_row(entry.name(), columns, &row);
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

    /// The matrix kernels of the target, beside the code that Triton's own LLVM made of them.
    pub(super) fn tiles(&self) -> Result<usize> {
        let (folder, columns) = (self.setup.shared.join("tiles"), &COLUMNS[2..]);
        let mut tiles: Vec<Tile> = serde_json::from_slice(&std::fs::read(folder.join("index.json"))?)?;
        tiles.retain(|tile| tile.gpu == self.setup.target.name() && is_selected(&tile.path, &self.filter));
        print_heading(&format!("tiles for {}", self.setup.target), columns);
        let mut rows = Vec::new();
        for Tile { path, .. } in &tiles {
            match self.build_tile(&folder.join(path)) {
                Ok(row) => {
                    print_row(path, columns, &row);
                    rows.push(row);
                }
                Err(error) => print_failure(path, &error),
            }
        }
        self.summarize(columns, &rows);
        Ok(tiles.len() - rows.len())
    }

    fn build_tile(&self, case: &Path) -> Result<[Build; 2]> {
        let (module, launch) = (Module::at(self.path("tile.ll")), case.join("launch.json"));
        decompress(&case.join("kernel.ll.zst"), &module.path)?;
        self.time_swell(&module)?;
        let ours = self.inspect(None, &self.path("swell.hsaco"), Some(&launch))?;
        Ok([ours, self.inspect(None, &case.join("llvm.hsaco"), Some(&launch)).context("LLVM's code")?])
    }

    fn build_both(&self, module: &Module, launch: Option<&Path>) -> Result<[Build; 2]> {
        let (ours, usage, directory) = if self.code_only {
            (self.time_swell(module)?, None, self.setup.llvm_build(module)?)
        } else {
            let time = |side: usize| [Bench::time_swell, Bench::time_llvm][side](self, module);
            let [ours, theirs] = self.in_turn(|usage| usage.cpu, time)?;
            (ours, Some(theirs), self.path(""))
        };
        let ours = self.inspect(Some(ours), &self.path("swell.hsaco"), launch)?;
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
        let times = rows.iter().filter_map(|[ours, theirs]| ours.usage.zip(theirs.usage));
        let slow = times.filter(|(_, theirs)| theirs.cpu.as_secs() >= 1);
        if let Some(least) = slow.map(|(ours, theirs)| theirs.cpu.div_duration_f64(ours.cpu)).reduce(f64::min)
        {
            println!("where LLVM takes over a second, swell is at least {least:.1} times faster");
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
}

fn print_heading(title: &str, columns: &[Column]) {
    let titles: String = columns.iter().map(|column| format!("{:>22}", column.0)).collect();
    println!("\n{:44}{titles}", format!("{title}: swell/LLVM"));
}

fn print_row(name: &str, columns: &[Column], row: &[Build; 2]) {
    let cells: String = columns.iter().map(|column| cell(row.each_ref().map(column.1))).collect();
    println!("{name:44}{cells}");
}
