//! Sizes and alignments under amdgcn's data layout, the only one that swell uses.

use serde::{Deserialize, Serialize};

use crate::{Type, TypeKind, space};

/// A power of two, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Align(u8);

impl Align {
    pub const ONE: Align = Align(0);
    pub const DWORD: Align = Align(2);
    pub const MAX: Align = Align(32);

    /// The largest alignment that divides `bytes`.
    pub const fn of(bytes: u64) -> Align {
        Self::from_log2(bytes.trailing_zeros())
    }

    pub const fn from_log2(log2: u32) -> Align {
        if log2 > Self::MAX.log2() { Self::MAX } else { Align(log2 as u8) }
    }

    pub const fn log2(self) -> u32 {
        self.0 as u32
    }

    pub const fn bytes(self) -> u64 {
        1 << self.0
    }

    /// What is left of this alignment `offset` bytes further on.
    pub fn at_offset(self, offset: u64) -> Align {
        self.min(Align::of(offset))
    }

    /// Saturates, so that absurd sizes can be refused rather than wrap.
    pub fn round_up(self, offset: u64) -> u64 {
        let mask = self.bytes() - 1;
        offset.checked_add(mask).map_or(u64::MAX, |sum| sum & !mask)
    }
}

pub const fn pointer_bits(address_space: u32) -> u32 {
    match address_space {
        space::REGION | space::LDS | space::PRIVATE | space::CONSTANT_32BIT => 32,
        space::BUFFER_FAT => 160,
        space::BUFFER_RESOURCE => 128,
        space::BUFFER_STRIDED => 192,
        _ => 64,
    }
}

/// The integer type in which `getelementptr` computes offsets.
pub const fn index_type(address_space: u32) -> Type {
    match address_space {
        space::BUFFER_FAT | space::BUFFER_STRIDED => Type::I32,
        space::BUFFER_RESOURCE => Type::int(48),
        _ => Type::int(pointer_bits(address_space)),
    }
}

/// The layout of an array or a struct.
pub(crate) struct Layout {
    size: u64,
    align: Align,
    field_offsets: Vec<u64>,
}

impl Layout {
    /// `None` if the type has no size.
    pub(crate) fn of(kind: TypeKind<'_>) -> Option<Layout> {
        match kind {
            TypeKind::Array(element, len) if element.is_sized() => {
                let size = element.size().saturating_mul(len);
                Some(Layout { size, align: element.align(), field_offsets: Vec::new() })
            }
            TypeKind::Struct { fields, packed } if fields.iter().all(|field| field.is_sized()) => {
                let mut layout = Layout { size: 0, align: Align::ONE, field_offsets: Vec::new() };
                for field in fields {
                    let align = if packed { Align::ONE } else { field.align() };
                    let offset = align.round_up(layout.size);
                    layout.field_offsets.push(offset);
                    layout.size = offset.saturating_add(field.size());
                    layout.align = layout.align.max(align);
                }
                layout.size = layout.align.round_up(layout.size);
                Some(layout)
            }
            _ => None,
        }
    }
}

impl Type {
    fn layout(self) -> Option<&'static Layout> {
        self.compound()?.layout.as_ref()
    }

    pub fn is_sized(self) -> bool {
        self.bits() != 0 || self.layout().is_some()
    }

    /// The bytes that a load or a store touches.
    #[inline]
    pub fn store_size(self) -> u64 {
        self.layout().map_or(u64::from(self.bits().div_ceil(8)), |layout| layout.size)
    }

    /// The bytes from one element of an array to the next.
    #[inline]
    pub fn size(self) -> u64 {
        self.layout().map_or_else(|| self.align().round_up(self.store_size()), |layout| layout.size)
    }

    /// The ABI alignment.
    #[inline]
    pub fn align(self) -> Align {
        if let Some(layout) = self.layout() {
            return layout.align;
        }
        let natural = self.store_size().next_power_of_two();
        Align::of(if self.is_int() { natural.min(8) } else { natural })
    }

    /// Where a member of a struct, an array or a vector starts. Wraps, as addresses do.
    pub fn member_offset(self, index: u64) -> u64 {
        match self.kind() {
            TypeKind::Array(element, _) | TypeKind::Vector(element, _) => element.size().wrapping_mul(index),
            _ => self.layout().expect("a sized struct").field_offsets[index as usize],
        }
    }
}
