//! Prints a function, and names its values and blocks.

use std::fmt::{self, Display, Formatter};

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::attrs::call_conv;
use super::{Identifier, Slots, linkage, separated, word, write_placement};
use crate::spelling::UNNAMED_ADDRS;
use crate::{Attrs, Block, Body, ConstKind, Header, Inst, Intrinsic, SourceMap, Type, Value, ValueKind};

/// Prints a whole function through `Display`, or its parts. The body need not be sealed or valid.
pub struct FunctionPrinter<'a> {
    header: &'a Header,
    body: Option<&'a Body>,
    params: Vec<String>,
    blocks: Vec<String>,
    insts: Vec<String>,
    pub(super) slots: Slots,
}

impl<'a> FunctionPrinter<'a> {
    /// `source` describes the revision that `body` is, or is an edited copy of.
    pub fn new(header: &'a Header, body: &'a Body, source: Option<&SourceMap>) -> Self {
        Self::with_slots(header, Some(body), source, Slots::default())
    }

    pub fn declaration(header: &'a Header) -> Self {
        Self::with_slots(header, None, None, Slots::default())
    }

    pub(super) fn with_slots(
        header: &'a Header,
        body: Option<&'a Body>,
        source: Option<&SourceMap>,
        mut slots: Slots,
    ) -> Self {
        slots.start_scope();
        slots.add_group(&header.attrs.function);
        slots.add_attachments(&header.symbol.metadata);
        let mut printer = FunctionPrinter {
            header,
            body,
            params: Vec::new(),
            blocks: Vec::new(),
            insts: Vec::new(),
            slots,
        };
        if let Some(body) = body {
            printer.assign_names(body, source.unwrap_or(&SourceMap::default()));
            body.all_insts().for_each(|inst| printer.add_slots(body, inst));
        }
        printer
    }

    pub(super) fn into_slots(self) -> Slots {
        self.slots
    }

    pub(super) fn body(&self) -> &'a Body {
        self.body.expect("a declaration has no values")
    }

    /// `%x`, `7` or `@g`.
    pub fn value(&self, value: impl Into<Value>) -> impl Display {
        let value = value.into();
        fmt::from_fn(move |f| match (value.kind(), self.body().as_constant(value)) {
            (_, Some(constant)) => match &constant.kind {
                ConstKind::Metadata(metadata) => self.slots.metadata(metadata).fmt(f),
                _ => constant.fmt(f),
            },
            (ValueKind::Inst(inst), _) => write!(f, "%{}", self.insts[inst.index()]),
            (ValueKind::Param(index) | ValueKind::Const(index), _) => write!(f, "%{}", self.params[index]),
        })
    }

    /// `i32 %x`.
    pub fn typed_value(&self, value: impl Into<Value>) -> impl Display {
        let value = value.into();
        fmt::from_fn(move |f| write!(f, "{} {}", self.body().ty(value), self.value(value)))
    }

    /// `%entry`.
    pub fn block(&self, block: Block) -> impl Display {
        fmt::from_fn(move |f| write!(f, "%{}", self.block_label(block)))
    }

    /// `entry`.
    pub fn block_label(&self, block: Block) -> &str {
        &self.blocks[block.index()]
    }

    /// A block's label and instructions, each with its line end.
    pub fn block_text(&self, block: Block) -> impl Display {
        fmt::from_fn(move |f| {
            let (body, label) = (self.body(), format!("{}:", self.block_label(block)));
            match body.preds(block) {
                [] if block == body.entry() && label == format!("{}:", self.unnamed_params()) => {}
                [] => writeln!(f, "{label}")?,
                preds => writeln!(
                    f,
                    "{label:49} ; preds = {}",
                    separated(preds.iter().rev().map(|&pred| self.block(pred)))
                )?,
            }
            body.insts(block).try_for_each(|inst| writeln!(f, "  {}", self.inst(inst)))
        })
    }

    fn unnamed_params(&self) -> usize {
        self.params.iter().filter(|name| name.starts_with(|first: char| first.is_ascii_digit())).count()
    }

    /// The name and the parameter types of an intrinsic's call.
    pub(super) fn intrinsic_signature(&self, inst: Inst, intrinsic: Intrinsic) -> (String, Vec<Type>) {
        let body = self.body();
        let params: Vec<Type> = body.plain_args(inst).iter().map(|&arg| body.ty(arg)).collect();
        (intrinsic.mangled_name(body.ty(inst), &params), params)
    }

    fn assign_names(&mut self, body: &Body, source: &SourceMap) {
        let mut namer = Namer::default();
        let block_name = |block| source.block_name(body.block_origin(block));
        let inst_name = |inst| source.inst_name(body.origin(inst));
        let wanted = body.blocks().filter_map(block_name).chain(body.all_insts().filter_map(inst_name));
        namer.uses.extend(wanted.map(|name| (name.to_string(), 0)));
        self.params = (0..body.params().len()).map(|index| namer.name(source.params.get(index))).collect();
        self.blocks = vec!["<removed>".into(); body.block_limit()];
        self.insts = vec!["<removed>".into(); body.inst_limit()];
        for block in body.blocks() {
            self.blocks[block.index()] = namer.name(block_name(block));
            for inst in body.insts(block).filter(|&inst| body.ty(inst) != Type::VOID) {
                self.insts[inst.index()] = namer.name(inst_name(inst));
            }
        }
    }

    fn add_slots(&mut self, body: &Body, inst: Inst) {
        self.slots.add_group(&body.call_site(inst).attrs.function);
        if let Some(intrinsic) = body.intrinsic(inst) {
            let (name, params) = self.intrinsic_signature(inst, intrinsic);
            self.slots.add_intrinsic(name, body.ty(inst), params);
        }
        for constant in body.operands(inst).iter().filter_map(|&operand| body.as_constant(operand)) {
            if let ConstKind::Metadata(metadata) = &constant.kind {
                self.slots.add_metadata(metadata);
            }
        }
        self.slots.add_attachments(body.attachments(inst));
    }

    fn write_header(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Header { symbol, ret, params, variadic, conv, attrs } = self.header;
        let keywords = attrs.function.keywords();
        if !keywords.is_empty() {
            writeln!(f, "; Function Attrs: {}", keywords.join(" "))?;
        }
        f.write_str(if self.body.is_some() { "define" } else { "declare" })?;
        if self.body.is_none() {
            self.slots.write_attachments(f, &symbol.metadata, " ")?;
        }
        let params = params.iter().enumerate().map(|(index, &ty)| {
            let name = self.params.get(index).map_or(String::new(), |name| format!(" %{name}"));
            format!("{}{name}", with_attrs(ty, attrs.param(index)))
        });
        let params = separated(params.chain(variadic.then(|| "...".into())));
        let (prefix, name) = (word(attrs.ret.to_string()), Identifier(&symbol.name));
        write!(f, " {}{}{prefix}{ret} @{name}({params})", linkage(symbol), call_conv(*conv))?;
        if let unnamed_addr @ ("unnamed_addr" | "local_unnamed_addr") =
            UNNAMED_ADDRS.spell(symbol.unnamed_addr)
        {
            write!(f, " {unnamed_addr}")?;
        }
        if symbol.space != 0 {
            write!(f, " addrspace({})", symbol.space)?;
        }
        self.slots.group(&attrs.function).fmt(f)?;
        write_placement(f, symbol, " ", self.body.is_some())
    }
}

impl Display for FunctionPrinter<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write_header(f)?;
        let Some(body) = self.body else { return writeln!(f) };
        self.slots.write_attachments(f, &self.header.symbol.metadata, " ")?;
        f.write_str(" {")?;
        body.blocks().try_for_each(|block| write!(f, "\n{}", self.block_text(block)))?;
        writeln!(f, "}}")
    }
}

/// A parameter's type and attributes.
pub(super) fn with_attrs(ty: Type, attrs: &Attrs) -> impl Display {
    fmt::from_fn(move |f| if attrs.is_empty() { ty.fmt(f) } else { write!(f, "{ty} {attrs}") })
}

/// Numbers what has no name, and tells copies of a name apart.
#[derive(Default)]
struct Namer {
    /// How often each name was handed out. All that will be asked for are here from the start.
    uses: FxHashMap<String, u32>,
    next_number: u32,
}

impl Namer {
    fn name(&mut self, wanted: Option<&str>) -> String {
        let Some(wanted) = wanted else {
            self.next_number += 1;
            return (self.next_number - 1).to_string();
        };
        loop {
            let uses = self.uses.entry(wanted.to_string()).or_default();
            *uses += 1;
            if *uses == 1 {
                return Identifier(wanted).to_string();
            }
            let copy = format!("{wanted}.{}", *uses - 1);
            if !self.uses.contains_key(&copy) {
                self.uses.insert(copy.clone(), 1);
                return Identifier(&copy).to_string();
            }
        }
    }
}
