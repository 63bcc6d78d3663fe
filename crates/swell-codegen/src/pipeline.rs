//! The table of machine passes, and the function that runs it.

use swell_ir::Header;
use swell_isa::Target;
use swell_pass::{Instruments, Label, Subject, watch};

use crate::budget::Budget;
use crate::mir::{Block, Function};
use crate::regalloc::{self, Allocation};
use crate::{branches, canonicalize, dead_code, exec, frame, layout, schedule, verify};

/// How to generate code. The result depends on these, but not on who watches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// Runs the passes that only improve code too.
    pub optimize: bool,
    /// Verifies machine IR after every pass, and checks the register allocation.
    pub verify: bool,
    /// Evicts values rather than use more VGPRs, as far as single instructions allow.
    pub max_vgprs: Option<u32>,
}

/// A function on its way through the passes.
pub struct Machine<'a> {
    pub func: Function,
    header: &'a Header,
    target: &'a Target,
    options: Options,
    budget: Budget,
    allocation: Allocation,
    order: Vec<Block>,
    pub frame_bytes: u64,
}

pub struct MachinePass {
    pub label: Label,
    run: fn(&mut Machine),
}

const fn pass(name: &'static str, trace_name: &'static str, run: fn(&mut Machine)) -> MachinePass {
    MachinePass { label: Label { name, trace_name, required: true }, run }
}

const fn optional(name: &'static str, trace_name: &'static str, run: fn(&mut Machine)) -> MachinePass {
    MachinePass { label: Label { name, trace_name, required: false }, run }
}

/// From selected instructions to physical ones.
pub const MACHINE_PASSES: &[MachinePass] = &[
    pass("block-placement", "Block Placement", |it| layout::lay_out(&mut it.func)),
    pass("machine-cp", "Machine Copy Propagation", |it| canonicalize::canonicalize(&mut it.func, it.target)),
    pass("dead-mi-elimination", "Remove dead machine instructions", |it| {
        dead_code::eliminate_dead_code(&mut it.func, it.target)
    }),
    optional("machinelicm", "Machine Loop Invariant Code Motion", |it| {
        schedule::hoist_invariants(&mut it.func, it.target, &it.budget)
    }),
    optional("machine-scheduler", "Machine Instruction Scheduler", |it| {
        schedule::schedule(&mut it.func, it.target, &it.budget)
    }),
    pass("regalloc", "Register Allocator", allocate),
    pass("si-lower-control-flow", "SI Lower control flow pseudo instructions", |it| {
        it.order = exec::lower_exec(&mut it.func, std::mem::take(&mut it.allocation.edges));
    }),
    pass("prologepilog", "Prologue/Epilogue Insertion & Frame Finalization", |it| {
        it.frame_bytes = frame::lower_frame(&mut it.func, it.target, &it.allocation);
    }),
    pass("branch-folder", "Control Flow Optimizer", |it| branches::tidy_branches(&mut it.func, &it.order)),
];

fn allocate(it: &mut Machine) {
    let before = it.options.verify.then(|| it.func.clone());
    it.allocation = regalloc::allocate(&mut it.func, it.target, &it.budget);
    if let Some(before) = before
        && let Err(fault) = regalloc::check(&before, &it.func, &it.allocation, it.target)
    {
        panic!("wrong register allocation in `{}`: {fault}\n{before}\n{}", it.header.name(), it.func);
    }
}

impl<'a> Machine<'a> {
    pub fn new(func: Function, header: &'a Header, target: &'a Target, options: Options) -> Machine<'a> {
        let budget = Budget::new(header, target, options.max_vgprs);
        Machine {
            func,
            header,
            target,
            options,
            budget,
            allocation: Allocation::default(),
            order: Vec::new(),
            frame_bytes: 0,
        }
    }

    pub fn run_passes(&mut self, instruments: Option<&Instruments>) {
        self.verify_after("instruction-select");
        for pass in MACHINE_PASSES {
            if pass.label.required || self.options.optimize {
                watch(instruments, pass.label, self, pass.run);
                self.verify_after(pass.label.name);
            }
        }
    }

    /// How many values of each file were evicted.
    pub fn spills(&self) -> [u32; 2] {
        self.allocation.spills
    }

    fn verify_after(&self, pass: &str) {
        if self.options.verify
            && let Err(fault) = self.verify()
        {
            panic!("bad machine code in `{}` after `{pass}`: {fault}\n{}", self.header.name(), self.func);
        }
    }
}

impl Subject for Machine<'_> {
    fn name(&self) -> String {
        self.header.name().to_string()
    }

    fn print(&self, wanted: Option<&[String]>) -> String {
        if wanted.is_none_or(|wanted| wanted.contains(&self.name())) {
            self.func.to_string()
        } else {
            String::new()
        }
    }

    fn verify(&self) -> Result<(), String> {
        verify::verify(&self.func, self.target)
    }
}
