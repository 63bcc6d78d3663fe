//! Declares the intrinsics of the large families, which no table describes, from their first call.

use std::ops::Range;

use swell_ir::{Attr, AttrList, CallConv, Function, Hashed, Header, MemoryEffects, Module, Symbol};

use super::lexer::{Kind, Lexer};
use super::parser::{Parser, name_of};
use super::{Global, Text};
use crate::Result;
use crate::upgrade::Builtin;

const PREFIX: &[u8] = b"@llvm.amdgcn.";
/// How far before the callee `call` may be.
const MAX_HEAD_BYTES: usize = 256;

/// The first row that a name starts with gives its effects on memory, and whether it is convergent.
const FAMILIES: &[(&str, MemoryEffects, bool)] = &[
    ("cvt.", MemoryEffects::empty(), false),
    ("mfma.", MemoryEffects::empty(), true),
    ("smfmac.", MemoryEffects::empty(), true),
    ("wmma.", MemoryEffects::empty(), true),
    ("swmmac.", MemoryEffects::empty(), true),
    ("image.store.", MemoryEffects::WRITE, false),
    ("image.atomic.", MemoryEffects::ALL, false),
    ("image.", MemoryEffects::READ, false),
];

impl Text {
    /// Whether a stretch of `bytes` mentions an intrinsic that only a call would declare.
    pub(super) fn declares_implicitly(&self, bytes: &[u8], stretch: Range<usize>) -> bool {
        memchr::memmem::find_iter(&bytes[stretch.clone()], PREFIX).any(|offset| {
            let callee = stretch.start + offset;
            let name = || String::from_utf8_lossy(Lexer::new(bytes, callee).spelling()).into_owned();
            FAMILIES.iter().any(|row| bytes[callee + PREFIX.len()..].starts_with(row.0.as_bytes()))
                && !self.symbols.contains_key(&name().as_str().into())
                && Builtin::from_name(&name()).is_none()
        })
    }

    /// Whatever cannot be read here is an error only if its body is read.
    pub(super) fn declare_undeclared(&mut self, module: &mut Module) {
        let bytes = self.bytes.clone();
        for callee in memchr::memmem::find_iter(&bytes, PREFIX) {
            let rest = &bytes[callee + PREFIX.len()..];
            let Some(&(_, memory, convergent)) =
                FAMILIES.iter().find(|row| rest.starts_with(row.0.as_bytes()))
            else {
                continue;
            };
            let (name, from) =
                (self.parser(callee).token.spelling().to_vec(), callee.saturating_sub(MAX_HEAD_BYTES));
            let is_new = !self.globals.contains_key(&name[..])
                && Builtin::from_name(&String::from_utf8_lossy(&name)).is_none();
            let call = memchr::memmem::rfind(&bytes[from..callee], b"call").filter(|_| is_new);
            let Some(Ok(mut header)) = call.map(|call| self.parser(from + call).header_of_call()) else {
                continue;
            };
            if header.name().as_bytes() == name {
                let attrs = &mut header.attrs.function;
                attrs.memory = memory;
                attrs.flags = Attr::NO_UNWIND | Attr::WILL_RETURN | Attr::NO_SYNC;
                attrs.flags.set(Attr::CONVERGENT, convergent);
                self.globals
                    .insert(name.into(), Global { name: header.name().clone(), space: None, builtin: None });
                module.functions.insert(
                    header.name().clone(),
                    Function { header: Hashed::new(header), body: None, source: None },
                );
            }
        }
    }
}

impl Parser<'_> {
    fn header_of_call(&mut self) -> Result<Header> {
        self.expect_word(b"call")?;
        self.flags();
        self.attrs()?;
        let ret = self.any_type()?;
        let name = name_of(&self.expect_kind(Kind::Global, "a callee")?)?;
        self.expect(b'(')?;
        let params = self.list(b')', |p| {
            let ty = p.ty()?;
            p.attrs()?;
            if p.token.kind == Kind::Local {
                p.bump();
            } else {
                p.constant(ty)?;
            }
            Ok(ty)
        })?;
        let symbol = Symbol { name, ..Symbol::default() };
        Ok(Header {
            symbol,
            ret,
            params,
            variadic: false,
            conv: CallConv::default(),
            attrs: AttrList::default(),
        })
    }
}
