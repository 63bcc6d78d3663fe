//! Takes a member out of an aggregate or a vector, or puts one in, at a cost that does not grow with the whole.

use std::ops::Range;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use swell_ir::{Inst, Op, Type, TypeKind, Value};

use super::Selector;
use super::emit::{Val, Words};
use super::values::width;

/// For each struct, where the machine values of each field start, and where those of the last end.
#[derive(Default)]
pub struct Starts(FxHashMap<Type, Vec<u64>>);

impl Starts {
    /// As [`width`].
    pub fn width(&mut self, ty: Type) -> u64 {
        if ty.is_aggregate() { self.start(ty, ty.member_count()) } else { width(ty) }
    }

    fn start(&mut self, ty: Type, index: u64) -> u64 {
        let TypeKind::Struct { fields, .. } = ty.kind() else {
            return ty.member(0).map_or(0, |element| self.width(element)).saturating_mul(index);
        };
        let starts = self.0.entry(ty).or_insert_with(|| {
            let mut starts = vec![0];
            for &field in fields {
                starts.push(width(field).saturating_add(starts[starts.len() - 1]));
            }
            starts
        });
        starts[index as usize]
    }
}

impl Selector<'_> {
    /// `None` if the instruction has its value already.
    pub(super) fn member(&mut self, inst: Inst) -> Option<Words> {
        let (op, operands) = (self.body.op(inst), self.body.operands(inst));
        let inserts = matches!(op, Op::InsertValue | Op::InsertElement);
        let Some(part) = self.part(operands[0], &operands[1 + usize::from(inserts)..]) else {
            return Some(self.compute(&self.operation(inst)));
        };
        if !inserts {
            return Some(match self.stretch(operands[0]) {
                Some(whole) => Words::from_slice(&self.words[whole][part]),
                None => Words::from_slice(&self.words(operands[0])[part]),
            });
        }
        let member = self.words(operands[1]);
        // A link in a chain of insertions takes over the values of the one before, which nothing else reads.
        let is_link = |link: Inst| self.body.op(link) == op && self.body.has_one_use(link);
        let before = operands[0].as_inst().filter(|&before| is_link(before) && is_link(inst));
        let Some(before) = before else {
            let mut words = self.words(operands[0]);
            words[part].copy_from_slice(&member);
            return Some(words);
        };
        let (whole, uniform) = (self.insts[before.index()].clone(), self.uniformity.is_uniform(inst));
        for (word, &new) in self.words[whole.start as usize..][part].iter_mut().zip(&member) {
            *word = Val::uniform_if(new, uniform);
        }
        self.insts[inst.index()] = whole;
        None
    }

    /// Which machine values a member has, if the path to it is constant and within bounds.
    fn part(&mut self, whole: Value, path: &[Value]) -> Option<Range<usize>> {
        let (mut ty, mut start) = (self.body.ty(whole), 0);
        for &index in path {
            let index = self.body.as_int(index).filter(|&index| index < ty.member_count().into())? as u64;
            start += self.starts.start(ty, index) as usize;
            ty = ty.member(index)?;
        }
        Some(start..start + self.starts.width(ty) as usize)
    }
}
