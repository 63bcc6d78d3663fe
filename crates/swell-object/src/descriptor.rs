//! The kernel descriptor: the 64 bytes from which the command processor sets up a kernel's waves.
//!
//! The layout is that of "Kernel Descriptor" in LLVM's AMDGPUUsage. Every field is a range of
//! bits, so one getter and one setter serve all of them.

/// A kernel descriptor, as the bytes that a code object holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelDescriptor(pub [u8; KernelDescriptor::SIZE]);

/// A range of bits in a [`KernelDescriptor`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    first_bit: usize,
    bits: usize,
}

const RSRC3: usize = 352;
const RSRC1: usize = 384;
const RSRC2: usize = 416;
const PROPERTIES: usize = 448;

impl Field {
    pub const GROUP_SEGMENT_FIXED_SIZE: Field = Field::new(0, 32);
    pub const PRIVATE_SEGMENT_FIXED_SIZE: Field = Field::new(32, 32);
    pub const KERNARG_SIZE: Field = Field::new(64, 32);
    /// From the descriptor to the first instruction, in two's complement.
    pub const ENTRY_BYTE_OFFSET: Field = Field::new(128, 64);

    /// CDNA: the first AGPR's place in the unified file, as `offset / 4 - 1`.
    pub const ACCUM_OFFSET: Field = Field::new(RSRC3, 6);
    pub const TG_SPLIT: Field = Field::new(RSRC3 + 16, 1);
    pub const SHARED_VGPR_COUNT: Field = Field::new(RSRC3, 4);
    pub const INST_PREF_SIZE_GFX11: Field = Field::new(RSRC3 + 4, 6);
    pub const INST_PREF_SIZE_GFX12: Field = Field::new(RSRC3 + 4, 8);

    pub const GRANULATED_VGPR_COUNT: Field = Field::new(RSRC1, 6);
    pub const GRANULATED_SGPR_COUNT: Field = Field::new(RSRC1 + 6, 4);
    pub const FLOAT_ROUND_MODE_32: Field = Field::new(RSRC1 + 12, 2);
    pub const FLOAT_ROUND_MODE_16_64: Field = Field::new(RSRC1 + 14, 2);
    pub const FLOAT_DENORM_MODE_32: Field = Field::new(RSRC1 + 16, 2);
    pub const FLOAT_DENORM_MODE_16_64: Field = Field::new(RSRC1 + 18, 2);
    pub const DX10_CLAMP: Field = Field::new(RSRC1 + 21, 1);
    pub const IEEE_MODE: Field = Field::new(RSRC1 + 23, 1);
    pub const FP16_OVERFLOW: Field = Field::new(RSRC1 + 26, 1);
    pub const WGP_MODE: Field = Field::new(RSRC1 + 29, 1);
    pub const MEMORY_ORDERED: Field = Field::new(RSRC1 + 30, 1);
    pub const FORWARD_PROGRESS: Field = Field::new(RSRC1 + 31, 1);

    pub const ENABLE_PRIVATE_SEGMENT: Field = Field::new(RSRC2, 1);
    pub const USER_SGPR_COUNT: Field = Field::new(RSRC2 + 1, 5);
    pub const SGPR_WORKGROUP_ID_X: Field = Field::new(RSRC2 + 7, 1);
    pub const SGPR_WORKGROUP_ID_Y: Field = Field::new(RSRC2 + 8, 1);
    pub const SGPR_WORKGROUP_ID_Z: Field = Field::new(RSRC2 + 9, 1);
    pub const SGPR_WORKGROUP_INFO: Field = Field::new(RSRC2 + 10, 1);
    /// The highest dimension whose work-item id is set up: 0, 1 or 2.
    pub const VGPR_WORKITEM_ID: Field = Field::new(RSRC2 + 11, 2);

    pub const SGPR_PRIVATE_SEGMENT_BUFFER: Field = Field::new(PROPERTIES, 1);
    pub const SGPR_DISPATCH_PTR: Field = Field::new(PROPERTIES + 1, 1);
    pub const SGPR_QUEUE_PTR: Field = Field::new(PROPERTIES + 2, 1);
    pub const SGPR_KERNARG_SEGMENT_PTR: Field = Field::new(PROPERTIES + 3, 1);
    pub const SGPR_DISPATCH_ID: Field = Field::new(PROPERTIES + 4, 1);
    pub const SGPR_FLAT_SCRATCH_INIT: Field = Field::new(PROPERTIES + 5, 1);
    pub const SGPR_PRIVATE_SEGMENT_SIZE: Field = Field::new(PROPERTIES + 6, 1);
    pub const WAVEFRONT_SIZE32: Field = Field::new(PROPERTIES + 10, 1);
    pub const USES_DYNAMIC_STACK: Field = Field::new(PROPERTIES + 11, 1);
    /// In dwords, as is the offset.
    pub const KERNARG_PRELOAD_LENGTH: Field = Field::new(464, 7);
    pub const KERNARG_PRELOAD_OFFSET: Field = Field::new(471, 9);

    const fn new(first_bit: usize, bits: usize) -> Field {
        Field { first_bit, bits }
    }

    /// The largest value that fits.
    pub fn max(self) -> u64 {
        self.place().2
    }

    /// The offset of the aligned eight bytes that hold the field, and its shift and mask in them.
    fn place(self) -> (usize, usize, u64) {
        (self.first_bit / 64 * 8, self.first_bit % 64, u64::MAX >> (64 - self.bits))
    }
}

impl Default for KernelDescriptor {
    fn default() -> Self {
        KernelDescriptor([0; Self::SIZE])
    }
}

impl KernelDescriptor {
    pub const SIZE: usize = 64;

    pub fn get(&self, field: Field) -> u64 {
        let (offset, shift, mask) = field.place();
        self.word(offset) >> shift & mask
    }

    pub fn has(&self, field: Field) -> bool {
        self.get(field) != 0
    }

    /// Panics if the value does not fit the field.
    #[inline]
    pub fn set(&mut self, field: Field, value: impl Into<u64>) {
        let (value, (offset, shift, mask)) = (value.into(), field.place());
        assert!(value <= mask, "{value} does not fit {field:?} of a kernel descriptor");
        let word = self.word(offset) & !(mask << shift) | value << shift;
        self.0[offset..offset + 8].copy_from_slice(&word.to_le_bytes());
    }

    fn word(&self, offset: usize) -> u64 {
        u64::from_le_bytes(*self.0[offset..].first_chunk().expect("a field is in the descriptor"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn setting_a_field_leaves_its_neighbours() {
        let mut descriptor = KernelDescriptor([0xff; 64]);
        descriptor.set(Field::USER_SGPR_COUNT, 2u32);
        assert_eq!(descriptor.0[51..54], [0xff, 0b1100_0101, 0xff]);
        assert_eq!(descriptor.get(Field::USER_SGPR_COUNT), 2);
        assert_eq!(descriptor.get(Field::ENTRY_BYTE_OFFSET), u64::MAX);
    }
}
