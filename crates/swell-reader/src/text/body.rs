//! Reads a body: its blocks, the names of its values, and what is attached to instructions.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swell_ir::{Attachments, Block, Diagnostic, Flags, Header, Op, Revision, SourceMap, Type, Value};

use super::call::SiteCache;
use super::constant::mismatch;
use super::lexer::{Kind, Lexer};
use super::parser::{Parser, error_at};
use super::{Definition, Text};
use crate::assemble::Assembler;
use crate::{MAX_ERRORS, Result, upgrade};

pub(super) struct BodyReader<'a> {
    pub(super) p: Parser<'a>,
    pub(super) out: Assembler,
    pub(super) sites: SiteCache<'a>,
    locals: Locals<'a>,
    /// The number of the next value or block that has neither name nor number.
    next_number: u32,
    /// The first mention of each local that came before its definition.
    forward: Vec<Lexer<'a>>,
    /// By the text of their kinds and nodes.
    attachments: FxHashMap<AttachmentsText<'a>, Attachments>,
    /// The errors so far, if reading is to go on after one.
    errors: Option<Vec<Diagnostic>>,
}

type AttachmentsText<'a> = SmallVec<[(&'a [u8], u32); 2]>;

#[derive(Clone, Copy, Default)]
enum Local {
    #[default]
    Unknown,
    Value(Value),
    ForwardValue(Value),
    Block(Block),
    ForwardBlock(Block),
    /// Its definition has an error, so it suits any use.
    Broken,
}

struct Locals<'a> {
    numbered: Vec<Local>,
    /// Numbers from here on go with the names, so that a huge one takes no room.
    number_limit: u32,
    named: FxHashMap<Cow<'a, [u8]>, Local>,
}

impl<'a> Locals<'a> {
    #[inline]
    fn of(&mut self, token: &Lexer<'a>) -> &mut Local {
        match token.id() {
            Some(number) => self.numbered(number),
            None => self.named.entry(token.content()).or_default(),
        }
    }

    #[inline]
    fn numbered(&mut self, number: u32) -> &mut Local {
        if (number as usize) < self.numbered.len() {
            &mut self.numbered[number as usize]
        } else {
            self.beyond(number)
        }
    }

    #[cold]
    fn beyond(&mut self, number: u32) -> &mut Local {
        if number >= self.number_limit {
            return self.named.entry(format!("\0{number}").into_bytes().into()).or_default();
        }
        self.numbered.resize((number + 256).min(self.number_limit) as usize, Local::Unknown);
        &mut self.numbered[number as usize]
    }
}

pub(super) fn read(text: &Text, header: &Header, definition: &Definition) -> Result<(Revision, SourceMap)> {
    let mut reader = start(text, header, definition)?;
    reader.blocks()?;
    reader.out.drop_tokens().map_err(|offset| {
        error_at(
            &Lexer::new(&text.bytes, offset as usize),
            format!("{} is not supported", upgrade::STRAY_TOKEN),
        )
    })?;
    Ok(reader.out.finish())
}

/// Every error of a body that cannot be read.
pub(super) fn errors(text: &Text, header: &Header, definition: &Definition) -> Vec<Diagnostic> {
    let read_on = |mut reader: BodyReader| {
        reader.errors = Some(Vec::new());
        let last = reader.blocks().err().map(|error| *error);
        reader.errors.into_iter().flatten().chain(last).collect()
    };
    start(text, header, definition).map_or_else(|error| vec![*error], read_on)
}

fn start<'a>(text: &'a Text, header: &Header, definition: &Definition) -> Result<BodyReader<'a>> {
    let number_limit = (definition.body.len() / 4 + header.params.len()) as u32;
    let mut reader = BodyReader {
        p: text.parser(definition.body.start),
        out: Assembler::new(&header.params, definition.body.len() / 48),
        sites: SiteCache::default(),
        locals: Locals { numbered: Vec::new(), number_limit, named: FxHashMap::default() },
        next_number: 0,
        forward: Vec::new(),
        attachments: FxHashMap::default(),
        errors: None,
    };
    reader.out.source.offset = Some(definition.name as u32);
    if let Some(offset) = definition.subprogram {
        reader.out.source.subprogram = text.parser(offset).debug_node()?.into_subprogram();
    }
    for (index, offset) in definition.params.iter().take(header.params.len()).enumerate() {
        let token = offset.map(|offset| Lexer::new(&text.bytes, offset));
        reader.define_value(token.as_ref(), Value::param(index))?;
    }
    reader.out.source.params = definition.param_names(&text.bytes);
    Ok(reader)
}

/// `None` for a number.
pub(super) fn local_name<'a>(token: &Lexer<'a>) -> Option<Cow<'a, str>> {
    token.id().is_none().then(|| match token.content() {
        Cow::Borrowed(bytes) => String::from_utf8_lossy(bytes),
        Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
    })
}

impl<'a> BodyReader<'a> {
    fn blocks(&mut self) -> Result<()> {
        loop {
            let label = (self.p.token.kind == Kind::Label).then(|| self.p.bump());
            self.start_block(label.as_ref())?;
            while self.out.is_in_block() {
                if matches!(self.p.token.kind, Kind::Label | Kind::Punct(b'}')) {
                    let block = label.map_or("the block before".into(), |label| {
                        format!("block `%{}`", String::from_utf8_lossy(label.spelling()))
                    });
                    self.note(
                        self.p.error(format!("{block} does not end in a terminator such as `br` or `ret`")),
                    )?;
                    break;
                }
                let first = self.p.token;
                if let Err(error) = self.statement() {
                    self.note(error)?;
                    self.skip_statement(first);
                }
            }
            while self.p.eat_word(b"uselistorder") {
                self.typed_value().and_then(|_| self.p.expect(b',')).and_then(|()| self.p.bracketed(b'{'))?;
            }
            if self.p.at(b'}') {
                break;
            }
        }
        for token in std::mem::take(&mut self.forward) {
            if matches!(self.locals.of(&token), Local::ForwardValue(_) | Local::ForwardBlock(_)) {
                self.note(self.p.undefined(&token))?;
            }
        }
        Ok(())
    }

    /// Gives the error back, unless reading is to go on.
    #[cold]
    fn note(&mut self, error: Box<Diagnostic>) -> Result<()> {
        let Some(errors) = self.errors.as_mut().filter(|errors| errors.len() < MAX_ERRORS) else {
            return Err(error);
        };
        if self.p.token.kind == Kind::End {
            return Err(error);
        }
        errors.push(*error);
        Ok(())
    }

    /// Goes from the first token of a broken statement to the line of the next one.
    #[cold]
    fn skip_statement(&mut self, first: Lexer<'a>) {
        const WITHOUT_RESULT: [&str; 9] =
            ["store", "br", "ret", "switch", "unreachable", "call", "tail", "musttail", "fence"];
        if first.kind == Kind::Local {
            *self.entry(Some(&first)) = Local::Broken;
        }
        let mut token = first;
        loop {
            let end = token.end;
            token.bump();
            let starts = match token.kind {
                Kind::Local => token.peek().kind == Kind::Punct(b'='),
                Kind::Word => WITHOUT_RESULT.iter().any(|word| word.as_bytes() == token.text()),
                kind => matches!(kind, Kind::Label | Kind::Hash | Kind::Punct(b'}')),
            };
            if token.kind == Kind::End || starts && self.p.text.bytes[end..token.start].contains(&b'\n') {
                break;
            }
        }
        self.p.token = token;
        // It may have been the terminator.
        if matches!(token.kind, Kind::Label | Kind::Punct(b'}')) && self.out.is_in_block() {
            self.out.start_inst(first.start as u32);
            self.out.push(Op::Unreachable, Type::VOID, Flags::empty(), &[], &[]);
        }
    }

    /// The entry for a definition, which is numbered by itself if it has no token.
    fn entry(&mut self, token: Option<&Lexer<'a>>) -> &mut Local {
        match (token, token.and_then(Lexer::id)) {
            (Some(token), None) => self.locals.of(token),
            (_, id) => {
                let number = id.unwrap_or(self.next_number);
                self.next_number = number + 1;
                self.locals.numbered(number)
            }
        }
    }

    #[cold]
    fn conflict(&self, token: Option<&Lexer<'a>>, old: Local) -> Box<swell_ir::Diagnostic> {
        let name = token.map_or(self.next_number.saturating_sub(1).to_string().into(), |token| {
            String::from_utf8_lossy(token.spelling())
        });
        let complaint = match old {
            Local::ForwardBlock(_) | Local::ForwardValue(_) => "is used both as a value and as a block",
            _ => "is defined twice",
        };
        error_at(token.unwrap_or(&self.p.token), format!("`%{name}` {complaint}"))
    }

    fn start_block(&mut self, label: Option<&Lexer<'a>>) -> Result<()> {
        let next_number = self.next_number;
        let block = match *self.entry(label) {
            Local::Unknown => self.out.new_block(),
            Local::ForwardBlock(block) => block,
            old => return Err(self.conflict(label, old)),
        };
        self.next_number = next_number;
        *self.entry(label) = Local::Block(block);
        self.out.start_block(block, label.and_then(local_name).as_deref());
        Ok(())
    }

    fn define_value(&mut self, token: Option<&Lexer<'a>>, value: Value) -> Result<()> {
        match std::mem::replace(self.entry(token), Local::Value(value)) {
            Local::Unknown | Local::Broken => {}
            Local::ForwardValue(placeholder) if self.out.ty(placeholder) == self.out.ty(value) => {
                self.out.resolve(placeholder, value)
            }
            Local::ForwardValue(placeholder) => {
                let is_it = |used: &&Lexer<'a>| token.is_some_and(|token| token.content() == used.content());
                let used = self.forward.iter().find(is_it).unwrap_or(&self.p.token);
                return Err(mismatch(used, self.out.ty(value), self.out.ty(placeholder)));
            }
            old => return Err(self.conflict(token, old)),
        }
        Ok(())
    }

    /// An instruction with its name and attachments, or a debug record.
    fn statement(&mut self) -> Result<()> {
        let first = self.p.token;
        if first.kind == Kind::Hash && first.spelling().starts_with(b"dbg_") {
            self.p.bump();
            return self.p.bracketed(b'(').map(drop);
        }
        let name = (first.kind == Kind::Local).then_some(&first);
        if name.is_some() {
            self.p.token.bump();
            self.p.expect(b'=')?;
        }
        self.out.start_inst(first.start as u32);
        match self.instruction()?.filter(|&value| self.out.ty(value) != Type::VOID) {
            Some(value) => self.define_value(name, value)?,
            None if name.is_some() => {
                return Err(error_at(&first, "an instruction without a result cannot have a name"));
            }
            None => {}
        }
        if let Some(name) = name.and_then(local_name) {
            self.out.set_name(&name);
        }
        if self.p.token.kind == Kind::Meta || self.p.eat(b',') { self.attachments() } else { Ok(()) }
    }

    /// After the first comma.
    fn attachments(&mut self) -> Result<()> {
        let (mut key, mut entries) = (SmallVec::new(), SmallVec::<[Lexer<'a>; 2]>::new());
        let mut all_numbered = true;
        loop {
            let kind = self.p.expect_kind(Kind::Meta, "metadata")?;
            match self.p.token.id().filter(|_| self.p.token.kind == Kind::Meta) {
                _ if kind.spelling() == b"dbg" => self.out.set_location(self.p.debug_node()?.into_location()),
                Some(id) => {
                    key.push((kind.spelling(), id));
                    entries.push(kind);
                    self.p.token.bump();
                }
                None => {
                    all_numbered = false;
                    entries.push(kind);
                    self.p.attachment(&kind)?;
                }
            }
            if !self.p.eat(b',') {
                break;
            }
        }
        if entries.is_empty() {
            return Ok(());
        }
        let attachments = match self.attachments.get(&key).filter(|_| all_numbered) {
            Some(known) => known.clone(),
            None => {
                let nodes = entries
                    .iter()
                    .filter_map(|kind| self.p.detour(kind.end, |p| p.attachment(kind)).transpose());
                let attachments = upgrade::attachments(nodes.collect::<Result<Vec<_>>>()?);
                self.attachments.extend(all_numbered.then(|| (key, attachments.clone())));
                attachments
            }
        };
        self.out.attach(attachments);
        Ok(())
    }

    #[inline]
    pub(super) fn value(&mut self, ty: Type) -> Result<Value> {
        if self.p.token.kind != Kind::Local {
            return self.p.constant(ty).map(|constant| self.out.constant(constant));
        }
        let token = self.p.bump();
        let local = self.locals.of(&token);
        match *local {
            Local::Value(value) | Local::ForwardValue(value) if self.out.ty(value) == ty => Ok(value),
            Local::Value(value) | Local::ForwardValue(value) => Err(mismatch(&token, self.out.ty(value), ty)),
            Local::Unknown => {
                let placeholder = self.out.placeholder(ty);
                *local = Local::ForwardValue(placeholder);
                self.forward.push(token);
                Ok(placeholder)
            }
            Local::Broken => Ok(self.out.placeholder(ty)),
            _ => Err(error_at(&token, format!("{} is a block, not a value", token.quoted()))),
        }
    }

    pub(super) fn typed_value(&mut self) -> Result<Value> {
        let ty = self.p.ty()?;
        self.value(ty)
    }

    pub(super) fn block(&mut self) -> Result<Block> {
        let token = self.p.expect_kind(Kind::Local, "a block's name")?;
        let local = self.locals.of(&token);
        match *local {
            Local::Block(block) | Local::ForwardBlock(block) => Ok(block),
            Local::Unknown => {
                let block = self.out.new_block();
                *local = Local::ForwardBlock(block);
                self.forward.push(token);
                Ok(block)
            }
            _ => Err(error_at(&token, format!("{} is a value, not a block", token.quoted()))),
        }
    }
}
