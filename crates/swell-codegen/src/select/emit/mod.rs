//! Arithmetic on machine values, which knows nothing of IR instructions.
//!
//! Each operation folds constants, picks the scalar unit when no operand is in a VGPR, and tracks a
//! bound on its result, so that the high half of a wide operation often costs nothing. Pure
//! operations are numbered: one that is available is reused, and one that a loop does not change
//! is placed before the loop. An operation that absorbs the one feeding it leaves that one dead.
//!
//! Methods take `&self` so that calls can nest as the formulas do.

mod compare;
mod convert;
mod divide;
mod float;
mod fuse;
mod lanes;
mod legalize;
mod mask;
mod math;
mod mode;
mod pack;
mod place;
mod val;
mod wide;
mod word;

use std::cell::{Cell, RefCell};
use std::hash::BuildHasher;
use std::ops::Range;

use cranelift_entity::EntityRef;
use rustc_hash::{FxBuildHasher, FxHashMap};
use swell_ir::Origin;
use swell_isa::{Feature, Implicit, Kinds, Modifiers, Opcode, Reg, Target};

pub use self::float::Precision;
pub use self::math::{Accuracy, Base};
pub use self::mode::{Denormals, Rounding, Strictness};
pub use self::place::Places;
pub use self::val::{Val, Words, word_count};
pub use self::wide::{any_vector, as_constant};
pub use self::word::{Logic, MinMax, Shift};
use crate::mir::{Bank, Block, Class, Function, Inst, Op, Operand};

pub struct Emitter<'a> {
    pub target: Target,
    denormals: [Denormals; 2],
    strictness: Cell<Strictness>,
    pub places: Places<'a>,
    pub func: RefCell<Function>,
    pub block: Cell<Block>,
    pub origin: Cell<Origin>,
    /// The first reason for which the function cannot be compiled.
    pub refusal: RefCell<Option<(Origin, String)>>,
    graph: RefCell<Graph>,
    /// The mask whose truth SCC holds at the end of a block.
    scc: Cell<Option<(Block, Val)>>,
    has_dpp: Cell<bool>,
}

/// What a numbered computation is, apart from its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Op(Opcode, Extra),
    /// A scalar comparison, as a mask of all lanes or none.
    Scc(Opcode),
    /// A fixed sequence that is glued together by SCC or `vcc`, named after one of its opcodes.
    Sequence(Opcode),
    Tuple(Bank),
    Copy(Bank),
    Symbol(crate::mir::Symbol),
    /// A read of other lanes, which depends on `exec` and so belongs to its block.
    Lanes(Opcode),
    /// The same for a move with DPP. The inputs are the value, and what skipped lanes get if any is.
    Dpp(swell_isa::Dpp),
    /// A load into the high half of a register whose low half is the input.
    HighHalf,
}

/// The modifiers of a pure instruction that do not come from its sources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Extra {
    pub clamp: bool,
    pub neg: u8,
    pub neg_hi: u8,
    pub op_sel: u8,
    pub op_sel_hi: u8,
}

impl Extra {
    pub const NONE: Extra = Extra { clamp: false, neg: 0, neg_hi: 0, op_sel: 0, op_sel_hi: 0 };
    pub const CLAMP: Extra = Extra { clamp: true, ..Extra::NONE };
}

struct Graph {
    nodes: Vec<Node>,
    vals: Vec<Val>,
    /// The newest node for each hash of a kind and its inputs.
    numbered: FxHashMap<u64, u32>,
    /// By virtual register.
    defs: Vec<Def>,
}

struct Node {
    kind: Kind,
    block: Block,
    inputs: Range<u32>,
    results_end: u32,
}

#[derive(Clone, Copy)]
struct Def {
    block: Block,
    /// The node of which this is the first result.
    node: Option<u32>,
}

impl Graph {
    fn slice(&self, range: Range<u32>) -> &[Val] {
        &self.vals[range.start as usize..range.end as usize]
    }
}

/// How a value was computed.
pub struct Source {
    pub kind: Kind,
    /// Padded with undefined values.
    pub inputs: [Val; 3],
    /// Whether that was in the current block.
    pub nearby: bool,
}

impl<'a> Emitter<'a> {
    pub fn new(
        target: Target,
        denormals: [Denormals; 2],
        places: Places<'a>,
        mut func: Function,
        expected_insts: usize,
    ) -> Emitter<'a> {
        func.vregs.reserve(2 * expected_insts);
        let graph = Graph {
            nodes: Vec::with_capacity(expected_insts),
            vals: Vec::with_capacity(3 * expected_insts),
            numbered: FxHashMap::with_capacity_and_hasher(expected_insts, FxBuildHasher),
            defs: Vec::with_capacity(2 * expected_insts),
        };
        Emitter {
            target,
            denormals,
            strictness: Cell::default(),
            places,
            func: RefCell::new(func),
            block: Cell::new(Block::new(0)),
            origin: Cell::new(Origin::NONE),
            refusal: RefCell::default(),
            graph: RefCell::new(graph),
            scc: Cell::new(None),
            has_dpp: Cell::new(false),
        }
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.target.has(feature)
    }

    pub fn supports(&self, opcode: Opcode) -> bool {
        self.target.supports(opcode)
    }

    pub fn refuse(&self, reason: impl Into<String>) {
        self.refusal.borrow_mut().get_or_insert_with(|| (self.origin.get(), reason.into()));
    }

    /// A new virtual register, which the caller defines in the current block.
    pub fn fresh(&self, bank: Bank, dwords: u8) -> Val {
        self.graph.borrow_mut().defs.push(Def { block: self.block.get(), node: None });
        Val::register(self.func.borrow_mut().add_vreg(Class { bank, dwords }), bank)
    }

    /// Appends an instruction whose operands are legal.
    pub fn push(&self, mut inst: Inst) {
        if self.strictness.get().ordered
            && inst.opcode().is_some_and(|it| Kind::Sequence(it).depends_on_mode())
        {
            inst.memory.access = crate::mir::Access::Ordered;
        }
        let keeps_scc = match inst.op {
            Op::Target(opcode) => !opcode.info().writes.contains(Implicit::SCC),
            op => matches!(op, Op::Copy | Op::RegSequence),
        };
        if !keeps_scc {
            self.scc.set(None);
        }
        let origin = self.origin.get().index().map_or(Inst::NO_ORIGIN, |index| index as u32);
        self.func.borrow_mut().push(self.block.get(), inst.with_origin(origin));
    }

    /// An instruction with legal sources and fresh results, not yet appended.
    pub fn build(
        &self,
        opcode: Opcode,
        mut modifiers: Modifiers,
        sources: &[Val],
        with_results: bool,
    ) -> (Inst, Words) {
        if !self.supports(opcode) {
            self.refuse(self.target.lacks(opcode.name(), opcode));
        }
        let sources = self.legal_sources(opcode, &mut modifiers, sources);
        let drops_carry = matches!(opcode, Opcode::V_MAD_U64_U32 | Opcode::V_MAD_I64_I32)
            && self.has(Feature::NullRegister);
        let mut results = Words::new();
        let mut defs = smallvec::SmallVec::<[Operand; 2]>::new();
        for def in opcode.info().defs.iter().filter(|_| with_results) {
            let dwords = crate::mir::allocated_as(opcode, def).dwords(&self.target);
            if drops_carry && !defs.is_empty() {
                defs.push(Operand::Reg(Reg::NULL, dwords));
                continue;
            }
            let result =
                self.fresh(if def.kinds.contains(Kinds::VGPR) { Bank::Vgpr } else { Bank::Sgpr }, dwords);
            defs.push(result.operand);
            results.push(result);
        }
        (Inst::new(opcode, &defs, &sources).with_modifiers(modifiers), results)
    }

    /// Appends an instruction here and now.
    pub fn emit(&self, opcode: Opcode, modifiers: Modifiers, sources: &[Val]) -> Words {
        let (inst, results) = self.build(opcode, modifiers, sources, true);
        self.push(inst);
        results
    }

    pub fn emit_plain(&self, opcode: Opcode, sources: &[Val]) -> Words {
        self.emit(opcode, Modifiers::default_for(opcode), sources)
    }

    /// The first result of a pure instruction.
    pub fn op(&self, opcode: Opcode, sources: &[Val]) -> Val {
        self.with_dpp(opcode, sources).unwrap_or_else(|| self.op_with(opcode, Extra::NONE, sources)[0])
    }

    /// The results of a pure instruction.
    pub fn op_with(&self, opcode: Opcode, extra: Extra, sources: &[Val]) -> Words {
        self.numbered(Kind::Op(opcode, extra), sources, || {
            let Extra { clamp, neg, neg_hi, op_sel, op_sel_hi } = extra;
            self.emit(
                opcode,
                Modifiers { clamp, neg, neg_hi, op_sel, op_sel_hi, ..Modifiers::default() },
                sources,
            )
        })
    }

    /// The results of a pure computation, which `compute` emits unless they are available.
    pub fn numbered(&self, kind: Kind, inputs: &[Val], compute: impl FnOnce() -> Words) -> Words {
        if self.strictness.get().in_place && kind.depends_on_mode() {
            let uniform = inputs.iter().all(|input| input.uniform);
            return compute().into_iter().map(|result| Val { uniform, ..result }).collect();
        }
        let key = FxBuildHasher.hash_one((kind, inputs));
        let here = self.block.get();
        let place = self.place(kind, inputs);
        if let Some(results) = self.available(key, kind, inputs, place) {
            return results;
        }
        self.block.set(self.reserve(kind, inputs, place));
        let mut results = compute();
        let uniform = inputs.iter().all(|input| input.uniform);
        results.iter_mut().for_each(|result| result.uniform = uniform);
        self.record(key, kind, inputs, &results);
        self.block.set(here);
        results
    }

    /// How a whole register with no pending shift or modifier was computed.
    pub fn source(&self, val: Val) -> Option<Source> {
        val.operand.part().filter(|part| val.is_plain() && part.offset == 0)?;
        self.source_of_register(val)
    }

    /// The inputs of `val`, if `opcode` computed it.
    pub fn inputs_of(&self, val: Val, opcode: Opcode) -> Option<[Val; 3]> {
        self.source(val)
            .filter(|source| source.kind == Kind::Op(opcode, Extra::NONE))
            .map(|source| source.inputs)
    }

    fn source_of_register(&self, val: Val) -> Option<Source> {
        let graph = self.graph.borrow();
        let node = &graph.nodes[graph.defs[val.operand.part()?.vreg.index()].node? as usize];
        let known = graph.slice(node.inputs.clone());
        let inputs = std::array::from_fn(|index| known.get(index).copied().unwrap_or(Val::UNDEF));
        Some(Source { kind: node.kind, inputs, nearby: node.block == self.block.get() })
    }

    /// The block that defines a register.
    pub fn def_block(&self, val: Val) -> Option<Block> {
        val.operand.part().map(|part| self.graph.borrow().defs[part.vreg.index()].block)
    }

    fn available(&self, key: u64, kind: Kind, inputs: &[Val], place: Block) -> Option<Words> {
        let graph = self.graph.borrow();
        let node = &graph.nodes[*graph.numbered.get(&key)? as usize];
        let here = self.block.get();
        // A copy is cheaper to repeat than to keep alive across blocks.
        let reaches = match kind {
            Kind::Copy(_) | Kind::Lanes(_) | Kind::Dpp(_) => node.block == here || node.block == place,
            Kind::HighHalf => false,
            _ => self.places.reaches(node.block, here),
        };
        (reaches && node.kind == kind && graph.slice(node.inputs.clone()) == inputs)
            .then(|| Words::from_slice(graph.slice(node.inputs.end..node.results_end)))
    }

    fn record(&self, key: u64, kind: Kind, inputs: &[Val], results: &[Val]) {
        let graph = &mut *self.graph.borrow_mut();
        let (index, start) = (graph.nodes.len() as u32, graph.vals.len() as u32);
        inputs.iter().chain(results).for_each(|&val| graph.vals.push(val));
        let (inputs, results_end) = (start..start + inputs.len() as u32, graph.vals.len() as u32);
        graph.nodes.push(Node { kind, block: self.block.get(), inputs, results_end });
        graph.numbered.insert(key, index);
        if let Some(part) = results[0].operand.part() {
            graph.defs[part.vreg.index()].node.get_or_insert(index);
        }
    }
}
