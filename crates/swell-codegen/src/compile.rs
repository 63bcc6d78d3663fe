//! From one function of prepared IR to its machine code.

use swell_analysis::Analyses;
use swell_ir::{Body, Diagnostic, Header, Symbols};
use swell_isa::Target;
use swell_pass::Instruments;

use crate::emit::Compiled;
use crate::select::select_function;
use crate::{Options, compile_selected};

pub fn compile_function(
    header: &Header,
    body: &Body,
    symbols: &dyn Symbols,
    target: &Target,
    analyses: &Analyses,
    options: Options,
    instruments: Option<&Instruments>,
) -> Result<Compiled, Diagnostic> {
    let (mut func, launch) = select_function(header, body, symbols, *target, analyses)?;
    crate::divergence::lower_selected(&mut func);
    compile_selected(func, launch, header, target, options, instruments)
}
