//! Instructions other than calls. Where a comma may lead to an operand or to an attachment, it is
//! consumed either way.

use smallvec::SmallVec;
use swell_ir::spelling::{BINARY_OPS, ORDERINGS, RMW_OPS, TAIL_KINDS};
use swell_ir::{Access, Align, Block, Constant, Flags, Op, Ordering, Scope, Type, Value, result_type};

use super::body::BodyReader;
use super::lexer::{Kind, Lexer};
use super::parser::{Parser, error_at, unexpected};
use crate::{Result, upgrade};

pub(super) type Operands = SmallVec<[Value; 8]>;

const UNSUPPORTED: [&str; 10] = [
    "invoke",
    "landingpad",
    "resume",
    "callbr",
    "indirectbr",
    "catchswitch",
    "catchpad",
    "catchret",
    "cleanuppad",
    "cleanupret",
];

impl<'a> BodyReader<'a> {
    /// `None` if the instruction has become nothing.
    pub(super) fn instruction(&mut self) -> Result<Option<Value>> {
        let keyword = self.p.bump();
        let value = match keyword.word() {
            b"load" => self.load(),
            b"store" => self.store(),
            b"call" => return self.call(Default::default()),
            b"alloca" => self.alloca(),
            b"getelementptr" => self.gep(&keyword),
            b"br" => self.branch(),
            b"phi" => self.phi(&keyword),
            b"ret"
                if self.p.token.word() == b"void"
                    && !matches!(self.p.token.peek().kind, Kind::Punct(b'(')) =>
            {
                self.p.token.bump();
                Ok(self.plain(Op::Ret, Type::VOID, &[]))
            }
            b"ret" => self.typed_value().map(|value| self.plain(Op::Ret, Type::VOID, &[value])),
            b"unreachable" => Ok(self.plain(Op::Unreachable, Type::VOID, &[])),
            b"switch" => self.switch(),
            b"va_arg" => {
                let list = self.typed_value()?;
                self.p.expect(b',')?;
                let ty = self.p.ty()?;
                Ok(upgrade::next_argument(&mut self.out, list, ty))
            }
            b"extractvalue" => self.aggregate_access(&keyword, Op::ExtractValue),
            b"insertvalue" => self.aggregate_access(&keyword, Op::InsertValue),
            b"atomicrmw" => self.atomic_rmw(),
            b"cmpxchg" => self.compare_exchange(),
            b"fence" => self
                .ordering()
                .map(|(ordering, scope)| self.plain(Op::Fence(ordering, scope), Type::VOID, &[])),
            word @ (b"tail" | b"musttail" | b"notail") => {
                self.p.expect_word(b"call")?;
                return self.call(TAIL_KINDS.parse(word).unwrap_or_default());
            }
            _ => self.operation(&keyword),
        };
        value.map(Some)
    }

    fn plain(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        self.out.push(op, ty, Flags::empty(), operands, &[])
    }

    /// `ty` is needed only where the operands do not decide it.
    fn flagged(
        &mut self,
        keyword: &Lexer<'a>,
        op: Op,
        ty: Option<Type>,
        flags: Flags,
        operands: &[Value],
    ) -> Result<Value> {
        let types = || operands.iter().map(|&operand| self.out.ty(operand)).collect::<SmallVec<[Type; 8]>>();
        let ty = ty.or_else(|| result_type(op, &types()));
        let ty =
            ty.ok_or_else(|| error_at(keyword, format!("these are not operands for {}", keyword.quoted())))?;
        if let Some(result) = upgrade::quad::operation(&mut self.out, op, ty, operands) {
            return result.map_err(|message| error_at(keyword, message));
        }
        Ok(self.out.push(op, ty, flags & op.allowed_flags(ty), operands, &[]))
    }

    /// Arithmetic, comparisons, casts and vector operations.
    fn operation(&mut self, keyword: &Lexer<'a>) -> Result<Value> {
        let (word, flags) = (keyword.word(), self.p.flags());
        if let Some(op) = Parser::cast_op(word) {
            let value = self.typed_value()?;
            self.p.expect_word(b"to")?;
            let ty = self.p.ty()?;
            return self.flagged(keyword, op, Some(ty), flags, &[value]);
        }
        if let Some(op) = Parser::plain_op(word) {
            let operands = self.typed_values()?;
            return self.flagged(keyword, op, None, flags, &operands);
        }
        let op = match BINARY_OPS.parse(word) {
            Some(op) => op,
            None if matches!(word, b"icmp" | b"fcmp") => self.p.comparison(word)?,
            None if UNSUPPORTED.iter().any(|name| name.as_bytes() == word) => {
                return Err(error_at(keyword, format!("{} is not supported", keyword.quoted())));
            }
            None => return Err(unexpected(keyword, "an instruction")),
        };
        let ty = self.p.ty()?;
        let first = self.value(ty)?;
        self.p.expect(b',')?;
        let operands = [first, self.value(ty)?];
        self.flagged(keyword, op, op.is_binary().then_some(ty), flags, &operands)
    }

    /// Consumes a comma, and says whether an operand follows it.
    fn more(&mut self) -> bool {
        self.p.eat(b',') && self.p.token.kind != Kind::Meta
    }

    fn typed_values(&mut self) -> Result<Operands> {
        let mut operands = Operands::new();
        loop {
            operands.push(self.typed_value()?);
            if !self.more() {
                return Ok(operands);
            }
        }
    }

    fn next_value(&mut self) -> Result<Value> {
        self.p.expect(b',')?;
        self.typed_value()
    }

    fn gep(&mut self, keyword: &Lexer<'a>) -> Result<Value> {
        let flags = self.p.flags();
        let source = self.p.ty()?;
        self.p.expect(b',')?;
        let operands = self.typed_values()?;
        self.flagged(keyword, Op::Gep(source), None, flags, &operands)
    }

    fn aggregate_access(&mut self, keyword: &Lexer<'a>, op: Op) -> Result<Value> {
        let mut operands = Operands::from_slice(&[self.typed_value()?]);
        if op == Op::InsertValue {
            operands.push(self.next_value()?);
        }
        let mut member = Some(self.out.ty(operands[0]));
        while self.more() {
            let index = u32::try_from(self.p.unsigned()?).unwrap_or(u32::MAX);
            member = member.and_then(|ty| ty.member(index.into()));
            operands.push(self.out.constant(Constant::from_bits(Type::I32, index.into())));
        }
        self.flagged(keyword, op, member.filter(|_| op == Op::ExtractValue), Flags::empty(), &operands)
    }

    fn phi(&mut self, keyword: &Lexer<'a>) -> Result<Value> {
        let flags = self.p.flags();
        let ty = self.p.ty()?;
        let mut entries = SmallVec::<[(Value, Block); 4]>::new();
        while self.p.eat(b'[') {
            let value = self.value(ty)?;
            self.p.expect(b',')?;
            entries.push((value, self.block()?));
            self.p.expect(b']')?;
            if !self.more() {
                break;
            }
        }
        let phi = self.out.push_phi(ty, flags & Op::Phi.allowed_flags(ty), &entries);
        phi.ok_or_else(|| error_at(keyword, "this phi has two different values for one predecessor"))
    }

    fn label(&mut self) -> Result<Block> {
        self.p.expect_word(b"label")?;
        self.block()
    }

    fn next_label(&mut self) -> Result<Block> {
        self.p.expect(b',')?;
        self.label()
    }

    fn branch(&mut self) -> Result<Value> {
        if self.p.token.word() == b"label" {
            let target = self.label()?;
            return Ok(self.out.push(Op::Br, Type::VOID, Flags::empty(), &[], &[target]));
        }
        let condition = self.typed_value()?;
        let targets = [self.next_label()?, self.next_label()?];
        Ok(self.out.push(Op::CondBr, Type::VOID, Flags::empty(), &[condition], &targets))
    }

    fn switch(&mut self) -> Result<Value> {
        let (mut operands, mut targets) = (vec![self.typed_value()?], vec![self.next_label()?]);
        self.p.expect(b'[')?;
        while !self.p.eat(b']') {
            operands.push(self.typed_value()?);
            targets.push(self.next_label()?);
        }
        Ok(self.out.push(Op::Switch, Type::VOID, Flags::empty(), &operands, &targets))
    }

    fn alloca(&mut self) -> Result<Value> {
        let allocated = self.p.ty()?;
        let (mut count, mut align, mut space) = (None, allocated.align(), 0);
        while self.more() {
            if self.p.eat_word(b"align") {
                align = self.p.alignment()?;
            } else if let Some(given) = self.p.address_space()? {
                space = given;
            } else {
                count = Some(self.typed_value()?);
            }
        }
        let count = count.unwrap_or_else(|| self.out.constant(Constant::from_bits(Type::I32, 1)));
        Ok(upgrade::alloca(&mut self.out, allocated, align, count, Type::ptr(space)))
    }

    fn ordering(&mut self) -> Result<(Ordering, Scope)> {
        let mut scope = Scope::SYSTEM;
        if self.p.eat_word(b"syncscope") {
            self.p.expect(b'(')?;
            let token = self.p.token;
            scope = Scope::from_name(&self.p.string()?)
                .ok_or_else(|| error_at(&token, format!("{} is not a scope of AMD GPUs", token.quoted())))?;
            self.p.expect(b')')?;
        }
        Ok((self.p.expect_keyword(&ORDERINGS, "a memory ordering such as `monotonic`")?, scope))
    }

    fn align_or(&mut self, default: impl FnOnce() -> Align) -> Result<Align> {
        if !self.more() {
            return Ok(default());
        }
        self.p.expect_word(b"align")?;
        self.p.alignment()
    }

    /// What follows the operands of an access to a value of type `ty`.
    fn access(&mut self, ty: Type, atomic: bool, volatile: bool) -> Result<Access> {
        let (ordering, scope) = if atomic { self.ordering()? } else { (Ordering::NotAtomic, Scope::SYSTEM) };
        Ok(Access { align: self.align_or(|| ty.align())?, volatile, ordering, scope })
    }

    fn load(&mut self) -> Result<Value> {
        let (atomic, volatile) = (self.p.eat_word(b"atomic"), self.p.eat_word(b"volatile"));
        let ty = self.p.ty()?;
        let pointer = self.next_value()?;
        let access = self.access(ty, atomic, volatile)?;
        Ok(self.plain(Op::Load(access), ty, &[pointer]))
    }

    fn store(&mut self) -> Result<Value> {
        let (atomic, volatile) = (self.p.eat_word(b"atomic"), self.p.eat_word(b"volatile"));
        let operands = [self.typed_value()?, self.next_value()?];
        let access = self.access(self.out.ty(operands[0]), atomic, volatile)?;
        Ok(self.plain(Op::Store(access), Type::VOID, &operands))
    }

    fn atomic_rmw(&mut self) -> Result<Value> {
        let volatile = self.p.eat_word(b"volatile");
        let op = self.p.expect_keyword(&RMW_OPS, "an operation such as `add`")?;
        let operands = [self.typed_value()?, self.next_value()?];
        let ty = self.out.ty(operands[1]);
        let access = self.access(ty, true, volatile)?;
        Ok(self.plain(Op::AtomicRmw(op, access), ty, &operands))
    }

    fn compare_exchange(&mut self) -> Result<Value> {
        let (weak, volatile) = (self.p.eat_word(b"weak"), self.p.eat_word(b"volatile"));
        let operands = [self.typed_value()?, self.next_value()?, self.next_value()?];
        let ty = self.out.ty(operands[1]);
        let (ordering, scope) = self.ordering()?;
        let (failure, _) = self.ordering()?;
        let access = Access { align: self.align_or(|| ty.align())?, volatile, ordering, scope };
        Ok(self.plain(
            Op::CmpXchg { access, failure, weak },
            Type::structure(&[ty, Type::I1], false),
            &operands,
        ))
    }
}
