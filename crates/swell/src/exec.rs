//! `swell exec`: runs a HIP program with the emulator for its GPU.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use swell_emu::Options;
use swell_hip::Settings;
use swell_isa::Target;

use crate::Failure;

#[derive(clap::Args)]
pub struct Exec {
    /// The GPU to emulate [default: the first that the program has code for]
    #[arg(long, value_name = "GPU", value_parser = real_gpu)]
    mcpu: Option<Target>,
    /// How many compute units the device says that it has
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..=64))]
    compute_units: u32,
    /// Let a fault fail its launch with hipErrorLaunchFailure, where it would end the program
    #[arg(long)]
    keep_going: bool,
    /// Stop each kernel after this many instructions
    #[arg(long, value_name = "N", default_value_t = 10_000_000_000)]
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
    /// Only write the stand-in for libamdhip64.so, to link against where ROCm's is missing
    #[arg(long, value_name = "FILE", exclusive = true)]
    write_library: Option<PathBuf>,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn real_gpu(name: &str) -> Result<Target, String> {
    let gpu = Target::from_name(name).map_err(|error| error.0)?;
    if gpu.is_generic() { Err("name one GPU of this family".into()) } else { Ok(gpu) }
}

impl Exec {
    pub fn run(self) -> Result<(), Failure> {
        if let Some(path) = &self.write_library {
            return Ok(swell_server::write_output(path, swell_hip::LIBRARY)?);
        }
        let Exec { max_instructions, races, seed, compute_units, keep_going, .. } = self;
        let emulation =
            Options { max_instructions, strict: !self.no_strict, races, seed, ..Options::default() };
        let demangle = swell_report::demangle;
        let settings = Settings { gpu: self.mcpu, compute_units, emulation, keep_going, demangle };
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        std::process::exit(swell_hip::exec(command, settings)?.into())
    }
}
