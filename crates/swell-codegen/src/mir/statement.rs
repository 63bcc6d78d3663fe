//! Statements of inline assembly.

use std::fmt::Write;

use swell_isa::Reg;

/// The text of a statement, which is assembled once its operands have registers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statement {
    pub pieces: Vec<Piece>,
    /// The operands that must be in AGPRs.
    pub accumulators: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Text(String),
    /// An index into the instruction's operands.
    Operand(usize),
}

/// What a statement may touch besides its operands, which decides what may move across it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reach {
    /// Only the registers that it names. It keeps its order with other statements.
    Registers,
    Memory,
    /// Also `exec`, `m0`, the mode or the program counter.
    Everything,
}

impl Statement {
    /// Replaces each operand's index by its entry in `numbers`.
    pub fn renumber(&mut self, numbers: &[usize]) {
        for piece in &mut self.pieces {
            if let Piece::Operand(index) = piece {
                *index = numbers[*index];
            }
        }
    }

    /// The text, given the first register and the width of each operand.
    pub fn text(&self, place: impl Fn(usize) -> (Reg, u8)) -> String {
        let mut text = String::new();
        for piece in &self.pieces {
            _ = match *piece {
                Piece::Text(ref literal) => text.write_str(literal),
                Piece::Operand(index) => {
                    let (first, dwords) = place(index);
                    first.write_tuple(dwords, &mut text)
                }
            };
        }
        text
    }
}
