//! Operations that only compute: instructions, constant expressions and most intrinsics.
//!
//! One on vectors is done lane by lane, or two lanes at a time where there is a packed instruction.

use smallvec::{SmallVec, smallvec};
use swell_ir::{Flags, Inst, IntPred, Op, Type, space};
use swell_isa::{Opcode, Reg};

use super::Selector;
use super::emit::{Emitter, Precision, Val, Words, word_count};

pub struct Argument {
    pub ty: Type,
    pub words: Words,
}

impl Argument {
    /// A vector's element, or a scalar whatever the lane.
    pub fn lane(&self, lane: usize) -> &[Val] {
        let width = Emitter::width(self.ty);
        &self.words[if self.ty.is_vector() { lane * width } else { 0 }..][..width]
    }
}

pub struct Operation {
    pub op: Op,
    pub flags: Flags,
    pub ty: Type,
    pub inst: Option<Inst>,
    pub args: SmallVec<[Argument; 3]>,
}

/// One lane of an operation.
#[derive(Clone, Copy)]
pub struct Lane<'a> {
    pub op: Op,
    pub flags: Flags,
    pub inst: Option<Inst>,
    /// The scalar type of the result, or of its first field.
    pub ty: Type,
    /// The scalar type of the first argument, and of the second or else the first again.
    pub from: Type,
    pub second: Type,
    pub args: &'a [&'a [Val]],
}

impl Lane<'_> {
    /// An argument that is one machine value.
    pub fn arg(&self, index: usize) -> Val {
        self.args[index][0]
    }
}

impl Selector<'_> {
    pub(super) fn operation(&self, inst: Inst) -> Operation {
        let mut args = SmallVec::new();
        for &value in self.body.operands(inst) {
            args.push(Argument { ty: self.body.ty(value), words: self.words(value) });
        }
        Operation {
            op: self.body.op(inst),
            flags: self.body.flags(inst),
            ty: self.body.ty(inst),
            inst: Some(inst),
            args,
        }
    }

    pub(super) fn compute(&self, operation: &Operation) -> Words {
        let Operation { op, ty, args, .. } = operation;
        match op {
            Op::BitCast => self.e.unpack(*ty, &self.e.pack(args[0].ty, &args[0].words)),
            Op::Freeze => args[0].words.iter().map(|&word| self.frozen(word)).collect(),
            Op::Select if ty.is_aggregate() => self.select_aggregate(operation),
            Op::ExtractElement => self.extract_element(&args[0], &args[1]),
            Op::InsertElement => self.insert_element(&args[0], &args[1].words, &args[2]),
            Op::ShuffleVector => self.shuffle(operation),
            &Op::Gep(source) => {
                (0..ty.lanes() as usize).flat_map(|lane| self.gep_lane(source, args, lane)).collect()
            }
            _ => self.by_dwords(operation).unwrap_or_else(|| self.by_lanes(operation)),
        }
    }

    fn by_lanes(&self, operation: &Operation) -> Words {
        let result = operation.ty.member(0).filter(|_| operation.ty.is_aggregate()).unwrap_or(operation.ty);
        let (from, second) =
            (operation.args[0].ty.scalar(), operation.args.get(1).unwrap_or(&operation.args[0]).ty.scalar());
        let one_lane = |lane| {
            let args: SmallVec<[&[Val]; 4]> = operation.args.iter().map(|arg| arg.lane(lane)).collect();
            let Operation { op, flags, inst, .. } = *operation;
            self.lane(Lane { op, flags, inst, ty: result.scalar(), from, second, args: &args })
        };
        if !result.is_vector() {
            return one_lane(0);
        }
        let (mut words, mut second_field) = (Words::new(), Words::new());
        let mut lane = 0;
        while lane < result.lanes() as usize {
            if let Some(pair) = self.packed_pair(operation, lane) {
                words.extend(pair);
                lane += 2;
                continue;
            }
            let mut fields = one_lane(lane).into_iter();
            words.extend(fields.by_ref().take(Emitter::width(result)));
            second_field.extend(fields);
            lane += 1;
        }
        words.extend(second_field);
        words
    }

    pub(super) fn lane(&self, lane: Lane) -> Words {
        let (e, Lane { ty, from, args, .. }) = (self.e, lane);
        match lane.op {
            Op::Select if ty == Type::I1 => smallvec![e.mask_select(lane.arg(0), lane.arg(1), lane.arg(2))],
            Op::Select => e.wide_select(lane.arg(0), args[1], args[2]),
            Op::AddrSpaceCast => self.cast_pointer(args[0], from, ty),
            Op::UiToFp | Op::SiToFp if from == Type::I1 => {
                let one = if lane.op == Op::SiToFp { -1.0 } else { 1.0 };
                let one = if ty == Type::BF16 {
                    e.lshr(Val::f32(one as f32), 16)
                } else {
                    Precision::of(ty).constant(one)
                };
                smallvec![e.select(lane.arg(0), one, Precision::of(ty).constant(0.0))]
            }
            _ if from.is_float() => self.float_lane(lane),
            _ => self.integer_lane(lane),
        }
    }

    /// What was known of a poison value need not hold, and an undefined one must be pinned down.
    fn frozen(&self, word: Val) -> Val {
        match word.imm() {
            Some(_) => word,
            None if word.is_undef() => Val::new(crate::mir::Operand::Imm(0), word.dwords),
            None => Val { shift: word.shift, neg: word.neg, abs: word.abs, half: word.half, ..word.bare() },
        }
    }

    fn select_aggregate(&self, operation: &Operation) -> Words {
        let [condition, a, b] = &operation.args[..] else { unreachable!("a select has three operands") };
        let select = |leaf: &super::values::Leaf| {
            let part = |whole: &Argument| Argument {
                ty: leaf.ty,
                words: Words::from_slice(&whole.words[leaf.words.clone()]),
            };
            let condition = Argument { ty: Type::I1, words: condition.words.clone() };
            self.compute(&Operation {
                ty: leaf.ty,
                args: smallvec![condition, part(a), part(b)],
                ..*operation
            })
        };
        super::values::leaves(operation.ty).iter().flat_map(select).collect()
    }

    /// The high dword that marks a flat pointer to LDS or to private memory.
    pub(super) fn aperture(&self, segment: u32) -> Val {
        let base = if segment == space::LDS { Reg::SHARED_BASE } else { Reg::PRIVATE_BASE };
        // Only a 64-bit read gives the address.
        self.e.op(Opcode::S_MOV_B64, &[Val::fixed(base, 2)]).dword(1)
    }

    /// The invalid pointer is 0 in the flat address space and -1 in LDS and private memory.
    fn cast_pointer(&self, pointer: &[Val], from: Type, to: Type) -> Words {
        let (e, invalid) = (self.e, Val::signed(-1));
        match (from.space(), to.space(), pointer) {
            (Some(segment @ (space::LDS | space::PRIVATE)), Some(space::FLAT), &[offset]) => {
                let valid = e.compare(IntPred::Ne, offset, invalid);
                e.wide_select(valid, &[offset, self.aperture(segment)], &[Val::ZERO; 2])
            }
            (Some(space::FLAT), Some(space::LDS | space::PRIVATE), &[offset, _]) => {
                smallvec![e.select(e.wide_compare(IntPred::Ne, pointer, &[Val::ZERO; 2]), offset, invalid)]
            }
            (Some(space::CONSTANT_32BIT), _, &[low]) if to.bits() == 64 => {
                smallvec![low, self.constant_high_bits()]
            }
            (_, Some(space::CONSTANT_32BIT), &[low, _]) => smallvec![low],
            (Some(space::BUFFER_RESOURCE), Some(space::BUFFER_FAT | space::BUFFER_STRIDED), _) => {
                Self::buffer_pointer(pointer, to)
            }
            (Some(space::BUFFER_FAT..=space::BUFFER_STRIDED), ..)
            | (_, Some(space::BUFFER_FAT..=space::BUFFER_STRIDED), _) => {
                self.refuse(format!("`{from}` cannot be cast to `{to}`"))
            }
            _ if from.bits() == 64 && to.bits() == 64 => Words::from_slice(pointer),
            // Disjoint address spaces: the result is poison.
            _ => smallvec![Val::UNDEF; word_count(to.bits())],
        }
    }

    /// A pointer of any kind to the start of a buffer. The offset and any index lie below the resource.
    pub(super) fn buffer_pointer(resource: &[Val], ty: Type) -> Words {
        let zeros = word_count(ty.bits()).saturating_sub(resource.len());
        std::iter::repeat_n(Val::ZERO, zeros).chain(resource.iter().copied()).collect()
    }

    /// The high dword of every pointer in the 32-bit constant address space.
    pub(super) fn constant_high_bits(&self) -> Val {
        Val::int(self.header.settings().address_high_bits.unwrap_or(0))
    }
}
