//! Reads inputs and writes outputs. The path `-` stands for standard input or output.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use swell_driver::Source;

pub const MAX_INPUT_BYTES: u64 = 1 << 31;

/// One file of IR.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct InputFile {
    pub path: PathBuf,
    pub is_library: bool,
}

impl InputFile {
    /// What diagnostics call it.
    pub fn name(&self) -> String {
        if self.path == Path::new("-") { "<stdin>".into() } else { self.path.display().to_string() }
    }

    pub fn read(&self) -> Result<Vec<u8>, String> {
        let bytes = match self.path == Path::new("-") {
            true => read_limited(io::stdin(), 0),
            false => File::open(&self.path).and_then(|file| read_limited(&file, file.metadata()?.len())),
        };
        bytes.map_err(|error| format!("cannot read {}: {error}", self.name()))
    }

    pub fn source(&self, bytes: Vec<u8>) -> Source {
        if self.is_library { Source::library(self.name(), bytes) } else { Source::new(self.name(), bytes) }
    }
}

fn read_limited(reader: impl Read, expected_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if expected_bytes < MAX_INPUT_BYTES {
        bytes.reserve(expected_bytes as usize + 1);
        if (reader.take(MAX_INPUT_BYTES).read_to_end(&mut bytes)? as u64) < MAX_INPUT_BYTES {
            return Ok(bytes);
        }
    }
    Err(io::Error::other("it is larger than the limit of 2 GiB"))
}

/// Replaces a file at once, so that no reader and no crash ever finds half of it.
pub fn write_output(path: &Path, bytes: &[u8]) -> Result<(), String> {
    let written = match fs::metadata(path) {
        _ if path == Path::new("-") => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
        // A device or a pipe cannot be replaced.
        Ok(metadata) if !metadata.is_file() => fs::write(path, bytes),
        _ => replace(&fs::canonicalize(path).unwrap_or_else(|_| path.into()), bytes),
    };
    written.map_err(|error| format!("cannot write {}: {error}", path.display()))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut builder = tempfile::Builder::new();
    let file = builder.prefix(".swell-").permissions(Permissions::from_mode(0o666)).tempfile_in(folder);
    // The error would name the temporary file, which means nothing to the user.
    let mut file = file.map_err(|error| io::Error::from(error.kind()))?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
