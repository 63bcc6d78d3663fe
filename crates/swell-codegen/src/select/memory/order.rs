//! Which stores each load may be lifted above: what the scheduler keeps of alias analysis.

use std::num::NonZeroU16;

use cranelift_entity::EntityRef;
use swell_analysis::AliasAnalysis;
use swell_ir::{Body, Family, Header, Inst, Op, Symbols};

use crate::mir::Memory;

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
