//! Loads, stores and atomics of every format. The mnemonic says what moves; the format says where.

mod matrix;
#[cfg(test)]
mod tests;
mod whole;

use swell_isa::{Feature, Flags, Format, Generation, Instruction, Opcode, Operand, Reg};

use super::Touch;
use super::setup::WAVE_SCRATCH;
use super::wave::Wave;
use crate::Fault;
use crate::alu::{Type, lanes_of, split_types};
use crate::atomic::Atomic;
use crate::buffer::{BufferAccess, Resource};
use crate::memory::{Memory, Place, Space, from_le};
use crate::transpose::Transpose;

pub(super) struct Access {
    kind: Kind,
    /// What is at each address.
    element: Type,
    /// For the `d16` forms, the shift of the half of the register that is used.
    half: Option<u32>,
    /// The offset in bytes of each part: two for an LDS pair, one for each dword of a buffer access.
    parts: Vec<i32>,
    vector_address: Operand,
    scalar_address: Operand,
    resource: Operand,
    /// The registers that are stored, in order.
    data: Vec<Reg>,
    /// Each lane adds four times its number to the address.
    adds_lane: bool,
}

#[derive(Clone, Copy)]
enum Kind {
    Load,
    ToLds,
    Transposed(Transpose),
    Store,
    Atomic(Atomic),
    /// `ds_append` and `ds_consume`: the wave adds or subtracts its number of lanes.
    Count(Atomic),
}

/// The scalar operands of an address, read once for the wave.
struct Addresses {
    scalar: u64,
    resource: Resource,
}

impl Addresses {
    #[inline(always)]
    fn of(access: &Access, wave: &Wave) -> Addresses {
        let resource = Resource::new(wave.resource(access.resource), wave.target.generation());
        Addresses { scalar: wave.scalar(access.scalar_address), resource }
    }
}

impl Access {
    pub fn plan(instruction: &Instruction) -> Option<Access> {
        let Instruction { opcode, sources, modifiers, .. } = instruction;
        let (base, types) = split_types(opcode.name());
        let has = |word: &str| base.split('_').any(|other| other == word);
        if has("format") {
            return None;
        }
        let mut element = types.first().copied().unwrap_or(Type::Unsigned(32));
        let kind = match opcode {
            _ if opcode.is(Flags::TO_LDS) => Kind::ToLds,
            _ if let Some(transpose) = Transpose::of(*opcode) => {
                element = Type::Unsigned(8 * transpose.bytes() as u32);
                Kind::Transposed(transpose)
            }
            _ if opcode.is(Flags::LOAD) => Kind::Load,
            _ if opcode.is(Flags::STORE) => Kind::Store,
            Opcode::DS_APPEND => Kind::Count(Atomic::named("add", element, 1)?),
            Opcode::DS_CONSUME => Kind::Count(Atomic::named("sub", element, 1)?),
            _ => {
                let words = base
                    .split('_')
                    .skip(1)
                    .filter(|word| !["atomic", "rtn", "pk", "2addr", "stride64"].contains(word));
                let atomic =
                    Atomic::named(&words.collect::<Vec<_>>().join("_"), element, 1 + u32::from(has("pk")))?;
                element = Type::Unsigned(atomic.bytes as u32 * 8);
                Kind::Atomic(atomic)
            }
        };
        let mut parts = vec![modifiers.offset];
        if opcode.is(Flags::PAIR) {
            let stride = element.bits() as i32 / 8 * if has("stride64") { 64 } else { 1 };
            parts = vec![modifiers.offset * stride, i32::from(modifiers.offset1) * stride];
        } else if base.contains("buffer") && element.bits() > 32 && !opcode.is(Flags::ATOMIC) {
            parts = (0..element.bits() as i32 / 32).map(|dword| modifiers.offset + 4 * dword).collect();
            element = Type::Unsigned(32);
        }

        let mut operands = sources.iter().copied();
        let mut take =
            |present: bool| if present { operands.next().unwrap_or(Operand::Off) } else { Operand::Off };
        let (format, stores) = (opcode.format(), matches!(kind, Kind::Store | Kind::Atomic(_)));
        let early_data = take(stores && format == Format::Mubuf);
        let vector_address = take(format != Format::Smem && !has("addtid"));
        let data =
            [early_data, take(stores && format != Format::Mubuf), take(stores && format == Format::Ds)];
        let resource = take(matches!(format, Format::Mubuf | Format::Smem));
        let scalar_address = take(!matches!(format, Format::Ds | Format::Flat));
        let uses_m0 = format == Format::Ds && vector_address == Operand::Off;
        Some(Access {
            kind,
            element,
            half: has("d16").then_some(if has("hi") { 16 } else { 0 }),
            parts,
            vector_address,
            scalar_address: if uses_m0 { Operand::Reg(Reg::M0, 1) } else { scalar_address },
            resource,
            data: data
                .iter()
                .flat_map(|operand| operand.reg_numbers())
                .map(|number| Reg(number as u16))
                .collect(),
            adds_lane: has("addtid"),
        })
    }

    pub fn execute(
        &self,
        instruction: &Instruction,
        wave: &mut Wave,
        memory: &mut Memory,
        touched: &mut Vec<Touch>,
    ) -> Result<(), Fault> {
        if instruction.opcode.format() == Format::Smem {
            return Ok(self.load_scalars(instruction, wave, memory, touched)?);
        }
        if let Kind::ToLds | Kind::Transposed(_) = self.kind {
            let rows = self.rows(instruction, wave, (memory, touched))?;
            return self.deliver(&rows, instruction, wave, (memory, touched));
        }
        let (addresses, vectors) = (Addresses::of(self, wave), wave.values(self.vector_address));
        let (exec, bytes) = (wave.exec(), self.element.bits() as usize / 8);
        let result = instruction.defs.first().and_then(|def| def.reg());
        let mut counter = None;
        for lane in lanes_of(exec) {
            let (mut data, mut loaded) = ([0; 32], [0; 32]);
            for (dword, &reg) in data.chunks_mut(4).zip(&self.data) {
                dword.copy_from_slice(&(wave.vgpr(reg, 0)[lane] >> self.half.unwrap_or(0)).to_le_bytes());
            }
            for (part, &offset) in self.parts.iter().enumerate() {
                let place = self
                    .place(instruction, wave, &addresses, (lane, vectors[lane]), offset)
                    .map_err(Fault::in_lane(lane))?;
                let Some(place) = place else { continue };
                touched.push(Touch { place, bytes });
                let (data, loaded) = (&data[part * bytes..], &mut loaded[part * bytes..][..bytes]);
                let old = match self.kind {
                    Kind::Load | Kind::ToLds | Kind::Transposed(_) => {
                        memory.load_widened(place, loaded).map(|()| None)
                    }
                    Kind::Store => memory.store(place, &data[..bytes]).map(|()| None),
                    Kind::Atomic(atomic) => atomic
                        .apply(memory, place, from_le(&data[..bytes]), from_le(&data[bytes..2 * bytes]))
                        .map(Some),
                    Kind::Count(atomic) => {
                        atomic.apply(memory, place, 1, 0).map(|old| Some(*counter.get_or_insert(old)))
                    }
                };
                if let Some(old) = old.map_err(Fault::in_lane(lane))? {
                    loaded.copy_from_slice(&old.to_le_bytes()[..bytes]);
                }
            }
            if let Some(reg) = result {
                self.write_result(wave, reg, lane, &loaded[..(bytes * self.parts.len()).max(4)]);
            }
        }
        Ok(())
    }

    fn dword(&self, bytes: &[u8]) -> u32 {
        let dword = from_le(bytes);
        if self.element.bits() < 32 { self.element.extend(dword) as u32 } else { dword as u32 }
    }

    fn write_result(&self, wave: &mut Wave, reg: Reg, lane: usize, loaded: &[u8]) {
        for (index, bytes) in loaded.chunks(4).enumerate() {
            let (Some(register), value) = (wave.vgpr_mut(reg, index), self.dword(bytes)) else { continue };
            register[lane] = self
                .half
                .map_or(value, |shift| register[lane] & !(0xffff << shift) | (value & 0xffff) << shift);
        }
    }

    /// Where a lane goes with its vector address. Nothing if a buffer's range check drops the access.
    #[inline(always)]
    fn place(
        &self,
        instruction: &Instruction,
        wave: &Wave,
        addresses: &Addresses,
        (lane, vector): (usize, u64),
        offset: i32,
    ) -> Result<Option<Place>, String> {
        let vector = vector + if self.adds_lane { 4 * lane as u64 } else { 0 };
        let sum = vector.wrapping_add(addresses.scalar).wrapping_add_signed(offset.into());
        let (space, address) = match instruction.opcode.format() {
            Format::Ds => (
                Space::Lds,
                vector.wrapping_add(addresses.scalar & 0xffff).wrapping_add_signed(offset.into())
                    & 0xffff_ffff,
            ),
            Format::Global => (Space::Global, sum),
            Format::Scratch => (Space::Scratch, sum & 0xffff_ffff),
            // Before gfx12 the aperture is chosen before the offset is added.
            Format::Flat if wave.target.generation() < Generation::Gfx12 => {
                let (space, address) = Space::of_flat(vector);
                (space, address.wrapping_add_signed(offset.into()))
            }
            Format::Flat => Space::of_flat(sum),
            _ => return Ok(self.buffer_place(instruction, wave, addresses, (lane, vector), offset)),
        };
        if space == Space::Scratch && !wave.target.has(Feature::ArchitectedFlatScratch) {
            let base = match wave.target.generation() {
                Generation::Gfx9 => wave.scalar(Operand::Reg(Reg::FLAT_SCRATCH, 2)),
                _ => u64::from(wave.flat_scratch[0]) | u64::from(wave.flat_scratch[1]) << 32,
            };
            if base != WAVE_SCRATCH {
                return Err("it accesses scratch, but has not set up FLAT_SCRATCH".into());
            }
        }
        Ok(Some(Place { space, address, lane }))
    }

    fn buffer_place(
        &self,
        instruction: &Instruction,
        wave: &Wave,
        addresses: &Addresses,
        (lane, vector): (usize, u64),
        offset: i32,
    ) -> Option<Place> {
        let modifiers = &instruction.modifiers;
        let vector_offset = if modifiers.offen { vector >> if modifiers.idxen { 32 } else { 0 } } else { 0 };
        let address = addresses.resource.address(BufferAccess {
            lane,
            index: modifiers.idxen.then_some(vector as u32),
            offset: (vector_offset as u32).wrapping_add_signed(offset),
            scalar_offset: addresses.scalar as u32,
            bytes: self.element.bits() / 8,
        })?;
        let lanes = wave.lanes as u64;
        Some(match address.wrapping_sub(WAVE_SCRATCH) {
            within @ ..=0x1_ffff_ffff => {
                let within = within & 0xffff_ffff;
                Place {
                    space: Space::Scratch,
                    address: within / 4 / lanes * 4 + within % 4,
                    lane: (within / 4 % lanes) as usize,
                }
            }
            _ => Place { space: Space::Global, address, lane },
        })
    }

    fn load_scalars(
        &self,
        instruction: &Instruction,
        wave: &mut Wave,
        memory: &mut Memory,
        touched: &mut Vec<Touch>,
    ) -> Result<(), String> {
        let (mut loaded, bytes) = ([0; 64], self.element.bits() as usize / 8);
        let is_buffer = matches!(self.resource, Operand::Reg(_, 4));
        let resource = Resource::new(wave.resource(self.resource), wave.target.generation());
        for (part, &offset) in self.parts.iter().enumerate() {
            let offset = wave.scalar(self.scalar_address).wrapping_add_signed(offset.into());
            if is_buffer && offset >= resource.size_bytes() {
                continue;
            }
            let base = if is_buffer { resource.base() } else { wave.scalar(self.resource) };
            // The hardware ignores the low bits.
            let address = base.wrapping_add(offset) & !(bytes.min(4) as u64 - 1);
            let place = Place { space: Space::Global, address, lane: 0 };
            memory.load_widened(place, &mut loaded[part * bytes..][..bytes])?;
            touched.push(Touch { place, bytes });
        }
        for (number, bytes) in instruction.defs[0].reg_numbers().zip(loaded.chunks(4)) {
            wave.sgprs[number & 255] = self.dword(bytes);
        }
        Ok(())
    }
}
