//! A compilation that can be repeated after edits.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use swell_ir::{Module, Place};
use swell_isa::Target;
use swell_pass::{Message, Pipeline};

use crate::explain::{History, Tally};
use crate::inspect::Inspection;
use crate::queries::Database;
use crate::read::{Mode, Reader};
use crate::stages::{Config, Run};
use crate::threads::Pools;
use crate::tools::Recipe;
use crate::{Build, Diagnostic, Error, Level, Options, Redone, Source, Stats, budgets, once, output, target};

/// Compiles one program with one set of options, again and again.
///
/// A bug in swell panics out of [`Session::compile`]. Drop the session then.
pub struct Session {
    pools: Arc<Pools>,
    threads: usize,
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
    database: Option<(Database, Mode)>,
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
        let threads = if recipe.instruments.is_some() { 1 } else { recipe.options.threads };
        Ok(Session { pools: Pools::shared(), threads, state: State::new(recipe, pipeline, Arc::default()) })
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
        self.pools.install(self.threads, || self.state.read(Mode::Located, &mut Stats::default()))?
    }

    /// Compiles as [`Session::compile`] does, and keeps what a report needs in place of the output.
    #[doc(hidden)]
    pub fn inspect(&mut self) -> Result<Inspection, Error> {
        self.run(State::inspect)
    }

    /// Runs `work` on the session's threads, whose stacks have room for the deepest IR.
    #[doc(hidden)]
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> Result<T, Error> {
        self.pools.install(self.threads, work)
    }

    pub fn compile(&mut self) -> Result<Build, Error> {
        self.run(State::compile)
    }

    /// Compiles with less time and memory than [`Session::compile`], and remembers nothing.
    #[doc(hidden)]
    pub fn compile_once(&mut self) -> Result<Build, Error> {
        // A trace shows the queries at work.
        self.run(if self.state.recipe.instruments.is_some() { State::compile } else { State::compile_once })
    }

    /// Makes the next compilation be for another GPU. What has been read is kept.
    #[doc(hidden)]
    pub fn set_gpu(&mut self, gpu: &str) -> Result<(), Error> {
        self.state.recipe.options.gpu = Some(gpu.into());
        target::check_options(&self.state.recipe).map_err(Error::Usage)
    }

    fn run<T: Send>(&mut self, work: fn(&mut State) -> Result<T, Error>) -> Result<T, Error> {
        let state = &mut self.state;
        if state.reader.sources.iter().all(|source| source.is_library) {
            return Err(Error::Usage("there is no input".into()));
        }
        let result = catch_unwind(AssertUnwindSafe(|| self.pools.install(self.threads, || work(state))?));
        match (result, state.cancelled.swap(false, Ordering::Relaxed)) {
            (_, true) => Err(Error::Cancelled),
            (Ok(result), _) => result,
            (Err(panic), _) => resume_unwind(panic),
        }
    }
}

impl State {
    fn new(recipe: Recipe, pipeline: Arc<Pipeline>, cancelled: Arc<AtomicBool>) -> State {
        let mut reader = Reader::default();
        reader.internalize = recipe.options.internalize;
        State { recipe, pipeline, cancelled, reader, database: None, history: History::default() }
    }

    fn mode(&self) -> Mode {
        match &self.recipe {
            recipe if recipe.verbatim => Mode::Verbatim,
            recipe if !recipe.generates() || recipe.instruments.is_some() => Mode::Located,
            _ => Mode::Incremental,
        }
    }

    fn compile(&mut self) -> Result<Build, Error> {
        let (mode, mut stats) = (self.mode(), Stats::default());
        let (input, target) = self.read(mode, &mut stats)?;
        let database = self.database(target, mode);
        let (run, records) = database.compile(input.clone());
        let ran = database.take_ran();
        let history = History::new(input, records);
        let redone = history.explain(&std::mem::take(&mut self.history), ran, &mut stats);
        self.history = history;
        self.finish(run, target, stats, redone)
    }

    fn compile_once(&mut self) -> Result<Build, Error> {
        let (mode, mut stats, mut tally) = (self.mode(), Stats::default(), Tally::default());
        self.reader.is_last_read = true;
        let read = self.read(mode, &mut stats);
        self.reader.is_last_read = false;
        let (input, target) = read?;
        let note = |unit: &_, generated| tally.add(unit, generated, &mut stats);
        let run = once::compile(&self.config(target, mode), input, note);
        self.finish(run, target, stats, tally.redone())
    }

    fn finish(
        &mut self,
        mut run: Run,
        target: Target,
        stats: Stats,
        redone: Vec<Redone>,
    ) -> Result<Build, Error> {
        let diagnostics = self.diagnostics(&run, target, self.mode())?;
        self.reader.add_sources(&mut run.module);
        let written =
            output::write(&run, &target, &self.recipe).map_err(|error| self.reader.refuse(error))?;
        if !written.excesses.is_empty() {
            // The places take a traced build, which must not displace what this session remembers.
            let mut traced = State::new(self.recipe.clone(), self.pipeline.clone(), self.cancelled.clone());
            (traced.recipe.instruments, traced.reader.sources) = (None, self.reader.sources.clone());
            return Err(Error::Input(budgets::explain(&written.excesses, &traced.inspect()?)));
        }
        Ok(Build { output: written.bytes, kernels: written.kernels, diagnostics, stats, redone })
    }

    fn inspect(&mut self) -> Result<Inspection, Error> {
        let (input, target) = self.read(Mode::Traced, &mut Stats::default())?;
        let database = self.database(target, Mode::Traced);
        let (run, options) = (database.compile(input), database.config().codegen.unwrap_or_default());
        let warnings = self.diagnostics(&run.0, target, Mode::Traced)?;
        Inspection::new(run, (target, options), self.reader.program().clone(), warnings)
            .map_err(|error| self.reader.refuse(error))
    }

    /// The last one, if what it remembers can be used.
    fn database(&mut self, target: Target, mode: Mode) -> &mut Database {
        // Names are no part of any key, so remembered results would bring back old ones.
        let suits = |(database, old): &(Database, Mode)| database.config().target == target && *old == mode;
        let kept =
            self.database.take().filter(suits).filter(|_| matches!(mode, Mode::Incremental | Mode::Traced));
        if kept.is_none() {
            self.history = History::default();
        }
        let entry = kept.unwrap_or_else(|| (Database::new(self.config(target, mode)), mode));
        let (database, _) = self.database.insert(entry);
        database.take_ran();
        database
    }

    fn read(&mut self, mode: Mode, stats: &mut Stats) -> Result<(Module, Target), Error> {
        let mut module = self.reader.read(mode, stats)?;
        module.triple = self.recipe.triple.as_deref().map(Into::into).or(module.triple);
        let target = target::choose(&self.recipe, &module).map_err(|error| self.reader.refuse(error))?;
        Ok((module, target))
    }

    fn config(&self, target: Target, mode: Mode) -> Config {
        let options = &self.recipe.options;
        let codegen = swell_codegen::Options {
            optimize: options.level != Level::O0,
            verify: options.verify,
            ..Default::default()
        };
        Config {
            codegen: self.recipe.generates().then_some(options.budgets.limit(&target, codegen)),
            pipeline: self.pipeline.clone(),
            target,
            level: options.level.into(),
            wants_remarks: self.recipe.remarks.is_some() || mode == Mode::Traced,
            progress: self.recipe.progress,
            instruments: self.recipe.instruments.clone(),
            cancelled: self.cancelled.clone(),
        }
    }

    /// What there is to say of a run. Any error fails the build.
    fn diagnostics(&mut self, run: &Run, target: Target, mode: Mode) -> Result<Vec<Diagnostic>, Error> {
        if matches!(mode, Mode::Incremental | Mode::Traced)
            && run.messages.iter().any(is_error_at_instruction)
        {
            let (input, _) = self.read(Mode::Located, &mut Stats::default())?;
            let run = once::compile(&self.config(target, Mode::Located), input, |_, _| {});
            return self.diagnostics(&run, target, Mode::Located);
        }
        let is_wanted = |message: &&Message| match message {
            Message::Remark(kind, pass, _) => {
                self.recipe.remarks.as_ref().is_some_and(|filter| filter(*kind, pass))
            }
            _ => true,
        };
        let mut messages: Vec<&Message> = run.messages.iter().filter(is_wanted).collect();
        // Without positions, the warnings about a function's several loops read alike.
        messages.dedup_by(|later, earlier| {
            mode != Mode::Verbatim && matches!(later, Message::Warning(_)) && later == earlier
        });
        let diagnostics = messages.into_iter().map(|message| self.reader.render(message)).collect();
        if run.messages.iter().any(Message::is_error) {
            Err(Error::Input(diagnostics))
        } else {
            Ok(diagnostics)
        }
    }
}

/// An incremental build keeps no positions, so finding this one's takes a build that does.
fn is_error_at_instruction(message: &Message) -> bool {
    matches!(message, Message::Error(error) if matches!(error.place, Place::Inst(..)))
}
