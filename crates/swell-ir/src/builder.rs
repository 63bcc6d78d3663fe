//! Makes instructions one after another at a place in a body. It folds nothing.

use crate::{
    Access, Align, Block, Body, Constant, Flags, FloatPred, Head, Inst, IntPred, Intrinsic, Op, Position,
    Type, Value,
};

pub struct Builder<'a> {
    pub body: &'a mut Body,
    pub position: Position,
}

impl Body {
    pub fn at(&mut self, position: Position) -> Builder<'_> {
        Builder { body: self, position }
    }

    pub fn before(&mut self, inst: Inst) -> Builder<'_> {
        self.at(Position::Before(inst))
    }

    /// A phi at the start of a block. [`Body::add_incoming`] adds more entries.
    pub fn add_phi(&mut self, block: Block, ty: Type, incoming: &[(Block, Value)]) -> Inst {
        let (blocks, values): (Vec<Block>, Vec<Value>) = incoming.iter().copied().unzip();
        self.insert(Position::Start(block), Head::new(Op::Phi, ty), &values, &blocks)
    }
}

impl Builder<'_> {
    pub fn inst(&mut self, head: Head, operands: &[Value]) -> Inst {
        let inst = self.body.insert(self.position, head, operands, &[]);
        if let Position::After(_) | Position::Start(_) = self.position {
            self.position = Position::After(inst);
        }
        inst
    }

    pub fn op(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        self.flagged(op, Flags::empty(), ty, operands)
    }

    pub fn flagged(&mut self, op: Op, flags: Flags, ty: Type, operands: &[Value]) -> Value {
        self.inst(Head::new(op, ty).with_flags(flags), operands).into()
    }

    pub fn int(&mut self, ty: Type, value: i128) -> Value {
        self.body.int(ty, value)
    }

    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.op(op, self.body.ty(a), &[a, b])
    }

    /// An integer operation whose second operand is a constant.
    pub fn binary_int(&mut self, op: Op, a: Value, b: i128) -> Value {
        let b = self.int(self.body.ty(a), b);
        self.binary(op, a, b)
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.binary_int(Op::Xor, value, -1)
    }

    pub fn icmp(&mut self, pred: IntPred, a: Value, b: Value) -> Value {
        self.op(Op::ICmp(pred), self.body.ty(a).with_scalar(Type::I1), &[a, b])
    }

    pub fn icmp_int(&mut self, pred: IntPred, a: Value, b: i128) -> Value {
        let b = self.int(self.body.ty(a), b);
        self.icmp(pred, a, b)
    }

    pub fn fcmp(&mut self, pred: FloatPred, a: Value, b: Value) -> Value {
        self.op(Op::FCmp(pred), self.body.ty(a).with_scalar(Type::I1), &[a, b])
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.op(Op::Select, self.body.ty(if_true), &[condition, if_true, if_false])
    }

    /// Makes nothing if the value has that type already.
    pub fn cast(&mut self, op: Op, value: Value, ty: Type) -> Value {
        if self.body.ty(value) == ty { value } else { self.op(op, ty, &[value]) }
    }

    /// Truncates or extends an integer.
    pub fn resize(&mut self, value: Value, ty: Type, signed: bool) -> Value {
        let extend = if signed { Op::SExt } else { Op::ZExt };
        let narrows = ty.scalar_bits() < self.body.ty(value).scalar_bits();
        self.cast(if narrows { Op::Trunc } else { extend }, value, ty)
    }

    pub fn intrinsic(&mut self, intrinsic: Intrinsic, ty: Type, args: &[Value]) -> Value {
        self.op(Op::Intrinsic(intrinsic), ty, args)
    }

    /// Adds a number of bytes to a pointer.
    pub fn ptr_add(&mut self, pointer: Value, offset: Value, flags: Flags) -> Value {
        self.flagged(Op::Gep(Type::I8), flags, self.body.ty(pointer), &[pointer, offset])
    }

    /// Makes nothing for an offset of zero.
    pub fn ptr_add_int(&mut self, pointer: Value, offset: i64, flags: Flags) -> Value {
        if offset == 0 {
            return pointer;
        }
        let space = self.body.ty(pointer).space().expect("a pointer");
        let offset = self.int(crate::index_type(space), offset.into());
        self.ptr_add(pointer, offset, flags)
    }

    pub fn load(&mut self, ty: Type, pointer: Value, align: Align) -> Value {
        self.op(Op::Load(Access::plain(align)), ty, &[pointer])
    }

    pub fn store(&mut self, value: Value, pointer: Value, align: Align) -> Inst {
        self.inst(Head::new(Op::Store(Access::plain(align)), Type::VOID), &[value, pointer])
    }

    pub fn extract_element(&mut self, vector: Value, lane: u32) -> Value {
        let lane = self.int(Type::I64, lane.into());
        self.op(Op::ExtractElement, self.body.ty(vector).scalar(), &[vector, lane])
    }

    pub fn insert_element(&mut self, vector: Value, element: Value, lane: u32) -> Value {
        let lane = self.int(Type::I64, lane.into());
        self.op(Op::InsertElement, self.body.ty(vector), &[vector, element, lane])
    }

    /// A lane of `None` is poison.
    pub fn shuffle(&mut self, a: Value, b: Value, lanes: &[Option<u32>]) -> Value {
        let count = lanes.len() as u32;
        let lane = |lane: &Option<u32>| {
            lane.map_or(Constant::poison(Type::I32), |n| Constant::int(Type::I32, n.into()))
        };
        let mask = Constant::aggregate(Type::vector(Type::I32, count), lanes.iter().map(lane).collect());
        let mask = self.body.constant(mask);
        self.op(Op::ShuffleVector, Type::vector(self.body.ty(a).scalar(), count), &[a, b, mask])
    }

    pub fn extract_value(&mut self, aggregate: Value, index: u32) -> Value {
        let ty = self.body.ty(aggregate).member(index.into()).expect("a member of the aggregate");
        let index = self.int(Type::I32, index.into());
        self.op(Op::ExtractValue, ty, &[aggregate, index])
    }

    pub fn insert_value(&mut self, aggregate: Value, member: Value, index: u32) -> Value {
        let index = self.int(Type::I32, index.into());
        self.op(Op::InsertValue, self.body.ty(aggregate), &[aggregate, member, index])
    }
}
