//! Prints attributes, calling conventions and flags.

use std::fmt::{self, Display, Formatter};

use super::{Quoted, separated};
use crate::spelling::{ACCESS_KINDS, CALL_CONVS, FLAGS, MEMORY_LOCATIONS, POINTEES};
use crate::{Attr, Attrs, CallConv, Flags, MemoryEffects, Op, Type, sign_extend};

impl Attrs {
    /// Each attribute but the quoted ones, in LLVM's order.
    pub(super) fn keywords(&self) -> Vec<String> {
        let flags = Attr::KEYWORDS.iter().filter(|&&(flag, _)| self.has(flag) && flag != Attr::NO_CAPTURE);
        let mut words: Vec<String> = flags.map(|(_, text)| text.to_string()).collect();
        let unquoted = || self.texts().iter().filter(|attr| !attr.quoted);
        words.extend(unquoted().filter(|attr| attr.value.is_empty()).map(|attr| attr.key.to_string()));
        words.extend(self.pointee.map(|(kind, ty)| format!("{}({ty})", POINTEES.spell(kind))));
        words.extend(self.align.map(|align| format!("align {}", align.bytes())));
        words.extend(self.has(Attr::NO_CAPTURE).then(|| "captures(none)".into()));
        words.extend(
            (self.dereferenceable != 0).then(|| format!("dereferenceable({})", self.dereferenceable)),
        );
        words.extend((self.memory != MemoryEffects::ALL).then(|| self.memory.to_string()));
        let superseded = |key: &str| key == "captures" && self.has(Attr::NO_CAPTURE);
        let valued = unquoted().filter(|attr| !attr.value.is_empty() && !superseded(&attr.key));
        words.extend(valued.map(|attr| format!("{}({})", attr.key, attr.value)));
        words.extend(self.range.as_deref().map(|&(ty, low, high)| {
            format!("range({ty} {}, {})", sign_extend(low, ty.bits()), sign_extend(high, ty.bits()))
        }));
        words
    }
}

impl Display for Attrs {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut words = self.keywords();
        words.extend(self.texts().iter().filter(|attr| attr.quoted).map(|attr| {
            let (key, value) = (Quoted(attr.key.as_bytes()), Quoted(attr.value.as_bytes()));
            if attr.value.is_empty() { key.to_string() } else { format!("{key}={value}") }
        }));
        f.write_str(&words.join(" "))
    }
}

/// As the attribute `memory(...)`.
impl Display for MemoryEffects {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let access = |location: MemoryEffects| {
            let kinds = [MemoryEffects::READ, MemoryEffects::WRITE];
            let kinds: MemoryEffects =
                kinds.into_iter().filter(|&kind| self.intersects(kind & location)).collect();
            if kinds.is_empty() { "none" } else { ACCESS_KINDS.spell(kinds) }
        };
        let default = access(MemoryEffects::READ_OTHER | MemoryEffects::WRITE_OTHER);
        let mut parts = Vec::from_iter((default != "none" || self.is_empty()).then(|| default.to_string()));
        let special = MEMORY_LOCATIONS.0.iter().filter(|&&(location, _)| access(location) != default);
        parts.extend(special.map(|&(location, name)| format!("{name}: {}", access(location))));
        write!(f, "memory({})", separated(parts.iter()))
    }
}

/// With a space after it; nothing for the C convention.
pub(super) fn call_conv(conv: CallConv) -> impl Display {
    fmt::from_fn(move |f| match CALL_CONVS.spell(conv) {
        _ if conv == CallConv::C => Ok(()),
        "" => write!(f, "cc {} ", conv.0),
        name => write!(f, "{name} "),
    })
}

/// An operation's keyword and those of its flags that LLVM allows on it.
pub(super) fn keyword_and_flags(op: Op, flags: Flags, ty: Type) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_str(op.keyword())?;
        let mut rest = flags & op.allowed_flags(ty);
        if matches!(op, Op::Gep(_)) && rest.intersects(Flags::INBOUNDS | Flags::NSW) {
            f.write_str(if rest.contains(Flags::INBOUNDS) { " inbounds" } else { " nusw" })?;
            rest -= Flags::INBOUNDS | Flags::NSW;
        }
        for &(flag, name) in FLAGS.0 {
            if rest.contains(flag) {
                write!(f, " {name}")?;
                rest -= flag;
            }
        }
        Ok(())
    })
}
