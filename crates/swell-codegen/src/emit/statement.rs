//! Assembles a statement of inline assembly in its place.

use swell_isa::{Flags, Instruction, Operand, Target, Waits};

use super::item::{Item, Link};
use crate::assembly::{Line, assemble};
use crate::mir;

/// The statement's items, cut where its branches go. A branch links to `first_label` plus the index of a later
/// or earlier stretch; the first stretch, which carries on from the code before, is not counted.
pub(super) fn stretches(
    target: &Target,
    statement: &mir::Statement,
    inst: &mir::Inst,
    first_label: usize,
) -> Result<Vec<Vec<Item>>, String> {
    let place = |index: usize| match inst.operands()[index] {
        mir::Operand::Reg(first, dwords) => (first, dwords),
        other => panic!("{other:?} is not physical"),
    };
    let lines = assemble(target, &statement.text(place))?;
    let mut labels: Vec<usize> = lines.iter().filter_map(|line| line.destination).collect();
    labels.sort_unstable();
    labels.dedup();
    let verbatim = |item: Item| Item { is_verbatim: true, origin: inst.origin, ..item };
    let mut stretches = vec![Vec::from_iter(wait_for_operands(target, inst, &lines).map(verbatim))];
    let count = lines.len();
    for (index, Line { packet, destination }) in lines.into_iter().enumerate() {
        if labels.binary_search(&index).is_ok() {
            stretches.push(Vec::new());
        }
        let mut item = match Waits::of(packet.first.opcode, packet.first.modifiers.imm, target) {
            Some(requested) => Item { requested, ..Item::new(Instruction::new(Item::EMPTY, &[], &[])) },
            None => Item { second: packet.second, ..Item::new(packet.first) },
        };
        if let Some(destination) = destination {
            item.link =
                Link::Block((first_label + labels.partition_point(|&label| label < destination)) as u32);
        }
        stretches.last_mut().expect("there is a first stretch").push(verbatim(item));
    }
    if labels.last() == Some(&count) {
        stretches.push(Vec::new());
    }
    Ok(stretches)
}

/// An empty item that reads the operands, so that the wait for them comes before the statement and not inside it.
/// A statement that loads or waits gets none, since it may mean its operands to be still on their way.
fn wait_for_operands(target: &Target, inst: &mir::Inst, lines: &[Line]) -> Option<Item> {
    let handles_loads = |line: &Line| {
        let opcode = line.packet.first.opcode;
        opcode.is(Flags::LOAD) || Waits::of(opcode, 0, target).is_some()
    };
    if lines.len() < 2 || lines.iter().any(handles_loads) {
        return None;
    }
    let mut operands = Vec::new();
    for operand in inst.operands() {
        if let mir::Operand::Reg(first, dwords) = *operand {
            operands.push(Operand::Reg(first, dwords));
        }
    }
    Some(Item::new(Instruction::new(Item::EMPTY, &[], &operands)))
}
