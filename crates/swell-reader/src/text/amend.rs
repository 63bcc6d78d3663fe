//! Moves a text on to its next version in place, if only bodies differ. Comparing bytes finds them.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use swell_ir::Name;

use super::lexer::Lexer;
use super::{Lazy, Text};

impl Text {
    /// The functions whose bodies are spelled differently in `bytes`. `None` if anything else is, and then
    /// the text stays as it was.
    pub(crate) fn amend(&mut self, bytes: &Arc<Vec<u8>>) -> Option<Vec<Name>> {
        if self.defined.is_empty() {
            self.defined = self.definitions.keys().cloned().collect();
            self.defined.sort_by_cached_key(|name| self.definitions[name].name);
        }
        let mut names = Vec::new();
        // Where each edited body ends, in the old text and in the new.
        let mut ends: Vec<(usize, usize)> = Vec::new();
        loop {
            let (old_from, new_from) = ends.last().copied().unwrap_or_default();
            let Some(distance) = first_difference(&self.bytes[old_from..], &bytes[new_from..]) else { break };
            let (name, old) = self.body_at(old_from + distance)?;
            let start = old.start.checked_sub(old_from)? + new_from;
            let end = Lexer::new(bytes, start - 1).brackets_end()? - 1;
            if self.declares_implicitly(&self.bytes, old.clone())
                || self.declares_implicitly(bytes, start..end)
            {
                return None;
            }
            names.push(name.clone());
            ends.push((old.end, end));
        }
        self.move_offsets(&ends);
        for name in &names {
            self.definitions.get_mut(name).expect("its body was found").key = OnceLock::new();
        }
        self.bytes = bytes.clone();
        Some(names)
    }

    /// The body that holds an offset, or whose closing brace is there.
    fn body_at(&self, offset: usize) -> Option<(&Name, Range<usize>)> {
        let after = self.defined.partition_point(|name| self.definitions[name].body.start <= offset);
        let name = &self.defined[after.checked_sub(1)?];
        let body = self.definitions[name].body.clone();
        (offset <= body.end).then_some((name, body))
    }

    fn move_offsets(&mut self, ends: &[(usize, usize)]) {
        if ends.iter().all(|(old, new)| old == new) {
            return;
        }
        let shift = |offset: &mut usize| {
            if let Some(&(old, new)) = ends[..ends.partition_point(|&(old, _)| old <= *offset)].last() {
                *offset = *offset - old + new;
            }
        };
        let shift_range =
            |range: &mut Range<usize>| [&mut range.start, &mut range.end].into_iter().for_each(shift);
        self.types.values_mut().flat_map(Lazy::offsets).for_each(shift);
        self.groups.values_mut().flat_map(Lazy::offsets).for_each(shift);
        self.nodes.values_mut().flat_map(Lazy::offsets).for_each(shift);
        self.symbols.values_mut().chain(&mut self.triple).chain(&mut self.data_layout).for_each(shift_range);
        self.functions.values_mut().for_each(|(span, _)| shift_range(span));
        for definition in self.definitions.values_mut() {
            // An empty body starts where it ends, but only its end moves with it.
            let mut brace = definition.body.start - 1;
            let params = definition.params.iter_mut().chain([&mut definition.subprogram]).flatten();
            params.chain([&mut definition.name, &mut brace, &mut definition.body.end]).for_each(shift);
            definition.body.start = brace + 1;
        }
        self.long_braces.clear();
    }
}

impl<T> Lazy<T> {
    fn offsets(&mut self) -> [&mut usize; 2] {
        [&mut self.offset, &mut self.end]
    }
}

fn first_difference(old: &[u8], new: &[u8]) -> Option<usize> {
    const BLOCK: usize = 1024;
    let skipped =
        BLOCK * old.chunks_exact(BLOCK).zip(new.chunks_exact(BLOCK)).take_while(|(a, b)| a == b).count();
    let same = skipped + old[skipped..].iter().zip(&new[skipped..]).take_while(|(a, b)| a == b).count();
    (same < old.len().max(new.len())).then_some(same)
}
