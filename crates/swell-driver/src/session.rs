//! A compilation that can be repeated after edits.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use swell_engine::{Archive, Config, Effort, Engine};
use swell_ir::{Module, Place};
use swell_isa::Target;
use swell_pass::{Message, Pipeline};

use crate::built::{Built, generator};
use crate::inspect::Inspection;
use crate::read::{Mode, Reader};
use crate::store::Stored;
use crate::threads::Pools;
use crate::tools::Recipe;
use crate::{Build, Diagnostic, Error, Level, Options, Redone, Source, Stats, budgets, output, target};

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
    /// That of the last build, if it remembers.
    engine: Option<(Engine, Mode)>,
    /// What that came to, as long as the reader has read nothing since.
    built: Option<(Built, output::Output)>,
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
        let output = self.state.built.as_ref().map_or(0, |(_, output)| output.bytes.len());
        2 * text + output + self.state.engine.as_ref().map_or(0, |(engine, _)| engine.memory_bytes())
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
        self.run(|state| state.compile(true))
    }

    /// Compiles with less time and memory than [`Session::compile`], and remembers nothing.
    #[doc(hidden)]
    pub fn compile_once(&mut self) -> Result<Build, Error> {
        self.run(|state| state.compile(false))
    }

    /// Makes the next compilation be for another GPU. What has been read is kept.
    #[doc(hidden)]
    pub fn set_gpu(&mut self, gpu: &str) -> Result<(), Error> {
        self.state.recipe.options.gpu = Some(gpu.into());
        self.state.built = None;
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
        State { recipe, pipeline, cancelled, reader, engine: None, built: None }
    }

    fn mode(&self) -> Mode {
        match &self.recipe {
            recipe if recipe.verbatim => Mode::Verbatim,
            recipe if !recipe.generates() || recipe.instruments.is_some() => Mode::Located,
            _ => Mode::Incremental,
        }
    }

    /// `is_repeated` says that another compilation may follow.
    fn compile(&mut self, is_repeated: bool) -> Result<Build, Error> {
        let (mode, mut stats) = (self.mode(), Stats::default());
        let (last, last_output) = self.built.take().filter(|_| is_repeated).unzip();
        self.reader.is_last_read = !is_repeated;
        let edits = if last.is_some() { self.reader.read_edits(&mut stats) } else { None };
        // Names are no part of any key, so in other modes remembered results would bring back old ones.
        let remembers = is_repeated && mode == Mode::Incremental;
        let (mut once, is_amended) = (None, edits.is_some());
        let engine = match edits {
            Some(edits) => {
                let (engine, _) = self.engine.as_mut().expect("it made the last build");
                edits.into_iter().for_each(|(name, body, source)| engine.set_body(&name, body, source));
                engine
            }
            None => {
                let (input, target) = self.read(mode, &mut stats)?;
                let engine = if remembers {
                    self.keep_engine(target, mode);
                    &mut self.engine.as_mut().expect("it has just been kept").0
                } else {
                    once.insert(Engine::new(self.config(target, mode)))
                };
                engine.set_module(input);
                engine
            }
        };
        let (target, run) = (engine.config().target, engine.run());
        let built = Built::new(&run, last.filter(|_| is_amended), &self.reader);
        let (messages, effort) = (run.messages, run.effort);
        let diagnostics = self.diagnostics(&messages, target, mode)?;
        let written = output::write(&built, last_output, &target, &self.recipe)
            .map_err(|error| self.reader.refuse(error))?;
        if !written.excesses.is_empty() {
            // The places take a traced build, which must not displace what this session remembers.
            let mut traced = State::new(self.recipe.clone(), self.pipeline.clone(), self.cancelled.clone());
            (traced.recipe.instruments, traced.reader.sources) = (None, self.reader.sources.clone());
            return Err(Error::Input(budgets::explain(&written.excesses, &traced.inspect()?)));
        }
        self.built = remembers.then(|| (built, written.clone()));
        let Effort { optimized, generated, redone } = effort;
        let (stats, redone) =
            (Stats { optimized, generated, ..stats }, redone.iter().map(Redone::new).collect());
        Ok(Build { output: written.bytes, kernels: written.kernels, diagnostics, stats, redone })
    }

    fn inspect(&mut self) -> Result<Inspection, Error> {
        self.reader.is_last_read = false;
        let (input, target) = self.read(Mode::Traced, &mut Stats::default())?;
        self.keep_engine(target, Mode::Traced);
        let options = self.codegen_options(&target).unwrap_or_default();
        let (engine, _) = self.engine.as_mut().expect("it has just been kept");
        engine.set_module(input);
        let run = engine.run();
        let program = self.reader.program().clone();
        let inspection = (!run.has_failed()).then(|| Inspection::new(&run, (target, options), program));
        let messages = run.messages;
        let warnings = self.diagnostics(&messages, target, Mode::Traced)?;
        let inspection = inspection.expect("a failed run has an error to report");
        let mut inspection = inspection.map_err(|error| self.reader.refuse(error))?;
        inspection.warnings = warnings;
        Ok(inspection)
    }

    /// Starts an engine that remembers, unless the last one suits.
    fn keep_engine(&mut self, target: Target, mode: Mode) {
        self.engine.take_if(|(engine, old)| engine.config().target != target || *old != mode);
        if self.engine.is_none() {
            self.engine = Some((Engine::new(Config { remembers: true, ..self.config(target, mode) }), mode));
        }
    }

    fn read(&mut self, mode: Mode, stats: &mut Stats) -> Result<(Module, Target), Error> {
        self.built = None;
        let mut module = self.reader.read(mode, stats)?;
        module.triple = self.recipe.triple.as_deref().map(Into::into).or(module.triple);
        let target = target::choose(&self.recipe, &module).map_err(|error| self.reader.refuse(error))?;
        Ok((module, target))
    }

    fn codegen_options(&self, target: &Target) -> Option<swell_codegen::Options> {
        let options = &self.recipe.options;
        let codegen = swell_codegen::Options {
            optimize: options.level != Level::O0,
            verify: options.verify,
            ..Default::default()
        };
        self.recipe.generates().then(|| options.budgets.limit(target, codegen))
    }

    /// For one run.
    fn config(&self, target: Target, mode: Mode) -> Config {
        let Recipe { options, passes, extensions, remarks, instruments, progress, store, .. } = &self.recipe;
        let codegen = self.codegen_options(&target);
        let archive = store.clone().filter(|_| mode == Mode::Incremental && remarks.is_none()).map(|store| {
            let settings = (target, options.level, passes, format!("{extensions:?} {codegen:?}"));
            Box::new(Stored::new(store, self.pipeline.clone(), &settings)) as Box<dyn Archive>
        });
        Config {
            pipeline: self.pipeline.clone(),
            target,
            level: options.level.into(),
            generator: codegen.map(generator),
            remembers: false,
            archive,
            wants_remarks: remarks.is_some() || mode == Mode::Traced,
            instruments: instruments.clone(),
            cancelled: self.cancelled.clone(),
            progress: *progress,
        }
    }

    /// What there is to say of a run. Any error fails the build.
    fn diagnostics(&mut self, all: &[Message], target: Target, mode: Mode) -> Result<Vec<Diagnostic>, Error> {
        if matches!(mode, Mode::Incremental | Mode::Traced) && all.iter().any(is_error_at_instruction) {
            let mut engine = Engine::new(self.config(target, Mode::Located));
            engine.set_module(self.read(Mode::Located, &mut Stats::default())?.0);
            return self.diagnostics(&engine.run().messages, target, Mode::Located);
        }
        let is_wanted = |message: &&Message| match message {
            Message::Remark(kind, pass, _) => {
                self.recipe.remarks.as_ref().is_some_and(|filter| filter(*kind, pass))
            }
            _ => true,
        };
        let mut messages: Vec<&Message> = all.iter().filter(is_wanted).collect();
        // Without positions, the warnings about a function's several loops read alike.
        messages.dedup_by(|later, earlier| {
            mode != Mode::Verbatim && matches!(later, Message::Warning(_)) && later == earlier
        });
        let diagnostics = messages.into_iter().map(|message| self.reader.render(message)).collect();
        if all.iter().any(Message::is_error) { Err(Error::Input(diagnostics)) } else { Ok(diagnostics) }
    }
}

/// An incremental build keeps no positions, so finding this one's takes a build that does.
fn is_error_at_instruction(message: &Message) -> bool {
    matches!(message, Message::Error(error) if matches!(error.place, Place::Inst(..)))
}
