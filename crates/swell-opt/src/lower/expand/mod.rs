//! Expands the operations that need control flow or memory of their own.
//!
//! Instruction selection does everything that is straight-line code.

mod atomics;
mod division;
mod shapes;
mod transfers;
pub mod waterfall;

use swell_ir::{Body, Inst, Intrinsic, Op};
use swell_pass::Context;

pub fn run(body: &mut Body, cx: &Context) {
    type Expansion = fn(&mut Body, &Context, Inst);
    let expansion = |inst| -> Option<(Inst, Expansion)> {
        use Intrinsic::{Memcpy, MemcpyInline, Memmove, Memset, MemsetInline};
        let expand: Expansion = match body.op(inst) {
            Op::Intrinsic(Memcpy | MemcpyInline | Memmove | Memset | MemsetInline) => transfers::expand,
            Op::Call => transfers::copy_by_value_arguments,
            Op::AtomicRmw(..) | Op::CmpXchg { .. } => atomics::expand,
            Op::UDiv | Op::SDiv | Op::URem | Op::SRem if body.ty(inst).scalar_bits() > 32 => {
                division::expand_integer
            }
            Op::FRem => division::expand_float,
            _ => return None,
        };
        Some((inst, expand))
    };
    // From the back, each split moves only the instructions up to the one before.
    for (inst, expand) in body.all_insts().filter_map(expansion).collect::<Vec<_>>().into_iter().rev() {
        expand(body, cx, inst);
    }
}
