//! The loads that feed matrix products: those straight to LDS, and those that transpose.

use swell_isa::{Instruction, Operand};

use super::{Access, Addresses, Kind};
use crate::Fault;
use crate::alu::{MAX_LANES, lanes_of};
use crate::gpu::Touch;
use crate::gpu::wave::Wave;
use crate::memory::{Memory, Place, Space};

impl Access {
    /// What each lane reads.
    pub(super) fn rows(
        &self,
        instruction: &Instruction,
        wave: &Wave,
        (memory, touched): (&mut Memory, &mut Vec<Touch>),
    ) -> Result<[u128; MAX_LANES], Fault> {
        let (addresses, vectors) = (Addresses::of(self, wave), wave.values(self.vector_address));
        let (mut rows, bytes) = ([0; MAX_LANES], self.element.bits() as usize / 8);
        let readers = if let Kind::Transposed(how) = self.kind { how.readers() } else { u64::MAX };
        for lane in lanes_of(wave.exec() & readers) {
            let mut row = [0; 16];
            for (part, &offset) in row.chunks_mut(bytes).zip(&self.parts) {
                let place = self.place(instruction, wave, &addresses, (lane, vectors[lane]), offset);
                if let Some(place) = place.map_err(Fault::in_lane(lane))? {
                    memory.load_widened(place, part).map_err(Fault::in_lane(lane))?;
                    touched.push(Touch { place, bytes });
                }
            }
            rows[lane] = if bytes < 4 { self.dword(&row[..4]).into() } else { u128::from_le_bytes(row) };
        }
        Ok(rows)
    }

    /// Puts what the lanes have read in their registers, or in LDS.
    #[inline(always)]
    pub(super) fn deliver(
        &self,
        rows: &[u128; MAX_LANES],
        instruction: &Instruction,
        wave: &mut Wave,
        outside: (&mut Memory, &mut Vec<Touch>),
    ) -> Result<(), Fault> {
        let (Kind::Transposed(how), Some(&Operand::Reg(result, dwords))) =
            (self.kind, instruction.defs.first())
        else {
            return self.store_in_lds(rows, instruction, wave, outside);
        };
        let columns = how.columns(rows);
        for dword in 0..usize::from(dwords) {
            wave.write_row(
                result,
                dword,
                &columns.map(|column| (column >> (32 * dword)) as u32),
                wave.exec(),
                0,
            );
        }
        Ok(())
    }

    /// A lane takes a dword of LDS, or four if it loads more than one.
    fn store_in_lds(
        &self,
        rows: &[u128; MAX_LANES],
        instruction: &Instruction,
        wave: &Wave,
        (memory, touched): (&mut Memory, &mut Vec<Touch>),
    ) -> Result<(), Fault> {
        let bytes = (self.element.bits() as usize / 8 * self.parts.len()).max(4);
        let start = wave.m0().wrapping_add_signed(instruction.modifiers.offset);
        for lane in lanes_of(wave.exec()) {
            let address = u64::from(start) + (lane * bytes.next_power_of_two()) as u64;
            let place = Place { space: Space::Lds, address, lane };
            memory.store(place, &rows[lane].to_le_bytes()[..bytes]).map_err(Fault::in_lane(lane))?;
            touched.push(Touch { place, bytes });
        }
        Ok(())
    }
}
