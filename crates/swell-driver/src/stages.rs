//! What a build does to each unit of work.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use swell_codegen::compile_function;
use swell_codegen::emit::Compiled;
use swell_ir::{Diagnostic, Module, NameMap};
use swell_isa::Target;
use swell_pass::{Host, Instruments, Level, Message, Pipeline, Setup, Step, Unit};

use crate::queue::Queue;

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
    /// Each thread has its own copy of `worker`. `queue` is asked only if there are several threads.
    pub fn in_parallel<W: Clone + Send>(
        &self,
        (step, count): (usize, usize),
        queue: impl FnOnce() -> Queue,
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
        if rayon::current_num_threads().min(count) <= 1 {
            return (0..count).for_each(|place| work(worker, place));
        }
        queue().run(worker, &work);
    }
}

pub fn instruction_count(unit: &Unit) -> usize {
    unit.members.iter().flat_map(|member| &member.body).map(|body| body.inst_count()).sum()
}
