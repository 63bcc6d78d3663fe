//! The machine values of IR values and constants, and how types are flattened into them.

use cranelift_entity::EntityRef;
use smallvec::{SmallVec, smallvec};
use swell_ir::{ConstKind, Constant, Inst, Name, Op, Origin, Type, Value, ValueKind, space};
use swell_isa::Opcode;

use super::Selector;
use super::emit::{Emitter, Kind, Val, Words, word_count};
use super::operation::{Argument, Operation};
use crate::mir::{self, Bank, Operand};

/// The most machine values that one IR value may take.
const MAX_WORDS: u64 = 1 << 14;

/// How many machine values stand for a value of this type.
pub fn width(ty: Type) -> u64 {
    match ty.kind() {
        swell_ir::TypeKind::Array(element, len) => width(element).saturating_mul(len),
        swell_ir::TypeKind::Struct { fields, .. } => {
            fields.iter().map(|&field| width(field)).fold(0, u64::saturating_add)
        }
        _ => Emitter::width(ty) as u64 * u64::from(ty.lanes()),
    }
}

/// A scalar or a vector within a value.
pub struct Leaf {
    pub ty: Type,
    pub offset_bytes: u64,
    pub words: std::ops::Range<usize>,
}

pub fn leaves(ty: Type) -> SmallVec<[Leaf; 1]> {
    let (mut leaves, mut pending) = (SmallVec::<[Leaf; 1]>::new(), SmallVec::<[_; 1]>::from_buf([(ty, 0)]));
    while let Some((ty, offset_bytes)) = pending.pop() {
        if ty.bits() != 0 {
            let start = leaves.last().map_or(0, |leaf| leaf.words.end);
            leaves.push(Leaf { ty, offset_bytes, words: start..start + width(ty) as usize });
        } else if ty.is_sized() && ty.size() != 0 {
            let member = |index| Some((ty.member(index)?, offset_bytes + ty.member_offset(index)));
            pending.extend((0..ty.member_count()).rev().filter_map(member));
        }
    }
    leaves
}

impl Selector<'_> {
    pub(super) fn check_types(&mut self) -> Option<()> {
        let of_insts = self.body.all_insts().map(|inst| (self.body.ty(inst), self.body.origin(inst)));
        let others = self.body.params().chain(self.body.constants().map(|(value, _)| value));
        for (ty, origin) in of_insts.chain(others.map(|value| (self.body.ty(value), Origin::NONE))) {
            let reason = match ty.space() {
                // Versions of LLVM differ on the size of these pointers.
                Some(10..=15) => format!("`{ty}` is not supported"),
                _ if !ty.is_scalar() && self.starts.width(ty) > MAX_WORDS => {
                    format!("a value of {} bytes is too large for registers; keep it in memory", ty.size())
                }
                _ => continue,
            };
            self.e.origin.set(origin);
            self.e.refuse(reason);
            return None;
        }
        Some(())
    }

    /// Where its machine values are kept. Those of a constant are made anew for each use.
    pub(super) fn stretch(&self, value: Value) -> Option<std::ops::Range<usize>> {
        let range = match value.kind() {
            ValueKind::Inst(inst) => &self.insts[inst.index()],
            ValueKind::Param(index) => &self.params[index],
            ValueKind::Const(_) => return None,
        };
        Some(range.start as usize..range.end as usize)
    }

    pub(super) fn words(&self, value: Value) -> Words {
        let Some(stretch) = self.stretch(value) else {
            return self.constant(self.body.as_constant(value).expect("a constant"));
        };
        match self.words[stretch] {
            [only] => smallvec![only],
            ref words => Words::from_slice(words),
        }
    }

    /// The only machine value of an operand, or its first.
    pub(super) fn operand(&self, inst: Inst, index: usize) -> Val {
        self.words(self.body.operand(inst, index))[0]
    }

    /// An operand that must be a constant.
    pub(super) fn immediate(&self, inst: Inst, index: usize) -> u32 {
        self.body.as_int(self.body.operand(inst, index)).expect("the verifier checks immediates") as u32
    }

    /// A value's dwords, leaf after leaf.
    pub(super) fn dwords(&self, value: Value) -> Words {
        let words = self.words(value);
        leaves(self.body.ty(value))
            .iter()
            .flat_map(|leaf| self.e.pack(leaf.ty, &words[leaf.words.clone()]))
            .collect()
    }

    pub(super) fn dword_count(ty: Type) -> usize {
        leaves(ty).iter().map(|leaf| word_count(leaf.ty.bits())).sum()
    }

    /// The inverse of `dwords`.
    pub(super) fn value_of_dwords(&self, ty: Type, mut dwords: &[Val]) -> Words {
        let unpack = |leaf: &Leaf| {
            self.e.unpack(leaf.ty, dwords.split_off(..word_count(leaf.ty.bits())).expect("enough dwords"))
        };
        leaves(ty).iter().flat_map(unpack).collect()
    }

    pub(super) fn define(&mut self, inst: Inst, mut words: Words) {
        let (body, ty) = (self.body, self.body.ty(inst));
        debug_assert!(
            self.e.refusal.borrow().is_some() || words.len() as u64 == width(ty),
            "{:?}",
            body.op(inst)
        );
        if ty.is_int() && ty.bits() <= 64 {
            let known = self.bits.record(body, inst);
            self.add_facts(&mut words, known);
        }
        let only_taken_apart = || body.users(inst).all(|user| body.op(user) == Op::ExtractElement);
        let shared = !(body.has_one_use(inst) || ty.is_vector() && only_taken_apart());
        self.insts[inst.index()] = self.keep(inst.into(), &words, shared);
    }

    pub(super) fn define_param(&mut self, mut words: Words) {
        let param = Value::param(self.params.len());
        if self.body.ty(param).is_int() && self.body.ty(param).bits() <= 64 {
            self.add_facts(&mut words, self.bits.of(self.body, param));
        }
        let range = self.keep(param, &words, true);
        self.params.push(range);
    }

    fn keep(&mut self, value: Value, words: &[Val], shared: bool) -> std::ops::Range<u32> {
        let (start, uniform) = (self.words.len() as u32, self.uniformity.is_uniform(value));
        self.words.extend(
            words.iter().map(|word| Val { shared: word.shared || shared, ..word.uniform_if(uniform) }),
        );
        start..self.words.len() as u32
    }

    /// Adds what the IR's flags, ranges and loops show.
    fn add_facts(&self, words: &mut [Val], known: swell_analysis::KnownBits) {
        match (words, known.width()) {
            ([word], 32) => *word = word.at_most(known.umax() as u64).extending(known.signed_bits()),
            ([low, high], 64) => {
                *high = high.at_most((known.umax() >> 32) as u64);
                *low = low.at_most(known.umax() as u64).extending(known.signed_bits());
                if known.signed_bits() <= 32
                    && high.imm().is_none()
                    && !self.e.is_sign_extended(&[*low, *high])
                {
                    *high = self.e.ashr(*low, 31);
                }
            }
            _ => {}
        }
    }

    pub(super) fn constant(&self, constant: &Constant) -> Words {
        let ty = constant.ty;
        let bits = |bits: u64| match ty {
            Type::I1 => smallvec![self.e.mask(bits != 0)],
            Type::F64 => smallvec![Val::long(bits)],
            _ => self.e.wide_constant(bits.into(), Emitter::width(ty)),
        };
        match &constant.kind {
            &ConstKind::Int(value) if ty.bits() > 64 => {
                self.e.resize(&self.e.wide_constant(value as i128, 4), 128, false, word_count(ty.bits()))
            }
            &ConstKind::Int(value) => bits(value as u64),
            &ConstKind::Float(value) => bits(value),
            ConstKind::WideInt(longs) => {
                longs.iter().flat_map(|&long| Val::long(long).split()).take(word_count(ty.bits())).collect()
            }
            ConstKind::Zero if ty.is_scalar() => bits(0),
            ConstKind::Undef | ConstKind::Poison if ty.scalar_bits() != 0 => {
                let dwords = match ty.scalar() {
                    Type::I1 => self.e.target.mask_dwords(),
                    scalar => 1 + u8::from(scalar == Type::F64),
                };
                smallvec![Val::undef(dwords); width(ty) as usize]
            }
            ConstKind::Global(name) => self.symbol_address(name, ty),
            ConstKind::Expr(expr) => {
                let argument =
                    |operand: &Constant| Argument { ty: operand.ty, words: self.constant(operand) };
                let args = expr.operands.iter().map(argument).collect();
                let words = self.compute(&Operation { op: expr.op, flags: expr.flags, ty, inst: None, args });
                if words.is_empty() { self.constant(&Constant::poison(ty)) } else { words }
            }
            _ if width(ty) == 0 => Words::new(),
            _ => (0..ty.member_count())
                .filter_map(|index| constant.member(index))
                .flat_map(|member| self.constant(&member))
                .collect(),
        }
    }

    fn symbol_address(&self, name: &Name, ty: Type) -> Words {
        if !matches!(ty.space(), Some(space::FLAT | space::GLOBAL | space::CONSTANT | space::CONSTANT_32BIT))
        {
            self.e.refuse(format!("`@{name}` has no address: a global cannot be a `{ty}` here"));
            return smallvec![Val::UNDEF; Emitter::width(ty)];
        }
        let new_symbol = || self.e.func.borrow_mut().symbols.push(name.clone());
        let symbol = *self.symbol_numbers.borrow_mut().entry(name.clone()).or_insert_with(new_symbol);
        let address = self.e.numbered(Kind::Symbol(symbol), &[], || {
            let address = self.e.fresh(Bank::Sgpr, 2);
            let sources = [Operand::Symbol(symbol), Operand::Imm(0)];
            self.e.push(mir::Inst::new(mir::Op::SymbolAddress, &[address.operand], &sources));
            smallvec![address]
        });
        let variable = || self.symbols.variable(name).map(|variable| &variable.symbol);
        let symbol = self.symbols.function(name).map(|header| &header.symbol).or_else(variable);
        let mut address = address[0].split();
        if symbol.is_some_and(crate::link::needs_offset_table) {
            address = self.scalar_load(super::Address::aligned(&address, 0), 2);
        }
        address.into_iter().take(Emitter::width(ty)).collect()
    }

    /// Refuses an intrinsic for want of `opcode`. Returns whether the target has it.
    pub(super) fn require(&self, inst: Inst, opcode: Opcode) -> bool {
        let supported = self.e.supports(opcode);
        if !supported {
            let name =
                self.body.intrinsic(inst).map_or(opcode.name().into(), |it| format!("llvm.{}", it.name()));
            self.e.refuse(self.e.target.lacks(&name, opcode));
        }
        supported
    }
}
