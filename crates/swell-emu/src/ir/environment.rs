//! The intrinsics that read and write a wave's mode register. No exception flag is ever set.

use swell_ir::Intrinsic::{self, *};

use super::control::Frame;
use crate::alu::Mode;

const MODE_REGISTER: u128 = 1;
/// The bits of the mode register in an environment, and in a mode.
const ENVIRONMENT_BITS: u32 = (1 << 23) - 1;
const FLOAT_BITS: u32 = 0x87_f3ff;

pub(super) fn handles(intrinsic: Intrinsic) -> bool {
    matches!(intrinsic, GetRounding | SetRounding | GetFpenv | SetFpenv | GetFpmode | SGetreg | SSetreg)
}

pub(super) fn execute(intrinsic: Intrinsic, frame: &mut Frame, mode: &mut Mode) -> Result<(), String> {
    let (body, lane) = (frame.code.body, frame.active.trailing_zeros() as usize);
    let argument = |index| frame.get(body.operand(frame.inst, index), lane)?.defined("the mode");
    let (mask, shift) = match intrinsic {
        GetRounding | SetRounding => (15, 0),
        GetFpenv | SetFpenv => (ENVIRONMENT_BITS, 0),
        GetFpmode => (FLOAT_BITS, 0),
        _ if argument(0)? & 63 == MODE_REGISTER => {
            let (shift, width) = (argument(0)? as u32 >> 6 & 31, (argument(0)? as u32 >> 11 & 31) + 1);
            (u32::MAX >> (32 - width) << shift & !Mode::FNUZ, shift)
        }
        _ if intrinsic == SGetreg => (0, 0),
        _ => return Err(super::unsupported(intrinsic)),
    };
    let new = match intrinsic {
        SetRounding => {
            let wanted = argument(0)?;
            (0..16)
                .find(|&bits| u128::from(flt_rounds(bits)) == wanted)
                .ok_or("undefined behaviour: there is no such rounding mode")?
        }
        SetFpenv => argument(0)? as u32,
        SSetreg => argument(1)? as u32,
        _ => {
            let bits = (mode.0 & mask) >> shift;
            let value = if intrinsic == GetRounding { flt_rounds(bits) } else { bits };
            frame.set_results(&vec![Some(value.into()); frame.active.count_ones() as usize]);
            return Ok(());
        }
    };
    mode.0 = mode.0 & !mask | new << shift & mask;
    Ok(())
}

/// C's number for the two rounding fields. From 8 on come the pairs in which they differ, in order.
fn flt_rounds(bits: u32) -> u32 {
    let (single, double) = (bits & 3, bits >> 2);
    if single == double { (single + 1) % 4 } else { 8 + 3 * single + double - u32::from(double > single) }
}
