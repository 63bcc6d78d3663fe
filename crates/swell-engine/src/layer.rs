//! Some module passes and the stage that follows them, kept up to date with their input.

use std::collections::BTreeSet;
use std::mem::{replace, take};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use swell_ir::{Function, Module, Name};
use swell_pass::{Host, Journal, Message, Outcome, Piece, Unit, split};

use crate::change::Change;
use crate::explain::Tally;
use crate::queries::{Database, Done, Work};
use crate::{Code, Record};

/// What a remembered unit and an instruction of a new revision take. Both are measured, and include the
/// analyses and the database's own records.
const UNIT_BYTES: usize = 1500;
const INST_BYTES: usize = 200;

#[derive(Default)]
pub struct Layer {
    /// How the input differs from that of the last update that came to its end.
    owed: Change,
    first_step: usize,
    journal: Journal,
    /// By the module passes.
    said: Vec<Message>,
    /// The stage. `None` at the end of the pipeline, or after an error.
    pub step: Option<usize>,
    /// The module before the stage, and after it.
    before: Module,
    pub after: Module,
    /// Callees come first.
    tasks: Vec<Task>,
    /// By each member.
    task_of: FxHashMap<Name, usize>,
    /// The tasks whose results may be out of date, and those whose results have messages.
    stale: BTreeSet<usize>,
    talkative: BTreeSet<usize>,
    pub memory_bytes: usize,
}

struct Task {
    work: Work,
    /// The first member's.
    name: Name,
    size: usize,
    /// `None` unless the database remembers.
    unit: Option<Arc<Unit>>,
    callees: Vec<usize>,
    callers: Vec<usize>,
    last: Option<Finished>,
}

/// The last result of a task.
struct Finished {
    unit: Option<Arc<Unit>>,
    done: Arc<Done>,
    memory_bytes: usize,
}

impl Layer {
    pub fn note(&mut self, change: Change) {
        self.owed.add(change);
    }

    /// Catches up with `input`, which it takes unless the database remembers. Says how `after` has changed.
    pub fn update(
        &mut self,
        db: &mut Database,
        first_step: usize,
        input: &mut Module,
        tally: &mut Tally,
    ) -> Change {
        // If this is cancelled, the next update must not rely on any state but that of the tasks.
        let owed = replace(&mut self.owed, Change::Any);
        let replayed = match owed {
            Change::Bodies(names) if first_step == self.first_step => self.replay(db, &names, input),
            _ => None,
        };
        if replayed.is_none() {
            self.first_step = first_step;
            self.run_module_passes(db, if db.remembers() { input.clone() } else { take(input) });
        }
        self.ask(db);
        let mut change = Change::none();
        let adds_as_before = self.collect(db, tally, &mut |member, after| {
            if replayed.is_some() {
                let old = &mut after.functions[member.header.name()];
                change.add_function(old, member);
                *old = member.clone();
            }
        });
        match replayed {
            Some(functions) if self.step.is_none() => {
                for function in functions {
                    let old = &mut self.after.functions[function.header.name()];
                    change.add_function(old, &function);
                    *old = function;
                }
            }
            Some(_) if adds_as_before => {}
            _ => change.add(self.assemble(db)),
        }
        self.owed = Change::none();
        change
    }

    pub fn messages(&self) -> impl Iterator<Item = &Message> {
        let outcomes = self.talkative.iter().flat_map(|&place| self.tasks[place].outcome());
        self.said.iter().chain(outcomes.flat_map(|outcome| &outcome.messages))
    }

    pub fn code(&self, function: &Name) -> Option<&Code> {
        self.tasks[*self.task_of.get(function)?].last.as_ref()?.done.product.code.as_ref()
    }

    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        self.tasks.iter().filter_map(|task| {
            let Finished { unit, done, .. } = task.last.as_ref()?;
            Some(Record {
                unit: unit.as_ref()?,
                outcome: &done.product.outcome,
                code: done.product.code.as_ref(),
            })
        })
    }

    /// Takes edited functions past the module passes without running those, if the journal can. Gives the
    /// ones that come out changed.
    fn replay(
        &mut self,
        db: &mut Database,
        edited: &FxHashSet<Name>,
        input: &Module,
    ) -> Option<Vec<Function>> {
        let mut changed = Vec::new();
        for name in edited {
            let (body, source) = self.journal.replay(&input.functions[name])?;
            // The passes may have dropped it.
            let Some(old) = self.before.functions.get(name).filter(|it| it.body.is_some()) else { continue };
            let function = Function { header: old.header.clone(), body: Some(body), source };
            changed.extend((*old != function).then_some(function));
        }
        for function in &changed {
            let name = function.header.name();
            self.before.functions[name] = function.clone();
            let Some(&place) = self.task_of.get(name) else { continue };
            // Its outline is the same, and so are the unit's environment and callees.
            let mut unit = Unit::clone(self.tasks[place].unit.as_ref().expect("the database remembers"));
            let member = unit.members.iter_mut().find(|member| member.header.name() == name);
            *member.expect("a task's unit has its members") = function.clone();
            let (unit, callees) = (Arc::new(unit), works(&self.tasks, &self.tasks[place].callees));
            let task = &mut self.tasks[place];
            (task.size, task.unit) = (instruction_count(&unit), Some(unit.clone()));
            db.order(Some(task.work), self.step, unit, callees);
            self.stale.insert(place);
        }
        Some(changed)
    }

    fn run_module_passes(&mut self, db: &mut Database, mut module: Module) {
        let _span = tracing::debug_span!("module passes", first_step = self.first_step).entered();
        let (config, mut said) = (db.config(), Vec::new());
        let step =
            config.pipeline.advance(self.first_step, &mut module, db.setup(), &mut self.journal, &mut said);
        let can_share = self.before.aliases.is_empty() && !self.tasks.is_empty();
        let earlier = |name: &Name| self.tasks[*self.task_of.get(name).filter(|_| can_share)?].unit.as_ref();
        let pieces = match step {
            Some(step) => split(&module, config.pipeline.stage(step).bottom_up, &earlier),
            None if config.generator.is_none() || said.iter().any(Message::is_error) => Vec::new(),
            None => split(&module, false, &earlier),
        };
        if step.is_some() && !db.remembers() {
            // The units now hold the only references to the bodies, and their outcomes bring new ones.
            module
                .functions
                .values_mut()
                .for_each(|function| (function.body, function.source) = (None, None));
        }
        self.set_tasks(db, step, pieces);
        (self.before, self.said, self.step) = (module, said, step);
    }

    /// A task that is as it was keeps its result.
    fn set_tasks(&mut self, db: &mut Database, step: Option<usize>, pieces: Vec<Piece>) {
        let old_works: Vec<Work> = self.tasks.iter().map(|task| task.work).collect();
        let mut old: Vec<Option<Task>> = take(&mut self.tasks).into_iter().map(Some).collect();
        let (old_places, old_stale) = (take(&mut self.task_of), take(&mut self.stale));
        self.talkative.clear();
        self.tasks.reserve(pieces.len());
        let needs_names = db.remembers() || step.is_none();
        self.task_of.reserve(if needs_names { pieces.len() } else { 0 });
        for (place, Piece { unit, callees }) in pieces.into_iter().enumerate() {
            let name = unit.members[0].header.name().clone();
            let old_place = old_places.get(&name).copied();
            let earlier = old_place.and_then(|at| old[at].take_if(|task| task.name == name));
            let is_same = earlier.as_ref().is_some_and(|task| {
                let old_callees = task.callees.iter().map(|&callee| old_works[callee]);
                step == self.step
                    && task.unit.as_ref() == Some(&unit)
                    && old_callees.eq(callees.iter().map(|&callee| self.tasks[callee].work))
            });
            if !is_same || old_place.is_some_and(|at| old_stale.contains(&at)) {
                self.stale.insert(place);
            }
            for member in unit.members.iter().filter(|_| needs_names) {
                self.task_of.insert(member.header.name().clone(), place);
            }
            callees.iter().for_each(|&callee| self.tasks[callee].callers.push(place));
            let (size, kept) = (instruction_count(&unit), db.remembers().then(|| unit.clone()));
            let (work, last) = earlier.map_or((None, None), |task| (Some(task.work), task.last));
            let work = match work {
                Some(work) if is_same => work,
                _ => db.order(work, step, unit, works(&self.tasks, &callees)),
            };
            let task = Task { work, name, size, unit: kept, callees, callers: Vec::new(), last };
            self.talkative.extend(task.outcome().filter(|it| !it.messages.is_empty()).map(|_| place));
            self.tasks.push(task);
        }
        for gone in old.into_iter().flatten() {
            db.retire(gone.work);
            self.memory_bytes -= gone.last.map_or(0, |last| last.memory_bytes);
        }
    }

    /// Asks for the stale tasks and for all that call them.
    fn ask(&mut self, db: &Database) {
        let mut reached: Vec<usize> = self.stale.iter().copied().collect();
        while self.stale.len() < self.tasks.len()
            && let Some(place) = reached.pop()
        {
            reached.extend(self.tasks[place].callers.iter().filter(|&&caller| self.stale.insert(caller)));
        }
        let places: Vec<usize> = self.stale.iter().copied().collect();
        let (tasks, among) = (&self.tasks, |callee: &usize| places.binary_search(callee).ok());
        db.ask(self.step, &works(tasks, &places), |index| {
            let task = &tasks[places[index]];
            (task.size, task.callees.iter().filter_map(among))
        });
    }

    /// Takes in the results of the stale tasks, and shows `changed` each of their members. Says whether they
    /// add the same symbols to the module as before.
    fn collect(
        &mut self,
        db: &Database,
        tally: &mut Tally,
        changed: &mut dyn FnMut(&Function, &mut Module),
    ) -> bool {
        let mut adds_as_before = true;
        let mut new_exports = FxHashSet::default();
        for place in take(&mut self.stale) {
            let task = &mut self.tasks[place];
            let done = db.collect(task.work, !task.callers.is_empty());
            if task.last.as_ref().is_some_and(|last| Arc::ptr_eq(&last.done, &done)) {
                continue;
            }
            let (outcome, last) = (&done.product.outcome, task.last.take());
            if let Some(old) = last.as_ref().map(|last| &last.done.product.outcome) {
                adds_as_before &=
                    old.new_functions == outcome.new_functions && old.new_variables == outcome.new_variables;
                let differing = outcome.exports.iter().filter(|_| old.exports != outcome.exports);
                new_exports.extend(differing.map(|export| export.header.name().clone()));
            }
            outcome.members.iter().for_each(|member| changed(member, &mut self.after));
            if db.has_just_made(&done) {
                let units = last.as_ref().and_then(|last| last.unit.as_deref()).zip(task.unit.as_deref());
                match self.step {
                    Some(_) => outcome
                        .members
                        .iter()
                        .for_each(|it| tally.count(it.header.name(), false, units, &new_exports)),
                    None => tally.count(&task.name, true, units, &new_exports),
                }
            }
            match outcome.messages.is_empty() {
                true => self.talkative.remove(&place),
                false => self.talkative.insert(place),
            };
            let memory_bytes = task.unit.as_ref().map_or(0, |unit| memory_bytes(unit, outcome));
            self.memory_bytes = self.memory_bytes + memory_bytes - last.map_or(0, |last| last.memory_bytes);
            task.last = Some(Finished { unit: task.unit.clone(), done, memory_bytes });
        }
        adds_as_before
    }

    /// Makes `after` anew.
    fn assemble(&mut self, db: &Database) -> Change {
        let mut after = if db.remembers() { self.before.clone() } else { take(&mut self.before) };
        self.tasks.iter().flat_map(Task::outcome).for_each(|outcome| outcome.apply(&mut after));
        if !db.remembers() && self.step.is_some() {
            self.said = self.messages().cloned().collect();
            (self.tasks, self.talkative) = Default::default();
        }
        Change::between(&replace(&mut self.after, after), &self.after)
    }
}

impl Task {
    fn outcome(&self) -> Option<&Outcome> {
        Some(&self.last.as_ref()?.done.product.outcome)
    }
}

fn works(tasks: &[Task], places: &[usize]) -> Vec<Work> {
    places.iter().map(|&place| tasks[place].work).collect()
}

fn instruction_count(unit: &Unit) -> usize {
    unit.members.iter().flat_map(|member| &member.body).map(|body| body.peek().inst_count()).sum()
}

fn memory_bytes(unit: &Unit, outcome: &Outcome) -> usize {
    let changed = unit.members.iter().zip(&outcome.members).filter(|(old, new)| old.body != new.body);
    let insts: usize = changed.flat_map(|(_, new)| &new.body).map(|body| body.inst_count()).sum();
    UNIT_BYTES * unit.members.len() + INST_BYTES * insts
}
