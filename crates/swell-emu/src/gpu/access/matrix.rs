//! The loads that feed matrix products: those straight to LDS, and those that transpose.

use swell_isa::{Instruction, Operand};

use super::{Access, Addresses};
use crate::Fault;
use crate::alu::{MAX_LANES, lanes_of};
use crate::gpu::Touch;
use crate::gpu::wave::Wave;
use crate::memory::{Memory, Place, Space};
use crate::transpose::Transpose;

impl Access {
    /// What each of `lanes` reads.
    fn rows(
        &self,
        instruction: &Instruction,
        wave: &Wave,
        lanes: u64,
        (memory, touched): (&mut Memory, &mut Vec<Touch>),
    ) -> Result<[u128; MAX_LANES], Fault> {
        let (addresses, vectors) = (Addresses::of(self, wave), wave.values(self.vector_address));
        let (mut rows, bytes) = ([0; MAX_LANES], self.element.bits() as usize / 8);
        for lane in lanes_of(lanes) {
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

    /// A lane takes a dword of LDS, or four if it loads more than one.
    pub(super) fn load_to_lds(
        &self,
        instruction: &Instruction,
        wave: &Wave,
        memory: &mut Memory,
        touched: &mut Vec<Touch>,
    ) -> Result<(), Fault> {
        let rows = self.rows(instruction, wave, wave.exec(), (memory, touched))?;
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

    pub(super) fn load_transposed(
        &self,
        transpose: Transpose,
        instruction: &Instruction,
        wave: &mut Wave,
        outside: (&mut Memory, &mut Vec<Touch>),
    ) -> Result<(), Fault> {
        let rows = self.rows(instruction, wave, wave.exec() & transpose.readers(), outside)?;
        let Operand::Reg(result, dwords) = instruction.defs[0] else { return Ok(()) };
        for lane in lanes_of(wave.exec()) {
            let column = transpose.column(&rows, lane).to_le_bytes();
            self.write_result(wave, result, lane, &column[..4 * usize::from(dwords)]);
        }
        Ok(())
    }
}
