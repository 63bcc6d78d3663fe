//! Fits values to what an opcode's operands accept, and moves them between register files.

use smallvec::{SmallVec, smallvec};
use swell_isa::Opcode::*;
use swell_isa::{Feature, Flags, Format, Implicit, Kinds, Modifiers, Opcode, OperandInfo, OperandType, Unit};

use super::{Emitter, Kind, Logic, Val, Words};
use crate::mir::{Bank, Inst, Op, Operand};

/// The scalar values that one instruction reads.
struct Bus {
    room: u32,
    takes_literal: bool,
    literal: Option<u32>,
    registers: SmallVec<[Operand; 3]>,
}

impl Bus {
    fn take_register(&mut self, register: Operand) -> bool {
        if !self.registers.contains(&register) {
            if self.room == 0 {
                return false;
            }
            self.room -= 1;
            self.registers.push(register);
        }
        true
    }

    fn take_constant(&mut self, info: &OperandInfo, bits: u64) -> bool {
        // A mixed-precision source would take a small integer for the bits of a half.
        let is_misread = info.ty == OperandType::Mix && bits != 0 && (-16..=64).contains(&(bits as i32));
        if info.kinds.contains(Kinds::INLINE) && info.ty.is_inline(bits) && !is_misread {
            return true;
        }
        // Assembly text has no way to write a 32-bit literal for a mixed-precision source.
        let allowed =
            self.takes_literal && info.kinds.contains(Kinds::LITERAL) && info.ty != OperandType::Mix;
        let Some(literal) = info.ty.literal_for(bits).filter(|_| allowed) else { return false };
        if self.literal.is_none() && self.room > 0 {
            self.room -= 1;
            self.literal = Some(literal);
        }
        self.literal == Some(literal)
    }
}

impl Emitter<'_> {
    pub(super) fn legal_sources(
        &self,
        opcode: Opcode,
        modifiers: &mut Modifiers,
        sources: &[Val],
    ) -> SmallVec<[Operand; 4]> {
        let infos = opcode.info().sources;
        debug_assert_eq!(infos.len(), sources.len(), "sources of {opcode}");
        let mut bus = self.bus(opcode);
        bus.takes_literal |= *modifiers == Modifiers::default() && self.stays_short(opcode, sources);
        let mut legal: SmallVec<[Operand; 4]> = smallvec![Operand::Off; sources.len()];
        // Those that can only be scalar get the bus first.
        for scalar_only in [true, false] {
            for (index, (info, &val)) in infos.iter().zip(sources).enumerate() {
                if scalar_only != info.kinds.contains(Kinds::VGPR) {
                    let val = self.absorb_pending(opcode, index, val, modifiers);
                    legal[index] = self.legal_source(opcode, info, val, &mut bus);
                }
            }
        }
        legal
    }

    /// Whether the opcode takes these sources with no copy.
    pub fn accepts(&self, opcode: Opcode, sources: &[Val]) -> bool {
        self.fits(opcode, sources, self.bus(opcode))
    }

    /// Whether it takes them with at most a move of a constant to an SGPR, which neighbours are likely to share.
    pub(super) fn accepts_with_constant(&self, opcode: Opcode, sources: &[Val]) -> bool {
        self.fits(opcode, sources, Bus { takes_literal: true, ..self.bus(opcode) })
    }

    fn fits(&self, opcode: Opcode, sources: &[Val], mut bus: Bus) -> bool {
        self.supports(opcode)
            && opcode.info().sources.iter().zip(sources).all(|(info, val)| match val.operand {
                Operand::Imm(bits) => bus.take_constant(info, bits as u64),
                operand => val.vector || bus.take_register(operand),
            })
    }

    /// Whether an operation on a constant and a VGPR is sure to get the short encoding, which has a literal on any GPU.
    fn stays_short(&self, opcode: Opcode, sources: &[Val]) -> bool {
        let (info, &[first, second]) = (opcode.info(), sources) else { return false };
        let can_swap = || info.commuted.is_some_and(|other| swell_isa::has_short_form(&self.target, other));
        let is_register = |val: Val| val.vector && val.is_plain();
        (first.imm().is_some() && is_register(second)
            || second.imm().is_some() && is_register(first) && can_swap())
            && matches!(info.defs, [def] if def.kinds.contains(Kinds::VGPR))
            && swell_isa::has_short_form(&self.target, opcode)
    }

    fn bus(&self, opcode: Opcode) -> Bus {
        let vector = opcode.unit() == Unit::Valu;
        let reads_vcc = u32::from(opcode.info().reads.contains(Implicit::VCC));
        Bus {
            room: if vector { self.target.constant_bus_limit(opcode) - reads_vcc } else { u32::MAX },
            takes_literal: opcode.unit() == Unit::Salu || vector && self.has(Feature::Vop3Literal),
            literal: None,
            registers: SmallVec::new(),
        }
    }

    /// Turns a pending shift, `abs` and `neg` into modifiers where the operand has them.
    fn absorb_pending(&self, opcode: Opcode, index: usize, mut val: Val, modifiers: &mut Modifiers) -> Val {
        if val.is_plain() {
            return val;
        }
        let (ty, bit) = (opcode.info().sources[index].ty, 1 << index);
        let general = opcode.format() == Format::Valu && !opcode.is(Flags::SHORT) || ty == OperandType::Mix;
        let half = ty.is_16_bit() || ty == OperandType::Mix && modifiers.op_sel_hi & bit != 0;
        let float = ty.is_float() || opcode == V_CNDMASK_B32 && index < 2;
        // An opcode with a scalar result keeps that in place of the `abs` bits.
        if general && float && val.half == half && !(val.abs && opcode.info().defs.len() > 1) {
            modifiers.neg ^= if val.neg { bit } else { 0 };
            modifiers.abs |= if val.abs { bit } else { 0 };
            (val.neg, val.abs) = (false, false);
        }
        let has_halves = self.has(Feature::True16) && !self.has(Feature::UnnamedHalves);
        let picks_half = ty == OperandType::Mix || has_halves && val.vector;
        if general && half && picks_half && val.shift == 16 && !val.neg && !val.abs {
            modifiers.op_sel |= bit;
            return val.bare();
        }
        self.plain(val)
    }

    fn legal_source(&self, opcode: Opcode, info: &OperandInfo, val: Val, bus: &mut Bus) -> Operand {
        let takes = |kinds| info.kinds.contains(kinds);
        let scalar = match val.operand {
            Operand::Off => return Operand::Off,
            Operand::Undef(_) if takes(Kinds::INLINE) => return Operand::Imm(0),
            Operand::Imm(bits) if bus.take_constant(info, bits as u64) => return val.operand,
            Operand::Slot(..) if opcode.format() == Format::Scratch && takes(Kinds::SGPR) => {
                return val.operand;
            }
            _ if !takes(Kinds::VGPR) => self.in_sgpr(val),
            _ if val.vector || !takes(Kinds::SGPR) => return self.in_vgpr(val).operand,
            Operand::Imm(_) | Operand::Slot(..) if bus.room == 0 => return self.in_vgpr(val).operand,
            _ => self.in_sgpr(val),
        };
        if bus.take_register(scalar.operand) || !takes(Kinds::VGPR) {
            scalar.operand
        } else {
            self.in_vgpr(val).operand
        }
    }

    /// Does the work that is pending on a value.
    pub fn plain(&self, val: Val) -> Val {
        if val.is_plain() {
            return val;
        }
        if val.dwords == 2 {
            let high = Val { neg: val.neg, abs: val.abs, ..val.bare().dword(1) };
            return self.tuple(&[val.bare().dword(0), high]);
        }
        if !val.neg && !val.abs {
            let shifted = self.shift_op([S_LSHR_B32, V_LSHRREV_B32], val.bare(), Val::int(val.shift.into()));
            return Val { operand: shifted.operand, shift: 0, ..val };
        }
        let sign: u32 = if val.half { 1 << 15 } else { 1 << 31 };
        let (logic, constant) = match (val.abs, val.neg) {
            (true, true) => (Logic::Or, sign),
            (true, false) => (Logic::And, !sign),
            _ => (Logic::Xor, sign),
        };
        self.plain(self.logic(logic, Val { shift: val.shift, ..val.bare() }, Val::int(constant)))
    }

    pub fn in_vgpr(&self, val: Val) -> Val {
        let val = self.plain(val);
        if val.vector { val } else { self.copied(val, Bank::Vgpr) }
    }

    /// A value in a VGPR must be uniform.
    pub fn in_sgpr(&self, val: Val) -> Val {
        let val = self.plain(val);
        match val.operand {
            Operand::Virtual(_) | Operand::Reg(..) if !val.vector => val,
            _ => self.copied(val, Bank::Sgpr),
        }
    }

    /// Like `in_sgpr`, but leaves a constant as it is.
    pub fn scalar(&self, val: Val) -> Val {
        if val.vector { self.in_sgpr(val) } else { val }
    }

    fn copied(&self, val: Val, bank: Bank) -> Val {
        let copy = self.numbered(Kind::Copy(bank), &[val], || {
            if val.vector {
                let read = |word: &Val| self.emit_plain(V_READFIRSTLANE_B32, &[*word])[0];
                return smallvec![self.tuple(&val.split().iter().map(read).collect::<Words>())];
            }
            let copy = self.fresh(bank, val.dwords);
            self.push(Inst::copy(copy.operand, val.operand));
            smallvec![copy]
        })[0];
        Val { operand: copy.operand, vector: copy.vector, uniform: val.uniform || val.vector, ..val }
    }

    /// Dwords in consecutive registers: VGPRs if any of them is in one.
    pub fn tuple(&self, words: &[Val]) -> Val {
        let bank = if words.iter().any(|word| word.vector) { Bank::Vgpr } else { Bank::Sgpr };
        self.tuple_in(bank, words)
    }

    /// Like `tuple`, but goes straight to `bank` if it must build anything.
    pub fn tuple_in(&self, bank: Bank, words: &[Val]) -> Val {
        let words: Words = words.iter().map(|&word| self.plain(word)).collect();
        if let Some(whole) = already_whole(&words) {
            return whole;
        }
        self.numbered(Kind::Tuple(bank), &words, || {
            let tuple = self.fresh(bank, words.len() as u8);
            let pieces: SmallVec<[Operand; 8]> = words.iter().map(|word| word.operand).collect();
            self.push(Inst::new(Op::RegSequence, &[tuple.operand], &pieces));
            smallvec![tuple]
        })[0]
    }
}

/// The value that these dwords form with no instruction.
fn already_whole(words: &[Val]) -> Option<Val> {
    let (first, dwords) = (words[0], words.len() as u8);
    match *words {
        [_] => return Some(first),
        _ if words.iter().all(|word| word.is_undef()) => return Some(Val::undef(dwords)),
        _ if words.iter().all(|word| word.is(0)) => return Some(Val::new(Operand::Imm(0), dwords)),
        [low, high] if low.imm().is_some() => {
            return Some(Val::long(u64::from(high.constant()?) << 32 | u64::from(low.constant()?)));
        }
        _ => {}
    }
    let whole = crate::mir::Part { dwords, ..first.operand.part()? };
    let consecutive = words.iter().zip(0..).all(|(word, index)| word.operand == whole.dword(index).into());
    let uniform = words.iter().all(|word| word.uniform);
    consecutive.then(|| Val { operand: whole.into(), dwords, uniform, ..first.bare() })
}
