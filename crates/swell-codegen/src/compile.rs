//! From one function of prepared IR to its machine code.

use swell_analysis::Analyses;
use swell_ir::{Body, Diagnostic, Header, Symbols};
use swell_isa::Target;
use swell_pass::Instruments;

use crate::emit::Compiled;
use crate::pipeline::{Input, run_pipeline};
use crate::{Observed, Options};

pub fn compile_function(
    header: &Header,
    body: &Body,
    symbols: &dyn Symbols,
    target: &Target,
    analyses: &Analyses,
    options: Options,
    instruments: Option<&Instruments>,
) -> Result<Compiled, Diagnostic> {
    let input = Input { header, body, symbols, analyses };
    within_limits(options, |options| run_pipeline(input, target, options, instruments, None))
}

/// Compiles a function as [`compile_function`] does, to see what register allocation makes of it.
pub fn observe_function(
    header: &Header,
    body: &Body,
    symbols: &dyn Symbols,
    target: &Target,
    options: Options,
) -> Result<Observed, Diagnostic> {
    let mut observed = Observed::default();
    let input = Input { header, body, symbols, analyses: &Analyses::detached() };
    within_limits(options, |options| run_pipeline(input, target, options, None, Some(&mut observed)))?;
    Ok(observed)
}

/// The limits in a function's attributes are given up only if keeping them would spill.
fn within_limits(
    options: Options,
    mut compile: impl FnMut(Options) -> Result<Compiled, Diagnostic>,
) -> Result<Compiled, Diagnostic> {
    let compiled = compile(Options { avoid_spills: false, ..options })?;
    let spills = compiled.summary.sgpr_spills + compiled.summary.vgpr_spills;
    if options.avoid_spills && spills > 0 { compile(options) } else { Ok(compiled) }
}
