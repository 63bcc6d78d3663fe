//! The wait states around CDNA's matrix and dot-product instructions.
//!
//! An MFMA takes 2 to 16 passes, and what may touch its registers must stay a few more cycles than
//! that behind it. Where the manuals' tables tell finer cases apart, this takes the longest.

use std::ops::Range;

use swell_isa::{Flags, Isa, Opcode, Target};

use super::rules::{is_valu, overlaps, reads, writes};
use super::window::Window;
use crate::emit::item::Item;

pub(super) const LONGEST: u8 = 20;

/// A window's tag is a number of passes, with these flags.
const PASSES: u8 = 31;
const DOUBLE: u8 = 32;
/// The window is on the accumulator that is read, not on the result.
const INPUT: u8 = 64;
const DOT: u8 = 128;

pub(super) fn opens(target: &Target, item: &Item, open: &mut dyn FnMut(Range<usize>, u8)) {
    let inst = &item.inst;
    if item.is(Flags::MATRIX) {
        let tag = passes(target, inst.opcode) | if item.is(Flags::DOUBLE) { DOUBLE } else { 0 };
        open(inst.defs[0].reg_numbers(), tag);
        if inst.sources[2] != inst.defs[0] {
            open(inst.sources[2].reg_numbers(), tag | INPUT);
        }
    } else if is_valu(item) && inst.opcode.name().starts_with("v_dot") {
        open(inst.defs[0].reg_numbers(), DOT);
    }
}

/// An upper bound, from the shape in the opcode's name.
fn passes(target: &Target, opcode: Opcode) -> u8 {
    let name = opcode.name();
    let full = match opcode {
        _ if opcode.is(Flags::DOUBLE) => return if name.contains("_4x4") { 4 } else { 16 },
        _ if name.contains("_4x4") => return 2,
        _ if name.contains("_16x16") => 8,
        _ => 16,
    };
    // CDNA 3 doubled the rate of single-block products of narrow types.
    let single_block_narrow = !name.ends_with("_f32") && !name.contains("b_");
    if single_block_narrow && target.isa() != Isa::Gfx90a { full / 2 } else { full }
}

pub(super) fn distance(target: &Target, window: Window, item: &Item) -> u8 {
    let (passes, inst) = (window.tag & PASSES, &item.inst);
    let (read, written) = (reads(item, window), writes(item, window));
    if window.tag == DOT {
        return 3 * u8::from(read || written && is_valu(item));
    }
    if window.tag & INPUT != 0 {
        return if written && !item.is(Flags::MATRIX) { passes - 1 } else { 0 };
    }
    let result = passes
        + 3
        + u8::from(target.isa() == Isa::Gfx950)
        + if window.tag & DOUBLE != 0 && passes == 4 { 2 } else { 0 };
    if !item.is(Flags::MATRIX) {
        return if read || written { result } else { 0 };
    }
    let (factors, accumulator) =
        inst.sources[..inst.opcode.info().sources.len()].split_at(inst.opcode.info().sources.len() - 1);
    if factors.iter().any(|&factor| overlaps(factor, window)) {
        result
    } else if accumulator[0].reg_numbers() == window.regs()
        && item.is(Flags::DOUBLE) == (window.tag & DOUBLE != 0)
    {
        // Accumulating in place is forwarded, except by the shortest instructions.
        if passes == 2 || window.tag == DOUBLE | 4 { passes } else { 0 }
    } else if overlaps(accumulator[0], window) {
        passes + 2
    } else {
        0
    }
}
