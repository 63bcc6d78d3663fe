//! What a build does to each unit of work, and in which order the threads take them.

use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use swell_codegen::compile_function;
use swell_codegen::emit::Compiled;
use swell_ir::{Diagnostic, Module, NameMap};
use swell_isa::Target;
use swell_pass::{Host, Instruments, Level, Message, Pipeline, Setup, Step, Unit};

/// What stays the same throughout a build.
pub struct Config {
    pub pipeline: Arc<Pipeline>,
    pub target: Target,
    pub level: Level,
    /// `None` stops at IR.
    pub codegen: Option<swell_codegen::Options>,
    pub wants_remarks: bool,
    pub instruments: Option<Arc<Instruments>>,
    pub cancelled: Arc<AtomicBool>,
    pub progress: Option<crate::tools::Progress>,
}

/// How far a module got.
#[derive(Default)]
pub struct Run {
    /// As the last pass left it.
    pub module: Module,
    pub messages: Vec<Message>,
    pub code: NameMap<Arc<Compiled>>,
}

impl Run {
    pub fn has_failed(&self) -> bool {
        self.messages.iter().any(Message::is_error)
    }

    pub fn add_messages(&mut self, unit: &Unit, messages: &[Message]) {
        self.messages.extend(messages.iter().map(|message| message.clone().located(&unit.members)));
    }

    pub fn add_code(&mut self, unit: &Unit, code: Result<Arc<Compiled>, Diagnostic>) {
        match code {
            Ok(code) => _ = self.code.insert(unit.members[0].header.name().clone(), code),
            Err(error) => self.add_messages(unit, &[Message::Error(error)]),
        }
    }
}

impl Config {
    pub fn setup<'a>(&'a self, host: &'a dyn Host) -> Setup<'a> {
        let Config { target, level, wants_remarks, ref instruments, .. } = *self;
        Setup { target, level, wants_remarks, instruments: instruments.as_deref(), host }
    }

    pub fn stop_if_cancelled(&self) {
        if self.cancelled.load(Ordering::Relaxed) {
            std::panic::resume_unwind(Box::new(()));
        }
    }

    pub fn generate(
        &self,
        Unit { members, env }: &Unit,
        host: &dyn Host,
    ) -> Result<Arc<Compiled>, Diagnostic> {
        let (header, body) =
            (&members[0].header, members[0].body.as_ref().expect("a unit holds definitions"));
        let _span = tracing::debug_span!("generate", function = %header.name()).entered();
        self.stop_if_cancelled();
        let options = self.codegen.expect("the configuration asks for code");
        let compiled = swell_pass::working_on(header.name(), "", || {
            compile_function(
                header,
                body,
                env,
                &self.target,
                &host.analyses(),
                options,
                self.instruments.as_deref(),
            )
        });
        compiled.map(Arc::new)
    }

    /// Calls `work` with the place of each of a step's `count` units, on all threads of the current pool.
    /// Each thread has its own copy of `worker`. `order` is asked only if there are several threads.
    pub fn in_parallel<W: Clone + Send>(
        &self,
        (step, count): (usize, usize),
        order: impl FnOnce() -> Vec<usize>,
        worker: &W,
        work: impl Fn(&W, usize) + Sync,
    ) {
        let done = AtomicUsize::new(0);
        let work = |worker: &W, place: usize| {
            work(worker, place);
            if let Some(progress) = self.progress {
                let steps = &self.pipeline.steps;
                let stages =
                    |steps: &[Step]| steps.iter().filter(|step| matches!(step, Step::Stage(_))).count();
                let done = stages(&steps[..step]) * count + done.fetch_add(1, Ordering::Relaxed) + 1;
                progress(done as u64, ((stages(steps) + 1) * count) as u64);
            }
        };
        let threads = rayon::current_num_threads().min(count);
        if threads <= 1 {
            return (0..count).for_each(|place| work(worker, place));
        }
        let (queue, next) = (order(), AtomicUsize::new(0));
        let drain = |worker: W| {
            while let Some(&place) = queue.get(next.fetch_add(1, Ordering::Relaxed)) {
                work(&worker, place);
            }
        };
        rayon::in_place_scope(|scope| {
            vec![worker.clone(); threads - 1].into_iter().for_each(|worker| scope.spawn(|_| drain(worker)));
            drain(worker.clone());
        });
    }
}

pub fn instruction_count(unit: &Unit) -> usize {
    unit.members.iter().flat_map(|member| &member.body).map(|body| body.inst_count()).sum()
}

/// Orders units, given the size of each and the places of its callees, which are earlier.
///
/// Callees come before their callers, so a thread seldom waits and no work nests deeply. Otherwise
/// large units come first, so that all threads finish together.
pub fn by_urgency(units: impl Iterator<Item = (usize, impl Iterator<Item = usize>)>) -> Vec<usize> {
    let mut keys: Vec<(usize, Reverse<usize>)> = Vec::new();
    for (size, callees) in units {
        let depth = callees.map(|callee| keys[callee].0 + 1).max();
        keys.push((depth.unwrap_or(0), Reverse(size)));
    }
    let mut queue = Vec::from_iter(0..keys.len());
    queue.sort_by_key(|&place| keys[place]);
    queue
}
