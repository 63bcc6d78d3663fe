//! Addresses as a base, a constant offset and scaled variables.

use smallvec::SmallVec;
use swell_ir::{Body, ConstKind, Constant, Flags, Inst, Op, Type, TypeKind, Value, index_type, sign_extend};

const MAX_STEPS: usize = 8;

/// `base + offset + Σ index * scale`, in bytes.
///
/// As in `getelementptr`, each index is first sign-extended or truncated to the address space's
/// index type, in which the sum wraps. `offset` and the scales are sign-extended from that type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Value,
    pub offset: i64,
    /// No index is a plain constant or comes twice, and no scale is zero.
    pub terms: SmallVec<[(Value, i64); 2]>,
    /// The flags that all the steps have.
    pub flags: Flags,
}

/// One `getelementptr`. `None` for any other instruction, and for a vector of addresses.
pub fn gep_step(body: &Body, gep: Inst) -> Option<Address> {
    let mut address = Address::at(gep.into());
    address.absorb(body).then_some(address)
}

/// Looks through a chain of `getelementptr` instructions. The base may be a constant expression,
/// which [`constant_address`] takes further.
pub fn decompose_address(body: &Body, pointer: Value) -> Address {
    let mut address = Address::at(pointer);
    for _ in 0..MAX_STEPS {
        if !address.absorb(body) {
            break;
        }
    }
    address
}

/// Looks through the `getelementptr` instructions that add just a constant.
pub fn strip_constant_offset(body: &Body, mut pointer: Value) -> (Value, i64) {
    let mut offset = 0_i64;
    for _ in 0..MAX_STEPS {
        let Some((gep, Op::Gep(_), operands)) = body.def(pointer) else { break };
        let constant = operands[1..].iter().all(|index| index.is_constant());
        let Some(step) = constant.then(|| gep_step(body, gep)).flatten().filter(|step| step.terms.is_empty())
        else {
            break;
        };
        (pointer, offset) = (step.base, wrapped(offset.wrapping_add(step.offset), body.ty(pointer)));
    }
    (pointer, offset)
}

/// Looks through a constant's `getelementptr` expressions.
pub fn constant_address(mut pointer: &Constant) -> (&Constant, i64) {
    let mut offset = 0_i64;
    while let ConstKind::Expr(expr) = &pointer.kind
        && let (Op::Gep(source), true) = (expr.op, pointer.ty.is_ptr())
        && let Some(step) = constant_gep_offset(source, &expr.operands[1..])
    {
        (pointer, offset) = (&expr.operands[0], wrapped(offset.wrapping_add(step), pointer.ty));
    }
    (pointer, offset)
}

/// The bytes that constant indices add, if they are all plain integers.
pub fn constant_gep_offset(source: Type, indices: &[Constant]) -> Option<i64> {
    let (mut ty, mut offset) = (source, 0_u64);
    for (position, index) in indices.iter().enumerate() {
        let index = sign_extend(index.as_int()?, index.ty.bits()) as u64;
        if position == 0 {
            offset = source.size().wrapping_mul(index);
        } else {
            let member = ty.member(index)?;
            (ty, offset) = (member, offset.wrapping_add(ty.member_offset(index)));
        }
    }
    Some(offset as i64)
}

fn wrapped(bytes: i64, pointer: Type) -> i64 {
    sign_extend(bytes as u128, index_type(pointer.space().expect("a pointer")).bits()) as i64
}

impl Address {
    fn at(base: Value) -> Address {
        Address { base, offset: 0, terms: SmallVec::new(), flags: Flags::INBOUNDS | Flags::NSW | Flags::NUW }
    }

    /// Takes in the `getelementptr` that defines the base, if one does.
    fn absorb(&mut self, body: &Body) -> bool {
        let Some((gep, Op::Gep(mut ty), operands)) = body.def(self.base) else { return false };
        let pointer = body.ty(gep);
        if !pointer.is_ptr() {
            return false;
        }
        for (position, &index) in operands[1..].iter().enumerate() {
            let constant = body.as_signed(index).map(|index| index as i64);
            if position > 0 {
                let outer = ty;
                let field = constant.unwrap_or(0) as u64;
                ty = outer.member(field).expect("a valid index");
                if let TypeKind::Struct { .. } = outer.kind() {
                    self.offset = self.offset.wrapping_add(outer.member_offset(field) as i64);
                    continue;
                }
            }
            let scale = ty.size() as i64;
            match (constant, self.terms.iter_mut().find(|term| term.0 == index)) {
                (Some(index), _) => self.offset = self.offset.wrapping_add(index.wrapping_mul(scale)),
                (None, Some(term)) => term.1 = wrapped(term.1.wrapping_add(scale), pointer),
                (None, None) => self.terms.push((index, wrapped(scale, pointer))),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        self.offset = wrapped(self.offset, pointer);
        self.flags &= body.flags(gep);
        self.base = operands[0];
        true
    }
}
