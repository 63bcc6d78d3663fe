//! Checks a kernel's machine code against its IR, with no launch file.
//!
//! `signature` reads what the kernel takes and how it uses that, and `candidate` invents launches from it.
//! `search` tries many on the emulator, which is fast, and has those that reach new code interpreted.
//! `compare` holds the two results against each other, as far as the IR determines them.
//!
//! Internal to swell: this API may change in any release.

mod candidate;
mod compare;
mod data;
mod search;
mod signature;

use swell_emu::{Launch, Probe};
use swell_ir::Module;
use swell_isa::Target;
use swell_object::CodeObject;

use self::search::Search;
use self::signature::Signature;

pub struct Subject<'a> {
    pub input: &'a Module,
    /// Shows how arguments are used, and so which data are worth trying. No verdict rests on it.
    pub optimized: &'a Module,
    pub object: &'a CodeObject<'a>,
    pub seed: u64,
    /// Multiplies how long the search for launches may take.
    pub effort: u64,
}

pub enum Verdict {
    Agrees(Reach),
    Differs(Box<Difference>),
    /// No launch gave anything to compare, for this reason.
    Unchecked(String),
}

/// What the launches that agreed have covered.
#[derive(Clone, Copy, Default)]
pub struct Reach {
    pub launches: usize,
    pub bytes: usize,
    /// Of the kernel's machine instructions and its callees'.
    pub reached: usize,
    pub instructions: usize,
}

pub struct Difference {
    /// With what the input gives as its expectations.
    pub launch: Launch,
    pub description: String,
}

/// The names of a module's kernels.
pub fn kernels(module: &Module) -> Vec<&str> {
    let kernels = module.functions.values().filter(|it| it.header.is_kernel() && it.body.is_some());
    kernels.map(|kernel| kernel.header.name().as_str()).collect()
}

impl Subject<'_> {
    /// The verdict on one of the input's kernels. It depends on nothing but the subject.
    pub fn validate(&self, name: &str) -> Verdict {
        let verdict = Probe::new(self.object, name).and_then(|probe| {
            let target: Target = probe.kernel.target();
            let signature = Signature::of(self, name, &probe.kernel.loaded.metadata, &target)?;
            Ok(Search::new(self, &probe, &signature).run())
        });
        verdict.unwrap_or_else(Verdict::Unchecked)
    }
}
