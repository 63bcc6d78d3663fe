//! LLVM's MIR text, before instruction selection.
//!
//! An instruction is read for its registers and blocks alone, and the rest of its line is kept as it
//! was written. So any opcode is carried through, and so is all of the file outside the bodies.

mod parse;
mod print;
#[cfg(test)]
mod tests;
mod uniformity;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use swell_ir::{Diagnostic, Place};
use swell_isa::Target;

use crate::divergence::{self, Form};
use crate::mir::{Block, Function, VReg};

/// A whole `.mir` file. It prints as MIR again.
pub struct MirFile<'a> {
    documents: Vec<Document<'a>>,
}

enum Document<'a> {
    /// The IR that the functions came from.
    Module(&'a str),
    Function(Box<MirFunction<'a>>),
}

struct MirFunction<'a> {
    name: &'a str,
    /// The lines of every key but `registers` and `body`.
    keys: Vec<&'a str>,
    func: Function,
    registers: PrimaryMap<VReg, Register<'a>>,
    blocks: SecondaryMap<Block, BlockText<'a>>,
    /// By the origin of an instruction.
    lines: Vec<Line<'a>>,
}

#[derive(Clone, Copy)]
struct Register<'a> {
    /// As written, without `%`; empty for a new register.
    name: &'a str,
    /// A class, a bank or `_`.
    class: &'a str,
    ty: Option<&'a str>,
}

#[derive(Clone, Default)]
struct BlockText<'a> {
    /// What follows the number in the label.
    suffix: &'a str,
    /// For each successor, out of 2^31.
    probabilities: Vec<u32>,
    live_ins: Vec<&'a str>,
}

/// An instruction as it was written: the text before, between and after its operands.
struct Line<'a> {
    opcode: &'a str,
    /// All after the opcode.
    arguments: &'a str,
    pieces: Vec<&'a str>,
}

impl<'a> MirFile<'a> {
    pub fn parse(text: &'a str, target: &Target) -> Result<MirFile<'a>, Diagnostic> {
        parse::file(text, target.is_wave64())
    }

    /// Checks the structure of every function.
    pub fn verify(&self, target: &Target) -> Result<(), Diagnostic> {
        for document in &self.documents {
            if let Document::Function(function) = document {
                let bad = |fault| {
                    Diagnostic::new(Place::Symbol(function.name.into()), format!("bad machine code: {fault}"))
                };
                crate::verify(&function.func, target).map_err(bad)?;
            }
        }
        Ok(())
    }

    /// Runs the pass [`divergence::NAME`] on every function, each of which must pass [`MirFile::verify`].
    pub fn lower_divergence(&mut self) {
        for document in &mut self.documents {
            if let Document::Function(function) = document {
                function.lower_divergence();
            }
        }
    }
}

impl MirFunction<'_> {
    fn lower_divergence(&mut self) {
        let uniformity = self.uniformity();
        let registers = &self.registers;
        let is_lowered = |vreg: VReg| {
            registers[vreg].ty == Some("s1") && uniformity.is_divergent_node(vreg.as_u32() as usize)
        };
        let new = divergence::lower(&mut self.func, Form::Generic, &is_lowered);
        let mask = Register {
            name: "",
            class: if self.func.wave64 { "sreg_64" } else { "sreg_32" },
            ty: Some("s1"),
        };
        for (_, like) in new {
            let like = like.map(|like| &mut self.registers[like]);
            let class = like.map_or(mask.class, |like| {
                like.class = if like.is_unconstrained() { mask.class } else { like.class };
                like.class
            });
            self.registers.push(Register { class, ..mask });
        }
    }
}

impl Register<'_> {
    fn is_unconstrained(&self) -> bool {
        matches!(self.class, "_" | "vcc" | "sgpr" | "vgpr")
    }
}
