//! One thread against two, and what the machine allows.

use anyhow::Result;

use super::{Bench, Usage, measure, median, milliseconds};
use crate::material::{self, Module, is_selected};

/// How many processes build a module at once, and on how many threads each.
const WAYS: [(usize, &str); 3] = [(1, "1"), (1, "2"), (2, "1")];

impl Bench {
    pub(super) fn threads(&self) -> Result<()> {
        println!("\n{:44}{:>10}{:>10}{:>10}{:>10}", "threads: clock ms", "one", "two", "speed-up", "ceiling");
        let entries = material::entries(&self.setup, "corpus")?;
        let (mut gains, mut ceilings) = (Vec::new(), Vec::new());
        for entry in
            entries.iter().filter(|entry| entry.kernels >= 20 && is_selected(entry.name(), &self.filter))
        {
            let module = entry.unpack(&self.setup, self.directory.path())?;
            let usages = self.in_turn(|usage| usage.wall, |way| self.slowest_of(&module, WAYS[way]))?;
            let [one, two, side_by_side] = usages.map(|usage| milliseconds(usage.wall));
            // Two builds that share nothing show how much the second core adds.
            let (gain, ceiling) = (one / two, 2.0 * one / side_by_side);
            println!("{:44}{one:10.1}{two:10.1}{gain:10.2}{ceiling:10.2}", entry.name());
            gains.push(gain);
            ceilings.push(ceiling);
        }
        if !gains.is_empty() {
            println!("{:64}{:10.2}{:10.2}", "median", median(gains), median(ceilings));
        }
        Ok(())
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
