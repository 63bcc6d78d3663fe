//! What an instruction does besides computing its result.

use crate::{Attr, Attrs, Body, Header, Inst, Op, Ordering, Symbols, Traits, Value, low_mask};

bitflags::bitflags! {
    /// The `memory(...)` attribute: what may be read and written.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct MemoryEffects: u8 {
        /// Through the pointers among the operands.
        const READ_ARGS = 1;
        const WRITE_ARGS = 2;
        /// State that no pointer reaches.
        const READ_HIDDEN = 4;
        const WRITE_HIDDEN = 8;
        const READ_OTHER = 16;
        const WRITE_OTHER = 32;
        const ARGS = 3;
        const HIDDEN = 12;
        const READ = 21;
        const WRITE = 42;
        const ALL = 63;
    }
}

impl Default for MemoryEffects {
    fn default() -> Self {
        Self::ALL
    }
}

impl MemoryEffects {
    pub fn reads(self) -> bool {
        self.intersects(Self::READ)
    }

    pub fn writes(self) -> bool {
        self.intersects(Self::WRITE)
    }
}

impl Body {
    pub fn callee_header<'a>(&self, inst: Inst, symbols: &'a dyn Symbols) -> Option<&'a Header> {
        symbols.function(self.direct_callee(inst)?)
    }

    /// The attributes that decide how argument `index` of a call is passed: the callee's, where it is known.
    pub fn argument_attrs<'a>(&'a self, call: Inst, index: usize, symbols: &'a dyn Symbols) -> &'a Attrs {
        match self.callee_header(call, symbols).filter(|callee| index < callee.params.len()) {
            Some(callee) => callee.attrs.param(index),
            None => self.call_site(call).attrs.param(index),
        }
    }

    /// Whether a call, or the function that it calls, has an attribute.
    pub fn call_has(&self, inst: Inst, flag: Attr, symbols: &dyn Symbols) -> bool {
        self.call_site(inst).attrs.function.has(flag)
            || self.callee_header(inst, symbols).is_some_and(|callee| callee.has(flag))
    }

    /// Volatile and ordered accesses count as writes, so that nothing drops or reorders them.
    #[inline(always)]
    pub fn memory_effects(&self, inst: Inst, symbols: &dyn Symbols) -> MemoryEffects {
        use Op::*;
        match self.op(inst) {
            Load(_) | Store(_) | AtomicRmw(..) | CmpXchg { .. } | Fence(..) | Call | Intrinsic(_) => {
                self.effects_of_access_or_call(inst, symbols)
            }
            _ => MemoryEffects::empty(),
        }
    }

    #[inline(never)]
    fn effects_of_access_or_call(&self, inst: Inst, symbols: &dyn Symbols) -> MemoryEffects {
        let op = self.op(inst);
        if let Some(access) = op.access() {
            let failure_orders = matches!(op, Op::CmpXchg { failure, .. } if failure.acquires());
            return match op {
                _ if access.ordering.acquires() || access.ordering.releases() || failure_orders => {
                    MemoryEffects::ALL
                }
                _ if access.volatile => MemoryEffects::ARGS | MemoryEffects::HIDDEN,
                Op::Load(_) if access.ordering != Ordering::Monotonic => MemoryEffects::READ_ARGS,
                Op::Store(_) if access.ordering != Ordering::Monotonic => MemoryEffects::WRITE_ARGS,
                _ => MemoryEffects::ARGS,
            };
        }
        match op {
            Op::Intrinsic(intrinsic) if self.is_volatile_intrinsic(inst) => {
                intrinsic.memory() | MemoryEffects::ARGS | MemoryEffects::HIDDEN
            }
            Op::Intrinsic(intrinsic) => intrinsic.memory(),
            Op::Call if self.is_asm_with_side_effects(inst) => MemoryEffects::ALL,
            Op::Call => {
                let callee = self.callee_header(inst, symbols).map(|callee| callee.attrs.function.memory);
                self.call_site(inst).attrs.function.memory & callee.unwrap_or_default()
            }
            _ => MemoryEffects::ALL,
        }
    }

    /// Whether an instruction must stay even if nothing uses its result.
    #[inline]
    pub fn has_side_effects(&self, inst: Inst, symbols: &dyn Symbols) -> bool {
        self.op(inst).is_terminator()
            || self.memory_effects(inst, symbols).writes()
            || !self.returns(inst, symbols)
    }

    /// Whether execution is sure to go on past an instruction.
    #[inline]
    pub fn returns(&self, inst: Inst, symbols: &dyn Symbols) -> bool {
        match self.op(inst) {
            Op::Call => self.call_has(inst, Attr::WILL_RETURN, symbols),
            Op::Intrinsic(intrinsic) => !intrinsic.is(Traits::MAY_NOT_RETURN),
            op => op != Op::Unreachable,
        }
    }

    /// Whether an instruction depends on the set of lanes that execute it together.
    #[inline]
    pub fn is_convergent(&self, inst: Inst, symbols: &dyn Symbols) -> bool {
        match self.op(inst) {
            Op::Call => self.call_has(inst, Attr::CONVERGENT, symbols),
            Op::Intrinsic(intrinsic) => intrinsic.is(Traits::CONVERGENT),
            _ => false,
        }
    }

    /// Whether an instruction may run where the program would not have run it. No load may, for all
    /// that is known here.
    pub fn is_speculatable(&self, inst: Inst, symbols: &dyn Symbols) -> bool {
        let op = self.op(inst);
        match op {
            Op::UDiv | Op::URem | Op::SDiv | Op::SRem => {
                let all_ones = low_mask(self.ty(inst).scalar_bits());
                let may_overflow = |divisor| divisor == all_ones && matches!(op, Op::SDiv | Op::SRem);
                self.splat_bits(self.operand(inst, 1))
                    .is_some_and(|divisor| divisor != 0 && !may_overflow(divisor))
            }
            Op::Call => {
                self.call_has(inst, Attr::SPECULATABLE, symbols) && !self.is_convergent(inst, symbols)
            }
            Op::Intrinsic(intrinsic) => intrinsic.is(Traits::SPECULATABLE),
            Op::Phi | Op::Alloca(..) | Op::Fence(..) => false,
            _ => !op.is_terminator() && op.access().is_none(),
        }
    }

    /// The bits of an integer or float constant, or of each lane of a constant splat.
    #[inline]
    pub fn splat_bits(&self, value: Value) -> Option<u128> {
        self.as_constant(value)?.splat_bits()
    }

    /// Whether this is a volatile `memcpy`, `memmove`, `memset` or buffer operation.
    #[inline]
    pub fn is_volatile_intrinsic(&self, inst: Inst) -> bool {
        let is_set =
            |&last: &Value| self.as_int(last).is_some_and(|flag| flag >> (self.ty(last).bits() - 1) != 0);
        self.intrinsic(inst).is_some_and(|intrinsic| intrinsic.is(Traits::VOLATILE_FLAG))
            && self.operands(inst).last().is_some_and(is_set)
    }

    fn is_asm_with_side_effects(&self, inst: Inst) -> bool {
        let callee = self.callee(inst).and_then(|callee| self.as_constant(callee));
        callee.is_some_and(|callee| matches!(&callee.kind, crate::ConstKind::Asm(asm) if asm.side_effects))
    }
}
