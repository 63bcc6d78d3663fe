//! Replaces instructions that do not work on a chip with sequences that do.
//!
//! This runs before waits and hazards are seen to, so those cover what it adds. docs/hardware.md lists
//! every erratum, with those that selection avoids.
//!
//! Inline assembly keeps the opcodes that its author chose. It is still mended where the fault lies in
//! a register or a copy, since those are the allocator's choice.

use swell_isa::Opcode::*;
use swell_isa::{Feature, Flags, Generation, Instruction, Modifiers, Operand, Reg, Sdwa, Waits};

use super::item::{Code, Item, Link, RegSet};

pub(super) fn work_around(code: &mut Code) {
    let target = code.target;
    if target.has(Feature::TrapBug) {
        replace(code, abort_without_handler);
    }
    if target.has(Feature::Fp8ConversionBug) {
        replace(code, |items, index| convert_with_sdwa(&items[index]));
    }
    if target.generation() == Generation::Gfx9 {
        replace(code, refresh_vccz);
    }
    if target.has(Feature::LastRegisterShiftBug)
        && code.items().any(|item| amount_ending_block(&item.inst).is_some())
    {
        let mut used = RegSet::default();
        for item in code.items() {
            used |= item.reads();
            used |= item.writes();
        }
        replace(code, |items, index| shift_by_other_register(&items[index].inst, &used));
    }
}

/// Puts what `sequence` gives for an item of a block in its place. The first instruction takes over
/// the item's waits, and the last what it refers to.
fn replace(code: &mut Code, sequence: impl Fn(&[Item], usize) -> Option<Vec<Instruction>>) {
    for items in &mut code.blocks {
        let found = |index| Some((index, sequence(items, index)?));
        let sequences: Vec<_> = (0..items.len()).filter_map(found).collect();
        if sequences.is_empty() {
            continue;
        }
        let mut sequences = sequences.into_iter().peekable();
        for (index, item) in std::mem::take(items).into_iter().enumerate() {
            let Some((_, insts)) = sequences.next_if(|next| next.0 == index) else {
                items.push(item);
                continue;
            };
            let count = insts.len();
            items.extend(insts.into_iter().enumerate().map(|(place, inst)| Item {
                requested: if place == 0 { item.requested } else { Waits::NONE },
                link: if place + 1 == count { item.link } else { Link::None },
                inst,
                ..item.clone()
            }));
        }
    }
}

/// Does the trap handler's work where `s_trap 2` may do nothing: interrupts the host with the number
/// of the queue's doorbell and the code for an abort, and halts for good. So no register is needed again.
fn abort_without_handler(items: &[Item], index: usize) -> Option<Vec<Instruction>> {
    const ABORT: u16 = 2;
    const GET_DOORBELL: u16 = 0x80;
    const DOORBELL_MASK: i64 = 0x3ff;
    const WAVE_ABORT: i64 = 0x400;
    const INTERRUPT: u16 = 1;
    const FATAL_HALT: u16 = 5;
    let trap = &items[index].inst;
    if trap.opcode != S_TRAP || trap.modifiers.imm != ABORT || items[index].is_verbatim {
        return None;
    }
    let (doorbell, m0) = (Operand::sgpr(0, 1), Operand::Reg(Reg::M0, 1));
    Some(vec![
        trap.clone(),
        Instruction::new(S_SENDMSG_RTN_B32, &[doorbell], &[]).with(Modifiers::imm(GET_DOORBELL)),
        Instruction::new(S_AND_B32, &[doorbell], &[doorbell, Operand::int(DOORBELL_MASK)]),
        Instruction::new(S_OR_B32, &[m0], &[doorbell, Operand::int(WAVE_ABORT)]),
        Instruction::with_imm(S_SENDMSG, INTERRUPT),
        Instruction::with_imm(S_SETHALT, FATAL_HALT),
        Instruction::with_imm(S_BRANCH, -2_i16 as u16),
    ])
}

fn convert_with_sdwa(item: &Item) -> Option<Vec<Instruction>> {
    let inst = &item.inst;
    let is_plain = inst.modifiers.sdwa.is_none() && inst.modifiers.dpp.is_none();
    if !matches!(inst.opcode, V_CVT_F32_FP8 | V_CVT_F32_BF8) || !is_plain || item.is_verbatim {
        return None;
    }
    let sdwa = Some(Sdwa { dst_sel: Sdwa::DWORD, dst_unused: 0, src_sel: [0; 2], sext: 0 });
    let convert = |source| {
        Instruction::new(inst.opcode, &inst.defs, &[source]).with(Modifiers {
            sdwa,
            long_form: false,
            ..inst.modifiers
        })
    };
    // SDWA leaves no room for a literal.
    Some(match inst.sources[0] {
        source @ Operand::Reg(..) => vec![convert(source)],
        constant => vec![Instruction::new(V_MOV_B32, &inst.defs, &[constant]), convert(inst.defs[0])],
    })
}

/// On gfx9 only a write of all of `vcc` updates the flag that branches test, and a copy or a reload
/// may go by halves.
fn refresh_vccz(items: &[Item], index: usize) -> Option<Vec<Instruction>> {
    let (branch, vcc) = (&items[index].inst, Operand::Reg(Reg::VCC, 2));
    if !matches!(branch.opcode, S_CBRANCH_VCCZ | S_CBRANCH_VCCNZ) {
        return None;
    }
    let mut defs =
        items[..index].iter().rev().flat_map(|item| item.inst.defs.iter().map(move |&def| (item, def)));
    let is_whole = |(item, def): (&Item, Operand)| def == vcc && !item.is(Flags::LOAD);
    let is_fresh = defs.find(|(_, def)| def.overlaps(vcc)).is_some_and(is_whole);
    (!is_fresh).then(|| vec![Instruction::new(S_MOV_B64, &[vcc], &[vcc]), branch.clone()])
}

/// The amount of a 64-bit shift, if it is the last of the eight VGPRs that are allocated together.
fn amount_ending_block(inst: &Instruction) -> Option<Reg> {
    if !matches!(inst.opcode, V_LSHLREV_B64 | V_LSHRREV_B64 | V_ASHRREV_I64) {
        return None;
    }
    inst.sources[0].reg().filter(|reg| reg.is_vgpr() && reg.index() % 8 == 7)
}

/// The shift fetches a pair of registers for its amount, and gets `v0` instead if the wave does not own
/// the second.
fn shift_by_other_register(shift: &Instruction, used: &RegSet) -> Option<Vec<Instruction>> {
    let amount =
        amount_ending_block(shift).filter(|reg| reg.index() == 255 || !used.contains(reg.offset(1)))?;
    let (result, value) = (shift.defs[0], shift.sources[1]);
    let single = |reg| Operand::Reg(reg, 1);
    let shifted = |result, amount, value| Instruction::new(shift.opcode, &[result], &[single(amount), value]);
    if !result.overlaps(value) {
        let low = result.reg()?;
        return Some(vec![
            Instruction::new(V_MOV_B32, &[single(low)], &[single(amount)]),
            shifted(result, low, value),
        ]);
    }
    // No register is free, so the operands trade places with others for the moment.
    let spare = Reg::vgpr(if result.reg() == Some(Reg::vgpr(0)) { 2 } else { 0 });
    let swap = |a, b| Instruction::new(V_SWAP_B32, &[single(a)], &[single(b)]);
    let (swaps, shift) = if result.overlaps(single(amount)) {
        let pair = Operand::Reg(spare, 2);
        (
            vec![swap(spare, result.reg()?), swap(spare.offset(1), amount)],
            shifted(pair, spare.offset(1), pair),
        )
    } else {
        (vec![swap(spare, amount)], shifted(result, spare, value))
    };
    Some([swaps.clone(), vec![shift], swaps].concat())
}
