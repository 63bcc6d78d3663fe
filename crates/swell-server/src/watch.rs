//! Rebuilds whenever an input is saved.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use dashmap::DashSet;
use notify::{Event, RecursiveMode, Watcher};
use swell_driver::{Build, Error, Kernel, Session, Source};

/// One save makes several events. A build starts when there has been none for this long.
const QUIET: Duration = Duration::from_millis(15);
const MAX_NAMES: usize = 8;

/// The sources of a build or a report of why there are none, and the files that were read on the way.
pub type Loaded = (Result<Vec<Source>, String>, Vec<PathBuf>);

/// Builds now and after each change, for ever. `load` starts from `files`, and may find more to watch.
/// `deliver` gets each good build, `refuse` each failed one's error, and `say` each other report.
pub fn watch(
    mut session: Session,
    files: &[PathBuf],
    load: &dyn Fn() -> Loaded,
    deliver: &dyn Fn(&Build) -> Result<(), String>,
    refuse: &dyn Fn(Error),
    say: &dyn Fn(&str),
) -> Result<(), String> {
    let (sender, saves) = mpsc::channel();
    let watched = Arc::new(DashSet::new());
    let (canceller, wanted) = (session.canceller(), watched.clone());
    // An event is only a hint, and an error may stand for lost events.
    let on_event = move |event: notify::Result<Event>| {
        let matters = |it: Event| {
            it.need_rescan() || !it.kind.is_access() && it.paths.iter().any(|path| wanted.contains(path))
        };
        if event.ok().is_none_or(matters) {
            canceller.cancel();
            _ = sender.send(());
        }
    };
    let mut watcher =
        notify::recommended_watcher(on_event).map_err(|error| format!("cannot watch files: {error}"))?;
    // Says whether the file is new.
    let mut follow = |file: &Path| {
        let mut fresh = spellings(file)?;
        fresh.retain(|path| watched.insert(path.clone()));
        // Editors replace a file by renaming another one over it, which only its folder sees.
        for folder in fresh.iter().filter_map(|path| path.parent()) {
            let failed = |error| format!("cannot watch {}: {error}", folder.display());
            watcher.watch(folder, RecursiveMode::NonRecursive).map_err(failed)?;
        }
        Ok::<_, String>(!fresh.is_empty())
    };
    files.iter().try_for_each(|file| follow(file).map(drop))?;
    let (mut seen, mut kernels) = (None, Vec::new());
    loop {
        let start = Instant::now();
        let (sources, read) = load();
        // A file may have been saved between being read and being watched.
        if read.iter().filter(|path| follow(path).inspect_err(|error| say(error)) == Ok(true)).count() > 0 {
            continue;
        }
        if seen.as_ref() != Some(&sources) {
            seen = Some(sources.clone());
            let result = sources.map(|sources| {
                session.set_sources(sources);
                session.compile()
            });
            match result {
                Ok(Ok(build)) => match deliver(&build) {
                    Ok(()) => say(&summary(
                        &build,
                        &std::mem::replace(&mut kernels, build.kernels.clone()),
                        start.elapsed(),
                    )),
                    Err(message) => say(&format!("error: {message}")),
                },
                Ok(Err(Error::Cancelled)) => seen = None,
                Ok(Err(error)) => refuse(error),
                Err(report) => say(&report),
            }
        }
        saves.recv().map_err(|_| "the file watcher has stopped")?;
        while saves.recv_timeout(QUIET).is_ok() {}
    }
}

/// The absolute path of a file, and of what it links to.
fn spellings(path: &Path) -> Result<Vec<PathBuf>, String> {
    if path == Path::new("-") {
        return Err("cannot watch standard input".into());
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let folder =
        folder.canonicalize().map_err(|error| format!("cannot watch {}: {error}", path.display()))?;
    Ok([folder.join(path.file_name().unwrap_or_default())].into_iter().chain(path.canonicalize()).collect())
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
