//! A function's machine code, decoded.

use std::collections::BTreeSet;
use std::ops::Range;

use swell_isa::{Flags, Opcode, Packet, Substitute, Target, Unit, decode};

use crate::{Function, Kind};

pub struct Listing {
    target: Target,
    items: Vec<Item>,
    size_bytes: usize,
}

struct Item {
    bytes: Range<usize>,
    /// A dword that cannot be decoded stays as it is.
    packet: Result<Packet, u32>,
}

impl Listing {
    pub fn decode(target: Target, code: &[u8]) -> Listing {
        let (mut items, mut offset) = (Vec::new(), 0);
        while let Some(&dword) = code.get(offset..).and_then(<[u8]>::first_chunk) {
            let (packet, size) = match decode(&target, &code[offset..]) {
                Ok((packet, size)) => (Ok(packet), size),
                Err(_) => (Err(u32::from_le_bytes(dword)), 4),
            };
            items.push(Item { bytes: offset..offset + size, packet });
            offset += size;
        }
        Listing { target, items, size_bytes: code.len() }
    }

    pub fn figures(&self) -> Function {
        let mut mix: crate::Mix = Kind::ALL.map(|(kind, _)| (kind, 0)).into();
        for item in &self.items {
            *mix.entry(item.packet.as_ref().map_or(Kind::Other, |it| kind(it.first.opcode))).or_default() +=
                1;
        }
        Function {
            code_bytes: self.size_bytes as u64,
            instructions: self.items.len() as u64,
            mix,
            ..Function::default()
        }
    }

    /// Labels and instructions, each with its offset. `literal` names the symbol, if any, that some bytes hold.
    pub fn lines(&self, literal: &dyn Fn(Range<usize>) -> Option<String>) -> Vec<(usize, String)> {
        let targets: BTreeSet<usize> = self.items.iter().filter_map(|item| self.destination(item)).collect();
        let targets = Vec::from_iter(targets);
        let label = |offset| Some(format!(".L{}", targets.binary_search(&offset).ok()?));
        let mut lines = Vec::with_capacity(self.items.len());
        for item in &self.items {
            lines.extend(label(item.bytes.start).map(|label| (item.bytes.start, label + ":")));
            let (label, literal) = (self.destination(item).and_then(label), literal(item.bytes.clone()));
            let substitute =
                label.as_deref().map(Substitute::Label).or(literal.as_deref().map(Substitute::Literal));
            let text = match &item.packet {
                Ok(it) => {
                    format!("  {}", it.display(&self.target).substituting(substitute.unwrap_or_default()))
                }
                Err(dword) => format!("  .long {dword:#010x}"),
            };
            lines.push((item.bytes.start, text));
        }
        lines
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn packet(&self, index: usize) -> Option<&Packet> {
        self.items[index].packet.as_ref().ok()
    }

    pub fn bytes(&self, index: usize) -> Range<usize> {
        self.items[index].bytes.clone()
    }

    /// The instructions that can follow one. A call comes back, and a computed jump leads nowhere.
    pub fn successors(&self, index: usize) -> impl Iterator<Item = usize> {
        let ends = |it: &Packet| it.first.opcode.is(Flags::JUMP) && !it.first.opcode.is(Flags::CALL);
        let goes_on = index + 1 < self.len() && !self.packet(index).is_some_and(ends);
        let jump = self.destination(&self.items[index]);
        let jump = jump.map(|offset| self.items.partition_point(|item| item.bytes.start < offset));
        jump.into_iter().chain(goes_on.then_some(index + 1))
    }

    fn destination(&self, item: &Item) -> Option<usize> {
        let branch =
            item.packet.as_ref().ok().map(|it| &it.first).filter(|it| it.opcode.is(Flags::BRANCH))?;
        let offset = item.bytes.end.checked_add_signed(4 * isize::from(branch.modifiers.imm as i16))?;
        self.items.binary_search_by_key(&offset, |item| item.bytes.start).is_ok().then_some(offset)
    }
}

fn kind(opcode: Opcode) -> Kind {
    const PAUSES: [Opcode; 3] = [Opcode::S_NOP, Opcode::S_DELAY_ALU, Opcode::S_CLAUSE];
    match opcode.unit() {
        _ if opcode.name().starts_with("s_wait") || PAUSES.contains(&opcode) => Kind::Wait,
        _ if opcode.is(Flags::BRANCH | Flags::JUMP | Flags::CALL) => Kind::Branch,
        _ if opcode.is(Flags::MATRIX) => Kind::Matrix,
        Unit::Valu => Kind::Valu,
        Unit::Salu => Kind::Salu,
        Unit::Vmem => Kind::Vmem,
        Unit::Smem => Kind::Smem,
        Unit::Lds => Kind::Lds,
        Unit::Control => Kind::Other,
    }
}
