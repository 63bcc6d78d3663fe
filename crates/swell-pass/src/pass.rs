//! A row of the registry: what a pass is called, what it runs on and what it does.

use swell_ir::Body;

use crate::Context;

pub type FunctionPass = fn(&mut Body, &Context);

#[derive(Clone, Copy, Debug)]
pub struct Pass {
    /// LLVM's name in pipeline strings, such as `sroa` or `print<loops>`.
    pub name: &'static str,
    /// LLVM's name in traces, such as `SROAPass`.
    pub trace_name: &'static str,
    pub run: Run,
    pub description: &'static str,
    pub omissions: &'static str,
    pub idempotent: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Run {
    Function(FunctionPass),
    /// Runs only on a body with loops, all in loop-simplify and LCSSA form. It walks them itself.
    Loop(FunctionPass),
}

impl Pass {
    pub const fn function(name: &'static str, trace_name: &'static str, run: FunctionPass) -> Pass {
        Pass::new(name, trace_name, Run::Function(run))
    }

    pub const fn on_loops(name: &'static str, trace_name: &'static str, run: FunctionPass) -> Pass {
        Pass::new(name, trace_name, Run::Loop(run))
    }

    /// One sentence for the manual.
    pub const fn does(self, description: &'static str) -> Pass {
        Pass { description, ..self }
    }

    /// For the manual: what LLVM's pass of this name does and this one does not.
    pub const fn omits(self, omissions: &'static str) -> Pass {
        Pass { omissions, ..self }
    }

    /// Says that the pass finds nothing to do in its own output, so that it need not look. Any pass
    /// is skipped on a body that it has left unchanged before.
    pub const fn idempotent(self) -> Pass {
        Pass { idempotent: true, ..self }
    }

    const fn new(name: &'static str, trace_name: &'static str, run: Run) -> Pass {
        Pass { name, trace_name, run, description: "", omissions: "", idempotent: false }
    }
}
