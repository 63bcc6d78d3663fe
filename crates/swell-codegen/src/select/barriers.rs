//! The barrier of the workgroup, and gfx12's named barriers.

use smallvec::smallvec;
use swell_ir::Intrinsic::*;
use swell_ir::{Inst, Intrinsic};
use swell_isa::Opcode::*;
use swell_isa::{Feature, Modifiers, Reg, Waits};

use super::Selector;
use super::emit::{Val, Words};

const WORKGROUP_BARRIER: i32 = -1;

impl Selector<'_> {
    pub(super) fn barrier_intrinsic(&self, inst: Inst, intrinsic: Intrinsic) -> Option<Words> {
        let e = self.e;
        let opcode = match intrinsic {
            SBarrier => return Some(self.barrier()),
            SClusterBarrier | SBarrierSignal | SBarrierSignalVar => S_BARRIER_SIGNAL,
            SBarrierSignalIsfirst => S_BARRIER_SIGNAL_ISFIRST,
            SGetBarrierState | SGetNamedBarrierState => S_GET_BARRIER_STATE,
            SBarrierInit => S_BARRIER_INIT,
            SBarrierJoin => S_BARRIER_JOIN,
            SBarrierLeave => S_BARRIER_LEAVE,
            _ => return None,
        };
        let argument = |index| e.scalar(e.plain(self.operand(inst, index)));
        // A named barrier's address holds its number.
        let number = || e.zext(e.lshr(argument(0), 4), 6);
        let m0 = match intrinsic {
            _ if !self.require(inst, opcode) => return Some(Words::new()),
            // These GPUs launch no clusters, so each workgroup is one.
            SClusterBarrier => return Some(self.barrier()),
            SBarrierSignal => return Some(e.emit_plain(opcode, &[self.operand(inst, 0)])),
            SBarrierSignalIsfirst => return Some(self.signal_and_ask_if_first(inst)),
            SBarrierLeave => {
                e.emit_plain(opcode, &[]);
                // Its answer arrives in SCC, as a message.
                self.wait(Waits { scalar: 0, ..Waits::NONE });
                return Some(Words::new());
            }
            SGetBarrierState => argument(0),
            SBarrierInit | SBarrierSignalVar => e.add(e.shl(e.zext(argument(1), 6), 16), number()),
            _ => number(),
        };
        self.set_m0(m0);
        Some(
            e.emit_plain(opcode, &[Val::fixed(Reg::M0, 1)])
                .iter()
                .map(|state| state.uniform_if(true))
                .collect(),
        )
    }

    /// A workgroup of one wave needs no barrier, only the order of its memory accesses.
    fn barrier(&self) -> Words {
        let e = self.e;
        if crate::abi::max_workgroup_size(self.header) <= e.target.wave_size() {
            return self.order_memory();
        }
        if !e.has(Feature::SplitBarriers) {
            return e.emit_plain(S_BARRIER, &[]);
        }
        e.emit_plain(S_BARRIER_SIGNAL, &[Val::signed(WORKGROUP_BARRIER)]);
        e.emit(S_BARRIER_WAIT, Modifiers::imm(WORKGROUP_BARRIER as u16), &[])
    }

    /// The answer arrives in SCC, as a message. A workgroup of one wave gets none, so SCC is set first.
    fn signal_and_ask_if_first(&self, inst: Inst) -> Words {
        let e = self.e;
        e.emit_plain(S_CMP_EQ_U32, &[Val::ZERO; 2]);
        e.emit_plain(S_BARRIER_SIGNAL_ISFIRST, &[self.operand(inst, 0)]);
        self.wait(Waits { scalar: 0, ..Waits::NONE });
        let is_first = e.emit_plain(S_CSELECT_B32, &[Val::int(1), Val::ZERO])[0].uniform_if(true);
        smallvec![e.int_to_mask(is_first)]
    }
}
