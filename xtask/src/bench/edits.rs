//! Rebuilds through the daemon.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::{Bench, cell, measure, milliseconds};
use crate::material::{self, Module, decompress};
use crate::tools::command;

impl Bench {
    pub(super) fn edits(&self) -> Result<()> {
        let socket = self.path("socket");
        let mut daemon = command!(self.setup.swell, "daemon", "--socket", socket)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        for _ in (0..500).take_while(|_| !socket.exists()) {
            std::thread::sleep(Duration::from_millis(10));
        }
        let result = self.rebuilds(&socket);
        daemon.kill()?;
        daemon.wait()?;
        result
    }

    fn rebuilds(&self, socket: &Path) -> Result<()> {
        println!("\n{:44}{:>22}{:>22}", "edits: swell/LLVM", "clock ms", "functions generated");
        let (module, stats) = (Module::at(self.path("edited.ll")), self.path("stats.json"));
        let mut speedups = Vec::new();
        for (step, file) in
            material::files(&self.setup.shared.join("corpus/edits"), &["zst"])?.iter().enumerate()
        {
            decompress(file, &module.path)?;
            let mut build = self.setup.swell("build", &module);
            let ours = measure(
                build
                    .arg("--daemon")
                    .arg(socket)
                    .arg("--stats")
                    .arg(&stats)
                    .arg("-o")
                    .arg(self.path("warm.hsaco")),
            )?;
            let generated =
                &serde_json::from_slice::<serde_json::Value>(&std::fs::read(&stats)?)?["generated"]
                    .to_string();
            self.time_swell(&module)?;
            ensure!(
                std::fs::read(self.path("warm.hsaco"))? == std::fs::read(self.path("swell.hsaco"))?,
                "step {step} differs from a clean build"
            );
            let theirs =
                if self.code_only { None } else { Some(milliseconds(self.time_llvm(&module)?.wall)) };
            println!("step {step:<39}{}{generated:>22}", cell([Some(milliseconds(ours.wall)), theirs]));
            speedups.extend(theirs.filter(|_| step > 0).map(|theirs| theirs / milliseconds(ours.wall)));
        }
        speedups.sort_by(f64::total_cmp);
        if let Some(median) = speedups.get(speedups.len() / 2) {
            println!("the median rebuild is {median:.0} times faster than LLVM's");
        }
        Ok(())
    }
}
