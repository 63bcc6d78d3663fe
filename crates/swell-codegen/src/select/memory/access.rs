//! Loads and stores. The HSA runtime enables unaligned access, so only what may reach LDS minds alignment.

use swell_ir::{Access, Align, Inst, Op, Type, space};
use swell_isa::Opcode::{self, *};
use swell_isa::{Cache, Feature, Flags, Format, Modifiers, Target};

use super::Address;
use crate::mir::{self, Bank, Memory};
use crate::select::Selector;
use crate::select::emit::{Kind, Val, Words};
use crate::select::values::leaves;

/// The instructions that reach an address space. The order is that of the opcode tables' columns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Path {
    Global,
    Flat,
    Scratch,
    Lds,
    Buffer,
}

impl Path {
    pub fn of(address_space: u32) -> Option<Path> {
        match address_space {
            space::GLOBAL | space::CONSTANT | space::CONSTANT_32BIT => Some(Path::Global),
            space::FLAT => Some(Path::Flat),
            space::PRIVATE => Some(Path::Scratch),
            space::LDS => Some(Path::Lds),
            _ => None,
        }
    }

    /// How many of `left` bytes one instruction moves.
    fn piece(self, target: &Target, left: u64, align: Align) -> u64 {
        let is_strict = self == Path::Flat && target.has(Feature::LdsAlignmentBug) && !target.cu_mode();
        let needs = |size: u64| match size {
            8.. if is_strict => size.next_power_of_two(),
            _ if self != Path::Lds => 1,
            16 => 8,
            12 => 16,
            8 => 4,
            _ => 1,
        };
        SIZES.into_iter().rfind(|&size| size <= left && needs(size) <= align.bytes()).expect("a byte is left")
    }
}

const SIZES: [u64; 6] = [1, 2, 4, 8, 12, 16];

/// A row for each size, then the sign-extending loads of one and two bytes.
const LOADS: [[Opcode; 5]; 8] = [
    [GLOBAL_LOAD_U8, FLAT_LOAD_U8, SCRATCH_LOAD_U8, DS_LOAD_U8, BUFFER_LOAD_U8],
    [GLOBAL_LOAD_U16, FLAT_LOAD_U16, SCRATCH_LOAD_U16, DS_LOAD_U16, BUFFER_LOAD_U16],
    [GLOBAL_LOAD_B32, FLAT_LOAD_B32, SCRATCH_LOAD_B32, DS_LOAD_B32, BUFFER_LOAD_B32],
    [GLOBAL_LOAD_B64, FLAT_LOAD_B64, SCRATCH_LOAD_B64, DS_LOAD_B64, BUFFER_LOAD_B64],
    [GLOBAL_LOAD_B96, FLAT_LOAD_B96, SCRATCH_LOAD_B96, DS_LOAD_B96, BUFFER_LOAD_B96],
    [GLOBAL_LOAD_B128, FLAT_LOAD_B128, SCRATCH_LOAD_B128, DS_LOAD_B128, BUFFER_LOAD_B128],
    [GLOBAL_LOAD_I8, FLAT_LOAD_I8, SCRATCH_LOAD_I8, DS_LOAD_I8, BUFFER_LOAD_I8],
    [GLOBAL_LOAD_I16, FLAT_LOAD_I16, SCRATCH_LOAD_I16, DS_LOAD_I16, BUFFER_LOAD_I16],
];

/// A row for each size, then the stores of one and two bytes from a register's high half.
const STORES: [[Opcode; 5]; 8] = [
    [GLOBAL_STORE_B8, FLAT_STORE_B8, SCRATCH_STORE_B8, DS_STORE_B8, BUFFER_STORE_B8],
    [GLOBAL_STORE_B16, FLAT_STORE_B16, SCRATCH_STORE_B16, DS_STORE_B16, BUFFER_STORE_B16],
    [GLOBAL_STORE_B32, FLAT_STORE_B32, SCRATCH_STORE_B32, DS_STORE_B32, BUFFER_STORE_B32],
    [GLOBAL_STORE_B64, FLAT_STORE_B64, SCRATCH_STORE_B64, DS_STORE_B64, BUFFER_STORE_B64],
    [GLOBAL_STORE_B96, FLAT_STORE_B96, SCRATCH_STORE_B96, DS_STORE_B96, BUFFER_STORE_B96],
    [GLOBAL_STORE_B128, FLAT_STORE_B128, SCRATCH_STORE_B128, DS_STORE_B128, BUFFER_STORE_B128],
    [
        GLOBAL_STORE_D16_HI_B8,
        FLAT_STORE_D16_HI_B8,
        SCRATCH_STORE_D16_HI_B8,
        DS_STORE_B8_D16_HI,
        BUFFER_STORE_D16_HI_B8,
    ],
    [
        GLOBAL_STORE_D16_HI_B16,
        FLAT_STORE_D16_HI_B16,
        SCRATCH_STORE_D16_HI_B16,
        DS_STORE_B16_D16_HI,
        BUFFER_STORE_D16_HI_B16,
    ],
];

/// These keep the low half of their register.
const HIGH_HALF_LOADS: [Opcode; 4] =
    [GLOBAL_LOAD_D16_HI_B16, FLAT_LOAD_D16_HI_B16, SCRATCH_LOAD_D16_HI_B16, DS_LOAD_U16_D16_HI];

fn opcode(table: &[[Opcode; 5]; 8], path: Path, size: u64, variant: bool) -> Opcode {
    let row = SIZES.iter().position(|&other| other == size).expect("a size that instructions have");
    table[if variant && size < 4 { SIZES.len() + row } else { row }][path as usize]
}

/// One access of the IR, which may take several instructions.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub path: Path,
    pub address: Address,
    pub align: Align,
    pub cache: Cache,
    pub memory: Memory,
    pub buffer: Option<super::buffer::Buffer>,
}

impl Transfer {
    pub(super) fn plus(self, bytes: u64) -> Transfer {
        Transfer { address: self.address.plus(bytes as i64), align: self.align.at_offset(bytes), ..self }
    }
}

impl Selector<'_> {
    pub(super) fn transfer(&self, inst: Inst, access: Access) -> Option<Transfer> {
        let pointer = self.body.pointer(inst).expect("a memory access");
        let address_space = self.body.ty(pointer).space().expect("a pointer");
        let Some(path) = Path::of(address_space) else {
            self.e.refuse(format!("memory cannot be accessed through `{}`", self.body.ty(pointer)));
            return None;
        };
        let constant = matches!(address_space, space::CONSTANT | space::CONSTANT_32BIT)
            || self.body.attachments(inst).get("invariant.load").is_some();
        let order = match () {
            _ if !access.is_plain() => mir::Access::Ordered,
            _ if constant && matches!(self.body.op(inst), Op::Load(_)) => mir::Access::Invariant,
            _ => mir::Access::Plain,
        };
        let memory =
            self.memory(inst, if path == Path::Global { space::GLOBAL } else { address_space }, order);
        let cache = self.cache_policy(inst, access, path);
        Some(Transfer {
            path,
            address: self.address(pointer),
            align: access.align,
            cache,
            memory,
            buffer: None,
        })
    }

    pub(in crate::select) fn load(&mut self, inst: Inst, access: Access) -> Option<Words> {
        if self.partners.contains_key(&inst) {
            return None;
        }
        let (body, ty, transfer) = (self.body, self.body.ty(inst), self.transfer(inst, access)?);
        if let Some(words) = self.load_with_partner(inst, transfer) {
            return Some(words);
        }
        let unchanging = transfer.memory.access == mir::Access::Invariant
            || access.is_plain() && self.is_unclobbered(inst);
        let scalar = unchanging && transfer.path == Path::Global && transfer.address.is_scalar();
        if let Some(low) = self.low_half_beside(inst).filter(|_| access.is_plain() && !scalar) {
            return Some(Words::from_elem(self.load_high_half(transfer, low), 1));
        }
        let signed =
            ty.is_int() && body.users(inst).all(|user| matches!(body.op(user), Op::SExt | Op::SiToFp));
        self.before_access(inst, access, transfer.path);
        let load_leaf = |leaf: &crate::select::values::Leaf| {
            let (transfer, size) = (transfer.plus(leaf.offset_bytes), leaf.ty.store_size());
            let dwords = scalar.then(|| self.scalar_load_bytes(transfer, size)).flatten();
            self.e.unpack(leaf.ty, &dwords.unwrap_or_else(|| self.load_bytes(transfer, size, signed)))
        };
        let words = leaves(ty).iter().flat_map(load_leaf).collect();
        self.after_access(inst, access, transfer.path);
        Some(words)
    }

    pub(in crate::select) fn store(&mut self, inst: Inst, access: Access) -> Words {
        let Some(transfer) = self.transfer(inst, access) else { return Words::new() };
        if !self.store_with_partner(inst, transfer) {
            let value = self.body.operand(inst, 0);
            let words = self.words(value);
            self.before_access(inst, access, transfer.path);
            for leaf in leaves(self.body.ty(value)) {
                self.store_value(transfer.plus(leaf.offset_bytes), leaf.ty, &words[leaf.words]);
            }
            self.after_access(inst, access, transfer.path);
        }
        Words::new()
    }

    /// For a 16-bit load that only goes into an odd lane of a vector: the lane below, if that is ready.
    fn low_half_beside(&self, load: Inst) -> Option<Val> {
        let body = self.body;
        // With ECC on, such a load clears the other half.
        let possible = body.ty(load).bits() == 16 && body.has_one_use(load) && !self.e.has(Feature::Sramecc);
        let inserted = |value| match body.def(value)? {
            (_, Op::InsertElement, &[vector, element, lane]) => Some((vector, element, body.as_int(lane)?)),
            _ => None,
        };
        let (vector, _, lane) =
            inserted(body.users(load).next().filter(|_| possible && body.ty(load).is_scalar())?.into())?;
        let (_, low, _) = inserted(vector).filter(|below| lane % 2 == 1 && below.2 == lane - 1)?;
        let earlier = low
            .as_inst()
            .filter(|&low| body.block_of(low) == body.block_of(load) && body.has_one_use(low))?;
        self.words(earlier.into()).first().copied().filter(|low| low.vector && low.is_plain())
    }

    fn load_high_half(&self, transfer: Transfer, low: Val) -> Val {
        let opcode = HIGH_HALF_LOADS[transfer.path as usize];
        let both = self.e.numbered(Kind::HighHalf, &[low], || self.access(transfer, opcode, &[low], true))[0];
        self.e.lshr(Val { uniform: false, ..both }, 16)
    }

    /// Whole dwords around the bytes, which cannot cross into another page.
    fn scalar_load_bytes(&self, transfer: Transfer, size: u64) -> Option<Words> {
        let skipped = match transfer.address {
            _ if transfer.align >= Align::DWORD => 0,
            address if address.aligned => address.offset & 3,
            _ => return None,
        };
        let (mut dwords, count) = (Words::new(), (size + skipped as u64).div_ceil(4) as usize);
        while dwords.len() < count {
            let left = count - dwords.len();
            let at = transfer.plus(4 * dwords.len() as u64);
            let round_up = left == 3 && at.align.bytes() >= 16;
            let count = if round_up { 4 } else { 1 << left.min(16).ilog2() };
            dwords.extend(self.scalar_load_from(transfer.memory, at.address.plus(-skipped), count));
        }
        Some(self.e.shift_by(crate::select::emit::Shift::Right, &dwords, 8 * skipped as u32))
    }

    /// Loads what nothing writes while the kernel runs.
    pub(in crate::select) fn scalar_load(&self, address: Address, dwords: usize) -> Words {
        self.scalar_load_from(Memory::new(space::CONSTANT as u8, mir::Access::Invariant), address, dwords)
    }

    fn scalar_load_from(&self, memory: Memory, address: Address, dwords: usize) -> Words {
        let e = self.e;
        let opcode = [S_LOAD_B32, S_LOAD_B64, S_LOAD_B128, S_LOAD_B256, S_LOAD_B512][dwords.ilog2() as usize];
        // The hardware drops the low bits of each part, not of the sum.
        let address =
            if address.has_aligned_parts() { address } else { Address::new(&self.materialize(address)) };
        let at = self.addressing(address, opcode);
        let index = if at.vector.is(0) { Val::OFF } else { at.vector };
        let (inst, results) = e.build(opcode, Modifiers::offset(at.offset), &[at.scalar, index], true);
        e.push(inst.with_memory(memory));
        results[0].uniform_if(true).split()
    }

    pub(super) fn load_bytes(&self, transfer: Transfer, size: u64, signed: bool) -> Words {
        let (e, mut dwords, mut done) = (self.e, Words::new(), 0);
        while done < size {
            let at = transfer.plus(done);
            let piece = at.path.piece(&e.target, size - done, at.align);
            let signed = signed && piece == size;
            let loaded = match self.split_in_lds(at, piece) {
                Some(half) => self.load_pair(at, half, half as i64),
                None => self.access(at, opcode(&LOADS, at.path, piece, signed), &[], true)[0],
            };
            let loaded = match piece {
                1 | 2 if signed => loaded.extending(8 * piece as u32),
                1 | 2 => loaded.at_most((1 << (8 * piece)) - 1),
                _ => loaded,
            };
            match dwords.last_mut().filter(|_| done % 4 != 0) {
                Some(low) => *low = e.or(e.shl(loaded, 16), *low),
                None => dwords.extend(loaded.split()),
            }
            done += piece;
        }
        dwords
    }

    pub(super) fn store_value(&self, transfer: Transfer, ty: Type, words: &[Val]) {
        let (e, size, mut done) = (self.e, ty.store_size(), 0);
        let mut dwords = e.pack(ty, words);
        if !ty.bits().is_multiple_of(8) {
            dwords = e.resize(&dwords, ty.bits(), false, dwords.len());
        }
        while done < size {
            let at = transfer.plus(done);
            let piece = at.path.piece(&e.target, size - done, at.align);
            let data = &dwords[done as usize / 4..][..piece.div_ceil(4) as usize];
            if let Some(half) = self.split_in_lds(at, piece) {
                let (low, high) = data.split_at(data.len() / 2);
                self.store_pair(at, half as i64, low, high);
            } else {
                let data = if piece < 4 {
                    e.lshr(data[0], 8 * (done % 4) as u32)
                } else {
                    e.tuple_in(Bank::Vgpr, data)
                };
                let high_half = piece < 4 && data.shift == 16;
                self.access(
                    at,
                    opcode(&STORES, at.path, piece, high_half),
                    &[if high_half { data.bare() } else { data }],
                    false,
                );
            }
            done += piece;
        }
    }

    /// Half of `size`, if LDS needs more alignment for the whole.
    fn split_in_lds(&self, transfer: Transfer, size: u64) -> Option<u64> {
        (transfer.path == Path::Lds && matches!(size, 8 | 16) && transfer.align.bytes() < size)
            .then_some(size / 2)
    }

    /// Emits one memory instruction.
    pub(super) fn access(
        &self,
        transfer: Transfer,
        opcode: Opcode,
        data: &[Val],
        with_result: bool,
    ) -> Words {
        let mut modifiers = Modifiers { cache: transfer.cache, ..Modifiers::default() };
        let (stored, kept) = if opcode.is(Flags::LOAD) { (&[][..], data) } else { (data, &[][..]) };
        let sources: Words = if let Some(buffer) = transfer.buffer {
            let address = self.buffer_operands(buffer, transfer.address, opcode, &mut modifiers);
            stored.iter().chain(&address).chain(kept).copied().collect()
        } else {
            let at = self.addressing(transfer.address, opcode);
            modifiers.offset = at.offset;
            let scalar = matches!(opcode.format(), Format::Global | Format::Scratch).then_some(at.scalar);

            [at.vector].iter().chain(stored).chain(&scalar).chain(kept).copied().collect()
        };
        let (inst, results) = self.e.build(opcode, modifiers, &sources, with_result);
        self.e.push(inst.with_memory(transfer.memory));
        results
    }
}
