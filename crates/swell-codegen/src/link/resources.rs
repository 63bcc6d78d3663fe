//! What a kernel needs together with everything that it calls.

use rustc_hash::FxHashMap;
use swell_ir::{Diagnostic, Function, Header, Module};
use swell_object::ASSUMED_STACK_BYTES;

use super::error;
use crate::budget::Budget;
use crate::emit::{Compiled, Registers};

/// What HIP gives a kernel with a dynamic stack, unless its fixed size is larger.
const DEFAULT_STACK_BYTES: u64 = 1024;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Needs {
    pub registers: Registers,
    /// The deepest stack, per lane, that is known now.
    pub stack_bytes: u64,
    /// The runtime must add stack of its own choosing.
    pub dynamic_stack: bool,
    /// It may reach a function of another object.
    pub is_open: bool,
}

/// The needs of each function. A cycle of calls counts once and gets a dynamic stack. An indirect call may
/// reach any function whose address code or data could hold, so it counts as a call of them all.
pub(super) fn totals(module: &Module, functions: &[(&Function, &Compiled)]) -> Vec<Needs> {
    let own = |compiled: &Compiled| Needs {
        registers: compiled.registers,
        stack_bytes: (compiled.summary.frame_bytes + compiled.summary.outgoing_bytes).into(),
        dynamic_stack: compiled.summary.dynamic_stack || compiled.summary.indirect_calls,
        is_open: false,
    };
    let mut totals: Vec<Needs> = functions.iter().map(|(_, compiled)| own(compiled)).collect();
    if functions.iter().all(|(_, compiled)| !compiled.has_calls) {
        return totals;
    }
    let callable = functions.iter().zip(0..).filter(|((function, _), _)| !function.header.is_kernel());
    let indices: FxHashMap<_, usize> =
        callable.map(|((function, _), index)| (function.header.name(), index)).collect();
    // One more node stands for the unknown callee.
    let unknown = functions.len();
    let mut callees = vec![Vec::new(); unknown + 1];
    callees[unknown] = (0..unknown).filter(|&index| !functions[index].0.header.is_kernel()).collect();
    totals.push(Needs::default());
    for (caller, (_, compiled)) in functions.iter().enumerate().filter(|(_, (_, it))| it.has_calls) {
        for reference in &compiled.references {
            let name = module.aliases.get(&reference.symbol).and_then(|alias| alias.target.as_global());
            let name = name.unwrap_or(&reference.symbol);
            match (indices.get(name), module.functions.get(name)) {
                (Some(&callee), _) => callees[caller].push(callee),
                (None, Some(declared)) => totals[caller].is_open |= !declared.header.is_kernel(),
                (None, None) => {}
            }
        }
        callees[caller].extend(compiled.summary.indirect_calls.then_some(unknown));
    }
    for mut component in swell_pass::components(&callees) {
        component.sort_unstable();
        let mut total = Needs { dynamic_stack: component.len() > 1, ..Needs::default() };
        let mut below = 0;
        for &member in &component {
            total = total.with(totals[member]);
            total.dynamic_stack |= callees[member].contains(&member);
            for &callee in callees[member].iter().filter(|callee| component.binary_search(callee).is_err()) {
                total = total.with(totals[callee]);
                below = below.max(totals[callee].stack_bytes);
            }
        }
        let frames = component.iter().map(|&member| totals[member].stack_bytes);
        total.stack_bytes = below + frames.sum::<u64>();
        // A tail call nests only when some lanes stay behind, so at most once for each lane.
        let jumping = component.iter().filter_map(|&member| functions.get(member)).map(|it| it.1);
        if let Some(largest) =
            jumping.filter(|it| it.summary.tail_calls).max_by_key(|it| it.summary.frame_bytes)
            && total.dynamic_stack
        {
            total.stack_bytes += u64::from(largest.summary.frame_bytes * largest.target.wave_size());
        }
        component.iter().for_each(|&member| totals[member] = total);
    }
    totals.pop();
    totals
}

impl Needs {
    /// Covers `other` too, apart from its stack.
    fn with(self, other: Needs) -> Needs {
        Needs {
            registers: self.registers.max(other.registers),
            dynamic_stack: self.dynamic_stack || other.dynamic_stack,
            is_open: self.is_open || other.is_open,
            ..self
        }
    }

    /// The runtime's default is a least size of the whole stack, so large frames would leave none of it to grow into.
    pub fn leave_room_to_grow(&mut self) {
        self.stack_bytes += if self.dynamic_stack { DEFAULT_STACK_BYTES } else { 0 };
    }

    /// Makes room for callees in other objects, in case the linker is not swell's: all the registers that let
    /// the kernel's workgroup fit, and a generous stack.
    pub fn assume_callees(&mut self, kernel: &Header, compiled: &Compiled) {
        let options = crate::Options { avoid_spills: true, ..Default::default() };
        let Budget { sgprs, vector, vgprs, .. } = Budget::new(kernel, &compiled.target, options);
        let for_agprs =
            self.registers.agprs.max(Budget::agprs_of_callees(vector).min(compiled.target.max_agprs()));
        let vgprs = vgprs.min(vector.saturating_sub(for_agprs) & !3);
        let vgprs = vgprs.max(self.registers.vgprs.next_multiple_of(4));
        self.registers = self.registers.max(Registers { sgprs, vgprs, agprs: vector.saturating_sub(vgprs) });
        self.stack_bytes += u64::from(ASSUMED_STACK_BYTES);
        self.dynamic_stack = true;
    }

    pub fn check(&self, kernel: &Header, compiled: &Compiled) -> Result<(), Diagnostic> {
        let (name, target) = (kernel.name(), &compiled.target);
        let limits = [
            ("bytes of scratch memory per work-item", self.stack_bytes, target.max_scratch_bytes()),
            ("bytes of LDS", compiled.summary.launch.lds_bytes.into(), target.max_lds_bytes()),
            ("SGPRs", self.registers.sgprs.into(), target.max_sgprs()),
        ];
        match limits.into_iter().find(|&(_, needed, limit)| needed > limit.into()) {
            Some((what, needed, limit)) => {
                Err(error(name, format!("`@{name}` needs {needed} {what}; {} allows {limit}", target.name())))
            }
            None => Ok(()),
        }
    }

    /// Where the AGPRs start in a unified register file.
    pub fn first_agpr(&self) -> u32 {
        self.registers.vgprs.max(1).next_multiple_of(4)
    }
}
