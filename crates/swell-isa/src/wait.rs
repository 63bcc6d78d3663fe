//! Waits for outstanding memory operations, in terms that every generation shares.

use smallvec::SmallVec;

use crate::{Feature, Generation, Instruction, Modifiers, Opcode, Operand, Reg, Target};

/// How many operations of each kind may remain outstanding; `Waits::ANY` means no limit.
///
/// Where kinds share a hardware counter, the lower limit applies to both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Waits {
    /// Vector loads and returning atomics: `vmcnt`, or `loadcnt`.
    pub load: u8,
    /// Vector stores and other atomics: `vmcnt` on gfx9, then `vscnt`, then `storecnt`.
    pub store: u8,
    /// `lgkmcnt`, or `dscnt`.
    pub lds: u8,
    /// Scalar loads and messages: `lgkmcnt`, or `kmcnt`.
    pub scalar: u8,
    pub export: u8,
    /// Image sampling: `vmcnt`, or `samplecnt`.
    pub sample: u8,
}

const ANY: u8 = Waits::ANY;

impl Waits {
    pub const ANY: u8 = u8::MAX;
    pub const NONE: Waits = Waits { load: ANY, store: ANY, lds: ANY, scalar: ANY, export: ANY, sample: ANY };
    pub const ALL: Waits = Waits { load: 0, store: 0, lds: 0, scalar: 0, export: 0, sample: 0 };

    /// The largest value of each counter. Waiting for that many waits for nothing.
    pub fn limits(target: &Target) -> Waits {
        let (lds, scalar) = match target.generation() {
            Generation::Gfx9 => (15, 15),
            Generation::Gfx10 | Generation::Gfx11 => (63, 63),
            Generation::Gfx12 => (63, 31),
        };
        Waits { load: 63, store: 63, lds, scalar, export: 7, sample: 63 }
    }

    /// Waits for both `self` and `other`.
    pub fn and(self, other: Waits) -> Waits {
        self.zip(other, u8::min)
    }

    fn zip(self, other: Waits, f: impl Fn(u8, u8) -> u8) -> Waits {
        Waits {
            load: f(self.load, other.load),
            store: f(self.store, other.store),
            lds: f(self.lds, other.lds),
            scalar: f(self.scalar, other.scalar),
            export: f(self.export, other.export),
            sample: f(self.sample, other.sample),
        }
    }

    /// Spreads each limit over the kinds that share its counter, and drops those that cannot bind.
    pub fn normalized(mut self, target: &Target) -> Waits {
        if !target.has(Feature::SplitWaitCounters) {
            self.lds = self.lds.min(self.scalar);
            self.load = self.load.min(self.sample);
            if !target.has(Feature::StoreCounter) {
                self.load = self.load.min(self.store);
                self.store = self.load;
            }
            (self.scalar, self.sample) = (self.lds, self.load);
        }
        self.zip(Self::limits(target), |count, limit| if count < limit { count } else { ANY })
    }

    /// The immediate of `s_waitcnt`.
    pub fn waitcnt_imm(self, target: &Target) -> u16 {
        let counts = self.normalized(target).and(Self::limits(target));
        let [vm, lgkm, export] = [counts.load, counts.lds, counts.export].map(u16::from);
        if target.generation() >= Generation::Gfx11 {
            vm << 10 | lgkm << 4 | export
        } else {
            vm >> 4 << 14 | lgkm << 8 | export << 4 | vm & 15
        }
    }

    /// The fewest instructions that wait for this.
    pub fn instructions(self, target: &Target) -> SmallVec<[Instruction; 2]> {
        let Waits { mut load, mut store, mut lds, scalar, export, sample } = self.normalized(target);
        let mut out = SmallVec::new();
        if !target.has(Feature::SplitWaitCounters) {
            if [load, lds, export] != [ANY; 3] {
                out.push(Instruction::with_imm(Opcode::S_WAITCNT, self.waitcnt_imm(target)));
            }
            if store != ANY && target.has(Feature::StoreCounter) {
                let wait = Instruction::new(Opcode::S_WAITCNT_VSCNT, &[], &[Operand::Reg(Reg::NULL, 1)]);
                out.push(wait.with(Modifiers::imm(store.into())));
            }
            return out;
        }
        for (opcode, count) in
            [(Opcode::S_WAIT_LOADCNT_DSCNT, &mut load), (Opcode::S_WAIT_STORECNT_DSCNT, &mut store)]
        {
            if *count != ANY && lds != ANY {
                out.push(Instruction::with_imm(opcode, u16::from(*count) << 8 | u16::from(lds)));
                (*count, lds) = (ANY, ANY);
            }
        }
        let singles = [
            (Opcode::S_WAIT_LOADCNT, load),
            (Opcode::S_WAIT_STORECNT, store),
            (Opcode::S_WAIT_DSCNT, lds),
            (Opcode::S_WAIT_KMCNT, scalar),
            (Opcode::S_WAIT_EXPCNT, export),
            (Opcode::S_WAIT_SAMPLECNT, sample),
        ];
        let needed = singles.into_iter().filter(|&(_, count)| count != ANY);
        out.extend(needed.map(|(opcode, count)| Instruction::with_imm(opcode, count.into())));
        out
    }

    /// What the instruction with this opcode and immediate waits for, if it is a wait on these counters.
    /// That of rays is not among them: each intersection is awaited at once.
    pub fn of(opcode: Opcode, imm: u16, target: &Target) -> Option<Waits> {
        let field = |shift: u32, mask: u8| (imm >> shift) as u8 & mask;
        let (low, none) = (field(0, 63), Self::NONE);
        let waits = match opcode {
            Opcode::S_WAITCNT if target.generation() >= Generation::Gfx11 => {
                Waits { load: field(10, 63), lds: field(4, 63), export: field(0, 7), ..none }
            }
            Opcode::S_WAITCNT => {
                let load = field(14, 3) << 4 | field(0, 15);
                Waits { load, lds: field(8, Self::limits(target).lds), export: field(4, 7), ..none }
            }
            Opcode::S_WAITCNT_VMCNT | Opcode::S_WAIT_LOADCNT => Waits { load: low, ..none },
            Opcode::S_WAITCNT_VSCNT | Opcode::S_WAIT_STORECNT => Waits { store: low, ..none },
            Opcode::S_WAITCNT_LGKMCNT | Opcode::S_WAIT_DSCNT => Waits { lds: low, ..none },
            Opcode::S_WAITCNT_EXPCNT | Opcode::S_WAIT_EXPCNT => Waits { export: low, ..none },
            Opcode::S_WAIT_KMCNT => Waits { scalar: low, ..none },
            Opcode::S_WAIT_SAMPLECNT => Waits { sample: low, ..none },
            Opcode::S_WAIT_LOADCNT_DSCNT => Waits { load: field(8, 63), lds: low, ..none },
            Opcode::S_WAIT_STORECNT_DSCNT => Waits { store: field(8, 63), lds: low, ..none },
            _ => return None,
        };
        Some(waits.normalized(target))
    }
}
