//! Types, with the typed pointers of old.

use swell_ir::{Type, TypeKind};

use super::lexer::Kind;
use super::number::decimal;
use super::parser::{Parser, error_at};
use crate::{MAX_DEPTH, MAX_WEIGHT, Result};

impl Parser<'_> {
    /// Any type, even `void` or a function's.
    pub(super) fn any_type(&mut self) -> Result<Type> {
        self.type_weight = self.type_weight.saturating_add(1);
        let mut ty = match self.token.word() {
            b"ptr" => {
                self.token.bump();
                Type::ptr(self.address_space()?.unwrap_or(0))
            }
            [] => self.nested(Self::compound_type)?,
            b"target" if self.token.peek().peek().spelling() == b"\"amdgcn.named.barrier\"" => {
                (0..3).for_each(|_| self.token.bump());
                self.expect(b',')?;
                // The scope is always the workgroup.
                self.token.bump();
                self.expect(b')').map(|()| Type::NAMED_BARRIER)?
            }
            word => {
                let ty = self.primitive_type(word)?;
                self.token.bump();
                ty
            }
        };
        while self.at_pointer_suffix() || self.at(b'(') {
            ty = self.type_suffix(ty)?;
        }
        Ok(ty)
    }

    /// The type of a value or of a member.
    #[inline]
    pub(super) fn ty(&mut self) -> Result<Type> {
        let token = self.token;
        let ty = self.any_type()?;
        if ty.bits() == 0 && matches!(ty.kind(), TypeKind::Void | TypeKind::Label | TypeKind::Function { .. })
        {
            return Err(error_at(&token, format!("a value cannot have the type `{ty}`")));
        }
        Ok(ty)
    }

    #[inline]
    fn at_pointer_suffix(&self) -> bool {
        self.at(b'*') || self.token.word() == b"addrspace"
    }

    fn type_suffix(&mut self, ty: Type) -> Result<Type> {
        if !self.eat(b'(') {
            let space = self.address_space()?.unwrap_or(0);
            return self.expect(b'*').map(|()| Type::ptr(space));
        }
        let params =
            self.nested(|p| p.list(b')', |p| if p.eat_word(b"...") { Ok(None) } else { p.ty().map(Some) }))?;
        let fixed: Vec<Type> = params.iter().copied().flatten().collect();
        self.shallow(Type::function(ty, &fixed, fixed.len() < params.len()))
    }

    #[inline]
    fn primitive_type(&self, word: &[u8]) -> Result<Type> {
        Ok(match word {
            b"i32" => Type::I32,
            b"float" => Type::F32,
            b"i64" => Type::I64,
            b"void" => Type::VOID,
            b"half" => Type::F16,
            b"bfloat" => Type::BF16,
            b"double" => Type::F64,
            b"metadata" => Type::METADATA,
            b"token" => Type::TOKEN,
            b"label" => Type::LABEL,
            // The byte types that came after LLVM 22 are read as integers.
            [b'i' | b'b', digits @ ..] if digits.first().is_some_and(u8::is_ascii_digit) => {
                match decimal(digits) {
                    Some(bits @ 1..) if bits <= Type::LIMIT.into() => Type::int(bits as u32),
                    _ => {
                        return Err(
                            self.error(format!("an integer's width must be from 1 to {}", Type::LIMIT))
                        );
                    }
                }
            }
            b"fp128" => crate::upgrade::quad::TYPE,
            b"x86_fp80" | b"ppc_fp128" | b"x86_amx" | b"x86_mmx" | b"target" => {
                return Err(self.unsupported());
            }
            _ => return Err(self.unexpected("a type")),
        })
    }

    fn compound_type(&mut self) -> Result<Type> {
        let ty = match self.token.kind {
            Kind::Local => return self.named_type(),
            Kind::Punct(b'<') if self.token.peek().kind != Kind::Punct(b'{') => return self.vector_type(),
            Kind::Punct(b'[') => {
                self.token.bump();
                let len = self.unsigned()?;
                self.expect_word(b"x")?;
                let element = self.ty()?;
                self.expect(b']')?;
                Type::array(element, len)
            }
            Kind::Punct(b'<' | b'{') => {
                let packed = self.eat(b'<');
                self.token.bump();
                let fields = self.list(b'}', Self::ty)?;
                if packed {
                    self.expect(b'>')?;
                }
                Type::structure(&fields, packed)
            }
            _ => return Err(self.unexpected("a type")),
        };
        self.shallow(ty)
    }

    fn shallow(&self, ty: Type) -> Result<Type> {
        if ty.depth() > MAX_DEPTH { Err(self.too_deep()) } else { Ok(ty) }
    }

    fn vector_type(&mut self) -> Result<Type> {
        let open = self.bump();
        if self.token.word() == b"vscale" {
            return Err(self.error("scalable vectors (`vscale`) are not supported"));
        }
        let lanes = self.unsigned()?;
        self.expect_word(b"x")?;
        let element = self.ty()?;
        self.expect(b'>')?;
        if !element.is_scalar() || lanes == 0 || lanes > Type::LIMIT.into() {
            return Err(error_at(
                &open,
                format!("a vector must have 1 to {} integers, floats or pointers", Type::LIMIT),
            ));
        }
        Ok(Type::vector(element, lanes as u32))
    }

    pub(super) fn named_type(&mut self) -> Result<Type> {
        let token = self.bump();
        let entity = self.text.types.get(&*token.content()).ok_or_else(|| self.undefined(&token))?;
        // What a pointer points to does not matter, and may be the very struct that holds it.
        if self.at_pointer_suffix() {
            return Ok(Type::OPAQUE);
        }
        if let Some(&(ty, weight)) = entity.value.get() {
            self.type_weight = self.type_weight.saturating_add(weight);
            return Ok(ty);
        }
        let outer_weight = std::mem::take(&mut self.type_weight);
        let ty = self.detour(entity.offset, |p| {
            p.expect_word(b"type")?;
            if p.eat_word(b"opaque") { Ok(Type::OPAQUE) } else { p.any_type() }
        })?;
        if self.type_weight > MAX_WEIGHT {
            return Err(error_at(&token, format!("{} has more than {MAX_WEIGHT} parts", token.quoted())));
        }
        _ = entity.value.set((ty, self.type_weight));
        self.type_weight = self.type_weight.saturating_add(outer_weight);
        Ok(ty)
    }
}
