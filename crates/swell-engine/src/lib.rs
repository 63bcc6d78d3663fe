//! Takes a module through a pipeline, and after an edit does again only what the edit reaches.
//!
//! The pipeline is cut into *layers*: some module passes and the stage that follows them. Each unit of a
//! layer is the input of a query. A layer hands the next one the list of bodies that it has changed, so
//! nothing is asked of the others.
//!
//! Internal to swell: this API may change in any release.

mod change;
mod config;
mod explain;
mod layer;
mod phase;
mod queries;
mod queue;

use std::sync::Arc;

use swell_ir::{Function, Module, Name, Revision, SourceMap};
use swell_pass::{Message, Outcome, Unit};

use self::change::Change;
pub use self::config::{Archive, Code, Config, Generator, Product, Progress};
use self::explain::Tally;
pub use self::explain::{Cause, Effort, Redone};
use self::layer::Layer;
pub use self::phase::Phase;
use self::queries::Database;

pub struct Engine {
    db: Database,
    input: Module,
    layers: Vec<Layer>,
    tally: Tally,
}

/// How far a module got.
pub struct Run<'a> {
    /// As the last pass left it.
    pub module: &'a Module,
    pub messages: Vec<Message>,
    pub effort: Effort,
    /// The functions whose bodies, source maps or code differ from the last run's, if nothing else does.
    /// That run must have come to the end of the pipeline.
    pub changed: Option<Vec<Name>>,
    layers: &'a [Layer],
}

/// A unit that a run reached.
pub struct Record<'a> {
    pub unit: &'a Arc<Unit>,
    pub outcome: &'a Outcome,
    pub code: Option<&'a Code>,
}

impl Engine {
    pub fn new(config: Config) -> Engine {
        let layers = vec![Layer::default()];
        Engine { db: Database::new(config), input: Module::default(), layers, tally: Tally::default() }
    }

    pub fn config(&self) -> &Config {
        self.db.config()
    }

    pub fn set_module(&mut self, module: Module) {
        let change = Change::between(&self.input, &module);
        self.tally.note_input(&self.input, &module, &change);
        self.layers[0].note(change);
        self.input = module;
    }

    /// Gives a defined function of the module another body or source map.
    pub fn set_body(&mut self, name: &Name, body: Revision, source: Option<Arc<SourceMap>>) {
        let old = &mut self.input.functions[name];
        let function = Function { header: old.header.clone(), body: Some(body), source };
        let mut change = Change::none();
        change.add_function(old, &function);
        self.tally.note_edit(Some(old), &function);
        *old = function;
        self.layers[0].note(change);
    }

    /// Goes to the end of the pipeline, or as far as the first layer with an error. If it is cancelled, it
    /// unwinds, and the next run takes up what is left.
    pub fn run(&mut self) -> Run<'_> {
        self.db.start_run();
        self.tally.start_run();
        let (mut messages, mut first_step, mut count) = (Vec::new(), Some(0), 0);
        let mut changed = None;
        while let Some(first) = first_step {
            if self.layers.len() == count {
                self.layers.push(Layer::default());
            }
            let (earlier, rest) = self.layers.split_at_mut(count);
            let input = earlier.last_mut().map_or(&mut self.input, |layer| &mut layer.after);
            let change = rest[0].update(&mut self.db, first, input, &mut self.tally);
            changed = match &change {
                Change::Bodies(names) => Some(names.iter().cloned().collect()),
                Change::Any => None,
            };
            if let Some(next) = rest.get_mut(1) {
                next.note(change);
            }
            let said = messages.len();
            messages.extend(rest[0].messages().cloned());
            first_step = rest[0].step.map(|step| step + 1);
            first_step.take_if(|_| messages[said..].iter().any(Message::is_error));
            count += 1;
        }
        let layers = &self.layers[..count];
        Run { module: &layers[count - 1].after, messages, effort: self.tally.finish_run(), changed, layers }
    }

    /// An estimate of the memory that is kept for the next run.
    pub fn memory_bytes(&self) -> usize {
        self.layers.iter().map(|layer| layer.memory_bytes).sum()
    }
}

impl<'a> Run<'a> {
    pub fn has_failed(&self) -> bool {
        self.messages.iter().any(Message::is_error)
    }

    pub fn code(&self, function: &Name) -> Option<&'a Code> {
        self.layers.last()?.code(function)
    }

    /// In the pipeline's order. An engine that does not remember has none.
    pub fn records(&self) -> impl Iterator<Item = Record<'a>> + use<'a> {
        self.layers.iter().flat_map(Layer::records)
    }
}
