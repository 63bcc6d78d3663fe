//! Passes that do nothing, verify or print.

use swell_ir::{Body, FunctionPrinter, verify_function};
use swell_pass::Context;

pub fn verify(body: &mut Body, cx: &Context) {
    if let Err(fault) = verify_function(cx.header, body, cx.source) {
        cx.refuse(fault);
    }
}

pub fn print(body: &mut Body, cx: &Context) {
    cx.print(FunctionPrinter::new(cx.header, body, cx.source));
}
