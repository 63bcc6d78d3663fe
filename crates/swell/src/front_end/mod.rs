//! Runs clang's front end, and learns what its result depends on.

mod directives;
mod lookups;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::Output;

use self::lookups::Lookups;
use crate::toolchain::step::Step;

/// Runs a step of the compiler, or a whole command of the driver. Gives the headers that it entered too, even if
/// it fails.
pub fn run(step: &Step) -> Result<(Output, Vec<PathBuf>), String> {
    let list =
        tempfile::NamedTempFile::new().map_err(|error| format!("cannot make a temporary file: {error}"))?;
    let mut flags = Vec::new();
    for flag in [OsStr::new("-sys-header-deps"), OsStr::new("-header-include-file"), list.path().as_os_str()]
    {
        flags.extend((!step.has("-cc1")).then_some(OsStr::new("-Xclang")));
        flags.push(flag);
    }
    let output = step.with(flags).command().output();
    let output = output.map_err(|error| format!("cannot run {}: {error}", step.0[0].display()))?;
    Ok((output, header_list(&std::fs::read(list.path()).unwrap_or_default())))
}

/// The paths at which a change could change a step's result.
pub fn influences(step: &Step, headers: &[PathBuf]) -> Vec<PathBuf> {
    let read = headers.iter().map(PathBuf::as_path).chain([step.input()]);
    let files: Vec<_> =
        read.map(|path: &Path| (path.into(), std::fs::read(path).unwrap_or_default())).collect();
    let lookups = Lookups::of(step, &files);
    files.into_iter().map(|file| file.0).chain(lookups.paths()).chain([step.0[0].clone().into()]).collect()
}

/// One path on each line, escaped as in a C string. Each is kept once.
fn header_list(text: &[u8]) -> Vec<PathBuf> {
    let (mut seen, mut paths) = (std::collections::HashSet::new(), Vec::new());
    for line in text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty() && seen.insert(*line)) {
        let (mut bytes, mut path) = (line.iter().copied(), Vec::new());
        while let Some(byte) = bytes.next() {
            path.push(match byte {
                b'\\' => bytes.next().map_or(byte, |next| if next == b'n' { b'\n' } else { next }),
                _ => byte,
            });
        }
        paths.push(OsString::from_vec(path).into());
    }
    paths
}
