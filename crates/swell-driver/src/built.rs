//! Code generation as the engine runs it, and what a run leaves for linking.

use std::sync::Arc;

use swell_codegen::compile_function;
use swell_codegen::emit::Compiled;
use swell_engine::{Code, Generator, Run};
use swell_ir::{Module, NameMap};
use swell_pass::Unit;

pub struct Built {
    /// As the last pass left it.
    pub module: Module,
    pub code: NameMap<Arc<Compiled>>,
}

impl Built {
    pub fn new(run: &Run) -> Built {
        let code =
            run.module.functions.keys().filter_map(|name| Some((name.clone(), compiled(run.code(name)?))));
        Built { module: run.module.clone(), code: code.collect() }
    }
}

pub fn generator(options: swell_codegen::Options) -> Generator {
    Box::new(move |Unit { members, env }, setup| {
        let (header, body) =
            (&members[0].header, members[0].body.as_ref().expect("a unit holds definitions"));
        let analyses = setup.host.analyses();
        Ok(Arc::new(compile_function(
            header,
            body,
            env,
            &setup.target,
            &analyses,
            options,
            setup.instruments,
        )?))
    })
}

pub fn compiled(code: &Code) -> Arc<Compiled> {
    code.clone().downcast().expect("the generator made it")
}
