//! Insertions, extractions, shuffles and bit casts.
//!
//! A vector is a row of registers, so moving 32-bit lanes about costs little, and an operation on a
//! vector costs as much as on each of its lanes.

use smallvec::{SmallVec, smallvec};
use swell_ir::{Constant, Inst, Op, Type, Value};

use super::{Combiner, Operands};
use crate::utils::pattern::{Mask, Match};
use crate::utils::simplify::{Lane, find_lane};

const MAX_PREDS: usize = 8;
type Lanes = SmallVec<[Lane; 16]>;

impl Combiner<'_, '_> {
    pub(super) fn extract_element(&mut self, vector: Value, index: Value) -> Option<Value> {
        let lane = self.body.as_int(index)? as u32;
        let Lane::Of(source, lane) = find_lane(self.body, vector, lane) else { return None };
        if source != vector || self.body.ty(index) != Type::I64 {
            return Some(self.lane(source, lane));
        }
        let (inst, op, operands) = self.body.def(vector)?;
        let (operands, ty) = (Operands::from_slice(operands), self.body.ty(vector));
        let source_ty = self.body.ty(*operands.first()?);
        if op == Op::BitCast && source_ty.lanes() != ty.lanes() {
            return self.part_of_wider_lane(operands[0], ty.scalar(), lane);
        }
        if op == Op::BitCast && !source_ty.is_vector() {
            return Some(self.op(op, ty.scalar(), &operands));
        }
        let is_loose = |&operand: &Value| {
            operand.is_constant() || matches!(find_lane(self.body, operand, lane), Lane::Scalar(_))
        };
        let is_unpacked = || {
            ty.scalar_bits() != 16
                && operands.iter().all(is_loose)
                && self.body.users(inst).take(64).all(|user| self.body.op(user) == Op::ExtractElement)
        };
        if !self.body.is_lanewise(inst) || !(self.body.has_one_use(inst) || is_unpacked()) {
            return None;
        }
        // Computing where the vector was computed keeps the work out of any loop in between.
        let at = std::mem::replace(&mut self.at, inst);
        let lanes: Operands = operands
            .iter()
            .map(
                |&operand| if self.body.ty(operand).is_vector() { self.lane(operand, lane) } else { operand },
            )
            .collect();
        let mut head = self.body.head(inst);
        head.ty = ty.scalar();
        let result = self.make(head, &lanes);
        self.at = at;
        Some(result)
    }

    /// A lane of a bit cast from wider lanes, if the wider lane is at hand as a scalar.
    fn part_of_wider_lane(&mut self, source: Value, ty: Type, lane: u32) -> Option<Value> {
        let source_ty = self.body.ty(source);
        let parts = source_ty.scalar_bits() / ty.bits();
        if !source_ty.is_vector() || parts * ty.bits() != source_ty.scalar_bits() || parts < 2 {
            return None;
        }
        let Lane::Scalar(whole) = find_lane(self.body, source, lane / parts) else { return None };
        let pieces = self.op(Op::BitCast, Type::vector(ty, parts), &[whole]);
        Some(self.lane(pieces, lane % parts))
    }

    fn lane(&mut self, vector: Value, lane: u32) -> Value {
        let index = self.body.int(Type::I64, lane.into());
        self.op(Op::ExtractElement, self.body.ty(vector).scalar(), &[vector, index])
    }

    /// Looks at a whole chain of insertions, from its last.
    pub(super) fn insert_element(&mut self, last: Inst) -> Option<Value> {
        let ty = self.body.ty(last);
        let index = self.body.operand(last, 2);
        let lane = self.body.as_int(index)?;
        if lane >= ty.lanes().into() {
            return Some(self.body.poison(ty));
        } else if self.body.ty(index) != Type::I64 {
            let index = self.constant(Type::I64, lane);
            return self.set_operand(last, 2, index);
        } else if self.body.users(last).take(2).all(|user| self.body.op(user) == Op::InsertElement) {
            return None;
        }
        let mut scalars: SmallVec<[Option<Value>; 16]> = smallvec![None; ty.lanes() as usize];
        let (mut link, mut base) = (last, Value::from(last));
        while let Some((inst, Op::InsertElement, &[rest, element, index])) = self.body.def(base)
            && let Some(slot) = self.body.as_int(index).and_then(|lane| scalars.get_mut(lane as usize))
            && (inst == last || self.body.has_one_use(inst))
        {
            if slot.is_some() {
                return self.set_operand(link, 0, rest).map(|_| last.into());
            }
            (*slot, link, base) = (Some(element), inst, rest);
        }
        if scalars.iter().all(Option::is_some) && !self.body.is_poison(base) {
            let poison = self.body.poison(ty);
            return self.set_operand(link, 0, poison).map(|_| last.into());
        }
        if ty.scalar_bits() < 32
            && let Some(phi) = scalars
                .iter()
                .copied()
                .collect::<Option<Operands>>()
                .and_then(|phis| self.packed_phi(ty, &phis))
        {
            return Some(phi);
        }
        // Lanes that are all cast on the way are cast together afterwards.
        let uncast = |scalar: &Option<Value>| self.body.unary((*scalar)?, Op::BitCast);
        let are_cast = scalars.iter().all(|scalar| uncast(scalar).is_some());
        let source =
            |(scalar, lane): (&Option<Value>, u32)| match if are_cast { uncast(scalar) } else { *scalar } {
                Some(scalar) => {
                    let (vector, index) = self.body.binary(scalar, Op::ExtractElement)?;
                    let lane =
                        self.body.as_int(index).filter(|&lane| lane < self.body.ty(vector).lanes().into())?;
                    Some(Lane::Of(vector, lane as u32))
                }
                None if self.body.is_poison(base) => Some(Lane::Poison),
                None => Some(Lane::Of(base, lane)),
            };
        let lanes: Lanes = scalars.iter().zip(0..).map(source).collect::<Option<_>>()?;
        let (sources, mask) = self.as_shuffle(&lanes)?;
        let mut at = self.body.before(last);
        let gathered = at.shuffle(sources[0], sources[1], &mask);
        Some(at.cast(Op::BitCast, gathered, ty))
    }

    /// One phi of vectors for phis of narrow lanes that are only put together, if each predecessor has
    /// just taken them apart. Each lane would otherwise cross the edge in a register of its own.
    fn packed_phi(&mut self, ty: Type, lanes: &[Value]) -> Option<Value> {
        let body = &*self.body;
        let block = body.block_of(lanes[0].as_inst()?);
        let is_own =
            |&inst: &Inst| body.op(inst) == Op::Phi && body.block_of(inst) == block && body.has_one_use(inst);
        let phis: SmallVec<[Inst; 16]> =
            lanes.iter().map(|lane| lane.as_inst().filter(is_own)).collect::<Option<_>>()?;
        if ty.lanes() < 2 || body.preds(block).len() > MAX_PREDS {
            return None;
        }
        let mut incoming = Vec::new();
        for pred in body.preds(block).to_vec() {
            let body = &*self.body;
            let values = phis.iter().map(|&phi| body.incoming_from(phi, pred));
            let vector = if let Some(constants) =
                values.clone().map(|value| body.as_constant(value).cloned()).collect()
            {
                self.body.constant(Constant::aggregate(ty, constants))
            } else {
                let (vector, _) = body.binary(values.clone().next()?, Op::ExtractElement)?;
                let is_lane = |(value, lane)| {
                    body.binary(value, Op::ExtractElement)
                        .is_some_and(|part| part.0 == vector && body.as_int(part.1) == Some(lane))
                };
                (body.ty(vector) == ty && values.zip(0..).all(is_lane)).then_some(vector)?
            };
            incoming.push((pred, vector));
        }
        Some(self.body.add_phi(block, ty, &incoming).into())
    }
    /// The operands and the mask of a shuffle that gathers these lanes.
    fn as_shuffle(&mut self, lanes: &[Lane]) -> Option<([Value; 2], Mask)> {
        let mut sources = SmallVec::<[Value; 2]>::new();
        let mut mask = Mask::new();
        for &lane in lanes {
            mask.push(match lane {
                Lane::Poison => None,
                Lane::Scalar(_) => return None,
                Lane::Of(vector, lane) => {
                    let position = sources.iter().position(|&source| source == vector).unwrap_or_else(|| {
                        sources.push(vector);
                        sources.len() - 1
                    });
                    let ty = self.body.ty(vector);
                    (position < 2 && ty == self.body.ty(sources[0])).then_some(())?;
                    Some(lane + position as u32 * ty.lanes())
                }
            });
        }
        let first = *sources.first()?;
        let second = sources.get(1).copied().unwrap_or_else(|| self.body.poison(self.body.ty(first)));
        Some(([first, second], mask))
    }

    pub(super) fn shuffle(&mut self, a: Value, b: Value, mask: Value) -> Option<Value> {
        let (ty, old) = (self.body.ty(self.at), self.body.mask(mask));
        let lanes: Lanes = (0..ty.lanes()).map(|lane| find_lane(self.body, self.at.into(), lane)).collect();
        let scalars: Option<SmallVec<[Option<Value>; 16]>> = (lanes.iter())
            .map(|lane| match *lane {
                Lane::Scalar(value) => Some(Some(value)),
                Lane::Poison => Some(None),
                Lane::Of(..) => None,
            })
            .collect();
        let is_spent = |source: Value| source.is_constant() || self.body.has_one_use(source);
        let is_splat = old.iter().flatten().all(|&lane| lane == 0);
        if let Some(scalars) = scalars.filter(|_| !is_splat && is_spent(a) && is_spent(b)) {
            let start = self.body.poison(ty);
            let filled = scalars.iter().zip(0..).filter_map(|(scalar, lane)| Some(((*scalar)?, lane)));
            return Some(filled.fold(start, |vector, (scalar, lane)| {
                self.body.before(self.at).insert_element(vector, scalar, lane)
            }));
        }
        let (sources, new) = self.as_shuffle(&lanes)?;
        (sources != [a, b] && sources != [b, a] || self.body.is_poison(a))
            .then(|| self.body.before(self.at).shuffle(sources[0], sources[1], &new))
    }

    /// A cast to or from a vector of one lane is a cast of that lane.
    pub(super) fn bitcast(&mut self, ty: Type, value: Value) -> Option<Value> {
        let source = self.body.ty(value);
        if source.is_vector()
            && source.lanes() == 1
            && let Lane::Scalar(scalar) = find_lane(self.body, value, 0)
        {
            return Some(self.op(Op::BitCast, ty, &[scalar]));
        }
        None
    }
}
