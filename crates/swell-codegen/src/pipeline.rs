//! The table of machine passes, and the function that runs it.

use swell_ir::{Diagnostic, Header, Place};
use swell_isa::Target;
use swell_pass::{Instruments, Label, Subject, watch};

use crate::abi::Launch;
use crate::budget::Budget;
use crate::emit::{self, Compiled, Summary};
use crate::mir::{Block, Function, Op};
use crate::regalloc::{self, Allocation, Observed};
use crate::{branches, canonicalize, dead_code, divergence, exec, frame, layout, schedule, sides, verify};

/// How to generate code. The result depends on these, but not on who watches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// Runs the passes that only improve code too.
    pub optimize: bool,
    /// Verifies machine IR after every pass, and checks the register allocation.
    pub verify: bool,
    /// Evicts values rather than use more VGPRs, as far as single instructions allow.
    pub max_vgprs: Option<u32>,
    /// Rather than evict values, exceeds the limits that a function's attributes ask for.
    pub avoid_spills: bool,
}

/// Turns selected instructions into bytes.
pub fn compile_selected(
    mut func: Function,
    launch: Launch,
    header: &Header,
    target: &Target,
    options: Options,
    instruments: Option<&Instruments>,
    observed: Option<&mut Observed>,
) -> Result<Compiled, Diagnostic> {
    let refuse = |message| Diagnostic::new(Place::Symbol(header.name().clone()), message);
    crate::whole_wave::lower_whole_wave(&mut func).map_err(refuse)?;
    let mut summary = summarize(&func, launch);
    let budget = Budget::new(header, target, options);
    let mut it = Machine {
        func,
        header,
        target,
        options,
        budget,
        allocation: Allocation::default(),
        order: Vec::new(),
        frame_bytes: 0,
        observed,
    };
    it.verify_after("instruction-select");
    for pass in MACHINE_PASSES.iter().filter(|pass| pass.label.required || options.optimize) {
        watch(instruments, pass.label, &mut it, pass.run);
        it.verify_after(pass.label.name);
    }
    let (bytes, limit) = (it.frame_bytes, target.max_scratch_bytes());
    if bytes > limit.into() {
        let message = format!(
            "`@{}` needs {bytes} bytes of scratch memory per work-item; {} allows {limit}",
            header.name(),
            target.name()
        );
        return Err(refuse(message));
    }
    (summary.frame_bytes, [summary.sgpr_spills, summary.vgpr_spills]) = (bytes as u32, it.allocation.spills);
    let mut compiled = None;
    watch(instruments, EMIT, &mut it, |it| {
        compiled = Some(emit::emit(target, header, &it.func, summary, options.optimize))
    });
    compiled.expect("a required pass is never skipped")
}

fn summarize(func: &Function, launch: Launch) -> Summary {
    let mut summary = Summary { launch, ..Summary::default() };
    let mut is_symbol = vec![false; func.vregs.len()];
    for inst in func.insts().filter(|inst| inst.op == Op::SymbolAddress) {
        inst.defined().for_each(|def| is_symbol[def.vreg.as_u32() as usize] = true);
    }
    for inst in func.insts() {
        summary.dynamic_stack |= inst.op == Op::DynamicAlloca;
        summary.indirect_calls |= inst.op == Op::Call
            && inst.sources()[0].part().is_none_or(|callee| !is_symbol[callee.vreg.as_u32() as usize]);
    }
    summary
}

/// A function on its way through the passes.
struct Machine<'a> {
    func: Function,
    header: &'a Header,
    target: &'a Target,
    options: Options,
    budget: Budget,
    allocation: Allocation,
    order: Vec<Block>,
    frame_bytes: u64,
    observed: Option<&'a mut Observed>,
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
    pass(divergence::NAME, "AMDGPU GlobalISel divergence lowering", |it| {
        divergence::lower_selected(&mut it.func)
    }),
    optional("si-optimize-loop-masks", "Save the masks of divergent loops", |it| {
        divergence::save_loop_masks(&mut it.func)
    }),
    pass("block-placement", "Block Placement", |it| layout::lay_out(&mut it.func)),
    pass("machine-cp", "Machine Copy Propagation", |it| canonicalize::canonicalize(&mut it.func, it.target)),
    pass("dead-mi-elimination", "Remove dead machine instructions", |it| {
        dead_code::eliminate_dead_code(&mut it.func, it.target)
    }),
    optional("si-opt-vgpr-liverange", "SI Optimize VGPR LiveRange", |it| {
        sides::separate_sides(&mut it.func, it.target)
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

const EMIT: Label = Label { name: "emit", trace_name: "AMDGPU Machine Code Emitter", required: true };

fn allocate(it: &mut Machine) {
    let before = it.options.verify.then(|| it.func.clone());
    it.allocation = regalloc::allocate(&mut it.func, it.target, &it.budget, it.observed.take());
    if let Some(before) = before
        && let Err(fault) = regalloc::check(&before, &it.func, &it.allocation, it.target)
    {
        panic!("wrong register allocation in `{}`: {fault}\n{before}\n{}", it.header.name(), it.func);
    }
}

impl Machine<'_> {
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
