//! Constants and constant expressions.

use swell_ir::spelling::{BINARY_OPS, CASTS, FLOAT_PREDICATES, INT_PREDICATES};
use swell_ir::{Constant, Op, Type, TypeKind, result_type};

use super::lexer::{Kind, Lexer};
use super::number;
use super::parser::{Parser, error_at};
use crate::{Result, upgrade};

impl Parser<'_> {
    pub(super) fn typed_constant(&mut self) -> Result<Constant> {
        let ty = self.ty()?;
        self.constant(ty)
    }

    pub(super) fn constant(&mut self, ty: Type) -> Result<Constant> {
        let token = self.token;
        let constant = match (token.kind, token.word()) {
            (Kind::Number, _) | (_, [b'u' | b'f', b'0', b'x', ..]) => self.number(ty)?,
            (Kind::Global, _) => self.global(Some(ty))?,
            (Kind::Punct(b'<' | b'[' | b'{'), _) => self.nested(|p| p.aggregate(ty))?,
            (_, b"poison" | b"undef" | b"zeroinitializer" | b"true" | b"false" | b"null" | b"none") => {
                self.keyword_constant(ty)?
            }
            (_, b"c") => {
                self.token.bump();
                Constant::bytes(self.string()?.into_owned())
            }
            _ => self.nested(|p| p.expression(Some(ty)))?,
        };
        if constant.ty != ty {
            return Err(mismatch(&token, constant.ty, ty));
        }
        Ok(constant)
    }

    fn keyword_constant(&mut self, ty: Type) -> Result<Constant> {
        let constant = match self.token.word() {
            b"true" => Constant::bool(true),
            b"false" => Constant::bool(false),
            b"poison" => Constant::poison(ty),
            b"undef" => Constant::undef(ty),
            b"zeroinitializer" if ty.is_sized() => Constant::zero(ty),
            b"null" if ty.is_ptr() => Constant::zero(ty),
            b"none" if ty == Type::TOKEN => Constant::zero(ty),
            _ => return Err(self.not_a_value(ty)),
        };
        self.token.bump();
        Ok(constant)
    }

    fn not_a_value(&self, ty: Type) -> Box<swell_ir::Diagnostic> {
        self.unexpected(&format!("a value of type `{ty}`"))
    }

    fn number(&mut self, ty: Type) -> Result<Constant> {
        // A NaN's payload follows it in parentheses.
        if self.token.text().ends_with(b"nan") && self.text.bytes.get(self.token.end) == Some(&b'(') {
            self.token.end = self.token.peek().brackets_end().unwrap_or(self.token.end);
        }
        let constant = match self.token.text() {
            text if ty.is_int() => number::integer(text, ty),
            text if ty.is_float() => number::float(text, ty),
            text if ty == upgrade::quad::TYPE => number::quad(text).map(upgrade::quad::constant),
            _ => None,
        };
        let constant = constant.ok_or_else(|| self.not_a_value(ty))?;
        self.token.bump();
        Ok(constant)
    }

    /// `expected` stands in for the symbol's own type while that is not yet known.
    pub(super) fn global(&mut self, expected: Option<Type>) -> Result<Constant> {
        let token = self.bump();
        let global = self.text.globals.get(&*token.content());
        let Some(global) = global.filter(|global| global.builtin.is_none()) else {
            return Err(match global {
                Some(_) => error_at(&token, "an intrinsic can only be called"),
                None if token.content().starts_with(b"llvm.") => {
                    error_at(&token, format!("{} is not an intrinsic that swell knows", token.quoted()))
                }
                None => self.undefined(&token),
            });
        };
        Ok(Constant::global(
            global.name.clone(),
            global.space.or(expected.and_then(Type::space)).unwrap_or(0),
        ))
    }

    fn aggregate(&mut self, ty: Type) -> Result<Constant> {
        let first = self.token;
        let (open, close): (&[u8], &[u8]) = match ty.kind() {
            TypeKind::Vector(..) => (b"<", b">"),
            TypeKind::Array(..) => (b"[", b"]"),
            TypeKind::Struct { packed: false, .. } => (b"{", b"}"),
            TypeKind::Struct { packed: true, .. } => (b"<{", b"}>"),
            _ => return Err(self.not_a_value(ty)),
        };
        open.iter().try_for_each(|&punct| self.expect(punct))?;
        let mut index = 0;
        let members = self.list(close[0], |p| {
            let token = p.token;
            let member = p.typed_constant()?;
            index += 1;
            match ty.member(index - 1) {
                Some(expected) if expected != member.ty => Err(mismatch(&token, member.ty, expected)),
                _ => Ok(member),
            }
        })?;
        close[1..].iter().try_for_each(|&punct| self.expect(punct))?;
        if members.len() as u64 != ty.member_count() {
            return Err(error_at(
                &first,
                format!("`{ty}` has {} members, but this has {}", ty.member_count(), members.len()),
            ));
        }
        Ok(Constant::aggregate(ty, members))
    }

    /// The operation of an instruction or an expression whose operands are simply listed.
    pub(super) fn plain_op(word: &[u8]) -> Option<Op> {
        Some(match word {
            b"extractelement" => Op::ExtractElement,
            b"insertelement" => Op::InsertElement,
            b"shufflevector" => Op::ShuffleVector,
            b"select" => Op::Select,
            b"fneg" => Op::FNeg,
            b"freeze" => Op::Freeze,
            _ => return None,
        })
    }

    pub(super) fn cast_op(word: &[u8]) -> Option<Op> {
        CASTS.parse(word).or((word == b"ptrtoaddr").then_some(Op::PtrToInt))
    }

    /// The predicate after `icmp` or `fcmp`.
    pub(super) fn comparison(&mut self, word: &[u8]) -> Result<Op> {
        if word == b"icmp" {
            self.expect_keyword(&INT_PREDICATES, "a predicate such as `eq`").map(Op::ICmp)
        } else {
            self.expect_keyword(&FLOAT_PREDICATES, "a predicate such as `oeq`").map(Op::FCmp)
        }
    }

    pub(super) fn expression(&mut self, expected: Option<Type>) -> Result<Constant> {
        let (token, word) = (self.token, self.token.word());
        let op = Self::cast_op(word).or(BINARY_OPS.parse(word)).or(Self::plain_op(word));
        let op = op.filter(|op| !matches!(op, Op::FNeg | Op::Freeze));
        match (word, expected) {
            (b"splat", Some(ty)) if ty.is_vector() => return self.splat(ty),
            (b"dso_local_equivalent" | b"no_cfi", _) => {
                self.token.bump();
                return if self.token.kind == Kind::Global {
                    self.global(expected)
                } else {
                    Err(self.unexpected("a function"))
                };
            }
            (b"blockaddress" | b"ptrauth", _) => {
                return Err(self.unsupported());
            }
            (b"getelementptr" | b"icmp" | b"fcmp", _) => {}
            _ if op.is_some() => {}
            (_, Some(ty)) => return Err(self.not_a_value(ty)),
            (_, None) => return Err(self.unexpected("a constant")),
        }
        self.token.bump();
        let flags = self.flags();
        let op = if word.ends_with(b"cmp") { Some(self.comparison(word)?) } else { op };
        if self.eat_word(b"inrange") {
            self.bracketed(b'(')?;
        }
        self.expect(b'(')?;
        let (op, operands, ty) = self.expression_operands(op)?;
        let types: Vec<Type> = operands.iter().map(|operand| operand.ty).collect();
        let ty = ty
            .or_else(|| result_type(op, &types))
            .ok_or_else(|| error_at(&token, format!("these are not operands for {}", token.quoted())))?;
        Ok(upgrade::constant_expr(op, flags & op.allowed_flags(ty), ty, operands))
    }

    /// Without `op`, those of a `getelementptr`. Gives a cast's type too.
    fn expression_operands(&mut self, op: Option<Op>) -> Result<(Op, Vec<Constant>, Option<Type>)> {
        let op = match op {
            Some(op) if op.is_cast() => {
                let operand = self.typed_constant()?;
                self.expect_word(b"to")?;
                let ty = self.ty()?;
                self.expect(b')')?;
                return Ok((op, vec![operand], Some(ty)));
            }
            Some(op) => op,
            None => {
                let source = self.ty()?;
                self.expect(b',')?;
                Op::Gep(source)
            }
        };
        let operands = self.list(b')', |p| {
            p.eat_word(b"inrange");
            p.typed_constant()
        })?;
        Ok((op, operands, None))
    }

    fn splat(&mut self, ty: Type) -> Result<Constant> {
        self.token.bump();
        self.expect(b'(')?;
        let token = self.token;
        let element = self.typed_constant()?;
        if element.ty != ty.scalar() {
            return Err(mismatch(&token, element.ty, ty.scalar()));
        }
        self.expect(b')')?;
        Ok(Constant::splat(ty, element))
    }
}

#[cold]
pub(super) fn mismatch(token: &Lexer<'_>, actual: Type, expected: Type) -> Box<swell_ir::Diagnostic> {
    let subject =
        if matches!(token.kind, Kind::Local | Kind::Global) { token.quoted() } else { "this".into() };
    error_at(token, format!("{subject} has type `{actual}`, but `{expected}` is expected"))
}
