//! Buffer resources: the addresses that they give and the accesses that they let through.

use swell_isa::Generation;

pub(crate) struct Resource {
    bits: u128,
    generation: Generation,
}

/// One lane's access to a buffer.
#[derive(Clone, Copy)]
pub(crate) struct BufferAccess {
    pub lane: usize,
    pub index: Option<u32>,
    pub offset: u32,
    /// Is added to the address, but takes no part in the range check.
    pub scalar_offset: u32,
    pub bytes: u32,
}

impl Resource {
    pub fn new(bits: u128, generation: Generation) -> Resource {
        Resource { bits, generation }
    }

    /// The resource through which kernels reach scratch before gfx11 and CDNA 3: the lanes' dwords
    /// are interleaved.
    pub fn for_scratch(base: u64, lanes: usize) -> u128 {
        let (swizzle, add_lane, unchecked) = (1 << 63, 1 << 119, 2 << 124);
        let index_stride = u128::from(lanes.ilog2() - 3) << 117;
        u128::from(base) | swizzle | u128::from(u32::MAX) << 64 | index_stride | add_lane | unchecked
    }

    #[inline]
    fn field(&self, first_bit: u32, bits: u32) -> u64 {
        (self.bits >> first_bit & ((1 << bits) - 1)) as u64
    }

    pub fn base(&self) -> u64 {
        self.field(0, 48)
    }

    /// The extent that a scalar load may read.
    pub fn size_bytes(&self) -> u64 {
        self.field(48, 14).max(1) * self.field(64, 32)
    }

    /// Whether an access without an index goes to the base plus its offset, whatever its lane.
    pub fn is_linear(&self) -> bool {
        self.field(119, 1) == 0 && self.swizzled_bytes() == 0
    }

    /// For a linear resource: the offset from which every access without an index is out of range.
    pub fn raw_bytes(&self) -> Option<u32> {
        (self.generation == Generation::Gfx9 || self.field(124, 2) == 3).then_some(self.field(64, 32) as u32)
    }

    /// The size of the elements that are interleaved, or zero.
    fn swizzled_bytes(&self) -> u64 {
        match self.generation {
            Generation::Gfx9 | Generation::Gfx10 => self.field(63, 1) * 4,
            _ => [0, 4, 8, 16][self.field(62, 2) as usize],
        }
    }

    /// Nothing if the access is out of range: a load then gives zero and a store is dropped.
    pub fn address(&self, access: BufferAccess) -> Option<u64> {
        let (stride, records, adds_lane) = (self.field(48, 14), self.field(64, 32), self.field(119, 1) != 0);
        let index = u64::from(access.index.unwrap_or(0)) + if adds_lane { access.lane as u64 } else { 0 };
        let (offset, end) = (u64::from(access.offset), u64::from(access.offset) + u64::from(access.bytes));
        let element = self.swizzled_bytes();
        let in_range = match (self.generation, self.field(124, 2)) {
            (Generation::Gfx9, _) if adds_lane && access.index.is_none() => true,
            (Generation::Gfx9, _) if stride != 0 && access.index.is_some() => index < records,
            (Generation::Gfx9, _) => end <= records,
            (_, 1) => index < records,
            (_, 2) => records != 0,
            (_, 3) if element == 0 || stride == 0 => end <= records,
            _ => index < records && end <= stride,
        };
        let within = offset.checked_div(element).map_or(index * stride + offset, |elements| {
            let group = 8 << self.field(117, 2);
            (index / group * stride + elements * element) * group + index % group * element + offset % element
        });
        in_range.then_some(self.base() + u64::from(access.scalar_offset) + (within & 0xffff_ffff))
    }
}
