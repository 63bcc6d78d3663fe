//! The wait states around matrix and dot-product instructions, from CDNA 2 on.
//!
//! An MFMA takes 2 to 16 passes, and what may touch its registers must stay a few more cycles than
//! that behind it. The figures are those of "Dependency Resolution: Required NOPs" in the ISA manuals.

use swell_isa::{Feature, Flags, Operand, Target};

use super::rules::{Open, is_valu, overlaps, reads, writes};
use super::window::Window;
use crate::emit::item::Item;

/// A window's tag is a number of passes, and this if it is on the accumulator that is read.
pub(super) const INPUT: u8 = 128;
const AFTER_DOT: u8 = 3;

pub(super) fn opens(target: &Target, item: &Item, open: Open) {
    let inst = &item.inst;
    if item.is(Flags::MATRIX) {
        let passes = inst.passes(target.isa());
        open(inst.defs[0].reg_numbers(), passes);
        if accumulator(item) != inst.defs[0] && !item.is(Flags::DOUBLE) {
            open(accumulator(item).reg_numbers(), passes | INPUT);
        }
    } else if item.is(Flags::DOT) {
        open(inst.defs[0].reg_numbers(), 0);
    }
}

pub(super) fn length(target: &Target, window: Window) -> u8 {
    match window.tag {
        0 => AFTER_DOT,
        tag if tag & INPUT != 0 => tag - INPUT - 1,
        _ => result_latency(target, window, false).max(result_latency(target, window, true)),
    }
}

pub(super) fn distance(target: &Target, window: Window, item: &Item) -> u8 {
    let (read, written) = (reads(item, window), writes(item, window));
    if !read && !written {
        return 0;
    }
    if window.opener.is(Flags::DOT) {
        // The same instruction can go on accumulating.
        let is_factor = item.inst.sources.iter().take(2).any(|&source| overlaps(source, window));
        return if item.inst.opcode == window.opener && !is_factor { 0 } else { AFTER_DOT };
    }
    if window.tag & INPUT != 0 {
        return if written && !item.is(Flags::MATRIX) { length(target, window) } else { 0 };
    }
    if !item.is(Flags::MATRIX) || reads_other_than_accumulator(item, window) {
        return result_latency(target, window, read && !is_valu(item));
    }
    if overlaps(accumulator(item), window) { accumulator_latency(target, window, item) } else { 0 }
}

/// The third source, or the fourth if the third holds the indices of a sparse factor.
pub(super) fn accumulator(item: &Item) -> Operand {
    item.inst.sources[2 + usize::from(item.is(Flags::SPARSE))]
}

pub(super) fn reads_other_than_accumulator(item: &Item, window: Window) -> bool {
    let place = 2 + usize::from(item.is(Flags::SPARSE));
    item.inst.sources.iter().enumerate().any(|(index, &source)| index != place && overlaps(source, window))
}

/// Until a result is in its registers, for the ALUs or for a memory access.
fn result_latency(target: &Target, window: Window, for_memory: bool) -> u8 {
    let (passes, late) = (window.tag, target.has(Feature::LateMatrixResults));
    match window.opener {
        opener if opener.is(Flags::DOUBLE) => match (passes, for_memory) {
            (4, false) => 6,
            (4, true) => 9,
            (_, false) => 11 + 8 * u8::from(late),
            (_, true) => 18,
        },
        opener if opener.is(Flags::SINGLE) && target.has(Feature::ForwardingHazards) => passes + 2,
        _ => passes + 3 + u8::from(late && passes > 2),
    }
}

/// Until `item` can add to a result.
fn accumulator_latency(target: &Target, window: Window, item: &Item) -> u8 {
    let (passes, opener) = (window.tag, window.opener);
    let (forwards, late) = (target.has(Feature::ForwardingHazards), target.has(Feature::LateMatrixResults));
    let in_place = accumulator(item).reg_numbers() == window.regs()
        && item.is(Flags::DOUBLE) == opener.is(Flags::DOUBLE);
    match opener {
        _ if opener.is(Flags::DOUBLE) && passes == 4 => 4,
        _ if in_place => 2 * u8::from(forwards && passes == 2),
        _ if opener.is(Flags::DOUBLE) => 9 + 8 * u8::from(late),
        _ if !forwards => passes + u8::from(item.is(Flags::DOUBLE)),
        _ if opener.is(Flags::SINGLE) => passes,
        _ => passes + 1 + u8::from(late),
    }
}
