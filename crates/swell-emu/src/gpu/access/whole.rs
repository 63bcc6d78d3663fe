//! Plain loads and stores for a whole wave at once. One check covers the span from the lowest address to
//! the highest. Whatever fails it runs lane by lane, which also finds the lane that is to blame.

use swell_isa::{Feature, Format, Instruction, Operand, Reg};

use super::{Access, Addresses, Kind};
use crate::alu::{MAX_LANES, Type, lanes_of};
use crate::gpu::Touch;
use crate::gpu::wave::Wave;
use crate::memory::{Memory, Place, Space};
use crate::simd::{Aligned, BATCH, Row, Simd, batches, spread, update};

const ZEROS: &Row = &[0; MAX_LANES];

/// Where the lanes' accesses lie.
struct Span<'a> {
    /// The active lanes that a buffer's range check lets through.
    lanes: u64,
    space: Space,
    start: u64,
    bytes: usize,
    /// From `start`, for each lane. A lane that is off has an active one's.
    offsets: &'a Row,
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
        let exec = wave.exec();
        let is_plain = !matches!(self.kind, Kind::Atomic(_) | Kind::Count(_)) && !self.adds_lane;
        if !is_plain || exec == 0 || instruction.opcode.format() == Format::Smem {
            return false;
        }
        // The strict checks look at the alignment of each lane on such a GPU.
        let lists =
            lists_loads || wave.target.has(Feature::LdsAlignmentBug) || matches!(self.kind, Kind::Store);
        let done = simd.run(
            #[inline(always)]
            |_| {
                let Aligned(offsets) = &mut Aligned([0; MAX_LANES]);
                let span = self.span(instruction, wave, offsets)?;
                let result = instruction.defs.first().and_then(|def| def.reg());
                let mut records = None;
                match self.kind {
                    Kind::Store => self.store(&span, wave, memory)?,
                    Kind::Load if span.piece_bytes <= 4 || span.space == Space::Scratch => {
                        self.load(&span, result?, wave, memory)?
                    }
                    Kind::Load if span.piece_bytes == 8 => span.load_wide::<2>(result?, wave, memory)?,
                    Kind::Load if span.piece_bytes == 12 => span.load_wide::<3>(result?, wave, memory)?,
                    Kind::Load => span.load_wide::<4>(result?, wave, memory)?,
                    _ => records = Some(span.records(memory)?),
                }
                span.list(if lists { span.lanes } else { 1 << span.lanes.trailing_zeros() }, touched);
                let Some(records) = &records else { return Some(()) };
                let done = self.deliver(records, instruction, wave, (memory, touched));
                done.inspect_err(|_| touched.clear()).ok()
            },
        );
        done.is_some()
    }

    #[inline(always)]
    fn span<'a>(&self, instruction: &Instruction, wave: &Wave, offsets: &'a mut Row) -> Option<Span<'a>> {
        let [low, high] = match self.vector_address {
            Operand::Reg(reg, 1) if !reg.is_scalar() => [wave.vgpr(reg, 0), ZEROS],
            Operand::Reg(reg, _) if !reg.is_scalar() => [wave.vgpr(reg, 0), wave.vgpr(reg, 1)],
            Operand::Off => [ZEROS; 2],
            _ => return None,
        };
        let (format, addresses) = (instruction.opcode.format(), Addresses::of(self, wave));
        let is_buffer = format == Format::Mubuf;
        if is_buffer && (instruction.modifiers.idxen || !addresses.resource.is_linear()) {
            return None;
        }
        let (first, last) = (*self.parts.first()?, *self.parts.last()?);
        let mut lanes = wave.exec();
        if let Kind::Transposed(how) = self.kind {
            lanes &= how.readers();
        }
        if is_buffer && instruction.modifiers.offen {
            // Kernels mask a lane with an offset far beyond the end.
            let beyond = addresses.resource.raw_bytes().unwrap_or(u32::MAX)..u32::MAX - (1 << 24);
            for first in batches(wave.lanes) {
                let is_masked = |lane: usize| u32::from(beyond.contains(&low[first + lane])) << lane;
                lanes &= !(u64::from((0..BATCH).fold(0, |mask, lane| mask | is_masked(lane))) << first);
            }
        }
        if lanes == 0 || first < 0 && lanes != wave.exec() {
            return None;
        }
        let (lowest, reach) = offsets_from_lowest([low, high], lanes, wave.lanes, offsets)?;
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
            lanes,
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
                span.clear_masked(&mut row, wave);
                wave.write_row(result, dword, &row, exec, self.half.map_or(0, |shift| !(0xffff << shift)));
                dword += 1;
            }
        }
        Some(())
    }

    #[inline(always)]
    fn store(&self, span: &Span, wave: &Wave, memory: &mut Memory) -> Option<()> {
        let (exec, dwords) = (span.lanes, span.piece_bytes.div_ceil(4));
        let mut rows = [ZEROS; 4];
        for (row, &reg) in rows.iter_mut().zip(&self.data) {
            *row = wave.vgpr(reg, 0);
        }
        let (rows, shift) = (rows.get(..dwords * span.piece_count)?, self.half.unwrap_or(0));
        if span.space == Space::Scratch {
            let scratch = memory.scratch.reach(exec, span.start as usize + span.bytes)?;
            for lane in lanes_of(exec) {
                span.scatter(rows, shift, 1 << lane, &mut scratch[lane][span.start as usize..]);
            }
        } else {
            let written = lanes_of(exec).map(|lane| span.offsets[lane] as usize);
            let window = memory.window_mut(span.space, span.start, span.bytes, written, span.piece_bytes)?;
            span.scatter(rows, shift, exec, window);
        }
        Some(())
    }
}

impl Span<'_> {
    #[inline(always)]
    fn clear_masked(&self, row: &mut Row, wave: &Wave) {
        if self.lanes != wave.exec() {
            update(row, wave.lanes, |lane, value| value & spread(self.lanes, lane));
        }
    }

    /// Fetches each lane's piece in one go, and then deals its dwords out to the registers.
    #[inline(always)]
    fn load_wide<const DWORDS: usize>(
        &self,
        result: Reg,
        wave: &mut Wave,
        memory: &mut Memory,
    ) -> Option<()> {
        let window = memory.window(self.space, self.start, self.bytes)?;
        for (number, &piece) in self.pieces[..self.piece_count].iter().enumerate() {
            let Aligned(rows) = &mut Aligned([[0; MAX_LANES]; DWORDS]);
            for first in batches(wave.lanes) {
                let Aligned(records) = &mut Aligned([[[0; 4]; DWORDS]; BATCH]);
                for (record, &offset) in records.iter_mut().zip(&self.offsets[first..]) {
                    record
                        .as_flattened_mut()
                        .copy_from_slice(&window[piece + offset as usize..][..4 * DWORDS]);
                }
                for (lane, record) in records.iter().enumerate() {
                    for (row, &dword) in rows.iter_mut().zip(record) {
                        row[first + lane] = u32::from_le_bytes(dword);
                    }
                }
            }
            for (dword, row) in rows.iter_mut().enumerate() {
                self.clear_masked(row, wave);
                wave.write_row(result, number * DWORDS + dword, row, wave.exec(), 0);
            }
        }
        Some(())
    }

    /// What each lane reads, if that is some dwords of shared memory.
    #[inline(always)]
    fn records(&self, memory: &mut Memory) -> Option<[u128; MAX_LANES]> {
        let (window, mut records) = (memory.window(self.space, self.start, self.bytes)?, [0; MAX_LANES]);
        for lane in lanes_of(self.lanes) {
            let from = &window[self.offsets[lane] as usize..];
            records[lane] = match self.piece_bytes {
                4 => u32::from_le_bytes(*from.first_chunk()?).into(),
                8 => u64::from_le_bytes(*from.first_chunk()?).into(),
                16 => u128::from_le_bytes(*from.first_chunk()?),
                _ => return None,
            };
        }
        Some(records)
    }

    /// Writes the pieces of some lanes, whose dwords are in `rows`.
    #[inline(always)]
    fn scatter(&self, rows: &[&Row], shift: u32, lanes: u64, window: &mut [u8]) {
        match self.piece_bytes {
            1 => self.scatter_pieces::<1, 1>(rows, shift, lanes, window),
            2 => self.scatter_pieces::<1, 2>(rows, shift, lanes, window),
            4 => self.scatter_pieces::<1, 4>(rows, 0, lanes, window),
            8 => self.scatter_pieces::<2, 8>(rows, 0, lanes, window),
            12 => self.scatter_pieces::<3, 12>(rows, 0, lanes, window),
            _ => self.scatter_pieces::<4, 16>(rows, 0, lanes, window),
        }
    }

    #[inline(always)]
    fn scatter_pieces<const DWORDS: usize, const BYTES: usize>(
        &self,
        rows: &[&Row],
        shift: u32,
        lanes: u64,
        window: &mut [u8],
    ) {
        for lane in lanes_of(lanes) {
            for (rows, piece) in rows.as_chunks::<DWORDS>().0.iter().zip(self.pieces) {
                let to = &mut window[self.offsets[lane] as usize + piece..][..BYTES];
                for (to, row) in to.chunks_mut(4).zip(rows) {
                    to.copy_from_slice(&(row[lane] >> shift).to_le_bytes()[..BYTES.min(4)]);
                }
            }
        }
    }

    #[inline(always)]
    fn list(&self, lanes: u64, touched: &mut Vec<Touch>) {
        let touch = |lane: usize, piece: usize| {
            let address = self.start + u64::from(self.offsets[lane]) + piece as u64;
            Touch { place: Place { space: self.space, address, lane }, bytes: self.piece_bytes }
        };
        for lane in lanes_of(lanes) {
            touched.push(touch(lane, self.pieces[0]));
            if self.piece_count > 1 {
                touched.push(touch(lane, self.pieces[1]));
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
    const GROUP: usize = 16;
    for (values, offsets) in row.as_chunks_mut::<GROUP>().0.iter_mut().zip(offsets.as_chunks::<GROUP>().0) {
        // Neighbours mostly read one place, or places side by side.
        let first = offsets[0];
        let steps_by = |stride: u32| {
            (0..GROUP).fold(0, |off, lane| off | offsets[lane] ^ first.wrapping_add(stride * lane as u32))
                == 0
        };
        if steps_by(0) {
            *values = [read::<BYTES>(bytes, first); GROUP];
        } else if steps_by(BYTES as u32) {
            let run = &bytes[first as usize..][..GROUP * BYTES];
            *values = std::array::from_fn(|lane| read::<BYTES>(run, (lane * BYTES) as u32));
        } else {
            for (value, &offset) in values.iter_mut().zip(offsets) {
                *value = read::<BYTES>(bytes, offset);
            }
        }
    }
}
