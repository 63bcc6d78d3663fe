//! How time and memory grow with the size of the input.

use anyhow::Result;

use super::{Bench, cell, mebibytes, milliseconds, print_failure};
use crate::material::{Module, is_selected};
use crate::tools::{command, succeed};

impl Bench {
    /// LLVM is left out: it needs minutes for most shapes.
    pub(super) fn stress(&self) -> Result<usize> {
        println!("\n{:44}{:>22}{:>22}", "stress: ten times/usual size", "CPU ms", "peak MiB");
        let (script, module) = (self.setup.shared.join("stress/make.py"), Module::at(self.path("stress.ll")));
        let list = succeed(&mut command!("python3", script, "--list"))?.stdout;
        let mut failures = 0;
        for (shape, size) in list
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter(|(shape, _)| is_selected(shape, &self.filter))
        {
            let time = |size: &str| {
                std::fs::write(&module.path, succeed(&mut command!("python3", script, shape, size))?.stdout)?;
                self.time_swell(&module)
            };
            match time(size).and_then(|usual| Ok([time(&format!("{size}0"))?, usual])) {
                Ok(pair) => println!(
                    "{shape:44}{}{}",
                    cell(pair.map(|usage| Some(milliseconds(usage.cpu)))),
                    cell(pair.map(|usage| Some(mebibytes(usage))))
                ),
                Err(error) => {
                    print_failure(shape, &error);
                    failures += 1;
                }
            }
        }
        Ok(failures)
    }
}
