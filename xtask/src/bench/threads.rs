//! One thread against two, and what the machine allows.

use anyhow::{Context, Result};
use regex_lite::Regex;

use super::{Bench, Usage, measure, median, milliseconds};
use crate::material::{self, Module, is_selected};
use crate::tools::finish;

/// How many processes build a module at once, and on how many threads each.
const WAYS: [(usize, &str); 3] = [(1, "1"), (1, "2"), (2, "1")];

impl Bench {
    pub(super) fn threads(&self) -> Result<()> {
        let titles = ["one", "two", "speed-up", "ceiling", "reached", "path"].map(|it| format!("{it:>10}"));
        println!("\n{:44}{}", "threads: clock ms", titles.concat());
        let entries = material::entries(&self.setup, "corpus")?;
        let mut columns: [Vec<f64>; 4] = Default::default();
        for entry in
            entries.iter().filter(|entry| entry.kernels >= 20 && is_selected(entry.name(), &self.filter))
        {
            let module = entry.unpack(&self.setup, self.directory.path())?;
            let usages = self.in_turn(|usage| usage.wall, |way| self.slowest_of(&module, WAYS[way]))?;
            let [one, two, side_by_side] = usages.map(|usage| milliseconds(usage.wall));
            // Two builds that share nothing show how much the second core adds.
            let (gain, ceiling) = (one / two, 2.0 * one / side_by_side);
            let figures = [gain, ceiling, gain / ceiling, self.critical_share(&module)?];
            println!(
                "{:44}{one:10.1}{two:10.1}{}",
                entry.name(),
                figures.map(|it| format!("{it:10.2}")).concat()
            );
            columns.iter_mut().zip(figures).for_each(|(column, figure)| column.push(figure));
        }
        if !columns[0].is_empty() {
            println!("{:64}{}", "median", columns.map(|column| format!("{:10.2}", median(column))).concat());
        }
        Ok(())
    }

    /// The share of a build's time that any number of threads would still take. On one thread, swell logs for
    /// each parallel phase the time of all its work, and of the longest chain in it.
    fn critical_share(&self, module: &Module) -> Result<f64> {
        let mut build = self.setup.swell("build", module);
        build.args(["-j", "1", "-o"]).arg(self.path("0.hsaco")).env("SWELL_LOG", "swell::phase=debug");
        let finished = finish(&mut build)?.require_success(&build)?;
        let mut spared = None;
        for phase in Regex::new(r"work_us=(\d+) chain_us=(\d+)")?.captures_iter(&finished.stderr) {
            *spared.get_or_insert(0.0) += phase[1].parse::<f64>()? - phase[2].parse::<f64>()?;
        }
        Ok(1.0 - spared.context("swell logged no phase")? / 1e3 / milliseconds(finished.usage.wall))
    }

    fn slowest_of(&self, module: &Module, (processes, threads): (usize, &str)) -> Result<Usage> {
        let build = |number: usize| {
            let output = self.path(&format!("{number}.hsaco"));
            measure(self.setup.swell("build", module).args(["-j", threads, "-o"]).arg(output))
        };
        let usages = std::thread::scope(|scope| {
            let builds = Vec::from_iter((0..processes).map(|number| scope.spawn(move || build(number))));
            builds
                .into_iter()
                .map(|build| build.join().expect("a build's thread"))
                .collect::<Result<Vec<_>>>()
        })?;
        Ok(usages.into_iter().max_by_key(|usage| usage.wall).unwrap_or_default())
    }
}
