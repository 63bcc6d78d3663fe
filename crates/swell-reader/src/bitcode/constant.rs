//! Constants, which may refer to later ones and so are made on demand.

use swell_ir::{ConstKind, Constant, Hashed, InlineAsm, Op, Type, TypeKind};

use super::codes::{self, constant as code};
use super::stream::{Fields, Stream, text_of};
use super::{Resolver, Table, damaged, fault, fields, too_deep, unsupported};
use crate::{MAX_DEPTH, Result, upgrade};

/// How many members a constant may have with all that it shares written out.
const MAX_MEMBERS: u64 = 1 << 27;

/// A constant with the measures that keep recursion over it bounded.
#[derive(Clone)]
pub(super) struct Built {
    constant: Constant,
    depth: u32,
    members: u64,
}

impl Table<Built> {
    pub(super) fn read_constants(&mut self, mut stream: Stream<'_>) -> Result<()> {
        let mut ty = None;
        while let Some(code) = stream.next_record()? {
            match code {
                code::SET_TYPE => ty = stream.operands.first().copied(),
                _ => self.push(code, ty.unwrap_or(IMPLIED_I32), &stream.operands),
            }
        }
        Ok(())
    }
}

/// The type of the constants before the first `SET_TYPE`.
const IMPLIED_I32: u64 = u64::MAX;

impl Resolver<'_> {
    /// A global or a constant, by its value number.
    pub(super) fn constant(&mut self, id: u64) -> Result<Constant> {
        self.built(id).map(|built| built.constant)
    }

    fn built(&mut self, id: u64) -> Result<Built> {
        let (module, local) = (self.module, self.local);
        if let Some(global) = module.globals.get(id as usize) {
            let name = module.name_at(id as usize).clone();
            if global.builtin.is_some() {
                return Err(fault(format!("the intrinsic `@{name}` can only be called")));
            }
            return Ok(Built { constant: Constant::global(name, global.space), depth: 0, members: 1 });
        }
        let in_module = module.constants.get(id);
        let (record, fields) = in_module
            .or_else(|| local.constants.get(id))
            .ok_or_else(|| damaged(&format!("there is no constant number {id}")))?;
        if let Some(built) = record.made.get() {
            return Ok(built.clone());
        }
        let ty = if record.ty == IMPLIED_I32 { Type::I32 } else { module.types.of_value(record.ty)? };
        let built = match leaf(record.code, ty, fields)? {
            Some(constant) => Built { members: constant.children().len() as u64 + 1, constant, depth: 0 },
            None => self.nested(|resolver| resolver.composite(record.code, ty, fields))?,
        };
        if built.constant.ty != ty {
            return Err(damaged(&format!("a constant does not fit its type `{ty}`")));
        }
        Ok(record.made.get_or_init(|| built).clone())
    }

    fn composite(&mut self, code: u64, ty: Type, fields: Fields<'_>) -> Result<Built> {
        let (op, flags, ids) = self.operation(code, ty, fields)?;
        let (mut operands, mut depth, mut members) = (Vec::with_capacity(ids.len()), 0, 1);
        for id in ids {
            let operand = self.built(id)?;
            (depth, members) = (depth.max(operand.depth + 1), members + operand.members);
            operands.push(operand.constant);
        }
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        if members > MAX_MEMBERS {
            return Err(unsupported(&format!("a constant of more than {MAX_MEMBERS} members")));
        }
        let constant = match op {
            Some(op) => upgrade::constant_expr(op, fields::flags(op, ty, flags), ty, operands),
            None => aggregate(ty, operands)?,
        };
        Ok(Built { constant, depth, members })
    }

    /// An expression's operation, flags field and operands. An aggregate has no operation.
    fn operation(&self, code: u64, ty: Type, mut fields: Fields<'_>) -> Result<(Option<Op>, u64, Vec<u64>)> {
        let [a, b, c, d] = fields.padded();
        let (op, flags, ids) = match code {
            code::AGGREGATE => return Ok((None, 0, fields.0.to_vec())),
            code::BINARY => (fields::binary_op(a, ty)?, d, vec![b, c]),
            code::CAST => (*fields::select(&codes::CASTS, a, "cast")?, 0, vec![c]),
            code::SELECT => (Op::Select, 0, vec![a, b, c]),
            code::EXTRACT_ELEMENT => (Op::ExtractElement, 0, vec![b, d]),
            code::INSERT_ELEMENT => (Op::InsertElement, 0, vec![a, b, d]),
            code::SHUFFLE => (Op::ShuffleVector, 0, vec![b, c, d]),
            code::COMPARE => (fields::comparison(d)?, 0, vec![b, c]),
            code::OLD_GEP | code::OLD_INBOUNDS_GEP | code::OLD_RANGED_GEP | code::RANGED_GEP | code::GEP => {
                let source = self.module.types.of_value(fields.next()?)?;
                let flags = match code {
                    code::OLD_GEP | code::OLD_INBOUNDS_GEP => u64::from(code == code::OLD_INBOUNDS_GEP),
                    code::OLD_RANGED_GEP => fields.next()? & 1,
                    _ => fields.next()?,
                };
                if code == code::RANGED_GEP {
                    let bits = fields.next()?;
                    super::attrs::read_range(&mut fields, bits)?;
                }
                (Op::Gep(source), flags, fields.0.iter().copied().skip(1).step_by(2).collect())
            }
            code::LOCAL_EQUIVALENT | code::NO_CFI => (Op::BitCast, 0, vec![b]),
            code::BLOCK_ADDRESS => return Err(unsupported("`blockaddress`")),
            _ => return Err(unsupported(&format!("the kind of constant numbered {code}"))),
        };
        Ok((Some(op), flags, ids))
    }
}

/// Checks the members first, as making the constant may forget them.
fn aggregate(ty: Type, members: Vec<Constant>) -> Result<Constant> {
    let fits = (ty.is_vector() || ty.is_aggregate())
        && members.len() as u64 == ty.member_count()
        && (0..).zip(&members).all(|(index, member)| ty.member(index) == Some(member.ty));
    if fits {
        Ok(Constant::aggregate(ty, members))
    } else {
        Err(damaged(&format!("a constant does not fit its type `{ty}`")))
    }
}

/// A constant that refers to no other.
fn leaf(code: u64, ty: Type, mut fields: Fields<'_>) -> Result<Option<Constant>> {
    let scalar = ty.scalar();
    Ok(Some(match (code, ty.kind()) {
        (code::NULL, _) => Constant::zero(ty),
        (code::UNDEF, _) => Constant::undef(ty),
        (code::POISON, _) => Constant::poison(ty),
        (code::INTEGER, _) if scalar.is_int() => Constant::int(ty, fields::signed(fields.next()?).into()),
        (code::WIDE_INTEGER, _) if scalar.is_int() => Constant::splat(
            ty,
            Constant::from_words(scalar, fields.0.iter().map(|&word| fields::signed(word) as u64).collect()),
        ),
        (code::FLOAT, _) if scalar.is_float() => Constant::from_bits(ty, fields.next()?.into()),
        (code::FLOAT, _) if ty == upgrade::quad::TYPE => {
            upgrade::quad::constant(u128::from(fields.next()?) | u128::from(fields.next()?) << 64)
        }
        (code::STRING | code::C_STRING, _) => Constant::bytes(
            fields.0.iter().map(|&byte| byte as u8).chain((code == code::C_STRING).then_some(0)).collect(),
        ),
        (code::DATA, TypeKind::Array(element, _) | TypeKind::Vector(element, _))
            if element.is_int() || element.is_float() =>
        {
            aggregate(ty, fields.0.iter().map(|&bits| Constant::from_bits(element, bits.into())).collect())?
        }
        (code::ASM, _) => {
            let (_, flags) = (fields.next()?, fields.next()?);
            let mut text = || fields.next().and_then(|length| fields.take(length)).map(text_of);
            let asm = InlineAsm { text: text()?, constraints: text()?, side_effects: flags & 1 != 0 };
            Constant { ty, kind: ConstKind::Asm(Hashed::new(asm)) }
        }
        _ => return Ok(None),
    }))
}
