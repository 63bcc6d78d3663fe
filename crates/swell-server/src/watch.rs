//! Rebuilds whenever an input is saved.

use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use swell_driver::{Build, Error, Kernel, Options, Session, Source};

use crate::Stamp;
use crate::monitor::Monitor;
use crate::output::folder_of;

const MAX_NAMES: usize = 8;

/// The sources of a build or a report of why there are none, and the paths that were tried on the way.
pub type Loaded = (Result<Vec<Source>, String>, Vec<PathBuf>);

/// Builds now and after each change, for ever. `deliver` writes each good build to `output`, `refuse` gets each
/// failed one's error, and `say` each other report.
pub fn watch(
    options: &Options,
    output: &Path,
    load: &dyn Fn() -> Loaded,
    deliver: &dyn Fn(&Build) -> Result<(), String>,
    refuse: &dyn Fn(Error),
    say: &dyn Fn(&str),
) -> Result<(), Error> {
    let failed = |error| Error::Usage(format!("cannot watch files: {error}"));
    let home = std::env::current_dir().map_err(failed)?;
    let mut session = Session::new(options.clone())?;
    let canceller = Arc::new(Mutex::new(session.canceller()));
    let current = canceller.clone();
    let mut monitor =
        Monitor::start(move || current.lock().expect("no holder panics").cancel()).map_err(failed)?;
    let (mut seen, mut written, mut kernels) = (None, None, Vec::new());
    loop {
        let start = Instant::now();
        let sources = monitor.read(|| {
            // The working folder may have been made again too.
            _ = std::env::set_current_dir(&home);
            let (sources, paths) = load();
            (sources, paths.iter().map(|path| home.join(path)).collect())
        });
        // A save that changes nothing still restores an output that something else has removed or replaced.
        let is_disturbed = sources.is_ok() && written.is_some_and(|stamp| stamp != Stamp::of(output));
        if seen.as_ref() != Some(&sources) || is_disturbed {
            (seen, written) = (Some(sources.clone()), None);
            let result = sources.map(|sources| {
                session.set_sources(sources);
                catch_unwind(AssertUnwindSafe(|| session.compile()))
            });
            match result {
                Ok(Ok(Ok(build))) => match deliver(&build) {
                    Ok(()) => {
                        written = output.is_file().then(|| Stamp::of(output));
                        say(&summary(&build, &kernels, start.elapsed()));
                        kernels = build.kernels;
                    }
                    Err(message) => {
                        seen = None;
                        monitor.add(home.join(folder_of(output)));
                        say(&format!("error: {message}"));
                    }
                },
                Ok(Ok(Err(Error::Cancelled))) => seen = None,
                Ok(Ok(Err(error))) => refuse(error),
                // The panic has been reported, and the next save may well avoid it.
                Ok(Err(_)) => {
                    session = Session::new(options.clone())?;
                    *canceller.lock().expect("no holder panics") = session.canceller();
                }
                Err(report) => say(&report),
            }
        }
        monitor.wait();
    }
}

fn summary(build: &Build, before: &[Kernel], time: Duration) -> String {
    let mut names: Vec<&str> = build.redone.iter().take(MAX_NAMES).map(|it| it.function.as_str()).collect();
    names.extend((build.redone.len() > MAX_NAMES).then_some("..."));
    let (redone, functions) = (build.redone.len(), build.stats.functions);
    let mut text =
        format!("built in {:.1} ms; redid {redone} of {functions} functions", time.as_secs_f64() * 1e3);
    if redone > 0 {
        _ = write!(text, ": {}", names.join(", "));
    }
    let before: std::collections::HashMap<&str, &Kernel> =
        before.iter().map(|it| (it.name.as_str(), it)).collect();
    for kernel in &build.kernels {
        let old = before.get(kernel.name.as_str()).copied();
        if old != Some(kernel) {
            _ = write!(text, "\n  {}: {}", kernel.name, changes(old, kernel));
        }
    }
    text
}

fn changes(old: Option<&Kernel>, new: &Kernel) -> String {
    let figures =
        |it: &Kernel| [it.vgprs.into(), it.sgprs.into(), it.code_bytes, it.lds_bytes, it.scratch_bytes];
    let units = ["VGPRs", "SGPRs", "bytes of code", "bytes of LDS", "bytes of scratch"];
    let rows = figures(old.unwrap_or(new))
        .into_iter()
        .zip(figures(new))
        .zip(units)
        .filter(|(pair, _)| *pair != (0, 0));
    let texts = rows.map(
        |((old, new), unit)| {
            if old == new { format!("{new} {unit}") } else { format!("{old} -> {new} {unit}") }
        },
    );
    texts.collect::<Vec<_>>().join(", ")
}
