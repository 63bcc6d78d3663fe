//! Runs a vector instruction on the whole wave at once, if `alu` has a routine for it.

use smallvec::SmallVec;
use swell_isa::{Opcode, Operand, Reg};

use super::{Placement, Source, Vector};
use crate::alu::whole::{Inputs, Masks, Routine};
use crate::alu::{MAX_LANES, Mode, Type};
use crate::crosslane;
use crate::float::{F16, F32};
use crate::gpu::wave::Wave;
use crate::simd::{Row, Simd, update, widen_half};

/// Room for the sources that are not simply registers, and for results.
#[repr(align(64))]
pub(in crate::gpu) struct Rows {
    sources: [[Row; 2]; 3],
    /// Of each instruction of a pair.
    results: [[Row; 2]; 2],
    high_results: [Row; 2],
}

impl Default for Rows {
    fn default() -> Rows {
        let pair = [[0; MAX_LANES]; 2];
        Rows { sources: [pair; 3], results: [pair; 2], high_results: pair }
    }
}

/// The usual instruction: its operands are whole registers or constants, with no modifiers.
pub(super) struct Plain {
    routine: Routine,
    sources: SmallVec<[PlainSource; 3]>,
    /// The mode that it needs, as a mask and a value.
    mode: [u32; 2],
    predicate: u8,
}

enum PlainSource {
    Vector(Reg),
    Sgpr(u8),
    Constant(u32),
    WideConstant([u32; 2]),
}

/// False if the instruction must run the general way, and then nothing has changed.
#[inline]
pub(in crate::gpu) fn execute(
    simd: Simd,
    first: &Vector,
    second: Option<&Vector>,
    wave: &mut Wave,
    rows: &mut Rows,
) -> bool {
    let is_plain = first.plain.as_ref().is_some_and(|plain| {
        simd.run(
            #[inline(always)]
            |_| {
                let (exec, Rows { sources, results: [own, other], .. }) = (wave.exec(), &mut *rows);
                let Some(flags) = plain.compute(simd, first, wave, sources, own) else { return false };
                if let Some(second) = second {
                    let Some(plain) = &second.plain else { return false };
                    let Some(flags) = plain.compute(simd, second, wave, sources, other) else { return false };
                    second.commit_whole(wave, other, flags, exec);
                }
                first.commit_whole(wave, own, flags, exec);
                true
            },
        )
    });
    is_plain || execute_modified(simd, first, second, wave, rows)
}

fn execute_modified(
    simd: Simd,
    first: &Vector,
    second: Option<&Vector>,
    wave: &mut Wave,
    rows: &mut Rows,
) -> bool {
    simd.run(
        #[inline(always)]
        |_| {
            let (pair, mut masks) = ([Some(first), second], [(0, 0); 2]);
            for (index, vector) in pair.into_iter().enumerate() {
                let Some(vector) = vector else { break };
                let Some(found) = vector.compute_whole(simd, wave, rows, index) else { return false };
                masks[index] = found;
            }
            for (index, vector) in pair.into_iter().enumerate() {
                let (Some(vector), (flags, enabled)) = (vector, masks[index]) else { break };
                vector.commit_whole(wave, &rows.results[index], flags, enabled);
            }
            true
        },
    )
}

impl Plain {
    pub fn plan(vector: &Vector) -> Option<Plain> {
        let Vector { operation, placement, .. } = vector;
        let is_placed = placement.shift != 0 || placement.part.is_some();
        if vector.high.is_some()
            || vector.dpp.is_some()
            || is_placed
            || vector.opcode == Opcode::V_FMA_MIX_F32
        {
            return None;
        }
        let (routine, mode) = (operation.routine?, operation.mode_without_flushing()?);
        let is_narrow = operation.sources.iter().all(|ty| ty.bits() <= 32);
        let source = |source: &Source| match source.operand {
            Operand::Const(bits) => {
                let mut value = [bits];
                source.modify(&mut value);
                if is_narrow {
                    return Some(PlainSource::Constant(value[0] as u32));
                }
                Some(PlainSource::WideConstant([value[0] as u32, (value[0] >> 32) as u32]))
            }
            _ if !source.is_plain() || source.shift != 0 => None,
            Operand::Reg(reg, _) if !reg.is_scalar() => Some(PlainSource::Vector(reg)),
            Operand::Reg(reg, 1) if reg.is_sgpr() && is_narrow => Some(PlainSource::Sgpr(reg.0 as u8)),
            _ => None,
        };
        Some(Plain {
            routine,
            sources: vector.low.iter().map(source).collect::<Option<_>>()?,
            mode,
            predicate: operation.predicate.unwrap_or(0),
        })
    }

    /// Gives the flags, unless some lane needs the general way.
    #[inline(always)]
    fn compute(
        &self,
        simd: Simd,
        vector: &Vector,
        wave: &Wave,
        room: &mut [[Row; 2]; 3],
        results: &mut [Row; 2],
    ) -> Option<u64> {
        if wave.indexing || wave.mode & self.mode[0] != self.mode[1] {
            return None;
        }
        let (lanes, exec, predicate) = (wave.lanes, wave.exec(), self.predicate);
        let flags = if let Operand::Off = vector.flags_from { 0 } else { wave.scalar(vector.flags_from) };
        let mut inputs = Inputs { sources: [[&[0; MAX_LANES]; 2]; 3], lanes, flags, predicate };
        for ((source, input), room) in self.sources.iter().zip(&mut inputs.sources).zip(room) {
            *input = match *source {
                PlainSource::Vector(reg) => [wave.vgpr(reg, 0), wave.vgpr(reg, 1)],
                PlainSource::WideConstant([low, high]) => {
                    update(&mut room[0], lanes, |_, _| low);
                    update(&mut room[1], lanes, |_, _| high);
                    room.each_ref()
                }
                PlainSource::Constant(value) => {
                    update(&mut room[0], lanes, |_, _| value);
                    room.each_ref()
                }
                PlainSource::Sgpr(index) => {
                    update(&mut room[0], lanes, |_, _| wave.sgprs[usize::from(index)]);
                    room.each_ref()
                }
            };
        }
        let Masks { flags, unsure } = (self.routine)(simd, &inputs, results);
        (unsure & exec == 0).then_some(flags & exec)
    }
}

impl Vector {
    /// Whether the instruction has nothing that the routines leave out.
    pub(super) fn suits_routine(&self) -> bool {
        let fits = |(source, ty): (&Source, &Type)| match source.operand {
            Operand::Reg(reg, dwords) if !reg.is_scalar() => {
                source.shift + ty.bits() <= u32::from(dwords) * 32 || source.part.is_some()
            }
            _ => true,
        };
        let all_fit = |sources: &[Source]| sources.iter().zip(&self.operation.sources).all(fits);
        !self.output.clamp
            && self.output.scale == 0
            && self.relative == 0
            && self.result.reg().is_none_or(|reg| !reg.is_scalar())
            && (self.dpp.is_none() || self.operation.sources[0].bits() <= 32)
            && all_fit(&self.low)
            && self.high.as_deref().is_none_or(all_fit)
    }

    /// Leaves the results in `rows.results[index]`, and gives the flags and the lanes that take them.
    #[inline(always)]
    fn compute_whole(&self, simd: Simd, wave: &Wave, rows: &mut Rows, index: usize) -> Option<(u64, u64)> {
        let routine = self.operation.routine.filter(|_| !wave.indexing)?;
        let [flushes_sources, flushes_result] = self.operation.flushing(Mode(wave.mode))?;
        let (lanes, exec) = (wave.lanes, wave.exec());
        let (mut enabled, mut masks) = (exec, Masks::default());
        let flags = if self.flags_from == Operand::Off { 0 } else { wave.scalar(self.flags_from) };
        let Rows { sources: room, results, high_results } = rows;
        let results = &mut results[index];
        for (sources, results) in [(Some(&self.low), &mut *results), (self.high.as_ref(), &mut *high_results)]
        {
            let Some(sources) = sources else { break };
            let predicate = self.operation.predicate.unwrap_or(0);
            let mut inputs = Inputs { sources: [[&[0; MAX_LANES]; 2]; 3], lanes, flags, predicate };
            for (place, (source, room)) in sources.iter().zip(&mut *room).enumerate() {
                let ty = self.operation.sources[place];
                let flushes = flushes_sources && ty == Type::Float(F32);
                let widens = self.opcode == Opcode::V_FMA_MIX_F32 && ty == Type::Float(F16);
                let dpp = self.dpp.filter(|_| place == 0);
                inputs.sources[place] = match source.operand {
                    Operand::Reg(reg, _)
                        if !reg.is_scalar() && source.is_plain() && !flushes && !widens && dpp.is_none() =>
                    {
                        [wave.vgpr(reg, source.shift as usize / 32), wave.vgpr(reg, 1)]
                    }
                    _ => {
                        source.read_into(room, wave, ty.bits() > 32);
                        if let Some(dpp) = dpp {
                            let fetched;
                            (fetched, enabled) = crosslane::dpp(dpp, &room[0].map(u64::from), exec, lanes);
                            update(&mut room[0], lanes, |lane, _| fetched[lane] as u32);
                        }
                        if flushes {
                            update(&mut room[0], lanes, |_, bits| flush(bits));
                        } else if widens {
                            update(&mut room[0], lanes, |_, bits| widen_half(bits).to_bits());
                        }
                        [&room[0], &room[1]]
                    }
                };
            }
            masks = routine(simd, &inputs, results);
            if masks.unsure & enabled != 0 {
                return None;
            }
            if flushes_result {
                update(&mut results[0], lanes, |_, bits| flush(bits));
            }
        }
        match self.high {
            Some(_) if self.operation.result.bits() == 32 => results[1] = high_results[0],
            Some(_) => update(&mut results[0], lanes, |lane, low| high_results[0][lane] << 16 | low),
            None => {}
        }
        let Placement { shift, part, .. } = self.placement;
        if shift != 0 || part.is_some() {
            extend(&mut results[0], lanes, part);
            update(&mut results[0], lanes, |_, value| value << shift);
        }
        Some((masks.flags & enabled, enabled))
    }

    #[inline(always)]
    fn commit_whole(&self, wave: &mut Wave, results: &[Row; 2], flags: u64, enabled: u64) {
        if let Operand::Reg(reg, dwords) = self.result {
            wave.write_row(reg, 0, &results[0], enabled, self.placement.kept);
            if dwords > 1 {
                wave.write_row(reg, 1, &results[1], enabled, self.placement.kept);
            }
        }
        for operand in self.flags_to {
            if let Operand::Reg(..) = operand {
                wave.set_scalar(operand, flags);
            }
        }
    }
}

impl Source {
    #[inline(always)]
    fn is_plain(&self) -> bool {
        self.shift.is_multiple_of(32) && self.part.is_none() && self.cleared | self.flipped == 0
    }

    #[inline(always)]
    fn read_into(&self, [low, high]: &mut [Row; 2], wave: &Wave, is_wide: bool) {
        let (lanes, Source { shift, cleared, flipped, .. }) = (wave.lanes, *self);
        let Some(reg) = self.operand.reg().filter(|reg| !reg.is_scalar()) else {
            let mut value = [wave.scalar(self.operand)];
            self.modify(&mut value);
            update(low, lanes, |_, _| value[0] as u32);
            if is_wide {
                update(high, lanes, |_, _| (value[0] >> 32) as u32);
            }
            return;
        };
        let register = wave.vgpr(reg, shift as usize / 32);
        update(low, lanes, |lane, _| register[lane] >> (shift % 32));
        extend(low, lanes, self.part);
        update(low, lanes, |_, value| value & !cleared as u32 ^ flipped as u32);
        if is_wide {
            let register = wave.vgpr(reg, 1);
            update(high, lanes, |lane, _| register[lane] & (!cleared >> 32) as u32 ^ (flipped >> 32) as u32);
        }
    }
}

#[inline(always)]
fn extend(row: &mut Row, lanes: usize, part: Option<Type>) {
    let Some(part) = part else { return };
    let unused = 32 - part.bits();
    match part {
        Type::Signed(_) => update(row, lanes, |_, value| ((value << unused) as i32 >> unused) as u32),
        _ => update(row, lanes, |_, value| value << unused >> unused),
    }
}

#[inline(always)]
fn flush(bits: u32) -> u32 {
    if bits & 0x7f80_0000 == 0 { bits & 0x8000_0000 } else { bits }
}
