//! Whether an instruction may read or write a location.

use swell_ir::{Attr, AttrList, Body, Inst, Intrinsic, MemoryEffects, Op, Traits, space};

use super::{ANY_SIZE, AliasAnalysis, Location, Object, Transfer, declared_scopes};

/// Whether an instruction orders accesses against those of other threads: a fence, a barrier, or an
/// atomic operation that acquires or releases.
#[inline]
pub fn synchronizes(body: &Body, inst: Inst) -> bool {
    match body.op(inst) {
        Op::Fence(..) => true,
        Op::CmpXchg { failure, .. } if failure.acquires() => true,
        Op::Intrinsic(intrinsic) => {
            intrinsic.is(Traits::CONVERGENT) && intrinsic.memory() == MemoryEffects::ALL
        }
        op => op.access().is_some_and(|access| access.ordering.acquires() || access.ordering.releases()),
    }
}

impl AliasAnalysis<'_> {
    /// Whether a location may hold something else after an instruction, by whichever thread's doing.
    #[inline]
    pub fn may_write(&mut self, body: &Body, inst: Inst, location: &Location) -> bool {
        self.touches(body, inst, location, MemoryEffects::WRITE) && !self.is_constant(body, location)
    }

    /// Whether an instruction may read a location, or lets another thread do so.
    #[inline]
    pub fn may_read(&mut self, body: &Body, inst: Inst, location: &Location) -> bool {
        self.touches(body, inst, location, MemoryEffects::READ)
    }

    pub fn may_access(&mut self, body: &Body, inst: Inst, location: &Location) -> bool {
        self.touches(body, inst, location, MemoryEffects::ALL)
    }

    fn touches(&mut self, body: &Body, inst: Inst, location: &Location, how: MemoryEffects) -> bool {
        // Most questions are about these.
        let plain = match body.op(inst) {
            Op::Load(access) if access.is_plain() => MemoryEffects::READ_ARGS,
            Op::Store(access) if access.is_plain() => MemoryEffects::WRITE_ARGS,
            _ => return self.other_touches(body, inst, location, how),
        };
        how.contains(plain)
            && self.location(body, inst).is_some_and(|own| self.may_alias(body, &own, location))
    }

    fn other_touches(&mut self, body: &Body, inst: Inst, location: &Location, how: MemoryEffects) -> bool {
        let effects = (body.memory_effects(inst, self.symbols) & how) - MemoryEffects::HIDDEN;
        if effects.is_empty() {
            // No access may move into another instance of its scope.
            return location.is_redeclared_by(body, inst)
                && declared_scopes(body, inst).iter().any(|scope| self.by_metadata.is_split(body, scope));
        }
        let stem = self.stem(location.stem);
        // No other thread sees scratch.
        let (is_shared, object) = (stem.space != space::PRIVATE, stem.object);
        if is_shared && synchronizes(body, inst) {
            return true;
        }
        if let Some(own) = self.location(body, inst) {
            return self.may_alias(body, &own, location);
        }
        if let Some(transfer) = Transfer::of(body, inst) {
            let ends = [(Some(transfer.destination), effects.writes()), (transfer.source, effects.reads())];
            return ends.into_iter().filter_map(|(pointer, counts)| pointer.filter(|_| counts)).any(
                |pointer| {
                    let own = self.locate(body, pointer, transfer.size.unwrap_or(ANY_SIZE));
                    self.may_alias(body, &Location { inst: Some(inst), ..own }, location)
                },
            );
        }
        if body.intrinsic(inst).is_some()
            && location
                .inst
                .is_some_and(|other| self.by_metadata.separates(body, inst, other, location.scoped))
        {
            return false;
        }
        let reaches_unnamed = match body.op(inst) {
            // They end what the variable holds, and read nothing.
            Op::Intrinsic(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) if !effects.writes() => {
                return false;
            }
            _ if MemoryEffects::ARGS.contains(effects) || synchronizes(body, inst) => false,
            Op::Call => match object {
                Object::Restricted(_) if !body.call_has(inst, Attr::NO_SYNC, self.symbols) => true,
                Object::Unshared(_, class) if body.call_has(inst, Attr::NO_SYNC, self.symbols) => body
                    .callee_header(inst, self.symbols)
                    .map(|callee| callee.settings())
                    .is_none_or(|callee| {
                        let has = |mask: u64| mask >> class & 1 != 0;
                        effects.reads() && has(callee.reads_unshared)
                            || effects.writes() && has(callee.writes_unshared)
                    }),
                _ => self.escapes(body, object),
            },
            _ => true,
        };
        reaches_unnamed || self.touches_through_arguments(body, inst, location, effects)
    }

    fn touches_through_arguments(
        &mut self,
        body: &Body,
        inst: Inst,
        location: &Location,
        effects: MemoryEffects,
    ) -> bool {
        let callee = body.callee_header(inst, self.symbols);
        body.args(inst).iter().enumerate().any(|(index, &arg)| {
            let says = |attrs: &AttrList, flag| attrs.param(index).has(flag);
            let has = |flag| {
                says(&body.call_site(inst).attrs, flag) || callee.is_some_and(|c| says(&c.attrs, flag))
            };
            let counts =
                effects.writes() && !has(Attr::READ_ONLY) || effects.reads() && !has(Attr::WRITE_ONLY);
            if body.ty(arg).space().is_none() || !counts || has(Attr::READ_NONE) {
                return false;
            }
            !body.ty(arg).is_ptr() || {
                let own = self.locate(body, arg, ANY_SIZE);
                self.may_alias(body, &own, location)
            }
        })
    }
}
