//! LDS instructions with two addresses, for two accesses that differ by a constant.

use std::iter::successors;

use swell_analysis::{absolute_address, strip_constant_offset};
use swell_ir::{Body, Inst, MemoryEffects, Op, Type, Value, space};
use swell_isa::Modifiers;
use swell_isa::Opcode::{self, *};

use super::Address;
use super::access::{Path, Transfer};
use crate::mir::Bank;
use crate::select::Selector;
use crate::select::emit::{Val, Words};

/// How many instructions ahead a partner is sought.
const WINDOW: usize = 64;

/// For elements of 4 and 8 bytes: offsets in elements, and in 64 elements.
type Forms = [[Opcode; 2]; 2];
const LOADS: Forms =
    [[DS_LOAD_2ADDR_B32, DS_LOAD_2ADDR_STRIDE64_B32], [DS_LOAD_2ADDR_B64, DS_LOAD_2ADDR_STRIDE64_B64]];
const STORES: Forms =
    [[DS_STORE_2ADDR_B32, DS_STORE_2ADDR_STRIDE64_B32], [DS_STORE_2ADDR_B64, DS_STORE_2ADDR_STRIDE64_B64]];

/// Whether two offsets need the wide stride, and their fields.
fn encode(size: u64, offsets: [i64; 2]) -> Option<(bool, [u8; 2])> {
    [false, true].into_iter().find_map(|wide| {
        let unit = (size as i64) << if wide { 6 } else { 0 };
        let [first, second] =
            offsets.map(|offset| u8::try_from(offset / unit).ok().filter(|_| offset % unit == 0));
        Some((wide, [first?, second?]))
    })
}

/// A fixed address has no base.
fn base_and_offset(body: &Body, pointer: Value) -> (Option<Value>, i64) {
    let (base, offset) = strip_constant_offset(body, pointer);
    body.as_constant(base)
        .and_then(absolute_address)
        .map_or((Some(base), offset), |start| (None, start + offset))
}

impl Selector<'_> {
    /// Also does a later load, and defines its value.
    pub(super) fn load_with_partner(&mut self, inst: Inst, mut transfer: Transfer) -> Option<Words> {
        let (partner, distance) = self.find_partner(inst, transfer)?;
        let other = self.memory(partner, space::LDS, transfer.memory.access);
        transfer.memory.turn = transfer.memory.turn.zip(other.turn).map(|(own, other)| own.max(other));
        if other.direct != transfer.memory.direct {
            transfer.memory.direct = Default::default();
        }
        let dwords = self.load_pair(transfer, self.body.ty(inst).store_size(), distance).split();
        let (own, other) = dwords.split_at(dwords.len() / 2);
        self.partners.insert(partner, inst);
        self.define(partner, self.e.unpack(self.body.ty(partner), other));
        Some(self.e.unpack(self.body.ty(inst), own))
    }

    /// Leaves a store to a later one, or does both. Returns whether it did either.
    pub(super) fn store_with_partner(&mut self, inst: Inst, mut transfer: Transfer) -> bool {
        let body = self.body;
        if let Some(earlier) = self.partners.remove(&inst) {
            let [other, own] = [earlier, inst].map(|store| base_and_offset(body, body.operand(store, 1)).1);
            let [other_data, own_data] = [earlier, inst].map(|store| self.dwords(body.operand(store, 0)));
            transfer.memory.turn = self.memory(earlier, space::LDS, transfer.memory.access).turn;
            self.store_pair(transfer, other - own, &own_data, &other_data);
            return true;
        }
        self.find_partner(inst, transfer).map(|(partner, _)| self.partners.insert(partner, inst)).is_some()
    }

    /// The type that a plain LDS access moves, if that is one element of a pair.
    fn pairable(&self, inst: Inst) -> Option<Type> {
        let (access, pointer) = (self.body.op(inst).access()?, self.body.pointer(inst)?);
        let ty = if let Op::Store(_) = self.body.op(inst) {
            self.body.ty(self.body.operand(inst, 0))
        } else {
            self.body.ty(inst)
        };
        let fits =
            matches!(ty.bits(), 32 | 64) && ty.scalar_bits() >= 8 && access.align.bytes() >= ty.store_size();
        (fits && access.is_plain() && self.body.ty(pointer).space() == Some(space::LDS)).then_some(ty)
    }

    /// A later access of the same kind, and its distance, with nothing between them that interferes.
    fn find_partner(&self, inst: Inst, transfer: Transfer) -> Option<(Inst, i64)> {
        let body = self.body;
        let size = self.pairable(inst).filter(|_| transfer.path == Path::Lds)?.store_size();
        let stores = matches!(body.op(inst), Op::Store(_));
        let (base, offset) = base_and_offset(body, body.pointer(inst)?);
        for later in successors(body.next(inst), |&inst| body.next(inst)).take(WINDOW) {
            let effects = body.memory_effects(later, self.symbols);
            let elsewhere = |pointer| !matches!(body.ty(pointer).space(), Some(space::LDS | space::FLAT));
            if effects.is_empty()
                || MemoryEffects::ARGS.contains(effects) && body.pointer(later).is_some_and(elsewhere)
            {
                continue;
            }
            let place = self
                .pairable(later)
                .zip(body.pointer(later))
                .map(|(ty, pointer)| (ty.store_size(), base_and_offset(body, pointer)));
            let apart = place
                .filter(|(_, (other, _))| *other == base)
                .map(|(other_size, (_, other))| (other_size, other - offset));
            let apart = apart
                .filter(|&(other_size, distance)| distance >= size as i64 || -distance >= other_size as i64);
            if let Some((other_size, distance)) = apart
                && other_size == size
                && stores == effects.writes()
                && encode(size, [0, distance.abs()]).is_some()
                && !self.partners.contains_key(&later)
            {
                return Some((later, distance));
            }
            // A load moves up past other loads. A store moves down, past accesses to other bytes.
            if if stores { apart.is_none() } else { effects.writes() } {
                return None;
            }
        }
        None
    }

    pub(super) fn load_pair(&self, transfer: Transfer, size: u64, distance: i64) -> Val {
        self.access_pair(transfer, &LOADS, size, distance, &[])[0]
    }

    pub(super) fn store_pair(&self, transfer: Transfer, distance: i64, first: &[Val], second: &[Val]) {
        let data = [first, second].map(|dwords| self.e.tuple_in(Bank::Vgpr, dwords));
        self.access_pair(transfer, &STORES, 4 * first.len() as u64, distance, &data);
    }

    fn access_pair(
        &self,
        transfer: Transfer,
        forms: &Forms,
        size: u64,
        distance: i64,
        data: &[Val],
    ) -> Words {
        let (e, mut address) = (self.e, transfer.address);
        if let Some(start) = address.base()[0].constant() {
            address = Address::new(&[Val::ZERO]).plus(address.offset + i64::from(start));
        }
        let offset = i64::from(std::mem::take(&mut address.offset) as i32);
        let lower = offset.min(offset + distance);
        // Moving the base by a round number lets neighbouring pairs share the addition.
        let (moved, (wide, [first, second])) = [0, lower & -(256 * size as i64), lower]
            .into_iter()
            .find_map(|moved| Some((moved, encode(size, [offset - moved, offset - moved + distance])?)))
            .expect("the distance can be encoded");
        let sources: Words =
            self.materialize(address.plus(moved)).into_iter().chain(data.iter().copied()).collect();
        let modifiers = Modifiers { offset1: second, ..Modifiers::offset(first.into()) };
        let (inst, results) =
            e.build(forms[usize::from(size == 8)][usize::from(wide)], modifiers, &sources, true);
        e.push(inst.with_memory(transfer.memory));
        results
    }
}
