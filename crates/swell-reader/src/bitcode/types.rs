//! The type table. A type that swell lacks is an error only where it is used.

use swell_ir::{Type, TypeKind};

use super::codes::ty;
use super::stream::{Fields, Stream};
use super::{damaged, fields, too_deep, unsupported};
use crate::{MAX_DEPTH, MAX_WEIGHT, Result};

/// Each with the number of its parts.
#[derive(Default)]
pub(super) struct Types(Vec<Result<(Type, u32)>>);

impl Types {
    #[inline]
    pub(super) fn get(&self, id: u64) -> Result<Type> {
        self.weighed(id).map(|(ty, _)| ty)
    }

    /// The type of a value or of a member.
    #[inline]
    pub(super) fn of_value(&self, id: u64) -> Result<Type> {
        let ty = self.get(id)?;
        if ty.bits() == 0 && matches!(ty.kind(), TypeKind::Void | TypeKind::Label | TypeKind::Function { .. })
        {
            return Err(damaged(&format!("a value has the type `{ty}`")));
        }
        Ok(ty)
    }

    #[inline]
    fn weighed(&self, id: u64) -> Result<(Type, u32)> {
        fields::select(&self.0, id, "type")?.clone()
    }

    pub(super) fn read(mut stream: Stream<'_>) -> Result<Types> {
        let (mut types, mut is_barrier) = (Types::default(), false);
        while let Some(code) = stream.next_record()? {
            match code {
                ty::COUNT => {}
                ty::STRUCT_NAME => {
                    is_barrier =
                        stream.operands.iter().copied().eq("amdgcn.named.barrier".bytes().map(u64::from))
                }
                ty::TARGET if is_barrier => types.0.push(Ok((Type::NAMED_BARRIER, 1))),
                _ => types.0.push(types.make(code, Fields(&stream.operands))),
            }
        }
        Ok(types)
    }

    fn make(&self, code: u64, mut fields: Fields<'_>) -> Result<(Type, u32)> {
        let limited = |number: u64, what: &str| match u32::try_from(number) {
            Ok(number @ 1..=Type::LIMIT) => Ok(number),
            _ => Err(unsupported(&format!("{what} of {number}"))),
        };
        let simple = match code {
            ty::VOID => Type::VOID,
            ty::HALF => Type::F16,
            ty::BFLOAT => Type::BF16,
            ty::FLOAT => Type::F32,
            ty::DOUBLE => Type::F64,
            ty::LABEL => Type::LABEL,
            ty::OPAQUE => Type::OPAQUE,
            ty::METADATA => Type::METADATA,
            ty::TOKEN => Type::TOKEN,
            ty::INTEGER | ty::BYTE => Type::int(limited(fields.next()?, "an integer width")?),
            ty::POINTER => Type::ptr(fields::space(fields.next()?)?),
            ty::TYPED_POINTER => Type::ptr(fields::space(fields.padded::<2>()[1])?),
            ty::VECTOR => match fields.padded() {
                [lanes, element, 0] if self.get(element)?.is_scalar() => {
                    Type::vector(self.get(element)?, limited(lanes, "a vector length")?)
                }
                [.., 0] => return Err(damaged("a vector's elements are not scalars")),
                _ => return Err(unsupported("a scalable vector (`vscale`)")),
            },
            ty::ARRAY | ty::STRUCT | ty::NAMED_STRUCT | ty::FUNCTION => {
                return self.make_compound(code, fields.next()?, fields.0);
            }
            ty::X86_FP80 => return Err(unsupported("`x86_fp80`")),
            ty::FP128 => crate::upgrade::quad::TYPE,
            ty::TARGET => return Err(unsupported("a `target` type")),
            _ => return Err(unsupported(&format!("the kind of type numbered {code}"))),
        };
        Ok((simple, 1))
    }

    /// `detail` is an array's length, or says whether a struct is packed or a function variadic.
    fn make_compound(&self, code: u64, detail: u64, parts: &[u64]) -> Result<(Type, u32)> {
        let weight = parts
            .iter()
            .try_fold(1_u32, |sum, &id| self.weighed(id).map(|(_, weight)| sum.saturating_add(weight)))?;
        let members = |ids: &[u64]| ids.iter().map(|&id| self.of_value(id)).collect::<Result<Vec<Type>>>();
        let ty = match (code, parts) {
            (ty::ARRAY, &[element]) => Type::array(self.of_value(element)?, detail),
            (ty::FUNCTION, [ret, params @ ..]) => {
                Type::function(self.get(*ret)?, &members(params)?, detail != 0)
            }
            (ty::ARRAY | ty::FUNCTION, _) => return Err(damaged("a type lacks a part")),
            _ => Type::structure(&members(parts)?, detail != 0),
        };
        match ty.depth() {
            _ if weight > MAX_WEIGHT => Err(unsupported(&format!("a type of more than {MAX_WEIGHT} parts"))),
            ..=MAX_DEPTH => Ok((ty, weight)),
            _ => Err(too_deep()),
        }
    }
}
