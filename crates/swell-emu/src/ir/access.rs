//! One lane's accesses to memory, checked against alignment and the bounds of each object.

use std::ops::Range;

use swell_ir::spelling::RMW_OPS;
use swell_ir::{Align, AttrList, Header, Intrinsic, Op, PointeeKind, Type};
use swell_isa::Generation;
use swell_object::KernelMetadata;

use super::Machine;
use super::arithmetic::{LDS_SPACE, PRIVATE_SPACE};
use super::cell::{Arg, BUFFER_POINTER, Cell, RAW_BUFFER, format_of, from_bytes, to_bytes, unpack};
use super::control::Stacks;
use super::image::place_after;
use super::ledger::Ledger;
use super::observe::Element;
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
    ledger: Option<&'a mut Ledger>,
    stack_start: u64,
    stack_gap: u64,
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
        let (ledger, stack_start) =
            (self.observer.as_mut().map(|it| &mut it.ledger), self.image.skew_bytes());
        Lane {
            memory,
            lds,
            stack: &mut stacks.objects[lane],
            generation: self.target.generation(),
            lane,
            ledger,
            stack_start,
            stack_gap: self.image.stack_gap_bytes(),
        }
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
        if ty == BUFFER_POINTER || args.iter().any(|arg| arg.ty == BUFFER_POINTER) {
            return self.through_buffer_pointer(op, ty, args, out);
        }
        match op {
            Op::Load(_) if is_widened && let Some((place, part)) = self.straddled(args[0], ty) => {
                from_bytes(ty, &self.memory.load_part(place, part)?, out)
            }
            Op::Alloca(element, align) => {
                let count = args[0].defined("the size of an allocation")? as u64;
                out.push(Some(self.allocate(element.size().saturating_mul(count), align)?));
            }
            Op::Load(access) => {
                let (start, size) = (out.len(), ty.store_size());
                let place = self.place(args[0], size, access.align)?;
                self.stage(Element::Unknown, size as usize);
                from_bytes(ty, self.read(place, 0, size as usize)?, out);
                self.hide(ty, &mut out[start..]);
            }
            Op::Store(access) => {
                let size = args[0].ty.store_size();
                let place = self.place(args[1], size, access.align)?;
                self.stage_value(args[0]);
                self.write(place, 0, size as usize, |bytes| to_bytes(args[0], bytes))?;
            }
            Op::AtomicRmw(operation, access) => {
                let old =
                    self.atomic_at(RMW_OPS.spell(operation), args[0], access.align, args[1], args[1])?;
                unpack(ty, old, out);
            }
            Op::CmpXchg { access, .. } => {
                let old = self.atomic_at("cmpswap", args[0], access.align, args[2], args[1])?;
                out.extend([old, old.zip(args[1].at(0)).map(|(old, expected)| (old == expected).into())]);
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
            SBufferLoad => {
                let no_offset = Arg { ty: Type::I32, cells: &[Some(0)] };
                return self.buffer(intrinsic.name(), ty, &[args[0], args[1], no_offset, args[2]], out);
            }
            Stacksave | Stackaddress => out.push(Some(self.stack_end().into())),
            Stackrestore => {
                let end = args[0].defined("the saved stack")? as u32;
                self.stack.retain(|object| object.end <= end.into());
            }
            Memcpy | MemcpyInline | MemcpyAtomic | Memmove | MemmoveAtomic | Memset | MemsetInline
            | MemsetAtomic => match args[2].defined("the length")? as u64 {
                0 => {}
                size if matches!(intrinsic, Memset | MemsetInline | MemsetAtomic) => {
                    let (place, byte) = (self.place(args[0], size, align(0))?, args[1].at(0));
                    self.memory.bytes(place, size as usize, true)?;
                    self.stage(byte.map_or(Element::Unknown, |_| Element::Bits(1)), size as usize);
                    self.write(place, 0, size as usize, |bytes| bytes.fill(byte.unwrap_or(0xa5) as u8))?;
                }
                size => {
                    let (to, from) =
                        (self.place(args[0], size, align(0))?, self.place(args[1], size, align(1))?);
                    if !matches!(intrinsic, Memmove | MemmoveAtomic)
                        && to.space == from.space
                        && (1..size).contains(&to.address.abs_diff(from.address))
                    {
                        return Err(format!(
                            "undefined behaviour: the {size} bytes copied from {from} overlap those at {to}"
                        ));
                    }
                    self.copy(to, from, size)?;
                }
            },
            _ if intrinsic.loads_to_lds() => self.load_to_lds(intrinsic, args)?,
            _ if intrinsic.buffer_resource(args.len()).is_some()
                && !intrinsic.name().ends_with(".format")
                && !intrinsic.name().contains(".tbuffer.") =>
            {
                return self.buffer(intrinsic.name(), ty, args, out);
            }
            _ => return self.transfer(intrinsic, ty, attrs, args, out),
        }
        Ok(())
    }

    /// Up to 16 bytes at `offset` from `pointer`.
    pub fn read_bits(&mut self, pointer: Arg, offset: u128, size: usize) -> Result<Cell, String> {
        let cells = &[pointer.at(0).map(|address| address.wrapping_add(offset))];
        let place = self.place(Arg { cells, ..pointer }, size as u64, Align::of(1))?;
        self.stage(Element::Unknown, size);
        let mut bits =
            [Some(self.read(place, 0, size)?.iter().rfold(0, |all, &byte| all << 8 | u128::from(byte)))];
        self.hide(Type::int(8 * size as u32), &mut bits);
        Ok(bits[0])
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
            loaded[0]
        } else {
            self.read_bits(args[0], offset, size)?
        };
        let size = size.max(4);
        let skipped = offset.wrapping_add((self.lane * size.next_power_of_two()) as u128);
        let cells = &[args[1].at(0).map(|start| u128::from(start.wrapping_add(skipped) as u32))];
        let place = self.place(Arg { cells, ..args[1] }, size as u64, Align::of(1))?;
        self.stage(value.map_or(Element::Unknown, |_| Element::Bits(1)), size);
        self.write(place, 0, size, |stored| stored.copy_from_slice(&value.unwrap_or(0).to_le_bytes()[..size]))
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
        self.stage(Element::Unknown, bytes.len());
        self.read(from, 0, bytes.len())?;
        self.write(to, 0, bytes.len(), |place| place.copy_from_slice(&bytes))
    }

    fn stage(&mut self, element: Element, bytes: usize) {
        self.ledger.iter_mut().for_each(|ledger| ledger.stage(element, bytes));
    }

    fn stage_value(&mut self, value: Arg) {
        self.ledger.iter_mut().for_each(|ledger| ledger.stage_value(value));
    }

    fn hide(&self, ty: Type, cells: &mut [Cell]) {
        self.ledger.iter().for_each(|ledger| ledger.hide(ty, cells));
    }

    /// `first` is where these bytes start in the value that the ledger has staged.
    fn read(&mut self, place: Place, first: usize, size: usize) -> Result<&[u8], String> {
        let bytes = self.memory.bytes(place, size, false)?;
        self.ledger.iter_mut().for_each(|ledger| ledger.read(place, first, size));
        Ok(bytes)
    }

    fn write(
        &mut self,
        place: Place,
        first: usize,
        size: usize,
        store: impl FnOnce(&mut [u8]),
    ) -> Result<(), String> {
        let bytes = self.memory.bytes(place, size, true)?;
        match &mut self.ledger {
            Some(ledger) => ledger.write(place, first, bytes, store),
            None => store(bytes),
        }
        Ok(())
    }

    /// The old value of an atomic that has been applied, as far as it is known.
    fn settle(&mut self, name: &str, place: Place, [data, second]: [Arg; 2], old: u64) -> Cell {
        /// The order of a sum of floats changes it, so `fadd` is not among these.
        const COMMUTING: [&str; 10] =
            ["add sub", "and", "or", "xor", "min smin", "max smax", "umin", "umax", "fminimum", "fmaximum"];
        let Some(ledger) = &mut self.ledger else { return Some(old.into()) };
        ledger.stage_value(if second.cells.contains(&None) { second } else { data });
        let kind = COMMUTING.iter().position(|names| names.split(' ').any(|other| other == name));
        ledger
            .update(place, kind.map_or(0, |kind| (kind * 9 + data.ty.store_size() as usize) as u8))
            .then_some(old.into())
    }

    fn stack_end(&self) -> u64 {
        self.stack.last().map_or(self.stack_start, |object| object.end)
    }

    pub fn allocate(&mut self, size: u64, align: Align) -> Result<u128, String> {
        let start = place_after(self.stack_end() + self.stack_gap, align.bytes());
        let end = start.checked_add(size).filter(|&end| end < 1 << 32).ok_or("the stack overflows")?;
        self.stack.push(start..end);
        self.ledger.iter_mut().for_each(|ledger| ledger.allocate(self.lane, start));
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
        if pointer.ty == BUFFER_POINTER {
            return Err("the interpreter cannot do this through a buffer pointer".into());
        }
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

    fn atomic_at(
        &mut self,
        name: &str,
        pointer: Arg,
        align: Align,
        data: Arg,
        second: Arg,
    ) -> Result<Cell, String> {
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
        Ok(self.settle(name, self.place(pointer, 0, align)?, [data, second], old?))
    }

    fn atomic(&mut self, name: &str, place: Place, data: Arg, second: Arg) -> Result<Cell, String> {
        let (atomic, [data_bits, second_bits]) = plan_atomic(name, data, second)?;
        let old = atomic.apply(&mut self.memory, place, data_bits, second_bits)?;
        Ok(self.settle(name, place, [data, second], old))
    }

    fn through_buffer_pointer(
        &mut self,
        op: Op,
        ty: Type,
        args: &[Arg],
        out: &mut Vec<Cell>,
    ) -> Result<(), String> {
        let (name, data) = match op {
            Op::Store(_) => (String::new(), vec![args[0]]),
            Op::AtomicRmw(operation, _) => {
                (format!("buffer.atomic.{}", RMW_OPS.spell(operation)), vec![args[1]])
            }
            Op::CmpXchg { .. } => ("buffer.atomic.cmpswap".into(), vec![args[2], args[1]]),
            _ => (String::new(), Vec::new()),
        };
        if ty == BUFFER_POINTER || data.iter().any(|data| data.ty == BUFFER_POINTER) {
            return Err("the interpreter cannot keep a buffer pointer in memory".into());
        }
        let pointer = args[op.pointer_index().unwrap_or(0)].defined("the address")?;
        let cells = [pointer >> 32 | RAW_BUFFER << 96, pointer & 0xffff_ffff, 0, 0].map(Some);
        let address = cells.chunks(1).map(|cells| Arg { ty: Type::I128, cells });
        self.buffer(&name, ty, &data.into_iter().chain(address).collect::<Vec<_>>(), out)?;
        if let Op::CmpXchg { .. } = op {
            out.push(args[1].at(0).map(|expected| (out.last() == Some(&Some(expected))).into()));
        }
        Ok(())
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
            let operation = operation.trim_end_matches(".u32").replace('.', "_");
            let old = locate(0, bytes.len())
                .map_or(Ok(Some(0)), |place| self.atomic(&operation, place, data[0], data[data.len() - 1]))?;
            unpack(ty, old, out);
            return Ok(());
        }
        self.stage(Element::Bits(1), bytes.len());
        if let Some(&data) = data.first() {
            to_bytes(data, &mut bytes);
            self.stage_value(data);
        }
        for (index, dword) in bytes.chunks_mut(4).enumerate() {
            let Some(place) = locate(index * 4, dword.len()) else { continue };
            if data.is_empty() {
                dword.copy_from_slice(self.read(place, index * 4, dword.len())?);
            } else {
                self.write(place, index * 4, dword.len(), |stored| stored.copy_from_slice(dword))?;
            }
        }
        if data.is_empty() {
            let start = out.len();
            from_bytes(ty, &bytes, out);
            self.hide(ty, &mut out[start..]);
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
