//! How the addresses of a loop's accesses advance, and which iterations of two accesses meet.

use swell_ir::{Body, Flags, Inst, Op, Symbols, Value};

use crate::{
    ANY_SIZE, AliasAnalysis, Base, Extension, Location, Loop, Loops, declared_scopes, strip_constant_offset,
};

#[derive(Clone, Copy, Debug)]
pub struct LoopAccess {
    pub inst: Inst,
    pub location: Location,
    pub writes: bool,
    /// The bytes from one iteration's address to the next one's, if that is a constant.
    pub stride: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependence {
    None,
    /// The second access touches what the first did this many iterations earlier, and nothing else of it.
    Distance(i64),
    Unknown,
}

/// A loop's loads and stores in the order of its blocks. `None` if anything else in it touches memory
/// or may not return, or if it has several latches.
pub fn loop_accesses(
    body: &Body,
    symbols: &dyn Symbols,
    aliases: &mut AliasAnalysis,
    loops: &Loops,
    id: Loop,
) -> Option<Vec<LoopAccess>> {
    let latch = loops.latch(id, body)?;
    let step = |value: Value, extension: Extension| {
        let (phi, op, _) = match body.def(value) {
            _ if loops.is_invariant(id, body, value) => return Some(0),
            def => def?,
        };
        (op == Op::Phi && body.block_of(phi) == loops.header(id))
            .then(|| phi_step(body, phi, body.incoming_from(phi, latch), extension))?
    };
    let mut accesses = Vec::new();
    for inst in loops.blocks(id).iter().flat_map(|&block| body.insts(block)) {
        let effects = body.memory_effects(inst, symbols);
        if effects.is_empty() && body.returns(inst, symbols) || !declared_scopes(body, inst).is_empty() {
            continue;
        }
        body.op(inst).access().filter(|access| access.is_plain())?;
        let location = aliases.location(body, inst)?;
        let stem = aliases.stem(location.stem);
        let base = if let Base::Value(base) = stem.base { step(base, Extension::None) } else { Some(0) };
        let add_term = |sum: i64, term: &crate::Term| {
            sum.checked_add(step(term.value, term.extension)?.checked_mul(term.scale)?)
        };
        let stride = base.and_then(|base| stem.terms.iter().try_fold(base, add_term));
        accesses.push(LoopAccess { inst, location, writes: effects.writes(), stride });
    }
    Some(accesses)
}

/// The constant that an iteration adds to a phi, if its extension grows by the same.
pub fn phi_step(body: &Body, phi: Inst, next: Value, extension: Extension) -> Option<i64> {
    if body.ty(phi).is_ptr() {
        let (base, offset) = strip_constant_offset(body, next);
        return (base == phi.into()).then_some(offset);
    }
    let (add, Op::Add, &[from, step]) = body.def(next)? else { return None };
    let (promise, step) = match extension {
        Extension::None => (Flags::empty(), body.as_signed(step)?),
        Extension::Sign | Extension::Either => (Flags::NSW, body.as_signed(step)?),
        Extension::Zero => (Flags::NUW, body.as_int(step)? as i128),
    };
    step.try_into().ok().filter(|_| from == phi.into() && body.flags(add).contains(promise))
}

impl LoopAccess {
    pub fn dependence(&self, body: &Body, aliases: &mut AliasAnalysis, second: &LoopAccess) -> Dependence {
        let (a, b) = (self.location, second.location);
        // Alias scopes speak of one iteration only, so metadata is left out.
        let anywhere = |location| Location { size: ANY_SIZE, inst: None, ..location };
        if !self.writes && !second.writes || !aliases.may_alias(body, &anywhere(a), &anywhere(b)) {
            return Dependence::None;
        }
        let Some(stride) = self
            .stride
            .filter(|stride| a.stem == b.stem && a.size == b.size && stride.unsigned_abs() >= a.size.max(1))
        else {
            return Dependence::Unknown;
        };
        let distance = a.offset.wrapping_sub(b.offset);
        match distance.rem_euclid(stride) as u64 {
            0 => Dependence::Distance(distance / stride),
            rest if rest >= a.size && rest + a.size <= stride.unsigned_abs() => Dependence::None,
            _ => Dependence::Unknown,
        }
    }
}
