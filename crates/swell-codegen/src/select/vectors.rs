//! What is particular to vectors: moving elements, packed instructions and reductions.

use smallvec::{SmallVec, smallvec};
use swell_ir::Intrinsic::*;
use swell_ir::{Flags, IntPred, Intrinsic, Op, Type};
use swell_isa::Opcode::{self, *};

use super::Selector;
use super::emit::{Emitter, Precision, Shift, Val, Words};
use super::integers::logic_of;
use super::operation::{Argument, Lane, Operation};

/// Operations on two 16-bit lanes at once. `FSub` is an addition, and shifts take their amount first.
const PACKED: &[(Op, Opcode)] = &[
    (Op::FAdd, V_PK_ADD_F16),
    (Op::FSub, V_PK_ADD_F16),
    (Op::FMul, V_PK_MUL_F16),
    (Op::Intrinsic(Fma), V_PK_FMA_F16),
    (Op::Intrinsic(Fmuladd), V_PK_FMA_F16),
    (Op::Intrinsic(Minnum), V_PK_MIN_F16),
    (Op::Intrinsic(Maxnum), V_PK_MAX_F16),
    (Op::Add, V_PK_ADD_U16),
    (Op::Sub, V_PK_SUB_U16),
    (Op::Mul, V_PK_MUL_LO_U16),
    (Op::Shl, V_PK_LSHLREV_B16),
    (Op::LShr, V_PK_LSHRREV_B16),
    (Op::AShr, V_PK_ASHRREV_I16),
    (Op::Intrinsic(Smin), V_PK_MIN_I16),
    (Op::Intrinsic(Smax), V_PK_MAX_I16),
    (Op::Intrinsic(Umin), V_PK_MIN_U16),
    (Op::Intrinsic(Umax), V_PK_MAX_U16),
    (Op::Intrinsic(UaddSat), V_PK_ADD_U16),
    (Op::Intrinsic(UsubSat), V_PK_SUB_U16),
    (Op::Intrinsic(SaddSat), V_PK_ADD_I16),
    (Op::Intrinsic(SsubSat), V_PK_SUB_I16),
];

const REDUCTIONS: &[(Intrinsic, Op)] = &[
    (ReduceAdd, Op::Add),
    (ReduceMul, Op::Mul),
    (ReduceAnd, Op::And),
    (ReduceOr, Op::Or),
    (ReduceXor, Op::Xor),
    (ReduceSmax, Op::Intrinsic(Smax)),
    (ReduceSmin, Op::Intrinsic(Smin)),
    (ReduceUmax, Op::Intrinsic(Umax)),
    (ReduceUmin, Op::Intrinsic(Umin)),
    (ReduceFadd, Op::FAdd),
    (ReduceFmul, Op::FMul),
    (ReduceFmax, Op::Intrinsic(Maxnum)),
    (ReduceFmin, Op::Intrinsic(Minnum)),
    (ReduceFmaximum, Op::Intrinsic(Maximum)),
    (ReduceFminimum, Op::Intrinsic(Minimum)),
];

pub fn reduction_step(intrinsic: Intrinsic) -> Option<Op> {
    REDUCTIONS.iter().find(|row| row.0 == intrinsic).map(|row| row.1)
}

impl Selector<'_> {
    /// In order, from the start value if there is one.
    pub(super) fn reduce(&self, op: Op, operation: &Operation) -> Words {
        let Operation { flags, inst, ty, .. } = *operation;
        let elements = operation
            .args
            .iter()
            .flat_map(|arg| (0..arg.ty.lanes() as usize).map(|lane| Words::from_slice(arg.lane(lane))));
        let step = |a: Words, b: Words| {
            self.lane(Lane { op, flags, inst, ty, from: ty, second: ty, args: &[&a, &b] })
        };
        elements.reduce(step).expect("a vector has an element")
    }

    /// The lanes `lane` and `lane + 1` of an operation, if one instruction does both.
    pub(super) fn packed_pair(&self, operation: &Operation, lane: usize) -> Option<Words> {
        let Operation { op, ty, flags, .. } = *operation;
        if lane + 1 >= ty.lanes() as usize || !matches!(ty.scalar(), Type::F16 | Type::I16) {
            return None;
        }
        let &(_, opcode) = PACKED.iter().find(|row| row.0 == op)?;
        let mut sources: SmallVec<[[Val; 2]; 3]> =
            operation.args.iter().map(|arg| [arg.words[lane], arg.words[lane + 1]]).collect();
        match op {
            Op::FSub => sources[1] = sources[1].map(|lane| lane.negated(Precision::Half)),
            Op::Shl | Op::LShr | Op::AShr => sources.swap(0, 1),
            _ => {}
        }
        let contract = flags.contains(Flags::CONTRACT);
        if contract && opcode == V_PK_ADD_F16 {
            let fuse = |product: usize| self.e.packed_multiply_add(sources[product], sources[1 - product]);
            if let Some(fused) = fuse(0).or_else(|| fuse(1)) {
                return Some(fused);
            }
        }
        let saturates = matches!(op, Op::Intrinsic(UaddSat | UsubSat | SaddSat | SsubSat));
        let pair = self.e.packed(opcode, saturates, &sources)?;
        Some(pair.into_iter().map(|lane| Val { contract: contract && op == Op::FMul, ..lane }).collect())
    }

    /// Logic and selection on whole dwords of small elements, if these are in place already.
    pub(super) fn by_dwords(&self, operation: &Operation) -> Option<Words> {
        let (e, ty, logic) = (self.e, operation.ty, logic_of(operation.op));
        let selects = operation.op == Op::Select && !operation.args[0].ty.is_vector();
        if !ty.is_vector() || !matches!(ty.scalar_bits(), 8 | 16) || logic.is_none() && !selects {
            return None;
        }
        let dwords = |arg: &Argument| -> Option<Words> {
            arg.words
                .chunks(32 / ty.scalar_bits() as usize)
                .map(|elements| e.packed_for_free(elements, ty.scalar_bits()))
                .collect()
        };
        let [.., a, b] = &operation.args[..] else { return None };
        let (a, b) = (dwords(a)?, dwords(b)?);
        let result = logic.map_or_else(
            || e.wide_select(operation.args[0].words[0], &a, &b),
            |logic| e.wide_logic(logic, &a, &b),
        );
        Some(e.unpack(ty, &result))
    }

    pub(super) fn shuffle(&self, operation: &Operation) -> Words {
        let [a, b, mask] = &operation.args[..] else { unreachable!("a shuffle has three operands") };
        let lanes = a.ty.lanes() as usize;
        let element = |index: &Val| match index.constant().map(|index| index as usize) {
            Some(index) => {
                Words::from_slice(if index < lanes { a.lane(index) } else { b.lane(index - lanes) })
            }
            None => a.lane(0).iter().map(|word| Val::undef(word.dwords)).collect(),
        };
        mask.words.iter().flat_map(element).collect()
    }

    /// An index out of range gives poison, so only its low bits matter.
    fn lane_index(&self, index: &Argument) -> Val {
        self.e.zext(self.e.pack(index.ty, &index.words)[0], index.ty.bits().min(32))
    }

    fn select_element(&self, ty: Type, condition: Val, a: &[Val], b: &[Val]) -> Words {
        if ty.scalar() == Type::I1 {
            smallvec![self.e.mask_select(condition, a[0], b[0])]
        } else {
            self.e.wide_select(condition, a, b)
        }
    }

    pub(super) fn extract_element(&self, vector: &Argument, index: &Argument) -> Words {
        let (e, ty, index) = (self.e, vector.ty, self.lane_index(index));
        if let Some(lane) = index.constant() {
            return Words::from_slice(vector.lane((lane % ty.lanes()) as usize));
        }
        if let bits @ (8 | 16) = ty.scalar_bits() {
            let (dwords, position) = (e.pack(ty, &vector.words), e.shl(index, bits.ilog2()));
            let dword = self.pick(Type::I32, &dwords, e.lshr(index, (32 / bits).ilog2()));
            return smallvec![e.shift(Shift::Right, dword[0], position)];
        }
        self.pick(ty, &vector.words, index)
    }

    /// Halves the candidates with each bit of the index.
    fn pick(&self, ty: Type, words: &[Val], index: Val) -> Words {
        let (e, width) = (self.e, Emitter::width(ty));
        let mut candidates = Words::from_slice(words);
        for bit in 0.. {
            if candidates.len() == width {
                break;
            }
            let odd = e.compare(IntPred::Ne, e.and(index, Val::int(1 << bit)), Val::ZERO);
            let choose =
                |pair: &[Val]| self.select_element(ty, odd, &pair[pair.len() - width..], &pair[..width]);
            candidates = candidates.chunks(2 * width).flat_map(choose).collect();
        }
        candidates
    }

    pub(super) fn insert_element(&self, vector: &Argument, element: &[Val], index: &Argument) -> Words {
        let (e, ty, index) = (self.e, vector.ty, self.lane_index(index));
        if let Some(lane) = index.constant() {
            let mut words = vector.words.clone();
            words[(lane % ty.lanes()) as usize * element.len()..][..element.len()].copy_from_slice(element);
            return words;
        }
        let chosen = |lane: u32| {
            self.select_element(
                ty,
                e.compare(IntPred::Eq, index, Val::int(lane)),
                element,
                vector.lane(lane as usize),
            )
        };
        (0..ty.lanes()).flat_map(chosen).collect()
    }
}
