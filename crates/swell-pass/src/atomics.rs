//! Which atomic operations are one instruction. Expansion on IR and selection must agree on this.

use swell_ir::{Body, Header, Inst, Op, RmwOp, ScopeLevel, Switch, Type, space};
use swell_isa::{Feature, Opcode, Target};

/// How flat and LDS instructions spell each operation, and the letter of its type.
const SPELLINGS: &[(RmwOp, &str, &str, char)] = &[
    (RmwOp::Xchg, "swap", "storexchg", 'b'),
    (RmwOp::Add, "add", "add", 'u'),
    (RmwOp::Sub, "sub", "sub", 'u'),
    (RmwOp::And, "and", "and", 'b'),
    (RmwOp::Or, "or", "or", 'b'),
    (RmwOp::Xor, "xor", "xor", 'b'),
    (RmwOp::Max, "max", "max", 'i'),
    (RmwOp::Min, "min", "min", 'i'),
    (RmwOp::UMax, "max", "max", 'u'),
    (RmwOp::UMin, "min", "min", 'u'),
    (RmwOp::UIncWrap, "inc", "inc", 'u'),
    (RmwOp::UDecWrap, "dec", "dec", 'u'),
    (RmwOp::FAdd, "add", "add", 'f'),
    (RmwOp::FMax, "max", "max", 'f'),
    (RmwOp::FMin, "min", "min", 'f'),
];

/// The instruction for an `atomicrmw` or a `cmpxchg`, if the target has one that is right for it.
pub fn atomic_opcode(target: &Target, header: &Header, body: &Body, inst: Inst) -> Option<Opcode> {
    let ty = body.ty(body.operand(inst, 1));
    let (op, flat, lds, letter) = match body.op(inst) {
        Op::AtomicRmw(op, _) => *SPELLINGS.iter().find(|row| row.0 == op)?,
        _ => (RmwOp::Xchg, "cmpswap", "cmpstore", 'b'),
    };
    let (packed, suffix) = match ty.scalar() {
        _ if !matches!(ty.bits(), 32 | 64) => return None,
        Type::F16 if letter == 'f' && ty.lanes() == 2 => ("pk_", "f16".into()),
        Type::BF16 if letter == 'f' && ty.lanes() == 2 => ("pk_", "bf16".into()),
        _ if ty.is_vector() && op != RmwOp::Xchg => return None,
        _ => ("", format!("{letter}{}", ty.bits())),
    };
    let returns = if body.is_unused(inst) && op != RmwOp::Xchg { "" } else { "rtn_" };
    let name = match body.ty(body.operand(inst, 0)).space()? {
        space::LDS => format!("ds_{packed}{lds}_{returns}{suffix}"),
        _ if !works_in_any_memory(target, header, body, inst, op) => return None,
        space::GLOBAL | space::CONSTANT => format!("global_atomic_{packed}{flat}_{suffix}"),
        space::BUFFER_FAT => format!("buffer_atomic_{packed}{flat}_{suffix}"),
        space::FLAT => format!("flat_atomic_{packed}{flat}_{suffix}"),
        _ => return None,
    };
    Opcode::from_name(&name)
        .filter(|&it| target.supports(it) && (body.is_unused(inst) || target.can_return(it)))
}

/// PCIe carries only addition, exchange and compare-and-swap of integers. Other operations on fine-grained
/// memory beyond it do nothing, or hold within this GPU alone. Metadata promises where the memory is.
fn works_in_any_memory(target: &Target, header: &Header, body: &Body, inst: Inst, op: RmwOp) -> bool {
    let promises = |kind| body.attachments(inst).get(kind).is_some();
    let (coarse, local) = (promises("amdgpu.no.fine.grained.memory"), promises("amdgpu.no.remote.memory"));
    let system = body.op(inst).access().is_some_and(|access| access.scope.level == ScopeLevel::System);
    let works_remotely = target.has(Feature::RemoteAtomics);
    match op {
        RmwOp::Xchg | RmwOp::Add => true,
        RmwOp::FAdd | RmwOp::FMax | RmwOp::FMin => {
            let flushes =
                op == RmwOp::FAdd && body.ty(inst) == Type::F32 && !target.has(Feature::AtomicDenormals);
            let is_right = (coarse || works_remotely && (local || !system))
                && (!flushes || promises("amdgpu.ignore.denormal.mode"));
            is_right || header.settings().has(Switch::UNSAFE_FP_ATOMICS)
        }
        _ => coarse || local || works_remotely && !system,
    }
}
