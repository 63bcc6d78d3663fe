//! A body's key: a hash of its text in which each reference to something outside it is replaced by
//! what it stands for. Comments, debug records and positions are left out.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::hash::{Hash, Hasher};
use std::ops::Range;

use rustc_hash::FxHashMap;
use swell_ir::{ContentHasher, Header, content_hash};

use super::lexer::{Kind, Lexer};
use super::parser::Parser;
use super::{Definition, Text};
use crate::{Result, upgrade};

pub(super) fn key(text: &Text, header: &Header, definition: &Definition) -> u128 {
    let mut hasher = ContentHasher::default();
    (header.ret, &header.params).hash(&mut hasher);
    for offset in &definition.params {
        offset.map(|offset| Lexer::new(&text.bytes, offset).text()).hash(&mut hasher);
    }
    // A body that cannot be keyed cannot be read either, and then its key does not matter.
    if let Err(error) = hash_body(text, definition, &mut hasher) {
        text.noting_absence(None::<()>);
        (error, &text.bytes[definition.body.clone()]).hash(&mut hasher);
    }
    hasher.finish_wide()
}

fn hash_body(text: &Text, definition: &Definition, hasher: &mut ContentHasher) -> Result<()> {
    let (bytes, end) = (&text.bytes[..], definition.body.end);
    let mut parser = text.parser(end);
    let mut number = upgrade::first_use_numbering();
    let (mut nodes, mut groups) = (FxHashMap::default(), FxHashMap::default());
    let params = definition.params.iter().flatten().map(|&offset| Lexer::new(bytes, offset).content());
    let mut names = params.zip(0..).collect();
    let (mut copied, mut offset) = (definition.body.start, definition.body.start);
    for start in Stops::new(text, definition.body.clone()) {
        if start < offset {
            continue;
        }
        let meaning = if bytes[start] == b';' {
            offset = memchr::memchr2(b'\n', b'\r', &bytes[start..end]).map_or(end, |length| start + length);
            None
        } else {
            let token = Lexer::new(bytes, start);
            offset = token.end;
            parser.token = token;
            match (token.kind, token.id()) {
                (Kind::Meta, Some(id)) => Some(match nodes.get(&id) {
                    Some(&hash) => hash,
                    None => {
                        let hash = content_hash(&parser.metadata()?.map(|node| node.renumbered(&mut number)));
                        *nodes.entry(id).or_insert(hash)
                    }
                }),
                (Kind::Meta, None)
                    if upgrade::is_positional(token.spelling()) && token.peek().id().is_some() =>
                {
                    offset = token.peek().end;
                    None
                }
                (Kind::Hash, None) => {
                    parser.token.bump();
                    offset = parser.token.end + parser.bracketed(b'(')?.len() + 1;
                    None
                }
                _ => match reference(&mut parser, &mut names, &mut groups)? {
                    Some(hash) => Some(hash),
                    None => continue,
                },
            }
        };
        let kept = &bytes[copied..start];
        hasher.write(if meaning.is_some() { kept } else { kept.trim_ascii_end() });
        if let Some(hash) = meaning {
            hasher.write_u8(0);
            hasher.write_u128(hash);
        }
        copied = offset;
    }
    hasher.write(&bytes[copied.min(end)..end]);
    Ok(())
}

/// The offsets in a body at which a string, a comment or a reference may start. They are rare, so
/// bytes are tested a block at a time, in a loop without branches that the compiler vectorizes.
struct Stops<'a> {
    bytes: &'a [u8],
    /// What is still to be tested.
    rest: Range<usize>,
    /// Whether a type may have a name that starts with a digit, and one that does not.
    types: (bool, bool),
    /// A bit for each stop of the block that ends where `rest` starts.
    found: u64,
}

const BLOCK: usize = u64::BITS as usize;
/// Multiplying by this moves the lowest bits of eight bytes into the highest byte.
const GATHER: u64 = 0x0102_0408_1020_4080;

impl<'a> Stops<'a> {
    fn new(text: &'a Text, body: Range<usize>) -> Stops<'a> {
        let types = (text.numbered_types, !text.types.is_empty());
        Stops { bytes: &text.bytes[..body.end], rest: body, types, found: 0 }
    }

    /// The last byte is only looked ahead to.
    fn test(&self, block: &[u8; BLOCK + 1]) -> u64 {
        let mut flags = [0; BLOCK];
        for (index, flag) in flags.iter_mut().enumerate() {
            let (byte, is_number) = (block[index], block[index + 1].wrapping_sub(b'0') < 10);
            let may_be_type = is_number & self.types.0 | !is_number & self.types.1;
            let is_mark = (byte.wrapping_sub(b'!') <= b'#' - b'!') | (byte == b';') | (byte == b'@');
            *flag = u8::from(is_mark | (byte == b'%') & may_be_type);
        }
        let gather =
            |bits: u64, word: &[u8; 8]| bits << 8 | u64::from_le_bytes(*word).wrapping_mul(GATHER) >> 56;
        flags.as_chunks().0.iter().rev().fold(0, gather)
    }
}

impl Iterator for Stops<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        while self.found == 0 {
            let rest = self.bytes.get(self.rest.clone()).filter(|rest| !rest.is_empty())?;
            self.found = match rest.first_chunk() {
                Some(block) => self.test(block),
                None => self.test(&std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0))),
            };
            self.rest.start += BLOCK;
        }
        let index = self.found.trailing_zeros() as usize;
        self.found &= self.found - 1;
        Some(self.rest.start - BLOCK + index)
    }
}

/// The meaning of a global, an attribute group or a named type. `None` where the text says all.
fn reference<'a>(
    parser: &mut Parser<'a>,
    names: &mut FxHashMap<Cow<'a, [u8]>, usize>,
    groups: &mut FxHashMap<Option<u32>, u128>,
) -> Result<Option<u128>> {
    let (text, token) = (parser.text, parser.token);
    Ok(match token.kind {
        Kind::Global => text
            .noting_absence(text.globals.get(&*token.content()))
            .filter(|global| global.builtin.is_none())
            .map(|global| content_hash(&(&global.name, global.space))),
        Kind::Hash => Some(match groups.entry(token.id()) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(entry) => *entry.insert(content_hash(&parser.group()?)),
        }),
        Kind::Local if text.types.contains_key(&*token.content()) => {
            // A value may have a type's name, so which mentions share a name counts too.
            let next = names.len();
            let name = *names.entry(token.content()).or_insert(next);
            Some(content_hash(&(parser.named_type()?, name)))
        }
        _ => None,
    })
}
