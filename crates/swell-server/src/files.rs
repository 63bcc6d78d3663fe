//! Reads inputs. The path `-` stands for standard input.

use std::fs::File;
use std::io::{self, Read};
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
        crate::protect_input(&self.path);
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
