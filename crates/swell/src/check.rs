//! `swell check`: looks for missing waits and broken hazard rules in code objects, without running them.

use std::path::PathBuf;

use swell_report::for_each_code_object;
use swell_server::InputFile;

use crate::Failure;
use crate::run::print;

#[derive(clap::Args)]
pub struct Check {
    /// A code object from any compiler, or a program, library or bundle that holds some; - is standard input
    file: PathBuf,
    /// Check only the code for this GPU
    #[arg(long, value_name = "GPU")]
    mcpu: Option<String>,
}

impl Check {
    pub fn run(self) -> Result<(), Failure> {
        let bytes = InputFile { path: self.file.clone(), is_library: false }.read()?;
        let named = |message| format!("{}: {message}", self.file.display());
        let (mut objects, mut instructions) = (0, 0);
        let found = for_each_code_object(&bytes, self.mcpu.as_deref(), &mut |target, code| {
            let is_whole_file = code.bytes.len() == bytes.len();
            let located = |error| if is_whole_file { error } else { format!("{target}: {error}") };
            instructions += swell_emu::check_paths(code.bytes).map_err(located)?;
            objects += 1;
            Ok(())
        });
        let found = found.map_err(named)?;
        let mut verdict =
            format!("no missing wait and no hazard on any path through {instructions} instructions");
        match objects {
            0 => return Err(named(format!("it holds code only for {}", found.targets.join(", "))).into()),
            1 => {}
            _ => verdict += &format!(" of {objects} code objects"),
        }
        if found.unknown > 0 && self.mcpu.is_none() {
            verdict +=
                &format!("; {} more for GPUs that swell does not know were not checked", found.unknown);
        }
        Ok(print(&verdict)?)
    }
}
