//! Code generation as the engine runs it, and what a run leaves for linking.

use std::sync::Arc;

use swell_codegen::compile_function;
use swell_codegen::emit::Compiled;
use swell_engine::{Code, Generator, Run};
use swell_ir::{Module, Name, NameMap};
use swell_pass::Unit;

use crate::read::Reader;

#[derive(Default)]
pub struct Built {
    /// As the last pass left it.
    pub module: Module,
    pub code: NameMap<Arc<Compiled>>,
    /// The code that some functions had in the last build, if nothing else that linking reads has changed.
    pub replaced: Option<Vec<(Name, Arc<Compiled>)>>,
}

impl Built {
    /// With the engine's own source maps.
    pub fn bare(run: &Run) -> Built {
        let code =
            run.module.functions.keys().filter_map(|name| Some((name.clone(), compiled(run.code(name)?))));
        Built { module: run.module.clone(), code: code.collect(), replaced: None }
    }

    /// With the names and locations of today's text. `last` is of the run before, on a text that differed
    /// only within bodies.
    pub fn new(run: &Run, last: Option<Built>, reader: &Reader) -> Built {
        if run.has_failed() {
            return Built::default();
        }
        // A location may change in a function that was inlined, and leave the engine's results as they were.
        let Some((mut built, changed)) =
            last.zip(run.changed.as_ref()).filter(|_| !reader.has_moved_locations)
        else {
            let mut built = Built::bare(run);
            built.module.functions.values_mut().for_each(|function| reader.add_source(function));
            return built;
        };
        let (mut replaced, mut keeps_lines) = (Vec::new(), true);
        for name in changed {
            let mut new = run.module.functions[name].clone();
            reader.add_source(&mut new);
            let old = std::mem::replace(&mut built.module.functions[name], new.clone());
            keeps_lines &= old.source.zip(new.source).is_none_or(|(old, new)| old.has_locations_of(&new));
            let old = run.code(name).and_then(|code| built.code.insert(name.clone(), compiled(code)));
            replaced.extend(old.map(|old| (name.clone(), old)));
        }
        built.replaced = keeps_lines.then_some(replaced);
        built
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
