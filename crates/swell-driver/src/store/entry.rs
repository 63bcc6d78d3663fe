//! The stored form of a unit's product. It leaves out what whoever holds the unit has already.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use swell_codegen::emit::Compiled;
use swell_engine::{Code, Product};
use swell_ir::{Diagnostic, Function, Hashed, Header, Name, Revision, SourceMap, Variable};
use swell_pass::{Env, Export, Finished, Known, Message, Outcome, Unit};

use super::key::Digests;
use super::{Key, decode, encode};

#[derive(Serialize, Deserialize)]
struct Entry {
    members: Vec<Member>,
    /// For each member, if the stage exports any.
    exports: Vec<Option<Inlinable>>,
    warnings: Vec<Diagnostic>,
    new_functions: Vec<Header>,
    new_variables: Vec<Variable>,
    code: Option<Compiled>,
}

/// The parts of a function that the stage has changed.
#[derive(Serialize, Deserialize)]
struct Member {
    header: Option<Hashed<Header>>,
    /// Encoded by itself, which is what its digest is taken of.
    body: Option<Vec<u8>>,
    source: Option<SourceMap>,
}

#[derive(Serialize, Deserialize)]
struct Inlinable {
    /// Each is one of the unit's own, or one that a callee brings along.
    symbols: Vec<(Name, Key)>,
    recursive: bool,
}

/// `None` for a product with an error or with output to show, which is made again each time.
pub fn write(Product { outcome, code }: &Product, unit: &Unit, digests: &Digests) -> Option<Vec<u8>> {
    let Outcome { members, exports, messages, new_functions, new_variables } = outcome;
    let warning = |message: &Message| match message {
        Message::Warning(warning) => Some(warning.clone()),
        _ => None,
    };
    let warnings = messages.iter().map(warning).collect::<Option<_>>()?;
    let member = |(old, new): (&Function, &Function)| Member {
        header: (old.header != new.header).then(|| new.header.clone()),
        body: new.body.as_ref().filter(|_| old.body != new.body).map(|body| {
            let encoded = encode(body);
            digests.note_body(body, &encoded);
            encoded
        }),
        source: new.source.as_deref().filter(|_| old.source != new.source).cloned(),
    };
    let inlinable = |finished: &Hashed<Finished>| Inlinable {
        symbols: finished.env.0.iter().map(|(name, known)| (name.clone(), digests.of_known(known))).collect(),
        recursive: finished.recursive,
    };
    Some(encode(&Entry {
        members: unit.members.iter().zip(members).map(member).collect(),
        exports: exports.iter().map(|export| export.finished.as_ref().map(inlinable)).collect(),
        warnings,
        new_functions: new_functions.clone(),
        new_variables: new_variables.clone(),
        code: code.as_ref().map(|code| Compiled::clone(&crate::built::compiled(code))),
    }))
}

/// `env` is the unit's, with the exports of its callees.
pub fn read(bytes: &[u8], unit: &Unit, env: &Env, digests: &Digests) -> Option<Product> {
    let entry: Entry = decode(bytes)?;
    let mut members = Vec::new();
    for (old, Member { header, body, source }) in unit.members.iter().zip(entry.members) {
        let mut function = old.clone();
        if let Some(encoded) = body {
            digests.note_body(function.body.insert(decode::<Revision>(&encoded)?), &encoded);
        }
        function.header = header.unwrap_or(function.header);
        function.source = source.map(Arc::new).or(function.source);
        members.push(function);
    }
    let mut exports = Vec::new();
    for (member, inlinable) in members.iter().zip(entry.exports) {
        let finished = match inlinable {
            Some(Inlinable { symbols, recursive }) => {
                Some(Finished::new(member.clone(), find(&symbols, &members, env, digests)?, recursive))
            }
            None => None,
        };
        exports.push(Export { header: member.header.clone(), finished });
    }
    let outcome = Outcome {
        members,
        exports,
        messages: entry.warnings.into_iter().map(Message::Warning).collect(),
        new_functions: entry.new_functions,
        new_variables: entry.new_variables,
    };
    Some(Product { outcome, code: entry.code.map(|code| Arc::new(code) as Code) })
}

/// Looks for `symbols` among the members as the stage left them, in `env`, and in what its callees bring along.
fn find(symbols: &[(Name, Key)], members: &[Function], env: &Env, digests: &Digests) -> Option<Env> {
    let own = |it: &Function| {
        (it.header.name().clone(), Known::Function { header: it.header.clone(), finished: None })
    };
    let members = Env(members.iter().map(own).collect());
    let mut missing: FxHashMap<&Name, &Key> = symbols.iter().map(|(name, key)| (name, key)).collect();
    let (mut found, mut seen, mut open) = (FxHashMap::default(), FxHashSet::default(), vec![&members, env]);
    while !missing.is_empty() {
        for (name, known) in &open.pop()?.0 {
            if missing.get(name).is_some_and(|key| **key == digests.of_known(known)) {
                missing.remove(name);
                found.insert(name, known);
            }
            if let Known::Function { finished: Some(finished), .. } = known
                && seen.insert(finished)
            {
                open.push(&finished.env);
            }
        }
    }
    Some(Env(symbols.iter().map(|(name, _)| (name.clone(), found[name].clone())).collect()))
}
