//! Memory instructions that only an intrinsic asks for: on caches, or in the order of waves.

use swell_ir::Intrinsic::{self, *};
use swell_ir::{Align, Inst, space};
use swell_isa::Opcode::{self, *};
use swell_isa::{Cache, Generation, Modifiers, Waits};

use super::access::{Path, Transfer};
use crate::mir::{self, Bank, Memory};
use crate::select::Selector;
use crate::select::emit::Words;

const ON_CACHES: &[(Intrinsic, Opcode)] = &[
    (SDcacheInv, S_DCACHE_INV),
    (SDcacheInvVol, S_DCACHE_INV_VOL),
    (SDcacheWb, S_DCACHE_WB),
    (SDcacheWbVol, S_DCACHE_WB_VOL),
    (BufferWbinvl1, BUFFER_WBINVL1),
    (BufferWbinvl1Vol, BUFFER_WBINVL1_VOL),
];

impl Selector<'_> {
    pub(in crate::select) fn special_access(&self, inst: Inst, intrinsic: Intrinsic) -> Option<Words> {
        let (opcode, select): (_, fn(&Self, Inst, Opcode) -> Words) = match intrinsic {
            GlobalAtomicOrderedAdd => (GLOBAL_ATOMIC_ORDERED_ADD_B64, Self::ordered_add),
            DsOrderedAdd | DsOrderedSwap => (DS_ORDERED_COUNT, Self::ordered_count),
            _ => (ON_CACHES.iter().find(|row| row.0 == intrinsic)?.1, Self::on_cache),
        };
        Some(if self.require(inst, opcode) { select(self, inst, opcode) } else { Words::new() })
    }

    fn on_cache(&self, _: Inst, opcode: Opcode) -> Words {
        self.order_memory();
        self.e.emit_plain(opcode, &[]);
        self.wait(Waits::ALL);
        Words::new()
    }

    fn ordered_add(&self, inst: Inst, opcode: Opcode) -> Words {
        let operands = self.body.operands(inst);
        let data = self.e.tuple_in(Bank::Vgpr, &self.dwords(operands[1]));
        let transfer = Transfer {
            path: Path::Global,
            address: self.address(operands[0]),
            align: Align::ONE,
            cache: Cache::empty(),
            memory: Memory::new(space::GLOBAL as u8, mir::Access::Ordered),
            buffer: None,
        };
        self.access(transfer, opcode, &[data], true)[0].split()
    }

    /// The operands are `m0`, the value, three that mean nothing, the counter, and whether to release and to finish.
    fn ordered_count(&self, inst: Inst, opcode: Opcode) -> Words {
        let e = self.e;
        let [counter, release, done] = [5, 6, 7].map(|index| self.immediate(inst, index));
        let (index, count) = (counter & 0xff_ffff, counter >> 24);
        let extra_dwords = if e.target.generation() == Generation::Gfx9 {
            Some(0).filter(|_| count == 0)
        } else {
            count.checked_sub(1)
        };
        let Some(extra_dwords @ ..4) = extra_dwords.filter(|_| index < 64 && release >= done) else {
            return self.refuse("the counter or the flags of this ordered operation are not valid");
        };
        let swaps = u32::from(self.body.intrinsic(inst) == Some(DsOrderedSwap));
        let fields = index << 2 | release << 8 | done << 9 | swaps << 12 | extra_dwords << 14;
        let value = e.in_vgpr(self.operand(inst, 1));
        self.set_m0(e.scalar(e.plain(self.operand(inst, 0))));
        let old = e.emit(opcode, Modifiers::offset(fields as i32), &[value]);
        self.wait(Waits::ALL);
        old
    }
}
