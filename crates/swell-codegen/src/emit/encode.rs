//! Encodes items, and turns branches that cannot reach into computed jumps.

use cranelift_entity::PrimaryMap;
use swell_ir::{Diagnostic, Header, Name, Place};
use swell_isa::Opcode::{self, *};
use swell_isa::{EncodeError, Feature, Instruction, Operand, Reg, Target, Waits};

use super::Reference;
use super::hazards::dependency::SALU_WRITES;
use super::item::{Code, Item, Link};
use crate::mir;

/// The most dwords by which a branch grows when it is made long.
const LONG_BRANCH_DWORDS: i64 = 10;

const OPPOSITES: [[Opcode; 2]; 3] = [
    [S_CBRANCH_SCC0, S_CBRANCH_SCC1],
    [S_CBRANCH_VCCZ, S_CBRANCH_VCCNZ],
    [S_CBRANCH_EXECZ, S_CBRANCH_EXECNZ],
];

#[derive(Default)]
pub(super) struct Encoded {
    pub bytes: Vec<u8>,
    pub references: Vec<Reference>,
    pub origins: Vec<(u32, u32)>,
    pub has_long_branches: bool,
}

/// An instruction that has no encoding.
pub(super) struct Unencodable(String);

impl Unencodable {
    pub fn in_function(self, header: &Header) -> Diagnostic {
        Diagnostic::new(Place::Symbol(header.name().clone()), self.0)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Short,
    /// Followed by an `s_nop`, to change its offset.
    Padded,
    Long,
}

struct Branch {
    block: usize,
    /// The byte offset that the displacement is relative to.
    base: usize,
    /// For a long branch, where the halves of the displacement go.
    literals: [usize; 2],
}

/// `start` goes first, as it is.
pub(super) fn encode(
    code: &mut Code,
    start: &[Instruction],
    symbols: &PrimaryMap<mir::Symbol, Name>,
) -> Result<Encoded, Unencodable> {
    let mut forms = Vec::new();
    loop {
        let mut writer = Writer {
            target: &code.target,
            spare_pair: code.spare_pair,
            symbols,
            out: Encoded::default(),
            branches: Vec::new(),
            pc: 0,
        };
        writer.out.bytes.reserve(8 * code.blocks.iter().map(Vec::len).sum::<usize>());
        start.iter().try_for_each(|inst| writer.inst(inst))?;
        let mut starts = Vec::with_capacity(code.blocks.len());
        for items in &code.blocks {
            starts.push(writer.out.bytes.len());
            items.iter().try_for_each(|item| writer.item(item, &forms))?;
        }
        forms.resize(writer.branches.len(), Form::Short);
        if !writer.relax(&starts, &mut forms) {
            writer.resolve(&starts, &forms);
            return Ok(writer.out);
        }
    }
}

struct Writer<'a> {
    target: &'a Target,
    spare_pair: Reg,
    symbols: &'a PrimaryMap<mir::Symbol, Name>,
    out: Encoded,
    branches: Vec<Branch>,
    /// What the last `s_getpc_b64` gave.
    pc: usize,
}

impl Writer<'_> {
    fn item(&mut self, item: &Item, forms: &[Form]) -> Result<(), Unencodable> {
        if self.out.origins.last().is_none_or(|last| last.1 != item.origin) {
            self.out.origins.push((self.out.bytes.len() as u32, item.origin));
        }
        self.prefix(item)?;
        match (item.link, &item.second) {
            _ if item.is_empty() => {}
            (Link::Block(block), _) => {
                let form = forms.get(self.branches.len()).copied().unwrap_or(Form::Short);
                self.branch(&item.inst, block as usize, form)?;
            }
            (_, Some(second)) => {
                self.append(&item.inst, swell_isa::encode_pair(self.target, &item.inst, second))?
            }
            (_, None) => self.inst(&item.inst)?,
        }
        if let Link::Symbol(symbol, kind, addend) = item.link {
            let offset = self.out.bytes.len() - 4;
            let (symbol, addend) = (self.symbols[symbol].clone(), addend + (offset - self.pc) as i64);
            self.out.references.push(Reference { offset: offset as u32, kind, symbol, addend });
        }
        Ok(())
    }

    fn prefix(&mut self, item: &Item) -> Result<(), Unencodable> {
        if item.waits != Waits::NONE {
            item.waits.instructions(self.target).iter().try_for_each(|wait| self.inst(wait))?;
        }
        let cure = item.cure;
        if cure.scalar_nop {
            self.inst(&Instruction::new(S_MOV_B32, &[Operand::Reg(Reg::NULL, 1)], &[Operand::int(0)]))?;
        }
        if cure.vector_nop {
            // The sequencer discards `v_nop`, so a lane operation needs a move, of a register it reads anyway.
            let source = item.inst.sources.iter().find(|it| matches!(it, Operand::Reg(_, 1)) && it.is_vgpr());
            let nop = Instruction::new(V_NOP, &[], &[]);
            self.inst(&source.map_or(nop, |&source| Instruction::new(V_MOV_B32, &[source], &[source])))?;
        }
        self.wait_for(cure.dependencies)?;
        for remaining in (1..=u16::from(cure.wait_states)).rev().step_by(16) {
            self.inst(&Instruction::with_imm(S_NOP, remaining.min(16) - 1))?;
        }
        for (opcode, imm) in [(S_DELAY_ALU, item.delay), (S_CLAUSE, item.clause.into())] {
            if imm != 0 {
                self.inst(&Instruction::with_imm(opcode, imm))?;
            }
        }
        Ok(())
    }

    fn wait_for(&mut self, dependencies: u16) -> Result<(), Unencodable> {
        if dependencies == 0 {
            Ok(())
        } else {
            self.inst(&Instruction::with_imm(S_WAITCNT_DEPCTR, !dependencies))
        }
    }

    fn inst(&mut self, inst: &Instruction) -> Result<(), Unencodable> {
        self.append(inst, swell_isa::encode(self.target, inst))?;
        if inst.opcode == S_GETPC_B64 {
            self.pc = self.out.bytes.len();
        }
        Ok(())
    }

    fn append(
        &mut self,
        inst: &Instruction,
        encoded: Result<swell_isa::Encoded, EncodeError>,
    ) -> Result<(), Unencodable> {
        let encoded = encoded
            .map_err(|why| Unencodable(format!("cannot encode `{}`: {why}", inst.display(self.target))))?;
        encoded.dwords().iter().for_each(|dword| self.out.bytes.extend_from_slice(&dword.to_le_bytes()));
        Ok(())
    }

    fn branch(&mut self, inst: &Instruction, block: usize, form: Form) -> Result<(), Unencodable> {
        if form != Form::Long {
            self.inst(inst)?;
            self.branches.push(Branch { block, base: self.out.bytes.len(), literals: [0; 2] });
            return if form == Form::Padded { self.inst(&Instruction::with_imm(S_NOP, 0)) } else { Ok(()) };
        }
        let opposite = OPPOSITES
            .iter()
            .find(|pair| pair.contains(&inst.opcode))
            .map(|pair| pair[usize::from(pair[0] == inst.opcode)]);
        opposite.map_or(Ok(()), |opcode| self.inst(&Instruction::with_imm(opcode, 0)))?;
        let start = self.out.bytes.len();
        // Neither these registers nor SCC hold anything between blocks.
        let address = Operand::Reg(self.spare_pair, 2);
        let hazard = if self.target.has(Feature::Vopd) { SALU_WRITES } else { 0 };
        self.inst(&Instruction::new(S_GETPC_B64, &[address], &[]))?;
        self.wait_for(hazard)?;
        let mut literals = [0; 2];
        for (half, opcode) in [S_ADD_U32, S_ADDC_U32].into_iter().enumerate() {
            let reg = Operand::Reg(self.spare_pair.offset(half as u16), 1);
            self.inst(&Instruction::new(opcode, &[reg], &[reg, Operand::Literal(0)]))?;
            literals[half] = self.out.bytes.len() - 4;
        }
        self.wait_for(hazard)?;
        self.inst(&Instruction::new(S_SETPC_B64, &[], &[address]))?;
        if opposite.is_some() {
            self.out.bytes[start - 4] = ((self.out.bytes.len() - start) / 4) as u8;
        }
        self.branches.push(Branch { block, base: self.pc, literals });
        self.out.has_long_branches = true;
        Ok(())
    }

    /// Changes the forms of branches that do not work, and says whether there were any.
    fn relax(&self, starts: &[usize], forms: &mut [Form]) -> bool {
        let dwords = |branch: &Branch| (starts[branch.block] as i64 - branch.base as i64) / 4;
        let too_far = |dwords: i64| i16::try_from(dwords).is_err();
        let any_too_far =
            self.branches.iter().zip(&*forms).any(|(it, &form)| form != Form::Long && too_far(dwords(it)));
        let mut changed = false;
        for (index, (branch, form)) in self.branches.iter().zip(forms).enumerate() {
            let old = *form;
            if any_too_far {
                // Allowing for every branch in between to grow settles all of them in one round.
                let between =
                    self.branches.partition_point(|it| it.base <= starts[branch.block]).abs_diff(index);
                if too_far(dwords(branch).abs() + LONG_BRANCH_DWORDS * (between as i64 + 1)) {
                    *form = Form::Long;
                }
            } else if old == Form::Short && dwords(branch) == 0x3f && self.target.has(Feature::Rdna1Hazards) {
                *form = Form::Padded;
            }
            changed |= *form != old;
        }
        changed
    }

    fn resolve(&mut self, starts: &[usize], forms: &[Form]) {
        for (branch, &form) in self.branches.iter().zip(forms) {
            let distance = starts[branch.block] as i64 - branch.base as i64;
            if form == Form::Long {
                for (at, half) in branch.literals.into_iter().zip(distance.to_le_bytes().chunks(4)) {
                    self.out.bytes[at..at + 4].copy_from_slice(half);
                }
            } else {
                self.out.bytes[branch.base - 4..branch.base - 2]
                    .copy_from_slice(&((distance / 4) as i16).to_le_bytes());
            }
        }
    }
}
