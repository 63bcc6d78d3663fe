//! Instruction selection: from IR straight to target instructions, in one walk.
//!
//! The body must be sealed, free of unreachable blocks, and prepared by the `amdgpu-expand` and
//! `amdgpu-lower-control-flow` passes. Every IR value becomes a flat list of machine values: one per
//! `i1` or float, one per dword of an integer or a pointer. So vectors and aggregates exist only
//! here, and moving their members about costs nothing. [`emit`] does the arithmetic.

mod assembly;
mod barriers;
mod call;
mod constrained;
mod control;
mod convention;
mod crosslane;
mod direct;
mod emit;
mod floats;
mod images;
mod inputs;
mod integers;
mod intrinsics;
mod matrix;
mod members;
mod memory;
mod narrow;
mod operation;
mod rays;
mod values;
mod vectors;

use std::num::NonZeroU16;
use std::ops::Range;

use cranelift_entity::EntityRef;
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use swell_analysis::{Analyses, BitAnalysis, Uniformity};
use swell_ir::{Block, Body, Diagnostic, Header, Inst, Name, Op, Place, Symbols};
use swell_isa::Target;

use self::emit::{Emitter, Places, Val, Words};
use self::inputs::Arrived;
use self::memory::Address;
use crate::abi::Launch;
use crate::mir;

struct Selector<'a> {
    e: &'a Emitter<'a>,
    body: &'a Body,
    header: &'a Header,
    symbols: &'a dyn Symbols,
    uniformity: &'a Uniformity,
    bits: BitAnalysis<'a>,
    /// The loads whose memory nothing has written, which the scalar cache may serve.
    unclobbered: FixedBitSet,
    turns: Vec<Option<NonZeroU16>>,
    apart_from_direct_loads: FixedBitSet,
    /// Each instruction's and parameter's stretch of `words`.
    insts: Vec<Range<u32>>,
    params: Vec<Range<u32>>,
    words: Vec<Val>,
    starts: members::Starts,
    addresses: FxHashMap<Inst, Address>,
    /// LDS accesses that are done together with another one, and that one.
    partners: FxHashMap<Inst, Inst>,
    phis: Vec<Vec<control::Phi>>,
    symbol_numbers: std::cell::RefCell<FxHashMap<Name, mir::Symbol>>,
    arrived: Arrived,
    statements: assembly::Statements,
    matrix_opcodes: FxHashMap<String, swell_isa::Opcode>,
}

/// Machine IR for a function, and what a kernel needs of its launch.
pub fn select_function(
    header: &Header,
    body: &Body,
    symbols: &dyn Symbols,
    target: Target,
    analyses: &Analyses,
) -> Result<(mir::Function, Launch), Diagnostic> {
    let (dominators, loops) = (analyses.dominators(body), analyses.loops(body));
    assert_eq!(loops.order().len(), body.block_limit(), "selection needs a sealed body with no dead block");
    let mut func = mir::Function::new(header.is_kernel(), target.is_wave64());
    for _ in body.blocks() {
        func.add_block();
    }
    let emitter = Emitter::new(
        target,
        emit::Denormals::of(header),
        Places::new(&dominators, &loops, body.block_limit()),
        func,
        body.inst_limit(),
    );
    let uniformity = analyses.uniformity(body, header);
    let mut selector = Selector {
        e: &emitter,
        body,
        header,
        symbols,
        uniformity: &uniformity,
        bits: BitAnalysis::new(header, Some(symbols)),
        unclobbered: swell_analysis::unclobbered_loads(body, header, symbols),
        turns: memory::turns(body, header, symbols),
        apart_from_direct_loads: memory::apart_from_direct_loads(body, header, symbols),
        insts: vec![0..0; body.inst_limit()],
        params: Vec::new(),
        words: Vec::with_capacity(2 * body.inst_limit()),
        starts: Default::default(),
        addresses: FxHashMap::default(),
        partners: FxHashMap::default(),
        phis: body.blocks().map(|_| Vec::new()).collect(),
        symbol_numbers: Default::default(),
        arrived: Arrived::default(),
        statements: Default::default(),
        matrix_opcodes: FxHashMap::default(),
    };
    let launch = selector.run(loops.order());
    drop(selector);
    match (emitter.refusal.take(), launch) {
        (None, Some(launch)) => Ok((emitter.func.into_inner(), launch)),
        (refusal, _) => {
            let (origin, message) = refusal.expect("selection stops only for a reason");
            Err(Diagnostic::new(Place::Inst(header.name().clone(), origin), message))
        }
    }
}

impl Selector<'_> {
    /// Terminators come last and from the back, because a loop may still add to the block before it.
    fn run(&mut self, order: &[Block]) -> Option<Launch> {
        self.check_types()?;
        let launch = self.enter();
        self.prepare_stack();
        for &block in order {
            self.e.block.set(block);
            let length =
                self.body.terminator(block).index() - self.body.first_inst(block).map_or(0, Inst::index);
            self.e.func.borrow_mut().blocks[block].insts.reserve(length + length / 2 + 3);
            for inst in self.body.insts(block).filter(|&inst| !self.body.op(inst).is_terminator()) {
                self.e.origin.set(self.body.origin(inst));
                if let Some(words) = self.select(inst) {
                    self.define(inst, words);
                }
                // The values of a refused instruction have no particular shape.
                self.e.refusal.borrow().is_none().then_some(())?;
            }
        }
        for step in [Self::feed_phis, Self::terminate] {
            for &block in order.iter().rev() {
                self.e.block.set(block);
                self.e.origin.set(self.body.origin(self.body.terminator(block)));
                step(self, block);
            }
        }
        if !self.e.func.borrow().statements.is_empty() {
            self.finish_statements();
        }
        Some(launch)
    }

    /// `None` if the instruction has its value already, or needs none.
    fn select(&mut self, inst: Inst) -> Option<Words> {
        let op = self.body.op(inst);
        Some(match op {
            Op::Phi => self.phi(inst),
            Op::Alloca(ty, align) => self.alloca(inst, ty, align),
            Op::Gep(_) if !self.body.ty(inst).is_vector() => self.gep(inst)?,
            Op::Load(access) => self.load(inst, access)?,
            Op::Store(access) => self.store(inst, access),
            Op::AtomicRmw(..) | Op::CmpXchg { .. } => self.atomic(inst),
            Op::Fence(ordering, scope) => self.fence(inst, ordering, scope),
            Op::ExtractValue | Op::InsertValue | Op::ExtractElement | Op::InsertElement => {
                self.member(inst)?
            }
            Op::Call => self.call(inst),
            Op::Intrinsic(intrinsic) => self.intrinsic(inst, intrinsic),
            _ => self.compute(&self.operation(inst)),
        })
    }

    fn refuse(&self, reason: impl Into<String>) -> Words {
        self.e.refuse(reason);
        Words::new()
    }

    /// What the scheduler is to know of an access.
    fn memory(&self, inst: Inst, space: u32, access: mir::Access) -> mir::Memory {
        let is_apart = self.apart_from_direct_loads.contains(inst.index());
        let direct = if is_apart { mir::Direct::Apart } else { mir::Direct::Unknown };
        mir::Memory { space: space as u8, access, turn: self.turns[inst.index()], direct }
    }

    fn is_unclobbered(&self, inst: Inst) -> bool {
        self.unclobbered.contains(inst.index())
    }
}
