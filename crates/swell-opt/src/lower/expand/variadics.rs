//! Variable arguments, in LLVM 22's layout.
//!
//! The caller stores them one after another on its stack, each from a multiple of four bytes, and passes a flat
//! pointer to the first as one more argument. A `va_list` is a pointer to the next one.

use swell_ir::{
    Align, Body, Flags, Inst, Intrinsic, Module, Name, Op, PointeeKind, Position, TailKind, Type, Value,
    space,
};
use swell_pass::{Context, ModuleContext};

use super::transfers;

const LIST: Type = Type::ptr(space::FLAT);

/// `expand-variadics`.
pub fn add_list_parameters(module: &mut Module, cx: &ModuleContext) {
    let variadic = module.functions.iter().filter(|(_, function)| function.header.variadic);
    let names: Vec<Name> = variadic.map(|(name, _)| name.clone()).collect();
    for name in names {
        cx.rewrite(module, &name, (), |body, ()| receive_list(body));
        let header = &mut module.functions[&name].header;
        *header = header.edited(|header| {
            header.variadic = false;
            header.params.push(LIST);
            header.attrs.function.memory = Default::default();
        });
    }
}

fn receive_list(body: &mut Body) {
    let list = body.add_param(LIST);
    let starts = body.all_insts().filter(|&inst| body.intrinsic(inst) == Some(Intrinsic::VaStart));
    for start in starts.collect::<Vec<_>>() {
        let place = body.operand(start, 0);
        body.before(start).store(list, place, Align::DWORD);
        body.remove(start);
    }
}

pub fn copy_list(body: &mut Body, _: &Context, inst: Inst) {
    let [to, from] = [0, 1].map(|index| body.operand(inst, index));
    let mut b = body.before(inst);
    let list = b.load(LIST, from, Align::DWORD);
    b.store(list, to, Align::DWORD);
    body.remove(inst);
}

pub fn pass_list(body: &mut Body, cx: &Context, call: Inst) {
    let (site, mut operands) = (body.call_site(call).clone(), body.operands(call).to_vec());
    let fixed = site.fixed_params.expect("a variadic call") as usize;
    if site.tail == TailKind::MustTail || fixed >= operands.len() {
        return cx.refuse_inst(body, call, "a call cannot forward variable arguments, or lack a fixed one");
    }
    let mut size = 0_u64;
    let mut slots = Vec::new();
    for (index, &value) in body.args(call).iter().enumerate().skip(fixed) {
        let pointee = site.attrs.param(index).pointee;
        let copied = pointee.filter(|(kind, _)| matches!(kind, PointeeKind::ByVal | PointeeKind::ByRef));
        let copied = copied.map(|(_, ty)| ty.size());
        slots.push((value, size, copied));
        size = Align::DWORD.round_up(size.saturating_add(copied.unwrap_or(body.ty(value).size())));
    }
    let (one, ty) = (body.int(Type::I32, 1), Type::array(Type::I8, size.max(1)));
    let buffer = body.at(Position::Start(body.entry())).op(
        Op::Alloca(ty, Align::DWORD),
        Type::ptr(space::PRIVATE),
        &[one],
    );
    for (value, offset, copied) in slots {
        let place =
            body.before(call).ptr_add_int(buffer, offset as i64, Flags::INBOUNDS | Flags::NSW | Flags::NUW);
        match copied {
            Some(bytes) => transfers::copy(body, call, (place, Align::DWORD), value, bytes),
            None => _ = body.before(call).store(value, place, Align::DWORD),
        }
    }
    let list: Value = body.before(call).cast(Op::AddrSpaceCast, buffer, LIST);
    operands.splice(fixed..operands.len() - 1, [list]);
    body.set_operands(call, &operands);
    let site = site.edited(|site| {
        (site.fixed_params, site.tail) = (None, TailKind::None);
        site.attrs.params.truncate(fixed);
        site.attrs.function.memory = Default::default();
    });
    body.set_call_site(call, site);
    transfers::copy_by_value_arguments(body, cx, call);
}
