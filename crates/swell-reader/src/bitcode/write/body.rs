//! Encodes a function's body.

use swell_ir::{
    Access, Body, ConstKind, Function, Inst, Name, Op, Ordering, SourceMap, TailKind, Type, Value, ValueKind,
};

use super::bits::{Block, characters, signed};
use super::tables::{flags_field, op_field};
use super::{Writer, align_field, position};
use crate::bitcode::codes::{self, block, call, inst as code, metadata};

struct BodyWriter<'a> {
    writer: &'a mut Writer,
    body: &'a Body,
    out: Block,
    first_param: u64,
    /// By instruction: the number of its value, or of the next one if it has none.
    ids: Vec<u64>,
    /// That of the instruction being written.
    current: u64,
    fields: Vec<u64>,
}

/// The body is sealed, so instructions and blocks are numbered in order.
pub(super) fn write(writer: &mut Writer, function: &Function, body: &Body) -> Block {
    writer.owner += 1;
    let first_param = writer.globals.len() + writer.constants.len();
    let mut next = first_param + body.params().len() as u64;
    let ids = body
        .all_insts()
        .map(|inst| {
            let id = next;
            next += u64::from(body.ty(inst) != Type::VOID);
            id
        })
        .collect();
    let mut this = BodyWriter {
        writer,
        body,
        out: Block::new(block::FUNCTION),
        first_param,
        ids,
        current: 0,
        fields: Vec::new(),
    };
    this.out.record(code::BLOCK_COUNT, [body.block_count() as u64]);
    let mut attachments = Block::new(block::ATTACHMENTS);
    if !function.header.symbol.metadata.is_empty() {
        attachments.record(metadata::ATTACHMENT, this.writer.attachments(&function.header.symbol.metadata));
    }
    for inst in body.all_insts() {
        this.current = this.id(inst.into());
        let code = this.instruction(inst);
        this.out.record(code, this.fields.drain(..));
        if !body.attachments(inst).is_empty() {
            attachments.record(
                metadata::ATTACHMENT,
                [inst.as_u32().into()].into_iter().chain(this.writer.attachments(body.attachments(inst))),
            );
        }
    }
    function.source.iter().for_each(|source| this.names(source));
    this.out.block(attachments);
    this.out
}

impl BodyWriter<'_> {
    fn names(&mut self, source: &SourceMap) {
        let (body, mut out) = (self.body, Block::new(block::NAMES));
        let params = body.params().enumerate().map(|(index, param)| (param, source.params.get(index)));
        let results = body
            .all_insts()
            .filter(|&inst| body.ty(inst) != Type::VOID)
            .map(|inst| (inst.into(), source.inst_name(body.origin(inst))));
        let values = params.chain(results).map(|(value, name)| (1, self.id(value), name));
        let blocks = body.blocks().map(|block| (2, block.as_u32().into(), source.block_name(Some(block))));
        for (code, id, name) in values.chain(blocks) {
            name.into_iter().for_each(|name| out.record(code, [id].into_iter().chain(characters(name))));
        }
        self.out.block(out);
    }

    fn id(&mut self, value: Value) -> u64 {
        match (value.kind(), self.body.as_constant(value)) {
            (ValueKind::Inst(inst), _) => self.ids[inst.as_u32() as usize],
            (_, Some(constant)) => match &constant.kind {
                ConstKind::Metadata(metadata) => self.writer.metadata(metadata, self.writer.owner),
                _ => self.writer.constant(constant),
            },
            (ValueKind::Param(index) | ValueKind::Const(index), _) => self.first_param + index as u64,
        }
    }

    fn push_relative(&mut self, id: u64) {
        self.fields.push((self.current as u32).wrapping_sub(id as u32).into());
    }

    fn push_type(&mut self, ty: Type) {
        self.fields.push(self.writer.ty(ty));
    }

    /// One letter for each operand, the last for all the rest: `t` if it needs its type when it is
    /// defined later, and `v` if the instruction implies that.
    fn push_values(&mut self, form: &[u8], values: &[Value]) {
        for (index, &value) in values.iter().enumerate() {
            let (id, ty) = (self.id(value), self.writer.ty(self.body.ty(value)));
            self.push_relative(id);
            if form[index.min(form.len() - 1)] == b't' && id >= self.current {
                self.fields.push(ty);
            }
        }
    }

    /// Fills `fields`, and returns the record's code.
    fn instruction(&mut self, inst: Inst) -> u64 {
        let body = self.body;
        let (head, operands) = (body.head(inst), body.operands(inst));
        let flags = flags_field(head.op, head.ty, head.flags);
        let (code, form, values): (u64, &[u8], &[Value]) = match (head.op, operands) {
            (Op::Call | Op::Intrinsic(_), _) => return self.call(inst, flags),
            (Op::Phi | Op::Br | Op::CondBr | Op::Switch, _) => return self.with_blocks(inst, flags),
            (op, _) if op.is_binary() => (code::BINARY, b"tv", operands),
            (op, _) if op.is_cast() => (code::CAST, b"t", operands),
            (Op::ICmp(_) | Op::FCmp(_), _) => (code::COMPARE, b"tv", operands),
            (Op::FNeg, _) => (code::UNARY, b"t", operands),
            (Op::Freeze, _) => (code::FREEZE, b"t", operands),
            (Op::Select, &[condition, a, b]) => (code::SELECT, b"tvt", &[a, b, condition]),
            (Op::ExtractElement, _) => (code::EXTRACT_ELEMENT, b"t", operands),
            (Op::InsertElement, _) => (code::INSERT_ELEMENT, b"tvt", operands),
            (Op::ShuffleVector, _) => (code::SHUFFLE, b"tvt", operands),
            (Op::ExtractValue, _) => (code::EXTRACT_VALUE, b"t", &operands[..1]),
            (Op::InsertValue, _) => (code::INSERT_VALUE, b"t", &operands[..2]),
            (Op::Gep(source), _) => {
                self.fields.extend([flags, self.writer.ty(source)]);
                (code::GEP, b"t", operands)
            }
            (Op::Load(access), _) => (
                if access.ordering == Ordering::NotAtomic { code::LOAD } else { code::ATOMIC_LOAD },
                b"t",
                operands,
            ),
            (Op::Store(access), &[value, pointer]) => (
                if access.ordering == Ordering::NotAtomic { code::STORE } else { code::ATOMIC_STORE },
                b"t",
                &[pointer, value],
            ),
            (Op::AtomicRmw(..), _) => (code::ATOMIC_RMW, b"t", operands),
            (Op::CmpXchg { .. }, _) => (code::CMPXCHG, b"ttv", operands),
            (Op::Alloca(..), _) => (code::ALLOCA, b"", &[]),
            (Op::Fence(..), _) => (code::FENCE, b"", &[]),
            (Op::Ret, _) => (code::RET, b"t", operands),
            _ => (code::UNREACHABLE, b"", &[]),
        };
        self.push_values(form, values);
        self.push_details(inst, &operands[values.len()..]);
        self.fields.extend(Some(flags).filter(|&flags| flags != 0 && code != code::GEP));
        code
    }

    /// What follows the operands. `rest` are those that were not written.
    fn push_details(&mut self, inst: Inst, rest: &[Value]) {
        let (op, ty) = (self.body.op(inst), self.body.ty(inst));
        if op.is_cast() || matches!(op, Op::Load(_)) {
            self.push_type(ty);
        }
        match (op, op.access()) {
            (_, Some(access)) => self.push_access(op, access),
            (Op::FNeg, _) => self.fields.push(0),
            (Op::ExtractValue | Op::InsertValue, _) => self
                .fields
                .extend(rest.iter().filter_map(|&index| self.body.as_int(index)).map(|index| index as u64)),
            (Op::Fence(ordering, scope), _) => {
                self.fields.extend([position(&codes::ORDERINGS, ordering), self.writer.scopes.of(scope)])
            }
            (Op::Alloca(allocated, align), _) => {
                const EXPLICIT_TYPE: u64 = 1 << 6;
                let (count, align) = (self.id(rest[0]), align_field(Some(align)));
                [allocated, self.body.ty(rest[0])].into_iter().for_each(|ty| self.push_type(ty));
                self.fields.extend([
                    count,
                    align & 31 | EXPLICIT_TYPE | align >> 5 << 8,
                    ty.space().unwrap_or(0).into(),
                ]);
            }
            _ if op.is_binary() || op.is_cast() || matches!(op, Op::ICmp(_) | Op::FCmp(_)) => {
                self.fields.push(op_field(op))
            }
            _ => {}
        }
    }

    fn push_access(&mut self, op: Op, access: Access) {
        let (align, volatile) = (align_field(Some(access.align)), access.volatile.into());
        let (ordering, scope) =
            (position(&codes::ORDERINGS, access.ordering), self.writer.scopes.of(access.scope));
        match op {
            Op::AtomicRmw(rmw, _) => self.fields.extend([rmw as u64, volatile, ordering, scope, align]),
            Op::CmpXchg { failure, weak, .. } => self.fields.extend([
                volatile,
                ordering,
                scope,
                position(&codes::ORDERINGS, failure),
                weak.into(),
                align,
            ]),
            _ if access.ordering == Ordering::NotAtomic => self.fields.extend([align, volatile]),
            _ => self.fields.extend([align, volatile, ordering, scope]),
        }
    }

    /// Phis and branches.
    fn with_blocks(&mut self, inst: Inst, flags: u64) -> u64 {
        let (body, operands) = (self.body, self.body.operands(inst));
        let targets = body.block_operands(inst).iter().map(|block| u64::from(block.as_u32()));
        match body.op(inst) {
            Op::Phi => {
                self.push_type(body.ty(inst));
                for (pred, value) in body.incoming_per_edge(inst) {
                    let distance = self.current as i64 - self.id(value) as i64;
                    self.fields.extend([signed(distance), pred.as_u32().into()]);
                }
                self.fields.extend(Some(flags).filter(|&flags| flags != 0));
                code::PHI
            }
            Op::Switch => {
                self.push_type(body.ty(operands[0]));
                self.push_values(b"v", &operands[..1]);
                for (index, target) in targets.enumerate() {
                    let case = (index != 0).then(|| self.id(operands[index]));
                    self.fields.extend(case.into_iter().chain([target]));
                }
                code::SWITCH
            }
            _ => {
                self.fields.extend(targets);
                self.push_values(b"v", operands);
                code::BR
            }
        }
    }

    fn call(&mut self, inst: Inst, flags: u64) -> u64 {
        let (body, site) = (self.body, self.body.call_site(inst));
        for (tag, operands) in body.bundles(inst) {
            self.fields.push(self.writer.bundle_tags.of(tag.clone()));
            self.push_values(b"t", operands);
            self.out.record(code::BUNDLE, self.fields.drain(..));
        }
        let args = body.plain_args(inst);
        let (fixed, variable) =
            args.split_at(site.fixed_params.map_or(args.len(), |count| args.len().min(count as usize)));
        let params: Vec<Type> = fixed.iter().map(|&arg| body.ty(arg)).collect();
        let ty = Type::function(body.ty(inst), &params, site.fixed_params.is_some());
        let tail = match site.tail {
            TailKind::None => 0,
            TailKind::Tail => call::TAIL,
            TailKind::MustTail => call::TAIL | call::MUST_TAIL,
            TailKind::NoTail => call::NO_TAIL,
        };
        let markers = u64::from(site.conv.0) << 1
            | tail
            | call::EXPLICIT_TYPE
            | if flags != 0 { call::HAS_FLAGS } else { 0 };
        self.fields.extend([self.writer.attr_list(&site.attrs), markers]);
        self.fields.extend(Some(flags).filter(|&flags| flags != 0));
        self.push_type(ty);
        match (body.intrinsic(inst), body.callee(inst).and_then(|callee| body.as_constant(callee))) {
            (Some(intrinsic), _) => {
                let name = Name::new(&intrinsic.mangled_name(body.ty(inst), &params));
                self.writer.intrinsics.insert(name.clone(), ty);
                let id = self.writer.globals.of(name);
                self.push_relative(id);
            }
            // In bitcode, inline assembly has its call's type.
            (_, Some(asm @ swell_ir::Constant { kind: ConstKind::Asm(_), .. })) => {
                let id = self.writer.constant(&swell_ir::Constant { ty, kind: asm.kind.clone() });
                self.push_relative(id);
            }
            _ => self.push_values(b"t", &body.operands(inst)[args.len()..]),
        }
        self.push_values(b"v", fixed);
        self.push_values(b"t", variable);
        code::CALL
    }
}
