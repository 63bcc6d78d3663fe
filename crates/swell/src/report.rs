//! `swell report`.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use swell_report::{Binary, Diff, Explained, Report as Figures, page};
use swell_server::{InputFile, write_output};

use crate::Failure;
use crate::build::{IrFlags, session};
use crate::console::{self, show};

#[derive(clap::Args)]
pub struct Report {
    /// IR, a .cl, .hip or .cu file, or a code object, program or library from any compiler; - is standard input
    #[arg(required_unless_present = "diff")]
    file: Option<PathBuf>,
    /// Show what changed in each kernel; either side may also be a report in JSON
    #[arg(long, num_args = 2, value_names = ["OLD", "NEW"], conflicts_with_all = ["file", "html"])]
    diff: Option<Vec<PathBuf>>,
    /// Print JSON rather than tables
    #[arg(long)]
    json: bool,
    /// Write a page with source, IR and assembly side by side
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    /// Shorten no list and no name in the tables
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    ir: IrFlags,
}

impl Report {
    pub fn run(mut self) -> Result<(), Failure> {
        self.ir.inputs.ask_for_line_tables();
        let Some(path) = &self.file else {
            let paths = self.diff.as_ref().expect("the flags require one or the other");
            let (old, new) = (self.read(&paths[0])?, self.read(&paths[1])?);
            return self.print(&Diff::new(&old, &new));
        };
        let report = self.read(path)?;
        if self.json || self.html.is_none() { self.print(&report) } else { Ok(()) }
    }

    /// Writes the page too.
    fn read(&self, path: &Path) -> Result<Figures, Failure> {
        let file = InputFile { path: path.into(), is_library: false };
        let (name, bytes, options) = (file.name(), file.read()?, self.ir.options_for(&[path.into()]));
        let named = |message| format!("{name}: {message}");
        let finish = |binary: Binary, explained: &[Explained]| {
            let mut report = binary.report();
            report.add_reasons(explained);
            console::clear_progress();
            self.html
                .iter()
                .try_for_each(|out| write_output(out, page(&name, &report, &binary, explained).as_bytes()))?;
            Ok(report)
        };
        if let Some(binary) = Binary::read(&bytes, options.gpu.as_deref()) {
            return finish(binary.map_err(named)?, &[]);
        }
        if self.diff.is_some() && bytes.trim_ascii_start().starts_with(b"{") {
            return Ok(Figures::from_json(&bytes).map_err(named)?);
        }
        let mut session = session(options)?;
        session.set_sources(self.ir.sources(file, bytes)?);
        let inspection = session.inspect()?;
        inspection.warnings.iter().for_each(show);
        session.install(|| {
            let explained = if self.diff.is_none() { Explained::all(&inspection) } else { Vec::new() };
            finish(Binary::of(&inspection.object), &explained)
        })?
    }

    fn print(&self, what: &(impl Display + serde::Serialize)) -> Result<(), Failure> {
        Ok(if self.json {
            let json = serde_json::to_string_pretty(what).expect("all keys are strings");
            write_output(Path::new("-"), (json + "\n").as_bytes())
        } else {
            console::print(&if self.all { format!("{what:#}") } else { what.to_string() })
        }?)
    }
}
