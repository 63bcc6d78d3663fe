//! Masked loads and stores, as one guarded access for each element.

use swell_ir::Intrinsic::*;
use swell_ir::{Align, Body, Flags, Inst, Type, Value, index_type, space};
use swell_pass::Context;

use super::shapes::branch;

pub fn expand(body: &mut Body, _: &Context, inst: Inst) {
    let intrinsic = body.intrinsic(inst).expect("a masked access");
    let stores = body.ty(inst) == Type::VOID;
    let (pointer_index, data_index) = if stores { (1, 0) } else { (0, 2) };
    let [base, mask, data] = [pointer_index, pointer_index + 1, data_index].map(|at| body.operand(inst, at));
    let (ty, element) = (body.ty(data), body.ty(data).scalar());
    let align = swell_analysis::Transfer::align(body, inst, pointer_index);
    let (mut result, mut next) = (data, base);
    for lane in 0..ty.lanes() {
        let mut b = body.before(inst);
        let (enabled, value) = (b.extract_element(mask, lane), b.extract_element(data, lane));
        let (pointer, align) = match intrinsic {
            MaskedGather | MaskedScatter => (b.extract_element(base, lane), align),
            MaskedLoad | MaskedStore => {
                let offset = u64::from(lane) * element.store_size();
                (b.ptr_add_int(base, offset as i64, Flags::empty()), align.at_offset(offset))
            }
            // The enabled elements follow each other in memory.
            _ => {
                let (pointer, offset_ty) = (next, index_type(space::FLAT));
                let [size, zero] = [element.size().into(), 0].map(|bytes| b.int(offset_ty, bytes));
                let step = b.select(enabled, size, zero);
                next = b.ptr_add(pointer, step, Flags::empty());
                (pointer, align.at_offset(element.size()))
            }
        };
        if stores {
            let store = |body: &mut Body, at| {
                body.before(at).store(value, pointer, align);
                []
            };
            branch(body, inst, enabled, store, |_, _| []);
        } else {
            let loaded = load_if(body, inst, enabled, pointer, align, value);
            result = body.before(inst).insert_element(result, loaded, lane);
        }
    }
    if stores { body.remove(inst) } else { body.replace(inst, result) }
}

fn load_if(body: &mut Body, at: Inst, enabled: Value, pointer: Value, align: Align, other: Value) -> Value {
    let ty = body.ty(other);
    branch(body, at, enabled, |body, at| [body.before(at).load(ty, pointer, align)], |_, _| [other])[0]
}
