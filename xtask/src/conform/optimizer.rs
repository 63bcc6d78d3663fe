//! The checks on the optimizer alone.

use std::path::Path;

use anyhow::{Result, ensure};

use super::cases::run_with;
use crate::material::{Entry, Module};
use crate::tools::{Setup, command, succeed};

/// `O0` and `O3` have suites of their own.
pub fn levels(setup: &Setup, case: &Entry, _: &Path) -> Result<()> {
    ["-O1", "-O2", "-Os", "-Oz"].into_iter().try_for_each(|level| run_with(setup, case, level))
}

/// The back end then gets what `lto<O3>` left, with nothing more done to it.
pub fn lto(setup: &Setup, case: &Entry, directory: &Path) -> Result<()> {
    let optimized = directory.join("optimized.ll");
    succeed(setup.swell("opt", &case.kernel(setup)).args(["-passes=lto<O3>", "-S", "-o"]).arg(&optimized))?;
    succeed(setup.swell("run", &Module::at(optimized)).args(["-O0", "--launch"]).arg(case.launch(setup)))
        .map(drop)
}

pub fn corpus_ir(setup: &Setup, entry: &Entry, directory: &Path) -> Result<()> {
    let (module, optimized) =
        (Module::at(entry.unpack(setup, directory)?.path), directory.join("optimized.ll"));
    succeed(setup.swell("opt", &module).args(["-passes=default<O3>", "-S", "-o"]).arg(&optimized))?;
    let said = succeed(&mut command!("opt-22", "-passes=verify", "-disable-output", optimized))?.stderr;
    // It only warns of broken debug metadata.
    ensure!(said.is_empty(), "{said}");
    Ok(())
}
