//! A compilation that can be repeated after edits.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::{ThreadPool, ThreadPoolBuilder};
use swell_ir::{Module, Place};
use swell_isa::Target;
use swell_pass::{Message, Pipeline};

use crate::explain::History;
use crate::queries::{Config, Database, Run};
use crate::read::{Mode, Reader};
use crate::tools::Recipe;
use crate::{Build, Error, Level, Options, Source, Stats, output, target};

/// Types and constants may nest a thousand deep. Untouched stack costs no memory.
const STACK_BYTES: usize = 256 << 20;
const MAX_THREADS: usize = 256;

/// Compiles one program with one set of options, again and again.
///
/// A bug in swell panics out of [`Session::compile`]. Drop the session then.
pub struct Session {
    pool: ThreadPool,
    state: State,
}

/// Stops a session's compilation from another thread.
#[derive(Clone, Debug)]
pub struct Canceller(Arc<AtomicBool>);

impl Canceller {
    /// Makes the running compilation, or else the next one, end soon with [`Error::Cancelled`]. What it
    /// has finished is kept. Setting new sources withdraws the request.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

struct State {
    recipe: Recipe,
    pipeline: Arc<Pipeline>,
    cancelled: Arc<AtomicBool>,
    reader: Reader,
    database: Option<Database>,
    history: History,
}

impl Session {
    pub fn new(options: Options) -> Result<Session, Error> {
        Session::with_recipe(Recipe::build(options))
    }

    #[doc(hidden)]
    pub fn with_recipe(recipe: Recipe) -> Result<Session, Error> {
        target::check_options(&recipe).map_err(Error::Usage)?;
        let pipeline =
            Arc::new(swell_opt::parse_pipeline(&recipe.passes, &recipe.extensions).map_err(Error::Usage)?);
        let threads = if recipe.instruments.is_some() { 1 } else { recipe.options.threads.min(MAX_THREADS) };
        let pool = ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build();
        let pool = pool.map_err(|error| Error::Usage(format!("cannot start threads: {error}")))?;
        let (cancelled, mut reader, history): (_, Reader, _) = Default::default();
        reader.internalize = recipe.options.internalize;
        Ok(Session { pool, state: State { recipe, pipeline, cancelled, reader, database: None, history } })
    }

    /// Replaces all sources. They are linked in this order.
    pub fn set_sources(&mut self, sources: impl IntoIterator<Item = Source>) {
        self.state.reader.sources = sources.into_iter().collect();
        self.state.cancelled.store(false, Ordering::Relaxed);
    }

    pub fn canceller(&self) -> Canceller {
        Canceller(self.state.cancelled.clone())
    }

    /// An estimate of the memory that the session holds on to.
    pub fn memory_bytes(&self) -> usize {
        let text: usize = self.state.reader.sources.iter().map(|source| source.bytes.len()).sum();
        2 * text + self.state.history.memory_bytes()
    }

    /// The linked sources, before any pass.
    #[doc(hidden)]
    pub fn read_module(&mut self) -> Result<(Module, Target), Error> {
        self.pool.install(|| self.state.read(Mode::Located, &mut Stats::default()))
    }

    pub fn compile(&mut self) -> Result<Build, Error> {
        let state = &mut self.state;
        if state.reader.sources.iter().all(|source| source.is_library) {
            return Err(Error::Usage("there is no input".into()));
        }
        let result = catch_unwind(AssertUnwindSafe(|| self.pool.install(|| state.compile())));
        match (result, state.cancelled.swap(false, Ordering::Relaxed)) {
            (_, true) => Err(Error::Cancelled),
            (Ok(result), _) => result,
            (Err(panic), _) => resume_unwind(panic),
        }
    }
}

impl State {
    fn compile(&mut self) -> Result<Build, Error> {
        let mode = match &self.recipe {
            recipe if recipe.verbatim => Mode::Verbatim,
            recipe if !recipe.generates() || recipe.instruments.is_some() => Mode::Located,
            _ => Mode::Incremental,
        };
        let mut stats = Stats::default();
        let (input, target) = self.read(mode, &mut stats)?;
        // Names are no part of any key, so remembered results would bring back old ones.
        let kept =
            self.database.take().filter(|it| it.config().target == target && mode == Mode::Incremental);
        if kept.is_none() {
            self.history = History::default();
        }
        let fresh = kept.unwrap_or_else(|| self.new_database(target));
        let database = self.database.insert(fresh);
        database.take_ran();
        let mut run = database.compile(input.clone());
        let ran = database.take_ran();
        let history = History::new(input, std::mem::take(&mut run.units));
        let redone = history.explain(&std::mem::take(&mut self.history), ran, &mut stats);
        self.history = history;
        if mode == Mode::Incremental && run.messages.iter().any(is_error_at_instruction) {
            let (input, _) = self.read(Mode::Located, &mut Stats::default())?;
            run = self.new_database(target).compile(input);
        }
        Ok(Build { stats, redone, ..self.finish(run, target)? })
    }

    fn read(&mut self, mode: Mode, stats: &mut Stats) -> Result<(Module, Target), Error> {
        let mut module = self.reader.read(mode, stats)?;
        module.triple = self.recipe.triple.as_deref().map(Into::into).or(module.triple);
        let target = target::choose(&self.recipe, &module).map_err(|error| self.reader.refuse(error))?;
        Ok((module, target))
    }

    fn new_database(&self, target: Target) -> Database {
        let Recipe { options, verify_machine_code: verify, .. } = &self.recipe;
        let codegen = swell_codegen::Options {
            optimize: options.level != Level::O0,
            verify: *verify,
            ..Default::default()
        };
        Database::new(Config {
            codegen: self.recipe.generates().then_some(codegen),
            pipeline: self.pipeline.clone(),
            target,
            level: options.level.into(),
            wants_remarks: self.recipe.remarks.is_some(),
            instruments: self.recipe.instruments.clone(),
            cancelled: self.cancelled.clone(),
        })
    }

    fn finish(&self, mut run: Run, target: Target) -> Result<Build, Error> {
        let is_wanted = |message: &&Message| match (message, &self.recipe.remarks) {
            (Message::Remark(kind, pass, _), Some(filter)) => filter(*kind, pass),
            _ => true,
        };
        let diagnostics =
            run.messages.iter().filter(is_wanted).map(|message| self.reader.render(message)).collect();
        if run.messages.iter().any(Message::is_error) {
            return Err(Error::Input(diagnostics));
        }
        self.reader.add_sources(&mut run.module);
        let written = output::write(&run, &target, &self.recipe);
        let (output, kernels) = written.map_err(|error| self.reader.refuse(error))?;
        Ok(Build { output, kernels, diagnostics, ..Build::default() })
    }
}

/// An incremental build keeps no positions, so finding this one's takes a build that does.
fn is_error_at_instruction(message: &Message) -> bool {
    matches!(message, Message::Error(error) if matches!(error.place, Place::Inst(..)))
}
