//! Plain loads and stores, small copies, and stack slots that are only written or only copied into.

use rustc_hash::FxHashMap;
use swell_analysis::{known_align, strip_constant_offset};
use swell_ir::{Access, Align, Flags, Hashed, Head, Inst, Intrinsic, Op, Type, Value, low_mask, space};

use super::Combiner;
use crate::utils::pattern::Match;

const MAX_UNPACKED_MEMBERS: u64 = 32;
const MAX_SLOT_USERS: usize = 4096;

/// Whether a value of this type may be loaded or stored in place of one that casts to it.
fn is_plain_bytes(ty: Type) -> bool {
    ty.scalar_bits().is_multiple_of(8) && ty.space().is_none() && (ty.is_vector() || ty.bits() <= 64)
}

impl Combiner<'_, '_> {
    pub(super) fn load(&mut self, head: Head, access: Access, pointer: Value) -> Option<Value> {
        let (load, ty) = (self.at, head.ty);
        if ty.is_aggregate() && ty.member_count() <= MAX_UNPACKED_MEMBERS {
            let start = self.body.poison(ty);
            return Some((0..ty.member_count()).fold(start, |whole, index| {
                let (access, pointer) = self.member_address(ty, index, access, pointer);
                let member = self.op(Op::Load(access), ty.member(index).expect("a member"), &[pointer]);
                self.body.before(load).insert_value(whole, member, index as u32)
            }));
        }
        let is_sole_cast = |&user: &Inst| self.body.op(user) == Op::BitCast && self.body.has_one_use(load);
        let cast = self.body.users(load).next().filter(is_sole_cast);
        let wanted = cast.map_or(ty, |cast| self.body.ty(cast));
        let wanted = if wanted.lanes() == 1 { wanted.scalar() } else { wanted };
        if wanted == ty || !is_plain_bytes(wanted) || !ty.scalar_bits().is_multiple_of(8) {
            return None;
        }
        let mut head = head;
        head.ty = wanted;
        let retyped = self.make(head, &[pointer]);
        if let Some(inst) = retyped.as_inst() {
            let kept = self.body.attachments(inst).filtered(|kind, _| !matches!(kind, "range" | "nofpclass"));
            self.body.set_attachments(inst, kept);
        }
        // A cast back to the old type would ask for the old load again.
        let Some(cast) = cast else { return Some(self.op(Op::BitCast, ty, &[retyped])) };
        self.body.set_operand(cast, 0, retyped);
        self.queue(cast.into());
        self.erase_visited()
    }

    pub(super) fn store(
        &mut self,
        head: Head,
        access: Access,
        value: Value,
        pointer: Value,
    ) -> Option<Value> {
        let ty = self.body.ty(value);
        let follows_its_load = self.body.prev(self.at).is_some_and(|load| {
            value == load.into()
                && matches!(self.body.op(load), Op::Load(access) if access.is_plain())
                && self.body.operand(load, 0) == pointer
        });
        if self.body.is_undef_or_poison(value) || follows_its_load {
            return self.erase_visited();
        }
        if ty.is_aggregate() && ty.member_count() <= MAX_UNPACKED_MEMBERS {
            for index in 0..ty.member_count() {
                let (access, pointer) = self.member_address(ty, index, access, pointer);
                let member = self.body.before(self.at).extract_value(value, index as u32);
                self.op(Op::Store(access), head.ty, &[member, pointer]);
            }
            return self.erase_visited();
        }
        let source = match self.body.unary(value, Op::BitCast) {
            _ if !ty.scalar_bits().is_multiple_of(8) => return None,
            Some(source) if is_plain_bytes(self.body.ty(source)) => source,
            _ if ty.is_vector() && ty.lanes() == 1 => self.body.before(self.at).extract_element(value, 0),
            _ => return None,
        };
        self.set_operand(self.at, 0, source)
    }

    fn member_address(&mut self, ty: Type, index: u64, access: Access, pointer: Value) -> (Access, Value) {
        let offset = ty.member_offset(index);
        let pointer = self.offset(pointer, offset.into(), Flags::INBOUNDS | Flags::NSW | Flags::NUW);
        (Access { align: access.align.at_offset(offset), ..access }, pointer)
    }

    /// A `memcpy`, `memmove` or `memset` of nothing, or of what one register pair holds.
    pub(super) fn small_transfer(&mut self, target: Value, source: Value, length: Value) -> Option<Value> {
        let call = self.at;
        if self.body.is_volatile_intrinsic(call) {
            return None;
        }
        if self.body.is_zero(length) || target == source || self.body.is_undef_or_poison(source) {
            return self.erase_visited();
        }
        let ty =
            Type::int(8 * self.body.as_int(length).filter(|length| matches!(length, 1 | 2 | 4 | 8))? as u32);
        let align = |index: usize, pointer: Value| {
            let stated = self.body.call_site(call).attrs.param(index).align.unwrap_or(Align::ONE);
            Access::plain(stated.max(known_align(self.body, self.cx.header, self.cx.symbols, pointer)))
        };
        let store = Op::Store(align(0, target));
        let value = if self.body.ty(source).is_ptr() {
            let load = Op::Load(align(1, source));
            self.op(load, ty, &[source])
        } else {
            let byte = self.body.as_int(source)?;
            self.constant(ty, low_mask(ty.bits()) / 0xff * byte)
        };
        self.op(store, Type::VOID, &[value, target]);
        self.erase_visited()
    }

    pub(super) fn alloca(&mut self, slot: Inst) -> Option<Value> {
        let uses = self.slot_uses(slot)?;
        if uses.reads.is_empty() {
            uses.writes.iter().chain(&uses.markers).for_each(|&inst| self.erase(inst));
            return Some(self.body.poison(self.body.ty(slot)));
        }
        let &[copy] = &uses.writes[..] else { return None };
        // A private address wraps at 32 bits, and the source's does not.
        let may_wrap = |&pointer: &Inst| {
            matches!(self.body.op(pointer), Op::Gep(_))
                && !self.body.flags(pointer).contains(Flags::NSW)
                && !self.body.operands(pointer)[1..].iter().all(|index| index.is_constant())
        };
        let source = self.constant_source(slot, copy).filter(|_| !uses.pointers.iter().any(may_wrap))?;
        uses.markers.iter().chain(&uses.writes).for_each(|&inst| self.erase(inst));
        self.redirect_reads(slot, source, &uses);
        Some(self.body.poison(self.body.ty(slot)))
    }

    /// `None` if the slot's address goes anywhere but into plain accesses.
    fn slot_uses(&self, slot: Inst) -> Option<SlotUses> {
        let mut uses = SlotUses { pointers: vec![slot], ..SlotUses::default() };
        let mut next = 0;
        while let Some(&pointer) = uses.pointers.get(next) {
            next += 1;
            for at in self.body.uses(pointer) {
                let list = match (self.body.op(at.inst), at.index) {
                    _ if self.body.is_volatile_intrinsic(at.inst) => return None,
                    (Op::Gep(_) | Op::AddrSpaceCast, 0) if self.body.ty(at.inst).is_ptr() => {
                        &mut uses.pointers
                    }
                    (Op::Load(access), _) if access.is_plain() => &mut uses.reads,
                    (Op::Store(access), 1) if access.is_plain() => &mut uses.writes,
                    (Op::Intrinsic(Intrinsic::Memcpy | Intrinsic::Memmove | Intrinsic::Memset), 0) => {
                        &mut uses.writes
                    }
                    (Op::Intrinsic(Intrinsic::Memcpy | Intrinsic::Memmove), 1) => &mut uses.reads,
                    (Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd), _) => {
                        &mut uses.markers
                    }
                    _ => return None,
                };
                list.push(at.inst);
                if list.len() > MAX_SLOT_USERS || !uses.reads.is_empty() && uses.writes.len() > 1 {
                    return None;
                }
            }
        }
        Some(uses)
    }

    /// The unchanging memory that `copy` fills the whole slot from, as a base that is available
    /// everywhere and an offset.
    fn constant_source(&self, slot: Inst, copy: Inst) -> Option<(Value, i64)> {
        let (Op::Alloca(ty, _), &[target, source, length, _]) =
            (self.body.op(slot), self.body.operands(copy))
        else {
            return None;
        };
        let strip = |pointer| self.body.unary(pointer, Op::AddrSpaceCast).unwrap_or(pointer);
        let fills = strip(target) == slot.into()
            && self.body.as_int(self.body.operand(slot, 0)) == Some(1)
            && self.body.as_int(length) == Some(ty.size().into());
        let (base, offset) = strip_constant_offset(
            self.body,
            strip(Some(source).filter(|&source| self.body.ty(source).is_ptr())?),
        );
        let is_fixed = match base.as_param() {
            Some(index) => {
                self.body.ty(base).space() == Some(space::CONSTANT)
                    && self.cx.header.attrs.param(index).pointee.is_some()
            }
            None => self.cx.symbols.variable(self.body.as_constant(base)?.as_global()?)?.constant,
        };
        (fills && is_fixed).then_some((base, offset))
    }

    fn redirect_reads(&mut self, slot: Inst, (base, offset): (Value, i64), uses: &SlotUses) {
        let (ty, source) = (self.body.ty(base), self.offset(base, offset.into(), Flags::empty()));
        let align = known_align(self.body, self.cx.header, self.cx.symbols, base).at_offset(offset as u64);
        let mut moved = FxHashMap::from_iter([(Value::from(slot), source)]);
        for &pointer in &uses.pointers[1..] {
            let mut operands = self.body.copied_operands(pointer);
            operands[0] = moved[&operands[0]];
            let mut head = self.body.head(pointer);
            head.ty = ty;
            let is_cast = head.op == Op::AddrSpaceCast;
            moved.insert(
                pointer.into(),
                if is_cast { operands[0] } else { self.body.before(pointer).inst(head, &operands).into() },
            );
        }
        for &read in &uses.reads {
            let op = self.body.op(read);
            let index = usize::from(op.access().is_none());
            self.set_operand(read, index, moved[&self.body.operand(read, index)]);
            if let Some(access) = op.access() {
                self.body.set_op(read, op.with_access(Access { align: access.align.min(align), ..access }));
            } else {
                let mut site = (**self.body.call_site(read)).clone();
                site.attrs.param_mut(1).align = site.attrs.param(1).align.map(|stated| stated.min(align));
                self.body.set_call_site(read, Hashed::new(site));
            }
            self.queue(read.into());
        }
    }
}

#[derive(Default)]
struct SlotUses {
    /// The slot, and then each address made from an earlier one.
    pointers: Vec<Inst>,
    reads: Vec<Inst>,
    writes: Vec<Inst>,
    markers: Vec<Inst>,
}
