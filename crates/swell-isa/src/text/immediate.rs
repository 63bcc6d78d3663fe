//! The symbolic spellings of 16-bit immediates, such as `vmcnt(0)` and `hwreg(HW_REG_MODE, 0, 4)`.

use super::expression::{Scope, evaluate};
use super::names::DELAY_FIELDS;
use crate::{Isa, Opcode, Target, Waits};

/// The fields of `s_waitcnt_depctr`, with their shifts and widths.
const DEPENDENCIES: [(&str, u32, u32); 7] = [
    ("depctr_sa_sdst", 0, 1),
    ("depctr_va_vcc", 1, 1),
    ("depctr_vm_vsrc", 2, 3),
    ("depctr_hold_cnt", 7, 1),
    ("depctr_va_ssrc", 8, 1),
    ("depctr_va_sdst", 9, 3),
    ("depctr_va_vdst", 12, 4),
];

#[rustfmt::skip]
const CONSTANTS: &[(&str, i64)] = &[
    ("HW_REG_MODE", 1), ("HW_REG_STATUS", 2), ("HW_REG_TRAPSTS", 3), ("HW_REG_HW_ID", 4), ("HW_REG_GPR_ALLOC", 5),
    ("HW_REG_LDS_ALLOC", 6), ("HW_REG_IB_STS", 7), ("HW_REG_SH_MEM_BASES", 15), ("HW_REG_FLAT_SCR_LO", 20),
    ("HW_REG_FLAT_SCR_HI", 21), ("HW_REG_XCC_ID", 20), ("HW_REG_HW_ID1", 23), ("HW_REG_HW_ID2", 24),
    ("HW_REG_IB_STS2", 28), ("HW_REG_SHADER_CYCLES", 29), ("HW_REG_SHADER_CYCLES_LO", 29),
    ("HW_REG_SHADER_CYCLES_HI", 30),
    ("MSG_INTERRUPT", 1), ("MSG_DEALLOC_VGPRS", 3), ("MSG_GET_DOORBELL", 10), ("MSG_RTN_GET_DOORBELL", 128),
    ("MSG_RTN_GET_DDID", 129), ("MSG_RTN_GET_TMA", 130), ("MSG_RTN_GET_REALTIME", 131),
    ("MSG_RTN_SAVE_WAVE", 132), ("MSG_RTN_GET_TBA", 133),
    ("SRC0", 1), ("SRC1", 2), ("SRC2", 4), ("DST", 8),
];

/// The swizzles' names, in the order in which `swizzle` numbers them.
const SWIZZLES: [&str; 6] = ["QUAD_PERM", "BROADCAST", "SWAP", "REVERSE", "FFT", "ROTATE"];

pub(super) fn immediate(target: &Target, opcode: Opcode, text: &str, scope: Scope) -> Result<u16, String> {
    let first_name = text.split_once('(').map_or("", |(name, _)| name.trim());
    let mut imm = match opcode {
        Opcode::S_WAITCNT if first_name.contains("cnt") => Waits::NONE.waitcnt_imm(target),
        Opcode::S_WAITCNT_DEPCTR if first_name.starts_with("depctr") => {
            // The bits of fields that the target lacks stay clear.
            if target.isa() >= Isa::Gfx1030 { 0xff9f } else { 0xff1f }
        }
        Opcode::S_DELAY_ALU if first_name.starts_with("inst") => 0,
        _ => {
            let value = number(text, scope)?;
            return if (-0x8000..=0xffff).contains(&value) {
                Ok(value as u16)
            } else {
                Err(format!("{value} does not fit in 16 bits"))
            };
        }
    };
    let mut waits = Waits::NONE;
    for field in text
        .split_terminator(')')
        .map(|it| it.trim_matches([' ', '\t', '&', '|', ',']))
        .filter(|it| !it.is_empty())
    {
        let bad = || format!("`{field})` is not a valid field of `{opcode}`");
        let (name, argument) = field.split_once('(').ok_or_else(bad)?;
        if let Some((_, shift, _, values)) =
            DELAY_FIELDS.iter().find(|it| it.0 == name && opcode == Opcode::S_DELAY_ALU)
        {
            imm |=
                (values.iter().position(|&value| value == argument.trim()).ok_or_else(bad)? as u16) << shift;
            continue;
        }
        let value = u8::try_from(number(argument, scope)?).map_err(|_| bad())?;
        if opcode == Opcode::S_WAITCNT {
            let limits = Waits::limits(target);
            let (count, limit) = match name.trim_end_matches("_sat") {
                "vmcnt" => (&mut waits.load, limits.load),
                "lgkmcnt" => (&mut waits.lds, limits.lds),
                "expcnt" => (&mut waits.export, limits.export),
                _ => return Err(bad()),
            };
            *count = if value <= limit || name.ends_with("_sat") { value } else { return Err(bad()) };
            imm = waits.waitcnt_imm(target);
        } else {
            let &(_, shift, width) =
                DEPENDENCIES.iter().find(|it| it.0 == name && value >> it.2 == 0).ok_or_else(bad)?;
            imm = imm & !(((1 << width) - 1) << shift) | u16::from(value) << shift;
        }
    }
    Ok(imm)
}

/// Evaluates a constant that may use the names and functions of hardware registers, messages and swizzles.
pub(super) fn number(text: &str, scope: Scope) -> Result<i64, String> {
    if let Some(pattern) = text.strip_prefix("swizzle(BITMASK_PERM,") {
        return bitmask_swizzle(pattern.trim_matches([' ', '"', ')']))
            .ok_or_else(|| format!("`{text}` is not a valid swizzle"));
    }
    let mut extended = |name: &str, arguments: Option<&[i64]>| {
        let known = match arguments {
            Some(arguments) => call(name, arguments),
            None => {
                let name = name.replace("HW_REG_WAVE_", "HW_REG_");
                let constant = CONSTANTS.iter().find(|it| it.0 == name).map(|it| it.1);
                constant.or(SWIZZLES.iter().position(|&it| it == name).map(|index| index as i64))
            }
        };
        known.map_or_else(|| scope(name, arguments), |value| Ok(value.into()))
    };
    evaluate(text, &mut extended)?.number()
}

fn call(name: &str, arguments: &[i64]) -> Option<i64> {
    let bitmask = |and: i64, or: i64, xor: i64| and | or << 5 | xor << 10;
    let is_group = |size: i64| size.count_ones() == 1;
    Some(match (name, arguments) {
        ("hwreg", &[id @ 0..64]) => id | 31 << 11,
        ("hwreg", &[id @ 0..64, first @ 0..32, width @ 1..=32]) => id | first << 6 | (width - 1) << 11,
        ("sendmsg", &[id @ 0..256]) => id,
        ("sendmsg", &[id @ 0..256, operation @ 0..8, stream @ 0..4]) => id | operation << 4 | stream << 8,
        ("gpr_idx", modes) => modes.iter().fold(0, |all, mode| all | mode),
        ("swizzle", &[0, a @ 0..4, b @ 0..4, c @ 0..4, d @ 0..4]) => 0x8000 | a | b << 2 | c << 4 | d << 6,
        ("swizzle", &[1, size @ 2..=32, lane]) if is_group(size) && (0..size).contains(&lane) => {
            bitmask(32 - size, lane, 0)
        }
        ("swizzle", &[2, size @ 1..=16]) if is_group(size) => bitmask(31, 0, size),
        ("swizzle", &[3, size @ 2..=32]) if is_group(size) => bitmask(31, 0, size - 1),
        ("swizzle", &[4, pattern @ 0..32]) => 0xe000 | pattern,
        ("swizzle", &[5, direction @ 0..2, lanes @ 0..32]) => 0xc000 | direction << 10 | lanes << 5,
        _ => return None,
    })
}

/// Each letter clears, sets, preserves or inverts one bit of the lane's number, from the highest.
fn bitmask_swizzle(pattern: &str) -> Option<i64> {
    let masks = |letter| Some([0, 1 << 5, 1, 1 | 1 << 10]["01pi".find(letter)?]);
    pattern.chars().try_fold(0, |all, letter| Some(all << 1 | masks(letter)?)).filter(|_| pattern.len() == 5)
}
