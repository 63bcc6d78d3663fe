//! One lane's accesses to memory, checked against alignment and the bounds of each object.

use std::ops::Range;

use swell_ir::spelling::RMW_OPS;
use swell_ir::{Align, AttrList, Header, Intrinsic, Op, PointeeKind, Type};
use swell_isa::Generation;
use swell_object::KernelMetadata;

use super::Machine;
use super::arithmetic::{LDS_SPACE, PRIVATE_SPACE};
use super::cell::{Arg, Cell, format_of, from_bytes, to_bytes, unpack};
use super::control::Stacks;
use super::image::place_after;
use crate::alu;
use crate::atomic::Atomic;
use crate::buffer::{BufferAccess, Resource};
use crate::memory::{Memory, Place, Space};

pub(super) struct Lane<'a> {
    memory: Memory<'a>,
    lds: Lds<'a>,
    stack: &'a mut Vec<Range<u64>>,
    generation: Generation,
    lane: usize,
}

struct Lds<'a> {
    objects: &'a [Range<u64>],
    /// Where the part starts that the launch sizes.
    dynamic: u64,
}

impl Machine<'_> {
    pub(super) fn lane<'a>(&'a mut self, stacks: &'a mut Stacks, lane: usize) -> Lane<'a> {
        let memory = Memory { global: &mut self.global, lds: &mut self.lds, scratch: &mut stacks.scratch };
        let lds = Lds { objects: &self.image.lds_objects, dynamic: self.image.lds_bytes.into() };
        Lane { memory, lds, stack: &mut stacks.objects[lane], generation: self.target.generation(), lane }
    }

    pub(super) fn kernel_arguments(&mut self, header: &Header, metadata: &KernelMetadata) -> Vec<Vec<Cell>> {
        let base = self.dispatch.kernarg_address;
        let value = |(index, (&ty, slot)): (usize, (&Type, &swell_object::Argument))| {
            let mut cells = Vec::new();
            match header.attrs.param(index).pointee {
                Some((PointeeKind::ByRef, _)) => cells.push(Some((base + u64::from(slot.offset)).into())),
                _ => from_bytes(ty, &self.global.contents(base)[slot.offset as usize..], &mut cells),
            }
            cells
        };
        header.params.iter().zip(&metadata.args).enumerate().map(value).collect()
    }
}

impl Lane<'_> {
    pub fn access(&mut self, op: Op, ty: Type, args: &[Arg], out: &mut Vec<Cell>) -> Result<(), String> {
        match op {
            Op::Alloca(element, align) => {
                let count = args[0].defined("the size of an allocation")? as u64;
                out.push(Some(self.allocate(element.size().saturating_mul(count), align)?));
            }
            Op::Load(access) => {
                from_bytes(ty, self.bytes(args[0], ty.store_size(), access.align, false)?, out)
            }
            Op::Store(access) => {
                to_bytes(args[0], self.bytes(args[1], args[0].ty.store_size(), access.align, true)?)
            }
            Op::AtomicRmw(operation, access) => {
                let place = self.place(args[0], ty.store_size(), access.align)?;
                unpack(ty, Some(self.atomic(RMW_OPS.spell(operation), place, args[1], args[1])?), out);
            }
            Op::CmpXchg { access, .. } => {
                let place = self.place(args[0], args[1].ty.store_size(), access.align)?;
                let old = Some(self.atomic("cmpswap", place, args[2], args[1])?);
                out.extend([old, args[1].at(0).map(|expected| (old == Some(expected)).into())]);
            }
            _ => panic!("{op:?} does not access memory"),
        }
        Ok(())
    }

    pub fn intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        ty: Type,
        attrs: &AttrList,
        args: &[Arg],
        out: &mut Vec<Cell>,
    ) -> Result<(), String> {
        use Intrinsic::*;
        let align = |index: usize| attrs.param(index).align.unwrap_or(Align::of(1));
        match intrinsic {
            Stacksave => out.push(Some(self.stack_end().into())),
            Stackrestore => {
                let end = args[0].defined("the saved stack")? as u32;
                self.stack.retain(|object| object.end <= end.into());
            }
            Memcpy | MemcpyInline | Memmove | Memset | MemsetInline => {
                match args[2].defined("the length")? as u64 {
                    0 => {}
                    size if matches!(intrinsic, Memset | MemsetInline) => {
                        self.bytes(args[0], size, align(0), true)?.fill(args[1].at(0).unwrap_or(0xa5) as u8)
                    }
                    size => {
                        let (to, from) =
                            (self.place(args[0], size, align(0))?, self.place(args[1], size, align(1))?);
                        if intrinsic != Memmove
                            && to.space == from.space
                            && (1..size).contains(&to.address.abs_diff(from.address))
                        {
                            return Err(format!(
                                "undefined behaviour: the {size} bytes copied from {from} overlap those at {to}"
                            ));
                        }
                        self.copy(to, from, size)?;
                    }
                }
            }
            _ if intrinsic.buffer_resource(args.len()).is_some()
                && !intrinsic.name().ends_with(".format") =>
            {
                return self.buffer(intrinsic.name(), ty, args, out);
            }
            _ => return Err(super::unsupported(intrinsic)),
        }
        Ok(())
    }

    /// Makes the copy that a `byval` parameter points to.
    pub fn copy_to_stack(&mut self, pointer: Arg, ty: Type, align: Option<Align>) -> Result<u128, String> {
        let from = self.place(pointer, ty.store_size(), Align::of(1))?;
        let address = self.allocate(ty.size(), align.unwrap_or(ty.align()))?;
        self.copy(
            Place { space: Space::Scratch, address: address as u64, lane: self.lane },
            from,
            ty.store_size(),
        )?;
        Ok(address)
    }

    fn copy(&mut self, to: Place, from: Place, size: u64) -> Result<(), String> {
        let bytes = self.memory.bytes(from, size as usize, false)?.to_vec();
        self.memory.bytes(to, size as usize, true).map(|place| place.copy_from_slice(&bytes))
    }

    fn stack_end(&self) -> u64 {
        self.stack.last().map_or(0, |object| object.end)
    }

    fn allocate(&mut self, size: u64, align: Align) -> Result<u128, String> {
        let start = place_after(self.stack_end(), align.bytes());
        let end = start.checked_add(size).filter(|&end| end < 1 << 32).ok_or("the stack overflows")?;
        self.stack.push(start..end);
        Ok(start.into())
    }

    fn place(&self, pointer: Arg, size: u64, align: Align) -> Result<Place, String> {
        let address = pointer.defined("the address")? as u64;
        let (space, address) = match pointer.ty.space() {
            Some(0) => Space::of_flat(address),
            Some(LDS_SPACE) => (Space::Lds, address),
            Some(PRIVATE_SPACE) => (Space::Scratch, address),
            _ => (Space::Global, address),
        };
        let place = Place { space, address, lane: self.lane };
        let objects = match space {
            Space::Lds if address < self.lds.dynamic => Some(self.lds.objects),
            Space::Scratch => Some(&self.stack[..]),
            _ => None,
        };
        let holds = |objects: &[Range<u64>]| {
            objects[..objects.partition_point(|object| object.start <= address)]
                .last()
                .is_some_and(|object| address.saturating_add(size) <= object.end)
        };
        if size > 0 && !objects.is_none_or(holds) {
            return Err(format!("the access of {size} bytes at {place} is out of bounds of every variable"));
        }
        if !address.is_multiple_of(align.bytes()) {
            return Err(format!("undefined behaviour: {place} is not aligned to {} bytes", align.bytes()));
        }
        Ok(place)
    }

    fn bytes(&mut self, pointer: Arg, size: u64, align: Align, write: bool) -> Result<&mut [u8], String> {
        self.memory.bytes(self.place(pointer, size, align)?, size as usize, write)
    }

    fn atomic(&mut self, name: &str, place: Place, data: Arg, second: Arg) -> Result<u128, String> {
        let (name, bits) =
            (if let "smin" | "smax" = name { &name[1..] } else { name }, data.ty.scalar_bits());
        let element = match name {
            _ if name.starts_with('f') => alu::Type::Float(format_of(data.ty)),
            "min" | "max" => alu::Type::Signed(bits),
            _ => alu::Type::Unsigned(bits),
        };
        let atomic = Atomic::named(name, element, data.ty.lanes())
            .ok_or_else(|| format!("the interpreter has no atomic {name} of {}", data.ty))?;
        let [data, second] =
            [data, second].map(|arg| arg.packed().unwrap_or(super::cell::arbitrary(9)) as u64);
        atomic.apply(&mut self.memory, place, data, second).map(u128::from)
    }

    /// The operands are any data, the resource, any index, two offsets and the cache policy.
    fn buffer(&mut self, name: &str, ty: Type, args: &[Arg], out: &mut Vec<Cell>) -> Result<(), String> {
        let has_index = name.contains("struct");
        let (data, address) = args.split_at(args.len() - 4 - usize::from(has_index));
        let address = address
            .iter()
            .map(Arg::packed)
            .collect::<Option<Vec<_>>>()
            .ok_or("undefined behaviour: the address is poison")?;
        let (resource, ty, lane) =
            (Resource::new(address[0], self.generation), data.first().map_or(ty, |data| data.ty), self.lane);
        let locate = |offset: usize, bytes: usize| {
            let address = resource.address(BufferAccess {
                lane,
                index: has_index.then_some(address[1] as u32),
                offset: (address[address.len() - 3] as u32).wrapping_add(offset as u32),
                scalar_offset: address[address.len() - 2] as u32,
                bytes: bytes as u32,
            });
            address.map(|address| Place { space: Space::Global, address, lane })
        };
        let mut bytes = vec![0; ty.store_size() as usize];
        if let Some((_, operation)) = name.split_once("buffer.atomic.") {
            let operation = operation.replace(".clamp.u32", "_clamp");
            let old = locate(0, bytes.len())
                .map_or(Ok(0), |place| self.atomic(&operation, place, data[0], data[data.len() - 1]))?;
            unpack(ty, Some(old), out);
            return Ok(());
        }
        data.iter().for_each(|&data| to_bytes(data, &mut bytes));
        for (index, dword) in bytes.chunks_mut(4).enumerate() {
            let Some(place) = locate(index * 4, dword.len()) else { continue };
            let stored = self.memory.bytes(place, dword.len(), !data.is_empty())?;
            if data.is_empty() { dword.copy_from_slice(stored) } else { stored.copy_from_slice(dword) }
        }
        if data.is_empty() {
            from_bytes(ty, &bytes, out);
        }
        Ok(())
    }
}
