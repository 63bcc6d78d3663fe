//! A body's key: a hash of its text in which each reference to something outside it is replaced by
//! what it stands for. Comments, debug records and positions are left out.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};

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
        (error, &text.bytes[definition.body.clone()]).hash(&mut hasher);
    }
    hasher.finish_wide()
}

fn hash_body(text: &Text, definition: &Definition, hasher: &mut ContentHasher) -> Result<()> {
    let (bytes, end) = (&text.bytes[..], definition.body.end);
    let mut is_stop = [false; 256];
    b"\";!#@".iter().for_each(|&byte| is_stop[usize::from(byte)] = true);
    is_stop[usize::from(b'%')] = !text.types.is_empty();
    let numbered_types = text.numbered_types;
    let mut parser = text.parser(end);
    let mut number = upgrade::first_use_numbering();
    let mut nodes = FxHashMap::default();
    let params = definition.params.iter().flatten().map(|&offset| Lexer::new(bytes, offset).content());
    let mut names = params.zip(0..).collect();
    let (mut copied, mut offset) = (definition.body.start, definition.body.start);
    while let Some(length) = bytes[offset.min(end)..end].iter().position(|&byte| is_stop[usize::from(byte)]) {
        let start = offset + length;
        offset = start + 1;
        if bytes[start] == b'%' && bytes[offset].is_ascii_digit() && !numbered_types {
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
                _ => match reference(&mut parser, &mut names)? {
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

/// The meaning of a global, an attribute group or a named type. `None` where the text says all.
fn reference<'a>(
    parser: &mut Parser<'a>,
    names: &mut FxHashMap<Cow<'a, [u8]>, usize>,
) -> Result<Option<u128>> {
    let (text, token) = (parser.text, parser.token);
    Ok(match token.kind {
        Kind::Global => text
            .globals
            .get(&*token.content())
            .filter(|global| global.builtin.is_none())
            .map(|global| content_hash(&(&global.name, global.space))),
        Kind::Hash => Some(content_hash(&parser.group()?)),
        Kind::Local if text.types.contains_key(&*token.content()) => {
            // A value may have a type's name, so which mentions share a name counts too.
            let next = names.len();
            let name = *names.entry(token.content()).or_insert(next);
            Some(content_hash(&(parser.named_type()?, name)))
        }
        _ => None,
    })
}
