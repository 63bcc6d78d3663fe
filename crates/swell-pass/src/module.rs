//! Module passes, and the walk along a pipeline's steps.
//!
//! A module pass runs again on every rebuild, so it must not walk instructions itself. It takes a
//! summary of each function, solves, and hands each function the facts that concern it. Both the
//! summaries and the rewrites are remembered.

use std::any::Any;
use std::fmt::Display;
use std::hash::Hash;
use std::sync::Arc;

use swell_ir::{
    Body, Constant, Diagnostic, Function, Hashed, Header, Module, Name, NameMap, Origins, Place, Revision,
    Version, content_hash,
};
use swell_isa::Target;

use crate::stage::{Sealer, carry_source, sealer};
use crate::subject::ModuleSubject;
use crate::{
    Answer, Host, Job, Level, Message, Outcome, Output, Params, Pipeline, Remark, Run, Setup, Stage, Step,
    split,
};

pub struct ModuleContext<'a> {
    pub target: Target,
    pub level: Level,
    pub params: &'a Params,
    pass: &'static str,
    output: &'a Output,
    host: &'a dyn Host,
}

impl ModuleContext<'_> {
    /// What `summary` says of a definition; `None` for a declaration.
    pub fn summarize<T: Any + Send + Sync>(
        &self,
        function: &Function,
        summary: fn(&Header, &Body) -> T,
    ) -> Option<Arc<T>> {
        Some(self.run_job(function, summary_job(function, summary)?))
    }

    /// As [`Self::summarize`], for each function in the module's order. The host may use several threads.
    pub fn summarize_all<T: Any + Send + Sync>(
        &self,
        module: &Module,
        summary: fn(&Header, &Body) -> T,
    ) -> Vec<Option<Arc<T>>> {
        self.run_jobs(module, module.functions.values().map(|function| summary_job(function, summary)))
    }

    /// Lets `edit` change a function's body according to `facts`. Nothing happens to a declaration.
    pub fn rewrite<T: Hash + Send + Sync + 'static>(
        &self,
        module: &mut Module,
        name: &Name,
        facts: T,
        edit: fn(&mut Body, &T),
    ) {
        let (index, _, function) = module.functions.get_full(name).expect("a function of this module");
        if let Some(job) = rewrite_job(function, sealer(self.host), facts, edit) {
            let rewritten = self.run_job(function, job);
            install(module, index, &rewritten);
        }
    }

    /// A function's header as `edit` changes it according to `facts`.
    pub fn edited_header<T: Hash + Send + Sync + 'static>(
        &self,
        function: &Function,
        facts: T,
        edit: fn(&mut Header, &T),
    ) -> Hashed<Header> {
        let header = function.header.clone();
        let key = content_hash(&(edit as usize, &header, &facts));
        let job = move || -> Answer { Arc::new(header.edited(|header| edit(header, &facts))) };
        Hashed::clone(&self.run_job::<Hashed<Header>>(function, Hashed::with_hash(key, Box::new(job))))
    }

    /// Replaces globals by constants in all bodies, initializers and aliases.
    pub fn replace_globals(&self, module: &mut Module, replacements: &NameMap<Constant>) {
        if replacements.is_empty() {
            return;
        }
        self.replace_globals_in_bodies(module, &|_, name| replacements.get(name).cloned());
        let replace = |value: &Constant| value.replace_globals(&mut |name| replacements.get(name).cloned());
        for variable in module.variables.values_mut() {
            if let Some(value) = variable.initializer.as_ref().and_then(replace) {
                *variable = variable.edited(|variable| variable.initializer = Some(value));
            }
        }
        for alias in module.aliases.values_mut() {
            if let Some(target) = replace(&alias.target) {
                *alias = alias.edited(|alias| alias.target = target);
            }
        }
    }

    /// Replaces globals in all bodies, by constants that may depend on the function's place in the module.
    pub fn replace_globals_in_bodies(
        &self,
        module: &mut Module,
        replacement: &dyn Fn(usize, &Name) -> Option<Constant>,
    ) {
        let jobs = module.functions.values().enumerate().map(|(index, function)| {
            let mut pairs = Vec::new();
            function.body.as_ref()?.for_each_global(&mut |name| {
                pairs.extend(replacement(index, name).map(|new| (name.clone(), new)))
            });
            rewrite_job(function, sealer(self.host), (!pairs.is_empty()).then_some(pairs)?, |body, pairs| {
                let new: NameMap<Constant> = pairs.iter().cloned().collect();
                body.replace_constants(|constant| {
                    constant.replace_globals(&mut |name| new.get(name).cloned())
                });
            })
        });
        for (index, rewritten) in self.run_jobs(module, jobs).into_iter().enumerate() {
            rewritten.inspect(|rewritten| install(module, index, rewritten));
        }
    }

    /// Fails the compilation.
    pub fn refuse(&self, symbol: &Name, message: impl Into<String>) {
        self.output.push(Message::Error(Diagnostic::new(Place::Symbol(symbol.clone()), message)));
    }

    pub fn remark(&self, kind: Remark, symbol: &Name, message: impl Display) {
        self.output.remark(kind, self.pass, symbol, message);
    }

    pub fn wants_remarks(&self) -> bool {
        self.output.wants_remarks
    }

    pub fn print(&self, text: impl Display) {
        self.output.push(Message::Printed(text.to_string()));
    }

    fn run_job<T: Any + Send + Sync>(&self, function: &Function, job: Hashed<Job>) -> Arc<T> {
        self.host.run_job(function.header.name(), job).downcast().expect("a job's key covers its code")
    }

    /// Takes a job or none for each function of the module.
    fn run_jobs<T: Any + Send + Sync>(
        &self,
        module: &Module,
        jobs: impl Iterator<Item = Option<Hashed<Job>>>,
    ) -> Vec<Option<Arc<T>>> {
        let named = jobs.zip(module.functions.keys()).enumerate();
        let (places, jobs): (Vec<usize>, _) =
            named.filter_map(|(place, (job, name))| job.map(|job| (place, (name.clone(), job)))).unzip();
        let mut answers = vec![None; module.functions.len()];
        for (place, answer) in places.into_iter().zip(self.host.run_jobs(jobs)) {
            answers[place] = Some(answer.downcast().expect("a job's key covers its code"));
        }
        answers
    }
}

/// `None` if the edit changed nothing.
type Rewritten = Option<(Revision, Origins)>;

fn summary_job<T: Any + Send + Sync>(
    function: &Function,
    summary: fn(&Header, &Body) -> T,
) -> Option<Hashed<Job>> {
    let (header, body) = (function.header.clone(), function.body.clone()?);
    let key = content_hash(&(summary as usize, &header, &body));
    Some(Hashed::with_hash(key, Box::new(move || Arc::new(summary(&header, &body)))))
}

fn rewrite_job<T: Hash + Send + Sync + 'static>(
    function: &Function,
    sealer: Sealer,
    facts: T,
    edit: fn(&mut Body, &T),
) -> Option<Hashed<Job>> {
    let input = function.body.clone()?;
    let key = content_hash(&(edit as usize, &input, &facts));
    let job = move || -> Answer {
        let mut body = Body::clone(&input);
        edit(&mut body, &facts);
        Arc::<Rewritten>::new((body.version() != Version::default()).then(|| sealer(&body)))
    };
    Some(Hashed::with_hash(key, Box::new(job)))
}

fn install(module: &mut Module, index: usize, rewritten: &Rewritten) {
    let Some((body, origins)) = rewritten else { return };
    let source = module.functions[index].source.as_deref();
    let source = carry_source(source, origins, &|callee| module.functions.get(callee));
    let function = &mut module.functions[index];
    (function.body, function.source) = (Some(body.clone()), source);
}

impl Pipeline {
    /// Runs the module passes from step `first` on. Returns the place of the stage that stopped it,
    /// or `None` at the end of the pipeline or after an error.
    pub fn advance(
        &self,
        first: usize,
        module: &mut Module,
        setup: Setup,
        messages: &mut Vec<Message>,
    ) -> Option<usize> {
        let Setup { target, level, host, wants_remarks, .. } = setup;
        let output = &Output { wants_remarks, ..Output::default() };
        let cx = ModuleContext { target, level, params: &Params::default(), pass: "", output, host };
        if let Some(Step::Stage(finished)) = first.checked_sub(1).map(|last| &self.steps[last]) {
            finished.follow_ups().iter().for_each(|follow_up| follow_up(module, &cx));
            messages.extend(output.messages.take());
        }
        let mut index = first;
        while let Some(step) = self.steps.get(index).filter(|_| !messages.iter().any(Message::is_error)) {
            setup.instruments.inspect(|instruments| instruments.set_module(module));
            match step {
                Step::Stage(_) => return Some(index),
                Step::Wrapper(wrapper, count) => {
                    setup
                        .instruments
                        .inspect(|all| all.announce(wrapper.trace_name, &ModuleSubject(module), ""));
                    index += if (wrapper.enter)(module, &cx) { 0 } else { *count };
                }
                Step::Module(invocation) => {
                    let Run::Module(run) = invocation.pass.run else {
                        unreachable!("the parser checks scopes")
                    };
                    let cx = ModuleContext { params: &invocation.params, pass: invocation.pass.name, ..cx };
                    invocation.watched(setup, &mut ModuleSubject(module), |subject| run(subject.0, &cx));
                }
            }
            messages.extend(output.messages.take());
            index += 1;
        }
        None
    }

    pub fn stage(&self, step: usize) -> &Stage {
        match &self.steps[step] {
            Step::Stage(stage) => stage,
            _ => panic!("step {step} is no stage"),
        }
    }

    /// Runs the whole pipeline on this thread, one unit after another.
    pub fn run(&self, module: &mut Module, setup: Setup) -> Vec<Message> {
        let mut messages = Vec::new();
        let mut next = 0;
        while let Some(step) = self.advance(next, module, setup, &mut messages) {
            let stage = self.stage(step);
            let mut outcomes: Vec<Outcome> = Vec::new();
            for piece in split(module, stage.bottom_up) {
                let callees = piece.callees.iter().flat_map(|&callee| &outcomes[callee].exports);
                outcomes.push(stage.run(&piece.unit, callees, setup));
            }
            for outcome in outcomes {
                outcome.apply(module);
                messages.extend(outcome.messages);
            }
            if messages.iter().any(Message::is_error) {
                break;
            }
            next = step + 1;
        }
        messages
    }
}
