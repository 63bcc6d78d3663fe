//! Instructions that move values between lanes or registers, and those on whole tuples: matrix
//! products and conversions of narrow floats.

use std::borrow::Cow;

use smallvec::SmallVec;
use swell_isa::{Flags, Generation, Instruction, Modifiers, Opcode, Operand, Reg, Target};

use super::wave::Wave;
use crate::alu::{Mode, lanes_of, low_bits};
use crate::crosslane::{self, permute_lane};
use crate::matrix::{Extras, Layout, Matrix, MatrixOptions};
use crate::narrow::{Choices, Conversion, Dwords};

pub(super) enum LaneOperation {
    Move(fn(&Instruction, &mut Wave)),
    Matrix(Matrix),
    Conversion(Conversion),
}

impl LaneOperation {
    pub fn plan(instruction: &Instruction, target: &Target) -> Option<LaneOperation> {
        use Opcode::*;
        let opcode = instruction.opcode;
        if opcode.is(Flags::MATRIX) {
            return Matrix::of(&opcode.name()[2..], target).map(LaneOperation::Matrix);
        }
        if let Some(conversion) = Conversion::named(&opcode.name()[2..], target).filter(|it| !it.is_plain()) {
            return Some(LaneOperation::Conversion(conversion));
        }
        Some(LaneOperation::Move(match opcode {
            V_READFIRSTLANE_B32 | V_READLANE_B32 => read_lane,
            V_WRITELANE_B32 => write_lane,
            V_PERMLANE16_B32 | V_PERMLANEX16_B32 | V_PERMLANE16_VAR_B32 | V_PERMLANEX16_VAR_B32 => permlane16,
            V_PERMLANE64_B32 => permlane64,
            V_SWAP_B32 | V_SWAP_B16 => swap,
            V_PERMLANE16_SWAP_B32 | V_PERMLANE32_SWAP_B32 => swap_rows,
            DS_SWIZZLE_B32 | DS_PERMUTE_B32 | DS_BPERMUTE_B32 | DS_BPERMUTE_FI_B32 => permute,
            _ => return None,
        }))
    }

    pub fn execute(&self, instruction: &Instruction, wave: &mut Wave) {
        match self {
            LaneOperation::Move(function) => function(instruction, wave),
            LaneOperation::Matrix(matrix) => multiply(matrix, instruction, wave),
            LaneOperation::Conversion(conversion) => convert(conversion, instruction, wave),
        }
    }
}

impl Layout {
    pub fn of(target: &Target) -> Layout {
        match target.generation() {
            Generation::Gfx9 => Layout::Mfma,
            Generation::Gfx12 => Layout::Split,
            _ => Layout::Replicated,
        }
    }
}

fn read_lane(instruction: &Instruction, wave: &mut Wave) {
    let lane = match instruction.sources.get(1) {
        Some(&lane) => wave.scalar(lane) as usize % wave.lanes,
        None => lanes_of(wave.exec()).next().unwrap_or(0),
    };
    wave.set_scalar(instruction.defs[0], wave.values(instruction.sources[0])[lane]);
}

fn write_lane(instruction: &Instruction, wave: &mut Wave) {
    let lane = wave.scalar(instruction.sources[1]) as usize % wave.lanes;
    wave.write(instruction.defs[0], &wave.values(instruction.sources[0]), 1 << lane, 0);
}

fn permlane16(instruction: &Instruction, wave: &mut Wave) {
    let (name, sources) = (instruction.opcode.name(), &instruction.sources);
    let (values, picks) = (wave.values(sources[0]), wave.values(sources[1]));
    let table = (!name.contains("var")).then(|| picks[0] & 0xffff_ffff | wave.scalar(sources[2]) << 32);
    let column = |lane: usize| table.map_or(picks[lane], |table| table >> (lane % 16 * 4));
    let (fetched, enabled) =
        crosslane::permlane16(&values, column, name.contains('x'), instruction.modifiers.op_sel, wave.exec());
    wave.write(instruction.defs[0], &fetched, enabled, 0);
}

fn permlane64(instruction: &Instruction, wave: &mut Wave) {
    if wave.lanes == 64 {
        let fetched = crosslane::pull(&wave.values(instruction.sources[0]), u64::MAX, |lane| lane ^ 32);
        wave.write(instruction.defs[0], &fetched, wave.exec(), 0);
    }
}

fn swap(instruction: &Instruction, wave: &mut Wave) {
    let shift = |bit: u8| if instruction.modifiers.op_sel & bit == 0 { 0 } else { 16 };
    let ends = [(instruction.defs[0], shift(Modifiers::OP_SEL_RESULT)), (instruction.sources[0], shift(1))];
    let values = ends.map(|(operand, shift)| wave.values(operand).map(|value| value >> shift));
    for ((operand, shift), values) in ends.into_iter().zip(values.iter().rev()) {
        let kept = if instruction.opcode == Opcode::V_SWAP_B16 { 0xffff_0000 >> shift } else { 0 };
        wave.write(operand, &values.map(|value| value << shift), wave.exec(), kept);
    }
}

/// Exchanges the odd rows of the result with the even rows of the source.
fn swap_rows(instruction: &Instruction, wave: &mut Wave) {
    let (row, even) = if instruction.opcode == Opcode::V_PERMLANE16_SWAP_B32 {
        (16, 0xffff_0000_ffff)
    } else {
        (32, 0xffff_ffff)
    };
    let operands = [instruction.defs[0], instruction.sources[0]];
    let [first, second] =
        operands.map(|operand| crosslane::pull(&wave.values(operand), u64::MAX, |lane| lane ^ row));
    wave.write(operands[0], &second, wave.exec() & !even, 0);
    wave.write(operands[1], &first, wave.exec() & even, 0);
}

fn permute(instruction: &Instruction, wave: &mut Wave) {
    let (exec, offset) = (wave.exec(), instruction.modifiers.offset);
    let addresses = wave.values(instruction.sources[0]);
    let values = instruction.sources.get(1).map_or(addresses, |&data| wave.values(data));
    // gfx10 and gfx11 run a wave64 as two halves, which cannot reach each other.
    let reach = if matches!(wave.target.generation(), Generation::Gfx10 | Generation::Gfx11) {
        32
    } else {
        wave.lanes
    };
    let other = |lane: usize| permute_lane(lane, addresses[lane] + offset as u64, reach);
    let results = match instruction.opcode {
        Opcode::DS_SWIZZLE_B32 => {
            crosslane::pull(&values, exec, |lane| crosslane::swizzle_source(offset as u16, lane))
        }
        Opcode::DS_PERMUTE_B32 => crosslane::push(&values, exec, other),
        Opcode::DS_BPERMUTE_B32 => crosslane::pull(&values, exec, other),
        _ => crosslane::pull(&values, u64::MAX, other),
    };
    wave.write(instruction.defs[0], &results, exec, 0);
}

fn multiply(matrix: &Matrix, instruction: &Instruction, wave: &mut Wave) {
    let Instruction { opcode, defs, sources, modifiers } = instruction;
    let Operand::Reg(result, result_dwords) = defs[0] else { return };
    let is_sparse = opcode.is(Flags::SPARSE);
    let scales = |which: usize| {
        let byte = modifiers.op_sel >> which & 1 | (modifiers.op_sel_hi >> which & 1) << 1;
        wave.values(sources[3 + which]).map(|value| (value >> (8 * byte)) as u8)
    };
    let extras = if is_sparse {
        let set = Matrix::index_set(modifiers.imm) + usize::from(modifiers.op_sel);
        Extras::Indices { dwords: wave.values(sources[2]).map(|it| it as u32), set }
    } else if opcode.is(Flags::SCALED) {
        Extras::Scales([0, 1].map(scales))
    } else if opcode.info().sources[0].ty.factor_bits(0).is_some() {
        Extras::UNSCALED
    } else {
        Extras::None
    };
    let options = MatrixOptions {
        neg: modifiers.neg,
        clamp: modifiers.clamp,
        high: modifiers.op_sel & 4 != 0,
        broadcast: modifiers.imm,
    };
    let c = sources[2 + usize::from(is_sparse)];
    // Most products add to their own result.
    if c == defs[0]
        && let Some((inputs, accumulator)) = wave.tuples([sources[0], sources[1]], c)
    {
        matrix.multiply_with(inputs, &extras, accumulator, options);
        return;
    }
    multiply_apart(matrix, [sources[0], sources[1], c], (result, result_dwords), (&extras, options), wave);
}

fn multiply_apart(
    matrix: &Matrix,
    sources: [Operand; 3],
    (result, result_dwords): (Reg, u8),
    (extras, options): (&Extras, MatrixOptions),
    wave: &mut Wave,
) {
    let [a, b, c] = sources.map(|operand| match operand {
        Operand::Reg(reg, dwords) if !reg.is_scalar() => {
            Cow::from(wave.tuple(reg, dwords).expect("decoding has checked the registers"))
        }
        _ => matrix.splat(wave.scalar(operand) as u32, result_dwords.into()).into(),
    });
    let mut accumulator = c.into_owned();
    let kept = matrix.multiply_with([&a, &b], extras, &mut accumulator, options);
    for (dword, values) in accumulator.iter().enumerate() {
        wave.write_row(result, dword, values, low_bits(wave.lanes as u32), kept);
    }
}

fn convert(conversion: &Conversion, instruction: &Instruction, wave: &mut Wave) {
    let Instruction { opcode, defs, sources, modifiers } = instruction;
    let Some(result) = defs[0].reg() else { return };
    let source = |index: usize| {
        let ty = opcode.info().sources[index].ty;
        let sign = if ty.is_16_bit() { 0x8000_8000 } else { 1 << 31 };
        let signs = |mask: u8| sign * u32::from(mask >> index & 1);
        (super::vector::resolved(sources[index], ty), signs(modifiers.abs), signs(modifiers.neg))
    };
    let sources = SmallVec::<[_; 4]>::from_iter((0..conversion.sources()).map(source));
    let mut values: [Dwords; 4] = Default::default();
    for (values, (operand, ..)) in values.iter_mut().zip(&sources) {
        values.resize(
            if operand.reg().is_some_and(|reg| !reg.is_scalar()) { operand.reg_numbers().len() } else { 1 },
            0,
        );
    }
    for lane in lanes_of(wave.exec()) {
        for (values, &(operand, cleared, flipped)) in values.iter_mut().zip(&sources) {
            for (dword, value) in values.iter_mut().enumerate() {
                let bits = match operand {
                    Operand::Reg(reg, _) if !reg.is_scalar() => wave.vgpr(reg, dword)[lane],
                    _ => wave.scalar(operand) as u32,
                };
                *value = bits & !cleared ^ flipped;
            }
        }
        let choices = Choices {
            source_part: usize::from(modifiers.op_sel & 3),
            result_part: usize::from(modifiers.op_sel >> if opcode.is(Flags::BYTE) { 2 } else { 3 }),
            old: wave.vgpr(result, 0)[lane],
            saturates: wave.mode & Mode::FP16_OVERFLOW != 0,
        };
        for (index, &dword) in conversion.run(&values, choices).iter().enumerate() {
            wave.vgpr_mut(result, index).into_iter().for_each(|register| register[lane] = dword);
        }
    }
}
