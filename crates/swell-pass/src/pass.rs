//! A row of the registry: what a pass is called, what it runs on and what it does.

use swell_ir::{Body, Module};

use crate::{Context, ModuleContext, Scc, SccContext};

pub type FunctionPass = fn(&mut Body, &Context);
pub type SccPass = fn(&mut Scc, &SccContext);
pub type ModulePass = fn(&mut Module, &ModuleContext);

#[derive(Clone, Copy, Debug)]
pub struct Pass {
    /// LLVM's name in pipeline strings, such as `sroa` or `print<loops>`.
    pub name: &'static str,
    /// LLVM's name in traces, such as `SROAPass`.
    pub trace_name: &'static str,
    title: Option<&'static str>,
    pub run: Run,
    pub description: &'static str,
    pub omissions: &'static str,
    pub idempotent: bool,
    /// The part of the pass that adds, removes or retypes functions, once its stage is over.
    pub then: Option<ModulePass>,
}

#[derive(Clone, Copy, Debug)]
pub enum Run {
    Function(FunctionPass),
    /// Runs only on a body with loops, all in loop-simplify and LCSSA form. It walks them itself.
    Loop(FunctionPass),
    /// Runs on each component of the call graph, callees first.
    Scc(SccPass),
    Module(ModulePass),
}

impl Pass {
    pub const fn function(name: &'static str, trace_name: &'static str, run: FunctionPass) -> Pass {
        Pass::new(name, trace_name, Run::Function(run))
    }

    pub const fn on_loops(name: &'static str, trace_name: &'static str, run: FunctionPass) -> Pass {
        Pass::new(name, trace_name, Run::Loop(run))
    }

    pub const fn on_sccs(name: &'static str, trace_name: &'static str, run: SccPass) -> Pass {
        Pass::new(name, trace_name, Run::Scc(run))
    }

    pub const fn module(name: &'static str, trace_name: &'static str, run: ModulePass) -> Pass {
        Pass::new(name, trace_name, Run::Module(run))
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

    pub const fn then(self, finish: ModulePass) -> Pass {
        Pass { then: Some(finish), ..self }
    }

    /// Gives it a name of its own for `-debug-pass=Structure`.
    pub const fn titled(self, title: &'static str) -> Pass {
        Pass { title: Some(title), ..self }
    }

    pub fn title(&self) -> &'static str {
        self.title.unwrap_or(self.trace_name)
    }

    const fn new(name: &'static str, trace_name: &'static str, run: Run) -> Pass {
        Pass {
            name,
            trace_name,
            title: None,
            run,
            description: "",
            omissions: "",
            idempotent: false,
            then: None,
        }
    }
}
