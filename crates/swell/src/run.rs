//! `swell run`: launches a kernel on the emulator and checks what it leaves behind.

use std::path::PathBuf;

use swell_emu::{Launch, Options, Outcome};

/// The flags that say how to run a kernel.
#[derive(clap::Args)]
pub struct RunFlags {
    /// The launch file: the kernel, its grid, its arguments and the expected results
    #[arg(long, value_name = "LAUNCH.json")]
    launch: PathBuf,
    /// Write each buffer to DIR/argN.npy
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write the executed instructions and the modelled cycles as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Stop the kernel after this many instructions
    #[arg(long, value_name = "N", default_value_t = Options::DEFAULT_MAX_INSTRUCTIONS)]
    max_instructions: u64,
    /// Do not check waits, hazards and the stores that cross a barrier
    #[arg(long)]
    no_strict: bool,
    /// Report races between waves on LDS
    #[arg(long)]
    races: bool,
    /// Vary the order of waves
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Print each instruction and its results on standard error
    #[arg(long)]
    trace: bool,
}

impl RunFlags {
    fn options(&self) -> Options {
        let RunFlags { max_instructions, races, seed, trace, .. } = *self;
        Options {
            max_instructions,
            strict: !self.no_strict,
            races,
            seed,
            timing: self.stats.is_some(),
            trace,
        }
    }

    pub fn emulate(&self, code_object: &[u8]) -> Result<(), String> {
        let launch = Launch::read(&self.launch)?;
        self.report(&launch, &swell_emu::emulate(code_object, &launch, &self.options())?)
    }

    /// Writes the outputs first, since they matter most when they are wrong.
    fn report(&self, launch: &Launch, outcome: &Outcome) -> Result<(), String> {
        if let Some(directory) = &self.out {
            launch.write_buffers(outcome, directory)?;
        }
        if let Some(path) = &self.stats {
            let cycles = outcome.cycles.map(|cycles| format!(", \"cycles\": {cycles}")).unwrap_or_default();
            let json = format!("{{\"wave_instructions\": {}{cycles}}}\n", outcome.wave_instructions);
            std::fs::write(path, json)
                .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        }
        let compared = match launch.check(outcome)? {
            0 => "the launch expects nothing".into(),
            1 => "1 buffer is as expected".into(),
            count => format!("{count} buffers are as expected"),
        };
        let summary =
            format!("`{}` ran {} wave instructions; {compared}\n", launch.kernel, outcome.wave_instructions);
        std::io::Write::write_all(&mut std::io::stdout(), summary.as_bytes())
            .map_err(|error| format!("cannot write the result: {error}"))
    }
}
