//! The database, its queries, and the parallel schedule.
//!
//! A *layer* is the module between two stages, cut into one unit of *work* for each function or
//! component. `run` takes one unit through its stage. `next_layer` gathers the outcomes, runs the module
//! passes that follow and cuts the result again. A unit that comes out as it was keeps its outcome, so
//! an edit goes no further than the units that it changes.
//!
//! A build that will not be repeated runs the same queries, but takes a new database for each layer, so
//! that it holds one stage's revisions and analyses at a time.
//!
//! Threads are started only outside queries: the work of a layer is asked for in parallel, and the query
//! for the next layer then finds it all done.

use std::cmp::Reverse;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use salsa::Setter;
use swell_analysis::Analyses;
use swell_codegen::compile_function;
use swell_codegen::emit::Compiled;
use swell_ir::{Diagnostic, Hashed, Module, Name, NameMap};
use swell_isa::Target;
use swell_pass::{
    Answer, Export, Host, Instruments, Job, Level, Message, Outcome, Pipeline, Setup, Step, Unit, split,
};

/// What never changes in the life of a database.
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

#[salsa::db]
#[derive(Clone)]
pub struct Database {
    storage: salsa::Storage<Self>,
    shared: Arc<Shared>,
}

struct Shared {
    config: Config,
    input: std::sync::OnceLock<Input>,
    /// The step and name of each unit that ran rather than being remembered.
    ran: Mutex<Vec<(usize, Name)>>,
}

#[salsa::db]
trait Db: salsa::Database + Host {
    fn shared(&self) -> &Shared;
    fn setup(&self) -> Setup<'_>;
}

#[salsa::db]
impl salsa::Database for Database {}

#[salsa::db]
impl Db for Database {
    fn shared(&self) -> &Shared {
        &self.shared
    }

    fn setup(&self) -> Setup<'_> {
        let Config { target, level, wants_remarks, ref instruments, .. } = self.shared.config;
        Setup { target, level, wants_remarks, instruments: instruments.as_deref(), host: self }
    }
}

impl Host for Database {
    fn analyses(&self) -> Analyses<'_> {
        Analyses::new(self)
    }

    fn poll(&self) {
        if self.shared.config.cancelled.load(Ordering::Relaxed) {
            std::panic::resume_unwind(Box::new(()));
        }
    }

    fn run_job(&self, function: &Name, job: Hashed<Job>) -> Answer {
        run_job(self, JobKey::new(self, function.clone(), job)).clone()
    }
}

#[salsa::input]
struct Input {
    module: Ordered,
    #[returns(copy)]
    first_step: usize,
}

/// A module that is equal to another only if its symbols are in the same order, as the output's are.
struct Ordered(Module);

impl PartialEq for Ordered {
    fn eq(&self, Ordered(other): &Self) -> bool {
        let Module { functions, variables, aliases, named_metadata, .. } = &self.0;
        functions.keys().eq(other.functions.keys())
            && variables.keys().eq(other.variables.keys())
            && aliases.keys().eq(other.aliases.keys())
            && named_metadata.keys().eq(other.named_metadata.keys())
            && self.0 == *other
    }
}

#[salsa::tracked]
struct Layer<'db> {
    #[tracked]
    module: Ordered,
    /// The stage that comes next. `None` at the end of the pipeline, or after an error.
    #[tracked]
    #[returns(copy)]
    step: Option<usize>,
    #[tracked]
    work: Vec<Work<'db>>,
    /// What the module passes before this layer said.
    #[tracked]
    messages: Vec<Message>,
}

#[salsa::tracked]
struct Work<'db> {
    /// One past the last step stands for code generation.
    #[returns(copy)]
    step: usize,
    name: Name,
    #[tracked]
    unit: Arc<Unit>,
    #[tracked]
    callees: Vec<Work<'db>>,
}

#[salsa::tracked]
struct JobKey<'db> {
    function: Name,
    #[tracked]
    job: Hashed<Job>,
}

#[salsa::tracked(no_eq)]
fn run_job<'db>(db: &'db dyn Db, key: JobKey<'db>) -> Answer {
    key.job(db)()
}

#[salsa::tracked(returns(copy))]
fn first_layer<'db>(db: &'db dyn Db, input: Input) -> Layer<'db> {
    make_layer(db, input.module(db).0.clone(), input.first_step(db))
}

#[salsa::tracked(returns(copy))]
fn next_layer<'db>(db: &'db dyn Db, layer: Layer<'db>) -> Layer<'db> {
    let (module, next_step) = gather(db, layer);
    make_layer(db, module, next_step)
}

/// The module after a layer's stage, and the step that follows.
fn gather(db: &dyn Db, layer: Layer) -> (Module, usize) {
    let mut module = layer.module(db).0.clone();
    layer.work(db).iter().for_each(|&work| run(db, work).apply(&mut module));
    (module, layer.step(db).expect("the last layer has no next") + 1)
}

fn make_layer(db: &dyn Db, mut module: Module, first_step: usize) -> Layer<'_> {
    let _span = tracing::debug_span!("module passes", first_step).entered();
    let pipeline = &db.shared().config.pipeline;
    let mut messages = Vec::new();
    let step = pipeline.advance(first_step, &mut module, db.setup(), &mut messages);
    let mut work: Vec<Work> = Vec::new();
    for piece in split(&module, step.is_some_and(|step| pipeline.stage(step).bottom_up)) {
        let name = piece.unit.members[0].header.name().clone();
        let callees = piece.callees.iter().map(|&callee| work[callee]).collect();
        work.push(Work::new(db, step.unwrap_or(pipeline.steps.len()), name, piece.unit, callees));
    }
    Layer::new(db, Ordered(module), step, work, messages)
}

#[salsa::tracked]
fn run<'db>(db: &'db dyn Db, work: Work<'db>) -> Arc<Outcome> {
    let callees = work.callees(db).iter().flat_map(|&callee| exports(db, callee));
    let outcome = db.shared().config.pipeline.stage(work.step(db)).run(work.unit(db), callees, db.setup());
    note_run(db, work);
    Arc::new(outcome)
}

/// Keeps an edit to a callee that is not inlined from reaching its callers.
#[salsa::tracked]
fn exports<'db>(db: &'db dyn Db, work: Work<'db>) -> Vec<Export> {
    run(db, work).exports.clone()
}

#[salsa::tracked]
fn generate<'db>(db: &'db dyn Db, work: Work<'db>) -> Result<Arc<Compiled>, Diagnostic> {
    let (Unit { members, env }, setup) = (&**work.unit(db), db.setup());
    let (header, body) = (&members[0].header, members[0].body.as_ref().expect("a unit holds definitions"));
    let _span = tracing::debug_span!("generate", function = %header.name()).entered();
    db.poll();
    let options = db.shared().config.codegen.expect("the configuration asks for code");
    let compiled = swell_pass::working_on(header.name(), || {
        compile_function(header, body, env, &setup.target, &db.analyses(), options, setup.instruments)
    });
    note_run(db, work);
    compiled.map(Arc::new)
}

fn note_run(db: &dyn Db, work: Work) {
    db.shared()
        .ran
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .push((work.step(db), work.name(db).clone()));
}

/// How far a module got.
#[derive(Default)]
pub struct Run {
    /// As the last pass left it.
    pub module: Module,
    pub messages: Vec<Message>,
    pub code: NameMap<Arc<Compiled>>,
    /// Every unit of every stage that was reached.
    pub units: Vec<Record>,
}

#[derive(Clone)]
pub struct Record {
    pub step: usize,
    pub unit: Arc<Unit>,
    /// `None` for code generation.
    pub outcome: Option<Arc<Outcome>>,
}

impl Database {
    pub fn new(config: Config) -> Database {
        let shared = Shared { config, input: Default::default(), ran: Mutex::default() };
        Database { storage: salsa::Storage::new(None), shared: Arc::new(shared) }
    }

    pub fn config(&self) -> &Config {
        &self.shared.config
    }

    /// The units that ran since this was last asked.
    pub fn take_ran(&self) -> Vec<(usize, Name)> {
        std::mem::take(&mut self.shared.ran.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Takes a module through the pipeline, or as far as the first stage with an error.
    pub fn compile(&mut self, module: Module) -> Run {
        let input = self.set_module(Ordered(module));
        let (db, mut result) = (&*self, Run::default());
        let mut layer = first_layer(db, input);
        while db.run_layer(layer, &mut result) {
            layer = next_layer(db, layer);
        }
        result
    }

    /// As [`Database::compile`], but `forget` takes the units of each layer, and nothing is remembered.
    pub fn compile_once(mut self, module: Module, mut forget: impl FnMut(Vec<Record>)) -> Run {
        let (mut result, mut next) = (Run::default(), Some((module, 0)));
        while let Some((module, first_step)) = next {
            self.storage = salsa::Storage::new(None);
            let layer = first_layer(&self, Input::new(&self, Ordered(module), first_step));
            next = self.run_layer(layer, &mut result).then(|| gather(&self, layer));
            forget(std::mem::take(&mut result.units));
        }
        // Freeing the last layer would only delay the output.
        std::mem::forget(self);
        result
    }

    /// Runs a layer's stage, or after the last stage generates code. False if the run ends here.
    fn run_layer<'db>(&'db self, layer: Layer<'db>, result: &mut Run) -> bool {
        result.messages.extend_from_slice(layer.messages(self));
        if let Some(step) = layer.step(self) {
            self.in_parallel(layer.work(self), |db, work| _ = run(db, work));
            for &work in layer.work(self) {
                let (unit, outcome) = (work.unit(self).clone(), run(self, work).clone());
                result.messages.extend(outcome.messages.iter().map(|it| it.clone().located(&unit.members)));
                result.units.push(Record { step, unit, outcome: Some(outcome) });
            }
        }
        let failed = result.messages.iter().any(Message::is_error);
        if layer.step(self).is_some() && !failed {
            return true;
        }
        if self.config().codegen.is_some() && !failed {
            self.generate_all(layer.work(self), result);
        }
        result.module = layer.module(self).0.clone();
        false
    }

    fn generate_all<'db>(&'db self, work: &[Work<'db>], result: &mut Run) {
        self.in_parallel(work, |db, work| _ = generate(db, work));
        for &work in work {
            let unit = work.unit(self).clone();
            match generate(self, work).clone() {
                Ok(code) => _ = result.code.insert(work.name(self).clone(), code),
                Err(error) => result.messages.push(Message::Error(error).located(&unit.members)),
            }
            result.units.push(Record { step: work.step(self), unit, outcome: None });
        }
    }

    fn set_module(&mut self, module: Ordered) -> Input {
        let Some(&input) = self.shared.input.get() else {
            return *self.shared.input.get_or_init(|| Input::new(self, module, 0));
        };
        if *input.module(self) != module {
            input.set_module(self).to(module);
        }
        input
    }

    /// Asks for each unit, on all threads of the current pool.
    fn in_parallel<'db>(&'db self, work: &[Work<'db>], ask: impl Fn(&Database, Work) + Sync) {
        let done = AtomicUsize::new(0);
        let ask = |db: &Database, unit: Work| {
            ask(db, unit);
            if let Some(progress) = db.config().progress {
                let steps = &db.config().pipeline.steps;
                let stages =
                    |steps: &[Step]| steps.iter().filter(|step| matches!(step, Step::Stage(_))).count();
                let done =
                    stages(&steps[..unit.step(db)]) * work.len() + done.fetch_add(1, Ordering::Relaxed) + 1;
                progress(done as u64, ((stages(steps) + 1) * work.len()) as u64);
            }
        };
        let threads = rayon::current_num_threads().min(work.len());
        if threads <= 1 {
            return work.iter().for_each(|&work| ask(self, work));
        }
        let queue = self.by_urgency(work);
        let next = AtomicUsize::new(0);
        let drain = |db: Database| {
            while let Some(&work) = queue.get(next.fetch_add(1, Ordering::Relaxed)) {
                ask(&db, work);
            }
        };
        let (own, others) = (self.clone(), vec![self.clone(); threads - 1]);
        rayon::in_place_scope(|scope| {
            others.into_iter().for_each(|db| scope.spawn(|_| drain(db)));
            drain(own);
        });
    }

    /// Callees come before their callers, so a thread seldom waits and no query nests deeply.
    /// Otherwise large units come first, so that all threads finish together.
    fn by_urgency<'db>(&'db self, work: &[Work<'db>]) -> Vec<Work<'db>> {
        let mut depths = rustc_hash::FxHashMap::<Work, usize>::default();
        for &unit in work {
            let depth = unit.callees(self).iter().map(|callee| depths[callee] + 1).max();
            depths.insert(unit, depth.unwrap_or(0));
        }
        let size = |work: Work| {
            work.unit(self).members.iter().flat_map(|it| &it.body).map(|it| it.inst_count()).sum::<usize>()
        };
        let mut queue = work.to_vec();
        queue.sort_by_cached_key(|&work| (depths[&work], Reverse(size(work))));
        queue
    }
}
