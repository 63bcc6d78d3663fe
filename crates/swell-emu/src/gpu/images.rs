//! Loads, stores and samples of images.

use swell_isa::{Generation, ImageMode, Instruction, Operand, Reg};

use super::Touch;
use super::wave::Wave;
use crate::Fault;
use crate::alu::lanes_of;
use crate::memory::{Memory, Place, Space};
use crate::texture::{ImageOperation, Texel, Texture, channels_of};

pub(super) struct ImageAccess {
    operation: ImageOperation,
    mode: ImageMode,
    data: Reg,
    /// gfx9's encoding does not say how many there are, so there it has three.
    coordinates: Vec<Reg>,
    /// Of the image, and of any sampler.
    descriptors: [Operand; 2],
}

impl ImageAccess {
    pub fn plan(instruction: &Instruction, generation: Generation) -> Option<ImageAccess> {
        let Instruction { opcode, defs, sources, modifiers } = instruction;
        let (operation, mode) = (ImageOperation::of(*opcode)?, ImageMode::from_imm(modifiers.imm));
        if mode.d16 || mode.a16 || mode.tfe || mode.lwe || mode.r128 {
            return None;
        }
        let (own, scattered) = sources.split_at(opcode.info().sources.len());
        let (data, address, descriptors) = match (operation, own) {
            (ImageOperation::Store, &[data, address, image]) => (data, address, [image, Operand::Off]),
            (ImageOperation::Load, &[address, image]) => (defs[0], address, [image, Operand::Off]),
            (ImageOperation::Sample, &[address, image, sampler]) => (defs[0], address, [image, sampler]),
            _ => return None,
        };
        let address = if generation == Generation::Gfx9 { Operand::Reg(address.reg()?, 3) } else { address };
        let numbers = [&[address], scattered].concat().into_iter().flat_map(Operand::reg_numbers);
        let coordinates = numbers.map(|number| Reg(number as u16)).collect();
        Some(ImageAccess { operation, mode, data: data.reg()?, coordinates, descriptors })
    }

    pub fn execute(
        &self,
        wave: &mut Wave,
        memory: &mut Memory,
        touched: &mut Vec<Touch>,
    ) -> Result<(), Fault> {
        if wave.exec() == 0 {
            return Ok(());
        }
        let [image, sampler] = self.descriptors.map(|it| wave.sgprs[it.reg_numbers()].to_vec());
        let texture = Texture::new(&image, wave.target.generation())?;
        for lane in lanes_of(wave.exec()) {
            self.execute_lane((&texture, &sampler), (wave, lane), memory, touched)
                .map_err(Fault::in_lane(lane))?;
        }
        Ok(())
    }

    fn execute_lane(
        &self,
        (texture, sampler): (&Texture, &[u32]),
        (wave, lane): (&mut Wave, usize),
        memory: &mut Memory,
        touched: &mut Vec<Touch>,
    ) -> Result<(), String> {
        let coordinates =
            [0, 1, 2].map(|axis| self.coordinates.get(axis).map_or(0, |&reg| wave.vgpr(reg, 0)[lane]));
        let (mut texel, bytes) = (Texel::default(), 4 * texture.channels);
        let mut touch = |address| {
            let place = Place { space: Space::Global, address, lane };
            touched.push(Touch { place, bytes });
            place
        };
        if self.operation == ImageOperation::Store {
            for (dword, channel) in channels_of(self.mode.dmask).enumerate() {
                texel[channel] = wave.vgpr(self.data, dword)[lane];
            }
            let Some(address) = texture.address(coordinates) else { return Ok(()) };
            return memory.store(touch(address), &texel.map(u32::to_le_bytes).as_flattened()[..bytes]);
        }
        let mut fetch = |address| {
            let mut channels = [[0; 4]; 4];
            memory.load_widened(touch(address), &mut channels.as_flattened_mut()[..bytes])?;
            Ok(channels.map(u32::from_le_bytes))
        };
        if self.operation == ImageOperation::Sample {
            texel = texture.sample(sampler, self.mode.unorm, coordinates, &mut fetch)?;
        } else if let Some(address) = texture.address(coordinates) {
            texel = texture.select(fetch(address)?);
        }
        for (dword, channel) in channels_of(self.mode.dmask).enumerate() {
            wave.vgpr_mut(self.data, dword).into_iter().for_each(|register| register[lane] = texel[channel]);
        }
        Ok(())
    }
}
