//! The database and its queries.
//!
//! A *layer* is the module between two stages, cut into one unit of *work* for each function or
//! component. `run` takes one unit through its stage. `next_layer` gathers the outcomes, runs the module
//! passes that follow and cuts the result again. A unit that comes out as it was keeps its outcome, so
//! an edit goes no further than the units that it changes.
//!
//! Threads are started only outside queries: the work of a layer is asked for in parallel, and the query
//! for the next layer then finds it all done.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};
use salsa::Setter;
use swell_analysis::Analyses;
use swell_codegen::emit::Compiled;
use swell_ir::{Diagnostic, Hashed, Module, Name};
use swell_pass::{Answer, Export, Host, Job, Message, Outcome, Setup, Singles, Unit, split_again};

use crate::queue::Queue;
use crate::stages::{Config, Run, instruction_count};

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
    /// By the first step of each layer. They save work, and change no result.
    singles: Mutex<FxHashMap<usize, Singles>>,
    /// The addresses of the units that the last build finished, as a hint of which need no thread.
    finished: Mutex<FxHashSet<usize>>,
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
        self.shared.config.setup(self)
    }
}

impl Host for Database {
    fn analyses(&self) -> Analyses<'_> {
        Analyses::new(self)
    }

    fn poll(&self) {
        self.shared.config.stop_if_cancelled();
    }

    fn run_job(&self, function: &Name, job: Hashed<Job>) -> Answer {
        run_job(self, JobKey::new(self, function.clone(), job)).clone()
    }
}

#[salsa::input]
struct Input {
    module: Ordered,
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
    make_layer(db, input.module(db).0.clone(), 0)
}

#[salsa::tracked(returns(copy))]
fn next_layer<'db>(db: &'db dyn Db, layer: Layer<'db>) -> Layer<'db> {
    let mut module = layer.module(db).0.clone();
    layer.work(db).iter().for_each(|&work| run(db, work).apply(&mut module));
    make_layer(db, module, layer.step(db).expect("the last layer has no next") + 1)
}

fn make_layer(db: &dyn Db, mut module: Module, first_step: usize) -> Layer<'_> {
    let _span = tracing::debug_span!("module passes", first_step).entered();
    let pipeline = &db.shared().config.pipeline;
    let mut messages = Vec::new();
    let step = pipeline.advance(first_step, &mut module, db.setup(), &mut messages);
    let bottom_up = step.is_some_and(|step| pipeline.stage(step).bottom_up);
    let pieces = split_again(&module, bottom_up, lock(&db.shared().singles).entry(first_step).or_default());
    let mut work: Vec<Work> = Vec::with_capacity(pieces.len());
    for piece in pieces {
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
    let compiled = db.shared().config.generate(work.unit(db), db.setup().host);
    note_run(db, work);
    compiled
}

fn note_run(db: &dyn Db, work: Work) {
    lock(&db.shared().ran).push((work.step(db), work.name(db).clone()));
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn address(unit: &Arc<Unit>) -> usize {
    Arc::as_ptr(unit).addr()
}

/// A unit of a stage that a build reached.
#[derive(Clone)]
pub struct Record {
    pub step: usize,
    pub unit: Arc<Unit>,
    /// `None` for code generation.
    pub outcome: Option<Arc<Outcome>>,
}

impl Database {
    pub fn new(config: Config) -> Database {
        let shared = Shared {
            config,
            input: Default::default(),
            ran: Mutex::default(),
            singles: Mutex::default(),
            finished: Mutex::default(),
        };
        Database { storage: salsa::Storage::new(None), shared: Arc::new(shared) }
    }

    pub fn config(&self) -> &Config {
        &self.shared.config
    }

    /// The units that ran since this was last asked.
    pub fn take_ran(&self) -> Vec<(usize, Name)> {
        std::mem::take(&mut lock(&self.shared.ran))
    }

    /// Takes a module through the pipeline, or as far as the first stage with an error.
    pub fn compile(&mut self, module: Module) -> (Run, Vec<Record>) {
        let input = self.set_module(Ordered(module));
        let (db, mut result, mut records) = (&*self, Run::default(), Vec::new());
        let mut layer = first_layer(db, input);
        loop {
            result.messages.extend_from_slice(layer.messages(db));
            let Some(step) = layer.step(db) else { break };
            db.in_parallel(layer.work(db), |db, work| _ = run(db, work));
            for &work in layer.work(db) {
                let (unit, outcome) = (work.unit(db).clone(), run(db, work).clone());
                result.add_messages(&unit, &outcome.messages);
                records.push(Record { step, unit, outcome: Some(outcome) });
            }
            if result.has_failed() {
                break;
            }
            layer = next_layer(db, layer);
        }
        if db.config().codegen.is_some() && !result.has_failed() {
            db.in_parallel(layer.work(db), |db, work| _ = generate(db, work));
            for &work in layer.work(db) {
                result.add_code(work.unit(db), generate(db, work).clone());
                records.push(Record { step: work.step(db), unit: work.unit(db).clone(), outcome: None });
            }
        }
        result.module = layer.module(db).0.clone();
        *lock(&db.shared.finished) = records.iter().map(|record| address(&record.unit)).collect();
        (result, records)
    }

    fn set_module(&mut self, module: Ordered) -> Input {
        let Some(&input) = self.shared.input.get() else {
            return *self.shared.input.get_or_init(|| Input::new(self, module));
        };
        if *input.module(self) != module {
            input.set_module(self).to(module);
        }
        input
    }

    /// Asks for each unit that may have changed, on all threads of the current pool. Confirming the others
    /// is quicker on one thread.
    fn in_parallel<'db>(&'db self, all: &[Work<'db>], ask: impl Fn(&Database, Work) + Sync) {
        let (mut work, mut places) = (Vec::new(), FxHashMap::default());
        let finished = lock(&self.shared.finished);
        for &it in all {
            if !finished.contains(&address(it.unit(self)))
                || it.callees(self).iter().any(|it| places.contains_key(it))
            {
                places.insert(it, work.len());
                work.push(it);
            }
        }
        drop(finished);
        let Some(first) = work.first() else { return };
        let callees = |it: Work<'db>| it.callees(self).iter().filter_map(|it| places.get(it).copied());
        let queue = || Queue::new(work.iter().map(|&it| (instruction_count(it.unit(self)), callees(it))));
        self.config()
            .in_parallel((first.step(self), work.len()), queue, self, |db, place| ask(db, work[place]));
    }
}
