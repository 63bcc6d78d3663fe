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
use crate::memory::{Global, Memory, Place, Space};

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
        let global = Global::Direct(&mut self.global);
        let memory = Memory { global, lds: &mut self.lds, scratch: &mut stacks.scratch };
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
    /// A load `is_widened` if its address was rounded down, as for the dword around a small atomic.
    pub fn access(
        &mut self,
        op: Op,
        ty: Type,
        args: &[Arg],
        is_widened: bool,
        out: &mut Vec<Cell>,
    ) -> Result<(), String> {
        match op {
            Op::Load(_) if is_widened && let Some((place, part)) = self.straddled(args[0], ty) => {
                from_bytes(ty, &self.memory.load_part(place, part)?, out)
            }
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
                let old =
                    self.atomic_at(RMW_OPS.spell(operation), args[0], access.align, args[1], args[1])?;
                unpack(ty, Some(old), out);
            }
            Op::CmpXchg { access, .. } => {
                let old = Some(self.atomic_at("cmpswap", args[0], access.align, args[2], args[1])?);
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
            _ if intrinsic.loads_to_lds() => self.load_to_lds(intrinsic, args)?,
            _ if intrinsic.buffer_resource(args.len()).is_some()
                && !intrinsic.name().ends_with(".format") =>
            {
                return self.buffer(intrinsic.name(), ty, args, out);
            }
            _ => return Err(super::unsupported(intrinsic)),
        }
        Ok(())
    }

    /// Up to 16 bytes at `offset` from `pointer`.
    pub fn read(&mut self, pointer: Arg, offset: u128, size: usize) -> Result<u128, String> {
        let cells = &[pointer.at(0).map(|address| address.wrapping_add(offset))];
        let bytes = self.bytes(Arg { cells, ..pointer }, size as u64, Align::of(1), false)?;
        Ok(bytes.iter().rfold(0, |all, &byte| all << 8 | u128::from(byte)))
    }

    /// A lane takes a dword of LDS, or four if it loads more than one.
    fn load_to_lds(&mut self, intrinsic: Intrinsic, args: &[Arg]) -> Result<(), String> {
        let (size, flags) = (args[2].defined("the size")? as usize, args[args.len() - 1]);
        let offset = args[args.len() - 2].signed_at(0).unwrap_or(0) as u128;
        if !(1..=16).contains(&size) {
            return Err(format!("a lane cannot load {size} bytes to LDS"));
        }
        let value = if intrinsic.buffer_resource(args.len()).is_some() {
            let [index @ .., vector, scalar, _, _] = &args[3..] else {
                unreachable!("the verifier counts them")
            };
            let cells = &[vector.at(0).map(|it| it.wrapping_add(offset))];
            let plain = [&args[..1], index, &[Arg { cells, ..*vector }, *scalar, flags]].concat();
            let mut loaded = Vec::new();
            self.buffer(intrinsic.name(), Type::int(8 * size as u32), &plain, &mut loaded)?;
            loaded[0].unwrap_or(0)
        } else {
            self.read(args[0], offset, size)?
        };
        let size = size.max(4);
        let skipped = offset.wrapping_add((self.lane * size.next_power_of_two()) as u128);
        let cells = &[args[1].at(0).map(|start| u128::from(start.wrapping_add(skipped) as u32))];
        let stored = self.bytes(Arg { cells, ..args[1] }, size as u64, Align::of(1), true)?;
        stored.copy_from_slice(&value.to_le_bytes()[..size]);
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

    /// The aligned dword at `pointer` and its bytes that are in an object, if only some of them are.
    fn straddled(&mut self, pointer: Arg, ty: Type) -> Option<(Place, [bool; 4])> {
        let place = self.place(pointer, 0, Align::DWORD).ok().filter(|_| ty.store_size() == 4)?;
        let mut part = self.memory.part_of_dword(place, false)?;
        for (byte, is_inside) in part.iter_mut().enumerate() {
            *is_inside &= self.is_in_variable(place.offset(byte), 1);
        }
        (part.contains(&true) && part.contains(&false)).then_some((place, part))
    }

    /// Global memory has its own bounds.
    fn is_in_variable(&self, Place { space, address, .. }: Place, size: u64) -> bool {
        let objects = match space {
            Space::Lds if address < self.lds.dynamic => self.lds.objects,
            Space::Scratch => &self.stack[..],
            _ => return true,
        };
        objects[..objects.partition_point(|object| object.start <= address)]
            .last()
            .is_some_and(|object| address.saturating_add(size) <= object.end)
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
        if size > 0 && !self.is_in_variable(place, size) {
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

    fn atomic_at(
        &mut self,
        name: &str,
        pointer: Arg,
        align: Align,
        data: Arg,
        second: Arg,
    ) -> Result<u128, String> {
        let (atomic, [data_bits, second_bits]) = plan_atomic(name, data, second)?;
        let done = self
            .place(pointer, data.ty.store_size(), align)
            .and_then(|place| atomic.apply(&mut self.memory, place, data_bits, second_bits));
        let old = match done {
            Err(error) if let Some((place, part)) = self.straddled(pointer, data.ty) => {
                atomic.apply_to_part(&mut self.memory, place, part, data_bits, second_bits)?.ok_or(error)
            }
            _ => done,
        };
        old.map(u128::from)
    }

    fn atomic(&mut self, name: &str, place: Place, data: Arg, second: Arg) -> Result<u128, String> {
        let (atomic, [data, second]) = plan_atomic(name, data, second)?;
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

/// The operation, and the bits of its operands.
fn plan_atomic(name: &str, data: Arg, second: Arg) -> Result<(Atomic, [u64; 2]), String> {
    let (name, bits) = (if let "smin" | "smax" = name { &name[1..] } else { name }, data.ty.scalar_bits());
    let element = match name {
        _ if name.starts_with('f') => alu::Type::Float(format_of(data.ty)),
        "min" | "max" => alu::Type::Signed(bits),
        _ => alu::Type::Unsigned(bits),
    };
    let atomic = Atomic::named(name, element, data.ty.lanes())
        .ok_or_else(|| format!("the interpreter has no atomic {name} of {}", data.ty))?;
    Ok((atomic, [data, second].map(|arg| arg.packed().unwrap_or(super::cell::arbitrary(9)) as u64)))
}
