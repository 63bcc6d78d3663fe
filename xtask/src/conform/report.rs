//! `swell report` on LLVM's code objects, against the figures that LLVM printed for them.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::material::Entry;
use crate::tools::{Setup, command, succeed};

pub fn llvm_figures(setup: &Setup, entry: &Entry, directory: &Path) -> Result<()> {
    let built = setup.llvm_build(&entry.unpack(setup, directory)?)?;
    let report = succeed(&mut command!(setup.swell, "report", "--json", built.join("llvm.hsaco")))?;
    let report: Value = serde_json::from_str(&report.stdout)?;
    let expected = entry.llvm["kernels"].as_object().cloned().unwrap_or_default();
    let kernels = &report["kernels"];
    ensure!(kernels.as_object().is_some_and(|it| it.keys().eq(expected.keys())), "the kernels differ");
    for (name, theirs) in &expected {
        let ours = &kernels[name];
        ensure!(
            ours["mix"]["other"].as_u64() < ours["instructions"].as_u64() || ours["instructions"] == 1,
            "{name} is not decoded"
        );
        if entry.llvm["target"] != setup.target.name() || setup.wave64 {
            continue;
        }
        for (key, their_key) in
            [("vgprs", "vgprs"), ("sgprs", "sgprs"), ("scratch_bytes", "scratch"), ("occupancy", "occupancy")]
        {
            ensure!(
                ours[key] == theirs[their_key],
                "{name} has {key} {}, not {}",
                ours[key],
                theirs[their_key]
            );
        }
    }
    Ok(())
}
