//! From one function of prepared IR to its machine code.

use swell_analysis::Analyses;
use swell_ir::{Body, Diagnostic, Header, Place, Symbols};
use swell_isa::Target;
use swell_pass::Instruments;

use crate::Options;
use crate::emit::Compiled;

pub fn compile_function(
    header: &Header,
    _body: &Body,
    _symbols: &dyn Symbols,
    _target: &Target,
    _analyses: &Analyses,
    _options: Options,
    _instruments: Option<&Instruments>,
) -> Result<Compiled, Diagnostic> {
    Err(Diagnostic::new(Place::Symbol(header.name().clone()), "instruction selection is not supported"))
}
