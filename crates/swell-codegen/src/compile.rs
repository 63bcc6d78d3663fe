//! From one function of prepared IR to its machine code.

use swell_analysis::Analyses;
use swell_ir::{Body, Diagnostic, Header, Symbols};
use swell_isa::Target;
use swell_pass::Instruments;

use crate::abi::Launch;
use crate::emit::Compiled;
use crate::mir::Function;
use crate::select::select_function;
use crate::{Observed, Options, compile_selected};

pub fn compile_function(
    header: &Header,
    body: &Body,
    symbols: &dyn Symbols,
    target: &Target,
    analyses: &Analyses,
    options: Options,
    instruments: Option<&Instruments>,
) -> Result<Compiled, Diagnostic> {
    let compile = |options| {
        let (func, launch) = select(header, body, symbols, target, analyses)?;
        compile_selected(func, launch, header, target, options, instruments, None)
    };
    within_limits(options, compile)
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
    within_limits(options, |options| {
        let (func, launch) = select(header, body, symbols, target, &Analyses::detached())?;
        compile_selected(func, launch, header, target, options, None, Some(&mut observed))
    })?;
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

fn select(
    header: &Header,
    body: &Body,
    symbols: &dyn Symbols,
    target: &Target,
    analyses: &Analyses,
) -> Result<(Function, Launch), Diagnostic> {
    let (mut func, launch) = select_function(header, body, symbols, *target, analyses)?;
    crate::divergence::lower_selected(&mut func);
    Ok((func, launch))
}
