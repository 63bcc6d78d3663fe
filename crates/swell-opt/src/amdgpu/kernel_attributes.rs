//! Folds what a kernel's attributes say of its launch into loads from the dispatch packet and the
//! hidden arguments.

use swell_analysis::{max_workgroup_size, required_workgroup_size, strip_constant_offset};
use swell_ir::{Body, Constant, Family, Inst, IntPred, Intrinsic, Metadata, Op, Switch, Type, Value, space};
use swell_pass::Context;

use crate::utils::dead::remove_if_dead;
use crate::utils::pattern::Match;

#[derive(Clone, Copy, PartialEq)]
enum Field {
    GroupSize,
    GridSize,
    /// The number of full workgroups.
    GroupCount,
    /// The size of the partial workgroup after them.
    Remainder,
}

/// Each field has three elements, one for each axis, from this offset on.
const FIELDS: [(Intrinsic, i64, Type, Field); 5] = [
    (Intrinsic::DispatchPtr, 4, Type::I16, Field::GroupSize),
    (Intrinsic::DispatchPtr, 12, Type::I32, Field::GridSize),
    (Intrinsic::ImplicitargPtr, 0, Type::I32, Field::GroupCount),
    (Intrinsic::ImplicitargPtr, 12, Type::I16, Field::GroupSize),
    (Intrinsic::ImplicitargPtr, 18, Type::I16, Field::Remainder),
];

const GROUP_IDS: [Intrinsic; 3] = [Intrinsic::WorkgroupIdX, Intrinsic::WorkgroupIdY, Intrinsic::WorkgroupIdZ];

pub fn run(body: &mut Body, cx: &Context) {
    if !body.has(Family::Load) || !body.has(Family::Intrinsic) {
        return;
    }
    let loads: Vec<(Inst, Field, usize)> = body
        .all_insts()
        .filter_map(|inst| field(body, inst.into()).map(|(field, axis)| (inst, field, axis)))
        .collect();
    let is_uniform = cx.header.settings().has(Switch::UNIFORM_WORKGROUPS);
    let mut replacements: Vec<(Inst, Value)> = Vec::new();
    for (load, field, axis) in loads {
        let is_id = |body: &Body, value: Value| {
            value.as_inst().and_then(|inst| body.intrinsic(inst)) == Some(GROUP_IDS[axis])
        };
        match (field, required_workgroup_size(cx.header, axis)) {
            (Field::GroupSize, Some(size)) => replacements.push((load, body.int(Type::I16, size.into()))),
            (Field::GroupSize, None) if body.attachments(load).get("range").is_none() => {
                let end = (max_workgroup_size(cx.header, axis) + 1).min(0x7fff);
                let bounds = [1, end].map(|bound| Metadata::constant(Constant::int(Type::I16, bound.into())));
                body.set_attachments(
                    load,
                    body.attachments(load).with("range", Metadata::node(None, bounds.into())),
                );
            }
            (Field::Remainder, _) if is_uniform => replacements.push((load, body.int(Type::I16, 0))),
            (Field::GroupCount, _) if is_uniform => {
                let yes = body.bool(true);
                let is_full = |&user: &Inst| match body.icmp(user.into()) {
                    Some((IntPred::Ult, id, _) | (IntPred::Ugt, _, id)) => is_id(body, id),
                    _ => false,
                };
                replacements.extend(body.users(load).filter(is_full).map(|test| (test, yes)));
            }
            (Field::GridSize, _) if is_uniform => {
                // `min(grid - id * size, size)`
                for rest in body.users(load) {
                    let Some((a, b)) =
                        body.binary(rest.into(), Op::Sub).and_then(|parts| body.binary(parts.1, Op::Mul))
                    else {
                        continue;
                    };
                    let size = if is_id(body, a) {
                        b
                    } else if is_id(body, b) {
                        a
                    } else {
                        continue;
                    };
                    if body.unary(size, Op::ZExt).and_then(|size| self::field(body, size))
                        == Some((Field::GroupSize, axis))
                    {
                        let is_clamp = |&user: &Inst| {
                            body.intrinsic(user) == Some(Intrinsic::Umin)
                                && body.operands(user).contains(&size)
                        };
                        replacements.extend(body.users(rest).filter(is_clamp).map(|clamp| (clamp, size)));
                    }
                }
            }
            _ => {}
        }
    }
    replacements.iter().for_each(|&(inst, value)| body.replace_uses(inst, value));
    replacements.iter().for_each(|&(inst, _)| remove_if_dead(body, cx.symbols, inst));
}

/// The field that a load reads, and the axis.
fn field(body: &Body, value: Value) -> Option<(Field, usize)> {
    let (load, Op::Load(access), &[pointer]) = body.def(value)? else { return None };
    if !access.is_plain() || body.ty(pointer).space() != Some(space::CONSTANT) {
        return None;
    }
    let (base, offset) = strip_constant_offset(body, pointer);
    let (base, ty) = (body.intrinsic(base.as_inst()?)?, body.ty(load));
    FIELDS.iter().filter(|row| (row.0, row.2) == (base, ty)).find_map(|&(_, start, _, field)| {
        (0..3).find(|&axis| start + (axis as u64 * ty.size()) as i64 == offset).map(|axis| (field, axis))
    })
}
