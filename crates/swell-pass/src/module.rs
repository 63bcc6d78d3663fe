//! Module passes, and the walk along a pipeline's steps.
//!
//! A module pass should not walk instructions itself. It takes a summary of each function, solves, and hands
//! each function the facts that concern it. The [`Journal`] then spares running it again after most edits.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::fmt::Display;
use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use swell_ir::{
    Body, Constant, Diagnostic, Function, Hashed, Header, Module, Name, NameMap, Place, Revision,
    content_hash,
};
use swell_isa::Target;

use crate::journal::{Answer, Job, Work, rewritten};
use crate::stage::{carry_source, sealer};
use crate::subject::ModuleSubject;
use crate::{
    Host, Journal, Level, Message, Output, Params, Pipeline, Remark, Run, Setup, Stage, Step, working_on,
};

pub struct ModuleContext<'a> {
    pub target: Target,
    pub level: Level,
    pub params: &'a Params,
    pass: &'static str,
    output: &'a Output,
    host: &'a dyn Host,
    /// `None` if the host remembers nothing.
    journal: Option<&'a RefCell<Journal>>,
}

/// What a pass can learn of a body, or tell an edit of it. Its hash must cover all that can be seen of it.
pub trait Fact: Hash + Any + Send + Sync {}

impl<T: Hash + Any + Send + Sync> Fact for T {}

impl ModuleContext<'_> {
    /// What `summary` says of a definition; `None` for a declaration.
    pub fn summarize<T: Fact>(
        &self,
        function: &Function,
        summary: fn(&Header, &Body) -> T,
    ) -> Option<Arc<T>> {
        self.ask(function, self.summary_job(function, summary)?)
    }

    /// As [`Self::summarize`], for each function in the module's order. The host may use several threads.
    pub fn summarize_all<T: Fact>(
        &self,
        module: &Module,
        summary: fn(&Header, &Body) -> T,
    ) -> Vec<Option<Arc<T>>> {
        let jobs: Vec<_> = module.functions.values().map(|it| self.summary_job(it, summary)).collect();
        let answers = self.answer_all(module, &jobs);
        let done = jobs.into_iter().zip(answers).zip(module.functions.values());
        done.map(|((job, answer), function)| self.summary_of(function, job?, answer?)).collect()
    }

    /// How many instructions a function has, or `most` if there are more.
    pub fn size_up_to(&self, function: &Function, most: usize) -> usize {
        let key = self.key(&("size", most));
        let job = summary_job(key, move |body| body.inst_count().min(most));
        self.ask(function, job).map_or(0, |size| *size)
    }

    /// Lets `edit` change a function's body according to `facts`. Nothing happens to a declaration.
    pub fn rewrite<T: Fact>(&self, module: &mut Module, name: &Name, facts: T, edit: fn(&mut Body, &T)) {
        let (index, _, function) = module.functions.get_full(name).expect("a function of this module");
        let job = self.rewrite_job(facts, edit);
        if let Some(answer) = self.answer(function, &job) {
            self.install(module, index, job, &answer);
        }
    }

    /// A function's header as `edit` changes it according to `facts`.
    pub fn edited_header<T: Fact>(
        &self,
        function: &Function,
        facts: T,
        edit: fn(&mut Header, &T),
    ) -> Hashed<Header> {
        let edited = || function.header.edited(|header| edit(header, &facts));
        let key = self.key(&(edit as usize, TypeId::of::<T>(), &function.header, &facts));
        self.journal.map_or_else(edited, |journal| journal.borrow_mut().header(key, edited))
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
        let replace = |body: &mut Body, pairs: &Vec<(Name, Constant)>| {
            let new: NameMap<Constant> = pairs.iter().cloned().collect();
            body.replace_constants(|constant| constant.replace_globals(&mut |name| new.get(name).cloned()));
        };
        let job = |(index, function): (usize, &Function)| {
            let mut pairs = Vec::new();
            function.body.as_ref()?.for_each_global(&mut |name| {
                pairs.extend(replacement(index, name).map(|new| (name.clone(), new)))
            });
            (!pairs.is_empty()).then(|| self.rewrite_job(pairs, replace))
        };
        let jobs: Vec<_> = module.functions.values().enumerate().map(job).collect();
        let answers = self.answer_all(module, &jobs);
        for (index, (job, answer)) in jobs.into_iter().zip(answers).enumerate() {
            if let Some((job, answer)) = job.zip(answer) {
                self.install(module, index, job, &answer);
            }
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

    fn key(&self, parts: &impl Hash) -> u128 {
        self.journal.map_or(0, |_| content_hash(parts))
    }

    fn summary_job<T: Fact>(&self, function: &Function, summary: fn(&Header, &Body) -> T) -> Option<Job> {
        let header = function.body.as_ref().map(|_| function.header.clone())?;
        let key = self.key(&(summary as usize, TypeId::of::<T>(), &header));
        Some(summary_job(key, move |body| summary(&header, body)))
    }

    fn rewrite_job<T: Fact>(&self, facts: T, edit: fn(&mut Body, &T)) -> Job {
        let key = self.key(&(edit as usize, TypeId::of::<T>(), &facts));
        Job { key, work: Work::Rewrite(Box::new(move |body| edit(body, &facts))) }
    }

    fn ask<T: Fact>(&self, function: &Function, job: Job) -> Option<Arc<T>> {
        let answer = self.answer(function, &job)?;
        self.summary_of(function, job, answer)
    }

    fn summary_of<T: Fact>(&self, function: &Function, job: Job, answer: Answer) -> Option<Arc<T>> {
        if let Some(journal) = self.journal {
            journal.borrow_mut().note(function, job, &answer, None);
        }
        Some(answer.downcast().expect("a job's key covers its code"))
    }

    fn recall(&self, function: &Function, job: &Job) -> Option<Answer> {
        self.journal?.borrow().recall(function, job)
    }

    /// `None` for a declaration.
    fn answer(&self, function: &Function, job: &Job) -> Option<Answer> {
        let body = function.body.as_ref()?;
        Some(self.recall(function, job).unwrap_or_else(|| job.run(body, sealer(self.host))))
    }

    /// Takes a job or none for each function of the module.
    fn answer_all(&self, module: &Module, jobs: &[Option<Job>]) -> Vec<Option<Answer>> {
        let answers = vec![OnceLock::new(); jobs.len()];
        let mut open: Vec<(&Name, &Revision, &Job, &OnceLock<Answer>)> = Vec::new();
        for (((name, function), job), answer) in module.functions.iter().zip(jobs).zip(&answers) {
            let Some((body, job)) = function.body.as_ref().zip(job.as_ref()) else { continue };
            match self.recall(function, job) {
                Some(known) => _ = answer.set(known),
                None => open.push((name, body, job, answer)),
            }
        }
        let (pass, sealer) = (self.pass, sealer(self.host));
        self.host.for_each(open.len(), &|index| {
            let (name, body, job, answer) = open[index];
            answer.get_or_init(|| working_on(name, pass, || job.run(body, sealer)));
        });
        answers.into_iter().map(OnceLock::into_inner).collect()
    }

    fn install(&self, module: &mut Module, index: usize, job: Job, answer: &Answer) {
        let before = &module.functions[index];
        let after = rewritten(answer).map(|(body, origins)| Function {
            header: before.header.clone(),
            body: Some(body.clone()),
            source: carry_source(before.source.as_deref(), origins, &|callee| module.functions.get(callee)),
        });
        if let Some(journal) = self.journal {
            journal.borrow_mut().note(before, job, answer, after.as_ref());
        }
        if let Some(after) = after {
            module.functions[index] = after;
        }
    }
}

fn summary_job<T: Fact>(key: u128, summarize: impl Fn(&Body) -> T + Send + Sync + 'static) -> Job {
    let hash = |answer: &Answer| content_hash(&answer.downcast_ref::<T>());
    Job { key, work: Work::Summary(Box::new(move |body| Arc::new(summarize(body))), hash) }
}

impl Pipeline {
    /// Runs the module passes from step `first` on. Returns the place of the stage that stopped it,
    /// or `None` at the end of the pipeline or after an error.
    pub fn advance(
        &self,
        first: usize,
        module: &mut Module,
        setup: Setup,
        kept: &mut Journal,
        messages: &mut Vec<Message>,
    ) -> Option<usize> {
        let Setup { target, level, host, wants_remarks, .. } = setup;
        let output = &Output { wants_remarks, ..Output::default() };
        let cell = RefCell::new(std::mem::take(kept));
        let journal = host.remembers().then_some(&cell);
        let cx = ModuleContext { target, level, params: &Params::default(), pass: "", output, host, journal };
        journal.inspect(|journal| journal.borrow_mut().open(module));
        let stage = self.run_module_passes(first, module, setup, cx, messages);
        journal.inspect(|journal| journal.borrow_mut().close(module));
        *kept = cell.into_inner();
        stage
    }

    fn run_module_passes<'a>(
        &'a self,
        first: usize,
        module: &mut Module,
        setup: Setup,
        cx: ModuleContext<'a>,
        messages: &mut Vec<Message>,
    ) -> Option<usize> {
        let output = cx.output;
        if let Some(Step::Stage(finished)) = first.checked_sub(1).map(|last| &self.steps[last]) {
            for (label, follow_up) in finished.follow_ups() {
                let Some(instruments) = setup.instruments else {
                    follow_up(module, &cx);
                    continue;
                };
                instruments
                    .watch_rest(label, &mut ModuleSubject(module), |subject| follow_up(subject.0, &cx));
            }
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
}
