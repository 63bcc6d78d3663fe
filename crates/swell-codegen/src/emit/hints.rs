//! Instructions that only make code faster: `s_clause` and `s_delay_alu`.

use swell_isa::Opcode::{S_CLAUSE, S_DELAY_ALU};
use swell_isa::{Flags, Format, Reg, Target, Unit, Waits};

use super::item::{Code, Cure, Item};

const MAX_CLAUSE: usize = 32;

/// Cycles from the issue of an instruction to that of one that uses its result.
const VALU_LATENCY: u32 = 5;
const TRANS_LATENCY: u32 = 10;

/// The values of `s_delay_alu`'s fields: the first of each kind, and the furthest skip.
const VALU_DEP_1: u32 = 1;
const TRANS_DEP_1: u32 = 5;
const SALU_CYCLE_1: u32 = 9;
const MAX_SKIP: u32 = 5;

pub(super) fn add_hints(code: &mut Code) {
    if code.target.supports(S_CLAUSE) {
        code.blocks.iter_mut().for_each(|items| form_clauses(items));
    }
    if code.target.supports(S_DELAY_ALU) {
        let mut delays = Delays { writers: vec![Clock::default(); Reg::COUNT], now: Clock::default() };
        code.blocks.iter_mut().for_each(|items| delays.annotate(&code.target, items));
    }
}

/// Keeps other waves from coming between neighbouring loads, which tend to share cache lines.
fn form_clauses(items: &mut [Item]) {
    let kind = |item: &Item| match item.inst.opcode.format() {
        Format::Ds | Format::Image => None,
        format => (item.is(Flags::LOAD) && !item.is_verbatim).then_some(format),
    };
    let continues = |a: &Item, b: &Item| {
        kind(a).is_some() && kind(a) == kind(b) && b.waits == Waits::NONE && b.cure == Cure::default()
    };
    for clause in items.chunk_by_mut(continues).flat_map(|run| run.chunks_mut(MAX_CLAUSE)) {
        clause[0].clause = clause.len() as u8 - 1;
    }
}

/// A moment, by several measures. For a register's writer, only its own unit's count is set.
#[derive(Clone, Copy, Default)]
struct Clock {
    cycle: u32,
    valu: u32,
    trans: u32,
    salu: bool,
}

/// Tells the sequencer when an instruction depends on one still in the pipeline, so that it runs
/// another wave instead of stalling.
struct Delays {
    writers: Vec<Clock>,
    now: Clock,
}

impl Delays {
    fn annotate(&mut self, target: &Target, items: &mut [Item]) {
        // The last hint, while it has room for a second dependence, and how far back it is.
        let mut open: Option<(usize, u32)> = None;
        for index in 0..items.len() {
            let item = &items[index];
            if item.waits != Waits::NONE || item.cure != Cure::default() || item.clause != 0 {
                open = None;
            }
            if item.waits != Waits::NONE || item.unit() == Unit::Vmem {
                self.now.cycle += TRANS_LATENCY;
            }
            let is_inside = item.is_verbatim && index > 0 && items[index - 1].is_verbatim;
            let dependence = if item.unit() == Unit::Valu && !is_inside { self.dependence(item) } else { 0 };
            self.issue(target, item);
            match open.take() {
                Some((at, skip)) if dependence != 0 => {
                    items[at].delay |= (skip << 4 | dependence << 7) as u16
                }
                None if dependence != 0 => {
                    items[index].delay = dependence as u16;
                    open = Some((index, 1));
                }
                other => open = other.filter(|&(_, skip)| skip < MAX_SKIP).map(|(at, skip)| (at, skip + 1)),
            }
        }
    }

    /// The source that is ready last, as a value of `s_delay_alu`, or 0. Advances the clock to then.
    fn dependence(&mut self, item: &Item) -> u32 {
        let now = self.now;
        let mut latest = (now.cycle, 0);
        item.for_each_read(|regs| {
            for writer in &self.writers[regs] {
                let candidate = match *writer {
                    Clock { trans: 1.., .. } if now.trans - writer.trans < 3 => {
                        (writer.cycle + TRANS_LATENCY, TRANS_DEP_1 + now.trans - writer.trans)
                    }
                    Clock { valu: 1.., .. } if now.valu - writer.valu < 4 => {
                        (writer.cycle + VALU_LATENCY, VALU_DEP_1 + now.valu - writer.valu)
                    }
                    Clock { salu: true, .. } => (writer.cycle + 2, SALU_CYCLE_1),
                    _ => continue,
                };
                if candidate.0 > latest.0 {
                    latest = candidate;
                }
            }
        });
        self.now.cycle = latest.0;
        latest.1
    }

    fn issue(&mut self, target: &Target, item: &Item) {
        let mut writer = Clock { cycle: self.now.cycle, salu: item.unit() == Unit::Salu, ..Clock::default() };
        if item.is(Flags::TRANS) && !item.is(Flags::DOUBLE) {
            self.now.trans += 1;
            writer.trans = self.now.trans;
        } else if item.unit() == Unit::Valu {
            self.now.valu += 1;
            writer.valu = self.now.valu;
        }
        self.now.cycle += if item.unit() == Unit::Valu { target.mask_dwords().into() } else { 1 };
        item.for_each_write(|regs| self.writers[regs].fill(writer));
    }
}
