//! The table of machine passes, and the function that runs it.

use swell_analysis::Analyses;
use swell_ir::{Body, Diagnostic, Header, Origin, Place, Symbols};
use swell_isa::Target;
use swell_pass::{Instruments, Label, Subject, watch};

use crate::analyses::Analyzed;
use crate::budget::Budget;
use crate::emit::{self, Compiled, Summary};
use crate::mir::{Block, Function, Inst, Op};
use crate::regalloc::{self, Allocation, Observed};
use crate::select::select_function;
use crate::{
    branches, canonicalize, dead_code, divergence, exec, frame, layout, pack_floats, pressure, schedule,
    sides, verify, whole_wave,
};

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

/// The function of IR that is being compiled.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a, 'db> {
    pub header: &'a Header,
    pub body: &'a Body,
    pub symbols: &'a dyn Symbols,
    pub analyses: &'a Analyses<'db>,
}

/// Why a pass cannot compile a function.
#[derive(Debug)]
pub(crate) struct Refusal {
    origin: Origin,
    message: String,
}

impl Refusal {
    pub fn new(message: impl Into<String>) -> Refusal {
        Refusal { origin: Origin::NONE, message: message.into() }
    }

    pub fn at(inst: &Inst, message: impl Into<String>) -> Refusal {
        Refusal { origin: Origin(inst.origin), message: message.into() }
    }
}

/// Runs [`MACHINE_PASSES`].
pub(crate) fn run_pipeline(
    input: Input,
    target: &Target,
    options: Options,
    instruments: Option<&Instruments>,
    observed: Option<&mut Observed>,
) -> Result<Compiled, Diagnostic> {
    let mut it = Machine {
        input,
        func: Analyzed::new(Function::default(), *target),
        target,
        options,
        budget: Budget::new(input.header, target, options),
        summary: Summary::default(),
        allocation: Allocation::default(),
        order: Vec::new(),
        observed,
        result: None,
    };
    for pass in MACHINE_PASSES.iter().filter(|pass| pass.label.required || options.optimize) {
        watch(instruments, pass.label, &mut it, pass.run);
        if let Some(result) = it.result {
            return result;
        }
        it.verify_after(pass.label.name);
    }
    unreachable!("the last pass gives the result")
}

/// A function on its way through the passes.
struct Machine<'a, 'db> {
    input: Input<'a, 'db>,
    func: Analyzed,
    target: &'a Target,
    options: Options,
    budget: Budget,
    summary: Summary,
    allocation: Allocation,
    order: Vec<Block>,
    observed: Option<&'a mut Observed>,
    /// Set by the last pass, or by one that refuses the function.
    result: Option<Result<Compiled, Diagnostic>>,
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

/// From IR to bytes.
pub const MACHINE_PASSES: &[MachinePass] = &[
    pass("instruction-select", "Instruction Selection", select),
    pass("si-wqm", "SI Whole Wave Mode", |it| {
        if let Err(refusal) = whole_wave::lower_whole_wave(it.func.edit()) {
            it.refuse(refusal);
        }
    }),
    pass(divergence::NAME, "AMDGPU GlobalISel divergence lowering", |it| {
        divergence::lower_selected(it.func.edit())
    }),
    optional("si-optimize-loop-masks", "Save the masks of divergent loops", |it| {
        divergence::save_loop_masks(it.func.edit())
    }),
    pass("block-placement", "Block Placement", |it| layout::lay_out(it.func.edit())),
    pass("machine-cp", "Machine Copy Propagation", |it| {
        canonicalize::canonicalize(it.func.edit(), it.target)
    }),
    pass("dead-mi-elimination", "Remove dead machine instructions", |it| {
        dead_code::eliminate_dead_code(it.func.edit(), it.target)
    }),
    optional("pack-floats", "Pack operations on floats", |it| {
        pack_floats::pack_floats(it.func.edit_insts(), it.target)
    }),
    optional("si-opt-vgpr-liverange", "SI Optimize VGPR LiveRange", |it| sides::separate_sides(&mut it.func)),
    optional("machinelicm", "Machine Loop Invariant Code Motion", |it| {
        schedule::hoist_invariants(&mut it.func, &it.budget)
    }),
    optional("gather-early", "Make tuples beside their pieces", |it| pressure::gather_early(&mut it.func)),
    optional("machine-remat", "Compute cheap values again", |it| {
        pressure::rematerialize(&mut it.func, &it.budget)
    }),
    optional("reduce-pressure", "Order for few registers", |it| {
        schedule::reduce_pressure(&mut it.func, &it.budget)
    }),
    pass("choose-accumulators", "Move registers to AGPRs", |it| {
        pressure::choose_accumulators(&mut it.func, it.options.optimize.then_some(&it.budget))
    }),
    optional("spill-invariants", "Take loop invariants out of registers", |it| {
        it.summary.vgpr_spills = pressure::spill_invariants(&mut it.func, &it.budget)
    }),
    optional("machine-scheduler", "Machine Instruction Scheduler", |it| {
        schedule::schedule(&mut it.func, &it.budget)
    }),
    pass("regalloc", "Register Allocator", allocate),
    pass("si-lower-control-flow", "SI Lower control flow pseudo instructions", |it| {
        it.order = exec::lower_exec(it.func.edit(), std::mem::take(&mut it.allocation.edges));
    }),
    pass("prologepilog", "Prologue/Epilogue Insertion & Frame Finalization", lay_out_frame),
    pass("branch-folder", "Control Flow Optimizer", |it| branches::tidy_branches(it.func.edit(), &it.order)),
    pass("emit", "AMDGPU Machine Code Emitter", |it| {
        it.result = Some(emit::emit(it.target, it.input.header, &it.func, it.summary, it.options.optimize));
    }),
];

fn select(it: &mut Machine) {
    let Input { header, body, symbols, analyses } = it.input;
    match select_function(header, body, symbols, *it.target, analyses) {
        Ok((func, launch)) => {
            if func.has_products {
                it.budget = it.budget.with_lds(launch.lds_bytes, header, it.target);
            }
            it.summary = Summary { launch, ..summarize(&func) };
            *it.func.edit() = func;
        }
        Err(refusal) => it.result = Some(Err(refusal)),
    }
}

fn summarize(func: &Function) -> Summary {
    let mut summary = Summary {
        dynamic_stack: func.has_dynamic_stack,
        outgoing_bytes: func.outgoing_bytes,
        ..Summary::default()
    };
    let mut is_symbol = vec![false; func.vregs.len()];
    for inst in func.insts().filter(|inst| inst.op == Op::SymbolAddress) {
        inst.defined().for_each(|def| is_symbol[def.vreg.as_u32() as usize] = true);
    }
    for call in func.insts().filter(|inst| matches!(inst.op, Op::Call | Op::TailCall)) {
        summary.tail_calls |= call.op == Op::TailCall;
        summary.indirect_calls |=
            call.sources()[0].part().is_none_or(|callee| !is_symbol[callee.vreg.as_u32() as usize]);
    }
    summary
}

fn allocate(it: &mut Machine) {
    let before = it.options.verify.then(|| it.func.clone());
    it.allocation = regalloc::allocate(&mut it.func, &it.budget, it.observed.take());
    it.summary.sgpr_spills += it.allocation.spills[0];
    it.summary.vgpr_spills += it.allocation.spills[1];
    if let Some(before) = before
        && let Err(fault) = regalloc::check(&before, &it.func, &it.allocation, it.target)
    {
        panic!("wrong register allocation in `{}`: {fault}\n{before}\n{}", it.name(), *it.func);
    }
}

fn lay_out_frame(it: &mut Machine) {
    let (bytes, limit) =
        (frame::lower_frame(it.func.edit(), it.target, &it.allocation), it.target.max_scratch_bytes());
    it.summary.frame_bytes = bytes as u32;
    if bytes > limit.into() {
        let (name, gpu) = (it.name(), it.target.name());
        it.refuse(Refusal::new(format!(
            "`@{name}` needs {bytes} bytes of scratch memory per work-item; {gpu} allows {limit}"
        )));
    }
}

impl Machine<'_, '_> {
    fn refuse(&mut self, Refusal { origin, message }: Refusal) {
        let name = self.input.header.name().clone();
        let place = if origin == Origin::NONE { Place::Symbol(name) } else { Place::Inst(name, origin) };
        self.result = Some(Err(Diagnostic::new(place, message)));
    }

    fn verify_after(&self, pass: &str) {
        if self.options.verify
            && let Err(fault) = self.verify()
        {
            panic!("bad machine code in `{}` after `{pass}`: {fault}\n{}", self.name(), *self.func);
        }
    }
}

impl Subject for Machine<'_, '_> {
    fn name(&self) -> String {
        self.input.header.name().to_string()
    }

    fn print(&self, wanted: Option<&[String]>) -> String {
        if wanted.is_none_or(|wanted| wanted.contains(&self.name())) {
            self.func.to_string()
        } else {
            String::new()
        }
    }

    fn verify(&self) -> Result<(), String> {
        let is_unfinished = self.func.blocks.is_empty() || matches!(self.result, Some(Err(_)));
        if is_unfinished { Ok(()) } else { verify::verify(&self.func, self.target) }
    }
}
