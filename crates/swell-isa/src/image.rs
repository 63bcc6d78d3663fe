//! The modifiers of image instructions, and the operand widths that follow from them.

use crate::{Flags, Generation, Opcode, Target};

/// The dimensions of an image, numbered as in the encoding.
pub const IMAGE_DIMENSIONS: [&str; 8] =
    ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"];

/// The opcode and the dimension, from a name such as `sample.lz.2darray.v4f32.f32`.
pub fn parse_image_intrinsic(name: &str) -> Option<(Opcode, u8)> {
    let dimension = |word: &str| {
        let word = word.replace("arraymsaa", "msaaarray");
        IMAGE_DIMENSIONS.iter().position(|known| known.replace('_', "").eq_ignore_ascii_case(&word))
    };
    let words: Vec<&str> = name.split('.').collect();
    let (end, dimension) = words.iter().enumerate().find_map(|(at, word)| Some((at, dimension(word)?)))?;
    let operation = words[..end].join("_").replace("getresinfo", "get_resinfo").replace("getlod", "get_lod");
    let operation = operation.replace("min_flt", "fmin").replace("max_flt", "fmax");
    Some((Opcode::from_name(&format!("image_{operation}"))?, dimension as u8))
}

/// What `Modifiers::imm` holds for an image instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ImageMode {
    /// A bit per channel.
    pub dmask: u8,
    /// An index into [`IMAGE_DIMENSIONS`].
    pub dim: u8,
    pub unorm: bool,
    /// The data is packed in 16-bit halves.
    pub d16: bool,
    /// With either of these, a status dword follows the result.
    pub tfe: bool,
    pub lwe: bool,
    /// The coordinates are packed in 16-bit halves.
    pub a16: bool,
    /// The resource has four dwords, not eight.
    pub r128: bool,
}

impl ImageMode {
    pub fn from_imm(imm: u16) -> ImageMode {
        let [unorm, d16, tfe, lwe, a16, r128] = [7, 8, 9, 10, 11, 12].map(|bit| imm >> bit & 1 != 0);
        ImageMode { dmask: imm as u8 & 15, dim: imm as u8 >> 4 & 7, unorm, d16, tfe, lwe, a16, r128 }
    }

    pub fn imm(self) -> u16 {
        let flags = [self.r128, self.a16, self.lwe, self.tfe, self.d16, self.unorm]
            .into_iter()
            .fold(0, |bits, flag| bits << 1 | u16::from(flag));
        flags << 7 | u16::from(self.dim) << 4 | u16::from(self.dmask)
    }

    /// What every intersection of a ray has.
    pub fn of_rays(target: &Target) -> ImageMode {
        ImageMode {
            dmask: 15,
            unorm: target.generation() < Generation::Gfx12,
            r128: true,
            ..ImageMode::default()
        }
    }

    /// The dwords of each part of a ray's address: the node, the extent, the origin, and the direction with more.
    pub fn ray_parts(self, opcode: Opcode) -> Option<&'static [u8]> {
        let parts: &[u8] = match opcode {
            Opcode::IMAGE_BVH_INTERSECT_RAY => &[1, 1, 3, 3, 3],
            Opcode::IMAGE_BVH64_INTERSECT_RAY => &[2, 1, 3, 3, 3],
            Opcode::IMAGE_BVH_DUAL_INTERSECT_RAY => return Some(&[2, 2, 3, 3, 2]),
            Opcode::IMAGE_BVH8_INTERSECT_RAY => return Some(&[2, 2, 3, 3, 1]),
            _ => return None,
        };
        Some(&parts[..5 - usize::from(self.a16)])
    }

    pub fn data_dwords(self, opcode: Opcode) -> u8 {
        if opcode.is(Flags::UPDATES) {
            return 10;
        }
        let channels = if opcode.name().contains("gather4") || opcode == Opcode::IMAGE_MSAA_LOAD {
            4
        } else {
            self.dmask.count_ones().max(1) as u8
        };
        channels.div_ceil(1 + u8::from(self.d16)) + u8::from(self.tfe || self.lwe)
    }

    /// gfx9 only says whether the image has layers, which is `da` in assembly and [`Self::LAYERED`] here.
    pub fn without_dimension(self) -> ImageMode {
        let has_layers = IMAGE_DIMENSIONS[usize::from(self.dim)].ends_with("ARRAY")
            || IMAGE_DIMENSIONS[usize::from(self.dim)] == "CUBE";
        ImageMode { dim: if has_layers { Self::LAYERED } else { 0 }, ..self }
    }

    pub const LAYERED: u8 = 4;

    /// The parts at the end of an address, which `a16` packs. A level or a clamp is one of them.
    pub fn coordinates(self, opcode: Opcode) -> u8 {
        let has_level = opcode.name().split('_').any(|suffix| matches!(suffix, "l" | "cl" | "mip"));
        if opcode == Opcode::IMAGE_GET_RESINFO {
            1
        } else {
            [1, 2, 3, 3, 2, 3, 3, 4][usize::from(self.dim)] + u8::from(has_level)
        }
    }

    /// The suffixes of the opcode's name say what the address holds besides the coordinates.
    pub fn address_dwords(self, opcode: Opcode) -> u8 {
        if let Some(parts) = self.ray_parts(opcode) {
            return parts.iter().sum();
        }
        let extras = opcode.name().split('_').map(|suffix| match suffix {
            "d" if opcode.is(Flags::SAMPLE) => [2, 4, 6, 4, 2, 4, 4, 4][usize::from(self.dim)],
            "o" | "b" | "c" => 1,
            _ => 0,
        });
        extras.sum::<u8>() + self.coordinates(opcode).div_ceil(1 + u8::from(self.a16))
    }
}
