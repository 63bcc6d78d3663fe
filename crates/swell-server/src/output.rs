//! Writes outputs, and never over an input. The path `-` stands for standard output.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::Stamp;

const MAX_LINKS: usize = 40;

/// All that this process has read, so that no command can forget to compare. They are paths and not
/// inodes, because a saved file's old inode may come to hold an output.
static INPUTS: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Keeps every later output off this file, under any of its names.
pub fn protect_input(path: &Path) {
    let path = if path == Path::new("-") { Path::new("/dev/stdin") } else { path };
    INPUTS.lock().unwrap_or_else(PoisonError::into_inner).insert(path.into());
}

/// Refuses outputs that would replace an input or each other. A command with several asks before it writes any.
pub fn check_outputs(paths: &[&Path]) -> Result<(), String> {
    let mut replaced = Vec::new();
    for &path in paths {
        check_is_no_input(path)?;
        if let Sink::File(file) = Sink::of(path) {
            if replaced.contains(&file) {
                return Err(format!("cannot write two outputs to {}", path.display()));
            }
            replaced.push(file);
        }
    }
    Ok(())
}

/// Replaces a file at once, so that no reader and no crash ever finds half of it.
pub fn write_output(path: &Path, bytes: &[u8]) -> Result<(), String> {
    check_is_no_input(path)?;
    let written = match Sink::of(path) {
        Sink::Stdout => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
        Sink::Stderr => io::stderr().write_all(bytes),
        Sink::Stream => File::options().append(true).open(path).and_then(|mut file| file.write_all(bytes)),
        Sink::File(file) => replace(&file, bytes),
    };
    written.map_err(|error| format!("cannot write {}: {error}", path.display()))
}

fn check_is_no_input(path: &Path) -> Result<(), String> {
    let file = if path == Path::new("-") { Path::new("/dev/stdout") } else { path };
    let Some(output) = file.metadata().ok().filter(fs::Metadata::is_file) else { return Ok(()) };
    let output = Stamp::from(&output);
    for input in INPUTS.lock().unwrap_or_else(PoisonError::into_inner).iter() {
        if Stamp::of(input).is_some_and(|input| input.is_same_file(&output)) {
            return Err(format!("cannot write {}: it is the input {}", path.display(), input.display()));
        }
    }
    Ok(())
}

enum Sink {
    Stdout,
    Stderr,
    /// A device, a pipe, or a file that the shell has opened and may have written to.
    Stream,
    /// With all links resolved. It need not exist.
    File(PathBuf),
}

impl Sink {
    fn of(path: &Path) -> Sink {
        if path == Path::new("-") {
            return Sink::Stdout;
        }
        let mut file = path.to_path_buf();
        for _ in 0..MAX_LINKS {
            let (Ok(folder), Some(name)) = (folder_of(&file).canonicalize(), file.file_name()) else { break };
            if folder.starts_with("/proc") && folder.ends_with("fd") {
                let is_ours = folder.starts_with(format!("/proc/{}", std::process::id()));
                return match name.to_str() {
                    Some("1") if is_ours => Sink::Stdout,
                    Some("2") if is_ours => Sink::Stderr,
                    _ => Sink::Stream,
                };
            }
            file = folder.join(name);
            let Ok(target) = file.read_link() else { break };
            file = folder.join(target);
        }
        if file.metadata().is_ok_and(|it| !it.is_file()) { Sink::Stream } else { Sink::File(file) }
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // A private file stays private.
    let mode = path.metadata().map_or(0o666, |old| old.permissions().mode() & 0o777 | 0o600);
    let mut builder = tempfile::Builder::new();
    let file =
        builder.prefix(".swell-").permissions(Permissions::from_mode(mode)).tempfile_in(folder_of(path));
    // The error would name the temporary file, which means nothing to the user.
    let mut file = file.map_err(|error| io::Error::from(error.kind()))?;
    file.as_file_mut().write_all(bytes)?;
    // Renaming over a file makes ext4 start writing to the disk, which takes a fifth of a small build.
    if !path.is_file() || renameat_with(CWD, file.path(), CWD, path, RenameFlags::EXCHANGE).is_err() {
        file.persist(path)?;
    }
    Ok(())
}
