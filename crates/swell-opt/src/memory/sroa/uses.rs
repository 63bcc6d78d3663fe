//! Finds everything that is done with an `alloca`, as slices of its bytes.

use swell_analysis::gep_step;
use swell_ir::{Body, Inst, Intrinsic, Op, Type, Use, Value};

/// Larger aggregates are not taken apart when loaded or stored whole.
const MAX_AGGREGATE_BYTES: u64 = 4096;
const MAX_SELF_COPY_BYTES: u64 = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Load,
    Store,
    Fill,
    CopyIn,
    CopyOut,
}

#[derive(Clone, Copy)]
pub(super) struct Slice {
    pub inst: Inst,
    pub kind: Kind,
    pub start: u64,
    pub end: u64,
    /// `void` for anything but a load or a store.
    pub ty: Type,
}

impl Slice {
    /// The address that a copy reads or writes outside the `alloca`.
    pub fn other_end(&self, body: &Body) -> Value {
        body.operand(self.inst, usize::from(self.kind == Kind::CopyIn))
    }
}

#[derive(Default)]
pub(super) struct Uses {
    pub size: u64,
    /// The `alloca` and the addresses computed from it, with their offsets.
    pub addresses: Vec<(Inst, i64)>,
    pub slices: Vec<Slice>,
    /// `lifetime.start` markers.
    pub starts: Vec<Inst>,
    /// Other markers, empty copies and accesses that lie outside.
    useless: Vec<Inst>,
    /// Phis and selects of its addresses.
    pub merges: Vec<Inst>,
    /// Loads and stores of aggregates, and copies within the variable.
    pub compound: Vec<Inst>,
}

impl Uses {
    /// Fails with an instruction that needs the variable in memory.
    pub fn gather(&mut self, body: &Body, alloca: Inst) -> Result<(), Inst> {
        self.size = swell_analysis::alloca_size(body, alloca).filter(|&size| size < 1 << 31).ok_or(alloca)?;
        self.addresses.clear();
        self.slices.clear();
        [&mut self.starts, &mut self.useless, &mut self.merges, &mut self.compound]
            .into_iter()
            .for_each(Vec::clear);
        self.addresses.push((alloca, 0));
        let mut done = 0;
        while let Some(&(address, offset)) = self.addresses.get(done) {
            done += 1;
            for at in body.uses(address) {
                self.add(body, alloca, at, offset).ok_or(at.inst)?;
            }
        }
        for list in [&mut self.merges, &mut self.compound, &mut self.useless] {
            if list.len() > 1 {
                list.sort_unstable();
                list.dedup();
            }
        }
        Ok(())
    }

    #[inline]
    fn add(&mut self, body: &Body, alloca: Inst, at: Use, offset: i64) -> Option<()> {
        let inst = at.inst;
        match body.op(inst) {
            Op::Load(access) if !access.volatile => {
                self.add_access(inst, Kind::Load, offset, body.ty(inst))?
            }
            Op::Store(access) if !access.volatile && at.index == 1 => {
                self.add_access(inst, Kind::Store, offset, body.ty(body.operand(inst, 0)))?;
            }
            Op::AddrSpaceCast | Op::BitCast if body.ty(inst).is_ptr() => self.addresses.push((inst, offset)),
            Op::Gep(_) if body.is_unused(inst) => self.addresses.push((inst, offset)),
            Op::Gep(_) if body.ty(inst).is_ptr() => {
                self.addresses.push((inst, offset.checked_add(constant_step(body, inst)?)?));
            }
            Op::Phi | Op::Select => self.merges.push(inst),
            Op::Intrinsic(Intrinsic::LifetimeStart) if offset == 0 => self.starts.push(inst),
            Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd | Intrinsic::Prefetch) => {
                self.useless.push(inst);
            }
            Op::Intrinsic(_) if !body.is_volatile_intrinsic(inst) => {
                let transfer = swell_analysis::Transfer::of(body, inst)?;
                let size = transfer.size?;
                let kind = match (transfer.source, at.index) {
                    (None, _) => Kind::Fill,
                    (_, 0) => Kind::CopyIn,
                    _ => Kind::CopyOut,
                };
                if kind != Kind::Fill && root_alloca(body, body.operand(inst, 1 - at.index)) == Some(alloca) {
                    (size <= MAX_SELF_COPY_BYTES).then(|| self.compound.push(inst))?;
                } else {
                    let room = self.size.saturating_sub(offset as u64);
                    self.add_slice(inst, kind, offset, size.min(room), Type::VOID);
                }
            }
            _ => return None,
        }
        Some(())
    }

    fn add_access(&mut self, inst: Inst, kind: Kind, offset: i64, ty: Type) -> Option<()> {
        if ty.is_aggregate() {
            return (ty.store_size() <= MAX_AGGREGATE_BYTES).then(|| self.compound.push(inst));
        }
        self.add_slice(inst, kind, offset, ty.store_size(), ty);
        Some(())
    }

    fn add_slice(&mut self, inst: Inst, kind: Kind, offset: i64, size: u64, ty: Type) {
        let start = offset as u64;
        if start < self.size && size != 0 {
            self.slices.push(Slice { inst, kind, start, end: start + size, ty });
        } else {
            self.useless.push(inst);
        }
    }

    /// The type of every access, if all are loads and stores of the same bytes.
    pub fn single_type(&self) -> Option<Type> {
        let first = self.slices.first().filter(|first| first.ty != Type::VOID)?;
        self.slices.iter().all(|slice| slice.ty == first.ty && slice.start == first.start).then_some(first.ty)
    }

    pub fn remove_useless(&self, body: &mut Body, with_starts: bool) {
        for &inst in self.useless.iter().chain(if with_starts { &self.starts[..] } else { &[] }) {
            if !body.is_unused(inst) {
                let poison = body.poison(body.ty(inst));
                body.replace_uses(inst, poison);
            }
            body.remove(inst);
        }
    }
}

/// What a `getelementptr` adds, if that is a constant.
pub(super) fn constant_step(body: &Body, gep: Inst) -> Option<i64> {
    gep_step(body, gep).filter(|step| step.terms.is_empty()).map(|step| step.offset)
}

/// The `alloca` from which casts and `getelementptr`s compute an address.
pub(crate) fn root_alloca(body: &Body, mut address: Value) -> Option<Inst> {
    // Unreachable code may compute an address from itself.
    for _ in 0..body.inst_limit() {
        match body.def(address)? {
            (inst, Op::Alloca(..), _) => return Some(inst),
            (_, Op::Gep(_) | Op::AddrSpaceCast | Op::BitCast, operands) => address = operands[0],
            _ => break,
        }
    }
    None
}
