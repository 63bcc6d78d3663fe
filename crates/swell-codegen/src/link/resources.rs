//! What a kernel needs together with everything that it calls.

use rustc_hash::FxHashMap;
use swell_ir::{Diagnostic, Function, Header};

use super::error;
use crate::emit::{Compiled, Registers};

#[derive(Clone, Copy, Debug)]
pub(super) struct Needs {
    pub registers: Registers,
    /// The deepest stack, per lane, that is known now.
    pub stack_bytes: u64,
    /// The runtime must add stack of its own choosing.
    pub dynamic_stack: bool,
}

/// The needs of each function. One that reaches recursion or an unknown callee gets a dynamic stack,
/// and registers enough for any function of the module.
pub(super) fn totals(functions: &[(&Function, &Compiled)]) -> Vec<Needs> {
    let callable = || functions.iter().zip(0..).filter(|((function, _), _)| !function.header.is_kernel());
    let indices: FxHashMap<_, usize> =
        callable().map(|((function, _), index)| (function.header.name(), index)).collect();
    let most = callable().fold(Registers::default(), |most, ((_, compiled), _)| most.max(compiled.registers));

    let mut callers = vec![Vec::new(); functions.len()];
    let mut unfinished_callees = vec![0; functions.len()];
    for (caller, (_, compiled)) in functions.iter().enumerate().filter(|(_, (_, it))| it.has_calls) {
        for &callee in compiled.references.iter().filter_map(|reference| indices.get(&reference.symbol)) {
            callers[callee].push(caller);
            unfinished_callees[caller] += 1;
        }
    }
    let own = |&(_, compiled): &(_, &Compiled)| Needs {
        registers: if compiled.summary.indirect_calls {
            most.max(compiled.registers)
        } else {
            compiled.registers
        },
        stack_bytes: compiled.summary.frame_bytes.into(),
        dynamic_stack: compiled.summary.dynamic_stack || compiled.summary.indirect_calls,
    };
    let mut totals: Vec<Needs> = functions.iter().map(own).collect();
    let mut finished: Vec<usize> =
        (0..functions.len()).filter(|&index| unfinished_callees[index] == 0).collect();
    while let Some(callee) = finished.pop() {
        for &caller in &callers[callee] {
            let (callee, total) = (totals[callee], &mut totals[caller]);
            total.registers = total.registers.max(callee.registers);
            total.stack_bytes = total
                .stack_bytes
                .max(u64::from(functions[caller].1.summary.frame_bytes) + callee.stack_bytes);
            total.dynamic_stack |= callee.dynamic_stack;
            unfinished_callees[caller] -= 1;
            finished.extend((unfinished_callees[caller] == 0).then_some(caller));
        }
    }
    for (total, _) in totals.iter_mut().zip(unfinished_callees).filter(|&(_, unfinished)| unfinished > 0) {
        (total.registers, total.dynamic_stack) = (total.registers.max(most), true);
    }
    totals
}

impl Needs {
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

    /// The VGPRs and AGPRs together.
    pub fn vector_registers(&self) -> u32 {
        if self.registers.agprs == 0 {
            self.registers.vgprs
        } else {
            self.first_agpr() + self.registers.agprs
        }
    }
}
