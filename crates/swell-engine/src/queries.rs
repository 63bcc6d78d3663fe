//! The database and its queries.
//!
//! Threads are started only outside queries: a layer asks for its units in parallel, callees first.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;
use salsa::Setter;
use swell_analysis::Analyses;
use swell_pass::{Export, Host, Message, Setup, Step, Unit};

use crate::queue::Queue;
use crate::{Config, Phase, Product};

/// Fewer of a module pass's jobs are not worth another thread.
const JOBS_AT_ONCE: usize = 16;

#[salsa::db]
#[derive(Clone)]
pub struct Database {
    storage: salsa::Storage<Self>,
    shared: Arc<Shared>,
}

struct Shared {
    config: Config,
    run: AtomicU64,
    /// Salsa never frees an input, so those of units that are gone are used again.
    spare: Mutex<Vec<Work>>,
}

#[salsa::db]
trait Db: salsa::Database {
    fn database(&self) -> &Database;
}

#[salsa::db]
impl salsa::Database for Database {}

#[salsa::db]
impl Db for Database {
    fn database(&self) -> &Database {
        self
    }
}

impl Host for Database {
    /// Outside the database, an analysis is dropped with the body that it describes.
    fn analyses(&self) -> Analyses<'_> {
        if self.remembers() { Analyses::new(self) } else { Analyses::detached() }
    }

    fn remembers(&self) -> bool {
        self.config().remembers
    }

    fn poll(&self) {
        if self.config().cancelled.load(Ordering::Relaxed) {
            std::panic::resume_unwind(Box::new(()));
        }
    }

    fn for_each(&self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        let phase = Phase::new(count);
        let work = |job| phase.time(job, std::iter::empty(), || work(job));
        if self.has_threads() && count > JOBS_AT_ONCE {
            (0..count).into_par_iter().with_min_len(JOBS_AT_ONCE).for_each(work);
        } else {
            (0..count).for_each(work);
        }
    }
}

/// A value in the database, which can be taken out when nothing will ask for it again.
pub struct Held<T>(Mutex<Option<T>>);

impl<T: Clone> Held<T> {
    fn new(value: T) -> Self {
        Held(Mutex::new(Some(value)))
    }

    fn get(&self) -> T {
        lock(&self.0).clone().expect("what is taken is not asked for again")
    }

    fn get_or_take(&self, keep: bool) -> T {
        if keep { self.get() } else { lock(&self.0).take().expect("what is taken is not asked for again") }
    }
}

impl<T: Clone + PartialEq> PartialEq for Held<T> {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What a unit of work is given.
pub struct Order {
    /// That of a stage, or `None` for code generation.
    step: Option<usize>,
    unit: Held<Arc<Unit>>,
    callees: Vec<Work>,
}

#[salsa::input]
pub struct Work {
    order: Order,
}

pub struct Done {
    pub product: Product,
    /// The run that did the work. `None` if it came from the archive.
    run: Option<u64>,
}

#[salsa::tracked(no_eq)]
fn run(db: &dyn Db, work: Work) -> Held<Arc<Done>> {
    let (Order { step, unit, callees }, Shared { config, run, .. }) =
        (work.order(db), &*db.database().shared);
    let unit = unit.get_or_take(config.remembers);
    let mut known = Vec::with_capacity(callees.len());
    for &callee in callees {
        known.extend_from_slice(&exports(db, callee).get());
    }
    let (setup, ran) = (db.database().setup(), Cell::new(None));
    let compute = || {
        ran.set(Some(run.load(Ordering::Relaxed)));
        match *step {
            Some(step) => {
                Product { outcome: config.pipeline.stage(step).run(&unit, &known, setup), code: None }
            }
            None => generate(config, &unit, setup),
        }
    };
    let mut product = match &config.archive {
        Some(archive) => archive.recall_or(*step, &unit, &known, &compute),
        None => compute(),
    };
    let messages = std::mem::take(&mut product.outcome.messages).into_iter();
    product.outcome.messages = messages.map(|message| message.located(&unit.members)).collect();
    Held::new(Arc::new(Done { product, run: ran.get() }))
}

/// Keeps an edit to a callee that is not inlined from reaching its callers.
#[salsa::tracked]
fn exports(db: &dyn Db, work: Work) -> Held<Arc<[Export]>> {
    Held::new(run(db, work).get().product.outcome.exports.as_slice().into())
}

fn generate(config: &Config, unit: &Unit, setup: Setup) -> Product {
    let name = unit.members[0].header.name();
    let _span = tracing::debug_span!("generate", function = %name).entered();
    setup.host.poll();
    let generator = config.generator.as_ref().expect("only a generator's layer has such units");
    let mut product = Product::default();
    match swell_pass::working_on(name, "", || generator(unit, setup)) {
        Ok(code) => product.code = Some(code),
        Err(error) => product.outcome.messages.push(Message::Error(error)),
    }
    product
}

impl Database {
    pub fn new(config: Config) -> Database {
        let shared = Shared { config, run: AtomicU64::new(0), spare: Mutex::default() };
        Database { storage: salsa::Storage::new(None), shared: Arc::new(shared) }
    }

    pub fn config(&self) -> &Config {
        &self.shared.config
    }

    pub fn setup(&self) -> Setup<'_> {
        let Config { target, level, wants_remarks, ref instruments, .. } = *self.config();
        Setup { target, level, wants_remarks, instruments: instruments.as_deref(), host: self }
    }

    pub fn start_run(&self) {
        self.shared.run.fetch_add(1, Ordering::Relaxed);
        self.config().archive.iter().for_each(|archive| archive.start_run());
    }

    /// Whether this run did the work, rather than an earlier one or the archive.
    pub fn has_just_made(&self, done: &Done) -> bool {
        done.run == Some(self.shared.run.load(Ordering::Relaxed))
    }

    /// Gives `work`, or else a new input, something to do.
    pub fn order(
        &mut self,
        work: Option<Work>,
        step: Option<usize>,
        unit: Arc<Unit>,
        callees: Vec<Work>,
    ) -> Work {
        let order = Order { step, unit: Held::new(unit), callees };
        let Some(work) = work.or_else(|| lock(&self.shared.spare).pop()) else {
            return Work::new(self, order);
        };
        work.set_order(self).to(order);
        work
    }

    pub fn retire(&self, work: Work) {
        lock(&self.shared.spare).push(work);
    }

    /// The result of some work. Unless the database remembers, nothing may ask for it or its exports again.
    pub fn collect(&self, work: Work, has_callers: bool) -> Arc<Done> {
        if has_callers && !self.remembers() {
            exports(self, work).get_or_take(false);
        }
        run(self, work).get_or_take(self.remembers())
    }

    /// Asks for all of `works`, which are of one step, on the threads of the current pool. `describe` gives
    /// the size of each, and the places of its callees, which are earlier.
    pub fn ask<Callees: Iterator<Item = usize>>(
        &self,
        step: Option<usize>,
        works: &[Work],
        describe: impl Fn(usize) -> (usize, Callees) + Sync,
    ) {
        let phase = Phase::new(works.len());
        let steps = &self.config().pipeline.steps;
        let stages = |steps: &[Step]| steps.iter().filter(|step| matches!(step, Step::Stage(_))).count();
        let whole = (stages(steps) + 1) * works.len();
        let done = AtomicUsize::new(stages(&steps[..step.unwrap_or(steps.len())]) * works.len());
        let ask = |db: &Database, place: usize| {
            phase.time(place, describe(place).1, || run(db, works[place]));
            if let Some(progress) = db.config().progress {
                progress(done.fetch_add(1, Ordering::Relaxed) as u64 + 1, whole as u64);
            }
        };
        if works.len() > 1 && self.has_threads() {
            Queue::new((0..works.len()).map(&describe)).run(self, &ask);
        } else {
            (0..works.len()).for_each(|place| ask(self, place));
        }
    }

    fn has_threads(&self) -> bool {
        self.config().instruments.is_none() && rayon::current_num_threads() > 1
    }
}
