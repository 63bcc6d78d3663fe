//! Numbers and encodes types, constants and metadata.

use swell_ir::{
    Attachments, ConstExpr, ConstKind, Constant, Flags, Metadata, Op, Type, TypeKind, sign_extend,
};

use super::bits::{Bits, Block, characters, signed};
use super::{Writer, position};
use crate::bitcode::codes::{self, block, constant, metadata, ty};

/// The field that says which binary operation, cast or comparison this is.
pub(super) fn op_field(op: Op) -> u64 {
    match (op, codes::FLOAT_BINARY_OPS.iter().find(|&&(_, other)| other == op)) {
        (_, Some(&(code, _))) => code,
        (Op::ICmp(pred), _) => pred as u64 + 32,
        (Op::FCmp(pred), _) => pred as u64,
        _ => position(if op.is_cast() { &codes::CASTS[..] } else { &codes::INT_BINARY_OPS }, op),
    }
}

pub(super) fn flags_field(op: Op, ty: Type, flags: Flags) -> u64 {
    // `FAST` is the one bit of old that stood for all the others.
    let bits = codes::flag_bits(op.allowed_flags(ty)).iter().enumerate();
    bits.filter(|&(_, &flag)| flag != Flags::FAST && flags.contains(flag)).map(|(bit, _)| 1 << bit).sum()
}

impl Writer {
    /// A type's parts come before it.
    pub(super) fn ty(&mut self, ty: Type) -> u64 {
        if !self.types.0.contains(&ty) {
            self.type_record(ty);
        }
        self.types.of(ty)
    }

    fn type_record(&mut self, ty: Type) -> (u64, Vec<u64>) {
        let mut parts = |first: u64, parts: &[Type]| {
            [first].into_iter().chain(parts.iter().map(|&part| self.ty(part))).collect()
        };
        match ty.kind() {
            TypeKind::Void => (ty::VOID, Vec::new()),
            TypeKind::Half => (ty::HALF, Vec::new()),
            TypeKind::BFloat => (ty::BFLOAT, Vec::new()),
            TypeKind::Float => (ty::FLOAT, Vec::new()),
            TypeKind::Double => (ty::DOUBLE, Vec::new()),
            TypeKind::Metadata => (ty::METADATA, Vec::new()),
            TypeKind::Token => (ty::TOKEN, Vec::new()),
            TypeKind::Label => (ty::LABEL, Vec::new()),
            TypeKind::Opaque => (ty::OPAQUE, vec![0]),
            TypeKind::Int(bits) => (ty::INTEGER, vec![bits.into()]),
            TypeKind::Ptr(space) => (ty::POINTER, vec![space.into()]),
            TypeKind::Vector(element, lanes) => (ty::VECTOR, parts(lanes.into(), &[element])),
            TypeKind::Array(element, len) => (ty::ARRAY, parts(len, &[element])),
            TypeKind::Struct { fields, packed } => (ty::STRUCT, parts(packed.into(), fields)),
            TypeKind::Function { ret, params, variadic } => {
                (ty::FUNCTION, parts(variadic.into(), &[&[ret], params].concat()))
            }
        }
    }

    pub(super) fn types_block(&mut self) -> Block {
        let mut out = Block::new(block::TYPES);
        out.record(ty::COUNT, [self.types.len()]);
        for ty in self.types.0.clone() {
            let (code, operands) = self.type_record(ty);
            out.record(code, operands);
        }
        out
    }

    pub(super) fn constant(&mut self, constant: &Constant) -> u64 {
        match constant.as_global() {
            Some(name) => self.globals.of(name.clone()),
            None => self.globals.len() + self.constants.of(constant.clone()),
        }
    }

    /// The table grows while it is written.
    pub(super) fn constants_block(&mut self) -> Block {
        let (mut out, mut current_ty) = (Block::new(block::CONSTANTS), None);
        for index in 0.. {
            let Some(constant) = self.constants.0.get_index(index).cloned() else { break };
            // Inline assembly is in the table with its function type, but is a pointer.
            let ty = if matches!(constant.kind, ConstKind::Asm(_)) { Type::ptr(0) } else { constant.ty };
            if current_ty.replace(ty) != Some(ty) {
                out.record(constant::SET_TYPE, [self.ty(ty)]);
            }
            let (code, operands) = self.constant_record(&constant);
            out.record(code, operands);
        }
        out
    }

    fn constant_record(&mut self, value: &Constant) -> (u64, Vec<u64>) {
        let words =
            |words: &[u64]| (constant::WIDE_INTEGER, words.iter().map(|&word| signed(word as i64)).collect());
        match &value.kind {
            ConstKind::Int(bits) if value.ty.bits() <= 64 => {
                (constant::INTEGER, vec![signed(sign_extend(*bits, value.ty.bits()) as i64)])
            }
            ConstKind::Int(bits) => words(&[*bits as u64, (bits >> 64) as u64]),
            ConstKind::WideInt(all) => words(all),
            ConstKind::Float(bits) => (constant::FLOAT, vec![*bits]),
            ConstKind::Zero => (constant::NULL, Vec::new()),
            ConstKind::Undef => (constant::UNDEF, Vec::new()),
            ConstKind::Poison => (constant::POISON, Vec::new()),
            ConstKind::Aggregate(members) => {
                (constant::AGGREGATE, members.iter().map(|member| self.constant(member)).collect())
            }
            ConstKind::Bytes(bytes) => (constant::STRING, bytes.iter().map(|&byte| byte.into()).collect()),
            ConstKind::Expr(expr) => self.expression_record(expr, value.ty),
            ConstKind::Asm(asm) => {
                let texts = [&asm.text, &asm.constraints]
                    .into_iter()
                    .flat_map(|text| [text.len() as u64].into_iter().chain(characters(text)));
                (
                    constant::ASM,
                    [self.ty(value.ty), asm.side_effects.into()].into_iter().chain(texts).collect(),
                )
            }
            ConstKind::Global(_) | ConstKind::Metadata(_) => unreachable!("these are not in the table"),
        }
    }

    fn expression_record(&mut self, expr: &ConstExpr, ty: Type) -> (u64, Vec<u64>) {
        let typed: Vec<u64> =
            expr.operands.iter().flat_map(|operand| [self.ty(operand.ty), self.constant(operand)]).collect();
        let flags = flags_field(expr.op, ty, expr.flags);
        match (expr.op, &typed[..]) {
            (Op::Gep(source), _) => (constant::GEP, [&[self.ty(source), flags], &typed[..]].concat()),
            (Op::ExtractElement, _) => (constant::EXTRACT_ELEMENT, typed),
            (Op::InsertElement, &[_, vector, _, element, ty, index]) => {
                (constant::INSERT_ELEMENT, vec![vector, element, ty, index])
            }
            (Op::ShuffleVector, &[ty, a, _, b, _, mask]) => (constant::SHUFFLE, vec![ty, a, b, mask]),
            (Op::Select, &[_, condition, _, a, _, b]) => (constant::SELECT, vec![condition, a, b]),
            (Op::ICmp(_) | Op::FCmp(_), &[ty, a, _, b]) => {
                (constant::COMPARE, vec![ty, a, b, op_field(expr.op)])
            }
            (op, &[_, a, _, b]) => (constant::BINARY, vec![op_field(op), a, b, flags]),
            (op, _) => (constant::CAST, [&[op_field(op)], &typed[..]].concat()),
        }
    }

    /// Strings come first.
    pub(super) fn metadata(&mut self, metadata: &Metadata, owner: u32) -> u64 {
        match metadata {
            Metadata::String(text) => self.strings.of(text.clone()),
            _ => {
                self.strings.len()
                    + self.nodes.of((if metadata.has_distinct() { owner } else { 0 }, metadata.clone()))
            }
        }
    }

    /// Pairs of a kind and a node.
    pub(super) fn attachments(&mut self, attachments: &Attachments) -> Vec<u64> {
        attachments
            .iter()
            .flat_map(|(kind, node)| [self.kinds.of(kind.clone()), self.metadata(node, self.owner)])
            .collect()
    }

    pub(super) fn metadata_block(&mut self, tail: Block) -> Block {
        let mut out = Block::new(block::METADATA);
        if self.strings.len() != 0 {
            let mut blob = Bits::default();
            self.strings.0.iter().for_each(|text| blob.vbr(text.len() as u64, 6));
            blob.align();
            let fields = [self.strings.len(), blob.bytes.len() as u64];
            blob.bytes.extend(self.strings.0.iter().flat_map(|text| text.bytes()));
            out.blob(metadata::STRINGS, &fields, blob.bytes);
        }
        for index in 0.. {
            let Some((owner, node)) = self.nodes.0.get_index(index).cloned() else { break };
            if let Some(constant) = node.as_constant() {
                out.record(metadata::VALUE, [self.ty(constant.ty), self.constant(constant)]);
                continue;
            }
            let distinct = matches!(&node, Metadata::Node(node) if node.distinct.is_some());
            let operands = node.operands().iter().map(|operand| match operand {
                Metadata::Null => 0,
                _ if operand.dangles(|name| self.globals.0.contains(name)) => 0,
                Metadata::Itself => self.strings.len() + index as u64 + 1,
                _ => self.metadata(operand, owner) + 1,
            });
            out.record(if distinct { metadata::DISTINCT_NODE } else { metadata::NODE }, operands);
        }
        out.append(tail);
        out
    }
}
