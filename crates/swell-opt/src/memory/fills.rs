//! Turns a run of stores of one byte value into a `memset`, which a copy of those bytes can then become too.

use swell_analysis::strip_constant_offset;
use swell_ir::{Body, ConstKind, Constant, Family, Head, Inst, Intrinsic, Op, Type, Value, low_mask};
use swell_pass::Context;

use super::retarget_transfer;
use crate::utils::dead::remove_if_dead;

const MIN_STORES: usize = 4;
/// A longer fill would be expanded to a loop.
const MAX_BYTES: i64 = 256;

/// The byte that all bytes of a constant are.
pub(super) fn repeated_byte(constant: &Constant) -> Option<u8> {
    let bits = constant.ty.scalar_bits();
    match &constant.kind {
        _ if constant.is_zero() => Some(0),
        ConstKind::Bytes(bytes) => bytes.iter().all(|&byte| byte == bytes[0]).then(|| bytes[0]),
        ConstKind::Aggregate(members) => {
            repeated_byte(&members[0]).filter(|_| members.iter().all(|member| *member == members[0]))
        }
        _ => {
            let all = constant.splat_bits().filter(|_| bits.is_multiple_of(8))?;
            (all == low_mask(bits) / 0xff * (all & 0xff)).then_some(all as u8)
        }
    }
}

#[derive(Clone, Copy)]
struct Store {
    inst: Inst,
    base: Value,
    byte: u8,
    start: i64,
    end: i64,
}

impl Store {
    fn of(body: &Body, inst: Inst) -> Option<Store> {
        let (Op::Store(access), &[value, pointer]) = (body.op(inst), body.operands(inst)) else {
            return None;
        };
        let (ty, constant) = (body.ty(value), body.as_constant(value)?);
        let is_plain = access.is_plain()
            && u64::from(ty.bits()) == 8 * ty.store_size()
            && ty.space().is_none()
            && body.ty(pointer).bits() <= 64
            && body.attachments(inst).get("nontemporal").is_none();
        let byte = repeated_byte(constant).filter(|_| is_plain)?;
        let (base, start) = strip_constant_offset(body, pointer);
        Some(Store { inst, base, byte, start, end: start.checked_add(ty.store_size() as i64)? })
    }
}

pub(super) fn form_fills(body: &mut Body, cx: &Context) {
    if body.count(Family::Store) < MIN_STORES {
        return;
    }
    let (mut runs, mut run): (Vec<Vec<Store>>, Vec<Store>) = Default::default();
    for inst in body.all_insts() {
        let store = Store::of(body, inst);
        if let Some(first) = run.first() {
            let ends = match store {
                Some(store) => (store.base, store.byte) != (first.base, first.byte),
                None => {
                    body.has_side_effects(inst, cx.symbols) || body.memory_effects(inst, cx.symbols).reads()
                }
            };
            if ends {
                runs.extend((run.len() >= MIN_STORES).then(|| run.clone()));
                run.clear();
            }
        }
        run.extend(store);
    }
    for mut run in runs {
        run.sort_by_key(|store| store.start);
        let mut addresses = Vec::new();
        for stores in run.chunk_by(|a, b| a.end == b.start) {
            if stores.len() >= MIN_STORES && stores[stores.len() - 1].end - stores[0].start <= MAX_BYTES {
                addresses.extend(stores.iter().map(|store| body.operand(store.inst, 1)));
                fill(body, stores);
            }
        }
        addresses.into_iter().for_each(|address| remove_if_dead(body, cx.symbols, address));
    }
}

/// Nothing in the run reads, and all of it writes the same byte, so the fill may stand anywhere there.
fn fill(body: &mut Body, stores: &[Store]) {
    let (first, end) = (stores[0], stores[stores.len() - 1].end);
    let (pointer, access) = (body.operand(first.inst, 1), body.op(first.inst).access().expect("a store"));
    let (byte, size) =
        (body.int(Type::I8, first.byte.into()), body.int(Type::I64, (end - first.start).into()));
    let operands = [pointer, byte, size, body.bool(false)];
    let fill =
        body.before(first.inst).inst(Head::new(Op::Intrinsic(Intrinsic::Memset), Type::VOID), &operands);
    retarget_transfer(body, fill, 0, pointer, access.align);
    stores.iter().for_each(|store| body.remove(store.inst));
}
