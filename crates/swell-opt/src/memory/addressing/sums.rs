//! Addresses as sums, and building them again with the invariant terms first.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swell_analysis::{Extension, Linear, Term, absolute_address, constant_address, decompose_address};
use swell_ir::{Body, Constant, Flags, Header, Inst, Op, Position, Type, Value, index_type};

use super::Places;

pub(super) struct Sum {
    pub base: Value,
    pub terms: SmallVec<[Term; 4]>,
    pub constant: i64,
}

impl Sum {
    /// Unless it is `deep`, a sum of two variables stays one term.
    pub fn of(body: &mut Body, header: &Header, pointer: Value, deep: bool) -> Sum {
        let (address, ty) = (decompose_address(body, pointer), body.ty(pointer));
        let index = index_type(ty.space().expect("a pointer"));
        let (base, start) = match body.as_constant(address.base) {
            Some(constant) if let Some(start) = absolute_address(constant) => (
                body.constant(Constant::expr(Op::IntToPtr, Flags::empty(), ty, vec![Constant::zero(index)])),
                start,
            ),
            Some(constant) => {
                let (base, start) = constant_address(constant);
                (body.constant(base.clone()), start)
            }
            None => (address.base, 0),
        };
        let mut linear = Linear { terms: SmallVec::new(), constant: address.offset.wrapping_add(start) };
        for &(value, scale) in &address.terms {
            linear.add_index(body, header, value, scale, index.bits(), deep);
        }
        linear.normalize(body, index.bits());
        Sum { base, terms: linear.terms, constant: linear.constant }
    }

    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.terms.iter().map(|term| term.value).chain([self.base])
    }

    pub fn is_known_at(&self, body: &Body, places: Places, before: Inst) -> bool {
        self.values().all(|value| places.dominators.value_dominates(body, value, before))
    }

    /// Whether building the sum would do less in a loop than `pointer` does.
    pub fn would_change(&self, body: &Body, places: Places, pointer: Value) -> bool {
        let depth = places.depth(body, pointer);
        self.values().filter(|&value| !value.is_constant() && places.depth(body, value) < depth).count() > 1
    }
}

/// The partial sums built so far, for later ones to share.
#[derive(Default)]
pub(super) struct Sums {
    built: FxHashMap<(Value, Term), Inst>,
    elements: FxHashMap<i64, Type>,
}

impl Sums {
    /// The sum without its constant, for use at `before`.
    pub fn build(&mut self, body: &mut Body, places: Places, sum: &Sum, before: Inst) -> Value {
        let mut terms = sum.terms.clone();
        terms.sort_by_key(|term| places.depth(body, term.value));
        terms.into_iter().fold(sum.base, |pointer, term| {
            let position = places.hoisted(body, before, &[pointer, term.value]);
            let Position::Before(user) = position else { unreachable!("places are before instructions") };
            let is_earlier = |known: &Inst| {
                places.dominators.strictly_dominates(body.block_of(*known), body.block_of(user))
            };
            let known = self.built.get(&(pointer, term)).copied().filter(is_earlier);
            let step = known.unwrap_or_else(|| self.add(body, position, pointer, term));
            self.built.insert((pointer, term), step);
            step.into()
        })
    }

    fn add(&mut self, body: &mut Body, position: Position, pointer: Value, term: Term) -> Inst {
        let (ty, mut at) = (body.ty(pointer), body.at(position));
        let (mut index, mut scale) = (term.value, term.scale);
        if term.extension == Extension::Zero || scale < 0 {
            index = at.resize(
                index,
                index_type(ty.space().expect("a pointer")),
                term.extension != Extension::Zero,
            );
        }
        if scale < 0 {
            (index, scale) = (at.binary_int(Op::Mul, index, scale.into()), 1);
        }
        let element = *self
            .elements
            .entry(scale)
            .or_insert_with(|| if scale == 1 { Type::I8 } else { Type::array(Type::I8, scale as u64) });
        at.inst(swell_ir::Head::new(Op::Gep(element), ty), &[pointer, index])
    }
}
