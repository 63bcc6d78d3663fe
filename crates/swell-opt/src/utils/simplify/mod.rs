//! Finds a value that exists already, or a constant, to stand for an instruction.

mod members;

use smallvec::SmallVec;
use swell_analysis::{BitAnalysis, strip_constant_offset};
use swell_ir::{
    Attr, Body, ConstKind, Constant, Flags, Head, Header, Inst, IntPred, Intrinsic, Linkage, Op, Symbols,
    Value, space,
};
use swell_pass::Context;

pub use self::members::{Lane, find_lane};
use super::conditions::implied;
use super::fold::{fold, fold_load, has_zero_null, propagates_poison};
use super::pattern::Match;
use super::poison::is_never_poison;
use super::rules::{Site, is_swappable, swap_predicate};

/// Changes nothing in the body but its table of constants.
pub fn simplify(body: &mut Body, cx: &Context, inst: Inst) -> Option<Value> {
    Simplifier::new(cx.header, cx.symbols).unsettled(body, inst)
}

/// The same for an instruction, other than a phi, that need not exist.
pub fn simplify_op(body: &mut Body, cx: &Context, head: Head, operands: &[Value]) -> Option<Value> {
    Simplifier::new(cx.header, cx.symbols).op(body, head, operands)
}

pub struct Simplifier<'a> {
    pub header: &'a Header,
    pub symbols: &'a dyn Symbols,
    pub bits: BitAnalysis<'a>,
}

impl<'a> Simplifier<'a> {
    pub fn new(header: &'a Header, symbols: &'a dyn Symbols) -> Self {
        Simplifier { header, symbols, bits: BitAnalysis::new(header, Some(symbols)) }
    }

    /// Passes over an instruction that, like its operands, is as `instcombine` left it.
    #[inline]
    pub fn unsettled(&self, body: &mut Body, inst: Inst) -> Option<Value> {
        let is_marked = |value: &Value| value.as_inst().is_none_or(|def| body.mark(def) != 0);
        let is_settled = body.mark(inst) != 0
            && !matches!(body.op(inst), Op::Phi | Op::Load(_))
            && body.operands(inst).iter().all(is_marked);
        if is_settled { None } else { self.inst(body, inst) }
    }

    pub fn inst(&self, body: &mut Body, inst: Inst) -> Option<Value> {
        let head = body.head(inst);
        let result = match head.op {
            Op::Phi => self.phi(body, inst),
            Op::Call | Op::Store(_) | Op::Br | Op::CondBr | Op::Switch => None,
            _ => self.op(body, head, &body.copied_operands(inst)),
        };
        // In unreachable code an instruction may use itself.
        result.filter(|&value| value != inst.into())
    }

    pub fn op(&self, body: &mut Body, mut head: Head, given: &[Value]) -> Option<Value> {
        let (swapped, mut operands): ([Value; 2], _);
        operands = given;
        if let &[a, b] = operands
            && a.is_constant()
            && is_swappable(head.op)
        {
            (swapped, head.op) = ([b, a], swap_predicate(head.op));
            operands = &swapped;
        }
        self.without_rules(body, head, operands)
            .or_else(|| self.apply_rules(body, Site { head, operands, before: None }))
    }

    /// The constant that an operation gives if all its operands are constants.
    #[inline]
    pub fn fold_values(&self, body: &mut Body, head: Head, operands: &[Value]) -> Option<Value> {
        operands
            .iter()
            .all(|operand| operand.is_constant())
            .then(|| self.fold_constants(body, head, operands))?
    }

    #[inline(never)]
    fn fold_constants(&self, body: &mut Body, head: Head, operands: &[Value]) -> Option<Value> {
        let constants: SmallVec<[&Constant; 4]> =
            operands.iter().filter_map(|&value| body.as_constant(value)).collect();
        let constant = match head.op {
            Op::Load(access) if access.is_plain() => fold_load(constants[0], head.ty, self.symbols),
            op => fold(op, head.flags, head.ty, &constants, self.header),
        };
        drop(constants);
        constant.map(|constant| body.constant(constant))
    }

    /// The simplifications that the rule language cannot express.
    pub(crate) fn without_rules(&self, body: &mut Body, head: Head, operands: &[Value]) -> Option<Value> {
        if let Some(constant) = self.fold_values(body, head, operands) {
            return Some(constant);
        }
        if operands.iter().any(|&operand| body.is_poison(operand)) && propagates_poison(head.op) {
            return Some(body.poison(head.ty));
        }
        match (head.op, operands) {
            (Op::Select, &[condition, a, b]) => self.select(body, condition, a, b),
            (Op::And | Op::Or, &[a, b]) if head.ty.scalar_bits() == 1 => {
                let op = head.op;
                logical(body, op, a, b).or_else(|| logical(body, op, b, a))
            }
            (Op::ICmp(pred), &[a, b]) => {
                self.compare(body, pred, a, b).map(|holds| body.int(head.ty, holds.into()))
            }
            (Op::Gep(source), &[base, ref indices @ ..]) if body.ty(base) == head.ty => {
                (indices.iter().all(|&index| body.is_zero(index)) || indices.len() == 1 && source.size() == 0)
                    .then_some(base)
            }
            (Op::Freeze, &[value]) => is_never_poison(body, self.header, value).then_some(value),
            (op, &[value]) if op.is_cast() => cast(body, head, value),
            (Op::Intrinsic(intrinsic), _) => self.intrinsic(body, intrinsic, head, operands),
            _ => members::simplify(body, head, operands),
        }
    }

    fn phi(&self, body: &mut Body, phi: Inst) -> Option<Value> {
        let mut others = body.operands(phi).iter().copied().filter(|&value| value != phi.into());
        let mut defined = others.clone().filter(|&value| !body.is_undef_or_poison(value));
        let Some(first) = defined.next() else {
            return others.find(|&value| !body.is_poison(value)).or_else(|| Some(body.poison(body.ty(phi))));
        };
        if defined.any(|value| value != first) {
            return None;
        }
        let dominates = first.as_inst().is_none_or(|inst| body.block_of(inst) == body.entry());
        let stands_in = |value| body.is_poison(value) || is_never_poison(body, self.header, first);
        others.all(|value| value == first || dominates && stands_in(value)).then_some(first)
    }

    fn select(&self, body: &mut Body, condition: Value, a: Value, b: Value) -> Option<Value> {
        if let Some(bits) = body.splat_bits(condition) {
            return Some(if bits != 0 { a } else { b });
        }
        let yields = |arm, other| {
            body.is_poison(arm) || body.is_undef_or_poison(arm) && is_never_poison(body, self.header, other)
        };
        if a == b || body.is_undef_or_poison(condition) || yields(a, b) {
            Some(b)
        } else if yields(b, a) {
            Some(a)
        } else if body.ty(a) != body.ty(condition) {
            None
        } else if body.is_zero(b) {
            logical(body, Op::And, condition, a)
        } else if body.splat_bits(a) == Some(1) {
            logical(body, Op::Or, condition, b)
        } else {
            None
        }
    }

    fn compare(&self, body: &Body, pred: IntPred, a: Value, b: Value) -> Option<bool> {
        if a == b {
            return Some(super::conditions::outcomes(pred) & 1 != 0);
        }
        if !body.ty(a).is_ptr() {
            let right = self.bits.of(body, b);
            return self.bits.of(body, a).compare(pred, right);
        }
        let ((base, offset), (other, other_offset)) =
            (strip_constant_offset(body, a), strip_constant_offset(body, b));
        let equal = match body.is_zero(b) && self.is_never_null(body, a) {
            true => false,
            false => (base == other).then_some(offset == other_offset)?,
        };
        pred.is_equality().then_some(equal == (pred == IntPred::Eq))
    }

    fn is_never_null(&self, body: &Body, mut pointer: Value) -> bool {
        let zero_is_null = has_zero_null(body.ty(pointer)) && !self.header.has(Attr::NULL_POINTER_IS_VALID);
        for _ in 0..6 {
            let attrs = match body.def(pointer) {
                Some((gep, Op::Gep(_), operands))
                    if zero_is_null && body.flags(gep).contains(Flags::INBOUNDS) =>
                {
                    pointer = operands[0];
                    continue;
                }
                Some((_, Op::AddrSpaceCast, &[source])) => {
                    return zero_is_null && matches!(body.def(source), Some((_, Op::Alloca(..), _)));
                }
                Some((call, ..)) => &body.call_site(call).attrs.ret,
                None => match (pointer.as_param(), body.as_constant(pointer)) {
                    (Some(index), _) => self.header.attrs.param(index),
                    (_, constant) => {
                        return zero_is_null && constant.is_some_and(|constant| self.is_object(constant));
                    }
                },
            };
            return attrs.has(Attr::NON_NULL) || zero_is_null && attrs.dereferenceable != 0;
        }
        false
    }

    /// Whether a constant is the address of a global that is sure to exist.
    fn is_object(&self, constant: &Constant) -> bool {
        match &constant.kind {
            ConstKind::Expr(expr) => expr.op == Op::AddrSpaceCast && self.is_object(&expr.operands[0]),
            ConstKind::Global(name) => {
                let variable = self.symbols.variable(name).map(|variable| &variable.symbol);
                let symbol = variable.or_else(|| self.symbols.function(name).map(|header| &header.symbol));
                symbol.is_some_and(|symbol| symbol.linkage != Linkage::ExternWeak)
            }
            _ => false,
        }
    }

    fn intrinsic(&self, body: &mut Body, intrinsic: Intrinsic, head: Head, args: &[Value]) -> Option<Value> {
        use Intrinsic::*;
        let first = *args.first()?;
        let source = first.as_inst().and_then(|inst| body.intrinsic(inst));
        match intrinsic {
            IsConstant => body.splat_bits(first).is_some().then(|| body.bool(true)),
            Readfirstlane | Readlane => {
                let is_argument = self.header.is_kernel() && first.as_param().is_some();
                let is_group_id = matches!(source, Some(WorkgroupIdX | WorkgroupIdY | WorkgroupIdZ));
                (first.is_constant() || is_argument || is_group_id).then_some(first)
            }
            Ballot if body.is_zero(first) => Some(body.int(head.ty, 0)),
            MbcntLo | MbcntHi if body.is_zero(first) => Some(args[1]),
            IsShared | IsPrivate => {
                let source = body.unary(first, Op::AddrSpaceCast).map(|source| body.ty(source).space());
                let asked = if intrinsic == IsShared { space::LDS } else { space::PRIVATE };
                let is_inside = source? == Some(asked);
                (!is_inside || self.is_never_null(body, first)).then(|| body.bool(is_inside))
            }
            _ => None,
        }
    }
}

/// `first op second`, where `first` settles `second` whenever that matters.
fn logical(body: &mut Body, op: Op, first: Value, second: Value) -> Option<Value> {
    let neutral = op == Op::And;
    let value = implied(body, first, neutral, second)?;
    Some(if value == neutral { first } else { body.int(body.ty(first), value.into()) })
}

fn cast(body: &Body, head: Head, value: Value) -> Option<Value> {
    let middle = body.ty(value);
    let undone = match head.op {
        _ if middle == head.ty => return Some(value),
        Op::PtrToInt => Op::IntToPtr,
        Op::IntToPtr => Op::PtrToInt,
        Op::AddrSpaceCast | Op::BitCast => head.op,
        _ => return None,
    };
    body.unary(value, undone).filter(|&source| body.ty(source) == head.ty && middle.bits() >= head.ty.bits())
}
