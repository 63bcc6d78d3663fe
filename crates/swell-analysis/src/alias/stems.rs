//! Takes pointers apart into a stem and a constant offset, and numbers the stems.

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swell_ir::{Attr, Block, Body, ConstKind, Constant, Header, Name, Op, Symbols, Value, index_type, space};

use super::linear::{Extension, Linear, Term};
use super::objects::{self, Object};
use crate::{constant_address, gep_step, known_bits};

/// An address with more terms becomes the base of a new stem.
const MAX_TERMS: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StemId(u32);
entity_impl!(StemId, "stem");

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    Value(Value),
    Global(Name),
    /// Address zero, from which LDS variables lie at constant offsets once they are laid out.
    Zero,
}

/// An address up to a constant offset.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stem {
    pub base: Base,
    pub terms: SmallVec<[Term; 4]>,
    /// The most telling address space that the pointer has been in.
    pub space: u32,
    pub object: Object,
    /// Whether nothing can change the memory there while the function runs.
    pub constant: bool,
}

impl Stem {
    /// The values from which the address is computed.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        let base = if let Base::Value(base) = self.base { Some(base) } else { None };
        base.into_iter().chain(self.terms.iter().map(|term| term.value))
    }

    /// The least and the most that the terms add, if those are moderate.
    pub(super) fn bounds(&self, body: &Body, header: &Header) -> Option<(i64, i64)> {
        self.terms.iter().try_fold((0, 0), |(low, high), term| {
            // A pass may have replaced it since.
            let value =
                Some(term.value).filter(|value| value.as_inst().is_none_or(|def| !body.is_removed(def)))?;
            let known = known_bits(body, header, value);
            let ends = if term.extension == Extension::Zero {
                [known.umin(), known.umax()].map(|end| end as i128)
            } else {
                [known.smin(), known.smax()]
            };
            let [a, b] =
                ends.map(|end| i32::try_from(end.checked_mul(term.scale.into())?).ok().map(i64::from));
            Some((low + a?.min(b?), high + a?.max(b?)))
        })
    }

    /// Whether the terms in which two stems differ are multiples of a stride that keeps two accesses apart.
    pub(super) fn never_meets(&self, other: &Stem, distance: i64, size: u64, other_size: u64) -> bool {
        if self.base != other.base || size.saturating_add(other_size) > 1 << 16 {
            return false;
        }
        let own = |a: &Stem, b: &Stem| {
            a.terms.iter().filter(|term| !b.terms.contains(term)).fold(0, |all, term| all | term.scale)
        };
        let stride = 1_u64 << (own(self, other) | own(other, self) | 1 << 31).trailing_zeros();
        let rest = distance as u64 & (stride - 1);
        size <= rest && rest + other_size <= stride
    }
}

#[derive(Default)]
pub(super) struct Stems {
    stems: PrimaryMap<StemId, Stem>,
    ids: FxHashMap<Stem, StemId>,
    /// By instruction, an index into `places`; out of range if it has none.
    of_inst: Vec<u32>,
    places: Vec<(StemId, i64)>,
    of_others: FxHashMap<Value, (StemId, i64)>,
}

impl Stems {
    #[inline]
    pub fn get(&self, id: StemId) -> &Stem {
        &self.stems[id]
    }

    #[inline]
    fn known(&self, pointer: Value) -> Option<(StemId, i64)> {
        match pointer.as_inst() {
            Some(inst) => self.places.get(*self.of_inst.get(inst.index())? as usize).copied(),
            None => self.of_others.get(&pointer).copied(),
        }
    }

    #[inline]
    pub fn of(
        &mut self,
        body: &Body,
        header: &Header,
        symbols: &dyn Symbols,
        pointer: Value,
    ) -> (StemId, i64) {
        self.known(pointer).unwrap_or_else(|| self.compute(body, header, symbols, pointer))
    }

    fn compute(
        &mut self,
        body: &Body,
        header: &Header,
        symbols: &dyn Symbols,
        mut pointer: Value,
    ) -> (StemId, i64) {
        if self.of_inst.len() < body.inst_limit() {
            self.of_inst.resize(body.inst_limit(), u32::MAX);
        }
        let mut steps = SmallVec::<[_; 8]>::new();
        let mut place = loop {
            match (self.known(pointer), body.def(pointer)) {
                (Some(place), _) => break place,
                // Unreachable code may compute an address from itself.
                (_, Some((inst, Op::Gep(_) | Op::AddrSpaceCast | Op::BitCast, operands)))
                    if body.ty(operands[0]).is_ptr()
                        && body.ty(inst).is_ptr()
                        && steps.len() <= body.inst_limit() =>
                {
                    steps.push(inst);
                    pointer = operands[0];
                }
                _ => break self.root(body, header, symbols, pointer),
            }
        };
        for &inst in steps.iter().rev() {
            place = self.step(body, header, inst, place);
            self.note(inst, place);
        }
        place
    }

    fn note(&mut self, inst: swell_ir::Inst, place: (StemId, i64)) {
        self.of_inst[inst.index()] = self.places.len() as u32;
        self.places.push(place);
    }

    fn root(&mut self, body: &Body, header: &Header, symbols: &dyn Symbols, pointer: Value) -> (StemId, i64) {
        let global = body.as_constant(pointer).and_then(global_address);
        let (object, space) = objects::underlying(body, header, symbols, pointer);
        let constant = matches!(space, space::CONSTANT | space::CONSTANT_32BIT)
            || global
                .is_some_and(|(name, ..)| symbols.variable(name).is_some_and(|variable| variable.constant))
            || matches!(object, Object::Restricted(param) if header.attrs.param(param).has(Attr::READ_ONLY));
        let (base, offset) = match global {
            Some((name, offset, _)) => (Base::Global(name.clone()), offset),
            None if let Some(address) = body.as_constant(pointer).and_then(absolute_address) => {
                (Base::Zero, address)
            }
            None => (Base::Value(pointer), 0),
        };
        let stem = self.intern(Stem { base, terms: SmallVec::new(), space, object, constant });
        let place = (stem, offset);
        match pointer.as_inst() {
            Some(inst) => self.note(inst, place),
            None => _ = self.of_others.insert(pointer, place),
        }
        place
    }

    fn step(
        &mut self,
        body: &Body,
        header: &Header,
        inst: swell_ir::Inst,
        (id, offset): (StemId, i64),
    ) -> (StemId, i64) {
        let (stem, space) = (&self.stems[id], body.ty(inst).space().expect("a pointer"));
        let Some(step) = gep_step(body, inst) else {
            if stem.space != space::FLAT || space == space::FLAT {
                return (id, offset);
            }
            return (self.intern(Stem { space, ..stem.clone() }), offset);
        };
        let bits = index_type(space).bits().min(index_type(stem.space).bits());
        let mut sum = Linear { terms: SmallVec::new(), constant: offset.wrapping_add(step.offset) };
        if step.terms.is_empty() {
            sum.normalize(body, bits);
            return (id, sum.constant);
        }
        sum.terms.clone_from(&stem.terms);
        for &(index, scale) in &step.terms {
            sum.add_index(body, header, index, scale, bits, true);
        }
        sum.normalize(body, bits);
        let mut base = stem.base.clone();
        if sum.terms.len() > MAX_TERMS {
            (base, sum) = (Base::Value(inst.into()), Linear::default());
        }
        (self.intern(Stem { base, terms: sum.terms, ..*stem }), sum.constant)
    }

    /// What an address in `block` is when control comes from `pred`, in the values at the end of that.
    pub fn translate(
        &mut self,
        body: &Body,
        (header, symbols): (&Header, &dyn Symbols),
        id: StemId,
        pred: Block,
        block: Block,
    ) -> Option<(StemId, i64)> {
        let incoming = |value: Value| match value.as_inst() {
            Some(def) if body.is_removed(def) => None,
            Some(def) if body.block_of(def) == block => {
                (body.op(def) == Op::Phi).then(|| body.incoming_from(def, pred))
            }
            _ => Some(value),
        };
        let old = self.stems[id].clone();
        let (mut stem, offset) = match old.base {
            Base::Value(base) if incoming(base)? != base => {
                let (root, offset) = self.of(body, header, symbols, incoming(base)?);
                (self.stems[root].clone(), offset)
            }
            _ => (Stem { terms: SmallVec::new(), ..old.clone() }, 0),
        };
        let bits =
            Some(index_type(stem.space).bits()).filter(|&bits| bits == index_type(old.space).bits())?;
        let mut sum = Linear { terms: std::mem::take(&mut stem.terms), constant: offset };
        for &term in &old.terms {
            sum.add_term(body, header, Term { value: incoming(term.value)?, ..term }, bits);
        }
        sum.normalize(body, bits);
        Some((self.intern(Stem { terms: sum.terms, ..stem }), sum.constant))
    }
    fn intern(&mut self, stem: Stem) -> StemId {
        *self.ids.entry(stem).or_insert_with_key(|stem| self.stems.push(stem.clone()))
    }
}

/// The number that a constant pointer into LDS is.
pub fn absolute_address(pointer: &Constant) -> Option<i64> {
    let (Constant { kind: ConstKind::Expr(expr), .. }, offset) = constant_address(pointer) else {
        return None;
    };
    let start = expr.operands[0]
        .as_int()
        .filter(|_| expr.op == Op::IntToPtr && pointer.ty.space() == Some(space::LDS))?;
    Some(i64::from((start as i32).wrapping_add(offset as i32)))
}

/// The global that a constant points into, with the offset and the global's address space.
pub(super) fn global_address(mut pointer: &Constant) -> Option<(&Name, i64, u32)> {
    let mut offset = 0_i64;
    loop {
        let (base, step) = constant_address(pointer);
        offset = offset.wrapping_add(step);
        match &base.kind {
            ConstKind::Global(name) => return Some((name, offset, base.ty.space()?)),
            ConstKind::Expr(expr) if expr.op == Op::AddrSpaceCast => pointer = &expr.operands[0],
            _ => return None,
        }
    }
}
