//! Finds several errors in one text.
//!
//! A body's reader goes on at the next statement. An entity outside bodies that cannot be read is
//! blanked out, so that offsets stay as they are, and the text is opened again.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use swell_ir::{Diagnostic, Place};

use crate::{MAX_ERRORS, Options, Unit, mentions};

/// Checks a text again and again, reading only the bodies that it has not found sound before.
#[derive(Default)]
pub struct Checker {
    sound: FxHashSet<u128>,
    /// The last text that could be opened.
    last: Option<Unit>,
}

impl Checker {
    /// The first errors, in order of place.
    pub fn check(&mut self, mut bytes: Arc<Vec<u8>>) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        // The names that blanked entities define. That they are missing is no news.
        let mut lost: FxHashSet<Vec<u8>> = FxHashSet::default();
        let is_news = |error: &Diagnostic, bytes: &[u8], lost: &FxHashSet<Vec<u8>>| {
            span(error).and_then(|span| bytes.get(span)).is_none_or(|token| !lost.contains(token))
        };
        for _ in 0..MAX_ERRORS {
            let error =
                match Unit::open_after(self.last.as_ref(), bytes.clone(), Options { content_names: true }) {
                    Ok(unit) => {
                        errors.extend(unit.check_target().err());
                        errors.extend(self.check_bodies(&unit, &|error| is_news(error, &bytes, &lost)));
                        self.last = Some(unit);
                        break;
                    }
                    Err(error) => error,
                };
            let entity = span(&error).map(|span| entity_at(&bytes, span.start));
            errors.extend(is_news(&error, &bytes, &lost).then_some(error));
            let entity = entity.filter(|entity| !bytes[entity.clone()].trim_ascii().is_empty());
            // What has no function is most likely no IR, and each of its lines would be an error.
            let Some(entity) = entity.filter(|_| memchr::memmem::find(&bytes, b"define").is_some()) else {
                break;
            };
            let text = &mut Arc::make_mut(&mut bytes)[entity];
            let defined = mentions(text).into_iter().find(|mention| mention.is_definition);
            lost.extend(defined.map(|mention| text[mention.span].to_vec()));
            for byte in text.iter_mut().filter(|byte| **byte != b'\n') {
                *byte = b' ';
            }
        }
        errors.sort_by_key(|error| span(error).map(|span| span.start));
        errors.dedup_by(|later, earlier| later.place == earlier.place);
        errors.truncate(MAX_ERRORS);
        errors
    }

    fn check_bodies(&mut self, unit: &Unit, is_news: &dyn Fn(&Diagnostic) -> bool) -> Vec<Diagnostic> {
        let (mut errors, known) = (Vec::new(), std::mem::take(&mut self.sound));
        for (name, function) in unit.symbols().functions.iter().filter(|(name, _)| unit.is_defined(name)) {
            // The verifier looks at the header too.
            let key = unit.key(name) ^ function.header.content_hash();
            if !known.contains(&key) {
                if errors.len() >= MAX_ERRORS {
                    continue;
                }
                let found = unit.errors(name);
                if !found.is_empty() {
                    errors.extend(found.into_iter().filter(is_news));
                    continue;
                }
            }
            self.sound.insert(key);
        }
        errors
    }
}

fn span(error: &Diagnostic) -> Option<Range<usize>> {
    if let Place::Text(span) = &error.place { Some(span.clone()) } else { None }
}

/// The lines of the entity that `offset` is in, by their looks: brackets cannot be trusted here.
fn entity_at(bytes: &[u8], offset: usize) -> Range<usize> {
    const OPENINGS: [&str; 10] =
        ["define", "declare", "attributes", "target", "source_filename", "module", "@", "%", "!", "$"];
    let mut entity = 0..0;
    let (mut is_in_body, mut is_over) = (false, true);
    for line in bytes.split_inclusive(|&byte| byte == b'\n') {
        let opens = |words: &[&str]| words.iter().any(|word| line.starts_with(word.as_bytes()));
        let starts = is_over || opens(if is_in_body { &OPENINGS[..3] } else { &OPENINGS });
        if starts && entity.end > offset {
            break;
        }
        if starts {
            entity.start = entity.end;
            is_in_body = line.trim_ascii_start().starts_with(b"define");
        }
        entity.end += line.len();
        is_over = !is_in_body
            || line.trim_ascii_start().starts_with(b"}")
            || starts && line.trim_ascii_end().ends_with(b"}");
    }
    entity
}
