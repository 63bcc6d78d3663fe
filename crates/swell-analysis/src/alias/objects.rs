//! The objects that pointers point into, their sizes, and whether their addresses escape.

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};
use swell_ir::{
    Attr, Body, Header, Inst, Intrinsic, Op, PointeeKind, Symbols, Use, Value, ValueKind, content_hash, space,
};

use super::stems::global_address;
use super::{AliasAnalysis, Base, Location};
use crate::strip_constant_offset;

/// Bounds the values visited in the search for an object.
const MAX_SOURCES: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    Alloca(Inst),
    /// A variable, by the hash of its name.
    Variable(u128),
    /// The same with its class, if its address is never stored or passed.
    Unshared(u128, u8),
    /// A `noalias` or `byval` parameter.
    Restricted(usize),
    /// Any other parameter, or a global that may share its address.
    Outside,
    /// A pointer that was loaded, which can be to a local object only if that has escaped.
    Loaded,
    Unknown,
}

impl Object {
    fn local(self) -> Option<Value> {
        match self {
            Object::Alloca(alloca) => Some(alloca.into()),
            Object::Restricted(param) => Some(Value::param(param)),
            _ => None,
        }
    }
}

/// The object behind a pointer and its address space, looking through phis and selects.
pub(super) fn underlying(
    body: &Body,
    header: &Header,
    symbols: &dyn Symbols,
    pointer: Value,
) -> (Object, u32) {
    let own_space = body.ty(pointer).space().unwrap_or(space::FLAT);
    let mut sources: SmallVec<[Value; 8]> = smallvec![pointer];
    let mut found: Option<(Object, u32)> = None;
    let mut done = 0;
    while let Some(&value) = sources.get(done) {
        done += 1;
        let inputs = match body.def(value) {
            Some((_, Op::Phi, operands)) => operands,
            Some((_, Op::Select, operands)) => &operands[1..],
            Some((_, Op::Gep(_) | Op::AddrSpaceCast | Op::BitCast, operands)) => &operands[..1],
            Some((_, Op::Intrinsic(Intrinsic::Ptrmask | Intrinsic::MakeBufferRsrc), operands)) => {
                &operands[..1]
            }
            _ if body.is_undef_or_poison(value) => continue,
            _ => {
                let (object, space) = source(body, header, symbols, value);
                found = Some(found.map_or((object, space), |(old, old_space)| {
                    (either(old, object), if old_space == space { space } else { space::FLAT })
                }));
                continue;
            }
        };
        if sources.len() + inputs.len() > MAX_SOURCES {
            return (Object::Unknown, own_space);
        }
        for &input in inputs {
            if !sources.contains(&input) {
                sources.push(input);
            }
        }
    }
    let (object, space) = found.unwrap_or((Object::Unknown, own_space));
    (object, if own_space == space::FLAT { space } else { own_space })
}

fn either(a: Object, b: Object) -> Object {
    match (a, b) {
        _ if a == b => a,
        (Object::Variable(_) | Object::Outside, Object::Variable(_) | Object::Outside) => Object::Outside,
        (
            Object::Variable(_) | Object::Outside | Object::Loaded,
            Object::Variable(_) | Object::Outside | Object::Loaded,
        ) => Object::Loaded,
        _ => Object::Unknown,
    }
}

fn source(body: &Body, header: &Header, symbols: &dyn Symbols, pointer: Value) -> (Object, u32) {
    let space = body.ty(pointer).space().unwrap_or(space::FLAT);
    // The host has no address of LDS or scratch to give.
    let from_host = if space == space::FLAT && header.is_kernel() { space::GLOBAL } else { space };
    match pointer.kind() {
        ValueKind::Param(index) => {
            let attrs = header.attrs.param(index);
            let own = attrs.has(Attr::NO_ALIAS) || matches!(attrs.pointee, Some((PointeeKind::ByVal, _)));
            (if own { Object::Restricted(index) } else { Object::Outside }, from_host)
        }
        ValueKind::Inst(inst) => match body.op(inst) {
            Op::Alloca(..) => (Object::Alloca(inst), space),
            Op::Load(_) if body.ty(body.operand(inst, 0)).space() == Some(space::CONSTANT) => {
                (Object::Loaded, from_host)
            }
            Op::Load(_) => (Object::Loaded, space),
            _ => (Object::Unknown, space),
        },
        ValueKind::Const(_) => match body.as_constant(pointer).and_then(global_address) {
            Some((name, _, space)) => match symbols.variable(name) {
                // All dynamic LDS arrays start at one address.
                Some(variable) if space == space::LDS && variable.initializer.is_none() => {
                    (Object::Variable(0), space)
                }
                Some(variable) if let Some(class) = variable.attrs.settings().unshared_class => {
                    (Object::Unshared(content_hash(name), class), space)
                }
                Some(_) => (Object::Variable(content_hash(name)), space),
                None => (Object::Outside, space),
            },
            None => (Object::Unknown, space),
        },
    }
}

impl AliasAnalysis<'_> {
    pub(super) fn are_distinct(&mut self, body: &Body, a: Object, b: Object) -> bool {
        match (a, b) {
            _ if a == b => false,
            (Object::Unknown, _) | (_, Object::Unknown) => false,
            (Object::Unshared(..), _) | (_, Object::Unshared(..)) => true,
            (Object::Loaded, other) | (other, Object::Loaded) => !self.escapes(body, other),
            (Object::Variable(_), Object::Variable(_)) => true,
            _ => a.local().is_some() || b.local().is_some(),
        }
    }

    /// Whether anything but the pointers computed from it here may know an object's address.
    pub fn escapes(&mut self, body: &Body, object: Object) -> bool {
        let Some(pointer) = object.local() else { return true };
        *self.escapes.entry(pointer).or_insert_with(|| is_captured(body, self.symbols, pointer))
    }

    /// Whether a load of a location cannot fault, wherever its address is computed.
    pub fn is_dereferenceable(&self, body: &Body, location: &Location) -> bool {
        let stem = self.stem(location.stem);
        let size = match &stem.base {
            _ if !stem.terms.is_empty() => None,
            Base::Zero => None,
            Base::Global(name) => {
                let exists =
                    |variable: &&swell_ir::Variable| variable.symbol.linkage != swell_ir::Linkage::ExternWeak;
                self.symbols.variable(name).filter(exists).map(|variable| variable.ty.size())
            }
            Base::Value(base) => match base.kind() {
                ValueKind::Param(index) => {
                    let attrs = self.header.attrs.param(index);
                    let pointee = attrs.pointee.filter(|pointee| pointee.0 != PointeeKind::ElementType);
                    Some(pointee.map_or(attrs.dereferenceable, |pointee| pointee.1.size()))
                }
                ValueKind::Inst(inst) => match body.intrinsic(inst) {
                    Some(Intrinsic::DispatchPtr) => Some(64),
                    Some(Intrinsic::ImplicitargPtr) => Some(256),
                    _ => alloca_size(body, inst),
                },
                ValueKind::Const(_) => None,
            },
        };
        fits(location.offset, location.size, size)
    }
}

fn fits(offset: i64, size: u64, object_size: Option<u64>) -> bool {
    offset >= 0 && object_size.is_some_and(|limit| (offset as u64).saturating_add(size) <= limit)
}

/// The bytes that an `alloca` takes, if that is a constant.
#[inline]
pub fn alloca_size(body: &Body, inst: Inst) -> Option<u64> {
    let Op::Alloca(ty, _) = body.op(inst) else { return None };
    ty.size().checked_mul(body.as_int(body.operand(inst, 0))?.try_into().ok()?)
}

/// Whether `size` bytes at `pointer` are sure to lie in an `alloca`.
pub fn is_within_alloca(body: &Body, mut pointer: Value, size: u64) -> bool {
    let mut offset = 0_i64;
    for _ in 0..4 {
        let (base, step) = strip_constant_offset(body, pointer);
        offset = offset.wrapping_add(step);
        match body.def(base) {
            Some((_, Op::AddrSpaceCast, operands)) => pointer = operands[0],
            Some((inst, ..)) => return fits(offset, size, alloca_size(body, inst)),
            None => break,
        }
    }
    false
}

fn is_captured(body: &Body, symbols: &dyn Symbols, pointer: Value) -> bool {
    let mut pending = vec![pointer];
    let mut merges = FxHashSet::default();
    while let Some(pointer) = pending.pop() {
        for Use { inst, index } in body.uses(pointer) {
            let harmless = match body.op(inst) {
                Op::Gep(_) | Op::AddrSpaceCast | Op::BitCast | Op::Intrinsic(Intrinsic::MakeBufferRsrc) => {
                    pending.push(inst.into());
                    true
                }
                Op::Phi | Op::Select => {
                    pending.extend(merges.insert(inst).then_some(Value::from(inst)));
                    true
                }
                Op::ICmp(_) => true,
                Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) => true,
                Op::Intrinsic(_) => {
                    body.ty(pointer).space() == Some(space::BUFFER_RESOURCE)
                        && body.ty(inst).space().is_none()
                        || super::Transfer::of(body, inst).is_some()
                }
                Op::Call => {
                    let promises = |attrs: &swell_ir::AttrList| attrs.param(index).has(Attr::NO_CAPTURE);
                    promises(&body.call_site(inst).attrs)
                        || body.callee_header(inst, symbols).is_some_and(|callee| promises(&callee.attrs))
                }
                op => op.pointer_index() == Some(index),
            };
            if !harmless {
                return true;
            }
        }
    }
    false
}
