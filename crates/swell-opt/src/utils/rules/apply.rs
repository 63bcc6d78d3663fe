//! Matches a rule's pattern, proves its conditions from known bits, and builds its result.

use smallvec::SmallVec;
use swell_analysis::KnownBits;
use swell_ir::{Body, Constant, Flags, Head, Inst, Intrinsic, Op, Type, Value, low_mask};

use super::{Kind, Literal, Node, Query, Rule, SLOTS, Term, index, invert_predicate, swap_predicate};
use crate::utils::classes::{self, possible_classes};
use crate::utils::conditions::unsigned_predicate;
use crate::utils::fold::{Format, flushes_denormals, fold_int_binary, fold_int_intrinsic};

use crate::utils::simplify::Simplifier;

/// An operation to rewrite.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub head: Head,
    pub operands: &'a [Value],
    /// Where new instructions go. Without a place, only simplifications apply.
    pub before: Option<Inst>,
}

/// What a pattern matched.
struct Bindings {
    values: [Value; SLOTS],
    bound: u32,
    comparison: Op,
    shared_flags: Flags,
    swaps: u32,
    result: Type,
}

impl Simplifier<'_> {
    /// The result of the first rule that applies.
    pub(crate) fn apply_rules(&self, body: &mut Body, site: Site) -> Option<Value> {
        let apply = |body: &mut Body, rule: &Rule, swaps| self.apply(body, rule, swaps, site);
        index::find(body, site.head.op, site.operands, site.before.is_none(), apply)
    }

    #[inline]
    pub(super) fn apply(&self, body: &mut Body, rule: &Rule, swaps: u32, site: Site) -> Option<Value> {
        let values = [Value::param(0); SLOTS];
        let mut found = Bindings {
            values,
            bound: 0,
            comparison: Op::Br,
            shared_flags: Flags::all(),
            swaps,
            result: site.head.ty,
        };
        if !found.node(body, &rule.pattern, site.head, site.operands) {
            return None;
        }
        let holds = |condition| found.evaluate(self, body, condition, Type::I1).as_constant() == Some(1);
        rule.conditions.iter().all(holds).then(|| found.build(self, body, &rule.result, site.head.ty, site))
    }
}

impl Literal {
    /// `None` if the literal does not suit the type.
    #[inline]
    pub(super) fn bits(self, ty: Type) -> Option<u128> {
        let width = ty.scalar_bits();
        let bits = match self {
            Literal::Float(value) => return ty.scalar().is_float().then(|| Format::of(ty).encode(value)),
            _ if !ty.scalar().is_int() || width > 128 => return None,
            Literal::Int(value) => value as u128,
            Literal::SignedMin => 1 << (width - 1),
            Literal::SignedMax => low_mask(width - 1),
            Literal::Width(less) => (width - less).into(),
        };
        Some(bits & low_mask(width))
    }
}

/// The type of an operand, where the operation's own type settles it.
pub(super) fn operand_type(kind: Kind, index: usize, ty: Type) -> Option<Type> {
    match (kind, index) {
        (Kind::Op(Op::Select), 0) => Some(ty.with_scalar(Type::I1)),
        (Kind::Op(Op::Intrinsic(Intrinsic::Abs | Intrinsic::Ctlz | Intrinsic::Cttz)), 1) => Some(Type::I1),
        (Kind::Op(Op::Intrinsic(Intrinsic::Ldexp)), 1) => Some(ty.with_scalar(Type::I32)),
        (Kind::Op(op), _) if !op.is_cast() && !is_comparison(kind) => Some(ty),
        _ => None,
    }
}

pub(super) fn is_comparison(kind: Kind) -> bool {
    match kind {
        Kind::Op(op) => matches!(op, Op::ICmp(_) | Op::FCmp(_)),
        _ => !matches!(kind, Kind::Query(_)),
    }
}

/// The flags that mean something on an operation.
pub(crate) fn valid_flags(op: Op, ty: Type) -> Flags {
    match op {
        Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Trunc => Flags::NUW | Flags::NSW,
        Op::UDiv | Op::SDiv | Op::LShr | Op::AShr => Flags::EXACT,
        Op::Or => Flags::DISJOINT,
        Op::ZExt | Op::UiToFp => Flags::NNEG,
        Op::ICmp(_) => Flags::SAME_SIGN,
        Op::FCmp(_) => Flags::FAST,
        Op::SiToFp | Op::BitCast => Flags::empty(),
        _ if ty.scalar().is_float() => Flags::FAST,
        _ => Flags::empty(),
    }
}

/// `assumed` is a phi whose entries are being looked at.
fn has_at_most_one_bit(body: &Body, value: Value, assumed: Option<Value>, depth: u32) -> bool {
    let Some((_, op, operands)) = body.def(value).filter(|_| depth > 0 && assumed != Some(value)) else {
        return assumed == Some(value) || body.splat_bits(value).is_some_and(|bits| bits.count_ones() <= 1);
    };
    let assumed = if op == Op::Phi { Some(value) } else { assumed };
    let holds = |&operand: &Value| has_at_most_one_bit(body, operand, assumed, depth - 1);
    match op {
        Op::Shl | Op::LShr | Op::ZExt | Op::Trunc => holds(&operands[0]),
        Op::And => operands.iter().any(holds),
        Op::Select => operands[1..].iter().all(holds),
        Op::Phi => operands.len() <= 4 && operands.iter().all(holds),
        _ => false,
    }
}

impl Bindings {
    fn node(&mut self, body: &Body, node: &Node, head: Head, operands: &[Value]) -> bool {
        let swapped = self.swaps & node.swap != 0;
        let op = if swapped { swap_predicate(head.op) } else { head.op };
        match (node.kind, op) {
            (Kind::Op(Op::Select), Op::Select) if body.ty(operands[0]).is_vector() != head.ty.is_vector() => {
                return false;
            }
            (Kind::Op(wanted), _) if wanted == op => {}
            (Kind::IntCompare(set), Op::ICmp(pred)) if set >> pred as u16 & 1 != 0 => self.comparison = op,
            (Kind::FloatCompare, Op::FCmp(_)) => self.comparison = op,
            _ => return false,
        }
        if node.shares_flags {
            self.shared_flags &= head.flags;
        }
        head.flags.contains(node.flags)
            && node.operands.iter().enumerate().all(|(index, term)| {
                self.term(body, term, operands[if swapped && index < 2 { 1 - index } else { index }])
            })
    }

    #[inline]
    fn term(&mut self, body: &Body, term: &Term, value: Value) -> bool {
        match term {
            Term::Value(slot, width) => {
                width.is_none_or(|width| body.ty(value).scalar() == Type::int(width))
                    && self.bind(*slot, value)
            }
            Term::Constant(slot) => body.splat_bits(value).is_some() && self.bind(*slot, value),
            Term::Literal(literal) => {
                body.splat_bits(value).is_some_and(|bits| literal.bits(body.ty(value)) == Some(bits))
            }
            Term::Node(node) => value.as_inst().is_some_and(|inst| {
                (!node.single_use || body.has_one_use(inst))
                    && self.node(body, node, body.head(inst), body.operands(inst))
                    && node.name.is_none_or(|slot| self.bind(slot, value))
            }),
        }
    }

    #[inline]
    fn bind(&mut self, slot: usize, value: Value) -> bool {
        if self.bound >> slot & 1 == 0 {
            self.bound |= 1 << slot;
            self.values[slot] = value;
        }
        self.values[slot] == value
    }

    /// The type of a term, where its context is not needed to tell.
    fn type_of(&self, body: &Body, term: &Term) -> Option<Type> {
        match term {
            Term::Value(slot, _) | Term::Constant(slot) => Some(body.ty(self.values[*slot])),
            Term::Literal(_) => None,
            Term::Node(node) => match node.kind {
                _ if node.type_of.is_some() => node.type_of.map(|slot| body.ty(self.values[slot])),
                Kind::Query(_) => None,
                Kind::Op(Op::Select) => node.operands[1..].iter().find_map(|term| self.type_of(body, term)),
                Kind::Op(op) if op.is_cast() => None,
                _ if is_comparison(node.kind) => Some(self.source_type(body, node).with_scalar(Type::I1)),
                _ => node.operands.iter().find_map(|term| self.type_of(body, term)),
            },
        }
    }

    fn source_type(&self, body: &Body, node: &Node) -> Type {
        node.operands.iter().find_map(|term| self.type_of(body, term)).unwrap_or(Type::I32)
    }

    fn operand_type(&self, body: &Body, node: &Node, index: usize, ty: Type) -> Type {
        operand_type(node.kind, index, ty).unwrap_or_else(|| self.source_type(body, node))
    }

    fn op(&self, kind: Kind) -> Op {
        match (kind, self.comparison) {
            (Kind::Op(op), _) => op,
            (Kind::Inverse, op) => invert_predicate(op).expect("a comparison in the pattern"),
            (Kind::Unsigned, Op::ICmp(pred)) => Op::ICmp(unsigned_predicate(pred)),
            (_, op) => op,
        }
    }

    fn evaluate(&self, facts: &Simplifier, body: &Body, term: &Term, ty: Type) -> KnownBits {
        let width = ty.scalar_bits().max(1);
        let exactly = |bits: Option<u128>| {
            bits.map_or(KnownBits::unknown(width), |bits| KnownBits::constant(width, bits))
        };
        let node = match term {
            Term::Value(slot, _) | Term::Constant(slot) => return facts.bits.of(body, self.values[*slot]),
            Term::Literal(literal) => return exactly(literal.bits(ty)),
            Term::Node(node) => node,
        };
        if let Kind::Query(query) = node.kind {
            return KnownBits::constant(width, self.answer(facts, body, query, &node.operands));
        }
        let operand = |index: usize| match node.operands[index] {
            Term::Value(slot, _) | Term::Constant(slot) => facts.bits.of(body, self.values[slot]),
            ref term => self.evaluate(facts, body, term, self.operand_type(body, node, index, ty)),
        };
        match self.op(node.kind) {
            Op::ICmp(pred) => exactly(operand(0).compare(pred, operand(1)).map(u128::from)),
            op @ (Op::Trunc | Op::ZExt | Op::SExt) => operand(0).resized(width, op == Op::SExt),
            Op::Intrinsic(intrinsic) => {
                let args = (0..node.operands.len()).map(|index| operand(index).as_constant());
                let args: Option<SmallVec<[u128; 3]>> = args.collect();
                exactly(args.and_then(|args| fold_int_intrinsic(intrinsic, width, &args)?))
            }
            op => {
                let (a, b) = (operand(0), operand(1));
                match a.as_constant().zip(b.as_constant()) {
                    Some((a, b)) => exactly(fold_int_binary(op, node.flags, width, a, b)),
                    None => a.binary(op, Flags::empty(), b),
                }
            }
        }
    }

    fn answer(&self, facts: &Simplifier, body: &Body, query: Query, terms: &[Term]) -> u128 {
        let ty = |index: usize| self.type_of(body, &terms[index]).expect("a query about a typed term");
        let variable = |index: usize| match terms[index] {
            Term::Value(slot, _) | Term::Constant(slot) => self.values[slot],
            _ => panic!("a query about a variable"),
        };
        let number =
            |index: usize| body.splat_bits(variable(index)).map(|bits| Format::of(ty(0)).decode(bits));
        let (value, float) = (|| variable(0), || number(0));
        let is_normal =
            |value: f64| Format::of(ty(0)).class(Format::of(ty(0)).encode(value)) & classes::NORMAL != 0;
        u128::from(match query {
            Query::Bits => return ty(0).scalar_bits().into(),
            Query::Fits => {
                let Term::Node(node) = &terms[0] else { panic!("a query about an operation") };
                let [a, b] = [0, 1].map(|index| self.evaluate(facts, body, &node.operands[index], ty(0)));
                let op = self.op(node.kind);
                (op != Op::Shl || b.umax() < b.width().into()) && a.no_wrap(op, b).contains(node.flags)
            }
            Query::Disjoint => {
                let [a, b] = [0, 1].map(|index| self.evaluate(facts, body, &terms[index], ty(0)));
                a.is_disjoint(b)
            }
            Query::SameType => ty(0) == ty(1),
            Query::Gives => ty(0) == self.result && self.result.scalar() != Type::BF16,
            Query::OneBit => has_at_most_one_bit(body, value(), None, 4),
            Query::IsInt => ty(0).scalar().is_int(),

            Query::KeepsDenormals => !flushes_denormals(facts.header, ty(0)),
            Query::Never(classes) => possible_classes(body, value()) & classes == 0,
            Query::HasNormalInverse => float().is_some_and(|value| is_normal(1.0 / value)),
            Query::HaveNormalProduct => float().zip(number(1)).is_some_and(|(a, b)| is_normal(a * b)),
            Query::HasExactInverse => float().is_some_and(|value| {
                value.to_bits() << 12 == 0 && is_normal(value) && is_normal(1.0 / value)
            }),
            Query::ExactIn(_) if ty(0).scalar().is_float() => {
                let format = Format::of(ty(1));
                float()
                    .and_then(|value| format.encode_exact(value))
                    .is_some_and(|bits| !format.is_denormal(bits))
            }
            Query::ExactIn(signed) => {
                let known = facts.bits.of(body, value());
                (if signed { known.signed_bits() - 1 } else { known.unsigned_bits() })
                    <= Format::of(ty(1)).precision
            }
        })
    }

    fn build(&self, facts: &Simplifier, body: &mut Body, term: &Term, ty: Type, site: Site) -> Value {
        let node = match term {
            Term::Value(slot, _) | Term::Constant(slot) => return self.values[*slot],
            Term::Literal(Literal::Int(value)) => return body.int(ty, (*value).into()),
            Term::Literal(literal) => {
                return body.constant(Constant::from_bits(
                    ty,
                    literal.bits(ty).expect("a literal of the right kind"),
                ));
            }
            Term::Node(node) => node,
        };
        if let Kind::Query(query) = node.kind {
            return body.int(ty, self.answer(facts, body, query, &node.operands) as i128);
        }
        let operands: SmallVec<[Value; 3]> = (node.operands.iter().enumerate())
            .map(|(index, term)| {
                let ty = self.operand_type(body, node, index, ty);
                self.build(facts, body, term, ty, site)
            })
            .collect();
        let source = body.ty(operands[0]);
        let narrows = ty.scalar_bits() < source.scalar_bits();
        let op = match self.op(node.kind) {
            op if op.is_cast() && source == ty => return operands[0],
            Op::ZExt | Op::SExt if narrows => Op::Trunc,
            Op::FpExt if narrows => Op::FpTrunc,
            op => op,
        };
        // What is finite in one format may overflow in another.
        let lost = if site.head.op == Op::FpTrunc { Flags::NINF } else { Flags::empty() };
        let shared = if node.shares_flags { self.shared_flags - lost } else { Flags::empty() };
        // A division or a square root keeps the accuracy that its metadata allows.
        let keeps_head = op == site.head.op
            && ty == site.head.ty
            && matches!(op, Op::FDiv | Op::Intrinsic(Intrinsic::Sqrt));
        let head = if keeps_head { site.head } else { Head::new(op, ty) };
        let head = head.with_flags((node.flags | shared) & valid_flags(op, ty));
        facts.fold_values(body, head, &operands).unwrap_or_else(|| match site.before {
            Some(before) => body.before(before).inst(head, &operands).into(),
            None => panic!("a simplification's result folds"),
        })
    }
}
