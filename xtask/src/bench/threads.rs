//! One thread against two.

use anyhow::Result;

use super::{Bench, cell, measure, milliseconds};
use crate::material::{self, is_selected};

impl Bench {
    pub(super) fn threads(&self) -> Result<()> {
        println!("\n{:44}{:>22}", "threads: one/two", "clock ms");
        let entries = material::entries(&self.setup, "corpus")?;
        for entry in
            entries.iter().filter(|entry| entry.kernels >= 20 && is_selected(entry.name(), &self.filter))
        {
            let module = entry.unpack(&self.setup, self.directory.path())?;
            let time = |side: usize| {
                let jobs = ["1", "2"][side];
                measure(
                    self.setup.swell("build", &module).args(["-j", jobs, "-o"]).arg(self.path("swell.hsaco")),
                )
            };
            println!(
                "{:44}{}",
                entry.name(),
                cell(self.in_turn(|usage| usage.wall, time)?.map(|usage| Some(milliseconds(usage.wall))))
            );
        }
        Ok(())
    }
}
