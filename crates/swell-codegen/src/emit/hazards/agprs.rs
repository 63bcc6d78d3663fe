//! The wait states of CDNA 1, whose AGPRs only MFMAs and two moves can reach.

use swell_isa::Opcode::{V_ACCVGPR_READ_B32, V_ACCVGPR_WRITE_B32};
use swell_isa::{Flags, Target};

use super::matrix::{INPUT, accumulator, reads_other_than_accumulator};
use super::rules::{Open, is_valu, reads, writes};
use super::window::Window;
use crate::emit::item::Item;

/// The window is on no register of the move's own.
const ANY_REGISTER: u8 = 1;

pub(super) fn opens(target: &Target, item: &Item, open: Open) {
    if item.is(Flags::MATRIX) {
        let passes = item.inst.opcode.passes(target.isa());
        open(item.inst.defs[0].reg_numbers(), passes);
        open(accumulator(item).reg_numbers(), passes | INPUT);
    } else if item.is(Flags::AGPR_MOVE) {
        open(item.inst.defs[0].reg_numbers(), 0);
        open(item.inst.defs[0].reg_numbers(), ANY_REGISTER);
    }
}

pub(super) fn length(_: &Target, window: Window) -> u8 {
    (window.tag & !INPUT).max(1) + 2
}

pub(super) fn distance(_: &Target, window: Window, item: &Item) -> u8 {
    let (opcode, passes) = (item.inst.opcode, window.tag & !INPUT);
    let (read, written) = (reads(item, window), writes(item, window));
    let adds_to_it = || item.is(Flags::MATRIX) && !reads_other_than_accumulator(item, window);
    match window.opener {
        // A move hides the vector instruction before it from a memory access after it.
        _ if window.tag == ANY_REGISTER => u8::from(!is_valu(item)),
        V_ACCVGPR_READ_B32 => 2 * u8::from(read && !is_valu(item)),
        V_ACCVGPR_WRITE_B32 if read && adds_to_it() => 1,
        V_ACCVGPR_WRITE_B32 => 3 * u8::from(read),
        _ if opcode == V_ACCVGPR_WRITE_B32 && written => {
            passes.saturating_sub(if window.tag & INPUT != 0 { 3 } else { 1 })
        }
        _ if window.tag & INPUT != 0 || !read => 0,
        _ if opcode == V_ACCVGPR_READ_B32 => passes + 2,
        _ if adds_to_it() => 2 * u8::from(accumulator(item).reg_numbers() != window.regs()),
        _ => 4,
    }
}
