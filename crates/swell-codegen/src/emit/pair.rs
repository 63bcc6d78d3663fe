//! Joins independent vector instructions into dual-issue (VOPD) pairs.
//!
//! Each instruction that could be a half looks a short way ahead for a partner that can move up to
//! it, or that it can move down to. Exchanging an instruction's sources often frees a register bank.

use swell_isa::{Feature, Flags, Instruction, Target, Unit, Waits, can_lead_pair, can_pair, fits_pair};

use super::item::{Code, Item, RegSet};
use super::shrink::commuted;

/// How far apart two halves may start.
const WINDOW: usize = 16;

/// What the search needs to know of an item.
#[derive(Clone, Copy)]
struct Facts {
    reads: RegSet,
    writes: RegSet,
    /// Could be a half, and is not one yet.
    free: bool,
    /// Nothing moves across it.
    fence: bool,
    /// The item has become half of another.
    gone: bool,
}

pub(super) fn pair(code: &mut Code) {
    let target = &code.target;
    if !target.has(Feature::Vopd) || target.is_wave64() {
        return;
    }
    let mut facts = Vec::new();
    for items in code
        .blocks
        .iter_mut()
        .filter(|items| items.iter().filter(|it| it.unit() == Unit::Valu).nth(1).is_some())
    {
        facts.clear();
        facts.extend(items.iter().map(|item| Facts::of(target, item)));
        for first in 0..items.len() {
            if facts[first].free {
                find_partner(target, items, &mut facts, first);
            }
        }
        let mut facts = facts.iter();
        items.retain(|_| facts.next().is_some_and(|facts| !facts.gone));
    }
}

fn find_partner(target: &Target, items: &mut [Item], facts: &mut [Facts], first: usize) {
    let early = facts[first];
    // What the instructions in between read and write, and which of those writes are loads.
    let (mut reads, mut writes, mut loaded) = (RegSet::default(), RegSet::default(), false);
    for second in (first + 1..items.len()).take(WINDOW) {
        let late = &facts[second];
        if late.fence {
            return;
        }
        let independent = |it: &Facts| {
            !(it.reads.intersects(&writes) || it.writes.intersects(&writes) || it.writes.intersects(&reads))
        };
        if late.free && !late.reads.intersects(&early.writes) {
            // Moving up past a load might bring a wait before it, and delay it.
            let (keep, drop) = if !loaded && independent(late) { (first, second) } else { (second, first) };
            if (keep == first || independent(&early))
                && let Some((x, y)) = arrange(target, &items[first].inst, &items[second].inst)
            {
                (items[keep].inst, items[keep].second) = (x, Some(Box::new(y)));
                let dropped = facts[drop];
                facts[keep].reads |= dropped.reads;
                facts[keep].writes |= dropped.writes;
                facts[keep].free = false;
                facts[drop] = Facts {
                    reads: RegSet::default(),
                    writes: RegSet::default(),
                    free: false,
                    fence: false,
                    gone: true,
                };
                return;
            }
        }
        reads |= late.reads;
        writes |= late.writes;
        loaded |= items[second].is(Flags::LOAD);
    }
}

/// Two instructions as the X and Y halves of a pair, if their registers allow it.
fn arrange(target: &Target, a: &Instruction, b: &Instruction) -> Option<(Instruction, Instruction)> {
    let (x, y) = if can_lead_pair(a.opcode) { (a, b) } else { (b, a) };
    let parity = |inst: &Instruction| inst.defs[0].reg().map(|reg| reg.0 & 1);
    if !can_lead_pair(x.opcode) || parity(x) == parity(y) {
        return None;
    }
    if can_pair(target, x, y) {
        return Some((x.clone(), y.clone()));
    }
    let exchanged = |inst| commuted(target, inst).filter(|inst| fits_pair(target, inst));
    let with_x = exchanged(x).filter(|x| can_pair(target, x, y)).map(|x| (x, y.clone()));
    with_x.or_else(|| exchanged(y).filter(|y| can_pair(target, x, y)).map(|y| (x.clone(), y)))
}

impl Facts {
    fn of(target: &Target, item: &Item) -> Facts {
        // An explicit wait may stand for a dependence that the operands do not show.
        let fence = item.is(Flags::EFFECT | Flags::CALL)
            || item.unit() == Unit::Control
            || item.is_verbatim
            || item.requested != Waits::NONE;
        let free = item.requested == Waits::NONE && !item.is_verbatim && fits_pair(target, &item.inst);
        Facts { reads: item.reads(), writes: item.writes(), free, fence, gone: false }
    }
}
