//! `memcpy`, `memmove` and `memset`.

use swell_ir::{Align, Body, Inst, Intrinsic, Value};

#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// Operand 0.
    pub destination: Value,
    /// Operand 1 of a copy.
    pub source: Option<Value>,
    pub size: Option<u64>,
}

impl Transfer {
    #[inline]
    pub fn of(body: &Body, inst: Inst) -> Option<Transfer> {
        let copies = match body.intrinsic(inst)? {
            Intrinsic::Memcpy | Intrinsic::MemcpyInline | Intrinsic::Memmove => true,
            Intrinsic::Memset | Intrinsic::MemsetInline => false,
            _ => return None,
        };
        let operands = body.operands(inst);
        let size = body.as_int(operands[2]).map(|size| size as u64).filter(|&size| size < 1 << 62);
        Some(Transfer { destination: operands[0], source: copies.then_some(operands[1]), size })
    }

    /// The alignment that the call states for one of its pointers.
    pub fn align(body: &Body, inst: Inst, operand: usize) -> Align {
        body.call_site(inst).attrs.param(operand).align.unwrap_or(Align::ONE)
    }
}
