//! Masked loads and stores, as one guarded access for each element.

use swell_ir::Intrinsic::*;
use swell_ir::{Align, Body, Builder, Flags, Inst, Op, Type, Value, index_type, space};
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
        // The elements of a vector are packed, so one may start within a byte.
        let first_bit =
            if matches!(intrinsic, MaskedLoad | MaskedStore) { u64::from(lane * element.bits()) } else { 0 };
        let is_packed = matches!(intrinsic, MaskedLoad | MaskedStore) && !element.bits().is_multiple_of(8);
        let shift = is_packed.then_some(first_bit as u32 % 8);
        let (pointer, align) = match intrinsic {
            MaskedGather | MaskedScatter => (b.extract_element(base, lane), align),
            MaskedLoad | MaskedStore => {
                let offset = first_bit / 8;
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
                store_bits(&mut body.before(at), value, pointer, align, shift);
                []
            };
            branch(body, inst, enabled, store, |_, _| []);
        } else {
            let load =
                |body: &mut Body, at| [load_bits(&mut body.before(at), element, pointer, align, shift)];
            let [loaded] = branch(body, inst, enabled, load, |_, _| [value]);
            result = body.before(inst).insert_element(result, loaded, lane);
        }
    }
    if stores { body.remove(inst) } else { body.replace(inst, result) }
}

/// The whole bytes that hold an integer which starts `shift` bits into the first.
fn bytes_around(ty: Type, shift: u32) -> Type {
    Type::int((shift + ty.bits()).next_multiple_of(8).min(Type::LIMIT))
}

fn load_bits(b: &mut Builder, ty: Type, pointer: Value, align: Align, shift: Option<u32>) -> Value {
    let Some(shift) = shift else { return b.load(ty, pointer, align) };
    let bytes = b.load(bytes_around(ty, shift), pointer, align);
    let shifted = b.binary_int(Op::LShr, bytes, shift.into());
    b.cast(Op::Trunc, shifted, ty)
}

fn store_bits(b: &mut Builder, mut value: Value, pointer: Value, align: Align, shift: Option<u32>) {
    if let Some(shift) = shift {
        let (ty, wide) = (b.body.ty(value), bytes_around(b.body.ty(value), shift));
        let [placed, mask] = [value, b.int(ty, -1)].map(|bits| {
            let bits = b.cast(Op::ZExt, bits, wide);
            b.binary_int(Op::Shl, bits, shift.into())
        });
        let (old, others) = (b.load(wide, pointer, align), b.not(mask));
        let kept = b.binary(Op::And, old, others);
        value = b.binary(Op::Or, kept, placed);
    }
    b.store(value, pointer, align);
}
