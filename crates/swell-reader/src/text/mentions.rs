//! Where names are defined and used, from tokens alone, so that broken text has answers too.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::lexer::{Kind, Lexer};

/// Two mentions are of the same thing if their namespaces and names are equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mention<'a> {
    pub namespace: Namespace,
    pub name: Cow<'a, [u8]>,
    /// With the sigil, but without a label's colon.
    pub span: Range<usize>,
    pub is_definition: bool,
    /// The entity at the top level that this is part of.
    pub entity: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Namespace {
    Global,
    Comdat,
    Type,
    Metadata,
    Attributes,
    /// The values and blocks of the function that starts at this offset.
    Local(usize),
}

/// In the order of the text.
pub fn mentions(text: &[u8]) -> Vec<Mention<'_>> {
    let mut found = Vec::new();
    let mut token = Lexer::new(text, if text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 });
    while token.kind != Kind::End {
        let first = found.len();
        let entity = read_entity(&mut token, &mut found);
        let own = &mut found[first..];
        let is_local = |mention: &Mention| matches!(mention.namespace, Namespace::Local(_));
        let locals: FxHashSet<_> =
            own.iter().filter(|it| it.is_definition && is_local(it)).map(|it| it.name.clone()).collect();
        for mention in own {
            mention.entity = entity.clone();
            if is_local(mention) && !locals.contains(&mention.name) {
                mention.namespace = Namespace::Type;
            }
        }
    }
    found
}

fn is_opening(token: &Lexer<'_>) -> bool {
    matches!(token.word(), b"define" | b"declare" | b"attributes" | b"target" | b"source_filename")
        && token.peek().kind != Kind::Punct(b'(')
}

/// Reads up to the next entity.
fn read_entity<'a>(token: &mut Lexer<'a>, found: &mut Vec<Mention<'a>>) -> Range<usize> {
    let first = *token;
    let is_function = matches!(first.word(), b"define" | b"declare");
    let (mut previous, mut is_named) = (first, false);
    // All open brackets, and the parentheses among them.
    let (mut depth, mut parentheses) = (0_usize, 0_usize);
    loop {
        let next = token.peek();
        let is_assigned = next.kind == Kind::Punct(b'=');
        let has_sigil = matches!(token.kind, Kind::Local | Kind::Global | Kind::Comdat | Kind::Meta);
        let ends = is_opening(token) || has_sigil && is_assigned && (depth == 0 || token.kind != Kind::Local);
        if token.kind == Kind::End || ends && token.start != first.start {
            return first.start..previous.end;
        }
        let is_parameter =
            (depth, parentheses) == (1, 1) && !matches!(previous.kind, Kind::Punct(b'(' | b','));
        let mention = match token.kind {
            Kind::Global => Some((
                Namespace::Global,
                is_assigned || is_function && !std::mem::replace(&mut is_named, true),
            )),
            Kind::Local if is_function => Some((Namespace::Local(first.start), is_assigned || is_parameter)),
            Kind::Label if is_function && parentheses == 0 => Some((Namespace::Local(first.start), true)),
            Kind::Local => Some((Namespace::Type, is_assigned)),
            Kind::Comdat => Some((Namespace::Comdat, is_assigned)),
            Kind::Meta if is_assigned || token.id().is_some() => Some((Namespace::Metadata, is_assigned)),
            Kind::Hash if token.id().is_some() => Some((Namespace::Attributes, is_assigned)),
            _ => None,
        };
        match token.kind {
            Kind::Punct(b'{' | b'[' | b'(') => depth += 1,
            Kind::Punct(b'}' | b']' | b')') => depth = depth.saturating_sub(1),
            _ => {}
        }
        parentheses += usize::from(token.kind == Kind::Punct(b'('));
        parentheses = parentheses.saturating_sub(usize::from(token.kind == Kind::Punct(b')')));
        if let Some((namespace, is_definition)) = mention {
            let span = token.start..token.end - usize::from(token.kind == Kind::Label);
            found.push(Mention { namespace, name: token.content(), span, is_definition, entity: 0..0 });
        }
        previous = std::mem::replace(token, next);
    }
}
