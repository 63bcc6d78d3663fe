//! How time and memory grow with the size of the input.

use std::path::PathBuf;

use anyhow::Result;

use super::shapes::{SHAPES, Writer};
use super::{Bench, cell, mebibytes, milliseconds, print_failure};
use crate::material::{Module, is_selected};
use crate::tools::{command, succeed};

const SCRIPTS: [&str; 2] = ["stress/make.py", "stress/more.py"];

enum Source {
    Own(Writer),
    Script(PathBuf),
}

impl Bench {
    /// LLVM is left out: it needs minutes for most shapes.
    pub(super) fn stress(&self) -> Result<usize> {
        println!("\n{:44}{:>22}{:>22}", "stress: ten times/usual size", "CPU ms", "peak MiB");
        let (module, mut shapes) = (Module::at(self.path("stress.ll")), Vec::new());
        for script in SCRIPTS.map(|name| self.setup.shared.join(name)).into_iter().filter(|it| it.exists()) {
            let list = succeed(&mut command!("python3", script, "--list"))?.stdout;
            for (shape, size) in list.lines().filter_map(|line| line.split_once(' ')) {
                shapes.push((shape.to_string(), size.parse()?, Source::Script(script.clone())));
            }
        }
        shapes.extend(SHAPES.iter().map(|&(shape, size, write)| (shape.into(), size, Source::Own(write))));
        let mut failures = 0;
        for (shape, size, source) in shapes.into_iter().filter(|shape| is_selected(&shape.0, &self.filter)) {
            let time = |size: usize| {
                let text = match &source {
                    Source::Own(write) => write(size),
                    Source::Script(script) => {
                        succeed(&mut command!("python3", script, shape, size.to_string()))?.stdout
                    }
                };
                std::fs::write(&module.path, text)?;
                self.time_swell(&module)
            };
            match time(size).and_then(|usual| Ok([time(10 * size)?, usual])) {
                Ok(pair) => println!(
                    "{shape:44}{}{}",
                    cell(pair.map(|usage| Some(milliseconds(usage.cpu)))),
                    cell(pair.map(|usage| Some(mebibytes(usage))))
                ),
                Err(error) => {
                    print_failure(&shape, &error);
                    failures += 1;
                }
            }
        }
        Ok(failures)
    }
}
