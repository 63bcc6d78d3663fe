//! `swell check`: looks for missing waits and broken hazard rules in a code object, without running it.

use std::path::PathBuf;

use swell_server::InputFile;

use crate::Failure;
use crate::run::print;

#[derive(clap::Args)]
pub struct Check {
    /// A code object from any compiler; - is standard input
    file: PathBuf,
}

impl Check {
    pub fn run(self) -> Result<(), Failure> {
        let bytes = InputFile { path: self.file.clone(), is_library: false }.read()?;
        let count =
            swell_emu::check_paths(&bytes).map_err(|error| format!("{}: {error}", self.file.display()))?;
        Ok(print(&format!("no missing wait and no hazard on any path through {count} instructions"))?)
    }
}
