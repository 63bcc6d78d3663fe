//! Images and samplers: their descriptors, and the texels that an access reaches.
//!
//! The fields are those of ROCm's runtime. Images are linear, have one level, and have channels of 32 bits.

use swell_isa::{Generation, Opcode};

/// The four channels of a texel.
pub(crate) type Texel = [u32; 4];

/// What the emulator can do to an image.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ImageOperation {
    Load,
    Store,
    Sample,
}

impl ImageOperation {
    pub fn of(opcode: Opcode) -> Option<ImageOperation> {
        match opcode {
            Opcode::IMAGE_LOAD => Some(ImageOperation::Load),
            Opcode::IMAGE_STORE => Some(ImageOperation::Store),
            // With one level, the level of detail does not matter.
            Opcode::IMAGE_SAMPLE | Opcode::IMAGE_SAMPLE_LZ => Some(ImageOperation::Sample),
            _ => None,
        }
    }
}

/// The first bit and the width of a descriptor's field.
type Field = (usize, usize);

const BASE: Field = (0, 40);
const SELECTS: Field = (96, 12);
const TILING: Field = (116, 5);
/// Eight more than the index in `IMAGE_DIMENSIONS`.
const KIND: Field = (124, 4);
const DEPTH: Field = (128, 13);
/// The selects that give each channel as it is stored.
const IN_ORDER: u64 = 0o7654;

/// What differs between generations.
struct Fields {
    format: Field,
    width: Field,
    height: Field,
    pitch: Field,
    /// For 1, 2 and 4 channels, the numbers of the unsigned, the signed and the float format.
    formats: [[u64; 3]; 3],
    row_alignment: u64,
}

#[rustfmt::skip]
fn fields(generation: Generation) -> Fields {
    let from = |firsts: [u64; 3]| firsts.map(|first| [first, first + 1, first + 2]);
    let rdna = Fields { format: (52, 8), width: (62, 14), height: (78, 14), pitch: (128, 14), formats: from([20, 48, 61]), row_alignment: 256 };
    match generation {
        Generation::Gfx9 => {
            let formats = [4, 11, 14].map(|data| [4, 5, 7].map(|number| data | number << 6));
            Fields { format: (52, 10), width: (64, 14), pitch: (141, 16), formats, ..rdna }
        }
        Generation::Gfx10 => Fields { format: (52, 9), formats: from([20, 62, 75]), ..rdna },
        Generation::Gfx12 => Fields { format: (49, 8), width: (62, 16), height: (78, 16), pitch: (128, 16), row_alignment: 128, ..rdna },
        _ => rdna,
    }
}

fn get(dwords: &[u32], (first, bits): Field) -> u64 {
    crate::narrow::field(|dword| dwords.get(dword), first, bits)
}

/// What an OpenCL kernel's argument points to, for an image of four floats at `address`. `dimension` is an
/// index in `IMAGE_DIMENSIONS`, and a row must be a multiple of 256 bytes.
pub fn describe_image(generation: Generation, address: u64, dimension: u8, size: [u32; 3]) -> Vec<u8> {
    /// After the descriptor, HSA's numbers for floats and for RGBA, and the width again.
    const FLOAT_RGBA: [u32; 2] = [15, 8];
    let (fields, [width, height, depth]) = (fields(generation), size.map(u64::from));
    let mut dwords = [&[0; 8][..], &FLOAT_RGBA, &[size[0], 0]].concat();
    let values = [
        (BASE, address >> 8),
        (fields.format, fields.formats[2][2]),
        (fields.width, width - 1),
        (fields.height, height - 1),
        (SELECTS, IN_ORDER),
        (KIND, 8 + u64::from(dimension)),
        (DEPTH, depth - 1),
    ];
    for ((first, bits), value) in values {
        crate::narrow::set_field(dwords.iter_mut(), first, bits, value);
    }
    dwords.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// The same for a sampler that takes the nearest texel within the edges, by its number.
pub fn describe_sampler() -> Vec<u8> {
    [1 << 15 | 0o222, 0, 0, 0].into_iter().flat_map(u32::to_le_bytes).collect()
}

pub(crate) struct Texture {
    base: u64,
    /// Along each coordinate, in texels: the extent, and the distance between neighbours.
    size: [u64; 3],
    strides: [u64; 3],
    /// How many coordinates a sampler filters along. One more may choose a layer.
    filtered: usize,
    pub coordinates: usize,
    pub channels: usize,
    pub is_float: bool,
    selects: u64,
}

impl Texture {
    pub fn new(descriptor: &[u32], generation: Generation) -> Result<Texture, String> {
        let (fields, get) = (fields(generation), |field| get(descriptor, field));
        let format = fields.formats.as_flattened().iter().position(|&known| known == get(fields.format));
        let format = format.ok_or("the emulator does not have images whose channels are not of 32 bits")?;
        let (filtered, coordinates) = match get(KIND) {
            _ if get(TILING) != 0 => return Err("the emulator does not have tiled images".into()),
            kind @ 8..=10 => (kind as usize - 7, kind as usize - 7),
            kind @ (12 | 13) => (kind as usize - 11, kind as usize - 10),
            ..8 => return Err("the descriptor is not that of an image".into()),
            _ => return Err("the emulator does not have cube maps and multisampled images".into()),
        };
        let (channels, [width, height, depth]) =
            (1 << (format / 3), [fields.width, fields.height, DEPTH].map(|field| get(field) + 1));
        let has_pitch = generation == Generation::Gfx9 || (filtered, coordinates) == (2, 2);
        let pitch = match get(fields.pitch) + 1 {
            pitch if has_pitch && pitch >= width => pitch,
            _ => width.next_multiple_of(fields.row_alignment / 4 / channels as u64),
        };
        Ok(Texture {
            base: get(BASE) << 8,
            size: [width, if filtered == 1 { depth } else { height }, depth],
            strides: [1, pitch, pitch * height],
            filtered,
            coordinates,
            channels,
            is_float: format % 3 == 2,
            selects: get(SELECTS),
        })
    }

    /// Nothing if the texel is outside the image: a load then gives zeros, and a store is dropped.
    pub fn address(&self, coordinates: [u32; 3]) -> Option<u64> {
        let mut texels = 0;
        for (axis, coordinate) in coordinates.map(u64::from).into_iter().enumerate().take(self.coordinates) {
            texels += Some(coordinate).filter(|&it| it < self.size[axis])? * self.strides[axis];
        }
        Some(self.base + texels * 4 * self.channels as u64)
    }

    /// What a load gives for the channels in memory.
    pub fn select(&self, stored: Texel) -> Texel {
        std::array::from_fn(|channel| match self.selects >> (3 * channel) & 7 {
            1 if self.is_float => 1f32.to_bits(),
            1 => 1,
            select @ 4.. => stored[select as usize - 4],
            _ => 0,
        })
    }

    /// `fetch` gives the channels at an address. Weights are exact, where a GPU's have eight bits.
    pub fn sample(
        &self,
        sampler: &[u32],
        is_unnormalized: bool,
        coordinates: [u32; 3],
        fetch: &mut dyn FnMut(u64) -> Result<Texel, String>,
    ) -> Result<Texel, String> {
        let is_linear = get(sampler, (84, 1)) != 0 && self.is_float;
        // Along each axis, two texels and the weight of the second.
        let mut neighbours = [([0; 2], 0.0); 3];
        for (axis, neighbours) in neighbours.iter_mut().enumerate().take(self.coordinates) {
            let (mut place, size) = (f64::from(f32::from_bits(coordinates[axis])), self.size[axis] as i64);
            if axis == self.filtered {
                neighbours.0[0] = (place.round_ties_even() as i64).clamp(0, size - 1) as u32;
                continue;
            }
            place *= if is_unnormalized || get(sampler, (15, 1)) != 0 { 1.0 } else { size as f64 };
            place -= if is_linear { 0.5 } else { 0.0 };
            let (first, mode) = (i64::from(place.floor() as i32), get(sampler, (3 * axis, 3)));
            let weight = if is_linear && place.is_finite() { place - place.floor() } else { 0.0 };
            *neighbours = ([wrap(first, size, mode)?, wrap(first + 1, size, mode)?], weight);
        }
        let mut sums = [0.0; 4];
        for corner in 0..8 {
            let side = |axis: usize| corner >> axis & 1;
            let share =
                |axis: usize| if side(axis) == 0 { 1.0 - neighbours[axis].1 } else { neighbours[axis].1 };
            let weight = share(0) * share(1) * share(2);
            if weight == 0.0 {
                continue;
            }
            let stored = match self.address([0, 1, 2].map(|axis| neighbours[axis].0[side(axis)])) {
                Some(address) => fetch(address)?,
                None => self.border(get(sampler, (126, 2)))?,
            };
            if weight == 1.0 {
                return Ok(self.select(stored));
            }
            for (sum, bits) in sums.iter_mut().zip(stored) {
                *sum += weight * f64::from(f32::from_bits(bits));
            }
        }
        Ok(self.select(sums.map(|sum| (sum as f32).to_bits())))
    }

    fn border(&self, kind: u64) -> Result<Texel, String> {
        let one = if self.is_float { 1f32.to_bits() } else { 1 };
        let colours = [[0; 4], [0, 0, 0, one], [one; 4]];
        Ok(*colours.get(kind as usize).ok_or("the emulator does not have a table of border colours")?)
    }
}

/// Where a sampler's addressing mode takes a coordinate. The border lies outside.
fn wrap(place: i64, size: i64, mode: u64) -> Result<u32, String> {
    Ok(match mode {
        0 => place.rem_euclid(size),
        1 => place.rem_euclid(2 * size).min((-1 - place).rem_euclid(2 * size)),
        2 => place.clamp(0, size - 1),
        6 => place.clamp(-1, size),
        _ => return Err(format!("the emulator does not have a sampler's addressing mode {mode}")),
    } as u32)
}

/// The channels that an instruction's mask names.
pub(crate) fn channels_of(dmask: u8) -> impl Iterator<Item = usize> {
    crate::alu::lanes_of(dmask.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Samples an image of 16 by 4 in which a texel's first channel is its number.
    fn sample(generation: Generation, mode: u32, is_linear: bool, place: [f32; 2]) -> f32 {
        let bytes = describe_image(generation, 1 << 33, 1, [16, 4, 1]);
        let descriptor = Vec::from_iter(bytes.as_chunks().0.iter().map(|&dword| u32::from_le_bytes(dword)));
        let sampler = [1 << 15 | (mode * 0o111), 0, u32::from(is_linear) << 20, 0];
        let mut fetch = |address: u64| Ok([(((address - (1 << 33)) / 16) as f32).to_bits(); 4]);
        let coordinates = [place[0], place[1], 0.0].map(f32::to_bits);
        let texture = Texture::new(&descriptor, generation).unwrap();
        f32::from_bits(texture.sample(&sampler, false, coordinates, &mut fetch).unwrap()[0])
    }

    #[test]
    fn samplers_follow_the_rules_of_opencl() {
        for generation in [Generation::Gfx9, Generation::Gfx10, Generation::Gfx11, Generation::Gfx12] {
            assert_eq!(sample(generation, 2, false, [3.9, 2.0]), 35.0);
            assert_eq!(sample(generation, 2, true, [3.75, 2.0]), 27.25);
            let beyond = [0, 1, 2, 6].map(|mode| sample(generation, mode, false, [17.5, 1.5]));
            assert_eq!(beyond, [17.0, 30.0, 31.0, 0.0]);
        }
    }
}
