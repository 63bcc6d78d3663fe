//! Decodes the records of instructions.

use smallvec::{SmallVec, smallvec};
use swell_ir::spelling::RMW_OPS;
use swell_ir::{
    Access, Block, CallConv, CallSite, ConstKind, Constant, Flags, Hashed, Intrinsic, Metadata, Op, Ordering,
    Scope, TailKind, Type, TypeKind, Value, result_type,
};

use super::body::BodyReader;
use super::codes::{self, call, inst as code};
use super::fields::{self, select};
use super::stream::Fields;
use super::{damaged, fault, unsupported};
use crate::upgrade::Builtin;
use crate::{Result, upgrade};

type Operands = SmallVec<[Value; 8]>;

impl BodyReader<'_> {
    /// `None` if the instruction has become nothing.
    pub(super) fn instruction(&mut self, code: u64, mut fields: Fields<'_>) -> Result<Option<Value>> {
        let fields = &mut fields;
        let value = match code {
            code::CALL => return self.call(fields),
            code::LOAD
            | code::ATOMIC_LOAD
            | code::STORE
            | code::ATOMIC_STORE
            | code::ATOMIC_RMW
            | code::CMPXCHG => self.access(code, fields),
            code::ALLOCA => self.alloca(fields),
            code::PHI => self.phi(fields),
            code::BR | code::SWITCH | code::RET | code::UNREACHABLE => self.terminator(code, fields),
            code::FENCE => {
                let (ordering, scope) = self.ordering(fields.next()?, fields.next()?)?;
                self.emit(Op::Fence(ordering, scope), None, 0, &[])
            }
            code::GEP => {
                let (flags, source) = (fields.next()?, self.module.types.of_value(fields.next()?)?);
                let operands = self.remaining_values(fields)?;
                self.emit(Op::Gep(source), None, flags, &operands)
            }
            code::EXTRACT_VALUE | code::INSERT_VALUE => self.aggregate_access(code, fields),
            code::INVOKE => Err(unsupported("`invoke`")),
            code::VA_ARG => {
                let list_type = self.module.types.of_value(fields.next()?)?;
                let (list, ty) =
                    (self.value(fields, list_type)?, self.module.types.of_value(fields.next()?)?);
                Ok(upgrade::next_argument(&mut self.out, list, ty))
            }
            code::INDIRECT_BR => Err(unsupported("`indirectbr`")),
            code::CALL_BR => Err(unsupported("`callbr`")),
            _ => self.operation(code, fields),
        };
        value.map(Some)
    }

    /// `ty` is needed only where the operands do not decide it.
    #[inline]
    fn emit(&mut self, op: Op, ty: Option<Type>, flags: u64, operands: &[Value]) -> Result<Value> {
        let types = || operands.iter().map(|&operand| self.out.ty(operand)).collect::<SmallVec<[Type; 8]>>();
        let ty = ty
            .or_else(|| result_type(op, &types()))
            .ok_or_else(|| damaged(&format!("`{}` has wrong operands", op.keyword())))?;
        if let Some(result) = upgrade::quad::operation(&mut self.out, op, ty, operands) {
            return result.map_err(fault);
        }
        Ok(self.out.push(op, ty, fields::flags(op, ty, flags), operands, &[]))
    }

    fn remaining_values(&mut self, fields: &mut Fields<'_>) -> Result<Operands> {
        let mut operands = Operands::new();
        while !fields.0.is_empty() {
            operands.push(self.typed_value(fields)?);
        }
        Ok(operands)
    }

    /// Arithmetic, comparisons, casts and vector operations. Each may end in flags.
    fn operation(&mut self, code: u64, fields: &mut Fields<'_>) -> Result<Value> {
        let known = [
            code::BINARY,
            code::CAST,
            code::COMPARE,
            code::SELECT,
            code::EXTRACT_ELEMENT,
            code::INSERT_ELEMENT,
            code::SHUFFLE,
            code::UNARY,
            code::FREEZE,
        ];
        if !known.contains(&code) {
            return Err(unsupported(&format!("the kind of instruction numbered {code}")));
        }
        let first = self.typed_value(fields)?;
        let (ty, mut result) = (self.out.ty(first), None);
        let mut operands: Operands = smallvec![first];
        match code {
            code::BINARY | code::COMPARE | code::SELECT | code::SHUFFLE => {
                operands.push(self.value(fields, ty)?)
            }
            code::INSERT_ELEMENT => operands.push(self.value(fields, ty.scalar())?),
            code::CAST => result = Some(self.module.types.of_value(fields.next()?)?),
            _ => {}
        }
        match code {
            code::SELECT => operands.insert(0, self.typed_value(fields)?),
            code::EXTRACT_ELEMENT | code::INSERT_ELEMENT | code::SHUFFLE => {
                operands.push(self.typed_value(fields)?)
            }
            _ => {}
        }
        let op = match code {
            code::BINARY => {
                fields::binary_op(fields.next()?, if ty == upgrade::quad::TYPE { Type::F64 } else { ty })?
            }
            code::CAST => *select(&codes::CASTS, fields.next()?, "cast")?,
            code::COMPARE => fields::comparison(fields.next()?)?,
            code::UNARY => *select(&[Op::FNeg], fields.next()?, "operation")?,
            code::SELECT => Op::Select,
            code::EXTRACT_ELEMENT => Op::ExtractElement,
            code::INSERT_ELEMENT => Op::InsertElement,
            code::SHUFFLE => Op::ShuffleVector,
            _ => Op::Freeze,
        };
        self.emit(op, result, fields.optional().unwrap_or(0), &operands)
    }

    fn aggregate_access(&mut self, code: u64, fields: &mut Fields<'_>) -> Result<Value> {
        let mut operands: Operands = smallvec![self.typed_value(fields)?];
        let (op, ty) = match code {
            code::EXTRACT_VALUE => (
                Op::ExtractValue,
                fields.0.iter().try_fold(self.out.ty(operands[0]), |ty, &index| ty.member(index)),
            ),
            _ => {
                operands.push(self.typed_value(fields)?);
                (Op::InsertValue, None)
            }
        };
        operands.extend(
            fields.0.iter().map(|&index| self.out.constant(Constant::from_bits(Type::I32, index.into()))),
        );
        self.emit(op, ty, 0, &operands)
    }

    fn phi(&mut self, fields: &mut Fields<'_>) -> Result<Value> {
        let ty = self.module.types.of_value(fields.next()?)?;
        let (pairs, flags) = fields.0.as_chunks();
        let mut entries = SmallVec::<[(Value, Block); 4]>::new();
        for &[value, block] in pairs {
            entries.push((
                self.value_by_id(self.absolute(fields::signed(value) as u64), Some(ty))?,
                self.block(block)?,
            ));
        }
        let flags = fields::flags(Op::Phi, ty, flags.first().copied().unwrap_or(0));
        self.out
            .push_phi(ty, flags, &entries)
            .ok_or_else(|| fault("a phi has two different values for one predecessor".into()))
    }

    fn terminator(&mut self, code: u64, fields: &mut Fields<'_>) -> Result<Value> {
        let (mut operands, mut targets) = (Operands::new(), SmallVec::<[Block; 4]>::new());
        let op = match (code, fields.0.len()) {
            (code::BR, 1) => {
                targets.push(self.block(fields.next()?)?);
                Op::Br
            }
            (code::BR, _) => {
                targets.extend([self.block(fields.next()?)?, self.block(fields.next()?)?]);
                operands.push(self.value(fields, Type::I1)?);
                Op::CondBr
            }
            (code::SWITCH, _) => {
                let ty = self.module.types.of_value(fields.next()?)?;
                operands.push(self.value(fields, ty)?);
                targets.push(self.block(fields.next()?)?);
                while let Some(case) = fields.optional() {
                    operands.push(self.value_by_id(case as u32, Some(ty))?);
                    targets.push(self.block(fields.next()?)?);
                }
                Op::Switch
            }
            (code::RET, _) => {
                operands = self.remaining_values(fields)?;
                Op::Ret
            }
            _ => Op::Unreachable,
        };
        Ok(self.out.push(op, Type::VOID, Flags::empty(), &operands, &targets))
    }

    fn alloca(&mut self, fields: &mut Fields<'_>) -> Result<Value> {
        let (allocated, count_ty) =
            (self.module.types.of_value(fields.next()?)?, self.module.types.of_value(fields.next()?)?);
        let (count, packed) = (self.value_by_id(fields.next()? as u32, Some(count_ty))?, fields.next()?);
        let align = fields::align(packed & 31 | packed >> 8 << 5)?.unwrap_or_else(|| allocated.align());
        let space = fields.optional().map_or(Ok(self.module.alloca_space), fields::space)?;
        Ok(upgrade::alloca(&mut self.out, allocated, align, count, Type::ptr(space)))
    }

    fn ordering(&self, ordering: u64, scope: u64) -> Result<(Ordering, Scope)> {
        let scope = select(&self.module.scopes, scope, "scope")?
            .as_ref()
            .map_err(|name| fault(format!("`\"{name}\"` is not a scope of AMD GPUs")))?;
        Ok((*select(&codes::ORDERINGS, ordering, "ordering")?, *scope))
    }

    fn access(&mut self, code: u64, fields: &mut Fields<'_>) -> Result<Value> {
        let pointer = self.typed_value(fields)?;
        let is_load = matches!(code, code::LOAD | code::ATOMIC_LOAD);
        let value = if is_load { pointer } else { self.typed_value(fields)? };
        let ty = if is_load { self.module.types.of_value(fields.next()?)? } else { self.out.ty(value) };
        let new = if code == code::CMPXCHG { self.value(fields, ty)? } else { value };
        let [a, b, c, d, e, f] = fields.padded();
        let [align, volatile, ordering, scope] = match code {
            code::ATOMIC_RMW => [e, b, c, d],
            code::CMPXCHG => [f, a, b, c],
            _ => [a, b, c, d],
        };
        let (ordering, scope) = if matches!(code, code::LOAD | code::STORE) {
            (Ordering::NotAtomic, Scope::SYSTEM)
        } else {
            self.ordering(ordering, scope)?
        };
        let access = Access {
            align: fields::align(align)?.unwrap_or_else(|| ty.align()),
            volatile: volatile != 0,
            ordering,
            scope,
        };
        match code {
            _ if is_load => self.emit(Op::Load(access), Some(ty), 0, &[pointer]),
            code::ATOMIC_RMW => self.emit(
                Op::AtomicRmw(select(RMW_OPS.0, a, "atomic operation")?.0, access),
                Some(ty),
                0,
                &[pointer, value],
            ),
            code::CMPXCHG => {
                let op =
                    Op::CmpXchg { access, failure: *select(&codes::ORDERINGS, d, "ordering")?, weak: e != 0 };
                self.emit(op, None, 0, &[pointer, value, new])
            }
            _ => self.emit(Op::Store(access), Some(Type::VOID), 0, &[value, pointer]),
        }
    }

    pub(super) fn bundle(&mut self, mut fields: Fields<'_>) -> Result<()> {
        let tag = select(&self.module.bundle_tags, fields.next()?, "operand bundle")?.clone();

        let operands = self.remaining_values(&mut fields)?;
        self.bundles.push((tag, operands.into_vec()));
        Ok(())
    }

    fn call(&mut self, fields: &mut Fields<'_>) -> Result<Option<Value>> {
        let (attrs, markers) = (fields.next()?, fields.next()?);
        let flags = if markers & call::HAS_FLAGS != 0 { fields.next()? } else { 0 };
        let TypeKind::Function { ret, params, variadic } = self.module.ty(fields.next()?)?.kind() else {
            return Err(damaged("a call has no function type"));
        };
        let builtin = fields
            .0
            .first()
            .and_then(|&callee| self.module.globals.get(self.absolute(callee) as usize)?.builtin);
        let callee =
            if builtin.is_some() { fields.next().map(|_| None)? } else { Some(self.typed_value(fields)?) };
        let mut args = Operands::new();
        if builtin != Some(Builtin::Debug) {
            for &ty in params {
                args.push(if ty == Type::METADATA {
                    self.metadata_argument(fields.next()?)?
                } else {
                    self.value(fields, ty)?
                });
            }
            args.extend(self.remaining_values(fields)?);
        }
        let mut site =
            self.site(attrs, markers & !call::HAS_FLAGS, variadic.then_some(params.len() as u32))?;
        for (tag, operands) in std::mem::take(&mut self.bundles) {
            if tag.as_str() == upgrade::CONVERGENCE_BUNDLE {
                operands.into_iter().for_each(|token| self.out.use_token(token));
                continue;
            }
            if builtin != Some(Builtin::Intrinsic(Intrinsic::Assume)) {
                return Err(unsupported(&format!("the operand bundle `\"{tag}\"`")));
            }
            site = site.edited(|site| site.bundles.push((tag, operands.len() as u32)));
            args.extend(operands);
        }
        let flags = fields::flags(Op::Call, ret, flags);
        if let Some(builtin) = builtin {
            return builtin.emit(&mut self.out, ret, flags, &args, Some(site)).map_err(fault);
        }
        args.extend(callee);
        let call = self.out.push(Op::Call, ret, flags, &args, &[]);
        self.out.set_call_site(site);
        Ok(Some(call))
    }

    fn metadata_argument(&mut self, relative: u64) -> Result<Value> {
        let metadata = self
            .resolver
            .metadata(self.absolute(relative).into())?
            .unwrap_or_else(|| Metadata::node(None, Vec::new()));
        Ok(self.out.constant(Constant { ty: Type::METADATA, kind: ConstKind::Metadata(metadata) }))
    }

    fn site(&mut self, attrs: u64, markers: u64, fixed_params: Option<u32>) -> Result<Hashed<CallSite>> {
        if let Some(site) = self.sites.get(&(attrs, markers, fixed_params)) {
            return Ok(site.clone());
        }
        let kinds = [
            (call::MUST_TAIL, TailKind::MustTail),
            (call::NO_TAIL, TailKind::NoTail),
            (call::TAIL, TailKind::Tail),
        ];
        let tail =
            kinds.into_iter().find(|(bit, _)| markers & bit != 0).map_or(TailKind::None, |(_, kind)| kind);
        let site = CallSite {
            conv: CallConv((markers >> 1) as u16 & 0x3ff),
            tail,
            fixed_params,
            attrs: self.module.attr_list(attrs)?,
            ..CallSite::default()
        };
        Ok(self.sites.entry((attrs, markers, fixed_params)).or_insert(Hashed::new(site)).clone())
    }
}
