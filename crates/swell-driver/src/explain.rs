//! Says why each function was compiled again, by comparing its units with those of the last build.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use swell_ir::{Function, Module, Name, Revision};
use swell_pass::{Export, Known, Unit};

use crate::queries::Record;
use crate::{Redone, Stats};

const NEW: &str = "it is new";

/// The functions that a build has worked on.
#[derive(Default)]
pub struct Tally(BTreeMap<Name, Redone>);

impl Tally {
    /// Counts a unit that ran with nothing remembered.
    pub fn add(&mut self, unit: &Unit, generated: bool, stats: &mut Stats) {
        self.count(unit, generated, stats, |_| NEW.into());
    }

    fn count(
        &mut self,
        unit: &Unit,
        generated: bool,
        stats: &mut Stats,
        cause: impl Fn(&Function) -> String,
    ) {
        for member in &unit.members {
            let name = member.header.name();
            let first = || {
                stats.optimized += usize::from(!generated);
                Redone { function: name.to_string(), cause: cause(member), generated: false }
            };
            self.0.entry(name.clone()).or_insert_with(first).generated |= generated;
            stats.generated += usize::from(generated);
        }
    }

    pub fn redone(self) -> Vec<Redone> {
        self.0.into_values().collect()
    }
}

/// The input and the units of one build.
#[derive(Default)]
pub struct History {
    input: Module,
    /// By step and member.
    units: FxHashMap<(usize, Name), Record>,
}

impl History {
    pub fn new(input: Module, records: Vec<Record>) -> History {
        let mut units = FxHashMap::with_capacity_and_hasher(records.len(), Default::default());
        for record in records {
            for member in &record.unit.members {
                units.insert((record.step, member.header.name().clone()), record.clone());
            }
        }
        History { input, units }
    }

    /// The factors are measured, and include the analyses and the database's own records.
    pub fn memory_bytes(&self) -> usize {
        const UNIT_BYTES: usize = 1500;
        const INST_BYTES: usize = 200;
        let members = self
            .units
            .iter()
            .filter_map(|((_, name), it)| it.unit.members.iter().find(|it| it.header.name() == name));
        let bodies: FxHashSet<&Revision> = members.filter_map(|member| member.body.as_ref()).collect();
        UNIT_BYTES * self.units.len()
            + INST_BYTES * bodies.iter().map(|body| body.inst_count()).sum::<usize>()
    }

    /// Counts and explains the units that `ran`.
    pub fn explain(&self, before: &History, mut ran: Vec<(usize, Name)>, stats: &mut Stats) -> Vec<Redone> {
        ran.sort_by_key(|&(step, _)| step);
        let mut tally = Tally::default();
        for Record { step, unit, outcome } in ran.into_iter().filter_map(|key| self.units.get(&key)) {
            tally.count(unit, outcome.is_none(), stats, |member| self.cause(before, *step, unit, member));
        }
        tally.redone()
    }

    fn cause(&self, before: &History, step: usize, unit: &Unit, member: &Function) -> String {
        let name = member.header.name();
        let (Some(old_input), Some(input)) =
            (before.input.functions.get(name), self.input.functions.get(name))
        else {
            return NEW.into();
        };
        let old = before.units.get(&(step, name.clone())).map(|record| &record.unit);
        let old_member = old.and_then(|old| old.members.iter().find(|it| it.header.name() == name));
        let cause = match old.zip(old_member) {
            _ if old_input.body != input.body => "its body changed",
            _ if old_input.header != input.header => "its type or attributes changed",
            None => "the last build did not take it this far",
            Some((_, old)) if old.body != member.body => {
                "a whole-module pass gave it other constants or addresses"
            }
            Some((_, old)) if old.header != member.header => "a whole-module pass gave it other attributes",
            Some((old, _)) if old.members != unit.members => {
                "another function in its cycle of references changed"
            }
            Some((old, _)) => return self.changed_symbol(before, step, old, unit),
        };
        cause.into()
    }

    fn changed_symbol(&self, before: &History, step: usize, old: &Unit, unit: &Unit) -> String {
        let differs = |&(name, known): &(&Name, &Known)| {
            old.env.0.get(name) != Some(known) || self.exports(step, name) != before.exports(step, name)
        };
        match unit.env.0.iter().find(differs) {
            Some((name, Known::Variable(_))) => format!("it uses `@{name}`, which changed"),
            Some((name, Known::Function { .. })) => format!("it calls or mentions `@{name}`, which changed"),
            None => "a build in between did not finish".into(),
        }
    }

    fn exports(&self, step: usize, name: &Name) -> Option<&[Export]> {
        Some(&self.units.get(&(step, name.clone()))?.outcome.as_ref()?.exports)
    }
}
