//! Where divergence comes from in IR.

use cranelift_entity::EntityRef;
use swell_ir::Intrinsic::{AmdElse, AmdIf, AmdLoop};
use swell_ir::{
    Attr, Block, Body, ConstKind, Header, Inst, Intrinsic, Metadata, Op, Traits, Type, Value, ValueKind,
    space,
};

use super::{DataFlow, Source};

impl DataFlow {
    pub fn of(body: &Body, header: &Header) -> DataFlow {
        let first_param = body.inst_limit();
        let mut flow = DataFlow { first_param, ..DataFlow::new(first_param + body.params().len()) };
        for index in 0..body.params().len() {
            if !header.is_kernel() && !header.attrs.param(index).has(Attr::INREG) {
                flow.nodes[first_param + index] = (body.entry(), Source::Divergent);
            }
        }
        for block in body.blocks() {
            for inst in body.insts(block) {
                let operands = body.operands(inst).iter().filter_map(|operand| match operand.kind() {
                    ValueKind::Inst(inst) => Some(inst.index()),
                    ValueKind::Param(index) => Some(first_param + index),
                    ValueKind::Const(_) => None,
                });
                flow.describe(inst.index(), block, source(body, inst), operands);
            }
        }
        flow
    }
}

fn source(body: &Body, inst: Inst) -> Source {
    let intrinsic_of = |index| body.operand(inst, index).as_inst().and_then(|def| body.intrinsic(def));
    match body.op(inst) {
        Op::CondBr | Op::Switch => Source::Branch,
        Op::Br | Op::Ret | Op::Unreachable => Source::Uniform,
        Op::Phi => phi_source(body, inst),
        // Each lane has private memory of its own, which a flat pointer may point into.
        Op::Load(_)
            if matches!(body.ty(body.operand(inst, 0)).space(), Some(space::PRIVATE | space::FLAT)) =>
        {
            Source::Divergent
        }
        // Each lane has its own top of the stack, above the objects of the frame.
        Op::Alloca(..) if body.block_of(inst) != body.entry() || !body.operand(inst, 0).is_constant() => {
            Source::Divergent
        }
        Op::Intrinsic(Intrinsic::Stacksave) => Source::Divergent,
        Op::AtomicRmw(..) | Op::CmpXchg { .. } | Op::Intrinsic(AmdIf | AmdElse | AmdLoop) => {
            Source::Divergent
        }
        Op::ExtractValue
            if matches!(intrinsic_of(0), Some(AmdIf | AmdElse))
                && body.as_int(body.operand(inst, 1)) == Some(1) =>
        {
            Source::Uniform
        }
        Op::Intrinsic(Intrinsic::ReadRegister) => {
            let is_vector = register_name(body, inst).is_none_or(|name| name.starts_with(['v', 'a']));
            if is_vector { Source::Divergent } else { Source::Uniform }
        }
        Op::Intrinsic(intrinsic) if intrinsic.is(Traits::DIVERGENT) => Source::Divergent,
        Op::Intrinsic(intrinsic) if intrinsic.is(Traits::UNIFORM) => Source::Uniform,
        Op::Call if writes_only_sgprs(body, inst) => Source::Uniform,
        Op::Call => Source::Divergent,
        _ => Source::Operands,
    }
}

/// The `if`, `else` or `loop` intrinsic that a block branches on.
pub fn branch_marker(body: &Body, block: Block) -> Option<Inst> {
    let branch = body.terminator(block);
    let mut mark = body.operands(branch).first().filter(|_| body.op(branch) == Op::CondBr)?.as_inst()?;
    if body.op(mark) == Op::ExtractValue {
        mark = body.operand(mark, 0).as_inst()?;
    }
    matches!(body.intrinsic(mark)?, AmdIf | AmdElse | AmdLoop).then_some(mark)
}

fn phi_source(body: &Body, phi: Inst) -> Source {
    let is_mask =
        |value: &Value| body.def(*value).is_some_and(|def| def.1 == Op::Intrinsic(Intrinsic::IfBreak));
    if body.operands(phi).iter().any(is_mask) {
        return Source::Uniform;
    }
    // The wave skips an `if` only when no lane takes it, so lanes that want nothing from that edge
    // may as well get what the others do.
    let is_idle = |&(pred, value): &(Block, Value)| {
        body.is_undef_or_poison(value)
            && branch_marker(body, pred).is_some_and(|mark| body.intrinsic(mark) != Some(AmdLoop))
            && body.succs(pred)[1] == body.block_of(phi)
    };
    let mut values = body.incoming(phi).filter(|entry| !is_idle(entry)).map(|entry| entry.1);
    let first = values.next();
    if values.all(|value| Some(value) == first) { Source::Operands } else { Source::Merge }
}

fn register_name(body: &Body, inst: Inst) -> Option<&str> {
    let ConstKind::Metadata(node) = &body.as_constant(body.operand(inst, 0))?.kind else { return None };
    let name = node.operands().first().and_then(Metadata::as_str)?;
    Some(if name.starts_with("vcc") { "scalar" } else { name })
}

fn writes_only_sgprs(body: &Body, call: Inst) -> bool {
    let callee = body.callee(call).and_then(|callee| body.as_constant(callee));
    let Some(ConstKind::Asm(asm)) = callee.map(|callee| &callee.kind) else { return false };
    let mut outputs = asm.constraints.split(',').filter_map(|constraint| constraint.strip_prefix('='));
    // An `i1` in SGPRs is a lane mask.
    let ty = body.ty(call);
    let has_mask = ty == Type::I1
        || ty.is_aggregate() && (0..ty.member_count()).any(|index| ty.member(index) == Some(Type::I1));
    !has_mask && outputs.all(|output| output.trim_start_matches(['&', '{']).starts_with('s'))
}
