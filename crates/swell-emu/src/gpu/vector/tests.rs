use swell_isa::{
    Dpp, DppControl, Instruction, Opcode, Operand, OperandInfo, OperandType, Sdwa, Target, Unit,
};

use super::{Vector, execute, whole};
use crate::alu::whole::ROUTINES;
use crate::alu::{Lanes, Mode};
use crate::gpu::program::Registers;
use crate::gpu::wave::Wave;
use crate::simd::Simd;

const REGISTERS: Registers = Registers { total: 8, vgprs: 8 };

/// Mostly ordinary numbers, since one NaN sends a whole instruction the general way.
fn random_dword(random: &mut fastrand::Rng, kind: u8) -> u32 {
    let edges =
        [0, 1, 0x7f_ffff, 0x80_0000, 0x3f80_0000, 0x3380_0000, 0x477f_f000, 0x7bff, 0x3c00_0400, 0x7f80_0000];
    match kind {
        0 => random.u32(..),
        1 => random.u32(..) & 0xbfff_bfff,
        2 => random.u32(..) & 0x8f0f_8f0f | 0x3000_3000,
        3 => random.u32(..) & 0x0f0f_0f0f,
        4 => [0x7f80_0001, 0x7fc0_7c01, u32::MAX, 0x3f80_0000][random.usize(..4)],
        _ => edges[random.usize(..edges.len())] | random.u32(..2) << 31,
    }
}

fn random_instruction(opcode: Opcode, target: &Target, random: &mut fastrand::Rng) -> Instruction {
    let mut operand = |info: &OperandInfo, is_def: bool| match random.u8(..8) {
        choice if info.ty == OperandType::Mask || choice == 0 && !is_def => {
            Operand::sgpr(2 * random.u16(..4), info.dwords(target))
        }
        _ => Operand::vgpr(2 * random.u16(..4), info.dwords(target)),
    };
    let defs = Vec::from_iter(opcode.info().defs.iter().map(|info| operand(info, true)));
    let sources = Vec::from_iter(opcode.info().sources.iter().map(|info| operand(info, false)));
    let mut instruction = Instruction::new(opcode, &defs, &sources);
    let modifiers = &mut instruction.modifiers;
    let is_narrow = defs.iter().chain(&sources).all(|it| !it.is_vgpr() || it.reg_numbers().len() == 1);
    match random.u8(..6) {
        0 => {
            (modifiers.neg, modifiers.abs, modifiers.neg_hi) =
                (random.u8(..8), random.u8(..8), random.u8(..8))
        }
        1 => (modifiers.op_sel, modifiers.op_sel_hi) = (random.u8(..16), random.u8(..8)),
        2 if is_narrow && !opcode.name().contains("pk") => {
            let (src_sel, dst_sel) = ([random.u8(..7), random.u8(..7)], random.u8(..7));
            modifiers.sdwa =
                Some(Sdwa { src_sel, dst_sel, dst_unused: random.u8(..3), sext: random.u8(..4) });
        }
        3 if !opcode.name().contains("pk") => {
            let (control, bound_ctrl) = (DppControl::RowShr(random.u8(1..4)), random.bool());
            modifiers.dpp = Some(Dpp {
                control,
                row_mask: 15,
                bank_mask: random.u8(..16),
                bound_ctrl,
                fetch_inactive: false,
            });
        }
        _ => {}
    }
    instruction
}

#[test]
fn routines_give_the_bits_that_the_general_way_does() {
    Simd::all().for_each(compare_routines);
}

fn compare_routines(simd: Simd) {
    let (mut random, mut rows, mut lanes) =
        (fastrand::Rng::with_seed(1), whole::Rows::default(), Lanes::default());
    let mut unused: Vec<&str> = ROUTINES.iter().map(|row| row.0).collect();
    for &opcode in Opcode::all().iter().filter(|opcode| opcode.unit() == Unit::Valu) {
        for turn in 0..150 {
            let target = Target::from_name(["gfx942", "gfx1100"][turn % 2]).unwrap();
            let instruction = random_instruction(opcode, &target, &mut random);
            let Some(vector) = Vector::plan(&instruction, &target) else { break };
            let Some(routine) = vector.operation.routine else {
                if turn > 8 && turn % 8 == 0 { break } else { continue }
            };
            let (mut wave, kind) = (Wave::new(target, REGISTERS), random.u8(..7));
            for index in 0..8 {
                let row = wave.vgpr_mut(swell_isa::Reg::vgpr(index), 0).unwrap();
                row.fill_with(|| random_dword(&mut random, kind));
                wave.sgprs[usize::from(index)] = random_dword(&mut random, kind);
            }
            let exec = [u64::MAX, random.u64(..), 1 << random.u8(..32)][random.usize(..3)];
            wave.set_scalar(target.exec(), exec);
            wave.set_scalar(target.vcc(), random.u64(..));
            wave.mode =
                Mode::STANDARD.0 & !(random.u32(..4) << 4) ^ u32::from(turn % 16 == 0) << random.u8(..10);
            let mut expected = wave.clone();
            execute(&vector, None, &mut expected, &mut lanes);
            if whole::execute(simd, &vector, None, &mut wave, &mut rows) {
                let row = ROUTINES.iter().filter(|row| std::ptr::fn_addr_eq(row.1, routine));
                row.for_each(|row| unused.retain(|&names| names != row.0));
                assert_eq!(wave.sgprs, expected.sgprs, "{instruction:?}");
                let registers = |wave: &Wave| wave.tuple(swell_isa::Reg::vgpr(0), 8).unwrap().to_vec();
                assert_eq!(
                    registers(&wave),
                    registers(&expected),
                    "{instruction:?} in mode {:#x}",
                    wave.mode
                );
            }
        }
    }
    assert_eq!(unused, [""; 0]);
}
