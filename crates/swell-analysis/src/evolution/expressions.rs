//! What scalar evolution reads of a value, from a body or from an extract of one.

use rustc_hash::FxHashMap;
use swell_ir::{Block, Body, Flags, Op, Type, Value};

use crate::{Address, Loops, gep_step};

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Node {
    pub ty: Type,
    /// Of an instruction.
    pub block: Option<Block>,
    pub flags: Flags,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Int(u128),
    Undefined,
    Cast(Op, Value),
    Binary(Op, Value, Value),
    Phi([(Block, Value); 2]),
    Gep,
    Opaque,
}

pub(super) trait Expressions {
    fn node(&self, value: Value) -> Node;
    fn address(&self, gep: Value) -> Option<Address>;
}

impl Expressions for Body {
    fn node(&self, value: Value) -> Node {
        let form = match self.def(value) {
            None if let Some(bits) = self.as_int(value) => Form::Int(bits),
            None if self.is_undef_or_poison(value) => Form::Undefined,
            Some((_, op @ (Op::SExt | Op::ZExt | Op::Trunc), &[source])) => Form::Cast(op, source),
            Some((_, op @ (Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Or), &[a, b])) => {
                Form::Binary(op, a, b)
            }
            Some((phi, Op::Phi, &[a, b])) => {
                Form::Phi([(self.block_operands(phi)[0], a), (self.block_operands(phi)[1], b)])
            }
            Some((_, Op::Gep(_), _)) => Form::Gep,
            _ => Form::Opaque,
        };
        let inst = value.as_inst();
        let flags = inst.map_or(Flags::empty(), |inst| self.flags(inst));
        Node { ty: self.ty(value), block: inst.map(|inst| self.block_of(inst)), flags, form }
    }

    fn address(&self, gep: Value) -> Option<Address> {
        gep_step(self, gep.as_inst()?)
    }
}

/// Some integers of a body, with all that their recurrences can depend on.
#[derive(Default, PartialEq)]
pub(super) struct Extract(FxHashMap<Value, Node>);

impl Extract {
    pub fn add(&mut self, body: &Body, loops: &Loops, root: Value) {
        let mut pending = smallvec::SmallVec::<[Value; 8]>::from_slice(&[root]);
        while let Some(value) = pending.pop() {
            self.0.entry(value).or_insert_with(|| {
                let mut node = body.node(value);
                match node.form {
                    Form::Cast(_, source) => pending.push(source),
                    Form::Binary(_, a, b) => pending.extend([a, b]),
                    Form::Phi(entries)
                        if node.block.is_some_and(|block| loops.headed_by(block).is_some()) =>
                    {
                        pending.extend(entries.map(|entry| entry.1));
                    }
                    Form::Phi(_) => node.form = Form::Opaque,
                    _ => {}
                }
                node
            });
        }
    }
}

impl Expressions for Extract {
    fn node(&self, value: Value) -> Node {
        self.0[&value]
    }

    fn address(&self, _: Value) -> Option<Address> {
        None
    }
}
