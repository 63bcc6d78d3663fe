//! Instantiates each rule's pattern at random, applies the rule, and evaluates both sides.

use fastrand::Rng;
use swell_ir::{
    AttrList, Body, CallConv, Constant, Flags, Head, Header, Inst, Intrinsic, Module, Op, Position, Symbol,
    Type, Value,
};

use super::apply::{is_comparison, operand_type, valid_flags};
use super::{Kind, NODES, Node, RULES, Rule, SLOTS, Site, Term, index, is_swappable};
use crate::utils::evaluate::{evaluate, inputs, random_bits, refines};
use crate::utils::fold::Format;
use crate::utils::simplify::Simplifier;

const INTS: [u32; 10] = [1, 2, 3, 3, 4, 6, 16, 32, 32, 64];
const FLOATS: [Type; 5] = [Type::F16, Type::BF16, Type::F32, Type::F32, Type::F64];

struct Instance<'a> {
    rng: &'a mut Rng,
    body: Body,
    values: [Option<Value>; SLOTS],
    /// The shape of every type: a scalar or a vector.
    shape: Type,
}

/// Whether an operation takes floats, and whether it gives them. `None` if either will do.
fn takes_and_gives_floats(kind: Kind) -> Option<(bool, bool)> {
    Some(match kind {
        Kind::Op(Op::Select | Op::BitCast) => return None,
        Kind::FloatCompare | Kind::Op(Op::FCmp(_) | Op::FpToSi | Op::FpToUi) => (true, false),
        Kind::Op(Op::UiToFp | Op::SiToFp) => (false, true),
        Kind::Op(Op::Intrinsic(intrinsic)) => [intrinsic.signature().starts_with('F'); 2].into(),
        Kind::Op(op) => [op.is_float_binary() || matches!(op, Op::FNeg | Op::FpExt | Op::FpTrunc); 2].into(),
        _ => (false, false),
    })
}

impl Instance<'_> {
    fn random_type(&mut self, float: bool) -> Type {
        let scalar = if float { self.rng.choice(FLOATS) } else { self.rng.choice(INTS).map(Type::int) };
        self.shape.with_scalar(scalar.unwrap())
    }

    fn emit(&mut self, op: Op, flags: Flags, ty: Type, operands: &[Value]) -> Value {
        let end = Position::End(self.body.entry());
        self.body.at(end).flagged(op, flags, ty, operands)
    }

    fn constant(&mut self, ty: Type) -> Value {
        self.body.constant(Constant::from_bits(ty, random_bits(self.rng, ty)))
    }

    /// A parameter, often dressed so that something is known of it.
    fn variable(&mut self, ty: Type) -> Value {
        let param = self.body.add_param(ty);
        let constant = self.constant(ty);
        match (self.rng.u8(..8), ty.scalar().is_float()) {
            (0, _) => self.emit(Op::Freeze, Flags::empty(), ty, &[param]),
            (1 | 2, true) => self.emit(Op::Intrinsic(Intrinsic::Fabs), Flags::NNAN, ty, &[param]),
            (1 | 2, false) => self.emit(Op::And, Flags::empty(), ty, &[param, constant]),
            (3, false) => self.emit(Op::Or, Flags::empty(), ty, &[param, constant]),
            (4, false) => self.emit(Op::AShr, Flags::empty(), ty, &[param, constant]),
            _ => param,
        }
    }

    fn term(&mut self, term: &Term, ty: Type) -> Option<Value> {
        let (slot, value) = match *term {
            Term::Value(slot, _) | Term::Constant(slot) if self.values[slot].is_some() => {
                return self.values[slot].filter(|&value| self.body.ty(value) == ty);
            }
            Term::Value(_, Some(width)) if ty.scalar() != Type::int(width) => return None,
            Term::Value(slot, _) => (Some(slot), self.variable(ty)),
            Term::Constant(slot) => (Some(slot), self.constant(ty)),
            Term::Literal(literal) => (None, self.body.constant(Constant::from_bits(ty, literal.bits(ty)?))),
            Term::Node(ref node) => (node.name, self.node(node, ty)?),
        };
        if let Some(slot) = slot {
            self.values[slot] = Some(value);
        }
        Some(value)
    }

    fn node(&mut self, node: &Node, ty: Type) -> Option<Value> {
        let op = self.rng.choice(node.kind.ops().collect::<Vec<_>>())?;
        let either = (self.rng.bool(), ty.scalar().is_float());
        let (takes_floats, gives_floats) = takes_and_gives_floats(node.kind).unwrap_or(either);
        let bound = node.operands.iter().find_map(|term| match *term {
            Term::Value(slot, width) => {
                let pinned = width.map(|width| self.shape.with_scalar(Type::int(width)));
                self.values[slot].map(|value| self.body.ty(value)).or(pinned)
            }
            _ => None,
        });
        let source = bound.unwrap_or_else(|| self.random_type(takes_floats));
        let is_valid = match op {
            Op::Trunc | Op::FpTrunc => source.bits() > ty.bits(),
            Op::ZExt | Op::SExt | Op::FpExt => source.bits() < ty.bits(),
            Op::BitCast => source.bits() == ty.bits(),
            Op::Intrinsic(Intrinsic::Bswap) => ty.scalar_bits().is_multiple_of(16),
            _ => !is_comparison(node.kind) || ty.scalar() == Type::I1,
        };
        let has_own_source = op != Op::BitCast && operand_type(node.kind, 0, ty).is_none();
        if !is_valid
            || gives_floats != ty.scalar().is_float()
            || has_own_source && takes_floats != source.scalar().is_float()
        {
            return None;
        }
        let count = if let Op::Intrinsic(intrinsic) = op {
            intrinsic.signature().matches(' ').count()
        } else {
            node.operands.len()
        };
        let operand = |index| {
            let ty = operand_type(node.kind, index, ty).unwrap_or(source);
            match node.operands.get(index) {
                Some(term) => self.term(term, ty),
                None => Some(self.constant(ty)),
            }
        };
        let operands: Vec<Value> = (0..count).map(operand).collect::<Option<_>>()?;
        let extra = Flags::from_bits_truncate(self.rng.u16(..) & self.rng.u16(..));
        Some(self.emit(op, (node.flags | extra) & valid_flags(op, ty), ty, &operands))
    }
}

fn instantiate(rng: &mut Rng, rule: &Rule) -> Option<(Body, Inst)> {
    let shape = if rng.u8(..8) == 0 { Type::vector(Type::I1, 2) } else { Type::I1 };
    let mut instance = Instance { rng, body: Body::new(&[]), values: [None; SLOTS], shape };
    instance.body.add_block();
    let kind = rule.pattern.kind;
    let float = takes_and_gives_floats(kind).map_or(instance.rng.u8(..3) == 0, |floats| floats.1);
    let ty = if is_comparison(kind) || !float && instance.rng.u8(..6) == 0 {
        shape
    } else {
        instance.random_type(float)
    };
    let root = instance.term(&Term::Node(rule.pattern), ty)?.as_inst()?;
    Some((instance.body, root))
}

/// Describes a fault of the rule, if it finds one.
fn check(rng: &mut Rng, rule: &Rule, rounds: usize) -> Option<String> {
    let (module, params) = (Module::default(), Vec::new());
    let attrs = AttrList::default();
    let header = Header {
        symbol: Symbol::default(),
        ret: Type::VOID,
        params,
        variadic: false,
        conv: CallConv::C,
        attrs,
    };
    let simplifier = Simplifier::new(&header, &module);
    let mut applied = 0;
    for attempt in 0..40_000 {
        if applied == rounds || applied > 0 && attempt > 100 * rounds {
            break;
        }
        let Some((mut body, root)) = instantiate(rng, rule) else { continue };
        let (head, operands): (Head, _) = (body.head(root), body.operands(root).to_vec());
        let site = Site { head, operands: &operands, before: (!rule.simplifies).then_some(root) };
        let Some(result) = simplifier.apply(&mut body, rule, 0, site) else { continue };
        applied += 1;
        let offered = |_: &mut Body, other: &Rule, _| (other.text == rule.text).then_some(result);
        if index::find(&mut body, head.op, &operands, rule.simplifies, offered).is_none()
            && !rule.text.contains('!')
        {
            return Some(format!("{}\n  is missing from the index", rule.text));
        }
        let types: Vec<Type> = body.params().map(|param| body.ty(param)).collect();
        let licence = rule.pattern.flags | head.flags & Flags::NSZ;
        // Regrouping is close only where no term swamps the others.
        let swamps = |value: &Constant| {
            (0..2).any(|lane| {
                let bits = value
                    .member(lane)
                    .as_ref()
                    .unwrap_or(value)
                    .splat_bits()
                    .filter(|_| value.ty.scalar().is_float());
                licence.contains(Flags::REASSOC)
                    && bits.is_some_and(|bits| Format::of(value.ty).decode(bits).abs() > 8.0)
            })
        };
        for args in inputs(rng, &types, 24) {
            if args.iter().chain(body.constants().map(|constant| constant.1)).any(swamps) {
                continue;
            }
            let [old, new] = [root.into(), result].map(|value| evaluate(&body, &header, value, &args));
            if !refines(&old, &new, licence) {
                let insts: Vec<_> = body
                    .all_insts()
                    .map(|inst| (body.op(inst), body.flags(inst), body.operands(inst)))
                    .collect();
                let constants: Vec<_> = body.constants().map(|(_, constant)| constant.splat_bits()).collect();
                return Some(format!(
                    "{}\n  {args:?}: {old:?} became {new:?}\n  {insts:?} {constants:?}",
                    rule.text
                ));
            }
        }
    }
    (applied == 0).then(|| format!("{}\n  never applies", rule.text))
}

/// `SWELL_RULE_ROUNDS` makes the search longer.
#[test]
fn every_rule_keeps_the_value() {
    let rounds = std::env::var("SWELL_RULE_ROUNDS").map_or(12, |rounds| rounds.parse().unwrap());
    let faults: Vec<String> =
        RULES.iter().filter_map(|rule| check(&mut Rng::with_seed(7), rule, rounds)).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// The build script has a list of its own.
#[test]
fn only_commutative_operations_are_swapped() {
    assert!(NODES.iter().filter(|node| node.swap != 0).flat_map(|node| node.kind.ops()).all(is_swappable));
}
