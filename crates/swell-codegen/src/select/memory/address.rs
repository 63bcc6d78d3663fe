//! Addresses in the form that memory instructions take: a base, an index and a constant.

use smallvec::smallvec;
use swell_ir::{Flags, Inst, Intrinsic, Op, Type, TypeKind, Value, index_type, space};
use swell_isa::{Feature, Format, Opcode};

use crate::abi::Inputs;
use crate::mir::Operand;
use crate::select::Selector;
use crate::select::emit::{Val, Words, any_vector, as_constant, word_count};
use crate::select::operation::Argument;

/// The sum of its parts.
#[derive(Clone, Copy)]
pub struct Address {
    /// A 32-bit address has no high dword.
    base: (Val, Option<Val>),
    /// Unsigned bytes. It is zero unless the base is 64 bits in SGPRs.
    index: Val,
    pub offset: i64,
    /// The base is a multiple of four, and the index is zero.
    pub aligned: bool,
    /// The index is a multiple of four.
    whole_dwords: bool,
}

impl Address {
    pub fn new(base: &[Val]) -> Address {
        Address {
            base: (base[0], base.get(1).copied()),
            index: Val::ZERO,
            offset: 0,
            aligned: false,
            whole_dwords: true,
        }
    }

    pub fn aligned(base: &[Val], offset: i64) -> Address {
        Address { offset, aligned: true, ..Address::new(base) }
    }

    pub fn plus(self, bytes: i64) -> Address {
        Address { offset: self.offset.wrapping_add(bytes), ..self }
    }

    pub fn base(&self) -> Words {
        [self.base.0].into_iter().chain(self.base.1).collect()
    }

    /// Whether each part is a multiple of four, given that their sum is.
    pub fn has_aligned_parts(&self) -> bool {
        self.offset % 4 == 0 && (self.index.is(0) || self.whole_dwords)
    }

    pub fn is_scalar(&self) -> bool {
        !any_vector(&self.base()) && !self.index.vector
    }
}

/// An instruction's address operands. Either may be off.
pub struct Addressing {
    pub vector: Val,
    pub scalar: Val,
    pub offset: i32,
}

impl Selector<'_> {
    pub(in crate::select) fn address(&self, pointer: Value) -> Address {
        let known = match self.body.def(pointer) {
            Some((_, Op::Intrinsic(Intrinsic::ImplicitargPtr), _)) => self.hidden_arguments(),
            Some((_, Op::Intrinsic(Intrinsic::DispatchPtr), _)) => {
                Some(Address::aligned(&self.input(Inputs::DISPATCH_PTR), 0))
            }
            Some((inst, ..)) => self.addresses.get(&inst).copied(),
            None => pointer.as_param().and_then(|index| self.argument_address(index)),
        };
        known.unwrap_or_else(|| Address::new(&self.words(pointer)))
    }

    /// Adds up the parts only if something besides a memory access needs the pointer.
    pub(in crate::select) fn gep(&mut self, inst: Inst) -> Option<Words> {
        let (body, Op::Gep(source)) = (self.body, self.body.op(inst)) else {
            unreachable!("a getelementptr")
        };
        let indices: Vec<Argument> = body.operands(inst)[1..]
            .iter()
            .map(|&index| Argument { ty: body.ty(index), words: self.words(index) })
            .collect();
        let pointer_space = body.ty(inst).space().expect("a pointer");
        if matches!(pointer_space, space::BUFFER_FAT..=space::BUFFER_STRIDED) {
            return Some(self.compute(&self.operation(inst)));
        }
        // The hardware picks the aperture of a flat address, and checks a private one, before it adds the constant.
        let base_matters = matches!(pointer_space, space::FLAT | space::PRIVATE);
        // A flat address can enter its aperture from below without wrapping.
        let promises =
            if pointer_space == space::FLAT { Flags::INBOUNDS } else { Flags::INBOUNDS | Flags::NUW };
        let stays_inside = body.flags(inst).intersects(promises);
        let mut address = self.address(body.operand(inst, 0));
        for (delta, stride) in self.deltas(source, &indices, 0, pointer_space) {
            let is_constant = as_constant(&delta).is_some();
            if base_matters && !is_constant && !delta[delta.len() - 1].is_non_negative() {
                address = Address::new(&self.materialize(address));
            }
            let whole_dwords = address.whole_dwords && (is_constant || stride.is_multiple_of(4));
            address = Address { whole_dwords, ..self.advance(address, &delta, pointer_space != space::FLAT) };
        }
        let base_is_valid = !base_matters
            || stays_inside
            || pointer_space == space::PRIVATE && address.base.0.is_non_negative();
        let only_addresses = body.uses(inst).all(|at| match body.op(at.inst) {
            Op::Gep(_) => at.index == 0 && !body.ty(at.inst).is_vector(),
            Op::Intrinsic(intrinsic) => intrinsic.transposes(),
            op => op.pointer_index() == Some(at.index),
        });
        if base_is_valid && (only_addresses || !any_vector(&address.base())) {
            self.addresses.insert(inst, address);
        }
        (!base_is_valid || !only_addresses).then(|| self.materialize(address))
    }

    /// One lane of a `getelementptr` on vectors, or a constant one.
    pub(in crate::select) fn gep_lane(&self, source: Type, args: &[Argument], lane: usize) -> Words {
        let pointer_space = args[0].ty.space().expect("a pointer");
        if pointer_space == space::BUFFER_RESOURCE {
            return self.refuse("`getelementptr` on a buffer resource is not supported");
        }
        let deltas = self.deltas(source, &args[1..], lane, pointer_space);
        // Only the offset of a buffer pointer moves.
        let pointer = args[0].lane(lane);
        let (moving, fixed) = pointer.split_at(if pointer.len() > 2 { 1 } else { pointer.len() });
        let address = deltas
            .iter()
            .fold(Address::new(moving), |address, (delta, _)| self.advance(address, delta, true));
        self.materialize(address).into_iter().chain(fixed.iter().copied()).collect()
    }

    /// The bytes that each index adds, and a number that divides them.
    fn deltas(
        &self,
        source: Type,
        indices: &[Argument],
        lane: usize,
        pointer_space: u32,
    ) -> Vec<(Words, u64)> {
        let (e, count) = (self.e, word_count(index_type(pointer_space).bits()));
        let mut within: Option<Type> = None;
        let delta = |index: &Argument| {
            let value =
                e.resize(&e.pack(index.ty.scalar(), index.lane(lane)), index.ty.scalar_bits(), true, count);
            let (ty, field) = (within, u64::from(value[0].max));
            let member = ty.map_or(source, |ty| ty.member(field).expect("the verifier checks indices"));
            within = Some(member);
            match ty.filter(|ty| matches!(ty.kind(), TypeKind::Struct { .. })) {
                Some(ty) => (e.wide_constant(ty.member_offset(field).into(), count), 1),
                None => (e.wide_mul(&value, &e.wide_constant(member.size().into(), count)), member.size()),
            }
        };
        indices.iter().map(delta).collect()
    }

    fn advance(&self, address: Address, delta: &[Val], has_index: bool) -> Address {
        let (e, base) = (self.e, address.base());
        if let Some(bytes) = as_constant(delta) {
            return address.plus(swell_ir::sign_extend(bytes, 32 * delta.len() as u32) as i64);
        }
        let with = |base: &[Val], index| Address { index, offset: address.offset, ..Address::new(base) };
        let without_index = || self.materialize(Address { offset: 0, ..address });
        let is_index = has_index && !any_vector(&base) && delta.get(1).is_some_and(|high| high.is(0));
        match () {
            _ if is_index && address.index.max.checked_add(delta[0].max).is_some() => {
                with(&base, e.add(address.index, delta[0]))
            }
            _ if is_index && !address.index.vector => with(&without_index(), delta[0]),
            _ if !any_vector(delta) => with(&e.wide_add(&base, delta), address.index),
            _ => with(&e.wide_add(&without_index(), delta), Val::ZERO),
        }
    }

    /// The same address, with its constant added to its base.
    pub(super) fn without_offset(&self, address: Address) -> Address {
        let base = self.materialize(Address { index: Val::ZERO, ..address });
        Address { index: address.index, ..Address::new(&base) }
    }

    /// The pointer itself.
    pub(in crate::select) fn materialize(&self, address: Address) -> Words {
        let (e, base) = (self.e, address.base());
        if let Operand::Slot(slot, start) = base[0].operand
            && base.len() == 1
            && base[0].is_plain()
        {
            return smallvec![Val::new(Operand::Slot(slot, start.wrapping_add(address.offset as i32)), 1)];
        }
        let base = e.wide_add(&base, &e.wide_constant(address.offset.into(), base.len()));
        e.wide_add(&base, &e.resize(&[address.index], 32, false, base.len()))
    }

    pub(in crate::select) fn addressing(&self, mut address: Address, opcode: Opcode) -> Addressing {
        let e = self.e;
        if address.base.1.is_none() {
            address.offset = (address.offset as i32).into();
            if let Some(start) = address.base.0.constant() {
                address = Address::new(&[Val::ZERO]).plus(start.wrapping_add(address.offset as u32).into());
            }
            if matches!(opcode.format(), Format::Smem | Format::Global) {
                address = Address::new(&[self.materialize(address)[0], self.constant_high_bits()]);
            }
        }
        // What does not fit is a round number, which neighbouring accesses share.
        let range = e.target.offset_range(opcode);
        let fits = i32::try_from(address.offset).is_ok_and(|offset| {
            range.contains(&offset) && (offset >= 0 || opcode.format() == Format::Global)
        });
        // The rest must be an address of the same object, since the hardware looks at it alone.
        let stays_whole =
            opcode.format() == Format::Scratch || opcode.format() == Format::Flat && address.offset < 0;
        let offset = match () {
            _ if fits => address.offset,
            _ if stays_whole => 0,
            _ => address.offset & i64::from(*range.end()),
        };
        let (excess, base) = (address.offset - offset, address.base());
        let whole = || self.materialize(Address { offset: excess, ..address });
        let (vector, scalar) = match opcode.format() {
            Format::Global | Format::Smem if !any_vector(&base) => {
                let in_index = u32::try_from(excess)
                    .ok()
                    .filter(|&excess| address.index.max.checked_add(excess).is_some());
                match in_index.filter(|_| excess == 0 || !address.index.vector || address.index.fits(24)) {
                    Some(excess) => (e.add(address.index, Val::int(excess)), e.tuple(&base)),
                    None => (address.index, e.tuple(&e.wide_add(&base, &e.wide_constant(excess.into(), 2)))),
                }
            }
            Format::Scratch => match whole()[0] {
                base if base.vector => (base, Val::OFF),
                base if base.is(0) && e.has(Feature::ScratchNoAddress) => (Val::OFF, Val::OFF),
                base => (Val::OFF, base),
            },
            _ => (e.tuple_in(crate::mir::Bank::Vgpr, &whole()), Val::OFF),
        };
        Addressing { vector, scalar, offset: offset as i32 }
    }
}
