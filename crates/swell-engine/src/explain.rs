//! Counts the functions that a run worked on, and says why it had to.

use std::fmt;

use rustc_hash::{FxHashMap, FxHashSet};
use swell_ir::{Function, Module, Name};
use swell_pass::{Known, Unit};

use crate::change::Change;

/// The work of one run. What came from the archive is no part of it.
#[derive(Default)]
pub struct Effort {
    /// How many functions went through any stage, and through the generator.
    pub optimized: usize,
    pub generated: usize,
    /// In order of name.
    pub redone: Vec<Redone>,
}

pub struct Redone {
    pub function: Name,
    pub cause: Cause,
    pub generated: bool,
}

/// The change that first made a function's remembered work useless.
#[derive(Clone)]
pub enum Cause {
    New,
    Body,
    Header,
    NotReached,
    Rewritten,
    Attributes,
    Cycle,
    Variable(Name),
    Function(Name),
    Positions,
    Interrupted,
}

#[derive(Default)]
pub struct Tally {
    has_run: bool,
    /// What happened to the input since the last run that came to its end.
    edits: FxHashMap<Name, Cause>,
    redone: FxHashMap<Name, Redone>,
    effort: Effort,
}

impl Tally {
    pub fn note_input(&mut self, old: &Module, new: &Module, change: &Change) {
        let mut note = |name: &Name| self.note_edit(old.functions.get(name), &new.functions[name]);
        match change {
            Change::Bodies(names) => names.iter().for_each(note),
            Change::Any => new.functions.keys().for_each(&mut note),
        }
    }

    pub fn note_edit(&mut self, old: Option<&Function>, new: &Function) {
        let cause = match old {
            _ if !self.has_run => return,
            None => Cause::New,
            Some(old) if old.body != new.body => Cause::Body,
            Some(old) if old.header != new.header => Cause::Header,
            Some(_) => return,
        };
        self.edits.entry(new.header.name().clone()).or_insert(cause);
    }

    pub fn start_run(&mut self) {
        (self.redone, self.effort) = Default::default();
    }

    /// Counts work on a function. `units` are its last one and today's, if both are known, and `new_exports`
    /// the callees that its stage has just changed.
    pub fn count(
        &mut self,
        name: &Name,
        generated: bool,
        units: Option<(&Unit, &Unit)>,
        new_exports: &FxHashSet<Name>,
    ) {
        self.effort.generated += usize::from(generated);
        if let Some(known) = self.redone.get_mut(name) {
            known.generated |= generated;
            return;
        }
        let cause = match (self.edits.get(name), units) {
            _ if !self.has_run => Cause::New,
            (Some(edit), _) => edit.clone(),
            (None, Some((old, new))) => cause(name, old, new, new_exports),
            (None, None) => Cause::NotReached,
        };
        self.effort.optimized += usize::from(!generated);
        self.redone.insert(name.clone(), Redone { function: name.clone(), cause, generated });
    }

    pub fn finish_run(&mut self) -> Effort {
        let Tally { redone, mut effort, .. } =
            std::mem::replace(self, Tally { has_run: true, ..Tally::default() });
        effort.redone = redone.into_values().collect();
        effort.redone.sort_unstable_by(|a, b| a.function.cmp(&b.function));
        effort
    }
}

fn cause(name: &Name, old: &Unit, new: &Unit, new_exports: &FxHashSet<Name>) -> Cause {
    let [before, now] = [old, new].map(|unit| unit.members.iter().find(|it| it.header.name() == name));
    let Some((before, now)) = before.zip(now) else { return Cause::Cycle };
    let differs =
        |&(name, known): &(&Name, &Known)| old.env.0.get(name) != Some(known) || new_exports.contains(name);
    match new.env.0.iter().find(differs) {
        _ if before.body != now.body => Cause::Rewritten,
        _ if before.header != now.header => Cause::Attributes,
        _ if before.source != now.source => Cause::Positions,
        _ if old.members != new.members => Cause::Cycle,
        Some((name, Known::Variable(_))) => Cause::Variable(name.clone()),
        Some((name, Known::Function { .. })) => Cause::Function(name.clone()),
        None => Cause::Interrupted,
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Cause::New => "it is new",
            Cause::Body => "its body changed",
            Cause::Header => "its type or attributes changed",
            Cause::NotReached => "the last build did not take it this far",
            Cause::Rewritten => "a whole-module pass gave it other constants or addresses",
            Cause::Attributes => "a whole-module pass gave it other attributes",
            Cause::Cycle => "another function in its cycle of references changed",
            Cause::Variable(name) => return write!(f, "it uses `@{name}`, which changed"),
            Cause::Function(name) => return write!(f, "it calls or mentions `@{name}`, which changed"),
            Cause::Positions => "its names or debug information changed",
            Cause::Interrupted => "a build in between did not finish",
        })
    }
}
