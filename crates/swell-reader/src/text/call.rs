//! Calls: of functions, of intrinsics and of inline assembly.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swell_ir::{
    CallSite, ConstKind, Constant, Hashed, InlineAsm, Intrinsic, Metadata, Name, Op, TailKind, Type,
    TypeKind, Value,
};

use super::body::BodyReader;
use super::inst::Operands;
use super::lexer::Kind;
use super::parser::error_at;
use crate::Result;
use crate::upgrade::Builtin;

/// A call's attributes as they are written. Most calls repeat an earlier one's.
#[derive(Default, PartialEq, Eq, Hash)]
pub(super) struct SiteText<'a> {
    tail: TailKind,
    conv: swell_ir::CallConv,
    fixed_params: Option<u32>,
    attrs: SmallVec<[(Slot, &'a [u8]); 6]>,
    bundles: Vec<(Name, u32)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Slot {
    Result,
    Param(usize),
    Function,
}

pub(super) type SiteCache<'a> = FxHashMap<SiteText<'a>, Hashed<CallSite>>;

enum Callee {
    Builtin(Builtin),
    Value(Value),
}

impl<'a> BodyReader<'a> {
    /// After `call`.
    pub(super) fn call(&mut self, tail: TailKind) -> Result<Option<Value>> {
        let flags = self.p.flags();
        let mut site = SiteText { tail, conv: self.p.call_conv()?, ..SiteText::default() };
        self.skip_attrs(Slot::Result, &mut site)?;
        let space = self.p.address_space()?.unwrap_or(0);
        let mut ty = self.p.any_type()?;
        if let TypeKind::Function { ret, params, variadic } = ty.kind() {
            (ty, site.fixed_params) = (ret, variadic.then_some(params.len() as u32));
        }
        let callee_token = self.p.token;
        let callee = self.callee(Type::ptr(space))?;
        let mut args = Operands::new();
        if matches!(callee, Callee::Builtin(Builtin::Debug)) {
            self.p.bracketed(b'(')?;
        } else {
            self.arguments(&mut args, &mut site)?;
        }
        self.skip_attrs(Slot::Function, &mut site)?;
        if self.p.at(b'[') {
            self.bundles(
                matches!(callee, Callee::Builtin(Builtin::Intrinsic(Intrinsic::Assume))),
                &mut args,
                &mut site,
            )?;
        }
        let (site, flags) = (self.site(site)?, flags & Op::Call.allowed_flags(ty));
        match callee {
            Callee::Builtin(builtin) => builtin
                .emit(&mut self.out, ty, flags, &args, site)
                .map_err(|message| error_at(&callee_token, message)),
            Callee::Value(callee) => {
                args.push(callee);
                let call = self.out.push(Op::Call, ty, flags, &args, &[]);
                site.into_iter().for_each(|site| self.out.set_call_site(site));
                Ok(Some(call))
            }
        }
    }

    fn callee(&mut self, ty: Type) -> Result<Callee> {
        if self.p.token.kind == Kind::Global && self.p.token.content().starts_with(b"llvm.") {
            let name = self.p.token.content();
            let declared = self.p.text.globals.get(&*name).map(|global| global.builtin);
            if let Some(builtin) =
                declared.unwrap_or_else(|| Builtin::from_name(&String::from_utf8_lossy(&name)))
            {
                self.p.token.bump();
                return Ok(Callee::Builtin(builtin));
            }
        }
        if !self.p.eat_word(b"asm") {
            return self.value(ty).map(Callee::Value);
        }
        let side_effects = self.p.eat_word(b"sideeffect");
        self.p.eat_word(b"alignstack");
        let text = self.p.string_name()?.to_string();
        self.p.expect(b',')?;
        let asm = InlineAsm { text, constraints: self.p.string_name()?.to_string(), side_effects };
        Ok(Callee::Value(self.out.constant(Constant { ty, kind: ConstKind::Asm(Hashed::new(asm)) })))
    }

    fn arguments(&mut self, args: &mut Operands, site: &mut SiteText<'a>) -> Result<()> {
        self.p.expect(b'(')?;
        while !self.p.eat(b')') {
            if !args.is_empty() && !self.p.eat(b',') {
                return Err(self.p.unexpected("`,` or `)`"));
            }
            let ty = self.p.ty()?;
            self.skip_attrs(Slot::Param(args.len()), site)?;
            args.push(if ty == Type::METADATA {
                let metadata = self.p.metadata()?.unwrap_or_else(|| Metadata::node(None, Vec::new()));
                self.out.constant(Constant { ty, kind: ConstKind::Metadata(metadata) })
            } else {
                self.value(ty)?
            });
        }
        Ok(())
    }

    fn bundles(&mut self, allowed: bool, args: &mut Operands, site: &mut SiteText<'a>) -> Result<()> {
        self.p.token.bump();
        while !self.p.eat(b']') {
            if &*self.p.token.content() == crate::upgrade::CONVERGENCE_BUNDLE.as_bytes() {
                self.p.token.bump();
                self.p.expect(b'(')?;
                let token = self.typed_value()?;
                self.out.use_token(token);
                self.p.expect(b')')?;
                self.p.eat(b',');
                continue;
            }
            if !allowed {
                return Err(self
                    .p
                    .error(format!("the operand bundle {} is not supported", self.p.token.quoted())));
            }
            let (tag, before) = (self.p.string_name()?, args.len());
            self.p.expect(b'(')?;
            while !self.p.eat(b')') {
                args.push(self.typed_value()?);
                self.p.eat(b',');
            }
            site.bundles.push((tag, (args.len() - before) as u32));
            self.p.eat(b',');
        }
        Ok(())
    }

    /// Notes the text of the attributes that come next, without reading them.
    #[inline]
    fn skip_attrs(&mut self, slot: Slot, site: &mut SiteText<'a>) -> Result<()> {
        let (start, mut end) = (self.p.token.start, 0);
        while self.p.at_attribute() {
            let word = self.p.bump();
            end = word.end;
            if self.p.at(b'(') {
                end = self.p.token.end + self.p.bracketed(b'(')?.len() + 1;
            } else if self.p.eat(b'=') || word.text() == b"align" {
                end = self.p.bump().end;
            }
        }
        if end != 0 {
            site.attrs.push((slot, &self.p.text.bytes[start..end]));
        }
        Ok(())
    }

    /// `None` if there is nothing to say.
    fn site(&mut self, text: SiteText<'a>) -> Result<Option<Hashed<CallSite>>> {
        if text.attrs.is_empty() && text == SiteText::default() {
            return Ok(None);
        }
        if let Some(site) = self.sites.get(&text) {
            return Ok(Some(site.clone()));
        }
        let SiteText { tail, conv, fixed_params, .. } = text;
        let mut site =
            CallSite { tail, conv, fixed_params, bundles: text.bundles.clone(), ..CallSite::default() };
        for &(slot, attrs) in &text.attrs {
            let offset = attrs.as_ptr().addr() - self.p.text.bytes.as_ptr().addr();
            match slot {
                Slot::Result => site.attrs.ret = self.p.detour(offset, |p| p.attrs())?,
                Slot::Param(index) => site.attrs.set_param(index, self.p.detour(offset, |p| p.attrs())?),
                Slot::Function => site.attrs.function = self.p.detour(offset, |p| p.function_attrs())?,
            }
        }
        Ok(Some(self.sites.entry(text).or_insert(Hashed::new(site)).clone()))
    }
}
