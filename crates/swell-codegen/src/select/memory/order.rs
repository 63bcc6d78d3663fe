//! Which stores each load may be lifted above: what the scheduler keeps of alias analysis.

use std::num::NonZeroU16;

use cranelift_entity::EntityRef;
use fixedbitset::FixedBitSet;
use swell_analysis::{AliasAnalysis, Location};
use swell_ir::{Body, Family, Header, Inst, Intrinsic, Op, Symbols, space};

use crate::mir::Memory;

/// The most loads straight to LDS, in one block, that each load is held against.
const MOST_DIRECT_LOADS: usize = 64;

/// The value of [`Memory::turn`] for each instruction.
pub fn turns(body: &Body, header: &Header, symbols: &dyn Symbols) -> Vec<Option<NonZeroU16>> {
    let mut turns = vec![None; body.inst_limit()];
    if !body.has(Family::Load) || !body.has(Family::Store) {
        return turns;
    }
    let mut aliases = AliasAnalysis::new(header, symbols);
    let mut stores: Vec<Inst> = Vec::new();
    for block in body.blocks() {
        stores.clear();
        for inst in body.insts(block) {
            let count = match body.op(inst) {
                Op::Store(access) if access.is_plain() => {
                    stores.push(inst);
                    stores.len()
                }
                Op::Load(access) if access.is_plain() && !stores.is_empty() => {
                    let Some(location) = aliases.location(body, inst) else { continue };
                    let recent = stores.iter().rev().take(Memory::MOST_STORES_PASSED);
                    stores.len()
                        - recent.take_while(|&&store| !aliases.may_write(body, store, &location)).count()
                }
                _ => continue,
            };
            turns[inst.index()] = u16::try_from(count + 1).ok().and_then(NonZeroU16::new);
        }
    }
    turns
}

/// The loads from LDS that are [`Direct::Apart`](crate::mir::Direct::Apart).
pub fn apart_from_direct_loads(body: &Body, header: &Header, symbols: &dyn Symbols) -> FixedBitSet {
    let (mut apart, mut aliases) = (FixedBitSet::new(), AliasAnalysis::new(header, symbols));
    for block in body.blocks().filter(|_| body.has(Family::Intrinsic)) {
        let is_direct = |&inst: &Inst| body.intrinsic(inst).is_some_and(Intrinsic::loads_to_lds);
        let direct = Vec::from_iter(body.insts(block).filter(is_direct));
        for inst in body.insts(block).filter(|_| (1..=MOST_DIRECT_LOADS).contains(&direct.len())) {
            let pointer = match body.op(inst) {
                Op::Load(access) if access.is_plain() => body.operand(inst, 0),
                Op::Intrinsic(intrinsic) if intrinsic.transposes() => body.operand(inst, 0),
                _ => continue,
            };
            let location =
                Location { inst: Some(inst), ..aliases.locate(body, pointer, body.ty(inst).store_size()) };
            if body.ty(pointer).space() == Some(space::LDS)
                && !direct.iter().any(|&load| aliases.may_write(body, load, &location))
            {
                apart.grow_and_insert(inst.index());
            }
        }
    }
    apart
}
