//! Follows the lanes of vectors and the members of aggregates back to where they were put in.

use swell_ir::{Body, Head, Op, Value};

use crate::utils::pattern::Match;

/// Chains of insertions are as long as their vectors and structs are wide.
const MAX_STEPS: usize = 256;

/// Where a lane's content comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Poison,
    Scalar(Value),
    /// A lane of a vector that was not assembled from others.
    Of(Value, u32),
}

pub fn find_lane(body: &Body, mut vector: Value, mut lane: u32) -> Lane {
    for _ in 0..MAX_STEPS {
        match body.def(vector) {
            Some((_, Op::InsertElement, &[rest, element, index])) => match body.as_int(index) {
                Some(index) if index == lane.into() => return Lane::Scalar(element),
                Some(_) => vector = rest,
                None => break,
            },
            Some((_, Op::ShuffleVector, &[a, b, mask])) => {
                let source = body.as_constant(mask).and_then(|mask| mask.member(lane.into())?.as_int());
                let (Some(source), count) = (source, body.ty(a).lanes()) else { return Lane::Poison };
                (vector, lane) =
                    if source < count.into() { (a, source as u32) } else { (b, source as u32 - count) };
            }
            _ => break,
        }
    }
    if body.is_poison(vector) { Lane::Poison } else { Lane::Of(vector, lane) }
}

pub(super) fn simplify(body: &mut Body, head: Head, operands: &[Value]) -> Option<Value> {
    match (head.op, operands) {
        (Op::ExtractElement, &[vector, index]) => {
            if let Some((_, Op::InsertElement, &[_, element, at])) = body.def(vector)
                && at == index
            {
                return Some(element);
            }
            let lane = body.as_int(index)?;
            if lane >= body.ty(vector).lanes().into() {
                return Some(body.poison(head.ty));
            }
            match find_lane(body, vector, lane as u32) {
                Lane::Poison => Some(body.poison(head.ty)),
                Lane::Scalar(element) => Some(element),
                Lane::Of(vector, lane) => {
                    body.as_constant(vector)?.member(lane.into()).map(|lane| body.constant(lane))
                }
            }
        }
        (Op::InsertElement, &[vector, element, index]) => (body.is_poison(element)
            || body.binary(element, Op::ExtractElement) == Some((vector, index)))
        .then_some(vector),
        (Op::ShuffleVector, &[a, b, mask]) => {
            let mask = body.mask(mask);
            if mask.iter().all(Option::is_none) {
                return Some(body.poison(head.ty));
            }
            let is_copy =
                |first: u32| mask.iter().zip(first..).all(|(lane, own)| lane.is_none_or(|lane| lane == own));
            let sources = [(a, 0), (b, head.ty.lanes())];
            sources
                .into_iter()
                .find(|&(source, first)| body.ty(source) == head.ty && is_copy(first))
                .map(|source| source.0)
        }
        (Op::ExtractValue, &[aggregate, ref path @ ..]) => {
            let mut source = aggregate;
            for _ in 0..MAX_STEPS {
                let Some((_, Op::InsertValue, &[rest, member, ref at @ ..])) = body.def(source) else {
                    break;
                };
                if at.iter().zip(path).all(|(a, b)| a == b) {
                    return (at.len() == path.len()).then_some(member);
                }
                source = rest;
            }
            let step = |constant: swell_ir::Constant, &index| constant.member(body.as_int(index)? as u64);
            let member = path.iter().try_fold(body.as_constant(source)?.clone(), step)?;
            Some(body.constant(member))
        }
        (Op::InsertValue, &[aggregate, member, ref path @ ..]) => match body.def(member) {
            Some((_, Op::ExtractValue, &[source, ref from @ ..]))
                if from == path && body.ty(source) == head.ty =>
            {
                (source == aggregate || body.is_poison(aggregate)).then_some(source)
            }
            _ => body.is_poison(member).then_some(aggregate),
        },
        _ => None,
    }
}
