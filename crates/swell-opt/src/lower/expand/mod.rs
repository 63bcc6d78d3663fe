//! Expands the operations that need control flow or memory of their own.
//!
//! Instruction selection does all straight-line code but that of some rare intrinsics.

mod atomics;
mod division;
mod environment;
mod fat_pointers;
mod masked;
mod powers;
mod rare;
mod shapes;
mod tail_calls;
mod transfers;
pub mod variadics;
mod vectors;
pub mod waterfall;
mod waves;
mod whole_wave;

use swell_ir::{Body, Inst, Intrinsic, Op};
use swell_pass::Context;

pub fn run(body: &mut Body, cx: &Context) {
    whole_wave::serialize_branching_arithmetic(body, cx);
    type Expansion = fn(&mut Body, &Context, Inst);
    let expansion = |inst| -> Option<(Inst, Expansion)> {
        use Intrinsic::*;
        let expand: Expansion = match body.op(inst) {
            Op::Intrinsic(
                Memcpy | MemcpyInline | Memmove | Memset | MemsetInline | MemcpyAtomic | MemmoveAtomic
                | MemsetAtomic,
            ) => transfers::expand,
            Op::Intrinsic(MemsetPattern) => transfers::fill_with_pattern,
            Op::Intrinsic(StrictFrem | StrictPow | StrictPowi) => environment::expand_unconstrained,
            Op::Intrinsic(GetRounding | SetRounding | GetFpenv | SetFpenv | GetFpmode) => environment::expand,
            Op::Intrinsic(VaCopy) => variadics::copy_list,
            Op::Intrinsic(Wqm | Softwqm | StrictWqm) => waves::whole_quads,
            Op::Intrinsic(intrinsic) if vectors::is_rearrangement(intrinsic) => vectors::expand,
            Op::Call if body.call_site(inst).fixed_params.is_some() => variadics::pass_list,
            Op::Intrinsic(
                MaskedLoad | MaskedStore | MaskedGather | MaskedScatter | MaskedExpandload
                | MaskedCompressstore,
            ) => masked::expand,
            Op::Intrinsic(Pow) => powers::expand_float,
            Op::Intrinsic(Powi) if !body.operand(inst, 1).is_constant() => powers::expand_integer,
            Op::Intrinsic(WaveShuffle) => waves::shuffle,
            Op::Intrinsic(intrinsic) if waves::is_reduction(intrinsic) => waves::reduce,
            Op::Intrinsic(intrinsic) if rare::formula(intrinsic).is_some() => rare::expand,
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
    fat_pointers::run(body, cx);
}
