//! Turns the text of an inline assembly statement into instructions.

use swell_isa::{Flags, Opcode, Packet, Target, decode};
use swell_object::SectionKind;

pub(crate) struct Line {
    pub packet: Packet,
    /// For a branch, the index of the line that it goes to, or the number of lines for the statement's end.
    pub destination: Option<usize>,
}

/// The text goes through the assembler of whole files and is decoded again, so it may use all of that
/// assembler's labels, expressions and directives, and spell instructions as `.long`.
pub(crate) fn assemble(target: &Target, text: &str) -> Result<Vec<Line>, String> {
    let object = swell_object::assemble(target, text).map_err(|error| {
        let line = text.lines().nth(error.line.saturating_sub(1)).unwrap_or_default();
        format!("`{:.80}`: {}", line.trim(), error.message)
    })?;
    let mut bytes: &[u8] = &[];
    for section in object.sections.iter().filter(|section| section.size_bytes > 0) {
        if let Some(relocation) = section.relocations.first() {
            let name = &object.symbols[relocation.symbol].name;
            return Err(format!("it takes the address of `{name}`; pass that as an operand"));
        }
        if section.kind != SectionKind::Code || !bytes.is_empty() {
            return Err(format!("it adds to the section `{}`", section.name));
        }
        bytes = &section.bytes;
    }
    let (mut lines, mut offsets) = (Vec::new(), vec![0]);
    let mut offset = 0;
    while offset < bytes.len() {
        let (packet, size) = decode(target, &bytes[offset..]).map_err(|_| {
            format!("the bytes at offset {offset} are not an instruction of {}", target.name())
        })?;
        let opcode = packet.first.opcode;
        if opcode.is(Flags::CALL) || opcode == Opcode::S_SETPC_B64 {
            return Err(format!("`{opcode}` is not supported, since it leaves the statement"));
        }
        offset += size;
        offsets.push(offset as i64);
        lines.push(Line { packet, destination: None });
    }
    for (line, end) in lines.iter_mut().zip(&offsets[1..]) {
        let first = &line.packet.first;
        if first.opcode.is(Flags::BRANCH) {
            let destination = offsets.binary_search(&(end + 4 * i64::from(first.modifiers.imm as i16)));
            line.destination =
                Some(destination.map_err(|_| "a branch goes to no instruction of the statement")?);
        }
    }
    Ok(lines)
}
