//! What a text may take over from an earlier version of itself: the header and the key of each
//! function that is spelled as it was, provided that all it can refer to still means the same.

use std::hash::Hash;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use rustc_hash::FxHashMap;
use swell_ir::{Hashed, Header, Name};

use super::{Definition, Lazy, Text};

impl Text {
    /// Whether each type, group, node and variable of `earlier` is as it was, and no function is gone.
    /// More may be added, except types, which may share their names with values.
    pub(super) fn extends(&self, earlier: &Text) -> bool {
        let keeps_global = |spelling: &[u8], old: &super::Global| {
            let is_variable = !earlier.functions.contains_key(&old.name) && old.builtin.is_none();
            self.globals.get(spelling).is_some_and(|new| {
                // The spaces of functions are not known yet. Aliases count as changed.
                new.name == old.name && new.space == old.space.filter(|_| is_variable)
            })
        };
        self.unclosed.is_none()
            && !earlier.misses_something.load(Ordering::Relaxed)
            && self.types.len() == earlier.types.len()
            && self.keeps(&self.types, earlier, &earlier.types)
            && self.keeps(&self.groups, earlier, &earlier.groups)
            && self.keeps(&self.nodes, earlier, &earlier.nodes)
            && earlier.globals.iter().all(|(spelling, old)| keeps_global(spelling, old))
    }

    fn keeps<K: Hash + Eq, T>(
        &self,
        new: &FxHashMap<K, Lazy<T>>,
        earlier: &Text,
        old: &FxHashMap<K, Lazy<T>>,
    ) -> bool {
        fn spelling<'a, T>(text: &'a Text, entity: &Lazy<T>) -> &'a [u8] {
            text.bytes[entity.offset..entity.end].trim_ascii_end()
        }
        old.iter()
            .all(|(key, old)| new.get(key).is_some_and(|new| spelling(self, new) == spelling(earlier, old)))
    }

    /// The function at `span`, if `earlier` spells it alike.
    pub(super) fn same_function(
        &self,
        earlier: &Text,
        name: &Name,
        span: &Range<usize>,
    ) -> Option<(Hashed<Header>, Option<Definition>)> {
        let (old_span, header) = earlier.functions.get(name)?;
        let moved = |offset: usize| offset - old_span.start + span.start;
        let definition = |old: &Definition| Definition {
            name: moved(old.name),
            params: old.params.iter().map(|offset| offset.map(moved)).collect(),
            subprogram: old.subprogram.map(moved),
            body: moved(old.body.start)..moved(old.body.end),
            key: old.key.clone(),
        };
        let is_same = self.bytes[span.clone()] == earlier.bytes[old_span.clone()];
        is_same.then(|| (header.clone(), earlier.definitions.get(name).map(definition)))
    }

    /// Keys cover the address spaces of functions, which are known only once all headers are.
    pub(super) fn forget_outdated_keys(&mut self, earlier: &Text) {
        if earlier.globals.iter().any(|(spelling, old)| self.globals[spelling].space != old.space) {
            self.definitions.values_mut().for_each(|definition| definition.key = OnceLock::new());
        }
    }
}
