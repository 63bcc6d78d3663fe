//! Reads MIR text. Registers and blocks are numbered in the order in which they appear.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use swell_ir::{Diagnostic, Place};

use super::{Document, Line, MirFile, MirFunction, Register};
use crate::mir::{Bank, Block, Class, Function, Inst, Op, Operand, VReg};

type Parsed<T> = Result<T, Diagnostic>;

/// The sum of the probabilities of a block's successors.
const CERTAIN: u64 = 1 << 31;

/// The opcodes that passes know.
const OPCODES: &[(&str, Op)] = &[
    ("G_PHI", Op::GenericPhi),
    ("PHI", Op::Phi),
    ("SI_IF", Op::If),
    ("SI_ELSE", Op::Else),
    ("SI_LOOP", Op::Loop),
];

/// The prefixes of those after which a block does not fall through.
const BARRIERS: &[&str] = &["S_BRANCH", "S_ENDPGM", "SI_RETURN", "SI_TCRETURN", "S_SETPC"];

/// Names after `%` that are no register.
const OTHER_ENTITIES: &[&str] =
    &["ir.", "ir-block.", "stack.", "fixed-stack.", "const.", "jump-table.", "subreg."];

pub(super) fn file(text: &str, wave64: bool) -> Parsed<MirFile<'_>> {
    let mut documents: Vec<Vec<&str>> = Vec::new();
    let mut is_open = false;
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        if line.starts_with("---") || !is_open && !line.trim().is_empty() && line.trim_end() != "..." {
            documents.push(Vec::new());
            is_open = true;
        }
        is_open &= line.trim_end() != "...";
        documents.last_mut().filter(|_| is_open).into_iter().for_each(|lines| lines.push(line));
    }
    let document = |lines: Vec<_>| match lines[..] {
        [first, .., last] if str::starts_with(first, "--- |") => {
            Ok(Document::Module(&text[offset(text, first)..offset(text, last) + last.len()]))
        }
        _ => {
            Parser::new(text, wave64).function(&lines).map(|function| Document::Function(Box::new(function)))
        }
    };
    Ok(MirFile { documents: documents.into_iter().map(document).collect::<Parsed<_>>()? })
}

pub(super) fn is_barrier(opcode: &str) -> bool {
    opcode == "G_BR" || BARRIERS.iter().any(|barrier| opcode.starts_with(barrier))
}

/// Where a slice of `text` starts.
fn offset(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

/// The value of a key in `{ key: value, ... }`.
pub(super) fn field<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let mut entries = line.split(['{', ',', '}']).filter_map(|entry| entry.split_once(':'));
    entries.find(|entry| entry.0.trim() == key).map(|entry| entry.1.trim().trim_matches('\''))
}

fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c)).unwrap_or(text.len()))
}

/// The places of a character outside quotes.
fn unquoted(line: &str, wanted: char) -> impl Iterator<Item = usize> {
    let mut is_quoted = false;
    line.char_indices().filter_map(move |(index, c)| {
        is_quoted ^= c == '"';
        (c == wanted && !is_quoted).then_some(index)
    })
}

struct Parser<'a> {
    text: &'a str,
    function: MirFunction<'a>,
    vregs: FxHashMap<&'a str, VReg>,
    blocks: FxHashMap<&'a str, Block>,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, wave64: bool) -> Self {
        let function = MirFunction {
            name: "",
            keys: Vec::new(),
            func: Function::new(false, wave64),
            registers: Default::default(),
            blocks: Default::default(),
            lines: Vec::new(),
        };
        Parser { text, function, vregs: FxHashMap::default(), blocks: FxHashMap::default() }
    }

    fn error(&self, at: &str, message: &str) -> Diagnostic {
        let start = offset(self.text, at);
        Diagnostic::new(Place::Text(start..start + at.len()), message)
    }

    fn function(mut self, lines: &[&'a str]) -> Parsed<MirFunction<'a>> {
        let (mut key, mut body) = ("", Vec::new());
        for &line in lines.iter().filter(|line| !line.starts_with("---") && !line.trim().is_empty()) {
            let starts_key = !line.starts_with([' ', '-']);
            if starts_key {
                let (name, value) =
                    line.split_once(':').ok_or_else(|| self.error(line, "expected `key: value`"))?;
                key = name;
                self.function.name = if key == "name" { value.trim() } else { self.function.name };
            }
            match key {
                "body" if starts_key => {}
                "body" => body.push(line[..unquoted(line, ';').next().unwrap_or(line.len())].trim()),
                "registers" => self.declare_register(line),
                _ => self.function.keys.push(line),
            }
        }
        body.retain(|line| !line.is_empty());
        if self.function.name.is_empty() || body.is_empty() {
            return Err(self.error(lines[0], "a machine function needs a `name` and a `body`"));
        }
        self.body(&body)?;
        Ok(self.function)
    }

    fn declare_register(&mut self, line: &'a str) {
        if let (Some(id), Some(class)) = (field(line, "id"), field(line, "class")) {
            let vreg = self.vreg(id);
            self.function.registers[vreg].class = class;
        }
    }

    fn vreg(&mut self, name: &'a str) -> VReg {
        *self.vregs.entry(name).or_insert_with(|| {
            self.function.func.add_vreg(Class { bank: Bank::Generic, dwords: 1 });
            self.function.registers.push(Register { name, class: "_", ty: None })
        })
    }

    fn body(&mut self, lines: &[&'a str]) -> Parsed<()> {
        let blocks: Vec<&[&str]> = lines.chunk_by(|_, next| !next.starts_with("bb.")).collect();
        for lines in &blocks {
            let label = lines[0].strip_prefix("bb.").and_then(|label| label.strip_suffix(':'));
            let (number, suffix) =
                split_name(label.ok_or_else(|| self.error(lines[0], "expected a block's label"))?);
            let block = self.function.func.add_block();
            self.function.blocks[block].suffix = suffix;
            if self.blocks.insert(number, block).is_some() {
                return Err(self.error(number, "this block is defined twice"));
            }
        }
        blocks.iter().enumerate().try_for_each(|(index, lines)| self.block(Block::new(index), &lines[1..]))
    }

    fn block(&mut self, block: Block, lines: &[&'a str]) -> Parsed<()> {
        let (mut successors, mut falls_through) = (None, true);
        for &line in lines {
            if let Some(list) = line.strip_prefix("successors:") {
                let entries = list.split(',').map(str::trim).filter(|entry| !entry.is_empty());
                successors = Some(entries.map(|entry| self.successor(entry)).collect::<Parsed<Vec<_>>>()?);
            } else if let Some(list) = line.strip_prefix("liveins:") {
                self.function.blocks[block]
                    .live_ins
                    .extend(list.split(',').map(str::trim).filter(|reg| !reg.is_empty()));
            } else {
                let inst = self.instruction(line)?;
                let opcode = self.function.lines[inst.origin as usize].opcode;
                falls_through = !is_barrier(opcode);
                self.function.func.push(block, inst);
            }
        }
        let next = Some(Block::new(block.index() + 1))
            .filter(|next| falls_through && self.function.func.blocks.is_valid(*next));
        let succs = &mut self.function.func.blocks[block].succs;
        succs.extend(next.filter(|next| !succs.contains(next)));
        let successors = successors.unwrap_or_else(|| succs.iter().map(|&succ| (succ, None)).collect());
        *succs = successors.iter().map(|successor| successor.0).collect();
        self.function.blocks[block].probabilities =
            normalize(successors.iter().map(|successor| successor.1).collect());
        Ok(())
    }

    fn successor(&self, entry: &str) -> Parsed<(Block, Option<u64>)> {
        let name = entry.strip_prefix("%bb.").ok_or_else(|| self.error(entry, "expected a block"))?;
        let block = self.block_named(split_name(name).0)?;
        let Some((_, weight)) = entry.strip_suffix(')').and_then(|entry| entry.rsplit_once('(')) else {
            return Ok((block, None));
        };
        let parsed =
            weight.strip_prefix("0x").map_or(weight.parse(), |digits| u32::from_str_radix(digits, 16));
        Ok((block, Some(parsed.map_err(|_| self.error(weight, "expected a probability"))?.into())))
    }

    fn block_named(&self, number: &str) -> Parsed<Block> {
        self.blocks.get(number).copied().ok_or_else(|| self.error(number, "there is no such block"))
    }

    fn instruction(&mut self, line: &'a str) -> Parsed<Inst> {
        let is_opcode = |word: &&str| word.starts_with(|c: char| c.is_ascii_uppercase());
        let opcode =
            line.split(' ').find(is_opcode).ok_or_else(|| self.error(line, "expected an instruction"))?;
        let opcode_start = offset(line, opcode);
        let (mut defs, mut sources, mut pieces, mut done) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for start in unquoted(line, '%') {
            let rest = &line[start + 1..];
            if start < done || OTHER_ENTITIES.iter().any(|prefix| rest.starts_with(prefix)) {
                continue;
            }
            let (operand, rest) = self.operand(rest, start < opcode_start)?;
            if start < opcode_start { &mut defs } else { &mut sources }.push(operand);
            pieces.push(&line[done..start]);
            done = offset(line, rest);
        }
        pieces.push(&line[done..]);
        let known = OPCODES.iter().find(|known| known.0 == opcode).map(|known| known.1);
        let op = known.unwrap_or_else(|| Op::Generic(self.function.func.texts.push(opcode.into())));
        let inst = Inst::new(op, &defs, &sources).with_origin(self.function.lines.len() as u32);
        let is_entry = |pair: &[Operand]| matches!(pair, [Operand::Virtual(_), Operand::Block(_)]);
        if inst.is_phi() && (defs.len() != 1 || !sources.chunks(2).all(is_entry)) {
            return Err(self.error(line, "a phi takes one result, and pairs of a register and a block"));
        }
        if matches!(op, Op::If | Op::Else | Op::Loop) && inst.targets().count() != 1 {
            return Err(self.error(line, "this branch takes one block"));
        }
        self.function.lines.push(Line { opcode, arguments: &line[opcode_start + opcode.len()..], pieces });
        Ok(inst)
    }

    /// Reads what follows a `%`. The class and type of a definition are printed anew; those of a use stay text.
    fn operand(&mut self, text: &'a str, is_def: bool) -> Parsed<(Operand, &'a str)> {
        if let Some(label) = text.strip_prefix("bb.") {
            let end = label.find([',', ' ']).unwrap_or(label.len());
            return Ok((self.block_named(split_name(label).0)?.into(), &label[end..]));
        }
        let (name, after_name) = split_name(text);
        if name.is_empty() {
            return Err(self.error(text, "expected a register"));
        }
        let (vreg, mut rest) = (self.vreg(name), after_name);
        if let Some(class) = rest.strip_prefix(':') {
            (self.function.registers[vreg].class, rest) = split_name(class);
        }
        if let Some(ty) = rest.strip_prefix('(').filter(|ty| !ty.starts_with("tied-def")) {
            let (ty, after) =
                ty.split_once(')').ok_or_else(|| self.error(rest, "expected `)` after the type"))?;
            (self.function.registers[vreg].ty, rest) = (Some(ty), after);
        }
        Ok((self.function.func.whole(vreg).into(), if is_def { rest } else { after_name }))
    }
}

/// Scales weights so that they add up to certainty. If any is missing, all are taken to be equal.
fn normalize(weights: Vec<Option<u64>>) -> Vec<u32> {
    let known = weights
        .iter()
        .copied()
        .collect::<Option<Vec<u64>>>()
        .filter(|known| known.iter().any(|&weight| weight > 0));
    let weights = known.unwrap_or_else(|| vec![1; weights.len()]);
    let sum: u64 = weights.iter().sum();
    weights.iter().map(|weight| ((weight * CERTAIN + sum / 2) / sum) as u32).collect()
}
