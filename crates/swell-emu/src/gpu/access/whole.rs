//! Plain loads and stores for a whole wave at once. One check covers the span from the lowest address to
//! the highest. Whatever fails it runs lane by lane, which also finds the lane that is to blame.

use swell_isa::{Feature, Format, Instruction, Operand, Reg};

use super::{Access, Addresses, Kind};
use crate::alu::{MAX_LANES, Type, lanes_of};
use crate::gpu::Touch;
use crate::gpu::wave::Wave;
use crate::memory::{Memory, Place, Space};
use crate::simd::{BATCH, Row, Simd, batches, spread, update};

const ZEROS: &Row = &[0; MAX_LANES];

/// Where the lanes' accesses lie.
struct Span {
    space: Space,
    start: u64,
    bytes: usize,
    /// From `start`, for each lane. A lane that is off has an active one's.
    offsets: Row,
    /// What a lane accesses: one piece, or the two of a pair, by their further offsets.
    pieces: [usize; 2],
    piece_count: usize,
    piece_bytes: usize,
}

impl Access {
    /// False if the access must run lane by lane, and then no register has changed. Unless it
    /// `lists_loads`, a load notes only one of its lanes in `touched`.
    #[inline]
    pub fn execute_whole(
        &self,
        simd: Simd,
        instruction: &Instruction,
        wave: &mut Wave,
        memory: &mut Memory,
        (touched, lists_loads): (&mut Vec<Touch>, bool),
    ) -> bool {
        let (exec, is_store) = (wave.exec(), matches!(self.kind, Kind::Store));
        let is_plain = matches!(self.kind, Kind::Load | Kind::Store) && !self.adds_lane;
        if !is_plain || exec == 0 || instruction.opcode.format() == Format::Smem {
            return false;
        }
        // The strict checks look at the alignment of each lane on such a GPU.
        let lists_loads = lists_loads || wave.target.has(Feature::LdsAlignmentBug);
        let done = simd.run(
            #[inline(always)]
            || {
                let span = self.span(instruction, wave)?;
                if is_store {
                    self.store(&span, wave, memory)?;
                } else {
                    self.load(&span, instruction.defs.first()?.reg()?, wave, memory)?;
                }
                span.list(if is_store || lists_loads { exec } else { 1 << exec.trailing_zeros() }, touched);
                Some(())
            },
        );
        done.is_some()
    }

    #[inline(always)]
    fn span(&self, instruction: &Instruction, wave: &Wave) -> Option<Span> {
        let [low, high] = match self.vector_address {
            Operand::Reg(reg, 1) if !reg.is_scalar() => [wave.vgpr(reg, 0), ZEROS],
            Operand::Reg(reg, _) if !reg.is_scalar() => [wave.vgpr(reg, 0), wave.vgpr(reg, 1)],
            Operand::Off => [ZEROS; 2],
            _ => return None,
        };
        let mut offsets = [0; MAX_LANES];
        let (lowest, reach) = offsets_from_lowest([low, high], wave.exec(), wave.lanes, &mut offsets)?;
        let (format, addresses) = (instruction.opcode.format(), Addresses::of(self, wave));
        let is_buffer = format == Format::Mubuf;
        if is_buffer && (instruction.modifiers.idxen || !addresses.resource.is_linear()) {
            return None;
        }
        let (first, last) = (*self.parts.first()?, *self.parts.last()?);
        let place =
            |vector: u64, offset: i32| self.place(instruction, wave, &addresses, (0, vector), offset).ok()?;
        let Place { space, address: start, .. } = place(lowest, first.min(last))?;
        let to_last = u64::from(reach) + u64::from(first.abs_diff(last));
        if is_buffer || format == Format::Flat {
            // Both ends are in range and in one aperture, so all between them is.
            let end = place(lowest.wrapping_add(reach.into()), first.max(last))?;
            if end.space != space
                || end.address.wrapping_sub(start) != to_last
                || is_buffer && space != Space::Global
            {
                return None;
            }
        }
        let part_bytes = self.element.bits() as usize / 8;
        let (piece_count, piece_bytes) =
            if is_buffer { (1, part_bytes * self.parts.len()) } else { (self.parts.len(), part_bytes) };
        let pieces = [first, last].map(|offset| offset.abs_diff(first.min(last)) as usize);
        Some(Span {
            space,
            start,
            bytes: to_last as usize + part_bytes,
            offsets,
            pieces,
            piece_count,
            piece_bytes,
        })
    }

    #[inline(always)]
    fn load(&self, span: &Span, result: Reg, wave: &mut Wave, memory: &mut Memory) -> Option<()> {
        let (exec, lanes) = (wave.exec(), wave.lanes);
        let (scratch, shared) = match span.space {
            Space::Scratch => (memory.scratch.reach(exec, span.start as usize + span.bytes)?, &[][..]),
            _ => (&mut [][..], memory.window(span.space, span.start, span.bytes)?),
        };
        let (mut row, mut dword) = ([0; MAX_LANES], 0);
        for &piece in &span.pieces[..span.piece_count] {
            for skipped in (piece..piece + span.piece_bytes).step_by(4) {
                let offsets = &span.offsets[..lanes];
                match (span.space, span.piece_bytes) {
                    (Space::Scratch, bytes) => {
                        for lane in lanes_of(exec) {
                            let from =
                                &scratch[lane][span.start as usize + offsets[lane] as usize + skipped..];
                            row[lane] = if bytes == 1 {
                                read::<1>(from, 0)
                            } else if bytes == 2 {
                                read::<2>(from, 0)
                            } else {
                                read::<4>(from, 0)
                            };
                        }
                    }
                    (_, 1) => gather::<1>(&shared[skipped..], offsets, &mut row),
                    (_, 2) => gather::<2>(&shared[skipped..], offsets, &mut row),
                    _ => gather::<4>(&shared[skipped..], offsets, &mut row),
                }
                if let Type::Signed(bits @ ..32) = self.element {
                    update(&mut row, lanes, |_, value| ((value << (32 - bits)) as i32 >> (32 - bits)) as u32);
                }
                if let Some(shift) = self.half {
                    update(&mut row, lanes, |_, value| value << shift);
                }
                wave.write_row(result, dword, &row, exec, self.half.map_or(0, |shift| !(0xffff << shift)));
                dword += 1;
            }
        }
        Some(())
    }

    #[inline(always)]
    fn store(&self, span: &Span, wave: &Wave, memory: &mut Memory) -> Option<()> {
        let (exec, dwords) = (wave.exec(), span.piece_bytes.div_ceil(4));
        let mut rows = [ZEROS; 4];
        for (row, &reg) in rows.iter_mut().zip(&self.data) {
            *row = wave.vgpr(reg, 0);
        }
        let (rows, shift) = (rows.get(..dwords * span.piece_count)?, self.half.unwrap_or(0));
        let put = |lane: usize, to: &mut [u8]| {
            let to = &mut to[span.offsets[lane] as usize..];
            match span.piece_bytes {
                1 => to[0] = (rows[0][lane] >> shift) as u8,
                2 => to[..2].copy_from_slice(&((rows[0][lane] >> shift) as u16).to_le_bytes()),
                _ => {
                    for (dword, row) in rows.iter().enumerate() {
                        let at = if dword < dwords {
                            span.pieces[0] + 4 * dword
                        } else {
                            span.pieces[1] + 4 * (dword - dwords)
                        };
                        to[at..at + 4].copy_from_slice(&row[lane].to_le_bytes());
                    }
                }
            }
        };
        if span.space == Space::Scratch {
            let scratch = memory.scratch.reach(exec, span.start as usize + span.bytes)?;
            lanes_of(exec).for_each(|lane| put(lane, &mut scratch[lane][span.start as usize..]));
        } else {
            let written = lanes_of(exec).map(|lane| span.offsets[lane] as usize);
            let window = memory.window_mut(span.space, span.start, span.bytes, written, span.piece_bytes)?;
            lanes_of(exec).for_each(|lane| put(lane, window));
        }
        Some(())
    }
}

impl Span {
    #[inline(always)]
    fn list(&self, lanes: u64, touched: &mut Vec<Touch>) {
        for lane in lanes_of(lanes) {
            for &piece in &self.pieces[..self.piece_count] {
                let address = self.start + u64::from(self.offsets[lane]) + piece as u64;
                touched.push(Touch {
                    place: Place { space: self.space, address, lane },
                    bytes: self.piece_bytes,
                });
            }
        }
    }
}

/// The lowest address of the active lanes, and how far the highest is from it, if that is not far.
#[inline(always)]
fn offsets_from_lowest(
    [low, high]: [&Row; 2],
    exec: u64,
    lanes: usize,
    offsets: &mut Row,
) -> Option<(u64, u32)> {
    let leader = exec.trailing_zeros() as usize;
    let (leader_low, leader_high) = (low[leader], high[leader]);
    let (mut least, mut most, mut is_far) = (0, 0, 0);
    for first in batches(lanes) {
        let mut distances = [0; BATCH];
        for (lane, distance) in (first..).zip(&mut distances) {
            let (is_active, signed) = (spread(exec, lane), low[lane].wrapping_sub(leader_low) as i32);
            let above = high[lane].wrapping_sub(leader_high).wrapping_sub((low[lane] < leader_low).into());
            is_far |= (above ^ (signed >> 31) as u32) & is_active;
            *distance = signed as u32 & is_active;
            (least, most) = (least.min(*distance as i32), most.max(*distance as i32));
        }
        offsets[first..first + BATCH].copy_from_slice(&distances);
    }
    update(offsets, lanes, |_, distance| distance.wrapping_sub(least as u32));
    let leader = u64::from(leader_high) << 32 | u64::from(leader_low);
    (is_far == 0).then(|| (leader.wrapping_add_signed(least.into()), most.abs_diff(least)))
}

#[inline(always)]
fn read<const BYTES: usize>(bytes: &[u8], offset: u32) -> u32 {
    let mut dword = [0; 4];
    dword[..BYTES].copy_from_slice(&bytes[offset as usize..offset as usize + BYTES]);
    u32::from_le_bytes(dword)
}

#[inline(always)]
fn gather<const BYTES: usize>(bytes: &[u8], offsets: &[u32], row: &mut Row) {
    for (values, offsets) in row.as_chunks_mut::<8>().0.iter_mut().zip(offsets.as_chunks::<8>().0) {
        for (value, &offset) in values.iter_mut().zip(offsets) {
            *value = read::<BYTES>(bytes, offset);
        }
    }
}
